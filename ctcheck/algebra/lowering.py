"""The IR's pure operations as terms. One with no rule here is opaque: a proof knows only its width."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Term, Value, add, bits, is_a, join, product, quotient, remainder, subtract
from ctcheck.isa import operations
from ctcheck.isa.operations import mask

_ADDRESS = 1 << 64


def pointer(region: object, offset: int = 0) -> Value:
    return terms.make("pointer", (), (region, operations.signed(offset % _ADDRESS, 64)), 0, _ADDRESS - 1)


def signed(value: Value, width: int) -> Value:
    """A `width`-bit value read as two's complement."""
    half = 1 << (width - 1)
    inner = terms.unwrapped(value, width)
    if terms.fits(inner, -half, half - 1):
        return inner
    return terms.linear([(1, value), (-2 * half, bits(value, width - 1, 1))])


def _wrapping(exact: Callable[..., Value]) -> Callable[..., Value]:
    """Arithmetic on small signed numbers stays exact, and wraps once at the end."""

    def lower(width: int, *args: Value) -> Value:
        if 0 not in args[:2]:
            args = tuple(map(_unshifted, args))
        if exact is not product and (wholes := _wide_operands(width, args)):
            return remainder(exact(*wholes), 1 << width)
        lazy = exact(*(terms.unwrapped(arg, width) for arg in args))
        small = terms.fits(lazy, -(1 << (width - 1)), mask(width - 1)) or terms.fits(lazy, 0, mask(width))
        is_wide = exact is product and terms.is_wide_signed(lazy)
        return remainder(lazy if small or is_wide else exact(*args), 1 << width)

    return lower


def _add(width: int, a: Value, b: Value, *carry: Value) -> Value:
    """Compilers add where the source has an `or` of fields that do not overlap."""
    total = add(a, b, *carry)
    if is_a(total, "sum") and set(total.data[1:]) == {1} and any(is_a(arg, "join") for arg in total.args):
        parts = (total.data[0], *total.args)
        if all(terms.fits(part, 0, mask(width)) for part in parts):
            masks = [terms.possible_bits(part) for part in parts]
            if sum(masks) == functools.reduce(operator.or_, masks):
                return functools.reduce(functools.partial(terms.bitwise, "or"), parts)
    return _wrapping(add)(width, a, b, *carry)


def _unshifted(word: Value) -> Value:
    """A value that was shifted left, as a multiple, so that `8 * a + a` is `9 * a`."""
    if not is_a(word, "join") or word.data[0] == 0:
        return word
    return product(1 << word.data[0], join((at - word.data[0], field) for at, field in terms.fields(word)))


def _wide_operands(width: int, words: Sequence[Value]) -> list[Value] | None:
    """The numbers that these are the low words of, if one of those is wide and signed."""
    wholes = [
        w.args[0] if is_a(w, "remainder") and w.data == (1 << width,) else terms.unwrapped(w, width) for w in words
    ]
    return wholes if width == 64 and any(map(terms.is_wide_signed, wholes)) else None


def _carry(width: int, *words: Value) -> Value:
    """Between wide numbers, it is what the high word of the sum has beyond the sum of the high words."""
    words = tuple(map(_unshifted, words))
    if wholes := _wide_operands(width, words):
        highs = (quotient(whole, 1 << width) for whole in wholes)
        return remainder(subtract(quotient(add(*wholes), 1 << width), *highs), 1 << width)
    return remainder(quotient(add(*words), 1 << width), 1 << width)


def _mul_high(width: int, a: Value, b: Value) -> Value:
    """A factor that was shifted left gives the higher bits of the plain product, whose low bits are likely near."""
    shifts = [factor.data[0] if is_a(factor, "join") else 0 for factor in (a, b)]
    if sum(shifts) > width:
        shifts = [0, 0]
    plain = (bits(factor, shift, width) for factor, shift in zip((a, b), shifts, strict=True))
    return quotient(product(*plain), 1 << width - sum(shifts))


def _overflows(exact: Value, width: int) -> Value:
    return terms.negation(terms.zero(quotient(add(exact, 1 << (width - 1)), 1 << width)))


def _less(a: Value, b: Value) -> Value:
    return terms.negation(terms.at_most(b, a))


def _and(width: int, a: Value, b: Value) -> Value:
    """Clearing the low bits of a small signed number leaves a small signed number."""
    if isinstance(b, int) and (step := (1 << width) - b).bit_count() == 1 and terms.unwrapped(a, width) != a:
        return remainder(product(step, quotient(terms.unwrapped(a, width), step)), 1 << width)
    return terms.bitwise("and", a, b)


def _shift_left(width: int, value: Value, count: int) -> Value:
    if count >= width:
        return 0
    scaled = product(1 << count, terms.unwrapped(value, width))
    is_small = terms.fits(scaled, -(1 << (width - 1)), mask(width - 1))
    if is_small and terms.interval(scaled)[0] < 0 and not terms.piece_of_wide(value):
        return remainder(scaled, 1 << width)
    return join([(count, bits(value, 0, width - count))])


def _shift_right_signed(width: int, value: Value, count: int) -> Value:
    count = min(count, width - 1)
    if terms.unwrapped(value, width) != value:
        return remainder(quotient(signed(value, width), 1 << count), 1 << width)
    sign = terms.select(bits(value, width - 1, 1), mask(width) - mask(width - count), 0)
    if count == width - 1:
        return terms.select(bits(value, count, 1), mask(width), 0)
    return add(bits(value, count, width - count), sign)


def _rotate_right(width: int, value: Value, count: int) -> Value:
    count %= width
    return join([(0, bits(value, count, width - count)), (width - count, bits(value, 0, count))])


def _insert(width: int, into: Value, value: Value, start: int, size: int) -> Value:
    end = min(start + size, width)
    return join([(0, bits(into, 0, start)), (start, bits(value, 0, end - start)), (end, bits(into, end, width - end))])


def gather(sources: Sequence[tuple[Value, int]]) -> Value:
    """A value from its bytes, each given as a value and the number of a byte in it."""
    parts = []
    for (value, shift), run in itertools.groupby(range(len(sources)), lambda i: (sources[i][0], sources[i][1] - i)):
        places = list(run)
        parts.append((8 * places[0], bits(value, 8 * (places[0] + shift), 8 * len(places))))
    return join(parts)


def _shuffle(width: int, source: Value, pattern: int) -> Value:
    return gather([(source, index) for index in (pattern & mask(width)).to_bytes(width // 8, "little")])


def _select(width: int, condition: Value, a: Value, b: Value) -> Value:
    return terms.select(terms.negation(terms.zero(condition)), a, b)


_RULES: dict[str, Callable[..., Value]] = {
    "copy": lambda w, a: a,
    "not": lambda w, a: subtract(mask(w), a),
    "and": _and,
    "or": lambda w, a, b: terms.bitwise("or", a, b),
    "xor": lambda w, a, b: terms.bitwise("xor", a, b),
    "add": _add,
    "sub": _wrapping(subtract),
    "mul": _wrapping(product),
    "mul_high": _mul_high,
    "mul_high_signed": lambda w, a, b: remainder(quotient(product(signed(a, w), signed(b, w)), 1 << w), 1 << w),
    "add_carry": _add,
    "sub_borrow": _wrapping(subtract),
    "carry": _carry,
    "borrow": lambda w, a, b, c: _borrow(w, subtract(a, b, c)),
    "add_overflow": lambda w, a, b, c: _overflows(add(signed(a, w), signed(b, w), c), w),
    "sub_overflow": lambda w, a, b, c: _overflows(subtract(signed(a, w), signed(b, w), c), w),
    "equal": lambda w, a, b: terms.zero(subtract(a, b)),
    "less": lambda w, a, b: _borrow(w, subtract(a, b)),
    "less_signed": lambda w, a, b: bits(a, w - 1, 1) if b == 0 else _less(signed(a, w), signed(b, w)),
    "select": _select,
}
# For these, the arguments past the given number must be constants.
_CONSTANT_RULES: dict[str, tuple[int, Callable[..., Value]]] = {
    "shift_left": (1, _shift_left),
    "shift_right": (1, lambda w, a, n: bits(a, n, w - n) if n < w else 0),
    "shift_right_signed": (1, _shift_right_signed),
    "rotate_right": (1, _rotate_right),
    "sign_extend": (1, lambda w, a, n: remainder(signed(bits(a, 0, n), n), 1 << w)),
    "extract": (1, lambda w, a, start: bits(a, start, w)),
    "insert": (2, _insert),
    "shuffle": (1, _shuffle),
    "lookup": (1, lambda w, table, indices, size: _shuffle(w, bits(table, 0, 8 * size), indices)),
    "divide": (1, lambda w, a, b: quotient(a, b) if b else 0),
    "remainder": (1, lambda w, a, b: remainder(a, b) if b else a),
}


def _borrow(width: int, difference: Value) -> Value:
    """Written with the quotient that goes with the wrapped difference, so that the two cancel."""
    if terms.fits(difference, -(1 << width), mask(width)):
        return subtract(0, quotient(difference, 1 << width))
    return _less(difference, 0)


def _on_pointers(kind: str, args: Sequence[Value]) -> Value | None:
    """What is known of an operation on addresses without knowing where their regions lie."""
    a, b, *rest = args
    if kind in ("add", "add_carry") and isinstance(a, int):
        a, b = b, a
    if not is_a(a, "pointer") or any(carry != 0 for carry in rest):
        return None
    region, offset = a.data
    if isinstance(b, int) and kind in ("add", "add_carry", "sub", "sub_borrow"):
        return pointer(region, offset + b if kind.startswith("add") else offset - b)
    if isinstance(b, int) and kind in terms.BITWISE:
        low, high = (region.residue + offset) % region.alignment, b - b % region.alignment
        changed: int = terms.BITWISE[kind](low, b % region.alignment)
        if high == (_ADDRESS - region.alignment if kind == "and" else 0):
            return pointer(region, offset - low + changed)
        if high == 0:
            return changed
    if b == 0 and kind == "equal" and region.holds(offset):
        return 0
    if isinstance(b, int) and kind == "borrow" and region.holds(offset) and region.holds(offset - b):
        return 0
    if is_a(b, "pointer") and b.data[0] is region:
        other = b.data[1]
        if kind in ("sub", "sub_borrow", "equal"):
            return int(offset == other) if kind == "equal" else (offset - other) % _ADDRESS
        if kind in ("less", "borrow") and region.holds(offset) and region.holds(other):  # no object wraps around
            return int(offset < other)
    return None


def lower(kind: str, width: int, lane: int, args: Sequence[Value]) -> Value:
    """The result of a pure operation, as `operations.evaluate` defines it."""
    if not any(isinstance(arg, Term) for arg in args):
        return operations.evaluate(kind, width, lane, args)  # type: ignore[arg-type]
    if not lane and width > 64 and width % 64 == 0 and kind in (*terms.BITWISE, "not"):
        lane = 64
    if lane:
        return join((at, lower(kind, lane, 0, [bits(arg, at, lane) for arg in args])) for at in range(0, width, lane))
    if kind not in operations.WHOLE_ARGUMENTS:
        args = [bits(arg, 0, width) for arg in args]
    if width == 64 and len(args) > 1 and (known := _on_pointers(kind, args)) is not None:
        return known
    if kind in _RULES:
        return _RULES[kind](width, *args)
    if kind in _CONSTANT_RULES:
        variables, rule = _CONSTANT_RULES[kind]
        if all(isinstance(arg, int) for arg in args[variables:]):
            return rule(width, *args)
    if all(isinstance(arg, int) for arg in args):
        return lower(kind, width, 0, args)
    return terms.make("opaque", tuple(args), (kind, width), 0, mask(width))
