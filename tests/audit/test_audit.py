"""The quick part of the audit, and the faults that it must expose with no leak to help it."""

import shutil
from pathlib import Path

import pytest

from benchmarks import audit as long_audit
from benchmarks import generated
from ctcheck import toolchain
from ctcheck.audit.audit import audit
from ctcheck.contract import parse
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.domains import division, linear, memory, regions
from ctcheck.taint.fixpoint import portable
from ctcheck.taint.models import libc, runtimes
from ctcheck.taint.points_to import writers
from ctcheck.taint.semantics import marks, resolution, writable
from ctcheck.target import Target
from tests.taint import programs


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("seed", range(0, 34, 3))
def test_generated_functions_fit_every_claim(arch, seed):
    outcomes = long_audit.of_batch(generated.generate(seed, 5), arch, seed, pairs=4, most_steps=3_000)
    assert [(name, report.violations) for name, report in outcomes if report.violations] == []
    assert sum(report.steps for _, report in outcomes) > 100


@pytest.mark.parametrize("target", ["riscv64", "riscv32", "cortex-m0", "cortex-m4", "aarch64-macos", "x86_64-windows"])
def test_generated_functions_fit_every_claim_on_other_platforms(target):
    test_generated_functions_fit_every_claim(target, 1)


@pytest.mark.parametrize(("target", "seed"), [("riscv32", 7), ("cortex-m0", 15), ("cortex-m4", 23)])
def test_generated_functions_fit_every_claim_in_firmware(target, seed):
    assert "-rdynamic" in generated.COMPILERS[seed * 7 % len(generated.COMPILERS)].flags  # so it is linked
    test_generated_functions_fit_every_claim(target, seed)


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_random_assembly_fits_every_claim(compile_source, arch, monkeypatch):
    monkeypatch.setattr(Analysis, "_refined", lambda self, plan, log, cases=1: (plan, log))  # most of these leak
    binary = compile_source(programs.source(arch, range(40)), arch, ".S")
    reports = [audit(Target((binary,), parse(f"f{seed}{programs.CONTRACT}")), 4, 3_000) for seed in range(40)]
    assert [violation for report in reports for violation in report.violations] == []
    assert sum(report.endings["it returns"] for report in reports) > 80


NEAREST_SECTION = """if isinstance(offset, Linear):  # guessed from the constant part
        group = self.image.section_near(offset.constant + start) or self.image.section_after(offset.constant + start)
        group = group.group
    return InImage"""
FAULTS = {
    "no model sets errno": ("reads_errno(secret k[1])", "", libc.may_set_errno, "call.access.store", "(lambda *_: 0)"),
    "allocation succeeds": ("may_fail(secret k[1])", "", libc.model, "failure := function.failure", "False"),
    "buffers lie high": ("lies_low(secret k[1])", "", regions.Allocation.__init__, None, None),
    "an index stays in its own frame": (
        "by_value(secret r[64], public n)", "", resolution.Resolver._ceiling,
        "stack.frames[owner - 1].top", "stack.frames[owner].top",
    ),
    "the constant part names the section": (
        "rebased(secret k[1], public n)", "", regions.Layout.in_image, "return InImage", NEAREST_SECTION,
    ),
    "32 bits of an address lead nowhere": (
        "relative(secret k[1])", "", linear._is_alignment, 'return "high" not in kinds and', "return width <= 32 or",
    ),
    "a view that was dropped is not told of stores": (
        "aligned_by_hand(secret k[96], public wide)", "", memory.Memory.drop_views_below,
        "self.owned.pop(key, None)", "pass",
    ),
    "an indexed store stays where its base lies": (
        "dispatches(secret k[2])", "install(201)", writers.Writers._may_stray,
        "if not term.is_unbounded:", "if True:\n        return term.offset in variable\n    if False:",
    ),
    "a pointer that callers set stays null": (
        "follows(secret k[1], public n)", "keep(public r[4] align 4)", writable.followed,
        "elif (stored.given and not is_called) or (stored.exported and not targets):", "elif False:",
    ),
    "a panic is known by a pattern": (
        "named_like_a_panic(secret k[1], public n)", "", runtimes.model,
        "return None if", "found = found or (Call.abort if '_fail' in stored else None)\n    return None if",
    ),
}  # fmt: skip


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fix_that_is_undone_is_exposed(fault, clean, undo, monkeypatch):
    contract, earlier, function, old, new = FAULTS[fault]

    def run(binary):
        return audit(Target((binary,), parse(contract)), 24, 1_000, earlier=parse(earlier) if earlier else None)

    binary = clean("-fno-pie")
    mended = run(binary)
    assert (mended.verdict != "leak", mended.violations) == (True, [])
    if old:
        undo(function, old, new)
    else:
        monkeypatch.setattr(regions, "NULL_PAGE", 1 << 24)
    faulty = run(shutil.copy(binary, binary.with_name("again.o")))
    assert faulty.verdict == "proved"
    assert faulty.violations


IDIOMS = Path(__file__).parents[1] / "taint/idioms"
UNMARKED = marks.mark_bits, "marked, is_pointer(old)", "0, is_pointer(old)"
RULES = {
    "valgrind's bits stay public": ("marks.c", "by_bits(0x0f)", *UNMARKED),
    "MemorySanitizer's bits stay public": ("marks.c", "by_shadow(0x0f)", *UNMARKED),
    "a release is a byte too long": (
        "marks.c", "partly_released()", marks.mark_public, "pointer, size)", "pointer, size + 1)",
    ),
    "operands may overlap": (
        "operands.c", "in_place(secret s)", portable._are_apart, "and other.touched\n", "and False\n",
    ),
    "any product is a quotient": (
        "counts.c", "almost_a_quotient(secret s, public n)", division._as_quotient,
        "most * excess >> count == 0", "True",
    ),
}  # fmt: skip


@pytest.mark.parametrize("fault", RULES)
def test_a_rule_that_is_broken_is_exposed(fault, tmp_path, undo):
    source, contract, *change = RULES[fault]
    binary = tmp_path / "case.o"
    toolchain.run("x86_64-linux-gnu-gcc", "-O2", "-idirafter", "/usr/include", "-c", IDIOMS / source, "-o", binary)
    sound = audit(Target((binary,), parse(contract)), 4, 30_000)
    assert (sound.verdict, sound.violations, sound.endings["it returns"]) == ("proved", [], 4)
    undo(*change)
    assert audit(Target((shutil.copy(binary, tmp_path / "again.o"),), parse(contract)), 4, 30_000).violations


EITHER_BIT = """
.globl either
either:
    movzbl (%rsi), %eax
    and $1, %eax
    movzbl 1(%rsi), %ecx
    and $1, %ecx
    testb $2, (%rdx)
    jz 1f
    mov %rcx, %rax
1:  mov %rax, (%rdi)
    ret
"""


def test_each_call_may_take_another_option_of_a_named_secret(compile_source):
    binary = compile_source(EITHER_BIT, "x86_64", ".S")
    report = audit(Target((binary,), parse("either(out r[8], secret k[2], public p[1])")), 12, 100, care=2)
    assert (report.verdict, report.violations, report.endings["it returns"]) == ("proved", [], 12)
