"""Looks for inputs on which a goal fails. Nothing here is trusted: what it finds is run again before it is reported.

A carry bug shows on about one input in 2^64, so the inputs are built from edge values, worked backwards from outputs
at an edge, and bred from those that set a rare carry.
"""

import functools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz, fmpz_mod_poly_ctx

from ctcheck.algebra import terms
from ctcheck.algebra.decision import congruence, conjuncts
from ctcheck.algebra.evaluation import FREE_KINDS, Column, column, evaluate, floor_divide
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.isa.operations import mask

Point = dict[Term, int]
Number = list[tuple[int, Term]]  # the weight of each limb, the heaviest first

_KEPT = 96
_BATCH = 1000
_WORDS_PER_BATCH = 20_000_000
_ROUNDS = 24
_MAX_DEGREE = 8


class Aim(NamedTuple):
    """`formula + unit * value` is a multiple of `prime`, for a value that is worth putting at an edge."""

    formula: Value
    unit: int
    prime: int


class Search:
    """`failure` is set to the first point that meets `assumptions` and not `goals`. `numbers` are made of limbs."""

    def __init__(
        self,
        assumptions: Sequence[Value],
        goals: Sequence[Value],
        numbers: Sequence[Value] = (),
        aims: Sequence[Aim] = (),
    ) -> None:
        self._aims = aims or list(_stated_aims(goals))
        self._assumptions, self._goals = assumptions, goals
        self.terms = terms.cone([*assumptions, *goals, *numbers])
        self.inputs = [term for term in self.terms if term.kind in FREE_KINDS]
        words = sum(5 + max(-term.low, term.high).bit_length() // 64 for term in self.terms)
        self._batch = min(_BATCH, _WORDS_PER_BATCH // max(words, 1))
        self.is_too_large = self._batch < 20
        self.failure: Point | None = None
        self.kept: list[Point] = []  # some points that meet the assumption, and every one that showed something new
        self._rare: list[Point] = []
        self._seen: set[tuple[Term, int]] = set()
        self._random = random.Random(25519)
        factors = [arg for term in self.terms if term.kind == "product" for arg in term.args]
        self._numbers = self._limbs(numbers if aims else factors) or self._limbs(numbers)
        self._moduli = sorted(_large_constants(self.terms))
        self._words = [c >> at & mask(64) for c in self._moduli for at in range(0, c.bit_length(), 64)]

    def _limbs(self, values: Sequence[Value]) -> list[Number]:
        return [
            sorted(((w, arg) for w, arg in zip(v.data[1:], v.args, strict=True) if is_a(arg, "input")), key=_lightness)
            for v in dict.fromkeys(values)
            if is_a(v, "sum") and v.high >> 64 and all(is_a(arg, "input") for arg in v.args) and min(v.data[1:]) > 0
        ]

    def samples(self) -> dict[Value, Column]:
        return self._evaluate(self.terms, self.kept)

    def _evaluate(self, cone: Sequence[Term], points: Sequence[Point]) -> dict[Value, Column]:
        free = (term for term in cone if term.kind in FREE_KINDS)
        return evaluate(cone, {term: column(point[term] for point in points) for term in free}, len(points))

    def survey(self) -> None:
        self._try(self._edge_points(self._batch // 2))
        self._try(self._aimed(self._batch // 5))
        self._try(self._bred(self._batch // 5))

    def follow(self, hints: Sequence[Mapping[Term, int]]) -> None:
        """Try points that are partly known."""
        self._try(
            [
                self._edge_point() | {term: _clamp(term, value + nudge) for term, value in hint.items()}
                for hint in hints[-20:]
                for nudge in (0, 0, 0, 1)
            ][-self._batch :]
        )

    def deepen(self) -> None:
        makers = (self._aimed, self._bred, self._aimed, self._edge_points)
        for turn in range(_ROUNDS):
            if self.failure is None:
                self._try(makers[turn % len(makers)](self._batch))

    def _try(self, points: list[Point]) -> None:
        if not points or self.failure is not None:
            return
        values = self._evaluate(self.terms, points)

        def holds(truths: Sequence[Value]) -> np.ndarray:
            every = np.full(len(points), True)
            for truth in truths:
                every &= (truth if isinstance(truth, int) else values[truth]) == 1
            return every

        valid = holds(self._assumptions)
        if len(failing := np.flatnonzero(valid & ~holds(self._goals))):
            self.failure = points[failing[0]]
            return
        chosen = set(np.flatnonzero(valid)[: max(0, min(_KEPT, self._batch) - len(self.kept))])
        for term, carries in self._carries(values):
            for value in set(carries[valid]):
                if (term, value) not in self._seen:
                    self._seen.add((term, value))
                    places = np.flatnonzero(valid & (carries == value))
                    chosen.add(places[0])
                    if len(places) * 50 < len(points):
                        self._rare += [points[place] for place in places[:4]]
        self.kept += [points[place] for place in sorted(chosen)][: self._batch - len(self.kept)]

    def _carries(self, values: Mapping[Value, Column]) -> list[tuple[Term, Column]]:
        """Every small quotient, whether or not the code keeps it."""
        return [
            (term, floor_divide(values[term.args[0]], term.data[0]))
            for term in self.terms
            if term.kind in ("quotient", "remainder") and _span(term.args[0]) <= 3 * term.data[0]
        ]

    def _edge_points(self, count: int) -> list[Point]:
        return [self._edge_point() for _ in range(count)]

    def _edge_point(self) -> Point:
        uniform = self._random.random
        plain, extreme = self._random.choice(((0, 1), (0, 0.7), (0.1, 0.7), (0.3, 0.6), (0.6, 0.6), (1, 0)))
        point: Point = {}
        for term in self.inputs:
            if uniform() < plain:
                point[term] = self._random.randint(term.low, term.high)
            elif uniform() < extreme:
                point[term] = term.low if uniform() < 0.45 else term.high
            else:
                point[term] = _clamp(term, self._edge_word(term, point))
        for number in self._numbers:
            if uniform() < 0.2:
                _assign(point, number, self._edge_number(_largest(number)))
        return point

    def _small(self) -> int:
        return self._random.choice((-1, 1)) * self._random.getrandbits(self._random.choice((0, 1, 2, 5, 6, 8, 11)))

    def _edge_word(self, term: Term, others: Point) -> int:
        pick, width = self._random.choice, _span(term).bit_length()
        power = 1 << pick((self._random.randrange(width), width - 1, width // 2))
        match self._random.randrange(7):
            case 0:
                return term.low + abs(self._small())
            case 1:
                return term.high - abs(self._small())
            case 2:
                return power + self._small()
            case 3:
                return term.high - power + pick((0, 1, self._small()))
            case 4:
                return term.high // pick((2, 3, 19, 38, self._random.randint(2, 64))) + self._small()
            case 5 if self._words:
                return pick(self._words) + self._small()
        other = others.get(pick(self.inputs), 0)
        return pick((other, term.high - other)) + pick((0, 0, 1, -1))

    def _edge_number(self, largest: int) -> int:
        """Near a multiple of a modulus, or with long runs of equal bits."""
        pick, width = self._random.choice, largest.bit_length()
        if self._moduli and self._random.random() < 0.4:
            modulus = pick(self._moduli)
            value = modulus * self._random.randint(0, largest // modulus + 1) // pick((1, 1, 1, 2))
        else:
            places = (
                pick((self._random.randint(0, width), 32 * self._random.randint(0, width // 32))) for _ in range(3)
            )
            value = sum(pick((-1, 0, 1, self._random.getrandbits(64))) << place for place in places)
        noise = pick((self._small(), self._small(), pick((-1, 1)) * self._random.getrandbits(pick((32, 64, 128)))))
        return (value + noise) % (largest + 1)

    def _bred(self, count: int) -> list[Point]:
        parents, children = self._rare or self.kept, []
        for _ in range(count if parents and self.inputs else 0):
            child = dict(self._random.choice(parents))
            for term in self._random.choices(self.inputs, k=self._random.randint(1, 3)):
                options = (child[term] + self._small(), self._edge_word(term, child), term.low, term.high)
                child[term] = _clamp(term, self._random.choice(options))
            children.append(child)
        return children

    def _aimed(self, count: int) -> list[Point]:
        """Solve for one number, so that an output or an intermediate value is at an edge."""
        if not self._aims:
            return []
        formula, unit, prime = self._random.choice(self._aims)
        cone = terms.cone([formula])
        unknowns = [number for number in self._numbers if number[0][1] in cone]
        degree = max((_degree(cone, number) for number in unknowns), default=0)
        if not 0 < degree <= _MAX_DEGREE:
            return []
        points, chosen = self._edge_points(count), self._random.choices(unknowns, k=count)
        heights = []
        for x in range(degree + 1):
            for point, number in zip(points, chosen, strict=True):
                _assign(point, number, x)
            heights.append(self._evaluate(cone, points)[formula])
        basis = _lagrange_basis(degree, prime)
        for point, number, *height in zip(points, chosen, *heights, strict=True):
            curve: Any = sum(h * each for h, each in zip(height, basis, strict=True))
            curve += unit * self._edge_number(prime - 1)
            root = int(self._random.choice(curve.roots(False) or [0])) if curve else 0
            spare = (_largest(number) - root) // prime
            _assign(point, number, root + prime * self._random.randint(0, max(spare, 0)))
        return points


def _stated_aims(goals: Sequence[Value]) -> Iterator[Aim]:
    """Each congruence modulo a prime, split into its output and the formula of the inputs that this should equal."""
    for total, modulus in filter(None, (congruence(part) for goal in goals for part in conjuncts(goal))):
        if is_a(total, "sum") and 64 < modulus.bit_length() <= 1024 and _is_prime(modulus):
            parts = list(zip(total.data[1:], total.args, strict=True))
            stated = [
                (c, arg) for c, arg in parts if all(t.kind in ("input", "sum", "product") for t in terms.cone([arg]))
            ]
            unit = min((factor for factor, arg in parts if (factor, arg) not in stated), key=abs, default=0)
            yield Aim(terms.linear(stated, total.data[0]), unit, modulus)


@functools.cache
def _is_prime(number: int) -> bool:
    return bool(fmpz(number).is_probable_prime())


def _degree(cone: Sequence[Term], number: Number) -> int:
    degrees: dict[Value, int] = {limb: 1 for _, limb in number}
    for term in cone:
        parts = [degrees.get(arg, 0) for arg in term.args]
        degrees.setdefault(term, sum(parts) if term.kind == "product" else max(parts, default=0))
    return degrees[cone[-1]]


@functools.cache
def _lagrange_basis(degree: int, prime: int) -> list[Any]:
    """Polynomial `i` is 1 at `i`, and 0 at the other integers from 0 to `degree`."""
    ring, nodes = fmpz_mod_poly_ctx(prime), range(degree + 1)
    return [math.prod(ring([-j, 1]) * pow(i - j, -1, prime) for j in nodes if j != i) for i in nodes]


def _largest(number: Number) -> int:
    return sum(weight * limb.high for weight, limb in number)


def _large_constants(cone: Sequence[Term]) -> set[int]:
    constants = (abs(term.data[0]) for term in cone if term.kind in ("remainder", "sum"))
    return {constant for constant in constants if constant >> 65 and constant.bit_count() > 1}


def _lightness(limb: tuple[int, Term]) -> int:
    return -limb[0]


def _span(value: Value) -> int:
    low, high = terms.interval(value)
    return high - low


def _clamp(term: Term, value: int) -> int:
    return min(max(value, term.low), term.high)


def _assign(point: Point, number: Number, value: int) -> None:
    for weight, limb in number:
        point[limb] = _clamp(limb, value // weight)
        value -= weight * point[limb]
