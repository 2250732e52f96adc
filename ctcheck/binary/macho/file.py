"""The load commands and the symbols of one 64-bit Mach-O file. macholib reads the commands."""

import io
import struct
from functools import cached_property
from typing import Any, NamedTuple

from macholib import mach_o
from macholib.MachO import MachOHeader, lc_str_value

from ctcheck.binary import files
from ctcheck.binary.demangle import VERBATIM
from ctcheck.binary.sections import Role
from ctcheck.binary.universal import ARCHITECTURES, slice_name
from ctcheck.errors import InputError

N_TYPE, N_UNDF, N_ABS, N_SECT = 0xE, 0, 2, 0xE
N_EXT, N_PEXT, N_STAB = 1, 0x10, 0xE0
N_WEAK_REF, N_WEAK_DEF, N_SYMBOL_RESOLVER, N_ALT_ENTRY = 0x40, 0x80, 0x100, 0x200

_SYMBOL = struct.Struct("<IBBHQ")
_KINDS = (mach_o.MH_OBJECT, mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE, mach_o.MH_DSYM)
_COMMANDS_WITH_NO_EFFECT = (0x36, 0x39)  # newer than macholib: LC_ATOM_INFO and LC_TARGET_TRIPLE
_ZERO_FILLED, _THREAD_LOCAL, _THREAD_DESCRIPTORS, _THREAD_POINTERS = (1, 0xC, 0x12), (0x11, 0x12), 0x13, 0x14
_ROLES: dict[int, Role] = {6: "addresses", 7: "addresses", 8: "stubs", 9: "constructors", 0xA: "handlers"}
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_UNWINDING = ("__eh_frame", "__compact_unwind", "__unwind_info")
_CONSTANTS = ("__const", "__cstring", "__literal4", "__literal8", "__literal16", "__gcc_except_tab")
_VARIABLES = ("__data", "__bss", "__common")


class Header(NamedTuple):
    """Of a section."""

    segment: str
    section: str
    address: int
    size: int
    offset: int
    alignment: int
    relocations: int
    relocation_count: int
    flags: int

    @property
    def name(self) -> str:
        return f"{self.segment},{self.section}"

    @property
    def type(self) -> int:
        return self.flags & 0xFF

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _INSTRUCTIONS) or self.name == "__TEXT,__text"

    @property
    def is_debug(self) -> bool:
        return bool(self.flags & _DEBUG) and self.section not in _UNWINDING

    @property
    def is_thread_local(self) -> bool:
        return self.type in _THREAD_LOCAL

    @property
    def holds_thread_descriptors(self) -> bool:
        """Each is a function that gives the variable's address, and two words that only that function reads."""
        return self.type == _THREAD_DESCRIPTORS

    @property
    def is_rewritten(self) -> bool:
        """Whether the system changes it as a process starts, in ways that no fix-up describes."""
        return self.section.startswith(("__objc_", "__cfstring"))

    @property
    def is_constant(self) -> bool:
        """Whether only the loader writes it, in whichever segment it lies."""
        return self.name == "__DATA,__const" or self.type in (*_ROLES, _THREAD_DESCRIPTORS, _THREAD_POINTERS)

    @property
    def is_delimited(self) -> bool:
        """Code can ask for the ends of any section, and has a reason to only for one that it has named itself."""
        return not (self.is_code or self.role or self.section in (*_CONSTANTS, *_VARIABLES))

    @property
    def role(self) -> Role:
        return "loader" if self.section in _UNWINDING else _ROLES.get(self.type, "")


class Segment(NamedTuple):
    address: int
    size: int
    offset: int
    file_size: int
    protection: int
    flags: int
    sections: list[Header]


class Nlist(NamedTuple):
    """A symbol, with its name as the file spells it. Sections count from 1."""

    name: bytes
    type: int
    section: int
    description: int
    value: int

    @property
    def is_in_section(self) -> bool:
        return not self.type & N_STAB and self.type & N_TYPE == N_SECT

    @property
    def is_label(self) -> bool:
        """Whether only the assembler has made it, for a place inside something else."""
        return not self.type & N_EXT and self.name.startswith((b"L", b"ltmp"))

    @property
    def source_name(self) -> bytes:
        return source_name(self.name) if self.type & N_EXT else self.name.removeprefix(b"_")


def source_name(exported: bytes) -> bytes:
    """Compilers put `_` before each name. One that lacks it is another symbol, and is marked as such."""
    return exported[1:] if exported.startswith(b"_") else VERBATIM.encode() + exported


class MachO(files.File):
    format = "Mach-O"

    def __init__(self, name: str, content: memoryview) -> None:
        super().__init__(name, content)
        processor, variant, self.type, self.flags = struct.unpack("<4xIII8xI4x", self.slice(0, 32, "the header"))
        self.slice_name = slice_name(processor, variant)
        if self.slice_name not in ARCHITECTURES:
            raise InputError(f"{name} is for another architecture: {self.slice_name}. Build it for x86-64 or arm64.")
        if self.type not in _KINDS:
            raise InputError(f"{name} is a kind of Mach-O file that dyld does not load. Give its objects.")
        self.arch, self.is_object = ARCHITECTURES[self.slice_name], self.type == mach_o.MH_OBJECT
        self._commands = self._read_commands()
        self.segments = [self._segment(*each[1:]) for each in self._commands if each[0].cmd == mach_o.LC_SEGMENT_64]
        self.sections = [section for segment in self.segments for section in segment.sections]

    def _read_commands(self) -> list[Any]:
        stream, size = io.BytesIO(self.content), len(self.content)
        try:
            header = MachOHeader(None, stream, 0, size, mach_o.MH_CIGAM_64, mach_o.mach_header_64, "<", True)
        except (OSError, ValueError, OverflowError, struct.error):
            raise self.damaged("its load commands cannot be read") from None
        for kind in {int(each[0].cmd) for each in header.commands} - {*mach_o.LC_REGISTRY, *_COMMANDS_WITH_NO_EFFECT}:
            raise InputError(
                f"{self.name} has the load command {kind:#x}, which ctcheck does not know. Give its objects."
            )
        return list(header.commands)

    def _segment(self, command: Any, sections: list[Any]) -> Segment:
        if any(each.align >= 32 for each in sections):
            raise self.damaged("a section has an impossible alignment")
        headers = []
        for each in sections:
            names = (files.text(bytes(name).partition(b"\0")[0]) for name in (each.segname, each.sectname))
            fields = each.addr, each.size, each.offset, 1 << each.align, each.reloff, each.nreloc, each.flags
            headers.append(Header._make((*names, *map(int, fields))))
        numbers = command.vmaddr, command.vmsize, command.fileoff, command.filesize, command.initprot, command.flags
        return Segment._make((*map(int, numbers), headers))

    def command(self, *kinds: int) -> Any:
        """The fields of the first of these kinds, or None."""
        return next((fields for head, fields, _ in self._commands if head.cmd in kinds), None)

    def texts(self, *kinds: int) -> list[str]:
        """What the commands of these kinds name: libraries, or folders to search."""
        commands = (each for each in self._commands if each[0].cmd in kinds)
        found = (
            lc_str_value(each[1].path if each[0].cmd == mach_o.LC_RPATH else each[1].name, each) for each in commands
        )
        return [text.partition(b"\0")[0].decode(errors="surrogateescape") for text in found]

    def table(self, kind: int) -> bytes:
        """What a command points to in `__LINKEDIT`."""
        command = self.command(kind)
        return bytes(self.slice(command.dataoff, command.datasize, "a table")) if command else b""

    @property
    def uuid(self) -> bytes:
        command = self.command(mach_o.LC_UUID)
        return bytes(command.uuid) if command else b""

    def section(self, number: int) -> Header:
        if not 0 < number <= len(self.sections):
            raise self.damaged(f"there is no section {number}")
        return self.sections[number - 1]

    def named(self, section: str) -> Header | None:
        return next((header for header in self.sections if header.section == section), None)

    def data(self, header: Header) -> memoryview:
        """Empty for a section that the file does not store."""
        return self.slice(header.offset, 0 if header.type in _ZERO_FILLED else header.size, "a section")

    @cached_property
    def nlists(self) -> list[Nlist]:
        if not (table := self.command(mach_o.LC_SYMTAB)):
            return []
        strings = bytes(self.slice(table.stroff, table.strsize, "the string table"))
        entries = self.slice(table.symoff, table.nsyms * _SYMBOL.size, "the symbol table")
        return [Nlist(files.string_at(strings, name), *rest) for name, *rest in _SYMBOL.iter_unpack(entries)]

    def has_dwarf(self, name: str) -> bool:
        return self.named(f"__debug_{name}"[:16]) is not None

    def dwarf(self, name: str) -> bytes:
        """It needs no relocating: even in an object, each field already holds the address that the file gives."""
        header = self.named(f"__debug_{name}"[:16])
        return bytes(self.data(header)) if header else b""
