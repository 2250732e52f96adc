"""Thumb for ARMv6-M, v7E-M and v8-M, with the AAPCS calling convention."""

from ctcheck.isa.ir import Architecture, ClientRequest, Convention
from ctcheck.isa.thumb.builder import FLAGS, GENERAL, SINGLES
from ctcheck.isa.thumb.control import flow
from ctcheck.isa.thumb.decoding import decode, far_jump, is_dependent
from ctcheck.isa.thumb.lifting import lift

_AAPCS = Convention(
    arguments=GENERAL[:4],
    result="r0",
    result_pointer="r0",
    callee_saved=(*GENERAL[4:12], *SINGLES[16:]),
    vector_arguments=SINGLES[:16],
    stack_arguments=0,
    passing="arm32",
    further_results=("r1",),
    variadics="integers",
)


ARCHITECTURE = Architecture(
    name="thumb",
    word_bytes=4,
    registers={**dict.fromkeys((*GENERAL, *SINGLES, "tp"), 32), **dict.fromkeys(FLAGS, 1)},  # no instruction reads `tp`
    flags=FLAGS,
    stack_pointer="sp",
    thread_pointer="tp",
    link_register="lr",
    entry_misalignment=0,
    red_zone=0,
    convention=_AAPCS,
    go_convention=_AAPCS,
    go_registers={},
    dwarf_registers=dict(enumerate(GENERAL)),
    exception_registers=("r0", "r1"),
    # Rotations of r12 by 3, 13, 29 and 19, and `orr r10, r10, r10`.
    client_request=ClientRequest(bytes.fromhex("4feafc0c 4fea7c3c 4fea7c7c 4feafc4c 4aea0a0a"), "r4", "r3"),
    address_text=r"#0x\w{7,}|(?<=\[)pc[^]]*",
    decode=decode,
    flow=flow,
    lift=lift,
    has_data_independent_timing=None,  # Arm gives no list for these processors
    references="ctcheck.isa.thumb.references",
    barriers=(("dsb sy", "isb sy"), ("isb sy", "dsb sy")),
    code_mark=1,
    far_jump=far_jump,
    is_dependent=is_dependent,
    stack_alignment=8,
)
BY_FORMAT = {"ELF": ARCHITECTURE}
