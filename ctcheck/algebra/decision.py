"""Decides truth values: takes a goal apart into inequalities and congruences, and proves each."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ctcheck.algebra import terms
from ctcheck.algebra.branching import THOROUGH, UTMOST, Effort, is_negative, is_zero
from ctcheck.algebra.evaluation import Column
from ctcheck.algebra.polynomials import Polynomial, combine, is_bit, multiply, nearest_multiple, specialise
from ctcheck.algebra.substitution import rebuilt
from ctcheck.algebra.system import System
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.algebra.translation import Translator

BUDGET = 6_000_000
_MAX_SPLITS = 3
_MAX_SCALES = 40
_RECENT = 12
_LAYER_GAP = 8


def conjuncts(truth: Value) -> Iterator[Value]:
    """Truth values that all hold exactly when `truth` does, with negations moved inwards where they can be."""
    pending = [truth]
    while pending:
        part = pending.pop()
        opposite = terms.negation(part)
        if is_a(part, "and") and _is_logical(part):
            pending += part.args[::-1]
        elif is_a(opposite, "or") and _is_logical(opposite):
            pending += map(terms.negation, opposite.args[::-1])
        elif is_a(part, "zero") and is_a(part.args[0], "join"):
            pending += map(terms.zero, part.args[0].args[::-1])
        elif is_a(opposite, "nonnegative"):
            yield terms.at_most(opposite.args[0], -1)
        elif part != 1:
            yield part


def _is_logical(term: Term) -> bool:
    return all(terms.fits(arg, 0, 1) for arg in term.args)


def congruence(truth: Value) -> tuple[Value, int] | None:
    """The value and the modulus, if `truth` says that the one is a multiple of the other."""
    if is_a(truth, "zero") and is_a(truth.args[0], "remainder"):
        return truth.args[0].args[0], truth.args[0].data[0]
    return None


class Prover:
    """`samples` holds `count` values of every term in play, on inputs that meet the assumptions."""

    def __init__(self, samples: Mapping[Value, Column], count: int) -> None:
        self.system = System(count, BUDGET)
        self._translator = Translator(self.system, samples)
        self._samples = samples
        inputs = (term for term in samples if is_a(term, "input"))
        self._inputs = {number: term for term in inputs for (number,) in self._translator.polynomial(term)}
        self._products = [term for term in samples if is_a(term, "product")]

    def assume(self, truth: Value) -> None:
        for fact in self._constraints(truth):
            self.system.facts += [fact, *self._scaled(fact)]

    def _scaled(self, fact: Polynomial) -> Iterator[Polynomial]:
        """A bound on a whole input, times each limb that it is multiplied with: this bounds every partial product."""
        if all(len(monomial) < 2 for monomial in fact):
            bounded = {self._inputs.get(number) for monomial in fact for number in monomial}
            partners = {b for term in self._products for a, b in (term.args, term.args[::-1]) if a in bounded}
            for number, limb in self._inputs.items():
                if limb in partners and limb.low >= 0:
                    yield multiply(fact, {(number,): 1})

    def with_masks(self, goals: Sequence[Value]) -> list[Value]:
        """The same goals, with each word that is proved to be 0 or all ones written as a choice between those."""
        cone, masking = terms.cone(goals), set[Value]()
        for term in reversed(cone):
            if term.kind not in ("sum", "product") or (term in masking and len(term.args) == 1):
                masking.update(term.args)
        new: dict[Value, Value] = {}
        for term in cone:
            value = new[term] = rebuilt(term, [new.get(arg, arg) for arg in term.args])
            if term in masking and is_a(value, "remainder") and set(self._samples[term]) == {0, max(value.high, 3)}:
                choice = terms.select(terms.quotient(value, value.high), value.high, 0)
                if self._proves_zero(self._translator.polynomial(terms.subtract(value, choice)), (), THOROUGH):
                    new[term] = choice
        return [new.get(goal, goal) for goal in goals]

    def hints(self) -> list[dict[Term, int]]:
        """Values of inputs near which a proof failed."""
        return [{self._inputs[n]: point[n] for n in self._inputs if n in point} for point in self.system.obstacles]

    def _constraints(self, truth: Value) -> list[Polynomial]:
        """Polynomials that are non-negative where `truth` holds."""
        found = []
        for part in conjuncts(truth):
            if is_a(part, "nonnegative"):
                found.append(self._translator.polynomial(part.args[0]))
            elif is_a(part, "zero"):
                found += [combine([(sign, self._translator.polynomial(part.args[0]))]) for sign in (1, -1)]
            else:
                found.append(combine([(1, self._translator.polynomial(part))], -1))
        return [_tightened(fact) for fact in found]

    def proves(self, truth: Value, given: Sequence[Polynomial] = ()) -> bool:
        return self.unproved_part(truth, given) is None

    def unproved_part(self, truth: Value, given: Sequence[Polynomial] = ()) -> Value | None:
        """Congruences go first: what they establish about dropped carries is what the bounds need."""
        parts = sorted(conjuncts(truth), key=lambda part: not congruence(part))
        return next((part for part in parts if not self._proves(part, given)), None)

    def _proves(self, goal: Value, given: Sequence[Polynomial]) -> bool:
        polynomial, opposite = self._translator.polynomial, terms.negation(goal)
        if is_a(goal, "or") and _is_logical(goal):
            return self._proves_either(*goal.args, given=given)
        if is_a(opposite, "and") and _is_logical(opposite):
            return self._proves_either(*map(terms.negation, opposite.args), given=given)
        if is_a(goal, "select"):
            condition, a, b = goal.args
            cases = ((condition, a), (terms.negation(condition), b))
            return all(self.proves(case, [*given, *self._constraints(when)]) for when, case in cases)
        if multiple := congruence(goal):
            value, modulus = multiple
            return self._proves_multiple(self.system.expand(polynomial(value), modulus)[1], modulus, given)
        if is_a(goal, "zero"):
            gap = polynomial(goal.args[0])
            return self._proves_zero(self.system.expand(gap, 0)[1], given) or self._proves_zero(gap, given)
        slack = polynomial(goal.args[0]) if is_a(goal, "nonnegative") else combine([(1, polynomial(goal))], -1)
        shortfall = combine([(-1, slack)], -1)
        if is_negative(self.system, shortfall, given, THOROUGH):
            return True
        return is_negative(self.system, shortfall, [*self._identities(), *given], UTMOST)

    def _identities(self) -> Iterator[Polynomial]:
        """Linear reasoning cannot see through Karatsuba's signs, but they cancel from a top word's identity."""
        system = self.system
        if any(len(monomial) > 1 for fact in system.facts for monomial in fact):
            recent = [number for number, variable in system.variables.items() if not variable.is_remainder]
            for number in recent[-_RECENT:]:
                identity = system.identity(number, THOROUGH.substitutions)
                products = [monomial for monomial in identity if len(monomial) > 1]
                if products and not any(is_bit(number) for monomial in products for number in monomial):
                    yield from (identity, combine([(-1, identity)]))

    def _proves_either(self, *options: Value, given: Sequence[Polynomial]) -> bool:
        return any(
            self.proves(conclusion, [*given, *self._constraints(terms.negation(other))])
            for other, conclusion in (options, options[::-1])
        )

    def _proves_zero(self, polynomial: Polynomial, given: Sequence[Polynomial], effort: Effort = UTMOST) -> bool:
        if not is_zero(self.system, polynomial, given, effort):
            return False
        if polynomial and not given:
            self.system.facts += [polynomial, combine([(-1, polynomial)])]
            self.system.prefer_splits(polynomial)
        return True

    def _proves_multiple(self, rest: Polynomial, modulus: int, given: Sequence[Polynomial], splits: int = 0) -> bool:
        """What is left after expansion is some unit times a small sum of dropped carries, which should be zero."""
        if not rest or self._proves_rescaled_zero(rest, modulus, given):
            return True
        system = self.system
        selectors = [number for monomial in rest if len(monomial) > 1 for number in monomial if is_bit(number)]
        if not selectors or splits == _MAX_SPLITS:
            left = self._translator.divide(rest, *system.interval(rest), modulus, THOROUGH).remainder
            return is_zero(system, left, given, THOROUGH)
        bit = max(selectors)
        for value in (0, 1):
            case = _reduced(specialise(rest, {bit: value}), 1, modulus)
            has_value = combine([(1 if value else -1, {(bit,): 1})], -value)
            if not self._proves_multiple(case, modulus, [*given, has_value], splits + 1):
                return False
        return True

    def _proves_rescaled_zero(self, rest: Polynomial, modulus: int, given: Sequence[Polynomial]) -> bool:
        relevant = self.system.samples({}) == 0
        for fact in given:
            relevant &= self.system.samples(fact) >= 0
        for candidate in _rescaled(rest, modulus):
            if not self.system.samples(candidate)[relevant].any():
                layers = list(self._layers(candidate, relevant))
                in_layers = len(layers) > 1 and all(self._proves_zero(layer, given, THOROUGH) for layer in layers)
                return in_layers or self._proves_zero(candidate, given)
        return False

    def _layers(self, polynomial: Polynomial, relevant: np.ndarray) -> Iterator[Polynomial]:
        """Parts that add up to it and that each seem to be zero: carries of far apart weights are separate matters."""
        layer: Polynomial = {}
        rest = polynomial
        for monomial in sorted(filter(None, polynomial), key=lambda m: abs(polynomial[m])):
            is_gap = layer and abs(polynomial[monomial]) > max(map(abs, layer.values())) << _LAYER_GAP
            if is_gap and len(seen := set(self.system.samples(layer)[relevant])) == 1:
                yield (found := combine([(1, layer)], -seen.pop()))
                layer, rest = {}, combine([(1, rest), (-1, found)])
            layer[monomial] = polynomial[monomial]
        yield rest


def _tightened(fact: Polynomial) -> Polynomial:
    """The same integer solutions, and fewer rational ones."""
    common = math.gcd(*(coefficient for monomial, coefficient in fact.items() if monomial)) or 1
    return combine([(1, {monomial: coefficient // common for monomial, coefficient in fact.items()})])


def _reduced(polynomial: Polynomial, factor: int, modulus: int) -> Polynomial:
    return combine(
        (c * factor - modulus * nearest_multiple(c * factor, modulus), {m: 1}) for m, c in polynomial.items()
    )


def _rescaled(polynomial: Polynomial, modulus: int) -> list[Polynomial]:
    """Multiples by units, the smallest first. Where one of them is zero, `polynomial` is a multiple of `modulus`."""
    common = math.gcd(*polynomial.values())
    units = [c for c in dict.fromkeys(map(abs, polynomial.values())) if math.gcd(c, modulus) == 1][:_MAX_SCALES]
    candidates = [_reduced(polynomial, pow(unit, -1, modulus), modulus) for unit in units]
    candidates.append({monomial: coefficient // common for monomial, coefficient in polynomial.items()})
    return sorted(candidates, key=lambda candidate: sum(c.bit_length() for c in candidate.values()))
