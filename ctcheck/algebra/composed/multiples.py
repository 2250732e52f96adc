"""Shows that calls of an Edwards addition sum up entries of tables to a multiple of the base point.

An entry depends on a few bits, so it is evaluated for each of their values. It must always be a point of the curve, and
each bit must add the same point whatever the others are. Sums of entries are then of that form too.

Cited: the curve is a commutative group, and the formula of `edwards.extended_sum` gives the sum of any two points, with
a Z that is not zero (Hisil, Wong, Carter and Dawson, "Twisted Edwards curves revisited", section 3.1).
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ctcheck.algebra import edwards, terms
from ctcheck.algebra.composed.calls import Call, Callee
from ctcheck.algebra.composed.knowledge import Knowledge
from ctcheck.algebra.composed.tables import tabulated
from ctcheck.algebra.decision import congruence
from ctcheck.algebra.edwards import NEUTRAL, ORDER, Point
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.terms import Term, Value, summands
from ctcheck.algebra.whole.gaps import GapError
from ctcheck.algebra.whole.residues import Residue, symbols_in
from ctcheck.algebra.x25519 import P


class _Sum(NamedTuple):
    """`constant`, plus the weight of each bit that is set."""

    constant: Point
    weights: Mapping[Term, Point]

    def plus(self, other: "_Sum") -> "_Sum":
        shared = {bit: self.weights[bit].plus(other.weights[bit]) for bit in other.weights if bit in self.weights}
        return _Sum(self.constant.plus(other.constant), {**self.weights, **other.weights, **shared})


class _Lane(NamedTuple):
    """As terms of the callee."""

    point: tuple[Value, ...]
    addend: tuple[Value, ...]
    result: tuple[Value, ...]


class Addition:
    """Making one shows that the callee's claim is the formula."""

    def __init__(self, callee: Callee, solver: Solver) -> None:
        self.name, self.lanes = callee.name, list[_Lane]()
        self.bounds = [part for part in callee.ensures if not congruence(part)]
        known = Knowledge(solver)
        for lane in callee.lemma.additions:
            values = callee.before([*lane.point, *lane.addend])
            self.lanes.append(_Lane(tuple(values[:4]), tuple(values[4:]), tuple(callee.after(values[:4]))))
            for value in values:
                known.element(value)
        known.assume(callee.ensures, set(callee.outputs.values()))
        for point, addend, result in self.lanes:
            if not all(map(known.are_congruent, result, edwards.extended_sum(point, addend))):
                raise GapError(f"the claim of {callee.name} was not shown to be the addition of RFC 8032")


class Multiples:
    """The points that calls have computed. `known` learns their coordinates as new symbols."""

    def __init__(self, known: Knowledge) -> None:
        self._known, self._ring = known, known.ring
        self._sums: dict[object, _Sum] = {}
        self._latest: list[tuple[_Sum, Sequence[Value]]] = []
        self._count = 0

    def add(self, addition: Addition, call: Call) -> None:
        """The call is in order."""
        known, ring = self._known, self._ring
        known.assume(map(call.of, addition.bounds))
        self._count, self._latest = self._count + 1, []
        for lane in addition.lanes:
            plus, minus, t2d, z2 = (known.element(call.of(value)) for value in lane.addend)
            doubled = [ring.combine([(1, plus), (sign, minus)]) for sign in (-1, 1)]
            doubled += [z2, ring.combine([(pow(edwards.D, -1, P), t2d)])]
            first, second = self._sum([known.element(call.of(value)) for value in lane.point]), self._sum(doubled)
            if first is None or second is None:
                raise GapError(
                    f"in addition {self._count}, an operand of {addition.name} was not shown to be an earlier sum, or "
                    "a point of the curve to which each of a few bits adds a fixed point"
                )
            result, total = list(map(call.of, lane.result)), first.plus(second)
            self._sums[self._key(list(map(known.element, result)))] = total
            known.assume_nonzero(result[2])
            self._latest.append((total, result))

    def _key(self, coordinates: Sequence[Residue]) -> object:
        """The same for coordinates that differ by a constant factor."""
        inverse = pow(self._ring.split(coordinates[2])[0], -1, P)
        return tuple(frozenset(self._ring.combine([(inverse, each)]).items()) for each in coordinates)

    def _sum(self, coordinates: Sequence[Residue]) -> _Sum | None:
        """The point of which these are the extended coordinates, if they are shown to be those of one."""
        if (earlier := self._sums.get(self._key(coordinates))) is not None:
            return earlier
        symbols = sorted(set[int]().union(*map(symbols_in, coordinates)))
        meanings = self._known.meanings(symbols)
        if meanings is None or (table := tabulated(meanings)) is None:
            return None
        points = []
        for row in table.rows:
            values = dict(zip(symbols, row, strict=True))
            if (point := edwards.extended_point(*(self._ring.value(each, values) for each in coordinates))) is None:
                return None
            points.append(point)
        weights = {1 << at: points[1 << at].minus(points[0]) for at in range(len(table.bits))}
        if any(points[n] != points[n & n - 1].plus(weights[n & -n]) for n in range(1, len(points))):
            return None
        return _Sum(points[0], dict(zip(table.bits, weights.values(), strict=True)))

    def identify(self, wanted: Term) -> None:
        """Teaches `known` this coordinate of a multiple of the base point, which the last addition must have given."""
        for parts, constant in map(summands, self._congruent_scalars(wanted.args[0])):
            for total, coordinates in self._latest:
                if _is_multiple(total, parts, constant):
                    quotient = terms.product(coordinates[wanted.data[0]], terms.power(coordinates[2], P - 2, P))
                    return self._known.define(wanted, self._known.element(quotient))
        raise GapError("the entries that it adds were not shown to sum up to that multiple of the base point")

    def _congruent_scalars(self, k: Value) -> Iterator[Value]:
        """Code may first recode the scalar modulo the order, and take its digits from the result."""
        yield k
        parts, _ = summands(k)
        for total, modulus in self._known.other_congruences:
            for term, weight in summands(total)[0].items():
                if modulus == ORDER and term in parts and weight % ORDER:
                    yield terms.linear([(1, k), (-parts[term] * pow(weight, -1, ORDER), total)])
                    break


def _is_multiple(total: _Sum, parts: Mapping[Term, int], constant: int) -> bool:
    """Whether it is the base point times the constant, and times each part with its coefficient."""
    wanted = [(total.weights.get(term, NEUTRAL), parts.get(term, 0)) for term in {*parts, *total.weights}]
    wanted.append((total.constant, constant))
    has_that_order = edwards.base_multiple(ORDER) == NEUTRAL
    return has_that_order and all(point == edwards.base_multiple(factor % ORDER) for point, factor in wanted)
