import dataclasses

import pytest

from ctcheck.binary.image import load
from ctcheck.platform.placement import place_call
from ctcheck.target import RandomSource
from ctcheck.witness.search import replay, with_witnesses
from tests.witness.cases import altered, leak, witnessed

# What each must vary, with a value that the witness has to hold.
RARE = {
    "one public value": (
        "secret k[1], public m",
        "cmp rsi, 0x5eed1234; jne 1f; mov al, [rdi]; LOOKUP",
        "m",
        "0x5eed1234",
    ),
    "a magic header": (
        "secret k[1], public m[6]",
        "cmp dword ptr [rsi], 0x464c457f; jne 1f; cmp word ptr [rsi+4], 0x102; jne 1f; mov al, [rdi]; LOOKUP",
        "m",
        "7f454c460201",
    ),
    "a late iteration": (
        "secret k[n], public n",
        "xor edx, edx; 2: cmp rdx, rsi; jae 1f; mov al, [rdi+rdx]; inc rdx; cmp rdx, 3001; jne 2b; LOOKUP",
        "n",
        "0xbb9",
    ),
    "a flag": ("secret k[1]", "test dword ptr [rip+flag], 0x400; jz 1f; mov al, [rdi]; LOOKUP", "&flag", "0xffffffff"),
    "a processor without AES": (
        "secret k[1]",
        "push rbx; mov eax, 1; cpuid; pop rbx; bt ecx, 25; jc 1f; mov al, [rdi]; LOOKUP",
        "(cpu)",
        "baseline",
    ),
}


@pytest.mark.parametrize("case", RARE)
def test_public_inputs_are_steered_to_the_finding(compile_source, case):
    arguments, code, name, value = RARE[case]
    target, result = leak(compile_source, "x86_64", f"f({arguments})", f"{code}; 1: ret")
    finding = witnessed(target, result)
    assert finding.witness.first[name] == finding.witness.second[name] == value
    assert replay(target, finding) == finding.witness


def test_a_hook_is_pointed_at_the_function_that_leaks(compile_source):
    code = (
        "jmp [rip+hook]; clean: ret; .size f, .-f; .type slow, @function; slow: mov al, [rdi]; LOOKUP; "
        ".size slow, .-slow; .data; .type hook, @object; hook: .quad clean; .size hook, 8"
    )
    target, result = leak(compile_source, "x86_64", "f(secret k[1])", code)
    finding = witnessed(target, result)
    assert finding.witness.first["&hook"] == "&slow"
    assert replay(target, finding) == finding.witness


def test_a_secret_is_set_to_the_constant_that_it_is_compared_with(compile_source):
    code = "ldr w1, [x0, 12]; mov w2, 0x1234; movk w2, 0xabcd, lsl 16; cmp w1, w2; here: b.eq 1f; nop; 1: ret"
    witness = witnessed(*leak(compile_source, "aarch64", "f(secret k[16])", code, "branch")).witness
    assert witness.second["k"][24:] == "3412cdab"


def test_memcmp_is_shown_with_buffers_that_agree_for_longer(compile_source):
    code = "mov edx, 32; here: jmp memcmp@PLT"
    witness = witnessed(*leak(compile_source, "x86_64", "f(secret a[32], public b[32])", code, "branch")).witness
    assert witness.first["b"] == witness.second["b"]
    assert "counts 0" in witness.observed


def test_only_the_byte_that_the_finding_names_changes(compile_source):
    case = leak(compile_source, "x86_64", "f(out r[8], secret k[4])", "mov al, [rsi+2]; LOOKUP", origin="k[2]")
    witness = witnessed(*case).witness
    assert (witness.first, witness.second) == ({"k": "00000000"}, {"k": "0000ff00"})
    assert witness.observed == ("reads table", "reads table+0xff")


@pytest.mark.parametrize(
    ("arch", "code"),
    [
        *(("x86_64", f"cmp dil, 1; here: j{condition} taken") for condition in "e ne b ae s ns be l p".split()),
        ("x86_64", "and edi, 1; lea rax, [rip+passed]; add rax, rdi; here: jmp rax"),
        *(("aarch64", f"cmp w0, 1; here: b.{condition} taken") for condition in "eq ne lo hs mi le".split()),
        ("aarch64", "here: cbz x0, taken"),
        ("aarch64", "and x0, x0, 1; adr x1, passed; add x1, x1, x0, lsl 2; here: br x1"),
    ],
)
def test_a_branch_shows_where_it_goes(compile_source, arch, code):
    ends = "; ".join(f".type {name}, %function; {name}: ret; .size {name}, .-{name}" for name in ("passed", "taken"))
    case = leak(compile_source, arch, "f(secret k)", f"{code}; .size f, .-f; {ends}", "branch")
    assert sorted(witnessed(*case).witness.observed) == ["goes to passed", "goes to taken"]


def test_a_repeated_move_shows_its_count(compile_source):
    code = "mov ecx, edx; and ecx, 7; here: rep movsb; ret"
    case = leak(compile_source, "x86_64", "f(out r[8], public m[8], secret n)", code, "branch")
    assert witnessed(*case).witness.observed == ("counts 0", "counts 7")


def test_a_division_shows_its_operands(compile_source):
    case = leak(compile_source, "aarch64", "f(secret x)", "mov w1, 7; here: udiv w0, w0, w1; ret", "latency", "x")
    assert witnessed(*case).witness.observed == ("works on 0x0 and 0x7", "works on 0xff and 0x7")


@pytest.mark.parametrize(
    ("contract", "code", "options", "name"),
    [
        ("f(out r[1])", "mov al, [rdi]; LOOKUP", {"origin": "r[0]"}, "r"),
        ("f()", "mov al, [rip+key]; LOOKUP", {"origin": "key"}, "&key"),
        ("f()", "mov al, [rip+key]; LOOKUP", {"secret_globals": ("key",)}, "&key"),
        (
            "f()",
            "push rax; mov rdi, rsp; mov esi, 1; call draw@PLT; pop rax; LOOKUP",
            {"random_sources": (RandomSource("draw"),)},
            "(random)",
        ),
        ("g(out c[1], secret k); f(c)", "mov al, [rdi]; LOOKUP; g: mov [rdi], sil; ret", {}, "k"),
    ],
)
def test_every_source_of_secrets_is_varied(compile_source, contract, code, options, name):
    target, result = leak(compile_source, "x86_64", contract, code, **options)
    finding = witnessed(target, result)
    assert finding.witness.first[name] != finding.witness.second[name]
    assert replay(target, finding) == finding.witness


@pytest.mark.parametrize(
    ("contract", "code"),
    [
        ("f(secret k[1], public i[1])", "mov al, [rsi]; LOOKUP"),
        ("f(secret k[4] except [1:2])", "mov al, [rdi+1]; LOOKUP"),
        ("f(secret k <= 255)", "mov rax, rdi; shr rax, 8; LOOKUP"),
        ("f(secret k, public n <= 9)", "xor eax, eax; cmp rsi, 10; cmove eax, edi; LOOKUP"),
        ("f(secret k, public m[1] = hex:00)", "movzx eax, byte ptr [rsi]; and eax, edi; LOOKUP"),
        ("f(secret k)", "mov eax, edi; not edi; and eax, edi; LOOKUP"),
        # The address differs only because an earlier branch did.
        ("f(secret k)", "xor eax, eax; test dil, 1; jz 1f; inc eax; 1: LOOKUP"),
        ("f(secret k)", "here: mov al, [rdi]; ret"),  # no access succeeds
        ("f(secret k)", "1: jmp 1b; LOOKUP"),
        ("f(secret k[4000000000])", "ud2; LOOKUP"),
    ],
)
def test_no_witness_is_made_up(compile_source, contract, code):
    target, result = leak(compile_source, "x86_64", contract, code)
    assert with_witnesses(target, result, 600_000) == result


def test_a_waived_finding_is_left_alone(compile_source):
    target, result = leak(compile_source, "x86_64", "f(secret k)", "mov eax, edi; LOOKUP")
    waived = dataclasses.replace(result, findings=(dataclasses.replace(result.findings[0], waiver="accepted"),))
    assert with_witnesses(target, waived) == waived != with_witnesses(target, result)


def test_a_false_witness_does_not_replay(compile_source):
    target, result = leak(compile_source, "x86_64", "f(secret k, public p)", "lea eax, [rdi+rsi]; LOOKUP")
    finding = witnessed(target, result)
    first, second = finding.witness.first, finding.witness.second
    assert replay(target, finding) == finding.witness
    assert replay(target, altered(finding, second=first)) is None
    assert replay(target, altered(finding, second={**first, "p": "0x1"})) is None
    assert replay(target, altered(finding, second={**second, "&nothing": "0x1"})) is None
    assert replay(target, altered(finding, second={**second, "k": "many"})) is None


def test_go_code_finds_its_arguments_and_its_goroutine(compile_source, monkeypatch):
    code = "cmp rsp, [r14+16]; jbe 1f; mov al, [rbx]; LOOKUP; 1: ud2"
    target, result = leak(compile_source, "x86_64", "f(0, secret k[1])", code)
    assert witnessed(target, result, 100_000).witness is None
    load(target.binaries).is_go = True
    monkeypatch.setattr("ctcheck.platform.calls._convention_in_go", lambda image, arch, function: arch.go_convention)
    place_call.cache_clear()
    assert witnessed(target, result).witness.runner == "unicorn"
