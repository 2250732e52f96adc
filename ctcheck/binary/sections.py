"""What an image is made of."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

WORD = (1 << 64) - 1
_SECTION_MARK = re.compile(r"__start_|__stop_|.(section|segment)\$")
_SECTION_ENDS = ("bss_start", "bss_end", "data_start", "edata", "end", "etext", "executable_start", "ehdr_start")

# `stubs` lead to functions elsewhere, and `addresses` are only ever read, one at a time. `start` is one constructor.
Role = Literal["", "stubs", "addresses", "constructors", "handlers", "start", "loader"]


class Symbol(NamedTuple):
    """`size` is 0 where the binary does not give it. Unless it `is_measured`, the size is only an upper bound."""

    name: str
    address: int
    size: int
    kind: Literal["function", "ifunc", "data"]
    is_measured: bool = True


class Import(NamedTuple):
    """A symbol that is left to the C library, or that nothing defines. A weak one may be null."""

    name: str
    weak: bool

    @property
    def marks_section(self) -> bool:
        """Whether the linker will make it the start or the end of some of the binary's own sections."""
        return bool(_SECTION_MARK.match(self.name)) or self.name.strip("_") in _SECTION_ENDS


class Ifunc(NamedTuple):
    """A function whose address is what the code at `resolver` returns."""

    name: str
    resolver: int


class Patch(NamedTuple):
    """What one relocation writes. `content` is None where that is not known. `is_address` marks an image address.

    `group` is that of the symbol which it refers to, whatever the addend. It is 0 for a symbol that does not move.
    With an `origin`, the content is the symbol's distance from that address, which is a group by itself. A TLS
    descriptor has an address in its first word, and such a distance in its second.
    `made` is the part of an address that an instruction makes, where that is not the content itself.
    `is_distance` marks a plain number that code must add to some address, to get the symbol's.
    `is_thread_local` marks unknown content that leads to a thread's variable.
    """

    start: int
    end: int
    content: bytes | None
    is_address: bool = False
    group: int = 0
    origin: int = 0
    made: int = 0
    is_distance: bool = False
    is_thread_local: bool = False


Patches = Callable[[int, int], Sequence[Patch]]


def word_patch(address: int, value: int, group: int = 0, origin: int = 0) -> Patch:
    """With a group, the value is an address. With an `origin`, the word holds that address's distance from there."""
    content = (value - origin & WORD).to_bytes(8, "little")
    return Patch(address, address + 8, content, bool(group) and not origin, group, origin)


def no_patches(start: int, end: int) -> Sequence[Patch]:
    return ()


def merged(ranges: Iterable[range]) -> list[range]:
    """In order, with those that touch or overlap made one."""
    found: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        if found and each.start <= found[-1].stop:
            found[-1] = range(found[-1].start, max(found[-1].stop, each.stop))
        else:
            found.append(each)
    return found


@dataclass(eq=False)
class Section:
    """A run of addresses with one kind of access. Relocations are worked out only for the bytes that are asked for.

    Sections with the same `group` lie at fixed distances from each other in every process, and a group goes by its
    first address. `stored` is what the file holds, and zeros follow it. `patches` gives the relocations that overlap a
    range of addresses. If it `is_delimited`, the linker marks its ends, and code may go through it from those.
    """

    name: str
    start: int
    end: int
    _: KW_ONLY
    alignment: int
    group: int
    executable: bool = False
    writable: bool = False
    role: Role = ""
    is_delimited: bool = False
    is_thread_local: bool = False
    stored: bytes | memoryview = b""
    patches: Patches = no_patches

    def __repr__(self) -> str:
        return f"<Section {self.name} {self.start:#x}..{self.end:#x}>"

    def read(self, address: int, size: int) -> bytes:
        """The relocated bytes, cut short at the section's end."""
        end = min(address + size, self.end)
        if not self.start <= address < end:
            return b""
        content = bytes(self.stored[address - self.start : end - self.start]).ljust(end - address, b"\0")
        patches = self.patches(address, end)
        if not patches:
            return content
        patched = bytearray(content)
        for patch in patches:
            if patch.content:
                low, high = max(patch.start, address), min(patch.end, end)
                patched[low - address : high - address] = patch.content[low - patch.start : high - patch.start]
        return bytes(patched)

    def understood(self, address: int, size: int) -> bool:
        """Whether `read` gives what these bytes hold once the binary is loaded."""
        return all(patch.content is not None for patch in self.patches(address, address + size))

    def addresses_in(self, address: int, size: int) -> list[tuple[int, int]]:
        """The fields that overlap these bytes and hold an image address or a part of one, each as (start, end)."""
        # Only a TLS descriptor is wider than a word, and it starts with its address.
        fields = [(p.start, min(p.end, p.start + 8)) for p in self.patches(address, address + size) if p.is_address]
        return [(start, end) for start, end in fields if end > address]
