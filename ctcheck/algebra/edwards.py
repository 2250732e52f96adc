"""The specification of edwards25519: RFC 8032, section 5.1. It shares no code with the kernels' generator."""

import functools
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Value, add, product, subtract
from ctcheck.algebra.x25519 import P

D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493


class Point(NamedTuple):
    """On -x^2 + y^2 = 1 + d x^2 y^2, with both coordinates reduced."""

    x: int
    y: int

    def plus(self, other: "Point") -> "Point":
        (x1, y1), (x2, y2) = self, other
        twist = D * x1 * x2 * y1 * y2 % P
        inverse = pow(1 - twist * twist, -1, P)
        return Point((x1 * y2 + x2 * y1) * (1 - twist) * inverse % P, (y1 * y2 + x1 * x2) * (1 + twist) * inverse % P)

    def minus(self, other: "Point") -> "Point":
        return self.plus(Point(-other.x % P, other.y))


NEUTRAL = Point(0, 1)
BASE = Point(
    15112221349535400772501151409588531511454012693041857206046113283949847762202,
    46316835694926478169428394003475163141307993866256225615783033603165251855960,
)


def extended_point(x: int, y: int, z: int, t: int) -> Point | None:
    """The point that has these extended coordinates, if there is one."""
    if z % P == 0 or (x * y - z * t) % P or (y * y - x * x - z * z - D * t * t) % P:
        return None
    inverse = pow(z, -1, P)
    return Point(x * inverse % P, y * inverse % P)


def extended_sum(point: tuple[Value, ...], addend: tuple[Value, ...]) -> tuple[Value, ...]:
    """Section 5.1.4. The points are (X, Y, Z, T), but the second comes as (Y + X, Y - X, 2 d T, 2 Z)."""
    (x, y, z, t), (y_plus_x, y_minus_x, t2d, z2) = point, addend
    a, b, c, d = product(subtract(y, x), y_minus_x), product(add(y, x), y_plus_x), product(t, t2d), product(z, z2)
    e, f, g, h = subtract(b, a), subtract(d, c), add(d, c), add(b, a)
    return product(e, f), product(g, h), product(f, g), product(e, h)


@functools.cache
def _doubled_base(times: int) -> Point:
    return _doubled_base(times - 1).plus(_doubled_base(times - 1)) if times else BASE


def base_multiple(k: int) -> Point:
    """`k` is not negative."""
    return functools.reduce(Point.plus, (_doubled_base(n) for n in range(k.bit_length()) if k >> n & 1), NEUTRAL)


def coordinate_term(k: Value, index: int) -> Value:
    """x or y of the base point times `k`."""
    return base_multiple(k)[index] if isinstance(k, int) else terms.make("coordinate", (k,), (index,), 0, P - 1)
