"""The distinct pieces of memory, and what each holds on entry.

Each region has its own stretch of one numbering of bytes: the byte at `offset` from its base is at `origin + offset`.
"""

import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ctcheck.binary.image import Image, Section
from ctcheck.binary.space import HIGHEST_NARROW
from ctcheck.contract.model import Buffer
from ctcheck.isa.ir import Architecture
from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, Plain, anything, between, bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import WORD, Atom, Linear, Number, base, fresh, plus, split_base, subtract
from ctcheck.taint.domains.values import Value, insert

PAGE_BITS = 8
PAGE = 1 << PAGE_BITS
WORDS = PAGE // 8
FARTHEST = 1 << 60
PUBLIC_WORD = anything(64)
SECRET_WORD = anything(64, True)
ANY_WORD = anything(64, True, True)
ABSENT = Bits(0, WORD, WORD, True)  # in a view of the stack: ask the stack itself
NULL_PAGE = 1 << 12
_LOWEST_STACK = 1 << 16
_LOW_RAM = 1 << 24  # variables below this may have the stack under them
_ADDRESS_BITS = 57  # no processor gives a program more
_LARGEST_NARROW = 1 << 28  # with 32 bits, a size whose sum with an address does not wrap
_LOW_ADDRESSES = (NULL_PAGE, 1 << 31)  # of what code names by a 32-bit constant
_REGION_BITS = 62
_WIDEST_ALIGNMENT = 16  # bits
_OUTSIDE_SIZE = 0x1000
_CANARY_OFFSET = 0x28
_CANARY_NAME = "__stack_chk_guard"

Page = list[Value]


class Region:
    """Bytes from `start` to `end` are certainly inside. A word starts as `filler`, unless `entry` knows better.

    The `near` pages are always kept word by word, and never as a part of a spread.
    """

    base: Linear
    size: Number = FARTHEST
    writable = True
    is_imported = False  # a variable that is defined elsewhere, and so has no known size
    floats = False  # a view whose distance from the stack follows a length

    def __init__(self, layout: "Layout", name: str, filler: Plain) -> None:
        self.name = name
        self.origin = (len(layout.regions) << _REGION_BITS) + (1 << _REGION_BITS - 1)
        self.start, self.end = self.origin - FARTHEST, self.origin + FARTHEST
        self.filler = filler
        self.near = range(0)
        self._filled: Page = [filler] * WORDS
        layout.regions.append(self)

    def entry(self, key: int) -> Page:
        """The page with that number, which nobody may change."""
        return self._filled


class Allocation(Region):
    """A buffer of the contract, or a block of the heap. `least` is the smallest that its size can be."""

    def __init__(self, layout: "Layout", name: str, size: Number, least: int, filler: Plain, alignment: int) -> None:
        super().__init__(layout, name, filler)
        self.base = base(self, alignment, 0, (layout.lowest, layout.highest), narrow=layout.is_narrow)
        self.size = size
        self.start, self.end = self.origin, self.origin + least
        self.near = range(self.origin >> PAGE_BITS, (self.origin >> PAGE_BITS) + tuning.NEAR_PAGES)


class HeapBlock(Allocation):
    """`site` says which call has made it. The word at `mark`, outside it, is secret if it may have been freed."""

    def __init__(self, layout: "Layout", site: object, size: Number, least: int, filler: Plain, alignment: int) -> None:
        super().__init__(layout, "a block of the heap", size, least, filler, alignment)
        self.site, self.mark = site, self.origin - 8
        self.near = range(self.near.start - 1, self.near.stop)
        self.may_be_freed = False  # on any path so far
        self.settled: dict[int, Page] = {}  # what it held before any other path could know of it

    def entry(self, key: int) -> Page:
        return self.settled.get(key, self._filled)


class Argument(Allocation):
    def __init__(self, layout: "Layout", buffer: Buffer, size: Number, least: int) -> None:
        filler = PUBLIC_WORD if buffer.role == "public" else SECRET_WORD
        super().__init__(layout, buffer.name, size, least, filler, buffer.alignment)
        self.base.terms[0][0].extent = size  # a block of the heap has none, since it may lie where a freed one did
        self.role = buffer.role
        self._content = buffer.content if buffer.role == "public" else None
        self._public, self._fixed = buffer.public_ranges, buffer.fixed
        self._pages: dict[int, Page] = {}

    def entry(self, key: int) -> Page:
        first = (key << PAGE_BITS) - self.origin
        if key not in self._pages:
            public = sum(_byte_mask(start - first, end - first) for start, end in disjoint(self._public))
            fixed, ones = (each >> 8 * first & mask(8 * PAGE) if first >= 0 else 0 for each in self._fixed)
            if self._content is not None:
                self._pages[key] = _words(self._content[max(first, 0) : max(first + PAGE, 0)])
            elif public or fixed:
                secret = 0 if self.role == "public" else ~public
                self._pages[key] = [
                    bits(ones >> at & WORD, ~fixed >> at & WORD, secret >> at) for at in range(0, 8 * PAGE, 64)
                ]
        return self._pages.get(key, self._filled)


def disjoint(ranges: Iterable[tuple[int, int]]) -> Iterable[tuple[int, int]]:
    reached = 0
    for start, end in sorted(ranges):
        yield max(start, reached), end
        reached = max(reached, end)


def _byte_mask(start: int, end: int) -> int:
    start, end = max(start, 0), min(end, PAGE)
    return mask(8 * (end - start)) << 8 * start if start < end else 0


def _words(content: bytes) -> Page:
    return list(struct.unpack(f"<{WORDS}Q", content.ljust(PAGE, b"\0")))


class Frames(Region):
    """The stack. Above its base lie arguments, and the contract may leave out any number of them.

    Each word of those starts as the one in `spare`, an object of its own, which shows that it has not been written.
    What a store without bounds may have put in any of them is kept as the spread of the region `left_out`.
    """

    def __init__(self, layout: "Layout", alignment: int, misalignment: int) -> None:
        super().__init__(layout, "the stack", PUBLIC_WORD)
        self.base = base(self, alignment, misalignment, layout.stack_addresses, narrow=layout.is_narrow)
        self.spare = self._filled
        self.left_out = Region(layout, "arguments that are left out", PUBLIC_WORD)

    def entry(self, key: int) -> Page:
        return self.spare if key >= self.origin >> PAGE_BITS else self._filled


class View(Region):
    """The stack as seen from a base that is no fixed distance from its own: a realigned frame, or one below `alloca`.

    It holds only what was written through it since those bytes were last written in any other way.
    """

    def __init__(self, layout: "Layout", view_base: Linear) -> None:
        super().__init__(layout, "the stack", ABSENT)
        self.base = view_base
        self.floats = not all(
            atom.kind == "base" or (atom.kind == "low" and atom.args[1] <= _WIDEST_ALIGNMENT)
            for atom, _ in view_base.terms
        )
        self.used: set[int] = set()
        self.gap: tuple[int, int] | None = None  # from the stack's base, where that is bounded on every path


class Window(Region):
    """What is known of the bytes around an address that is no fixed distance from the base of its region.

    It repeats what was stored or loaded there, and forgets each byte that a later store to `family` may have reached.
    The region's own description is kept as if there were no window, so each of the two is right by itself.
    """

    def __init__(self, layout: "Layout", family: Region, window_base: Linear) -> None:
        super().__init__(layout, family.name, ANY_WORD)
        self.base, self.family = window_base, family
        self.used: set[int] = set()


class Data(Region):
    """A section. Offsets are addresses in the image. A writable one holds what the file does only at the start."""

    def __init__(self, layout: "Layout", section: Section) -> None:
        self._is_secret = layout.is_data_secret and section.writable
        super().__init__(layout, section.name, anything(64, self._is_secret, pointer=True))
        self.base = layout.bias(section.group)
        self.section = section
        self.writable = section.writable
        self.start, self.end = self.origin + section.start, self.origin + section.end
        self._layout = layout
        self._pages: dict[int, Page] = {}

    def entry(self, key: int) -> Page:
        if key not in self._pages:
            self._pages[key] = self._filled.copy() if self._is_secret else self._read((key << PAGE_BITS) - self.origin)
        return self._pages[key]

    def _read(self, first: int) -> Page:
        section, layout, word = self.section, self._layout, self._layout.word
        start = min(max(first, section.start), first + PAGE)
        size = max(min(first + PAGE, section.end) - start, 0)
        content = (bytes(start - first) + section.read(start, size)).ljust(PAGE, b"\0")
        stored = {first + at: int.from_bytes(content[at : at + word], "little") for at in range(0, PAGE, word)}
        patches = [patch for patch in section.patches(start, start + size) if patch.is_address or patch.content is None]
        groups = {each.start: each.group for each in patches if each.is_address and each.end - each.start >= word}
        if section.group == layout.image.fixed_group and not layout.image.is_firmware:
            groups = {at: section.group for at in stored if layout.image.group_of(stored[at]) == section.group} | groups
        cells = _words(content)

        def put(at: int, size: int, value: Value) -> None:
            index = at - first >> 3
            cells[index] = value if size == 8 else insert(cells[index], value, 8 * (at & 7), 8 * size, Constraints())

        for patch in patches:  # what is not a whole pointer is not known
            for at in range(max(patch.start, first), min(patch.end, first + PAGE)):
                if patch.content is None or (
                    at < patch.start + word and not (patch.start in stored and patch.start in groups)
                ):
                    put(at, 1, anything(8, pointer=True))
        thread_pointer = layout.image.thread_pointer
        for at in (each.end - word for each in section.patches(start, start + size) if each.origin == thread_pointer):
            if at in stored:  # where the thread's variables lie is not known
                target = layout.address(thread_pointer + stored[at] & WORD)
                put(at, word, subtract(target, layout.address(thread_pointer)))
        unknown = layout.unknown_in(section, first, first + PAGE) if section.writable else []
        for at in stored:
            if any(each.start <= at <= each.stop - word for each in unknown):
                put(at, word, layout.variable(at, at in groups))
            elif at in groups:
                put(at, word, layout.pointer_to(stored[at], groups[at]))
        for each in unknown:  # the bytes of those that are not whole words
            inner = range(each.start + -each.start % word, each.stop - each.stop % word)
            for at in (at for at in each if at not in inner) if each != inner else ():
                put(at, 1, anything(8))
        return cells


class InImage(NamedTuple):
    """A pointer as an address in the image, and the group of sections that it was computed from."""

    group: int
    address: Number


class Layout:
    """Every region of one analysis. Each group of sections has a base of its own, since it may lie anywhere."""

    def __init__(self, image: Image, arch: Architecture) -> None:
        self.image = image
        self.word = arch.word_bytes
        self.is_narrow = self.word < 8
        self.highest = HIGHEST_NARROW if self.is_narrow else 1 << _ADDRESS_BITS
        self.largest_size = _LARGEST_NARROW if self.is_narrow else self.highest // 2
        # Firmware may have memory at any address. A buffer may lie in its flash, and the stack anywhere in its RAM.
        fixed = image.sections_from(image.fixed_group or 0) if image.is_firmware else []
        self.lowest = 1 if any(each.start < _LOWEST_STACK for each in fixed) else NULL_PAGE
        has_low_ram = any(each.writable and each.start < _LOW_RAM for each in fixed)
        self.stack_addresses = (1 if has_low_ram else _LOWEST_STACK, self.highest)
        self.regions: list[Region] = []
        self.is_data_secret = False  # in the sections that nothing has touched so far
        self.stack = Frames(self, arch.stack_alignment, arch.entry_misalignment)
        self.errno = Allocation(self, "errno", 4, 4, PUBLIC_WORD, 4)
        self.everywhere = Region(self, "any writable byte", 0)  # its spread is what stray stores have written
        # For wrong paths: one has a spread once that buffer may have been freed, or under None, once any block may.
        self.freed_marks: dict[Region | None, Region] = {}
        self._kept: dict[tuple[str, object], Allocation] = {}
        self.is_null: Callable[[int], bool] = lambda address: False  # of a weak import
        self.on_save_reached: Callable[[], None] = lambda: None
        # The parts of a range of writable data that may not hold what the file does.
        self.unknown_in: Callable[[Section, int, int], list[range]] = lambda section, start, end: [range(start, end)]
        self._biases: dict[tuple[int, bool], Linear] = {}
        self._groups: dict[Atom, tuple[int, int]] = {}  # each base's group, and its address in the image
        self._variables: dict[int, Linear] = {}
        self._members: dict[int, list[Data]] = {}
        self.canaries: set[Value] = set()
        self._data: dict[int, Data] = {}

    def region_of(self, key: int) -> Region:
        return self.regions[key >> _REGION_BITS - PAGE_BITS]

    def family_of(self, region: Region) -> Region:
        """The same for all descriptions of the same bytes."""
        return self.stack if isinstance(region, View) else region

    def bias(self, group: int, is_low: bool = False) -> Linear:
        """What is added to an address in the image to give the one in the process."""
        is_low &= not self.is_narrow
        if (group, is_low) not in self._biases:
            if group == self.image.fixed_group:
                start, root = 0, base(None, 1 << 63, 0, (0, 0))  # it marks a number as an address
            else:
                alignment = self.image.alignment_of(group)
                bounds = _LOW_ADDRESSES if is_low else (NULL_PAGE, self.highest)
                start, root = group, base(None, alignment, group % alignment, bounds, narrow=self.is_narrow)
            self._groups[root.terms[0][0]] = group, start
            bias = plus(root, -start)
            assert isinstance(bias, Linear)
            self._biases[group, is_low] = bias
        return self._biases[group, is_low]

    def address(self, address: int, group: int = 0, is_low: bool = False) -> Number:
        """With a group, the address may lie outside it, as it does with the 64 of `a[n - 64]` folded in."""
        return plus(self.bias(group or self.image.group_of(address), is_low), address)

    def any_address(self, address: int, mark: int) -> Linear:
        """Stands for any address of code that leaves room for the mark. A jump to it goes to `address`."""
        root = base(None, mark + 1, 0, (0, self.highest), narrow=self.is_narrow)
        self._groups[root.terms[0][0]] = address, address
        return root

    def in_image(self, pointer: Number) -> InImage | None:
        root, offset = split_base(pointer)
        if root not in self._groups:
            return None
        group, start = self._groups[root]
        return InImage(group, self.unwrapped(offset) if self.image.is_firmware and not start else plus(offset, start))

    def unwrapped(self, address: Number) -> Number:
        """The same 32 bits, with a constant that is not taken as negative merely because its top bit is set."""
        constant = address if isinstance(address, int) else address.constant
        return plus(address, self.highest - 1 - (self.highest - 1 - constant) % (1 << 32) - constant)

    def pointer_to(self, address: int, group: int) -> Number:
        """A weak import may be null."""
        imported, pointer = self.image.import_at(group), self.address(address, group)
        if imported and imported.weak and self.is_null(group):
            return address - group & WORD
        if imported and imported.weak:
            return fresh(anything(64, pointer=True), (0, 2 * self.highest), "choice", (address - group & WORD, pointer))
        return pointer

    def variable(self, address: int, is_pointer: bool = False) -> Linear:
        """The word that writable data holds there on entry."""
        if address not in self._variables:
            self._variables[address] = fresh(anything(8 * self.word, pointer=is_pointer), None, "global", (), address)
            self._variables[address].terms[0][0].is_narrow = self.is_narrow
        return self._variables[address]

    def kept_by_model(self, name: str, size: int, key: object = None) -> Allocation:
        """Memory in which a library keeps something between calls. It starts as zeros."""
        if (name, key) not in self._kept:
            self._kept[name, key] = Allocation(self, name, size, size, 0, self.word)
        return self._kept[name, key]

    def any_size(self) -> Linear:
        return fresh(between(0, self.largest_size), (0, self.largest_size))

    def data_from(self, group: int) -> list[Data]:
        """All that an index from an address in the group can reach."""
        if group not in self._members or group == self.image.thread_pointer:  # it grows as objects are opened
            starts = [section.start for section in self.image.sections_from(group)]
            is_outside = group == self.image.thread_pointer or self.image.import_at(group)
            self._members[group] = list(filter(None, map(self.data_at, [group, *starts] if is_outside else starts)))
        return self._members[group]

    def data_at(self, address: int) -> Data | None:
        """A variable that is imported, and the thread's control block, each count as a writable section."""
        section = self.image.section_at(address)
        if section is None:
            start = address & -_OUTSIDE_SIZE
            imported = self.image.import_at(start)
            if imported.marks_section if imported else start != self.image.thread_pointer:
                return None
            name = imported.name if imported else "the thread's control block"
            section = Section(name, start, start + _OUTSIDE_SIZE, alignment=1, group=start, writable=True)
        if section.start not in self._data:
            self._data[section.start] = data = Data(self, section)
            data.is_imported = bool(self.image.import_at(section.start))
            self._note_canary(section)
            if section.start == self.image.thread_pointer:
                data.entry(data.start >> PAGE_BITS)[0] = self.address(section.start, section.group)
        return self._data[section.start]

    def _note_canary(self, section: Section) -> None:
        if section.start == self.image.thread_pointer:
            addresses: tuple[int, ...] = (section.start + _CANARY_OFFSET,)
        else:
            is_there = section.name == _CANARY_NAME or (section.writable and self.image.defines(_CANARY_NAME))
            addresses = self.image.addresses_of(_CANARY_NAME) if is_there else ()
        self.canaries.update(self.variable(address) for address in addresses)
