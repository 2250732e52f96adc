"""What the processor answers when code asks about it: `cpuid`, `xgetbv`, `mrs` and the kernel's capability words."""

from dataclasses import dataclass

QUESTIONS = ("cpuid", "xgetbv", "rdrand", "rdseed", "mrs")


def _bits(*numbers: int) -> int:
    return sum(1 << number for number in numbers)


_FEATURES = {
    # SSE3, PCLMULQDQ, SSSE3, FMA, SSE4.1, SSE4.2, MOVBE, POPCNT, AES, XSAVE, OSXSAVE, AVX and RDRAND
    (1, "rcx"): _bits(0, 1, 9, 12, 19, 20, 22, 23, 25, 26, 27, 28, 30),
    (1, "rdx"): _bits(0, 4, 8, 15, 23, 24, 25, 26),  # x87, RDTSC, CMPXCHG8B, CMOV, MMX, FXSR, SSE and SSE2
    (7, "rbx"): _bits(3, 5, 8, 18, 19, 29),  # BMI1, AVX2, BMI2, RDSEED, ADX and SHA
    (0x80000000, "rax"): 0x80000001,
    (0x80000001, "rcx"): _bits(0, 5),  # LAHF and LZCNT
}
AVX512 = {"avx512f": 16, "avx512dq": 17, "avx512ifma": 21, "avx512cd": 28, "avx512bw": 30, "avx512vl": 31}
"""The parts of AVX-512 that are in EBX of leaf 7, with their bits."""
_NAMED = {
    (1, "rcx"): {"pclmulqdq": 1, "fma": 12, "movbe": 22, "aes": 25, "avx": 28},
    (7, "rbx"): {"bmi1": 3, "avx2": 5, "bmi2": 8, "adx": 19, "sha_ni": 29, **AVX512},
    (7, "rcx"): {"avx512vbmi": 1, "avx512_vbmi2": 6, "gfni": 8, "vaes": 9, "vpclmulqdq": 10}
    | {"avx512_vnni": 11, "avx512_bitalg": 12, "avx512_vpopcntdq": 14},
}
"""The features in which modelled CPUs differ, named as in /proc/cpuinfo, with their bits."""
HARDWARE_CAPABILITIES = _bits(0, 1, 3, 4, 5, 6, 7, 8, 11)  # FP, NEON, AES, PMULL, SHA-1, SHA-2, CRC, atomics and MIDR


@dataclass(frozen=True)
class Identity:
    """A processor with the usual features but for those that it `lacks`, and with its `extensions`.

    By default it is of no known make.
    """

    vendor: str = ""
    family: int = 6
    model: int = 0
    implementer: int = 0
    part: int = 0
    extensions: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()

    def answer(self, mnemonic: str, operands: str, out: str, question: list[int]) -> int:
        if mnemonic == "cpuid":
            return self._cpuid(question[0], question[1], out)
        if mnemonic == "mrs":
            return self.implementer << 24 | 0xF << 16 | self.part << 4 if "midr" in operands.lower() else 0
        if mnemonic == "xgetbv":
            has_avx512 = not AVX512.keys().isdisjoint(self.extensions)
            saved = _bits(0, 1, 2, 5, 6, 7) if has_avx512 else _bits(0, 1, 2)  # x87, SSE, AVX, and AVX-512's three
            return saved if out == "rax" else 0
        return 1  # a random number is ready

    def _cpuid(self, leaf: int, subleaf: int, out: str) -> int:
        if leaf == 0:
            at = {"rbx": 0, "rdx": 4, "rcx": 8}.get(out)
            return 7 if at is None else int.from_bytes(self.vendor.encode()[at : at + 4], "little")
        if (leaf, out) == (1, "rax"):
            family = min(self.family, 15)
            return self.family - family << 20 | self.model >> 4 << 16 | family << 8 | (self.model & 15) << 4
        if leaf == 7 and subleaf:
            return 0
        named = _NAMED.get((leaf, out), {})
        added, removed = (_bits(*(named[name] for name in named.keys() & own)) for own in (self.extensions, self.lacks))
        return (_FEATURES.get((leaf, out), 0) | added) & ~removed
