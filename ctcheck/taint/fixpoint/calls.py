"""Makes a contract's calls in order, on the usual paths and then on each detour."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ctcheck.contract.model import Call
from ctcheck.platform.calls import RETURN
from ctcheck.platform.placement import Placement, place_call
from ctcheck.taint import tuning
from ctcheck.taint.context import Context, Detour
from ctcheck.taint.domains import linear
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.state import Paths, State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value
from ctcheck.taint.fixpoint.entry import Entry
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.notes import Note
from ctcheck.taint.semantics.leftovers import note_leftovers

Progress = tuple[State, dict[str, Value]]  # between calls, with the value of each name in the contract


class Pending(NamedTuple):
    """Paths that are in the call with that number, or else a state in which it is about to be made."""

    number: int
    values: dict[str, Value]
    paths: Detour | State


class Calls:
    """`calls` has each with its function, by number. Constructors have negative numbers."""

    def __init__(self, calls: Mapping[int, tuple[Call, int]], walker: Walker, entry: Entry) -> None:
        self._calls, self._walker, self.entry = calls, walker, entry
        self.context, self._log = walker.context, walker.log
        self.pending = deque[Pending]()
        self.number = min(calls)  # of the call at hand
        self.before_call: Callable[[list[Progress]], None] = lambda progress: None

    def make(self) -> None:
        """The usual paths first, and then each detour with the calls that follow it."""
        log = self._log
        self.follow(self.pending.popleft())
        single_path, early_dispatches = log.single_path, log.hints.early_dispatches
        while self.pending:
            self.follow(self.pending.popleft())
        log.single_path, log.hints.early_dispatches = single_path, early_dispatches

    def follow(self, pending: Pending) -> None:
        self.number, self.entry.values, paths = pending
        if isinstance(paths, State):
            self.context.generation = 0
            self._make_from(self.number, [(paths, pending.values)])
            return
        self._plan(self.number)
        progress = self._returned(self.number, self._walker.follow(paths))
        if progress or (paths.is_inside and not paths.generation):
            self._make_from(pending.number + 1, progress)

    def set_aside_detours(self) -> None:
        self.pending.extend(Pending(self.number, dict(self.entry.values), each) for each in self.context.detours)
        self.context.detours.clear()

    def _plan(self, number: int) -> Placement:
        call, function = self._calls[number]
        self.context.placement = placement = place_call(self.context.image, call, function)
        self.context.stack.arguments_end = placement.stack_end
        return placement

    def _make_from(self, first: int, progress: list[Progress]) -> None:
        context, log = self.context, self._log
        for number in range(first, max(self._calls) + 1):
            if not progress:
                break
            self.number, (call, address) = number, self._calls[number]
            self.before_call(progress)
            before, progress = progress, []
            for state, self.entry.values in before:
                self.entry.prepare(state, self._plan(number))
                context.caller, log.hints.early_dispatches = address, len(log.dispatches)
                context.breadth = len(before)
                outcomes = self._walker.call(address, state, None, context.layout.address(RETURN))
                progress += self._returned(number, outcomes)
        if not progress:
            call, address = self._calls[self.number]
            if not log.doubts and context.plan.is_whole and not context.generation:
                context.doubt(f"no path through {call.function} returns. Check the contract's arguments", address)
            return
        log.returned |= not context.generation
        for state, _ in progress:
            note_leftovers(context, state)
            for name in _changed_hooks(context, state):
                log.doubts[Note(f"this call both follows and changes the writable pointer {name}")] = None

    def _returned(self, number: int, outcomes: Paths) -> list[Progress]:
        context, (call, address), values = self.context, self._calls[number], self.entry.values
        self.set_aside_detours()
        if set(outcomes) - {RETURN}:
            context.doubt(f"{call.function} may return to somewhere other than its caller", address)
        states, progress = outcomes.get(RETURN, []), []
        overrun = states[0].overrun if states and all(each.overrun for each in states) else None
        for state in states:
            for note in filter(None, (None if context.generation else overrun, state.unmodelled)):
                context.doubt(*note)
            for observer in context.observers if number >= 0 else ():
                observer.returned(state)
            results = self.entry.results(state, self._plan(number))
            if _may_be_expected(call, results[0], state):
                self._log.as_expected.add(number)
            progress.append((state, values | dict(zip(call.binds, results, strict=False))))
        return progress


def _may_be_expected(call: Call, result: Value, state: State) -> bool:
    equal = 1 if call.returns is None else apply("equal", call.return_width, (result, call.returns), state.constraints)
    return not isinstance(equal, int | linear.Linear) or state.constraints.constant(equal) != 0


def _changed_hooks(context: Context, state: State) -> Iterator[str]:
    """A pointer that the contract's own calls set from their arguments is not at its default in the next call."""
    layout = context.layout
    for address, targets in context.trusted_hooks.items():
        if data := layout.data_at(address):
            before, after = (
                memory.read(data, data.origin + address, layout.word, state.constraints)
                for memory in (Memory(layout), state.memory)
            )
            values = (
                listed(after, state.constraints, tuning.MOST_OPTIONS) if isinstance(after, linear.Linear) else [after]
            )
            if not {0, before, *map(layout.address, targets)}.issuperset(values):
                yield context.program.variable_name(address)
