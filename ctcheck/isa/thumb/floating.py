"""Moves, loads and stores of the floating-point registers, in which compilers and assembly also keep integers.

By the time that a handler sees them, each double register has become its two single ones.
"""

from ctcheck.isa.building import UnsupportedError
from ctcheck.isa.thumb.builder import HANDLERS, Builder
from ctcheck.isa.thumb.memory import address, transfer


@HANDLERS.lifts("vmov")
def _move(b: Builder, *registers: str) -> None:
    outs, sources = registers[: len(registers) // 2], registers[len(registers) // 2 :]
    if len(set(outs)) < len(outs):
        raise UnsupportedError("the manual does not say what it does with these registers")
    for out, source in zip(outs, sources, strict=True):
        b.word("copy", source, out=out)


@HANDLERS.lifts("vldr vstr")
def _access(b: Builder, *operands: str | int) -> None:
    *registers, base = (each for each in operands if isinstance(each, str))
    offset = operands[-1] if isinstance(operands[-1], int) else 0
    for index, register in enumerate(registers):
        place = address(b, base, offset, beyond=4 * index)
        if b.mnemonic == "vldr":
            b.word("load", place, out=register)
        else:
            b.effect("store", 32, place, register)


@HANDLERS.lifts("vldmia vldmdb vstmia vstmdb")
def _multiple(b: Builder, base: str, *registers: str) -> None:
    transfer(b, b.mnemonic[1:].removesuffix("ia"), base, registers, "!" in b.instruction.operands)


@HANDLERS.lifts("vpush", kind="stmdb")
@HANDLERS.lifts("vpop", kind="ldm")
def _push_or_pop(b: Builder, *registers: str, kind: str) -> None:
    transfer(b, kind, "sp", registers, writes_back=True)
