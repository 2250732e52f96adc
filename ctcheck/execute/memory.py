"""An address space whose pages are filled when they are first touched."""

import struct
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from ctcheck.binary.image import Image

PAGE = 4096
_FIRST_ALLOCATION = 0x7000_0000_0000
_SLOT = 1 << 33  # each allocation has one to itself, so a stray access finds no neighbour
_NARROW_ALLOCATIONS, _NARROW_GAP = range(0x8000_0000, 0xE000_0000), 1 << 17  # with 32-bit addresses
_LARGEST_ACCESS = 1 << 28
# Loads and stores are half the time of a run, and these are the quickest ways to do them.
_WORD = struct.Struct("<Q")
_read_word, _write_word, _from_bytes = _WORD.unpack_from, _WORD.pack_into, int.from_bytes


class StopError(Exception):
    """The run cannot go on. The argument says why."""


class Piece(NamedTuple):
    """Bytes within one page."""

    start: int
    end: int
    data: bytearray
    writable: bool


_NOTHING = Piece(0, 0, bytearray(), False)


class Memory:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.is_null: Callable[[int], bool] | None = None  # of a weak import
        self._starts: list[int] = []
        self._allocations: dict[int, tuple[int, bytes]] = {}  # the size, and the bytes before the zeros
        self.pieces: dict[int, list[Piece]] = defaultdict(list)
        self._recent: dict[int, tuple[int, int, bytearray, bool]] = {}  # by page; a plain tuple unpacks sooner

    def allocate(self, size: int, content: bytes = b"", alignment: int = 16) -> int:
        if size > _SLOT // 2:
            raise StopError(f"it asks for {size} bytes of memory")
        start = self.place(size, alignment)
        insort(self._starts, start)
        self._allocations[start] = size, content
        return start

    def place(self, size: int, alignment: int) -> int:
        """Where the next allocation goes."""
        if self._image.word_bytes == 8:
            return _FIRST_ALLOCATION + len(self._starts) * _SLOT
        end = self._starts[-1] + self.size_of(self._starts[-1]) if self._starts else 0
        start = max(end + 2 * _NARROW_GAP & -_NARROW_GAP, _NARROW_ALLOCATIONS.start)
        while section := self._image.section_within(start - _NARROW_GAP, start + size + _NARROW_GAP):
            start = section.end + 2 * _NARROW_GAP & -_NARROW_GAP
        if start + size not in _NARROW_ALLOCATIONS:
            raise StopError(f"it asks for {size} bytes of memory")
        return start

    def allocation_at(self, address: int) -> int:
        """The start of the last allocation at or before an address, or 0."""
        position = bisect_right(self._starts, address)
        return self._starts[position - 1] if position else 0

    def size_of(self, allocation: int) -> int:
        """0 for an address at which none starts."""
        return self._allocations.get(allocation, (0, b""))[0]

    def load(self, address: int, size: int) -> int:
        start, end, data, _ = self._recent.get(address >> 12, _NOTHING)
        if start <= address <= end - size:
            at = address - start
            value: int = _read_word(data, at)[0] if size == 8 else _from_bytes(data[at : at + size], "little")
            return value
        return int.from_bytes(self.read(address, size), "little")

    def store(self, address: int, size: int, value: int) -> None:
        start, end, data, writable = self._recent.get(address >> 12, _NOTHING)
        if not (writable and start <= address <= end - size):
            self.write(address, value.to_bytes(size, "little"))
        elif size == 8:
            _write_word(data, address - start, value)
        else:
            data[address - start : address - start + size] = value.to_bytes(size, "little")

    def read(self, address: int, size: int) -> bytes:
        return b"".join(piece.data[part] for piece, part in self._parts(address, size))

    def write(self, address: int, content: bytes, force: bool = False) -> None:
        """`force` reaches read-only memory too."""
        rest = memoryview(content)
        for piece, part in self._parts(address, len(content)):
            if not (piece.writable or force):
                raise StopError("it writes to read-only memory")
            piece.data[part], rest = rest[: part.stop - part.start], rest[part.stop - part.start :]

    def _parts(self, address: int, size: int) -> list[tuple[Piece, slice]]:
        if size > _LARGEST_ACCESS:
            raise StopError(f"it touches {size} bytes at once")
        parts, end = [], address + size
        while address < end:
            piece = self.piece_at(address)
            parts.append((piece, slice(address - piece.start, min(end, piece.end) - piece.start)))
            address = piece.end
        return parts

    def piece_at(self, address: int) -> Piece:
        pieces = self.pieces[address >> 12]
        piece = next((known for known in pieces if known.start <= address < known.end), None)
        if piece is None:
            piece = self._first_touch(address)
            pieces.append(piece)
        self._recent[address >> 12] = (*piece,)
        return piece

    def _first_touch(self, address: int) -> Piece:
        base = self.allocation_at(address)
        if address - base < self.size_of(base):
            size, content = self._allocations[base]
            return _piece(address, base, base + size, True, lambda at, count: content[at - base : at - base + count])
        image = self._image
        if section := image.section_at(address):
            piece = _piece(address, section.start, section.end, section.writable, section.read)
            for patch in section.patches(piece.start, piece.end) if self.is_null else ():
                if self.is_null and self.is_null(patch.group) and piece.start <= patch.start <= piece.end - 8:
                    _write_word(piece.data, patch.start - piece.start, 0)
            if section.understood(piece.start, piece.end - piece.start):
                return piece
            if section.understood(address, 1):
                return _piece(address, address, address + 1, section.writable, section.read)
            if (symbol := image.symbol_at(address)) and symbol.name.startswith("__stack_chk_guard"):  # a copy of it
                return _piece(address, address & -8, (address & -8) + 8, False, lambda at, count: b"")
            raise StopError("it reads bytes whose relocation is not understood")
        if 0 <= address - image.thread_pointer < 64:  # the thread's own address, and the stack guard
            own = image.thread_pointer.to_bytes(8, "little")
            return _piece(address, image.thread_pointer, image.thread_pointer + 64, False, lambda at, count: own)
        imported = image.import_at(address & -8)
        if imported and imported.name in ("__stack_chk_guard", "__security_cookie"):
            return _piece(address, address & -8, (address & -8) + 8, False, lambda at, count: b"")
        raise StopError(f"it reaches {address:#x}, which is in no buffer, stack or section")


def _piece(address: int, start: int, end: int, writable: bool, read: Callable[[int, int], bytes]) -> Piece:
    start, end = max(start, address & -PAGE), min(end, (address & -PAGE) + PAGE)
    return Piece(start, end, bytearray(read(start, end - start).ljust(end - start, b"\0")), writable)
