"""ELF's relocation tables, and the form in which each architecture describes its types."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ctcheck.binary.relocations import Rule, Table
from ctcheck.binary.sections import Patch
from ctcheck.binary.symbols import SymbolTable

Dynamic = Literal[
    "nothing", "symbol", "slot", "relative", "irelative", "copy", "tls_module", "tls_offset", "thread_offset",
    "tls_descriptor",
]  # fmt: skip

UNKNOWN = 0xFFFF  # a type that no architecture has
RELA = struct.Struct("<QIIq")


class Relocation(NamedTuple):
    """`addend` is None where it is the field's own content."""

    offset: int
    type: int
    symbol: int
    addend: int | None


class RelocationTypes(NamedTuple):
    """`thread_block` gives the offset from the thread pointer of an executable's thread-local data, from its size and
    alignment.

    Where an object's relocations depend on each other or on their section's bytes, `combined` makes each stand alone.
    It takes them, the symbols, and the section's number and content.
    """

    rules: Mapping[int, Rule]
    dynamic: Mapping[int, Dynamic]
    relative: int
    addend_in_slot: bool
    thread_block: Callable[[int, int], int]
    combined: Callable[[list[Relocation], SymbolTable, int, bytes], Iterable[Relocation]] | None = None
    global_pointer: bytes = b""  # the symbol that gives its value
    has_addends_in_place: bool = False  # its tables are REL, and `combined` reads the addends
    code_mark: int = 0  # is set in a pointer to a function


def table_of(
    rela: bytes, apply: Callable[[Relocation], Patch], packed: Sequence[int] = (), packed_type: int = 0
) -> Table:
    offsets = whole_entries(rela).cast("Q")[::3].tolist()

    def apply_number(number: int) -> Patch:
        if number >= len(offsets):
            return apply(Relocation(packed[number - len(offsets)], packed_type, 0, None))
        return apply(Relocation._make(RELA.unpack_from(rela, number * RELA.size)))

    return Table([*offsets, *packed], apply_number)


def whole_entries(rela: bytes | memoryview) -> memoryview:
    return memoryview(rela)[: len(rela) - len(rela) % RELA.size]


def of_type(rela: memoryview, wanted: int) -> list[Relocation]:
    if wanted not in whole_entries(rela).cast("I")[2::6].tolist():
        return []
    return [Relocation._make(entry) for entry in RELA.iter_unpack(whole_entries(rela)) if entry[1] == wanted]


def unpack_relr(table: memoryview) -> list[int]:
    """An even word is an offset. An odd one is a bitmap of the 63 words that follow the last one covered."""
    offsets, following = [], 0
    for word in table[: len(table) & ~7].cast("Q"):
        if word & 1:
            offsets += [following + 8 * bit for bit in range(word.bit_length() - 1) if word >> bit & 2]
            following += 8 * 63
        else:
            offsets.append(word)
            following = word + 8
    return offsets
