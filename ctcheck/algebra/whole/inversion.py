"""Proves that code runs the divsteps that invert a number, word by word while the machine runs it.

Each value of the algorithm gets a symbol, which has the bounds that `divsteps` gives it and a definition in earlier
symbols. When a word agrees with a definition on samples, and is then proved to equal it, the symbol takes its place.
So each proof is about one step. A word that is not recognised stays as it is, and can only cost the proof.
"""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.equality import equal
from ctcheck.algebra.evaluation import FREE_KINDS, Column, column, evaluate
from ctcheck.algebra.low_bits import same_low_bits
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value, add, bits, is_a, product, quotient, remainder
from ctcheck.algebra.whole.divsteps import ENOUGH_STEPS, IDENTITY, MOST_STEPS, Matrix, State, step_unhalved
from ctcheck.algebra.whole.divsteps_facts import unproved_facts
from ctcheck.algebra.whole.divsteps_search import Packing
from ctcheck.algebra.whole.gaps import GapError
from ctcheck.isa.operations import mask

_SAMPLES = 48
_WORD = 1 << 64
_WRONG_START = "the divsteps were not shown to start from the reduced number that is to be inverted"
_LARGEST_ZETA = 2 * (MOST_STEPS + 64)


class _Expected(NamedTuple):
    """A word that holds `definition` may hold `replacement` instead. Both are signed.

    With `mark`, the word is instead that plus the low bits of `definition`, as many as a batch has steps.
    """

    definition: Value
    replacement: Value
    mark: int | None = None


class _Round(NamedTuple):
    matrix: Matrix
    zeta: Value
    f: list[Value]  # limbs
    g: list[Value]


class _Samples:
    """The values of terms on random inputs. They only suggest which word is which."""

    def __init__(self) -> None:
        self._random = random.Random(590)
        self._columns: dict[Value, Column] = {}

    def key(self, value: Value) -> object:
        """The same for values that seem to make the same word."""
        if isinstance(value, int):
            return value
        if value not in self._columns:
            cone = terms.cone([value], self._columns)
            free = (term for term in cone if term.kind in FREE_KINDS)
            given = {arg: self._columns[arg] for term in cone for arg in term.args if arg in self._columns}
            given |= {x: column(self._random.randint(x.low, x.high) for _ in range(_SAMPLES)) for x in free}
            self._columns |= evaluate([*(x for x in given if isinstance(x, Term)), *cone], given, _SAMPLES)
        return tuple(self._columns[value] % _WORD)

    def alias(self, word: Term) -> Term:
        """A new input that looks like `word`, whose key has been asked for."""
        alias = terms.fresh("x", word.low, word.high)
        assert isinstance(alias, Term)
        self._columns[alias] = self._columns[word]
        return alias


class _Steps:
    """The divsteps from (p, x), if 0 <= x < p. All of `rounds` but the last have been seen to run."""

    def __init__(self, x: Value, modulus: int, packing: Packing, samples: _Samples, solver: Solver) -> None:
        self._modulus, self._packing, self._samples, self._solver = modulus, packing, samples, solver
        self._expected: dict[object, list[_Expected]] = defaultdict(list)
        self._outcomes: dict[Value, Value] = {}
        self.rounds: list[_Round] = []
        lowest, *others = self.limbs_of(terms.as_fields(x))
        g = [lowest, *(self._symbol(limb, *terms.interval(limb)) for limb in others)]
        self.rounds.append(self._expect_round(-1, self.limbs_of(modulus), g))

    def replacement(self, word: Term) -> Value:
        """The same value, as a symbol if it is proved to be one."""
        if word not in self._outcomes:
            candidates = self._expected.get(self._samples.key(word), ())
            match = next((each for each in candidates if self._holds(word, each)), None)
            self._outcomes[word] = word if match is None else remainder(match.replacement, _WORD)
            last = self.rounds[-1]
            if match and match.replacement in last.matrix and len(self.rounds) * self._packing.round <= MOST_STEPS:
                self.rounds.append(self._expect_round(last.zeta, last.f, last.g))
        return self._outcomes[word]

    def _holds(self, word: Term, expected: _Expected) -> bool:
        definition, _, mark = expected
        if mark is not None:
            batch, low = self._packing.batch, terms.subtract(terms.unwrapped(word, 64), mark)
            return terms.fits(low, 0, mask(batch)) and same_low_bits(low, definition, batch)
        goal = terms.zero(terms.subtract(word, remainder(definition, _WORD)))
        return same_low_bits(word, definition, 64) or self._solver.follows([], [goal])

    def _expect(self, definition: Value, replacement: Value, mark: int | None = None) -> None:
        value = definition if mark is None else add(remainder(definition, 1 << self._packing.batch), mark)
        self._expected[self._samples.key(value)].append(_Expected(definition, replacement, mark))

    def _symbol(self, definition: Value, low: int, high: int, name: str = "divstep") -> Value:
        symbol = definition if isinstance(definition, int) else terms.fresh(name, low, high)
        self._expect(definition, symbol)
        return symbol

    def _expect_round(self, zeta: Value, f: Sequence[Value], g: Sequence[Value]) -> _Round:
        packing, total, now = self._packing, IDENTITY, (self._joined(f), self._joined(g))
        for _ in range(packing.round // packing.batch):
            zeta, matrix = self._expect_batch(State(zeta, *now))
            next_f, next_g = (quotient(value, 1 << packing.batch) for value in matrix.times(*now))
            total, now = matrix.after(total), (next_f, next_g)
        size = 1 << packing.round
        names = (f"{letter} of round {len(self.rounds)}" for letter in Matrix._fields)
        total = Matrix(*(self._symbol(entry, -size, size, name) for entry, name in zip(total, names, strict=True)))
        return _Round(total, zeta, *map(self._expect_limbs, zip(*map(total.times, f, g), strict=True)))

    def _expect_batch(self, start: State) -> tuple[Value, Matrix]:
        """The packed words agree with f and g in their low bits, so their steps have the same matrix."""
        packing, size = self._packing, 1 << self._packing.batch
        packed = []
        for whole, mark in ((start.f, packing.f_mark), (start.g, packing.g_mark)):
            low = whole % size if isinstance(whole, int) else terms.fresh("low bits", 0, size - 1)
            self._expect(whole, low, 0)
            self._expect(whole, add(low, mark), mark)
            packed.append(add(low, mark))
        state, largest = State(start.zeta, *packed), max(abs(packing.f_mark), abs(packing.g_mark)) + size
        for _ in range(packing.batch - 1):
            state = self._expect_step(state, *(terms.fresh("packed", -largest, largest) for _ in "fg"))
        # The marks are multiples of `size`, so the low bits make a whole number too, and it is at most `size`.
        matrix = Matrix(*(terms.fresh("entry", -size, size) for _ in Matrix._fields))
        for entry in matrix:
            self._expect(entry, entry)
        rows = matrix.times(packing.f_mark // size, packing.g_mark // size)
        state = self._expect_step(state, *(add(row, terms.fresh("rest", -size, size)) for row in rows))
        return state.zeta, matrix

    def _expect_step(self, before: State, f: Value, g: Value) -> State:
        """Code may go on from g before it is halved, and from zeta before it is counted down."""
        after = step_unhalved(before)
        zeta = self._symbol(after.zeta, -_LARGEST_ZETA, _LARGEST_ZETA)
        self._expect(add(after.zeta, 1), add(zeta, 1))
        self._expect(after.f, f)
        self._expect(after.g, product(2, g))
        self._expect(quotient(after.g, 2), g)
        return State(zeta, f, g)

    def _starts(self) -> range:
        return range(0, self._modulus.bit_length() + 1, self._packing.round)

    def limbs_of(self, number: Value) -> list[Value]:
        *lower, top = self._starts()
        highest = number >> top if isinstance(number, int) else bits(number, top, 256)  # x is not negative
        return [*(bits(number, start, self._packing.round) for start in lower), highest]

    def _expect_limbs(self, columns: Sequence[Value]) -> list[Value]:
        """Those of the sum of `columns`, once it is carried and shifted right by one limb."""
        size = 1 << self._packing.round
        limbs, carry = [], quotient(columns[0], size)
        for each in columns[1:]:
            limbs.append(self._symbol(remainder(add(carry, each), size), 0, size - 1))
            carry = quotient(add(carry, each), size)
        least, most = (end >> self._starts()[-1] for end in (-self._modulus, self._modulus))
        return [*limbs, self._symbol(carry, least, most)]

    def _joined(self, limbs: Sequence[Value]) -> Value:
        return terms.linear((1 << start, limb) for start, limb in zip(self._starts(), limbs, strict=True))


class Inversion:
    """A watcher of the machine. `power` is the term x^(p - 2) modulo the prime p, and `packing` is a guess.

    It may watch one path after another. What it has proved of a word on one holds of the same term on the next.
    """

    def __init__(self, power: Term, packing: Packing, solver: Solver) -> None:
        if unproved := unproved_facts(solver):
            raise GapError(f"of divsteps it was not shown that {unproved[0]}")
        self._power, self._packing, self._solver = power, packing, solver
        self._modulus: int = power.data[1]
        self._x, self._samples = remainder(power.args[0], self._modulus), _Samples()
        count = math.ceil(self._modulus.bit_length() / 64)
        self._word_numbers = {self._samples.key(bits(self._x, 64 * number, 64)): number for number in range(count)}
        self._aliases: dict[Term, Term] = {}  # inputs that stand for words of x, so that no step looks behind them
        self._origins = Substitution({})  # the way back from those
        self._by_start: dict[Value, _Steps] = {}
        self.start_path()

    def start_path(self) -> None:
        self._words: dict[int, Term] = {}
        self._steps: _Steps | None = None
        self._has_begun = False

    def stored(self, word: Value) -> Value:
        """The words of x are the last that look like it before the steps begin. `cases` has that proved."""
        if self._has_begun or isinstance(word, int):
            return word
        if (number := self._word_numbers.get(self._samples.key(word))) is None:
            return word
        if word not in self._aliases:
            self._aliases[word] = self._samples.alias(word)
            self._origins.replace(self._aliases[word], self._origins(word))
        self._words[number] = self._aliases[word]
        if len(self._words) == len(self._word_numbers):
            if (x := self._stored_x()) not in self._by_start:
                self._by_start[x] = _Steps(x, self._modulus, self._packing, self._samples, self._solver)
            self._steps = self._by_start[x]
        return self._aliases[word]

    def _stored_x(self) -> Value:
        return terms.linear((1 << 64 * number, self._words[number]) for number in sorted(self._words))

    def computed(self, word: Value) -> Value:
        if isinstance(word, int) or not self._steps or word.high < 2 or word.kind == "pointer":
            return word
        replacement = self._steps.replacement(word)
        self._has_begun |= replacement is not word
        return replacement

    def cases(self, goals: Mapping[str, Value]) -> list[dict[str, Value]]:
        """For each way that f can end: the goals without the power, and then the goal that the steps start from x."""
        rounds, modulus = self._steps.rounds[:-1] if self._steps else [], self._modulus
        steps = len(rounds) * self._packing.round
        if not self._steps or steps < ENOUGH_STEPS:
            raise GapError(f"only {steps} divsteps were shown to run, and an inversion needs {ENOUGH_STEPS}")
        v: Value = 0
        r: Value = 1
        for each in rounds:
            v, r = (remainder(value, modulus) for value in each.matrix.times(v, r))
        goals = {words: self._origins(goal) for words, goal in goals.items()}
        start = {_WRONG_START: equal(self._origins(self._stored_x()), self._x)}
        cases: list[dict[str, Value]] = []
        for f, sign in ((1, 1), (-1, -1), (modulus, 1)):
            limbs = zip(rounds[-1].f, self._steps.limbs_of(f), strict=True)
            ending = {symbol: value for symbol, value in limbs if is_a(symbol, "input")}
            ending[self._power] = remainder(product(sign * pow(2, -steps, modulus), v), modulus)
            case = dict(zip(goals, map(Substitution(ending), goals.values()), strict=True)) | start
            if case not in cases:
                cases.append(case)
        return cases
