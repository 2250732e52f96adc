"""The relocations of Thumb code. An addend is the field's own content."""

from collections.abc import Callable, Iterator

from ctcheck.binary.elf.relocations import UNKNOWN, Relocation, RelocationTypes
from ctcheck.binary.relocations import Field, Rule, integer, scattered
from ctcheck.binary.space import PAGE
from ctcheck.binary.symbols import SymbolTable

Parts = tuple[tuple[int, int, int], ...]

# An instruction's first halfword is the low half of its field.
_CONSTANT: Parts = (16, 8, 0), (28, 3, 8), (10, 1, 11), (0, 4, 12)
_CONDITIONAL: Parts = (16, 11, 1), (0, 6, 12), (29, 1, 18), (27, 1, 19), (10, 1, 20)
_LONG: Parts = (16, 11, 1), (0, 10, 12), (27, 1, 22), (29, 1, 23), (10, 1, 24)
_SHORT: Parts = ((0, 11, 1),)
_SHORT_CONDITIONAL: Parts = ((0, 8, 1),)


def _flipped(instruction: int) -> int:
    """A long branch stores two bits of a positive distance inverted."""
    return instruction if instruction >> 10 & 1 else instruction ^ (1 << 27 | 1 << 29)


def _encode_long(value: int, instruction: int) -> int | None:
    encoded = scattered(4, 25, *_LONG).encode(value, instruction)
    return encoded and _flipped(encoded)


def _read(parts: Parts) -> Callable[[int], int]:
    top = 1 << max(count + place for _, count, place in parts) - 1
    return lambda field: (sum((field >> at) % (1 << count) << place for at, count, place in parts) ^ top) - top


_LOW_HALF, _WORD = scattered(4, 0, *_CONSTANT), _read(((0, 32, 0),))
_HIGH_HALF = Field(
    4, lambda value, instruction: _LOW_HALF.encode(value >> 16, instruction), lambda value: value & -0x10000
)
_BRANCH = Rule("branch", "place", Field(4, _encode_long)), lambda field: _read(_LONG)(_flipped(field))
_TYPES: dict[int, tuple[Rule, Callable[[int], int]]] = {
    0: (Rule("nothing", "zero", integer(1)._replace(size=0)), int),
    2: (Rule("symbol", "zero", integer(4)), _WORD),  # ABS32
    3: (Rule("symbol", "place", integer(4)), _WORD),  # REL32
    10: _BRANCH,  # THM_CALL
    30: _BRANCH,  # THM_JUMP24
    38: (Rule("symbol", "zero", integer(4)), _WORD),  # TARGET1
    47: (Rule("symbol", "zero", _LOW_HALF), _read(_CONSTANT)),  # THM_MOVW_ABS_NC
    48: (Rule("symbol", "zero", _HIGH_HALF), _read(_CONSTANT)),  # THM_MOVT_ABS
    51: (Rule("branch", "place", scattered(4, 21, *_CONDITIONAL)), _read(_CONDITIONAL)),  # THM_JUMP19
    102: (Rule("branch", "place", scattered(2, 12, *_SHORT)), _read(_SHORT)),  # THM_JUMP11
    103: (Rule("branch", "place", scattered(2, 9, *_SHORT_CONDITIONAL)), _read(_SHORT_CONDITIONAL)),  # THM_JUMP8
}


def _with_addends(listed: list[Relocation], symbols: SymbolTable, section: int, content: bytes) -> Iterator[Relocation]:
    for each in listed:
        if each.type in _TYPES:
            rule, read = _TYPES[each.type]
            field = int.from_bytes(content[each.offset : each.offset + rule.field.size], "little")
            yield each._replace(addend=read(field))
        else:
            yield each._replace(type=UNKNOWN)


TYPES = RelocationTypes(
    rules={kind: rule for kind, (rule, _) in _TYPES.items()},
    dynamic={},
    relative=UNKNOWN,
    addend_in_slot=False,
    thread_block=lambda size, alignment: PAGE,
    combined=_with_addends,
    has_addends_in_place=True,
    code_mark=1,
)
