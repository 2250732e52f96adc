"""Wrong code, or a claim that does not say what was meant, beside a twin that is right. The replay is off."""

import os
import subprocess

import pytest

from ctcheck import toolchain
from ctcheck.algebra import lowering
from ctcheck.algebra.prove import prove
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.isa.operations import mask
from ctcheck.target import Claim, Target

IDENTITY, SCALAR = "mov rax, rdi; ret", "f(secret a)"


@pytest.mark.parametrize(
    ("ensures", "requires", "lets"),
    [
        ("result == a", "a < 2^255 - 19", ()),
        ("result == a", "a < (2^255 - 19)", ()),
        ("(result * 2^256 - a) % 7 == 0", "True", ()),
        ("result == a", "a < p", ("p = 2^61 - 1",)),
        ("result == a", "a < two ^ n", ("two = 1 + 1", "n = 4 * two")),
        ("result == a", "a < (1 + 1) ^ (3 * 4)", ()),
        ("result == a", "a < sum(2^(8 * i) for i in range(4))", ()),
    ],
)
def test_a_caret_between_constants_is_refused(check, ensures, requires, lets):
    with pytest.raises(InputError, match=r"For a power write `\*\*`"):
        check(IDENTITY, SCALAR, ensures, requires, lets=lets)


@pytest.mark.parametrize(
    "ensures", ["result ^ 5 == a ^ 5", "(result + 1) ^ 5 == b ^ 5", "all([a, a][i ^ 1] == result for i in range(2))"]
)
def test_an_exclusive_or_is_still_allowed(check, ensures):
    assert check(IDENTITY, SCALAR, ensures, lets=("b = a + 1",), replay=True).verdict == "proved"


def test_a_comment_ends_with_its_line(check):
    assert check(IDENTITY, SCALAR, "result >= 0  # plainly\nand result == a").verdict == "proved"
    assert check(IDENTITY, SCALAR, "result >= 0  # plainly\nand result == a + 1").verdict == "refuted"


def test_words_that_have_no_effect_are_refused(check):
    with pytest.raises(InputError, match="the list is empty"):
        check(IDENTITY, SCALAR, "all(result == i for i in range(4, 0))")
    with pytest.raises(InputError, match="a definition is written"):
        check(IDENTITY, SCALAR, "True", lets=("True = result == 1",))


@pytest.mark.parametrize(
    ("body", "requires", "verdict"),
    [
        ("xor edx, edx; div rdi", "True", "refuted"),
        ("xor edx, edx; div rdi", "a > 0", "proved"),
        ("mov rdx, rdi; mov ecx, 10; div rcx", "True", "refuted"),
        ("mov rdx, rdi; mov ecx, 10; div rcx", "a < 10", "proved"),
        ("mov rax, rdi; cqo; mov rcx, -1; idiv rcx", "a == 2**63", "refuted"),
        ("mov rax, rdi; cqo; mov rcx, -1; idiv rcx", "a == 2**62", "proved"),
        ("movaps [rsp - 16], xmm0", "True", "refuted"),
        ("pxor xmm0, [rsp - 16]", "True", "refuted"),
        ("movaps [rsp - 24], xmm0; movups [rsp - 16], xmm0", "True", "proved"),
        ("vmovdqa [rsp - 40], ymm0", "True", "inconclusive"),
    ],
)
def test_a_fault_is_not_a_return(check, body, requires, verdict):
    assert check(f"mov rax, rdi; {body}; {IDENTITY}", SCALAR, "result == a", requires).verdict == verdict


@pytest.mark.parametrize(("returns", "verdict"), [(-1, "proved"), (0, "inconclusive")])
def test_a_contract_must_fit_what_is_returned(check, returns, verdict):
    assert check("mov eax, -1; ret", f"f(secret x[8]) -> {returns}", "new(x) == x").verdict == verdict


def test_a_proof_says_which_buffers_must_be_aligned(check):
    body = "movups xmm0, [rsi]; movaps [rdi], xmm0; ret"
    assert check(body, "f(out z[16], secret x[16])", "z == x").assumptions == ("z is aligned to 16 bytes",)


@pytest.mark.parametrize(("function", "verdict"), [("memcpy", "inconclusive"), ("memmove", "proved")])
def test_memcpy_may_not_overlap(check, function, verdict):
    body = f"push rax; lea rsi, [rdi + 1]; mov edx, 7; call {function}; pop rax; ret"
    assert check(body, "f(secret x[8])", "new(x)[:7] == x[1:]").verdict == verdict


def test_the_distance_between_sections_is_not_known(check):
    data = '\n.section .rodata.a, "a"\na: .quad 1\nnear: .quad 2\n.section .rodata.b, "a"\nfar: .quad 3'
    distance = "lea rax, [rip + {}]; lea rcx, [rip + a]; sub rax, rcx; ret" + data
    assert check(distance.format("near"), "f()", "result == 8").verdict == "proved"
    assert check(distance.format("far"), "f()", "result % 4096 == 0").verdict == "inconclusive"
    across = "lea rdx, [rip + a]; lea rcx, [rip + far]; mov rax, [rdx + {}]; ret" + data
    assert check(across.format(8), "f()", "result == 2").verdict == "proved"
    for gap in (-8192, 8192):
        assert "leaves its section" in check(across.format(gap), "f()", "result == 3").reason


def test_part_of_an_address_is_not_a_constant(check):
    data = "\n.section .rodata\n.quad 0\nk: .quad 19"
    whole = check(f"adrp x0, k; ldr x0, [x0, :lo12:k]; ret{data}", "f()", "result == 19", arch="aarch64")
    assert whole.verdict == "proved"
    part = check(f"mov x0, 0; add x0, x0, :lo12:k; ret{data}", "f()", "result == 8", arch="aarch64")
    assert "part of an address" in part.reason


@pytest.mark.parametrize(
    "body",
    [
        "movzx eax, byte ptr [k]",
        "vmovdqu xmm0, [k]; vmovq rax, xmm0",
        "mov ecx, offset k; mov rax, [rcx]",
        "mov rcx, offset k; mov rax, [rcx]",
        "mov ecx, 1; mov rax, [8 * rcx + k - 8]",
        "push offset k; pop rcx; mov rax, [rcx]",
        "lea rcx, [rip + k - 4096]; mov rax, [rcx + 4096]",
    ],
)
def test_an_address_is_followed_from_its_relocation(check, body):
    assert check(f"{body}; ret\n.section .rodata\nk: .quad 19, 0", "f()", "result == 19").verdict == "proved"


def test_an_addend_does_not_reach_another_section(check):
    data = '\n.section .rodata.a, "a"\na: .quad 1\n.section .rodata.b, "a"\nb: .quad 1'
    for addend in (-8192, -4096, 4096, 8192):
        body = f"lea rcx, [rip + b]; mov rax, [rip + a + {addend}]; ret{data}"
        assert check(body, "f()", "result == 1").verdict == "inconclusive"


def test_a_constant_beside_an_address_is_not_an_address(check):
    body = "cmp dword ptr [k], 0x20000004; sete al; movzx eax, al; ret\n.section .rodata\nk: .long 0x20000004"
    assert check(body, "f()", "result == 1").verdict == "proved"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("paciasp; str x30, [sp, #-16]!; ldr x30, [sp], #16; autiasp", "proved"),
        ("paciasp", "inconclusive"),
        ("paciasp; retaa", "proved"),
        ("paciasp; autibsp", "inconclusive"),
        ("autiasp", "inconclusive"),
        ("pacia x0, x1", "inconclusive"),
    ],
)
def test_a_signed_pointer_is_another_number(check, body, verdict):
    assert check(f"{body}; ret", SCALAR, "result == a", arch="aarch64").verdict == verdict


def test_the_replay_catches_a_fault_in_the_prover(check, monkeypatch):
    monkeypatch.setitem(lowering._RULES, "not", lambda w, a: a)
    body = "mov rax, rdi; not rax; ret"
    assert check(body, SCALAR, "result == a").verdict == "proved"
    result = check(body, SCALAR, "result == a", replay=True)
    assert result.verdict == "refuted"
    assert int(result.outputs["result"], 16) == mask(64) - int(result.counterexample["a"], 16)


GO = """
package main

//go:noinline
func last(a, b, c, d uint64) uint64 { return d }

//go:noinline
func framed(a, b uint64) uint64 {
	var table [700]uint64
	fill(&table, b)
	return table[699] ^ a ^ last(b, b, b, a)
}

//go:noinline
func fill(table *[700]uint64, b uint64) { table[699] = b }

func inAssembly(a, b uint64) uint64

func main() { println(last(1, 2, 3, 4), framed(1, 2), inAssembly(1, 2)) }
"""
GO_ASSEMBLY = {"amd64": "MOVQ b+8(FP), CX; MOVQ CX, ret+16(FP)", "arm64": "MOVD b+8(FP), R2; MOVD R2, ret+16(FP)"}


@pytest.mark.parametrize(("arch", "flags"), [("amd64", ""), ("arm64", "-s -w")])
def test_go_has_its_own_conventions(tmp_path, arch, flags):
    (tmp_path / "go.mod").write_text("module example\ngo 1.18\n")
    (tmp_path / "main.go").write_text(GO)
    (tmp_path / f"main_{arch}.s").write_text(f"TEXT ·inAssembly(SB), 4, $0-24\n{GO_ASSEMBLY[arch]}\nRET\n")
    command = [toolchain.find("go", "golang-go"), "build", f"-ldflags={flags}", "-o", "program"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "GOARCH": arch}, check=True)
    assembly = "main.inAssembly" + ("" if flags else ".abi0")
    for contract, right in (
        ("main.last(secret a, secret b, secret c, secret d)", "d"),
        ("main.framed(secret a, secret b)", "b"),
        (f"{assembly}(secret a, secret b)", "b"),
    ):
        results = [
            prove(Target((tmp_path / "program",), parse(contract), claim=Claim((f"result == {name}",))))
            for name in (right, "a")
        ]
        assert [result.verdict for result in results] == ["proved", "refuted"], results[0].reason
