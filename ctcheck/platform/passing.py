"""Where each calling convention puts a value of a given shape.

The rules are those of the System V ABI for x86-64, AAPCS64 with Apple's and Microsoft's changes, Microsoft's x64
convention, the RISC-V psABI, AAPCS32, and Go's internal ABI.
"""

from typing import NamedTuple

from ctcheck.contract.shapes import Field, Shape, aligned, simple_shape
from ctcheck.isa.ir import Convention

Slot = str | int  # a register, or the bytes at that offset from the stack pointer on entry
UNSEEN = ""  # a register for floats that no supported instruction can read

_FLOATING = ("float", "vector")
_FLOAT_REGISTERS = 8  # of RISC-V


class Piece(NamedTuple):
    """`size` bytes of a value, from `start` on."""

    slot: Slot
    start: int
    size: int


class Place(NamedTuple):
    """If it is `by_reference`, the one piece is a pointer to a copy of the value."""

    pieces: tuple[Piece, ...]
    by_reference: bool = False


class UnknownPlaceError(Exception):
    """Its text completes "an argument that ..."."""


class Passing:
    """Gives places to the arguments of one call, in order. `end` is the offset after those on the stack."""

    def __init__(self, convention: Convention, word: int, float_bytes: int = 0, is_variadic: bool = False) -> None:
        self.convention, self.word, self.float_bytes, self.is_variadic = convention, word, float_bytes, is_variadic
        self.integers = self.floats = 0  # how many registers of each kind are taken
        self.end = convention.stack_arguments

    def place(self, shape: Shape, is_named: bool = True) -> Place:
        """One that is not named stands for the `...` of a variadic function."""
        if not is_named and (
            shape.kind in (None, "vector") or shape.size > 8 or (shape.kind, shape.size) == ("float", 4)
        ):
            raise UnknownPlaceError("follows `...` and is no integer, pointer or double")
        return self._place(shape, is_named)

    def _place(self, shape: Shape, is_named: bool) -> Place:
        raise NotImplementedError

    def returns_in_memory(self, shape: Shape) -> bool:
        """Of a structure."""
        return shape.size > 2 * self.word

    @property
    def integers_left(self) -> int:
        return len(self.convention.arguments) - self.integers

    def words_in(self, shape: Shape) -> int:
        return -(-shape.size // self.word)

    def in_integer(self, start: int, size: int) -> Piece:
        self.integers += 1
        return Piece(self.convention.arguments[self.integers - 1], start, size)

    def in_vector(self, start: int, size: int) -> Piece:
        self.floats += 1
        return Piece(self.convention.vector_arguments[self.floats - 1], start, size)

    def on_stack(self, shape: Shape, start: int = 0, is_packed: bool = False) -> Piece:
        """The bytes from `start` on. Unless it `is_packed`, it takes whole words."""
        if shape.alignment > 16:
            raise UnknownPlaceError("needs more alignment than the stack is known to have")
        unit, first = 1 if is_packed else self.word, self.convention.stack_arguments
        offset = first + aligned(self.end - first, max(unit, 1 if start else shape.alignment))
        self.end = offset + aligned(shape.size - start, unit)
        return Piece(offset, start, shape.size - start)

    def in_words(self, shape: Shape) -> Place:
        """In as many integer registers as are left, and the rest on the stack."""
        starts = range(0, shape.size, self.word)[: self.integers_left]
        pieces = [self.in_integer(start, min(self.word, shape.size - start)) for start in starts]
        done = len(pieces) * self.word
        return Place((*pieces, self.on_stack(shape, done)) if done < shape.size else tuple(pieces))

    def by_reference(self) -> Place:
        return self._place(simple_shape(self.word, "pointer"), True)._replace(by_reference=True)

    def refuse_unusual(self, shape: Shape) -> None:
        if any(field.kind == "vector" or field.size > 2 * self.word for field in shape.fields):
            raise UnknownPlaceError("has a type for which this platform has no usual place")


def _homogeneous(shape: Shape) -> list[Field]:
    """Its elements, if they are up to four floats or short vectors of one size, with nothing else."""
    elements = shape.elements(4)
    kinds = {(each.kind, each.size) for each in elements}
    is_one_kind = len(kinds) == 1 and elements[0].kind in _FLOATING and elements[0].size <= 16
    return elements if is_one_kind and len(elements) * elements[0].size == shape.size else []


class _SystemV(Passing):
    def _place(self, shape: Shape, is_named: bool) -> Place:
        if any((field.kind, field.size) == ("vector", 8) for field in shape.fields):
            raise UnknownPlaceError("holds a vector of 64 bits, which compilers pass in different ways")
        if self.is_variadic and shape.alignment > 16:
            raise UnknownPlaceError("is a wide vector, which compilers pass to a variadic function in different ways")
        if self._is_one_vector(shape):
            parts = [(0, shape.size, True)]
        else:
            parts = [
                (start, min(8, shape.size - start), self._is_floating(shape, start))
                for start in range(0, shape.size if shape.size <= 16 else 0, 8)
            ]
        floats = sum(is_floating for _, _, is_floating in parts)
        has_room = len(parts) - floats <= self.integers_left and self.floats + floats <= 8
        if parts and has_room:
            return Place(tuple((self.in_vector if floating else self.in_integer)(*part) for *part, floating in parts))
        if (shape.kind, shape.size) == ("integer", 16):
            raise UnknownPlaceError("has 128 bits and finds too few registers, where compilers differ")
        return Place((self.on_stack(shape),))

    def _is_one_vector(self, shape: Shape) -> bool:
        return [(each.kind, each.size) for each in shape.elements(1)] == [("vector", shape.size)]

    def _is_floating(self, shape: Shape, start: int) -> bool:
        return all(field.kind == "float" for field in shape.fields if field.offset < start + 8 and field.end > start)

    def returns_in_memory(self, shape: Shape) -> bool:
        return shape.size > 16 and not self._is_one_vector(shape)


class _Microsoft(Passing):
    """Each argument has one position, which is the same among both kinds of register."""

    def _place(self, shape: Shape, is_named: bool) -> Place:
        if (shape.kind, shape.size) == ("vector", 8) or (shape.kind == "vector" and shape.size > 16):
            raise UnknownPlaceError("is a vector that compilers for this platform pass in different ways")
        if shape.size not in (1, 2, 4, 8):
            return self.by_reference()
        if shape.kind != "float" or not self.integers_left:
            return self.in_words(shape)
        self.floats = self.integers
        pieces = (self.in_vector(0, shape.size), self.in_integer(0, shape.size))
        return Place(pieces if self.is_variadic else pieces[:1])

    def returns_in_memory(self, shape: Shape) -> bool:
        return shape.size not in (1, 2, 4, 8)


class _Arm64(Passing):
    def _place(self, shape: Shape, is_named: bool) -> Place:
        is_apple = self.convention.packs_arguments
        if not is_named and self.convention.variadics == "stack":
            return Place((self.on_stack(shape),))
        if self.is_variadic and self.convention.variadics == "integers":
            if shape.kind in (None, "vector") or shape.size > 8:
                raise UnknownPlaceError("is more than a number or a pointer, in a variadic function")
            return self.in_words(shape)
        if elements := _homogeneous(shape):
            if self.floats + len(elements) <= 8:
                return Place(tuple(self.in_vector(each.offset, each.size) for each in elements))
            self.floats = 8
            return Place((self.on_stack(shape, is_packed=is_apple),))
        if shape.size > 16:
            return self.by_reference()
        if shape.alignment == 16 and not is_apple:
            self.integers += self.integers % 2
        if self.words_in(shape) <= self.integers_left:
            return self.in_words(shape)
        self.integers = 8
        return Place((self.on_stack(shape, is_packed=is_apple and not shape.is_structure),))

    def returns_in_memory(self, shape: Shape) -> bool:
        return shape.size > 16 and not _homogeneous(shape)


class _RiscV(Passing):
    def _place(self, shape: Shape, is_named: bool) -> Place:
        self.refuse_unusual(shape)
        elements = self._split(shape) if is_named else []
        floats = sum(each.kind == "float" for each in elements)
        if elements and self.floats + floats <= _FLOAT_REGISTERS and len(elements) - floats <= self.integers_left:
            self.floats += floats
            unseen = [Piece(UNSEEN, each.offset, each.size) for each in elements if each.kind == "float"]
            return Place(
                (*(self.in_integer(each.offset, each.size) for each in elements if each.kind != "float"), *unseen)
            )
        if shape.size > 2 * self.word:
            return self.by_reference()
        if not is_named and shape.alignment > self.word:
            self.integers += self.integers % 2
        return self.in_words(shape)

    def _split(self, shape: Shape) -> list[Field]:
        """A float, two floats, or a float and an integer, if each fits a register of its kind."""
        elements, room = shape.elements(2), {"float": self.float_bytes, "integer": self.word}
        fits = all(each.size <= room.get(each.kind, 0) for each in elements)
        return elements if fits and any(each.kind == "float" for each in elements) else []

    def returns_in_memory(self, shape: Shape) -> bool:
        return shape.size > 2 * self.word and not self._split(shape)


class _Arm32(Passing):
    _taken: frozenset[str] = frozenset()

    def _place(self, shape: Shape, is_named: bool) -> Place:
        self.refuse_unusual(shape)
        if self.float_bytes and not self.is_variadic and (elements := _homogeneous(shape)):
            return self._in_singles(shape.size // 4, elements[0].size // 4)
        if shape.alignment > self.word:
            self.integers += self.integers % 2
        return self.in_words(shape)

    def _in_singles(self, count: int, step: int) -> Place:
        """The lowest that are free and aligned. So a float fills the gap that a double has left."""
        names = self.convention.vector_arguments
        for first in range(0, len(names) - count + 1, step):
            if self._taken.isdisjoint(run := names[first : first + count]):
                self._taken = self._taken.union(run)
                return Place(tuple(Piece(name, 4 * index, 4) for index, name in enumerate(run)))
        raise UnknownPlaceError("comes after the registers for floats are used up")

    def returns_in_memory(self, shape: Shape) -> bool:
        return shape.size > 4 and not (self.float_bytes and _homogeneous(shape))


class _Go(Passing):
    """Each field has a register of its own, or else the whole value lies on the stack."""

    def _place(self, shape: Shape, is_named: bool) -> Place:
        if self.is_variadic:
            raise UnknownPlaceError("belongs to a variadic function of Go, which takes a slice in place of `...`")
        if any(field.kind == "vector" or field.size > self.word for field in shape.fields):
            raise UnknownPlaceError("has a type that Go lacks")
        floats = sum(field.kind == "float" for field in shape.fields)
        has_room = len(shape.fields) - floats <= self.integers_left
        has_room &= self.floats + floats <= len(self.convention.vector_arguments)
        if has_room and all(field.length == 1 for field in shape.fields):
            return Place(
                tuple(
                    (self.in_vector if field.kind == "float" else self.in_integer)(field.offset, field.size)
                    for field in shape.fields
                )
            )
        return Place((self.on_stack(shape, is_packed=True),))


RULES: dict[str, type[Passing]] = {
    "system_v": _SystemV,
    "microsoft": _Microsoft,
    "arm64": _Arm64,
    "riscv": _RiscV,
    "arm32": _Arm32,
    "go": _Go,
}
