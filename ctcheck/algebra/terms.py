"""Expressions over unbounded integers: the one language of machine words and of conditions.

Equal terms are one object. Each carries an interval that holds for every value of its inputs, and the constructors
simplify with it. A truth value is a term between 0 and 1.

| Kind | `args` | `data` | Value |
|---|---|---|---|
| `input` | | name, serial | Anything in its interval |
| `pointer` | | region, offset | An address in a region that may lie anywhere |
| `sum` | terms | constant, coefficients | A linear combination |
| `join` | fields | bit offsets | Non-negative fields that do not overlap |
| `product` | a, b | | |
| `quotient`, `remainder` | a | divisor | Rounded down, as in Python |
| `select` | condition, a, b | | `a if condition else b` |
| `and`, `or`, `xor` | a, b | | Bitwise, on non-negative values |
| `nonnegative`, `zero` | a | | `a >= 0`, `a == 0` |
| `power` | a | exponent, modulus | As `pow` with three arguments |
| `x25519` | k, u | | The function of RFC 7748 |
| `coordinate` | k | 0 or 1 | x or y of k times the base point of RFC 8032 |
| `table` | truth values | entries | The entry whose number they spell, the lowest bit first |
| `opaque` | any | kind, width | An IR operation that has no algebra here |
"""

import itertools
import operator
import weakref
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

from ctcheck.isa.operations import mask

BITWISE: dict[str, Callable[[Any, Any], Any]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}

_numbers = itertools.count()


class Term:
    """`number` grows with time, so it sorts arguments before their users, and code in the order in which it ran."""

    __slots__ = ("__weakref__", "args", "data", "high", "kind", "low", "number")

    def __init__(self, kind: str, args: tuple["Value", ...], data: tuple[Any, ...], low: int, high: int) -> None:
        self.kind, self.args, self.data, self.low, self.high = kind, args, data, low, high
        self.number = next(_numbers)


Value: TypeAlias = Term | int
_known: weakref.WeakValueDictionary[object, Term] = weakref.WeakValueDictionary()


def make(kind: str, args: tuple[Value, ...], data: tuple[Any, ...], low: int, high: int) -> Value:
    if low == high:
        return low
    term = _known.get(key := (kind, args, data))
    if term is None:
        term = _known[key] = Term(kind, args, data, low, high)
    return term


def fresh(name: str, low: int, high: int) -> Value:
    return make("input", (), (name, next(_numbers)), low, high)


def interval(value: Value) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value.low, value.high)


def is_a(value: Value, kind: str) -> TypeGuard[Term]:
    return not isinstance(value, int) and value.kind == kind


def fits(value: Value, low: int, high: int) -> bool:
    least, most = interval(value)
    return low <= least and most <= high


def cone(roots: Iterable[Value], known: Container[Value] = ()) -> list[Term]:
    """Every term that `roots` depend on, arguments first. It ends short of the terms in `known`."""
    seen: set[Term] = set()
    pending = list(roots)
    while pending:
        term = pending.pop()
        if isinstance(term, Term) and term not in seen and term not in known:
            seen.add(term)
            pending += term.args
    return sorted(seen, key=lambda term: term.number)


def of_kind(kind: str, roots: Iterable[Value]) -> list[Term]:
    return [term for term in cone(roots) if term.kind == kind]


def inputs_of(roots: Iterable[Value]) -> list[Term]:
    return of_kind("input", roots)


def summands(value: Value) -> tuple[dict[Term, int], int]:
    """The coefficient of each term in a sum, and its constant. Fields that lie side by side count as a sum."""
    while is_a(value, "join") or (is_a(value, "sum") and any(is_a(arg, "join") for arg in value.args)):
        parts = zip(value.data[1:], value.args, strict=True) if value.kind == "sum" else [(1, value)]
        spread = [(factor << offset, field) for factor, part in parts for offset, field in fields(part)]
        value = linear(spread, value.data[0] if value.kind == "sum" else 0)
    if isinstance(value, int):
        return {}, value
    if value.kind != "sum":
        return {value: 1}, 0
    return {arg: c for arg, c in zip(value.args, value.data[1:], strict=True) if isinstance(arg, Term)}, value.data[0]


def linear(parts: Iterable[tuple[int, Value]], constant: int = 0) -> Value:
    """`constant` plus each coefficient times its value."""
    merged: dict[Term, int] = {}
    for factor, value in parts:
        if isinstance(value, int):
            constant += factor * value
        elif value.kind == "sum":
            constant += factor * value.data[0]
            for inner, coefficient in zip(value.args, value.data[1:], strict=True):
                assert isinstance(inner, Term)
                merged[inner] = merged.get(inner, 0) + factor * coefficient
        else:
            merged[value] = merged.get(value, 0) + factor
    merged = {term: factor for term, factor in merged.items() if factor}
    if len(merged) == 1:
        [(term, factor)] = merged.items()
        if (factor, constant) == (1, 0):
            return term
        if _is_mask(term):
            return _each_case(term, lambda case: factor * case + constant)
    low = constant + sum(factor * (term.low if factor > 0 else term.high) for term, factor in merged.items())
    high = constant + sum(factor * (term.high if factor > 0 else term.low) for term, factor in merged.items())
    return make("sum", tuple(merged), (constant, *merged.values()), low, high)


def add(*values: Value) -> Value:
    return linear((1, value) for value in values)


def subtract(first: Value, *others: Value) -> Value:
    return linear([(1, first), *((-1, value) for value in others)])


def product(a: Value, b: Value) -> Value:
    if isinstance(a, int):
        return linear([(a, b)])
    if isinstance(b, int):
        return linear([(b, a)])
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return make("product", (a, b), (), max(0, min(corners)) if a is b else min(corners), max(corners))


def quotient(value: Value, divisor: int) -> Value:
    """`divisor` is positive."""
    if isinstance(value, int):
        return value // divisor
    if divisor == 1:
        return value
    if _is_top_of_wide(value):
        return quotient(value.args[0], value.data[0] * divisor)
    if _is_two_valued(value):
        return _each_case(value, lambda case: case // divisor)
    if exact := _divided_exactly(value, divisor):
        return exact[0]
    return make("quotient", (value,), (divisor,), value.low // divisor, value.high // divisor)


def remainder(value: Value, divisor: int) -> Value:
    """`divisor` is positive."""
    if isinstance(value, int) or divisor == 1:
        return interval(value)[0] % divisor
    if (whole := value.low // divisor) == value.high // divisor:
        return linear([(1, value)], -whole * divisor) if whole else value
    if _is_two_valued(value) and not _is_top_of_wide(value):
        return _each_case(value, lambda case: case % divisor)
    if exact := _divided_exactly(value, divisor):
        return exact[1]
    return make("remainder", (value,), (divisor,), 0, divisor - 1)


def unreduced(value: Value, modulus: int) -> Value:
    """A congruent value."""
    return value.args[0] if is_a(value, "remainder") and value.data[0] == modulus else value


def _divided_exactly(value: Term, divisor: int) -> tuple[Value, Value] | None:
    """The quotient and remainder of a sum whose parts are multiples of `divisor`, but for some that cannot carry."""
    if value.kind != "sum" or all(factor % divisor for factor in value.data[1:]):
        return None
    parts = list(zip(value.data[1:], value.args, strict=True))
    rest = linear(((factor, arg) for factor, arg in parts if factor % divisor), value.data[0])
    low, high = (end // divisor for end in interval(rest))
    if low != high:
        return None
    whole = linear(((factor // divisor, arg) for factor, arg in parts if not factor % divisor), low)
    return whole, add(rest, -low * divisor)


def power(base: Value, exponent: int, modulus: int) -> Value:
    """`exponent` is not negative."""
    if isinstance(base, int):
        return pow(base, exponent, modulus)
    return make("power", (base,), (exponent, modulus), 0, modulus - 1)


def table(truths: Sequence[Value], entries: Sequence[int]) -> Value:
    if all(isinstance(truth, int) for truth in truths):
        return entries[sum(interval(truth)[0] << at for at, truth in enumerate(truths))]
    return make("table", tuple(truths), tuple(entries), min(entries), max(entries))


def nonnegative(value: Value) -> Value:
    low, high = interval(value)
    return make("nonnegative", (value,), (), int(low >= 0), int(high >= 0))


def zero(value: Value) -> Value:
    if isinstance(value, int):
        return int(value == 0)
    if _is_two_valued(value):
        return _each_case(value, lambda case: int(case == 0))
    return make("zero", (value,), (), 0, int(value.low <= 0 <= value.high))


def at_most(a: Value, b: Value) -> Value:
    return nonnegative(subtract(b, a))


def negation(truth: Value) -> Value:
    return subtract(1, truth)


def select(condition: Value, a: Value, b: Value) -> Value:
    """`condition` is a truth value."""
    if isinstance(condition, int):
        return a if condition else b
    if condition.kind == "sum" and condition.data[1:] == (-1,):
        return select(negation(condition), b, a)
    a, b = _case(a, condition, 1), _case(b, condition, 2)
    if a == b:
        return a
    (a_low, a_high), (b_low, b_high) = interval(a), interval(b)
    low, high = min(a_low, b_low), max(a_high, b_high)
    if isinstance(a, int) and isinstance(b, int):
        if high - low == 1:
            return linear([(a - b, condition)], b)
    elif high - low > 1 and {a_low, a_high, b_low, b_high} == {low, high} and _is_fixed(a) and _is_fixed(b):
        return select(select(condition, zero(subtract(a, high)), zero(subtract(b, high))), high, low)
    return make("select", (condition, a, b), (), low, high)


def _case(value: Value, condition: Value, side: int) -> Value:
    return value.args[side] if is_a(value, "select") and value.args[0] == condition else value


def _is_mask(value: Value) -> bool:
    return is_a(value, "select") and isinstance(value.args[1], int) and isinstance(value.args[2], int)


def _is_fixed(value: Value) -> bool:
    """A choice between two such values, of the same two constants, is one mask."""
    return isinstance(value, int) or _is_mask(value)


def _is_two_valued(term: Term) -> bool:
    return term.high - term.low == 1 or _is_mask(term)


def _each_case(term: Term, function: Callable[[int], int]) -> Value:
    """A function of a two-valued term."""
    if _is_mask(term):
        condition, a, b = term.args
        assert isinstance(a, int) and isinstance(b, int)
        return select(condition, function(a), function(b))
    return select(subtract(term, term.low), function(term.high), function(term.low))


def unwrapped(value: Value, width: int) -> Value:
    """A value with the same low `width` bits: the small signed number that `value` was wrapped from, if it was."""
    if is_a(value, "remainder") and value.data[0] % (1 << width) == 0:
        half = value.data[0] // 2
        if fits(value.args[0], -half, half - 1):
            return value.args[0]
    return value


def is_wide_signed(value: Value) -> bool:
    """A signed number that takes two words. Its pieces are traced back to it, as only the whole has a bound."""
    if isinstance(value, int) or value.low >= -(1 << 63):
        return False
    # The difference of two unsigned words is not one. A multiple of a signed word is.
    factors = zip(value.data[1:], value.args, strict=True) if value.kind == "sum" else ()
    return value.low < -(1 << 64) or value.kind == "product" or any(c > 1 and interval(x)[0] < 0 for c, x in factors)


def _is_top_of_wide(term: Term) -> bool:
    return term.kind == "quotient" and is_wide_signed(term.args[0])


def _piece(value: Value) -> tuple[Value, int, int] | None:
    """A number, a start and a width, if `value` is those bits of it."""
    if isinstance(value, int) or value.low < 0:
        return None
    whole, start, width = value, 0, value.high.bit_length()
    while whole.kind in ("quotient", "remainder") and whole.data[0].bit_count() == 1:
        [inner], shift = whole.args, whole.data[0].bit_length() - 1
        if isinstance(inner, int) or (whole.kind == "remainder" and start + width > shift):
            break
        whole, start = inner, start + shift * (whole.kind == "quotient")
    return whole, start, width


def piece_of_wide(value: Value) -> tuple[Value, int, int] | None:
    piece = _piece(value) if is_a(value, "remainder") else None
    return piece if piece and is_wide_signed(piece[0]) else None


def bits(value: Value, start: int, width: int) -> Value:
    """`width` bits from bit `start` up, in two's complement."""
    if isinstance(value, int):
        return value >> start & mask(width)
    if start == 0 and value.low >= 0 and value.high >> width == 0:
        return value
    if piece := piece_of_wide(value):
        whole, first, size = piece
        return remainder(quotient(whole, 1 << first + start), 1 << max(min(width, size - start), 0))
    is_low_word = value.kind == "remainder" and value.data[0] % (1 << width) == 0 and is_a(value.args[0], "product")
    if start == 0 and is_low_word and width > 32:  # as for a multiplier of 52 bits
        return remainder(value.args[0], 1 << width)
    if value.kind != "join":
        return remainder(quotient(unwrapped(value, start + width), 1 << start), 1 << width)
    return join(
        (max(offset - start, 0), bits(field, max(start - offset, 0), start + width - max(offset, start)))
        for offset, field in fields(value)
        if offset < start + width and _end(offset, field) > start
    )


def fields(value: Value) -> list[tuple[int, Value]]:
    return list(zip(value.data, value.args, strict=True)) if is_a(value, "join") else [(0, value)]


def _end(offset: int, field: Value) -> int:
    return offset + interval(field)[1].bit_length()


def join(parts: Iterable[tuple[int, Value]]) -> Value:
    """Non-negative values at rising bit offsets, each ending before the next starts."""
    flat: list[tuple[int, Value]] = []
    for offset, field in ((at + inner, field) for at, part in parts for inner, field in fields(part) if field != 0):
        if flat and (both := _adjoined(flat[-1][1], offset - flat[-1][0], field)) is not None:
            flat[-1] = flat[-1][0], both
        else:
            flat.append((offset, field))
    if len(flat) == 1 and flat[0][0] == 0:
        return flat[0][1]
    low, high = (sum(interval(field)[side] << offset for offset, field in flat) for side in (0, 1))
    return make("join", tuple(field for _, field in flat), tuple(offset for offset, _ in flat), low, high)


def as_fields(value: Value) -> Value:
    """A buffer is a sum of its words. Written as fields side by side, its bits are those of single words."""
    if not is_a(value, "sum") or value.data[0] or any(c < 0 or c.bit_count() != 1 for c in value.data[1:]):
        return value
    offsets = (factor.bit_length() - 1 for factor in value.data[1:])
    parts = sorted(zip(offsets, value.args, strict=True), key=operator.itemgetter(0))
    ends = [offset for offset, _ in parts[1:]] + [_end(*parts[-1])]
    apart = all(fits(field, 0, mask(end - at)) for (at, field), end in zip(parts, ends, strict=True))
    return join(parts) if apart else value


def _adjoined(low: Value, gap: int, high: Value) -> Value | None:
    """One piece of a number, of at most a word, if `high` starts in it where `low` ends."""
    if is_a(low, "remainder") and (first := _piece(low)) and (second := _piece(high)):
        whole, start, width = first
        if second[:2] == (whole, start + gap) and width == gap and width + second[2] <= 64:
            return remainder(quotient(whole, 1 << start), 1 << width + second[2])
    return None


def possible_bits(value: Value) -> int:
    """A mask of the bits that may be set in a value that is not negative."""
    return sum((field if isinstance(field, int) else mask(_end(0, field))) << at for at, field in fields(value))


def bitwise(kind: str, a: Value, b: Value) -> Value:
    """`and`, `or` or `xor` of non-negative values."""
    if isinstance(a, int):
        if isinstance(b, int):
            return int(BITWISE[kind](a, b))
        a, b = b, a
    if b == 0:
        return 0 if kind == "and" else a
    if a == b:
        return 0 if kind == "xor" else a
    for x, y in ((a, b), (b, a)):
        if kind == "xor" and is_a(x, "xor") and y in x.args:
            return x.args[x.args[0] == y]
    for x, y in ((a, b), (b, a)):
        if _is_mask(x) or (is_a(x, "select") and 0 in x.args[1:]):
            assert isinstance(x, Term)
            return select(x.args[0], *(bitwise(kind, x.args[side], _case(y, x.args[0], side)) for side in (1, 2)))
    width = max(_end(0, a), _end(0, b))
    if kind == "and" and not isinstance(b, int) and min(_end(0, a), _end(0, b)) == 1 < width:
        return bitwise(kind, bits(a, 0, 1), bits(b, 0, 1))
    edges = {at for x in (a, b) for at, _ in fields(x)} - {0}
    if not edges and isinstance(b, int):
        edges = {at for at in range(width) if (b ^ b << 1) >> at & 1}
    if edges := edges - {0, width}:
        spans = itertools.pairwise([0, *sorted(edges), width])
        return join((at, bitwise(kind, bits(a, at, end - at), bits(b, at, end - at))) for at, end in spans)
    if isinstance(b, int):  # it has no edge, so it is all ones
        return a if kind == "and" else b if kind == "or" else subtract(b, a)
    return make(kind, (a, b), (), 0, min(interval(a)[1], b.high) if kind == "and" else mask(width))
