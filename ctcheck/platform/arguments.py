"""The value of each form of argument, in terms of the few operations that every engine has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

from ctcheck.binary.image import Image
from ctcheck.contract.model import (
    Argument,
    Buffer,
    Constant,
    Inline,
    Interior,
    Loaded,
    Returned,
    Scalar,
    Stored,
    SymbolAddress,
    Typed,
)
from ctcheck.contract.type_names import Type
from ctcheck.isa.machines import architecture
from ctcheck.platform.placement import Move, Placement

Value = TypeVar("Value")


class Caller(ABC, Generic[Value]):
    """Passes the arguments of one call in one engine, whose values it does not look into."""

    def __init__(self, placement: Placement, named: Mapping[str, Value]) -> None:
        """`named` has each scalar, the address of each buffer, and each earlier result."""
        self.placement, self.widths, self.named = placement, placement.widths, named

    @abstractmethod
    def number(self, value: int) -> Value: ...

    @abstractmethod
    def symbol(self, name: str) -> Value: ...

    @abstractmethod
    def add(self, base: Value, term: Value, factor: int) -> Value: ...

    @abstractmethod
    def load(self, pointer: Value, size: int) -> Value: ...

    @abstractmethod
    def cut(self, value: Value, start: int, size: int) -> Value:
        """Those bytes of it."""

    @abstractmethod
    def put(self, move: Move, value: Value) -> None:
        """The other bytes of a register stay as they are."""

    def pass_arguments(self) -> None:
        """The stack pointer is already as the function will find it."""
        for move in (*self.placement.fills, *self.placement.moves):
            self.put(move, self.bytes_of(move.source, move.start, move.size))

    def offset(self, pointer: Value, distance: int) -> Value:
        return self.add(pointer, self.number(1), distance) if distance else pointer

    def bytes_of(self, source: Argument, start: int, size: int) -> Value:
        match source:
            case Typed(short, type) if size > self.widths.of(type) and self._needs_extension(short, type):
                return self._extended(short, type)
            case Typed(Loaded() as loaded, type):
                return self.bytes_of(loaded, start, min(size, self.widths.of(type)))
            case Typed(untyped):
                return self.bytes_of(untyped, start, size)
            case Loaded(pointer) | Inline(pointer):
                return self.load(self.offset(self.value_of(pointer), start), size)
        value = self.value_of(source)
        return value if not start and size == self.widths.word else self.cut(value, start, size)

    def _needs_extension(self, value: Argument, type: Type) -> bool:
        """A scalar needs none, since it stands for every word that the callee could find."""
        if self.widths.of(type) == 4:
            return self.placement.plan.convention.extends_by_sign and isinstance(value, Constant | Loaded | Returned)
        return not isinstance(value, Scalar)

    def _extended(self, value: Argument, type: Type) -> Value:
        """A callee may count on the bits above a short number. A sign is extended by way of a bias."""
        size = self.widths.of(type)
        bias = 0 if type.maximum else 1 << 8 * size - 1
        return self.offset(self.cut(self.offset(self.bytes_of(value, 0, size), bias), 0, size), -bias)

    def value_of(self, argument: Argument) -> Value:
        """Of a pointer or an integer."""
        match argument:
            case Constant(value):
                return self.number(value)
            case SymbolAddress(symbol):
                return self.symbol(symbol)
            case Loaded() | Typed():
                return self.bytes_of(argument, 0, self.widths.word)
            case Stored(_, home):
                return self.named[home.name]
            case Interior(base, offset):
                total = self.offset(self.value_of(base), offset.constant)
                for name, factor in offset.terms:
                    total = self.add(total, self.named[name], factor)
                return total
        assert isinstance(argument, Scalar | Buffer | Returned)
        return self.named[argument.name]


def symbol_address(image: Image, name: str) -> int:
    """As a pointer to it holds it."""
    symbol = image.lookup(name)
    return symbol.address + (architecture(image.arch).code_mark if symbol.kind == "function" else 0)
