"""`--from-start`, on the cases of `from_start.c`:

// expect VERDICT | CONTRACT [| pin NAME]
"""

import functools
import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks import audit as long_audit
from benchmarks import generated
from ctcheck import toolchain
from ctcheck.audit.audit import audit
from ctcheck.binary.elf import go_start
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.taint import tuning
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.start import path
from ctcheck.taint.verify import verify
from ctcheck.target import Release, Settings, Target

SOURCE = Path(__file__).with_name("from_start.c")
CASES = re.findall(r"^// expect ([\w/]+) \| ([^|\n]+?)(?: \| pin (\w+))?$", SOURCE.read_text(), re.M)
BUILDS = ("x86_64 -O2 -c", "aarch64 -O2 -shared -fPIC")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def binary(build, source=SOURCE):
        output, (arch, *flags) = tmp_path_factory.mktemp("start") / "case", build.split()
        toolchain.run(f"{arch}-linux-gnu-gcc", source, *flags, "-o", output)
        return output

    return binary


@pytest.fixture(autouse=True)
def _with_many_checkpoints(monkeypatch):
    monkeypatch.setattr(tuning, "WORK_PER_CHECKPOINT", 300)
    monkeypatch.setattr(tuning, "MOST_UNSETTLED", 4)


def target(binary, contract, *pins):
    return Target((binary,), parse(contract), settings=Settings(from_start=True, pins=tuple(filter(None, pins))))


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(("verdict", "contract", "pin"), CASES)
def test_verdict(built, build, verdict, contract, pin):
    result = verify(target(built(build), contract, pin))
    assert result.verdict in verdict.split("/"), (result.doubts, result.findings)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    "contract", ["set_in_order(secret k[32])", 'by_name("either", secret k[32])', "late_in_loop(secret k[32], 0)"]
)
def test_runs_fit_every_claim(built, monkeypatch, build, contract):
    monkeypatch.setattr(tuning, "RUNS_BEFORE_COMPILING", 1)
    report = audit(target(built(build), contract), pairs=2, most_steps=2000)
    assert not report.violations
    assert report.steps > 10


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("seed", [2, 5])
def test_compiled_blocks_fit_every_claim(monkeypatch, arch, seed):
    """They are sound with secrets too, so here those do not end set-up."""
    monkeypatch.setattr(tuning, "RUNS_BEFORE_COMPILING", 1)
    monkeypatch.setattr(path.Path, "on_input", lambda self: None)
    outcomes = long_audit.of_batch(generated.generate(seed, 5), arch, seed, 3, 2_000, Settings(from_start=True))
    assert [(name, report.violations) for name, report in outcomes if report.violations] == []
    assert sum(report.steps for _, report in outcomes) > 100


def test_the_command_states_its_assumptions_and_a_doubt_suggests_it(ctcheck, built):
    binary, contract = built(BUILDS[0]), 'by_name("safe", secret k[32])'
    usual, first = (ctcheck("verify", binary, contract, *more) for more in ((), ("--from-start",)))
    assert (usual.returncode, first.returncode) == (3, 0)
    assert "--from-start" in usual.stdout
    assert "an empty environment, no files" in first.stdout
    assert "succeed in functions that then read no secret" in first.stdout


def test_a_witness_starts_as_a_new_process_does(ctcheck, built, tmp_path):
    config = tmp_path / "ctcheck.toml"
    check = f'[[check]]\nbinary = "{built(BUILDS[0])}"\nfunctions = ["set_by_constructor(secret k[32])"]\n'
    config.write_text(f"version = 1\nfrom_start = true\n{check}")
    done = ctcheck("verify", "--config", config, "--format", "json")
    assert done.returncode == 1, done.stderr
    [result] = json.loads(done.stdout)["results"]
    assert list(result["findings"][0]["witness"]["first"]) == ["k"]


def test_a_static_program_is_refused(built, tmp_path):
    (source := tmp_path / "main.c").write_text("int f(char *k) { return *k; } int main(void) {}")
    with pytest.raises(InputError, match="linked statically"):
        verify(target(built("x86_64 -static", source), "f(secret k[1])"))


def test_a_weak_symbol_that_nothing_defines_is_null(ctcheck, built):
    binary = built(f"{toolchain.host_arch()} -O2 -c -fPIC")
    assert ctcheck("verify", "--from-start", binary, "by_weak_hook(secret k[32])").returncode == 0


@pytest.mark.parametrize("contract", ["resolved(secret k[32])", "by_mode(secret k[32], public n)"])
def test_a_checkpoint_loses_no_other_path(built, contract):
    settings = Settings(from_start=True, releases=(Release("by_mode", "return", "it is published"),))
    analysis = Analysis(Target((built(BUILDS[0]),), parse(contract), settings=settings))
    assert analysis.settle().leaks


def test_an_exception_from_a_callback_is_a_doubt(built, tmp_path):
    (source := tmp_path / "once.cc").write_text(
        """#include <pthread.h>
        static pthread_once_t flag;
        static volatile int tries, box[256];
        static void prepare() { if (!tries++) throw 1; }
        static int (*volatile once)(pthread_once_t *, void (*)()) = pthread_once;
        extern "C" int f(unsigned char *k) {
            try { once(&flag, prepare); } catch (...) {}
            return once(&flag, prepare) + (tries == 2 ? box[*k] : *k);
        }"""
    )
    assert verify(target(built(BUILDS[0], source), "f(secret k[1])")).verdict == "inconclusive"


def test_members_whose_constructors_have_no_order_are_refused(built, tmp_path):
    objects = []
    for name, body in (("a", "b(k)"), ("b", "*k")):
        text = f'int b(char *); __attribute__((constructor)) static void c(void) {{ b(""); }} int {name}(char *k)'
        (source := tmp_path / f"{name}.c").write_text(f"{text} {{ return {body}; }}")
        objects.append(shutil.copy(built("x86_64 -c", source), tmp_path / f"{name}.o"))
    toolchain.run("ar", "rcs", tmp_path / "both.a", *objects)
    with pytest.raises(InputError, match="whose order depends on the linker"):
        verify(target(tmp_path / "both.a", "a(secret k[1])"))


@pytest.mark.parametrize(
    ("name", "is_left_out"),
    [(b"time..inittask", True), (b"time.example.com/plug..inittask", False), (b"sync.Map[net/url.URL].x", True)],
)
def test_only_the_packages_of_the_system_are_left_out(name, is_left_out):
    assert go_start._is_of_the_system(name) == is_left_out


def test_a_release_applies(built):
    release = Release("look_up", "entry", "it is published", argument=0, end=1)
    contract, settings = parse('by_name("fallback", secret k[32])'), Settings(from_start=True, releases=(release,))
    assert verify(Target((built(BUILDS[1]),), contract, settings=settings)).verdict == "proved"


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("go") / "program"
    toolchain.run("go", "build", "-o", output, SOURCE.with_suffix(".go"))
    return output


@pytest.mark.parametrize(
    ("verdict", "contract"), re.findall(r"// expect (\S+) \| (.+)", SOURCE.with_suffix(".go").read_text())
)
def test_go_runs_its_initialisers(go_program, verdict, contract):
    result = verify(target(go_program, contract))
    assert result.verdict in verdict.split("/"), (result.doubts, result.findings)
