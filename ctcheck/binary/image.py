"""Binaries linked into one address space. Nothing is read, placed or relocated before it is asked for."""

import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ctcheck.binary import files, universal
from ctcheck.binary.demangle import demangle
from ctcheck.binary.exceptions import Landing
from ctcheck.binary.linker import Linker
from ctcheck.binary.lookup import matches, only_match
from ctcheck.binary.sections import Ifunc, Import, Role, Section, Symbol
from ctcheck.binary.space import GOT, PAGE, THREAD_POINTER
from ctcheck.binary.symbols import STT_GNU_IFUNC, STT_OBJECT
from ctcheck.errors import InputError
from ctcheck.findings import Location

if TYPE_CHECKING:
    from ctcheck.binary.linked import Linked

__all__ = ["Ifunc", "Image", "Import", "Section", "Symbol", "load"]
_CXX_LIBRARIES = ("libstdc++.so", "libc++.so", "libc++abi.so")


class Image:
    """`fixed_addresses` marks an executable that is not position-independent: any number in it may be an address.

    `fixed_group` is the group of its sections. Every other group may lie anywhere in a process.

    Such an executable with 32-bit words `is_firmware`. Its addresses may be as small as any other number.
    """

    thread_pointer = THREAD_POINTER

    def __init__(self, binaries: tuple[Path, ...], sysroot: Path | None = None) -> None:
        self.linker = Linker(binaries, sysroot)
        self.sysroot = sysroot
        self._space = self.linker.space
        self.arch, self.format = self.linker.first.arch, self.linker.first.format
        self.word_bytes = self.linker.first.word_bytes
        self.is_go = any(unit.is_go for unit in self.linker.linked)
        self.fixed_addresses = any(not unit.base for unit in self.linker.linked)
        self.fixed_group = next((unit.group for unit in self.linker.linked if not unit.base), None)
        self.is_firmware = self.fixed_addresses and self.word_bytes < 8
        self._symbols: dict[str, Symbol] = {}
        self._addresses: dict[str, tuple[int, ...]] = {}

    @cached_property
    def sha256(self) -> str:
        """Of the binaries' bytes one after another, and then of the members that thin archives point to."""
        import hashlib

        digest = hashlib.sha256()
        for content in self.linker.contents.values():
            digest.update(content)
        for archive in self.linker.archives:
            for offset in archive.offsets if archive.is_thin else ():
                digest.update(archive.member_content(offset)[1])
        return digest.hexdigest()

    @cached_property
    def global_pointer(self) -> tuple[int, int] | None:
        """The address that a program keeps in a register, if it has one, and its group."""
        return next(((unit.global_pointer, unit.group) for unit in self.linker.linked if unit.global_pointer), None)

    @cached_property
    def can_start(self) -> bool:
        """Whether it is known how a process with these files starts."""
        try:
            for unit in (*self.linker.linked, *self.linker.objects):
                unit.constructors()
        except InputError:
            return False
        return self.format == "ELF"

    @property
    def missing_libraries(self) -> tuple[str, ...]:
        """The needed libraries that were looked for and not found."""
        return tuple(name for name, library in self.linker.libraries.items() if library is None)

    def lookup(self, name: str) -> Symbol:
        """The one symbol that a name means, or the code at the address `0x...` that objdump shows."""
        if name not in self._symbols:
            self._symbols[name] = self._by_address(name) if _is_address(name) else self._by_name(name)
        return self._symbols[name]

    def _by_name(self, name: str) -> Symbol:
        found = only_match(self.linker, name)
        address, shown = found.address, demangle(files.text(found.name))
        if found.entry.type == STT_GNU_IFUNC:
            return Symbol(shown, address, 0, "ifunc")
        section = self.section_at(address)
        is_code = section and section.executable and found.entry.type != STT_OBJECT
        return Symbol(shown, address, found.entry.size, "function" if is_code else "data", found.unit.has_sizes)

    def _code_at(self, name: str) -> list[int]:
        return [
            address for unit in (*self.linker.objects, *self.linker.linked) for address in unit.code_at(int(name, 16))
        ]

    def _by_address(self, name: str) -> Symbol:
        found = self._code_at(name)
        if len(found) > 1 or self.linker.archives:
            raise InputError(f"{name} is an address in several sections or files. Give the function's name instead.")
        if not found:
            raise InputError(f"there is no code at {name}. Give the address that `objdump -d` shows.")
        function = self.function_at(found[0])
        return function if function and function.address == found[0] else Symbol(name, found[0], 0, "function")

    def defines(self, name: str) -> bool:
        return bool(self._code_at(name) if _is_address(name) else matches(self.linker, name))

    def addresses_of(self, name: str) -> tuple[int, ...]:
        """Wherever a call to `name` can arrive: each definition, and the address that it has as an import."""
        if name not in self._addresses:
            if _is_address(name):
                return tuple(self._code_at(name))
            found = matches(self.linker, name)
            outside = self.linker.outside_definition(name.encode(errors="surrogateescape"), with_c_library=False)
            defined = [each.address for each in (*found, outside) if each]
            imported = [self._space.import_address(Import(name, weak)) for weak in (False, True)]
            self._addresses[name] = tuple(dict.fromkeys(defined + imported))
        return self._addresses[name]

    def section_at(self, address: int) -> Section | None:
        placed = self._space.at(address)
        return placed.section if placed else None

    def section_after(self, address: int) -> Section | None:
        """The first that starts above an address, of those that have been placed."""
        return self._space.after(address)

    def section_within(self, start: int, end: int) -> Section | None:
        """The first that holds any of these addresses."""
        section = self.section_at(start) or self.section_after(start)
        return section if section and section.start < end else None

    def section_near(self, address: int) -> Section | None:
        """Also finds a section from a page address, or from a pointer just outside it."""
        return self._space.nearest(address)

    def sections_beside(self, address: int) -> list[Section]:
        """Every section of the object or linked file that holds an address."""
        placed = self._space.at(address)
        return [] if placed is None else placed.unit.sections() if placed.unit else [placed.section]

    def role_at(self, address: int) -> Role:
        section = self.section_at(address)
        return section.role if section else ""

    def is_code(self, address: int) -> bool:
        section = self.section_at(address)
        return bool(section and section.executable)

    def run_around(self, address: int) -> tuple[bool, int]:
        """Whether an address holds instructions, and not the constants that may lie among them, and up to where."""
        placed = self._space.at(address)
        if placed is None or not placed.section.executable:
            return False, address
        return placed.unit.run_around(placed.section, address) if placed.unit else (True, placed.section.end)

    def system_library(self, address: int) -> str:
        """`c` or `c++` if the system's library for that language holds an address, and else empty."""
        placed = self._space.at(address)
        name = placed.unit.path.name if placed and placed.unit else ""
        return "c" if name.startswith("libc.so") else "c++" * name.startswith(_CXX_LIBRARIES)

    def group_of(self, address: int) -> int:
        """An import and an IFUNC are each a group by itself."""
        if section := self.section_at(address):
            return section.group
        return THREAD_POINTER if abs(address - THREAD_POINTER) < PAGE else address

    def sections_from(self, group: int) -> list[Section]:
        """All that an address which was computed from one in the group can lead to.

        A section of an object leads to others too if it holds their distances from it, as a jump table does.
        """
        if group == THREAD_POINTER:
            return self._space.sections_of(group)
        if linked := self.linked_with(group):
            return [section for section in linked.sections() if section.group == group]
        section = self.section_at(group)
        if section is None or group == GOT:
            return []
        patches = () if section.executable else section.patches(section.start, section.end)
        others = dict.fromkeys(patch.group for patch in patches if patch.group and not patch.is_address)
        return list(dict.fromkeys([section, *filter(None, map(self.section_at, others))]))

    def alignment_of(self, group: int) -> int:
        """In every process, the group starts where it does in the image, modulo this."""
        if self.linked_with(group):
            return PAGE
        section = self.section_at(group)
        return section.alignment if section and group != THREAD_POINTER else 1

    def linked_with(self, group: int) -> "Linked | None":
        units = (*self.linker.linked, *self.linker.libraries.values())
        return next((unit for unit in units if unit and unit.group == group), None)

    def landing(self, call: int) -> Landing | None:
        """Where unwinding goes on in the function that made a call. None if that cannot be read."""
        placed = self._space.at(call)
        return placed.unit.landing(call) if placed and placed.unit else Landing()

    def import_at(self, address: int) -> Import | None:
        return self._space.imports.get(address)

    def ifunc_at(self, address: int) -> Ifunc | None:
        return self._space.ifuncs.get(address)

    def definition_of(self, imported: Import) -> int | None:
        found = self.linker.outside_definition(imported.name.encode())
        # Where references name their libraries, one that is left as an import does not mean any other's symbol.
        is_meant = found and (not found.unit.is_linked or all(unit.is_flat for unit in self.linker.linked))
        return found.address if found and is_meant else None

    def symbol_at(self, address: int) -> Symbol | None:
        """The function or variable that holds an address."""
        placed = self._space.at(address)
        symbol = placed.unit.symbol_at(placed.section, address) if placed and placed.unit else None
        return symbol._replace(name=demangle(symbol.name)) if symbol else None

    def stored_name(self, address: int) -> str:
        """Of the import or the function that starts at an address, as the file spells it."""
        placed, imported = self._space.at(address), self.import_at(address)
        symbol = placed.unit.symbol_at(placed.section, address) if placed and placed.unit else None
        return imported.name if imported else symbol.name if symbol and symbol.address == address else ""

    def runtime_name(self, address: int) -> str:
        """Of a helper that the compiler has linked in, and that must be modelled. Empty for all other code."""
        placed = self._space.at(address)
        return placed.unit.runtime_name(placed.section, address) if placed and placed.unit else ""

    def function_at(self, address: int) -> Symbol | None:
        """In a stripped file, a function that only the unwind table knows is called `sub_ADDRESS`."""
        symbol = self.symbol_at(address)
        return symbol if symbol and symbol.kind == "function" else None

    def locate(self, address: int, lines: bool = True) -> Location:
        """Reading source lines is slow the first time, so a caller that can do without them may say so."""
        if ifunc := self.ifunc_at(address):
            resolver = self.locate(ifunc.resolver, lines)
            return Location(resolver.binary, resolver.address, demangle(ifunc.name), 0, resolver.file, resolver.line)
        placed = self._space.at(address)
        if placed is None or placed.unit is None:
            imported = self.import_at(address)
            name = demangle(imported.name) if imported else placed.section.name if placed else "?"
            return Location(self.linker.inputs[0].name, 0, name, 0)
        section, unit = placed.section, placed.unit
        symbol = self.symbol_at(address) or Symbol(section.name, section.start, 0, "data")
        source = unit.source_line(section, address) if lines and section.executable else None
        shown = unit.shown_address(section, address)
        return Location(unit.name, shown, symbol.name, address - symbol.address, *source or (None, None))


def _is_address(name: str) -> bool:
    return name[:2] in ("0x", "0X") and len(name) > 2 and not name[2:].strip("0123456789abcdefABCDEF")


def load(binaries: tuple[Path, ...], sysroot: Path | None = None) -> Image:
    """The same image for as long as the files stay the same. It fills as it is read, so each thread has its own."""
    identities = (files.identity(universal.split(path)[0]) for path in binaries)
    return _load(binaries, sysroot, (threading.get_ident(), *identities))


@lru_cache(maxsize=32)
def _load(binaries: tuple[Path, ...], sysroot: Path | None, identities: object) -> Image:
    return Image(binaries, sysroot)
