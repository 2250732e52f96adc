"""Pure operations on secrets that have names, in a run that `names_secrets`.

A secret atom has a value in each of the two calls. Its bounds, and every identity between forms, hold in each call by
itself. So a sum in which the secret atoms cancel is public, and a test that the bounds decide is a constant.
"""

from collections.abc import Callable, Sequence

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains import symbolic
from ctcheck.taint.domains.bits import Bits, anything, between, bits, masks, meet_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import Interval, join_interval, normal, window
from ctcheck.taint.domains.linear import Linear, Number, add, fresh, is_bit, lone_atom, negated, split_base, subtract
from ctcheck.taint.domains.transfer import transfer
from ctcheck.taint.domains.values import Value, number, plain


def with_name(value: Value) -> Value:
    """A form is secret as a whole, so bits of which some are public do without one."""
    is_worth_it = isinstance(value, Bits) and value.secret == value.unknown and not (value.ones | value.unknown) >> 64
    return fresh(value) if is_worth_it and isinstance(value, Bits) else value


def computed(kind: str, width: int, args: Sequence[Value], constraints: Constraints) -> Value:
    """The result of an operation on at most 64 bits, with no lanes, of which some argument is secret."""
    known = transfer(kind, width, 0, [plain(arg, constraints) for arg in args])
    if isinstance(known, int) or kind == "unknown":
        return known
    if kind in ("insert", "extract", "shuffle", "lookup"):
        return _or_public(symbolic.apply(kind, width, args, constraints), known)
    operands = [with_name(number(arg, width, constraints)) for arg in args]
    numbers = [each for each in operands if isinstance(each, int | Linear)]
    if len(numbers) == len(operands):
        result = _exact(kind, width, numbers, constraints)
        if result is not None and symbolic.is_simple(result):
            return _or_public(constant if (constant := constraints.constant(result)) is not None else result, known)
        if known.secret and not any(split_base(each)[0] for each in numbers):
            bounds = constraints.range(result) if result is not None else _bounds(kind, width, numbers, constraints)
            return _within(bounds, known, width, constraints)
    unnamed = [plain(arg, constraints) if _is_secret_number(arg) else arg for arg in args]
    return symbolic.apply(kind, width, unnamed, constraints)


def _is_secret_number(value: Value) -> bool:
    return isinstance(value, Linear) and value.secret and split_base(value)[0] is None


def _or_public(result: Value, known: Bits) -> Value:
    """Both describe the result, and it matters more that it is public than that it has a name."""
    return known if isinstance(result, Linear) and result.secret and not known.secret else result


def _exact(kind: str, width: int, numbers: list[Number], constraints: Constraints) -> Number | None:
    """The result as a function of the operands' atoms."""
    if any(isinstance(each, Linear) and each.depth > 2 * tuning.DEEPEST_FORM for each in numbers):
        return None
    if kind == "sign_extend" and isinstance(own := numbers[1], int):
        return constraints.truncated(constraints.sign_extended(numbers[0], own), width)
    if kind == "borrow" and isinstance(numbers[2], Linear) and is_bit(numbers[2]):
        minuend, subtrahend, borrowed = numbers
        if window(constraints.range(constraints.truncated(subtrahend, width)), width)[1] < mask(width):  # so no wrap
            return symbolic.comparison(kind, width, minuend, add(subtrahend, borrowed))
    if kind in symbolic.COMPARING:
        if all(isinstance(each, int) for each in numbers[:2]):
            return None
        difference = subtract(*numbers[:2])
        if kind == "equal" and isinstance(difference, int):
            return int(not difference & mask(width))
        if kind == "equal" and isinstance(difference, Linear) and not difference.secret:
            numbers = [difference, 0]
        return symbolic.comparison(kind, width, *numbers)
    if kind in ("and", "or", "xor") and all(map(is_bit, numbers)):
        return symbolic.logic(kind, *numbers)
    if width == 1 and kind == "not" and is_bit(numbers[0]):
        return negated(numbers[0])
    if kind in ("add_carry", "sub_borrow") and not is_bit(numbers[-1]):
        return None
    if kind == "select":
        chooser, a, b = numbers
        if isinstance(chooser, int):
            return constraints.truncated(a if chooser else b, width)
        gap = subtract(a, b)
        if not (is_bit(chooser) and isinstance(gap, int)) or split_base(a)[0]:
            return None
        chosen, (low, high) = (
            constraints.truncated(add(b, chooser, gap), width),
            _bounds(kind, width, numbers, constraints),
        )
        least, most = _unsigned(chosen, width, constraints)
        return chosen if most - least <= high - low else None  # a sum forgets what the choice says of its sides
    if kind in ("and", "or") and numbers[0] is numbers[1]:
        return constraints.truncated(numbers[0], width)
    if kind in ("and", "or") and isinstance(numbers[1], int):
        return symbolic.with_high_bits(constraints, kind, width, numbers[0], numbers[1])
    total = symbolic.as_sum(kind, numbers)
    return None if total is None else constraints.truncated(total, width)


def _bounds(kind: str, width: int, numbers: list[Number], constraints: Constraints) -> Interval:
    """Integers of which the result is one, modulo `2**width`."""
    if kind in _SIGNED_BOUNDS:
        signed = (window(constraints.range(constraints.sign_extended(each, width)), width, True) for each in numbers)
        return _SIGNED_BOUNDS[kind](width, *signed) or (0, mask(width))
    unsigned = [_unsigned(each, width, constraints) for each in numbers]
    if kind == "select":
        chooser, first, second = numbers
        unsigned[1:] = (
            _unsigned_if(chooser, 1, first, width, constraints),
            _unsigned_if(chooser, 0, second, width, constraints),
        )
    for place in (0, 1) if kind == "and" else ():
        if is_bit(is_set := _as_bit(numbers[place], width)):
            unsigned[1 - place] = _unsigned_if(is_set, 1, numbers[1 - place], width, constraints)
    return _BOUNDS[kind](width, *unsigned) if kind in _BOUNDS else (0, mask(width))


def _unsigned(value: Number, width: int, constraints: Constraints) -> Interval:
    return window(constraints.range(constraints.truncated(value, width)), width)


def _as_bit(value: Number, width: int) -> Number:
    """Of a mask, which is minus a bit modulo `2**width`."""
    atom = lone_atom(value) if isinstance(value, Linear) else None
    return subtract(0, atom.args[0] if atom and atom.kind == "low" and atom.args[1] >= width else value)


def _unsigned_if(bit: Number, outcome: int, value: Number, width: int, constraints: Constraints) -> Interval:
    """Its bounds in a call in which the bit has that value. A conditional subtraction is bounded so."""
    supposed = _supposing(bit, outcome, constraints) if is_bit(bit) else None
    return _unsigned(value, width, supposed or constraints)


def _supposing(bit: Number, outcome: int, constraints: Constraints) -> Constraints | None:
    """What then holds in one call, which may be about secrets. None if no call gives the bit that value."""
    supposed = constraints.copy()
    supposed.is_of_one_call = True
    return supposed if supposed.narrow(bit, (outcome, outcome)) else None


def _within(bounds: Interval, known: Bits, width: int, constraints: Constraints) -> Value:
    """A new secret of which both are true."""
    low, high = bounds
    if low == high:
        return low & mask(width)
    if low < 0 <= high < low + mask(width):
        return constraints.truncated(fresh(anything(64, True, known.pointer), normal(low, high)), width)
    low, high = window(bounds, width)
    ones, unknown, _ = masks(between(low, high))
    both = meet_bits(known, bits(ones, unknown, unknown, known.pointer))
    ones, unknown, _ = masks(both)
    low, high = max(low, ones), min(high, ones | unknown)
    if isinstance(both, int) or both.secret != unknown or low > high:
        return both
    return fresh(both, (low, high))


def _corners(a: Interval, b: Interval) -> Interval:
    products = [x * y for x in a for y in b]
    return min(products), max(products)


def _shifted(a: Interval, count: Interval) -> Interval | None:
    return (a[0] >> count[0], a[1] >> count[0]) if 0 <= count[0] == count[1] <= 64 else None


def _overflows(width: int, low: int, high: int) -> Interval:
    return 0, int(low < -(1 << width - 1) or high >= 1 << width - 1)


# From the width and the bounds of the operands, as unsigned numbers. Each is monotone, so its ends are at theirs.
_BOUNDS: dict[str, Callable[..., Interval]] = {
    "and": lambda width, a, b: (0, min(a[1], b[1])),
    "or": lambda width, a, b: (max(a[0], b[0]), min(a[1] + b[1], mask(width))),
    "xor": lambda width, a, b: (0, min(a[1] + b[1], mask(width))),
    "shift_right": lambda width, a, count: (a[0] >> min(count[1], width), a[1] >> min(count[0], width)),
    "mul_high": lambda width, a, b: (a[0] * b[0] >> width, a[1] * b[1] >> width),
    "select": lambda width, chooser, a, b: join_interval(a, b, 1 << width),
    "carry": lambda width, a, b, c: (a[0] + b[0] + c[0] >> width, min(a[1] + b[1] + c[1] >> width, 1)),
    "borrow": lambda width, a, b, c: (int(a[1] < b[0] + c[0]), int(a[0] < b[1] + c[1])),
}
# The same, as signed numbers.
_SIGNED_BOUNDS: dict[str, Callable[..., Interval | None]] = {
    "mul": lambda width, a, b: _corners(a, b),
    "mul_high_signed": lambda width, a, b: _shifted(_corners(a, b), (width, width)),
    "shift_right_signed": lambda width, a, count: _shifted(a, count),
    "add_overflow": lambda width, a, b, c: _overflows(width, a[0] + b[0], a[1] + b[1] + 1 - (c == (0, 0))),
    "sub_overflow": lambda width, a, b, c: _overflows(width, a[0] - b[1] - 1 + (c == (0, 0)), a[1] - b[0]),
}


def only_outcome(truth: Linear, constraints: Constraints) -> int | None:
    """The value of a secret condition, if no call can give it the other one."""
    return next((outcome for outcome in (0, 1) if not _supposing(truth, 1 - outcome, constraints)), None)
