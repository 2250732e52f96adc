"""The whole contract language, and every kind of binary. Each subject returns 1 only if it is called rightly."""

import io
import subprocess

import pytest

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.measure.frames import read_job
from ctcheck.measure.inputs import leakage_classes
from ctcheck.measure.machines import Local, script
from ctcheck.measure.options import Options
from ctcheck.measure.planning import Case, harnesses_for, timing_job
from ctcheck.measure.recording import Recording
from ctcheck.target import Target
from tests.measure.fixtures import FOREIGN, SUBJECTS

HOST = toolchain.host_arch()
CALLS = "; ".join(
    [
        "takes_many(1, 2, 3, 4, 5, 6, 7, 8, 9, public j[2] = hex:abcd, -2) -> 1",
        "takes_symbol(&table) -> 1",
        "takes_same(secret a[3], a, out c[3]) -> 1",
        "takes_aligned(public plain[1], secret page[1] align 4096) -> 1",
        "takes_bounded(secret x <= 5) -> 1",
        "takes_partly_public(secret k[5] = hex:1122334455 except [2:4]) -> 1",
        "takes_fresh(public state[1] = hex:11) -> 1",
        "returns_wide() -> 0x500000001",
        "takes_length(out r[2 * n + 16], public n <= 20) -> 20",
        "makes_wide(40) -> out wide[32]; takes_wide(wide) -> 1",
        "private_answer() -> 42; main() -> 99; chatters(a) -> 0",
        "context = create(8); absorb(context, a); absorbed_once(context) -> 1",
    ]
)


def record(binaries, contract, measurements=300, **settings):
    target, options = Target(tuple(binaries), parse(contract)), Options(**settings)
    with harnesses_for([Case(target)], options, leakage_classes) as harnesses:
        recording = Recording(harnesses[Case(target)])
        for output in Local().run(
            [timing_job(harnesses[Case(target)], "dudect", options, 0, None, measurements)], print
        ):
            recording.count = sum(times.size for times, _ in recording.samples(output))
    return recording


def test_every_form_of_argument_and_result(subjects):
    recording = record([subjects], CALLS)
    assert (recording.problem, recording.returns, recording.count) == (None, [1], 300)


def test_the_same_on_the_other_architecture(foreign_subjects, tmp_path):
    target = Target((foreign_subjects,), parse(CALLS))
    with harnesses_for([Case(target)], Options(), leakage_classes) as harnesses:
        job = timing_job(harnesses[Case(target)], "dudect", Options(), 0, None, 300)
        text = script([job], lambda harness: [*toolchain.emulator(FOREIGN), str(harness.program)])
        frames = list(read_job(io.BytesIO(subprocess.check_output(["sh", "-c", text], cwd=tmp_path))))
    assert [payload for kind, payload in frames if kind in ("returned", "fault")] == [b"1"]
    assert [kind for kind, _ in frames[-2:]] == ["finished", "exit-0"]


def test_archives_and_shared_libraries_under_awkward_names(subjects, compile_source, tmp_path):
    archive = tmp_path / "-a library's, $name.c"
    toolchain.run(toolchain.llvm_tool("llvm-ar"), "rcs", archive, subjects)
    shared = compile_source(SUBJECTS.read_text(), HOST, flags=("-O2", "-shared", "-fPIC"), name="no soname, 'é'.so")
    for binary in archive, shared:
        recording = record([binary], CALLS)
        assert (recording.problem, recording.returns) == (None, [1])


def test_c_plus_plus_and_several_files(compile_source):
    caller = compile_source(
        'extern "C" int other(); namespace n { int f() { int *volatile p = new int(other()); return *p; } }',
        HOST,
        ".cc",
    )
    other = compile_source("int absent(void); int other(void) { return 3; } int g(void) { return absent(); }", HOST)
    assert record([caller, other], "n::f()").returns == [3]
    assert "No binary defines absent" in record([other], "g()").problem


def test_calls_that_never_free_their_memory_do_not_exhaust_it(compile_source):
    source = """
    #include <stdlib.h>
    #include <string.h>
    static int calls;
    void *volatile kept;
    int grows(void) { kept = memset(malloc(1 << 20), 1, 1 << 20); return ++calls > 400; }
    """
    recording = record([compile_source(source, HOST)], "grows() -> 0", measurements=450)
    assert (recording.problem, recording.count) == (None, 450)


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ("crashes(secret k[16])", "it crashed with SIGSEGV"),
        ("crashes(public k[1]); clean(secret key[16])", "crashes crashed with SIGSEGV"),
        ("aborts(secret k[16])", "It printed: bad key"),
        ("exits(secret k[16])", "ended the process with status 7"),
        ("hangs(secret k[16])", "did not return within 1 s"),
        ("overruns(out r[16], secret k[1])", "wrote past the 16 bytes of r"),
        ("rejects_zeros(secret k[8]) -> 0", "returned -1 on the secrets `zeros`, where the contract expects 0"),
        ("returns_wide() -> 0x400000001", "returned 21474836481"),
        ("private_answer() -> -1; clean(secret k[16])", "private_answer returned 42"),
    ],
)
def test_a_call_that_goes_wrong_is_explained(subjects, contract, message):
    assert message in record([subjects], contract, patience=1).problem


def test_a_constructor_that_hangs(compile_source):
    source = "int pause(void); __attribute__((constructor)) void f(void) { pause(); }"
    assert "start-up code did not finish" in record([compile_source(source, HOST)], "f()", patience=1).problem


def test_a_program_is_refused(compile_source):
    program = compile_source("int main(void) { return 0; }", HOST, flags=("-O2",), name="program")
    with pytest.raises(InputError, match="is a program"):
        record([program], "main()")
