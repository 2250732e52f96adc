"""What objects and linked files have in common."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ctcheck.binary import files
from ctcheck.binary.exceptions import Landing, LandingPads
from ctcheck.binary.sections import Ifunc, Import, Section, Symbol
from ctcheck.binary.space import Space
from ctcheck.binary.symbols import (
    ABSOLUTE,
    STB_GLOBAL,
    STB_LOCAL,
    STB_WEAK,
    STT_FUNC,
    STT_GNU_IFUNC,
    STT_NOTYPE,
    UNDEFINED,
    Entry,
    SymbolTable,
)
from ctcheck.errors import InputError

if TYPE_CHECKING:
    from ctcheck.binary.debug import Lines
    from ctcheck.binary.subprograms import Subprograms

TLS_DESCRIPTOR_FUNCTION = "__tlsdesc_return"

_MARKS = (b"$x", b"$d", b"$t", b".L")  # an assembler's own symbols
_MOST_LABELS = 100  # that are passed over in search of the function around them


class Constructor(NamedTuple):
    """A lower `priority` runs sooner within its file. One that `is_first` runs before those of every file."""

    address: int
    priority: int = 0
    is_first: bool = False


class Definition(NamedTuple):
    unit: "Unit"
    entry: Entry
    name: bytes

    @property
    def address(self) -> int:
        """What a reference to the symbol gives. For an IFUNC that is not where its resolver lies."""
        address = self.unit.address_of(self.entry)
        if self.entry.type == STT_GNU_IFUNC:
            return self.unit.ifunc_address(address)
        return address

    @property
    def moves(self) -> bool:
        return self.entry.section != ABSOLUTE

    @property
    def group(self) -> int:
        """Of the sections that it moves with, or 0. An IFUNC is a group by itself."""
        if self.entry.type == STT_GNU_IFUNC:
            return self.address
        return self.unit.group_of(self.entry) if self.moves else 0


class Binder(Protocol):
    """What a file needs of the linker."""

    space: "Space[Unit]"
    sysroot: Path | None

    def bind(self, reference: Definition, version: bytes = b"") -> Definition | Import: ...

    def library(self, name: str, user: Any) -> "Unit | None": ...

    def scope(self, with_c_library: bool) -> Iterator[Any]:
        """It gives linked files, whose class derives from the one below."""


class Unit(ABC):
    """One file in an image. `path` is the file that holds it."""

    is_linked = False
    has_sizes = True  # of its variables, and not only upper bounds

    def __init__(self, file: files.File, path: Path, linker: Binder) -> None:
        self.file = file
        self.name = file.name
        self.path = path
        self.linker = linker
        self.space = linker.space

    def __str__(self) -> str:
        return self.name

    @property
    def may_hide_twins(self) -> bool:
        """Whether a function may have been folded into another, and its name then removed."""
        return False

    @cached_property
    @abstractmethod
    def symbols(self) -> SymbolTable: ...

    @abstractmethod
    def address_of(self, entry: Entry) -> int:
        """Where a symbol that this file defines lies in the image."""

    @abstractmethod
    def group_of(self, entry: Entry) -> int:
        """The group of the section that holds a symbol which this file defines."""

    def definitions(self, name: bytes) -> list[Definition]:
        """The symbols of that name, local ones included."""
        return [Definition(self, entry, name) for entry in self.symbols.definitions(name)]

    def defined_names(self) -> Iterator[bytes]:
        return (name for _, name in self.symbols.defined_names())

    def reference(self, name: bytes, is_weak: bool = False) -> Definition:
        """To a name that the file leaves undefined."""
        return Definition(self, Entry(0, 0, STB_WEAK if is_weak else STB_GLOBAL, 0, 0, UNDEFINED, 0, 0), name)

    def names_holding(self, clue: bytes) -> list[bytes]:
        return [name for name in self.defined_names() if clue in name] if self.may_name(clue) else []

    def may_name(self, clue: bytes) -> bool:
        return clue in self.symbols.strings

    @abstractmethod
    def sections(self) -> list[Section]:
        """All that a process would hold of this file."""

    @abstractmethod
    def shown_address(self, section: Section, address: int) -> int:
        """The address that objdump gives for one in the image."""

    @abstractmethod
    def code_at(self, shown: int) -> list[int]:
        """The addresses of the code that objdump shows at `shown`."""

    @abstractmethod
    def symbols_before(self, section: Section, address: int) -> Iterator[Definition]:
        """The symbols in `section` at or before `address`, from the nearest back."""

    def _by_preference(self, table: SymbolTable, entries: Iterable[Entry]) -> Iterator[Definition]:
        """In the order in which they come, but with the best name first among those of one address."""
        for _, aliases in itertools.groupby(entries, key=lambda entry: entry.value):
            yield from sorted((Definition(self, entry, table.name(entry)) for entry in aliases), key=_preference)

    def constructors(self) -> list[Constructor]:
        raise InputError(f"--from-start knows how a process starts only for ELF, and {self.name} is not that.")

    def resolvers(self) -> list[int]:
        """Of its IFUNCs."""
        entries = (each for each in self.symbols if each.type == STT_GNU_IFUNC and each.is_definition)
        return list(map(self.address_of, entries))

    def set_by_runtime(self) -> list[range]:
        """The variables that have been set, in ways that are not followed, by the time its constructors run."""
        return []

    def source_line(self, section: Section, address: int) -> tuple[str, int] | None:
        return self._lines.at(self.debug_address(section, address)) if self.debug_file.has_dwarf("line") else None

    @cached_property
    def _lines(self) -> "Lines":
        from ctcheck.binary.debug import Lines

        return Lines(self.debug_file)

    @abstractmethod
    def debug_address(self, section: Section, address: int) -> int:
        """The address by which debug information knows one in the image."""

    @cached_property
    def debug_file(self) -> files.File:
        """The file that holds this one's debug information, which may be itself."""
        return self.file

    @cached_property
    def subprograms(self) -> "Subprograms | None":
        """What debug information says of its functions, if it has any."""
        if not self.debug_file.has_dwarf("info"):
            return None
        from ctcheck.binary.subprograms import Subprograms

        return Subprograms(self.debug_file, self._lines)

    def landing(self, call: int) -> Landing | None:
        """Where unwinding goes on in the function that made a call. None if that cannot be read."""
        return self._landing_pads.of(call) if self._landing_pads else None

    @cached_property
    def _landing_pads(self) -> LandingPads | None:
        return None

    def run_around(self, section: Section, address: int) -> tuple[bool, int]:
        """Whether an address in code holds instructions and not constants, as far as is recorded, and up to where."""
        return True, section.end

    def runtime_name(self, section: Section, address: int) -> str:
        """Of a helper of the compiler's that starts there, where no symbol would say so."""
        return ""

    def is_function(self, entry: Entry) -> bool:
        return entry.type in (STT_FUNC, STT_GNU_IFUNC)

    def unnamed_function(self, address: int) -> Symbol | None:
        """The function around an address that no symbol's size covers."""
        return None

    def symbol_at(self, section: Section, address: int) -> Symbol | None:
        """The function or variable that holds an address. Assembly often gives no size, and has labels inside."""
        unsized = label = None
        named = (each for each in self.symbols_before(section, address) if not each.name.startswith(_MARKS))
        for found in itertools.islice(named, _MOST_LABELS):
            entry = found.entry
            if not found.name:
                continue
            if entry.size:
                if address < self.address_of(entry) + entry.size:
                    return self._symbol(unsized or found, section)
                if not unsized or self.address_of(entry) < self.address_of(unsized.entry):
                    break
            elif entry.type == STT_NOTYPE and entry.binding == STB_LOCAL:
                label = label or found
            else:
                unsized = unsized or found
        unnamed, nearest = self.unnamed_function(address), unsized or label
        if nearest and (not unnamed or unnamed.address <= self.address_of(nearest.entry)):
            return self._symbol(nearest, section)
        return unnamed

    def _symbol(self, found: Definition, section: Section) -> Symbol:
        is_code = section.executable or found.entry.type == STT_FUNC
        address = self.address_of(found.entry)
        return Symbol(files.text(found.name), address, found.entry.size, "function" if is_code else "data")

    def ifunc_address(self, resolver: int) -> int:
        """The address that stands for an IFUNC, which goes by the plainest of its names."""
        names = []
        if placed := self.space.at(resolver):
            for found in self.symbols_before(placed.section, resolver):
                if self.address_of(found.entry) != resolver:
                    break
                if found.entry.type == STT_GNU_IFUNC:
                    names.append(found.name.partition(b"@")[0])
        name = min(names, key=lambda name: (name.startswith(b"_"), -len(name), name), default=b"")
        shown = self.shown_address(placed.section, resolver) if placed else resolver
        return self.space.ifunc_address(Ifunc(files.text(name) or f"ifunc_{shown:x}", resolver))


def _preference(found: Definition) -> tuple[bool, bool, bool, int]:
    """Orders the aliases of one address from the best name to the worst."""
    entry = found.entry
    return not entry.size, entry.binding == STB_LOCAL, found.name.startswith(b"_"), entry.number
