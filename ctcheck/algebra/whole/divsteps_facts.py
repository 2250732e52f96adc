"""Has the solver show the step of each induction that `divsteps` lists. Their base, with no steps, is plain."""

import itertools
from collections.abc import Iterator

from ctcheck.algebra import terms
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.terms import Value, add, at_most, product, subtract
from ctcheck.algebra.whole import divsteps
from ctcheck.algebra.whole.divsteps import Matrix, State

_LARGEST = 2 ** (divsteps.MOST_STEPS + 100)  # above every number in a proof
# By whether zeta is negative and whether g is odd: twice the new f and g, from the old ones.
_MATRICES = {
    (0, 0): Matrix(2, 0, 0, 1),
    (1, 0): Matrix(2, 0, 0, 1),
    (0, 1): Matrix(2, 0, 1, 1),
    (1, 1): Matrix(0, 2, -1, 1),
}

_Fact = tuple[str, list[Value], list[Value]]  # its words, what it assumes and what follows


def unproved_facts(solver: Solver) -> list[str]:
    facts = (fact for case in itertools.product((0, 1), repeat=2) for fact in _facts(*case))
    return [*dict.fromkeys(words for words, given, goals in facts if not solver.follows(given, goals))]


def _facts(is_negative: int, is_odd: int) -> Iterator[_Fact]:
    """For any state with an odd f that is in this case."""
    zeta = terms.fresh("zeta", *((-_LARGEST, -1) if is_negative else (0, _LARGEST)))
    old = State(zeta, add(product(2, _any()), 1), add(product(2, _any()), is_odd))
    new, matrix = divsteps.step(old), _MATRICES[is_negative, is_odd]
    size = terms.fresh("size", 0, _LARGEST)

    doubled = divsteps.step_unhalved(old).g
    is_exact = _equal((terms.remainder(new.f, 2), doubled), (1, product(2, new.g)))
    yield "f stays odd, and each halving is exact", [], is_exact
    undone = Matrix(matrix.r, subtract(0, matrix.v), subtract(0, matrix.q), matrix.u).times(new.f, new.g)
    yield "the old f and g are whole combinations of the new", [], _equal(undone, old[1:])

    yield "f and g do not grow", _within(size, old.f, old.g), _within(size, new.f, new.g)
    yield "zeta grows by at most 2", _within(size, old.zeta), _within(add(size, 2), new.zeta)

    earlier, first = Matrix(_any(), _any(), _any(), _any()), (_any(), _any())
    total = matrix.after(earlier)
    yield "a step is its matrix", [], _equal(matrix.times(old.f, old.g), (product(2, new.f), product(2, new.g)))
    yield "matrices compose", [], _equal(total.times(*first), matrix.times(*earlier.times(*first)))
    yield "a row at most doubles", _rows_within(size, earlier), _rows_within(product(2, size), total)

    # If both halves are multiples of 2^n, then so are the new differences. Even differences keep a state in its case.
    halves = _any(), _any()
    other = divsteps.step(State(zeta, add(old.f, product(2, halves[0])), add(old.g, product(2, halves[1]))))
    yield "a step uses up one low bit", [], _equal(tuple(map(subtract, other, new)), (0, *matrix.times(*halves)))

    if not is_odd:
        at_zero = divsteps.step(old._replace(g=0))
        yield "zero stays", [], _equal((*at_zero[1:], matrix.after(earlier._replace(v=0)).v), (old.f, 0, 0))


def _any() -> Value:
    return terms.fresh("any", -_LARGEST, _LARGEST)


def _equal(values: tuple[Value, ...], others: tuple[Value, ...]) -> list[Value]:
    return [terms.zero(subtract(a, b)) for a, b in zip(values, others, strict=True)]


def _within(size: Value, *values: Value) -> list[Value]:
    return [part for value in values for part in (at_most(value, size), at_most(subtract(0, value), size))]


def _rows_within(size: Value, matrix: Matrix) -> list[Value]:
    """|a| + |b| is the larger of |a + b| and |a - b|."""
    return [part for a, b in (matrix[:2], matrix[2:]) for x in (add(a, b), subtract(a, b)) for part in _within(size, x)]
