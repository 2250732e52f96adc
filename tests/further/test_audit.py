"""The audit of both further claims, and the faults that it must expose in each."""

import shutil
from pathlib import Path

import pytest

from benchmarks import audit as long_audit
from benchmarks import generated
from ctcheck.audit.audit import audit
from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.residue import Residue
from ctcheck.taint.speculation import access, barriers, check, memory, walker
from ctcheck.target import Settings, Target
from tests.audit.conftest import undo  # noqa: F401
from tests.taint import programs

HERE = Path(__file__).parent
BOTH = Settings(wiped=True, speculation=True)
X86, ARM = "clang --target=x86_64-linux-gnu", "clang --target=aarch64-linux-gnu"
ZEROED = "aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all"
FAULTS = {
    "a vector has 128 bits": (
        "wiped/x86_64-residue.S", X86, "upper_half(out r[32], secret k[32])",
        Residue._in_registers, "mask(width)", "mask(min(width, 128))",
    ),
    "the stack ends at its pointer": (
        "wiped/x86_64-residue.S", X86, "red_zone(out r[8], secret k[8])",
        Residue._on_stack, "if start < top", "if 0 <= start < top",
    ),
    "a block that is freed is the caller's": (
        "wiped/residue.c", ZEROED, "freed_as_it_is(out r[32], secret k[32])",
        Residue.freed, "in _secrets_in(state, block)", "in ()",
    ),
    "every global is declared": (
        "wiped/shapes.c", ZEROED, "in_a_global(secret k[32])",
        Residue._undeclared, "    if start < end:", "    if False:",
    ),
    "an index stays in its object": (
        "speculation/x86_64-speculation.S", X86, "slot_row(public slots[16], public i, secret k[32])",
        access.WrongResolver._may_leave, "area.assumed or area.outside or ", "",
    ),
    "a stray store lands nowhere": (
        "speculation/x86_64-speculation.S", X86, "store_onto_index(secret k[32], public i)",
        memory.store_anywhere, "secret = WORD * is_secret", "return",
    ),
    "csdb is a barrier": (
        "speculation/aarch64-speculation.S", ARM, "csdb_alone(public slots[20], public i, secret k[32])",
        barriers.Barriers._up_to_one, "if self._program", 'if each.mnemonic == "csdb" or self._program',
    ),
    "a wrong path takes no branch": (  # in code that has no leak
        "speculation/x86_64-speculation.S", X86, "index_clamped(public slots[24], public i, secret k[32])",
        walker.WrongWalker._sides, "(block.end, state.copy()), ", "",
    ),
    "a shadow reaches past a barrier": (
        "speculation/shapes.c", "x86_64-linux-gnu-gcc -O2", "after_a_barrier(public slots[16], public i, secret k[1])",
        check._forks, " and not any(map(barriers.ends_shadow, right.blocks))", "",
    ),
}  # fmt: skip


def target_of(binary, source, contract):
    return Target((binary,), parse(contract), settings=Settings(**{source.partition("/")[0]: True}))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_exposed(fault, built, undo, tmp_path):  # noqa: F811
    source, command, contract, function, old, new = FAULTS[fault]
    binary = built(HERE / source, command)
    assert audit(target_of(binary, source, contract), 20, 2_000).violations == []
    undo(function, old, new)
    faulty = audit(target_of(Path(shutil.copy(binary, tmp_path)), source, contract), 400, 2_000)
    assert faulty.verdict == "proved"
    assert faulty.violations


def test_the_replay_takes_back_a_false_proof_of_wiping(built, undo):  # noqa: F811
    source, command, contract, *change = FAULTS["the stack ends at its pointer"]
    undo(*change)
    [result] = verify_all([target_of(built(HERE / source, command), source, contract)], jobs=1)
    assert result.verdict == "inconclusive"
    assert "leaves a secret at stack-0x18" in result.doubts[0].reason


@pytest.mark.parametrize("arch", ["x86_64", "aarch64", "riscv64", "cortex-m4"])
def test_generated_functions_fit_both_claims(arch):
    outcomes = long_audit.of_batch(generated.generate(1, 4), arch, 1, pairs=5, most_steps=2_000, claims=BOTH)
    assert [(name, report.violations) for name, report in outcomes if report.violations] == []
    assert sum(report.steps for _, report in outcomes) > 100


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_random_assembly_fits_both_claims(compile_source, arch, monkeypatch):
    monkeypatch.setattr(Analysis, "_refined", lambda self, plan, log, cases=1: (plan, log))  # most of these leak
    binary = compile_source(programs.source(arch, range(4)), arch, ".S")
    reports = [audit(Target((binary,), parse(f"f{n}{programs.CONTRACT}"), settings=BOTH), 5, 2_000) for n in range(4)]
    assert [violation for report in reports for violation in report.violations] == []
    assert sum(report.endings["its wrong path returns"] for report in reports) > 0


@pytest.mark.parametrize("command", [X86, ARM])
def test_hardened_code_fits_the_claims(built, command):
    binary = built(HERE / "speculation/shapes.c", f"{command} -O2 -mspeculative-load-hardening")
    contract = "sum_rows(public slots[n], public n, secret k[1])"
    report = audit(target_of(binary, "speculation", contract), 20, 2_000)
    assert (report.verdict, report.violations) == ("proved", [])
    assert report.endings["its wrong path returns"] > 3
