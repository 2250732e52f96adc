"""Equality of terms, in the form that suits a proof."""

import functools

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Value, is_a, unreduced
from ctcheck.algebra.x25519 import P

SPECIFIED_KINDS = ("power", "x25519", "coordinate")  # functions of whole numbers, which no single proof looks into


def modulus_of(value: Value) -> int | None:
    """The modulus, if `value` is by its kind the least number that is not negative in some class of residues."""
    if is_a(value, "remainder") or is_a(value, "power"):
        return int(value.data[-1])
    return P if is_a(value, "x25519") or is_a(value, "coordinate") else None


def congruent(a: Value, b: Value, modulus: int) -> Value:
    return terms.zero(terms.remainder(terms.subtract(a, b), modulus))


def equal(a: Value, b: Value) -> Value:
    """`z == e % m` is a congruence and a range, which are proved in different ways."""
    for reduced, other in ((b, a), (a, b)):
        if (modulus := modulus_of(reduced)) and not isinstance(other, int):
            if modulus_of(other) == modulus:
                return congruent(unreduced(other, modulus), unreduced(reduced, modulus), modulus)
            parts = (congruent(other, unreduced(reduced, modulus), modulus), terms.nonnegative(other))
            return functools.reduce(
                functools.partial(terms.bitwise, "and"), (*parts, terms.at_most(other, modulus - 1))
            )
    return terms.zero(terms.subtract(b, a) if isinstance(a, int) else terms.subtract(a, b))
