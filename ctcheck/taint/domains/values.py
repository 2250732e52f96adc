"""Any value that a register or a word of memory can hold, and the cutting and joining of its bit fields."""

import itertools

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, Plain, field, masks, with_field, with_secrecy
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import window
from ctcheck.taint.domains.linear import (
    Linear,
    Number,
    add,
    as_narrow,
    fresh,
    from_terms,
    high_bits,
    is_narrow,
    low_bits,
    trailing_zeros,
)

Field = tuple[int, int, Linear]  # start, width, content


class Pack:
    """Symbolic fields among plain bits: pointers in a vector, or two counters in one word. `rest` is 0 under them."""

    __slots__ = ("fields", "rest")

    def __init__(self, rest: Plain, fields: tuple[Field, ...]) -> None:
        self.rest = rest
        self.fields = fields

    def __repr__(self) -> str:
        return f"Pack({self.rest}, {self.fields})"


Value = int | Bits | Linear | Pack


def plain(value: Value, constraints: Constraints) -> Plain:
    if isinstance(value, Linear):
        return constraints.bits(value)
    if not isinstance(value, Pack):
        return value
    total = value.rest
    for start, width, content in value.fields:
        total = with_field(total, constraints.bits(content), start, width)
    return total


def resolved(value: Value, constraints: Constraints) -> Value:
    return constraints.resolved(value) if isinstance(value, Linear) and value.gates else value


def secret_bits(value: Value) -> int:
    if isinstance(value, Linear):
        return mask(64) if value.secret else 0
    if isinstance(value, Pack):
        return masks(value.rest)[2] | sum(mask(width) << start for start, width, part in value.fields if part.secret)
    return masks(value)[2]


def made_public(value: Value, constraints: Constraints) -> Value:
    return with_secrecy(plain(value, constraints), 0) if secret_bits(value) else value


def number(value: Value, width: int, constraints: Constraints) -> Number | Bits:
    """One value that agrees with this one in its low `width` bits."""
    if not isinstance(value, Pack):
        simple = constraints.resolved(value) if isinstance(value, Linear) and value.gates else value
        return simple if isinstance(simple, Linear) else field(simple, 0, width)
    low = extract(value, 0, width, constraints)
    if not isinstance(low, Pack):
        return low
    if not isinstance(low.rest, int) or len(low.fields) > 2 or any(is_narrow(each[2]) for each in low.fields):
        return plain(low, constraints)
    total: Number = low.rest
    for start, _, content in low.fields:
        total = add(total, content, 1 << start)
    return total


def named(value: Value, width: int, constraints: Constraints) -> Value:
    """The same value with its low bits, if they are public, under a name that constraints can be about."""
    low = number(value, width, constraints)
    if not isinstance(low, Bits) or low.secret:
        return value
    if isinstance(value, Bits) and not value.secret and not (value.ones | value.unknown) >> 64:
        return fresh(value)
    return insert(value, fresh(low), 0, width, constraints)


def shifted_right(value: Number, count: int, constraints: Constraints) -> Number:
    if isinstance(value, int) or not count or count >= 64:
        return value >> count if isinstance(value, int) else 0 if count else value
    above = [(atom, factor >> count) for atom, factor in value.terms if trailing_zeros(factor) >= count]
    below = from_terms([term for term in value.terms if trailing_zeros(term[1]) < count], value.constant)
    low, high = constraints.range(below)
    if low >> count == high >> count:
        return constraints.truncated(from_terms(above, low >> count), 64 - count)
    for atom, factor in value.terms:  # rounding down first changes nothing
        if factor == -1 and atom.kind == "low" and atom.args[1] <= count:
            whole = add(value, atom.form)
            if isinstance(whole, Linear) and low_bits(whole, atom.args[1]) is atom.form:
                return shifted_right(whole, count, constraints)
    low, high = window(constraints.range(value))
    return low >> count if low >> count == high >> count else high_bits(value, count)


def extract(value: Value, start: int, width: int, constraints: Constraints) -> Value:
    if isinstance(value, int | Bits):
        return field(value, start, width)
    rest, fields = _part(value, start, start + width, constraints)
    return _packed(field(rest, start, width), [(at - start, size, content) for at, size, content in fields], width)


def insert(into: Value, value: Value, start: int, width: int, constraints: Constraints) -> Value:
    if isinstance(into, int | Bits) and isinstance(value, int | Bits):
        return with_field(into, value, start, width)
    below, low_fields = _part(into, 0, start, constraints)
    middle, new_fields = _part(value, 0, width, constraints)
    above, high_fields = _part(into, start + width, _WIDEST, constraints)
    rest = with_field(with_field(above, below, 0, start) if start else above, middle, start, width)
    return _packed(rest, [*low_fields, *((at + start, size, part) for at, size, part in new_fields), *high_fields], 64)


_WIDEST = 4096


def _part(value: Value, start: int, end: int, constraints: Constraints) -> tuple[Plain, list[Field]]:
    """Plain bits that are right from `start` to `end`, and the fields there."""
    if isinstance(value, int | Bits):
        return value, []
    rest, fields = (0, ((0, 64, value),)) if isinstance(value, Linear) else (value.rest, value.fields)
    kept = []
    for at, width, content in fields:
        first, size = max(start, at), min(end, at + width) - max(start, at)
        if size > 0:
            piece = content if size == width else _cut(content, first - at, size, constraints)
            if isinstance(piece, Linear):
                kept.append((first, size, piece))
            else:
                rest = with_field(rest, piece, first, size)
    return rest, kept


def _cut(content: Linear, start: int, width: int, constraints: Constraints) -> Plain | Linear:
    if (start, width) == (0, 32) and (pointer := as_narrow(content)):
        return pointer
    if content.secret and not content.pointer and not start:
        return constraints.truncated(content, width)
    if content.pointer or content.secret or start not in (0, 32) or content.depth > 4:
        return field(constraints.bits(content), start, width)
    return shifted_right(constraints.truncated(content, start + width), start, constraints)


def _packed(rest: Plain, fields: list[Field], width: int) -> Value:
    """A narrow address says nothing of the bits above its field, so it stands alone only for a value no wider."""
    if not fields:
        return rest
    start, size, content = fields[0]
    is_whole = rest == 0 and len(fields) == 1 and not start and (size >= width or not is_narrow(content))
    return content if is_whole else Pack(rest, tuple(fields))


def segments(a: Value, b: Value, width: int) -> list[tuple[int, int]]:
    """Starts and widths that cut two values into what are likely to be their variables."""
    if width == 64 and any(isinstance(value, Pack) and len(value.fields) > tuning.MOST_FIELDS for value in (a, b)):
        return [(0, 64)]  # bytes of data
    edges = {*range(0, width, 64), width}
    for value in (a, b):
        if isinstance(value, Pack):
            edges.update(edge for start, size, _ in value.fields for edge in (start, start + size))
    if width == 64 and isinstance(a, int | Bits) and isinstance(b, int | Bits):
        uppers = {field(a, 32, 32), field(b, 32, 32)}
        if not uppers <= {0, mask(32)}:
            edges.add(32)
        if isinstance(a, int) and isinstance(b, int):  # few counters move by multiples of 65,536
            halves = (start for start in (0, 32) if trailing_zeros((a ^ b) >> start & mask(32)) in range(16, 24))
            edges.update(edge for start in halves for edge in (start, start + 16, start + 32))
    ordered = sorted(edges)
    return [(start, end - start) for start, end in itertools.pairwise(ordered)]
