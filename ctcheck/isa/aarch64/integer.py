"""Moves, arithmetic and logic on the general registers."""

from ctcheck.isa.aarch64.builder import INTEGER, Builder
from ctcheck.isa.aarch64.places import FLAGS, Place, place
from ctcheck.isa.building import Handler, ones
from ctcheck.isa.ir import Operand

_ZERO = {32: place("wzr"), 64: place("xzr")}


def _zero_at(position: int, mnemonic: str) -> Handler:
    """An alias of `mnemonic` that leaves out a zero register."""
    handler = INTEGER[mnemonic]
    return lambda b, *given: handler(b, *given[:position], _ZERO[given[0].width], *given[position:])


@INTEGER.lifts("mov movz")
def _move(b: Builder, target: Place, source: Place, shift: Place | None = None) -> None:
    b.op("copy", target.width, b.value(target.width, source, shift), out=target.name)


@INTEGER.lifts("movn")
def _move_inverted(b: Builder, target: Place, source: Place, shift: Place | None = None) -> None:
    b.op("copy", target.width, ~(source.value << (shift.value if shift else 0)) & ones(target.width), out=target.name)


@INTEGER.lifts("movk")
def _move_and_keep(b: Builder, target: Place, source: Place, shift: Place | None = None) -> None:
    b.op("insert", target.width, target.read, source.value, shift.value if shift else 0, 16, out=target.name)


@INTEGER.lifts("adr adrp")
def _address(b: Builder, target: Place, address: Place) -> None:
    b.op("address", 64, address.value & ones(64), out=target.name)


@INTEGER.lifts("add")
def _add(b: Builder, target: Place, first: Place, second: Place, modifier: Place | None = None) -> None:
    b.op("add", target.width, first.read, b.value(target.width, second, modifier), out=target.name)


def _difference_of(b: Builder, first: Place, second: Place, modifier: Place | None) -> tuple[Operand, Operand]:
    """A register less itself does not depend on the register."""
    x, y = first.read, b.value(first.width, second, modifier)
    return (0, 0) if x == y else (x, y)


@INTEGER.lifts("sub")
def _subtract(b: Builder, target: Place, first: Place, second: Place, modifier: Place | None = None) -> None:
    b.op("sub", target.width, *_difference_of(b, first, second, modifier), out=target.name)


@INTEGER.lifts("adds")
def _adds(b: Builder, target: Place, first: Place, second: Place, modifier: Place | None = None) -> None:
    b.add_with_flags(target.width, first.read, b.value(target.width, second, modifier), target.name)


@INTEGER.lifts("subs")
def _subs(b: Builder, target: Place, first: Place, second: Place, modifier: Place | None = None) -> None:
    b.subtract_with_flags(target.width, *_difference_of(b, first, second, modifier), target.name)


@INTEGER.lifts("adc")
def _adc(b: Builder, target: Place, first: Place, second: Place) -> None:
    b.op("add_carry", target.width, first.read, second.read, "cf", out=target.name)


@INTEGER.lifts("sbc")
def _sbc(b: Builder, target: Place, first: Place, second: Place) -> None:
    b.op("sub_borrow", target.width, *_difference_of(b, first, second, None), b.negate("cf"), out=target.name)


@INTEGER.lifts("adcs")
def _adcs(b: Builder, target: Place, first: Place, second: Place) -> None:
    b.add_carry_with_flags(target.width, first.read, second.read, target.name)


@INTEGER.lifts("sbcs")
def _sbcs(b: Builder, target: Place, first: Place, second: Place) -> None:
    b.subtract_borrow_with_flags(target.width, *_difference_of(b, first, second, None), target.name)


def logic(b: Builder, kind: str, width: int, x: Operand, y: Operand, inverted: bool, out: str) -> str:
    """`x` with `y` or its inverse. With both the same, the result is `x`, zero or all ones."""
    if x != y:
        return b.op(kind, width, x, b.op("not", width, y) if inverted else y, out=out)
    if inverted:
        return b.op("copy", width, 0 if kind == "and" else ones(width), out=out)
    return b.op("copy", width, 0 if kind == "xor" else x, out=out)


@INTEGER.lifts("and", kind="and")
@INTEGER.lifts("orr", kind="or")
@INTEGER.lifts("eor", kind="xor")
@INTEGER.lifts("bic", kind="and", inverted=True)
@INTEGER.lifts("orn", kind="or", inverted=True)
@INTEGER.lifts("eon", kind="xor", inverted=True)
@INTEGER.lifts("ands", kind="and", sets_flags=True)
@INTEGER.lifts("bics", kind="and", inverted=True, sets_flags=True)
def _logic(
    b: Builder, target: Place, first: Place, *second: Place, kind: str, inverted: bool = False, sets_flags: bool = False
) -> None:
    result = logic(b, kind, target.width, first.read, b.value(target.width, *second), inverted, target.name)
    if sets_flags:
        b.set_result_flags(target.width, result)
        b.clear("cf", "vf")


@INTEGER.lifts("mvn")
def _not(b: Builder, target: Place, *source: Place) -> None:
    b.op("not", target.width, b.value(target.width, *source), out=target.name)


INTEGER.update({alias: _zero_at(0, real) for alias, real in (("cmp", "subs"), ("cmn", "adds"), ("tst", "ands"))})
INTEGER.update(
    {alias: _zero_at(1, real) for alias, real in (("neg", "sub"), ("negs", "subs"), ("ngc", "sbc"), ("ngcs", "sbcs"))}
)


@INTEGER.lifts("mul", kind="mul")
@INTEGER.lifts("umulh", kind="mul_high")
@INTEGER.lifts("smulh", kind="mul_high_signed")
@INTEGER.lifts("udiv", kind="divide")
@INTEGER.lifts("sdiv", kind="divide_signed")
def _plain(b: Builder, target: Place, first: Place, second: Place, *, kind: str) -> None:
    b.op(kind, target.width, first.read, second.read, out=target.name)


@INTEGER.lifts("madd umaddl smaddl umull smull", kind="add")
@INTEGER.lifts("msub umsubl smsubl mneg umnegl smnegl", kind="sub")
def _multiply_and_add(b: Builder, target: Place, x: Place, y: Place, total: Place = _ZERO[64], *, kind: str) -> None:
    width, factors = target.width, [x.read, y.read]
    if x.width < width:
        factors = [b.extend(b.mnemonic[0] + "xtw", 64, factor) for factor in factors]
    if kind == "add" and not total.name:
        b.op("mul", width, *factors, out=target.name)
    else:
        b.op(kind, width, total.read, b.op("mul", width, *factors), out=target.name)


def _altered(b: Builder, how: str, width: int, value: Operand) -> Operand:
    if how == "inc":
        return b.op("add", width, value, 1)
    if how == "inv":
        return b.op("not", width, value)
    return b.op("sub", width, 0, value) if how == "neg" else value


@INTEGER.lifts("csel csinc csinv csneg")
def _select(b: Builder, target: Place, first: Place, second: Place, condition: Place) -> None:
    otherwise = _altered(b, b.mnemonic[2:], target.width, second.read)
    b.op("select", target.width, b.holds(condition.name), first.read, otherwise, out=target.name)


@INTEGER.lifts("cinc")
def _increment_if(b: Builder, target: Place, source: Place, condition: Place) -> None:
    b.op("add_carry", target.width, source.read, 0, b.holds(condition.name), out=target.name)


@INTEGER.lifts("cinv cneg")
def _alter_if(b: Builder, target: Place, source: Place, condition: Place) -> None:
    altered = _altered(b, b.mnemonic[1:], target.width, source.read)
    b.op("select", target.width, b.holds(condition.name), altered, source.read, out=target.name)


@INTEGER.lifts("cset")
def _set(b: Builder, target: Place, condition: Place) -> None:
    b.op("copy", 1, b.holds(condition.name), out=target.name)


@INTEGER.lifts("csetm")
def _set_mask(b: Builder, target: Place, condition: Place) -> None:
    b.op("sub", target.width, 0, b.holds(condition.name), out=target.name)


def override_flags_unless(b: Builder, holds: str, nzcv: int) -> None:
    for bit, flag in enumerate(reversed(FLAGS)):
        if nzcv >> bit & 1:
            b.op("or", 1, b.negate(holds), flag, out=flag)
        else:
            b.op("and", 1, holds, flag, out=flag)


@INTEGER.lifts("ccmp", compare="cmp")
@INTEGER.lifts("ccmn", compare="cmn")
def _compare_if(b: Builder, first: Place, second: Place, otherwise: Place, condition: Place, *, compare: str) -> None:
    holds = b.op("copy", 1, b.holds(condition.name))
    INTEGER[compare](b, first, second)
    override_flags_unless(b, holds, otherwise.value)
