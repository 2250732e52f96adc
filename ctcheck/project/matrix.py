"""Verifies the same functions under every combination of target, compiler and flags."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctcheck import toolchain
from ctcheck.binary.describe import describe
from ctcheck.cleanup import scratch_folder
from ctcheck.contract.model import Contract
from ctcheck.errors import InputError
from ctcheck.findings import VerifyResult
from ctcheck.outputs import require_not_output
from ctcheck.parallel import finishing, ordered_map
from ctcheck.project.builds import Build, Matrix
from ctcheck.project.platforms import PLATFORMS
from ctcheck.project.run import verify_all
from ctcheck.project.waivers import Waiver
from ctcheck.target import Target


@dataclass(frozen=True)
class Cell:
    build: Build
    contract: Contract
    result: VerifyResult

    @property
    def verdict(self) -> str:
        return self.result.verdict


def verify_matrix(
    builds: Sequence[tuple[Matrix, Build]],
    waivers: Sequence[Waiver] = (),
    *,
    keep: Path | None = None,
    witnesses: bool = True,
    replay: bool = True,
    is_whole: bool = True,
    jobs: int | None = None,
    skipped: Sequence[tuple[Matrix, Build]] = (),
    on_progress: Callable[[str], None] = lambda line: None,
) -> list[Cell]:
    """Everything is compiled afresh, into `keep` if that is given: a cache could miss a changed header."""
    with scratch_folder() as scratch:
        home = (keep or scratch).absolute()
        objects = _compile(builds, home, jobs, on_progress)
        cells = [
            (build, target)
            for (m, build), files in zip(builds, objects, strict=True)
            for target in _targets(m, build, files)
        ]

        def in_cells(results: Sequence[VerifyResult]) -> list[Cell]:
            shown = f"{keep}{os.sep}" if keep else ""
            renamed = (_with_text_replaced(result, f"{home}{os.sep}", shown) for result in results)
            return [Cell(build, target.contract, each) for (build, target), each in zip(cells, renamed, strict=True)]

        verify = functools.partial(
            verify_all,
            [target for _, target in cells],
            waivers,
            witnesses=witnesses,
            replay=replay,
            is_whole=is_whole,
            jobs=jobs,
            skipped=[target for matrix, build in skipped for target in _targets(matrix, build, ())],
            on_result=lambda done, _: on_progress(f"{done:,} of {len(cells):,} checked"),
        )
        return finishing(in_cells, verify)


def _targets(matrix: Matrix, build: Build, objects: tuple[Path, ...]) -> list[Target]:
    return [Target(objects, contract, build.label, settings=matrix.settings) for contract in matrix.contracts]


def _compile(
    builds: Sequence[tuple[Matrix, Build]], home: Path, jobs: int | None, on_progress: Callable[[str], None]
) -> list[tuple[Path, ...]]:
    """The objects of each build."""
    plans: dict[str, dict[Path, list[str]]] = {}
    for matrix, build in builds:
        name = re.sub(r"[^\w.+=]+", "-", build.label)[:100]
        name = f"{name}-{len(plans)}" if name in plans else name
        plans[name] = matrix.commands(build, home / name)
    steps = [(*each, *step) for each, plan in zip(builds, plans.values(), strict=True) for step in plan.items()]
    for done, _ in enumerate(ordered_map(lambda step: _compile_one(*step), steps, jobs), 1):
        on_progress(f"{done:,} of {len(steps):,} compiled")
    return [tuple(plan) for plan in plans.values()]


def _compile_one(matrix: Matrix, build: Build, output: Path, command: list[str]) -> None:
    require_not_output(output)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    toolchain.run(*command, cwd=matrix.folder)
    made, wanted = describe(output), PLATFORMS[build.arch]
    if (made.arch, made.format) != (wanted.arch, wanted.format):
        name = next(name for name, each in PLATFORMS.items() if (each.arch, each.format) == (made.arch, made.format))
        raise InputError(f"{build.compiler} builds for {name}, not {build.arch}. Give it only the target {name}.")


def _with_text_replaced(value: Any, old: str, new: str) -> Any:
    """Takes the name of a temporary folder out of a result, so that two runs print the same."""
    if isinstance(value, str):
        return value.replace(old, new)
    if isinstance(value, tuple):
        return tuple(_with_text_replaced(item, old, new) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(
            value, **{name: _with_text_replaced(item, old, new) for name, item in fields.items()}
        )
    return value
