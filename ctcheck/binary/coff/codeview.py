"""Source lines from the CodeView records of an object."""

import struct
from collections.abc import Iterator

from ctcheck.binary import files
from ctcheck.binary.coff.file import Coff, Header
from ctcheck.errors import InputError

_LINES, _NAMES, _FILES = 0xF2, 0xF3, 0xF4
_HIDDEN_LINES = (0, 0xFEEFEE, 0xF00F00)


def line_table(file: Coff) -> list[tuple[range, str, int]]:
    """Runs of code, by their addresses in debug information, each with its file and line."""
    try:
        records = [each for header in file.sections if header.name == ".debug$S" for each in _records(file, header)]
        tables = {kind: content for kind, content, _ in records}

        def name_of(entry: int) -> str:
            return files.text(files.string_at(tables[_NAMES], struct.unpack_from("<I", tables[_FILES], entry)[0]))

        rows = (row for kind, content, start in records if kind == _LINES for row in _rows(content, start))
        return [(code, name_of(entry), line) for code, entry, line in rows if line not in _HIDDEN_LINES]
    except (struct.error, KeyError, InputError):  # no verdict depends on a line
        return []


def _records(file: Coff, header: Header) -> Iterator[tuple[int, bytes, int]]:
    """The kind and the content of each, and the address that a relocation adds to its first field."""
    content, position = bytes(file.data(header)), 4
    symbols = {offset: file.symbol(number) for offset, number, _ in file.relocations(header)}
    while position < len(content):
        kind, size = struct.unpack_from("<II", content, position)
        symbol = symbols.get(position := position + 8)
        address = file.debug_address(symbol.section, symbol.value) if symbol else 0
        yield kind, content[position : position + size], address
        position += size + -size % 4


def _rows(content: bytes, start: int) -> Iterator[tuple[range, int, int]]:
    offset, size = struct.unpack_from("<I4xI", content)
    position, lines = 12, []
    while position < len(content):
        entry, count, length = struct.unpack_from("<III", content, position)
        pairs = struct.iter_unpack("<II", content[position + 12 : position + 12 + 8 * count])
        lines += [(at, entry, line & 0xFFFFFF) for at, line in pairs]
        position += max(length, 12)
    lines.sort(key=lambda line: line[0])
    for (at, entry, line), end in zip(lines, [*(line[0] for line in lines[1:]), size], strict=False):
        yield range(start + offset + at, start + offset + end), entry, line
