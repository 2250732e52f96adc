"""Finds where the functions of a stripped file begin and end, from the table that unwinders search."""

from bisect import bisect_right

from ctcheck.binary.elf.dynamic import Dynamic
from ctcheck.binary.elf.file import PT_GNU_EH_FRAME, Elf

# Version 1, a 4-byte pointer and count, and then pairs of signed 4-byte offsets from the table's start.
_USUAL_ENCODING = b"\x01\x1b\x03\x3b"


def function_around(elf: Elf, dynamic: Dynamic, address: int) -> tuple[int, int] | None:
    """The start and size of the function that holds a link-time address."""
    segment = elf.segment(PT_GNU_EH_FRAME)
    if not segment or segment.file_size < 12 or dynamic.at(segment.address, 4) != _USUAL_ENCODING:
        return None
    (count,) = dynamic.unpack("<I", segment.address + 8)
    table = dynamic.at(segment.address + 12, 8 * count).cast("i")
    position = bisect_right(table[::2], address - segment.address) - 1
    if position < 0:
        return None
    start, description = segment.address + table[2 * position], segment.address + table[2 * position + 1]
    distance, size = dynamic.unpack("<8xiI", description)
    # The description repeats the start. If that reads right, the size beside it has the same encoding.
    return (start, size) if description + 8 + distance == start and address < start + size else None
