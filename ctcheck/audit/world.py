"""What the audit varies around a call, since a proof covers all of it: numbers, addresses, flags and failures."""

from random import Random
from typing import NamedTuple

from ctcheck.audit.pairs import Pair
from ctcheck.binary.image import Image
from ctcheck.contract.model import Contract
from ctcheck.execute.memory import PAGE, Memory
from ctcheck.platform.library import FUNCTIONS

_LENGTHS = (0, 1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 127, 128, 129, 200, 256, 257, 520, 1100)
_EDGES = (2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1)
_LOW = range(0x2000, 0x20_0000)  # below any program, where a static variable of another might lie
_NEAR = range(0x5500_0000_0000, 0x5500_4000_0000)
_NARROW_NEAR = range(0x0100_0000, 0x0A00_0000)


class Access(NamedTuple):
    address: int
    size: int
    writes: bool
    value: int = 0


class WatchedMemory(Memory):
    """It lists each access. Two with one seed place their buffers alike: low, close together or far apart."""

    def __init__(self, image: Image, seed: str) -> None:
        super().__init__(image)
        self.accesses: list[Access] = []
        self._random = Random(seed)
        near = _NEAR if image.word_bytes == 8 else _NARROW_NEAR
        self._room = self._random.choice((_LOW if not image.is_go else near, near, range(0)))
        self._taken: list[range] = []

    def place(self, size: int, alignment: int) -> int:
        for _ in range(8 if size < len(self._room) // 16 else 0):
            start = self._random.randrange(self._room.start + alignment, self._room.stop - size) & -alignment
            is_taken = any(start - PAGE < other.stop and other.start < start + size + PAGE for other in self._taken)
            if not (is_taken or self._image.section_within(start - PAGE, start + size + PAGE)):
                self._taken.append(range(start, start + size))
                return start
        return super().place(size, alignment)

    def load(self, address: int, size: int) -> int:
        position, value = len(self.accesses), super().load(address, size)
        self.accesses.insert(position, Access(address, size, False, value))
        return value

    def store(self, address: int, size: int, value: int) -> None:
        self.accesses.append(Access(address, size, True))
        super().store(address, size, value)

    def read(self, address: int, size: int) -> bytes:
        self.accesses.append(Access(address, size, False))
        return super().read(address, size)

    def write(self, address: int, content: bytes, force: bool = False) -> None:
        self.accesses.append(Access(address, len(content), True))
        super().write(address, content, force)


def public_numbers(contract: Contract, random: Random) -> dict[str, int]:
    numbers = {}
    for scalar in (each for each in contract.scalars if not each.secret):
        large = () if scalar.name in contract.lengths else (random.choice(_EDGES), random.getrandbits(64))
        number = random.choice((random.choice(_LENGTHS), random.randrange(70), *large))
        numbers[scalar.name] = number % (scalar.maximum + 1)
    return numbers


def set_flags(pair: Pair, random: Random) -> None:
    """The variables that the code dispatches on get other bits."""
    for address in sorted(pair.log.flags - pair.log.pointers.keys()):
        if not pair.target.settings.pins:
            pair.write(address, random.choice((bytes(8), b"\xff" * 8, b"\1\0\0\0" * 2, random.randbytes(8))))


def fails(function: str, random: Random) -> int | None:
    """The result with which this call to the C library is to fail, if it is to."""
    failure = FUNCTIONS[function].failure if function in FUNCTIONS else None
    return random.choice(failure) if failure and random.random() < 0.15 else None
