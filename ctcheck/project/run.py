"""Verifies many targets at once, as a gate in CI does."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ctcheck.binary.image import load
from ctcheck.findings import Coverage, Doubt, VerifyResult
from ctcheck.isa.machines import architecture
from ctcheck.parallel import finishing, map_keeping_finished
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.names import require_named, require_reached
from ctcheck.taint.log import Log
from ctcheck.taint.verify import result as result_of
from ctcheck.target import Target

if TYPE_CHECKING:
    from ctcheck.project.waivers import Waiver


class _Checked(NamedTuple):
    result: VerifyResult
    named: set[str] | None  # the random sources and releases that it reached, which is unknown if it did not finish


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

    A target whose worker is killed is inconclusive. Ctrl-C raises `Interrupted`, which holds the results so far.
    """
    for target in targets:
        _prepare(target)
    if is_whole:
        require_named([target for target in (*targets, *skipped) if target.binaries])

    def check(target: Target) -> _Checked:
        analysis = Analysis(target)
        analysis.on_progress = functools.partial(on_progress, target)
        if waivers:
            analysis.is_accepted = functools.partial(_is_waived, analysis, waivers)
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
        return _Checked(result, log.named)

    def finish(checked: Sequence[_Checked]) -> list[VerifyResult]:
        results = [each.result for each in checked]
        if is_whole and not skipped and all(each.named is not None for each in checked):
            require_reached(targets, {name for each in checked for name in each.named or ()})
        if not waivers:
            return results
        from ctcheck.project.waivers import note_stale

        decided = [w for w in waivers if not any(w.applies_to(each.contract.function, each.label) for each in skipped)]
        return note_stale(results, decided)

    def tell(done: int, checked: _Checked) -> None:
        on_result(done, checked.result)

    return finishing(finish, lambda: map_keeping_finished(check, targets, jobs, _unfinished, tell))


def _is_waived(analysis: Analysis, waivers: Sequence["Waiver"], log: Log) -> bool:
    from ctcheck.project.waivers import waive

    return waive(result_of(analysis, log), waivers).verdict == "waived"


def _unfinished(target: Target, reason: str) -> _Checked:
    image = load(target.binaries, target.sysroot)
    result = VerifyResult(
        function=target.contract.function,
        verdict="inconclusive",
        contract=target.contract.text,
        binary=", ".join(map(str, target.binaries)),
        sha256=image.sha256,
        architecture=image.arch,
        label=target.label,
        location=image.locate(image.lookup(target.contract.function).address, lines=False),
        findings=(),
        doubts=(Doubt(reason),),
        assumptions=(),
        implementations=(),
        releases=(),
        coverage=Coverage(instructions=0, functions=0, steps=0, single_path=False),
    )
    return _Checked(result, None)


def _prepare(target: Target) -> None:
    """Done before workers fork: they then share one copy of each binary, and a mistyped name fails at once."""
    image = load(target.binaries, target.sysroot)
    image.lookup(target.contract.function)
    architecture(image.arch)
    _ = image.sha256
