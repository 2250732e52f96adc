"""Drafts a waiver for each finding that has none. The reasons are left empty, which ctcheck.toml refuses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ctcheck.findings import Finding, VerifyResult
from ctcheck.project.identity import function_name, mnemonic, source_text
from ctcheck.project.tables import quoted
from ctcheck.project.waivers import Findings, Waiver, instruction_count


def render(results: Sequence[VerifyResult]) -> str:
    """A line that several contracts reach gets one waiver for them all."""
    counts: dict[Waiver, dict[str, int]] = defaultdict(dict)  # by contract
    for result in results:
        index, drafts = Findings(result), dict.fromkeys(_draft(each) for each in result.findings if not each.waiver)
        for draft in drafts:
            count = instruction_count(index.matching(replace(draft, function=result.function)))
            counts[draft][result.function] = max(counts[draft].get(result.function, 0), count)
    entries = []
    for draft, by_function in counts.items():
        for count in dict.fromkeys(by_function.values()):  # so that no contract is allowed more than it has
            functions = tuple(function for function, own in by_function.items() if own == count)
            entries.append(_entry(replace(draft, function=functions, count=count)))
    return "".join(entries)


def _draft(finding: Finding) -> Waiver:
    source = source_text(finding.location)
    return Waiver("", function_name(finding.location), finding.kind, "", "" if source else mnemonic(finding), source)


def _entry(waiver: Waiver) -> str:
    names = ", ".join(map(quoted, waiver.functions))
    keys = {
        "inside": "" if (waiver.inside,) == waiver.functions else waiver.inside,
        "kind": waiver.kind,
        "instruction": waiver.instruction,
        "source": waiver.source,
    }
    lines = [f"function = [{names}]" if len(waiver.functions) > 1 else f"function = {names}"]
    lines += [f"{key} = {quoted(value)}" for key, value in keys.items() if value]
    lines += [f"count = {waiver.count}"] * (waiver.count > 1)
    return "\n".join(["", "[[waiver]]", *lines, 'reason = ""', ""])
