"""Bounds on the numbers that code computes, as far as masks, narrow types and comparisons show them."""

import itertools
import operator

from ctcheck.isa.ir import Meaning, Op
from ctcheck.isa.operations import mask, signed
from ctcheck.taint import tuning
from ctcheck.taint.points_to.terms import Term, Word

Bounds = tuple[int, int]
_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_SHIFTS = ("shift_left", "shift_right", "shift_right_signed")
NARROWING = ("copy", "extract", "and", "sign_extend", "shift_right")  # these may bound a number that had no bounds


def index_from(op: Op, args: list[Word], word_bits: int) -> Word:
    """The result, if it lies in a short range, and else nothing."""
    width = int(op.args[1]) if op.kind == "sign_extend" else op.width
    bounds = _result(op, [_signed_bounds(word, width) for word in args])
    if bounds is None or bounds[1] - bounds[0] > tuning.WIDEST_INDEX:
        return frozenset()
    (low, high), modulus = bounds, 1 << op.width
    if not -modulus <= low <= high < modulus:
        return frozenset()
    # The bits above the operation's width are clear, so a negative result is a large one.
    parts = [bounds] if op.width == word_bits else [(max(low, 0), high), (low + modulus, min(high, -1) + modulus)]
    return frozenset(Term("index", low, word_bits, high - low) for low, high in parts if low <= high)


def compared(meaning: Meaning) -> tuple[str, Word] | None:
    """The register that a `cmp` compares with a small number, and what it holds if it is not above that."""
    subtractions = [op for op in meaning.ops if op.kind in ("sub", "borrow", "sub_borrow")]
    register, limit = subtractions[0].args[:2] if subtractions else (0, 0)
    is_own = all(op.out != register for op in meaning.ops)  # and not a value from memory
    if not (isinstance(register, str) and is_own and isinstance(limit, int) and limit <= tuning.WIDEST_INDEX):
        return None
    return register, frozenset((Term("index", 0, subtractions[0].width, limit),))


def largest(word: Word, width: int) -> int:
    """Of its low `width` bits, without a sign."""
    low, high = _signed_bounds(word, width)
    return high if low >= 0 else mask(width)


def _signed_bounds(word: Word, width: int) -> Bounds:
    """Of its low `width` bits."""
    ends: list[int] = []
    for term in word:
        low = signed(term.offset & mask(width), width)
        is_known = term.kind == "number" or (
            term.kind == "index" and isinstance(term.detail, int) and term.detail >= width
        )
        if not is_known or low + term.span > mask(width - 1):
            return -(1 << width - 1), mask(width - 1)
        ends += low, low + term.span
    return min(ends), max(ends)


def _result(op: Op, args: list[Bounds]) -> Bounds | None:
    """Modulo 2 to the power of its width."""
    first, (least, most) = args[0], args[-1]
    unsigned = first if first[0] >= 0 else (0, mask(op.width))
    if op.kind in ("load", "extract"):
        return 0, mask(op.width)
    if op.kind == "copy":
        return unsigned if op.width < 32 else first
    if op.kind == "and":
        limits = [high for low, high in args if low >= 0]
        return (0, min(limits)) if limits else None
    if op.kind == "or":
        return (0, first[1] + most) if min(first[0], least) >= 0 else None
    if op.kind in _ARITHMETIC:
        corners = list(itertools.starmap(_ARITHMETIC[op.kind], itertools.product(*args)))
        return min(corners), max(corners)
    if op.kind == "sign_extend":
        return first
    if op.kind not in _SHIFTS or not 0 <= least == most <= op.width:
        return None
    if op.kind == "shift_left":
        return first[0] << least, first[1] << least
    low, high = unsigned if op.kind == "shift_right" else first
    return low >> least, high >> least
