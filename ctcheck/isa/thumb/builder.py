"""Reads operands, and collects the operations of one instruction."""

import re
from typing import NamedTuple

from ctcheck.isa.arm_flags import FlagBuilder
from ctcheck.isa.building import Table, UnsupportedError, ones
from ctcheck.isa.ir import Operand

GENERAL = (*(f"r{n}" for n in range(13)), "sp", "lr")
SINGLES = tuple(f"s{n}" for n in range(32))  # of floating point. `d0` is `s0` and `s1`
GREATER = tuple(f"ge{n}" for n in range(4))  # one for each byte, which `sel` reads
FLAGS = ("nf", "zf", "cf", "vf", *GREATER)
SHIFTS = {"lsl": "shift_left", "lsr": "shift_right", "asr": "shift_right_signed", "ror": "rotate_right"}

HANDLERS = Table()  # each takes the operands in order, whatever brackets stand around them


class Shift(NamedTuple):
    kind: str
    count: int  # type: ignore[assignment]  # it hides a method of tuples


def _halves(double: re.Match[str]) -> str:
    return ", ".join(f"s{2 * int(double[1]) + int(half)}" for half in double[2] or "01")


def operands(text: str) -> list[Operand | Shift]:
    found: list[Operand | Shift] = []
    text = re.sub(r"\bd(\d+)(?:\[([01])])?", _halves, text)
    for part in filter(None, re.sub(r"[][{}!]", "", text).split(", ")):
        name, _, number = part.partition("#")
        if name.strip() in (*SHIFTS, "rrx"):
            found.append(Shift(name.strip(), int(number or "1", 0)))
        elif (name and name not in (*GENERAL, *SINGLES, "pc")) or "." in number:
            raise UnsupportedError(f"the operand {part} is not modelled")
        else:
            found.append(name or int(number, 0) & ones(32))
    return found


class Builder(FlagBuilder):
    sets_flags = False

    def word(self, kind: str, *args: Operand, out: str = "") -> str:
        return self.op(kind, 32, *args, out=out)

    def here(self, offset: int = 0, aligned: bool = False, out: str = "") -> str:
        """What `pc` reads as, plus an offset."""
        self.position_dependent = True
        start = self.instruction.address + 4 & (-4 if aligned else -1)
        return self.op("address", 64, start + offset & ones(32), out=out)

    def read(self, source: Operand) -> Operand:
        return self.here() if source == "pc" else source

    def value(self, source: Operand, shift: Shift | None = None) -> Operand:
        if shift is None:
            return self.read(source)
        if shift.kind == "rrx":
            return self.word("or", self.word("shift_right", source, 1), self.word("shift_left", "cf", 31))
        return self.word(SHIFTS[shift.kind], source, shift.count)

    def carry_out(self, source: Operand, shift: Shift | None) -> Operand:
        """What a logical instruction puts in C. A constant sets it if it is a byte that has been rotated."""
        if isinstance(source, int):
            low, high = source & 0xFF, source >> 8 & 0xFF
            is_rotated = source > 0xFF and source not in (low * 0x10001, low * 0x1010101, high * 0x1000100)
            return source >> 31 if is_rotated else "cf"
        if shift is None or not shift.count:
            return "cf"
        return self.op("extract", 1, source, 32 - shift.count if shift.kind == "lsl" else shift.count - 1)

    def set_logical_flags(self, result: str, carry: Operand) -> None:
        if carry != "cf":
            self.op("copy", 1, carry, out="cf")
        self.set_result_flags(32, result)

    def signed_field(self, source: Operand, start: int, width: int, out: str = "") -> str:
        return self.word("sign_extend", self.op("extract", width, source, start) if start else source, width, out=out)
