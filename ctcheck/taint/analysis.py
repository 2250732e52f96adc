"""Runs a contract through the engine as often as it takes to settle it."""

import functools
import itertools
import math
from typing import TYPE_CHECKING

from ctcheck.binary.image import load
from ctcheck.errors import InputError
from ctcheck.platform.calls import require_placeable
from ctcheck.room import with_room
from ctcheck.taint import tuning
from ctcheck.taint.budget import Cost
from ctcheck.taint.checks.constant_time import ConstantTime, Explained
from ctcheck.taint.checks.dispatch import unpinned_sides
from ctcheck.taint.checks.fit import misfits
from ctcheck.taint.context import Plan
from ctcheck.taint.fixpoint.run import Subject, Watcher, run
from ctcheck.taint.log import Log
from ctcheck.taint.notes import Note
from ctcheck.taint.program import Program, program
from ctcheck.target import Target

if TYPE_CHECKING:
    from ctcheck.taint.points_to.pointers import Pointers, Stored

BUDGET = 100_000_000

# Widening is quick and sound, but it can raise a false alarm that unrolling would not. So where the verdict may hang on
# it, loops are unrolled up to each of these costs in turn, within that many further steps.
UNROLLING = ((Cost(60_000, 40), 1_500_000), (Cost(3_000_000, 300), 6_000_000))
_DECIDED = {"branch": "a branch", "address": "an address", "latency": "how long this takes"}


class Analysis:
    def __init__(
        self, target: Target, always_explains: bool = False, watcher: Watcher | None = None, budget: int = BUDGET
    ) -> None:
        """If it `always_explains`, the log has an `Explained` observer even where there is no finding.

        With a `watcher`, it holds an observer for each run that it rests on, and does not say how secrets got anywhere.
        """
        self._always_explains = always_explains
        self.target = target
        self.program: Program = program(load(target.binaries, target.sysroot), target.settings)
        self.entries = [self._function(call.function) for call in target.contract.calls]
        require_placeable(self.program.image, target.contract, target.settings.arguments)
        self.subject = Subject(self.program, target.contract, self.entries, self._stored_pointers)
        self._watcher, self._budget = watcher, budget

    @functools.cached_property
    def _pointers(self) -> "Pointers":
        from ctcheck.taint.points_to.pointers import Pointers

        return Pointers(self.program.functions)

    def _stored_pointers(self, address: int) -> "Stored":
        return self._pointers.stored_at(address)

    def _function(self, name: str) -> int:
        symbol = self.program.image.lookup(name)
        if symbol.kind == "data":
            raise InputError(f"{name} is a variable. Give the name of a function.")
        return symbol.address

    def settle(self) -> Log:
        log = with_room(self._settle)
        if not self._watcher:
            log.doubts.update(dict.fromkeys(with_room(lambda: list(misfits(self.subject, log)))))
        return log

    def _settle(self) -> Log:
        plan = Plan(self._budget)
        log = self._run(plan)
        if closed := unpinned_sides(self.program, log):
            plan = plan._replace(closed=closed)
            log = self._run(plan)
        plans = _cases(plan, log) if any(log.faults) and not log.is_spent else []
        by_cases = self._by_cases(plans, log) if len(plans) > 1 else None
        return by_cases or self._explained(*self._unrolled(plan, log))

    def _by_cases(self, plans: list[Plan], whole: Log) -> Log | None:
        """None if no case has anything to say, which the whole run then explains."""
        first, *others = (self._explained(*self._unrolled(each, self._run(each), len(plans))) for each in plans)
        if not any(each.returned or any(each.faults) for each in (first, *others)):
            return None
        for other in others:
            first.add(other)
        first.implementations, first.dispatches = whole.implementations, whole.dispatches
        return first

    def _unrolled(self, plan: Plan, log: Log, cases: int = 1) -> tuple[Plan, Log]:
        """Each run is sound by itself, so the one with the least to report stands."""
        for most, steps in UNROLLING if log.hints.early_leaks < tuning.MANY_LEAKS else ():
            suspects = list(log.hints.widened.items())[: log.hints.suspects]
            loops = {head for head, cost in suspects if cost and cost.steps <= most.steps and cost.forks < most.forks}
            if loops - plan.loops and not log.is_spent:
                longer = plan._replace(
                    budget=min(2 * log.work + steps // cases, self._budget), loops=plan.loops | loops, cost=most
                )
                better = self._run(longer)
                if not better.is_spent and better.faults < log.faults:
                    plan, log = longer, better
                elif log.leaks:
                    break
        return plan, log

    def _explained(self, plan: Plan, log: Log) -> Log:
        """Traces each leak. One that goes away came from an argument that the contract leaves out."""
        if self._watcher or not (log.leaks or self._always_explains):
            return log
        final = run(self.subject, plan._replace(budget=2 * plan.budget), [Explained], suspicious=False)
        for kind, address in [leak for leak in log.leaks if leak not in final.leaks and not final.is_spent]:
            reason = f"an argument that the contract leaves out decides {_DECIDED[kind]}. Add it"
            final.doubts[Note(reason, address)] = None
        return final

    def _run(self, plan: Plan) -> Log:
        return run(self.subject, plan, [ConstantTime, *filter(None, [self._watcher])], suspicious=True)


def _cases(plan: Plan, log: Log) -> list[Plan]:
    """Plans that together cover this one, and that each keep to one implementation.

    A table of functions that is used twice is the same both times, and what an earlier call of a sequence has set up
    for one processor is not used with the code for another. Joining them can raise false alarms.
    """
    hooks = [[(hook, each) for each in targets] for (hook, targets), uses in log.hints.choices.items() if len(uses) > 1]
    flags = list(log.dispatches.values())[: log.hints.early_dispatches]
    while math.prod(map(len, [*hooks, *flags])) > tuning.MOST_CASES:
        (flags or hooks).pop(0)
    return [
        plan._replace(
            choices=chosen, closed=plan.closed.union(closed), is_whole=False, leftovers=tuple(log.leftovers.items())
        )
        for chosen in itertools.product(*hooks)
        for closed in itertools.product(*(sides for sides in flags if plan.closed.isdisjoint(sides)))
    ]
