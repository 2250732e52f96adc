"""The relocations of Mach-O objects. An addend is the field's own content, or else an entry before it."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ctcheck.binary import aarch64
from ctcheck.binary.macho.file import Header, MachO
from ctcheck.binary.relocations import Referent, Rule, integer

_UNSIGNED = 0
_SUBTRACTOR = {"x86_64": 5, "aarch64": 1}
_ARM64_BRANCH, _ARM64_POINTER_TO_GOT, _ARM64_ADDEND = 2, 7, 10
_ARM64_PAGES: dict[int, Referent] = {3: "symbol", 5: "got", 8: "got"}  # PAGE21, and GOT_LOAD's and TLVP_LOAD's
_ARM64_OFFSETS: dict[int, Referent] = {4: "symbol", 6: "got", 9: "got"}  # the same for PAGEOFF12
# SIGNED, BRANCH, GOT_LOAD, GOT, SIGNED_1, 2 and 4 and TLV, with the bytes from the field to the end of its instruction.
_X86_64: dict[int, tuple[Referent, int]] = {
    1: ("symbol", 4), 2: ("branch", 4), 3: ("got", 4), 4: ("got", 4),
    6: ("symbol", 5), 7: ("symbol", 6), 8: ("symbol", 8), 9: ("got", 4),
}  # fmt: skip


class Relocation(NamedTuple):
    """`symbol` is a section's number unless it `is_external`. The symbol `minus` is subtracted."""

    address: int
    type: int
    size: int
    is_relative: bool
    is_external: bool
    symbol: int
    content: int
    addend: int
    minus: int | None


def relocations_of(file: MachO, header: Header) -> Iterator[Relocation]:
    """Each with the entry before it folded in, where that only gives an addend or something to subtract."""
    stored, addend, minus = file.data(header), 0, None
    table = file.slice(header.relocations, 8 * header.relocation_count, "a table of relocations")
    for offset, word in struct.iter_unpack("<II", table):
        symbol, kind, size, is_external = word & 0xFFFFFF, word >> 28, 1 << (word >> 25 & 3), bool(word >> 27 & 1)
        if offset + size > len(stored):
            raise file.damaged("a relocation lies outside its section")
        if file.arch == "aarch64" and kind == _ARM64_ADDEND:
            addend = (symbol ^ 1 << 23) - (1 << 23)
        elif kind == _SUBTRACTOR[file.arch]:
            minus = symbol if is_external else -1
        else:
            content = int.from_bytes(stored[offset : offset + size], "little", signed=True)
            is_relative = bool(word >> 24 & 1)
            yield Relocation(
                header.address + offset, kind, size, is_relative, is_external, symbol, content, addend, minus
            )
            addend, minus = 0, None


def rule_for(arch: str, relocation: Relocation) -> tuple[Rule, int, int] | None:
    """With the addend, and how far that falls short of the address which the code means. None if it is not known."""
    kind, content = relocation.type, relocation.content
    if kind == _UNSIGNED:
        is_known = not relocation.is_relative and relocation.size >= 4
        return (Rule("symbol", "zero", integer(relocation.size)), content, 0) if is_known else None
    if relocation.size != 4 or relocation.minus is not None:
        return None
    if arch == "x86_64":
        if kind not in _X86_64 or not relocation.is_relative:
            return None
        referent, following = _X86_64[kind]
        if relocation.is_external:
            return Rule(referent, "place", integer(4, signed=True)), content - 4, 0
        return Rule(referent, "place", integer(4, signed=True)), content, following
    rule = _arm64_rule(relocation)
    return (rule, relocation.addend, 0) if rule and relocation.is_external else None


def _arm64_rule(relocation: Relocation) -> Rule | None:
    """Linkers differ in what they make of an immediate that is not zero to begin with."""
    kind, instruction = relocation.type, relocation.content & 0xFFFFFFFF
    if kind == _ARM64_POINTER_TO_GOT:
        return Rule("got", "place", integer(4, signed=True)) if relocation.is_relative else None
    if kind == _ARM64_BRANCH:
        rule = Rule("branch", "place", aarch64.BRANCH)
    elif kind in _ARM64_PAGES:
        rule = Rule(_ARM64_PAGES[kind], "page", aarch64.ADRP)
    elif kind in _ARM64_OFFSETS:
        rule = Rule(_ARM64_OFFSETS[kind], "zero", aarch64.low12(aarch64.scale_of(instruction)))
    else:
        return None
    is_plain = rule.field.encode(0, instruction) == instruction and not (rule.referent == "got" and relocation.addend)
    return rule if is_plain else None
