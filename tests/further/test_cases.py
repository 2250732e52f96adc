"""Each folder holds cases for the option of its name, beside repaired twins. The answers are model-labelled.

// expect VERDICT[:KIND] | CONTRACT | with COMPILER FLAGS

A `leak` must have a witness. One that is only `possible` need not.
"""

import re
from pathlib import Path

import pytest

from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.target import Settings, Target

LINE = re.compile(r"^// expect (\S+) \| (.+?) \| with (.+)$", re.M)


def cases():
    for path in sorted(Path(__file__).parent.glob("*/*.[cS]")):
        found = LINE.findall(path.read_text())
        assert len(found) == path.read_text().count("// expect") > 0, path
        yield from (pytest.param(path, *case, id=" ".join([path.parent.name, *case[1:]])) for case in found)


@pytest.mark.parametrize(("path", "answer", "contract", "command"), list(cases()))
def test_verdict(built, path, answer, contract, command):
    target = Target((built(path, command),), parse(contract), settings=Settings(**{path.parent.name: True}))
    [result] = verify_all([target], jobs=1, witnesses=answer.startswith("leak"), replay=answer == "proved")
    given = {f"{'leak' if each.witness else 'possible'}:{each.kind}" for each in result.findings}
    assert answer in (given or {result.verdict}), result.doubts
    assert {each.kind for each in result.findings} <= {answer.partition(":")[2]}
