"""The Unicorn emulator as a processor."""

import contextlib

import unicorn
from unicorn import arm64_const, arm_const, riscv_const, x86_const

from ctcheck.witness.processor import FACTS, Processor, Program, UnavailableError

_TRANSLATION_BYTES = 1 << 25
_NOWHERE = 0xFFFF_FFF0  # the emulator needs an address to run until, and firmware may have code at 0


def emulator_for(arch: str) -> tuple[unicorn.Uc, list[int], list[int]]:
    """With its numbers for the general registers, the program counter and the status word, and for the vectors."""
    general = FACTS[arch].general
    if arch == "x86_64":
        emulator = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
        emulator.ctl_set_cpu_model(x86_const.UC_CPU_X86_ICELAKE_SERVER)
        words = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in (*general, "rip", "eflags")]
        return emulator, words, [x86_const.UC_X86_REG_XMM0 + n for n in range(16)]
    if arch == "aarch64":
        emulator = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        emulator.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
        words = [getattr(arm64_const, f"UC_ARM64_REG_{name.upper()}") for name in (*general, "pc", "nzcv")]
        return emulator, words, [arm64_const.UC_ARM64_REG_Q0 + n for n in range(32)]
    if arch.startswith("thumb"):
        emulator = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        emulator.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M33)
        words = [getattr(arm_const, f"UC_ARM_REG_{name.upper()}") for name in (*general, "pc", "cpsr")]
        return emulator, words, []
    emulator = unicorn.Uc(unicorn.UC_ARCH_RISCV, getattr(unicorn, f"UC_MODE_{arch.upper()}"))
    return emulator, [getattr(riscv_const, f"UC_RISCV_REG_{name.upper()}") for name in (*general, "pc", "zero")], []


class Unicorn(Processor):
    name = "unicorn"

    def __init__(self, program: Program) -> None:
        # Unicorn lacks AVX2, and takes some AVX instructions for their SSE forms without complaint.
        if program.arch == "x86_64" and any(mnemonic.startswith("v") for mnemonic in program.mnemonics):
            raise UnavailableError
        super().__init__(program)
        self._emulator, self._words, self._vectors = emulator_for(program.arch)
        self._emulator.ctl_set_tcg_buffer_size(_TRANSLATION_BYTES)
        self._emulator.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        for address, content, _ in self.regions():
            self._emulator.mem_map(address, len(content))
            self._emulator.mem_write(address, content)
        self._hooks = [self._emulator.hook_add(unicorn.UC_HOOK_CODE, self._at_stop, begin=a, end=a) for a in self.stops]
        self._steps, self._leaving = program.steps, False

    def _at_stop(self, emulator: unicorn.Uc, address: int, size: int, unused: object) -> None:
        if not self._leaving:
            emulator.emu_stop()
        self._leaving = False

    def _run(self, words: list[int], following: int | None) -> tuple[list[int], list[int]]:
        self._emulator.reg_write_batch(list(zip(self._words, words, strict=True)))
        self._leaving = following is not None
        with contextlib.suppress(unicorn.UcError):  # the program counter tells whether it came to a stop
            self._emulator.emu_start(words[-2] + self.facts.code_mark, _NOWHERE, count=2 * self._steps + 1000)
        vectors = self._emulator.reg_read_batch(self._vectors) if self._vectors else ()
        return list(self._emulator.reg_read_batch(self._words)), list(vectors)

    def _set_vectors(self, vectors: list[int]) -> None:
        self._emulator.reg_write_batch(list(zip(self._vectors, vectors, strict=True)))

    def _read(self, address: int, size: int) -> bytes:
        return bytes(self._emulator.mem_read(address, size))

    def _write(self, address: int, content: bytes) -> None:
        self._emulator.mem_write(address, content)

    def close(self) -> None:
        """Each hook refers back to the emulator, which would keep its memory until Python next collects cycles."""
        for hook in self._hooks:
            self._emulator.hook_del(hook)
