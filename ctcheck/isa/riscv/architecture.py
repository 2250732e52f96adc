"""What the two word sizes share: the registers, the calling convention, and the list of the extension Zkt."""

from functools import partial

from ctcheck.isa.building import lifter
from ctcheck.isa.ir import Architecture, ClientRequest, Convention, Decoded
from ctcheck.isa.riscv.decoding import REGISTERS_BY_NAME, decode
from ctcheck.isa.riscv.lifting import build, flow

_ZKT = (
    "lui auipc li mv nop addi slti sltiu xori ori andi slli srli srai add sub sll slt sltu xor srl sra or and "
    "addiw slliw srliw sraiw addw subw sllw srlw sraw mul mulh mulhsu mulhu mulw czero.eqz czero.nez "
    "ror rol rori rorw rolw roriw andn orn xnor pack packh packw brev8 rev8 zip unzip"
)
# Zkt leaves these out, but no code could handle a secret without them. Their addresses are always checked.
_TRANSFERS = "lb lh lw ld lbu lhu lwu sb sh sw sd"
_ALLOWED_WITH_SECRETS = frozenset(f"{_ZKT} {_TRANSFERS}".split())


def _has_data_independent_timing(instruction: Decoded) -> bool:
    return instruction.mnemonic in _ALLOWED_WITH_SECRETS


def architecture(width: int) -> Architecture:
    convention = Convention(
        arguments=tuple(f"a{n}" for n in range(8)),
        result="a0",
        result_pointer="a0",
        callee_saved=tuple(f"s{n}" for n in range(12)),
        stack_arguments=0,
        passing="riscv",
        further_results=("a1",),
        variadics="integers",
        extends_by_sign=width == 64,
    )
    return Architecture(
        name=f"riscv{width}",
        word_bytes=width // 8,
        registers=dict.fromkeys(REGISTERS_BY_NAME.values(), width),
        flags=(),
        stack_pointer="sp",
        thread_pointer="tp",
        link_register="ra",
        entry_misalignment=0,
        red_zone=0,
        convention=convention,
        go_convention=convention,
        go_registers={},
        dwarf_registers=dict(enumerate(REGISTERS_BY_NAME.values(), 1)),
        exception_registers=("a0", "a1"),
        # Shifts of `zero` by 3, 13, 51 and 61, and `or a0, a0, a0`.
        client_request=ClientRequest(bytes.fromhex("13503000 1350d000 13503003 1350d003 3365a500"), "a4", "a3"),
        address_text=r"0x\w+$",
        decode=partial(decode, width=width),
        flow=flow,
        lift=lifter(partial(build, width=width)),
        has_data_independent_timing=_has_data_independent_timing,
        references="ctcheck.isa.riscv.references",
        global_pointer="gp",
    )
