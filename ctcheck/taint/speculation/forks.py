"""Follows the right paths, and notes at each branch the state in which a wrong one starts."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ctcheck.code.graph import Graph
from ctcheck.isa.ir import Meaning, Operand
from ctcheck.isa.operations import OPERATIONS, evaluate
from ctcheck.taint import tuning
from ctcheck.taint.blocks import Block
from ctcheck.taint.context import Context
from ctcheck.taint.domains.frames import Frame
from ctcheck.taint.domains.linear import Linear, Number
from ctcheck.taint.domains.regions import ANY_WORD
from ctcheck.taint.domains.state import Paths, State
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.fixpoint.footprint import Footprint
from ctcheck.taint.fixpoint.loops import Loop
from ctcheck.taint.fixpoint.operands import Accesses
from ctcheck.taint.fixpoint.portable import PortableSummaries
from ctcheck.taint.fixpoint.summaries import Summaries
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.speculation import override
from ctcheck.taint.speculation.barriers import Barriers


class Fork(NamedTuple):
    """The `branch`, in the function that starts at `entry`, goes to `side` although the `flags` are as they are."""

    entry: int
    branch: int
    side: int
    flags: tuple[tuple[str, int], ...] = ()


@dataclass
class Activation:
    """All the calls that have had one stack of frames. `frame` is the innermost, and describes each of them."""

    frame: Frame
    arguments_end: int
    forks: dict[Fork, State] = field(default_factory=dict)
    joins: Counter[int] = field(default_factory=Counter)  # at each branch
    callees: "dict[object, Activation]" = field(default_factory=dict)


class ForkingWalker(Walker):
    """It leaves the wrong paths in `calls`. `entries` has the start of the function around each call site.

    A loop forks in every round, and joining all those states would cost far more than the loop. So one state that has
    come to such a branch is sent down both sides. The wrong paths from there take every way, so they cover that right
    path and all its forks up to the next barrier: it `is_shadowed`. If it `may_stop`, there is no such barrier.
    """

    def __init__(self, context: Context, interpreter: Interpreter, barriers: Barriers, may_stop: bool) -> None:
        super().__init__(context, interpreter)
        self.calls: dict[object, Activation] = {}
        self.entries: dict[int, int] = {}
        self._barriers, self._may_stop = barriers, may_stop
        self._by_shadow = {
            False: self._summaries,
            True: PortableSummaries(context, self._enter_shadowed, Summaries(context, self.enter).call),
        }
        self._outside = 0  # how many calls around here are of code that the claim is not about

    @override
    def call(self, target: int, state: State, site: int | None, return_address: Number) -> Paths:
        """A summary of a call whose branches needed no forks does not fit one whose branches do."""
        state.is_shadowed &= site is not None
        self._summaries = self._by_shadow[state.is_shadowed]
        return super().call(target, state, site, return_address)

    def _enter_shadowed(self, target: int, state: State) -> Paths:
        state.is_shadowed = True
        return self.enter(target, state)

    @override
    def _run_callee(self, target: int, state: State) -> Paths:
        names = dict(self.program.special.get(target, ()))
        is_source = any(each.function in names for each in self.context.settings.random_sources)
        self._outside += is_source
        try:
            return super()._run_callee(target, state)
        finally:
            self._outside -= is_source

    @override
    def _implementations(self, target: int, state: State) -> list[int]:
        """An IFUNC's resolver runs when the program is loaded."""
        self._outside += 1
        try:
            return super()._implementations(target, state)
        finally:
            self._outside -= 1

    @override
    def _call_from(self, graph: Graph, block: Block, site: int, target: int, state: State, paths: Paths) -> None:
        self.entries.setdefault(site, graph.order[0])
        super()._call_from(graph, block, site, target, state, paths)

    @override
    def _move_on(self, graph: Graph, block: Block, state: State, paths: Paths, loop: Loop | None) -> None:
        if self._barriers.ends_shadow(block):
            state.is_shadowed = False
            self.context.effects += 1
        super()._move_on(graph, block, state, paths, loop)

    @override
    def _sides(
        self, graph: Graph, block: Block, last: Meaning, state: State, loop: Loop | None
    ) -> list[tuple[int, State]]:
        assert isinstance(last.target, int)
        sides, other = super()._sides(graph, block, last, state, loop), {block.end: last.target, last.target: block.end}
        if state.is_shadowed or block.end == last.target:
            return sides
        self.context.effects += 1
        if self._outside or any(isinstance(each, Footprint | Accesses) for each in self.context.observers):
            return sides  # any attempt at a summary has now failed, and the call will be made anew
        here, entry, branch = self._activation(), graph.order[0], self.context.address
        masked = [side for side in other if self._reads_flags(graph, side)]
        here.joins[branch] += 1
        if here.joins[branch] > tuning.FORKS_BEFORE_SHADOW and not masked:
            for side in other:
                self._note(here, Fork(entry, branch, side), state)
            for _, each in sides:
                each.is_shadowed = True
            return [] if self._may_stop else sides
        for side, each in sides:
            for flags in self._flag_cases(block, each, side == last.target) if other[side] in masked else [{}]:
                self._note(here, Fork(entry, branch, other[side], tuple(flags.items())), each)
        return sides

    def _reads_flags(self, graph: Graph, side: int) -> bool:
        block = self.program.block(graph.blocks[side]) if side in graph.blocks else None
        return bool(block and block.last.flow != "unsupported" and not block.read.isdisjoint(self.context.arch.flags))

    def _flag_cases(self, block: Block, state: State, is_taken: bool) -> Iterator[dict[str, int]]:
        """Each value that the flags of a branch can have if it should go that way. A mask is made from them."""
        steps = [step[6] for step in block.by_instruction[-1].steps if step[1] not in self.context.arch.registers]
        used = {block.last.condition, *(name for op in steps for name in op.args)}
        public = (name for name in self.context.arch.flags if name in used and not secret_bits(state.registers[name]))
        choices = {name: self._values_of(state, name) for name in public}
        for values in itertools.product(*choices.values()):
            known: dict[Operand, int] = dict(zip(choices, values, strict=True))
            for kind, width, out, args, lane in steps:
                if kind in OPERATIONS and all(isinstance(each, int) or each in known for each in args):
                    known[out] = evaluate(kind, width, lane, [_value(known, each) for each in args])
                else:
                    known.pop(out, None)
            if known.get(block.last.condition, is_taken) == is_taken:
                yield dict(zip(choices, values, strict=True))

    def _values_of(self, state: State, flag: str) -> tuple[int, ...]:
        value = state.registers[flag]
        known = state.constraints.constant(value) if isinstance(value, int | Linear) else None
        return (0, 1) if known is None else (known & 1,)

    def _note(self, here: Activation, fork: Fork, state: State) -> None:
        if self._barriers.is_at(fork.side):
            return
        own = state.copy()
        own.registers.update(fork.flags)
        if fork in here.forks:
            self.context.budget.spent += tuning.FORK_WORK
            here.forks[fork].join(own, self.program.widths, (), (), gated=False)
        else:
            here.forks[fork] = own

    def _activation(self) -> Activation:
        level, end = self.calls, self.context.stack.arguments_end
        for frame in self.context.frames:
            key = frame.function, frame.call_site, frame.base, frame.result, end
            found = level.get(key) or level.setdefault(key, Activation(frame, end))
            if found.frame.registers != frame.registers:
                pairs = zip(found.frame.registers, frame.registers, strict=True)
                found.frame = found.frame._replace(registers=tuple(a if a == b else ANY_WORD for a, b in pairs))
            level = found.callees
        return found


def _value(known: Mapping[Operand, int], operand: Operand) -> int:
    return operand if isinstance(operand, int) else known[operand]
