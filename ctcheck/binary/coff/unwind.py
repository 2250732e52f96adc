"""Where the functions of a PE file lie, from `.pdata`. One that calls nothing and saves nothing may have no entry."""

import struct
from collections.abc import Callable
from typing import NamedTuple

_HANDLERS, _CHAINED = 3, 4  # flags on x86-64


class Function(NamedTuple):
    code: range
    has_handler: bool


def functions_in(arch: str, table: memoryview, read: Callable[[int, int], memoryview]) -> list[Function]:
    """`read` takes an address and a size."""
    layout = struct.Struct("<III" if arch == "x86_64" else "<II")
    found: list[Function] = []
    for start, *rest in sorted(layout.iter_unpack(table[: len(table) - len(table) % layout.size])):
        if arch != "x86_64":
            found.append(_arm64(start, rest[0], read))
            continue
        end, description = rest
        flags = _CHAINED if description & 1 else read(description, 1)[0] >> 3
        # MSVC describes a function in pieces, each chained to its first. That may have a handler.
        if flags & _CHAINED and found and found[-1].code.stop == start and _continues(found[-1], description, read):
            found[-1] = found[-1]._replace(code=range(found[-1].code.start, end))
        else:
            found.append(Function(range(start, end), bool(flags & (_HANDLERS | _CHAINED))))
    return found


def _continues(function: Function, description: int, read: Callable[[int, int], memoryview]) -> bool:
    """The entry that a piece is chained to follows its unwind codes, of which there is an even number."""
    parent = description - 1 if description & 1 else description + 4 + 2 * (read(description, 4)[2] + 1 & -2)
    return int.from_bytes(read(parent, 4), "little") in function.code


def _arm64(start: int, word: int, read: Callable[[int, int], memoryview]) -> Function:
    """The word is packed, or else the address of a longer description."""
    if word & 3:
        return Function(range(start, start + 4 * (word >> 2 & 0x7FF)), False)
    header = int.from_bytes(read(word, 4), "little")
    return Function(range(start, start + 4 * (header & 0x3FFFF)), bool(header >> 20 & 1))
