"""Which findings have one cause, and so one repair."""

from collections.abc import Sequence
from dataclasses import replace

from ctcheck.findings import Finding
from ctcheck.taint.notes import INEXACT_STORE, UNBOUNDED_STORE


def with_causes(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """They share one if they follow from one inexact store, or are of one kind, function and secret."""
    numbers: dict[object, int] = {}
    return tuple(replace(each, cause=numbers.setdefault(_key(each), len(numbers) + 1)) for each in findings)


def _key(finding: Finding) -> object:
    if finding.imprecision and finding.imprecision.action in (INEXACT_STORE, UNBOUNDED_STORE):
        return finding.imprecision.location
    return finding.kind, finding.location.function, finding.origin.partition("[")[0], finding.assertion
