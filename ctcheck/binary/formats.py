"""Tells the formats apart. A reader is imported only when a file of its kind is opened."""

from pathlib import Path
from typing import TYPE_CHECKING

from ctcheck.binary import files
from ctcheck.binary.elf.file import Elf
from ctcheck.binary.elf.objects import ElfObject
from ctcheck.binary.objects import Object
from ctcheck.binary.unit import Binder

if TYPE_CHECKING:
    from ctcheck.binary.linked import Linked


def open_file(name: str, content: memoryview) -> files.File:
    return Elf(name, content)


def open_object(file: files.File, path: Path, linker: Binder) -> Object:
    assert isinstance(file, Elf)
    return ElfObject(file, path, linker)


def open_linked(file: files.File, path: Path, linker: Binder) -> "Linked":
    from ctcheck.binary.elf.linked import ElfLinked

    assert isinstance(file, Elf)
    return ElfLinked(file, path, linker)
