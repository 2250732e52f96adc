"""Text to meaning for the forms on the allow-list, and what an `it` block adds to that."""

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from ctcheck.isa.allowlist import AllowList
from ctcheck.isa.building import UnsupportedError, lifter
from ctcheck.isa.ir import Decoded, Meaning, Op
from ctcheck.isa.thumb import control, floating, integer, memory, signal_processing  # noqa: F401 (they fill the table)
from ctcheck.isa.thumb.builder import FLAGS, GENERAL, HANDLERS, SINGLES, Builder, operands
from ctcheck.isa.thumb.decoding import unguarded

_WITHOUT_EFFECT = re.compile(r"nop|dmb|dsb|isb|clrex|it[te]{0,3}")
_BLOCK_HEADS = tuple("it" + "".join(rest) for count in range(4) for rest in itertools.product("te", repeat=count))
_SET_FLAGS = {f"{name}s" for name in integer.SET_FLAGS.split()}
# The only places for `sp` and `pc`. Elsewhere the manual does not say what they do, or ARMv8.1-M reuses the encoding.
_SPECIAL = re.compile(
    r"mov (r|sp|pc),(r|sp|pc)|add (r|sp),(r|sp|pc)|add pc,r|(add|sub)s? (r|sp),sp,(r|#)(,\w+)?|(add|sub) sp,#"
    r"|(add|sub)w (r,pc|(r|sp),sp),#|cmp (r,sp|sp,(r|#))|(ldr|str)(?!d|ex)\w* r,\[sp[]#,r!ls]*"
    r"|(ldr|str) sp,\[(r|sp)[],#!]*|(ldr|str)d r,r,\[sp[],#!]*|ldr(b|h|sb|sh|d)? r(,r)?,\[pc(,#)?]"
    r"|ldr pc,\[(r|sp|pc)[]#,r!ls]*|tb[bh] \[pc,r.*|pop \{r,pc}|(ldm|stm)(db)? sp!?,\{r}"
    r"|(ld|st)\w+ (r,)+\[sp(,#)?]|v(ldr|str) [sd],\[sp(,#)?]|vldr [sd],\[pc(,#)?]|v(ld|st)m\w+ sp!?,\{[sd]}"
)


def shape(instruction: Decoded) -> str:
    text = re.sub(r"\b(r\d+|lr)\b", "r", re.sub(r" ?#[-\w]+", "#", instruction.operands)).replace(" ", "")
    text = re.sub(r"\{(?:[sd],)*([sd])}", r"{\1}", re.sub(r"\b([sd])\d+", r"\1", text))
    text = re.sub(r"(?<=lsl|lsr|asr|ror)#", "", text)
    return re.sub(r"\{(r,)*(r|(?=pc))", lambda found: "{r" if found[2] else "{r,", text)


def _build(instruction: Decoded) -> Builder:
    mnemonic, form = instruction.mnemonic, shape(instruction)
    builder = Builder(instruction, mnemonic[:-1] if mnemonic in _SET_FLAGS else mnemonic)
    builder.sets_flags = mnemonic in _SET_FLAGS
    if _WITHOUT_EFFECT.fullmatch(mnemonic):
        return builder
    if builder.mnemonic not in HANDLERS:
        raise UnsupportedError("this instruction is not on the allow-list")
    given = operands(instruction.operands)
    if ({"sp", "pc"} & set(given) and not _SPECIAL.fullmatch(f"{mnemonic} {form}")) or _is_reserved(mnemonic, given):
        raise UnsupportedError("the manual does not say what it does with these operands")
    if given[:1] == ["pc"] and mnemonic in ("mov", "add"):
        source = builder.read(str(given[1]))
        control.go_to_result(
            builder, builder.word("copy", source) if mnemonic == "mov" else builder.word("add", builder.here(), source)
        )
    else:
        HANDLERS[builder.mnemonic](builder, *given)
    return builder


def _is_reserved(mnemonic: str, given: Sequence[object]) -> bool:
    if mnemonic in ("ubfx", "sbfx", "bfi", "bfc"):
        return sum(each for each in given if isinstance(each, int)) > 32
    return mnemonic in ("umull", "smull", "umlal", "smlal", "umaal") and given[0] == given[1]


# An `it` does nothing by itself, and the tests run whole blocks.
ALLOWED = AllowList(Path(__file__).with_name("forms.txt"), untested=_BLOCK_HEADS)
_lift_alone, lift_unlisted = lifter(_build, shape, ALLOWED), lifter(_build)


def lift(instruction: Decoded) -> Meaning:
    alone, guard, target = unguarded(instruction)
    mnemonic, _, condition = alone.mnemonic.rpartition(".")
    if not (guard or (mnemonic and condition)):
        meaning = _lift_alone(alone)
        is_marked = alone is not instruction and meaning.flow != "unsupported"
        return meaning._replace(flow=control.flow(instruction)[0]) if is_marked else meaning
    meaning = _lift_alone(alone if guard else alone._replace(mnemonic=mnemonic))
    if meaning.flow != "next":
        return Meaning((), "unsupported", note=meaning.note or "only the last instruction of a block may jump")
    if guard:
        return Meaning((*meaning.ops, *_test(guard)), "branch", target, "holds")
    written = [name for name in (*GENERAL, *SINGLES, *FLAGS) if any(op.out == name for op in meaning.ops)]
    widths = {name: 1 if name in FLAGS else 32 for name in written}
    kept = (Op("copy", widths[name], f"old_{name}", (name,)) for name in written)
    chosen = (Op("select", widths[name], name, ("holds", name, f"old_{name}")) for name in written)
    return Meaning((*_test(condition), *kept, *meaning.ops, *chosen))


@functools.cache
def _test(condition: str) -> tuple[Op, ...]:
    builder = Builder(Decoded(0, 0, "", ""), "")
    builder.op("copy", 1, builder.holds(condition), out="holds")
    return tuple(builder.ops)
