"""The sections and the symbols of one COFF object or PE file."""

import struct
from functools import cached_property
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.errors import InputError

EXTERNAL, STATIC, WEAK_EXTERNAL = 2, 3, 105
ABSOLUTE = -1
COMDAT, EXECUTE, WRITE = 0x1000, 0x20000000, 0x80000000

_ARCHITECTURES = {0x8664: "x86_64", 0xAA64: "aarch64"}
_OTHER_MACHINES = {0x14C: "32-bit x86", 0x1C4: "32-bit Arm", 0xA641: "Arm64EC", 0xA64E: "Arm64X"}
_BIG_OBJECT = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_SECTION = struct.Struct("<8sIIIII4xH2xI")
_RELOCATION = struct.Struct("<IIH")
_UNINITIALISED, _NOT_LINKED, _MANY_RELOCATIONS = 0x80, 0xA00, 0x01000000
_STANDARD = (".text", ".rdata", ".data", ".bss", ".tls", ".xdata", ".pdata")
_DEBUG_ADDRESS = {"x86_64": 1, "aarch64": 14}  # ADDR64
_DEBUG_OFFSET = {"x86_64": 11, "aarch64": 8}  # SECREL


class Header(NamedTuple):
    """Of a section. In an object, its size is `file_size`."""

    name: str
    size: int
    address: int
    file_size: int
    offset: int
    relocations: int
    relocation_count: int
    flags: int

    @property
    def family(self) -> str:
        """A linker joins the sections whose names agree up to `$`, in the order of the rest."""
        return self.name.partition("$")[0]

    @property
    def end(self) -> int:
        return self.address + (self.size or self.file_size)

    @property
    def is_loaded(self) -> bool:
        return not (self.flags & _NOT_LINKED or self.name.startswith(".debug"))

    @property
    def is_delimited(self) -> bool:
        """Code goes through a section of its own naming, from a variable at one end to a variable at the other."""
        return self.family not in _STANDARD and not self.flags & EXECUTE


class CoffSymbol(NamedTuple):
    """Sections count from 1. `extra` is the record that follows it, if any does."""

    name: bytes
    value: int
    section: int
    type: int
    storage: int
    extra: bytes

    @property
    def is_function(self) -> bool:
        return self.type >> 4 == 2

    @property
    def is_section(self) -> bool:
        return self.storage == STATIC and bool(self.extra) and not self.is_function


class Coff(files.File):
    format = "COFF"

    def __init__(self, name: str, content: memoryview) -> None:
        super().__init__(name, content)
        self.is_object = bytes(content[:2]) != b"MZ"
        self._symbol = struct.Struct("<8sIhHBB")
        if content[:4] == files.ANONYMOUS_COFF_MAGIC:
            if content[12:28] != _BIG_OBJECT:
                raise InputError(
                    f"{name} is MSVC's LTO bytecode, which holds no machine code yet. Build it without /GL."
                )
            machine, count, self._symbols_at, self._symbol_count = self.unpack("<6xH36xIII", 0)
            self._symbol, table = struct.Struct("<8sIiHBB"), 56
        else:
            start = 0 if self.is_object else self.unpack("<I", 0x3C)[0] + 4
            if start and bytes(self.slice(start - 4, 4, "the PE header")) != b"PE\0\0":
                raise InputError(f"{name} is a DOS program, or a damaged Windows one. Build it again.")
            machine, count, self._symbols_at, self._symbol_count, optional = self.unpack("<HH4xIIH", start)
            table = start + 20 + optional
        if machine not in _ARCHITECTURES:
            other = _OTHER_MACHINES.get(machine, f"COFF machine {machine:#x}")
            raise InputError(f"{name} is for another architecture: {other}. Build it for x86-64 or Arm64.")
        self.arch = _ARCHITECTURES[machine]
        headers = _SECTION.iter_unpack(self.slice(table, count * _SECTION.size, "the section table"))
        self.sections = [Header(self._section_name(name), *rest) for name, *rest in headers]

    def unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack(layout, self.slice(offset, struct.calcsize(layout), "a header"))

    @cached_property
    def _strings(self) -> bytes:
        start = self._symbols_at + self._symbol_count * self._symbol.size
        return bytes(self.slice(start, self.unpack("<I", start)[0], "the string table")) if self._symbols_at else b""

    def _section_name(self, field: bytes) -> str:
        name = field.rstrip(b"\0")
        if name.startswith(b"//"):
            import base64

            offset = int.from_bytes(base64.b64decode(b"AA" + name[2:].ljust(6, b"A") + b"=="), "big")
            return files.text(files.string_at(self._strings, offset))
        is_long = name.startswith(b"/") and name[1:].isdigit()
        return files.text(files.string_at(self._strings, int(name[1:])) if is_long else name)

    def section(self, number: int) -> Header:
        if not 0 < number <= len(self.sections):
            raise self.damaged(f"there is no section {number}")
        return self.sections[number - 1]

    def data(self, header: Header) -> memoryview:
        """Empty for a section that the file does not store."""
        if not header.offset or (self.is_object and header.flags & _UNINITIALISED):
            return self.content[:0]
        size = header.file_size if self.is_object else min(header.file_size, header.size or header.file_size)
        return self.slice(header.offset, size, "a section")

    def relocations(self, header: Header) -> list[tuple[int, int, int]]:
        """The offset, the symbol and the type of each."""
        first, count = header.relocations, header.relocation_count
        if header.flags & _MANY_RELOCATIONS and count == 0xFFFF:  # the first entry holds the number
            first, count = first + _RELOCATION.size, max(self.unpack("<I", first)[0] - 1, 0)
        table = self.slice(first, count * _RELOCATION.size, "a table of relocations")
        return [(address - header.address, symbol, kind) for address, symbol, kind in _RELOCATION.iter_unpack(table)]

    @cached_property
    def symbols(self) -> dict[int, CoffSymbol]:
        """By their numbers, which count the extra records too."""
        found, size, number = {}, self._symbol.size, 0
        table = self.slice(self._symbols_at, self._symbol_count * size if self._symbols_at else 0, "the symbol table")
        while number * size < len(table):
            field, value, section, kind, storage, extras = self._symbol.unpack_from(table, number * size)
            offset = int.from_bytes(field[4:], "little")
            name = field.partition(b"\0")[0] if any(field[:4]) else files.string_at(self._strings, offset)
            section = section + (1 << 16) if section < -256 else section  # only the last few numbers are special
            extra = bytes(table[(number + 1) * size : (number + 1 + extras) * size])
            found[number] = CoffSymbol(name, value, section, kind, storage, extra)
            number += 1 + extras
        return found

    def symbol(self, number: int) -> CoffSymbol:
        if number not in self.symbols:
            raise self.damaged(f"there is no symbol {number}")
        return self.symbols[number]

    def has_dwarf(self, name: str) -> bool:
        return any(header.name == f".debug_{name}" for header in self.sections)

    def dwarf(self, name: str) -> bytes:
        header = next((header for header in self.sections if header.name == f".debug_{name}"), None)
        content = bytearray(self.data(header) if header else b"")
        for offset, number, kind in self.relocations(header) if header and self.is_object else ():
            symbol, size = self.symbol(number), {_DEBUG_ADDRESS[self.arch]: 8, _DEBUG_OFFSET[self.arch]: 4}.get(kind, 0)
            value = int.from_bytes(content[offset : offset + size], "little")
            value += self.debug_address(symbol.section, symbol.value) if size == 8 else symbol.value
            content[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
        return bytes(content)
