"""Divides a linked file's segments into runs with one name and one kind of access."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ctcheck.binary.elf.dynamic import DF_1_PIE, DT_FLAGS_1, DT_NEEDED, DT_PLTGOT, DT_PLTRELSZ, DT_SONAME, Dynamic
from ctcheck.binary.elf.file import (
    ET_EXEC,
    PF_W,
    PF_X,
    PT_GNU_RELRO,
    PT_INTERP,
    PT_LOAD,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHF_TLS,
    SHT_NOBITS,
    Elf,
    Segment,
)
from ctcheck.errors import InputError

READ_ONLY_ONCE_LOADED = (".got", ".got.plt", ".igot.plt", ".data.rel.ro", ".init_array", ".fini_array")


class Piece(NamedTuple):
    name: str
    start: int
    end: int
    alignment: int
    executable: bool
    writable: bool = False
    relocated: bool = False
    stored: bytes | memoryview = b""


def is_executable(elf: Elf, dynamic: Dynamic) -> bool:
    has_interpreter = elf.segment(PT_INTERP) and not dynamic.value(DT_SONAME)
    return bool(elf.type == ET_EXEC or dynamic.value(DT_FLAGS_1) & DF_1_PIE or has_interpreter)


def pieces(elf: Elf, dynamic: Dynamic) -> Iterator[Piece]:
    named = sorted(_named_runs(elf), key=lambda run: run.start)
    protected = _protected(elf, dynamic, named)
    variables = _start_up_variables(elf, dynamic, protected)
    for segment in elf.segments:
        if segment.type != PT_LOAD:
            continue
        stored = elf.slice(segment.offset, min(segment.file_size, segment.size), "a segment")
        relocated = bool(segment.flags & PF_W)
        for run in _runs(segment, named):
            cuts = {edge for extent in protected + variables for edge in extent if run.start < edge < run.end}
            for start, end in pairwise(sorted({run.start, run.end, *(cuts if relocated else ())})):
                writable = relocated and (not _inside(start, protected) or _inside(start, variables))
                content = stored[start - segment.address : end - segment.address]
                alignment = min(run.alignment, start & -start or run.alignment)
                yield Piece(run.name, start, end, alignment, run.executable, writable, relocated, content)


def _inside(address: int, extents: list[tuple[int, int]]) -> bool:
    return any(start <= address < end for start, end in extents)


def require_program(elf: Elf) -> None:
    for header in elf.sections:
        is_empty = header.flags & SHF_EXECINSTR and header.type == SHT_NOBITS and header.size
        if is_empty and elf.section_name(header) == ".text":
            raise InputError(f"{elf.name} holds only debug information. Give the binary that it was split from.")


def _named_runs(elf: Elf) -> Iterator[Piece]:
    require_program(elf)
    for header in elf.sections:
        executable = bool(header.flags & SHF_EXECINSTR)
        if header.flags & SHF_ALLOC and header.size and not (header.flags & SHF_TLS and header.type == SHT_NOBITS):
            end = header.address + header.size
            yield Piece(elf.section_name(header), header.address, end, header.alignment or 1, executable)


def _runs(segment: Segment, named: list[Piece]) -> list[Piece]:
    start, end, executable = segment.address, segment.address + segment.size, bool(segment.flags & PF_X)
    inside = [run for run in named if start <= run.start and run.end <= end]
    if inside or not segment.size:
        return [run._replace(executable=run.executable and executable) for run in inside]
    name = ".text" if executable else ".data" if segment.flags & PF_W else ".rodata"
    return [Piece(name, start, end, 4096, executable)]


def _protected(elf: Elf, dynamic: Dynamic, named: list[Piece]) -> list[tuple[int, int]]:
    """What only the loader writes. A lazily bound slot always leads to the same function, so it counts too."""
    extents = [(run.start, run.end) for run in named if run.name in READ_ONLY_ONCE_LOADED]
    extents += [(s.address, s.address + s.size) for s in elf.segments if s.type == PT_GNU_RELRO]
    if not named and (table := dynamic.value(DT_PLTGOT)):
        extents.append((table, table + 8 * (3 + dynamic.value(DT_PLTRELSZ) // 24)))
    return extents


def _start_up_variables(elf: Elf, dynamic: Dynamic, protected: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """glibc sets some variables before it protects them, the CPU's features among them.

    They lie in the dynamic loader and in static executables. Where no symbols tell them from constants, all but the
    offset table counts as variable.
    """
    is_loader = any(name.startswith("ld-") for name in dynamic.strings(DT_SONAME))
    is_static = is_executable(elf, dynamic) and not dynamic.value(DT_NEEDED)
    is_pure_go = ".go.buildinfo" in elf.named and ".note.ABI-tag" not in elf.named
    if not (is_loader or is_static) or is_pure_go:
        return []
    symbols = elf.symbols
    if not symbols:
        constants = elf.named.get(".data.rel.ro")
        return [(constants.address, constants.address + constants.size)] if constants else protected
    values = enumerate(symbols.values())
    low, high = min(protected, default=(0, 0))[0], max((end for _, end in protected), default=0)
    entries = (symbols[number] for number, value in values if low <= value < high)
    own = (
        b"_dl_",
        b"_rtld_",
        b"__libc_",
        b"__stack_chk_",
        b"__pointer_chk_",
        b"__x86_",
        b"__rseq_",
        b"_rseq_",
        b"tunable",
    )
    return [(entry.value, entry.value + entry.size) for entry in entries if symbols.name(entry).startswith(own)]
