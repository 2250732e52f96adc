"""Pairs each pointer in a draft with the parameter that gives its length, by their names and their order."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from ctcheck.project.signatures import Parameter

_LENGTH = r"(?:byte_?)?(?:len|length|size|sz|bytes)"
_COUNT = r"(?:n|num|count|cnt|nb)"


def with_lengths(parameters: Sequence[Parameter]) -> list[Parameter]:
    """Those of one function, or the members of one structure. Each has its name in the contract."""
    numbers = [each for each in parameters if each.kind == "number" and each.type[0] not in "fv"]
    pointers = [each for each in parameters if each.kind == "pointer"]
    named = {pointer.name: number for pointer in pointers for number in numbers if _measures(number, pointer)}
    free = [each for each in numbers if each not in named.values() and _is_length(each)]
    unsized = [each for each in pointers if each.size == "?" and each.name not in named]
    neighbours = list(itertools.pairwise(parameters))
    for pointer, number in (*neighbours, *((second, first) for first, second in neighbours)):  # it usually comes after
        if pointer in unsized and pointer.element_size == 1 and number in free:
            named[pointer.name] = number
            free.remove(number)
            unsized.remove(pointer)
    return [
        _sized(each, named.get(each.name)) if each in pointers and each.size == "?" else each for each in parameters
    ]


def _plain(parameter: Parameter) -> str:
    """Its name in small letters, with a `_` between words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", parameter.name).lower().strip("_")


def _measures(number: Parameter, pointer: Parameter) -> bool:
    """As `mlen`, `key_size` or `n_limbs` does."""
    stem = re.escape(re.sub(r"_(?:ptr|buf|buffer|data|p)$", "", _plain(pointer)))
    return bool(re.fullmatch(rf"{stem}_?(?:{_LENGTH}|count)|(?:{_LENGTH}|{_COUNT})_?{stem}", _plain(number)))


def _is_length(number: Parameter) -> bool:
    """A name must say so, unless there is none and the type is `size_t`."""
    name = _plain(number)
    is_unnamed = bool(re.fullmatch(r"argument\d+", name)) and number.type == "usize"
    return is_unnamed or bool(re.search(rf"{_LENGTH}\d*$|(?:^|_){_COUNT}$", name))


def _sized(pointer: Parameter, length: Parameter | None) -> Parameter:
    """The length of wider elements may be in bytes or not, so they take only a count that is named after them."""
    unit = pointer.element_size
    if unit and unit > 1 and pointer.type[:1] in ("u", "l") and re.search(rf"{_LENGTH}(?:_p|_ptr)?$", _plain(pointer)):
        return replace(pointer, size=str(unit))  # where a length is stored
    if length and unit == 1:
        return replace(pointer, size=length.name)
    if length and unit and re.search(rf"(?:^|_){_COUNT}(?:_|$)", _plain(length)):
        return replace(pointer, size=f"{unit} * {length.name}")
    return pointer
