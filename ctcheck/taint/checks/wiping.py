"""Makes the further runs that tell a secret which is left behind from one that only seems to be."""

from collections.abc import Callable

from ctcheck.taint import tuning
from ctcheck.taint.budget import Cost
from ctcheck.taint.context import Plan
from ctcheck.taint.log import Log, Spot

Rerun = Callable[[Plan], Log]  # a run in which the arguments that the contract leaves out are public

_WIPE = Cost(steps=400_000, forks=1)  # how far a loop that may be a wipe is unrolled
_WIDEST_REALIGNMENT = 256


def settled_residues(rerun: Rerun, plan: Plan, log: Log, usual_alignment: int) -> dict[Spot, None]:
    """Each run is sound by itself, so the one that leaves least stands."""
    if not log.residues or log.is_spent:
        return log.residues
    plan = plan._replace(enough=None, leftovers=tuple(log.leftovers.items()))
    if wipes := log.hints.wipes:
        cost = Cost(max(plan.cost.steps, _WIPE.steps), max(plan.cost.forks, _WIPE.forks))
        longer = plan._replace(budget=_budget(log) + 4 * _WIPE.steps, loops=plan.loops | wipes, cost=cost)
        if _is_whole(other := rerun(longer), log):
            plan, log = longer, other
    if log.is_suspicious and _is_whole(other := rerun(plan._replace(budget=_budget(log))), log):
        log = other
    if log.residues and not plan.is_careful and log.work < tuning.SMALL_RUN and not log.single_path:
        careful = plan._replace(budget=_budget(log), is_careful=True)
        if _is_whole(other := rerun(careful), log) and _extent(other) < _extent(log):
            plan, log = careful, other
    if usual_alignment < log.hints.realignment <= _WIDEST_REALIGNMENT and _is_on_stack(log):
        return _by_alignment(rerun, plan._replace(budget=_budget(log)), log, usual_alignment)
    return log.residues


def _by_alignment(rerun: Rerun, plan: Plan, log: Log, usual: int) -> dict[Spot, None]:
    """A frame that aligns itself lies at a known place once more bits of the stack pointer are known."""
    residues: dict[Spot, None] = {}
    for offset in range(0, log.hints.realignment, usual):
        case = rerun(plan._replace(stack=(log.hints.realignment, offset)))
        if not _is_whole(case, log) or _is_on_stack(case):
            return log.residues
        residues |= case.residues
    return residues


def _budget(log: Log) -> int:
    return 2 * log.work + tuning.AFTER_A_DOUBT


def _is_whole(other: Log, log: Log) -> bool:
    """Whether it has followed all that the first has. A path ends at a doubt."""
    return not other.is_spent and other.doubts.keys() <= log.doubts.keys()


def _is_on_stack(log: Log) -> bool:
    return any(spot.place == "stack" for spot in log.residues)


def _extent(log: Log) -> int:
    return len({spot._replace(write=None) for spot in log.residues})
