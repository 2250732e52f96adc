"""What a linked file tells the dynamic loader. It is read from the segments, since section headers can be stripped."""

import struct
from collections import defaultdict
from functools import cached_property

from ctcheck.binary.elf.file import PT_DYNAMIC, PT_LOAD, SHF_ALLOC, SHT_RELA, Elf
from ctcheck.binary.elf.relocations import unpack_relr
from ctcheck.binary.files import string_at
from ctcheck.binary.symbols import ENTRY_SIZE, Entry, SymbolTable
from ctcheck.errors import InputError

DT_NEEDED, DT_PLTRELSZ, DT_PLTGOT, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ = 1, 2, 3, 4, 5, 6, 7, 8
DT_STRSZ, DT_SONAME, DT_RPATH, DT_SYMBOLIC, DT_TEXTREL, DT_JMPREL, DT_RUNPATH, DT_FLAGS = 10, 14, 15, 16, 22, 23, 29, 30
DT_RELRSZ, DT_RELR, DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1 = 35, 36, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
DT_VERDEF, DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
DF_SYMBOLIC, DF_TEXTREL, DF_1_PIE = 2, 4, 0x8000000
# REL, CREL, Android's packed forms, and RELR with pointer authentication.
_UNREAD_RELOCATIONS = (17, 0x40000026, 0x6000000F, 0x60000011, 0x6FFFE000, 0x70000012)
_HIDDEN_VERSION = 0x8000


class Dynamic:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._loads = [segment for segment in elf.segments if segment.type == PT_LOAD]
        self._tags: dict[int, list[int]] = defaultdict(list)
        if segment := elf.segment(PT_DYNAMIC):
            for tag, value in struct.iter_unpack("<QQ", self.at(segment.address, segment.file_size & ~15)):
                if not tag:
                    break
                self._tags[tag].append(value)
        if any(self.value(tag) for tag in _UNREAD_RELOCATIONS):
            raise InputError(
                f"{elf.name} packs its relocations in a form other than RELA and RELR. "
                "Link it with -Wl,--pack-dyn-relocs=none, or check its objects."
            )

    def value(self, tag: int) -> int:
        return self._tags[tag][-1] if self._tags.get(tag) else 0

    def has(self, tag: int, flag: int) -> bool:
        """Some properties have both a tag of their own and a bit in DT_FLAGS."""
        return bool(self._tags.get(tag) or self.value(DT_FLAGS) & flag)

    def strings(self, tag: int) -> list[str]:
        return [string_at(self._strings, at).decode(errors="surrogateescape") for at in self._tags.get(tag, ())]

    def at(self, address: int, size: int) -> memoryview:
        """The stored bytes at a link-time address."""
        for segment in self._loads if size else ():
            if segment.address <= address and address + size <= segment.address + segment.file_size:
                return self._elf.slice(segment.offset + address - segment.address, size, "a segment")
        if size:
            raise self._elf.damaged(f"a table at {address:#x} lies outside every segment")
        return self._elf.content[:0]

    def unpack(self, layout: str, address: int) -> tuple[int, ...]:
        return struct.unpack(layout, self.at(address, struct.calcsize(layout)))

    @cached_property
    def _strings(self) -> bytes:
        return bytes(self.at(self.value(DT_STRTAB), self.value(DT_STRSZ)))

    @cached_property
    def symbols(self) -> SymbolTable:
        if not self.value(DT_SYMTAB):
            return SymbolTable(self._elf)
        entries = self.at(self.value(DT_SYMTAB), ENTRY_SIZE * self._symbol_count())
        return SymbolTable(self._elf, bytes(entries), self._strings)

    def _symbol_count(self) -> int:
        for header in self._elf.sections:
            if header.address == self.value(DT_SYMTAB) and header.entry_size == ENTRY_SIZE:
                return header.size // ENTRY_SIZE
        if self.value(DT_HASH):
            return self.unpack("<II", self.value(DT_HASH))[1]
        # The GNU table covers the symbols from `first` on, and the chain that starts last ends with the last of them.
        bucket_count, first, filter_words = self.unpack("<III", self.value(DT_GNU_HASH))
        buckets = self.value(DT_GNU_HASH) + 16 + 8 * filter_words
        last = max(self.at(buckets, 4 * bucket_count).cast("I"), default=0)
        if last < first:
            return max(first, max(self.rela[: len(self.rela) // 24 * 24].cast("I")[3::6], default=0) + 1)
        while not self.unpack("<I", buckets + 4 * (bucket_count + last - first))[0] & 1:
            last += 1
        return last + 1

    @cached_property
    def rela(self) -> memoryview:
        if not self._tags:  # a static executable applies its IFUNC relocations itself
            tables = [self._elf.data(s) for s in self._elf.sections if s.type == SHT_RELA and s.flags & SHF_ALLOC]
        else:
            extents = ((DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ))
            tables = [self.at(self.value(start), self.value(size)) for start, size in extents]
        return memoryview(b"".join(tables))

    def relr(self) -> list[int]:
        return unpack_relr(self.at(self.value(DT_RELR), self.value(DT_RELRSZ)))

    def version(self, entry: Entry) -> tuple[bytes, bool]:
        """The name of a dynamic symbol's version, and whether a reference without one would get this symbol."""
        if not self.value(DT_VERSYM):
            return b"", True
        (number,) = self.unpack("<H", self.value(DT_VERSYM) + 2 * entry.number)
        return self._versions.get(number & ~_HIDDEN_VERSION, b""), not number & _HIDDEN_VERSION

    @cached_property
    def _versions(self) -> dict[int, bytes]:
        names = {}
        for address in self._chain(self.value(DT_VERDEF), 16):
            number, first = self.unpack("<4xH6xI", address)
            names[number] = self.unpack("<I", address + first)[0]
        for needed in self._chain(self.value(DT_VERNEED), 12):
            for address in self._chain(needed + self.unpack("<8xI", needed)[0], 12):
                number, names[number] = self.unpack("<6xHI", address)
        return {number: string_at(self._strings, offset) for number, offset in names.items() if number > 1}

    def _chain(self, address: int, link_offset: int) -> list[int]:
        """Records that each give the distance to the next."""
        found = []
        while address:
            found.append(address)
            if len(found) > 1024:
                raise self._elf.damaged("a list of symbol versions does not end")
            (step,) = self.unpack("<I", address + link_offset)
            address = address + step if step else 0
        return found
