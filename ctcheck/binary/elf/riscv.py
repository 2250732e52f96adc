"""The relocations of RISC-V. Code is left as the assembler wrote it: a linker may shorten it, but keeps its meaning."""

from collections import defaultdict
from collections.abc import Iterator

from ctcheck.binary.elf.relocations import UNKNOWN, Relocation, RelocationTypes
from ctcheck.binary.files import leb128
from ctcheck.binary.relocations import Field, Referent, Rule, integer, scattered
from ctcheck.binary.space import PAGE
from ctcheck.binary.symbols import SymbolTable

_ALIGN, _RELAX, _RELATIVE_32, _SET_ULEB, _SUB_ULEB = 43, 51, 57, 60, 61
_UPPER_PARTS: dict[int, Referent] = {20: "got", 23: "symbol"}  # GOT_HI20 and PCREL_HI20
_LOWER_PARTS = (24, 25)  # PCREL_LO12_I and PCREL_LO12_S, which name the place of their upper part
_FROM_GOT = 1 << 8  # added to the type of a lower part whose upper part leads to the offset table
_CASE = 1 << 9  # an entry of a jump table, in 64-bit code that lies in the lowest 2 GiB
# A difference is an ADD or a SET, and then a SUB. Each maps to the type that sets a field of its size.
_MINUENDS = {33: 54, 34: 55, 35: 56, 36: 2, 53: 53, 54: 54, 55: 55, 56: 56}
_SUBTRAHENDS = (37, 38, 39, 40, 52)


def _upper_part(value: int) -> int:
    """The lower part is signed, so this one is rounded."""
    return value + 0x800 & -0x1000


def _encode_upper(value: int, instruction: int) -> int | None:
    return instruction & 0xFFF | _upper_part(value) % (1 << 32) if -(1 << 31) <= _upper_part(value) < 1 << 31 else None


def _encode_call(value: int, pair: int) -> int | None:
    first = _encode_upper(value, pair & 0xFFFFFFFF)
    return first and first | (pair >> 32 & 0xFFFFF | (value & 0xFFF) << 20) << 32


_UPPER, _CALL = Field(4, _encode_upper), Field(8, _encode_call)
_LOWER = {24: scattered(4, 0, (20, 12, 0)), 25: scattered(4, 0, (7, 5, 0), (25, 7, 5))}
_SHORT_JUMP = (3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)
_RULES = {
    0: Rule("nothing", "zero", integer(1)._replace(size=0)),
    1: Rule("symbol", "zero", integer(4)),
    _CASE: Rule("label", "zero", integer(4)),
    2: Rule("symbol", "zero", integer(8)),
    16: Rule("branch", "place", scattered(4, 13, (8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12))),  # BRANCH
    17: Rule("branch", "place", scattered(4, 21, (21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20))),  # JAL
    18: Rule("branch", "place", _CALL),  # CALL
    19: Rule("branch", "place", _CALL),  # CALL_PLT
    **{kind: Rule(referent, "place", _UPPER) for kind, referent in _UPPER_PARTS.items()},
    **{kind: Rule("symbol", "place", field) for kind, field in _LOWER.items()},
    **{kind + _FROM_GOT: Rule("got", "place", field) for kind, field in _LOWER.items()},
    26: Rule("symbol", "zero", _UPPER._replace(made=_upper_part)),  # HI20
    27: Rule("symbol", "zero", _LOWER[24]),  # LO12_I
    28: Rule("symbol", "zero", _LOWER[25]),  # LO12_S
    44: Rule("branch", "place", scattered(2, 9, (3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8))),  # RVC_BRANCH
    45: Rule("branch", "place", scattered(2, 12, *_SHORT_JUMP)),  # RVC_JUMP
    53: Rule("symbol", "zero", scattered(1, 0, (0, 6, 0))),  # SET6
    54: Rule("symbol", "zero", integer(1)),  # SET8
    55: Rule("symbol", "zero", integer(2)),  # SET16
    56: Rule("symbol", "zero", integer(4)),  # SET32
    _RELATIVE_32: Rule("symbol", "place", integer(4, signed=True)),
    59: Rule("symbol", "place", integer(4, signed=True)),  # PLT32
}


def _combined(listed: list[Relocation], symbols: SymbolTable, section: int, content: bytes) -> Iterator[Relocation]:
    by_offset = defaultdict[int, list[Relocation]](list)
    for each in listed:
        if each.type not in (_ALIGN, _RELAX):
            by_offset[each.offset].append(each)
    for offset, (first, *others) in by_offset.items():
        if len(others) == 1:
            yield from _difference(first, others[0], symbols, section, content[offset : offset + 16])
        elif others:
            yield first._replace(type=UNKNOWN)
        elif first.type in _LOWER_PARTS:
            label = symbols[first.symbol]
            uppers = by_offset.get(label.value, ()) if label.section == section and not first.addend else ()
            if len(uppers) == 1 and (upper := uppers[0]).type in _UPPER_PARTS:
                kind = first.type + _FROM_GOT * (_UPPER_PARTS[upper.type] == "got")
                yield Relocation(offset, kind, upper.symbol, (upper.addend or 0) + offset - upper.offset)
            else:
                yield first._replace(type=UNKNOWN)
        elif first.type == 1 and symbols.file.word_bytes == 8 and symbols.name(symbols[first.symbol]).startswith(b".L"):
            yield first._replace(type=_CASE)
        else:
            yield first


def _difference(
    first: Relocation, second: Relocation, symbols: SymbolTable, section: int, stored: bytes
) -> Iterator[Relocation]:
    """It is known if what it counts from lies with the field, or with what it leads to."""
    target, origin = symbols[first.symbol], symbols[second.symbol]
    addend = (first.addend or 0) - (second.addend or 0) - origin.value
    is_inside = target.section == origin.section > 0
    if (
        (first.type, second.type) == (_SET_ULEB, _SUB_ULEB)
        and is_inside
        and leb128(iter(stored)) == target.value + addend
    ):
        return  # the assembler has filled it in
    kind = _MINUENDS.get(first.type, UNKNOWN) if second.type in _SUBTRAHENDS else UNKNOWN
    if kind != UNKNOWN and kind != first.type:  # it adds to the field
        addend += int.from_bytes(stored[: _RULES[kind].field.size], "little", signed=True)
    if is_inside:
        yield Relocation(first.offset, kind, 0, target.value + addend)
    else:
        is_relative = origin.section == section and kind == 56
        yield Relocation(first.offset, _RELATIVE_32 if is_relative else UNKNOWN, first.symbol, addend + first.offset)


TYPES = RelocationTypes(
    rules=_RULES,
    dynamic={0: "nothing", 2: "symbol", 3: "relative", 4: "copy", 5: "slot", 58: "irelative"},
    relative=3,
    addend_in_slot=False,
    thread_block=lambda size, alignment: PAGE,  # no code that reaches it is followed
    combined=_combined,
    global_pointer=b"__global_pointer$",
)
