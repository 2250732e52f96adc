"""Where Thumb code and the constants among it start, as the symbols `$t`, `$d` and `$a` say."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctcheck.binary.symbols import Entry, SymbolTable


class Mark(NamedTuple):
    address: int
    is_code: bool


def thumb_marks(symbols: SymbolTable, entries: Iterable[Entry], base: int) -> list[Mark]:
    """In order. `base` is added to each symbol's value."""
    names = ((entry.value, symbols.name(entry).partition(b".")[0]) for entry in entries)
    return sorted(Mark(base + at, name == b"$t") for at, name in names if name in (b"$t", b"$d", b"$a"))


def run_among(marks: Sequence[Mark], address: int, end: int) -> tuple[bool, int]:
    """Whether an address holds instructions, and up to where that stays so, in a section that has those marks."""
    position = bisect_right(marks, address, key=lambda mark: mark.address)
    is_code = position > 0 and marks[position - 1].is_code
    later = map(marks.__getitem__, range(position, len(marks)))
    return is_code, next((mark.address for mark in later if mark.is_code != is_code), end)
