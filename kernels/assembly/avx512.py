"""x86-64 with AVX-512: 32 vector registers of 256 or 512 bits, and the mask registers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from ctcheck.kernels.assembly.code import Address, Bank, Form, Value, View
from ctcheck.kernels.assembly.x86_64 import X86Convention

MASKS = Bank(tuple(f"k{i}" for i in range(1, 8)), 8, "byte ptr {}", "kmovb {}, {}", "kmovb {1}, {0}", "kmovb {}, {}")


def _vectors(prefix: str, size: int) -> Bank:
    registers = tuple(f"{prefix}{i}" for i in range(32))
    return Bank(registers, size, f"{prefix}word ptr {{}}", "vmovdqu64 {}, {}", "vmovdqu64 {1}, {0}", "vmovdqa64 {}, {}")


def _forms(vectors: Bank, simple: int = 1, across: int = 3) -> dict[str, Form]:
    """`simple` and `across` are the latencies of an addition and of a permutation.

    A masked form takes no operand from memory, since which lanes it reads would then depend on the mask.
    """
    plain, shuffle = Form(vectors, latency=simple), Form(vectors, "shuffle", simple)
    return {
        **dict.fromkeys(["vpaddq", "vpandq", "vpxorq"], replace(plain, memory=1, commutes=True)),
        "vpsubq": replace(plain, memory=1),
        "vpxorq:zero": replace(plain, latency=0, spell=lambda register: ", ".join([register] * 3)),
        **dict.fromkeys(["vpsllq", "vpsrlq", "vpblendmq", "vmovdqa64", "vpmovm2q"], plain),
        **dict.fromkeys(["vpaddq:merge", "vpsubq:merge", "vpxorq:merge"], replace(plain, tied=True)),
        "vpternlogq": replace(plain, tied=True, memory=2),
        **dict.fromkeys(["vpmadd52luq", "vpmadd52huq"], Form(vectors, "multiply", 4, tied=True, memory=2)),
        "vpmullq": Form(vectors, "multiply", 3, memory=1),
        "vpshufd": shuffle,
        **dict.fromkeys(["vpermq", "vpbroadcastq"], replace(shuffle, latency=across)),
        **dict.fromkeys(["vpcmpeqq", "vptestnmq"], Form(MASKS, "shuffle", 3, memory=1)),
        "kmovb": Form(MASKS, "shuffle"),
    }


def under(mask: Value, *, zeroing: bool = False) -> View:
    """The write mask of an instruction, as its first operand after any that it overwrites."""
    return View(mask, lambda register: f"{{{register}}}" + " {z}" * zeroing)


class Avx512(X86Convention):
    VECTORS: ClassVar[Bank] = _vectors("zmm", 64)
    FORMS = _forms(VECTORS)

    @property
    def lanes(self) -> int:
        return self.VECTORS.size // 8

    def vector_bank(self, words: Sequence[int]) -> Bank:
        assert len(words) == self.lanes
        return self.VECTORS

    def mask(self, lanes: Iterable[int]) -> Value:
        """A constant that has the bits of these lanes."""
        bits = sum(1 << lane for lane in lanes)
        label = f".L_mask_{bits:x}"
        self.constants[label] = [bits]
        return self._shared.setdefault((label,), Value(MASKS, Address(label)))

    def spell_instruction(self, mnemonic: str, operands: Sequence[str]) -> str:
        return super().spell_instruction(mnemonic, operands).replace(", {", " {")


class Avx512On256Bits(Avx512):
    VECTORS = _vectors("ymm", 32)
    FORMS = _forms(VECTORS)


class Zen5(Avx512):
    """The same instructions, with the latencies that chains of them measure on Zen 5."""

    FORMS = _forms(Avx512.VECTORS, simple=2, across=5)


class Zen5On256Bits(Avx512On256Bits):
    FORMS = _forms(Avx512On256Bits.VECTORS, simple=2, across=4)
