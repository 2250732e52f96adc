"""Each form of argument, in the proof, its witnesses and its audit."""

from pathlib import Path

import pytest

from ctcheck.audit.audit import audit
from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.target import Target

FORMS = Path(__file__).with_name("forms.c")
VERDICTS = {
    "open_in(out h[8], out room[8], secret k[1]); use(*h, out c[1])": "leak",
    "open_in(out h[16] + 8, out room[8], public p[1]); use(*(h + 8), secret c[1])": "proved",
    "first_byte(secret k[32] except [16:17] + 16, k)": "proved",
    "first_byte(secret k[32] except [16:17] + 15, k)": "leak",
    "last_byte(secret k[n] + n, public n: u64)": "leak",
    'by_name("var", secret k[1], out c[1])': "leak",
    'by_name("vary", secret k[1], out c[1])': "proved",
}


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_verdicts_witnesses_and_audit(compile_source, arch):
    unit = compile_source(FORMS.read_text(), arch)
    for contract, verdict in VERDICTS.items():
        target = Target((unit,), parse(contract))
        [result], report = verify_all([target], jobs=1), audit(target, 4, 1000)
        assert (contract, result.verdict, report.violations) == (contract, verdict, [])
        assert report.endings["it returns"] or verdict == "leak"
        assert all(finding.witness for finding in result.findings)
