"""The values of terms on many inputs at once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ctcheck.algebra.edwards import base_multiple
from ctcheck.algebra.terms import BITWISE, Term, Value
from ctcheck.algebra.x25519 import x25519
from ctcheck.isa import operations

Column: TypeAlias = npt.NDArray[np.object_]  # one Python integer per sample
FREE_KINDS = ("input", "pointer")


def column(values: Iterable[int]) -> Column:
    return np.array(list(values), dtype=object)


def filled(count: int, value: int) -> Column:
    return np.full(count, value, dtype=object)


def floor_divide(values: Column, divisor: int) -> Any:
    return values >> (divisor.bit_length() - 1) if divisor.bit_count() == 1 else values // divisor


def evaluate(terms: Sequence[Term], inputs: Mapping[Value, Column], count: int) -> dict[Value, Column]:
    """`terms` is a cone, and `inputs` has a column of `count` values for each of its free terms."""
    values: dict[Value, Column] = {}
    for term in terms:
        if term in inputs:
            values[term] = inputs[term]
        else:
            values[term] = _apply(term, [filled(count, a) if isinstance(a, int) else values[a] for a in term.args])
    return values


def _apply(term: Term, args: list[Column]) -> Any:
    match term.kind:
        case "sum":
            total = term.data[0]
            for factor, arg in zip(term.data[1:], args, strict=True):
                total = total + arg if factor == 1 else total - arg if factor == -1 else total + factor * arg
            return total
        case "join":
            return sum(arg << offset for offset, arg in zip(term.data, args, strict=True))
        case "product":
            return args[0] * args[1]
        case "quotient":
            return floor_divide(args[0], term.data[0])
        case "remainder":
            return args[0] & (term.data[0] - 1) if term.data[0].bit_count() == 1 else args[0] % term.data[0]
        case "select":
            return np.where(args[0] != 0, args[1], args[2])
        case "nonnegative":
            return (args[0] >= 0).astype(int).astype(object)
        case "zero":
            return (args[0] == 0).astype(int).astype(object)
        case "power":
            return column(pow(base, *term.data) for base in args[0])
        case "x25519":
            return column(map(x25519, *args))
        case "coordinate":
            return column(base_multiple(k)[term.data[0]] for k in args[0])
        case "table":
            numbers: Any = sum(arg << at for at, arg in enumerate(args))
            return column(term.data[number] for number in numbers)
        case "opaque":
            kind, width = term.data
            return column(operations.evaluate(kind, width, 0, sample) for sample in zip(*args, strict=True))
    return BITWISE[term.kind](*args)
