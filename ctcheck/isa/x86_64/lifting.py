"""Text to meaning, for the forms on the allow-list."""

import importlib
from pathlib import Path

from ctcheck.isa.allowlist import AllowList
from ctcheck.isa.building import UnsupportedError, lifter
from ctcheck.isa.ir import Decoded
from ctcheck.isa.x86_64 import bits, control, integer, strings, system  # noqa: F401 (they fill the table)
from ctcheck.isa.x86_64.builder import SCALAR, Builder
from ctcheck.isa.x86_64.decoding import DOUBTFUL
from ctcheck.isa.x86_64.places import operand_shape, place

ALLOWED = AllowList(Path(__file__).with_name("forms.txt"), (*system.UNTESTED, *system.X87))


def shape(instruction: Decoded) -> str:
    return ",".join(map(operand_shape, instruction.operands.split(", ")))


def _build(instruction: Decoded) -> Builder:
    _, _, mnemonic, operands = instruction
    if " " in mnemonic:
        if mnemonic.startswith(DOUBTFUL):
            raise UnsupportedError("its prefixes are not modelled")
        mnemonic = control.without_hints(mnemonic)
    handler = SCALAR.get(mnemonic)
    if handler is None or (mnemonic in ("movsd", "cmpsd") and "mm" in operands):  # these also name string instructions
        vector: Builder = importlib.import_module("ctcheck.isa.x86_64.vector").build(instruction)
        return vector
    builder = Builder(instruction, mnemonic)
    if operands and mnemonic not in ("nop", *system.X87):
        handler(builder, *map(place, operands.split(", ")))
    else:
        handler(builder)
    return builder


lift, lift_unlisted = lifter(_build, shape, ALLOWED), lifter(_build)
