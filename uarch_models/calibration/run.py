"""Calibrates a model for each machine, and checks it and the bundled one against what that machine does."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctcheck.errors import InputError
from ctcheck.kernels.catalog import variants_of
from ctcheck.kernels.targets import operation_target
from ctcheck.measure.harness import Harness
from ctcheck.measure.loops import Timings, loops_job, read_timings
from ctcheck.measure.machines import Job, Machine, Progress, on_each
from ctcheck.measure.options import Options
from ctcheck.measure.planning import Case, harnesses_for
from ctcheck.measure.recording import EMULATED, Processor
from ctcheck.measure.speed import SpeedResult, Turns, speed_classes
from ctcheck.storage import write_whole
from ctcheck.uarch_models import host, model
from ctcheck.uarch_models.calibration.checking import Figure, check_forms
from ctcheck.uarch_models.calibration.experiments import Experiments
from ctcheck.uarch_models.calibration.fitting import Fit
from ctcheck.uarch_models.calibration.writing import model_text
from ctcheck.uarch_models.estimate import estimate_one_call
from ctcheck.uarch_models.mca import Mca, NotModelledError
from ctcheck.uarch_models.model import Model

_KERNEL_OPERATIONS, _KERNEL_OPTIONS = ("field_mul", "field_sqr", "x25519"), Options(seconds=0.24)
_MOST_DISTURBED = 0.05  # of the loops
# For a processor that no model recognises. It stands in only for the rare forms that are not measured.
_NEAREST = {"x86_64": "icelake", "aarch64": "neoverse-v1"}
_NO_AVX = "the loops need AVX, which this CPU lacks."


@dataclass(frozen=True)
class Kernel:
    """The cycles of a whole function: as `measured`, by the `bundled` model, and by the `calibrated` one."""

    function: str
    measured: float
    bundled: float | None
    calibrated: float | None


@dataclass(frozen=True)
class Calibration:
    """`model` is the file that was written. `checked` names the bundled model that `figures` and `kernels` are for."""

    machine: str
    verdict: Literal["calibrated", "inconclusive"]
    reason: str | None
    processor: Processor | None = None
    model: str | None = None
    forms: int = 0
    checked: str | None = None
    figures: tuple[Figure, ...] = ()
    kernels: tuple[Kernel, ...] = ()


def calibrate(
    machines: Sequence[Machine],
    mca: Mca,
    seconds: float,
    *,
    like: Model | None = None,
    path: Path | None = None,
    with_kernels: bool = True,
    progress: Progress = lambda machine, doing: None,
) -> list[Calibration]:
    """Without a `path`, each model goes where `--cpu native` finds it. `like` is the bundled model to check."""
    if path and len(machines) > 1:
        raise InputError("--output takes one model. Give one machine, or leave it out to have a file for each.")
    for machine in machines:
        if like and like.arch != machine.arch:
            raise InputError(f"{machine.name} is {machine.arch}, and {like.name} is not. Choose another --like.")
    progress(machines[0].name, "building")
    with contextlib.ExitStack() as stack:
        work = {arch: _prepared(stack, arch, seconds, with_kernels) for arch in dict.fromkeys(m.arch for m in machines)}

        def on_one(machine: Machine) -> list[Calibration]:
            plan, job, kernels = work[machine.arch]
            turns = Turns(machine, [[each] for each in kernels], _KERNEL_OPTIONS)
            with contextlib.closing(machine.run([job, *turns.jobs], progress)) as outputs:
                output = next(outputs)
                progress(machine.name, f"timing {len(plan.loops):,} loops for {seconds:g} s")
                timings = read_timings(plan.loops, output)
                speeds = turns.results(outputs, progress)
            progress(machine.name, "fitting")
            result, models = _written(machine.name, plan, timings, mca, like, path)
            timed = tuple(
                _kernel(*each, models, mca) for each in zip(kernels, speeds, strict=True) if each[1].cycles and models
            )
            return [dataclasses.replace(result, kernels=timed)]

        return on_each(machines, on_one)


def _prepared(
    stack: contextlib.ExitStack, arch: str, seconds: float, with_kernels: bool
) -> tuple[Experiments, Job, list[Harness]]:
    """A variant that the machine cannot run fails there, and is left out."""
    plan, operations = Experiments(arch), _KERNEL_OPERATIONS * with_kernels
    cases = [Case(operation_target(v, name)) for name in operations for v in variants_of(arch) if v.competes_in(name)]
    kernels = stack.enter_context(harnesses_for(cases, _KERNEL_OPTIONS, speed_classes))
    return plan, stack.enter_context(loops_job(plan.loops, arch, seconds)), list(kernels.values())


def _written(
    machine: str, plan: Experiments, timings: Timings, mca: Mca, like: Model | None, path: Path | None
) -> tuple[Calibration, list[Model]]:
    """With the bundled model and the new one, if there is one."""
    processor, problem = timings.processor, timings.problem
    if processor and processor.emulated:
        problem = EMULATED
    if problem or not processor or plan.round_trip() not in timings.cycles:
        return Calibration(machine, "inconclusive", problem or _NO_AVX, processor), []
    identity = dataclasses.asdict(processor)
    base, fit = like or model.recognising(identity) or model.load(_NEAREST[plan.arch]), Fit(plan, timings.cycles)
    evidence = f"Calibrated on {'the host that made it' if machine == 'local' else machine}."
    if len(timings.disturbed) > _MOST_DISTURBED * len(timings.cycles):
        shared = f"{len(timings.disturbed):,} of its {len(timings.cycles):,} loops never had the core to themselves"
        evidence, problem = f"{model.UNCHECKED}: {shared}.", f"{shared}. Raise --seconds, or use a quieter machine."
    if path is None:
        path = host.calibrated_file(identity)
        if problem:  # it must not take the place of a good one
            path = path.with_name(f"{path.stem}-disturbed.toml")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot make {path.parent}: {error.strerror}. Name the model's file with --output."
            ) from error
    write_whole(path, model_text(fit, processor, base, evidence).encode())
    own = dataclasses.replace(
        base, name="calibrated", dispatch_width=fit.dispatch_width, core=fit.core, forms=fit.forms
    )
    own = dataclasses.replace(own, extensions=tuple(fit.extensions()))
    verdict: Literal["calibrated", "inconclusive"] = "inconclusive" if problem else "calibrated"
    try:
        figures = tuple(check_forms(plan, fit, base, mca))
    except NotModelledError as error:
        verdict, figures, problem = "inconclusive", (), f"the model is written, but {error}."
    return Calibration(machine, verdict, problem, processor, str(path), len(fit.forms), base.name, figures), [base, own]


def _kernel(harness: Harness, measured: SpeedResult, models: Sequence[Model], mca: Mca) -> Kernel:
    bundled, calibrated = estimate_one_call(harness.target, models, mca)
    return Kernel(measured.function, round(measured.cycles or 0, 1), bundled.cycles, calibrated.cycles)
