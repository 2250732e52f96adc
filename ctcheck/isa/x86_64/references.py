"""Finds the code that may name an address, without decoding it. Each search may report too much, never too little."""

import re
from collections.abc import Iterator

from ctcheck.isa.ir import Decoded

ANCHOR_REACH = range(64)  # compilers name each variable by its own address, but one store may cover several
TAKEN_IF_LOW = {"jb": True, "jbe": True, "ja": False, "jae": False}  # the unsigned branches after `cmp`
_LEA, _LOAD, _CALL_AND_JUMP = 0x8D, 0x8B, (b"\xff\x15", b"\xff\x25")
_EVEX = b"\x62"
_CHUNK = 1 << 16
_LONGEST_CONSTANT = 4  # of those that lie between a displacement and the end of its instruction


def is_partial_address(instruction: Decoded) -> bool:
    return False


def _fields(code: bytes, first: int, last: int, low: int, high: int) -> Iterator[tuple[int, int]]:
    """The places from `first` to `last`, with their values, of at least the 32-bit fields from `low` to `high`."""
    for upper in range(max(low >> 16, -0x8000), min(high >> 16, 0x7FFF) + 1):
        pattern, at = upper.to_bytes(2, "little", signed=True), first + 1
        while (at := code.find(pattern, at + 1, last + 3)) >= 0:
            yield at - 2, int.from_bytes(code[at - 2 : at + 2], "little", signed=True)


def _displacements(code: bytes, start: int, targets: range) -> Iterator[int]:
    low, high = targets.start - start - 4, targets.stop - start - 4
    for first in range(1, len(code), _CHUNK):
        fields = _fields(code, first, first + _CHUNK, low - first - _CHUNK, high - first)
        yield from (at for at, value in fields if low <= at + value < high)


def _relative_operands(code: bytes, start: int, targets: range) -> Iterator[int]:
    """The byte before each is its ModRM, and the one before that its opcode."""
    with_constant = range(targets.start - _LONGEST_CONSTANT, targets.stop)
    return (at for at in _displacements(code, start, with_constant) if code[at - 1] & 0xC7 == 5)


def uses(code: bytes, start: int, targets: range, absolute: bool) -> Iterator[int]:
    """Addresses inside the instructions that may take one of `targets`, also as an `absolute` number."""
    yield from (start + at for at in _relative_operands(code, start, targets) if code[at - 2] == _LEA)
    if absolute:
        fields = _fields(code, 1, len(code), targets.start, targets.stop)
        yield from (start + at for at, value in fields if value in targets)


def takers(code: bytes, start: int) -> Iterator[int]:
    """Where a `lea` from the instruction pointer may start, since position-independent code takes addresses so."""
    found = re.finditer(rb"[\x48-\x4f]?\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]", code)
    return (start + match.start() for match in found)


def accesses(code: bytes, start: int, targets: range, with_loads: bool) -> Iterator[int]:
    """Addresses inside the stores, and `with_loads` the loads, that need no instruction that `uses` finds."""
    for at in _relative_operands(code, start, targets):
        is_load = code[at - 2] == _LOAD and code[at - 6 : at - 5] != _EVEX  # with that, the opcode is vpcompressd's
        if with_loads or not (is_load or code[at - 2 : at] in _CALL_AND_JUMP):
            yield start + at


def table_reads(code: bytes, start: int, slot: int) -> Iterator[int]:
    """The same for one entry of the global offset table."""
    return accesses(code, start, range(slot, slot + 1), with_loads=True)


def branches(code: bytes, start: int, target: int) -> Iterator[int]:
    for at in _displacements(code, start, range(target, target + 1)):
        if code[at - 1] in (0xE8, 0xE9) or code[at - 1] & 0xF0 == 0x80:
            yield start + at
    for at in range(max(target - start - 128, 1), min(target - start + 128, len(code))):
        if code[at] == (target - start - at - 1) & 0xFF and (code[at - 1] == 0xEB or code[at - 1] & 0xF0 == 0x70):
            yield start + at


def named_addresses(instruction: Decoded) -> list[int]:
    """The constants in its memory operands, as addresses."""
    found = re.findall(r"\[(rip)?[^]]*?(-?) ?\b(0x[0-9a-f]+|\d)\]", instruction.operands)
    following = instruction.address + instruction.size
    return [int(sign + digits, 0) + (following if relative else 0) for relative, sign, digits in found]
