"""The best variant of each operation on each CPU."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ctcheck.errors import InputError
from ctcheck.parallel import ordered_map
from ctcheck.target import Target
from ctcheck.uarch_models.estimate import Depth, caveats, estimate, estimate_one_call
from ctcheck.uarch_models.mca import Mca
from ctcheck.uarch_models.model import Model
from ctcheck.uarch_models.results import MEASURED_TIE, TIE, Basis, Estimate, Measurement, Pick, Proof
from ctcheck.uarch_models.rivals import Entrant

Estimates = Mapping[tuple[str, str, str], Estimate]  # by CPU, operation and variant


@dataclass(frozen=True)
class Study:
    """It `is_bundled` if the variants are ctcheck's own kernels."""

    llvm: str
    models: tuple[Model, ...]
    picks: tuple[Pick, ...]
    proofs: tuple[Proof, ...]
    estimates: Estimates
    measurements: tuple[Measurement, ...] = ()
    is_bundled: bool = True


def fitting_models(models: Sequence[Model], entrants: Sequence[Entrant]) -> list[Model]:
    fitting = [model for model in models if any(entrant.arch == model.arch for entrant in entrants)]
    if not fitting:
        names = ", ".join(model.name for model in models)
        raise InputError(f"the code is for {entrants[0].arch}, and cannot run on {names}. Choose another --cpu.")
    return fitting


def estimate_all(
    entrants: Sequence[Entrant],
    models: Sequence[Model],
    mca: Mca,
    *,
    explain: bool = False,
    jobs: int | None = None,
    progress: Callable[[str], None] = lambda doing: None,
) -> Estimates:
    """With `explain`, those of the entrants that ask for it have their hot blocks and listings."""

    def estimates_of(entrant: Entrant) -> list[Estimate]:
        able = [model for model in models if model.arch == entrant.arch and not _missing(model, entrant)]
        depth: Depth = "listings" if explain and entrant.is_explained else "cycles"
        if entrant.is_bundled or not able:  # the kernels' contracts are known to fix the path
            return estimate_one_call(entrant.call, able, mca, depth)
        return estimate(entrant.call, able, mca, depth=depth)

    found = {}
    for done, (entrant, results) in enumerate(zip(entrants, ordered_map(estimates_of, entrants, jobs), strict=True), 1):
        found.update({(result.cpu, entrant.operation, entrant.variant): result for result in results})
        progress(f"estimating, {done / len(entrants):.0%}")
    return found


def study(
    entrants: Sequence[Entrant],
    models: Sequence[Model],
    mca: Mca,
    estimates: Estimates,
    verdicts: Mapping[Target, str],
    measurements: Sequence[Measurement] = (),
) -> Study:
    """`verdicts` are those of `verify`, for the proofs of every entrant."""
    picks: list[Pick] = []
    for model in models:
        own, said = [entrant for entrant in entrants if entrant.arch == model.arch], caveats(model, mca)
        for operation in dict.fromkeys(entrant.operation for entrant in own):
            rivals = [entrant for entrant in own if entrant.operation == operation]
            picks.append(choose(model, rivals, estimates, verdicts, measurements, said))
    proofs = tuple(Proof(target.label, target.contract.function, verdict) for target, verdict in verdicts.items())
    return Study(
        mca.version, tuple(models), tuple(picks), proofs, estimates, tuple(measurements), entrants[0].is_bundled
    )


def _missing(model: Model, entrant: Entrant) -> list[str]:
    return [feature for feature in entrant.features if not model.has(feature)]


def choose(
    model: Model,
    rivals: Sequence[Entrant],
    estimates: Estimates,
    verdicts: Mapping[Target, str],
    measurements: Sequence[Measurement] = (),
    said: tuple[str, ...] = (),
) -> Pick:
    """A variant's measured cycles count in place of its predicted ones. A tie goes to the lower figure."""
    operation = rivals[0].operation
    measured, cycles, excluded = _measured(model, operation, measurements), {}, {}
    for rival in rivals:
        name, result = rival.variant, estimates.get((model.name, operation, rival.variant))
        if result and result.cycles is not None:
            cycles[name] = result.cycles
        if missing := _missing(model, rival) or (result and result.lacks):
            excluded[name] = f"the CPU lacks {', '.join(missing)}"
        elif failed := [each for each in rival.proofs if verdicts[each] != "proved"]:
            excluded[name] = f"verify does not prove {failed[0].contract.function}: {verdicts[failed[0]]}"
        elif result and name not in cycles and name not in measured:
            excluded[name] = str(result.reason)
    counted = {name: each for name, each in (cycles | measured).items() if name not in excluded}
    best, second, *_ = *sorted(counted, key=counted.__getitem__), None, None
    margin = round(counted[second] / counted[best] - 1, 4) if best and second else None
    tie = margin is not None and margin < (MEASURED_TIE if best in measured and second in measured else TIE)
    is_measured = [name in measured for name in counted]
    basis: Basis = "predicted" if not any(is_measured) else "measured" if all(is_measured) else "partly measured"
    predicted = min(cycles.keys() - excluded, key=lambda name: (cycles[name], name != best), default=None)
    return Pick(model.name, operation, best, cycles, second, margin, tie, excluded, basis, measured, predicted, said)


def _measured(model: Model, operation: str, measurements: Sequence[Measurement]) -> dict[str, float]:
    """From one machine, since two may differ: the last that this model recognises."""
    own = [m for m in measurements if (m.check, m.cpu, m.operation) == ("speed", model.name, operation) and m.cycles]
    return {each.variant: round(each.cycles or 0, 1) for each in own if each.machine == own[-1].machine}
