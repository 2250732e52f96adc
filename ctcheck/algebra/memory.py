"""Memory whose bytes are terms. Every address is a known offset into one region, and is checked against its bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctcheck.algebra import terms
from ctcheck.algebra.lowering import gather, pointer
from ctcheck.algebra.terms import Value
from ctcheck.binary.image import Image
from ctcheck.isa.operations import mask

Byte = tuple[Value, int]  # a value, and the number of a byte in it
MAX_FRAME = 1 << 20
_THREAD_BLOCK = 64  # holds the stack protector's canary


class StopError(Exception):
    """Execution cannot go on. With `is_fault` the code is wrong, if it gets here; otherwise it is not understood."""

    def __init__(self, reason: str, is_fault: bool = False) -> None:
        super().__init__(reason)
        self.is_fault = is_fault


@dataclass(eq=False)
class Region:
    """The offsets from `start` up to `end` may be touched. A byte that was never written holds anything.

    A part of the binary has a `group`: the sections that lie at fixed distances from each other. Its offsets are
    addresses in the image, and any of them may be null.
    """

    name: str
    start: int
    end: int
    content: dict[int, Byte] = field(default_factory=dict)
    alignment: int = 1  # the address of offset 0 is `residue` modulo this
    residue: int = 0
    group: int | None = None
    floor: int | None = None  # the region is known to reach down to here, though not all of that may be touched
    written: set[int] = field(default_factory=set)  # the offsets to which the code has stored

    def holds(self, offset: int) -> bool:
        return (self.start if self.floor is None else self.floor) <= offset <= self.end

    def read(self, offset: int, size: int) -> list[Byte]:
        content = self.content
        for at in range(offset, offset + size):
            if at not in content:
                word = terms.fresh(f"{self.name}[{at & -8}]", 0, mask(64))
                for byte in range(8):
                    content.setdefault((at & -8) + byte, (word, byte))
        return [content[at] for at in range(offset, offset + size)]

    def write(self, offset: int, data: Sequence[Byte]) -> None:
        self.content.update(enumerate(data, offset))


def bytes_of(value: Value, size: int) -> list[Byte]:
    return [(value, byte) for byte in range(size)]


class Memory:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.stack = Region("the stack", 0, 0)
        self._outer_stacks: list[Region] = []
        self.goroutine = Region("the goroutine", 0, 0)
        self._groups: dict[int, Region] = {}
        self._addresses: dict[int, Value] = {}
        self._gathered: dict[tuple[Byte, ...], Value] = {}

    def address(self, address: int) -> Value:
        """A pointer into the binary. It cannot be moved into a section that the linker places by itself."""
        if address not in self._addresses:
            image = self._image
            is_apart = image.import_at(address) or image.ifunc_at(address) or address == image.thread_pointer
            section = None if is_apart else image.section_at(address) or image.section_near(address)
            self._addresses[address] = self.counted_from(section.group if section else address, address)
        return self._addresses[address]

    def counted_from(self, group: int, address: int) -> Value:
        """The address of a symbol in that group plus an addend, which may have led outside it."""
        return pointer(self._groups.setdefault(group, Region("the binary", 1, 0, group=group)), address)

    def move_frame(self, lowest: int) -> None:
        """What lies below the frame is lost, since a signal handler may overwrite it."""
        if lowest < -MAX_FRAME:
            raise StopError(f"its stack frame grows past {MAX_FRAME} bytes")
        for offset in range(self.stack.start, min(lowest, self.stack.end)):
            self.stack.content.pop(offset, None)
        self.stack.start = lowest

    def split_stack(self, offset: int, stack_pointer: int, alignment: int) -> Value:
        """The address at `offset` in the stack, rounded down to a multiple of `alignment`.

        How far it moves is not known, so it points into a new region. That takes over all that lies below the higher
        of the two offsets, and may be touched once the stack pointer has moved into it.
        """
        boundary = max(offset, stack_pointer)
        if boundary > self.stack.end:
            raise StopError("it aligns an address above its stack frame")
        self.move_frame(max(boundary, self.stack.start))
        self._outer_stacks.append(self.stack)
        self.stack = Region("the stack", boundary - offset, boundary - offset, alignment=alignment)
        return pointer(self.stack)

    def move_stack_pointer(self, value: Value, red_zone: int) -> None:
        """If it goes back to the stack as it was before a split, all that lies below the split is lost."""
        region, offset = value.data if terms.is_a(value, "pointer") else (None, 0)
        while region in self._outer_stacks:
            self.move_frame(self.stack.end)
            self.stack = self._outer_stacks.pop()
        if region is not self.stack or (self._outer_stacks and offset > self.stack.end):
            raise StopError("the stack pointer moves by an amount that is not a constant")
        self.move_frame(offset - red_zone)

    def resolve(self, address: Value) -> tuple[Region, int]:
        if isinstance(address, int) and self._is_fixed(address):
            address = self.address(address)
        if not terms.is_a(address, "pointer"):
            raise StopError("an address is not a fixed offset into an argument, the stack frame or a constant")
        region, offset = address.data
        if region.group is not None and self.address(offset) is not address:
            raise StopError("an address leaves its section, for a place that only the linker knows")
        return region, offset

    def _is_fixed(self, address: int) -> bool:
        """A plain number is an address only in an executable that is always loaded where it was linked."""
        image = self._image
        return image.fixed_addresses and bool(address) and image.locate(address, lines=False).address == address

    def load(self, address: Value, size: int) -> Value:
        data = tuple(self.read(address, size))
        value = self._gathered.get(data)
        if value is None:
            value = self._gathered[data] = gather(data)
        return value

    def read(self, address: Value, size: int) -> list[Byte]:
        region, offset = self.resolve(address)
        if region.group is not None:
            return self._read_static(region, offset, size)
        self._check(region, offset, size, "reads")
        return region.read(offset, size)

    def write(self, address: Value, data: Sequence[Byte]) -> None:
        region, offset = self._to_write(address, len(data))
        region.write(offset, data)

    def forget(self, address: Value, size: int) -> None:
        """Anything may have been written there."""
        region, offset = self._to_write(address, size)
        for at in region.content.keys() & range(offset, offset + size):
            del region.content[at]

    def _to_write(self, address: Value, size: int) -> tuple[Region, int]:
        region, offset = self.resolve(address)
        if region.group is not None or region is self.goroutine:
            raise StopError("it writes to a global variable, outside its buffers and its stack frame")
        self._check(region, offset, size, "writes")
        region.written.update(range(offset, offset + size))
        return region, offset

    def _check(self, region: Region, offset: int, size: int, verb: str) -> None:
        if region.start <= offset <= region.end - size:
            return
        if region is self.goroutine:
            raise StopError("it reads more of its goroutine than the limit of its stack")
        if region is self.stack:
            raise StopError(f"it {verb} outside its stack frame, at {offset:+} from the stack pointer on entry", True)
        raise StopError(f"it {verb} {region.name}[{offset}:{offset + size}], past its {region.end} bytes", True)

    def alignment_assumption(self, address: Value, size: int) -> str | None:
        """What the caller must see to, if `address` is to be a multiple of `size`."""
        region, offset = self.resolve(address)
        section = self._image.section_at(offset) if region.group is not None else None
        known = section.alignment if section else region.alignment
        if (region.residue + offset) % size == 0:
            if known >= size:
                return None
            if region.group is None and region is not self.stack:
                return f"{region.name} is aligned to {size} bytes"
        is_fault = (region.residue + offset) % min(known, size) != 0
        raise StopError(f"it needs an address that is a multiple of {size}, and this one may not be", is_fault)

    def _read_static(self, region: Region, address: int, size: int) -> list[Byte]:
        """A constant has the value in the file. A variable may hold anything."""
        image, section = self._image, self._image.section_at(address)
        if section is None or address + size > section.end:
            imported = image.import_at(address)
            is_canary = imported is not None and imported.name == "__stack_chk_guard" and size == 8
            if is_canary or 0 <= address - image.thread_pointer <= _THREAD_BLOCK - size:
                return region.read(address, size)
            raise StopError("it reads memory that is not in the binary")
        if section.writable or not section.understood(address, size):
            return region.read(address, size)
        if any(patch.origin == image.thread_pointer for patch in section.patches(address, address + size)):
            raise StopError("it reads where a thread-local variable lies, which only the linker knows")
        data: list[Byte] = [(byte, 0) for byte in section.read(address, size)]
        for start, end in section.addresses_in(address, size):
            if end - start != 8 or start < address or end > address + size:
                raise StopError("it reads part of an address")
            target = self.address(int.from_bytes(section.read(start, 8), "little"))
            data[start - address : end - address] = bytes_of(target, 8)
        return data
