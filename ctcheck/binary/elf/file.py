"""The headers of one little-endian ELF file. Every offset in them is checked before it is used."""

import io
import itertools
import struct
import sys
from functools import cached_property
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.elf.machines import machine
from ctcheck.binary.elf.relocations import RELA, Relocation, whole_entries
from ctcheck.binary.sections import Role
from ctcheck.binary.symbols import SHN_XINDEX, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, Entry, SymbolTable
from ctcheck.errors import InputError

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_SYMTAB_SHNDX, SHT_CREL = 2, 4, 8, 9, 18, 0x40000014
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_COMPRESSED = 1, 2, 4, 0x400, 0x800
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_TLS, PT_GNU_EH_FRAME, PT_GNU_RELRO = 1, 2, 3, 7, 0x6474E550, 0x6474E552
PF_X, PF_W = 1, 2

# By the size of a word.
_HEADER = {8: struct.Struct("<16xHH4xQQQ6xHHHHH"), 4: struct.Struct("<16xHH4xIII6xHHHHH")}
_SECTION = {8: struct.Struct("<IIQQQQIIQQ"), 4: struct.Struct("<10I")}
_SEGMENT = {8: struct.Struct("<IIQQ8xQQQ"), 4: struct.Struct("<III4xIIII")}
_COMPRESSION = {8: struct.Struct("<I4xQ8x"), 4: struct.Struct("<II4x")}
_EF_RISCV_RVE = 8
_ARCHITECTURES = {(62, 8): "x86_64", (183, 8): "aarch64", (243, 8): "riscv64", (243, 4): "riscv32", (40, 4): "thumb"}
_OTHER_MACHINES = {
    3: "32-bit x86", 8: "MIPS", 20: "PowerPC", 21: "PowerPC", 22: "s390", 40: "big-endian Arm", 43: "SPARC",
    62: "x86-64 with 32-bit pointers", 183: "big-endian or ILP32 AArch64",
    243: "big-endian RISC-V", 258: "LoongArch",
}  # fmt: skip
_ZLIB, _ZSTD = 1, 2
_LARGEST_SECTION = 2 << 30
_ROLES: dict[Role, tuple[str, ...]] = {
    "stubs": (".plt", ".iplt"),
    "addresses": (".got",),
    "constructors": (".init_array",),
    "handlers": (".fini_array", ".preinit_array"),
    "start": (".init",),
    "loader": (".dynsym", ".dynamic", ".rela", ".eh_frame", ".ARM.exidx"),
}


def role_of(section: str) -> Role:
    return next((role for role, names in _ROLES.items() if section.startswith(names)), "")


class SectionHeader(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int
    alignment: int


class Elf(files.File):
    format = "ELF"

    def __init__(self, name: str, content: memoryview) -> None:
        super().__init__(name, content)
        if content[:4] != files.ELF_MAGIC:
            raise files.not_a_binary(name, bytes(content[:1024]))
        self.word_bytes = 4 if bytes(content[4:5]) == b"\1" else 8
        layout = _HEADER[self.word_bytes]
        header = layout.unpack(self.slice(0, layout.size, "the ELF header"))
        self.type: int = header[0]
        self.is_object = self.type == ET_REL
        self.entry: int = header[2]
        self._segment_table: tuple[int, int, int] = header[3], header[5], header[6]
        self._section_table: tuple[int, int, int] = header[4], header[7], header[8]
        self._names_index: int = header[9]
        self.arch = self._architecture(header[1])
        if self.type not in (ET_REL, ET_EXEC, ET_DYN):
            raise InputError(f"{name} is a core dump or another kind of ELF file with no program. Give the binary.")
        if self.arch == "thumb":
            from ctcheck.binary.elf.attributes import has_hard_floats, thumb_variant

            attributes = self.named.get(".ARM.attributes")
            recorded = bytes(self.data(attributes)) if attributes else b""
            self.arch = thumb_variant(name, recorded, self.is_object)
            self.float_register_bytes = 8 * has_hard_floats(recorded)
        elif self.arch.startswith("riscv"):  # three bits of `e_flags` name the ABI
            flags = self.content[24 + 3 * self.word_bytes]
            self.float_register_bytes = (0, 4, 8, 16)[flags >> 1 & 3]
            if flags & _EF_RISCV_RVE:
                raise InputError(
                    f"{name} is for another architecture: RISC-V with the convention for 16 registers. "
                    "Build it with -mabi=ilp32 or -mabi=lp64."
                )

    def _architecture(self, machine: int) -> str:
        if self.content[5] == 1 and (machine, self.word_bytes) in _ARCHITECTURES:
            return _ARCHITECTURES[machine, self.word_bytes]
        number = int.from_bytes(self.content[18:20], "big" if self.content[5] == 2 else "little")
        raise InputError(
            f"{self.name} is for another architecture: {_OTHER_MACHINES.get(number, f'ELF machine {number}')}. "
            "Build it for x86-64, AArch64, Cortex-M or RISC-V."
        )

    def _table(self, layout: struct.Struct, offset: int, entry_size: int, count: int, what: str) -> memoryview:
        if count and entry_size != layout.size:
            raise self.damaged(f"{what} has entries of the wrong size")
        return self.slice(offset, count * layout.size, what)

    @cached_property
    def sections(self) -> list[SectionHeader]:
        (offset, entry_size, count), layout = self._section_table, _SECTION[self.word_bytes]
        if not offset:
            return []
        if not count:  # too many for the header's field, so the first entry holds the number
            count = layout.unpack(self._table(layout, offset, entry_size, 1, "the section table"))[5]
        table = self._table(layout, offset, entry_size, count, "the section table")
        return list(map(SectionHeader._make, layout.iter_unpack(table)))

    @cached_property
    def segments(self) -> list[Segment]:
        layout = _SEGMENT[self.word_bytes]
        entries = layout.iter_unpack(self._table(layout, *self._segment_table, "the segment table"))
        if self.word_bytes == 4:  # the flags stand elsewhere
            return [Segment._make((kind, flags, *places, alignment)) for kind, *places, flags, alignment in entries]
        return list(map(Segment._make, entries))

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    def section(self, index: int) -> SectionHeader:
        if index >= len(self.sections):
            raise self.damaged(f"there is no section {index}")
        return self.sections[index]

    def data(self, section: SectionHeader) -> memoryview:
        """Empty for a section that the file does not store."""
        if section.type == SHT_NOBITS:
            return self.content[:0]
        return self.slice(section.offset, section.size, "a section")

    @cached_property
    def _section_names(self) -> bytes:
        index = self.section(0).link if self._names_index == SHN_XINDEX else self._names_index
        return bytes(self.data(self.section(index)))

    def section_name(self, section: SectionHeader) -> str:
        return files.text(files.string_at(self._section_names, section.name_offset))

    @cached_property
    def named(self) -> dict[str, SectionHeader]:
        return {self.section_name(section): section for section in self.sections}

    def has_section(self, prefix: bytes) -> bool:
        """Whether a section's name may start so, without reading each name."""
        return bool(self.sections) and prefix in self._section_names

    @cached_property
    def symbols(self) -> SymbolTable:
        """The full table, which is empty in a stripped file."""
        tables = {section.type: section for section in self.sections}
        if SHT_SYMTAB not in tables:
            return SymbolTable(self)
        table, large = tables[SHT_SYMTAB], tables.get(SHT_SYMTAB_SHNDX)
        strings = self.data(self.section(table.link))
        entries = bytes(self.data(table)) if self.word_bytes == 8 else self._widened(self.data(table))
        return SymbolTable(self, entries, bytes(strings), bytes(self.data(large)) if large else b"")

    def _widened(self, symbols: memoryview) -> bytes:
        """In the layout of 64-bit files, and without the mark that the value of a Thumb function has."""
        entries, mark = struct.iter_unpack("<IIIBBH", symbols[: len(symbols) & -16]), machine(self.arch).code_mark
        return b"".join(
            struct.pack("<IBBHQQ", name, info, other, section, value & ~(mark * (info & 15 == STT_FUNC)), size)
            for name, value, size, info, other, section in entries
        )

    def is_function(self, entry: Entry) -> bool:
        if entry.type == STT_NOTYPE and entry.section < len(self.sections):
            return bool(self.sections[entry.section].flags & SHF_EXECINSTR)
        return entry.type in (STT_FUNC, STT_GNU_IFUNC)

    def rela(self, tables: list[SectionHeader], index: int, content: bytes | memoryview) -> bytes:
        """An object's relocations for the section with that number and content, such that each stands alone."""
        combined = machine(self.arch).combined
        if combined is None:
            return b"".join(whole_entries(self.data(table)) for table in tables)
        given = [each for table in tables for each in self._entries(table)]
        listed = combined(given, self.symbols, index, bytes(content))
        return b"".join(
            RELA.pack(*each[:3], ((each.addend or 0) + (1 << 63)) % (1 << 64) - (1 << 63)) for each in listed
        )

    def _entries(self, table: SectionHeader) -> list[Relocation]:
        stored = self.data(table)
        if self.word_bytes == 8:
            return list(map(Relocation._make, RELA.iter_unpack(whole_entries(stored))))
        layout = struct.Struct("<IIi" if table.type == SHT_RELA else "<II")
        entries = layout.iter_unpack(stored[: len(stored) - len(stored) % layout.size])
        return [Relocation(at, info & 0xFF, info >> 8, rest[0] if rest else None) for at, info, *rest in entries]

    def is_read(self, table: SectionHeader) -> bool:
        """Whether it is a table of relocations in the form that the architecture usually has."""
        return table.type == (SHT_REL if machine(self.arch).has_addends_in_place else SHT_RELA)

    def debug_address(self, index: int, offset: int) -> int:
        return super().debug_address(index, offset) if self.word_bytes == 8 else self._debug_starts[index] + offset

    @cached_property
    def _debug_starts(self) -> list[int]:
        """With short addresses, the sections are laid one after another."""
        return list(itertools.accumulate((each.size + 2 & -2 for each in self.sections), initial=0))

    def has_dwarf(self, name: str) -> bool:
        return self.has_section(f"debug_{name}".encode())

    def dwarf(self, name: str) -> bytes:
        header = self.named.get(f".debug_{name}") or self.named.get(f".zdebug_{name}")
        return self._relocated(header, self._unpacked(header)) if header else b""

    def _unpacked(self, header: SectionHeader) -> bytes:
        content = self.data(header)
        if header.flags & SHF_COMPRESSED:
            layout = _COMPRESSION[self.word_bytes]
            method, size = layout.unpack_from(content)
            packed = content[layout.size :]
        elif self.section_name(header).startswith(".zdebug"):
            method, size, packed = _ZLIB, int.from_bytes(content[4:12], "big"), content[12:]
        else:
            return bytes(content)
        if not 0 < size <= _LARGEST_SECTION:
            raise self.damaged("a compressed section has an impossible size")
        if method == _ZSTD:
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            return zstd.ZstdFile(io.BytesIO(packed)).read(size)
        import zlib

        return zlib.decompressobj().decompress(packed, size)

    def _relocated(self, header: SectionHeader, content: bytes) -> bytes:
        if not self.is_object:
            return content
        index, rules = self.sections.index(header), machine(self.arch).rules
        patched = bytearray(content)
        bases: dict[int, int] = {}
        tables = [table for table in self.sections if self.is_read(table) and table.info == index]
        for offset, kind, number, addend in RELA.iter_unpack(self.rela(tables, index, content)):
            if number not in bases:
                entry = self.symbols[number]
                loaded = entry.section > 0 and self.section(entry.section).flags & SHF_ALLOC
                bases[number] = self.debug_address(entry.section if loaded else 0, entry.value)
            size = rules[kind].field.size if kind in rules else 0
            value = (bases[number] + addend) % (1 << 8 * size)
            patched[offset : offset + size] = value.to_bytes(size, "little")
        return bytes(patched)
