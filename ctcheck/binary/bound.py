"""What linked Mach-O and PE files have in common: a list of fix-ups, and references that each name their library."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.linked import Holder, Linked
from ctcheck.binary.relocations import Table
from ctcheck.binary.sections import Import, Patch, Section, Symbol, word_patch
from ctcheck.binary.symbols import (
    STB_GLOBAL,
    STB_LOCAL,
    STT_FUNC,
    STT_NOTYPE,
    STT_OBJECT,
    Record,
    SymbolTable,
    listing,
    with_sizes,
)
from ctcheck.binary.unit import Binder, Definition
from ctcheck.errors import InputError

_ADDRESS_LIMIT = 1 << 40
_GO_MARK = b"\xff Go buildinf:"


class Reference(NamedTuple):
    """`library` counts the needed ones from 1. A format may give other numbers a meaning."""

    name: bytes
    library: int
    weak: bool = False


class Fixup(NamedTuple):
    """The loader makes the word at one of the file's addresses point to `target`. None is an unknown change."""

    address: int
    target: int | Reference | None
    addend: int = 0


class Bound(Linked):
    """A variable's size is the distance to the next symbol, so in a stripped file it may cover others."""

    is_flat = False
    has_sizes = False

    def __init__(self, file: files.File, path: Path, linker: Binder, extent: range) -> None:
        """`extent` holds the file's own addresses."""
        super().__init__(file, path, linker)
        if not 0 < extent.stop - extent.start < _ADDRESS_LIMIT:
            raise file.damaged("it has no segments that a process could load")
        self.group = self.space.libraries.take(len(extent), 1 << 16)
        self.base = self.group - extent.start
        self._sections = []
        self._exporting: set[bytes] = set()

    def refuse_go(self, data: Iterable[memoryview]) -> None:
        if any(_GO_MARK in bytes(each) for each in data):
            raise InputError(f"{self.name} holds Go, which ctcheck reads only in ELF. Build it with GOOS=linux.")

    @abstractmethod
    def read_fixups(self) -> Iterable[Fixup]:
        """Where two are for one word, the later stands."""

    @cached_property
    def _fixups(self) -> list[Fixup]:
        return list({each.address: each for each in self.read_fixups()}.values())

    @cached_property
    def _table(self) -> Table:
        return Table([each.address for each in self._fixups], lambda number: self._apply(self._fixups[number]))

    def patches(self, start: int, end: int) -> Sequence[Patch]:
        return self._table.patches(self.base, start, end)

    def _apply(self, fixup: Fixup) -> Patch:
        place, target = self.base + fixup.address, fixup.target
        if isinstance(target, int):
            return word_patch(place, self.base + target, self.group)
        bound = target and self.resolve(target)
        if bound is None:
            return Patch(place, place + 8, None)
        address = self.space.import_address(bound) if isinstance(bound, Import) else bound.address
        return word_patch(place, address + fixup.addend, address if isinstance(bound, Import) else bound.group)

    def relocated_words(self) -> tuple[list[Holder], list[int]]:
        base = self.base
        inner = [Holder(base + target, base + at) for at, target, _ in self._fixups if isinstance(target, int)]
        return inner, [base + at for at, target, _ in self._fixups if not isinstance(target, int)]

    def resolve(self, reference: Reference) -> Definition | Import | None:
        """None where it is not known which definition the loader would take."""
        if not 0 < reference.library <= len(self.needs):
            raise self.file.damaged(f"there is no library {reference.library}")
        found = self.export_of(self.needs[reference.library - 1], reference.name)
        return found or Import(files.text(reference.name), reference.weak)

    def export_of(self, library: str, name: bytes) -> Definition | None:
        unit = None if self.is_c_library(library) else self.linker.library(library, self)
        return unit.export(name) if isinstance(unit, Linked) else None

    def export(self, name: bytes, version: bytes = b"") -> Definition | None:
        if own := self.dynamic_symbols.definitions(name):
            return Definition(self, own[0], name)
        if name in self._exporting:  # libraries can pass a name round in a circle
            return None
        self._exporting.add(name)
        try:
            return next(filter(None, (self.export_of(*each) for each in self.passed_on(name))), None)
        finally:
            self._exporting.remove(name)

    @abstractmethod
    def passed_on(self, name: bytes) -> Iterable[tuple[str, bytes]]:
        """The libraries to which it may hand a reference to a name, and the name in each."""

    @cached_property
    @abstractmethod
    def extents(self) -> list[tuple[range, bool]]:
        """Of each section, by the file's addresses, and whether it holds code."""

    @abstractmethod
    def read_symbols(self) -> Iterable[Record]:
        """The exports, and then the other definitions."""

    @abstractmethod
    def imported_names(self) -> Iterable[bytes]: ...

    def record(self, name: bytes, binding: int, address: int) -> Record:
        """One that lies in no section, as the header's own name may, gets the number after the last."""
        for number, (extent, is_code) in enumerate(self.extents, 1):
            if address in extent:
                return Record(name, binding, STT_FUNC if is_code else STT_OBJECT, number, address)
        return Record(name, binding, STT_NOTYPE, len(self.extents) + 1, address)

    @cached_property
    def _records(self) -> list[Record]:
        """With their sizes. Stripped functions may follow a symbol, so only the file's tables can measure code."""
        sized = with_sizes(self.read_symbols(), [0, *(extent.stop for extent, _ in self.extents), 0].__getitem__)
        return [each._replace(size=self.function_size(each.value)) if each.type == STT_FUNC else each for each in sized]

    @cached_property
    def symbols(self) -> SymbolTable:
        return listing(self.file, self._records)

    @cached_property
    def dynamic_symbols(self) -> SymbolTable:
        exports = (each for each in self._records if each.binding != STB_LOCAL)
        return listing(self.file, [*exports, *(Record(name, STB_GLOBAL) for name in self.imported_names())])

    @property
    def is_stripped(self) -> bool:
        return not any(entry.is_definition and entry.binding == STB_LOCAL for entry in self.symbols)

    def symbol_value(self, section: Section, address: int) -> int:
        return address - self.base

    @cached_property
    @abstractmethod
    def functions(self) -> list[range]:
        """Those that its tables measure, in order, by the file's addresses."""

    def function_around(self, address: int) -> range | None:
        position = bisect_right(self.functions, address, key=lambda each: each.start)
        return self.functions[position - 1] if position and address in self.functions[position - 1] else None

    def function_size(self, address: int) -> int:
        """0 unless one is known to start there."""
        function = self.function_around(address)
        return len(function) if function and function.start == address else 0

    def unnamed_function(self, address: int) -> Symbol | None:
        function = self.function_around(address - self.base)
        if function is None or (placed := self.space.at(address)) is None:
            return None
        start = self.base + function.start
        return Symbol(f"sub_{self.shown_address(placed.section, start):x}", start, len(function), "function")
