import json

import pytest

from benchmarks.prove_subjects import ARCHITECTURES, command_words, compiled
from ctcheck.algebra.prove import prove
from ctcheck.errors import InputError

COPY = "f(out z[8], secret x[8])"
ADD = """
    mov rax, [rsi]; add rax, [rdx]; mov [rdi], rax
    mov rax, [rsi + 8]; adc rax, [rdx + 8]; mov [rdi + 8], rax
    mov rax, [rsi + 16]; {last} rax, [rdx + 16]; mov [rdi + 16], rax; ret
"""
ADD_CONTRACT = "f(out z[24], secret x[24], secret y[24])"


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compiled_c_is_proved(arch, compiler):
    assert [prove(target).verdict for target in compiled(arch, compiler, "-O2")] == ["proved"] * 6


@pytest.mark.parametrize(("fault", "function"), [(1, "mul51"), (2, "montgomery_p256")])
def test_a_planted_fault_in_c_is_refuted(fault, function):
    [target] = [t for t in compiled("x86_64", "gcc", "-O2", f"-DBROKEN={fault}") if t.contract.function == function]
    result = prove(target)
    assert result.verdict == "refuted"
    x, y, z = (int(result.counterexample[name], 16) for name in "xyz")
    if function == "mul51":
        x, y, z = (sum((n >> 64 * i) % 2**64 << 51 * i for i in range(5)) for n in (x, y, z))
        assert (z - x * y) % (2**255 - 19)
    else:
        p = 2**256 - 2**224 + 2**192 + 2**96 - 1
        assert x < p and y < p and z != x * y * pow(2, -256, p) % p


@pytest.mark.parametrize(("jump", "verdict"), [("jz", "proved"), ("jnz", "refuted")])
def test_a_bit_may_decide_both_a_branch_and_a_mask(check, jump, verdict):
    """Clang at -O1 ends a Montgomery multiplication so."""
    body = f"""
        mov rax, rdi; sub rax, rsi; sbb rcx, rcx; and rdi, rcx
        test ecx, 1; {jump} 1f; xor eax, eax
        1: or rax, rdi; ret
    """
    assert check(body, "f(secret a, secret b)", "result == (a if a < b else a - b)").verdict == verdict


def test_a_fault_on_one_input_is_found_by_solving(check):
    body = "mov rax, [rsi]; imul rcx, rax, 3; cmp rcx, 0x369d0368; sete cl; movzx ecx, cl; add rax, rcx"
    result = check(f"{body}; mov [rdi], rax; ret", COPY, "z == x", "x < 2**40")
    assert (result.verdict, result.counterexample) == ("refuted", {"z": "0x12345679", "x": "0x12345678"})


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("mov rax, [rsi + 1]", "reads x[1:9], past its 8 bytes"),
        ("mov [rdi - 8], rax", "writes z[-8:0]"),
        ("mov [rsp + 8], rax", "writes outside its stack frame"),
        ("mov [rsp - 136], rax", "writes outside its stack frame"),
        ("cmp qword ptr [rsi], 12345; jne 1f; mov [rdi + 8], al; 1:", "writes z[8:9]"),
        ("cmp qword ptr [rsi], 12345; jne 1f; ud2; 1:", "it traps"),
    ],
)
def test_leaving_its_buffers_or_frame_is_refuted(check, body, reason):
    result = check(f"{body}; mov rax, [rsi]; mov [rdi], rax; ret", COPY, "z == x")
    assert result.verdict == "refuted" and reason in result.reason and result.stopped_at.function == "f"


def test_an_output_that_is_left_unwritten_is_refuted(check):
    result = check("mov dword ptr [rdi], 0; ret", "f(out z[8])", "z == 0")
    assert result.verdict == "refuted" and int(result.counterexample["old(z)"], 16) >> 32


def test_aarch64_has_no_red_zone(check):
    body = "ldr x2, [x1]; {}; str x2, [x0]; ret"
    assert check(body.format("str x2, [sp, #-16]"), COPY, "z == x", arch="aarch64").verdict == "refuted"
    spill = "str x2, [sp, #-16]!; ldr x2, [sp], #16"
    assert check(body.format(spill), COPY, "z == x", arch="aarch64").verdict == "proved"
    assert "restoring v8" in check(body.format("fmov d8, x2"), COPY, "z == x", arch="aarch64").reason


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("xor ebx, ebx", "restoring rbx"),
        ("push rax", "not a fixed offset"),
        ("mov rcx, [rsi]; and ecx, 7; mov al, [rsi + rcx]", "not a fixed offset"),
        ("mov [rip + counter], rax", "global variable"),
        ("add rax, [rip + counter]", "depends on more than the inputs"),
        ("add rax, [rsp - 8]", "depends on more than the inputs"),
        ("add rax, r10", "depends on more than the inputs"),
        ("sub rsp, 256; mov [rsp], rax; add rsp, 256; sub rsp, 256; mov rax, [rsp]; add rsp, 256", "depends on more"),
        ("push rax; call elsewhere; pop rax", "calls elsewhere"),
        ("mov rcx, rax; 1: dec rcx; jnz 1b", "more than 64 paths"),
        ("syscall", ""),
    ],
)
def test_what_is_not_understood_is_never_proved(check, body, reason):
    result = check(f"mov rax, [rsi]; {body}; mov [rdi], rax; ret\n.data\ncounter: .quad 0", COPY, "z == x")
    assert result.verdict == "inconclusive" and reason in result.reason


@pytest.mark.parametrize(
    ("body", "contract", "ensures", "requires"),
    [
        ("mov rax, rdi; cmp rax, 97; jb 1f; sub rax, 97; 1: ret", "f(secret a)", "result == a % 97", "a < 194"),
        ("mov rax, rdi; cmp rax, 9; jb 1f; ud2; 1: ret", "f(secret a)", "result == a", "3 * a < 25"),
        ("mov rax, [rsp + 8]; ret", "f(0, 0, 0, 0, 0, 0, secret a)", "result == a", "True"),
        ("neg qword ptr [rdi]; ret", "f(secret x[8])", "new(x) == -x % 2**64", "True"),
        (
            "mov rax, [rdi + 8 * rsi]; ret",
            "f(secret x[16], secret i <= 1)",
            "result == (x[8:] if i else x[:8])",
            "1 > 0",
        ),
        ("imul rax, rdi, 3; ret", "r = f(secret a); f(r)", "result == 9 * a", "a < 2**60"),
        ("mov rax, [rdi]; add rax, [rsi]; ret", "f(secret x[8], x)", "result == 2 * x % 2**64", "True"),
        ("mov rax, rdi; sub rax, rsi; ret", "f(secret a, secret b)", "result == 0x1234567", "a == b + 0x1234567"),
        ("mov rax, [rip + k]; ret\n.section .rodata\nk: .quad 19", "f()", "result == 19", "True"),
        ("push rax; mov edx, 8; call memcpy; pop rax; ret", COPY, "z == x", "True"),
        ("push rbp; mov rbp, rsp; and rsp, -32; push rdi; pop rax; leave; ret", "f(secret a)", "result == a", "True"),
    ],
)
def test_branches_frames_and_kinds_of_argument(check, body, contract, ensures, requires):
    assert check(body, contract, ensures, requires).verdict == "proved"
    assert check(body, contract, f"{ensures} + 1", requires).verdict == "refuted"


def test_each_alignment_of_the_stack_is_tried(check):
    body = "push rbp; mov rbp, rsp; and rsp, -32; mov rax, rbp; sub rax, rsp; leave; ret"
    assert check(body, "f()", "result == 0 or result == 16").verdict == "proved"
    assert "proved" not in {check(body, "f()", f"result == {gap}").verdict for gap in (0, 16)}


@pytest.mark.parametrize(
    "requires", ["False", "x < 0", "x > 5 and x < 3", "x < y and y < x", "2 * x == 2 * y + 1", "x + y > 2**193"]
)
def test_a_requires_that_nothing_meets_is_bad_input(check, requires):
    with pytest.raises(InputError, match="no input to f meets"):
        check("ret", ADD_CONTRACT, "z == 1", requires)


def test_nothing_is_proved_until_an_input_meets_requires(check):
    result = check(
        "ret", "f(secret a, secret b)", "True", f"a * b == {(2**61 - 1) * 9223372036854775837 + 2**70} > a > 1"
    )
    assert result.verdict == "inconclusive" and "no input was found" in result.reason


def test_the_command(ctcheck, assemble):
    right, wrong = (assemble(ADD.format(last=last)) for last in ("adc", "add"))
    claim = ["--let", "m = 2**192", "--requires", "x + y < m", "--ensures", "z == x + y"]
    done = ctcheck("prove", right, ADD_CONTRACT, *claim)
    assert (done.returncode, done.stdout) == (
        0,
        "proved: f (10 instructions)\n  requires x + y < m\n  ensures z == x + y\n",
    )

    done = ctcheck("prove", wrong, ADD_CONTRACT, *claim, "--format", "json")
    [result] = json.loads(done.stdout)["results"]
    x, y, z = (int(result["counterexample"][name], 16) for name in "xyz")
    assert (done.returncode, result["verdict"], z) == (1, "refuted", x + y - 2**128)
    assert f"  gives z = {z:#x}\n" in ctcheck("prove", wrong, ADD_CONTRACT, *claim).stdout

    assert ctcheck("prove", assemble("jmp rax"), ADD_CONTRACT, *claim).returncode == 3


@pytest.mark.parametrize(
    ("contract", "options", "message"),
    [
        (ADD_CONTRACT, [], "--ensures"),
        (ADD_CONTRACT, ["--ensures", "z == x +"], "bad condition"),
        (ADD_CONTRACT, ["--ensures", "z == 0", "--requires", "x < 0"], "no input"),
        ("f(out z[n], public n)", ["--ensures", "z == 0"], "fixed sizes"),
    ],
)
def test_bad_input_has_status_2(ctcheck, assemble, contract, options, message):
    done = ctcheck("prove", assemble("ret"), contract, *options)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_conditions_come_from_the_configuration(ctcheck, tmp_path):
    target = compiled("x86_64", "gcc", "-O2")[0]
    lets, requires, ensures = map(json.dumps, (target.claim.lets, target.claim.requires, target.claim.ensures))
    (tmp_path / "ctcheck.toml").write_text(
        f'[[check]]\nbinary = "{target.binaries[0]}"\nfunctions = ["{target.contract.text}"]\n'
        f"let = {lets}\nrequires = {requires}\nensures = {ensures}\n"
    )
    done = ctcheck("prove", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, ctcheck("prove", *command_words(target)).stdout)
    assert ctcheck("prove", "--ensures", "z == 0", cwd=tmp_path).returncode == 2
