"""Results of `verify` as JUnit XML: a leak is a failure, and an inconclusive result an error."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ctcheck.findings import VerifyResult
from ctcheck.reports import verify_text
from ctcheck.reports.plain import printable
from ctcheck.reports.verify_summary import doubt_line, finding_line


def render(results: Sequence[VerifyResult], everything: bool = False) -> str:
    root = Element("testsuites", name="ctcheck", attrib=_counts(results))
    suite = SubElement(root, "testsuite", name="ctcheck verify", attrib=_counts(results))
    for result in results:
        _add_case(suite, result, everything)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _counts(results: Sequence[VerifyResult]) -> dict[str, str]:
    verdicts = [result.verdict for result in results]
    counts = {"tests": len(verdicts), "failures": verdicts.count("leak"), "errors": verdicts.count("inconclusive")}
    return {name: str(count) for name, count in counts.items()} | {"skipped": "0"}


def _add_case(suite: Element, result: VerifyResult, everything: bool) -> None:
    # CI servers tell cases apart by name, and one function can have several contracts and builds.
    name = f"{result.contract} {result.label}".strip()
    case = SubElement(suite, "testcase", classname=printable(result.binary), name=printable(name))
    if result.verdict == "leak":
        lines = [finding_line(finding) for finding in result.findings if not finding.waiver]
        detail = SubElement(case, "failure", type="leak", message="; ".join(lines[:5]))
    elif result.verdict == "inconclusive":
        detail = SubElement(case, "error", type="inconclusive", message="; ".join(map(doubt_line, result.doubts[:5])))
    else:
        detail = SubElement(case, "system-out")
    detail.text = "\n".join(map(printable, verify_text.render([result], everything).split("\n")))
