"""Bytes to text through Capstone, and text to meaning for the forms on the allow-list."""

import importlib
from collections.abc import Iterator
from pathlib import Path

import capstone

from ctcheck.isa.aarch64 import bits, control, integer, memory, system  # noqa: F401 (they fill the tables)
from ctcheck.isa.aarch64.builder import ANY_REGISTERS, INTEGER, UNPARSED, Builder
from ctcheck.isa.aarch64.places import operand_shape, places
from ctcheck.isa.allowlist import AllowList
from ctcheck.isa.building import disassembler, lifter
from ctcheck.isa.ir import Decoded

_capstone = disassembler(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_BATCH = 128  # bytes


def decode(code: bytes, address: int) -> Iterator[Decoded]:
    for offset in range(0, len(code), _BATCH):
        batch = list(
            map(Decoded._make, _capstone().disasm_lite(bytes(code[offset : offset + _BATCH]), address + offset))
        )
        yield from batch
        if 4 * len(batch) < _BATCH:
            return


def _build(instruction: Decoded) -> Builder:
    mnemonic = instruction.mnemonic
    builder = Builder(instruction, mnemonic)
    if mnemonic in UNPARSED:
        UNPARSED[mnemonic](builder)
        return builder
    operands = places(instruction.operands)
    handler = ANY_REGISTERS.get(mnemonic)
    if handler is None and not any(operand.lane for operand in operands[:2]):
        handler = INTEGER.get(mnemonic)
    if handler is None:
        vector: Builder = importlib.import_module("ctcheck.isa.aarch64.vector").build(instruction, operands)
        return vector
    handler(builder, *operands)
    return builder


def shape(instruction: Decoded) -> str:
    return ",".join(map(operand_shape, instruction.operands.split(", ")))


ALLOWED = AllowList(Path(__file__).with_name("forms.txt"))
lift, lift_unlisted = lifter(_build, shape, ALLOWED), lifter(_build)
