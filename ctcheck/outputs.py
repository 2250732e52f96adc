"""Keeps the results of a run from replacing its inputs, or each other.

A command claims each output before it does any work. Whatever reads a text file of the user's then calls
`require_not_output`. Binaries and sources are known by what they are instead, since a run reads some of them late, or
only through a compiler.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ctcheck.errors import InputError

CONFIG_NAME = "ctcheck.toml"
_PROGRAM_MAGICS: tuple[bytes, ...] = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"#!")
_PROGRAM_MAGICS += (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba")  # Mach-O
_PROGRAM_MAGICS += (b"MZ", b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff")  # COFF
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".go", ".h", ".hh", ".hpp", ".inc", ".rs", ".S")
_STANDARD_STREAMS = {1: "standard output", 2: "standard error"}
_MOST_LINKS = 40

Identity = tuple[int, int] | str


class _Claim(NamedTuple):
    identity: Identity
    name: str
    replaces: bool  # otherwise it adds to a stream


_claims: list[_Claim] = []


@contextmanager
def claimed(path: Path, option: str) -> Iterator[None]:
    """`option` will write to `path`."""
    claim = _Claim(_identity(path), f"{option} {path}", is_replaced(path))
    if claim.replaces:
        _require_replaceable(path, claim.name)
    elif not path.exists():
        raise InputError(f"{claim.name}: that file descriptor is not open. Redirect it, as in 3> results.txt.")
    for other in (*_claims, *_standard_streams()):
        if other.identity == claim.identity and (claim.replaces or other.replaces):
            raise InputError(f"{claim.name} and {other.name} go to the same file. Give each a file of its own.")
    _claims.append(claim)
    try:
        yield
    finally:
        _claims.remove(claim)


def require_not_output(path: Path) -> None:
    """`path` is about to be read."""
    for claim in _claims:
        if claim.replaces and claim.identity == _identity(path):
            raise InputError(f"{claim.name} would overwrite {path}, which this run reads. Name another file.")


def descriptor(path: Path) -> int | None:
    """The open file that a path such as `/dev/stdout` or `/dev/fd/3` stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not os.path.islink(path):  # noqa: PTH114 (Path.is_symlink raises on a name that is too long)
            break
        path = path.parent / path.readlink()
    return None


def is_replaced(path: Path) -> bool:
    """Whether writing to it puts a new file in its place. An open file, a device or a pipe is only added to."""
    if descriptor(path) is not None:
        return False
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return True


def _identity(path: Path) -> Identity:
    """The same for every name of one file, whether or not it exists yet."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _standard_streams() -> Iterator[_Claim]:
    for number, name in _STANDARD_STREAMS.items():
        with suppress(OSError):  # it is closed
            status = os.fstat(number)
            yield _Claim((status.st_dev, status.st_ino), name, replaces=False)


def _require_replaceable(path: Path, name: str) -> None:
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise InputError(f"{name}: cannot tell what this file holds: {error.strerror}. Name another file.") from None
    final = Path(os.path.realpath(path))
    if CONFIG_NAME in (path.name, final.name) or _identity(path) == _identity(Path(CONFIG_NAME)):
        raise InputError(
            f"{name} would erase the contracts in {CONFIG_NAME}. Name another file, or add waivers with --add-waivers."
        )
    if head.startswith(_PROGRAM_MAGICS):
        raise InputError(f"{name} would overwrite a binary or a script. Name another file.")
    if final.suffix in _SOURCE_SUFFIXES:
        raise InputError(f"{name} would overwrite source code. Name another file.")
