"""AArch64, with the AAPCS64 calling convention and its variants."""

from dataclasses import replace

from ctcheck.isa.aarch64.control import flow
from ctcheck.isa.aarch64.dit import has_data_independent_timing
from ctcheck.isa.aarch64.lifting import decode, lift
from ctcheck.isa.aarch64.places import FLAGS, REGISTERS
from ctcheck.isa.ir import Architecture, ClientRequest, Convention

ARCHITECTURE = Architecture(
    name="aarch64",
    word_bytes=8,
    registers=REGISTERS,
    flags=FLAGS,
    stack_pointer="sp",
    thread_pointer="tpidr",
    link_register="x30",
    entry_misalignment=0,
    red_zone=0,
    convention=Convention(
        arguments=tuple(f"x{n}" for n in range(8)),
        result="x0",
        result_pointer="x8",
        callee_saved=tuple(f"x{n}" for n in range(19, 30)),
        stack_arguments=0,
        passing="arm64",
        further_results=("x1",),
        vector_arguments=tuple(f"v{n}" for n in range(8)),
        saved_vectors=tuple(f"v{n}" for n in range(8, 16)),
        has_leaf_copies=True,
    ),
    go_convention=Convention(
        arguments=tuple(f"x{n}" for n in range(16)),
        result="x0",
        result_pointer="x0",
        callee_saved=("x28", "x29"),
        stack_arguments=8,
        passing="go",
        further_results=tuple(f"x{n}" for n in range(1, 16)),
        vector_arguments=tuple(f"v{n}" for n in range(16)),
    ),
    go_registers={"x28": "goroutine"},
    dwarf_registers={n: f"x{n}" for n in range(31)} | {31: "sp"},
    exception_registers=("x0", "x1"),
    # Rotations of x12 by 3, 13, 51 and 61, and `orr x10, x10, x10`.
    client_request=ClientRequest(bytes.fromhex("8c0dcc93 8c35cc93 8ccdcc93 8cf5cc93 4a010aaa"), "x4", "x3"),
    address_text=r"#\w+$",
    decode=decode,
    flow=flow,
    lift=lift,
    has_data_independent_timing=has_data_independent_timing,
    references="ctcheck.isa.aarch64.references",
    barriers=(("sb",), ("dsb sy", "isb"), ("isb", "dsb sy")),
)
_APPLE = replace(ARCHITECTURE.convention, packs_arguments=True, variadics="stack", probe_size="x9")
_MICROSOFT = replace(ARCHITECTURE.convention, variadics="integers", probe_size="x15")
BY_FORMAT = {
    "ELF": ARCHITECTURE,
    "Mach-O": replace(ARCHITECTURE, convention=_APPLE, red_zone=128),
    "COFF": replace(ARCHITECTURE, convention=_MICROSOFT, red_zone=16),
}
