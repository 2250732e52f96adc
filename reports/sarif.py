"""Results of `verify` as SARIF 2.1.0, within what GitHub's code scanning reads."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ctcheck import __version__
from ctcheck.findings import Finding, Location, VerifyResult, by_cause
from ctcheck.project.identity import function_name, mnemonic, source_text
from ctcheck.reports.plain import counted, printable
from ctcheck.reports.sarif_places import Place, Repository
from ctcheck.reports.verify_summary import doubt_line, finding_line, place, title
from ctcheck.reports.verify_text import HEADLINES, USES, is_possible, residue_text

Json = dict[str, Any]

_MOST_RELATED = 100  # that code scanning keeps
_WAIVE = " If the leak is accepted, add a waiver with its reason to ctcheck.toml."
# Each rule's level, short description, full description and help.
_RULES = {
    "branch": (
        "error",
        HEADLINES["branch"],
        "A secret decides which instruction runs next, so the time taken and the branch predictor can reveal it.",
        "Compute both sides and choose between them with a mask. If the source does that already, the compiler has "
        "put the branch back: hide the mask from it behind an empty inline assembly statement." + _WAIVE,
    ),
    "address": (
        "error",
        HEADLINES["address"],
        "A secret decides which memory is touched, so the state of the caches can reveal it.",
        "Read every entry of the table and keep the wanted one with a mask, or compute the entry." + _WAIVE,
    ),
    "latency": (
        "error",
        HEADLINES["latency"],
        "A secret is an operand of an instruction whose duration can depend on its operands, such as a division.",
        "Replace a division by a constant with a multiplication and a shift." + _WAIVE,
    ),
    "residue": (
        "error",
        HEADLINES["residue"],
        "A secret is still in a register, the dead stack or a global when the call returns, or in a block that is "
        "freed. A later fault, a core dump or swapping can reveal it.",
        "Wipe the memory in a way that the compiler cannot remove, such as explicit_bzero, and clear the registers. "
        "Only a wipe of the stack after the call reaches what the compiler has spilled." + _WAIVE,
    ),
    "speculative": (
        "error",
        HEADLINES["speculative"],
        "While the processor follows a mispredicted branch, a secret decides a branch, an address or how long an "
        "instruction takes. The caches can reveal that, although the path is undone.",
        "Put a barrier after the branch: lfence, sb, or dsb sy and isb. Or mask the index with the condition of the "
        "branch, as Clang's -mspeculative-load-hardening does." + _WAIVE,
    ),
    "inconclusive": (
        "error",
        "constant time was not proved",
        "The analysis met something that it does not understand, so the function may or may not leak.",
        "The message gives the place and the reason. Supply missing code, or make the contract fit the function.",
    ),
    "stale-waiver": (
        "warning",
        "waiver that no longer fits",
        "A waiver in ctcheck.toml matches no finding, or matches more instructions than it accepts.",
        "Remove the waiver if its finding is gone, since it would hide a new one. Otherwise review the findings again.",
    ),
}


def render(results: Sequence[VerifyResult], config: Path | None = None) -> str:
    """Paths are relative to the repository around the current folder. `config` is the file that lists the contracts."""
    alerts = _Alerts(Repository(config))
    driver = {"name": "ctcheck", "version": __version__, "semanticVersion": __version__, "rules": list(_rules())}
    verdicts = [{"function": r.function, "label": r.label, "verdict": r.verdict, "sha256": r.sha256} for r in results]
    run = {
        "tool": {"driver": driver},
        "results": [alert for result in results for alert in alerts.of(result)],
        "properties": {"verdicts": verdicts},
    }
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(document, indent=2) + "\n"


def _rules() -> Iterator[Json]:
    for name, (level, short, full, advice) in _RULES.items():
        yield {
            "id": name,
            "name": name.title().replace("-", ""),
            "shortDescription": {"text": short.capitalize()},
            "fullDescription": {"text": full},
            "help": {"text": advice},
            "defaultConfiguration": {"level": level},
            "properties": {"tags": ["security", "constant-time"]},
        }


def _message(text: str) -> Json:
    """Even in SARIF's plain text, braces mark a placeholder and `[text](target)` is a link."""
    text = printable(text).replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _location(where: Place, location: Location | None = None) -> Json:
    file, line = where
    physical: Json = {"artifactLocation": {"uri": quote(file, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}}
    if line:
        physical["region"] = {"startLine": line}
    logical = {"logicalLocations": [{"name": printable(location.function), "kind": "function"}]} if location else {}
    return {"physicalLocation": physical, **logical}


class _Alerts:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._seen = Counter[str]()

    def of(self, result: VerifyResult) -> Iterator[Json]:
        """Code scanning ignores SARIF's suppressions, so a waived finding is left out, which closes its alert."""
        for first, *others in by_cause([finding for finding in result.findings if not finding.waiver]):
            yield self._finding(result, first, others)
        for doubt in result.doubts:
            where = self._repository.nearest(result, filter(None, (doubt.location, result.location)))
            inside = function_name(doubt.location) if doubt.location else ""
            identity = inside, re.sub(r"0x[0-9a-f]+|\d+", "", doubt.reason)
            yield self._alert("inconclusive", result, doubt_line(doubt), _location(where, doubt.location), identity)
        for stale in result.stale_waivers:
            where = self._repository.nearest(result, ())
            yield self._alert("stale-waiver", result, stale, _location(where), (stale,))

    def _alert(self, rule: str, result: VerifyResult, text: str, location: Json, identity: tuple[str, ...]) -> Json:
        """The fingerprint holds no address and no line number. Alerts that are otherwise alike are counted off.

        Code scanning reads only `primaryLocationLineHash`, which its uploader computes from the text at the alert.
        """
        digest = hashlib.sha256(ascii((rule, result.function, result.label, identity)).encode()).hexdigest()[:16]
        self._seen[digest] += 1
        return {
            "ruleId": rule,
            "ruleIndex": list(_RULES).index(rule),
            "level": _RULES[rule][0],
            "message": _message(f"{title(result)}: {text}"),
            "locations": [location],
            "partialFingerprints": {"ctcheck/v1": f"{digest}:{self._seen[digest]}"},
        }

    def _finding(self, result: VerifyResult, finding: Finding, others: Sequence[Finding]) -> Json:
        """The `others` have the same cause."""
        where = self._repository.nearest(result, (finding.location, *finding.call_stack, result.location))
        identity = function_name(finding.location), source_text(finding.location) or mnemonic(finding)
        alert = self._alert(
            finding.kind, result, _sentences(finding, len(others)), _location(where, finding.location), identity
        )
        wrong = (finding.speculation.branch, finding.speculation.stray) if finding.speculation else ()
        path = dict.fromkeys((*filter(None, wrong), *finding.path))
        steps = [(step.location, f"{step.action} at {place(step.location)}: {step.instruction}") for step in path]
        if not steps or steps[-1][0] != finding.location:
            steps.append((finding.location, f"{finding_line(finding)}: {finding.instruction}"))
        alert["codeFlows"] = [{"threadFlows": [{"locations": [self._step(where, *step) for step in steps]}]}]
        frames = [self._step(where, each, place(each)) for each in (finding.location, *finding.call_stack)]
        alert["stacks"] = [{"frames": frames}]
        related = [(each.location, f"{finding_line(each)}: {each.instruction}") for each in others]
        if is_possible(finding) and (lost := finding.imprecision):
            alert["level"] = "warning"
            related.insert(0, (lost.location, f"Precision may be lost at {place(lost.location)}: {lost.action}"))
        if related:
            places = enumerate(related[:_MOST_RELATED])
            alert["relatedLocations"] = [
                {"id": number, **self._step(where, *each)["location"]} for number, each in places
            ]
        return alert

    def _step(self, fallback: Place, location: Location, text: str) -> Json:
        where = self._repository.source(location) or fallback
        return {"location": _location(where, location) | {"message": _message(text)}}


def _sentences(finding: Finding, others: int) -> str:
    lost = finding.imprecision if is_possible(finding) else None
    wrong = finding.speculation
    sentences = [
        f"{'possible ' * bool(lost)}{finding_line(finding)} ({finding.instruction})",
        f"The same cause shows at {counted(others, 'more place')}" if others else "",
        f"It stays in {residue_text(finding.residue)}" if finding.residue else "",
        f"It {USES[wrong.use]} once {place(wrong.branch.location)} has gone the wrong way" if wrong else "",
        f"It is {wrong.stray.action} at {place(wrong.stray.location)}" if wrong and wrong.stray else "",
        finding.origin and f"The secret comes from {finding.origin}",
        "One side only aborts, as an assertion does" if finding.assertion else "",
        "Two inputs that differ only in secrets confirm it" if finding.witness else "",
        f"No run has confirmed it. Precision may be lost at {place(lost.location)}: {lost.action}" if lost else "",
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)
