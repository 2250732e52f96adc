"""Finds the code that may name an address, without decoding it. Each search may report too much, never too little."""

import re
from collections.abc import Iterator

from ctcheck.isa.ir import Decoded
from ctcheck.isa.operations import signed
from ctcheck.isa.riscv import decoding
from ctcheck.isa.riscv.decoding import AUIPC, BRANCH, IMMEDIATE, JAL, LOAD, LUI, STORE

ANCHOR_REACH = range(-2048, 2048)  # GCC reaches a file's variables at these offsets from one address
TAKEN_IF_LOW: dict[str, bool] = {}  # no branch depends on an earlier comparison
_GLOBAL_POINTER = 3


def is_partial_address(instruction: Decoded) -> bool:
    return instruction.mnemonic in ("auipc", "lui")


def _words(code: bytes, *opcodes: int) -> Iterator[tuple[int, int, int]]:
    """Each place that may hold such an instruction, with that word and the next."""
    first_bytes = re.escape(bytes(opcode | top for opcode in opcodes for top in (0, 0x80)))
    for match in re.finditer(b"[%b]" % first_bytes, code[::2]):
        at = 2 * match.start()
        yield at, int.from_bytes(code[at : at + 4], "little"), int.from_bytes(code[at + 4 : at + 8], "little")


def _halves(code: bytes, *functions: int) -> Iterator[tuple[int, int]]:
    """The same for the compressed instructions of the second quadrant."""
    for at in range(0, len(code) - 1, 2):
        if code[at] & 3 == 1 and code[at + 1] >> 5 in functions:
            yield at, code[at] | code[at + 1] << 8


def _offsets(word: int, following: int) -> range:
    """What may be added to the upper part of an address. That is known if the next instruction uses it up."""
    register = word >> 7 & 31
    is_sum = following & 0x7F == LOAD or following & 0x707F in (IMMEDIATE, decoding.JALR)
    if is_sum and following >> 15 & 31 == following >> 7 & 31 == register:
        return range(offset := signed(following >> 20, 12), offset + 1)
    return ANCHOR_REACH


def uses(code: bytes, start: int, targets: range, absolute: bool) -> Iterator[int]:
    """The instructions that may begin to build one of `targets`, and all that count from the global pointer."""
    for at, word, following in _words(code, AUIPC, *[LUI] * absolute):
        base, offsets = decoding.upper(word) + (start + at) * (word & 0x7F == AUIPC), _offsets(word, following)
        if targets.start < base + offsets.stop and base + offsets.start < targets.stop:
            yield start + at
    for at, half in _halves(code, 3) if absolute and targets.start < 1 << 18 else ():
        if targets.start - 2048 <= (half >> 2 & 31) << 12 < targets.stop + 2048:
            yield start + at
    yield from (
        start + at for at, word, _ in _words(code, LOAD, STORE, IMMEDIATE) if word >> 15 & 31 == _GLOBAL_POINTER
    )


def takers(code: bytes, start: int) -> Iterator[int]:
    """The instructions that may take any address, in position-independent code."""
    return uses(code, start, range(-(1 << 64), 1 << 64), absolute=False)


def accesses(code: bytes, start: int, targets: range, with_loads: bool) -> Iterator[int]:
    """Every load and store needs an instruction that `uses` finds."""
    return iter(())


def table_reads(code: bytes, start: int, slot: int) -> Iterator[int]:
    return uses(code, start, range(slot, slot + 1), absolute=False)


def branches(code: bytes, start: int, target: int) -> Iterator[int]:
    for at, word, following in _words(code, AUIPC, JAL, BRANCH):
        if word & 0x7F == AUIPC:
            distance = decoding.upper(word) + signed(following >> 20, 12)
        else:
            distance = decoding.jump_distance(word) if word & 0x7F == JAL else decoding.branch_distance(word)
        if start + at + distance == target:
            yield start + at
    first = max(target - start - 2048, 0)
    for at, half in _halves(code[first : max(target - start + 2050, 0)], 1, 5, 6, 7):
        distance = decoding.short_branch_distance(half) if half >> 14 == 3 else decoding.short_jump_distance(half)
        if start + first + at + distance == target:
            yield start + first + at


def named_addresses(instruction: Decoded) -> list[int]:
    """A store always takes its address from a register."""
    return []
