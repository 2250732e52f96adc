"""Relocation tables, and the form in which each format describes its types."""

import functools
from bisect import bisect_left
from collections.abc import Callable
from typing import Literal, NamedTuple

from ctcheck.binary.sections import Patch

# What a relocation in an object refers to: the symbol, a table entry that the linker makes for it, or a property.
# A `label` is a symbol's address as a plain number, for a jump table whose entries are shorter than a word.
# The `rest_of_thread_offset` is a plain number too, which code adds to the upper part of that offset.
Referent = Literal[
    "symbol", "branch", "label", "size",
    "got", "got_base", "thread_offset", "rest_of_thread_offset", "got_thread_offset", "got_tls_index",
    "got_tls_module", "got_tls_descriptor", "nothing",
]  # fmt: skip
# What is subtracted from it: nothing, the field's own address, the table's or the image's.
# With `page`, the field's address and the referent are both rounded down.
Origin = Literal["zero", "place", "page", "got", "image"]

_WIDEST = 16


class Field(NamedTuple):
    """`encode` takes the value and the field's old content to its new content, or to None if the value does not fit.

    If an instruction with the field makes most of an address, `made` gives that number from the value.
    """

    size: int
    encode: Callable[[int, int], int | None]
    made: Callable[[int], int] | None = None
    is_number: bool = False  # it is a plain one, and not some bits of an instruction


class Rule(NamedTuple):
    referent: Referent
    origin: Origin
    field: Field


def integer(size: int, signed: bool | None = None) -> Field:
    """A plain number. With `signed` unset it may be read either way."""
    bits = 8 * size
    low = 0 if signed is False else -(1 << bits - 1)
    high = 1 << bits - 1 if signed else 1 << bits
    return Field(
        size, lambda value, _: value % (1 << bits) if size == 8 or low <= value < high else None, is_number=True
    )


def scattered(size: int, width: int, *parts: tuple[int, int, int]) -> Field:
    """Each part is its position in the instruction, its width, and its place in the value, which has `width` bits.

    With a width, the value is an even distance that must fit.
    """

    def encode(value: int, instruction: int) -> int | None:
        if width and (value % 2 or not -(1 << width - 1) <= value < 1 << width - 1):
            return None
        for position, count, place in parts:
            ones = (1 << count) - 1
            instruction = instruction & ~(ones << position) | (value >> place & ones) << position
        return instruction

    return Field(size, encode)


class Table:
    """Relocations in the order of their offsets, each applied the first time that its bytes are wanted."""

    def __init__(self, offsets: list[int], apply: Callable[[int], Patch]) -> None:
        """`apply` takes a relocation's position in `offsets`."""
        order = sorted(range(len(offsets)), key=offsets.__getitem__)
        self._offsets = sorted(offsets)
        self._patch = functools.cache(lambda position: apply(order[position]))

    def patches(self, base: int, start: int, end: int) -> list[Patch]:
        """Those that overlap the addresses from `start` to `end`, where offsets count from `base`."""
        first = bisect_left(self._offsets, start - base - _WIDEST + 1)
        positions = range(first, bisect_left(self._offsets, end - base, first))
        return [patch for patch in map(self._patch, positions) if patch.end > start]
