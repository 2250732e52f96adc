"""A shared library or an executable, as the system's loader would leave it with every symbol bound."""

from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.sections import Section
from ctcheck.binary.space import THREAD_POINTER
from ctcheck.binary.symbols import ABSOLUTE, STT_TLS, Entry, SymbolTable
from ctcheck.binary.unit import Definition, Unit


class Holder(NamedTuple):
    """The word at `address` starts out as `content`."""

    content: int
    address: int


class Linked(Unit):
    """`base` is added to the file's own addresses, and is 0 only if it cannot be moved.

    In a file that `is_flat`, a reference takes a definition from any library. In others it names its library.
    If it `has_image_offsets`, its code may reach any of its data by a constant offset from its header.
    """

    is_linked = True
    is_flat = True
    is_go = False
    has_image_offsets = False
    is_executable: bool
    base: int
    group: int
    thread_block = thread_group = THREAD_POINTER
    global_pointer = 0
    _sections: list[Section]

    @property
    @abstractmethod
    def own_names(self) -> list[str]:
        """By which other files ask for it."""

    @property
    @abstractmethod
    def needs(self) -> list[str]:
        """The names of the libraries."""

    @abstractmethod
    def is_c_library(self, name: str) -> bool:
        """Whether a library that it needs is the system's own, whose functions have models."""

    @abstractmethod
    def find_library(self, name: str, program: "Linked") -> tuple[Path, files.File] | None: ...

    @property
    @abstractmethod
    def dynamic_symbols(self) -> SymbolTable:
        """What it exports and imports, which stripping leaves in."""

    @abstractmethod
    def export(self, name: bytes, version: bytes = b"") -> Definition | None:
        """What another file's reference to a name would get."""

    @abstractmethod
    def relocated_words(self) -> tuple[list[Holder], list[int]]:
        """Those that point into the file itself, which are quick to work out, and then the places of the others."""

    @property
    def is_stripped(self) -> bool:
        return not self.symbols

    def sections(self) -> list[Section]:
        return self._sections

    def address_of(self, entry: Entry) -> int:
        if entry.section == ABSOLUTE:
            return entry.value
        return (self.thread_block if entry.type == STT_TLS else self.base) + entry.value

    def group_of(self, entry: Entry) -> int:
        return self.thread_group if entry.type == STT_TLS else self.group

    def debug_address(self, section: Section, address: int) -> int:
        return address - self.base

    def shown_address(self, section: Section, address: int) -> int:
        return self.symbol_value(section, address)

    def symbol_value(self, section: Section, address: int) -> int:
        """That of a symbol which lies at an address in the image."""
        return address - (self.thread_block if self._is_thread_block(section) else self.base)

    def _is_thread_block(self, section: Section) -> bool:
        return section.group == self.thread_group

    def code_at(self, shown: int) -> list[int]:
        address = self.base + shown
        return [address for section in self._sections if section.executable and section.start <= address < section.end]

    @cached_property
    def _by_value(self) -> tuple[SymbolTable, list[int], list[int]]:
        table = self.symbols or self.dynamic_symbols
        values = table.values()
        return table, sorted(values), sorted(range(len(values)), key=values.__getitem__)

    def symbols_before(self, section: Section, address: int) -> Iterator[Definition]:
        table, values, numbers = self._by_value
        start = bisect_left(values, self.symbol_value(section, section.start))
        end = bisect_right(values, self.symbol_value(section, address))
        entries = (table[numbers[position]] for position in reversed(range(start, end)))
        defined = (entry for entry in entries if entry.is_definition and entry.section != ABSOLUTE)
        thread_local = self._is_thread_block(section)
        return self._by_preference(table, (entry for entry in defined if (entry.type == STT_TLS) == thread_local))
