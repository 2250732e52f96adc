"""Hints, the flags as a whole, and what the machine says of itself."""

from ctcheck.isa.building import UnsupportedError, refuse_system_call
from ctcheck.isa.ir import Operand
from ctcheck.isa.operations import operation
from ctcheck.isa.x86_64.builder import SCALAR, Builder
from ctcheck.isa.x86_64.control import pop, push
from ctcheck.isa.x86_64.places import FLAGS, NAMED, Place

_FLAG_BITS = {"cf": 0, "pf": 2, "zf": 6, "sf": 7, "of": 11}


@SCALAR.lifts("nop endbr64 pause lfence sfence mfence cld emms")
def _nothing(b: Builder) -> None:
    pass


@SCALAR.lifts("prefetcht0 prefetcht1 prefetcht2 prefetchnta prefetchw clflush clflushopt clwb")
def _touch(b: Builder, memory: Place) -> None:
    b.effect("touch", 8, b.address(memory))


@SCALAR.lifts("clc", value=0)
@SCALAR.lifts("stc", value=1)
def _set_carry(b: Builder, *, value: int) -> None:
    b.op("copy", 1, value, out="cf")


@SCALAR.lifts("cmc")
def _flip_carry(b: Builder) -> None:
    b.negate("cf", out="cf")


def _pack_flags(b: Builder, width: int, others: Operand) -> Operand:
    """The auxiliary carry, bit 4, is not tracked, so it has to count as secret."""
    packed = b.op("insert", width, others, b.op("random", 1), 4, 1)
    for flag, bit in _FLAG_BITS.items():
        if bit < width:
            packed = b.op("insert", width, packed, flag, bit, 1)
    return packed


@SCALAR.lifts("lahf")
def _read_flags(b: Builder) -> None:
    b.write(NAMED["ah"], _pack_flags(b, 8, 2))


@SCALAR.lifts("sahf")
def _write_flags(b: Builder) -> None:
    for flag, bit in _FLAG_BITS.items():
        if bit < 8:
            b.op("extract", 1, "rax", 8 + bit, out=flag)


@SCALAR.lifts("pushfq")
def _push_flags(b: Builder) -> None:
    push(b, _pack_flags(b, 64, b.op("unknown", 32)))


@SCALAR.lifts("popfq")
def _pop_flags(b: Builder) -> None:
    packed = pop(b)
    for flag, bit in _FLAG_BITS.items():
        b.op("extract", 1, packed, bit, out=flag)
    b.note = "popfq leaves the direction, trap and alignment-check flags clear"


@SCALAR.lifts("cpuid", inputs=("rax", "rcx"), outputs=("rax", "rbx", "rcx", "rdx"))
@SCALAR.lifts("xgetbv", inputs=("rcx",), outputs=("rax", "rdx"))
@SCALAR.lifts("rdtsc", inputs=(), outputs=("rax", "rdx"))
@SCALAR.lifts("rdtscp", inputs=(), outputs=("rax", "rcx", "rdx"))
def _ask_machine(b: Builder, *, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    question = [b.op("copy", 32, name) for name in inputs]
    if b.mnemonic == "cpuid":  # leaves 0 and 1 have no subleaves, so callers leave anything in ecx
        question[1] = b.op("select", 32, b.op("less", 32, question[0], 2), 0, question[1])
    for name in outputs:
        b.op("unknown", 32, *question, out=name)


@operation("set_mode", variable_latency=True)
def _set_mode(width: int, mode: int) -> int:
    return mode


@SCALAR.lifts("ldmxcsr vldmxcsr")
def _load_mxcsr(b: Builder, source: Place) -> None:
    """The mode decides the timing, the results and the traps of later instructions, so it must not be secret."""
    b.op("unknown", 1, b.op("set_mode", 32, b.read(source, 32)), out="mxcsr")


@SCALAR.lifts("stmxcsr vstmxcsr")
def _store_mxcsr(b: Builder, target: Place) -> None:
    b.effect("store", 32, b.address(target), b.op("unknown", 32, "mxcsr"))


@SCALAR.lifts("rdrand rdseed")
def _random(b: Builder, target: Place) -> None:
    b.assign(target, "random", target.width)
    b.op("unknown", 1, out="cf")
    b.clear("zf", "sf", "of", "pf")


SCALAR.lifts("syscall sysenter int")(refuse_system_call)


X87 = ("fldz", "fstp")  # all that GCC uses to clear those registers


@SCALAR.lifts(" ".join(X87))
def _clear_x87(b: Builder) -> None:
    """The top of their stack is not tracked. So any of them may change, and none is known to lose its secret."""
    if b.instruction.operands not in ("", "st(0)"):
        raise UnsupportedError("x87 arithmetic is not modelled")
    for name in (f"mm{n}" for n in range(8)):
        b.op("unknown", 64, name, out=name)


# No processor or emulator that the tests can reach runs AMD's XOP or Intel's transactions. So these get no values.
UNTESTED = ("vprotb", "vprotw", "vprotd", "vprotq", "vpcmov", "vpperm", "xtest")


@SCALAR.lifts(" ".join(UNTESTED))
def _untested(b: Builder, target: Place | None = None, *sources: Place) -> None:
    b.note = f"{b.mnemonic} lets all of its inputs reach all of its outputs; no processor was at hand to test it"
    if target is None:
        b.undefine(" ".join(FLAGS))
    else:
        inputs = [b.op("copy", target.width, b.read(source)) for source in sources]
        b.op("unknown", target.width, *inputs, out=target.name)
