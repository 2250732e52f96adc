"""Apple's universal files, which hold a slice for each architecture. `FILE@arm64` names one."""

import os
import re
import struct
from pathlib import Path

from ctcheck.binary import files
from ctcheck.errors import InputError

ARCHITECTURES = {"x86_64": "x86_64", "x86_64h": "x86_64", "arm64": "aarch64", "arm64e": "aarch64"}

_ENTRIES = {b"\xca\xfe\xba\xbe": struct.Struct(">IIII4x"), b"\xca\xfe\xba\xbf": struct.Struct(">IIQQ8x")}
_PROCESSORS = {7: "i386", 12: "arm", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "arm64", 0x200000C: "arm64_32"}
_VARIANTS = {("x86_64", 8): "x86_64h", ("arm64", 2): "arm64e"}
_MOST_SLICES = 20  # a Java class has the same magic, and a larger number after it


def slice_name(processor: int, variant: int) -> str:
    name = _PROCESSORS.get(processor, f"cpu{processor:x}")
    return _VARIANTS.get((name, variant & 0xFFFFFF), name)


def split(path: Path) -> tuple[Path, str]:
    """The file, and the name of the slice or nothing."""
    named = re.fullmatch(r"(.+)@(\w+)", path.name)
    if named and not os.path.lexists(path) and os.path.lexists(path.with_name(named[1])):
        return path.with_name(named[1]), named[2]
    return path, ""


def slices(name: str, content: files.Bytes) -> dict[str, slice]:
    """Empty for any other kind of file."""
    entry, count = _ENTRIES.get(content[:4]), int.from_bytes(content[4:8], "big")
    if entry is None or not 0 < count <= _MOST_SLICES:
        return {}
    if len(table := content[8 : 8 + count * entry.size]) < count * entry.size:
        raise files.damaged(name, "its list of slices is cut short")
    found = {slice_name(*kind): slice(start, start + size) for *kind, start, size in entry.iter_unpack(table)}
    if len(found) < count or any(each.stop > len(content) for each in found.values()):
        raise files.damaged(name, "a slice is listed twice, or reaches past the end of the file")
    return found


def slice_names(path: Path) -> list[str]:
    """Empty for any other kind of file, and for one that cannot be read, which the loader will explain."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 (is_file raises on a long name)
        return []
    with path.open("rb") as file:
        return list(slices(str(path), files.read(path))) if file.read(4) in _ENTRIES else []


def chosen(path: Path, content: files.Bytes) -> files.Bytes:
    """The part of a file that a path names. No slice is ever taken for granted."""
    file, wanted = split(path)
    found = slices(str(file), content)
    if wanted and not found:
        raise InputError(f"{file} is not a universal file. Leave out @{wanted}.")
    if wanted not in found and (wanted or len(found) > 1):
        raise InputError(f"{file} has the slices {', '.join(found)}. Name one, as in {file}@{next(iter(found))}.")
    return content[found[wanted or next(iter(found))]] if found else content
