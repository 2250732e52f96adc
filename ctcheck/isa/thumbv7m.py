"""Thumb for ARMv7-M, which is Cortex-M3's. Its long multiplications end early when an operand is small."""

from dataclasses import replace

from ctcheck.isa import thumb
from ctcheck.isa.ir import Decoded, Meaning, Op
from ctcheck.isa.operations import operation

_LONG = ("umull", "smull", "umlal", "smlal")


@operation("multiply_early_out", variable_latency=True)
def _product(width: int, a: int, b: int) -> int:
    return a * b


def _lift(instruction: Decoded) -> Meaning:
    meaning = thumb.ARCHITECTURE.lift(instruction)
    if not instruction.mnemonic.startswith(_LONG):
        return meaning
    factors = [op.args for op in meaning.ops if op.kind == "mul"]
    return meaning._replace(ops=(*(Op("multiply_early_out", 32, "t0", args) for args in factors), *meaning.ops))


BY_FORMAT = {"ELF": replace(thumb.ARCHITECTURE, name="thumbv7m", lift=_lift)}
