"""A DLL or a program, as the Windows loader would leave it. pefile reads its directories."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import pefile

from ctcheck.binary import files, symbols
from ctcheck.binary.bound import Bound, Fixup, Reference
from ctcheck.binary.coff import file as coff
from ctcheck.binary.coff.file import Coff, Header
from ctcheck.binary.coff.runtime import LONGEST, runtime_function
from ctcheck.binary.coff.unwind import Function, functions_in
from ctcheck.binary.exceptions import Landing
from ctcheck.binary.linked import Linked
from ctcheck.binary.sections import Role, Section
from ctcheck.binary.space import PAGE, THREAD_POINTER
from ctcheck.binary.symbols import Record, occurrences
from ctcheck.binary.unit import Binder, Definition
from ctcheck.errors import InputError

_EXPORTS, _IMPORTS, _EXCEPTIONS, _RELOCATIONS = 0, 1, 3, 5
_TLS, _CONFIGURATION, _DELAYED_IMPORTS, _DOT_NET = 9, 10, 13, 14
_NO_RELOCATIONS, _DLL = 1, 0x2000
_PADDING, _POINTER = 0, 10  # the types of base relocation
_C_LIBRARY = re.compile(r"(api-ms-win-.*|ucrtbased?|msvcr(t|\d+d?)|vcruntime\w+|kernel32|kernelbase|ntdll)\.dll")
_PSEUDO_RELOCATIONS = struct.pack("<3I", 0, 0, 1)
_MOST_EXPORTS = 1 << 16


class PeLinked(Bound):
    """The file's own addresses count from its header."""

    def __init__(self, file: Coff, path: Path, linker: Binder) -> None:
        self.coff, self._pe = file, _parsed(file)
        super().__init__(file, path, linker, range(self._pe.OPTIONAL_HEADER.SizeOfImage))
        self._preferred: int = self._pe.OPTIONAL_HEADER.ImageBase
        self.is_executable = not self._pe.FILE_HEADER.Characteristics & _DLL
        self.has_image_offsets = True
        self._require_loadable()
        self.refuse_go(file.data(header)[:PAGE] for header in file.sections if header.name == ".data")
        for section in (each for header in file.sections if header.is_loaded for each in self._divided(header)):
            self._sections.append(section)
            self.space.add(section, self)

    def _require_loadable(self) -> None:
        rewrites = ("DynamicValueRelocTable", "DynamicValueRelocTableSection", "CHPEMetadataPointer")
        problems = {
            "has fixed addresses. Link it with /DYNAMICBASE": self._pe.FILE_HEADER.Characteristics & _NO_RELOCATIONS,
            "is for .NET. Give its native objects": self._directory(_DOT_NET),
            "has code that Windows rewrites, as for Arm64EC. Give its objects": any(map(self._setting, rewrites)),
        }
        for problem in filter(problems.get, problems):
            raise InputError(f"{self.name} {problem}.")

    def _directory(self, number: int) -> range:
        entries = self._pe.OPTIONAL_HEADER.DATA_DIRECTORY[number : number + 1]
        start, size = (entries[0].VirtualAddress, entries[0].Size) if entries else (0, 0)
        return range(start, start + size if start else 0)

    def _listed(self, name: str, number: int) -> Any:
        """A directory as pefile gives it, or None. pefile passes over one that it cannot read."""
        found = getattr(self._pe, f"DIRECTORY_ENTRY_{name}", None)
        if found is None and self._directory(number):
            raise self.file.damaged(f"its directory {name.lower()} cannot be read")
        return found

    def _setting(self, name: str) -> int:
        """From the load configuration, which has grown over the years."""
        configuration = self._listed("LOAD_CONFIG", _CONFIGURATION)
        return (getattr(configuration.struct, name, 0) or 0) if configuration else 0

    def at(self, address: int, size: int) -> memoryview:
        """The stored bytes at one of the file's addresses."""
        for header in self.coff.sections:
            if header.address <= address and address + size <= header.address + len(stored := self.coff.data(header)):
                return stored[address - header.address :][:size]
        raise self.file.damaged(f"a table at {address:#x} lies outside every section")

    def _divided(self, header: Header) -> Iterator[Section]:
        """A linker may merge the import slots and the template of thread-local data into any section."""
        first, last = header.address, header.end
        if last > self._pe.OPTIONAL_HEADER.SizeOfImage:
            raise self.file.damaged(f"{header.name} lies outside the image")
        tls = self._listed("TLS", _TLS)
        ends = (tls.struct.StartAddressOfRawData, tls.struct.EndAddressOfRawData) if tls else (0, 0)
        template = range(ends[0] - self._preferred, ends[1] - self._preferred)
        cuts = (edge for each in (template, *self._slots) for edge in (each.start, each.stop) if first < edge < last)
        for start, end in pairwise(sorted({first, last, *cuts})):
            role: Role = "loader" if header.name in (".pdata", ".reloc", ".rsrc") else ""
            role = "addresses" if any(start in slots for slots in self._slots) else role
            yield Section(
                header.name,
                self.base + start,
                self.base + end,
                alignment=min(PAGE, start & -start or PAGE),
                group=THREAD_POINTER if start in template else self.group,
                is_thread_local=start in template,
                executable=bool(header.flags & coff.EXECUTE) and role != "addresses",
                writable=bool(header.flags & coff.WRITE) and role != "addresses",
                role=role,
                is_delimited=header.is_delimited,
                stored=self.coff.data(header)[start - first : end - first],
                patches=self.patches,
            )

    def shown_address(self, section: Section, address: int) -> int:
        return address - self.base + self._preferred

    def debug_address(self, section: Section, address: int) -> int:
        return self.shown_address(section, address)

    def code_at(self, shown: int) -> list[int]:
        return super().code_at(shown - self._preferred)

    @cached_property
    def _slots(self) -> list[range]:
        """For each library, where the loader puts its addresses. They are counted here, since pefile may skip some."""
        found = []
        for number, size, names_at, slots_at in ((_IMPORTS, 20, 0, 16), (_DELAYED_IMPORTS, 32, 16, 12)):
            position = self._directory(number).start
            while position and any(entry := self.at(position, size)):
                names, first = (struct.unpack_from("<I", entry, at)[0] for at in (names_at, slots_at))
                length = 0
                while any(self.at((names or first) + length, 8)):
                    length += 8
                found.append(range(first, first + length))
                position += size
        return found

    @cached_property
    def _libraries(self) -> list[Any]:
        return [
            each for name in ("IMPORT", "DELAY_IMPORT") for each in getattr(self._pe, f"DIRECTORY_ENTRY_{name}", ())
        ]

    @cached_property
    def _imports(self) -> dict[int, Reference]:
        """By slot. One that is imported by its ordinal is called `#ORDINAL`."""
        return {
            each.address - self._preferred: Reference(
                b"#%d" % each.ordinal if each.import_by_ordinal else each.name, number
            )
            for number, library in enumerate(self._libraries, 1)
            for each in library.imports
        }

    def read_fixups(self) -> Iterable[Fixup]:
        slots = [slot for each in self._slots for slot in each[::8]]
        imports = (Fixup(slot, self._imports.get(slot)) for slot in slots)
        return [*self._base_relocations(), *imports, *self._pseudo_relocations(set(slots))]

    def _base_relocations(self) -> Iterator[Fixup]:
        directory = self._directory(_RELOCATIONS)
        table = self.at(directory.start, len(directory)) if directory else memoryview(b"")
        while len(table) >= 8:
            page, size = struct.unpack_from("<II", table)
            if not 8 <= size <= len(table) or size % 2:
                raise self.file.damaged("a block of relocations has an impossible size")
            for (entry,) in struct.iter_unpack("<H", table[8:size]):
                if entry >> 12 == _POINTER:
                    content = int.from_bytes(self.at(page + entry % PAGE, 8), "little")
                    yield Fixup(page + entry % PAGE, content - self._preferred)
                elif entry >> 12 != _PADDING:
                    yield Fixup(page + entry % PAGE, None)
            table = table[size:]

    def _pseudo_relocations(self, slots: set[int]) -> Iterator[Fixup]:
        """MinGW's start-up code rewrites each mention of a variable that turned out to be in another DLL."""
        for stored in (bytes(self.coff.data(header)) for header in self.coff.sections if header.is_loaded):
            for position in occurrences(stored, _PSEUDO_RELOCATIONS):
                while len(entry := stored[(position := position + 12) : position + 12]) == 12:
                    slot, place, bits = struct.unpack("<3I", entry)
                    if slot not in slots or bits not in (8, 16, 32, 64):
                        break
                    yield Fixup(place, None)

    @cached_property
    def own_names(self) -> list[str]:
        return [self.path.name.lower()]

    @cached_property
    def needs(self) -> list[str]:
        return [library.dll.decode(errors="surrogateescape").lower() for library in self._libraries]

    def is_c_library(self, name: str) -> bool:
        return bool(_C_LIBRARY.fullmatch(name))

    def find_library(self, name: str, program: Linked) -> tuple[Path, files.File] | None:
        folders = filter(None, (program.path.parent, self.path.parent, self.linker.sysroot))
        for path in (path for folder in folders for path in sorted(folder.glob("*")) if path.name.lower() == name):
            try:
                found = Coff(str(path), memoryview(files.read(path))) if os.path.isfile(path) else None  # noqa: PTH113
            except InputError:
                continue
            if found and found.arch == self.file.arch and not found.is_object:
                return path, found
        return None

    @cached_property
    def _exports(self) -> list[Any]:
        directory = self._listed("EXPORT", _EXPORTS)
        if directory is None:
            return []
        count, first = directory.struct.NumberOfFunctions, directory.struct.AddressOfFunctions
        addresses = {address for (address,) in struct.iter_unpack("<I", self.at(first, 4 * count))} if count else set()
        if not addresses <= {0, *(each.address for each in directory.symbols)}:
            raise self.file.damaged("some of its exports cannot be read")
        return list(directory.symbols)

    def passed_on(self, name: bytes) -> Iterable[tuple[str, bytes]]:
        for each in self._exports:
            if each.forwarder and name in (each.name, b"#%d" % each.ordinal):
                library, _, other = each.forwarder.rpartition(b".")
                yield library.decode(errors="surrogateescape").lower().removesuffix(".dll") + ".dll", other

    @cached_property
    def extents(self) -> list[tuple[range, bool]]:
        return [(range(header.address, header.end), bool(header.flags & coff.EXECUTE)) for header in self.coff.sections]

    def read_symbols(self) -> Iterable[Record]:
        """The exports, and then the symbols that MinGW and lld can leave in."""
        own = (each for each in self._exports if not each.forwarder)
        named = {(each.name or b"#%d" % each.ordinal, each.address): symbols.STB_GLOBAL for each in own}
        for each in self.coff.symbols.values():
            if each.section > 0 and each.storage in (coff.EXTERNAL, coff.STATIC) and not each.name.startswith(b"."):
                named.setdefault((each.name, self.coff.section(each.section).address + each.value), symbols.STB_LOCAL)
        return (self.record(name, binding, address) for (name, address), binding in named.items())

    @property
    def may_hide_twins(self) -> bool:
        return not self.coff.symbols

    def imported_names(self) -> Iterable[bytes]:
        return (each.name for each in self._imports.values())

    def export_of(self, library: str, name: bytes) -> Definition | None:
        unit = self.linker.library(library, self) if name.startswith(b"#") and not self.is_c_library(library) else None
        if isinstance(unit, PeLinked):
            name = next((each.name or name for each in unit._exports if b"#%d" % each.ordinal == name), name)
        return super().export_of(library, name)

    @cached_property
    def _unwound(self) -> dict[int, Function]:
        directory = self._directory(_EXCEPTIONS)
        found = functions_in(self.file.arch, self.at(directory.start, len(directory)), self.at) if directory else []
        return {each.code.start: each for each in found}

    @cached_property
    def functions(self) -> list[range]:
        return [self._unwound[start].code for start in sorted(self._unwound)]

    def landing(self, call: int) -> Landing | None:
        """Handlers are not followed."""
        function = self.function_around(call - self.base)
        return None if function and self._unwound[function.start].has_handler else Landing()

    def runtime_name(self, section: Section, address: int) -> str:
        cookie = self._setting("SecurityCookie") - self._preferred + self.base
        return runtime_function(self.file.arch, section.read(address, LONGEST), cookie - address)


def _parsed(file: Coff) -> Any:
    try:
        pe = pefile.PE(
            data=bytes(file.content),
            fast_load=True,
            max_symbol_exports=_MOST_EXPORTS,
            max_repeated_symbol=_MOST_EXPORTS,
        )
        pe.parse_data_directories([_EXPORTS, _IMPORTS, _TLS, _CONFIGURATION, _DELAYED_IMPORTS])
    except Exception as error:  # pefile fails in many ways on a damaged file
        raise file.damaged(f"its headers cannot be read ({error})") from None
    if pe.PE_TYPE != pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS:
        raise file.damaged("its header is not that of a 64-bit file")
    return pe
