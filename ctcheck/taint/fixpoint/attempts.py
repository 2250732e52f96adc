"""An analysis of a call that counts only if it finds nothing."""

from collections.abc import Callable
from typing import NamedTuple

from ctcheck.taint.blocks import Block
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context
from ctcheck.taint.domains.state import Paths


class Success(NamedTuple):
    """With all the blocks that it ran, and all that it assumed."""

    outcomes: Paths
    blocks: dict[Block, None]
    assumptions: dict[str, None]

    def record(self, context: Context) -> None:
        context.log.blocks.update(self.blocks)
        context.log.assumptions.update(self.assumptions)


def attempt(context: Context, work: int, call: Callable[[], Paths]) -> Success | None:
    """It is given up at its first finding or doubt, even one that is known already, or after that much work.

    A success is in the log only once it is recorded. A failure leaves no finding, doubt, detour or summary.
    """
    log, budget = context.log, context.budget
    reported = log.leaks, log.doubts, log.blocks, log.assumptions
    settings = context.plan, budget.limit, context.invariants
    position = context.frames[:], context.widening[:], context.nesting, context.breadth, context.caller
    detours, summaries, single_path = len(context.detours), len(context.summaries), log.single_path
    log.leaks, log.doubts, log.blocks, log.assumptions = {}, {}, {}, {}
    context.plan, context.invariants = context.plan._replace(enough=1, sought=frozenset()), {}
    budget.limit = min(budget.limit, budget.spent + work)
    try:
        success: Success | None = Success(call(), log.blocks, log.assumptions)
    except BudgetSpentError:
        success = None
    if any(log.faults) or success is None:
        success, log.single_path = None, single_path
        context.frames[:], context.widening[:], context.nesting, context.breadth, context.caller = position
        take_back(context, detours, summaries)
    log.leaks, log.doubts, log.blocks, log.assumptions = reported
    context.plan, budget.limit, context.invariants = settings
    return success


def take_back(context: Context, detours: int, summaries: int) -> None:
    """All but the first so many. A summary may count on a finding that is no longer in the log."""
    while len(context.detours) > detours:
        context.detours.pop()
    while len(context.summaries) > summaries:
        context.summaries.pop().pop()
