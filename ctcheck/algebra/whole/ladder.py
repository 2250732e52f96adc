"""Proves that a loop is the ladder of X25519, by induction over its rounds.

At the start of each round the limbs of the state are replaced by the same inputs, which stand for any limbs within
their bounds, and the round's two bits of the scalar by the same two. So rounds that do the same give the very same
terms. Every round is run, and only one that gives new terms needs a proof.
"""

import itertools
from collections.abc import Iterator, Sequence

from ctcheck.algebra import terms, x25519
from ctcheck.algebra.equality import congruent
from ctcheck.algebra.machine import SymbolicMachine
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.algebra.whole.elements import total_bound
from ctcheck.algebra.whole.formulas import formula_gap
from ctcheck.algebra.whole.gaps import GapError
from ctcheck.algebra.whole.ladder_search import Layout
from ctcheck.algebra.x25519 import Ladder, P
from ctcheck.isa.operations import mask

_MAX_PROOFS = 12
_MAX_WIDENINGS = 6
_SIGNIFICANT_BITS = 10


class Memo:
    """What the paths of one function share, so that their rounds too give the very same terms."""

    def __init__(self) -> None:
        self.stand_ins = terms.fresh("this bit", 0, 1), terms.fresh("the bit before", 0, 1)
        self.flaws: dict[object, str | None] = {}
        self._symbols: dict[object, Value] = {}
        self._is_from_state: dict[Value, bool] = {}

    def symbol(self, name: str, place: object, low: int, high: int) -> Value:
        """An input that stands for a part of the state."""
        if (key := (name, place, low, high)) not in self._symbols:
            self._symbols[key] = terms.fresh(name, low, high)
            self._is_from_state[self._symbols[key]] = low < high
        return self._symbols[key]

    def leftover(self, place: object, width: int) -> Value:
        """Stands for whatever a round leaves in a place. It is part of the state, though nothing is known of it."""
        return self.symbol("leftover", place, 0, mask(width))

    def is_from_state(self, root: Term) -> bool:
        known = self._is_from_state
        for term in terms.cone([root], known):
            known[term] = any(known.get(arg, False) for arg in term.args)
        return known[root]


class Induction:
    """`machine` has just arrived at the head of the loop. `facts` hold of its inputs, and `layout` is a guess."""

    def __init__(
        self,
        machine: SymbolicMachine,
        layout: Layout,
        k: Value,
        u: Value,
        facts: Sequence[Value],
        solver: Solver,
        memo: Memo,
    ) -> None:
        self._machine, self._layout, self._facts, self._solver = machine, layout, facts, solver
        self._k, self._x1 = terms.as_fields(k), x25519.coordinate(terms.as_fields(u))
        self._limbs = [(name, limb) for name, element in layout.elements.items() for limb in element]
        self._bounds = [(limb.low, limb.high) for _, limb in self._limbs]
        self._symbols: list[Value] = []
        self._memo = memo
        self._totals: dict[str, int] = {}  # bounds on whole elements, where those of the limbs say too little
        self._renamed: dict[Value, Value] = {}  # each stand-in that is in use, to the bit that it stands for
        self._rounds: set[object] = set()  # what those that have been proved gave, and from what

    def run(self) -> tuple[Value, list[Value]]:
        """Runs up to the last visit to the head. Gives X25519 in terms of the state there, and the facts of that."""
        layout, machine = self._layout, self._machine
        last = layout.first_bit - layout.visits + 1
        entry = self._read()
        self._widen(entry)
        self._start_round(layout.first_bit)
        self._prepare(layout.first_bit)
        self._prove_entry(entry)
        for position in range(layout.first_bit, last, -1):
            self._round(position)
            self._start_round(position - 1)
        bits = {position: self._decided(position) for position in range(last + 1, -1, -1)}
        state = self._state().swapped_if(bits[last + 1] if layout.is_lazy else 0)
        for position in range(last, -1, -1):
            state = x25519.step(self._x1, state, bits[position])
        machine.rewrite(Substitution(self._renamed))
        chosen = {x25519.scalar_bit(self._k, position): bit for position, bit in bits.items()}
        machine.rewrite(Substitution(chosen))
        return x25519.finish(state), self._hypothesis()

    def _decided(self, position: int) -> int:
        """A bit that the code after the loop needs. Each of its values gets a path."""
        bit = x25519.scalar_bit(self._k, position)
        return bit if isinstance(bit, int) else self._machine.choose(2)

    def _elements(self, limbs: Sequence[Value]) -> dict[str, Value]:
        parts = list(zip(self._limbs, limbs, strict=True))
        return {
            name: terms.linear((limb.weight, value) for (own, limb), value in parts if own == name)
            for name in self._layout.elements
        }

    def _state(self) -> Ladder:
        """As the symbols have it, with any lazy swap still in it."""
        elements = self._elements(self._symbols)
        return Ladder(*(elements[name] for name in Ladder._fields))

    def _invariant(self, limbs: Sequence[Value], state: Ladder) -> dict[str, Value]:
        """That these limbs hold this state, by what is said if it cannot be shown. The limbs' own bounds are apart."""
        wanted, elements = x25519.held_values(self._x1, state), self._elements(limbs)
        return {
            **{f"{x} was not shown to be that of RFC 7748": congruent(elements[x], wanted[x], P) for x in elements},
            **{f"{x} was not shown to keep its bound": terms.at_most(elements[x], n) for x, n in self._totals.items()},
        }

    def _hypothesis(self) -> list[Value]:
        return list(self._invariant(self._symbols, self._state()).values())

    def _read(self) -> list[Value]:
        copies = [{place.read(self._machine) for place in limb.places} for _, limb in self._limbs]
        if any(len(values) > 1 for values in copies):
            raise GapError("two copies of a limb of the ladder's state were not shown to be equal")
        return [value for (value,) in copies]

    def _widen(self, limbs: Sequence[Value]) -> bool:
        """Makes the symbols stand for these limbs too. Returns whether that took new symbols."""
        pairs = zip(self._bounds, limbs, strict=True)
        if self._symbols and all(terms.fits(limb, *bounds) for bounds, limb in pairs):
            return False
        for number, limb in enumerate(limbs):
            ends = (*self._bounds[number], *terms.interval(limb))
            self._bounds[number] = -_rounded_up(-min(ends)), _rounded_up(max(ends))
        self._symbols = [self._memo.symbol(name, n, *self._bounds[n]) for n, (name, _) in enumerate(self._limbs)]
        return True

    def _start_round(self, position: int) -> None:
        """Forgets all that was computed from the old state, and names the new state and the round's bits."""
        renaming = self._renamed
        bits = (x25519.scalar_bit(self._k, position + back) for back in (0, 1))
        self._renamed = {x: bit for x, bit in zip(self._memo.stand_ins, bits, strict=True) if not isinstance(bit, int)}
        if not all(is_a(bit, "input") for bit in self._renamed.values()) or len({*self._renamed.values()}) < len(
            self._renamed
        ):
            raise GapError("the scalar of x25519 must be a buffer, or a constant")
        stand_in: dict[Value, Value] = {bit: x for x, bit in self._renamed.items()}
        rename = Substitution({x: stand_in.get(bit, bit) for x, bit in renaming.items()} | stand_in)
        self._machine.rewrite(
            lambda term: None if self._memo.is_from_state(term) else rename(term), self._memo.leftover
        )
        self._install()

    def _install(self) -> None:
        for (_, limb), symbol in zip(self._limbs, self._symbols, strict=True):
            for place in limb.places:
                place.write(self._machine, symbol)

    def _bits(self, position: int) -> list[Value]:
        """The round's bit and the one before, as the machine now has them."""
        bits = (x25519.scalar_bit(self._k, position + back) for back in (0, 1))
        return [bit if isinstance(bit, int) else x for x, bit in zip(self._memo.stand_ins, bits, strict=True)]

    def _next_state(self, position: int) -> list[Value]:
        machine, forks = self._machine, len(self._machine.conditions)
        if not machine.run(until=self._layout.head):
            raise machine.stop or GapError(f"its ladder ends early, at bit {position}")
        if len(machine.conditions) > forks:
            raise GapError(f"its ladder branches on an input, at bit {position}")
        return self._read()

    def _cases(self, position: int) -> Iterator[tuple[int, int, list[Value]]]:
        """The state after the round, for each value of its two bits."""
        bits = self._bits(position)
        for bit, before in itertools.product(*((x,) if isinstance(x, int) else (0, 1) for x in bits)):
            with self._machine.trial():
                self._machine.rewrite(Substitution(dict(zip(bits, (bit, before), strict=True))))
                limbs = self._next_state(position)
            yield bit, before, limbs

    def _prepare(self, position: int) -> None:
        """Finds bounds that a round keeps, so that the first proof of a round is likely to be the last."""
        for _ in range(_MAX_WIDENINGS):
            cases = list(self._cases(position))
            if not sum(self._widen(limbs) for _, _, limbs in cases):
                break
            self._install()
        elements = self._elements(self._symbols)
        self._totals = {name: bound for name, value in elements.items() if (bound := total_bound(value, P))}
        if self._totals and any(self._flaw(*case) for case in self._cases(position)):
            self._totals = {}

    def _prove_entry(self, limbs: Sequence[Value]) -> None:
        """The base of the induction. The symbols have been made wide enough."""
        state = x25519.start(self._x1)
        bit: Value = 0
        for position in range(x25519.TOP_BIT, self._layout.first_bit, -1):
            if not isinstance(bit := x25519.scalar_bit(self._k, position), int):
                raise GapError("more than the first round of its ladder is outside the loop")
            state = x25519.step(self._x1, state, bit)
        goals = self._invariant(limbs, state.swapped_if(bit if self._layout.is_lazy else 0))
        if gap := formula_gap(P, self._facts, goals, self._solver):
            raise GapError(f"at the start of the ladder, {gap}")

    def _flaw(self, bit: int, before: int, limbs: Sequence[Value]) -> str | None:
        """What could not be shown of a round that gives these limbs, if anything."""
        is_lazy = self._layout.is_lazy
        state = self._state().swapped_if(before if is_lazy else 0)
        goals = self._invariant(limbs, x25519.step(self._x1, state, bit).swapped_if(bit if is_lazy else 0))
        facts = self._hypothesis()
        if (key := (tuple(goals.values()), tuple(facts))) not in self._memo.flaws:
            self._memo.flaws[key] = formula_gap(P, facts, goals, self._solver)
        return self._memo.flaws[key]

    def _round(self, position: int) -> None:
        """The step of the induction. Afterwards the symbols are wide enough for the new state."""
        machine = self._machine
        go_back = machine.save()
        key = (*self._next_state(position), *self._bits(position), *self._symbols)
        if key in self._rounds:
            return
        if len(self._rounds) == _MAX_PROOFS:
            raise GapError(f"the rounds of its ladder are of more than {_MAX_PROOFS} kinds")
        with machine.trial():
            go_back()
            cases = list(self._cases(position))
        for case in cases:
            if flaw := self._flaw(*case):
                raise GapError(f"in the ladder's round for bit {position}, {flaw}")
        self._rounds.add(key)
        for _, _, limbs in cases:
            self._widen(limbs)


def _rounded_up(bound: int) -> int:
    """A little room lets the bounds settle in a few rounds."""
    return bound | mask(max(bound.bit_length() - _SIGNIFICANT_BITS, 0)) if bound > 0 else 0
