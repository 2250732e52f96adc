"""From targets to the jobs that each machine runs."""

import contextlib
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ctcheck.binary.describe import require_linux
from ctcheck.binary.image import load
from ctcheck.cleanup import scratch_folder
from ctcheck.contract.model import WORD
from ctcheck.errors import InputError
from ctcheck.measure.harness import Harness, Mode, build
from ctcheck.measure.inputs import InputClass, Layout, check_public_names, lay_out
from ctcheck.measure.machines import Job, Local, Machine
from ctcheck.measure.options import MAX_MEASUREMENTS, MAX_SECONDS, Options
from ctcheck.target import Target

MOST_CASES = 256


class Case(NamedTuple):
    """A target with values for its public arguments. Any that is left out gets its default."""

    target: Target
    public: tuple[tuple[str, int], ...] = ()


def given_cases(target: Target, options: Options) -> list[Case]:
    """Every combination of the values that the options give."""
    names = [each.name for each in target.contract.scalars if not each.secret and options.values_of(each.name)]
    choices = [[(name, value) for value in dict.fromkeys(options.values_of(name))] for name in names]
    if (count := math.prod(map(len, choices))) > MOST_CASES:
        raise InputError(f"--public makes {count:,} cases of {target.contract.function}. Give at most {MOST_CASES}.")
    return [Case(target, public) for public in itertools.product(*choices)]


def assign(targets: Sequence[Target], machines: Sequence[Machine], options: Options) -> dict[Machine, list[Target]]:
    """Each machine gets the targets of its architecture. Those that fit none stay with the first, to be refused."""
    check_public_names([target.contract for target in targets], options)
    for target in targets:
        require_linux(load(target.binaries, target.sysroot))
    arch_of = {target: load(target.binaries, target.sysroot).arch for target in targets}
    for machine in machines:
        if isinstance(machine, Local):
            _check_cpu(options.cpu)
        elif machine.arch not in arch_of.values():
            raise InputError(
                f"{machine.name} is {machine.arch}, but the code is for {arch_of[targets[0]]}. "
                "Give it a build for that architecture, or leave it out."
            )
    served = {machine.arch for machine in machines}
    return {
        machine: [t for t in targets if arch_of[t] == machine.arch or (index == 0 and arch_of[t] not in served)]
        for index, machine in enumerate(machines)
    }


def _check_cpu(cpu: int | None) -> None:
    if cpu is not None and cpu not in (allowed := os.sched_getaffinity(0)):
        raise InputError(f"--cpu {cpu} is not one that this process may use. Choose from {sorted(allowed)}.")


def cannot_run(machine: Machine, harness: Harness) -> str | None:
    if harness.arch == machine.arch:
        return None
    return (
        f"this code is for {harness.arch}, and times under an emulator mean nothing. "
        "Measure on such a CPU, with --host or --ec2."
    )


@contextlib.contextmanager
def harnesses_for(
    cases: Sequence[Case],
    options: Options,
    classes: Callable[[Layout, Options], list[InputClass]],
    mode: Mode = "timing",
) -> Iterator[dict[Case, Harness]]:
    """All are built before any runs, so that bad input costs no instance and no compiler disturbs a measurement."""
    layouts = {case: lay_out(case.target.contract, options, dict(case.public)) for case in cases}
    with scratch_folder() as folder:
        yield {
            case: build(case.target, layout, classes(layout, options), Path(folder, str(index)), mode)
            for index, (case, layout) in enumerate(layouts.items())
        }


def timing_job(
    harness: Harness,
    loop: Literal["speed", "dudect"],
    options: Options,
    seed: int,
    seconds: float | None,
    measurements: int | None = None,
) -> Job:
    cpu = -1 if options.cpu is None else options.cpu
    words = (options.patience, loop, seed & WORD, measurements or MAX_MEASUREMENTS, seconds or MAX_SECONDS, cpu)
    # A round of `speed` writes only at its end, after as many as three calls beyond its budget.
    silence = 4 * options.patience + 5 + ((seconds or 0) if loop == "speed" else 0)
    return Job(harness, tuple(map(str, words)), seconds, silence)
