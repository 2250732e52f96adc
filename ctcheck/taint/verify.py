"""The constant-time proof of one contract."""

from dataclasses import replace

from ctcheck.findings import Coverage, Doubt, Finding, Kind, Speculation, Step, VerifyResult
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.assertions import assertions_in
from ctcheck.taint.causes import with_causes
from ctcheck.taint.checks.coverage import reached, unreached
from ctcheck.taint.checks.dispatch import implementations
from ctcheck.taint.checks.names import require_named, require_reached
from ctcheck.taint.further import further_claims, with_further
from ctcheck.taint.log import Leak, Log, WrongPath
from ctcheck.taint.notes import (
    COMPUTED,
    INEXACT_LOAD,
    INEXACT_STORE,
    JOINED,
    STRAY_LOAD,
    STRAY_STORE,
    UNBOUNDED_STORE,
    WIDENED,
    WRONG_PATHS,
    Trail,
)
from ctcheck.taint.program import Program
from ctcheck.target import Target

_FIRST_STEPS, _LAST_STEPS = 3, 5


def verify(target: Target) -> VerifyResult:
    """The engine's verdict on one target that is checked by itself."""
    require_named([target])
    analysis = Analysis(target)
    log = analysis.settle()
    require_reached([target], log.named)
    return result(analysis, log)


def result(analysis: Analysis, log: Log) -> VerifyResult:
    program, target = analysis.program, analysis.target
    image = program.image
    assertions = assertions_in(log) if log.leaks else set()
    findings = with_causes([_finding(program, assertions, *key, leak) for key, leak in log.leaks.items()])
    wrong = [_speculative(program, *key, path) for key, path in log.wrong_paths.items()]
    findings = with_further(findings, wrong, program, log, analysis.entries[-1])
    doubts = tuple(
        Doubt(reason) if address is None else Doubt(reason, image.locate(address), program.text_at(address))
        for reason, address in log.doubts
    )
    return VerifyResult(
        function=target.contract.function,
        verdict="leak" if findings else "inconclusive" if doubts or log.is_spent else "proved",
        contract=target.contract.text,
        binary=", ".join(map(str, target.binaries)),
        sha256=image.sha256,
        architecture=image.arch,
        label=target.label,
        location=image.locate(analysis.entries[-1], lines=bool(findings or doubts)),
        findings=findings,
        doubts=doubts,
        assumptions=_assumptions(target, log),
        implementations=tuple(dict.fromkeys(map(program.variable_name, implementations(program, log)))),
        releases=tuple(f"{program.variable_name(address)}: {what}" for address, what in log.releases),
        coverage=Coverage(
            instructions=len(reached(log)),
            functions=sum(not program.is_stub(address) for address in log.functions),
            steps=log.steps,
            single_path=log.single_path,
            unreached=len(unreached(program, log)),
        ),
    )


def _assumptions(target: Target, log: Log) -> tuple[str, ...]:
    stated = ["Buffers are distinct."] * bool(target.contract.buffers)
    stated += further_claims(target.settings)
    if models := sorted(set(log.models.values()) - {""}):
        stated.append(f"These behave as modelled: {', '.join(models)}.")
    pins = [pin for pin in target.settings.pins if "=" not in pin]
    if pins:
        stated.append(f"Dispatch is pinned to {', '.join(pins)}.")
    return (*stated, *log.assumptions)


def _finding(program: Program, assertions: set[int], kind: Kind, address: int, leak: Leak) -> Finding:
    steps: list[Trail] = []
    step = leak.trail
    while step:
        steps.append(step)
        step = step.earlier
    actions = {each.address: each.action for each in reversed(steps) if each.address and each.address != address}
    shown = list(actions.items())
    if len(shown) > _FIRST_STEPS + _LAST_STEPS:
        shown = shown[:_FIRST_STEPS] + shown[-_LAST_STEPS:]
    locate, (lost, how) = program.image.locate, _imprecision(steps, leak, address)
    return Finding(
        kind=kind,
        location=locate(address),
        instruction=program.text_at(address),
        call_stack=tuple(map(locate, leak.call_sites)),
        origin=steps[-1].action if steps and steps[-1].address is None else "",
        path=tuple(Step(locate(at), program.text_at(at), action) for at, action in shown),
        assertion=kind == "branch" and address in assertions,
        imprecision=Step(locate(lost), program.text_at(lost), how),
    )


def _speculative(program: Program, use: Kind, address: int, path: WrongPath) -> Finding:
    def step(at: int, action: str) -> Step:
        return Step(program.image.locate(at), program.text_at(at), action)

    stray = step(path.stray, STRAY_STORE if path.writes else STRAY_LOAD) if path.stray else None
    return replace(
        _finding(program, set(), use, address, path.leak),
        kind="speculative",
        imprecision=step(address, WRONG_PATHS),
        speculation=Speculation(step(path.branch, "mispredicted"), stray, use),
    )


def _imprecision(steps: list[Trail], leak: Leak, address: int) -> tuple[int, str]:
    """The `steps` run backwards. The first inexact store is the likeliest, since it may have spoilt the later ones."""
    for loss in (UNBOUNDED_STORE, INEXACT_STORE, INEXACT_LOAD):
        if first := next((each.address for each in reversed(steps) if each.loss == loss), None):
            return first, loss
    computed = next((each.address for each in steps if each.action == "computed"), None)
    return (computed, COMPUTED) if computed else (leak.loop, WIDENED) if leak.loop else (address, JOINED)
