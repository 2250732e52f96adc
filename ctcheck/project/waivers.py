"""Findings that a project has accepted."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from ctcheck.findings import Finding, Kind, VerifyResult
from ctcheck.project.identity import function_name, mnemonic, source_text


@dataclass(frozen=True)
class Waiver:
    """Accepts up to `count` instructions in the function `inside`, under the contracts for each `function`.

    It holds no address, so it outlasts a rebuild. If more instructions fit it than `count`, nothing tells the accepted
    ones from the new, so it covers none.
    """

    function: str | tuple[str, ...]
    inside: str
    kind: Kind
    reason: str
    instruction: str = ""
    source: str = ""
    count: int = 1
    label: str = ""

    @property
    def functions(self) -> tuple[str, ...]:
        return (self.function,) if isinstance(self.function, str) else self.function

    def __str__(self) -> str:
        details = "".join(f" at `{text}`" for text in (self.instruction, self.source) if text)
        return f"the {self.kind} waiver in {self.inside or ', '.join(self.functions)}{details} ({self.reason})"

    def applies_to(self, function: str, label: str) -> bool:
        return function in self.functions and (not self.label or fnmatchcase(label, self.label))


class Findings:
    """Those of one result, arranged so that a waiver finds its own without going through the others."""

    def __init__(self, result: VerifyResult) -> None:
        self._result = result
        self._lines: dict[tuple[Kind, str, str], dict[str, list[Finding]]] = {}  # by kind, function and instruction
        for each in result.findings:
            names = {each.location.function, function_name(each.location)}
            for name, instruction in product(names, {"", mnemonic(each), each.instruction}):
                lines = self._lines.setdefault((each.kind, name, instruction), {})
                lines.setdefault(source_text(each.location), []).append(each)
        self._texts = {key: "\n" + "\n".join(lines) + "\n" for key, lines in self._lines.items()}

    def matching(self, waiver: Waiver) -> list[Finding]:
        result, source = self._result, " ".join(waiver.source.split())
        if not waiver.applies_to(result.function, result.label):
            return []
        names = {waiver.inside} if waiver.inside else {result.function, result.location.function}
        keys = [key for name in names if (key := (waiver.kind, name, waiver.instruction)) in self._lines]
        return [
            each for key in keys for line in _lines_with(source, self._texts[key]) for each in self._lines[key][line]
        ]


def _lines_with(part: str, text: str) -> Iterator[str]:
    """The text starts and ends with a line break."""
    start = 1
    while 0 <= (found := text.find(part, start)) < len(text):
        start = text.index("\n", found) + 1
        yield text[text.rindex("\n", 0, found) + 1 : start - 1]


def instruction_count(findings: Sequence[Finding]) -> int:
    """One instruction can be reached through several calls."""
    return len({(each.location.binary, each.location.function, each.location.address) for each in findings})


def waive(result: VerifyResult, waivers: Sequence[Waiver]) -> VerifyResult:
    """Code that was not understood may hide more, so waivers never turn a result with doubts into a pass."""
    reasons: dict[Finding, str] = {}
    outgrown, index = [], Findings(result)
    for waiver in waivers:
        matched = index.matching(waiver)
        if (count := instruction_count(matched)) > waiver.count:
            outgrown.append(f"{waiver} is for {waiver.count} and now fits {count} instructions, so it covers none")
        else:
            reasons.update({finding: waiver.reason for finding in matched if finding not in reasons})
    findings = tuple(replace(finding, waiver=reasons.get(finding)) for finding in result.findings)
    result = replace(result, findings=findings, stale_waivers=tuple(outgrown))
    if result.verdict == "leak" and findings and all(finding.waiver for finding in findings):
        return replace(result, verdict="inconclusive" if result.doubts else "waived")
    return result


def note_stale(results: Sequence[VerifyResult], waivers: Collection[Waiver]) -> list[VerifyResult]:
    """A waiver is stale if no build of its function needs it. One that was not analysed to the end might."""
    numbers, stale, indexes = defaultdict(list), defaultdict(list), list(map(Findings, results))
    for number, result in enumerate(results):
        numbers[result.function].append(number)
    for waiver in waivers:
        own = [i for name in waiver.functions for i in numbers[name] if waiver.applies_to(name, results[i].label)]
        if own and not any(results[i].doubts or indexes[i].matching(waiver) for i in own):
            stale[min(own)].append(f"{waiver} is stale: it matches no finding")
    return [replace(each, stale_waivers=(*each.stale_waivers, *stale[i])) for i, each in enumerate(results)]
