"""Puts what is proved of a function in the place of a call to it."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from ctcheck.algebra import terms
from ctcheck.algebra.composed.lemmas import Lemma
from ctcheck.algebra.conditions import values_of
from ctcheck.algebra.decision import conjuncts
from ctcheck.algebra.lowering import gather, pointer
from ctcheck.algebra.machine import SymbolicMachine
from ctcheck.algebra.memory import StopError, bytes_of
from ctcheck.algebra.statement import Cell, Statement, implied_bounds
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Value, is_a
from ctcheck.contract.model import Buffer, Constant, Scalar
from ctcheck.isa.operations import mask

Footprint = Mapping[str, Set[int]]  # for each buffer, the bytes that some path writes
State = Mapping[Cell, Value]


class Callee:
    """A lemma as terms in `inputs` and `outputs`, which stand for the cells of any call.

    Its proof must have shown that only `written` bytes change. Nothing is known of the value that it returns.
    """

    def __init__(self, lemma: Lemma, written: Footprint) -> None:
        self.lemma, self.name, self.written = lemma, lemma.contract.function, written
        self._statement = statement = Statement(lemma.contract, lemma.claim)
        outputs = {
            (name, start, end): terms.fresh(name, 0, mask(8 * (end - start)))
            for name, start, end in statement.cells
            if not written.get(name, set()).isdisjoint(range(start, end))
        }
        buffers = {name: list(data) for name, data in statement.entry.buffers.items()}
        for (name, start, end), output in outputs.items():
            buffers[name][start:end] = bytes_of(output, end - start)
        returned = terms.fresh("result", 0, mask(64))
        ensures = statement.ensures(statement.names_after(buffers, returned))
        self._has_result = returned in terms.cone(ensures)

        spoken_of = statement.named | {term.data[0] for term in terms.cone(ensures) if term.kind == "input"}
        unset = {buffer.name for buffer in lemma.contract.buffers if buffer.role == "out" and buffer.content is None}
        self.scratch = unset - spoken_of
        self.inputs = {cell: value for cell, value in statement.cells.items() if cell[0] not in self.scratch}
        bounds = implied_bounds(ensures, [*statement.cells.values(), *outputs.values()])
        narrowed = Substitution({x: terms.fresh(cell[0], *bounds[x]) for cell, x in outputs.items()})
        self.outputs = {cell: narrowed(x) for cell, x in outputs.items() if cell[0] not in self.scratch}
        self.requires = [part for truth in statement.requires for part in conjuncts(truth)]
        self.ensures = [part for truth in ensures for part in conjuncts(narrowed(truth))]

    def before(self, expressions: Sequence[str]) -> list[Value]:
        """Their values when the function is entered."""
        statement = self._statement
        return values_of(expressions, self.lemma.claim.lets, statement.names_after(statement.entry.buffers, 0))

    def after(self, values: Sequence[Value]) -> list[Value]:
        """Those values of the state on entry, as they are for the state that the function leaves."""
        return list(map(self.given({**self.inputs, **self.outputs}, {}), values))

    def given(self, before: State, outputs: State) -> Substitution:
        pairs = itertools.chain(
            ((self.inputs[cell], value) for cell, value in before.items()),
            ((self.outputs[cell], value) for cell, value in outputs.items()),
        )
        return Substitution({general: value for general, value in pairs if is_a(general, "input")})

    def obligations(self, before: State) -> Iterator[Value]:
        """What must hold of a call's cells. The statement has moved a part of `requires` into its inputs."""
        given = self.given(before, {})
        for cell, general in self.inputs.items():
            (low, high), value = terms.interval(general), before[cell]
            if not terms.fits(value, low, high):
                yield from (terms.at_most(low, value), terms.at_most(value, high))
            yield terms.zero(terms.subtract(value, given(general)))
        yield from map(given, self.requires)

    def places(self, machine: SymbolicMachine) -> dict[str, Value] | None:
        """The value or the address of each named argument, if they are of the shape for which the lemma is proved."""
        [call, *others], registers = self.lemma.contract.calls, machine.arch.convention.arguments
        if others or call.result or call.returns is not None or self._has_result or call.arguments[len(registers) :]:
            return None
        named: dict[str, Value] = {}
        for argument, register in zip(call.arguments, registers, strict=False):
            value = machine.registers[register]
            match argument:
                case Constant():
                    fits = value == argument.value
                case Scalar():
                    fits = terms.fits(value, *terms.interval(self.inputs[argument.name, 0, 8]))
                case Buffer():
                    fits = is_a(value, "pointer")
                case _:
                    fits = False
            if not fits or (isinstance(argument, Scalar | Buffer) and named.setdefault(argument.name, value) != value):
                return None
        return named if all(self._are_apart(machine, named)) else None

    def _are_apart(self, machine: SymbolicMachine, named: Mapping[str, Value]) -> Iterator[bool]:
        """The proof took its buffers to be distinct, which makes no difference between two that are only read."""
        for a, b in itertools.combinations(self.lemma.contract.buffers, 2):
            (region, start), (other, other_start) = (machine.memory.resolve(named[each.name]) for each in (a, b))
            overlap = region is other and -b.size.constant < other_start - start < a.size.constant
            yield not (overlap and (self.written[a.name] or self.written[b.name]))


@dataclass(frozen=True)
class Call:
    """`callee.ensures` hold of these cells once its obligations are shown."""

    callee: Callee
    before: State
    outputs: State

    @functools.cached_property
    def of(self) -> Substitution:
        """Turns a term of the callee into that of this call."""
        return self.callee.given(self.before, self.outputs)


def make_call(machine: SymbolicMachine, callees: Sequence[Callee]) -> Call:
    """`machine` is at the entry of the function that all of `callees` are about. This changes only its memory."""
    memory, stack_pointer = machine.memory, machine.registers[machine.arch.stack_pointer]
    stack, offset = memory.resolve(stack_pointer)
    if stack.alignment < 16 or (stack.residue + offset) % 16 != machine.arch.entry_misalignment:
        raise StopError(f"it calls {callees[0].name} with a stack that may not be aligned")
    if machine.registers[machine.arch.thread_pointer] is not memory.address(machine.image.thread_pointer):
        raise StopError(f"it calls {callees[0].name} with another thread pointer")
    for callee in callees:
        if (named := callee.places(machine)) is not None:
            return _call(machine, callee, named)
    raise StopError(f"it calls {callees[0].name} with arguments for which that has no claim")


def _call(machine: SymbolicMachine, callee: Callee, named: Mapping[str, Value]) -> Call:
    memory, data = machine.memory, {}
    for buffer in callee.lemma.contract.buffers:
        if buffer.alignment > 1 and memory.alignment_assumption(named[buffer.name], buffer.alignment):
            raise StopError(f"it calls {callee.name} with a buffer that may not be aligned")
        if buffer.name in callee.scratch:
            memory.forget(named[buffer.name], buffer.size.constant)
        else:
            data[buffer.name] = memory.read(named[buffer.name], buffer.size.constant)
    before = {
        (name, start, end): gather(data[name][start:end]) if name in data else named[name]
        for name, start, end in callee.inputs
    }
    outputs = {cell: _like(general, callee.lemma.in_bits) for cell, general in callee.outputs.items()}
    for (name, start, end), value in outputs.items():
        region, offset = memory.resolve(named[name])
        memory.write(pointer(region, offset + start), bytes_of(value, end - start))
    return Call(callee, before, outputs)


def _like(general: Value, in_bits: bool) -> Value:
    low, high = terms.interval(general)
    if in_bits and low < high:
        return terms.join((at, terms.fresh("bit", 0, 1)) for at in range(high.bit_length()))
    return terms.fresh("output", low, high)
