"""Hands out addresses, and remembers what lies at each."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from ctcheck.binary.sections import Ifunc, Import, Patch, Section, word_patch
from ctcheck.contract.shapes import aligned
from ctcheck.errors import InputError

Owner = TypeVar("Owner")  # a file that sections come from

PAGE = 0x1000
RETURN = 0x7FFF_F000  # the return address of a call from outside
HIGHEST_NARROW = 0xE000_0000  # with 32-bit words, memory ends here
THREAD_POINTER = 0x7D00_0000_0000
_FIRST_THREAD_OFFSET = 0x5_A300  # code is unlikely to hold such an offset as a constant of its own too
GOT = 0x1F00_0000
_IMPORTS = range(0x0C00_0000, 0x1000_0000)
IMAGE_BASE = 0x0B00_0000  # stands for the header of the PE file that objects will become, below all that they hold


class Arena:
    """A range of addresses that is given out from the bottom up, with `gap` free bytes after each piece."""

    def __init__(self, what: str, start: int, end: int, gap: int) -> None:
        self._what = what
        self._next = start
        self._end = end
        self._gap = gap

    def take(self, size: int, alignment: int = 1) -> int:
        start = aligned(self._next, max(alignment, self._gap, 1))
        if start + size > self._end:
            raise InputError(f"the {self._what} would not fit in one program. Link the binary, and check the result.")
        self._next = start + size + self._gap
        return start


class _Placed(NamedTuple, Generic[Owner]):
    section: Section
    unit: Owner | None


class Space(Generic[Owner]):
    """Objects hold 32-bit and 26-bit displacements, so with any among the inputs everything stays below 2 GiB."""

    def __init__(self, has_objects: bool) -> None:
        self.code = Arena("code", 0x1000_0000, GOT - PAGE, 0x100)
        self.got = Arena("global offset table", GOT, 0x2000_0000 - PAGE, 0)
        self.data = Arena("data", 0x2000_0000, 0x7FFF_0000, PAGE)
        self.thread_data = Arena(
            "thread-local data", THREAD_POINTER + _FIRST_THREAD_OFFSET, THREAD_POINTER + (1 << 31), 0x100
        )
        if has_objects:
            self.libraries = self.data
            self._outside = Arena("imports", _IMPORTS.start, _IMPORTS.stop - 2 * PAGE, PAGE)
        else:
            self.libraries = Arena("libraries", 0x7F00_0000_0000, 0x7FFF_0000_0000, 1 << 32)
            self._outside = Arena("imports", 0x7E00_0000_0000, 0x7F00_0000_0000, 1 << 20)
        self.imports: dict[int, Import] = {}
        self.ifuncs: dict[int, Ifunc] = {}
        self._addresses: dict[Import | int, int] = {}
        self._slots: dict[tuple[tuple[int, ...], ...], int] = {}
        self._starts: list[int] = []
        self._placed: list[_Placed[Owner]] = []
        if has_objects:
            self.slot((0, 0))  # the table's own address is then inside a section

    def add(self, section: Section, unit: Owner | None) -> None:
        position = bisect_right(self._starts, section.start)
        neighbours = self._placed[max(position - 1, 0) : position + 1]
        if any(other.start < section.end and section.start < other.end for other, _ in neighbours):
            raise InputError(
                f"{unit or 'a binary'}: section {section.name} overlaps another. "
                "Check an executable by itself; if it is alone, build it again."
            )
        self._starts.insert(position, section.start)
        self._placed.insert(position, _Placed(section, unit))

    def at(self, address: int) -> _Placed[Owner] | None:
        position = bisect_right(self._starts, address)
        if position and address < self._placed[position - 1].section.end:
            return self._placed[position - 1]
        return None

    def after(self, address: int) -> Section | None:
        position = bisect_right(self._starts, address)
        return self._placed[position].section if position < len(self._placed) else None

    def sections_of(self, group: int) -> list[Section]:
        return [placed.section for placed in self._placed if placed.section.group == group]

    def nearest(self, address: int) -> Section | None:
        """The section that holds an address, or that lies within a page of it."""
        position = bisect_right(self._starts, address)
        around = [placed.section for placed in self._placed[max(position - 1, 0) : position + 1]]
        distances = [max(section.start - address, address - section.end + 1, 0) for section in around]
        return around[distances.index(min(distances))] if around and min(distances) <= PAGE else None

    def _take_outside(self) -> int:
        """With objects they go downwards from the code, so that a short call reaches them."""
        address = self._outside.take(1)
        return _IMPORTS.start + _IMPORTS.stop - 2 * PAGE - address if address in _IMPORTS else address

    def import_address(self, imported: Import) -> int:
        if imported not in self._addresses:
            self._addresses[imported] = address = self._take_outside()
            self.imports[address] = imported
        return self._addresses[imported]

    def ifunc_address(self, ifunc: Ifunc) -> int:
        """Aliases share their resolver, and so their address."""
        if ifunc.resolver not in self._addresses:
            self._addresses[ifunc.resolver] = address = self._take_outside()
            self.ifuncs[address] = ifunc
        return self._addresses[ifunc.resolver]

    def slot(self, *words: tuple[int, ...]) -> int:
        """The address of an entry in the objects' global offset table. Each word is as `word_patch` takes it."""
        if words not in self._slots:
            self._slots[words] = start = self.got.take(8 * len(words), 8)
            filled = [word_patch(start + 8 * i, *word) for i, word in enumerate(words)]

            def patches(low: int, high: int) -> Sequence[Patch]:
                return [patch for patch in filled if patch.start < high and low < patch.end]

            table = Section(".got", start, filled[-1].end, alignment=8, group=GOT, role="addresses", patches=patches)
            self.add(table, None)
        return self._slots[words]
