"""The host's own processor, by way of stub.c, which seccomp confines to its pipes.

Code for the other architecture is not run here: qemu-user has no seccomp, and would pass its system calls on.
"""

import contextlib
import functools
import struct
import subprocess
import sys
from pathlib import Path

from ctcheck import toolchain
from ctcheck.errors import InputError
from ctcheck.execute.memory import StopError
from ctcheck.isa.machines import NAMES
from ctcheck.storage import cached
from ctcheck.witness.processor import Processor, Program, UnavailableError

_MAP_DATA, _MAP_CODE, _CONFINE, _READ, _WRITE, _RESUME, _SET_VECTORS = range(7)
_VECTOR_BYTES = 512


@functools.cache
def _command(arch: str) -> list[Path] | None:
    """None without the tools: a witness is worth having even where it cannot be run a second way."""
    try:
        return [_stub(arch, "cc")] if sys.platform == "linux" and toolchain.host_arch() == arch in NAMES else None
    except InputError:
        return None


def _stub(arch: str, compiler: str) -> Path:
    source = Path(__file__).with_name("stub.c")

    def build(entry: Path) -> None:
        toolchain.run(compiler, "-O2", "-fPIE", "-pie", source, "-o", entry / "stub")

    return cached("witness", [arch.encode(), source.read_bytes()], build) / "stub"


class Process(Processor):
    """A stop is a trap written over the instruction there."""

    name = "native"

    def __init__(self, program: Program) -> None:
        command = _command(program.arch)
        if command is None:
            raise UnavailableError
        super().__init__(program)
        self._code, self._words = program.code, struct.Struct(f"<{len(self.facts.general) + 2}Q")
        self.vector_bytes = _VECTOR_BYTES // len(self.facts.vectors)
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        try:
            self._status = self._report()[0][-1]
            self._load()
        except StopError as error:
            self.close()
            raise UnavailableError from error

    def _load(self) -> None:
        for address, content, is_code in self.regions():
            self._request(_MAP_CODE if is_code else _MAP_DATA, address, len(content))
            self._write(address, content)
        for address in self.stops:
            self._write(address, self.facts.trap)
        self._confine()

    def _confine(self) -> None:
        """Where the kernel refuses, the stub ends before it has run any of the code."""
        self._request(_CONFINE)

    def _run(self, words: list[int], following: int | None) -> tuple[list[int], list[int]]:
        """To leave a stop, lift its trap for one instruction."""
        address = words[-2]
        if following is not None:
            displaced = self.read(following, len(self.facts.trap))
            self._write(following, self.facts.trap)
            self._write(address, self._code[address][: len(displaced)])
        self._request(_RESUME, payload=self._words.pack(*words))
        report = self._report()
        if following is not None:
            self._write(following, displaced)
            self._write(address, self.facts.trap)
        return report

    def _report(self) -> tuple[list[int], list[int]]:
        words, size = list(self._words.unpack(self._receive(self._words.size))), self.vector_bytes
        vectors = self._receive(_VECTOR_BYTES)
        return words, [int.from_bytes(vectors[at : at + size], "little") for at in range(0, _VECTOR_BYTES, size)]

    def _set_vectors(self, vectors: list[int]) -> None:
        self._request(_SET_VECTORS, payload=b"".join(each.to_bytes(self.vector_bytes, "little") for each in vectors))

    def _read(self, address: int, size: int) -> bytes:
        self._request(_READ, address, size)
        return self._receive(size)

    def _write(self, address: int, content: bytes) -> None:
        self._request(_WRITE, address, len(content), content)

    def _request(self, kind: int, address: int = 0, size: int = 0, payload: bytes = b"") -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(struct.pack("<3Q", kind, address, size) + payload)
            self._process.stdin.flush()
        except BrokenPipeError as error:
            raise StopError("the process has ended") from error

    def _receive(self, size: int) -> bytes:
        assert self._process.stdout
        content: bytes = self._process.stdout.read(size)
        if len(content) < size:
            raise StopError("the process has ended")
        return content

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
