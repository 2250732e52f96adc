"""The value of each form of argument, in terms of the few operations that every engine has."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from ctcheck.binary.image import Image
from ctcheck.contract import Argument, Constant, Interior, Loaded, SymbolAddress
from ctcheck.isa.machines import architecture

Value = TypeVar("Value")


class Caller(ABC, Generic[Value]):
    """Makes the calls of a contract in one engine, whose values it does not look into."""

    @abstractmethod
    def number(self, value: int) -> Value: ...

    @abstractmethod
    def named(self, name: str) -> Value:
        """A scalar, the address of a buffer, or an earlier result."""

    @abstractmethod
    def symbol(self, name: str) -> Value: ...

    @abstractmethod
    def add(self, base: Value, term: Value, factor: int) -> Value: ...

    @abstractmethod
    def load(self, pointer: Value) -> Value: ...

    def value_of(self, argument: Argument) -> Value:
        match argument:
            case Constant(value):
                return self.number(value)
            case SymbolAddress(symbol):
                return self.symbol(symbol)
            case Loaded(pointer):
                return self.load(self.value_of(pointer))
            case Interior(base, offset):
                total = self.add(self.value_of(base), self.number(1), offset.constant)
                for name, factor in offset.terms:
                    total = self.add(total, self.named(name), factor)
                return total
        return self.named(argument.name)


def symbol_address(image: Image, name: str) -> int:
    """As a pointer to it holds it."""
    symbol = image.lookup(name)
    return symbol.address + (architecture(image.arch).code_mark if symbol.kind == "function" else 0)
