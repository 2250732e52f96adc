"""Tells the formats apart. A reader is imported only when a file of its kind is opened."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctcheck.binary import files
from ctcheck.binary.elf.file import Elf
from ctcheck.binary.elf.objects import ElfObject
from ctcheck.binary.objects import Object
from ctcheck.binary.unit import Binder

if TYPE_CHECKING:
    from ctcheck.binary.linked import Linked


def open_file(name: str, content: memoryview) -> files.File:
    kind = files.format_of(content)
    if kind == "Mach-O":
        from ctcheck.binary.macho.file import MachO

        return MachO(name, content)
    if kind == "COFF":
        from ctcheck.binary.coff.file import Coff

        return Coff(name, content)
    return Elf(name, content)  # which explains what any other file is


def open_object(file: Any, path: Path, linker: Binder) -> Object:
    if file.format == "Mach-O":
        from ctcheck.binary.macho.objects import MachObject

        return MachObject(file, path, linker)
    if file.format == "COFF":
        from ctcheck.binary.coff.objects import CoffObject

        return CoffObject(file, path, linker)
    return ElfObject(file, path, linker)


def open_linked(file: Any, path: Path, linker: Binder) -> "Linked":
    if file.format == "Mach-O":
        from ctcheck.binary.macho.linked import MachLinked

        return MachLinked(file, path, linker)
    if file.format == "COFF":
        from ctcheck.binary.coff.linked import PeLinked

        return PeLinked(file, path, linker)
    if file.word_bytes < 8:
        from ctcheck.binary.elf.firmware import Firmware

        return Firmware(file, path, linker)
    from ctcheck.binary.elf.linked import ElfLinked

    return ElfLinked(file, path, linker)
