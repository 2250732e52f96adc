"""Collects the operations of one instruction."""

from ctcheck.isa.aarch64.places import Place
from ctcheck.isa.arm_flags import FlagBuilder
from ctcheck.isa.building import Table, ones
from ctcheck.isa.ir import Operand

INTEGER = Table()  # a vector instruction may have the same mnemonic
ANY_REGISTERS = Table()  # loads and stores
UNPARSED = Table()  # the handler reads the operands' text itself

_SHIFTS = {"lsl": "shift_left", "lsr": "shift_right", "asr": "shift_right_signed", "ror": "rotate_right"}
_EXTENDED = {"b": 8, "h": 16, "w": 32, "x": 64}


class Builder(FlagBuilder):
    """Every write replaces a whole register. A write to the zero register, whose name is empty, goes to a temporary."""

    def value(self, width: int, source: Place, modifier: Place | None = None) -> Operand:
        """A constant or a general register, shifted or extended. Only the low `width` bits of the result count."""
        if source.kind == "constant":
            return source.value << (modifier.value if modifier else 0) & ones(width)
        if modifier is None or not source.name:
            return source.read
        if modifier.name in _SHIFTS:
            return self.shift(modifier.name, width, source.name, modifier.value) if modifier.value else source.name
        extended = self.extend(modifier.name, width, source.name)
        return self.op("shift_left", width, extended, modifier.value) if modifier.value else extended

    def shift(self, how: str, width: int, value: Operand, count: Operand, out: str = "") -> str:
        return self.op(_SHIFTS[how], width, value, count, out=out)

    def extend(self, how: str, width: int, value: Operand, out: str = "") -> str:
        """`how` is one of `sxtb` to `uxtx`."""
        bits = min(_EXTENDED[how[3]], width)
        if how[0] == "s" and bits < width:
            return self.op("sign_extend", width, value, bits, out=out)
        return self.op("copy", bits, value, out=out)
