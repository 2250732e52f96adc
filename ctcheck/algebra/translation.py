"""Terms as polynomials over a system's variables.

Each division by a constant makes a quotient and a remainder. Samples suggest when one is no news: a carry that is
always zero, or equal to an earlier one. Each guess is proved before use, so bad samples can only cost a proof.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.branching import QUICK, THOROUGH, Effort, is_negative, is_zero
from ctcheck.algebra.evaluation import Column, evaluate, floor_divide
from ctcheck.algebra.guesses import Guesser
from ctcheck.algebra.polynomials import (
    Polynomial,
    combine,
    constant,
    difference,
    is_bit,
    multiply,
    nearest_multiple,
)
from ctcheck.algebra.system import System, Variable
from ctcheck.algebra.terms import Term, Value
from ctcheck.isa.operations import mask

_WIDEST_WORD = 1 << 64
_LOOKALIKES = 3
_SMALL = 1 << 16


class Division(NamedTuple):
    quotient: Polynomial
    remainder: Polynomial


class Translator:
    """`samples` has a column for every input."""

    def __init__(self, system: System, samples: Mapping[Value, Column]) -> None:
        self.system = system
        self._samples = dict(samples)
        self._carried = {(term.args[0], term.data[0]) for term in samples if terms.is_a(term, "quotient")}
        self._polynomials: dict[Term, Polynomial] = {}
        self._shared: dict[object, Polynomial] = {}
        self._divisions: dict[object, Division] = {}
        self._guesser = Guesser(system)
        self._remainders: dict[tuple[int, ...], list[Polynomial]] = {}  # by divisor and samples

    def polynomial(self, value: Value) -> Polynomial:
        if isinstance(value, int):
            return constant(value)
        if value not in self._polynomials:
            cone = terms.cone([value])
            if not all(term in self._samples for term in cone):  # made in taking a goal apart
                self._samples |= evaluate(cone, self._samples, self.system.sample_count)
            for term in cone:
                if term not in self._polynomials:
                    self._polynomials[term] = self._checked(term, self._translate(term))
        return self._polynomials[value]

    def _checked(self, term: Term, polynomial: Polynomial) -> Polynomial:
        """A guard against faults of our own: the two meanings must agree wherever we have looked."""
        values = self._samples[term]
        if ((self.system.samples(polynomial) != values) | (values < term.low) | (values > term.high)).any():
            raise AssertionError(f"a term of kind {term.kind} and its polynomial differ on a sample")
        return polynomial

    def _translate(self, term: Term) -> Polynomial:
        args = [self.polynomial(arg) for arg in term.args]
        match term.kind:
            case "sum":
                return combine(zip(term.data[1:], args, strict=True), term.data[0])
            case "join":
                return combine(zip((1 << offset for offset in term.data), args, strict=True))
            case "product":
                return multiply(*map(self._factor, term.args))
            case "quotient":
                return self._division_of(term).quotient
            case "remainder":
                return self._division_of(term).remainder
            case "select":
                return self._select(term)
            case "and" | "or" | "xor":
                both = self._conjunction(term)
                if term.kind == "and":
                    return both
                either = combine([(1, args[0]), (1, args[1]), (-1 if term.kind == "or" else -2, both)])
                return self._name(either, term.low, term.high)
            case "nonnegative":
                return self._nonnegative(args[0], *terms.interval(term.args[0]))
            case "zero":
                low, high = terms.interval(term.args[0])
                positive = self._nonnegative(combine([(1, args[0])], -1), low - 1, high - 1)
                return difference(self._nonnegative(args[0], low, high), positive)
        return {(self.system.declare(Variable(term.low, term.high, self._samples[term])),): 1}

    def _name(self, polynomial: Polynomial, low: int, high: int) -> Polynomial:
        """A variable for a polynomial that is known to lie in [`low`, `high`], where that keeps something."""
        if len(polynomial) < 2 or all(is_bit(number) for monomial in polynomial for number in monomial):
            return polynomial
        key = frozenset(polynomial.items())
        if key not in self._shared:
            least, most = self.system.interval(polynomial)
            variable = Variable(max(low, least), min(high, most), self.system.samples(polynomial), polynomial)
            self._shared[key] = {(self.system.declare(variable),): 1}
        return self._shared[key]

    def _factor(self, value: Value) -> Polynomial:
        """A machine word is named, so that its products get bounds. A whole number is multiplied out into limbs."""
        polynomial = self.polynomial(value)
        if terms.fits(value, -_WIDEST_WORD, _WIDEST_WORD):
            return self._name(polynomial, *terms.interval(value))
        return polynomial

    def _select(self, term: Term) -> Polynomial:
        condition = self._name(self.polynomial(term.args[0]), 0, 1)
        self.system.prefer_splits(condition)
        a = self._given(term.args[1], combine([(1, condition)], -1))
        b = self._given(term.args[2], combine([(-1, condition)]))
        return self._name(combine([(1, b), (1, multiply(condition, difference(a, b)))]), term.low, term.high)

    def _given(self, value: Value, assumption: Polynomial) -> Polynomial:
        """`value` where `assumption >= 0`. A negation that is chosen only for negative numbers always wraps."""
        if terms.is_a(value, "remainder"):
            carry = self._division_of(value).quotient
            seen = set(self.system.samples(carry)[self.system.samples(assumption) >= 0])
            if len(seen) == 1 and any(carry):
                [guess] = seen
                if is_zero(self.system, combine([(1, carry)], -guess), [assumption], QUICK):
                    return combine([(1, self.polynomial(value.args[0]))], -guess * value.data[0])
        return self.polynomial(value)

    def _conjunction(self, term: Term) -> Polynomial:
        """The bitwise `and` of a bitwise term's arguments. `or` and `xor` are linear in it."""
        key = frozenset(term.args)
        if key not in self._shared:
            a, b = map(self.polynomial, term.args)
            small, large = sorted(terms.interval(arg)[1] for arg in term.args)
            if large == 1:
                both = multiply(self._name(a, 0, 1), self._name(b, 0, 1))
                if not self.system.samples(both).any() and is_zero(self.system, both, (), QUICK):
                    both = {}  # as with the two carries of a three-way sum
            else:
                variable = Variable(0, small, self.system.samples(a) & self.system.samples(b))
                both = {(self.system.declare(variable),): 1}
                headroom = combine([(-1, a), (-1, b), (1, both)], mask(large.bit_length()))
                variable.facts += [difference(a, both), difference(b, both), headroom]
            self._shared[key] = both
        return self._shared[key]

    def _nonnegative(self, polynomial: Polynomial, low: int, high: int) -> Polynomial:
        scale = 1 << max(-low, high).bit_length()
        return combine([(1, self.divide(polynomial, low, high, scale, QUICK).quotient)], 1)

    def _division_of(self, term: Term) -> Division:
        """A carry that the code drops must be explained, or no proof follows. One that it uses may stay as it is."""
        [dividend], [divisor] = term.args, term.data
        effort = QUICK if (dividend, divisor) in self._carried else THOROUGH
        return self.divide(self.polynomial(dividend), *terms.interval(dividend), divisor, effort)

    def divide(self, dividend: Polynomial, low: int, high: int, divisor: int, effort: Effort) -> Division:
        """`dividend` is known to lie in [`low`, `high`]."""
        common = math.gcd(divisor, *(coefficient for monomial, coefficient in dividend.items() if monomial))
        if common > 1:
            reduced = combine([(1, {monomial: coefficient // common for monomial, coefficient in dividend.items()})])
            part = self.divide(reduced, low // common, high // common, divisor // common, effort)
            return Division(part.quotient, combine([(common, part.remainder)], dividend.get((), 0) % common))
        if divisor == 1:
            return Division(dividend, {})
        whole = {m: nearest_multiple(c, divisor) for m, c in dividend.items() if m and abs(c) >= divisor}
        if whole and divisor < _SMALL:  # the parity of `19 * (2 * a + b)` is that of `b`
            rest = combine([(1, dividend), (-divisor, whole)])
            part = self.divide(rest, *self.system.interval(rest), divisor, effort)
            total = combine([(1, whole), (1, part.quotient)])
            return Division(self._name(total, low // divisor, high // divisor), part.remainder)
        key = (frozenset(dividend.items()), divisor)
        if key not in self._divisions:
            least, most = self.system.interval(dividend)
            self._divisions[key] = self._divide(dividend, max(low, least), min(high, most), divisor, effort)
        return self._divisions[key]

    def _divide(self, dividend: Polynomial, low: int, high: int, divisor: int, effort: Effort) -> Division:
        system, least = self.system, low // divisor
        shifted = combine([(1, dividend)], -least * divisor)
        if least == high // divisor:
            return Division(constant(least), self._name(shifted, low % divisor, high % divisor))
        values = system.samples(shifted)
        quotients = floor_divide(values, divisor)
        remainders = values - quotients * divisor
        lookalikes = self._remainders.setdefault((divisor, *remainders), [])
        for known in [*map(constant, set(remainders) if len(set(remainders)) == 1 else ()), *lookalikes[-2:]]:
            whole, rest = system.expand(difference(dividend, known), divisor)
            if not rest:
                return Division(self._name(whole, least, high // divisor), known)

        quotient = Variable(0, high // divisor - least, quotients, divisor=divisor, sources=system.sources(shifted))
        q = system.declare(quotient)
        remainder = Variable(0, divisor - 1, remainders, {**shifted, (q,): -divisor}, is_remainder=True)
        r = system.declare(remainder)
        quotient.numerator = {**shifted, (r,): -1}
        system.prefer_splits(monomial for monomial, coefficient in dividend.items() if abs(coefficient) > 1)

        guesses = self._guesser.guesses(shifted, quotient, _LOOKALIKES if effort is THOROUGH else 1)
        for rank, guess in enumerate(guesses):
            if is_zero(system, difference({(q,): 1}, guess), (), effort if rank < 2 else QUICK):
                rest = self._name(combine([(1, shifted), (-divisor, guess)]), 0, divisor - 1)
                lookalikes.append(rest)
                return Division(combine([(1, guess)], least), rest)
        looks_like_a_bit = 1 < quotient.high < _SMALL and max(quotients, default=2) <= 1
        if looks_like_a_bit and is_negative(system, {(q,): 1, (): -2}, (), THOROUGH):
            return self._divide(dividend, low, (least + 2) * divisor - 1, divisor, QUICK)
        lookalikes.append({(r,): 1})
        self._guesser.remember(q)
        return Division(combine([(1, {(q,): 1})], least), {(r,): 1})
