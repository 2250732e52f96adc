"""Runs a contract under valgrind's memcheck with its secrets marked undefined, and sets `verify`'s answer beside it."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ctcheck import toolchain
from ctcheck.cleanup import started
from ctcheck.findings import Doubt, Finding, VerifyResult
from ctcheck.measure.frames import Frame, lost, read_job
from ctcheck.measure.harness import Harness, Setup
from ctcheck.measure.inputs import InputClass, Layout, check_public_names, fixed_classes, typical_class
from ctcheck.measure.lengths import Choice, choose_lengths
from ctcheck.measure.machines import Job, Progress, script
from ctcheck.measure.options import DEFAULTS, Options
from ctcheck.measure.planning import harnesses_for
from ctcheck.measure.reach import Reach
from ctcheck.measure.recording import Recording
from ctcheck.measure.valgrind import read_errors
from ctcheck.parallel import finishing, map_keeping_finished, ordered_map
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.names import require_named, require_reached
from ctcheck.taint.verify import result as result_of
from ctcheck.target import Target
from ctcheck.witness.search import with_witnesses

_XML = "memcheck.xml"
_FLAGS = (
    "--command-line-only=yes",  # no .valgrindrc may suppress a finding
    "--tool=memcheck",
    "--quiet",
    "--xml=yes",
    f"--xml-file={_XML}",
    "--track-origins=yes",
    "--error-limit=no",
    "--leak-check=no",
    "--partial-loads-ok=no",  # a read past a secret's end means that the contract leaves a part of it out
    "--num-callers=40",
    "--vgdb=no",
    "--child-silent-after-fork=yes",
    "--read-inline-info=no",  # valgrind 3.19 gives up on clang's DWARF 5
)
_NO_SECRETS = "the contract has no secret input. Mark one, as in `secret k[32]`."


@dataclass(frozen=True)
class MemcheckResult:
    """`disagrees` is true where one of the two checks reports a leak and the other, in `verify`, reports none.

    `confirmed` is true if `verify` has a witness for a finding that is not waived. `setup` is that of the first of the
    `cases` that has a finding or a doubt.
    """

    function: str
    verdict: Literal["no-leak-found", "leak", "inconclusive"]
    setup: Setup
    valgrind: str
    classes: tuple[str, ...]
    returns: tuple[int, ...]
    findings: tuple[Finding, ...]
    doubts: tuple[Doubt, ...]
    verify: VerifyResult | None
    disagrees: bool
    confirmed: bool = False
    cases: tuple[dict[str, int], ...] = ()
    reach: Reach | None = None


def memcheck(
    targets: Sequence[Target],
    *,
    options: Options = DEFAULTS,
    with_verify: bool = True,
    waive: Callable[[VerifyResult], VerifyResult] = lambda result: result,
    jobs: int | None = None,
    progress: Progress = lambda machine, doing: None,
) -> list[MemcheckResult]:
    """One result for each target. `waive` marks the findings of `verify` that the user accepts."""
    valgrind = toolchain.find("valgrind", "valgrind")
    version = toolchain.run(valgrind, "--version").strip().removeprefix("valgrind-")
    check_public_names([target.contract for target in targets], options)

    def survey(target: Target) -> tuple[Choice, VerifyResult | None]:
        if not with_verify:
            return choose_lengths(target, options), None
        require_named([target])
        analysis = Analysis(target)
        log = analysis.settle()
        require_reached([target], log.named)
        proof = waive(result_of(analysis, log))
        return choose_lengths(target, options, log), with_witnesses(target, proof) if proof.verdict == "leak" else proof

    progress("local", "choosing lengths")
    surveys = list(ordered_map(survey, targets, jobs))
    cases = [case for choice, _ in surveys for case in choice.cases]
    with harnesses_for(cases, options, _classes, "memcheck") as harnesses:

        def results_of(outcomes: Sequence[_Outcome]) -> list[MemcheckResult]:
            runs = dict(zip(harnesses, outcomes, strict=True))
            return [
                _result([(harnesses[case], runs[case]) for case in choice.cases], version, choice.reach, proof)
                for choice, proof in surveys
            ]

        return finishing(
            results_of,
            lambda: map_keeping_finished(
                lambda harness: _check(harness, valgrind, options.patience),
                list(harnesses.values()),
                jobs,
                lambda harness, reason: _Outcome([], [Doubt(reason)], []),
                lambda done, _: progress("local", f"{done} of {len(harnesses)} checked"),
            ),
        )


def _classes(layout: Layout, options: Options) -> list[InputClass]:
    typical = typical_class(layout)
    return [typical, *(each for each in fixed_classes(layout, options.classes) if each.template != typical.template)]


class _Outcome(NamedTuple):
    findings: list[Finding]
    doubts: list[Doubt]
    returns: list[int]


def _check(harness: Harness, valgrind: Path, patience: int) -> _Outcome:
    recording = Recording(harness)
    program = valgrind if harness.arch == toolchain.host_arch() else shutil.which(f"valgrind-{harness.arch}")
    if program is None:
        return _Outcome(
            [], [Doubt(f"this code is for {harness.arch}, which valgrind runs only on such a machine.")], []
        )
    return _Outcome(*_run(recording, Path(program), patience), recording.returns)


def _result(
    runs: Sequence[tuple[Harness, _Outcome]], version: str, reach: Reach, proof: VerifyResult | None
) -> MemcheckResult:
    """Of one target, from the runs of all its cases."""
    shown = max(runs, key=lambda run: (bool(run[1].findings), bool(run[1].doubts)))[0]
    findings: dict[object, Finding] = {}
    for finding in (each for _, outcome in runs for each in outcome.findings):
        findings.setdefault((finding.kind, finding.location), finding)
    doubts = list(dict.fromkeys(each for _, outcome in runs for each in outcome.doubts))
    has_secrets = shown.target.settings.secret_globals or any(harness.layout.has_secrets for harness, _ in runs)
    if not (findings or doubts or has_secrets):
        doubts.append(Doubt(_NO_SECRETS))
    verdict: Literal["no-leak-found", "leak", "inconclusive"]
    verdict = "leak" if findings else "inconclusive" if doubts else "no-leak-found"
    return MemcheckResult(
        shown.target.contract.function,
        verdict,
        shown.setup("local"),
        version,
        tuple(dict.fromkeys(each.name for harness, _ in runs for each in harness.classes)),
        tuple(dict.fromkeys(each for _, outcome in runs for each in outcome.returns))[:5],
        tuple(findings.values()),
        tuple(doubts),
        proof,
        disagrees=bool(proof and (verdict, proof.verdict) in (("leak", "proved"), ("no-leak-found", "leak"))),
        confirmed=bool(proof and any(each.witness and not each.waiver for each in proof.findings)),
        cases=tuple(harness.layout.public_values for harness, _ in runs),
        reach=reach,
    )


def _run(recording: Recording, valgrind: Path, patience: int) -> tuple[list[Finding], list[Doubt]]:
    harness = recording.harness
    launch = ["env", f"LD_LIBRARY_PATH={harness.library_path}", str(valgrind), *_FLAGS, str(harness.program)]
    job = Job(harness, (str(patience),), seconds=None, silence=patience)
    folder = harness.folder
    with started(["sh", "-c", script([job], lambda _: launch)], cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        frames = list(read_job(process.stdout))
    libraries = (os.fsdecode(payload).partition(" ") for kind, payload in frames if kind == "library")
    bases = {Path(name).resolve(): int(base) for base, _, name in libraries if name}
    recording.read(_with_fault([frame for frame in frames if frame.kind != "library"], patience))
    xml = (folder / _XML).read_bytes() if (folder / _XML).exists() else b""
    findings, doubts = read_errors(xml, harness, bases)
    return findings, doubts + ([Doubt(recording.problem)] if recording.problem else [])


def _with_fault(frames: list[Frame], patience: int) -> list[Frame]:
    """No supervisor outlives this harness, so its last words and its status say where it died."""
    if not frames or not frames[-1].kind.startswith("exit-"):
        return [*frames, lost("valgrind was killed.")]
    *before, last = frames
    if not before or before[-1].kind != "calling":
        return frames
    status = int(last.kind.removeprefix("exit-"))
    what, value = ("signal", status - 128) if status > 128 else ("exit", status)
    if (what, value) == ("signal", signal.SIGALRM):
        what, value = "hang", patience
    fault = {"what": what, "value": value, **json.loads(before[-1].payload)}
    # Valgrind and then the shell remark on a death by a signal, after whatever the call itself printed.
    printed = last.payload if what == "exit" else re.sub(rb"(?m)^.*==\d+==.*\n|^[A-Z].*\n\Z", b"", last.payload)
    return [*before, Frame("fault", json.dumps(fault).encode()), Frame(last.kind, printed)]
