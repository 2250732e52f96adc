"""The group law, over any field. Independent multiplications stand together, so that they can overlap."""

from typing import Generic, NamedTuple

from ctcheck.kernels.curve import A24, D, P
from ctcheck.kernels.field.interface import E, Field


class Ladder(NamedTuple, Generic[E]):
    """Two points (x2 : z2) and (x3 : z3) of the Montgomery curve whose difference has the u-coordinate x1."""

    x2: E
    z2: E
    x3: E
    z3: E


class Point(NamedTuple, Generic[E]):
    """The Edwards point (x / z, y / z). Its extended coordinate t = x y / z is e h, which only an addition forms.

    With `h` unset, e is t itself.
    """

    x: E
    y: E
    z: E
    e: E
    h: E | None = None


class Addend(NamedTuple, Generic[E]):
    """A point made ready for adding: (y + x, y - x, 2 d t, 2 z). With `z2` unset it is scaled so that 2 z = 1."""

    y_plus_x: E
    y_minus_x: E
    t2d: E
    z2: E | None = None


def ladder_step(field: Field[E], x1: E, points: Ladder[E]) -> Ladder[E]:
    """RFC 7748, section 5: twice one point, and the sum of both.

    The sum is the same whichever point comes first, so the conditional swap need only choose which to double.
    """
    _, _, aa, bb, da, cb = _first_products(field, points)
    e, f = _factors_of_z2(field, aa, bb)
    total, difference = field.add(da, cb), field.sub(da, cb)
    return Ladder(field.mul(aa, bb), field.mul(e, f), field.sqr(total), field.mul_square(x1, difference))


def scaled_ladder_step(field: Field[E], points: Ladder[E], x1_x3: E, x1_z3: E) -> tuple[Ladder[E], E, E]:
    """The same step, which also takes and gives x1 x3 and x1 z3. It has more products, but is only two deep."""
    a, b, aa, bb, da, cb = _first_products(field, points)
    x1_da, x1_cb = field.mul(field.sub(x1_x3, x1_z3), a), field.mul(field.add(x1_x3, x1_z3), b)
    e, f = _factors_of_z2(field, aa, bb)
    total, difference = field.add(da, cb), field.sub(da, cb)
    x1_total, x1_difference = field.add(x1_da, x1_cb), field.sub(x1_da, x1_cb)
    result = Ladder(field.mul(aa, bb), field.mul(e, f), field.sqr(total), field.mul(x1_difference, difference))
    return result, field.mul(total, x1_total), field.sqr(x1_difference)


def _first_products(field: Field[E], points: Ladder[E]) -> tuple[E, E, E, E, E, E]:
    x2, z2, x3, z3 = points
    a, b = field.add(x2, z2), field.sub(x2, z2)
    c, d = field.add(x3, z3), field.sub(x3, z3)
    chosen_a, chosen_b = field.select(c, a), field.select(d, b)
    return a, b, field.sqr(chosen_a), field.sqr(chosen_b), field.mul(d, a), field.mul(c, b)


def _factors_of_z2(field: Field[E], aa: E, bb: E) -> tuple[E, E]:
    e = field.sub(aa, bb)
    return e, field.mul_small_add(e, A24, aa)


def edwards_double(field: Field[E], point: Point[E]) -> Point[E]:
    """Hisil, Wong, Carter and Dawson, "Twisted Edwards curves revisited", section 3.3, with a = -1."""
    x_plus_y = field.add(point.x, point.y)
    xx, yy, zz = field.sqr(point.x), field.sqr(point.y), field.sqr(point.z)
    square_of_sum = field.sqr(x_plus_y)
    h, g = field.add(xx, yy), field.sub(xx, yy)
    f = field.add(field.add(zz, zz), g)
    e = field.sub(h, square_of_sum)
    return _complete(field, e, f, g, h)


def edwards_add(field: Field[E], point: Point[E], addend: Addend[E]) -> Point[E]:
    """The same paper, section 3.1. As d is not a square, it holds for every pair of points."""
    t = extended_coordinate(field, point)
    y_minus_x, y_plus_x = field.sub(point.y, point.x), field.add(point.y, point.x)
    a, b = field.mul(y_minus_x, addend.y_minus_x), field.mul(y_plus_x, addend.y_plus_x)
    c = field.mul(t, addend.t2d)
    d = point.z if addend.z2 is None else field.mul(point.z, addend.z2)
    e, h = field.sub(b, a), field.add(b, a)
    f, g = field.sub(d, c), field.add(d, c)
    return _complete(field, e, f, g, h)


def edwards_addend(field: Field[E], point: Point[E]) -> Addend[E]:
    t2d = field.mul(extended_coordinate(field, point), field.constant(2 * D % P))
    return Addend(field.add(point.y, point.x), field.sub(point.y, point.x), t2d, field.add(point.z, point.z))


def extended_coordinate(field: Field[E], point: Point[E]) -> E:
    return point.e if point.h is None else field.mul(point.e, point.h)


def _complete(field: Field[E], e: E, f: E, g: E, h: E) -> Point[E]:
    """The point (e / g, h / f)."""
    y = field.mul(g, h)
    return Point(field.mul(e, f), y, field.mul(f, g), e, h)
