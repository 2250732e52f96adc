"""Hints, barriers, and the system registers that a program can reach."""

import re

from ctcheck.isa.aarch64.builder import UNPARSED, Builder
from ctcheck.isa.aarch64.memory import address_of
from ctcheck.isa.aarch64.places import FLAGS, place
from ctcheck.isa.building import UnsupportedError, refuse_system_call
from ctcheck.isa.ir import Operand

_BITS = {"nzcv": dict(zip(FLAGS, (31, 30, 29, 28), strict=True)), "dit": {"dit": 24}}
_FACTS_OF_THE_MACHINE = r"(midr|mpidr|revidr|id_aa64\w+)_el1|(ctr|dczid|cntvct|cntfrq)_el0|fpcr"


@UNPARSED.lifts("nop yield bti dmb dsb isb csdb sb ssbb pssbb clrex")
def _nothing(b: Builder) -> None:
    pass


@UNPARSED.lifts("prfm prfum")
def _prefetch(b: Builder) -> None:
    b.effect("touch", 8, address_of(b, place(b.instruction.operands.partition(", ")[2])))


@UNPARSED.lifts("dc ic")
def _maintain_cache(b: Builder) -> None:
    how, _, address = b.instruction.operands.partition(", ")
    if how not in ("cvac", "cvau", "civac", "ivau"):
        raise UnsupportedError(f"{b.mnemonic} {how} is not on the allow-list")
    b.effect("touch", 8, place(address).read)


@UNPARSED.lifts("mrs")
def _read_system_register(b: Builder) -> None:
    target, source = b.instruction.operands.lower().split(", ")
    out = place(target).name
    if source == "tpidr_el0":
        b.op("copy", 64, "tpidr", out=out)
    elif source in _BITS:
        packed: Operand = 0
        for name, bit in _BITS[source].items():
            packed = b.op("insert", 64, packed, name, bit, 1)
        b.op("copy", 64, packed, out=out)
    elif source in ("rndr", "rndrrs"):
        b.op("random", 64, out=out)
        b.op("unknown", 1, out="zf")
        b.clear("nf", "cf", "vf")
    elif re.fullmatch(_FACTS_OF_THE_MACHINE, source):
        b.op("unknown", 64, out=out)
    else:
        raise UnsupportedError(f"the system register {source} is not modelled")


@UNPARSED.lifts("msr")
def _write_system_register(b: Builder) -> None:
    target, text = b.instruction.operands.lower().split(", ")
    if target not in _BITS:
        raise UnsupportedError(f"a write to the system register {target} is not modelled")
    source = place(text)
    for name, bit in _BITS[target].items():
        if source.kind == "constant":
            b.op("copy", 1, source.value & 1, out=name)
        else:
            b.op("extract", 1, source.read, bit, out=name)


UNPARSED.lifts("svc")(refuse_system_call)
