"""A second look at a function with a finding in one of its loops, in which its secrets have names.

For `for (i = 0; i < 16; i++) mask = is_zero(i - secret)`, a compiler may count from `-secret` to `16 - secret`. Only
names show that the secret cancels, and they are too slow to give everywhere.
"""

from collections.abc import Callable

from ctcheck.code.graph import Graph
from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.state import Paths, State
from ctcheck.taint.fixpoint.attempts import attempt, take_back


class Cancelling:
    """Both analyses of the call are sound, so the second replaces the first if it finds nothing."""

    def __init__(self, context: Context, run_function: Callable[[int, State], Paths]) -> None:
        self._context, self._run_function = context, run_function
        self.named = context.log.hints.named = set(context.plan.named)
        self._tried = set(self.named)
        self._started: dict[int, int] = {}  # the work that had been done when each such call began

    def is_named(self, graph: Graph) -> bool:
        return graph.order[0] in self.named or self.is_below_named()

    def is_below_named(self) -> bool:
        """Whether this is early in a call of a function for which the plan names secrets, in its callees too."""
        below, spent = self._context.plan.named_below, self._context.budget.spent
        calls = [frame.first_serial for frame in self._context.frames if frame.function in below] if below else ()
        return any(spent - self._started.setdefault(call, spent) < tuning.NAMED_BELOW_WORK for call in calls)

    def run(self, entry: int, state: State) -> Paths:
        context, log, graph = self._context, self._context.log, self._context.program.graph(entry)
        if not graph.loop_ends or entry in self._tried or context.plan.enough is not None or context.plan.sought:
            return self._run_function(entry, state)
        start, (leaks, doubts), limit = state.copy(), log.faults, context.budget.limit
        detours, summaries, spent = len(context.detours), len(context.summaries), context.budget.spent
        outcomes = self._run_function(entry, state)
        if len(log.leaks) == leaks or entry in self._tried:
            return outcomes
        if not all(_is_in_loop(graph, address) for _, address in list(log.leaks)[leaks:]):
            return outcomes
        self._tried.add(entry)
        self.named.add(entry)
        first_detours, first_limit = list(context.detours)[detours:], context.budget.limit
        take_back(context, detours, summaries)
        context.budget.limit = limit
        work = min(tuning.NAMED_TIMES * (context.budget.spent - spent), tuning.MOST_NAMED_WORK)
        success = attempt(context, work, lambda: self._run_function(entry, start))
        if success is None:
            self.named.remove(entry)
            context.detours.extend(first_detours)
            context.budget.limit = first_limit
            return outcomes
        success.record(context)
        log.leaks, log.doubts = dict(list(log.leaks.items())[:leaks]), dict(list(log.doubts.items())[:doubts])
        log.hints.early_leaks = min(log.hints.early_leaks, leaks)
        return success.outcomes


def _is_in_loop(graph: Graph, address: int) -> bool:
    starts = (start for head, end in graph.loop_ends.items() for start in graph.order[graph.position[head] : end])
    return any(start <= address < graph.blocks[start].end for start in starts if start in graph.blocks)
