"""The flags N, Z, C and V, which AArch64 and Thumb set and test alike."""

from ctcheck.isa.building import BaseBuilder, ones
from ctcheck.isa.ir import Operand

_FLAG_OF = {"eq": "zf", "hs": "cf", "mi": "nf", "vs": "vf"}
_OPPOSITE = {"ne": "eq", "lo": "hs", "pl": "mi", "vc": "vs", "hi": "ls", "ge": "lt", "gt": "le"}
OPPOSITES = _OPPOSITE | {second: first for first, second in _OPPOSITE.items()}


class FlagBuilder(BaseBuilder):
    def holds(self, code: str) -> str:
        """A name that holds 1 if the flags meet a condition, until they next change."""
        if code in _FLAG_OF:
            return _FLAG_OF[code]
        if code in _OPPOSITE:
            return self.negate(self.holds(_OPPOSITE[code]))
        if code == "ls":
            return self.op("or", 1, self.negate("cf"), "zf")
        if code == "lt":
            return self.op("xor", 1, "nf", "vf")
        if code == "le":
            return self.op("or", 1, "zf", self.holds("lt"))
        return self.op("copy", 1, 1)  # al and nv

    def set_result_flags(self, width: int, result: Operand) -> None:
        self.op("equal", width, result, 0, out="zf")
        self.op("less_signed", width, result, 0, out="nf")

    def add_with_flags(self, width: int, x: Operand, y: Operand, out: str = "") -> None:
        if isinstance(y, int) and y % (1 << width - 1) and not out:  # `cmn x, #5` is how compilers compare with -5
            self.subtract_with_flags(width, x, -y & ones(width))
            return
        self.op("carry", width, x, y, 0, out="cf")
        self.op("add_overflow", width, x, y, 0, out="vf")
        self.set_result_flags(width, self.op("add", width, x, y, out=out))

    def subtract_with_flags(self, width: int, x: Operand, y: Operand, out: str = "") -> None:
        self.negate(self.op("borrow", width, x, y, 0), out="cf")
        self.op("equal", width, x, y, out="zf")
        self.op("sub_overflow", width, x, y, 0, out="vf")
        self.op("less_signed", width, self.op("sub", width, x, y, out=out), 0, out="nf")

    def add_carry_with_flags(self, width: int, x: Operand, y: Operand, out: str) -> None:
        result = self.op("add_carry", width, x, y, "cf")
        self.op("add_overflow", width, x, y, "cf", out="vf")
        self.op("carry", width, x, y, "cf", out="cf")
        self.set_result_flags(width, self.op("copy", width, result, out=out))

    def subtract_borrow_with_flags(self, width: int, x: Operand, y: Operand, out: str) -> None:
        terms = x, y, self.negate("cf")
        self.op("sub_overflow", width, *terms, out="vf")
        self.negate(self.op("borrow", width, *terms), out="cf")
        self.set_result_flags(width, self.op("sub_borrow", width, *terms, out=out))
