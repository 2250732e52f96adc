import subprocess

import pytest

from ctcheck import toolchain
from ctcheck.execute.memory import StopError
from ctcheck.isa.operations import OPERATIONS
from ctcheck.witness import confirmation, process
from ctcheck.witness.process import Process
from ctcheck.witness.processor import Program, UnavailableError
from tests.witness.cases import leak, witnessed

# Each passes a secret through the thread pointer, the heap and memcpy, and leaks it on a loop's third turn.
WINDING = {
    "x86_64": """push rbx; push r12; push rax; mov rax, fs:0; mov r12, rdi; mov edi, 8; call malloc@PLT
        mov qword ptr [rax], 0; lea rdi, [rax+2]; mov rsi, r12; mov edx, 1; call memcpy@PLT
        lea rbx, [rax-2]; xor edx, edx
        1: cmp byte ptr [rbx+rdx], 9; here: jb 2f; nop; 2: inc edx; cmp edx, 4; jne 1b
        pop rax; pop r12; pop rbx; ret""",
    "aarch64": """stp x19, x30, [sp, -16]!; mrs x9, tpidr_el0; ldr x9, [x9]; mov x19, x0; mov x0, 8; bl malloc
        str xzr, [x0], 2; mov x1, x19; mov x2, 1; bl memcpy; sub x0, x0, 2; mov x1, 0
        1: ldrb w2, [x0, x1]; cmp w2, 9; here: b.lo 2f; nop; 2: add x1, x1, 1; cmp x1, 4; b.ne 1b
        ldp x19, x30, [sp], 16; ret""",
}
# The count of leading zeros is always 0.
CONSTANT = {"x86_64": "bts rdi, 63; lzcnt rax, rdi; LOOKUP", "aarch64": "orr x0, x0, 1 << 63; clz x0, x0; LOOKUP"}


def unavailable(program):
    raise UnavailableError


def emulated_stub(arch):
    return [*toolchain.emulator(arch), process._stub(arch, f"{arch}-linux-gnu-gcc")]


@pytest.fixture(params=["x86_64", "aarch64"])
def arch(request):
    return request.param


@pytest.fixture(params=["Unicorn", "Process"])
def runner(request, arch, monkeypatch):
    """The name of the only processor that is left. The stub for the other kind of host is tried under qemu."""
    if arch != toolchain.host_arch():
        monkeypatch.setattr(process, "_command", emulated_stub)
        monkeypatch.setattr(Process, "_confine", lambda self: None)
    monkeypatch.setattr(confirmation, "Process" if request.param == "Unicorn" else "Unicorn", unavailable)
    return "unicorn" if request.param == "Unicorn" else "native"


def test_each_processor_confirms(compile_source, arch, runner):
    assert witnessed(*leak(compile_source, arch, "f(secret k[1])", WINDING[arch], "branch")).witness.runner == runner


def test_each_processor_refutes_a_fault_planted_in_the_ir(compile_source, arch, runner, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "leading_zeros", lambda width, value: value & 1)
    case = leak(compile_source, arch, "f(secret k)", CONSTANT[arch])
    assert witnessed(*case).witness is None
    monkeypatch.setattr(confirmation, "Unicorn", unavailable)
    monkeypatch.setattr(confirmation, "Process", unavailable)
    assert witnessed(*case).witness.runner == "interpreter"


def test_vector_operands_are_read_from_the_processor(compile_source, arch, runner):
    code = {"x86_64": "movq xmm3, rdi; here: sqrtsd xmm0, xmm3; ret", "aarch64": "fmov d3, x0; here: fsqrt d0, d3; ret"}
    assert witnessed(*leak(compile_source, arch, "f(secret k)", code[arch], "latency")).witness.runner == runner


def test_avx2_passes_unicorn_by(compile_source):
    code = """vpmovzxbd ymm1, qword ptr [rdi]; vpcmpeqd ymm2, ymm2, ymm2; lea rcx, [rip+table]
        here: vpgatherdd ymm0, [rcx+ymm1*4], ymm2; ret"""
    witness = witnessed(*leak(compile_source, "x86_64", "f(secret k[8])", code, origin="k[7]")).witness
    runner = "native" if toolchain.host_arch() == "x86_64" else "interpreter"
    assert (witness.second["k"], witness.runner) == ("00000000000000ff", runner)


def test_code_for_another_architecture_starts_no_process(compile_source, monkeypatch):
    [arch] = {"x86_64", "aarch64"} - {toolchain.host_arch()}
    case = leak(compile_source, arch, "f(secret k[1])", WINDING[arch], "branch")
    monkeypatch.setattr(confirmation, "Unicorn", unavailable)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: pytest.fail(f"it started {command}"))
    assert witnessed(*case).witness.runner == "interpreter"


def test_native_code_cannot_call_the_kernel():
    arch, start = toolchain.host_arch(), 0x1000_0000
    get_own_id = {"x86_64": ("0f05", {"rax": 39}), "aarch64": ("010000d4", {"x8": 172})}
    code, number = bytes.fromhex(get_own_id[arch][0]), get_own_id[arch][1]
    native = Process(Program(arch, {}, {start: code}, set(), {start + len(code)}, 1))
    registers = dict.fromkeys((*native.facts.general, *native.facts.vectors, *native.facts.flags), 0) | number
    with pytest.raises(StopError, match="ended"):
        native.resume(registers, start, None)
    native.close()


@pytest.mark.parametrize("ending", ["xor eax, eax; jmp rax", "mov rax, -1; jmp rax", "call missing@PLT", "syscall"])
def test_a_run_that_goes_astray_after_the_finding_still_confirms_it(compile_source, ending):
    code = f"test dil, 1; here: jz 1f; nop; 1: {ending}"
    assert witnessed(*leak(compile_source, "x86_64", "f(secret k)", code, "branch")).witness.runner == "unicorn"
