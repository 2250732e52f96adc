"""A walker that first lets each function be followed as set-up."""

from collections.abc import Callable, Sequence

from ctcheck.findings import Kind
from ctcheck.taint.blocks import Block
from ctcheck.taint.context import Context
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.fixpoint.walker import RETURNING, Walker
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.start.path import Path, SetUp


class StartWalker(Walker):
    def __init__(
        self, context: Context, interpreter: Interpreter, set_up: SetUp, hears_every_access: bool = False
    ) -> None:
        super().__init__(context, interpreter)
        self._set_up = set_up
        self._is_nested = False  # in a function that has been handed over
        set_up.path = None
        self._observers = context.observers
        self._observers.append(_Accesses(set_up, hears_every_access))

    def _run_function(self, entry: int, state: State) -> Paths:
        """Only the contract's own function, or one that a detour goes on in, can hold the only path."""
        is_only = not self._is_nested and self._depth <= 1 and self.context.breadth == 1
        is_for_summary = self.context.observers is not self._observers
        is_nested, self._is_nested = self._is_nested, True
        try:
            if is_for_summary or entry in self.program.special or self._cancelling.is_below_named():
                return super()._run_function(entry, state)
            return Path(self, self._set_up, entry, state, is_only).follow()
        finally:
            self._is_nested, self._set_up.path = is_nested, None

    def take_over(self, entry: int, paths: Paths) -> Paths:
        graph, outcomes = self._graph(entry), Paths()
        for address in [address for address in paths if 0 <= address < RETURNING and address not in graph.position]:
            for state in paths.pop(address):
                self.send_all(outcomes, super()._run_function(address, state))
        self.send_all(outcomes, self._finish(entry, paths))
        return outcomes

    def follow_each(self, paths: Paths) -> Paths:
        outcomes = Paths()
        for address, state in each_of(paths):
            for destination, outcome in each_of(self._run_function(address, state)):
                if destination in outcomes:  # even in a careful run, since set-up goes on only with one state
                    self.join(outcomes[destination][0], destination, outcome, None)
                else:
                    outcomes[destination] = [outcome]
        return outcomes

    def after_block(self, entry: int, block: Block, state: State) -> Paths:
        graph, paths = self._graph(entry), Paths()
        if block.last.flow not in (
            "trap",
            "unsupported",
        ):  # the graph may have cut it short, where a jump leads into it
            ending = block.instructions[-1:]
            block = self.program.block(next(each for each in graph.blocks.values() if each.instructions[-1:] == ending))
        self.context.block, self.context.step = block, len(block.steps)
        self._move_on(graph, block, state, paths, None)
        return paths


class _Accesses(Observer):
    """It hears of those that models make, and of all that may be inexact. If it `is_stepwise`, of every one."""

    is_about_secrets = True

    def __init__(self, set_up: SetUp, is_stepwise: bool) -> None:
        self._set_up, self.is_stepwise = set_up, is_stepwise

    def reveal(self, kind: Kind, state: State) -> None:
        self._on_input()

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        path = self._set_up.path
        if writing and path and any(area.certain != range(area.start, area.end) for area in areas):
            path.note_saves()
        elif not writing and (path or self.is_stepwise):
            words = (state.memory.summary(*area[:3], state.constraints) for area in areas if area.region.writable)
            if any(map(secret_bits, words)):
                self._on_input()

    @property
    def _on_input(self) -> Callable[[], None]:
        return self._set_up.path.on_input if self._set_up.path else self._set_up.on_input
