"""Follows each path from the start of a process until it is about to read a secret, and keeps its last checkpoint.

The checkpoints together cover every call. Whatever came after one is thrown away, since each run does that again.
"""

from collections.abc import Callable
from contextlib import suppress

from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context, Detour
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.state import State
from ctcheck.taint.fixpoint.calls import Calls, Pending, Progress


class _StopError(Exception):
    """The path has come to a secret or to a doubt."""


class Checkpoints:
    """`is_clear` says that no path has come to a doubt, and `is_long` that one lies in a call of the contract's."""

    def __init__(self, calls: Calls, stops_before: Callable[[int], bool]) -> None:
        """No path goes into a call whose number it `stops_before`."""
        self._calls, self._context, self._stops_before = calls, calls.context, stops_before
        self._usual_before_call, calls.before_call = calls.before_call, self._before_call
        self._found: list[Pending] = []
        self._waiting = 0  # how many other paths had been set aside by the last checkpoint
        self.is_clear, self.is_long = True, False

    def find(self) -> None:
        """A failure or an exception is no set-up, so its path is a checkpoint as it stands."""
        calls = self._calls
        while calls.pending:
            self._found.append(pending := calls.pending.popleft())
            self._waiting = len(calls.pending)
            if not (isinstance(pending.paths, Detour) and pending.paths.generation):
                with suppress(_StopError, BudgetSpentError):
                    calls.follow(_copied(pending, self._context))
                self._take_back()

    def _take_back(self) -> None:
        context, log = self._context, self._context.log
        self.is_clear &= not log.doubts
        while len(self._calls.pending) > self._waiting:
            self._calls.pending.pop()
        for each in (context.detours, context.frames, context.widening, log.leaks, log.doubts):
            each.clear()
        context.nesting, context.breadth, context.budget.limit = 0, 1, context.plan.budget

    def keep(self, paths: Detour | State) -> None:
        """They are all that is left of the path at hand."""
        calls = self._calls
        if any(self._context.log.faults):
            self.stop()
        calls.set_aside_detours()
        self._found[-1], self._waiting = Pending(calls.number, dict(calls.entry.values), paths), len(calls.pending)
        self.is_long |= isinstance(paths, Detour) and calls.number >= 0

    def stop(self) -> None:
        raise _StopError

    def _before_call(self, progress: list[Progress]) -> None:
        self._usual_before_call(progress)
        [(state, self._calls.entry.values)] = progress
        self.keep(state.copy())
        if self._stops_before(self._calls.number):
            self.stop()

    def copies(self, context: Context) -> list[Pending]:
        """For a run to go on from."""
        return [_copied(each, context) for each in self._found]


def _copied(pending: Pending, context: Context) -> Pending:
    def copied(state: State) -> State:
        return state.assuming(Constraints(state.constraints.known.copy(), context.budget))

    if isinstance(paths := pending.paths, State):
        return pending._replace(paths=copied(paths))
    inside = {address: list(map(copied, states)) for address, states in paths.paths.items()}
    return pending._replace(paths=paths._replace(paths=inside))
