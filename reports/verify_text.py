"""The results of `verify`, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctcheck.findings import Doubt, Finding, Location, Residue, VerifyResult, by_cause
from ctcheck.project.identity import source_text
from ctcheck.reports.plain import counted, printable

HEADLINES = {
    "branch": "branch on a secret",
    "address": "secret address",
    "latency": "secret in a variable-time instruction",
    "residue": "secret left behind",
    "speculative": "secret after a mispredicted branch",
}
USES = {"branch": "decides a branch", "address": "decides an address", "latency": "decides how long this takes"}
_CURES = {
    "branch": "compute both sides and choose with a mask",
    "address": "touch every entry and choose with a mask",
    "latency": "use instructions whose time is fixed, such as a multiplication by the reciprocal",
    "speculative": "put a barrier after that branch, such as lfence, or mask the index with the branch's condition",
    "registers": "clear them before returning, as -fzero-call-used-regs does",
    "stack": "wipe that memory before returning, in a way that the compiler cannot remove",
    "global": "wipe it before returning, or declare it with --secret-global",
    "heap": "wipe the block before it is freed, in a way that the compiler cannot remove",
}
# So that one contract fits a screen or two.
_IN_FULL, _IN_BRIEF = 2, 8  # causes
_MOST_DOUBTS, _MOST_PLACES, _MOST_CALLERS, _MOST_STEPS, _MOST_NOTES = 4, 4, 3, 4, 6
_LONGEST_VALUE = 64
_UNBOUNDED = 1 << 28  # bytes


def render(results: Sequence[VerifyResult], everything: bool = False) -> str:
    """What all the proofs assume is said once, at the end. Long lists are cut short, unless `everything` is wanted."""
    proofs = [result.assumptions for result in results if result.verdict in ("proved", "waived")]
    shared = [each for each in proofs[0] if all(each in proof for proof in proofs)] if len(proofs) > 1 else []
    text = "".join(_result_text(result, shared, everything) for result in results)
    if len(results) > 1:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(r.verdict for r in results).items())
        text += _joined(["", *(f"each proof assumes: {each}" for each in shared), counts])
    return text


def _result_text(result: VerifyResult, shared: Sequence[str], everything: bool) -> str:
    name = result.function + (f" ({result.label})" if result.label else "")
    covered = (
        f"{counted(result.coverage.instructions, 'instruction')} in {counted(result.coverage.functions, 'function')}"
    )
    if result.coverage.unreached:
        covered += f", and {result.coverage.unreached:,} more never reached"
    lines = [f"{name}: {result.verdict}, {covered}"]
    lines += [f"  {line}" for line in (*_findings(result.findings, everything), *_doubts(result.doubts, everything))]
    if result.implementations:
        lines.append(f"  checked each of: {', '.join(result.implementations)}")
    lines += [f"  released at {release}" for release in result.releases]
    lines += [f"  {line}" for line in _cut(result.stale_waivers, _MOST_NOTES, "such waiver", everything)]
    if result.verdict in ("proved", "waived"):
        lines += [f"  assumes: {each}" for each in result.assumptions if each not in shared]
    return _joined(lines)


def _cut(lines: Sequence[str], most: int, noun: str, everything: bool) -> Sequence[str]:
    if everything or len(lines) <= most:
        return lines
    return [*lines[:most], f"and {counted(len(lines) - most, f'more {noun}')}: --all lists them"]


def _findings(findings: Sequence[Finding], everything: bool) -> Iterator[str]:
    causes = by_cause(findings)
    in_full = len(causes) if everything else _IN_FULL
    for first, *others in causes[:in_full]:
        yield from _finding_lines(first, others, everything)
    yield from _cut([_in_brief(group) for group in causes[in_full:]], _IN_BRIEF, "finding", everything)


def _in_brief(group: Sequence[Finding]) -> str:
    first, others = group[0], f" and {counted(len(group) - 1, 'more place')}" * (len(group) > 1)
    reason = f", because {first.waiver}" if first.waiver else ""
    stays = f": {residue_text(first.residue)}" if first.residue else ""
    stays += f", after {where(first.speculation.branch.location)}" if first.speculation else ""
    return f"{_headline(first)}, at {where(first.location)}{others}{stays}{reason}"


def _doubts(doubts: Sequence[Doubt], everything: bool) -> Iterator[str]:
    groups: dict[str, list[Doubt]] = {}
    for doubt in doubts:
        groups.setdefault(doubt.reason, []).append(doubt)
    reasons = list(groups)
    most = len(reasons) if everything else _MOST_DOUBTS
    for first, *others in map(groups.__getitem__, reasons[:most]):
        yield from _doubt_lines(first)
        places = [f"also at {where(each.location)}" for each in others if each.location]
        yield from (f"  {line}" for line in _cut(places, _MOST_PLACES // 2, "place", everything))
    yield from _cut([f"inconclusive: {reason}" for reason in reasons[most:]], _MOST_NOTES, "doubt", everything)


def finding_text(finding: Finding) -> str:
    return _joined(list(_finding_lines(finding, (), everything=True)))


def is_possible(finding: Finding) -> bool:
    """Whether the analysis has raised it, and no run has confirmed it."""
    return bool(finding.imprecision) and not finding.witness and not finding.waiver


def _joined(lines: list[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _headline(finding: Finding) -> str:
    what = HEADLINES[finding.kind] + (", in an assertion," if finding.assertion else "")
    status = "waived" if finding.waiver else "possible leak" if is_possible(finding) else "leak"
    return f"{status}: {what} in {finding.location.function}"


def _finding_lines(finding: Finding, others: Sequence[Finding], everything: bool) -> Iterator[str]:
    """The `others` have the same cause."""
    yield _headline(finding)
    yield from _place_lines(finding.location, finding.instruction)
    places = [f"also at {where(each.location)}: {each.instruction}" for each in others]
    yield from (f"  {line}" for line in _cut(places, _MOST_PLACES, "place", everything))
    if finding.waiver:
        yield f"  because {finding.waiver}"
        return
    callers = [f"called from {where(site)}" for site in finding.call_stack]
    yield from (f"  {line}" for line in _cut(callers, _MOST_CALLERS, "caller", everything))
    if finding.residue:
        yield f"  it stays in {residue_text(finding.residue)}"
    if wrong := finding.speculation:
        branch = wrong.branch
        yield f"  it {USES[wrong.use]} once {where(branch.location)} has gone the wrong way: {branch.instruction}"
        if wrong.stray and wrong.stray not in finding.path:
            yield f"  {wrong.stray.action} at {where(wrong.stray.location)}: {wrong.stray.instruction}"
    if finding.origin:
        yield f"  from {finding.origin}"
    steps = [f"{step.action} at {where(step.location)}: {step.instruction}" for step in finding.path]
    if len(steps) > _MOST_STEPS + 1 and not everything:
        steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = ["..."]
    yield from (f"    {step}" for step in steps)
    if is_possible(finding) and (lost := finding.imprecision):
        yield f"  no run has confirmed it. Precision may be lost at {where(lost.location)}: {lost.instruction}"
        yield f"    {lost.action}"
    if witness := finding.witness:
        yield f"  confirmed on {witness.runner}:"
        first = " ".join(f"{name}={_shortened(value)}" for name, value in witness.first.items())
        changes = (_change(name, witness.first.get(name, ""), value) for name, value in witness.second.items())
        yield f"    {witness.observed[0]} with {first}"
        yield f"    {witness.observed[1]} with {' '.join(filter(None, changes))} instead"
    yield f"  to repair it, {_cure(finding)}"


def residue_text(residue: Residue) -> str:
    size = sum(end - start for start, end in residue.ranges)
    amount = counted(size, "byte") if size < _UNBOUNDED else "any part"
    if residue.place == "registers":
        return ", ".join(residue.names)
    if residue.place == "stack":
        reach = f", down to {counted(residue.depth, 'byte')} below the stack pointer on entry" if residue.depth else ""
        return f"{amount} of the stack{reach}"
    return f"{amount} of {residue.names[0] if residue.names else 'a block that is freed'}"


def _cure(finding: Finding) -> str:
    residue = finding.residue
    if residue and residue.depth:
        return f"wipe that memory before returning, or wipe {counted(residue.depth, 'byte')} of stack after the call"
    return _CURES[residue.place if residue else finding.kind]


def _change(name: str, old: str, new: str) -> str:
    """Of a long buffer, only the bytes from the first that differs."""
    if len(new) <= _LONGEST_VALUE or old == new:
        return f"{name}={new}" * (old != new)
    start = next(at for at in range(0, len(new), 2) if old[at : at + 2] != new[at : at + 2])
    return f"{name}[{start // 2}:]={_shortened(new[start:])}"


def _shortened(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."


def _doubt_lines(doubt: Doubt) -> Iterator[str]:
    yield f"inconclusive: {doubt.reason}"
    if doubt.location:
        yield from _place_lines(doubt.location, doubt.instruction)


def _place_lines(location: Location, instruction: str) -> Iterator[str]:
    if location.file:
        yield f"  {source_line(location)}"
    yield f"  {_symbol(location)}   {instruction}".rstrip()


def where(location: Location) -> str:
    return f"{_line(location)} ({_symbol(location)})" if location.file else _symbol(location)


def _symbol(location: Location) -> str:
    return f"{location.function}+{location.offset:#x}"


def _line(location: Location) -> str:
    path = Path(location.file or "")
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{location.line}"


def source_line(location: Location) -> str:
    """The file and line, and the text there if the source is at hand."""
    return f"{_line(location)}   {source_text(location)[:160]}".rstrip()
