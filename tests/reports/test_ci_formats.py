"""SARIF, JUnit and Markdown."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from ctcheck.findings import Coverage, Doubt, Finding, Kind, Location, Step, VerifyResult
from ctcheck.reports import junit, sarif, verify_markdown

NAME = "<b>f</b>|``[a](http://x) {0} &amp; \x1b[31m\n# é ]]>"
LINE = "if (k[0]) /* ```` <script> \x00 \ufffe */"


@pytest.fixture
def results(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a b.c").write_text(f"\n{LINE}\n")
    monkeypatch.chdir(tmp_path / "src")
    place = Location("lib.a(a.o)", 0x40, NAME, 4, str(tmp_path / "src/a b.c"), 2)
    path = (Step(replace(place, address=0x3C, offset=0), "mov eax, [rdi]", "loaded"),)
    findings = tuple(Finding(kind, place, "jne 0x50", (place,), "k[0]", path) for kind in get_args(Kind))
    proved = VerifyResult(
        NAME, "proved", f"{NAME}()", "lib.a", "00", "x86_64", NAME, place, (), (), (), (), (), Coverage(9, 1, 9, True)
    )
    return [
        replace(proved, stale_waivers=(NAME,)),
        replace(proved, verdict="leak", findings=findings),
        replace(proved, verdict="waived", findings=(replace(findings[0], waiver=NAME),)),
        replace(proved, verdict="inconclusive", doubts=(Doubt(NAME, place, "syscall"), Doubt("nothing is secret"))),
    ]


def alerts(results, config=None):
    return json.loads(sarif.render(results, config))["runs"][0]["results"]


def shown_at(alert):
    physical = alert["locations"][0]["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical.get("region", {}).get("startLine")


def moved(result, **changes):
    findings = tuple(
        replace(each, location=replace(each.location, **changes), call_stack=()) for each in result.findings
    )
    return replace(result, findings=findings, location=replace(result.location, **changes))


def test_sarif_fits_its_schema(results):
    schema = Path(sys.prefix, "sarif-schema.json")
    if not schema.exists():
        pytest.skip("the schema of SARIF is not installed: scripts/setup-ci-tools takes it from npm")
    jsonschema.validate(json.loads(sarif.render(results)), json.loads(schema.read_text()))


def test_sarif_has_what_code_scanning_needs(results):
    [run] = json.loads(sarif.render(results))["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert all(rule[key]["text"] for rule in rules for key in ("shortDescription", "fullDescription", "help"))
    assert [rules[alert["ruleIndex"]]["id"] for alert in run["results"]] == [
        *("stale-waiver", *get_args(Kind), "inconclusive", "inconclusive")
    ]
    fingerprints = {item for alert in run["results"] for item in alert["partialFingerprints"].items()}
    assert [name for name, _ in fingerprints] == ["ctcheck/v1"] * len(run["results"])
    leak = run["results"][1]
    assert shown_at(leak) == ("src/a%20b.c", 2)
    assert len(leak["codeFlows"][0]["threadFlows"][0]["locations"]) == 2
    assert r"\[a\](http://x) {{0}} &amp; \\x1b" in leak["message"]["text"]
    assert alerts([results[2]]) == []  # it is waived


def test_sarif_places_are_in_the_repository_without_dwarf_too(results, tmp_path):
    config = tmp_path / "ctcheck.toml"
    config.write_text('[[check]]\n# f(x)\nfunctions = ["gf()",\n"f(secret x)"]')
    bare = replace(moved(results[1], file=None, line=None), function="f")
    assert shown_at(alerts([bare], config)[0]) == ("ctcheck.toml", 4)
    assert shown_at(alerts([bare])[0]) == ("src/lib.a", None)
    assert shown_at(alerts([moved(results[1], file="/container/work/src/a b.c")])[0]) == ("src/a%20b.c", 2)
    assert shown_at(alerts([moved(results[1], file=__file__)])[0]) == ("src/lib.a", None)


def test_fingerprints_outlast_a_rebuild(results, tmp_path):
    (tmp_path / "src/new.c").write_text(f"\n\n\n    {LINE}\n")
    rebuilt = moved(results[1], address=0x900, offset=12, file=str(tmp_path / "src/new.c"), line=4)
    before, after, other = (
        [a["partialFingerprints"] for a in alerts([r])] for r in (results[1], rebuilt, moved(rebuilt, function="g"))
    )
    assert before == after != other


def test_junit(results):
    root = ElementTree.fromstring(junit.render(results).encode())
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [case[0].tag for case in root.iter("testcase")] == ["system-out", "failure", "system-out", "error"]
    assert "<b>f</b>" in root.find(".//failure").text


def test_markdown_keeps_names_and_source_as_text(results):
    tokens = MarkdownIt("commonmark").enable("table").parse(verify_markdown.render(results))
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("<b>" in token.content or "script" in token.content for token in inline if token.type == "text")
    assert sum(token.content.startswith("<b>f</b>|``[a](http://x)") for token in inline) == 8
    types = [token.type for token in tokens]
    assert [types.count(name) for name in ("td_open", "fence", "heading_open", "html_block")] == [20, 4, 5, 0]
