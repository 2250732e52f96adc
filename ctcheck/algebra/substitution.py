"""Terms with some of their parts replaced, and simplified anew."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TypeVar

from ctcheck.algebra import terms
from ctcheck.algebra.edwards import coordinate_term
from ctcheck.algebra.lowering import lower
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.algebra.x25519 import x25519_term
from ctcheck.isa.operations import mask

Key = TypeVar("Key", bound=Value)


class Substitution:
    """Calling it gives a value with each key of `replacements` replaced. What replaces a key is left as it is."""

    def __init__(self, replacements: Mapping[Key, Value]) -> None:
        """A key that is a constant is passed over."""
        self._known: dict[Value, Value] = {key: value for key, value in replacements.items() if isinstance(key, Term)}

    def __contains__(self, term: object) -> bool:
        """Whether what becomes of `term` is settled."""
        return term in self._known

    def replace(self, term: Term, value: Value) -> None:
        """This does not change what has been worked out from `term` before."""
        self._known[term] = value

    def preview(self, values: Sequence[Value]) -> list[Value]:
        """What these would become, with nothing settled. New terms are made level by level."""
        known, new, levels = self._known, dict[Value, Value](), dict[Value, int]()
        cone = terms.cone(values, known)
        for term in cone:
            levels[term] = 1 + max((levels.get(arg, 0) for arg in term.args), default=0)
        for term in sorted(cone, key=levels.__getitem__):
            new[term] = rebuilt(term, [new[arg] if arg in new else known.get(arg, arg) for arg in term.args])
        return [new[value] if value in new else known.get(value, value) for value in values]

    def __call__(self, value: Value) -> Value:
        if isinstance(value, int):
            return value
        known = self._known
        if value not in known:
            for term in terms.cone([value], known):
                known[term] = rebuilt(term, [arg if isinstance(arg, int) else known[arg] for arg in term.args])
        return known[value]


def in_levels(roots: Sequence[Value]) -> list[Value]:
    """A copy on new inputs, whose terms are made level by level and not in the order in which the code ran.

    The prover undoes terms in the reverse of their order. So it then treats two operands alike, even if the work on one
    was done long before, or once for a whole loop.
    """
    inputs = (term for term in terms.cone(roots) if term.kind == "input")
    return Substitution({term: terms.fresh(term.data[0], term.low, term.high) for term in inputs}).preview(roots)


def rebuilt(term: Term, args: Sequence[Value]) -> Value:
    """The same operation on other arguments."""
    match term.kind:
        case _ if tuple(args) == term.args:
            return term
        case "sum":
            return terms.linear(zip(term.data[1:], args, strict=True), term.data[0])
        case "join":
            return _joined(term.data, args)
        case "and" | "or" | "xor":
            return terms.bitwise(term.kind, *(_within(new, old) for new, old in zip(args, term.args, strict=True)))
        case "select":
            return terms.select(_within(args[0], term.args[0]), args[1], args[2])
        case "product":
            return terms.product(*args)
        case "quotient" | "remainder":
            return _divided(term.kind, args[0], term.data[0])
        case "nonnegative" | "zero":
            return (terms.nonnegative if term.kind == "nonnegative" else terms.zero)(args[0])
        case "power":
            return terms.power(args[0], *term.data)
        case "x25519":
            return x25519_term(*args)
        case "coordinate":
            return coordinate_term(args[0], *term.data)
        case "table":
            return terms.table([_within(new, old) for new, old in zip(args, term.args, strict=True)], term.data)
        case "opaque":
            kind, width = term.data
            return lower(kind, width, 0, [_within(new, old) for new, old in zip(args, term.args, strict=True)])
    raise AssertionError(f"a term of kind {term.kind} has no arguments")


def _within(new: Value, old: Value) -> Value:
    """`new` stands for `old`, which is not negative, but its interval may be wider. This cuts it back."""
    width = terms.interval(old)[1].bit_length()
    return new if terms.fits(new, 0, mask(width)) else terms.bits(new, 0, width)


def _joined(offsets: Sequence[int], fields: Sequence[Value]) -> Value:
    rooms = [end - start for start, end in itertools.pairwise(offsets)]
    fit = all(terms.fits(field, 0, mask(room)) for field, room in zip(fields, rooms, strict=False))
    if fit and terms.interval(fields[-1])[0] >= 0:
        return terms.join(zip(offsets, fields, strict=True))
    return terms.linear((1 << offset, field) for offset, field in zip(offsets, fields, strict=True))


def _divided(kind: str, value: Value, divisor: int) -> Value:
    if is_a(value, "join") and divisor.bit_count() == 1:
        shift = divisor.bit_length() - 1
        return terms.bits(value, 0, shift) if kind == "remainder" else terms.bits(value, shift, value.high.bit_length())
    return (terms.quotient if kind == "quotient" else terms.remainder)(value, divisor)
