"""The instructions of the DSP extension that cryptographic code uses. None can read the flag Q, so it is left out."""

import itertools

from ctcheck.isa.building import ones
from ctcheck.isa.ir import Operand
from ctcheck.isa.thumb.builder import GREATER, HANDLERS, Builder, Shift


def _half(b: Builder, source: str, which: str) -> str:
    return b.signed_field(source, 16 if which == "t" else 0, 16)


@HANDLERS.lifts(" ".join(map("".join, itertools.product(("smul", "smla"), "bt", "bt"))))
def _multiply_halves(b: Builder, out: str, x: str, y: str, addend: Operand = 0) -> None:
    b.word("add", b.word("mul", _half(b, x, b.mnemonic[4]), _half(b, y, b.mnemonic[5])), addend, out=out)


@HANDLERS.lifts("smulwb smulwt smlawb smlawt")
def _multiply_by_half(b: Builder, out: str, x: str, y: str, addend: Operand = 0) -> None:
    b.word("add", b.word("mul_high_signed", x, b.word("shift_left", _half(b, y, b.mnemonic[5]), 16)), addend, out=out)


@HANDLERS.lifts("smuad smuadx smlad smladx", kind="add")
@HANDLERS.lifts("smusd smusdx smlsd smlsdx", kind="sub")
def _multiply_pairs(b: Builder, out: str, x: str, y: str, addend: Operand = 0, *, kind: str) -> None:
    pairs = zip("bt", "tb" if b.mnemonic.endswith("x") else "bt", strict=True)
    products = [b.word("mul", _half(b, x, first), _half(b, y, second)) for first, second in pairs]
    b.word("add", b.word(kind, *products), addend, out=out)


@HANDLERS.lifts("smmul smmla")
def _multiply_high(b: Builder, out: str, x: str, y: str, addend: Operand = 0) -> None:
    b.word("add", b.word("mul_high_signed", x, y), addend, out=out)


@HANDLERS.lifts("pkhbt", kept=0x0000FFFF)
@HANDLERS.lifts("pkhtb", kept=0xFFFF0000)
def _pack(b: Builder, out: str, x: str, y: str, shift: Shift | None = None, *, kept: int) -> None:
    b.word("or", b.word("and", x, kept), b.word("and", b.value(y, shift), kept ^ ones(32)), out=out)


@HANDLERS.lifts("uxtb16")
def _extend_two_bytes(b: Builder, out: str, source: str, rotation: Shift | None = None) -> None:
    b.word("and", b.value(source, rotation), 0x00FF00FF, out=out)


@HANDLERS.lifts(" ".join(map("".join, itertools.product("us", ("add", "sub"), ("8", "16")))))
def _in_lanes(b: Builder, out: str, x: str, y: str) -> None:
    """A lane's flags say that its exact result is not negative, or for an unsigned sum that it carries."""
    kind, lane = b.mnemonic[1:4], int(b.mnemonic[4:])
    for start in range(0, 32, lane):
        if b.mnemonic[0] == "s":
            exact = b.word(kind, b.signed_field(x, start, lane), b.signed_field(y, start, lane))
        else:
            exact = b.word(kind, b.op("extract", lane, x, start), b.op("extract", lane, y, start))
        bit = b.op("extract", 1, exact, lane)
        for flag in GREATER[start // 8 : (start + lane) // 8]:
            b.op("xor", 1, bit, int(b.mnemonic[:4] != "uadd"), out=flag)
    b.op(kind, 32, x, y, out=out, lane=lane)


@HANDLERS.lifts("sel")
def _select_bytes(b: Builder, out: str, x: str, y: str) -> None:
    result: Operand = 0
    for start, flag in zip(range(0, 32, 8), GREATER, strict=True):
        byte = b.op("select", 8, flag, b.op("extract", 8, x, start), b.op("extract", 8, y, start))
        result = b.word("insert", result, byte, start, 8)
    b.word("copy", result, out=out)


@HANDLERS.lifts("ssat usat")
def _saturate(b: Builder, out: str, width: int, source: str, shift: Shift | None = None) -> None:
    value = b.value(source, shift)
    low, high = (-(1 << width - 1) & ones(32), ones(width - 1)) if b.mnemonic == "ssat" else (0, ones(width))
    value = b.word("select", b.word("less_signed", value, low), low, value)
    b.word("select", b.word("less_signed", high, value), high, value, out=out)
