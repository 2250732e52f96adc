"""A dylib, a bundle or an executable, as dyld would leave it."""

import os
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path, PurePosixPath

from macholib import mach_o

from ctcheck.binary import files, symbols, universal
from ctcheck.binary.bound import Bound, Fixup, Reference
from ctcheck.binary.exceptions import LandingPads
from ctcheck.binary.linked import Linked
from ctcheck.binary.macho import fixups
from ctcheck.binary.macho.file import N_EXT, N_STAB, N_TYPE, N_UNDF, Header, MachO, Segment
from ctcheck.binary.sections import Import, Patch, Section, word_patch
from ctcheck.binary.symbols import Record
from ctcheck.binary.unit import Binder, Definition
from ctcheck.errors import InputError

_WRITE, _EXECUTE, _READ_ONLY_ONCE_LOADED, _IN_SHARED_CACHE = 2, 4, 0x10, 0x80000000
_STUB_ALIGNMENT = 2  # each has 6 or 12 bytes
_NEEDS = (
    mach_o.LC_LOAD_DYLIB,
    mach_o.LC_LOAD_WEAK_DYLIB,
    mach_o.LC_REEXPORT_DYLIB,
    mach_o.LC_LOAD_UPWARD_DYLIB,
    mach_o.LC_LAZY_LOAD_DYLIB,
)
_C_LIBRARY = ("/usr/lib/libSystem", "/usr/lib/system/")


class MachLinked(Bound):
    def __init__(self, file: MachO, path: Path, linker: Binder) -> None:
        _require_loadable(file)
        self.macho, self._header = file, fixups.header_address(file)
        super().__init__(file, path, linker, range(self._header, max(s.address + s.size for s in file.segments)))
        self.is_executable = file.type == mach_o.MH_EXECUTE
        self.refuse_go(file.data(header) for header in file.sections if header.section == "__go_buildinfo")
        for segment in file.segments:
            for header in (header for header in segment.sections if header.size and not header.is_debug):
                self._sections.append(self._section(segment, header))
                self.space.add(self._sections[-1], self)

    def _section(self, segment: Segment, header: Header) -> Section:
        """dyld maps segments, so a section holds what its segment does there."""
        start, offset = self.base + header.address, header.address - segment.address
        if offset < 0 or offset + header.size > segment.size or header.address < self._header:
            raise self.file.damaged(f"{header.name} lies outside its segment")
        is_protected = segment.flags & _READ_ONLY_ONCE_LOADED or header.is_constant
        unknown = [Patch(start, start + header.size, None)]
        patches = partial(self._descriptor_patches, header) if header.holds_thread_descriptors else self.patches
        return Section(
            header.name,
            start,
            start + header.size,
            alignment=min(header.alignment, _STUB_ALIGNMENT) if header.role == "stubs" else header.alignment,
            group=start if header.is_thread_local else self.group,
            executable=header.is_code and bool(segment.protection & _EXECUTE),
            writable=bool(segment.protection & _WRITE) and not is_protected,
            role=header.role,
            is_delimited=header.is_delimited,
            is_thread_local=header.is_thread_local,
            stored=self.file.slice(segment.offset, segment.file_size, "a segment")[offset : offset + header.size],
            patches=(lambda start, end: unknown) if header.is_rewritten else patches,
        )

    def _descriptor_patches(self, header: Header, start: int, end: int) -> list[Patch]:
        """The third word of each is an offset in the thread's data. It becomes an address, as it is in an object."""
        first, stored, patches = self.base + header.address, self.macho.data(header), list(self.patches(start, end))
        template = min((each.start for each in self._sections if each.is_thread_local), default=0)
        for at in range(16, len(stored) - 7, 24):
            if start < first + at + 8 and first + at < end:
                target = template + int.from_bytes(stored[at : at + 8], "little")
                placed = self.space.at(target)
                is_known = placed and placed.section.is_thread_local and not self.patches(first + at, first + at + 8)
                group = placed.section.group if placed else 0
                patches.append(
                    word_patch(first + at, target, group) if is_known else Patch(first + at, first + at + 8, None)
                )
        return patches

    def read_fixups(self) -> Iterable[Fixup]:
        return fixups.fixups(self.macho)

    @cached_property
    def own_names(self) -> list[str]:
        return self.macho.texts(mach_o.LC_ID_DYLIB)

    @cached_property
    def needs(self) -> list[str]:
        return self.macho.texts(*_NEEDS)

    def is_c_library(self, name: str) -> bool:
        return name.startswith(_C_LIBRARY)

    def find_library(self, name: str, program: Linked) -> tuple[Path, files.File] | None:
        for path in self._candidates(name, program):
            if (found := self._open_beside(path)) and found.type == mach_o.MH_DYLIB:
                return path, found
        return None

    def _candidates(self, name: str, program: Linked) -> Iterator[Path]:
        assert isinstance(program, MachLinked)
        places = [(self, name)]
        if name.startswith("@rpath/"):
            folders = ((unit, folder) for unit in (self, program) for folder in unit.macho.texts(mach_o.LC_RPATH))
            places = [(unit, folder + name.removeprefix("@rpath")) for unit, folder in folders]
        for unit, place in places:
            first, _, rest = place.partition("/")
            if first == "@loader_path" or (first == "@executable_path" and program.is_executable):
                yield (unit if first == "@loader_path" else program)._real_path.parent / rest
            elif not first and self.linker.sysroot:
                yield files.under(self.linker.sysroot, place)
        yield self.path.parent / PurePosixPath(name).name

    @property
    def _real_path(self) -> Path:
        return universal.split(self.path)[0].resolve()

    def _open_beside(self, path: Path) -> MachO | None:
        """Another file or its slice, if there is one for this architecture."""
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return None
        content = files.read(path)
        slices = universal.slices(str(path), content)
        part = slices.get(self.macho.slice_name) or slices.get(self.macho.slice_name.rstrip("he"), slice(None))
        try:
            found = MachO(str(path), memoryview(content)[part])
        except InputError:
            return None
        return found if found.arch == self.macho.arch else None

    def resolve(self, reference: Reference) -> Definition | Import | None:
        if reference.library > 0:
            return super().resolve(reference)
        imported = Import(files.text(reference.name), reference.weak)
        if reference.library == fixups.OWN:
            return self.export(reference.name)
        if reference.library == fixups.PROGRAM:
            program = next((unit for unit in self.linker.scope(with_c_library=False) if unit.is_executable), None)
            return (program and program.export(reference.name)) or imported
        # dyld takes the first, but a later strong definition may replace a weak one.
        found = [each for unit in self.linker.scope(with_c_library=False) if (each := unit.export(reference.name))]
        if any(each.entry.is_strong for each in found) and not found[0].entry.is_strong:
            return None
        return self.linker.bind(self.reference(reference.name, reference.weak))

    @cached_property
    def _exports(self) -> dict[bytes, fixups.Export]:
        return {each.name: each for each in fixups.exports(self.macho)}

    def passed_on(self, name: bytes) -> Iterable[tuple[str, bytes]]:
        target = self._exports[name].target if name in self._exports else None
        if isinstance(target, Reference) and 0 < target.library <= len(self.needs):
            return [(self.needs[target.library - 1], target.name)]
        return [(library, name) for library in self.macho.texts(mach_o.LC_REEXPORT_DYLIB)]

    @cached_property
    def debug_file(self) -> MachO:
        """One from another build would give wrong names and lines, so the UUID must agree."""
        path = self._real_path
        bundles = [each for each in (path, *path.parents) if each == path or each.suffix]
        for bundle in bundles if self.macho.uuid else ():
            found = self._open_beside(Path(f"{bundle}.dSYM", "Contents/Resources/DWARF", path.name))
            if found and found.uuid == self.macho.uuid:
                return found
        return self.macho

    def read_symbols(self) -> Iterable[Record]:
        """The exports, and then the other symbols, which stripping may have left only in the dSYM."""
        found: dict[tuple[bytes, int], Record] = {}
        for name, flags, target in self._exports.values():
            binding = symbols.STB_WEAK if flags & fixups.EXPORT_WEAK else symbols.STB_GLOBAL
            if isinstance(target, int) and flags & fixups.EXPORT_KIND == fixups.EXPORT_ABSOLUTE:
                found[name, target] = Record(name, binding, section=symbols.ABSOLUTE, value=target)
            elif isinstance(target, int):
                found[name, self._header + target] = self.record(name, binding, self._header + target)
        for each in (*self.macho.nlists, *self.debug_file.nlists):
            if each.is_in_section and not each.is_label and (each.source_name, each.value) not in found:
                found[each.source_name, each.value] = self.record(each.source_name, symbols.STB_LOCAL, each.value)
        return found.values()

    @cached_property
    def extents(self) -> list[tuple[range, bool]]:
        return [(range(each.address, each.address + each.size), each.is_code) for each in self.macho.sections]

    def imported_names(self) -> Iterable[bytes]:
        imports = (each for each in self.macho.nlists if each.type & (N_STAB | N_TYPE | N_EXT) == N_UNDF | N_EXT)
        return (each.source_name for each in imports)

    @cached_property
    def functions(self) -> list[range]:
        starts, found = set(fixups.function_starts(self.macho)), []
        for code in (extent for extent, is_code in self.extents if is_code):
            found += [range(*ends) for ends in pairwise([*sorted(s for s in starts if s in code), code.stop])]
        return sorted(found, key=lambda each: each.start)

    @cached_property
    def _landing_pads(self) -> LandingPads | None:
        tables = []
        for start, table in self._call_site_tables():
            if not (size := self.function_size(start)):
                return None
            tables.append((range(self.base + start, self.base + start + size), self.base + table))
        frames = [section for section in self._sections if section.name == "__TEXT,__eh_frame"]
        return LandingPads(self._sections, frames, tables)

    def _call_site_tables(self) -> list[tuple[int, int]]:
        """`__unwind_info` has an index, whose first and last entries bound one list of functions and their tables."""
        header = self.macho.named("__unwind_info")
        if header is None:
            return []
        content = self.macho.data(header)
        try:
            index, count = struct.unpack_from("<II", content, 20)
            first, last = (struct.unpack_from("<8xI", content, index + 12 * n)[0] for n in (0, max(count - 1, 0)))
            pairs = list(struct.iter_unpack("<II", content[first:last]))
        except struct.error:
            raise self.file.damaged("its unwind table is cut short") from None
        return [(self._header + start, self._header + table) for start, table in pairs]


def _require_loadable(file: MachO) -> None:
    encryption = file.command(mach_o.LC_ENCRYPTION_INFO_64)
    problems = {
        "holds only debug information. Give the binary that it belongs to": file.type == mach_o.MH_DSYM,
        "is linked for arm64e, whose signed pointers are not read. Give its objects": file.slice_name == "arm64e",
        "is encrypted. Give the file that was built": encryption and encryption.cryptid,
        "was taken from the shared cache, and has lost its fix-ups. Build it": file.flags & _IN_SHARED_CACHE,
        "has fixed addresses. Link it without -no_pie": file.type == mach_o.MH_EXECUTE
        and not file.flags & mach_o.MH_PIE,
    }
    for problem in filter(problems.get, problems):
        raise InputError(f"{file.name} {problem}.")
