"""What a linked Mach-O file tells dyld: the pointers to move, the symbols to bind, and the exports."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from macholib import mach_o

from ctcheck.binary.bound import Fixup, Reference
from ctcheck.binary.files import string_at
from ctcheck.binary.macho.file import MachO, source_name
from ctcheck.binary.sections import WORD
from ctcheck.errors import InputError

OWN, PROGRAM, WEAK = 0, -1, -3  # in place of a library's number, where to look for a symbol
EXPORT_KIND, EXPORT_ABSOLUTE, EXPORT_WEAK, _REEXPORT = 3, 2, 4, 8
_POINTER, _WEAK_IMPORT = 1, 1
_BY_ADDRESS, _BY_OFFSET = 2, 6  # DYLD_CHAINED_PTR_64 and DYLD_CHAINED_PTR_64_OFFSET
_NO_CHAIN = 0xFFFF
# For each format of a chained import: its layout, the bits of its library's number, and where its name's offset is.
_IMPORTS = {1: ("<I", 8, 9), 2: ("<Ii", 8, 9), 3: ("<Qq", 16, 32)}


class Export(NamedTuple):
    """`target` is an offset from the file's header, or what it passes on from another library."""

    name: bytes
    flags: int
    target: int | Reference


class _Stream:
    def __init__(self, file: MachO, content: bytes, position: int = 0) -> None:
        self._file, self._content, self.position = file, content, position

    def __bool__(self) -> bool:
        return self.position < len(self._content)

    def unpack(self, layout: str) -> tuple[int, ...]:
        start, self.position = self.position, self.position + struct.calcsize(layout)
        if self.position > len(self._content):
            raise self._file.damaged("a table for dyld is cut short")
        return struct.unpack_from(layout, self._content, start)

    def byte(self) -> int:
        return self.unpack("B")[0]

    def leb128(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << shift + 7 if signed and byte & 0x40 else 0)
        raise self._file.damaged("a number for dyld is too long")

    def text(self) -> bytes:
        return bytes(iter(self.byte, 0))


def fixups(file: MachO) -> list[Fixup]:
    """Where two are for one word, the later stands."""
    if file.command(mach_o.LC_DYLD_CHAINED_FIXUPS):
        return list(_chained(file, file.table(mach_o.LC_DYLD_CHAINED_FIXUPS)))
    info = file.command(mach_o.LC_DYLD_INFO, mach_o.LC_DYLD_INFO_ONLY)
    if info is None:
        raise InputError(f"{file.name} is static, or older than the fix-ups of Mac OS X 10.6. Give its objects.")

    def stream(kind: str) -> _Stream:
        return _Stream(file, bytes(file.slice(getattr(info, f"{kind}_off"), getattr(info, f"{kind}_size"), "a table")))

    binds = (fixup for kind in ("bind", "lazy_bind", "weak_bind") for fixup in _binds(file, stream(kind), kind))
    return [*_rebases(file, stream("rebase")), *binds]


def _word(file: MachO, number: int, offset: int) -> tuple[int, int]:
    """The address and the content of the word at an offset in a segment."""
    if number >= len(file.segments) or offset + 8 > file.segments[number].file_size:
        raise file.damaged("a fix-up lies outside its segment")
    segment = file.segments[number]
    return segment.address + offset, int.from_bytes(file.slice(segment.offset + offset, 8, "a segment"), "little")


def _count(file: MachO, count: int) -> range:
    if 8 * count > len(file.content):
        raise file.damaged("it has more fix-ups than words")
    return range(count)


def _rebases(file: MachO, stream: _Stream) -> Iterator[Fixup]:
    segment = offset = kind = 0
    while stream and (code := stream.byte()) >> 4:
        operation, small = divmod(code, 16)
        if operation == 1:
            kind = small
        elif operation == 2:
            segment, offset = small, stream.leb128()
        elif operation in (3, 4):
            offset = offset + (stream.leb128() if operation == 3 else 8 * small) & WORD
        elif operation <= 8:
            count = small if operation == 5 else 1 if operation == 7 else stream.leb128()
            gap = stream.leb128() if operation >= 7 else 0
            for _ in _count(file, count):
                address, content = _word(file, segment, offset)
                yield Fixup(address, content if kind == _POINTER else None)
                offset = offset + 8 + gap & WORD
        else:
            raise file.damaged(f"there is no rebase opcode {code:#x}")


def _binds(file: MachO, stream: _Stream, table: str) -> Iterator[Fixup]:
    reference, kind = Reference(b"", WEAK if table == "weak_bind" else OWN), _POINTER
    segment = offset = addend = 0
    while stream:
        operation, small = divmod(stream.byte(), 16)
        if operation == 0:
            if table != "lazy_bind":  # there it ends each entry
                return
            addend = 0
        elif operation <= 3:
            library = small if operation == 1 else stream.leb128() if operation == 2 else small and small - 16
            reference = reference._replace(library=library)
        elif operation == 4:
            reference = reference._replace(name=source_name(stream.text()), weak=bool(small & _WEAK_IMPORT))
        elif operation == 5:
            kind = small
        elif operation == 6:
            addend = stream.leb128(signed=True)
        elif operation == 7:
            segment, offset = small, stream.leb128()
        elif operation == 8:
            offset = offset + stream.leb128() & WORD
        elif operation <= 12:
            count = stream.leb128() if operation == 12 else 1
            gap = stream.leb128() if operation in (10, 12) else 8 * small if operation == 11 else 0
            for _ in _count(file, count):
                yield Fixup(_word(file, segment, offset)[0], reference if kind == _POINTER else None, addend)
                offset = offset + 8 + gap & WORD
        else:
            raise _unknown_form(file)


def _unknown_form(file: MachO) -> InputError:
    return InputError(
        f"{file.name} has fix-ups in a form that ctcheck does not read, such as arm64e's. Give its objects."
    )


def _chained(file: MachO, table: bytes) -> Iterator[Fixup]:
    """Each word that needs a fix-up says which, and how far on the next one lies."""
    version, starts, imports_at, names, count, import_format, name_format = _Stream(file, table).unpack("<7I")
    if version or name_format or import_format not in _IMPORTS:
        raise _unknown_form(file)
    layout, library_bits, name_shift = _IMPORTS[import_format]
    imports, stream = [], _Stream(file, table, imports_at)
    for _ in _count(file, count):
        word, *addend = stream.unpack(layout)
        library = (word + 15) % (1 << library_bits) - 15
        name = source_name(string_at(table, names + (word >> name_shift)))
        imports.append((Reference(name, library, bool(word >> library_bits & 1)), sum(addend)))
    stream = _Stream(file, table, starts)
    for segment in _count(file, stream.unpack("<I")[0]):
        if distance := stream.unpack("<I")[0]:
            yield from _chains(file, _Stream(file, table, starts + distance), segment, imports)


def _chains(file: MachO, stream: _Stream, segment: int, imports: list[tuple[Reference, int]]) -> Iterator[Fixup]:
    page_size, form, page_count = stream.unpack("<4xHH12xH")
    if form not in (_BY_ADDRESS, _BY_OFFSET):
        raise _unknown_form(file)
    origin = header_address(file) if form == _BY_OFFSET else 0
    for page, first in enumerate(stream.unpack(f"<{page_count}H")):
        offset, step = page * page_size + first, int(first != _NO_CHAIN)
        while step:
            address, word = _word(file, segment, offset)
            if not word >> 63:  # bits 36 to 43 are a tag for the pointer's top byte
                yield Fixup(address, None if word >> 36 & 0xFF else origin + word % (1 << 36))
            elif (number := word & 0xFFFFFF) < len(imports):
                yield Fixup(address, imports[number][0], imports[number][1] + (word >> 24 & 0xFF))
            else:
                raise file.damaged(f"there is no import {number}")
            offset += 4 * (step := word >> 51 & 0xFFF)


def header_address(file: MachO) -> int:
    address = next((each.address for each in file.segments if each.file_size and not each.offset), None)
    if address is None:
        raise file.damaged("no segment holds its header")
    return address


def exports(file: MachO) -> Iterator[Export]:
    """They are a trie, whose edges hold the parts of the names."""
    info = file.command(mach_o.LC_DYLD_INFO, mach_o.LC_DYLD_INFO_ONLY)
    table = file.table(mach_o.LC_DYLD_EXPORTS_TRIE)
    table = table or (bytes(file.slice(info.export_off, info.export_size, "the exports")) if info else b"")
    pending, seen = [(b"", 0)] if table else [], set[int]()
    while pending:
        name, node = pending.pop()
        if node in seen:
            raise file.damaged("its exports form a circle")
        seen.add(node)
        stream = _Stream(file, table, node)
        size = stream.leb128()
        children = _Stream(file, table, stream.position + size)
        if size:
            flags, number = stream.leb128(), stream.leb128()
            target = Reference(source_name(stream.text() or name), number) if flags & _REEXPORT else number
            yield Export(source_name(name), flags, target)
        pending += [(name + children.text(), children.leb128()) for _ in range(children.byte())]


def function_starts(file: MachO) -> Iterator[int]:
    stream, address = _Stream(file, file.table(mach_o.LC_FUNCTION_STARTS)), header_address(file)
    while stream and (step := stream.leb128()):
        yield (address := address + step)
