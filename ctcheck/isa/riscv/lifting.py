"""The meaning of each instruction that `decoding.py` lists."""

import re

from ctcheck.isa.building import BaseBuilder, Table, UnsupportedError, ones, refuse_system_call
from ctcheck.isa.ir import EXCLUSIVE, Decoded, Flow, Operand
from ctcheck.isa.operations import signed
from ctcheck.isa.riscv.decoding import REGISTERS_BY_NAME, UNKNOWN

HANDLERS = Table()
_LINKS = ("ra", "t0")  # the manual's hint that a jump is a call or a return
_BRANCHES = {"beq": "equal", "bne": "equal", "blt": "less_signed", "bge": "less_signed", "bltu": "less", "bgeu": "less"}
_SIZES = {"b": 8, "h": 16, "w": 32, "d": 64}


def flow(instruction: Decoded) -> tuple[Flow, int | None]:
    _, _, mnemonic, operands = instruction
    if mnemonic in _BRANCHES or mnemonic in ("j", "tail", "call", "jal", "jump"):
        is_call = mnemonic == "call" or (mnemonic in ("jal", "jump") and operands.startswith(_LINKS))
        return "branch" if mnemonic in _BRANCHES else "call" if is_call else "jump", int(operands.split()[-1], 0)
    if mnemonic == "ret" or (mnemonic, operands) == ("jalr", "zero, 0(t0)"):
        return "return", None
    if mnemonic == "jalr":
        return "call" if operands.startswith(_LINKS) else "jump", None
    return "trap" if mnemonic in ("ebreak", "unimp") else "next", None


class Builder(BaseBuilder):
    """`width` is that of a register. An operand is a register's name or a number, and `zero` is the number."""

    def __init__(self, instruction: Decoded, width: int) -> None:
        super().__init__(instruction, instruction.mnemonic)
        self.width = width

    def put(self, out: str, kind: str, *args: Operand, width: int = 0) -> None:
        """A result of another width is extended by its sign. One for `zero` goes to a temporary."""
        out = out or ""
        if width in (0, self.width):
            self.op(kind, self.width, *args, out=out)
        else:
            self.op("sign_extend", self.width, self.op(kind, width, *args), width, out=out)

    def address(self, offset: int, base: Operand) -> Operand:
        return self.op("add", self.width, base, offset) if offset else base


def build(instruction: Decoded, width: int) -> Builder:
    if instruction.mnemonic == UNKNOWN:
        raise UnsupportedError("it is not in IMAC, Zba, Zbb, Zbkb or Zicond")
    words = re.findall(r"[-\w]+", instruction.operands)
    if "tp" in words:
        raise UnsupportedError("thread-local data is not modelled on RISC-V")
    builder = Builder(instruction, width)
    operands = (0 if word == "zero" else REGISTERS_BY_NAME.get(word) or int(word, 0) & ones(width) for word in words)
    HANDLERS[instruction.mnemonic](builder, *operands)
    return builder


@HANDLERS.lifts("nop fence")
def _nothing(b: Builder) -> None:
    pass


@HANDLERS.lifts("li mv")
def _move(b: Builder, out: str, source: Operand) -> None:
    b.put(out, "copy", source)


@HANDLERS.lifts("lui")
def _load_upper(b: Builder, out: str, upper: int) -> None:
    b.put(out, "copy", signed(upper << 12, 32) & ones(b.width))


@HANDLERS.lifts("auipc")
def _add_upper_to_pc(b: Builder, out: str, upper: int) -> None:
    b.position_dependent = True
    b.op("address", 64, b.instruction.address + signed(upper << 12, 32) & ones(b.width), out=out or "")


def _binary(b: Builder, out: str, x: Operand, y: Operand, kind: str, width: int = 0) -> None:
    b.put(out, kind, x, y & ones(width) if width and isinstance(y, int) else y, width=width)


for _kind, _whole, _low in (
    ("add", "add addi", "addw addiw"),
    ("sub", "sub", "subw"),
    ("and", "and andi", ""),
    ("or", "or ori", ""),
    ("xor", "xor xori", ""),
    ("mul", "mul", "mulw"),
    ("mul_high", "mulhu", ""),
    ("mul_high_signed", "mulh", ""),
    ("remainder", "remu", "remuw"),
    ("remainder_signed", "rem", "remw"),
    ("less", "sltu sltiu", ""),
    ("less_signed", "slt slti", ""),
):
    HANDLERS.lifts(_whole, kind=_kind)(_binary)
    HANDLERS.lifts(_low, kind=_kind, width=32)(_binary)


@HANDLERS.lifts("mulhsu")
def _multiply_mixed(b: Builder, out: str, x: Operand, y: Operand) -> None:
    """A negative `x` is its unsigned value less 2^width, which takes `y` from the upper half."""
    correction = b.op("and", b.width, b.op("shift_right_signed", b.width, x, b.width - 1), y)
    b.put(out, "sub", b.op("mul_high", b.width, x, y), correction)


@HANDLERS.lifts("div", kind="divide_signed")
@HANDLERS.lifts("divu", kind="divide")
@HANDLERS.lifts("divw", kind="divide_signed", width=32)
@HANDLERS.lifts("divuw", kind="divide", width=32)
def _divide(b: Builder, out: str, x: Operand, y: Operand, kind: str, width: int = 0) -> None:
    width = width or b.width
    b.put(out, "select", b.op("equal", width, y, 0), ones(width), b.op(kind, width, x, y), width=width)


def _shift(b: Builder, out: str, x: Operand, count: Operand, kind: str, width: int = 0) -> None:
    if b.instruction.text == "slli zero, zero, 31":
        raise UnsupportedError("it starts a semihosting call, after which a debugger lets the program go on")
    width = width or b.width
    if kind == "rotate_left":
        kind, count = "rotate_right", b.op("sub", width, 0, count)
    b.put(out, kind, x, count if isinstance(count, int) else b.op("and", width, count, width - 1), width=width)


for _kind, _whole, _low in (
    ("shift_left", "sll slli", "sllw slliw"),
    ("shift_right", "srl srli", "srlw srliw"),
    ("shift_right_signed", "sra srai", "sraw sraiw"),
    ("rotate_right", "ror rori", "rorw roriw"),
    ("rotate_left", "rol", "rolw"),
):
    HANDLERS.lifts(_whole, kind=_kind)(_shift)
    HANDLERS.lifts(_low, kind=_kind, width=32)(_shift)


@HANDLERS.lifts("add.uw sh1add sh2add sh3add sh1add.uw sh2add.uw sh3add.uw")
def _shift_and_add(b: Builder, out: str, x: Operand, y: Operand) -> None:
    x = b.op("copy", 32, x) if b.mnemonic.endswith(".uw") else x
    b.put(out, "add", y, b.op("shift_left", b.width, x, int(b.mnemonic[2])) if b.mnemonic.startswith("sh") else x)


@HANDLERS.lifts("slli.uw")
def _shift_low_half(b: Builder, out: str, x: Operand, count: int) -> None:
    b.put(out, "shift_left", b.op("copy", 32, x), count)


@HANDLERS.lifts("andn", kind="and")
@HANDLERS.lifts("orn", kind="or")
@HANDLERS.lifts("xnor", kind="xor")
def _with_complement(b: Builder, out: str, x: Operand, y: Operand, kind: str) -> None:
    b.put(out, kind, x, b.op("not", b.width, y))


@HANDLERS.lifts("clz clzw", kind="leading_zeros")
@HANDLERS.lifts("ctz ctzw", kind="trailing_zeros")
@HANDLERS.lifts("cpop cpopw", kind="count_ones")
def _count(b: Builder, out: str, x: Operand, kind: str) -> None:
    b.op(kind, 32 if b.mnemonic.endswith("w") else b.width, x, out=out or "")


@HANDLERS.lifts("min minu max maxu")
def _extreme(b: Builder, out: str, x: Operand, y: Operand) -> None:
    b.put(out, "select", *_choice(b, b.mnemonic, b.width, x, y))


def _choice(b: Builder, name: str, width: int, x: Operand, y: Operand) -> tuple[Operand, Operand, Operand]:
    is_less = b.op("less" if name.endswith("u") else "less_signed", width, x, y)
    return (is_less, x, y) if name.startswith("min") else (is_less, y, x)


@HANDLERS.lifts("czero.eqz czero.nez")
def _zero_if(b: Builder, out: str, x: Operand, tested: Operand) -> None:
    b.put(out, "select", b.op("equal", b.width, tested, 0), *((0, x) if b.mnemonic.endswith("eqz") else (x, 0)))


@HANDLERS.lifts("sext.b sext.h")
def _extend(b: Builder, out: str, x: Operand) -> None:
    b.put(out, "sign_extend", x, _SIZES[b.mnemonic[-1]])


@HANDLERS.lifts("pack packh packw")
def _pack(b: Builder, out: str, x: Operand, y: Operand) -> None:
    half = {"pack": b.width // 2, "packh": 8, "packw": 16}[b.mnemonic]
    low = b.op("copy", half, x)
    both = b.op("insert", 2 * half, low, y, half, half) if y else low
    b.put(out, "copy", both, width=32 if b.mnemonic == "packw" else 0)


@HANDLERS.lifts("rev8")
def _reverse_bytes(b: Builder, out: str, x: Operand) -> None:
    b.put(out, "shuffle", x, int.from_bytes(range(b.width // 8), "big"))


@HANDLERS.lifts("orc.b")
def _or_combine(b: Builder, out: str, x: Operand) -> None:
    """A byte that is 0 compares as 1, and one less than that is 0."""
    each = ones(b.width) // 255
    b.op("sub", b.width, b.op("equal", b.width, x, 0, lane=8), each, out=out or "", lane=8)


@HANDLERS.lifts("brev8", stages=((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F)))
@HANDLERS.lifts("zip", stages=((8, 0x0000FF00), (4, 0x00F000F0), (2, 0x0C0C0C0C), (1, 0x22222222)))
@HANDLERS.lifts("unzip", stages=((1, 0x22222222), (2, 0x0C0C0C0C), (4, 0x00F000F0), (8, 0x0000FF00)))
def _permute(b: Builder, out: str, x: Operand, stages: tuple[tuple[int, int], ...]) -> None:
    for distance, lower in stages:
        x = b.swap_bits(b.width, x, distance, lower * (ones(b.width) // ones(32)))
    b.put(out, "copy", x)


@HANDLERS.lifts("lb lh lw ld lbu lhu lwu")
def _load(b: Builder, out: str, offset: int, base: Operand) -> None:
    size, address = _SIZES[b.mnemonic[1]], b.address(offset, base)
    if b.mnemonic.endswith("u"):
        b.op("load", size, address, out=out or "")
    else:
        b.put(out, "load", address, width=size)


@HANDLERS.lifts("sb sh sw sd")
def _store(b: Builder, source: Operand, offset: int, base: Operand) -> None:
    b.effect("store", _SIZES[b.mnemonic[1]], b.address(offset, base), source)


@HANDLERS.lifts("lr.w lr.d")
def _load_reserved(b: Builder, out: str, offset: int, base: Operand) -> None:
    b.put(out, "load", base, width=_SIZES[b.mnemonic[-1]])


@HANDLERS.lifts("sc.w sc.d")
def _store_conditional(b: Builder, out: str, source: Operand, offset: int, base: Operand) -> None:
    """It may fail at any time, and then memory keeps what it held."""
    size, failed = _SIZES[b.mnemonic[-1]], b.op("unknown", 1, EXCLUSIVE)
    b.effect("store", size, base, b.op("select", size, failed, b.op("load", size, base), source))
    b.put(out, "copy", failed)


@HANDLERS.lifts("amoadd.w amoswap.w amoxor.w amoor.w amoand.w amomin.w amomax.w amominu.w amomaxu.w")
@HANDLERS.lifts("amoadd.d amoswap.d amoxor.d amoor.d amoand.d amomin.d amomax.d amominu.d amomaxu.d")
def _atomic(b: Builder, out: str, source: Operand, offset: int, base: Operand) -> None:
    kind, size = b.mnemonic[3:-2], _SIZES[b.mnemonic[-1]]
    old = b.op("load", size, base)
    if kind.startswith("m"):
        source = b.op("select", size, *_choice(b, kind, size, old, source))
    elif kind != "swap":
        source = b.op(kind, size, old, source)
    b.effect("store", size, base, source)
    b.put(out, "copy", old, width=size)


@HANDLERS.lifts(" ".join(_BRANCHES))
def _branch(b: Builder, x: Operand, y: Operand, target: int) -> None:
    holds = b.op(_BRANCHES[b.mnemonic], b.width, x, y)
    b.flow, b.target, b.condition = "branch", target, b.negate(holds) if b.mnemonic[1] in "ng" else holds


@HANDLERS.lifts("j")
@HANDLERS.lifts("call", link="ra")
@HANDLERS.lifts("tail", scratch="T1")
def _go(b: Builder, target: Operand, link: Operand = 0, scratch: Operand = 0) -> None:
    """`scratch` is left with a part of the target's address, which depends on where the code lies."""
    b.flow, b.target = flow(b.instruction)[0], target
    if scratch:
        b.op("unknown", b.width, out=str(scratch))
    if link:
        b.image_address(out=str(link))


@HANDLERS.lifts("jal")
def _jump_and_link(b: Builder, link: Operand, target: int) -> None:
    _go(b, target, link)


@HANDLERS.lifts("jump")
def _far_jump(b: Builder, link: Operand, scratch: str, target: int) -> None:
    _go(b, target, link, scratch)


@HANDLERS.lifts("jalr ret")
def _jump_through(b: Builder, link: Operand = 0, offset: int = 0, base: Operand = "ra") -> None:
    """The processor would clear the lowest bit. Here an odd address holds no instruction, which is a doubt."""
    is_plain = base and base != link and not offset
    _go(b, base if is_plain else b.op("add", b.width, base, offset), link)


@HANDLERS.lifts("ebreak unimp")
def _trap(b: Builder) -> None:
    b.flow = "trap"


HANDLERS.lifts("ecall")(refuse_system_call)
