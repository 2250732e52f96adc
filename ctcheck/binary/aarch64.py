"""The fields of AArch64 instructions that a linker fills, in every format."""

import struct

from ctcheck.binary.relocations import Field


def bits(position: int, width: int, shift: int = 0, *, signed: bool = False, checked: bool = True) -> Field:
    """An immediate that takes `width` bits of the value, from bit `shift` up."""
    mask = (1 << width) - 1
    low = -(1 << width - 1) if signed else 0

    def encode(value: int, instruction: int) -> int | None:
        if checked and not low <= value >> shift <= low + mask:
            return None
        return instruction & ~(mask << position) | (value >> shift & mask) << position

    return Field(4, encode)


def low12(scale: int) -> Field:
    """The offset within a page, for an access of 2^`scale` bytes."""
    field = bits(10, 12, scale)
    return Field(
        4, lambda value, instruction: None if value % (1 << scale) else field.encode(value & 0xFFF, instruction)
    )


def scale_of(instruction: int) -> int:
    """The `scale` of a load or a store with an unsigned offset, and 0 for an addition."""
    if instruction & 0x3B000000 != 0x39000000:
        return 0
    return 4 if instruction & 0x04800000 == 0x04800000 else instruction >> 30 & 3


def adr(shift: int) -> Field:
    def encode(value: int, instruction: int) -> int | None:
        value >>= shift
        if not -(1 << 20) <= value < 1 << 20:
            return None
        return instruction & 0x9F00001F | (value & 3) << 29 | (value >> 2 & 0x7FFFF) << 5

    return Field(4, encode)


def veneer(place: int, target: int) -> bytes:
    """adrp x16, target; add x16, x16, :lo12:target; br x16"""
    page = ADRP.encode((target & ~0xFFF) - (place & ~0xFFF), 0x90000010)
    return struct.pack("<III", page or 0, 0x91000210 | (target & 0xFFF) << 10, 0xD61F0200)


ADRP, LITERAL, BRANCH = adr(12), bits(5, 19, 2, signed=True), bits(0, 26, 2, signed=True)
