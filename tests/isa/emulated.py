"""Processors for the architectures that no host has: Unicorn, and qemu-user for the instructions that it lacks."""

import signal
import struct
import subprocess
import tempfile

import unicorn

from ctcheck import toolchain
from ctcheck.isa.building import ones
from ctcheck.isa.machines import architecture
from ctcheck.storage import cached
from ctcheck.witness.processor import FACTS
from ctcheck.witness.unicorn import emulator_for
from tests.isa.processor import CODE_PAGE, INSTRUCTION, LINE, PAGE_FAULT, STRAY_WRITE, State

PAGE = 4096
_NOTHING = {"riscv32": b"\1\0", "riscv64": b"\1\0", "thumb": b"\0\xbf"}


class Emulated:
    """As a `Processor`, on Unicorn."""

    reserved = range(INSTRUCTION, INSTRUCTION + LINE)

    def __init__(self, name):
        self.arch, self._facts = architecture(name), FACTS[name]
        self.widths = dict(self.arch.registers)
        self.widths[self.arch.thread_pointer] *= self.arch.thread_pointer in self._facts.general
        self._emulator, self._numbers, _ = emulator_for(name)
        self._emulator.ctl_set_tcg_buffer_size(1 << 25)
        self._emulator.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self._emulator.mem_map(CODE_PAGE.start, PAGE)
        self._emulator.mem_write(CODE_PAGE.start, _NOTHING[name] * (PAGE // 2))

    def can_judge(self, instruction):
        return True

    def run(self, cases):
        return [self._run(*case) for case in cases]

    def _run(self, encoding, before):
        emulator, facts = self._emulator, self._facts
        pages = {at & -PAGE for at in before.memory if at not in CODE_PAGE}
        for page in pages:
            emulator.mem_map(page, PAGE)
        for at, line in before.memory.items():
            emulator.mem_write(at, line)
        emulator.mem_write(INSTRUCTION, encoding + _NOTHING[self.arch.name] * 8)
        emulator.ctl_remove_cache(INSTRUCTION, INSTRUCTION + 32)
        status = facts.status | sum(before.registers[flag] << bit for flag, bit in facts.flags.items())
        values = [*(before.registers[name] & ones(self.widths[name]) for name in facts.general), INSTRUCTION, status]
        emulator.reg_write_batch(list(zip(self._numbers, values, strict=True)))
        stop = self._step(encoding)
        *general, pc, status = emulator.reg_read_batch(self._numbers)
        registers = before.registers | dict(zip(facts.general, general, strict=True))
        registers |= {flag: status >> bit & 1 for flag, bit in facts.flags.items()}
        memory = {at: bytes(emulator.mem_read(at, LINE)) for at in before.memory}
        for at in memory:
            emulator.mem_write(at, _NOTHING[self.arch.name] * (LINE // 2) if at in CODE_PAGE else bytes(LINE))
        for page in pages:
            stop = STRAY_WRITE if any(emulator.mem_read(page, PAGE)) else stop
            emulator.mem_unmap(page, PAGE)
        return State(registers, memory, INSTRUCTION if stop not in (0, STRAY_WRITE) else pc, stop)

    def _step(self, encoding):
        """Runs until control leaves the encoding, and says what stopped it if that was anything else."""
        inside = range(INSTRUCTION, INSTRUCTION + len(encoding))
        hook = self._emulator.hook_add(unicorn.UC_HOOK_CODE, lambda uc, at, *_: at in inside or uc.emu_stop())
        try:
            self._emulator.emu_start(INSTRUCTION + self.arch.code_mark, 0, count=8)
        except unicorn.UcError as error:
            if error.errno in (unicorn.UC_ERR_READ_UNMAPPED, unicorn.UC_ERR_WRITE_UNMAPPED):
                return PAGE_FAULT
            if error.errno != unicorn.UC_ERR_FETCH_UNMAPPED:
                return signal.SIGBUS
        finally:
            self._emulator.hook_del(hook)
        return 0


# It reads the registers and an instruction, runs that, and writes the registers. One is kept in f0 meanwhile.
_RUNNER = """
.option norvc
.macro each operation
    .irp n, {numbers}
    \\operation x\\n, (\\n - 1) * {word}(x1)
    .endr
.endm
.macro transfer call, file
    li a7, \\call; li a0, \\file; lla a1, record; li a2, 31 * {word} + 4; ecall
.endm
.section .code, "awx"
.globl _start
_start:
    transfer 63, 0
    beqz a0, done
    lla x1, record; lw t0, 31 * {word}(x1); lla t1, slot; sw t0, (t1); fence.i
    each l{size}; l{size} x1, (x1)
slot:
    nop
    fmv.{size}.x f0, x1; lla x1, record; each s{size}; fmv.x.{size} x2, f0; s{size} x2, (x1)
    transfer 64, 1
    j _start
done:
    li a7, 93; ecall
.bss
.balign 8
record: .zero 256
"""


class OnQemu(Emulated):
    """Only for instructions of RISC-V that work on registers alone."""

    def run(self, cases):
        name, word, names = self.arch.name, self.arch.word_bytes, self._facts.general
        record = struct.Struct(f"<31{'IQ'[word // 8]}4s")
        source = _RUNNER.format(numbers=", ".join(map(str, range(2, 32))), word=word, size="wd"[word // 8])

        def fill(entry):
            target = f"--target={name}-unknown-elf -march=rv{8 * word}gc -mno-relax -nostdlib -static".split()
            linker = f"--ld-path={toolchain.llvm_tool('ld.lld')}"
            toolchain.run(
                toolchain.llvm_tool("clang"), *target, linker, "-xassembler", "-", "-o", entry / "run", stdin=source
            )

        command = [toolchain.find(f"qemu-{name}", "qemu-user"), "-cpu", f"rv{8 * word},zba=true,zbb=true,zbkb=true"]
        given = b"".join(
            record.pack(*(state.registers[each] & ones(8 * word) for each in names), code) for code, state in cases
        )
        with tempfile.TemporaryFile() as file:  # a pipe might deliver a part of a record
            file.write(given)
            file.seek(0)
            runner = cached("register-runner", [name.encode(), source.encode()], fill) / "run"
            output = subprocess.run([*command, runner], stdin=file, stdout=subprocess.PIPE, check=True, timeout=600)
        after = record.iter_unpack(output.stdout)
        return [State(dict(zip(names, values, strict=False)), {}, INSTRUCTION + 4) for values in after]
