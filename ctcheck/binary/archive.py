"""A static library, whose members are opened as they are needed."""

import re
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.demangle import VERBATIM
from ctcheck.binary.objects import Object
from ctcheck.binary.symbols import SEARCHES_BEFORE_INDEX
from ctcheck.binary.unit import Definition

_HEADER_SIZE = 60
_INDEX_WORDS = {b"/": "I", b"/SYM64/": "Q"}
_LONG_NAMES = b"//"
_LONGEST_NAME = 4096


class _Member(NamedTuple):
    name: bytes
    start: int
    size: int
    following: int


class Archive:
    """Members are known by the offset of their header, since names can repeat."""

    def __init__(
        self, path: Path, content: files.Bytes, open_object: Callable[[str, Path, memoryview], Object]
    ) -> None:
        self.path = path
        self.name = str(path)
        self._content = content
        self._open_object = open_object
        self.is_thin = content[:8] == files.THIN_ARCHIVE_MAGIC
        self._opened: dict[int, Object] = {}
        self._searches = 0
        self._tables: dict[bytes, bytes] = {}
        self._first = 8
        while self._first < len(content) and _is_table((member := self._member(self._first)).name):
            self._tables.setdefault(member.name, content[member.start : member.start + member.size])
            self._first = member.following

    def _member(self, offset: int) -> _Member:
        header = self._content[offset : offset + _HEADER_SIZE]
        if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
            raise files.damaged(self.name, f"there is no member at offset {offset}")
        name, start, size = header[:16].rstrip(), offset + _HEADER_SIZE, int(header[48:58])
        end = start if self.is_thin and not _is_table(name) else start + size
        if end > len(self._content):
            raise files.damaged(self.name, "a member reaches past the end of the file")
        if name.startswith(b"#1/") and name[3:].isdigit():  # BSD keeps a long name before the content
            length = min(int(name[3:]), size)
            name, start, size = self._content[start : start + length].rstrip(b"\0"), start + length, size - length
        return _Member(name, start, size, end + end % 2)

    def _member_name(self, member: _Member) -> str:
        name = member.name
        if name.startswith(b"/") and name[1:].isdigit():
            names, start = self._tables.get(_LONG_NAMES, b""), int(name[1:])
            name = re.split(b"[\n\0]", names[start : start + _LONGEST_NAME], maxsplit=1)[0]
        return name.removesuffix(b"/").decode(errors="surrogateescape")

    @cached_property
    def offsets(self) -> list[int]:
        found, offset = [], self._first
        while offset < len(self._content):
            found.append(offset)
            offset = self._member(offset).following
        return found

    def member_content(self, offset: int) -> tuple[Path, memoryview]:
        member = self._member(offset)
        if self.is_thin:
            path = self.path.parent / self._member_name(member)
            return path, memoryview(files.read(path))
        return self.path, memoryview(self._content)[member.start : member.start + member.size]

    def open(self, offset: int) -> Object:
        if offset not in self._opened:
            label = f"{self.name}({self._member_name(self._member(offset))})"
            self._opened[offset] = self._open_object(label, *self.member_content(offset))
        return self._opened[offset]

    def is_object(self, offset: int) -> bool:
        """Archives also carry other things, such as the metadata of a Rust crate, or what a DLL exports."""
        return offset in self._opened or files.format_of(self.member_content(offset)[1]) is not None

    def objects(self) -> Iterator[Object]:
        return (self.open(offset) for offset in self.offsets if self.is_object(offset))

    @property
    def is_import_library(self) -> bool:
        """Whether it only says which DLL has each symbol, in short members and the sections `.idata`."""
        if self._is_elf or not any(self.member_content(at)[1][:6] == files.IMPORT_MAGIC for at in self.offsets):
            return False
        return not any(each.is_function(entry) for each in self.objects() for entry in each.symbols)

    @cached_property
    def _is_elf(self) -> bool:
        first = next(self.objects(), None)
        return first is None or first.file.format == "ELF"

    @cached_property
    def _index(self) -> dict[bytes, list[int]]:
        """The members that export each name. Without GNU's table, that takes reading them all."""
        kind = next((name for name in _INDEX_WORDS if name in self._tables), None)
        if kind is None:
            return self._all_names
        table, word = self._tables[kind], _INDEX_WORDS[kind]
        width = struct.calcsize(word)
        count = int.from_bytes(table[:width], "big")
        names = table[width * (count + 1) :].split(b"\0")
        if len(names) <= count:
            raise files.damaged(self.name, "the symbol index is cut short")
        index: dict[bytes, list[int]] = defaultdict(list)
        for name, offset in zip(
            names, struct.unpack_from(f">{count}{word}", table, min(width, len(table))), strict=False
        ):
            index[name].append(offset)
        return index

    @cached_property
    def _all_names(self) -> dict[bytes, list[int]]:
        index = defaultdict(list)
        for offset in filter(self.is_object, self.offsets):
            for name in set(self.open(offset).defined_names()):
                index[name].append(offset)
        return index

    def exporters(self, name: bytes) -> list[Object]:
        if self._is_elf:
            found = [self.open(offset) for offset in self._index.get(name, ())]
        else:  # the other formats have indices of several kinds, with the names spelled otherwise
            found = [each for each in self.mentioning(name) if any(d.entry.binding for d in each.definitions(name))]
        for member in found:
            member.require_code()
        return found

    def require_code(self) -> None:
        """Explains a symbol that is missing because its member holds no machine code."""
        for member in self.objects():
            member.require_code()

    def mentioning(self, clue: bytes) -> list[Object]:
        """The members in which a symbol's name may hold these bytes."""
        if self.is_thin:
            return [member for member in self.objects() if clue in member.symbols.strings]
        found = []
        if not self._is_elf:  # a short COFF name has no end mark
            clue = clue.strip(b"\0" + VERBATIM.encode()) or clue
        position = self._content.find(clue, self._first)
        while position >= 0:
            offset = self.offsets[bisect_right(self.offsets, position) - 1]
            if self.is_object(offset):
                found.append(self.open(offset))
            position = self._content.find(clue, self._member(offset).following)
        return found

    def definitions(self, name: bytes) -> list[Definition]:
        """Local symbols too, which the index leaves out."""
        self._searches += 1
        if self._searches <= SEARCHES_BEFORE_INDEX:
            members = self.mentioning(name + b"\0")
        else:
            members = [self.open(offset) for offset in self._all_names.get(name, ())]
        members = list(dict.fromkeys(self.exporters(name) + members))
        return [found for member in members for found in member.definitions(name)]

    def defined_names(self) -> Iterator[bytes]:
        return iter(self._all_names)

    def names_holding(self, clue: bytes) -> list[bytes]:
        return [name for member in self.mentioning(clue) for name in member.names_holding(clue)]


def _is_table(name: bytes) -> bool:
    return name in _INDEX_WORDS or name == _LONG_NAMES or name.startswith((b"__.SYMDEF", b"/<"))
