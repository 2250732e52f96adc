"""Branches, calls and returns. An address that is made to be jumped to has its lowest bit set."""

from ctcheck.isa.arm_flags import OPPOSITES
from ctcheck.isa.building import UnsupportedError, ones, refuse_system_call
from ctcheck.isa.ir import Decoded, Flow, Operand
from ctcheck.isa.thumb.builder import HANDLERS, Builder, Shift
from ctcheck.isa.thumb.decoding import JUMP, RETURN, unguarded

_CONDITIONAL = " ".join(f"b{code}" for code in OPPOSITES)
_KINDS: dict[Flow, str] = {
    "jump": "b bx tbb tbh",
    "branch": f"{_CONDITIONAL} cbz cbnz",
    "call": "bl blx",
    "trap": "udf trap bkpt",
}
_FLOWS = {mnemonic: kind for kind, mnemonics in _KINDS.items() for mnemonic in mnemonics.split()}
_SEMIHOSTING = 0xAB


def flow(instruction: Decoded) -> tuple[Flow, int | None]:
    (_, _, mnemonic, operands), condition, target = unguarded(instruction)
    if condition:
        return "branch", target
    if operands.startswith("pc") or operands.endswith("pc}"):
        return "return" if mnemonic == "pop" or operands in ("pc, lr", "pc, [sp], #4") else "jump", None
    if (mnemonic, operands) == ("bx", "lr") or instruction.operands.endswith(RETURN):
        return "return", None
    kind = "jump" if instruction.operands.endswith(JUMP) else _FLOWS.get(mnemonic, "next")
    is_direct = kind in ("jump", "branch", "call") and "#" in operands and not mnemonic.startswith("tb")
    return kind, int(operands.rpartition("#")[2], 0) & ones(32) if is_direct else None


def _go(b: Builder, target: Operand) -> None:
    b.flow, b.target = flow(b.instruction)[0], target
    if b.flow == "call":
        b.word("add", b.image_address(), 1, out="lr")


@HANDLERS.lifts("bx blx")
def go_to_marked(b: Builder, pointer: str) -> None:
    """Without the mark the processor faults. Here the target is then odd and holds no instruction, which is a doubt."""
    if isinstance(pointer, int):
        raise UnsupportedError("it leaves Thumb for the Arm instruction set")
    _go(b, b.word("sub", pointer, 1))


def go_to_result(b: Builder, result: str) -> None:
    """A move or an addition into `pc` ignores the lowest bit."""
    _go(b, b.word("and", result, ones(32) - 1))


@HANDLERS.lifts("b bl")
def _direct(b: Builder, target: int) -> None:
    _go(b, target)


@HANDLERS.lifts(_CONDITIONAL)
def _branch(b: Builder, target: int) -> None:
    b.condition = b.holds(b.mnemonic[1:])
    _go(b, target)


@HANDLERS.lifts("cbz cbnz")
def _branch_on_zero(b: Builder, source: str, target: int) -> None:
    zero = b.word("equal", source, 0)
    b.condition = zero if b.mnemonic == "cbz" else b.negate(zero)
    _go(b, target)


@HANDLERS.lifts("tbb", size=8)
@HANDLERS.lifts("tbh", size=16)
def _by_table(b: Builder, table: str, index: str, shift: Shift | None = None, *, size: int) -> None:
    entry = b.op("load", size, b.word("add", b.read(table), b.value(index, shift)))
    _go(b, b.word("add", b.here(), b.word("shift_left", entry, 1)))


@HANDLERS.lifts("udf trap bkpt")
def _trap(b: Builder, number: int = 0) -> None:
    if (b.mnemonic, number) == ("bkpt", _SEMIHOSTING):
        raise UnsupportedError("it is a semihosting call, after which a debugger lets the program go on")
    b.flow = "trap"


HANDLERS.lifts("svc")(refuse_system_call)
