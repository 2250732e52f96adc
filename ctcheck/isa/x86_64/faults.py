"""Where an instruction can fault in a way that its meaning leaves out."""

from ctcheck.isa.ir import Decoded

# Intel's manual, volume 1, "Memory alignment". Any other SSE instruction needs its 16-byte operand aligned.
_UNALIGNED_SSE = ("movups", "movupd", "movdqu", "lddqu")
_ALIGNED_AVX = (
    *("vmovaps", "vmovapd", "vmovdqa", "vmovdqa32", "vmovdqa64"),
    *("vmovntps", "vmovntpd", "vmovntdq", "vmovntdqa"),
)


def needs_alignment(instruction: Decoded) -> bool:
    name = instruction.mnemonic
    return name in _ALIGNED_AVX if name.startswith("v") else name not in _UNALIGNED_SSE
