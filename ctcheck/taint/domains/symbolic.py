"""Pure operations on values of which some are symbolic. Where no rule applies, they are reduced to their bits."""

import operator
from collections.abc import Callable, Sequence

from ctcheck.isa.operations import WHOLE_ARGUMENTS, mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, anything, between, bits, masks
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.division import divided, high_product, shifted_product
from ctcheck.taint.domains.intervals import window
from ctcheck.taint.domains.joins import Joiner
from ctcheck.taint.domains.linear import (
    WORD,
    Linear,
    Number,
    add,
    as_narrow,
    condition,
    derived,
    fresh,
    is_bit,
    is_from_globals,
    is_narrow,
    is_truth,
    low_bits,
    negated,
    plus,
    split_base,
    subtract,
    trailing_zeros,
)
from ctcheck.taint.domains.transfer import transfer
from ctcheck.taint.domains.value_sets import join_sets, made_secret, set_of, span_of, value_of
from ctcheck.taint.domains.values import Pack, Value, extract, insert, number, plain, shifted_right

COMPARING = ("equal", "less", "less_signed", "borrow", "carry", "sub_overflow", "add_overflow")


def on_any_path(kind: str, width: int, args: Sequence[Number]) -> Value | None:
    """The result, where it does not depend on what is known along the path."""
    if width == 64 and (result := as_sum(kind, args)) is not None:
        return result if is_simple(result) else None
    if width == 32 and any(map(is_narrow, args)) and (result := as_narrow(as_sum(kind, args) or 0)):
        return result if is_simple(result) else None
    if width > 64 or any(
        isinstance(arg, Linear) and (arg.secret or arg.depth > 2 * tuning.DEEPEST_FORM) for arg in args
    ):
        return None
    if kind in COMPARING:
        return comparison(kind, width, *args)
    if kind in ("and", "or", "xor") and is_truth(args[0]) and is_truth(args[1]):
        return logic(kind, *args)
    if width == 1 and kind in ("copy", "not") and is_truth(args[0]):
        return args[0] if kind == "copy" else negated(args[0])
    if kind in ("count_ones", "unknown"):
        return transfer(kind, width, 0, [anything(width)])
    return None


def apply(kind: str, width: int, args: Sequence[Value], constraints: Constraints) -> Value:
    result = by_rule(kind, width, 0, args, constraints)
    return transfer(kind, width, 0, [plain(arg, constraints) for arg in args]) if result is None else result


def by_rule(kind: str, width: int, lane: int, args: Sequence[Value], constraints: Constraints) -> Value | None:
    result = None
    if lane:
        if lane >= 32 and kind in ("add", "sub"):
            result = _each_lane(kind, width, lane, args, constraints)
    elif kind in _MOVES:
        result = _MOVES[kind](constraints, width, *args)
    elif width <= 64 and kind != "unknown" and kind not in WHOLE_ARGUMENTS:
        result = _arithmetic(kind, width, args, constraints)
    if isinstance(result, Linear) and not is_simple(result):
        root, offset = split_base(result)
        return add(root.form, span_of(offset, constraints).value()) if root else constraints.bits(result)
    return result


def is_simple(value: Number) -> bool:
    return isinstance(value, int) or (
        len(value.terms) <= tuning.MOST_TERMS and (value.depth <= tuning.DEEPEST_FORM or is_bit(value))
    )


def as_sum(kind: str, args: Sequence[Number]) -> Number | None:
    """The result modulo 2**64, if it is a sum of multiples of the arguments."""
    match kind, args:
        case "add", (a, b):
            return add(a, b) if isinstance(a, Linear) else add(b, a)
        case "sub", (a, b):
            return subtract(a, b)
        case "copy" | "sign_pointer" | "authenticate", (a, *_):
            return a
        case "not", (a,):
            return subtract(WORD, a)
        case "add_carry", (a, b, c):
            return add(add(a, b), c)
        case "sub_borrow", (a, b, c):
            return subtract(subtract(a, b), c)
        case "shift_left", (a, int(count)):
            return add(0, a, 1 << min(count, 64))
        case ("mul", (a, int(factor))) | ("mul", (int(factor), a)):
            return add(0, a, factor)
    return None


def comparison(kind: str, width: int, a: Number, b: Number, carry: Number = 0) -> Number | None:
    if carry != 0:
        return None
    if kind == "carry" and 1 in (a, b):  # as a test for equality, which says more where a counter runs up to zero
        return condition("equal", width, b if a == 1 else a, mask(width))
    if kind == "equal" and is_narrow(a) and is_narrow(b) and split_base(a)[0] is split_base(b)[0]:
        a, b = split_base(a)[1], split_base(b)[1]
        if isinstance(a, int) and isinstance(b, int):
            return int(not a - b & mask(width))
    if kind == "carry":
        return condition("less", width, subtract(WORD, a), b) if isinstance(a, int) else _exceeds(width, a, b)
    if kind == "add_overflow":
        negatable = isinstance(b, int) and b & mask(width) != 1 << width - 1
        return condition("overflow", width, a, subtract(0, b)) if negatable else None
    return condition({"borrow": "less", "sub_overflow": "overflow"}.get(kind, kind), width, a, b)


def _exceeds(width: int, a: Linear, b: Number) -> Number:
    """Whether `a + b` carries out, which it does just if `~b < a`."""
    return condition("less", width, subtract(WORD, b), a)


def logic(kind: str, a: Number, b: Number) -> Number:
    if kind == "or":
        return negated(logic("and", negated(a), negated(b)))
    if isinstance(a, int):
        a, b = b, a
    if isinstance(a, int) or isinstance(b, int):
        return (a if b else 0) if kind == "and" else negated(a) if b else a
    if kind == "xor":
        for sign, overflow in ((a, b), (b, a)):
            if (ordered := _signed_order(sign, overflow)) is not None:
                return ordered
    return condition(kind, a, b)


def _signed_order(sign: Linear, overflow: Linear) -> Number | None:
    """The sign of `x - y` differs from its overflow just if `x < y`."""
    negative, overflows = sign.terms[0][0], overflow.terms[0][0]
    if (negative.kind, overflows.kind, sign.constant, overflow.constant) != ("less_signed", "overflow", 0, 0):
        return None
    width, x, y = overflows.args
    is_difference = negative.args[::2] == (width, 0) and _same_low_bits(negative.args[1], subtract(x, y), width)
    return condition("less_signed", width, x, y) if is_difference else None


def _same_low_bits(a: Number, b: Number, width: int) -> bool:
    return low_bits(subtract(a, b), width) == 0


def _arithmetic(kind: str, width: int, args: Sequence[Value], constraints: Constraints) -> Value | None:
    operands = [number(arg, width, constraints) for arg in args]
    has_pointer = any(_is_whole_pointer(operand, width) for operand in operands)
    numbers: list[Number] = []
    for operand in operands:
        if isinstance(operand, Bits):  # an index keeps its pointer, even a secret one
            if kind not in ("add", "sub") or (not has_pointer and (operand.secret or operand.unknown >> 20)):
                return None
            operand = fresh(operand)
        numbers.append(operand)
    forms = [operand for operand in numbers if isinstance(operand, Linear)]
    if not forms:
        return transfer(kind, width, 0, [operand for operand in numbers if isinstance(operand, int)])
    if (result := on_any_path(kind, width, numbers)) is not None:
        return result
    if any(form.secret for form in forms):
        total = as_sum(kind, numbers) if has_pointer else None
        return None if total is None else constraints.wrapped(total, width)
    if kind == "shift_left" or (kind in ("add_carry", "sub_borrow") and not is_truth(numbers[-1])):
        numbers[-1] = constraints.truncated(numbers[-1], width)
    if (total := as_sum(kind, numbers)) is not None:
        return constraints.wrapped(total, width)
    return _RULES[kind](constraints, width, *numbers) if kind in _RULES else None


def _is_whole_pointer(value: Number | Bits, width: int) -> bool:
    if not (isinstance(value, Linear) and value.pointer):
        return False
    root = split_base(value)[0] if width < 64 else None
    return width == 64 or bool(root and (root.is_narrow or not root.bounds[1] >> width))


def _possible_ones(value: Number, width: int, constraints: Constraints) -> int:
    ones, unknown, _ = masks(plain(value, constraints))
    return (ones | unknown) & mask(width)


def _on_known_bits(operation: Callable[[int, int], int], a: Number, b: Number, changed: int) -> Number | None:
    """An operation that can change only low bits of an address which its alignment gives, adds a constant to it."""
    if not (isinstance(a, Linear) and a.pointer and isinstance(b, int)) or changed >> a.alignment[0]:
        return None
    residue = a.alignment[1]
    return plus(a, (operation(residue, b) & mask(a.alignment[0])) - residue)


def _and(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
    if isinstance(a, int):
        a, b = b, a
    if not isinstance(b, int):
        return constraints.truncated(a, width) if a is b else _masked(constraints, width, a, b)
    if (moved := _on_known_bits(operator.and_, a, b, ~b & mask(width))) is not None:
        return constraints.truncated(moved, width)
    if isinstance(a, Linear) and is_truth(truth := constraints.truncated(subtract(0, a), width)):  # `a` is a mask
        return add(0, truth, b)
    start, end = trailing_zeros(b), b.bit_length()
    if not b or b != mask(end) - mask(start):
        if not _possible_ones(a, width, constraints) & ~b:
            return constraints.wrapped(a, width)
        return derived("masked", bits(0, b), a, b) if b and isinstance(a, Linear) and is_from_globals(a) else None
    return subtract(constraints.wrapped(a, end), constraints.truncated(a, start) if start else 0)


def _masked(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
    """If one of them is all ones or all zeros, as where Go takes a part of a slice, it chooses the other or 0."""
    for chooser, chosen in ((a, b), (b, a)):
        if is_truth(truth := constraints.truncated(subtract(0, chooser), width)):
            result = _select(constraints, width, truth, chosen, 0)
            return result if isinstance(result, int | Linear) else None
    return None


def _or(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
    a, b = (b, a) if isinstance(a, int) else (a, b)
    if isinstance(b, int) and (moved := _on_known_bits(operator.or_, a, b, b)) is not None:
        return constraints.truncated(moved, width)
    if not _possible_ones(a, width, constraints) & _possible_ones(b, width, constraints):
        return constraints.wrapped(add(a, b), width)
    if isinstance(b, int) and (result := with_high_bits(constraints, "or", width, a, b)) is not None:
        return result
    if isinstance(b, int) and not b & b + 1:
        return constraints.truncated(plus(subtract(a, constraints.truncated(a, b.bit_length())), b), width)
    if a is b:
        return constraints.truncated(a, width)
    least = max(window(constraints.range(each), width)[0] for each in (a, b))
    is_test_for_null = least and all(isinstance(each, Linear) and each.pointer for each in (a, b))
    return fresh(anything(width, pointer=True), (least, mask(width))) if is_test_for_null else None


def with_high_bits(constraints: Constraints, kind: str, width: int, a: Number, b: int) -> Number | None:
    """An `and` that clears all the bits from one upwards, or an `or` that sets them, keeps the number below it."""
    kept = (b if kind == "and" else ~b) & mask(width)
    if not kept or kept & kept + 1:
        return None
    return plus(constraints.truncated(a, kept.bit_length()), 0 if kind == "and" else mask(width) - kept)


def _xor(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
    a, b = (b, a) if isinstance(a, int) else (a, b)
    if isinstance(b, int) and (moved := _on_known_bits(operator.xor, a, b, b)) is not None:
        return constraints.truncated(moved, width)
    a_ones, b_ones = _possible_ones(a, width, constraints), _possible_ones(b, width, constraints)
    if not a_ones & b_ones:
        return constraints.truncated(add(a, b), width)
    if isinstance(b, int) and not a_ones & ~b:
        return constraints.truncated(subtract(b, a), width)
    return 0 if a is b else None


def _shift_right(constraints: Constraints, width: int, a: Number, count: Number) -> Number | None:
    if not isinstance(count, int):
        return None
    low = constraints.truncated(a, width)
    return (count < width and shifted_product(low, count, constraints)) or shifted_right(low, count, constraints)


def _shift_right_signed(constraints: Constraints, width: int, a: Number, count: Number) -> Number | None:
    if not isinstance(count, int):
        return None
    count, half = min(count, width - 1), 1 << width - 1
    if not _possible_ones(a, width, constraints) & half:
        return _shift_right(constraints, width, a, count)
    if count == width - 1:
        return constraints.truncated(subtract(0, condition("less_signed", width, a, 0)), width)
    raised = shifted_right(constraints.truncated(plus(a, half), width), count, constraints)
    return constraints.truncated(plus(raised, -(half >> count)), width)


def _sign_extend(constraints: Constraints, width: int, a: Number, own: Number) -> Number | None:
    return constraints.truncated(constraints.sign_extended(a, own), width) if isinstance(own, int) else None


def _monotone(bounds: Callable[..., tuple[int, int]]) -> Callable[..., Number | None]:
    """A rule that keeps only bounds, which `bounds` gives from the width and those of the operands."""

    def rule(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
        if any(isinstance(operand, Linear) and operand.pointer for operand in (a, b)):
            return None
        low, high = bounds(width, *window(constraints.range(a), width), *window(constraints.range(b), width))
        return None if high >> width else low if low == high else fresh(between(low, high), (low, high))

    return rule


def _by_constant(kind: str, otherwise: Callable[..., Number | None]) -> Callable[..., Number | None]:
    def rule(constraints: Constraints, width: int, a: Number, b: Number) -> Number | None:
        number, constant = (b, a) if kind == "mul_high" and isinstance(a, int) else (a, b)
        if not isinstance(constant, int):
            return otherwise(constraints, width, a, b)
        low = constraints.truncated(number, width)
        exact = high_product(low, constant, width, constraints) if kind == "mul_high" else divided(kind, low, constant)
        return exact or otherwise(constraints, width, a, b)

    return rule


_RULES: dict[str, Callable[..., Number | None]] = {
    "and": _and,
    "or": _or,
    "xor": _xor,
    "shift_right": _shift_right,
    "shift_right_signed": _shift_right_signed,
    "sign_extend": _sign_extend,
    "mul": _monotone(lambda width, a, a_most, b, b_most: (a * b, a_most * b_most)),
    "mul_high": _monotone(lambda width, a, a_most, b, b_most: (a * b >> width, a_most * b_most >> width)),
    "divide": _monotone(lambda width, a, a_most, b, b_most: (a // b_most if b else 0, a_most // (b or 1))),
    "remainder": _monotone(lambda width, a, a_most, b, b_most: (0, min(a_most, b_most - 1) if b else a_most)),
}
_RULES |= {kind: _by_constant(kind, _RULES[kind]) for kind in ("mul_high", "divide", "remainder")}


def _copy(constraints: Constraints, width: int, value: Value) -> Value | None:
    if isinstance(value, Linear) and width < 64:
        return (width == 32 and as_narrow(value)) or (None if value.secret else constraints.truncated(value, width))
    return extract(value, 0, width, constraints)


def _extract(constraints: Constraints, width: int, value: Value, start: int) -> Value | None:
    if isinstance(value, Linear) and not value.secret and start + width <= 64:
        return shifted_right(constraints.truncated(value, start + width), start, constraints)
    return extract(value, start, width, constraints)


def _insert(constraints: Constraints, width: int, into: Value, value: Value, start: int, size: int) -> Value:
    if isinstance(into, Linear) and isinstance(value, int) and not into.secret and start + size < width == 64:
        cleared = add(
            subtract(into, constraints.truncated(into, start + size)),
            constraints.truncated(into, start) if start else 0,
        )
        return plus(cleared, (value & mask(size)) << start)
    return extract(insert(into, value, start, size, constraints), 0, width, constraints)


def _shuffle(constraints: Constraints, width: int, source: Value, pattern: int) -> Value:
    """Fields that move whole stay symbolic."""
    result: Value = transfer("shuffle", width, 0, [plain(source, constraints), pattern])
    order = pattern.to_bytes(width // 8, "little")
    for start, size, content in source.fields if isinstance(source, Pack) else [(0, 64, source)]:
        run = bytes(range(start // 8, (start + size) // 8))
        for at in range(0, len(order), size // 8) if size in (32, 64) and not start % 8 else ():
            if order.startswith(run, at):
                result = insert(result, content, 8 * at, size, constraints)
    return result


def _each_lane(kind: str, width: int, lane: int, args: Sequence[Value], constraints: Constraints) -> Value:
    result: Value = 0
    for start in range(0, width, lane):
        part = apply(kind, lane, [extract(arg, start, lane, constraints) for arg in args], constraints)
        result = insert(result, part, start, lane, constraints)
    return result


def _select(constraints: Constraints, width: int, chooser: Value, a: Value, b: Value) -> Value | None:
    truth = number(chooser, min(width, 64), constraints)
    if isinstance(truth, Linear) and not is_truth(truth):
        return None
    if not isinstance(truth, Bits) and (decided := constraints.constant(truth)) is not None:
        return _copy(constraints, width, a if decided else b)
    x, y = (None if width > 64 else _copy(constraints, width, number(side, width, constraints)) for side in (a, b))
    if not isinstance(x, int | Linear) or not isinstance(y, int | Linear):
        return None
    if isinstance(truth, Bits):
        if not truth.secret:
            return Joiner(constraints, constraints, constraints).value(x, y, width)
        if not (split_base(x)[0] and split_base(y)[0]):
            return None
        return value_of(made_secret(join_sets(set_of(x, constraints), set_of(y, constraints))), constraints)
    if is_truth(x) and is_truth(y):
        return logic("or", logic("and", truth, x), logic("and", negated(truth), y))
    if isinstance(difference := subtract(x, y), int):
        return add(y, truth, difference)
    when_true, when_false = constraints.assuming(truth, True), constraints.assuming(truth, False)
    if when_true is None or when_false is None:
        return x if when_true else y
    return Joiner(when_false, when_true, constraints, truth if isinstance(truth, Linear) else None).value(y, x, width)


_MOVES: dict[str, Callable[..., Value | None]] = {
    "copy": _copy,
    "extract": _extract,
    "insert": _insert,
    "shuffle": _shuffle,
    "select": _select,
}
