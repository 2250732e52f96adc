"""Runs a contract through the engine as often as it takes to settle it."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ctcheck.binary.image import load
from ctcheck.errors import InputError
from ctcheck.platform.placement import require_placeable
from ctcheck.room import with_room
from ctcheck.taint import tuning
from ctcheck.taint.assertions import assertions_in
from ctcheck.taint.budget import Cost
from ctcheck.taint.checks.constant_time import ConstantTime, Explained
from ctcheck.taint.checks.dispatch import unpinned_sides
from ctcheck.taint.checks.fit import misfits
from ctcheck.taint.checks.residue import Residue
from ctcheck.taint.checks.wiping import settled_residues
from ctcheck.taint.context import Plan
from ctcheck.taint.fixpoint.run import Subject, Watcher, run
from ctcheck.taint.log import Log
from ctcheck.taint.notes import Note
from ctcheck.taint.program import Program, program
from ctcheck.target import Target

if TYPE_CHECKING:
    from ctcheck.taint.points_to.pointers import Pointers

BUDGET = 50_000_000  # steps, which take about a minute
_TRACING = 4  # a step takes so many times as long in the run that traces findings

# Widening is quick and sound, but it can raise a false alarm that unrolling would not. So where the verdict may hang on
# it, loops are unrolled up to each of these costs in turn, within that many further steps.
UNROLLING = ((Cost(60_000, 40), 1_500_000), (Cost(3_000_000, 300), 6_000_000))
OUTERMOST = Cost(1_000_000, 20), 1_000_000  # then only the outermost loop around each leak
_DECIDED = {"branch": "a branch", "address": "an address", "latency": "how long this takes"}


class Analysis:
    def __init__(
        self,
        target: Target,
        always_explains: bool = False,
        watcher: Watcher | None = None,
        budget: int = BUDGET,
        care: int = 0,
    ) -> None:
        """If it `always_explains`, the log has an `Explained` observer even where there is no finding.

        With a `watcher`, it holds an observer for each run that it rests on, and does not say how secrets got anywhere.
        With a `care` of 1 the first run is a careful one, and with 2 it also names secrets.
        """
        self._always_explains = always_explains
        self.target = target
        self.program: Program = program(load(target.binaries, target.sysroot), target.settings)
        self.entries = [self._function(call.function) for call in target.contract.calls]
        require_placeable(self.program.image, target.contract, target.settings)
        self.subject = Subject(self.program, target.contract, self.entries, lambda: self._pointers, self._report)
        self._watcher, self._budget, self._care = watcher, math.ceil(budget * target.settings.budget), care
        self._spent, self._scale = 0, max(target.settings.budget, 1)
        if target.settings.from_start:
            from ctcheck.taint.start.process import Process

            process = Process(self.subject, [ConstantTime, *filter(None, [watcher])], self._budget)
            self.subject = self.subject._replace(origin=process)
        self.on_progress: Callable[[float, str], None] = lambda share, function: None
        self.is_accepted: Callable[[Log], bool] = lambda log: False  # whether each of its findings has a waiver

    @functools.cached_property
    def _pointers(self) -> "Pointers":
        from ctcheck.taint.points_to.pointers import Pointers

        return Pointers(self.program.functions)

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
        plan = Plan(self._budget, is_careful=self._care > 0, names_secrets=self._care > 1)
        log = self._run(plan)
        while log.doubts and self.subject.origin and self.subject.origin.refine():
            log = self._run(plan)
        if closed := unpinned_sides(self.program, log):
            plan = plan._replace(closed=closed)
            log = self._run(plan)
        is_cut_short = self._is_cut_short(log)
        plans = _cases(plan, log) if (log.leaks if is_cut_short else any(log.faults) and not log.is_spent) else []
        if self.subject.origin and plans:  # each case would repeat the set-up that follows a secret, so they come last
            whole = self._refined(plan, log)
            is_worth_it = any(whole[1].faults) and 1 < len(plans) < tuning.WORK_OF_CASES // (log.set_up_work + 1)
            return (self._by_cases(plans, log) if is_worth_it else None) or self._concluded(*whole)
        by_cases = self._by_cases(plans, log) if len(plans) > 1 else None
        return by_cases or self._concluded(*self._refined(plan, log))

    def _is_large(self, log: Log) -> bool:
        """A further run would take long, and lost precision mostly shows as a doubt or as many findings."""
        return self._scale == 1 and not self.subject.origin and log.work > tuning.LARGE_RUN

    def _is_cut_short(self, log: Log) -> bool:
        """By a doubt, which like its leaks may be a false alarm."""
        return log.is_spent and log.work < self._budget // 2

    def _by_cases(self, plans: list[Plan], whole: Log) -> Log | None:
        """None if no case has anything to say, which the whole run then explains."""
        runs = [self._refined(each, self._run(each), len(plans)) for each in plans]
        leftovers: dict[tuple[int, int], int] = {}
        for place, secret in (item for _, log in runs for item in log.leftovers.items()):
            leftovers[place] = leftovers.get(place, 0) | secret
        if any(log.leftovers != leftovers for _, log in runs):  # one call's implementation need not be the next one's
            return self._by_cases([each._replace(leftovers=tuple(leftovers.items())) for each in plans], whole)
        first, *others = itertools.starmap(self._concluded, runs)
        if not any(each.returned or any(each.faults) for each in (first, *others)):
            return None
        for other in others:
            first.add(other)
        first.implementations, first.dispatches = whole.implementations, whole.dispatches
        return first

    def _refined(self, plan: Plan, log: Log, cases: int = 1) -> tuple[Plan, Log]:
        """Each run is sound by itself, so the one with the least to report stands."""
        plan = plan._replace(named=frozenset(log.hints.named))
        if not any(log.faults):
            return plan, log
        if not plan.names_secrets and log.work >= tuning.SMALL_RUN:
            plan, log = self._with_names_for_assertions(plan, log)
        unrolls_first = log.work > tuning.LARGE_RUN  # which takes much less long than a careful run
        if any(log.faults) and unrolls_first:
            plan, log = self._unrolled(plan, log, cases)
        if any(log.faults) and not plan.is_careful:
            plan, log = self._with_care(plan, log, cases)
        if any(log.faults) and (plan.is_careful or not unrolls_first):
            plan, log = self._unrolled(plan, log, cases)
        if 0 < len(log.leaks) < tuning.MANY_LEAKS and log.hints.outermost - plan.loops:
            plan, log = self._longer(plan, log, log.hints.outermost, *OUTERMOST, cases)
        if log.leaks and not plan.names_secrets and self._is_worth_naming(log, cases):
            plan, log = self._with_care(plan, log, cases, names_secrets=True)
        return plan, log

    def _with_names_for_assertions(self, plan: Plan, log: Log) -> tuple[Plan, Log]:
        """An assertion mostly checks what its function or a callee has just worked out."""
        suspects = assertions_in(log) & {address for _, address in log.leaks} if log.leaks else set()
        if not 0 < len(suspects) <= tuning.MANY_LEAKS:
            return plan, log
        below = frozenset(log.hints.holders[address] for address in suspects if address in log.hints.holders)
        named = plan._replace(budget=log.work + tuning.MOST_NAMED_WORK, named_below=below)
        return self._better(plan, log, named, sum(log.faults))

    def _is_worth_naming(self, log: Log, cases: int) -> bool:
        """Names for secrets are slow, and in large code they seldom clear anything but assertions."""
        is_small = log.work * cases**2 < tuning.SMALL_RUN
        return is_small or self._scale > 1 or not assertions_in(log).isdisjoint(address for _, address in log.leaks)

    def _with_care(self, plan: Plan, log: Log, cases: int, names_secrets: bool = False) -> tuple[Plan, Log]:
        budget = int(
            self._scale * (_times(tuning.CAREFUL_TIMES, log) + tuning.CAREFUL_WORK // cases // (1 + 3 * names_secrets))
        )
        careful = plan._replace(budget=budget, is_careful=True, names_secrets=names_secrets)
        is_all_or_nothing = names_secrets and log.work >= tuning.SMALL_RUN
        return self._better(plan, log, careful, 1 if is_all_or_nothing else min(sum(log.faults), tuning.MANY_LEAKS))

    def _unrolled(self, plan: Plan, log: Log, cases: int = 1) -> tuple[Plan, Log]:
        for most, steps in UNROLLING if log.hints.early_leaks < tuning.MANY_LEAKS else ():
            suspects = list(log.hints.widened.items())[: log.hints.suspects]
            loops = {head for head, cost in suspects if cost and cost.steps <= most.steps and cost.forks < most.forks}
            if loops - plan.loops:
                earlier, (plan, log) = log, self._longer(plan, log, loops, most, steps, cases)
                if log is earlier and log.leaks:
                    break
        return plan, log

    def _longer(self, plan: Plan, log: Log, loops: set[int], most: Cost, steps: int, cases: int) -> tuple[Plan, Log]:
        budget = int(self._scale * (_times(2, log) + steps // cases))
        return self._better(
            plan, log, plan._replace(budget=budget, loops=plan.loops | loops, cost=most), sum(log.faults)
        )

    def _better(self, plan: Plan, log: Log, other: Plan, enough: int) -> tuple[Plan, Log]:
        is_hopeless = log.is_spent and (log.hints.is_blocked or not self._is_cut_short(log))
        is_hopeless |= self._is_large(log) and not log.doubts and len(log.leaks) < 2 * tuning.MANY_LEAKS
        better = log if is_hopeless else self._run(other._replace(enough=enough))
        return (other, better) if not better.is_spent and better.faults < log.faults else (plan, log)

    def _concluded(self, plan: Plan, log: Log) -> Log:
        """With what the further claims add to that of constant time."""
        final = self._explained(plan, log)
        if log.residues:
            rerun = functools.partial(run, self.subject, watchers=[ConstantTime, Residue], suspicious=False)
            final.residues = settled_residues(rerun, plan, log, self.program.arch.stack_alignment)
        if self.target.settings.wiped:  # the run that traces leaks does not look for what is left behind
            final.assumptions |= log.assumptions
            final.doubts |= log.doubts
        if self.target.settings.speculation and not log.is_spent:
            from ctcheck.taint.speculation.check import add_wrong_paths

            add_wrong_paths(final, self.subject, plan, log, self._budget, self._watcher, self.is_accepted)
        return final

    def _explained(self, plan: Plan, log: Log) -> Log:
        """Traces each leak. One that goes away came from an argument that the contract leaves out."""
        if self._watcher or not (log.leaks or self._always_explains):
            return log
        sought, budget = frozenset(() if self._always_explains else log.leaks), self._budget
        if sought:
            usual = min(2 * log.work + tuning.AFTER_A_DOUBT, self._budget // _TRACING)
            budget = tuning.LARGE_RUN // 2 if self._is_large(log) else usual
        final = run(self.subject, plan._replace(budget=budget, sought=sought), [Explained], suspicious=False)
        if final.is_spent and not self._always_explains:
            log.leaks.update({key: leak for key, leak in final.leaks.items() if key in log.leaks})
            return log
        for kind, address in [leak for leak in log.leaks if leak not in final.leaks and not final.is_spent]:
            reason = f"an argument that the contract leaves out decides {_DECIDED[kind]}. Add it"
            final.doubts[Note(reason, address)] = None
        return final

    def _run(self, plan: Plan) -> Log:
        """All runs share one budget."""
        plan = plan._replace(budget=min(plan.budget, self._budget - self._spent))
        watchers = [ConstantTime, self._watcher, Residue if self.target.settings.wiped else None]
        log = run(self.subject, plan, list(filter(None, watchers)), suspicious=True)
        self._spent += log.work
        return log

    def _report(self, work: int, function: int) -> None:
        self.on_progress(min((self._spent + work) / self._budget, 1), self.program.variable_name(function))


def _times(factor: int, log: Log) -> int:
    """The work of a run that takes so many times as long, but for its set-up."""
    return factor * (log.work - log.set_up_work) + log.set_up_work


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
