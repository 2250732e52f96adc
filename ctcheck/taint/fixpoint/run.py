"""One run of the engine over a contract's calls."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ctcheck.contract import Call, Contract
from ctcheck.platform.calls import RETURN
from ctcheck.platform.placement import Placement, place_call
from ctcheck.taint import tuning
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context, Detour, Plan
from ctcheck.taint.domains import linear
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.state import Paths, State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value
from ctcheck.taint.fixpoint.entry import Entry, has_secrets
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.log import Log
from ctcheck.taint.models.traces import Traces
from ctcheck.taint.notes import Note
from ctcheck.taint.observers import Observer
from ctcheck.taint.program import Program
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.semantics.leftovers import note_leftovers

if TYPE_CHECKING:
    from ctcheck.taint.points_to.pointers import Pointers

Watcher = Callable[[Context], Observer]
_Progress = tuple[State, dict[str, Value]]  # between calls, with the value of each name in the contract


class Subject(NamedTuple):
    """A contract, the address of each function that it calls, and what the writable pointers can hold."""

    program: Program
    contract: Contract
    entries: Sequence[int]
    pointers: "Callable[[], Pointers]"
    on_progress: Callable[[int, int], None]  # the work of the run so far, and the function at hand


def run(subject: Subject, plan: Plan, watchers: Sequence[Watcher], suspicious: bool) -> Log:
    """What a call leaves secret in globals is secret when the next one starts, so this repeats until that is stable.

    If `suspicious`, the arguments that the contract leaves out count as secret.
    """
    work = 0
    while True:
        context = Context(subject.program, plan, subject.pointers)
        context.on_progress = subject.on_progress
        log = context.log
        log.leftovers, log.observers = dict(plan.leftovers), [watcher(context) for watcher in watchers]
        context.observers += [*log.observers, *([Traces(context)] if context.settings.wiped else ())]
        log.is_suspicious = suspicious
        walker = Walker(context, Interpreter(context, Access(context)))
        try:
            _Calls(subject, walker, Entry(context, subject.contract, suspicious)).make()
        except BudgetSpentError:
            log.is_spent = True
        log.work = work = work + context.budget.spent
        if log.is_spent or log.leftovers == dict(plan.leftovers):
            if log.returned and not (
                has_secrets(subject.contract) or context.settings.secret_globals or log.made_secrets
            ):
                log.doubts[Note("nothing is secret, so there is nothing to prove. Mark an argument `secret`")] = None
            return log
        plan = plan._replace(budget=plan.budget - context.budget.spent, leftovers=tuple(log.leftovers.items()))


class _Calls:
    def __init__(self, subject: Subject, walker: Walker, entry: Entry) -> None:
        self._calls = list(zip(subject.contract.calls, subject.entries, strict=True))
        self._walker, self._entry, self._context, self._log = walker, entry, walker.context, walker.log
        # Each with the number of its call, and what the earlier ones have returned.
        self._detours = deque[tuple[int, dict[str, Value], Detour]]()

    def make(self) -> None:
        """The usual paths first, and then each detour with the calls that follow it."""
        log = self._log
        self._make_from(0, [(self._entry.first_state(), self._entry.values)])
        single_path, early_dispatches = log.single_path, log.hints.early_dispatches
        while self._detours:
            number, self._entry.values, detour = self._detours.popleft()
            self._plan(number)
            if progress := self._returned(number, self._walker.follow(detour)):
                self._make_from(number + 1, progress)
        log.single_path, log.hints.early_dispatches = single_path, early_dispatches

    def _plan(self, number: int) -> Placement:
        placement = place_call(self._context.image, self._calls[number][0])
        self._context.stack.arguments_end = placement.stack_end
        return placement

    def _make_from(self, first: int, progress: list[_Progress]) -> None:
        context, log = self._context, self._log
        for number, (call, address) in list(enumerate(self._calls))[first:]:
            before, progress = progress, []
            for state, self._entry.values in before:
                self._entry.prepare(state, self._plan(number))
                context.caller, log.hints.early_dispatches = address, len(log.dispatches)
                context.breadth = len(before)
                outcomes = self._walker.call(address, state, None, context.layout.address(RETURN))
                progress += self._returned(number, outcomes)
            if not progress:
                if not log.doubts and context.plan.is_whole and not context.generation:
                    context.doubt(f"no path through {call.function} returns. Check the contract's arguments", address)
                return
        log.returned |= not context.generation
        for state, _ in progress:
            note_leftovers(context, state)
            for name in _changed_hooks(context, state):
                log.doubts[Note(f"this call both follows and changes the writable pointer {name}")] = None

    def _returned(self, number: int, outcomes: Paths) -> list[_Progress]:
        context, (call, address), values = self._context, self._calls[number], self._entry.values
        self._detours.extend((number, dict(values), detour) for detour in context.detours)
        context.detours.clear()
        if set(outcomes) - {RETURN}:
            context.doubt(f"{call.function} may return to somewhere other than its caller", address)
        states, progress = outcomes.get(RETURN, []), []
        overrun = states[0].overrun if states and all(each.overrun for each in states) else None
        for state in states:
            for note in filter(None, (None if context.generation else overrun, state.unmodelled)):
                context.doubt(*note)
            for observer in context.observers:
                observer.returned(state)
            results = self._entry.results(state, self._plan(number))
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
