"""The newer forms of argument in the checks that run code, in `prove`, and in Go."""

import io
import subprocess
from pathlib import Path

import pytest

from ctcheck import toolchain
from ctcheck.algebra.prove import prove
from ctcheck.audit.audit import audit
from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.execute.call import execute
from ctcheck.measure import inputs
from ctcheck.measure.frames import read_job
from ctcheck.measure.machines import script
from ctcheck.measure.memcheck import memcheck
from ctcheck.measure.options import Options
from ctcheck.measure.planning import Case, harnesses_for, timing_job
from ctcheck.platform.placement import place_call
from ctcheck.project.run import verify_all
from ctcheck.target import Claim, Target
from ctcheck.uarch_models.fixing import with_values
from tests.contracts import signatures
from tests.contracts.test_forms import CLAMP, FORMS
from tests.contracts.test_placement import ARM, COUNT, X86


def is_placeable(binary, function):
    try:
        return bool(place_call(load((binary,)), parse(function.contract).calls[0]))
    except InputError:
        return False


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_harness_passes_random_signatures(compile_source, tmp_path, arch):
    """A run fails unless each call returns the hash that follows its `->`. The foreign one is emulated."""
    functions = signatures.functions(range(COUNT), f"{X86} v256" if arch == "x86_64" else ARM)
    if arch == "x86_64":
        functions += signatures.functions(range(COUNT, COUNT + 3), X86, attribute="__attribute__((ms_abi))")
    binary = compile_source(signatures.source(functions), arch, flags=("-O1", "-c", *["-mavx"] * (arch == "x86_64")))
    contracts = [each.contract.replace(" x", f" {each.name}_") for each in functions if is_placeable(binary, each)]
    target = Target((binary,), parse("; ".join(contracts)))
    emulator = toolchain.emulator(arch) if arch != toolchain.host_arch() else []
    with harnesses_for([Case(target)], Options(), inputs.leakage_classes) as harnesses:
        job = timing_job(harnesses[Case(target)], "dudect", Options(), 0, None, 10)
        text = script([job], lambda harness: [*emulator, str(harness.program)])
        frames = list(read_job(io.BytesIO(subprocess.check_output(["sh", "-c", text], cwd=tmp_path))))
    reports = [
        int(payload) & 0xFFFFFFFF if kind == "returned" else payload
        for kind, payload in frames
        if kind in ("returned", "fault")
    ]
    assert reports == [target.contract.calls[-1].returns]


def test_memcheck_sees_each_form(compile_source):
    unit = compile_source(FORMS.read_text(), toolchain.host_arch())
    origins = {
        "odd(secret x where x & 1 == 1, out c[4]); odd(secret y where y & 2 == 0, c)": ["y"],
        "open_in(out h[8], out room[8], secret k[1]); use(*h, out c[1])": ["k"],
        "keyed_by_pointer(&{0: u32, public k[20], {&secret m[4], 4}}); compares(1.5, secret float y)": ["m", "y"],
    }
    results = memcheck([Target((unit,), parse(each)) for each in origins], with_verify=False, options=Options())
    assert [[finding.origin for finding in result.findings] for result in results] == list(origins.values())


def test_every_class_of_secrets_keeps_the_fixed_bits():
    layout = inputs.lay_out(parse(f"f(secret k[32] {CLAMP})"), Options())
    for each in inputs.leakage_classes(layout, Options()):
        assert (each.template[0] & 7, each.template[31] >> 6) == (0, 1)
    assert inputs.secret_mask(layout)[:32] == b"\xf8" + b"\xff" * 30 + b"\x3f"


ARITHMETIC = """
typedef unsigned long u64;
typedef u64 vector __attribute__((vector_size(16)));
struct pair { unsigned a; const u64 *b; };
struct counter { u64 step, total; };
struct both { u64 low, high; };
u64 sum(struct pair s) { return s.a + *s.b; }
void count(struct counter *s) { s->total += s->step; }
u64 upper(double unused, vector v) { return v[1]; }
u64 low_bits(const unsigned char *k) { return k[0] & 7; }
struct both swap(u64 a, u64 b) { return (struct both){b, a}; }
u64 minus(u64 a, u64 b) { return a - b; }
"""


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_prove(compile_source, arch):
    unit = compile_source(ARITHMETIC, arch)
    for contract, ensures, verdict in [
        ("sum({secret a <= 9: u32, &secret b[8]})", "result == (a + b) % 2**64", "proved"),
        ("sum({secret a <= 9: u32, &secret b[16] + 8})", "result == (a + b[0:8]) % 2**64", "refuted"),
        ("count(&{secret step, secret total[8]})", "new(total) == (total + step) % 2**64", "proved"),
        ("count(&{secret step, secret total[8]})", "new(total) == total", "refuted"),
        ("upper(1.5, secret v: v128)", "result == v[8:16]", "proved"),
        ("low_bits(secret k[32] where k[0] & 7 == 5 && k[9] == 77)", "result == 5", "proved"),
        ("low_bits(secret k[32] where k[0] & 3 == 1)", "result == 5", "refuted"),
        ("x, y = swap(secret a, secret b); minus(x, y)", "result == (b - a) % 2**64", "proved"),
    ]:
        result = prove(Target((unit,), parse(contract), claim=Claim((ensures,))))
        assert result.verdict == verdict, (contract, result.reason)


def test_a_length_inside_a_structure_can_be_given_a_value():
    contract = parse("f(s = &{&secret m[n], public n: u32}, {m + n, n}); g(s)")
    expected = parse("f(s = &{&secret m[5], 5: u32}, {m + 5, 5: u32}); g(s)")
    assert with_values(Target((), contract), {"n": 5}).contract.calls == expected.calls


def test_a_wide_vector_has_a_witness(compile_source):
    unit = compile_source(FORMS.read_text(), flags=("-O2", "-c", "-mavx2"))
    [result] = verify_all([Target((unit,), parse("upper_lane(secret v: v256)"))], jobs=1)
    assert result.findings[0].witness


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_go(tmp_path, arch):
    source = Path(__file__).with_name("forms.go")
    toolchain.run("env", f"GOARCH={arch}", "go", "build", "-o", tmp_path / "forms", source)
    image, k = load((tmp_path / "forms",)), "public k[3] = {1, 2, 4}"
    for contract, expected in {
        f'main.Slices(slice({k}), string("ab"), slice(k + 1, 2), slice(k, 1, 3), 7: u8, 9: u16)': 4_98_04_13_7_9,
        f"main.Arrays(1, {{{k}, 5: u32}}, 2.5, {{6: u8, 3.0f}}, 7)": 1_4_5_5_6_3_7,
        'main.Applies(&{&"main.Twice"}, 21)': 42,
        "a, _, c = main.Several(5); main.Minus(c, a)": 2,
    }.items():
        run = execute(image, parse(contract), {})
        assert (run.stopped, run.returned) == (None, expected), contract
    verdicts = {
        "main.Last(slice(public m[n]), slice(secret k[32]))": "proved",
        "main.Last(slice(secret m[n + 1]), slice(public k[32]))": "leak",
        'main.Slices(slice(secret k[3]), string("ab"), slice(k + 1, 2), slice(k, 1, 3), secret e: u8, 9)': "proved",
        "main.Arrays(public a, {secret k[3], public r: u32}, 2.5, {secret x: u8, 3.0f}, secret e)": "proved",
        'main.Applies(&{&"main.Twice"}, secret x)': "proved",
        "a, _, c = main.Several(secret x); main.Minus(c, a)": "proved",
    }
    results = verify_all([Target((tmp_path / "forms",), parse(each)) for each in verdicts], jobs=1)
    assert [result.verdict for result in results] == list(verdicts.values())
    for contract in verdicts:
        report = audit(Target((tmp_path / "forms",), parse(contract)), 8, 2000)
        assert (report.violations, report.steps > 0) == ([], True), contract
