"""Division by a constant, which compilers write as a multiplication and a shift. With it, `i % 15` has bounds."""

from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import window
from ctcheck.taint.domains.linear import WORD, Linear, Number, derived, lone_atom, plus, quotient, remainder

_LEAST_RECIPROCAL = 1 << 7


def divided(kind: str, dividend: Number, divisor: int) -> Number | None:
    """For "divide" or "remainder"."""
    if not _is_plain(dividend) or not isinstance(dividend, Linear) or not divisor & divisor - 1:
        return None
    return (quotient if kind == "divide" else remainder)(dividend, divisor)


def high_product(number: Number, factor: int, width: int, constraints: Constraints) -> Number | None:
    """Both are below `2**width`. A shift may follow, and only then show the divisor."""
    if not _is_plain(number) or not isinstance(number, Linear) or factor < _LEAST_RECIPROCAL:
        return None
    exact = _as_quotient(number, factor, width, constraints)
    return (
        derived("scaled", anything(64 + factor.bit_length() - width), number, factor, width) if exact is None else exact
    )


def shifted_product(value: Number, count: int, constraints: Constraints) -> Number | None:
    """The value shifted right, if that is a quotient."""
    if not _is_plain(value) or not isinstance(value, Linear):
        return None
    if (atom := lone_atom(value)) and atom.kind == "scaled":
        return _as_quotient(atom.args[0], atom.args[1], atom.args[2] + count, constraints)
    core, factor = value.core
    if factor < _LEAST_RECIPROCAL or value.constant % factor:
        return None
    number = plus(core, value.constant // factor)
    fits = isinstance(number, Linear) and window(constraints.range(number))[1] * factor <= WORD
    return _as_quotient(number, factor, count, constraints) if fits and isinstance(number, Linear) else None


def _is_plain(value: Number) -> bool:
    return isinstance(value, Linear) and not (value.secret or value.pointer)


def _as_quotient(number: Linear, factor: int, count: int, constraints: Constraints) -> Number | None:
    """`n * factor / 2**count` exceeds `n / divisor` by `n * excess / (divisor * 2**count)`.

    While that is below `1 / divisor`, it cannot reach the next whole number.
    """
    divisor = -(-(1 << count) // factor)
    excess, most = factor * divisor - (1 << count), window(constraints.range(number))[1]
    return divided("divide", number, divisor) if divisor <= WORD and most * excess >> count == 0 else None
