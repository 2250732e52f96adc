"""Finds the debug information that was split from a linked file."""

from collections.abc import Iterator
from pathlib import Path

from ctcheck.binary import files
from ctcheck.binary.elf.file import Elf
from ctcheck.errors import InputError


def debug_file(elf: Elf, path: Path, sysroot: Path | None) -> Elf | None:
    """One from another build would give wrong names and lines, so the build ID or the checksum must agree."""
    if elf.has_section(b"debug_line"):
        return None
    link = bytes(elf.data(elf.named[".gnu_debuglink"])) if ".gnu_debuglink" in elf.named else b""
    build = _build_id(elf)
    for candidate in _candidates(path, link.partition(b"\0")[0], build, sysroot or Path("/")):
        if files.identity(candidate) in ((), files.identity(path)):
            continue
        try:
            other = Elf(str(candidate), memoryview(files.read(candidate)))
            if _build_id(other) == build if build else _checksum(other) == link[-4:]:
                return other
        except InputError:
            continue
    return None


def _build_id(elf: Elf) -> str:
    note = elf.named.get(".note.gnu.build-id")
    return elf.data(note)[16:].hex() if note else ""


def _checksum(elf: Elf) -> bytes:
    import zlib

    return zlib.crc32(elf.content).to_bytes(4, "little")


def _candidates(path: Path, link: bytes, build: str, root: Path) -> Iterator[Path]:
    folder, shared = path.resolve().parent, root / "usr/lib/debug"
    if name := Path(link.decode(errors="surrogateescape")).name:
        yield folder / name
        yield folder / ".debug" / name
        if folder.is_relative_to(root.resolve()):
            yield shared / folder.relative_to(root.resolve()) / name
    if build:
        yield shared / ".build-id" / build[:2] / f"{build[2:]}.debug"
