"""The relocations of COFF objects. An addend is the field's own content."""

from ctcheck.binary import aarch64
from ctcheck.binary.relocations import Rule, integer

IGNORED = 0

_ADDRESS, _RELATIVE = Rule("symbol", "zero", integer(8)), Rule("symbol", "place", integer(4, signed=True))
_LOW_ADDRESS = Rule("symbol", "zero", integer(4, signed=False))
_FROM_IMAGE_BASE = Rule("symbol", "image", integer(4, signed=False))


def _signed(word: int, position: int, width: int) -> int:
    return ((word >> position) % (1 << width) ^ 1 << width - 1) - (1 << width - 1)


def rule_for(arch: str, kind: int, stored: bytes) -> tuple[Rule, int] | None:
    """With the addend, for a field that starts with these bytes. None if the type is not understood."""
    quad = int.from_bytes(stored, "little")
    word = _signed(quad, 0, 32)
    if arch == "x86_64":
        if 4 <= kind <= 9:  # REL32 and REL32_1 to 5, which count from so many bytes after the field's start
            return _RELATIVE, word - kind
        return {1: (_ADDRESS, quad), 2: (_LOW_ADDRESS, word), 3: (_FROM_IMAGE_BASE, word)}.get(kind)
    page, scale = _signed(word, 5, 19) << 2 | word >> 29 & 3, aarch64.scale_of(word)
    return {
        1: (_LOW_ADDRESS, word),  # ADDR32
        2: (_FROM_IMAGE_BASE, word),  # ADDR32NB
        3: (Rule("branch", "place", aarch64.BRANCH), 4 * _signed(word, 0, 26)),
        4: (Rule("symbol", "page", aarch64.ADRP), page),  # PAGEBASE_REL21, whose addend is in bytes
        5: (Rule("symbol", "place", aarch64.adr(0)), page),  # REL21
        6: (Rule("symbol", "zero", aarch64.low12(0)), word >> 10 & 0xFFF),  # PAGEOFFSET_12A
        7: (Rule("symbol", "zero", aarch64.low12(scale)), (word >> 10 & 0xFFF) << scale),  # PAGEOFFSET_12L
        14: (_ADDRESS, quad),
        15: (Rule("symbol", "place", aarch64.LITERAL), 4 * _signed(word, 5, 19)),  # BRANCH19
        16: (Rule("symbol", "place", aarch64.bits(5, 14, 2, signed=True)), 4 * _signed(word, 5, 14)),  # BRANCH14
        17: (_RELATIVE, word - 4),
    }.get(kind)
