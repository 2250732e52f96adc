"""A COFF object."""

import re
from functools import cached_property
from pathlib import Path

from ctcheck.binary import files, symbols
from ctcheck.binary.coff import file as coff
from ctcheck.binary.coff.codeview import line_table
from ctcheck.binary.coff.file import Coff, CoffSymbol
from ctcheck.binary.coff.relocations import IGNORED, rule_for
from ctcheck.binary.exceptions import Landing
from ctcheck.binary.objects import Object
from ctcheck.binary.relocations import Table
from ctcheck.binary.sections import Import, Patch, Role, Section
from ctcheck.binary.space import IMAGE_BASE
from ctcheck.binary.symbols import Record, SymbolTable
from ctcheck.binary.unit import Binder, Definition
from ctcheck.errors import InputError

_PROVIDED = {b"__ImageBase": IMAGE_BASE}
_IMPORT_SLOT = b"__imp_"
_NO_DUPLICATES = 1
_COMPILERS_FAMILIES = (".tls", ".xdata", ".pdata")
_ROLES: dict[str, Role] = {".pdata": "loader", ".xdata": "loader", ".CRT$XCU": "constructors", ".ctors": "constructors"}


class CoffObject(Object):
    provided = _PROVIDED

    def __init__(self, file: Coff, path: Path, linker: Binder) -> None:
        super().__init__(file, path, linker)
        self.coff = file

    def require_code(self) -> None:
        if any(symbol.name == b"__gnu_lto_slim" for symbol in self.coff.symbols.values()):
            raise InputError(f"{self.name} is GCC's LTO bytecode, which holds no machine code yet. {files.LTO_CURE}")

    @cached_property
    def _shared(self) -> set[int]:
        """The sections of which a linker keeps one copy, from any object."""
        sections = (each for each in self.coff.symbols.values() if each.is_section and each.section > 0)
        copies = (each for each in sections if self.coff.section(each.section).flags & coff.COMDAT)
        return {each.section for each in copies if each.extra[14:15] != bytes([_NO_DUPLICATES])}

    @cached_property
    def symbols(self) -> SymbolTable:
        """After the file's own comes, for each `__imp_f`, the `f` whose address that variable is to hold."""
        records = [Record(b"", symbols.STB_LOCAL)] * (max(self.coff.symbols, default=-1) + 1)
        for number, symbol in self.coff.symbols.items():
            records[number] = self._record(symbol)
        slots = [each for each in records if each.name.startswith(_IMPORT_SLOT)]
        records += [Record(each.name.removeprefix(_IMPORT_SLOT), symbols.STB_GLOBAL) for each in slots]
        return symbols.listing(self.file, symbols.with_sizes(records, lambda index: self.coff.section(index).file_size))

    def _record(self, symbol: CoffSymbol) -> Record:
        if symbol.storage == coff.WEAK_EXTERNAL:  # it names what to use if nothing else defines it
            default = self.coff.symbol(int.from_bytes(symbol.extra[:4], "little"))
            if default.section > 0 and default.storage != coff.WEAK_EXTERNAL:
                return self._record(default._replace(name=symbol.name))._replace(binding=symbols.STB_WEAK)
            is_null = default.section == coff.ABSOLUTE and not default.value
            return Record(symbol.name, symbols.STB_WEAK) if is_null else Record(b"", symbols.STB_LOCAL)
        is_global = symbol.storage == coff.EXTERNAL
        binding = symbols.STB_GLOBAL + (symbol.section in self._shared) if is_global else symbols.STB_LOCAL
        if symbol.section == coff.ABSOLUTE:
            return Record(symbol.name, binding, section=symbols.ABSOLUTE, value=symbol.value)
        if is_global and not symbol.section and symbol.value:
            return Record(symbol.name, binding, symbols.STT_OBJECT, symbols.COMMON, 1, symbol.value)
        if symbol.section <= 0:
            return Record(symbol.name if is_global and not symbol.section else b"", binding)
        if symbol.is_section or symbol.storage not in (coff.EXTERNAL, coff.STATIC) or symbol.name.startswith(b".weak."):
            kind = symbols.STT_SECTION
        elif self.coff.section(symbol.section).flags & coff.EXECUTE:
            kind = symbols.STT_FUNC if is_global or symbol.is_function else symbols.STT_NOTYPE
        else:
            kind = symbols.STT_OBJECT
        return Record(symbol.name, binding, kind, symbol.section, symbol.value)

    @cached_property
    def ordered(self) -> set[int]:
        """The sections of data that a programmer has named with `$`, so that a linker makes one table of several.

        Compilers use `$` too: for a section that may be dropped, for one that is named after its variable or its
        function, and for their own records.
        """
        own = {(each.section, files.text(each.name)) for each in self.coff.symbols.values()}
        functions = {files.text(each.name) for each in self.coff.symbols.values() if each.is_function}
        found = set()
        for index, header in enumerate(self.coff.sections, 1):
            suffix = header.name.partition("$")[2]
            is_compilers = header.flags & coff.COMDAT or header.family in _COMPILERS_FAMILIES
            is_compilers = is_compilers or (index, suffix) in own or suffix in functions
            if suffix and not header.flags & coff.EXECUTE and (header.is_delimited or not is_compilers):
                found.add(index)
        return found

    @cached_property
    def _changed_by_options(self) -> list[str]:
        """The sections whose access an option for the linker changes."""
        options = b" ".join(self.coff.data(header) for header in self.coff.sections if header.name == ".drectve")
        return [files.text(name) for name in re.findall(rb'(?i)[-/]section:"?([^,\s]+),[^,\s]*w', options)]

    def loaded_parts(self) -> list[int]:
        return [index for index, header in enumerate(self.coff.sections, 1) if header.is_loaded and header.file_size]

    def part(self, index: int) -> Section:
        header = self.coff.section(index)
        role, stated = _ROLES.get(header.name) or _ROLES.get(header.family, ""), header.flags >> 20 & 15
        return Section(
            header.name,
            0,
            header.file_size,
            alignment=1 << stated - 1 if stated else 16,
            group=0,
            stored=self.coff.data(header),
            executable=bool(header.flags & coff.EXECUTE),
            writable=bool(header.flags & coff.WRITE and not role) or header.family in self._changed_by_options,
            is_thread_local=header.family == ".tls",
            role=role,
            is_delimited=header.is_delimited or index in self.ordered,
        )

    def relocations(self, index: int, section: Section) -> Table:
        listed = self.coff.relocations(self.coff.section(index))
        return Table([each[0] for each in listed], lambda number: self._apply(section, *listed[number]))

    def _apply(self, section: Section, offset: int, number: int, kind: int) -> Patch:
        place = section.start + offset
        if kind == IGNORED:
            return Patch(place, place, b"")
        if not 0 <= offset < len(section.stored):
            raise self.file.damaged("a relocation lies outside its section")
        found = rule_for(self.file.arch, kind, bytes(section.stored[offset : offset + 8]))
        entry = self.symbols[number + 1]
        if found is None:
            is_thread_local = entry.section > 0 and self.coff.section(entry.section).family == ".tls"
            return Patch(place, place + 4, None, is_thread_local=is_thread_local)
        rule, addend = found
        bound, name = self.binding(number + 1), self.symbols.name(entry)
        is_known = bool(name or entry.section) and not _is_marker(bound)  # an alias of an undefined symbol has neither
        if isinstance(bound, Import) and name.startswith(_IMPORT_SLOT):
            is_known = rule.referent == "symbol" and rule.field.size == 4 and rule.origin != "image"
            bound = self.linker.bind(self.reference(name.removeprefix(_IMPORT_SLOT)))
            rule = rule._replace(referent="got")
        if not is_known:
            return Patch(place, place + rule.field.size, None)
        return self.patch(section, offset, rule, bound, addend)

    def landing(self, call: int) -> Landing | None:
        """Handlers are not followed. Unwind data names one through a relocation."""
        unwind_data = (header for header in self.coff.sections if header.family == ".xdata")
        return None if any(header.relocation_count for header in unwind_data) else Landing()

    def source_line(self, section: Section, address: int) -> tuple[str, int] | None:
        place = self.debug_address(section, address)
        found = next((row[1:] for row in self._codeview_lines if place in row[0]), None)
        return found or super().source_line(section, address)

    @cached_property
    def _codeview_lines(self) -> list[tuple[range, str, int]]:
        return line_table(self.coff)


def _is_marker(bound: Definition | Import) -> bool:
    """Whether it lies in a section that is ordered among others, so that only the linker knows its neighbours."""
    if isinstance(bound, Import) or not isinstance(bound.unit, CoffObject) or bound.entry.section <= 0:
        return False
    return bound.entry.section in bound.unit.ordered
