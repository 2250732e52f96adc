"""Both options from the command line and from ctcheck.toml, in each format."""

import json
from pathlib import Path

import pytest

from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.target import Release, Settings, Target
from ctcheck.witness.search import replay

HERE = Path(__file__).parent
X86 = "clang --target=x86_64-linux-gnu"
CASES = {
    "wiped": ("x86_64-residue.S", "red_zone(out r[8], secret k[8])", "residue", "24 bytes below the stack pointer"),
    "speculation": (
        "x86_64-speculation.S", "slot_row(public slots[16], public i, secret k[32])",
        "speculative", "gone the wrong way",
    ),
}  # fmt: skip


def result_of(binary, contract, **settings):
    target = Target((binary,), parse(contract), settings=Settings(**settings))
    return target, verify_all([target], jobs=1)[0]


@pytest.mark.parametrize("option", CASES)
def test_a_finding_is_in_every_format_and_can_be_waived(ctcheck, built, tmp_path, option):
    source, contract, kind, phrase = CASES[option]
    binary, config = built(HERE / option / source, X86), tmp_path / "ctcheck.toml"
    assert ctcheck("verify", binary, contract).returncode == 0
    formats = ("json", "sarif", "junit", "markdown", "waivers")
    done = ctcheck(
        "verify", f"--{option}", binary, contract, *(f"--also={each}={each}" for each in formats), cwd=tmp_path
    )
    written = {each: (tmp_path / each).read_text() for each in formats}
    assert done.returncode == 1
    assert all(phrase in text for text in (done.stdout, written["sarif"], written["junit"], written["markdown"]))
    assert [alert["ruleId"] for alert in json.loads(written["sarif"])["runs"][0]["results"]] == [kind]
    assert [each["kind"] for each in json.loads(written["json"])["results"][0]["findings"]] == [kind]
    assert "LEAK: secret" in ctcheck("disasm", f"--{option}", binary, contract).stdout

    config.write_text(f'[[check]]\nbinary = "{binary}"\nfunctions = ["{contract}"]\n{option} = true\n')
    assert ctcheck("verify", cwd=tmp_path).returncode == 1
    config.write_text(config.read_text() + written["waivers"].replace('reason = ""', 'reason = "accepted"'))
    done = ctcheck("verify", cwd=tmp_path)
    assert (done.returncode, ": waived," in done.stdout) == (0, True)


@pytest.mark.parametrize("option", CASES)
def test_a_witness_can_be_run_again(built, option):
    source, contract, *_ = CASES[option]
    target, result = result_of(built(HERE / option / source, X86), contract, **{option: True})
    assert replay(target, result.findings[0]) == result.findings[0].witness is not None


def test_a_residue_names_its_write_and_its_depth(built):
    binary = built(HERE / "wiped/x86_64-residue.S", X86)
    [stack] = result_of(binary, "red_zone(out r[8], secret k[8])", wiped=True)[1].findings
    assert (stack.instruction, stack.residue.depth) == ("mov qword ptr [rsp - 0x18], rcx", 24)
    assert (stack.residue.ranges, stack.witness.runner) == (((-24, -16),), "unicorn")
    [vector] = result_of(binary, "upper_half(out r[32], secret k[32])", wiped=True)[1].findings
    assert (vector.instruction, vector.residue.names) == ("vmovdqu ymm3, ymmword ptr [rsi]", ("zmm3",))


def test_a_speculative_finding_names_its_branch_its_stray_access_and_its_use(built):
    binary = built(HERE / "speculation/x86_64-speculation.S", X86)
    [finding] = result_of(binary, "store_onto_index(secret k[32], public i)", speculation=True)[1].findings
    branch, stray, use = vars(finding.speculation).values()
    assert (branch.instruction.split()[0], stray.instruction, use) == ("jae", "mov byte ptr [rsp + rsi], al", "address")


def test_a_declared_global_is_the_callers(built):
    binary = built(HERE / "wiped/shapes.c", "x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all")
    assert (
        result_of(binary, "in_a_global(secret k[32])", wiped=True, secret_globals=("scratch",))[1].verdict == "proved"
    )


def test_a_release_does_not_apply_on_a_wrong_path(compile_source):
    binary = compile_source("""
        __attribute__((noinline)) void publish(const char *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
        int f(const unsigned char *k, const volatile char *rows, long is_done) {
            if (!is_done) return 0;
            publish((const char *)k);
            return rows[*k];
        }""")
    contract, releases = (
        "f(secret k[1], public rows[256], public is_done)",
        (Release("publish", "entry", "done", 0, 0, 1),),
    )
    assert result_of(binary, contract, releases=releases)[1].verdict == "proved"
    [finding] = result_of(binary, contract, releases=releases, speculation=True)[1].findings
    assert (finding.kind, finding.speculation.stray) == ("speculative", None)
