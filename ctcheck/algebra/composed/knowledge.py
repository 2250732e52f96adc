"""What is known after some calls: bounds on limbs, and the residues of whole elements modulo 2^255 - 19.

A residue is a polynomial in symbols, each of which stands for one value. To record that a sum of limbs has some
residue, the equation is solved for a limb that has none yet. So every entry is a true congruence, whatever was guessed.
"""

import functools
import random
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.composed.tables import are_few_bits, tabulated
from ctcheck.algebra.decision import congruence, conjuncts
from ctcheck.algebra.equality import SPECIFIED_KINDS, congruent, modulus_of
from ctcheck.algebra.solver import Facts, Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value, inputs_of, is_a, summands
from ctcheck.algebra.whole.residues import Residue, Ring, symbols_in
from ctcheck.algebra.x25519 import P

_MAX_SPLITS = 2


class _Choice(NamedTuple):
    """The residues of a symbol where the element `tested` is zero, and where it is not."""

    tested: Value
    cases: tuple[Residue, Residue]


def _is_stated(term: Term) -> bool:
    """Whether it is arithmetic on whole elements."""
    return term.kind == "product" or modulus_of(term) == P


def _key(value: Value) -> object:
    """The same for sums that differ only in the order and the grouping of their parts."""
    parts, constant = summands(value)
    return frozenset(parts.items()), constant


class Knowledge:
    """`other_congruences` are values with the moduli, other than p, of which they are multiples."""

    def __init__(self, solver: Solver) -> None:
        self.ring = Ring(P)
        self.other_congruences: list[tuple[Value, int]] = []
        self._facts = Facts(solver)
        self._residues: dict[Term, Residue] = {}
        self._specified: dict[object, Term] = {}
        self._meanings: dict[int, Value] = {}  # of symbols
        self._elements: dict[Term, dict[Value, None]] = defaultdict(dict)  # by each input that they depend on
        self._by_residue: dict[object, list[Value]] = defaultdict(list)
        self._is_reduced = functools.cache(self._shows_reduced)
        self._nonzero: set[int] = set()
        self._choices: dict[int, _Choice] = {}
        self._random = random.Random(P)

    def assume(self, truths: Iterable[Value], outputs: Container[Value] = ()) -> None:
        """A congruence is read as the definition of the `outputs` in it, or else of a function of the specification."""
        for part in (part for truth in truths for part in conjuncts(truth)):
            multiple, non_multiple = congruence(part), congruence(terms.negation(part))
            if multiple and multiple[1] == P:
                self._assume_multiple(multiple[0], outputs)
            elif multiple:
                self.other_congruences.append(multiple)
            elif non_multiple and non_multiple[1] == P:
                self.assume_nonzero(non_multiple[0])
            elif not any(term.kind in SPECIFIED_KINDS for term in terms.cone([part])):
                self._facts.add(part)

    def _assume_multiple(self, total: Value, outputs: Container[Value]) -> None:
        parts, _ = summands(total)
        defined = [x for x in parts if x in outputs] or [x for x in parts if x.kind == "x25519"][:1]
        value = terms.linear((parts[x], x) for x in defined)
        self.define(value, self.element(terms.subtract(value, total)))

    def assume_nonzero(self, value: Value) -> None:
        if len(residue := self.element(value)) == 1:
            self._nonzero |= symbols_in(residue)

    def define(self, value: Value, residue: Residue) -> None:
        """`value` is known to have that residue. This is of use if some part of it has none yet."""
        parts, _ = summands(value)
        unknown = next((x for x, weight in parts.items() if weight % P and self._is_unknown(x)), None)
        if unknown is None:
            return
        others = self._residue(terms.linear([(1, value), (-parts[unknown], unknown)]))
        if self._is_unknown(unknown):
            inverse = pow(parts[unknown], -1, P)
            self._residues[self._first_alike(unknown)] = self.ring.combine([(inverse, residue), (-inverse, others)])
            if not any(map(_is_stated, parts)):
                self._by_residue[frozenset(residue.items())].append(value)
                for limb in inputs_of([value]):
                    self._elements[limb][value] = None

    def _first_alike(self, term: Term) -> Term:
        """A function of the specification has one residue, however its arguments are written."""
        if term.kind not in ("x25519", "coordinate"):
            return term
        return self._specified.setdefault((term.kind, term.data, *map(_key, term.args)), term)

    def _is_unknown(self, term: Term) -> bool:
        is_derived = _is_stated(term) and term.kind not in ("x25519", "coordinate")
        return not is_derived and self._first_alike(term) not in self._residues

    def element(self, value: Value) -> Residue:
        """The residue of a value. The part that code has made is matched with an earlier element, or gets a symbol."""
        parts, _ = summands(value)
        code = {x: weight for x, weight in parts.items() if not _is_stated(x)}
        if any(map(self._is_unknown, code)):
            whole = value if len(code) == len(parts) else terms.linear((weight, x) for x, weight in code.items())
            known = self._recognised(whole)
            self.define(whole, self._named(whole) if known is None else known)
        return self._residue(value)

    def _residue(self, value: Value) -> Residue:
        parts, constant = summands(value)
        return self.ring.combine([(weight, self._of_term(term)) for term, weight in parts.items()], constant)

    def _of_term(self, term: Term) -> Residue:
        term = self._first_alike(term)
        if term not in self._residues:
            match term.kind:
                case _ if self._is_unknown(term):
                    self._residues[term] = self._symbol(term)
                case "product":
                    self._residues[term] = self.ring.product(*map(self.element, term.args))
                case "power":
                    self._residues[term] = self.ring.power_of_factors(self.element(term.args[0]), term.data[0])
                case _:
                    self._residues[term] = self.element(term.args[0])
        return self._residues[term]

    def _symbol(self, meaning: Value) -> Residue:
        residue = self.ring.symbol()
        self._meanings |= dict.fromkeys(symbols_in(residue), meaning)
        return residue

    def meanings(self, symbols: Iterable[int]) -> list[Value] | None:
        found = [self._meanings.get(symbol) for symbol in symbols]
        return None if None in found else [value for value in found if value is not None]

    def _relatives(self, value: Value) -> list[Value]:
        """The elements that share an input with it. Tables need none, since they can be evaluated."""
        inputs = inputs_of([value])
        return [] if are_few_bits(inputs) else [*{x: None for limb in inputs for x in self._elements.get(limb, ())}]

    def _recognised(self, value: Value) -> Residue | None:
        """The residue of an earlier element, if code has only moved its bits or carried its limbs."""
        if not any(map(self._is_unknown, summands(value)[0])):
            return self._residue(value)
        relatives = self._relatives(value)
        sample = self._at_random([value, *relatives] if relatives else [])
        for other in relatives:
            for signed in (other, terms.product(-1, other)):
                if sample(goal := congruent(value, signed, P)) == 1 and self._facts.imply([goal]):
                    return self._residue(signed)
        return None

    def _at_random(self, values: Sequence[Value]) -> Substitution:
        return Substitution({x: self._random.randint(x.low, x.high) for x in inputs_of(values)})

    def _named(self, value: Value) -> Residue:
        """A new symbol. If code chose the value by whether some element is zero, both cases are kept."""
        residue = self._symbol(value)
        [symbol] = symbols_in(residue)
        for tested in filter(self._is_reduced, self._relatives(value)):
            at_zero, otherwise = map(self._recognised, self._cases(value, tested))
            if at_zero is not None and otherwise is not None:
                self._choices[symbol] = _Choice(tested, (at_zero, otherwise))
                if list(at_zero) == [()] and otherwise == self._residue(tested):
                    self._nonzero.add(symbol)
                break
        return residue

    def _shows_reduced(self, element: Value) -> bool:
        """Whether it is a sum of limbs that is below p, and so is a multiple of p only if each limb is zero."""
        parts, constant = summands(element)
        is_plain = not constant and all(x.kind == "input" and x.low == 0 < weight for x, weight in parts.items())
        return is_plain and self._facts.imply([terms.at_most(element, P - 1)])

    def _cases(self, value: Value, tested: Value) -> tuple[Value, Value]:
        """`value` where the reduced element `tested` is zero, and where it is not."""
        limbs, own = summands(tested)[0], set[Value]()
        sample, decided = self._at_random([tested]), {}
        for term in terms.cone([value]):
            if term in limbs or (term.args and all(isinstance(arg, int) or arg in own for arg in term.args)):
                own.add(term)
                if term.high - term.low == 1:
                    goal = terms.zero(terms.subtract(term, sample(term)))
                    if self._facts.imply([goal], given=[terms.at_most(1, tested)]):
                        decided[term] = sample(term)
        return Substitution(dict.fromkeys(limbs, 0))(value), Substitution(decided)(value)

    def are_congruent(self, value: Value, stated: Value) -> bool:
        return self._is_zero(self.ring.combine([(-1, self.element(stated)), (1, self.element(value))]))

    def _is_zero(self, residue: Residue, splits: int = 0) -> bool:
        residue = self.ring.by_fermat(residue, self._nonzero)
        tested = [self._choices[symbol].tested for symbol in sorted(symbols_in(residue)) if symbol in self._choices]
        if not tested or splits == _MAX_SPLITS:
            return not residue
        chosen = {symbol: choice.cases for symbol, choice in self._choices.items() if choice.tested is tested[0]}
        at_zero, otherwise = (self.ring.replaced(residue, {s: x[case] for s, x in chosen.items()}) for case in (0, 1))
        own = self._residue(tested[0])
        if len(own) == 1 == len(symbols_in(own)):
            at_zero = self.ring.replaced(at_zero, {symbol: {} for symbol in symbols_in(own)})
        return self._is_zero(at_zero, splits + 1) and self._is_zero(otherwise, splits + 1)

    def shows(self, truth: Value) -> bool:
        return all(map(self._shows, conjuncts(truth)))

    def _shows(self, part: Value) -> bool:
        multiple, non_multiple = congruence(part), congruence(terms.negation(part))
        if multiple and multiple[1] == P:
            return self._is_zero(self.element(multiple[0]))
        if non_multiple and non_multiple[1] == P:
            residue = self.element(non_multiple[0])
            return len(residue) == 1 and symbols_in(residue) <= self._nonzero
        stated = [term for term in terms.cone([part]) if modulus_of(term) == P]
        part = Substitution(self._reduced_elements(stated))(part)
        return not any(term.kind in SPECIFIED_KINDS for term in terms.cone([part])) and self._follows(part)

    def _reduced_elements(self, stated: Sequence[Term]) -> Mapping[Term, Value]:
        """Each of these terms is reduced, so it equals any reduced element that has its residue."""
        alike = {term: self._by_residue.get(frozenset(self.element(term).items()), ()) for term in stated}
        return {term: element for term in stated for element in alike[term] if self._is_reduced(element)}

    def _follows(self, goal: Value) -> bool:
        """Where it asks of many elements whether they are zero, the first that is zero should settle it."""
        if (table := tabulated([goal])) and all(row == (1,) for row in table.rows):
            return True
        asked = [term.args[0] for term in terms.cone([goal]) if is_a(term, "zero")]
        for tested in filter(self._is_reduced, (x for x in asked if x in self._relatives(x))):
            at_zero, goal = self._cases(goal, tested)
            if not self._facts.imply([at_zero]):
                return False
        return self._facts.imply([goal])
