"""Shows that a run of calls to a ladder step is the ladder of X25519, in each of its lanes.

Once for the step: it is a round of RFC 7748 with the swap before it, and what it leaves meets its own `requires`. Then
for the run: it starts from the RFC's state, each call gets what the last one left, and each swap is by the right bits.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctcheck.algebra import terms, x25519
from ctcheck.algebra.composed.calls import Call, Callee
from ctcheck.algebra.composed.knowledge import Knowledge
from ctcheck.algebra.composed.tables import tabulated
from ctcheck.algebra.decision import congruence
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value
from ctcheck.algebra.whole.gaps import GapError
from ctcheck.algebra.x25519 import TOP_BIT, Ladder, P


class _Lane(NamedTuple):
    """As terms of the callee."""

    before: Mapping[str, Value]
    after: Mapping[str, Value]
    swap: Value


def _held(x1: Value, state: Ladder) -> dict[str, Value]:
    return {"x1": x1, **x25519.held_values(x1, state)}


class Step:
    """Making one shows what must hold of the callee."""

    def __init__(self, callee: Callee, solver: Solver) -> None:
        self._callee, self._lanes = callee, list[_Lane]()
        self._bounds = [part for part in callee.ensures if not congruence(part)]
        for lane in callee.lemma.ladders:
            swap, *values = callee.before([lane.swap, *lane.held.values()])
            before, after = (dict(zip(lane.held, each, strict=True)) for each in (values, callee.after(values)))
            self._lanes.append(_Lane(before, after, swap))
        if not all(self._is_a_round(lane, swap, solver) for lane in self._lanes for swap in (0, 1)):
            raise GapError(f"the claim of {callee.name} was not shown to be a round of RFC 7748")
        if not self._can_be_repeated(solver):
            raise GapError(f"what {callee.name} leaves was not shown to meet its own `requires`")

    def _is_a_round(self, lane: _Lane, swap: int, solver: Solver) -> bool:
        if not terms.fits(lane.swap, 0, 1):
            return False
        known = Knowledge(solver)
        x1, *coordinates = (terms.fresh(name, 0, P - 1) for name in ("x1", *Ladder._fields))
        state = Ladder(*coordinates)
        before, after = _held(x1, state), _held(x1, x25519.step(x1, state.swapped_if(swap), 0))
        for name, value in lane.before.items():
            known.define(value, known.element(before[name]))
        outputs = set(terms.cone(lane.after.values())).intersection(self._callee.outputs.values())
        own = (part for part in self._callee.ensures if not outputs.isdisjoint(terms.cone([part])))
        known.assume(map(Substitution({lane.swap: swap}), own), outputs)
        return all(known.are_congruent(value, after[name]) for name, value in lane.after.items())

    def _can_be_repeated(self, solver: Solver) -> bool:
        """The next call has scalars of its own. That they lie in their intervals is checked as it is made."""
        callee, known = self._callee, Knowledge(solver)
        known.assume([*callee.requires, *self._bounds])
        scalars = {cell: terms.fresh(cell[0], *terms.interval(callee.inputs[cell])) for cell in self._scalars()}
        return all(map(known.shows, callee.obligations({**callee.inputs, **callee.outputs, **scalars})))

    def _scalars(self) -> list[tuple[str, int, int]]:
        return [(scalar.name, 0, 8) for scalar in self._callee.lemma.contract.scalars]

    def follow(self, calls: Sequence[Call], wanted: Sequence[Term], known: Knowledge) -> None:
        """Teaches `known` each of the `wanted` x25519 terms that some lane computes. The first call is in order."""
        name, scalars = self._callee.name, self._scalars()
        if len(calls) != TOP_BIT + 1:
            raise GapError(f"it calls {name} {len(calls)} times in a row, and a ladder has {TOP_BIT + 1} rounds")
        for number, (last, call) in enumerate(itertools.pairwise(calls), 2):
            left = {**last.before, **last.outputs}
            if any(value != left[cell] for cell, value in call.before.items() if cell not in scalars):
                raise GapError(f"call {number} of {name} was not shown to get what the one before it left")
        known.assume(map(calls[-1].of, self._bounds))
        for term in wanted:
            k, x1 = terms.as_fields(term.args[0]), x25519.coordinate(terms.as_fields(term.args[1]))
            lane = next((lane for lane in self._lanes if _swaps_by(k, calls, lane)), None)
            if lane is None:
                raise GapError(f"no lane of {name} was shown to swap by the bits of the scalar")
            start = _held(x1, x25519.start(x1))
            for held, value in lane.before.items():
                if not known.are_congruent(calls[0].of(value), start[held]):
                    raise GapError(f"at the start of the ladder, {held} was not shown to be that of RFC 7748")
            # Bit 0 of the scalar is clear, so no swap is left to undo.
            result = x25519.finish(Ladder(*(calls[-1].of(lane.after[held]) for held in Ladder._fields)))
            known.define(term, known.element(result))


def _swaps_by(k: Value, calls: Sequence[Call], lane: _Lane) -> bool:
    """A round swaps if its bit differs from the one before."""
    before: Value = 0
    for position, call in zip(range(TOP_BIT, -1, -1), calls, strict=True):
        swap, bit = call.of(lane.swap), x25519.scalar_bit(k, position)
        if swap not in (terms.bitwise("xor", bit, before), terms.bitwise("xor", before, bit)):
            table = tabulated([swap, bit, before])
            if table is None or any(swapped != a ^ b for swapped, a, b in table.rows):
                return False
        before = bit
    return True
