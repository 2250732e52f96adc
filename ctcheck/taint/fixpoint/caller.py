"""Passes the arguments of a contract's call, in a state."""

from collections.abc import Container, Mapping

from ctcheck.contract.model import Argument, Buffer, Constant, Inline, Loaded, Returned, Scalar, Typed, parts_of
from ctcheck.isa.operations import mask
from ctcheck.platform.arguments import Caller, symbol_address
from ctcheck.platform.placement import Move, Placement
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Plain, anything, between, bits, masks
from ctcheck.taint.domains.linear import WORD, Linear
from ctcheck.taint.domains.regions import Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, extract, insert, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.notes import Trail
from ctcheck.taint.semantics.access import Access


def any_value(scalar: Scalar, most: int, shift: int = 0) -> Plain:
    """Its bits from `shift` on, which make a number up to `most`."""
    unknown = masks(between(0, most))[1]
    return bits(scalar.fixed.ones >> shift & unknown, unknown & ~(scalar.fixed.mask >> shift), -scalar.secret)


class AbstractCaller(Caller[Value]):
    def __init__(
        self, placement: Placement, context: Context, state: State, named: Mapping[str, Value], lengths: Container[str]
    ) -> None:
        super().__init__(placement, named)
        self._context, self._state, self._lengths = context, state, lengths

    def number(self, value: int) -> Value:
        return value

    def symbol(self, name: str) -> Value:
        return self._context.layout.address(symbol_address(self._context.image, name))

    def add(self, base: Value, term: Value, factor: int) -> Value:
        constraints = self._state.constraints
        return apply("add", 64, (base, apply("mul", 64, (term, factor & WORD), constraints)), constraints)

    def load(self, pointer: Value, size: int) -> Value:
        try:
            return Access(self._context).load(self._state, pointer, size)
        except PathEndedError:  # the caller would not get as far as this call, so any value will do
            if not self._context.generation:
                self._context.doubt("the contract reads through a null pointer with `*`. Check the calls before it")
            return 0

    def cut(self, value: Value, start: int, size: int) -> Value:
        return extract(value, 8 * start, 8 * size, self._state.constraints)

    def bytes_of(self, source: Argument, start: int, size: int) -> Value:
        """With 32-bit words, a name stands for only the lower half of its value."""
        if isinstance(source, Inline):
            region = self._region(source.buffer.name)
            return self._state.memory.read(region, region.origin + start, size, self._state.constraints)
        if start < self.widths.word or isinstance(source, Constant | Typed | Loaded):
            return super().bytes_of(source, start, size)
        if isinstance(source, Scalar):
            return 0 if source.name in self._lengths else any_value(source, source.maximum >> 32, 32)
        return anything(32, secret=True)

    def _region(self, name: str) -> Region:
        base = self.named[name]
        assert isinstance(base, Linear)
        region = base.terms[0][0].region
        assert isinstance(region, Region)
        return region

    def put(self, move: Move, value: Value) -> None:
        state, context = self._state, self._context
        value = value & mask(8 * move.size) if isinstance(value, int) else value
        trail = self._trail(move) if secret_bits(value) else None
        if isinstance(move.to, str):
            if 8 * move.size < context.arch.registers[move.to]:
                value = insert(state.registers[move.to], value, 8 * move.offset, 8 * move.size, state.constraints)
            state.registers[move.to] = value
            if trail:
                state.trails.setdefault(move.to, trail)
                context.secret_arguments.add(move.to)
            return
        region = self._region(move.to.name) if move.to else context.layout.stack
        state.memory.write(region, region.origin + move.offset, move.size, value, state.constraints)
        for byte in range(move.size) if trail else ():
            for observer in context.observers:
                observer.given(region.origin + move.offset + byte, self._trail(move, byte))

    def _trail(self, move: Move, byte: int = 0) -> Trail:
        if isinstance(move.source, Inline):
            name = move.source.buffer.name
            is_whole = isinstance(move.to, str) or move.source.element.kind == "float"
            return Trail(None, name if is_whole else f"{name}[{move.start + byte}]")
        names = (part.name for part in parts_of(move.source) if isinstance(part, Scalar | Buffer | Returned))
        return Trail(None, next(names, "an argument"))
