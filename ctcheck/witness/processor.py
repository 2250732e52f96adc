"""What a witness needs of a real or emulated processor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctcheck.execute.memory import PAGE, StopError
from ctcheck.isa.riscv.decoding import REGISTERS_BY_NAME


class UnavailableError(Exception):
    """This processor cannot be used for this program."""


class Facts(NamedTuple):
    """`trap` is an instruction that faults without moving the program counter. `flags` gives each one's bit.

    After an instruction, the processor may step over up to `skipped_bytes` that the interpreter jumps over.
    """

    trap: bytes
    general: tuple[str, ...]
    flags: dict[str, int]
    vectors: tuple[str, ...]
    status: int = 0  # its other bits
    code_mark: int = 0
    skipped_bytes: int = 0


_RISCV = Facts(trap=bytes(2), general=tuple(REGISTERS_BY_NAME.values()), flags={}, vectors=())
_THUMB = Facts(
    trap=b"\0\xde",  # udf #0
    general=(*(f"r{n}" for n in range(13)), "sp", "lr", *(f"s{n}" for n in range(32))),
    flags={"vf": 28, "cf": 29, "zf": 30, "nf": 31, **{f"ge{n}": 16 + n for n in range(4)}},
    vectors=(),
    status=0x33,  # Thumb, in the mode in which Unicorn starts
    code_mark=1,
    skipped_bytes=16,
)
FACTS = {  # the general registers are in the order of Linux's signal frame
    "x86_64": Facts(
        trap=b"\xf4",  # hlt
        general=(*(f"r{n}" for n in range(8, 16)), "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp"),
        flags={"cf": 0, "pf": 2, "zf": 6, "sf": 7, "of": 11},
        vectors=tuple(f"zmm{n}" for n in range(16)),
    ),
    "aarch64": Facts(
        trap=bytes(4),  # udf #0
        general=(*(f"x{n}" for n in range(31)), "sp"),
        flags={"vf": 28, "cf": 29, "zf": 30, "nf": 31},
        vectors=tuple(f"v{n}" for n in range(32)),
    ),
    "thumb": _THUMB,
    "thumbv7m": _THUMB,
    "riscv32": _RISCV,
    "riscv64": _RISCV,
}


class Program(NamedTuple):
    """Bytes by address, where to hand control back, and about how many instructions the whole run takes."""

    arch: str
    data: dict[int, bytes]
    code: dict[int, bytes]
    mnemonics: set[str]
    stops: set[int]
    steps: int


class Processor(ABC):
    """Its methods raise StopError where the run cannot go on."""

    name: str
    vector_bytes = 16

    def __init__(self, program: Program) -> None:
        self.facts, self.stops = FACTS[program.arch], program.stops
        self._status, self._last_vectors = self.facts.status, [0] * len(self.facts.vectors)
        # Instructions that the interpreter did not run are left out, and traps stand in their place.
        self._code_pages = {page for address in (*program.code, *program.stops) for page in _pages(address, 15)}
        self._pages = {page: bytearray(self.facts.trap * (PAGE // len(self.facts.trap))) for page in self._code_pages}
        for address, content in (*program.data.items(), *program.code.items()):
            for page in _pages(address, len(content)):
                start, end = max(address, page), min(address + len(content), page + PAGE)
                held = self._pages.setdefault(page, bytearray(PAGE))
                held[start - page : end - page] = content[start - address : end - address]

    def regions(self) -> Iterator[tuple[int, bytes, bool]]:
        """Runs of pages: the address, the content, and whether they hold code."""
        start = None
        for page in sorted(self._pages):
            is_code, following = page in self._code_pages, page + PAGE
            start = page if start is None else start
            if following not in self._pages or (following in self._code_pages) != is_code:
                yield start, b"".join(self._pages[each] for each in range(start, following, PAGE)), is_code
                start = None

    def resume(self, registers: dict[str, int], address: int, following: int | None) -> int:
        """Run to the next stop, and update `registers`. From a stop, `following` is the instruction after it."""
        for name, bit in self.facts.flags.items():
            self._status = self._status & ~(1 << bit) | registers[name] << bit
        given = [*(registers[name] for name in self.facts.general), address, self._status]
        if (vectors := [registers[name] for name in self.facts.vectors]) != self._last_vectors:  # arguments
            if max(vectors) >> 8 * self.vector_bytes:
                raise StopError(f"{self.name} cannot be given so wide a vector")
            self._set_vectors(vectors)
        (*general, address, self._status), self._last_vectors = self._run(given, following)
        registers.update(zip(self.facts.general, general, strict=True))
        registers.update(zip(self.facts.vectors, self._last_vectors, strict=False))
        registers.update({name: self._status >> bit & 1 for name, bit in self.facts.flags.items()})
        if address not in self.stops and address != following:
            raise StopError(f"{self.name} cannot go on")
        return address

    def read(self, address: int, size: int) -> bytes:
        self._require_mapped(address, size)
        return self._read(address, size)

    def write(self, address: int, content: bytes) -> None:
        self._require_mapped(address, len(content))
        self._write(address, content)

    def _require_mapped(self, address: int, size: int) -> None:
        if not all(page in self._pages for page in _pages(address, size)):
            raise StopError("it reaches memory that the interpreter did not")

    @abstractmethod
    def _run(self, words: list[int], following: int | None) -> tuple[list[int], list[int]]:
        """The general registers, program counter and status word, before and after; then the vector registers."""

    @abstractmethod
    def _set_vectors(self, vectors: list[int]) -> None: ...

    @abstractmethod
    def _read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def _write(self, address: int, content: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


Opener = Callable[[Program], Processor]


def _pages(address: int, size: int) -> range:
    return range(address & -PAGE, address + size, PAGE)
