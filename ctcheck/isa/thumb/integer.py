"""Moves, arithmetic, logic and bit fields."""

from ctcheck.isa.building import ones
from ctcheck.isa.ir import Operand
from ctcheck.isa.operations import signed
from ctcheck.isa.thumb.builder import HANDLERS, SHIFTS, Builder, Shift

SET_FLAGS = "mov mvn add adc sub sbc rsb and orr eor bic orn lsl lsr asr ror rrx mul"  # with an `s` after them


def _sources(b: Builder, out: str, given: tuple[Operand | Shift, ...]) -> tuple[Operand, Operand, Shift | None]:
    """A short form leaves out its first source, which is the result's register."""
    shift = given[-1] if isinstance(given[-1], Shift) else None
    *_, first, second = (out, *(each for each in given if not isinstance(each, Shift)))
    return b.read(first), second, shift


@HANDLERS.lifts("mov movw", kind="copy")
@HANDLERS.lifts("mvn", kind="not")
def _move(b: Builder, out: str, source: Operand, shift: Shift | None = None, *, kind: str) -> None:
    carry = b.carry_out(source, shift) if b.sets_flags else ""
    b.word(kind, b.value(source, shift), out=out)
    if b.sets_flags:
        b.set_logical_flags(out, carry)


@HANDLERS.lifts("movt")
def _move_top(b: Builder, out: str, constant: int) -> None:
    b.word("add", b.op("copy", 16, out), constant << 16, out=out)


@HANDLERS.lifts("adr")
def _address(b: Builder, out: str, offset: int) -> None:
    b.here(signed(offset, 32), aligned=True, out=out)


@HANDLERS.lifts("addw", sign=1)
@HANDLERS.lifts("subw", sign=-1)
def _add_long_constant(b: Builder, out: str, source: str, constant: int, sign: int) -> None:
    if source == "pc":
        b.here(sign * constant, aligned=True, out=out)
    else:
        b.word("add", source, sign * constant & ones(32), out=out)


@HANDLERS.lifts("add adc sub sbc rsb")
def _arithmetic(b: Builder, out: str, *given: Operand | Shift) -> None:
    x, second, shift = _sources(b, out, given)
    y = b.value(second, shift)
    x, y = (y, x) if b.mnemonic == "rsb" else (0, 0) if x == y and b.mnemonic in ("sub", "sbc") else (x, y)
    if b.sets_flags:
        with_flags = {"add": b.add_with_flags, "adc": b.add_carry_with_flags, "sbc": b.subtract_borrow_with_flags}
        with_flags.get(b.mnemonic, b.subtract_with_flags)(32, x, y, out)
    elif b.mnemonic in ("adc", "sbc"):
        b.word(*(("add_carry", x, y, "cf") if b.mnemonic == "adc" else ("sub_borrow", x, y, b.negate("cf"))), out=out)
    else:
        b.word("add" if b.mnemonic == "add" else "sub", x, y, out=out)


@HANDLERS.lifts("cmp cmn")
def _compare(b: Builder, x: str, second: Operand, shift: Shift | None = None) -> None:
    (b.subtract_with_flags if b.mnemonic == "cmp" else b.add_with_flags)(32, x, b.value(second, shift))


@HANDLERS.lifts("and bic", kind="and")
@HANDLERS.lifts("orr orn", kind="or")
@HANDLERS.lifts("eor", kind="xor")
def _logic(b: Builder, out: str, *given: Operand | Shift, kind: str) -> None:
    x, second, shift = _sources(b, out, given)
    carry, y = b.carry_out(second, shift) if b.sets_flags else "", b.value(second, shift)
    if b.mnemonic in ("bic", "orn"):
        y = y ^ ones(32) if isinstance(y, int) else b.word("not", y)
    result = b.word("copy", 0, out=out) if x == y and kind == "xor" else b.word(kind, x, y, out=out)
    if b.sets_flags:
        b.set_logical_flags(result, carry)


@HANDLERS.lifts("tst", kind="and")
@HANDLERS.lifts("teq", kind="xor")
def _test(b: Builder, *given: Operand | Shift, kind: str) -> None:
    b.sets_flags = True
    _logic(b, "", *given, kind=kind)


@HANDLERS.lifts("rrx")
def _rotate_through_carry(b: Builder, out: str, source: str) -> None:
    _move(b, out, source, Shift("rrx", 1), kind="copy")


@HANDLERS.lifts(" ".join(SHIFTS))
def _shift(b: Builder, out: str, *given: Operand) -> None:
    source, amount, _ = _sources(b, out, given)
    if isinstance(amount, int):
        _move(b, out, source, Shift(b.mnemonic, amount), kind="copy")
        return
    count, kind = b.op("copy", 8, amount), SHIFTS[b.mnemonic]
    carry: Operand = ""
    if b.sets_flags:  # the last bit out is the one that a shift by one less leaves at the edge
        edge = b.op("extract", 1, b.word(kind, source, b.word("sub", count, 1)), 31 if b.mnemonic == "lsl" else 0)
        carry = b.op("select", 1, b.op("equal", 8, count, 0), "cf", edge)
    b.word(kind, source, count, out=out)
    if b.sets_flags:
        b.set_logical_flags(out, carry)


@HANDLERS.lifts("mul")
def _multiply(b: Builder, out: str, x: str, y: str) -> None:
    b.word("mul", x, y, out=out)
    if b.sets_flags:
        b.set_result_flags(32, out)


@HANDLERS.lifts("mla", kind="add")
@HANDLERS.lifts("mls", kind="sub")
def _multiply_and_add(b: Builder, out: str, x: str, y: str, addend: str, kind: str) -> None:
    b.word(kind, addend, b.word("mul", x, y), out=out)


@HANDLERS.lifts("umull smull umlal smlal umaal")
def _multiply_long(b: Builder, low: str, high: str, x: str, y: str) -> None:
    bottom, top = b.word("mul", x, y), b.word("mul_high" if b.mnemonic[0] == "u" else "mul_high_signed", x, y)
    addends = {"ll": [], "al": [(low, 0), (high, 0)] if b.mnemonic == "umaal" else [(low, high)]}[b.mnemonic[-2:]]
    for lower, upper in addends:
        top = b.word("add_carry", top, upper, b.word("carry", bottom, lower, 0))
        bottom = b.word("add", bottom, lower)
    b.word("copy", bottom, out=low)
    b.word("copy", top, out=high)


@HANDLERS.lifts("udiv", kind="divide")
@HANDLERS.lifts("sdiv", kind="divide_signed")
@HANDLERS.lifts("clz", kind="leading_zeros")
def _plain(b: Builder, out: str, *sources: str, kind: str) -> None:
    b.word(kind, *sources, out=out)


@HANDLERS.lifts("rev", order=0x00010203)
@HANDLERS.lifts("rev16", order=0x02030001)
def _reverse_bytes(b: Builder, out: str, source: str, order: int) -> None:
    b.word("shuffle", source, order, out=out)


@HANDLERS.lifts("revsh")
def _reverse_half(b: Builder, out: str, source: str) -> None:
    b.signed_field(b.word("shuffle", source, 0x02030001), 0, 16, out)


@HANDLERS.lifts("rbit")
def _reverse_bits(b: Builder, out: str, source: str) -> None:
    for distance, lower in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F)):
        source = b.swap_bits(32, source, distance, lower)
    b.word("shuffle", source, 0x00010203, out=out)


@HANDLERS.lifts("uxtb uxth sxtb sxth")
def _extend(b: Builder, out: str, source: str, rotation: Shift | None = None) -> None:
    _extended(b, out, source, rotation)


def _extended(b: Builder, out: str, source: str, rotation: Shift | None) -> str:
    value, width = b.value(source, rotation), 8 if b.mnemonic.endswith("b") else 16
    return b.op("copy", width, value, out=out) if b.mnemonic[0] == "u" else b.signed_field(value, 0, width, out)


@HANDLERS.lifts("uxtab uxtah sxtab sxtah")
def _extend_and_add(b: Builder, out: str, addend: str, source: str, rotation: Shift | None = None) -> None:
    b.word("add", addend, _extended(b, "", source, rotation), out=out)


@HANDLERS.lifts("ubfx")
def _field(b: Builder, out: str, source: str, start: int, width: int) -> None:
    b.op("extract", width, b.word("copy", source), start, out=out)


@HANDLERS.lifts("sbfx")
def _signed_field(b: Builder, out: str, source: str, start: int, width: int) -> None:
    b.signed_field(b.word("copy", source), start, width, out)


@HANDLERS.lifts("bfi")
def _insert(b: Builder, out: str, source: str, start: int, width: int) -> None:
    b.word("insert", out, source, start, width, out=out)


@HANDLERS.lifts("bfc")
def _clear(b: Builder, out: str, start: int, width: int) -> None:
    b.word("and", out, ones(32) & ~(ones(width) << start), out=out)
