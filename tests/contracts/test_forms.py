"""Each form of argument, in the proof, its witnesses and its audit."""

from pathlib import Path

import pytest

from ctcheck.audit.audit import audit
from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.target import Target
from tests.binary.systems import built

FORMS = Path(__file__).with_name("forms.c")
TARGETS = (
    "x86_64-linux-gnu",
    "aarch64-linux-gnu",
    "arm64-apple-macos13",
    "x86_64-pc-windows-msvc",
    "riscv64-linux-gnu",
    "riscv32-unknown-elf",
    "thumbv7em-none-eabi",
)
CLAMP = "where (k[0] & 7) == 0 && (k[31] & 0xc0) == 0x40"
# With where the secret of the finding comes from, or None for a proof.
ORIGINS = {
    "open_in(out h[8], out room[8], secret k[1]); use(*h, out c[1])": "k[0]",
    "open_in(out h[16] + 8, out room[8], public p[1]); use(*(h + 8), secret c[1])": None,
    "first_byte(secret k[32] except [16:17] + 16, k)": None,
    "first_byte(secret k[32] except [16:17] + 15, k)": "k[15]",
    "last_byte(secret k[n] + n, public n)": "k",
    'by_name("var", secret k[1], out c[1])': "k[0]",
    'by_name("vary", secret k[1], out c[1])': None,
    "span_by_value(secret a, {&public m[n], public long n <= 999}, public b)": None,
    "span_by_value(public a, {&secret m[n], public long n <= 999}, public b)": "m",
    "span_by_value(public a, {NULL, 0L}, secret b)": "b",
    "keyed_by_pointer(&{secret r: u32, secret k[20] except [3:4], {&public m[4], 4L}})": None,
    "keyed_by_pointer(&{public r: u32, secret k[20], {NULL, 0L}})": "k[3]",
    "keyed_by_pointer(&{public r: u32, public k[20], {&secret m[4], 4L}})": "m[0]",
    "keyed_by_value({secret r: u32, secret k[20] except [19:20], {NULL, secret long n}}, public b)": None,
    "keyed_by_value({public r: u32, secret k[20] except [0:19], {NULL, 0L}}, public b)": "k[19]",
    "keyed_by_value({public r: u32, public k[20], {NULL, 0L}}, secret b)": "b",
    "mixed_by_value({secret a: u32, public b: u8, secret c: f32})": None,
    "mixed_by_value({public a: u32, secret b: u8, 1.5f})": "b",
    "after_float(secret x: f64, public b)": None,
    "after_float(public x, secret b)": "b",
    f"clamped(secret k[32] {CLAMP}, out c[1])": None,
    "clamped(secret k[32] where (k[0] & 7) == 0 && k[31] & 0x80 == 0, out c[1])": "k[31]",
    "odd(secret x where x & 1 == 1, out c[4])": None,
    "odd(secret x where x & 2 == 2, out c[4])": "x",
    "advance(s = &{&secret k[3] except [1:2], 3L}); span_by_pointer(s, out c[1])": None,
    "advance(s = &{&secret k[3] except [0:1], 3L}); span_by_pointer(s, out c[1])": "k[1]",
    "listed(secret n, public a: u32, public b: u64)": None,
    "listed(public n, ..., public a: u32, secret b: u64)": "b",
}
WITH_VECTORS = {
    "compares(secret double x, public float y)": None,
    "compares(1.5, secret float y)": "y",
    "lane(secret a, secret v: v128 except [8:12])": None,
    "lane(0, secret __m128i v)": "v",
}


@pytest.mark.parametrize("triple", TARGETS)
def test_verdicts_witnesses_and_audit(tmp_path, triple):
    unit = built(tmp_path / "forms.c", FORMS.read_text(), triple, "-gdwarf-4")
    has_vectors = not triple.startswith(("riscv", "thumb"))
    for contract, origin in (ORIGINS | (WITH_VECTORS if has_vectors else {})).items():
        target = Target((unit,), parse(contract))
        [result], report = verify_all([target], jobs=1), audit(target, 4, 1000)
        assert (contract, result.verdict, report.violations) == (contract, "leak" if origin else "proved", [])
        assert report.steps and (origin or report.endings["it returns"]), contract
        assert all(finding.witness and finding.origin.startswith(origin) for finding in result.findings), contract
