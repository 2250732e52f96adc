"""x86-64, with the calling conventions of System V and of Microsoft."""

from dataclasses import replace

from ctcheck.isa.ir import Architecture, ClientRequest, Convention
from ctcheck.isa.x86_64.control import flow
from ctcheck.isa.x86_64.decoding import decode
from ctcheck.isa.x86_64.doit import has_data_independent_timing
from ctcheck.isa.x86_64.faults import needs_alignment
from ctcheck.isa.x86_64.lifting import lift
from ctcheck.isa.x86_64.places import FLAGS, REGISTERS

ARCHITECTURE = Architecture(
    name="x86_64",
    word_bytes=8,
    registers=REGISTERS,
    flags=FLAGS,
    stack_pointer="rsp",
    thread_pointer="fs",
    link_register="",
    entry_misalignment=8,
    red_zone=128,
    convention=Convention(
        arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
        result="rax",
        result_pointer="rdi",
        callee_saved=("rbx", "rbp", "r12", "r13", "r14", "r15"),
        stack_arguments=8,
        passing="system_v",
        further_results=("rdx",),
        vector_count="rax",
        vector_arguments=tuple(f"zmm{n}" for n in range(8)),
        has_leaf_copies=True,
    ),
    go_convention=Convention(
        arguments=("rax", "rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11"),
        result="rax",
        result_pointer="rax",
        callee_saved=("rbp", "r14"),
        stack_arguments=8,
        passing="go",
        further_results=("rbx", "rcx", "rdi", "rsi", "r8", "r9", "r10", "r11"),
        vector_arguments=tuple(f"zmm{n}" for n in range(15)),
    ),
    go_registers={"r14": "goroutine", "zmm15": "zero"},
    dwarf_registers=dict(enumerate(("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp")))
    | {n: f"r{n}" for n in range(8, 16)},
    exception_registers=("rax", "rdx"),
    # Rotations of rdi by 3, 13, 61 and 51, and `xchg rbx, rbx`.
    client_request=ClientRequest(bytes.fromhex("48c1c703 48c1c70d 48c1c73d 48c1c733 4887db"), "rax", "rdx"),
    address_text=r"rip( [-+] \w+)?|(?<= )\d\w*$",
    decode=decode,
    flow=flow,
    lift=lift,
    has_data_independent_timing=has_data_independent_timing,
    references="ctcheck.isa.x86_64.references",
    barriers=(("lfence",), ("cpuid",)),
    faulting_divisions=("div", "idiv"),
    needs_alignment=needs_alignment,
)
_MICROSOFT = Convention(
    arguments=("rcx", "rdx", "r8", "r9"),
    result="rax",
    result_pointer="rcx",
    callee_saved=("rbx", "rbp", "rdi", "rsi", "r12", "r13", "r14", "r15"),
    stack_arguments=40,  # after four words in which the callee may keep its arguments
    passing="microsoft",
    vector_arguments=tuple(f"zmm{n}" for n in range(6)),  # `__vectorcall` uses the last two
    saved_vectors=tuple(f"zmm{n}" for n in range(6, 16)),
    saved_vector_bytes=16,
    variadics="integers",
    probe_size="rax",
    other_arguments=("rdi", "rsi"),
)
BY_FORMAT = {
    "ELF": ARCHITECTURE,
    "Mach-O": replace(ARCHITECTURE, convention=replace(ARCHITECTURE.convention, probe_size="rax")),
    "COFF": replace(ARCHITECTURE, convention=_MICROSOFT, red_zone=0),
}
