"""Tests on real hardware whether a call's time depends on its secrets."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctcheck.errors import InputError
from ctcheck.measure import features
from ctcheck.measure.harness import Harness, Setup
from ctcheck.measure.inputs import leakage_classes
from ctcheck.measure.lengths import choose_lengths
from ctcheck.measure.machines import Job, Local, Machine, Output, Progress, on_each
from ctcheck.measure.options import DEFAULTS, DUDECT_MEASUREMENTS, DUDECT_SECONDS, Options
from ctcheck.measure.planning import assign, cannot_run, harnesses_for, timing_job
from ctcheck.measure.reach import Reach
from ctcheck.measure.recording import Processor, Recording
from ctcheck.measure.sequential import FALSE_ALARM_RATE, Look, SequentialTest
from ctcheck.measure.statistics import welch_interval
from ctcheck.parallel import ordered_map
from ctcheck.target import Target

Verdict = Literal["no-leak-found", "leak", "inconclusive"]
MOST_BINS = 48

_NO_SECRETS = (
    "the contract has no secret input to vary. Mark one, as in `secret k[32]`, in this call or an earlier one."
)
_BIASED = (
    "the control failed: two identical classes took different times, so this run cannot be trusted. "
    "Run it again with another --seed."
)
_BLUNT = (
    "the control failed: not even a planted delay of {:,} cycles was found. "
    "Raise --seconds or --measurements, or use a quieter machine."
)


@dataclass(frozen=True)
class Effect:
    """By how many cycles a typical call of the first class is slower than one of the second, with 95% confidence."""

    classes: tuple[str, str]
    cycles: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Planted:
    """A delay of `cycles` that the harness added to some calls, and what the same test made of it."""

    cycles: int
    measured_cycles: float
    found: bool


@dataclass(frozen=True)
class Distribution:
    """Counts of the calls of the effect's two classes between `edges`, in cycles, with drift removed."""

    edges: tuple[float, ...]
    counts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class CaseResult:
    """The outcome for one choice of the public values."""

    public_values: dict[str, int]
    verdict: Verdict
    measurements: int
    max_t: float
    bound_cycles: float | None


@dataclass(frozen=True)
class DudectResult:
    """`max_t` is Welch's |t| for `test` on the classes of `effect`. `bound_cycles` is set when no leak was found.

    `measurements` counts all `cases`. The other figures are of the one that decides: the one that leaks, or else
    one that is inconclusive, or else the one with the widest bound.
    """

    function: str
    verdict: Verdict
    reason: str | None
    setup: Setup
    processor: Processor | None = None
    returns: tuple[int, ...] = ()
    measurements: int = 0
    max_t: float = 0.0
    threshold: float | None = None
    false_alarm_rate: float = FALSE_ALARM_RATE
    test: str | None = None
    cycles: float | None = None
    effect: Effect | None = None
    bound_cycles: float | None = None
    classes: tuple[str, ...] = ()
    planted: tuple[Planted, ...] = ()
    history: tuple[Look, ...] = ()
    distribution: Distribution | None = None
    cases: tuple[CaseResult, ...] = ()
    reach: Reach | None = None


def dudect(
    targets: Sequence[Target],
    *,
    options: Options = DEFAULTS,
    machines: Sequence[Machine] | None = None,
    progress: Progress = lambda machine, doing: None,
) -> list[DudectResult]:
    """One result for each machine and each target that it can run. A test stops as soon as it finds a leak."""
    machines = machines or [Local()]
    if options.seconds is None and options.measurements is None:
        options = dataclasses.replace(options, seconds=DUDECT_SECONDS, measurements=DUDECT_MEASUREMENTS)
    assigned = assign(targets, machines, options)
    progress(machines[0].name, "choosing lengths")
    distinct = list(dict.fromkeys(targets))
    choices = dict(zip(distinct, ordered_map(lambda each: choose_lengths(each, options), distinct), strict=True))
    with harnesses_for([case for own in choices.values() for case in own.cases], options, leakage_classes) as harnesses:
        built = {target: _with_secrets([harnesses[case] for case in own.cases]) for target, own in choices.items()}

        def work(machine: Machine) -> list[DudectResult]:
            results = _test_all(machine, [built[target] for target in assigned[machine]], options, progress)
            pairs = zip(results, assigned[machine], strict=True)
            return [dataclasses.replace(result, reach=choices[target].reach) for result, target in pairs]

        return on_each(machines, work)


def _with_secrets(harnesses: list[Harness]) -> list[Harness]:
    """Those with classes to compare. A length of 0 may leave no secret."""
    varied = [each for each in harnesses if each.layout.has_secrets]
    compared = [each for each in varied if not all(inputs.is_random for inputs in each.classes)]
    if varied and not compared:
        raise InputError(
            f"no argument of {varied[0].target.contract.function} has the size of a secret one, "
            "so --fixed equal makes no class. Add another --fixed."
        )
    return compared or harnesses[:1]


def job_for(harness: Harness, options: Options, cases: int = 1) -> Job:
    """The cases of a function share its budget."""
    seconds = options.seconds and options.seconds / cases
    measurements = options.measurements and math.ceil(options.measurements / cases)
    return timing_job(harness, "dudect", options, options.seed, seconds, measurements)


def _test_all(
    machine: Machine, groups: list[list[Harness]], options: Options, progress: Progress
) -> list[DudectResult]:
    """Each group has the cases of one function."""
    refusals = [cannot_run(machine, own[0]) or (None if own[0].layout.has_secrets else _NO_SECRETS) for own in groups]
    runnable = [own for own, refusal in zip(groups, refusals, strict=True) if not refusal]
    jobs = [job_for(harness, options, len(own)) for own in runnable for harness in own]
    with contextlib.closing(machine.run(jobs, progress)) as outputs:
        return [
            DudectResult(own[0].target.contract.function, "inconclusive", refusal, own[0].setup(machine.name))
            if refusal
            else judge_cases(own, outputs, machine.name, progress)
            for own, refusal in zip(groups, refusals, strict=True)
        ]


def judge_cases(
    harnesses: Sequence[Harness], outputs: Iterator[Output], machine: str, progress: Progress = lambda *_: None
) -> DudectResult:
    """Takes one output for each harness. Those after a leak are not read."""
    results: list[DudectResult] = []
    for harness, output in zip(harnesses, outputs, strict=False):
        if not results or results[-1].verdict != "leak":
            results.append(judge(harness, output, machine, progress, len(harnesses)))
    deciding = max(results, key=lambda each: (each.verdict == "leak", bool(each.reason), each.bound_cycles or 0))
    return dataclasses.replace(
        deciding,
        measurements=sum(each.measurements for each in results),
        cases=tuple(
            CaseResult(r.setup.public_values, r.verdict, r.measurements, r.max_t, r.bound_cycles) for r in results
        ),
    )


def judge(
    harness: Harness, output: Output, machine: str, progress: Progress = lambda *_: None, cases: int = 1
) -> DudectResult:
    """Reads one run of the harness, until it ends or the answer is known. It is one of so many `cases`."""
    function = harness.target.contract.function
    recording, test, shown = Recording(harness), SequentialTest(harness.classes, cases), 0.0
    for times, labels in recording.samples(output):
        test.add(times, labels)
        if test.is_decided:
            break
        if time.monotonic() - shown > 0.1:
            shown = time.monotonic()
            progress(machine, f"{function}: {test.received:,} timed, |t| = {test.strongest.t:.1f}")
    test.finish()
    verdict, reason = _verdict(test, recording)
    result = DudectResult(
        function, verdict, reason, harness.setup(machine), recording.processor, tuple(recording.returns)
    )
    return _with_figures(result, test, recording, cases) if test.measurements else result


def _verdict(test: SequentialTest, recording: Recording) -> tuple[Verdict, str | None]:
    if test.is_biased:
        return "inconclusive", _BIASED
    if recording.problem:
        return "inconclusive", recording.problem
    if test.leaks:
        return "leak", None
    if not any(map(test.finds_planted, test.planted)):
        return "inconclusive", _BLUNT.format(_planted_cycles(recording, test.planted[-1]))
    return "no-leak-found", None


def _planted_cycles(recording: Recording, label: int) -> int:
    unit: int = recording.latest.get("plant", 1)
    return recording.harness.classes[label].plant * unit


def _with_figures(result: DudectResult, test: SequentialTest, recording: Recording, cases: int) -> DudectResult:
    classes, scale = recording.harness.classes, recording.rate("cycles_per_tick")

    def effect(first: int, second: int, confidence: float = 0.95) -> Effect:
        low, high = (scale * end for end in welch_interval(test.typical(first), test.typical(second), confidence))
        return Effect((classes[first].name, classes[second].name), (low + high) / 2, (low, high))

    # Intervals are widened to hold for all classes and cases together, and for a pair and a moment that the data chose.
    intervals = [effect(label, test.random, 1 - 0.05 / (cases * len(test.fixed))).interval for label in test.fixed]
    return dataclasses.replace(
        result,
        measurements=test.measurements,
        max_t=test.strongest.t,
        threshold=test.threshold,
        test=features.TESTS[test.strongest.test],
        cycles=scale * test.level,
        effect=effect(*test.strongest.classes, 1 - 0.05 / (cases * len(test.pairs) * len(test.looks))),
        bound_cycles=float(np.abs(intervals).max()) if result.verdict == "no-leak-found" else None,
        classes=tuple(classes[label].name for label in (*test.fixed, test.random)),
        planted=tuple(
            Planted(_planted_cycles(recording, label), effect(label, test.random).cycles, test.finds_planted(label))
            for label in test.planted
        ),
        history=tuple(test.looks),
        distribution=_distribution(test, scale),
    )


def _distribution(test: SequentialTest, scale: float) -> Distribution | None:
    assert test.shown
    centred, labels = test.shown
    samples = [centred[labels == label] + test.level for label in test.strongest.classes]
    if not all(sample.size for sample in samples):
        return None
    ends = np.array([np.quantile(sample, [0.01, 0.98]) for sample in samples])
    # Bins of whole clock steps, centred on the usual time, or the clock's comb would show in place of the shape.
    width = test.step * max(np.ceil(np.ptp(ends) / test.step / MOST_BINS), 1)
    first, last = np.round((np.array([ends.min(), ends.max()]) - test.level) / width)
    edges = test.level + width * (np.arange(first - 1, last + 3) - 0.5)
    counts = tuple(tuple(np.histogram(sample, edges)[0].tolist()) for sample in samples)
    return Distribution(tuple((scale * edges).round(1).tolist()), counts)
