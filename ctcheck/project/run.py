"""Verifies many targets at once, as a gate in CI does."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ctcheck.binary.image import load
from ctcheck.findings import VerifyResult
from ctcheck.isa.machines import architecture
from ctcheck.parallel import ordered_map
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.names import require_named, require_reached
from ctcheck.taint.verify import result as result_of
from ctcheck.target import Target

if TYPE_CHECKING:
    from ctcheck.project.waivers import Waiver


def verify_all(
    targets: Sequence[Target],
    waivers: Sequence["Waiver"] = (),
    *,
    witnesses: bool = True,
    replay: bool = True,
    is_whole: bool = True,
    jobs: int | None = None,
    skipped: Sequence[Target] = (),
    on_result: Callable[[int, VerifyResult], None] = lambda done, result: None,
    on_progress: Callable[[Target, float, str], None] = lambda target, share, function: None,
) -> list[VerifyResult]:
    """One result for each target, in order. A waiver that a `skipped` target might need is not called stale.

    Unless the run `is_whole`, other targets may be the ones that a random source or a release is meant for.
    `on_progress` hears, in the worker, what share of its budget a long check has spent, and where it is.
    """
    for target in targets:
        _prepare(target)
    if is_whole:
        require_named([target for target in (*targets, *skipped) if target.binaries])

    def check(target: Target) -> tuple[VerifyResult, set[str]]:
        analysis = Analysis(target)
        analysis.on_progress = functools.partial(on_progress, target)
        log = analysis.settle()
        result = result_of(analysis, log)
        if replay and result.verdict == "proved":
            from ctcheck.audit.replay import replayed

            result = replayed(analysis, log, result)
        if waivers:
            from ctcheck.project.waivers import waive

            result = waive(result, waivers)
        if witnesses and result.verdict == "leak":
            from ctcheck.witness.search import with_witnesses

            result = with_witnesses(target, result)
        return result, log.named

    results, reached = [], set[str]()
    for result, named in ordered_map(check, targets, jobs):
        results.append(result)
        reached |= named
        on_result(len(results), result)
    if is_whole and not skipped:
        require_reached(targets, reached)
    if not waivers:
        return results
    from ctcheck.project.waivers import note_stale

    decided = [w for w in waivers if not any(w.applies_to(other.contract.function, other.label) for other in skipped)]
    return note_stale(results, decided)


def _prepare(target: Target) -> None:
    """Done before workers fork: they then share one copy of each binary, and a mistyped name fails at once."""
    image = load(target.binaries, target.sysroot)
    image.lookup(target.contract.function)
    architecture(image.arch)
    _ = image.sha256
