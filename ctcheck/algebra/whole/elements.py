"""Field elements: sums of limbs, each known to be congruent to a polynomial in the inputs."""

import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ctcheck.algebra import terms
from ctcheck.algebra.equality import congruent
from ctcheck.algebra.evaluation import FREE_KINDS, column, evaluate, filled
from ctcheck.algebra.solver import Facts, Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.algebra.whole.relations import balanced, dependences, natural_scale
from ctcheck.algebra.whole.residues import Residue, Ring

Key = TypeVar("Key")

_MAX_FACTORS = 12
_SPARE_SAMPLES = 6


@dataclass(frozen=True, eq=False)
class Element:
    """Each limb is an input, and belongs to no other element. Their sum and `offset` are congruent to `residue`."""

    weights: Mapping[Term, int]
    residue: Residue
    offset: int = 0

    @property
    def value(self) -> Value:
        return terms.add(weighted(self.weights), self.offset)


class Guess(NamedTuple):
    """Some values, by number, seem to add up to a polynomial in elements. Its monomials list their factors."""

    weights: dict[int, int]
    polynomial: dict[tuple[Element, ...], int]


def weighted(weights: Mapping[Term, int]) -> Value:
    return terms.linear((weight, limb) for limb, weight in weights.items())


def total_bound(value: Value, modulus: int) -> int | None:
    """The bound worth trying on an element that fills its words, where the bounds of its limbs say nothing."""
    low, high = terms.interval(value)
    full = 1 << 64 * math.ceil(modulus.bit_length() / 64)
    if low < 0 or not full - (full >> 8) <= high < 2 * full:
        return None
    return (2 * modulus if 2 * modulus < full else modulus) - 1


class Elements:
    """`facts` hold of the inputs, and grow by the bounds of new elements."""

    def __init__(self, modulus: int, facts: Iterable[Value], solver: Solver) -> None:
        self.ring, self.modulus = Ring(modulus), modulus
        self.facts = Facts(solver)
        self._owners: dict[Term, Element] = {}
        self._by_residue: dict[object, Element] = {}
        self._random = random.Random(modulus)
        for fact in facts:
            self.facts.add(fact)

    def _add(self, element: Element) -> None:
        self._owners |= dict.fromkeys(element.weights, element)
        self._by_residue[self.ring.split(element.residue)[1]] = element

    def declare(self, weights: Mapping[Term, int]) -> None:
        """Inputs that are in no element yet make new ones: one for each name that they have."""
        by_name: dict[str, dict[Term, int]] = defaultdict(dict)
        for limb, weight in weights.items():
            if limb not in self._owners and weight % self.modulus:
                by_name[limb.data[0]][limb] = weight
        for group in by_name.values():
            scale = natural_scale(list(group.values()), self.modulus)
            natural = {limb: balanced(weight * scale, self.modulus) for limb, weight in group.items()}
            self._add(Element(natural, self.ring.symbol()))

    def define(self, weights: Mapping[Term, int], residue: Residue) -> None:
        """This sum is known to have that residue. That is of use if its limbs are in no element yet."""
        if weights and self._owners.keys().isdisjoint(weights) and all(w % self.modulus for w in weights.values()):
            self._add(Element(weights, residue))

    def residue(self, weights: Mapping[Term, int]) -> Residue | None:
        """Of a sum of limbs, if it is a combination of whole elements."""
        rest, parts = dict(weights), list[tuple[int, Residue]]()
        for element in dict.fromkeys(self._owners[limb] for limb in weights if limb in self._owners):
            limb, weight = next(iter(element.weights.items()))
            factor = rest.get(limb, 0) * pow(weight, -1, self.modulus)
            parts += [(factor, element.residue), (-factor * element.offset, {(): 1})]
            for limb, weight in element.weights.items():
                rest[limb] = rest.get(limb, 0) - factor * weight
        return None if any(weight % self.modulus for weight in rest.values()) else self.ring.combine(parts)

    def congruent_to(self, residue: Residue) -> Value | None:
        """A constant, or a multiple of the latest element that has this residue."""
        if not any(residue):
            return residue.get((), 0)
        factor, key = self.ring.split(residue)
        if (element := self._by_residue.get(key)) is None:
            return None
        own, _ = self.ring.split(element.residue)
        return terms.product(balanced(factor * pow(own, -1, self.modulus), self.modulus), element.value)

    def guesses(self, values: Sequence[Value], degree: int) -> list[Guess]:
        """The ways in which `values` seem to add up to polynomials in the elements that they are computed from."""
        cone = terms.cone(values)
        factors = list(dict.fromkeys(self._owners[term] for term in cone if term in self._owners))
        if len(factors) > _MAX_FACTORS:
            return []
        monomials = [m for n in range(degree + 1) for m in itertools.combinations_with_replacement(factors, n)]
        count = len(monomials) + len(values) + _SPARE_SAMPLES
        free = [term for term in cone if term.kind in FREE_KINDS] + [x for factor in factors for x in factor.weights]
        inputs = {x: column(self._random.randint(x.low, x.high) for _ in range(count)) for x in dict.fromkeys(free)}
        samples = evaluate(cone, inputs, count)  # type: ignore[arg-type]
        totals = {
            factor: sum(w * inputs[limb] for limb, w in factor.weights.items()) + factor.offset for factor in factors
        }
        columns: list[Any] = [math.prod((totals[factor] for factor in m), start=filled(count, 1)) for m in monomials]
        columns += [filled(count, value) if isinstance(value, int) else samples[value] for value in values]
        found = []
        for last, relation in dependences([list(each) for each in columns], self.modulus).items():
            weights = {n - len(monomials): -c for n, c in (*relation.items(), (last, -1)) if n >= len(monomials)}
            polynomial = {monomials[n]: c for n, c in relation.items() if n < len(monomials)}
            if weights and any(polynomial):
                for number, weight in _rare_carries(values, weights).items():
                    weights[number] = weight
                    polynomial[()] = polynomial.get((), 0) + weight * samples[values[number]][0]
                scale = natural_scale(list(weights.values()), self.modulus)
                found.append(Guess(self._scaled(weights, scale), self._scaled(polynomial, scale)))
        return found

    def _scaled(self, coefficients: Mapping[Key, int], scale: int) -> dict[Key, int]:
        return {key: balanced(coefficient * scale, self.modulus) for key, coefficient in coefficients.items()}

    def establish(self, values: Sequence[Value], guess: Guess) -> dict[int, Value] | None:
        """Proves a guess. The values that it speaks of then make a new element, and these are its limbs."""
        computed = terms.linear((weight, values[number]) for number, weight in guess.weights.items())
        expected: list[tuple[int, Value]] = []
        residues: list[tuple[int, Residue]] = []
        for monomial, coefficient in guess.polynomial.items():
            value: Value = 1
            residue: Residue = {(): 1}
            for factor in monomial:
                value, residue = terms.product(value, factor.value), self.ring.product(residue, factor.residue)
            expected.append((coefficient, value))
            residues.append((coefficient, residue))
        goal = congruent(computed, terms.linear(expected), self.modulus)
        bound = total_bound(computed, self.modulus)
        if bound is None or not self.facts.imply([goal, terms.at_most(computed, bound)]):
            bound = None
            if not (self.facts.imply([goal]) or self.facts.imply([_with_factors_named(goal, self._owners)])):
                return None
        limbs = {number: terms.fresh("limb", *terms.interval(values[number])) for number in guess.weights}
        weights = {limb: guess.weights[number] for number, limb in limbs.items() if is_a(limb, "input")}
        assert len(weights) == len(limbs), "a constant is in no relation with elements"
        offset = -guess.polynomial.get((), 0)  # as when a multiple of the modulus is added to some limbs only here
        self._add(Element(weights, self.ring.by_name(self.ring.combine(residues, offset)), offset))
        if bound is not None:
            self.facts.add(terms.at_most(weighted(weights), bound))
        return limbs


def _rare_carries(values: Sequence[Value], weights: Mapping[int, int]) -> dict[int, int]:
    """Samples cannot weigh a carry that never changes in them. It counts as the limb that it left says."""
    by_value = {values[number]: weight for number, weight in weights.items()}
    return {
        number: by_value[limb] * value.data[0]
        for number, value in enumerate(values)
        if number not in weights and is_a(value, "quotient")
        if (limb := terms.remainder(value.args[0], value.data[0])) in by_value
    }


def _with_factors_named(goal: Value, owners: Mapping[Term, Element]) -> Value:
    """A goal that implies this one. Where a factor mixes elements, it is a new input, and one limb is solved for.

    That a column of Karatsuba's products is not negative is plain from the factors, but not from their parts.
    """
    factors = (arg for term in terms.cone([goal]) if term.kind == "product" for arg in term.args)
    sums = [x for x in factors if is_a(x, "sum") and x.high < 1 << 64 and all(is_a(arg, "input") for arg in x.args)]
    sums = [x for x in sums if len({owners.get(arg) for arg in x.args if isinstance(arg, Term)}) > 1]
    uses: Counter[Value] = Counter()
    basis = []
    for factor in sorted(sums, key=lambda each: len(each.args)):
        primitive = terms.quotient(factor, math.gcd(*factor.data))
        if is_a(primitive, "sum") and not all(uses[limb] for limb in primitive.args):
            basis.append(primitive)
            uses.update(primitive.args)
    solved: dict[Term, Value] = {}
    for primitive in basis:
        for limb, sign in zip(primitive.args, primitive.data[1:], strict=True):
            if isinstance(limb, Term) and abs(sign) == 1 and uses[limb] == 1:
                named = terms.fresh("factor", primitive.low, primitive.high)
                solved[limb] = terms.linear([(1, limb), (sign, named), (-sign, primitive)])
                break
    return Substitution(solved)(goal)
