"""A concrete machine as the host of the C library's functions in a new process."""

from typing import Any

from ctcheck.execute.memory import StopError
from ctcheck.isa.building import ones
from ctcheck.platform import process

Machine = Any  # the one in `machine.py`, which imports this


class Host:
    """`bytes_read` is what the time of a function depends on."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self.word, self.bytes_read = machine, int(machine.arch.word_bytes), 0
        self.keys = machine.memory.allocate(self.word * (1 + process.MOST_KEYS))

    def call(self, function: process.Function, arguments: list[int]) -> tuple[int, int]:
        self.bytes_read = 0
        try:
            return function.run(self, *arguments), self.bytes_read
        except process.UnknownError:
            raise StopError("it uses the C library in a way that has no model") from None

    def number(self, value: int) -> int:
        return value

    def text(self, pointer: int, most: int | None = None) -> bytes:
        content = bytearray()
        while len(content) != most and (byte := self.read(pointer + len(content), 1)) != b"\0":
            content += byte
        return bytes(content)

    def read(self, pointer: int, size: int) -> bytes:
        self.bytes_read += size
        return bytes(self._machine.memory.read(pointer, size))

    def write(self, pointer: int, content: bytes) -> None:
        self._machine.memory.write(pointer, content)

    def load(self, pointer: int) -> int:
        return int(self._machine.memory.load(pointer, self.word))

    def store(self, pointer: int, value: int) -> None:
        self._machine.memory.store(pointer, self.word, value & ones(8 * self.word))

    def plus(self, pointer: int, distance: int) -> int:
        return pointer + distance

    def allocate(self, size: int, alignment: int) -> int:
        return int(self._machine.memory.allocate(size, alignment=alignment))

    def set_errno(self, number: int) -> None:
        self._machine.memory.store(self._machine.errno, 4, number)

    def anything(self) -> int:
        return 0

    def fill_with_anything(self, pointer: int, size: int) -> None:
        self.write(pointer, bytes(size))

    def require_public(self, pointer: int, size: int) -> None:
        self.read(pointer, size)

    def has_new_environment(self) -> bool:
        return False  # a run that sets `environ` stops there

    def with_sign_of(self, difference: int) -> int:
        return difference
