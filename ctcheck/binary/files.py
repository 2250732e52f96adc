"""Opens a binary, and says what is wrong with one that cannot be checked."""

import mmap
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ctcheck.errors import InputError, suggestion

MAX_FILE_SIZE = 4 << 30
ELF_MAGIC = b"\x7fELF"
ANONYMOUS_COFF_MAGIC = b"\0\0\xff\xff"  # a version follows
IMPORT_MAGIC = ANONYMOUS_COFF_MAGIC + b"\0\0"
ARCHIVE_MAGIC = b"!<arch>\n"
THIN_ARCHIVE_MAGIC = b"!<thin>\n"
LTO_CURE = "Build it without -flto, or add -ffat-lto-objects, or check the linked library."

Bytes = bytes | mmap.mmap
Format = Literal["ELF", "Mach-O", "COFF"]

_MAGICS: dict[Format, tuple[bytes, ...]] = {
    "ELF": (ELF_MAGIC,),
    "Mach-O": (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"),
    # An object starts with its machine: x86-64, Arm64, Arm64EC, 32-bit x86 or 32-bit Arm.
    "COFF": (b"MZ", ANONYMOUS_COFF_MAGIC, b"\x64\x86", b"\x64\xaa", b"\x41\xa6", b"\x4c\x01", b"\xc4\x01"),
}
_OTHER_FORMATS = (
    ((b"BC\xc0\xde", b"\xde\xc0\x17\x0b"), f"is LLVM bitcode, which holds no machine code yet. {LTO_CURE}"),
    ((b"\0asm",), "is WebAssembly, not machine code. Check what the runtime's compiler makes of it."),
    ((b"--- !tapi-tbd",), "is a list of a dylib's symbols, which holds no code. Give the dylib."),
    ((b"Microsoft C/C++ MSF",), "holds only debug information. Give the binary that it belongs to."),
    ((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"), "is compressed. Unpack it first."),
    ((b"version https://git-lfs",), "is a Git LFS pointer, not a binary. Fetch the file with: git lfs pull"),
    ((b"#!",), "is a script, not a binary. Give the program that it runs; libtool keeps that in .libs/."),
)
# A mapping holds a file descriptor, and a thin archive can name more files than a process may keep open.
_SMALLEST_MAPPED = 1 << 20
_MOST_LINKS = 40


class File(ABC):
    """The headers of an object or a linked file. `content` is the whole file, or one member of an archive."""

    format: Format
    arch: str
    is_object: bool
    word_bytes = 8
    float_register_bytes = 0  # on RISC-V and Cortex-M: of the largest float that is passed in a register for floats

    def __init__(self, name: str, content: memoryview) -> None:
        self.name = name
        self.content = content

    def damaged(self, problem: str) -> InputError:
        return damaged(self.name, problem)

    def slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.content):
            raise self.damaged(f"{what} reaches past the end of the file")
        return self.content[offset : offset + size]

    def debug_address(self, index: int, offset: int) -> int:
        """Where every section of an object starts at 0, its debug information is given addresses of this kind."""
        return (index << 32) + offset

    @abstractmethod
    def has_dwarf(self, name: str) -> bool:
        """Whether it has a section of debug information, such as `line` for `.debug_line`."""

    @abstractmethod
    def dwarf(self, name: str) -> bytes:
        """That section, relocated, or nothing."""


def read(path: Path) -> Bytes:
    """The file's bytes, mapped rather than copied where it is large."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise InputError(f"{path} is {what}. Give an object, an archive, a shared library or an executable.")
        if status.st_size > MAX_FILE_SIZE:
            raise InputError(f"{path} is over the limit of {MAX_FILE_SIZE >> 30} GiB. Strip its debug information.")
        with path.open("rb") as file:
            if status.st_size < _SMALLEST_MAPPED:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except FileNotFoundError:
        nearest = suggestion(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"{path}: no such file.{nearest or ' Build it first, or check the path.'}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def format_of(content: memoryview) -> Format | None:
    head = bytes(content[:6])
    return next((name for name, magics in _MAGICS.items() if head.startswith(magics) and head != IMPORT_MAGIC), None)


def not_a_binary(name: str, head: bytes) -> InputError:
    """The error for a file that starts with `head`."""
    if not head:
        return InputError(f"{name} is empty. Build it again.")
    for magics, problem in _OTHER_FORMATS:
        if head.startswith(magics):
            return InputError(f"{name} {problem}")
    if b"\0" not in head:
        if script := re.search(rb"\b(?:GROUP|INPUT)\s*\(\s*([^\s(),]+)", head):
            return InputError(
                f"{name} is a linker script, not a binary. Give a file that it names, such as {text(script[1])}."
            )
        if b"libtool" in head:
            return InputError(f"{name} is a libtool description, not a binary. Give the library in .libs/ beside it.")
        return InputError(f"{name} is text, not a binary. Compile it first, or give sources to `ctcheck matrix`.")
    return InputError(
        f"{name} is not an ELF, Mach-O or COFF file. Give an object, an archive, a shared library or an executable."
    )


def damaged(name: str, problem: str) -> InputError:
    return InputError(f"{name} is truncated or corrupt: {problem}. Build or copy it again.")


def text(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def string_at(strings: bytes, offset: int) -> bytes:
    return strings[offset : max(strings.find(b"\0", offset), 0)]


def leb128(stream: Iterator[int], signed: bool = False) -> int:
    """A number that is written seven bits to a byte. Zeros follow the end of the stream."""
    value = shift = 0
    while (byte := next(stream, 0)) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return (value | byte << shift) - (0x80 << shift if signed and byte & 0x40 else 0)


def identity(path: Path) -> tuple[int, ...]:
    """What changes when a file is built again. A file that cannot be read has none, and `read` says why."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def under(root: Path, absolute: str) -> Path:
    """A path inside a sysroot, where a link to an absolute path means one inside it too."""
    path = root / absolute.lstrip("/")
    for _ in range(_MOST_LINKS):
        if not os.path.islink(path):  # noqa: PTH114
            break
        target = path.readlink()
        path = root / target.relative_to("/") if target.is_absolute() else path.parent / target
    return path
