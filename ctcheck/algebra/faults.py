"""The faults that the meaning of an instruction leaves out: of division and of pointer authentication."""

from ctcheck.algebra import terms
from ctcheck.algebra.lowering import lower
from ctcheck.algebra.terms import Value


def pointer_key(instruction: str) -> str:
    """Which key signs or authenticates: `ia` for `paciasp` and for `retaa`, `db` for `autdb`."""
    name = instruction.split()[0]
    return name[3:5] if name.startswith(("pac", "aut")) else "i" + name.removesuffix("z")[-1]


def division_faults(width: int, dividend: Value, divisor: Value, is_signed: bool) -> Value:
    half = width // 2
    if not is_signed:
        return terms.at_most(terms.bits(divisor, 0, width), terms.bits(dividend, half, half))
    quotient = lower("divide_signed", width, 0, [dividend, divisor])
    fits = lower("equal", width, 0, [quotient, lower("sign_extend", width, 0, [quotient, half])])
    return terms.bitwise("or", lower("equal", width, 0, [divisor, 0]), terms.negation(fits))
