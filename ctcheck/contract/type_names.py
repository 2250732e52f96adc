"""The types that a contract can name: short ones such as `u32`, and those of C."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal["integer", "pointer", "float", "vector"]


class Type(NamedTuple):
    """Some sizes depend on the platform. `maximum` is set for a type that bounds the register that holds it."""

    kind: Kind
    size: int | Literal["word", "long", "int"]
    maximum: int | None = None


BYTE = Type("integer", 1, 0xFF)
CHAR = Type("integer", 1)  # it is signed on some platforms only, and only its identity tells it from `i8`
INTEGER, POINTER = Type("integer", "word"), Type("pointer", "word")
FLOAT, DOUBLE = Type("float", 4), Type("float", 8)

QUALIFIERS = ("const", "volatile", "restrict", "__restrict", "__restrict__", "register", "static")
_BY_NAME = {
    **dict.fromkeys(("size_t", "ssize_t", "intptr_t", "uintptr_t", "ptrdiff_t", "usize", "isize", "uintptr"), INTEGER),
    **dict.fromkeys(("bool", "_bool"), Type("integer", 1, 1)),
    **dict.fromkeys(("byte", "void"), BYTE),
    "char": CHAR,
    **dict.fromkeys(("float", "f32", "float32"), FLOAT),
    **dict.fromkeys(("double", "f64", "float64"), DOUBLE),
}
_C_INTEGERS: dict[str, int | Literal["long", "int"]] = {
    "char": 1,
    "short": 2,
    "": "int",
    "long": "long",
    "long long": 8,
    "__int128": 16,
}


def type_named(words: Sequence[str]) -> Type | None:
    words = [word.lower() for word in words]
    name = " ".join(words)
    if name in _BY_NAME:
        return _BY_NAME[name]
    if match := re.fullmatch(r"(?:__)?(u|i|u?int)(8|16|32|64|128)(?:_t)?", name):
        return integer_type(int(match[2]) // 8, is_unsigned=match[1][0] == "u")
    if match := re.fullmatch(r"(?:v|__m)(64|128|256|512)[id]?", name):
        return Type("vector", int(match[1]) // 8)
    if match := re.fullmatch(r"(?:u?int|float|poly)(\d\d?)x(\d\d?)_t", name):
        bits = int(match[1]) * int(match[2])
        return Type("vector", bits // 8) if bits in (64, 128) else None
    size = _C_INTEGERS.get(" ".join(word for word in words if word not in ("signed", "unsigned", "int")))
    return integer_type(size, "unsigned" in words) if size and words else None


def integer_type(size: int | Literal["long", "int"], is_unsigned: bool) -> Type:
    """The caller extends a short value to 32 bits, and may leave anything above those."""
    return Type("integer", size, {1: 0xFF, 2: 0xFFFF}.get(size) if is_unsigned and isinstance(size, int) else None)
