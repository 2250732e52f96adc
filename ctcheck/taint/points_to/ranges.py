"""Bounds on the indices and the numbers of stores, from the instructions that run straight before them."""

from collections.abc import Callable

from ctcheck.isa.ir import Decoded, Op, Operand
from ctcheck.isa.operations import mask, signed
from ctcheck.taint.points_to.terms import Word

_FARTHEST = 1 << 30  # so that no address wraps

# The most that each operation gives, before it wraps, from the most of each argument.
_MOST: dict[str, Callable[..., int]] = {
    "copy": lambda a: a,
    "and": min,
    "or": lambda a, b: a + b,
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "shift_left": lambda a, count: a << min(count, 64),
    "shift_right": lambda a, count: a,
    "select": lambda condition, a, b: max(a, b),
}


class Ranges:
    """The most that numbers can be, and the first and last value of addresses. What is missing may be anything."""

    def __init__(self, word_bits: int) -> None:
        self._word_bits = word_bits
        self._most: dict[Operand, int] = {}
        self._addresses: dict[Operand, tuple[int, int]] = {}
        self._path: object = None
        self._following: int | None = None
        self._is_relocated = False

    def begin(self, instruction: Decoded, flow: str, path: object, is_relocated: bool) -> None:
        """All is forgotten unless this follows the last instruction on the same path, with no call between."""
        if path is not self._path or instruction.address != self._following:
            self._most, self._addresses = {}, {}
        self._path, self._is_relocated = path, is_relocated
        self._following = instruction.address + instruction.size if flow in ("next", "branch") else None

    def apply(self, op: Op, word_of: Callable[[Operand], Word]) -> None:
        """Before the terms change. The operations that set flags are not given, so flags are never known."""
        address, most = None, mask(op.width)  # a result is extended with zeros
        if not (op.lane or (self._is_relocated and int in map(type, op.args))):
            if (op.kind, op.width) == ("add", self._word_bits):
                address = self._sum(op.args[0], op.args[1], word_of) or self._sum(op.args[1], op.args[0], word_of)
            if op.kind in _MOST:
                most = min(most, _MOST[op.kind](*(self.most(arg, op.width) for arg in op.args)))
        self._addresses.pop(op.out, None)
        self._most.pop(op.out, None)
        if address:
            self._addresses[op.out] = address
        elif op.kind in _MOST or op.kind in ("load", "extract"):
            self._most[op.out] = most

    def _sum(self, pointer: Operand, index: Operand, word_of: Callable[[Operand], Word]) -> tuple[int, int] | None:
        term, *others = word_of(pointer)
        start = self._addresses.get(pointer) or ((term.address, term.address) if term.address and not others else None)
        if start is None or any(each.kind in ("address", "page") for each in word_of(index)):
            return None
        high = signed(index, self._word_bits) if isinstance(index, int) else self.most(index, self._word_bits)
        return (start[0] + high * isinstance(index, int), start[1] + high) if abs(high) < _FARTHEST else None

    def reach(self, pointer: Operand, size: int) -> range | None:
        """The bytes that a store through it can change."""
        return range(found[0], found[1] + size) if (found := self._addresses.get(pointer)) else None

    def most(self, value: Operand, width: int) -> int:
        """Of its low bits. If that is as large as an address, it may be one that the loader moves."""
        return value & mask(width) if isinstance(value, int) else min(self._most.get(value, mask(width)), mask(width))
