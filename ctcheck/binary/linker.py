"""Opens the inputs, and decides which definition each reference gets."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ctcheck.binary import files, formats, universal
from ctcheck.binary.archive import Archive
from ctcheck.binary.objects import Object
from ctcheck.binary.sections import Import
from ctcheck.binary.space import Space
from ctcheck.binary.symbols import COMMON, STB_GLOBAL, STB_LOCAL, STT_TLS, UNDEFINED
from ctcheck.binary.unit import Definition, Unit
from ctcheck.errors import InputError

if TYPE_CHECKING:
    from ctcheck.binary.linked import Linked


class Linker:
    def __init__(self, binaries: tuple[Path, ...], sysroot: Path | None) -> None:
        if sysroot and not sysroot.is_dir():
            raise InputError(f"the sysroot {sysroot} is not a folder. Give the folder that holds lib/ or usr/lib/.")
        self.sysroot = sysroot
        self.contents = {path: files.read(universal.split(path)[0]) for path in binaries}
        chosen = {path: universal.chosen(path, content) for path, content in self.contents.items()}
        opened = {
            path: formats.open_file(str(path), memoryview(content))
            for path, content in chosen.items()
            if content[:8] not in (files.ARCHIVE_MAGIC, files.THIN_ARCHIVE_MAGIC)
        }
        self.space = Space[Unit](len(opened) < len(self.contents) or any(file.is_object for file in opened.values()))
        firmware = next((file for file in opened.values() if file.word_bytes < 8 and not file.is_object), None)
        if firmware and len(self.contents) > 1:
            raise InputError(f"{firmware.name} is linked, and holds all the code that it needs. Check it by itself.")
        self._first: files.File | None = None
        self.objects: list[Object] = []
        self.archives: list[Archive] = []
        self.linked: list[Linked] = []
        for path, content in chosen.items():
            if path not in opened:
                self._add_archive(Archive(path, content, self._open_object))
            elif opened[path].is_object:
                self.objects.append(formats.open_object(self._admit(opened[path]), path, self))
                self.objects[-1].require_code()
            else:
                self.linked.append(self._open_linked(path, opened[path]))
        self.inputs: list[Object | Archive | Linked] = [*self.objects, *self.archives, *self.linked]
        self.libraries: dict[str, Linked | None] = {}

    @property
    def first(self) -> files.File:
        """All others have its architecture and its format."""
        if self._first is None:
            raise InputError("no binary is given. Name an object, an archive, a shared library or an executable.")
        return self._first

    def _admit(self, file: files.File) -> files.File:
        first = self._first = self._first or file
        if file.arch != first.arch:
            raise InputError(
                f"{file.name} is for {file.arch} and {first.name} is for {first.arch}. "
                "Check each architecture by itself."
            )
        if file.format != first.format:
            raise InputError(f"{file.name} is {file.format} and {first.name} is {first.format}. Check each by itself.")
        return file

    def _open_object(self, name: str, path: Path, content: memoryview) -> Object:
        file = self._admit(formats.open_file(name, content))
        if not file.is_object:
            raise InputError(f"{name} is a linked file inside an archive. Extract it with `ar x`, and give that.")
        return formats.open_object(file, path, self)

    def _open_linked(self, path: Path, file: files.File) -> "Linked":
        return formats.open_linked(self._admit(file), path, self)

    def _add_archive(self, archive: Archive) -> None:
        if not archive.offsets:
            raise InputError(f"{archive.name} is an archive with no members. Build it again.")
        if archive.is_import_library:
            raise InputError(f"{archive.name} is an import library, which holds no code. Give the DLL.")
        if next(archive.objects(), None) is None:
            archive.open(archive.offsets[0])  # fails, and says what the members are instead
        self.archives.append(archive)

    def bind(self, reference: Definition, version: bytes = b"") -> Definition | Import:
        """What a symbol that another file could define stands for. `reference` may be a definition itself."""
        name, entry = reference.name, reference.entry
        undefined = entry.section == UNDEFINED
        weak = undefined and entry.binding != STB_GLOBAL
        if not undefined and reference.unit in self.linked[:1] and not (self.objects or self.archives):
            return reference
        imported = Import(files.text(name.partition(b"@")[0] if self.first.format == "ELF" else name), weak)
        candidates = _exports(self.objects, name)
        # A weak reference takes no member from an archive, so it stays null unless the program takes one otherwise.
        if not any(found.entry.is_strong for found in candidates) and not (weak and not candidates):
            candidates += self._archive_exports(name)
        if candidates:
            return self._choose(candidates, reference) or imported
        if isinstance(reference.unit, Object) and not undefined:
            return reference
        for library in self.scope(with_c_library=entry.type == STT_TLS):
            if found := library.export(name, version):
                return found
        return imported if undefined else reference

    def _archive_exports(self, name: bytes) -> list[Definition]:
        return _exports([member for archive in self.archives for member in archive.exporters(name)], name)

    def _choose(self, candidates: list[Definition], reference: Definition) -> Definition | None:
        """None where the choice hangs on what else the final program uses."""
        strong = [found for found in candidates if found.entry.is_strong]
        if len(given := [found for found in strong if found.unit in self.objects]) > 1:
            raise InputError(
                f"{files.text(reference.name)} is defined in both {given[0].unit.name} and {given[1].unit.name}. "
                "Give only the one that is linked."
            )
        if common := [found for found in candidates if found.entry.section == COMMON]:
            return strong[0] if strong else max(common, key=lambda found: found.entry.size)
        if not strong:
            return candidates[0]
        if given or (candidates[0] == strong[0] and reference.entry.section == UNDEFINED):
            return strong[0]
        # A weak definition satisfies the linker, which then takes the strong one only for another reason.
        taken = self.members_taken_with([reference.unit] if isinstance(reference.unit, Object) else [])
        return next((found for found in strong if found.unit in taken), None)

    def members_taken_with(self, wanted: list[Object]) -> dict[Object, None]:
        """The objects of a program that uses these, in the order in which a linker comes to them."""
        taken = dict.fromkeys([*self.objects, *wanted])
        pending = list(taken)
        for user in pending:
            for name in user.needed_names():
                member = next((member for archive in self.archives for member in archive.exporters(name)), None)
                if member and member not in taken and not _exports(self.objects, name):
                    taken[member] = None
                    pending.append(member)
        return taken

    def scope(self, with_c_library: bool) -> Iterator["Linked"]:
        """The linked inputs and then what they need, breadth first. A library is opened when the search gets there."""
        yield from self.linked
        order = list(self.linked)
        for user in order:
            for name in user.needs:
                library = self.library(name, user) if with_c_library or not user.is_c_library(name) else None
                if library and library not in order:
                    order.append(library)
                    yield library

    def library(self, name: str, user: "Linked") -> "Linked | None":
        """One that a file needs: an input, or else what the system's loader would find."""
        if given := next((unit for unit in self.linked if name in (unit.path.name, *unit.own_names)), None):
            return given
        if name not in self.libraries:
            found = user.find_library(name, self.linked[0])
            self.libraries[name] = self._open_linked(*found) if found else None
        return self.libraries[name]

    def outside_definition(self, name: bytes, with_c_library: bool = True) -> Definition | None:
        """What a name that was left as an import would be bound to."""
        if members := self._archive_exports(name):
            return members[0] if len(members) == 1 else None
        return next(filter(None, (library.export(name) for library in self.scope(with_c_library))), None)


def _exports(objects: list[Object], name: bytes) -> list[Definition]:
    return [found for unit in objects for found in unit.definitions(name) if found.entry.binding != STB_LOCAL]
