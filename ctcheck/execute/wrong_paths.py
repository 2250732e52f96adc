"""What a concrete run needs to go on after a mispredicted branch."""

import hashlib

from ctcheck.execute.memory import PAGE, Memory, StopError

_UPPER_HALF = (1 << 64) - (1 << 55)
_LONGEST_ACCESS = 1 << 14
_MOST_STORES = 1 << 14  # one instruction may repeat without end


class TransientMemory(Memory):
    """It keeps its stores to itself, and no access faults.

    The null page and the upper half give zeros, unless words are narrow. Any other byte that is in no buffer, stack or
    section is a secret that follows from the `seed`.
    """

    def __init__(self, own: Memory, seed: int, word_bytes: int) -> None:
        self._own, self._seed, self._has_voids = own, seed, word_bytes == 8
        self._stored: dict[int, int] = {}
        self._stores_left = _MOST_STORES

    def allocate(self, size: int, content: bytes = b"", alignment: int = 16) -> int:
        return self._own.allocate(size, content, alignment)

    def allocation_at(self, address: int) -> int:
        return self._own.allocation_at(address)

    def size_of(self, allocation: int) -> int:
        return self._own.size_of(allocation)

    def load(self, address: int, size: int) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def store(self, address: int, size: int, value: int) -> None:
        self.write(address, value.to_bytes(size, "little"))

    def read(self, address: int, size: int) -> bytes:
        places, content = self._places(address, size), bytearray()
        while len(content) < size:
            content += self._as_it_was(places[len(content)], size - len(content))
        if self._stored.keys().isdisjoint(places):
            return bytes(content)
        return bytes(map(self._stored.get, places, content))

    def write(self, address: int, content: bytes, force: bool = False) -> None:
        self._stores_left -= 1
        if self._stores_left < 0:
            raise StopError("it stores too much")
        if not self.is_void(address):
            self._stored.update(zip(self._places(address, len(content)), content, strict=True))

    def is_void(self, address: int) -> bool:
        return self._has_voids and not PAGE <= address < _UPPER_HALF

    def is_mapped(self, address: int) -> bool:
        try:
            return bool(self._own.piece_at(address))
        except StopError:
            return False

    def _places(self, address: int, size: int) -> range:
        if size > _LONGEST_ACCESS:
            raise StopError(f"it touches {size} bytes at once")
        return range(address, address + size)

    def _as_it_was(self, address: int, most: int) -> bytes:
        if self.is_void(address):
            return bytes(1)
        if not self.is_mapped(address):
            return hashlib.blake2s(b"%d %d" % (self._seed, address), digest_size=1).digest()
        piece = self._own.piece_at(address)
        return bytes(piece.data[address - piece.start : address - piece.start + most])
