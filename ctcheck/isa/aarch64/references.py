"""Finds the code that may name an address, without decoding it. Each search may report too much, never too little."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from ctcheck.isa.ir import Decoded
from ctcheck.isa.operations import signed

ANCHOR_REACH = range(-256, 4096)  # GCC reaches a file's variables at these offsets from one address
TAKEN_IF_LOW = {"b.lo": True, "b.ls": True, "b.hi": False, "b.hs": False}  # the unsigned branches after `cmp`
_NEAR_USES = b"\x10\x30\x50\x70\x58\x5c\x9c"  # the top bytes of `adr` and of loads of literals
_CONDITIONAL = b"\x54\x34\x35\x36\x37\xb4\xb5\xb6\xb7"  # the top bytes of such branches
_CONDITIONAL_REACH = 1 << 20
_PAGE = 0x1000
_LONGEST_FUNCTION = 1 << 18


def is_partial_address(instruction: Decoded) -> bool:
    return instruction.mnemonic == "adrp"


def _words(code: bytes, top_bytes: bytes) -> Iterator[tuple[int, int]]:
    for match in re.finditer(b"[%b]" % re.escape(top_bytes), code[3::4]):
        at = 4 * match.start()
        yield at, int.from_bytes(code[at : at + 4], "little")


def _occurrences(code: bytes, word_end: bytes, first: int, last: int) -> Iterator[int]:
    """The places of the instructions that end with these bytes."""
    at = first - 1
    while (at := code.find(word_end, at + 1, last)) >= 0:
        if (at + len(word_end)) % 4 == 0:
            yield at + len(word_end) - 4


def _page_takers(code: bytes, start: int, page: int) -> Iterator[int]:
    """Within one page of code, every `adrp` of one page differs only in its register."""
    for first in range(-(start % _PAGE), len(code), _PAGE):
        distance = (page - start - first) // _PAGE
        word = (0x90000000 | (distance & 3) << 29 | (distance >> 2 & 0x7FFFF) << 5).to_bytes(4, "little")
        for at in _occurrences(code, word[1:], max(first, 0), first + _PAGE):
            if code[at] & 0xE0 == word[0]:
                yield at


def _near_uses(code: bytes, start: int, targets: range) -> Iterator[int]:
    for at, word in _words(code, _NEAR_USES):
        low_bits = word >> 29 & 3 if word >> 24 & 0x1F == 0x10 else 0
        if start + at + 4 * signed(word >> 5 & 0x7FFFF, 19) + low_bits in targets:
            yield start + at


def uses(code: bytes, start: int, targets: range, absolute: bool) -> Iterator[int]:
    """The instructions that may take or access one of `targets`, or begin to build it as an `absolute` number."""
    for page in range(targets.start & -_PAGE, targets.stop, _PAGE):
        yield from (start + at for at in _page_takers(code, start, page))
    yield from _near_uses(code, start, targets)
    if absolute:
        upper_halves = range(targets.start >> 16, (targets.stop >> 16) + 1)
        moves = _words(code, b"\xd2\xf2")
        yield from (start + at for at, word in moves if word >> 21 & 7 == 5 and word >> 5 & 0xFFFF in upper_halves)


def takers(code: bytes, start: int) -> Iterator[int]:
    """The instructions that may take any address, in position-independent code."""
    return (start + at for at, _ in _words(code, _NEAR_USES + b"\x90\xb0\xd0\xf0"))


def accesses(code: bytes, start: int, targets: range, with_loads: bool) -> Iterator[int]:
    """Every load and store needs an instruction that `uses` finds."""
    return iter(())


def table_reads(code: bytes, start: int, slot: int) -> Iterator[int]:
    """The loads that may read one entry of the global offset table. With -fpic they count from its first page."""
    yield from _near_uses(code, start, range(slot, slot + 1))
    for page in range(slot & -_PAGE, slot - 8 * _PAGE, -_PAGE):
        takers = list(_page_takers(code, start, page))
        load = 0xF9400000 | (slot - page) // 8 << 10
        for at in _occurrences(code, (load >> 16).to_bytes(2, "little"), 0, len(code)) if takers else ():
            is_near = bisect_left(takers, at - _LONGEST_FUNCTION) < bisect_left(takers, at + _LONGEST_FUNCTION)
            if is_near and code[at + 1] >> 2 == load >> 10 & 0x3F:
                yield start + at


def branches(code: bytes, start: int, target: int) -> Iterator[int]:
    for at, word in _words(code, b"\x14\x15\x16\x17\x94\x95\x96\x97"):
        if start + at + 4 * signed(word & 0x3FFFFFF, 26) == target:
            yield start + at
    first = max(target - start - _CONDITIONAL_REACH, 0)
    for at, word in _words(code[first : max(target - start + _CONDITIONAL_REACH + 4, 0)], _CONDITIONAL):
        width = 14 if word >> 25 & 0x3F == 0x1B else 19  # a test of one bit has the shorter reach
        if start + first + at + 4 * signed(word >> 5 & (1 << width) - 1, width) == target:
            yield start + first + at


def named_addresses(instruction: Decoded) -> list[int]:
    """A store always takes its address from a register."""
    return []
