"""Looks for the libraries that a linked file needs."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.elf.dynamic import DT_RPATH, DT_RUNPATH, Dynamic
from ctcheck.binary.elf.file import ET_DYN, Elf
from ctcheck.errors import InputError

_C_LIBRARY = ("libc.so", "libc.musl", "libm.so", "libpthread.so", "libdl.so", "librt.so", "ld-linux", "ld-musl")


class User(NamedTuple):
    """A file that needs libraries."""

    path: Path
    elf: Elf
    dynamic: Dynamic


def is_c_library(name: str) -> bool:
    return Path(name).name.startswith(_C_LIBRARY)


def system_root(arch: str, sysroot: Path | None) -> Path | None:
    """This machine's own libraries serve only a binary that it could run."""
    if sysroot is None and sys.platform == "linux" and os.uname().machine == arch:
        return Path("/")
    return sysroot


def find_library(name: str, user: User, program: User, sysroot: Path | None) -> tuple[Path, Elf] | None:
    """As the dynamic loader does, pass over a file of the right name that is for another machine."""
    for path in _candidates(name, user, program, sysroot):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            content = memoryview(files.read(path))
            try:
                elf = Elf(str(path), content)
            except InputError:
                continue
            if elf.arch == user.elf.arch and elf.type == ET_DYN:
                return path, elf
    return None


def _candidates(name: str, user: User, program: User, sysroot: Path | None) -> Iterator[Path]:
    root = system_root(user.elf.arch, sysroot)
    if name.startswith("/"):
        if root:
            yield files.under(root, name)
    else:
        listed = [(user, folders) for folders in user.dynamic.strings(DT_RUNPATH)]
        if not listed:  # the older kind of path is inherited from the program
            listed = [(unit, text) for unit in (user, program) for text in unit.dynamic.strings(DT_RPATH)]
        for owner, folders in listed:
            for folder in folders.replace("${ORIGIN}", "$ORIGIN").split(":"):
                if folder.startswith("$ORIGIN"):
                    yield Path(folder.replace("$ORIGIN", str(owner.path.resolve().parent)), name)
                elif root and folder.startswith("/"):
                    yield files.under(root, f"{folder}/{name}")
    name = Path(name).name
    for unit in (user, program):
        yield unit.path.parent / name
        yield unit.path.resolve().parent / name
    yield from _in_usual_folders(name, user.elf.arch, root)


def c_library(arch: str, sysroot: Path | None) -> Path | None:
    """The one that objects would be linked with."""
    return next(filter(os.path.isfile, _in_usual_folders("libc.so.6", arch, system_root(arch, sysroot))), None)


def _in_usual_folders(name: str, arch: str, root: Path | None) -> Iterator[Path]:
    for prefix in ("/usr/local", "", "/usr") if root else ():
        for folder in (f"lib/{arch}-linux-gnu", "lib64", "lib"):
            yield files.under(root or Path(), f"{prefix}/{folder}/{name}")
