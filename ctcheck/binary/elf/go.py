"""The table of functions and lines that Go 1.18 and later keep for tracebacks, and that stripping leaves in."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from ctcheck.binary import files
from ctcheck.binary.elf.file import Elf
from ctcheck.binary.files import string_at
from ctcheck.binary.symbols import STB_GLOBAL, STT_FUNC, Entry
from ctcheck.binary.unit import Unit

_MAGICS = (b"\xf0\xff\xff\xff\0\0", b"\xf1\xff\xff\xff\0\0")
_HEADER = struct.Struct("<6xBxQ8xQQQQQQ")
_FUNCTION = struct.Struct("<4xI12xII4xI")


def go_table(unit: Unit, elf: Elf, base: int) -> "GoTable | None":
    header = elf.named.get(".gopclntab") or elf.named.get(".data.rel.ro.gopclntab")
    content = bytes(elf.data(header)) if header else b""
    if not header or len(content) < _HEADER.size or not content.startswith(_MAGICS):
        return None
    # Addresses count from the start of Go's code. Go 1.26 moved that from the table's header to the module's record.
    text = _word(unit, base + header.address + 8 * 3)
    module = elf.named.get(".go.module")
    if not text and module and _word(unit, base + module.address) == base + header.address:
        text = _word(unit, base + module.address + 8 * 22)
    return GoTable(unit.name, content, text - base) if text else None


def _word(unit: Unit, address: int) -> int:
    placed = unit.space.at(address)
    return int.from_bytes(placed.section.read(address, 8), "little") if placed else 0


class GoTable:
    """Addresses are those of link time."""

    def __init__(self, binary: str, content: bytes, text: int) -> None:
        self._binary = binary
        self._content = content
        self._text = text
        self._quantum, count, _, self._names, self._units, self._files, self._values, self._table = _HEADER.unpack_from(
            content
        )
        words = memoryview(self._bytes(self._table, 8 * count + 4)).cast("I")
        self._starts, self._records = words[::2].tolist(), words[1::2].tolist()

    def _bytes(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= len(self._content) - size:
            raise files.damaged(self._binary, "Go's function table reaches past its section")
        return self._content[offset : offset + size]

    def _record(self, position: int) -> tuple[int, ...]:
        """The offsets of a function's name, its table of files, its table of lines, and its compilation unit."""
        return _FUNCTION.unpack(self._bytes(self._table + self._records[position], _FUNCTION.size))

    def _function(self, position: int) -> tuple[bytes, int, int]:
        name = string_at(self._content, self._names + self._record(position)[0])
        return name, self._text + self._starts[position], self._starts[position + 1] - self._starts[position]

    def _position(self, address: int) -> int | None:
        position = bisect_right(self._starts, address - self._text) - 1
        return position if 0 <= position < len(self._records) else None

    @cached_property
    def _functions(self) -> list[tuple[bytes, int, int]]:
        return [self._function(position) for position in range(len(self._records))]

    def names(self) -> Iterator[bytes]:
        return (name for name, _, _ in self._functions)

    def definitions(self, wanted: bytes) -> list[Entry]:
        found = (function for function in self._functions if function[0] == wanted)
        return [Entry(0, 0, STB_GLOBAL, STT_FUNC, 0, 1, start, size) for _, start, size in found]

    def function_around(self, address: int) -> tuple[bytes, int, int] | None:
        position = self._position(address)
        return None if position is None else self._function(position)

    def line(self, address: int) -> tuple[str, int] | None:
        position = self._position(address)
        if position is None:
            return None
        _, file_table, line_table, unit = self._record(position)
        offset = address - self._text - self._starts[position]
        file, line = self._value(file_table, offset), self._value(line_table, offset)
        if file < 0 or line <= 0:
            return None
        name = int.from_bytes(self._bytes(self._units + 4 * (unit + file), 4), "little")
        return files.text(string_at(self._content, self._files + name)), line

    def _value(self, table: int, offset: int) -> int:
        """A table is a list of changes to the value, in zigzag form, each with the length of code that it holds for."""
        numbers = self._numbers(self._values + table)
        value, end = -1, 0
        for change, length in zip(numbers, numbers, strict=False) if table else ():
            if (end and not change) or not length:
                break
            value += change >> 1 ^ -(change & 1)
            end += length * self._quantum
            if offset < end:
                return value
        return -1

    def _numbers(self, start: int) -> Iterator[int]:
        number = shift = 0
        for byte in memoryview(self._content)[start:]:
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80 or shift > 35:
                yield number
                number = shift = 0
