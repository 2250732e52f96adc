"""Cycles per call, and the ratio between two builds.

A run is many short rounds, each a new process, and all functions take turns. So a change of frequency, a busy
neighbour or an unlucky address layout hits both sides of a ratio alike, and shows in the intervals.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctcheck.contract.model import Buffer
from ctcheck.errors import InputError
from ctcheck.measure.harness import Harness, Setup
from ctcheck.measure.inputs import RANDOM, InputClass, Layout, random_class, typical_class
from ctcheck.measure.machines import Local, Machine, Output, Progress, on_each
from ctcheck.measure.options import DEFAULTS, SPEED_SECONDS, Options
from ctcheck.measure.planning import Case, assign, cannot_run, given_cases, harnesses_for, timing_job
from ctcheck.measure.recording import Processor, Recording
from ctcheck.measure.rounds import Figures, Round, fastest_canary
from ctcheck.measure.statistics import quantile_interval
from ctcheck.target import Target

ROUND_SECONDS = 0.02
LEAST_ROUNDS, MOST_ROUNDS = 12, 200
# Whatever else the machine does only ever adds time, so the quicker rounds are nearer the truth.
QUIET_QUANTILE = 0.25
_LEAST_QUIET = 6  # rounds. Fewer give no interval at 95%
_TOO_LONG = "a call takes 2^32 ticks or more, which the harness cannot time. Measure it on less data, with --public."


@dataclass(frozen=True)
class Comparison:
    """`ratio` is this build's speed over that of `binary`: above 1, this build is faster.

    `threshold` is how much longer this build may take, as a fraction.
    """

    binary: str
    sha256: str
    cycles: float
    ratio: float
    ratio_interval: tuple[float, float]
    threshold: float | None = None


@dataclass(frozen=True)
class SpeedResult:
    """Intervals hold with 95% confidence.

    `cycles` is for calls that follow each other and may overlap, where they can be made `back_to_back`.
    `latency_cycles` is for one call alone. `bytes` is the size of the largest buffer that a public argument sizes.
    """

    function: str
    verdict: Literal["measured", "regression", "inconclusive"]
    reason: str | None
    setup: Setup
    processor: Processor | None = None
    returns: tuple[int, ...] = ()
    cycles: float | None = None
    cycles_interval: tuple[float, float] | None = None
    latency_cycles: float | None = None
    operations_per_second: float | None = None
    measurements: int = 0
    back_to_back: bool = False
    against: Comparison | None = None
    bytes: int | None = None
    cycles_per_byte: float | None = None
    shared_core: bool = False


class _Build(Recording):
    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self.rounds: list[Round] = []

    def add(self, output: Output) -> None:
        for times, labels in self.samples(output):
            repeats = self.latest["repeats"]
            self.rounds.append(Round(times, labels, repeats["calls"], repeats["chain_cycles"]))
            if self.rounds[-1].overflows:
                self.problem = _TOO_LONG


def speed(
    targets: Sequence[Target],
    *,
    against: tuple[Path, ...] = (),
    threshold: float | None = None,
    options: Options = DEFAULTS,
    machines: Sequence[Machine] | None = None,
    progress: Progress = lambda machine, doing: None,
) -> list[SpeedResult]:
    """One result for each machine, each target that it can run, and each choice of the public values that are given.

    `against` is another build of the same functions. To take longer than that by `threshold` is a regression.
    """
    machines = machines or [Local()]
    assigned = assign(targets, machines, options)
    groups = {
        target: [
            [case, *[case._replace(target=dataclasses.replace(target, binaries=against))] * bool(against)]
            for case in given_cases(target, options)
        ]
        for target in targets
    }
    cases = [case for own in groups.values() for group in own for case in group]
    with harnesses_for(cases, options, speed_classes) as harnesses:
        for own, *rivals in (group for each in groups.values() for group in each):
            if rivals and (arch := harnesses[rivals[0]].arch) != harnesses[own].arch:
                raise InputError(f"{against[0]} is for {arch}. Compare builds for one architecture.")

        def work(machine: Machine) -> list[SpeedResult]:
            mine: list[list[Case]] = [group for target in assigned[machine] for group in groups[target]]
            turns = Turns(machine, [[harnesses[case] for case in group] for group in mine], options)
            with contextlib.closing(machine.run(turns.jobs, progress)) as outputs:
                return turns.results(outputs, progress, threshold)

        return on_each(machines, work)


def speed_classes(layout: Layout, options: Options) -> list[InputClass]:
    """Secrets are drawn anew for each sample, unless the contract gives them."""
    given = any(isinstance(c.argument, Buffer) and c.argument.content for c in layout.with_role("secret"))
    return [typical_class(layout) if given else random_class(layout, RANDOM)]


class Turns:
    """The rounds for one machine. Each group has a harness, and perhaps one of another build to compare it with."""

    def __init__(self, machine: Machine, groups: Sequence[Sequence[Harness]], options: Options) -> None:
        self._machine, self._groups = machine, [list(map(_Build, group)) for group in groups]
        seconds = options.seconds or SPEED_SECONDS
        rounds = min(max(math.ceil(seconds / ROUND_SECONDS), LEAST_ROUNDS), MOST_ROUNDS)
        for build in (build for group in self._groups for build in group):
            build.problem = cannot_run(machine, build.harness)
        self._turns = [
            (build, timing_job(build.harness, "speed", options, options.seed + number, seconds / rounds))
            for number in range(rounds)
            for group in self._groups
            for build in (group[::-1] if number % 2 else group)
            if not build.problem
        ]
        self.jobs = [job for _, job in self._turns]

    def results(
        self, outputs: Iterator[Output], progress: Progress, threshold: float | None = None
    ) -> list[SpeedResult]:
        """One for each group. `outputs` are those of `jobs`."""
        for done, ((build, _), output) in enumerate(zip(self._turns, outputs, strict=True)):
            progress(self._machine.name, f"timing, {done / len(self._turns):.0%}")
            if not build.problem:
                build.add(output)
        canary = fastest_canary(each for group in self._groups for build in group for each in build.rounds)
        return [_judged(_result(self._machine, canary, *group), threshold) for group in self._groups]


def _result(machine: Machine, canary: float, own: _Build, rival: _Build | None = None) -> SpeedResult:
    harness = own.harness
    problem = own.problem or (rival and rival.problem and f"in {rival.harness.binary}, {rival.problem}") or None
    result = SpeedResult(
        harness.target.contract.function,
        "inconclusive" if problem else "measured",
        problem,
        harness.setup(machine.name),
        own.processor,
        tuple(own.returns),
    )
    if own.problem:
        return result
    figures = [each.figures(canary) for each in own.rounds]
    counted, size = _quiet(figures), harness.layout.data_size
    cycles, interval = quantile_interval([each.cycles for each in counted], QUIET_QUANTILE)
    return dataclasses.replace(
        result,
        cycles=cycles,
        cycles_interval=interval,
        latency_cycles=quantile_interval([each.latency for each in counted], QUIET_QUANTILE)[0],
        operations_per_second=own.rate("hertz") / cycles,
        measurements=sum(each.calls for each in own.rounds),
        back_to_back=own.latest["repeats"]["back_to_back"],
        against=_compare(figures, rival, canary) if rival and not problem else None,
        bytes=size,
        cycles_per_byte=cycles / size if size else None,
        shared_core=bool(canary) and not any(each.is_quiet for each in figures),
    )


def _quiet(figures: Sequence[Figures]) -> Sequence[Figures]:
    """A round that beats a quiet one was no more disturbed, whatever its canaries say."""
    slowest = max((each.cycles for each in figures if each.is_quiet), default=math.inf)
    return [each for each in figures if each.cycles <= slowest]


def _compare(own: Sequence[Figures], rival: _Build, canary: float) -> Comparison:
    """Each round is set against its neighbour in time."""
    figures = [each.figures(canary) for each in rival.rounds]
    pairs = list(zip(own, figures, strict=True))
    quiet = [(ours, theirs) for ours, theirs in pairs if ours.is_quiet and theirs.is_quiet]
    ratios = [theirs.cycles / ours.cycles for ours, theirs in (quiet if len(quiet) >= _LEAST_QUIET else pairs)]
    cycles, _ = quantile_interval([each.cycles for each in _quiet(figures)], QUIET_QUANTILE)
    return Comparison(rival.harness.binary, rival.harness.sha256, cycles, *quantile_interval(ratios, 0.5))


def _judged(result: SpeedResult, threshold: float | None) -> SpeedResult:
    """A gate passes or fails only where the whole interval lies on one side of the threshold."""
    if threshold is None or result.against is None:
        return result
    result = dataclasses.replace(result, against=dataclasses.replace(rival := result.against, threshold=threshold))
    most, least = (1 / ratio - 1 for ratio in rival.ratio_interval)
    if most <= threshold:
        return result
    interval = f"95% interval: {least:+.1%} to {most:+.1%}"
    longer = f"its time differs by {1 / rival.ratio - 1:+.1%} from that in {rival.binary} ({interval})"
    if least > threshold:
        return dataclasses.replace(
            result, verdict="regression", reason=f"{longer}, and {threshold * 100:g}% is allowed."
        )
    cure = "Raise --seconds or --threshold, or use a quieter machine."
    return dataclasses.replace(
        result, verdict="inconclusive", reason=f"{longer}, which may or may not be above {threshold * 100:g}%. {cure}"
    )
