"""One symbol table, searched in place. It has ELF's layout, into which the other formats put their symbols."""

import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ctcheck.binary.files import File, string_at

STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE, STT_TLS, STT_GNU_IFUNC = 0, 1, 2, 3, 4, 6, 10
STV_INTERNAL, STV_HIDDEN = 1, 2
# Negative, so that they cannot be taken for the index of a section in a file with very many.
UNDEFINED, ABSOLUTE, COMMON = 0, -1, -2
ENTRY_SIZE = 24
SHN_XINDEX = 0xFFFF

_ENTRY = struct.Struct("<IBBHQQ")
_SPECIAL_SECTIONS = {0xFFF1: ABSOLUTE, 0xFFF2: COMMON, 0xFF02: COMMON}
# One search reads the table at the speed of memchr. An index costs about as much as this many.
SEARCHES_BEFORE_INDEX = 40


class Entry(NamedTuple):
    number: int
    name_offset: int
    binding: int
    type: int
    visibility: int
    section: int
    value: int
    size: int

    @property
    def is_definition(self) -> bool:
        return self.section != UNDEFINED and self.type not in (STT_SECTION, STT_FILE)

    @property
    def is_strong(self) -> bool:
        return self.binding == STB_GLOBAL and self.section != COMMON


class Record(NamedTuple):
    """A symbol of another format, in ELF's terms."""

    name: bytes
    binding: int
    type: int = STT_NOTYPE
    section: int = UNDEFINED
    value: int = 0
    size: int = 0
    visibility: int = 0


class SymbolTable:
    def __init__(self, file: File, entries: bytes = b"", strings: bytes = b"", large_indices: bytes = b"") -> None:
        self.file = file
        self._entries = entries[: len(entries) - len(entries) % ENTRY_SIZE]
        self.strings = strings
        self._large_indices = large_indices
        self._searches = 0
        self._index: dict[bytes, list[int]] | None = None

    def __len__(self) -> int:
        return len(self._entries) // ENTRY_SIZE

    def __getitem__(self, number: int) -> Entry:
        if number >= len(self):
            raise self.file.damaged(f"there is no symbol {number}")
        name, info, other, section, value, size = _ENTRY.unpack_from(self._entries, number * ENTRY_SIZE)
        if section == SHN_XINDEX:
            section = int.from_bytes(self._large_indices[4 * number : 4 * number + 4], "little")
        else:
            section = _SPECIAL_SECTIONS.get(section, section)
        return Entry(number, name, info >> 4, info & 15, other & 3, section, value, size)

    def __iter__(self) -> Iterator[Entry]:
        return map(self.__getitem__, range(len(self)))

    def name(self, entry: Entry) -> bytes:
        return string_at(self.strings, entry.name_offset)

    def values(self) -> list[int]:
        return memoryview(self._entries).cast("Q")[1::3].tolist()

    def defined_names(self) -> Iterator[tuple[int, bytes]]:
        """Each definition's number and name."""
        for number, (name, info, _, section, _, _) in enumerate(_ENTRY.iter_unpack(self._entries)):
            if section and name and info & 15 not in (STT_SECTION, STT_FILE):
                yield number, string_at(self.strings, name)

    def definitions(self, name: bytes) -> list[Entry]:
        self._searches += 1
        if self._searches <= SEARCHES_BEFORE_INDEX:
            return [entry for entry in map(self.__getitem__, sorted(self._search(name))) if entry.is_definition]
        if self._index is None:
            self._index = defaultdict(list)
            for number, defined in self.defined_names():
                self._index[defined].append(number)
        return [self[number] for number in self._index.get(name, ())]

    def mentions(self, name: bytes) -> bool:
        """Whether it defines the name or refers to it."""
        return next(self._search(name), None) is not None or b"\0%b@" % name in self.strings

    def _search(self, name: bytes) -> Iterator[int]:
        # A linker may store a name as the tail of a longer one, so any occurrence can be the one in use.
        for offset in occurrences(self.strings, name + b"\0") if name else ():
            for position in occurrences(self._entries, offset.to_bytes(4, "little")):
                if position % ENTRY_SIZE == 0:
                    yield position // ENTRY_SIZE

    def source_file(self, entry: Entry) -> bytes:
        """The file that a local symbol was compiled from: such symbols follow their file's own."""
        if entry.binding == STB_LOCAL:
            position = self._entries[4 : entry.number * ENTRY_SIZE : ENTRY_SIZE].rfind(STT_FILE)
            if position >= 0:
                return self.name(self[position])
        return b""


def listing(file: File, records: Iterable[Record]) -> SymbolTable:
    """As in ELF, they are numbered from 1."""
    entries, strings, indices = bytearray(ENTRY_SIZE), bytearray(1), bytearray(4)
    for name, binding, kind, section, value, size, visibility in records:
        short = {UNDEFINED: 0, ABSOLUTE: 0xFFF1, COMMON: 0xFFF2}.get(section, SHN_XINDEX)
        numbers = (number % (1 << 64) for number in (value, size))
        entries += _ENTRY.pack(len(strings) if name else 0, binding << 4 | kind, visibility, short, *numbers)
        strings += name + b"\0"
        indices += max(section, 0).to_bytes(4, "little")
    return SymbolTable(file, bytes(entries), bytes(strings), bytes(indices))


def with_sizes(records: Iterable[Record], end_of: Callable[[int], int]) -> list[Record]:
    """For formats that give no sizes: a function or a variable runs to the next, or to the end of its section."""

    def is_sized(record: Record) -> bool:
        return record.section > 0 and record.type in (STT_FUNC, STT_OBJECT, STT_GNU_IFUNC)

    records = list(records)
    starts = sorted((each.section, each.value) for each in records if is_sized(each))

    def size_of(record: Record) -> int:
        position = bisect_right(starts, (record.section, record.value))
        is_last = position == len(starts) or starts[position][0] != record.section
        return max((end_of(record.section) if is_last else starts[position][1]) - record.value, 0)

    return [each._replace(size=size_of(each)) if is_sized(each) else each for each in records]


def occurrences(content: bytes, pattern: bytes) -> Iterator[int]:
    position = content.find(pattern)
    while position >= 0:
        yield position
        position = content.find(pattern, position + 1)
