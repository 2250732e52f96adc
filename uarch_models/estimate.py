"""The cycles of one call on each CPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ctcheck.binary.image import Image, load
from ctcheck.errors import InputError
from ctcheck.measure.inputs import lay_out
from ctcheck.measure.options import Options
from ctcheck.measure.planning import given_cases
from ctcheck.target import Target
from ctcheck.uarch_models.analysis import Simulation
from ctcheck.uarch_models.fixing import with_values
from ctcheck.uarch_models.instructions import form_of
from ctcheck.uarch_models.mca import Mca, NotModelledError
from ctcheck.uarch_models.model import UNCHECKED, Model
from ctcheck.uarch_models.results import TIE, Against, Estimate
from ctcheck.uarch_models.timeline import timeline, unmeasured
from ctcheck.uarch_models.tracing import NoTraceError, Trace, path_assumptions, trace

Depth = Literal["cycles", "blocks", "listings"]
_RARE = 0.02  # of a call's instructions
_STALL = 15  # about the cycles of a load that cannot be forwarded, for which llvm-mca charges nothing


def estimate(
    target: Target, models: Sequence[Model], mca: Mca, *, against: tuple[Path, ...] = (), depth: Depth = "blocks"
) -> list[Estimate]:
    """One result for each model of the target's architecture. `against` is another build of the same function."""
    arch = load(target.binaries, target.sysroot).arch
    fitting = [model for model in models if model.arch == arch]
    if not fitting:
        names = ", ".join(model.name for model in models)
        raise InputError(f"{target.binaries[0]} is for {arch}, and cannot run on {names}. Choose another --cpu.")
    assumptions = path_assumptions(target)
    own = [replace(e, assumptions=assumptions + e.assumptions) for e in estimate_one_call(target, fitting, mca, depth)]
    if not against:
        return own
    other = estimate(replace(target, binaries=against), fitting, mca, depth="cycles")
    return [_compared(*pair) for pair in zip(own, other, strict=True)]


def estimate_cases(
    target: Target, options: Options, models: Sequence[Model], mca: Mca, against: tuple[Path, ...], depth: Depth
) -> list[Estimate]:
    """For each choice of the public values that the options give."""
    results = []
    for public in (dict(case.public) for case in given_cases(target, options)):
        lay_out(target.contract, options, public)  # refuses a value that is out of bounds
        own = estimate(with_values(target, public), models, mca, against=against, depth=depth)
        results += [replace(each, public_values=public) for each in own]
    return results


def caveats(model: Model, mca: Mca) -> tuple[str, ...]:
    """Why the model's figures deserve less trust than others."""
    unchecked = (
        model.evidence[0].lower() + model.evidence[1:].rstrip(".") if model.evidence.startswith(UNCHECKED) else None
    )
    other = None if model.core else mca.treats_as(model)
    return tuple(filter(None, (unchecked, other and f"LLVM treats it as {other}")))


def estimate_one_call(target: Target, models: Sequence[Model], mca: Mca, depth: Depth = "cycles") -> list[Estimate]:
    """Without asking whether other calls take the same path."""
    image, contract = load(target.binaries, target.sysroot), target.contract
    results = []
    traced: Trace | None = None
    for model in models:
        binary = " ".join(map(str, target.binaries))
        result = Estimate(contract.function, model.name, "estimated", contract.text, binary, image.sha256, target.label)
        result = replace(result, caveats=caveats(model, mca), is_calibrated=bool(model.core))
        try:
            if traced is None or traced.asks_identity:
                traced = trace(target, model.identity)
            results.append(_refused(result, model, traced) or _simulated(result, model, traced, mca, image, depth))
        except (NoTraceError, NotModelledError) as reason:
            results.append(replace(result, verdict="inconclusive", reason=str(reason)))
    return results


def _refused(result: Estimate, model: Model, traced: Trace) -> Estimate | None:
    lacking = (name for name in traced.extensions if not model.has(name))
    lacks = tuple(sorted(name for name in lacking if model.knows_extensions or name in model.lacks))
    if not lacks:
        return None
    reason = f"{model.title} lacks {' and '.join(lacks)}, so it cannot run `{traced.extensions[lacks[0]]}`"
    return replace(result, verdict="inconclusive", reason=reason, lacks=lacks)


def _simulated(result: Estimate, model: Model, traced: Trace, mca: Mca, image: Image, depth: Depth) -> Estimate:
    simulation = Simulation(model, traced.sample, traced.steps, timeline(mca, model, traced, depth != "cycles"))
    cycles, instructions = round(simulation.cycles, 1), traced.sample.instructions
    result = replace(
        result, cycles=cycles, instructions=instructions, assumptions=tuple(_notes(model, traced, simulation))
    )
    if depth == "cycles":
        return result
    return replace(result, ports=simulation.ports(), blocks=simulation.hot_blocks(image, depth == "listings"))


def _notes(model: Model, traced: Trace, simulation: Simulation) -> Iterator[str]:
    started = {name for name in traced.uncounted if form_of(model.arch, name) in model.forms}
    if uncounted := traced.uncounted - started:
        yield f"the time inside {', '.join(sorted(uncounted))} is left out"
    if started:
        yield f"{', '.join(sorted(started))} is taken to move about 128 bytes"
    if traced.overlaps:
        yield "calls follow one another and overlap, as they do in `ctcheck speed`"
    if not model.core and (stalls := simulation.unforwarded_loads()) * _STALL > TIE * simulation.cycles:
        yield f"it may take much longer: {stalls:,} loads are wider than a store just before them"
    if unstated := sorted(name for name in traced.extensions if not model.has(name)):
        yield f"the model does not list its `extensions`, so the CPU is taken to have {' and '.join(unstated)}"
    if (others := unmeasured(model, traced)).total() > _RARE * traced.sample.instructions:
        commonest = "; ".join(name for name, _ in others.most_common(3))
        share = others.total() / traced.sample.instructions
        yield f"{share:.0%} of the instructions have LLVM's costs, not measured ones: {commonest}"


def _compared(own: Estimate, other: Estimate) -> Estimate:
    if not (own.cycles and other.cycles):
        return replace(own, verdict="inconclusive", reason=own.reason or f"in {other.binary}, {other.reason}")
    ratio = other.cycles / own.cycles
    tie = max(ratio, 1 / ratio) - 1 < TIE
    theirs = tuple(f"in {other.binary}, {text}" for text in other.assumptions if text not in own.assumptions)
    against = Against(other.binary, other.sha256, other.cycles, round(ratio, 3), tie)
    return replace(own, against=against, assumptions=own.assumptions + theirs)
