"""DWARF, read through pyelftools. Importing this module is slow, so it happens only when lines or types are wanted."""

import io
import posixpath
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from ctcheck.binary import files

_FOR_LINES = ("info", "aranges", "abbrev", "str", "line", "line_str", "str_offsets", "addr", "ranges", "rnglists")
_OTHERS = ("frame", "loc", "loclists", "pubtypes", "pubnames", "sup", "types")

_Row = tuple[int, int, str, int]  # start, end, file, line


def read_dwarf(file: files.File, only_lines: bool = False) -> Any:
    """pyelftools' view of the file's debug sections."""
    sections: dict[str, Any] = {f"debug_{name}_sec": None for name in _OTHERS}
    for name in _FOR_LINES if only_lines else (*_FOR_LINES, "loc", "loclists", "types"):
        content = file.dwarf(name)
        descriptor = DebugSectionDescriptor(io.BytesIO(content), f".debug_{name}", 0, len(content), 0)
        sections[f"debug_{name}_sec"] = descriptor if content else None
    config = DwarfConfig(little_endian=True, machine_arch="x64", default_address_size=file.word_bytes)
    return DWARFInfo(config=config, eh_frame_sec=None, gnu_debugaltlink_sec=None, **sections)


class Lines:
    """Source lines. Only the compilation unit that holds an address has its line program run."""

    def __init__(self, file: files.File) -> None:
        self._file = file
        self._rows = cache(lambda offset: sorted(self._run(self._dwarf.get_CU_at(offset))))
        self._unreadable = False

    def at(self, address: int) -> tuple[str, int] | None:
        if self._unreadable:
            return None
        try:
            for rows in map(self._rows, self.units_around(address)):
                position = bisect_right(rows, address, key=lambda row: row[0])
                if position and address < rows[position - 1][1]:
                    return rows[position - 1][2:]
        except Exception:  # pyelftools fails in many ways on damaged DWARF, and no verdict depends on a line
            self._unreadable = True
        return None

    @cached_property
    def _dwarf(self) -> Any:
        return read_dwarf(self._file, only_lines=True)

    @cached_property
    def _listed(self) -> list[tuple[int, int, int]]:
        """Each start, end and unit in .debug_aranges, which not every compiler writes."""
        section = self._dwarf.debug_aranges_sec if self._file.word_bytes == 8 else None
        content, position, found = section.stream.getvalue() if section else b"", 0, []
        while position + 16 <= len(content):
            length, unit = struct.unpack_from("<I2xI", content, position)
            pairs = content[position + 16 : position + 4 + length]
            found += [(start, start + size, unit) for start, size in struct.iter_unpack("<QQ", pairs) if size]
            position += 4 + length
        return found

    @cached_property
    def _unlisted(self) -> list[tuple[int, int, int]]:
        listed = {unit for _, _, unit in self._listed}
        units = (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in listed)
        return [(start, end, unit.cu_offset) for unit in units for start, end in self._extents(unit)]

    def _extents(self, unit: Any) -> list[tuple[int, int]]:
        stated = [] if self._file.is_object else extents(unit.get_top_DIE())
        return stated or [(0, 1 << 64)]

    def units_around(self, address: int) -> Iterator[int]:
        """The offset of each compilation unit that may hold it."""
        yield from (unit for start, end, unit in self._listed if start <= address < end)
        yield from (unit for start, end, unit in self._unlisted if start <= address < end)

    def _run(self, unit: Any) -> Iterator[_Row]:
        program = self._dwarf.line_program_for_CU(unit)
        if program is None:
            return
        names = _file_names(unit, program)
        previous, discarded = None, False
        for entry in program.get_entries():
            if state := entry.state:
                if previous is None:  # a linker points the lines of code that it dropped at address 0
                    discarded = not (state.address or self._file.is_object)
                elif previous.address < state.address and previous.line and not discarded:
                    yield previous.address, state.address, names[previous.file], previous.line
                previous = None if state.end_sequence else state


def extents(entry: Any) -> list[tuple[int, int]]:
    """The start and the end of each run of code that belongs to a compilation unit, a function or an inlined call."""
    attributes, unit = entry.attributes, entry.cu
    if high := attributes.get("DW_AT_high_pc"):
        low = attributes["DW_AT_low_pc"].value
        return [(low, high.value + (0 if high.form.startswith("DW_FORM_addr") else low))]
    if "DW_AT_ranges" not in attributes:
        return []
    top = unit.get_top_DIE().attributes
    base, found = top["DW_AT_low_pc"].value if "DW_AT_low_pc" in top else 0, []
    for part in unit.dwarfinfo.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
        if hasattr(part, "base_address"):
            base = part.base_address
        else:
            origin = 0 if part.is_absolute else base
            found.append((origin + part.begin_offset, origin + part.end_offset))
    return found


def _file_names(unit: Any, program: Any) -> list[str]:
    """Before DWARF 5, entry 0 of both tables is left out, and stands for the compilation's own."""
    attribute = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    home = attribute.value if attribute else b""
    older = program.header.version < 5
    folders = [b""] * older + list(program.header.include_directory)
    paths = (posixpath.join(home, folders[entry.dir_index], entry.name) for entry in program.header.file_entry)
    return [""] * older + [posixpath.normpath(files.text(path)) for path in paths]
