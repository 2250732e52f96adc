"""A Mach-O object. Where it allows that, a linker may drop or move each variable, so each is a part of its own."""

import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from macholib.mach_o import MH_SUBSECTIONS_VIA_SYMBOLS

from ctcheck.binary import symbols
from ctcheck.binary.exceptions import LandingPads
from ctcheck.binary.macho import file as macho
from ctcheck.binary.macho.file import Header, MachO, Nlist
from ctcheck.binary.macho.relocations import Relocation, relocations_of, rule_for
from ctcheck.binary.objects import Object
from ctcheck.binary.relocations import Table
from ctcheck.binary.sections import Patch, Section
from ctcheck.binary.symbols import Entry, Record, SymbolTable
from ctcheck.binary.unit import Binder, Definition

_READ_ONLY_SEGMENTS = ("__TEXT", "__DATA_CONST", "__LD")
_UNWIND_TABLES = ("__TEXT,__eh_frame", "__LD,__compact_unwind")
_COMPACT_UNWIND = struct.Struct("<QI12xQ")  # a function, its size and its table of call sites


class _Piece(NamedTuple):
    """Of the section with that number, by the file's addresses."""

    number: int
    start: int
    end: int


class MachObject(Object):
    def __init__(self, file: MachO, path: Path, linker: Binder) -> None:
        super().__init__(file, path, linker)
        self.macho = file
        self._read = cache(self._read_relocations)

    @cached_property
    def _pieces(self) -> list[_Piece]:
        """In order, after one that stands for no section."""
        cuts = defaultdict[int, set[int]](set)
        for each in self.macho.nlists if self.macho.flags & MH_SUBSECTIONS_VIA_SYMBOLS else ():
            if each.is_in_section and not each.is_label and not each.description & macho.N_ALT_ENTRY:
                cuts[each.section].add(each.value)
        pieces = [_Piece(0, 0, 0)]
        for number, header in enumerate(self.macho.sections, 1):
            start, end = header.address, header.address + header.size
            is_whole = header.is_code or header.role or header.is_delimited
            inner = sorted(cut for cut in cuts[number] if start < cut < end and not is_whole)
            pieces += [_Piece(number, *ends) for ends in pairwise([start, *inner, end])]
        return pieces

    def _place(self, number: int, address: int) -> tuple[int, int]:
        """The part that holds an address in a section, and the offset in it."""
        address_in_section = max(address, self.macho.section(number).address)
        index = bisect_right(self._pieces, (number, address_in_section), key=lambda piece: piece[:2]) - 1
        return index, address - self._pieces[index].start

    @cached_property
    def symbols(self) -> SymbolTable:
        records = symbols.with_sizes(map(self._record, self.macho.nlists), lambda index: self.part(index).end)
        return symbols.listing(self.file, records)

    def _record(self, symbol: Nlist) -> Record:
        name, kind, is_global = symbol.source_name, symbol.type & macho.N_TYPE, symbol.type & macho.N_EXT
        weak = macho.N_WEAK_REF if kind == macho.N_UNDF else macho.N_WEAK_DEF
        binding = symbols.STB_LOCAL if not is_global else symbols.STB_GLOBAL + bool(symbol.description & weak)
        record = Record(name, binding, visibility=symbols.STV_HIDDEN if symbol.type & macho.N_PEXT else 0)
        if symbol.is_in_section:
            index, offset = self._place(symbol.section, symbol.value)
            if offset < 0:
                raise self.file.damaged("a symbol lies before its section")
            kind = symbols.STT_FUNC if self.macho.section(symbol.section).is_code else symbols.STT_OBJECT
            kind = symbols.STT_GNU_IFUNC if symbol.description & macho.N_SYMBOL_RESOLVER else kind
            return record._replace(type=symbols.STT_SECTION if symbol.is_label else kind, section=index, value=offset)
        if symbol.type & macho.N_STAB or kind not in (macho.N_UNDF, macho.N_ABS):
            return Record(b"", symbols.STB_LOCAL)
        if kind == macho.N_ABS:
            return record._replace(section=symbols.ABSOLUTE, value=symbol.value)
        if symbol.value:
            alignment = 1 << (symbol.description >> 8 & 15)
            return Record(name, symbols.STB_GLOBAL, symbols.STT_OBJECT, symbols.COMMON, alignment, symbol.value)
        return record

    def _header(self, index: int) -> Header:
        return self.macho.section(self._pieces[index].number)

    def loaded_parts(self) -> list[int]:
        numbered = list(enumerate(self._pieces))[1:]
        return [index for index, piece in numbered if piece.start < piece.end and not self._header(index).is_debug]

    def part(self, index: int) -> Section:
        header, (_, start, end) = self._header(index), self._pieces[index]
        offset = start - header.address
        return Section(
            header.name,
            0,
            end - start,
            alignment=min(header.alignment, offset & -offset or header.alignment),
            group=0,
            stored=self.macho.data(header)[offset : end - header.address],
            executable=header.is_code,
            writable=header.segment not in _READ_ONLY_SEGMENTS and not header.is_constant,
            is_thread_local=header.is_thread_local,
            role=header.role,
            is_delimited=header.is_delimited,
        )

    def shown_start(self, index: int) -> int:
        return self._pieces[index].start if index > 0 else 0

    def debug_address(self, section: Section, address: int) -> int:
        return self.shown_address(section, address)

    def _read_relocations(self, number: int) -> list[Relocation]:
        return sorted(relocations_of(self.macho, self.macho.section(number)), key=lambda each: each.address)

    def relocations(self, index: int, section: Section) -> Table | None:
        number, first, last = self._pieces[index]
        if self._header(index).is_rewritten:
            return None
        every = self._read(number)
        own = every[slice(*(bisect_right(every, at - 1, key=lambda each: each.address) for at in (first, last)))]
        return Table([each.address - first for each in own], lambda n: self._apply(index, section, own[n]))

    def _apply(self, index: int, section: Section, relocation: Relocation) -> Patch:
        offset = relocation.address - self._pieces[index].start
        place = section.start + offset
        found = rule_for(self.file.arch, relocation)
        if found is None or (relocation.is_external and self._is_alias(relocation.symbol)):
            return Patch(place, place + relocation.size, None)
        rule, addend, following = found
        if relocation.minus is not None:
            # The difference is known only if what it counts from moves with the field.
            origin = self.symbols[relocation.minus + 1]
            if origin.section != index:
                return Patch(place, place + relocation.size, None)
            rule, addend = rule._replace(origin="place"), addend + offset - origin.value
        if relocation.is_external:
            return self.patch(section, offset, rule, self.binding(relocation.symbol + 1), addend)
        if relocation.minus is not None or rule.referent not in ("symbol", "branch"):
            return Patch(place, place + relocation.size, None)
        target = addend + following + (relocation.address if rule.origin == "place" else 0)
        part, at = self._place(relocation.symbol, target)
        start = Definition(self, Entry(0, 0, symbols.STB_LOCAL, symbols.STT_SECTION, 0, part, 0, 0), b"")
        return self.patch(section, offset, rule, start, at - following)

    def _is_alias(self, number: int) -> bool:
        """Whether a symbol stands for another, which is not followed."""
        return not self.symbols[number + 1].name_offset and self.symbols[number + 1].section == symbols.UNDEFINED

    @cached_property
    def _landing_pads(self) -> LandingPads | None:
        frames, compact = ([each for each in self.sections() if each.name == name] for name in _UNWIND_TABLES)
        if len(frames) > 1 or not all(each.understood(each.start, each.end - each.start) for each in compact):
            return None

        def moved(address: int) -> int:
            """`__eh_frame` counts on the distances between sections that the file gives."""
            shown = self.shown_address(frames[0], address)
            for section in self.sections():
                if 0 <= (offset := shown - self.shown_address(section, section.start)) < section.end - section.start:
                    return section.start + offset
            raise self.file.damaged("`__eh_frame` points outside every section")

        return LandingPads(self.sections(), frames, [each for section in compact for each in _tables(section)], moved)


def _tables(compact: Section) -> Iterator[tuple[range, int]]:
    size = compact.end - compact.start
    for start, length, table in _COMPACT_UNWIND.iter_unpack(compact.read(compact.start, size - size % 32)):
        if table:
            yield range(start, start + length), table
