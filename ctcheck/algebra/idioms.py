"""Undoes what compilers do to arithmetic on words, so that carries cancel as they did in the source.

Each function returns terms with the same values as those that it is given.
"""

from collections.abc import Mapping, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.evaluation import Column
from ctcheck.algebra.low_bits import same_low_bits
from ctcheck.algebra.substitution import rebuilt
from ctcheck.algebra.terms import Term, Value, is_a

_WORD = 1 << 64


def _is_wrap(value: Value, kind: str) -> bool:
    return is_a(value, kind) and value.data == (_WORD,)


def with_choices_made(roots: Sequence[Value], truths: Sequence[Value]) -> list[Value]:
    """The same values where all of `truths` hold. Clang may branch on a bit, and also mask words with it."""
    sides = {terms.negation(truth): 2 for truth in truths} | dict.fromkeys(truths, 1)
    new: dict[Value, Value] = {}
    for term in terms.cone(roots) if truths else ():
        args = [new.get(arg, arg) for arg in term.args]
        new[term] = (
            args[sides[term.args[0]]] if term.kind == "select" and term.args[0] in sides else rebuilt(term, args)
        )
    return [new.get(root, root) for root in roots]


def with_halves_reunited(roots: Sequence[Value], samples: Mapping[Value, Column]) -> list[Value]:
    """Gives back its low half to each product that has only a high one. Samples suggest it, and it is then proved.

    With `m = t * c % 2**64`, Clang forms the high half of `m * n` from `m`, but the low half as `t * (c * n)`.
    Where `t + m * n` has a low half of zero, GCC takes its carry to be `t != 0`.
    """
    cone = terms.cone(roots)
    whole = {term.args[0] for term in cone if _is_wrap(term, "remainder")}
    parted = [t.args[0] for t in cone if _is_wrap(t, "quotient") and t.high >> 32 and t.args[0] not in whole]
    products = {tuple(samples[product] % _WORD): product for product in parted}
    partners: dict[Term, Value] = {}
    for term in cone if products else ():
        if _is_wrap(term, "remainder") or (term.kind == "zero" and terms.fits(term.args[0], 0, _WORD - 1)):
            sign, [value] = -1 if term.kind == "zero" else 1, term.args
            product = products.get(tuple(sign * samples[value] % _WORD))
            is_apart = product is not None and term not in terms.cone([product])
            if product is not None and is_apart and same_low_bits(terms.product(sign, value), product, 64):
                partners[term] = product
    new: dict[Value, Value] = {}

    def rebuild(root: Value) -> Value:
        for term in terms.cone([root], new):
            args = [new.get(arg, arg) for arg in term.args]
            if term in partners:
                low = terms.remainder(rebuild(partners.pop(term)), _WORD)
                carry = terms.quotient(terms.add(low, args[0]), _WORD) if term.kind == "zero" else None
                new[term] = low if carry is None else terms.negation(carry)
            elif term not in new:
                new[term] = rebuilt(term, args)
        return new.get(root, root)

    return list(map(rebuild, roots)) if partners else list(roots)


def with_borrows_merged(roots: Sequence[Value]) -> list[Value]:
    """`x - y - borrow` on 128 bits is compiled as two steps, each with a borrow of its own. This makes them one.

    If `a == 2**64 * q + r`, then `r + b` has the low word of `a + b`, and a carry that is less than that one's by `q`.
    """
    new: dict[Value, Value] = {}
    for term in terms.cone(roots):
        args = [new.get(arg, arg) for arg in term.args]
        new[term] = rebuilt(term, args)
        if (_is_wrap(term, "quotient") or _is_wrap(term, "remainder")) and is_a(total := args[0], "sum"):
            wrapped = [arg for factor, arg in zip(total.data[1:], total.args, strict=True) if factor == 1]
            differences = {word: inner for word in wrapped if (inner := _difference_in(word)) is not None}
            merged = terms.subtract(terms.add(total, *differences.values()), *differences)
            low, high = terms.interval(terms.quotient(merged, _WORD))
            if differences and high - low <= 1:
                borrows = (terms.quotient(inner, _WORD) for inner in differences.values())
                carry = terms.subtract(terms.quotient(merged, _WORD), *borrows)
                new[term] = carry if term.kind == "quotient" else terms.remainder(merged, _WORD)
    return [new.get(root, root) for root in roots]


def _difference_in(word: Value) -> Value | None:
    """The number that `word` was wrapped from, if that can be negative and has at most one borrow."""
    if is_a(word, "select") and set(word.args[1:]) == {0, _WORD - 1}:
        return terms.select(word.args[0], *(-1 if side else 0 for side in word.args[1:]))
    if is_a(word, "remainder") and word.data == (_WORD,) and terms.fits(word.args[0], -_WORD, _WORD - 1):
        return word.args[0]
    return None
