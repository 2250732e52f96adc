"""A 32-bit executable with fixed addresses, as its start-up code leaves it.

Each section lies where the code expects it. So `.data` is in RAM, and the copy in flash that fills it is left out.
"""

from functools import cached_property
from pathlib import Path

from ctcheck.binary.elf.file import (
    ET_EXEC,
    PT_DYNAMIC,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHF_TLS,
    SHF_WRITE,
    SHT_NOBITS,
    SHT_REL,
    SHT_RELA,
    Elf,
    SectionHeader,
    role_of,
)
from ctcheck.binary.elf.layout import READ_ONLY_ONCE_LOADED, require_program
from ctcheck.binary.elf.linked import ElfLinked
from ctcheck.binary.exceptions import Landing
from ctcheck.binary.marks import Mark, run_among, thumb_marks
from ctcheck.binary.sections import Section
from ctcheck.binary.space import HIGHEST_NARROW, RETURN, THREAD_POINTER
from ctcheck.binary.unit import Binder
from ctcheck.errors import InputError


class Firmware(ElfLinked):
    def __init__(self, elf: Elf, path: Path, linker: Binder) -> None:
        is_relocated = any(each.type in (SHT_REL, SHT_RELA) and _is_loaded(each) for each in elf.sections)
        if elf.type != ET_EXEC or elf.segment(PT_DYNAMIC) or is_relocated:
            raise InputError(
                f"{elf.name} is relocated as it is loaded, and 32-bit code is read only with fixed addresses. "
                "Link it statically and without -pie, or give its objects."
            )
        if not elf.sections:
            raise InputError(f"{elf.name} has lost its section headers, which tell code from data. Give it unstripped.")
        require_program(elf)
        super().__init__(elf, path, linker)

    def _map(self, is_delimited: bool) -> list[Section]:
        """Segments say little here: one may hold everything, and allow every kind of access."""
        headers = sorted(filter(self._is_memory, self.elf.sections), key=lambda header: header.address)
        self.group = max(headers[0].address if headers else 0, 1)  # 0 would stand for no group
        sections = list(map(self._section, headers))
        for section in sections:
            if section.end > HIGHEST_NARROW or section.start <= RETURN < section.end:
                raise InputError(
                    f"{self.name} has {section.name} at {section.start:#x}, and ctcheck keeps the addresses "
                    f"{RETURN:#x} and from {HIGHEST_NARROW:#x} up for itself. Give its objects."
                )
            if overlapped := self.space.at(section.start):
                raise InputError(
                    f"{self.name} has overlays: {overlapped.section.name} and {section.name} share an address. "
                    "Give its objects."
                )
            self.space.add(section, self)
        return sections

    def _is_memory(self, header: SectionHeader) -> bool:
        """Room for the stack or for a core's registers is left out, so that to name an address there is a doubt."""
        is_room = "stack" in self.elf.section_name(header).lower() or header.address >= HIGHEST_NARROW
        return _is_loaded(header) and not header.flags & SHF_TLS and not (header.type == SHT_NOBITS and is_room)

    def _section(self, header: SectionHeader) -> Section:
        name = self.elf.section_name(header)
        is_variable = bool(header.flags & SHF_WRITE) and name not in READ_ONLY_ONCE_LOADED
        return Section(
            name,
            header.address,
            header.address + header.size,
            alignment=header.alignment or 1,
            group=self.group,
            executable=bool(header.flags & SHF_EXECINSTR) and header.type != SHT_NOBITS,
            writable=is_variable or header.type == SHT_NOBITS,  # what the file does not hold is not known
            role=role_of(name),
            stored=self.elf.data(header),
        )

    def _map_thread_data(self) -> int:
        return THREAD_POINTER  # no code that reaches it is followed

    def run_around(self, section: Section, address: int) -> tuple[bool, int]:
        """A Cortex-M runs whatever it comes to as Thumb, so a section whose marks were stripped is all code."""
        marks = self._marks.get(section)
        return run_among(marks, address, section.end) if marks else (True, section.end)

    @cached_property
    def _marks(self) -> dict[Section, list[Mark]]:
        marks = thumb_marks(self.symbols, self.symbols, 0) if self.machine.code_mark else []
        return {each: [mark for mark in marks if each.start <= mark.address < each.end] for each in self._sections}

    def landing(self, call: int) -> Landing | None:
        return None if self.machine.code_mark else super().landing(call)  # Arm's own tables are not read


def _is_loaded(header: SectionHeader) -> bool:
    return bool(header.flags & SHF_ALLOC and header.size)
