"""Bernstein and Yang's divsteps as terms, and all that a proof uses of them.

The state is (zeta, f, g) with f odd, where zeta is -(delta + 1/2). It starts at (-1, p, x) with 0 <= x < p. Each of the
following holds by induction on the number n of steps. Before any inversion is proved, `divsteps_facts` has the solver
show the step of each induction, for each case of `step`.

1. f stays odd, so each halving is exact. Whatever divides both f and g divides their first values.
2. Neither |f| nor |g| ever exceeds the larger of their first values, and |zeta| grows by at most 2 in a step.
3. n steps take (f, g) to (u f + v g, q f + r g) / 2^n, where |u| + |v| and |q| + |r| are at most 2^n.
4. That matrix, and the last zeta, depend only on the first zeta and on the low n bits of f and g.
5. If x is 0, then g stays 0, f stays p and v stays 0.

One fact is cited: g is 0 after `ENOUGH_STEPS` if p is below 2^256 (`hddivsteps590_inverse`, proved in Coq in
https://github.com/sipa/safegcd-bounds). So for a prime p and x > 0, f ends as 1 or -1 by 1, and v x = 2^n f modulo p by
3. Then v f / 2^n is the inverse of x, which modulo a prime is x^(p - 2). For x = 0 both are 0, whatever stands for f.
"""

from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Value, add, product, select, subtract

ENOUGH_STEPS = 590
MOST_STEPS = 1000  # that a proof follows
LARGEST_MODULUS = 2**256


class State(NamedTuple):
    zeta: Value
    f: Value
    g: Value


class Matrix(NamedTuple):
    u: Value
    v: Value
    q: Value
    r: Value

    def times(self, f: Value, g: Value) -> tuple[Value, Value]:
        return add(product(self.u, f), product(self.v, g)), add(product(self.q, f), product(self.r, g))

    def after(self, first: "Matrix") -> "Matrix":
        (u, q), (v, r) = self.times(first.u, first.q), self.times(first.v, first.r)
        return Matrix(u, v, q, r)


IDENTITY = Matrix(1, 0, 0, 1)


def step_unhalved(state: State) -> State:
    """One step, but with twice the new g."""
    zeta, f, g = state
    is_odd = terms.remainder(g, 2)
    swaps = terms.bitwise("and", is_odd, terms.at_most(zeta, -1))
    total = select(swaps, subtract(g, f), select(is_odd, add(g, f), g))
    return State(select(swaps, subtract(-2, zeta), subtract(zeta, 1)), select(swaps, g, f), total)


def step(state: State) -> State:
    zeta, f, doubled = step_unhalved(state)
    return State(zeta, f, terms.quotient(doubled, 2))
