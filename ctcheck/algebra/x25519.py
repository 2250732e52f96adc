"""The specification of X25519: RFC 7748, section 5, on little-endian integers. Its steps also take terms."""

from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Value, add, product, subtract

P = 2**255 - 19
A24 = 121665
TOP_BIT = 254


class Ladder(NamedTuple):
    """The points (x2 : z2) and (x3 : z3)."""

    x2: Value
    z2: Value
    x3: Value
    z3: Value

    def swapped_if(self, bit: Value) -> "Ladder":
        assert bit in (0, 1)
        return Ladder(self.x3, self.z3, self.x2, self.z2) if bit else self


def scalar_bit(k: Value, position: int) -> Value:
    """Clamping sets bit 254, and clears bit 255 and the lowest three."""
    return terms.bits(k, position, 1) if 3 <= position < TOP_BIT else int(position == TOP_BIT)


def coordinate(u: Value) -> Value:
    return terms.bits(u, 0, 255)


def start(x1: Value) -> Ladder:
    return Ladder(1, 0, x1, 1)


def step(x1: Value, state: Ladder, bit: Value) -> Ladder:
    """One round. The RFC leaves the second swap to the next round, which merges it with its own first."""
    x2, z2, x3, z3 = state.swapped_if(bit)
    a, b, c, d = add(x2, z2), subtract(x2, z2), add(x3, z3), subtract(x3, z3)
    aa, bb, da, cb = product(a, a), product(b, b), product(d, a), product(c, b)
    e, total, difference = subtract(aa, bb), add(da, cb), subtract(da, cb)
    doubled = product(aa, bb), product(e, add(aa, product(A24, e)))
    summed = product(total, total), product(x1, product(difference, difference))
    return Ladder(*(terms.remainder(value, P) for value in (*doubled, *summed))).swapped_if(bit)


def held_values(x1: Value, state: Ladder) -> dict[str, Value]:
    """What a loop may hold: the state, and its coordinates times x1, which save a step one product in depth."""
    plain = state._asdict()
    return plain | {f"x1 {name}": product(x1, terms.unreduced(value, P)) for name, value in plain.items()}


def finish(state: Ladder) -> Value:
    return terms.remainder(product(state.x2, terms.power(state.z2, P - 2, P)), P)


def x25519(k: int, u: int) -> int:
    x1 = coordinate(u)
    state = start(x1)
    for position in range(TOP_BIT, -1, -1):
        state = step(x1, state, scalar_bit(k, position))
    result = finish(state)
    assert isinstance(result, int)
    return result


def x25519_term(k: Value, u: Value) -> Value:
    if isinstance(k, int) and isinstance(u, int):
        return x25519(k, u)
    return terms.make("x25519", (k, u), (), 0, P - 1)
