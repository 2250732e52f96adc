"""Bytes to text. Capstone 5 lacks the extensions for bit manipulation, so the encodings are listed here.

A compressed instruction is given as the one that it stands for. `auipc` and the `jalr` that completes it are one.
"""

from collections.abc import Iterator

from ctcheck.isa.ir import Decoded
from ctcheck.isa.operations import mask, signed

NAMES = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{n}" for n in range(8)),
    *(f"s{n}" for n in range(2, 12)),
    *(f"t{n}" for n in range(3, 7)),
)
# By the name in the text. In operations, `t0` and those after it are temporaries.
REGISTERS_BY_NAME = {name: name.upper() if name[0] == "t" and name != "tp" else name for name in NAMES[1:]}
UNKNOWN = ".insn"
LOAD, IMMEDIATE, AUIPC, IMMEDIATE_32, STORE, ATOMIC, REGISTERS, LUI, REGISTERS_32 = 3, 19, 23, 27, 35, 47, 51, 55, 59
BRANCH, JALR, JAL = 99, 103, 111

Text = tuple[str, str]


def _by_function(names: str) -> dict[int, str]:
    return {number: name for number, name in enumerate(names.split()) if name != "-"}


# By the opcode and the top seven bits, and then by bits 12 to 14.
_ON_REGISTERS = {
    (REGISTERS, 0x00): _by_function("add sll slt sltu xor srl or and"),
    (REGISTERS, 0x01): _by_function("mul mulh mulhsu mulhu div divu rem remu"),
    (REGISTERS, 0x04): _by_function("- - - - pack - - packh"),
    (REGISTERS, 0x05): _by_function("- - - - min minu max maxu"),
    (REGISTERS, 0x07): _by_function("- - - - - czero.eqz - czero.nez"),
    (REGISTERS, 0x10): _by_function("- - sh1add - sh2add - sh3add"),
    (REGISTERS, 0x20): _by_function("sub - - - xnor sra orn andn"),
    (REGISTERS, 0x30): _by_function("- rol - - - ror"),
    (REGISTERS_32, 0x00): _by_function("addw sllw - - - srlw"),
    (REGISTERS_32, 0x01): _by_function("mulw - - - divw divuw remw remuw"),
    (REGISTERS_32, 0x04): _by_function("add.uw - - - packw"),
    (REGISTERS_32, 0x10): _by_function("- - sh1add.uw - sh2add.uw - sh3add.uw"),
    (REGISTERS_32, 0x20): _by_function("subw - - - - sraw"),
    (REGISTERS_32, 0x30): _by_function("- rolw - - - rorw"),
}
# By the opcode, bits 12 to 14, and the top twelve bits without the count.
_SHIFTS = {
    (IMMEDIATE, 1, 0x000): "slli", (IMMEDIATE, 5, 0x000): "srli", (IMMEDIATE, 5, 0x400): "srai",
    (IMMEDIATE, 5, 0x600): "rori", (IMMEDIATE_32, 1, 0x000): "slliw", (IMMEDIATE_32, 5, 0x000): "srliw",
    (IMMEDIATE_32, 5, 0x400): "sraiw", (IMMEDIATE_32, 5, 0x600): "roriw",
}  # fmt: skip
_UNARY = {
    (IMMEDIATE, 1, 0x600): "clz", (IMMEDIATE, 1, 0x601): "ctz", (IMMEDIATE, 1, 0x602): "cpop",
    (IMMEDIATE, 1, 0x604): "sext.b", (IMMEDIATE, 1, 0x605): "sext.h", (IMMEDIATE, 5, 0x287): "orc.b",
    (IMMEDIATE, 5, 0x687): "brev8", (IMMEDIATE_32, 1, 0x600): "clzw", (IMMEDIATE_32, 1, 0x601): "ctzw",
    (IMMEDIATE_32, 1, 0x602): "cpopw",
}  # fmt: skip
_UNARY_BY_WIDTH = {
    32: {(IMMEDIATE, 5, 0x698): "rev8", (IMMEDIATE, 1, 0x08F): "zip", (IMMEDIATE, 5, 0x08F): "unzip"},
    64: {(IMMEDIATE, 5, 0x6B8): "rev8"},
}
_WITH_CONSTANT = {IMMEDIATE: _by_function("addi - slti sltiu xori - ori andi"), IMMEDIATE_32: {0: "addiw"}}
_LOADS = {32: _by_function("lb lh lw - lbu lhu"), 64: _by_function("lb lh lw ld lbu lhu lwu")}
_STORES = {32: _by_function("sb sh sw"), 64: _by_function("sb sh sw sd")}
_BRANCHES = _by_function("beq bne - - blt bge bltu bgeu")
_ATOMICS = {
    0: "amoadd", 1: "amoswap", 2: "lr", 3: "sc", 4: "amoxor", 8: "amoor", 12: "amoand", 16: "amomin", 20: "amomax",
    24: "amominu", 28: "amomaxu",
}  # fmt: skip
_WHOLE = {0x00000073: "ecall", 0x00100073: "ebreak", 0xC0001073: "unimp"}


def gathered(word: int, *fields: tuple[int, int, int]) -> int:
    """A constant that is scattered over an instruction. Each field is its position, its width and its place."""
    return sum((word >> position & mask(width)) << place for position, width, place in fields)


def jump_distance(word: int) -> int:
    return signed(gathered(word, (21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)), 21)


def branch_distance(word: int) -> int:
    return signed(gathered(word, (8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)), 13)


def short_jump_distance(half: int) -> int:
    fields = (3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)
    return signed(gathered(half, *fields), 12)


def short_branch_distance(half: int) -> int:
    return signed(gathered(half, (3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)), 9)


def upper(word: int) -> int:
    return signed(word & 0xFFFFF000, 32)


def completes(first: int, second: int) -> bool:
    """Whether `second` jumps to an offset from the address that the `auipc` before it has made."""
    return second & 0x707F == JALR and second >> 15 & 31 == first >> 7 & 31 != 0


def decode(code: bytes, address: int, width: int) -> Iterator[Decoded]:
    """What is not listed is `.insn`, with the register that a store would count from."""
    at = 0
    while at + 2 <= len(code) and not address & 1:
        word, second = (int.from_bytes(code[start : start + 4], "little") for start in (at, at + 4))
        size, place = 4 if word & 3 == 3 else 2, address + at
        if word & 0x1F == 0x1F or at + size > len(code) or (word & 0x7F == AUIPC and at and at + 8 > len(code)):
            return
        if word & 0x7F == AUIPC and at + 8 <= len(code) and completes(word, second):
            size, target = 8, place + upper(word) + signed(second >> 20, 12) & mask(width)
            text: Text | None = _far_jump(NAMES[second >> 7 & 31], NAMES[word >> 7 & 31], target)
        else:
            text = _full(word, place, width) if size == 4 else _compressed(word & 0xFFFF, place, width)
        base = NAMES[word >> 15 & 31] if size == 4 else "sp" if word & 2 else NAMES[8 + (word >> 7 & 7)]
        base = REGISTERS_BY_NAME.get(base, base)
        yield Decoded(place, size, *text or (UNKNOWN, f"{word & mask(8 * size):#x} [{base}]"))
        at += size


def _far_jump(link: str, scratch: str, target: int) -> Text:
    usual = {("ra", "ra"): "call", ("zero", "t1"): "tail"}.get((link, scratch))
    return (usual, f"{target:#x}") if usual else ("jump", f"{link}, {scratch}, {target:#x}")


def _jump(link: str, target: int) -> Text:
    return ("j", f"{target:#x}") if link == "zero" else ("jal", f"{link}, {target:#x}")


def _jump_through(link: str, offset: int, base: str) -> Text:
    return ("ret", "") if (link, offset, base) == ("zero", 0, "ra") else ("jalr", f"{link}, {offset}({base})")


def _add_constant(out: str, source: str, constant: int) -> Text:
    if source == "zero":
        return ("nop", "") if out == "zero" else ("li", f"{out}, {constant}")
    return "addi", f"{out}, {source}, {constant}"


def _full(word: int, place: int, width: int) -> Text | None:
    opcode, function, top = word & 0x7F, word >> 12 & 7, word >> 20
    out, first, second = (NAMES[word >> at & 31] for at in (7, 15, 20))
    if word in _WHOLE:
        return _WHOLE[word], ""
    if opcode in (IMMEDIATE_32, REGISTERS_32) and width == 32:
        return None
    if name := _ON_REGISTERS.get((opcode, word >> 25), {}).get(function):
        return name, f"{out}, {first}, {second}"
    if opcode in _WITH_CONSTANT:
        return _with_constant(opcode, function, top, out, first, width)
    if opcode == LOAD and function in _LOADS[width]:
        return _LOADS[width][function], f"{out}, {signed(top, 12)}({first})"
    if opcode == STORE and function in _STORES[width]:
        return _STORES[width][function], f"{second}, {signed(gathered(word, (7, 5, 0), (25, 7, 5)), 12)}({first})"
    if opcode == BRANCH and function in _BRANCHES:
        return _BRANCHES[function], f"{first}, {second}, {place + branch_distance(word) & mask(width):#x}"
    if opcode in (LUI, AUIPC):
        return ("lui", f"{out}, {word >> 12:#x}") if opcode == LUI else ("auipc", f"{out}, {word >> 12}")
    if opcode == JAL:
        return _jump(out, place + jump_distance(word) & mask(width))
    if (opcode, function) == (JALR, 0):
        return _jump_through(out, signed(top, 12), first)
    if opcode == ATOMIC and function in _STORES[width] and function >= 2 and (name := _ATOMICS.get(word >> 27)):
        name += ".w" if function == 2 else ".d"
        if name.startswith("lr"):
            return (name, f"{out}, 0({first})") if second == "zero" else None
        return name, f"{out}, {second}, 0({first})"
    return ("fence", "") if (opcode, function) == (15, 0) else None


def _with_constant(opcode: int, function: int, top: int, out: str, source: str, width: int) -> Text | None:
    if name := _WITH_CONSTANT[opcode].get(function):
        constant = signed(top, 12)
        return _add_constant(out, source, constant) if name == "addi" else (name, f"{out}, {source}, {constant}")
    if name := _UNARY.get((opcode, function, top)) or _UNARY_BY_WIDTH[width].get((opcode, function, top)):
        return name, f"{out}, {source}"
    if (opcode, function, top >> 6) == (IMMEDIATE_32, 1, 2):
        return "slli.uw", f"{out}, {source}, {top & 63}"
    count = top % (width if opcode == IMMEDIATE else 32)
    name = _SHIFTS.get((opcode, function, top - count))
    return (name, f"{out}, {source}, {count}") if name else None


def _compressed(half: int, place: int, width: int) -> Text | None:
    if not half:
        return "unimp", ""
    return (_quadrant_0, _quadrant_1, _quadrant_2)[half & 3](half, place, width)


def _quadrant_0(half: int, place: int, width: int) -> Text | None:
    function, base, other = half >> 13, NAMES[8 + (half >> 7 & 7)], NAMES[8 + (half >> 2 & 7)]
    if function == 0:
        offset = gathered(half, (6, 1, 2), (5, 1, 3), (11, 2, 4), (7, 4, 6))
        return ("addi", f"{other}, sp, {offset}") if offset else None
    if function in (2, 6):
        return "lw" if function == 2 else "sw", f"{other}, {gathered(half, (6, 1, 2), (10, 3, 3), (5, 1, 6))}({base})"
    if function in (3, 7) and width == 64:
        return "ld" if function == 3 else "sd", f"{other}, {gathered(half, (10, 3, 3), (5, 2, 6))}({base})"
    return None


def _quadrant_1(half: int, place: int, width: int) -> Text | None:
    function, out, short = half >> 13, NAMES[half >> 7 & 31], NAMES[8 + (half >> 7 & 7)]
    constant = signed(gathered(half, (2, 5, 0), (12, 1, 5)), 6)
    if function in (0, 2):
        return _add_constant(out, "zero" if function else out, constant)
    if function == 5 or (function, width) == (1, 32):
        return _jump("zero" if function == 5 else "ra", place + short_jump_distance(half) & mask(width))
    if function == 1:
        return ("addiw", f"{out}, {out}, {constant}") if out != "zero" else None
    if function == 3 and out == "sp":
        step = signed(gathered(half, (6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)), 10)
        return ("addi", f"sp, sp, {step}") if step else None
    if function == 3:
        return ("lui", f"{out}, {constant & 0xFFFFF:#x}") if constant else None
    if function >= 6:
        target = place + short_branch_distance(half) & mask(width)
        return "beq" if function == 6 else "bne", f"{short}, zero, {target:#x}"
    if (kind := half >> 10 & 3) == 2:
        return "andi", f"{short}, {short}, {constant}"
    if kind < 2:
        return ("srai" if kind else "srli", f"{short}, {short}, {constant & 63}") if constant & 63 < width else None
    names, number = "sub xor or and" + " subw addw" * (width == 64), gathered(half, (5, 2, 0), (12, 1, 2))
    name = _by_function(names).get(number)
    return (name, f"{short}, {short}, {NAMES[8 + (half >> 2 & 7)]}") if name else None


def _quadrant_2(half: int, place: int, width: int) -> Text | None:
    function, out, source, is_high = half >> 13, NAMES[half >> 7 & 31], NAMES[half >> 2 & 31], half >> 12 & 1
    if function == 0:
        count = gathered(half, (2, 5, 0), (12, 1, 5))
        return ("slli", f"{out}, {out}, {count}") if count < width else None
    if function == 4 and source != "zero":
        return ("add", f"{out}, {out}, {source}") if is_high else ("mv", f"{out}, {source}")
    if function == 4:
        return (
            _jump_through("ra" if is_high else "zero", 0, out) if out != "zero" else ("ebreak", "") if is_high else None
        )
    if function == 2 and out != "zero":
        return "lw", f"{out}, {gathered(half, (4, 3, 2), (12, 1, 5), (2, 2, 6))}(sp)"
    if function == 6:
        return "sw", f"{source}, {gathered(half, (9, 4, 2), (7, 2, 6))}(sp)"
    if (function, width) == (3, 64) and out != "zero":
        return "ld", f"{out}, {gathered(half, (5, 2, 3), (12, 1, 5), (2, 3, 6))}(sp)"
    if (function, width) == (7, 64):
        return "sd", f"{source}, {gathered(half, (10, 3, 3), (7, 3, 6))}(sp)"
    return None
