"""Runs single instructions on the host's processor, or on qemu-user for the other architecture."""

import functools
import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ctcheck import toolchain
from ctcheck.isa.machines import architecture
from ctcheck.storage import cached

CODE_PAGE = range(0x80000000, 0x80001000)
INSTRUCTION = 0x80000800
MAPPABLE = range(0x40000000, 0x3F_0000_0000)  # above the runner's own image, and below qemu's mappings
LINE = 64
STRAY_WRITE, PAGE_FAULT = 1000, 1001  # given in place of a signal
_SLOT = 16
# What qemu 7.2 computes otherwise than a real x86-64 processor, or crashes on. Its floating point picks other NaNs.
_WRONG_IN_QEMU = (
    r"popfq|ad[co]x|idiv|blsi|vp?gather|(\w+ )?ret \d|rep stosw|vaes(enc|dec) |v?(h?(add|sub)|mul|div|fn?m\w+)[ps][sd]"
)


@dataclass
class State:
    """`memory` holds whole lines by address. `signal` says how the processor stopped."""

    registers: dict[str, int]
    memory: dict[int, bytes]
    pc: int = INSTRUCTION
    signal: int = 0


@dataclass(frozen=True)
class Layout:
    general: tuple[str, ...]  # as in the kernel's signal context, up to the program counter and the flags
    flag_bits: dict[str, int]
    vectors: tuple[str, ...]
    trap: bytes


def _layout(name):
    arch = architecture(name)
    if name == "x86_64":
        general = (*(f"r{n}" for n in range(8, 16)), "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp")
        vectors = (f"{stem}{n}" for stem, count in (("mm", 8), ("k", 8), ("zmm", 32)) for n in range(count))
        return Layout(general, {"cf": 0, "pf": 2, "zf": 6, "sf": 7, "of": 11}, tuple(vectors), b"\x06")
    flag_bits = {flag: 31 - "nzcv".index(flag[0]) for flag in arch.flags} | {"dit": 24}
    return Layout((*(f"x{n}" for n in range(31)), "sp"), flag_bits, tuple(f"v{n}" for n in range(32)), b"\0")


class Processor:
    reserved = CODE_PAGE  # where no operand may lie

    def __init__(self, name):
        self.arch = architecture(name)
        self._layout = layout = _layout(name)
        self._command = [*toolchain.emulator(name), _build_runner(name)]
        self.is_emulated_x86 = name == "x86_64" and len(self._command) > 1
        self._unmodelled = self.arch.registers.keys() & {"mxcsr"}
        self._sizes = [self.arch.registers[vector] // 8 for vector in layout.vectors]
        self._record = struct.Struct(f"<{_SLOT}sII{len(layout.general) + 3}Q" + "".join(f"{n}s" for n in self._sizes))
        widest = int.from_bytes(self._exchange(b""), "little")
        self.widths = {register: min(width, widest) for register, width in self.arch.registers.items()}
        self.widths |= dict.fromkeys(self._unmodelled, 0)
        if widest == 256:  # mask registers come with AVX-512
            self.widths |= {f"k{n}": 0 for n in range(8)}

    def can_judge(self, instruction):
        return not (self.is_emulated_x86 and re.match(_WRONG_IN_QEMU, instruction.text))

    def run(self, cases):
        """The state after each pair of an encoding and a state."""
        output = self._exchange(b"".join(self._pack(*case) for case in cases))
        results, at = [], 4
        for _ in cases:
            state, at = self._unpack(output, at)
            results.append(state)
        return results

    def _exchange(self, data):
        return subprocess.run(self._command, input=data, stdout=subprocess.PIPE, check=True, timeout=600).stdout

    def _pack(self, encoding, state):
        layout, registers = self._layout, state.registers
        record = self._record.pack(
            encoding.ljust(_SLOT, layout.trap),
            len(state.memory),
            0,
            *[registers[name] for name in layout.general],
            state.pc,
            sum(registers[flag] << bit for flag, bit in layout.flag_bits.items()),
            registers[self.arch.thread_pointer],
            *[registers[name].to_bytes(size, "little") for name, size in zip(layout.vectors, self._sizes, strict=True)],
        )
        return record + b"".join(at.to_bytes(8, "little") + line for at, line in sorted(state.memory.items()))

    def _unpack(self, output, at):
        layout, count = self._layout, len(self._layout.general)
        _, lines, signal, *fields = self._record.unpack_from(output, at)
        pc, flags, thread_pointer = fields[count : count + 3]
        registers = dict(zip(layout.general, fields, strict=False)) | dict.fromkeys(self._unmodelled, 0)
        registers[self.arch.thread_pointer] = thread_pointer
        registers |= {flag: flags >> bit & 1 for flag, bit in layout.flag_bits.items()}
        vectors = zip(layout.vectors, fields[count + 3 :], strict=True)
        registers |= {name: int.from_bytes(data, "little") for name, data in vectors}
        start = at + self._record.size
        end = start + lines * (8 + LINE)
        return State(registers, dict(struct.iter_unpack(f"<Q{LINE}s", output[start:end])), pc, signal), end


def _build_runner(name):
    source = Path(__file__).with_name("runner.c")

    def fill(entry):
        compiler = toolchain.find(f"{name}-linux-gnu-gcc", f"gcc-{name.replace('_', '-')}-linux-gnu")
        # The handler runs with the case's thread pointer, where no stack guard lies.
        toolchain.run(compiler, "-O1", "-static", "-fno-stack-protector", source, "-o", entry / "runner")

    return cached("instruction-runner", [name.encode(), source.read_bytes()], fill) / "runner"


processor = functools.cache(Processor)
