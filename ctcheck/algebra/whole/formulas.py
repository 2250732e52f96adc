"""Proves conditions on code that does any number of field operations.

Each operation is proved by itself, and its result is replaced by new inputs. Of those, later code knows only their
bounds, and the polynomial that they are congruent to. What the conditions state is then matched with such a result.
"""

from collections.abc import Mapping, Sequence

from flint import fmpz

from ctcheck.algebra import terms
from ctcheck.algebra.decision import congruence, conjuncts
from ctcheck.algebra.equality import modulus_of
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value
from ctcheck.algebra.whole import cuts
from ctcheck.algebra.whole.elements import Elements
from ctcheck.algebra.whole.residues import Residue

_WIDEST_FACTOR = 1 << 128  # no instruction multiplies a larger number


def is_field(modulus: int) -> bool:
    return modulus.bit_length() <= 1024 and bool(fmpz(modulus).is_prime())


def follows_by_steps(facts: Sequence[Value], goals: Sequence[Value], solver: Solver) -> bool:
    """For any goals that speak of one large prime."""
    moduli = {modulus for term in terms.cone(goals) if (modulus := modulus_of(term)) and modulus >> 64}
    primes = list(filter(is_field, moduli))
    return len(primes) == 1 and not formula_gap(primes[0], facts, {f"goal {n}": x for n, x in enumerate(goals)}, solver)


def formula_gap(modulus: int, facts: Sequence[Value], goals: Mapping[str, Value], solver: Solver) -> str | None:
    """Why `goals` were not shown to follow from `facts`, or None if they were. `modulus` is prime.

    Each goal comes under the words to give if it is the first to fail.
    """
    parts = [part for fact in facts for part in conjuncts(fact)]
    definitions = [multiple[0] for part in parts if (multiple := congruence(part)) and multiple[1] == modulus]
    bounds, gaps = [part for part in parts if not congruence(part)], []
    for step_cost in cuts.STEP_COSTS:
        formula = _Formula(Elements(modulus, bounds, solver), list(goals.values()), definitions)
        gap = formula.cut(step_cost) or next((words for words, goal in goals.items() if not formula.shows(goal)), None)
        if gap is None:
            return None
        gaps.append(gap)
    return gaps[0]


class _Formula:
    """Each of `definitions` is known to be a multiple of the modulus."""

    def __init__(self, elements: Elements, goals: Sequence[Value], definitions: Sequence[Value]) -> None:
        self._elements, self._ring, self._goals = elements, elements.ring, goals
        self._cut = Substitution({})
        self._limbs: set[Value] = set()  # the terms of the code that have been replaced
        self._residues: dict[Term, Residue | None] = {}
        self._stated: dict[Term, None] = {}
        for definition in definitions:
            self._read_statements([definition])
            summands, constant = terms.summands(definition)
            limbs = {term: c for term, c in summands.items() if term.kind == "input"}
            rest = self._residue(terms.linear(((-c, x) for x, c in summands.items() if x not in limbs), -constant))
            if rest is not None:
                elements.define(limbs, rest)
        self._read_statements(goals)

    def _read_statements(self, roots: Sequence[Value]) -> None:
        """The sums of inputs that stated terms read are the first elements."""
        cone = terms.cone(roots)
        self._stated |= dict.fromkeys(filter(self._is_stated, cone))
        from_inputs: set[Value] = set()
        for term in cone:
            is_plain = term in self._stated or term.kind in ("input", "sum", "join")
            if is_plain and all(isinstance(arg, int) or arg in from_inputs for arg in term.args):
                from_inputs.add(term)
        for term in self._stated:
            for arg in term.args:
                if arg in from_inputs:
                    self._elements.declare({x: c for x, c in terms.summands(arg)[0].items() if x.kind == "input"})
            if term in from_inputs:
                self._residue(term)  # so that its name is there when the code computes it

    def _is_stated(self, term: Term) -> bool:
        """Whether it is arithmetic on whole elements, which comes from a condition and not from code."""
        if term.kind == "product":
            return not all(terms.fits(arg, -_WIDEST_FACTOR, _WIDEST_FACTOR) for arg in term.args)
        return modulus_of(term) == self._elements.modulus

    def cut(self, step_cost: int) -> str | None:
        """Proves and replaces each operation, or says which one failed."""
        graph = cuts.Graph(self._goals, self._stated)
        for depth, layer in enumerate(graph.multiplications(step_cost, self._elements.modulus.bit_length()), 1):
            # What is no product by itself may be one together with the others of its kind.
            parts = [multiplication for multiplication in layer if not self._multiplies(graph, multiplication)]
            if parts and not self._replace([limb for part in parts for limb in part.results], degree=2):
                return (
                    f"{sum(part.partial_products for part in parts)} partial products, {depth} multiplications deep, "
                    "were not shown to add up to a product of field elements"
                )
        return None

    def _multiplies(self, graph: cuts.Graph, multiplication: cuts.Multiplication) -> bool:
        width = self._elements.modulus.bit_length()
        self._replace(graph.operand_limbs(multiplication.operands, self._limbs, width), degree=1)
        # An operand may also be the plain sum of a known element and of one that is yet to be found.
        sums = (operand for operand in multiplication.operands if operand not in self._limbs)
        parts = [part for operand in sums for part in terms.summands(operand)[0] if part not in self._limbs]
        self._replace(graph.operand_limbs(parts, self._limbs, width), degree=1)
        return self._replace(multiplication.results, degree=2)

    def _replace(self, candidates: Sequence[cuts.Limb], degree: int) -> bool:
        """Makes elements of those that can be shown to form some. Returns whether there are any."""
        elements, found = self._elements, False
        while pending := [limb for limb in candidates if self._limbs.isdisjoint(limb)]:
            parts = [term for limb in pending for term in limb]
            computed = dict(zip(parts, self._cut.preview(parts), strict=True))
            values = [terms.linear((factor, computed[term]) for term, factor in limb.items()) for limb in pending]
            guesses = elements.guesses(values, degree)
            limbs = elements.establish(values, guesses[0]) if guesses else None
            if limbs is None:
                break
            for number, symbol in limbs.items():
                first, *others = pending[number]
                # The other parts keep their values, and cancel wherever the whole limb is used.
                self._cut.replace(first, terms.subtract(terms.add(symbol, computed[first]), values[number]))
                for term in others:
                    self._cut.replace(term, computed[term])
                self._limbs.update(pending[number])
            found = True
        return found

    def _residue(self, value: Value) -> Residue | None:
        """Of a value whose code has been cut, if it is a polynomial in elements."""
        ring = self._ring
        if isinstance(value, int) or not self._is_stated(value):
            summands, constant = terms.summands(value)
            stated = [(c, self._residue(term)) for term, c in summands.items() if self._is_stated(term)]
            rest = self._elements.residue({term: c for term, c in summands.items() if not self._is_stated(term)})
            known = [(c, residue) for c, residue in (*stated, (1, rest)) if residue is not None]
            return ring.combine(known, constant) if len(known) > len(stated) else None
        if value not in self._residues:
            match value.kind, [self._residue(arg) for arg in value.args]:
                case "product", [dict(a), dict(b)]:
                    self._residues[value] = ring.product(a, b)
                case "remainder", [dict(a)]:
                    self._residues[value] = ring.name(a)
                case "power", [dict(a)]:
                    self._residues[value] = ring.power(a, value.data[0])
                case _:
                    self._residues[value] = None
        return self._residues[value]

    def shows(self, goal: Value) -> bool:
        """With each stated value replaced by an element, what is left is about the code after its last product."""
        goal, modulus = self._cut(goal), self._elements.modulus
        matched = Substitution({})
        for term in terms.cone([goal]):
            if modulus_of(term) == modulus and (element := self._congruent_to(term)) is not None:
                matched.replace(term, terms.remainder(matched(element), modulus))
        goal = matched(goal)
        is_open = any(self._is_stated(term) and term.kind != "remainder" for term in terms.cone([goal]))
        return not is_open and self._elements.facts.imply([goal])

    def _congruent_to(self, term: Term) -> Value | None:
        """A value without the products and powers that `term` states."""
        if (whole := self._element_for(term)) is not None or term.kind != "remainder":
            return whole
        summands, _ = terms.summands(term.args[0])
        stated = {summand: c for summand, c in summands.items() if self._is_stated(summand)}
        total = terms.linear((c, summand) for summand, c in stated.items())
        parts = [(1, total)] if self._element_for(total) is not None else [(c, x) for x, c in stated.items()]
        result = term.args[0]
        for factor, part in parts:
            if (element := self._element_for(part)) is None:
                return None
            result = terms.linear([(1, result), (-factor, part), (factor, element)])
        return result

    def _element_for(self, value: Value) -> Value | None:
        residue = self._residue(value)
        return None if residue is None else self._elements.congruent_to(self._ring.by_name(residue))
