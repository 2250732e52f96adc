"""A claim about a contract, as terms: the inputs, what is assumed of them, and what must hold afterwards."""

import copy
import functools
import itertools
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.conditions import Bytes, Later, Meaning, Reader, refuse_carets, truths_of
from ctcheck.algebra.decision import conjuncts
from ctcheck.algebra.lowering import gather, signed
from ctcheck.algebra.machine import Entry, SymbolicMachine
from ctcheck.algebra.memory import Byte, Region, bytes_of
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.contract.model import Buffer, Contract
from ctcheck.errors import InputError
from ctcheck.isa.operations import mask
from ctcheck.target import Claim

MAX_BYTES = 1 << 16
_LARGEST_NUMBER = 2048
Cell = tuple[str, int, int]  # an argument and a range of its bytes, which one input variable stands for


def number_in(data: Sequence[Byte], is_signed: bool = False) -> Value:
    value = gather(data)
    if is_signed:
        return signed(value, 8 * len(data))
    return terms.linear((1 << offset, field) for offset, field in terms.fields(value))


class Statement:
    """`given` fixes the values of some arguments. Making one checks that every condition has a meaning.

    The inputs are cut where the conditions cut them, and narrowed to what `requires` allows, because the intervals of
    terms alone settle most of a proof about unsaturated limbs.
    """

    def __init__(self, contract: Contract, claim: Claim, given: Mapping[str, int] | None = None) -> None:
        self.contract, self.claim = contract, claim
        self._given = {b.name: int.from_bytes(b.content, "little") for b in contract.buffers if b.content is not None}
        self._given |= given or {}
        if given is None:
            refuse_carets((*claim.requires, *claim.ensures), claim.lets)
        words = self._words_named()
        self.named = {name for name, _, _ in words}  # the buffers whose initial bytes a condition reads
        self.cells = self._cut(words)
        self._narrow()
        self.entry = self._entry()
        self.requires = self._requires(self.entry)

    def _words_named(self) -> dict[Cell, bool]:
        """Each range of initial bytes that a condition reads, and whether as a signed number."""
        sizes = [buffer.size for buffer in self.contract.buffers]
        if any(size.terms for size in sizes) or sum(size.constant for size in sizes) > MAX_BYTES:
            raise InputError(
                f"{self.contract.function}: a proof of correctness needs buffers of fixed sizes, {MAX_BYTES} bytes in "
                "all at most. Write each length as a number, as in `f(out z[32], secret x[32], 32)`."
            )
        named: dict[Cell, bool] = {}

        def reader(name: str, is_initial: bool) -> Reader:
            def read(start: int, end: int, is_signed: bool) -> Value:
                if is_initial:
                    named[name, start, end] = named.get((name, start, end), False) or is_signed
                return terms.fresh(name, 0, mask(8 * (end - start)))

            return read

        scalars = {scalar.name: terms.fresh(scalar.name, 0, scalar.maximum) for scalar in self.contract.scalars}
        before, after = (functools.partial(reader, is_initial=initial) for initial in (True, False))
        truths_of(self.claim.requires, self.claim.lets, self._names(scalars, before))
        self.ensures(self._names(scalars, before, after, terms.fresh("", 0, mask(64))))
        return named

    def _cut(self, named: Mapping[Cell, bool]) -> dict[Cell, Value]:
        cells: dict[Cell, Value] = {}
        for buffer in self.contract.buffers:
            name, size = buffer.name, buffer.size.constant
            edges = {*range(0, size, 8), size, *(edge for cell in named if cell[0] == name for edge in cell[1:])}
            for start, end in itertools.pairwise(sorted(edges)):
                width = 8 * (end - start)
                low = -(1 << width - 1) if named.get((name, start, end)) else 0
                cells[name, start, end] = terms.fresh(name, low, low + mask(width))
        for scalar in self.contract.scalars:
            cells[scalar.name, 0, 8] = terms.fresh(scalar.name, 0, scalar.maximum)
        given = self._given
        return {
            (name, start, end): terms.bits(given[name], 8 * start, 8 * (end - start)) if name in given else value
            for (name, start, end), value in cells.items()
        }

    def _narrow(self) -> None:
        """Replace each input by one with the interval, or the value, that `requires` implies for it."""
        parts = [part for truth in self._requires(self._entry()) for part in conjuncts(truth)]
        bounds = implied_bounds(parts, self.cells.values())
        if any(low > high for low, high in bounds.values()):
            return  # nothing satisfies it, as the prover will show
        narrowed = {old: terms.fresh(cell[0], *bounds[old]) for cell, old in self.cells.items()}
        for part in parts:
            match part.args if is_a(part, "zero") else ():
                case [Term(kind="sum", args=[a, b], data=[0, 1, factor])] if a in bounds and b in bounds:
                    multiple = terms.product(-factor, narrowed[b])
                    if terms.fits(multiple, *terms.interval(a)):
                        narrowed[a] = multiple
                case [Term(kind="remainder", args=[a], data=[step])] if a in bounds and is_a(narrowed[a], "input"):
                    low, high = -(-bounds[a][0] // step), bounds[a][1] // step
                    if low <= high:
                        narrowed[a] = terms.product(step, terms.fresh("a multiple", low, high))
        self.cells = {cell: narrowed[old] for cell, old in self.cells.items()}

    def in_bits(self, names: Container[str]) -> "Statement":
        """The same statement with an input for each bit of those arguments. It cannot give `arguments`."""
        other = copy.copy(self)
        other.cells = dict(self.cells)
        for cell, value in self.cells.items():
            if cell[0] in names and is_a(value, "input") and value.low >= 0:
                other.cells[cell] = terms.join(
                    (at, terms.fresh(cell[0], 0, 1)) for at in range(value.high.bit_length())
                )
        other.entry = other._entry()
        other.requires = other._requires(other.entry)
        return other

    def _entry(self) -> Entry:
        buffers: dict[str, list[Byte]] = {buffer.name: [] for buffer in self.contract.buffers}
        for (name, start, end), value in self.cells.items():
            if name in buffers:
                buffers[name] += bytes_of(terms.bits(value, 0, 8 * (end - start)), end - start)
        return Entry(buffers, {scalar.name: self.cells[scalar.name, 0, 8] for scalar in self.contract.scalars})

    def _requires(self, entry: Entry) -> list[Value]:
        names = self._names(entry.scalars, functools.partial(_reader, entry.buffers))
        return [*truths_of(self.claim.requires, self.claim.lets, names), *self._fixed_bits(entry)]

    def _fixed_bits(self, entry: Entry) -> Iterator[Value]:
        """What the contract's `where` says, as one truth for each run of bits in a byte."""
        contents = {**entry.buffers, **{name: bytes_of(value, 8) for name, value in entry.scalars.items()}}
        for name, fixed in self.contract.fixed.items():
            for byte, mask_of_byte in enumerate(fixed.mask.to_bytes(len(contents[name]), "little")):
                for run in re.finditer("1+", f"{mask_of_byte:08b}"[::-1]):
                    found, width = gather([contents[name][byte]]), len(run[0])
                    wanted = fixed.ones >> 8 * byte + run.start() & mask(width)
                    yield terms.zero(terms.subtract(terms.bits(found, run.start(), width), wanted))

    def names_after(self, buffers: Mapping[str, Sequence[Byte]], returned: Value) -> dict[str, Meaning]:
        before, after = (functools.partial(_reader, source) for source in (self.entry.buffers, buffers))
        return self._names(self.entry.scalars, before, after, returned)

    def names_at(self, machine: SymbolicMachine) -> dict[str, Meaning]:
        buffers = {name: region.read(0, region.end) for name, region in machine.buffers.items()}
        return self.names_after(buffers, machine.returned)

    def ensures_of_any_result(self) -> list[Value]:
        """The conditions, with an input of its own for each word that the function leaves behind."""
        buffers = {name: Region("", 0, len(data)).read(0, len(data)) for name, data in self.entry.buffers.items()}
        return self.ensures(self.names_after(buffers, terms.fresh("result", 0, mask(64))))

    def ensures(self, names: Mapping[str, Meaning]) -> list[Value]:
        return truths_of(self.claim.ensures, self.claim.lets, names)

    def _names(
        self,
        scalars: Mapping[str, Value],
        before: Callable[[str], Reader],
        after: Callable[[str], Reader] | None = None,
        returned: Value = 0,
    ) -> dict[str, Meaning]:
        """Without `after`, they are the names for `requires`."""

        def too_early(what: str, *_: object) -> Value:
            raise InputError(f"bad condition: `requires` is about the inputs, so it cannot use {what}.")

        def view(buffer: Buffer) -> Bytes:
            old = before(buffer.name)
            new = after(buffer.name) if after else functools.partial(too_early, f"the final value of {buffer.name}")
            return Bytes(0, buffer.size.constant, new if buffer.role == "out" else old, old, new)

        result: Meaning = returned if after else Later(functools.partial(too_early, "the result"))
        return {"result": result, **scalars, **{buffer.name: view(buffer) for buffer in self.contract.buffers}}

    def arguments(self, values: Mapping[Term, int]) -> dict[str, int]:
        """Each argument as an integer, from values of the inputs. One that does not matter takes its least value."""
        found = dict.fromkeys([*self.entry.buffers, *self.entry.scalars], 0)
        for (name, start, end), cell in self.cells.items():
            factor, variable = (cell.data[1], cell.args[0]) if is_a(cell, "sum") else (1, cell)
            low, high = terms.interval(variable)
            value = values.get(variable, min(max(0, low), high)) if isinstance(variable, Term) else variable
            found[name] |= (factor * value & mask(8 * (end - start))) << 8 * start
        return found

    def numbers(self) -> list[Value]:
        """The initial value of each buffer that is an input."""
        inputs = (b.name for b in self.contract.buffers if b.role != "out" and b.size.constant <= _LARGEST_NUMBER)
        return [number_in(self.entry.buffers[name]) for name in inputs]


def _reader(buffers: Mapping[str, Sequence[Byte]], name: str) -> Reader:
    return lambda start, end, is_signed: number_in(buffers[name][start:end], is_signed)


def implied_bounds(truths: Sequence[Value], inputs: Iterable[Value]) -> dict[Value, tuple[int, int]]:
    """An interval for each of `inputs`, in which it lies wherever `truths` hold."""
    bounds = {value: terms.interval(value) for value in inputs}
    for part in [part for truth in truths for part in conjuncts(truth)] * 2:
        if is_a(part, "nonnegative") or is_a(part, "zero"):
            _propagate(part.args[0], 0, 0 if part.kind == "zero" else terms.interval(part.args[0])[1], bounds)
    return bounds


def _propagate(value: Value, low: int, high: int, bounds: dict[Value, tuple[int, int]]) -> None:
    """Narrow the `bounds` of inputs to what `low <= value <= high` implies."""
    if is_a(value, "input") and value in bounds:
        bounds[value] = max(bounds[value][0], low), min(bounds[value][1], high)
    elif is_a(value, "quotient"):
        _propagate(value.args[0], low * value.data[0], (high + 1) * value.data[0] - 1, bounds)
    elif is_a(value, "sum"):
        parts = list(zip(value.data[1:], value.args, strict=True))
        spans = [sorted(factor * end for end in bounds.get(arg, terms.interval(arg))) for factor, arg in parts]
        least, most = (value.data[0] + sum(span[side] for span in spans) for side in (0, 1))
        for (factor, arg), (smallest, largest) in zip(parts, spans, strict=True):
            bottom, top = low - (most - largest), high - (least - smallest)
            if factor < 0:
                bottom, top = -top, -bottom
            _propagate(arg, -(-bottom // abs(factor)), top // abs(factor), bounds)
