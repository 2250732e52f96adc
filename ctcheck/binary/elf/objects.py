"""An ELF object."""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

from ctcheck.binary import files
from ctcheck.binary.elf.file import (
    SHF_ALLOC,
    SHF_COMPRESSED,
    SHF_EXECINSTR,
    SHF_TLS,
    SHF_WRITE,
    SHT_CREL,
    SHT_REL,
    SHT_RELA,
    Elf,
    SectionHeader,
    role_of,
)
from ctcheck.binary.elf.machines import machine
from ctcheck.binary.elf.relocations import Relocation, table_of
from ctcheck.binary.exceptions import LandingPads
from ctcheck.binary.objects import Object
from ctcheck.binary.relocations import Table
from ctcheck.binary.sections import Patch, Section
from ctcheck.binary.space import GOT, THREAD_POINTER
from ctcheck.binary.symbols import STT_TLS, Entry, SymbolTable
from ctcheck.binary.unit import Binder, Constructor
from ctcheck.errors import InputError

_READ_ONLY_ONCE_LOADED = (".data.rel.ro", ".init_array", ".fini_array", ".preinit_array")
_LINKER_SYMBOLS = {b"_GLOBAL_OFFSET_TABLE_": GOT, b"_TLS_MODULE_BASE_": THREAD_POINTER}


class ElfObject(Object):
    provided = _LINKER_SYMBOLS

    def __init__(self, elf: Elf, path: Path, linker: Binder) -> None:
        super().__init__(elf, path, linker)
        self.elf = elf
        self.machine = machine(elf.arch)
        self.addend_in_slot, self.code_mark = self.machine.addend_in_slot, self.machine.code_mark

    @cached_property
    def symbols(self) -> SymbolTable:
        return self.elf.symbols

    def require_code(self) -> None:
        if self.elf.has_section(b".gnu.lto_") and self.symbols.definitions(b"__gnu_lto_slim"):
            raise InputError(f"{self.name} is GCC's LTO bytecode, which holds no machine code yet. {files.LTO_CURE}")

    def is_function(self, entry: Entry) -> bool:
        return self.elf.is_function(entry)

    def constructors(self) -> list[Constructor]:
        from ctcheck.binary.elf import constructors

        return list(constructors.of_object(self))

    @cached_property
    def _landing_pads(self) -> LandingPads | None:
        if self.elf.has_section(b".ARM.extab"):  # Arm's own are not read
            return None
        return LandingPads(self.sections(), [section for section in self.sections() if section.name == ".eh_frame"])

    def loaded_parts(self) -> list[int]:
        return [index for index, header in enumerate(self.elf.sections) if header.flags & SHF_ALLOC and header.size]

    def part(self, index: int) -> Section:
        header = self.elf.section(index)
        name = self.elf.section_name(header)
        return Section(
            name,
            0,
            header.size,
            alignment=header.alignment,
            group=0,
            stored=self.elf.data(header),
            executable=bool(header.flags & SHF_EXECINSTR),
            writable=bool(header.flags & SHF_WRITE) and not _is_read_only_once_loaded(name),
            is_thread_local=bool(header.flags & SHF_TLS),
            role=role_of(name),
            is_delimited=name.isidentifier(),
        )

    @cached_property
    def _relocation_tables(self) -> dict[int, list[SectionHeader]]:
        tables = defaultdict(list)
        for header in self.elf.sections:
            if header.type in (SHT_RELA, SHT_REL, SHT_CREL):
                tables[header.info].append(header)
        return tables

    def relocations(self, index: int, section: Section) -> Table | None:
        tables = self._relocation_tables.get(index, [])
        if self.elf.section(index).flags & SHF_COMPRESSED or not all(map(self.elf.is_read, tables)):
            return None
        return table_of(self.elf.rela(tables, index, section.stored) if tables else b"", partial(self._apply, section))

    def _apply(self, section: Section, relocation: Relocation) -> Patch:
        place = section.start + relocation.offset
        rule = self.machine.rules.get(relocation.type)
        if rule is None:
            is_thread_local = self.symbols[relocation.symbol].type == STT_TLS
            return Patch(place, place + self.elf.word_bytes, None, is_thread_local=is_thread_local)
        if rule.referent == "nothing":
            return Patch(place, place, b"")
        return self.patch(section, relocation.offset, rule, self.binding(relocation.symbol), relocation.addend or 0)


def _is_read_only_once_loaded(name: str) -> bool:
    return any(name == prefix or name.startswith(f"{prefix}.") for prefix in _READ_ONLY_ONCE_LOADED)
