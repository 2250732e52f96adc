"""Compares a call with the prototype that debug information records. That gives sizes, and shows mistakes."""

import itertools
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from ctcheck.binary.declarations import Parameter, Prototype
from ctcheck.contract.model import Argument, ByValue, Call, Constant, Inline, Scalar, Stored, Typed
from ctcheck.contract.shapes import Field, Shape, Widths, is_pointer, shape_of, simple_shape
from ctcheck.contract.type_names import integer_type
from ctcheck.errors import InputError
from ctcheck.platform.passing import UNSEEN, Place, Slot, UnknownPlaceError

Placer = Callable[[Sequence[Shape], bool], list[Place]]  # given whether the result is returned through a pointer


class Shapes(NamedTuple):
    """One for each argument. `guessed` numbers those that count as a word only because nothing gives their size."""

    shapes: list[Shape]
    guessed: tuple[int, ...]


def as_written(call: Call, widths: Widths) -> Shapes:
    guessed = tuple(index for index, argument in enumerate(call.arguments) if _is_untyped(argument))
    return Shapes([shape_of(argument, widths) for argument in call.arguments], guessed)


def _is_untyped(argument: Argument) -> bool:
    return not (is_pointer(argument) or isinstance(argument, Typed | Inline | ByValue))


def _is_one_word(shape: Shape | None, widths: Widths) -> bool:
    return shape is not None and not shape.is_structure and shape.size <= widths.word


class Comparison:
    """A contract may also give a structure word by word, or leave floats out. Then its arguments have no pairs."""

    def __init__(self, call: Call, prototype: Prototype, widths: Widths, place: Placer, is_in_memory: bool) -> None:
        """`is_in_memory` says whether the declared result is returned through a pointer that goes first."""
        self._call, self._prototype, self._widths, self._place = call, prototype, widths, place
        self._is_in_memory = is_in_memory
        self._written = as_written(call, widths)
        self._pairs = list(zip(call.arguments, prototype.parameters, strict=False)) if self._has_pairs() else []

    def _has_pairs(self) -> bool:
        given, declared = self._written.shapes, self._prototype.parameters
        is_result_given_first = self._is_in_memory and not self._call.result
        if len(given) == len(declared) or (len(given) > len(declared) and self._prototype.is_variadic):
            return True
        return (len(given) < len(declared) and not is_result_given_first) and all(
            each.shape and (each.shape.kind == shape.kind or {each.shape.kind, shape.kind} == {"integer", "pointer"})
            for shape, each in zip(given, declared, strict=False)
        )

    def shapes(self) -> Shapes:
        shapes, guessed = list(self._written.shapes), set(self._written.guessed)
        for index, (argument, parameter) in enumerate(self._pairs):
            if parameter.shape and index in guessed:
                shapes[index] = self._inferred(argument, parameter.shape, parameter.is_signed) or shapes[index]
                guessed.remove(index)
        given, declared = self._place(shapes, bool(self._call.result)), self._declared_places()
        if self._pairs:
            self._check(shapes, given, declared)
        elif len(declared) == len(self._prototype.parameters) and not self._prototype.is_variadic:
            is_word_by_word = len(shapes) > len(declared) > 0 and _room(given[-1]) & _room(declared[-1], -1)
            guessed = set() if is_word_by_word else guessed
        return Shapes(shapes, tuple(sorted(guessed)))

    def _inferred(self, argument: Argument, declared: Shape, is_signed: bool) -> Shape | None:
        if declared.kind == "integer" and declared.size < self._widths.word:
            return shape_of(Typed(argument, integer_type(declared.size, not is_signed)), self._widths)
        if declared.kind == "integer" and declared.size <= 8:
            return simple_shape(declared.size, "integer", 1, argument)
        is_plain = all(_is_one_word(each.shape, Widths(8, 8)) or not _is_untyped(given) for given, each in self._pairs)
        if declared.kind != "float" or not is_plain or not isinstance(argument, Scalar | Constant):
            return None
        if isinstance(argument, Constant):  # as C converts it
            content = struct.pack("<f" if declared.size == 4 else "<d", argument.value - (argument.value >> 63 << 64))
            argument = Constant(int.from_bytes(content, "little"))
        return simple_shape(declared.size, "float", 1, argument)

    def _declared_places(self) -> list[Place]:
        """Up to the first parameter whose place is not known."""
        shapes = list(itertools.takewhile(bool, (each.shape for each in self._prototype.parameters)))
        by_pointer = self._is_in_memory or (bool(self._call.result) and not self._prototype.result)
        while True:
            try:
                return self._place([shape for shape in shapes if shape], by_pointer)
            except UnknownPlaceError:
                shapes.pop()

    def _check(self, shapes: list[Shape], given: list[Place], declared: list[Place]) -> None:
        """An argument in a place that no parameter has does no harm: the parameter then counts as left out."""
        for index, (argument, parameter) in enumerate(self._pairs[: len(declared)]):
            assert parameter.shape
            shape, taken = shapes[index], _room(given[index])
            is_misplaced = any(taken & _room(other) for number, other in enumerate(declared) if number != index)
            if isinstance(argument, ByValue) or shape.kind == "float":
                is_misplaced |= (shape.size, given[index]) != (parameter.shape.size, declared[index])
            if is_misplaced or (self._is_in_memory and not self._call.result):
                self._refuse(shapes, given, declared)
            if isinstance(argument, ByValue) and parameter.shape.is_structure:
                self._check_members(index, shape, parameter.shape)
            elif isinstance(argument, Stored) and (pointee := parameter.pointee()) and pointee.is_structure:
                self._check_members(index, shape_of(argument.structure, self._widths), pointee)

    def _refuse(self, shapes: list[Shape], given: list[Place], declared: list[Place]) -> NoReturn:
        name, result = self._call.function, self._prototype.result
        if result and self._is_in_memory and not self._call.result:
            raise InputError(f"{name} returns a structure in memory. Add `-> out r[{result.size}]` to the call.")
        if result and self._call.result and _room(given[0]).isdisjoint(_room(declared[0])):
            raise InputError(f"{name} returns its result in registers. Leave out `-> out`.")
        parameters = [parameter for _, parameter in self._pairs]
        differences = zip(parameters, shapes, given, declared, strict=False)
        index = next(
            index
            for index, (parameter, shape, *places) in enumerate(differences)
            if len({(frozenset(_room(place, word=self._widths.word)), place.by_reference) for place in places}) > 1
            or (parameter.shape and parameter.shape.size != shape.size and shape.kind not in ("integer", "pointer"))
            or index == len(declared) - 1
        )
        raise InputError(f"{self._title(index)} is declared as {_described(parameters[index])}")

    def _title(self, index: int) -> str:
        name = self._prototype.parameters[index].name
        return f"argument {index + 1} of {self._call.function}" + f" ({name})" * bool(name)

    def _check_members(self, index: int, given: Shape, declared: Shape) -> None:
        for field in given.fields:
            if not _fits(
                field, [each for each in declared.fields if each.offset < field.end and field.offset < each.end]
            ):
                offsets = ", ".join(str(each.offset) for each in declared.fields[:16])
                raise InputError(
                    f"the structure for {self._title(index)} does not fit its declaration at byte {field.offset}. Its "
                    f"members start at {offsets}. Give each number its type, as in `public n: u32`, and write "
                    "`&secret k[32]` for a pointer and `secret k[32]` for an array."
                )


def _fits(field: Field, declared: list[Field]) -> bool:
    """Whether a member of the contract can stand for those that it covers."""
    if field.source == Constant(0):
        return True
    if field.length > 1:
        return all(each.kind != "pointer" for each in declared)
    if field.kind == "pointer" and any(each.size != field.size for each in declared):
        return False
    return len(declared) < 2


def _room(place: Place, last: int = 0, word: int = 1) -> set[Slot]:
    """Its registers and its bytes of the stack, in whole words. With `last` at -1, only those of its last word."""
    room: list[Slot] = []
    for slot, _, size in place.pieces:
        room += [slot] * (slot != UNSEEN) if isinstance(slot, str) else range(slot, slot + size + -size % word)
    return set(room[last:])


def _described(parameter: Parameter) -> str:
    shape = parameter.shape
    assert shape
    if shape.is_structure:
        return (
            f"a structure of {shape.size} bytes, by value. Give its members in braces, each with its type, as in "
            "`{secret x: u32, &secret k[32], public y: f64}`."
        )
    if shape.kind == "pointer":
        return "a pointer. Write it as in `secret k[32]` or `&{public n}`."
    letter = {"integer": "u", "float": "f"}.get(shape.kind or "", "v")
    return f"{letter}{8 * shape.size}. Write it as in `secret x: {letter}{8 * shape.size}`."
