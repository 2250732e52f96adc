"""A shared library or an executable, as the dynamic loader would leave it with every symbol bound."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ctcheck.binary import files
from ctcheck.binary.elf.dynamic import DF_SYMBOLIC, DF_TEXTREL, DT_NEEDED, DT_SONAME, DT_SYMBOLIC, DT_TEXTREL, Dynamic
from ctcheck.binary.elf.file import ET_EXEC, PT_GNU_EH_FRAME, PT_LOAD, PT_TLS, Elf, Segment, role_of
from ctcheck.binary.elf.layout import is_executable, pieces
from ctcheck.binary.elf.machines import machine
from ctcheck.binary.elf.needed import User, find_library, is_c_library
from ctcheck.binary.elf.relocations import RELA, Relocation, of_type, table_of, whole_entries
from ctcheck.binary.elf.unwind import function_around
from ctcheck.binary.exceptions import LandingPads
from ctcheck.binary.linked import Holder, Linked
from ctcheck.binary.relocations import Table
from ctcheck.binary.sections import WORD, Import, Patch, Section, Symbol, no_patches, word_patch
from ctcheck.binary.space import THREAD_POINTER
from ctcheck.binary.symbols import ABSOLUTE, STB_LOCAL, STT_GNU_IFUNC, UNDEFINED, Entry, SymbolTable
from ctcheck.binary.unit import TLS_DESCRIPTOR_FUNCTION, Binder, Constructor, Definition
from ctcheck.errors import InputError

if TYPE_CHECKING:
    from ctcheck.binary.elf.go import GoTable

_ADDRESS_LIMIT = 1 << 40


class ElfLinked(Linked):
    def __init__(self, elf: Elf, path: Path, linker: Binder) -> None:
        super().__init__(elf, path, linker)
        self.elf = elf
        self.machine = machine(elf.arch)
        loads = [segment for segment in elf.segments if segment.type == PT_LOAD]
        size = max((segment.address + segment.size for segment in loads), default=0)
        if not 0 < size < _ADDRESS_LIMIT:
            raise elf.damaged("it has no segments that a process could load")
        self.is_go = elf.has_section(b".go.buildinfo") or elf.has_section(b".gopclntab")
        if self.is_go and elf.arch not in ("x86_64", "aarch64"):
            raise InputError(f"{self.name} holds Go, which ctcheck reads only for amd64 and arm64.")
        self.dynamic = Dynamic(elf)
        self.is_executable = is_executable(elf, self.dynamic)
        self.base = 0 if elf.type == ET_EXEC else self.space.libraries.take(size, 1 << 16)
        self.group = self.base + min(segment.address for segment in loads)
        has_global_pointer = self.is_executable and bool(self.machine.global_pointer)
        named = self.definitions(self.machine.global_pointer) if has_global_pointer else []
        self.global_pointer = named[0].address if named else 0
        # If its global pointer is not known, any of its data may be reached in ways that cannot be seen.
        self._sections = self._map(is_delimited=has_global_pointer and not named)
        self.thread_block = self._map_thread_data()

    def _map(self, is_delimited: bool) -> list[Section]:
        relocates_code = self.dynamic.has(DT_TEXTREL, DF_TEXTREL)
        sections = [
            Section(
                piece.name,
                self.base + piece.start,
                self.base + piece.end,
                alignment=piece.alignment,
                group=self.group,
                executable=piece.executable,
                writable=piece.writable,
                role=role_of(piece.name),
                is_delimited=is_delimited or piece.name.isidentifier(),
                stored=piece.stored,
                patches=self._patches if piece.relocated or relocates_code else no_patches,
            )
            for piece in pieces(self.elf, self.dynamic)
        ]
        for section in sections:
            self.space.add(section, self)
        return sections

    def _map_thread_data(self) -> int:
        """An executable's code has the block's offset built in. A library's block can go anywhere."""
        segment = self.elf.segment(PT_TLS)
        if not segment and self.is_go:  # its runtime sets up one word by itself, for the goroutine
            segment = Segment(PT_TLS, 0, 0, 0, 0, 8, 8)
        if not segment or not segment.size:
            return THREAD_POINTER
        alignment = segment.alignment or 1
        if self.is_executable:
            start = THREAD_POINTER + self.machine.thread_block(segment.size, alignment)
            self.space.thread_data.take(segment.size + alignment)
        else:
            start = self.space.thread_data.take(segment.size, alignment)
            self.thread_group = THREAD_POINTER if self.is_go else start
        shift = start - self.base - segment.address

        def patches(low: int, high: int) -> Sequence[Patch]:
            template = self._patches(low - shift, min(high, start + segment.file_size) - shift)
            return [patch._replace(start=patch.start + shift, end=patch.end + shift) for patch in template]

        block = Section(
            ".tdata",
            start,
            start + segment.size,
            alignment=alignment,
            group=self.thread_group,
            writable=True,
            is_thread_local=True,
            stored=self.dynamic.at(segment.address, segment.file_size),
            patches=patches,
        )
        self.space.add(block, self)
        self._sections.append(block)
        return start

    @property
    def own_names(self) -> list[str]:
        return self.dynamic.strings(DT_SONAME)

    @property
    def needs(self) -> list[str]:
        return self.dynamic.strings(DT_NEEDED)

    def is_c_library(self, name: str) -> bool:
        return is_c_library(name)

    def find_library(self, name: str, program: Linked) -> tuple[Path, Elf] | None:
        assert isinstance(program, ElfLinked)
        users = [User(unit.path, unit.elf, unit.dynamic) for unit in (self, program)]
        return find_library(name, users[0], users[1], self.linker.sysroot)

    @property
    def dynamic_symbols(self) -> SymbolTable:
        return self.dynamic.symbols

    def is_function(self, entry: Entry) -> bool:
        return self.elf.is_function(entry)

    def constructors(self) -> list[Constructor]:
        from ctcheck.binary.elf import constructors, go_start

        has_c_library = not self.is_go or self.elf.has_section(b".note.ABI-tag")
        if self.is_executable and not self.needs and has_c_library:
            raise InputError(
                f"{self.name} is linked statically, so its own code starts it, and --from-start cannot follow that. "
                "Check its objects, or link it dynamically."
            )
        found = list(constructors.of_linked(self, self.dynamic, self.base))
        return [*found, *go_start.initialisers(self)] if self.is_go else found

    def resolvers(self) -> list[int]:
        kinds = [number for number, kind in self.machine.dynamic.items() if kind == "irelative"]
        own = [self.base + (each.addend or 0) for kind in kinds for each in of_type(self.dynamic.rela, kind)]
        exported = (each for each in self.dynamic.symbols if each.type == STT_GNU_IFUNC and each.is_definition)
        return [*own, *map(self.address_of, exported)]

    def set_by_runtime(self) -> list[range]:
        from ctcheck.binary.elf import go_start

        return list(go_start.set_by_runtime(self)) if self.is_go else []

    @cached_property
    def _landing_pads(self) -> LandingPads:
        """A file that has lost its section headers may have tables that no section is named for."""
        frames = [section for section in self._sections if section.name == ".eh_frame"]
        return LandingPads(self._sections, None if self.elf.segment(PT_GNU_EH_FRAME) and not frames else frames)

    @cached_property
    def debug_file(self) -> Elf:
        from ctcheck.binary.elf.separate import debug_file

        return debug_file(self.elf, self.path, self.linker.sysroot) or self.elf

    @cached_property
    def symbols(self) -> SymbolTable:
        return self.elf.symbols or self.debug_file.symbols

    @property
    def may_hide_twins(self) -> bool:
        return not (self.is_go or len(self.symbols))

    @cached_property
    def _go(self) -> "GoTable | None":
        """Go keeps its functions' names and lines for its own tracebacks, even when it is stripped."""
        if not self.is_go:
            return None
        from ctcheck.binary.elf.go import go_table

        return go_table(self, self.elf, self.base)

    def export(self, name: bytes, version: bytes = b"") -> Definition | None:
        for entry in self.dynamic.symbols.definitions(name):
            own, is_default = self.dynamic.version(entry)
            if entry.binding != STB_LOCAL and (own == version if own and version else is_default):
                return Definition(self, entry, name)
        return None

    def definitions(self, name: bytes) -> list[Definition]:
        plain, _, version = name.replace(b"@@", b"@").partition(b"@")
        found = super().definitions(name)
        if (exported := self.export(plain, version)) and self.dynamic.version(exported.entry)[0].endswith(version):
            # The full table also lists older versions under the plain name.
            versions = {entry.value for entry in self.dynamic.symbols.definitions(plain)}
            found = [exported, *(other for other in found if other.entry.value not in versions)]
        if not found and not self.symbols and self._go:
            found = [Definition(self, entry, name) for entry in self._go.definitions(name)]
        return found

    def defined_names(self) -> Iterator[bytes]:
        yield from super().defined_names()
        for number, name in self.dynamic.symbols.defined_names():
            version, is_default = self.dynamic.version(self.dynamic.symbols[number])
            yield name if is_default else name + b"@" + version
        if not self.symbols and self._go:
            yield from self._go.names()

    def may_name(self, clue: bytes) -> bool:
        return self.is_go or clue in self.symbols.strings or clue in self.dynamic.symbols.strings

    def unnamed_function(self, address: int) -> Symbol | None:
        if self._go and (function := self._go.function_around(address - self.base)):
            name, start, size = function
            return Symbol(files.text(name), self.base + start, size, "function")
        if extent := function_around(self.elf, self.dynamic, address - self.base):
            return Symbol(f"sub_{extent[0]:x}", self.base + extent[0], extent[1], "function")
        return None

    def source_line(self, section: Section, address: int) -> tuple[str, int] | None:
        if self._go and (line := self._go.line(address - self.base)):
            return line
        return super().source_line(section, address)

    def relocated_words(self) -> tuple[list[Holder], list[int]]:
        relative, others = [], [self.base + offset for offset in self.dynamic.relr()]
        for offset, kind, _, addend in RELA.iter_unpack(whole_entries(self.dynamic.rela)):
            if kind == self.machine.relative:
                relative.append(Holder(self.base + addend, self.base + offset))
            else:
                others.append(self.base + offset)
        return relative, others

    @cached_property
    def relocations(self) -> Table:
        return table_of(bytes(self.dynamic.rela), self._apply, self.dynamic.relr(), self.machine.relative)

    @cached_property
    def _copies(self) -> list[Patch]:
        """An executable's room for a library's variable, which is filled as the process starts."""
        copy = next(number for number, kind in self.machine.dynamic.items() if kind == "copy")
        places = ((self.base + found.offset, found.symbol) for found in of_type(self.dynamic.rela, copy))
        return [Patch(place, place + self.dynamic.symbols[symbol].size, None) for place, symbol in places]

    def _patches(self, start: int, end: int) -> Sequence[Patch]:
        copies = [copy for copy in self._copies if copy.start < end and start < copy.end]
        return self.relocations.patches(self.base, start, end) + copies

    def _binding(self, number: int) -> Definition | Import:
        symbols = self.dynamic.symbols
        if not number:
            return Definition(self, Entry(0, 0, STB_LOCAL, 0, 0, ABSOLUTE, 0, 0), b"")
        own = Definition(self, symbols[number], symbols.name(symbols[number]))
        fixed = own.entry.binding == STB_LOCAL or own.entry.visibility or self.dynamic.has(DT_SYMBOLIC, DF_SYMBOLIC)
        if own.entry.section != UNDEFINED and (fixed or self.is_executable):
            return own
        return self.linker.bind(own, self.dynamic.version(own.entry)[0])

    def _apply(self, relocation: Relocation) -> Patch:
        place, kind = self.base + relocation.offset, self.machine.dynamic.get(relocation.type)
        if kind is None:
            return Patch(place, place + 16, None)
        if kind in ("nothing", "copy"):
            return Patch(place, place, b"")
        addend = self.dynamic.unpack("<q", relocation.offset)[0] if relocation.addend is None else relocation.addend
        if kind == "relative":
            return word_patch(place, self.base + addend, self.group)
        if kind == "irelative":
            return word_patch(place, ifunc := self.ifunc_address(self.base + addend), ifunc)
        bound = self._binding(relocation.symbol)
        if kind in ("symbol", "slot"):
            address = self.space.import_address(bound) if isinstance(bound, Import) else bound.address
            group = address if isinstance(bound, Import) else bound.group
            return word_patch(place, address + addend * (kind == "symbol"), group)
        if isinstance(bound, Import):
            return Patch(place, place + (16 if kind == "tls_descriptor" else 8), None)
        block = bound.unit.thread_block if isinstance(bound.unit, Linked) else THREAD_POINTER
        address = (bound.address if relocation.symbol else block) + addend
        if kind == "tls_descriptor":
            function = self.space.import_address(Import(TLS_DESCRIPTOR_FUNCTION, False))
            words = function | ((address - THREAD_POINTER) & WORD) << 64
            return Patch(place, place + 16, words.to_bytes(16, "little"), True, function, THREAD_POINTER)
        if kind == "tls_offset" and isinstance(bound.unit, Linked):
            return word_patch(place, address - block)
        return word_patch(place, block if kind == "tls_module" else address, origin=THREAD_POINTER)
