"""Known bits, with secrecy.

A `Bits` describes a pair of numbers, one from each of two calls that agree on everything public. Both have `ones` in
every bit outside `unknown`, and they are equal in every bit outside `secret`. An `int` describes itself, twice.
"""

import functools
import weakref

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning


class Bits:
    """`pointer` says that the value may have been computed from an address.

    Equal descriptions are one object, so that they are cheap as keys. That says nothing about the values described.
    """

    __slots__ = ("__weakref__", "ones", "pointer", "secret", "unknown")

    def __init__(self, ones: int, unknown: int, secret: int, pointer: bool) -> None:
        self.ones = ones
        self.unknown = unknown
        self.secret = secret
        self.pointer = pointer

    def __repr__(self) -> str:
        return f"Bits({self.ones:#x}, {self.unknown:#x}, {self.secret:#x}, {self.pointer})"


Plain = int | Bits

_ALIVE = weakref.WeakValueDictionary[tuple[int, int, int, bool], Bits]()  # they never change, so runs can share them


@functools.lru_cache(tuning.MOST_CACHED)
def _interned(ones: int, unknown: int, secret: int, pointer: bool) -> Bits:
    return _ALIVE.setdefault((ones, unknown, secret, pointer), Bits(ones, unknown, secret, pointer))


def bits(ones: int, unknown: int, secret: int = 0, pointer: bool = False) -> Plain:
    return _interned(ones & ~unknown, unknown, secret & unknown, pointer) if unknown else ones


@functools.cache
def anything(width: int, secret: bool = False, pointer: bool = False) -> Plain:
    return bits(0, mask(width), -secret, pointer)


def masks(value: Plain) -> tuple[int, int, int]:
    """The known ones, the unknown bits and the secret bits."""
    return (value, 0, 0) if isinstance(value, int) else (value.ones, value.unknown, value.secret)


def is_pointer(value: Plain) -> bool:
    return not isinstance(value, int) and value.pointer


def field(value: Plain, start: int, width: int) -> Plain:
    keep = (1 << width) - 1
    if isinstance(value, int):
        return value >> start & keep
    return bits(value.ones >> start & keep, value.unknown >> start & keep, value.secret >> start, value.pointer)


def with_field(into: Plain, value: Plain, start: int, width: int) -> Plain:
    inside = (1 << width) - 1 << start
    if isinstance(into, int) and isinstance(value, int):
        return into & ~inside | value << start & inside
    (ones, unknown, secret), (new_ones, new_unknown, new_secret) = masks(into), masks(value)
    return bits(
        ones & ~inside | new_ones << start & inside,
        unknown & ~inside | new_unknown << start & inside,
        secret & ~inside | new_secret << start & inside,
        is_pointer(value) or (is_pointer(into) and unknown & ~inside != 0),
    )


def between(low: int, high: int, secret: bool = False) -> Plain:
    """What the numbers from `low` to `high` have in common."""
    return bits(low, mask((low ^ high).bit_length()), -secret)


def join_bits(a: Plain, b: Plain) -> Plain:
    """One of two values, where the choice is public."""
    (a_ones, a_unknown, a_secret), (b_ones, b_unknown, b_secret) = masks(a), masks(b)
    return bits(a_ones, a_unknown | b_unknown | a_ones ^ b_ones, a_secret | b_secret, is_pointer(a) or is_pointer(b))


def meet_bits(a: Plain, b: Plain) -> Plain:
    """All that two descriptions of one value say."""
    (a_ones, a_unknown, a_secret), (b_ones, b_unknown, b_secret) = masks(a), masks(b)
    return bits(a_ones | b_ones, a_unknown & b_unknown, a_secret & b_secret, is_pointer(a) and is_pointer(b))


def leq_bits(narrow: Plain, wide: Plain) -> bool:
    if isinstance(wide, int):
        return narrow == wide
    if isinstance(narrow, int):
        return narrow & ~wide.unknown == wide.ones
    return (narrow.ones | narrow.unknown) & ~wide.unknown == wide.ones == narrow.ones & ~wide.unknown and (
        not narrow.secret & ~wide.secret and narrow.pointer <= wide.pointer
    )


def widen_bits(old: Plain, new: Plain, width: int, unit: int) -> Plain:
    """A join that gives up whole units of bits at once, so that a counter does not take a round for each bit."""

    def whole_units(some: int, size: int) -> int:
        return sum(mask(size) << start for start in range(0, some.bit_length(), size) if some >> start & mask(size))

    (_, was_unknown, was_secret), (ones, unknown, secret) = masks(old), masks(joined := join_bits(old, new))
    unknown |= whole_units(unknown ^ was_unknown, unit) & mask(width)
    if secret:  # in a unit that has secrets, bits that are no longer known would soon be secret
        secret |= whole_units(secret, unit) & ~(was_unknown & ~secret) | whole_units(secret ^ was_secret, 8)
    return bits(ones, unknown, secret, is_pointer(joined))


def with_secrecy(value: Plain, secret: int) -> Plain:
    """The same possible values, with the unknown bits in `secret` secret and the others public."""
    return value if isinstance(value, int) else bits(value.ones, value.unknown, secret, value.pointer)
