"""One state that covers the head of a loop in every later round.

An atom counts the rounds. A value that moves by a constant is written in terms of it, which keeps pointers, indices
and remaining lengths in step. Any other value that changes gets an atom of its own or is reduced to bits. Bounds on the
count come from the tests that leave the loop.

The proof rests on two things. With the count at 0, the head covers the state that it started as: each change either
joins, adds a multiple of the count, or adds a bound or a relation that holds in that state. And `covers` has found that
a round from the head ends inside it, with the count one higher. Which steps, relations and limits to try is a guess,
and a bad one costs a round or precision.
"""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, Plain, anything, is_pointer, join_bits, leq_bits, masks, widen_bits
from ctcheck.taint.domains.constraints import COMPARISONS, Constraints
from ctcheck.taint.domains.intervals import (
    EVERYTHING,
    HALF,
    Interval,
    join_interval,
    leq_interval,
    normal,
    scaled,
    widen_interval,
)
from ctcheck.taint.domains.linear import (
    WORD,
    Atom,
    Linear,
    Number,
    add,
    atoms_in,
    fresh,
    plus,
    split_base,
    substituted,
    subtract,
)
from ctcheck.taint.domains.regions import ABSENT, PAGE_BITS, Allocation
from ctcheck.taint.domains.solver import tight_range
from ctcheck.taint.domains.state import Location, State
from ctcheck.taint.domains.value_sets import ValueSet, as_ints, join_sets, leq_sets, set_of, value_of
from ctcheck.taint.domains.values import Pack, Value, extract, insert, plain, resolved, segments
from ctcheck.taint.fixpoint.relations import guess_relations, relations_among

Chosen = dict[Linear, Number]
_NUMBER_LIMITS = (0, (1 << 32) - 1)
_OFFSET_LIMITS = (0, 1 << 57)


class Test(NamedTuple):
    """A branch in the loop's own blocks."""

    truth: Linear
    constraints: Constraints
    leaves: bool


class Invariant:
    def __init__(self, context: Context, before: State, state: State, dead: Collection[object]) -> None:
        """`state` is the head one round after `before`. The `dead` registers are not read there."""
        self.context = context
        self.widths = {name: width for name, width in context.program.widths.items() if name not in dead}
        self.count = fresh(anything(64))
        self.entry = state.constraints
        self.head = state
        self.rounds = 0
        self.is_from_entry = False  # or from after a round
        self.bounds: dict[Linear, Interval] = {self.count: (0, 0)}
        self.turning_points: dict[Linear, set[int]] = {self.count: set()}
        self.limits: dict[Atom, set[int]] = {}  # the numbers near those that each atom is compared with
        self.variables: dict[Location, None] = {}
        self.value_sets: dict[Linear, ValueSet] = {}
        self._ints: dict[Number, Linear] = {}  # by its low 32 bits, each variable that stands for a signed int
        self.changes: Counter[object] = Counter()
        self.regions = len(context.layout.regions)
        self._has_other_exits = self._has_new_step = False
        self._new_forms: list[Linear] = []  # whose bounds may keep the loop going
        self._replaced: dict[tuple[Number, Number], Value] = {}
        self._relations = guess_relations(before, state, self.widths)
        self._once_related: set[Location] = set()
        for location, old, new in list(before.differences(state, self.widths)):
            old = resolved(resolved(old, before.constraints), state.constraints)
            self._guess_step(location, old, resolved(new, state.constraints), before.constraints)
        self.head.constraints = self._constraints()

    @staticmethod
    def like(earlier: "Invariant", state: State) -> "Invariant":
        """A candidate for a loop that has just been entered, with the shape that its invariant had the last time.

        That is mostly closed at once, so a nest of loops takes time in proportion to its depth. It is only a guess:
        each value is joined with the state's own or gains a multiple of the count, and each bound is made to hold at 0.
        """
        own = Invariant(earlier.context, state, state, earlier.context.arch.registers.keys() - earlier.widths.keys())
        entry, count = own.entry, earlier.count.terms[0][0]
        for location, relation in earlier._relations.items():
            held, moved = state.held(location), relation._replace(offset=0).value(state)
            if isinstance(held, int | Linear) and moved is not None:
                own._relations[location] = relation._replace(offset=subtract(held, moved))
        for location in [each for each in earlier.variables if each not in own._relations]:
            old, new = earlier.head.held(location), state.held(location)
            if isinstance(old, Bits) and ABSENT not in (old, new):
                own._set(location, join_bits(old, plain(new, entry)))
            elif isinstance(old, Linear) and old in earlier.value_sets and isinstance(new, int | Linear):
                joined = join_sets(earlier.value_sets[old], set_of(new, entry))
                own._set(location, value := value_of(joined, entry))
                if isinstance(value, Linear):
                    own.value_sets[value] = joined
            elif isinstance(old, Linear) and isinstance(new, int | Linear) and own._width(location) == 64:
                own._set(location, add(new, own.count, earlier._step_of(old)))
        for location, relation in own._relations.items():
            follower = relation.value(own.head)
            own._set(location, state.held(location) if follower is None else follower)
        for old_form, interval in earlier.bounds.items():
            form = substituted(old_form, count, own.count)
            if isinstance(form, Linear) and own._is_affine(form):
                at_start = entry.range(add(form, own.count, -own._step_of(form)))
                shift = 0 if earlier.is_from_entry else own._step_of(form)  # its count began a round later
                own.bounds[form] = normal(*join_interval(at_start, scaled(interval, 1, shift)))
                own.turning_points.setdefault(form, set())
        own.is_from_entry, own.head.constraints = True, own._constraints()
        return own

    @functools.cached_property
    def _at_start(self) -> Constraints:
        return self._constraints()

    @property
    def is_counted(self) -> bool:
        """Whether it runs the same number of times in every call."""
        return len(self.bounds) == 1 and len(self.turning_points[self.count]) == 1 and not self._has_other_exits

    @property
    def most_rounds(self) -> int | None:
        """How many more it can run, if that is known."""
        return None if self.bounds[self.count] == EVERYTHING else self.bounds[self.count][1] + 1

    def settle(self, state: State) -> None:
        """A path that has left the loop may know the count. What moved with it is then a constant again."""
        rounds, count = state.constraints.constant(self.count), self.count.terms[0][0]
        for location in (*self.context.arch.registers, *self.variables) if rounds is not None else ():
            value = state.held(location)
            if rounds is not None and type(value) is Linear and count in atoms_in(value) and not value.secret:
                state.put(location, substituted(value, count, rounds))

    def _set(self, location: Location, value: Value) -> None:
        self.variables[location] = None
        self.head.put(location, value)

    def _width(self, location: Location) -> int:
        return self.widths[location] if isinstance(location, str) else 64

    def _guess_step(self, location: Location, old: Value, new: Value, old_constraints: Constraints) -> None:
        if self._width(location) == 1 or (isinstance(new, Bits) and not ~new.unknown & WORD):
            return
        for start, size in segments(old, new, self._width(location)):
            a, b = extract(old, start, size, old_constraints), extract(new, start, size, self.entry)
            if size in (32, 64) and isinstance(a, int | Linear) and isinstance(b, int | Linear):
                step = _short(subtract(b, a))
                if step:  # it fits its field at 0, and `covers` fails if it wraps later
                    self._set(location, new := insert(new, add(b, self.count, step), start, size, self._at_start))

    def _constraints(self) -> Constraints:
        constraints = self.entry.copy()
        for form, interval in self.bounds.items():
            constraints.narrow(form, interval)
        return constraints

    def _step_of(self, value: Number) -> int:
        return dict(value.terms).get(self.count.terms[0][0], 0) if isinstance(value, Linear) else 0

    def _is_affine(self, value: Number) -> bool:
        """Whether it is a multiple of the count plus something that was there before the loop."""
        first, rest = self.count.terms[0][0].serial, add(value, self.count, -self._step_of(value))
        return all(atom.serial < first or atom.args for atom in atoms_in(rest))

    def covers(self, back: State) -> bool:
        """The order on states: whether the head, with the count one higher, describes all that `back` does."""
        if self.head.copy().join_marks(back):
            return False
        spreads = self.head.memory.joined_spreads(back.memory).items()
        if any(
            self.head.memory.spreads.get(region) != word and self._was_there(region.origin) for region, word in spreads
        ):
            return False
        if not all(
            leq_interval(self._next_range(form, back.constraints), bounds) for form, bounds in self.bounds.items()
        ):
            return False
        chosen: Chosen = {}
        for location, (old, new) in self._pairs(back).items():
            if not self._was_there(location) or self._related(location, back) is old:
                continue
            if not self._is_covered(old, new, self._width(location), back.constraints, chosen):
                return False
        return True

    def _is_covered(self, old: Value, new: Value, width: int, constraints: Constraints, chosen: Chosen) -> bool:
        if old is ABSENT or new is ABSENT:
            return old is ABSENT
        if old is self.context.layout.stack.spare[0]:  # that very object says that the word has not been written
            return new is old
        if isinstance(old, Bits):
            return leq_bits(plain(new, constraints), old)
        pieces = self._pieces(old, new, width, constraints)
        fields = [each[:2] for each in old.fields] if isinstance(old, Pack) else [(0, 64)] * isinstance(old, Linear)
        if len(pieces) > 1 and not set(fields) <= {piece[:2] for piece in pieces}:
            return False  # what is said of the pieces is not of the whole
        return all(self._is_piece_covered(*piece[1:], constraints, chosen) for piece in pieces)

    def _is_piece_covered(self, size: int, old: Value, new: Value, constraints: Constraints, chosen: Chosen) -> bool:
        """A variable may stand in several places, and must have the same value in each. `chosen` has those values."""
        if not (1 < size <= 64 and isinstance(old, int | Linear) and isinstance(new, int | Linear)):
            return isinstance(old, int | Bits) and leq_bits(plain(new, constraints), old)
        if old in self._ints and leq_interval(constraints.range(new), (0, mask(32))):
            old, new = self._ints[old], constraints.sign_extended(new, 32)
        if isinstance(old, Linear) and old in self.value_sets:
            return chosen.setdefault(old, new) == new and leq_sets(set_of(new, constraints), self.value_sets[old])
        return self._is_affine(old) and constraints.constant(subtract(new, plus(old, self._step_of(old)))) == 0

    def _pairs(self, back: State) -> dict[Location, tuple[Value, Value]]:
        """What both hold wherever they differ or the head has a variable. Related values follow their leaders."""
        pairs = {at: (old, new) for at, old, new in self.head.differences(back, self.widths)}
        for location in self.variables:
            same = back.held(location)
            pairs.setdefault(location, (same, same))
        for location in self._relations:
            pairs[location] = pairs.pop(location, (self.head.held(location), back.held(location)))
        return pairs

    def _pieces(
        self, old: Value, new: Value, width: int, constraints: Constraints
    ) -> list[tuple[int, int, Value, Value]]:
        parts = segments(old, new, width) if width <= 64 or Pack in (type(old), type(new)) else [(0, width)]
        return [
            (
                start,
                size,
                extract(old, start, size, self.head.constraints),
                resolved(extract(new, start, size, constraints), constraints),
            )
            for start, size in parts
        ]

    def _next_range(self, form: Linear, constraints: Constraints) -> Interval:
        return tight_range(plus(form, self._step_of(form)), constraints)

    def _related(self, location: Location, back: State) -> Number | None:
        """Its value at the head in terms of its leader's, if the round has kept that relation."""
        relation = self._relations.get(location)
        return relation.value(self.head) if relation and relation.holds(back, location) else None

    def _relate(self, back: State) -> None:
        """Relations that hold at the head, and so in the first state, and that this round has kept."""
        moves = {
            location: (old, resolved(new, back.constraints))
            for location, (old, new) in self._pairs(back).items()
            if location not in self._once_related and location not in self._relations and self._was_there(location)
        }
        leaders = {relation.leader for relation in self._relations.values()}
        for location, relation in relations_among(moves).items():
            if location not in leaders and self._is_affine(relation.offset) and not self._step_of(relation.offset):
                self._relations[location] = relation
                self._once_related.add(location)

    def widen(self, back: State) -> None:
        """Grows to cover the state that a round has ended in. Each location can grow only a bounded number of times."""
        chosen: Chosen = {}
        self._replaced, self._has_new_step = {}, False
        self.head.join_marks(back)
        self._relate(back)
        for location, (old, new) in self._pairs(back).items():
            value: Value | None = self._related(location, back)
            if value is None:
                self._relations.pop(location, None)
                is_covered = self._is_covered(old, new, self._width(location), back.constraints, chosen)
                value = old if is_covered else self._widen_value(location, old, new, back.constraints, chosen)
            if value is not old:
                self._set(location, value)
        self.head.memory.spreads = self.head.memory.joined_spreads(back.memory)
        for form in (form for form in self._new_forms if form not in self.bounds):
            self.bounds[form] = self.entry.range(add(form, self.count, -self._step_of(form)))
        for form in () if self._has_new_step else self.bounds:  # the next round shows where its tests turn
            self._widen_bounds(form, back.constraints)
        self.rounds, self.regions = self.rounds + 1, len(self.context.layout.regions)
        self.head.constraints = self._constraints()

    def _was_there(self, at: Location) -> bool:
        """What a round has allocated matters only if something else now points to it."""
        layout = self.context.layout
        region = None if isinstance(at, str) else layout.region_of(at >> PAGE_BITS)
        return not isinstance(region, Allocation) or region in layout.regions[: self.regions]

    def learn(self, tests: Iterable[Test]) -> None:
        """Takes limits to widen to from the branches of a round."""
        self._new_forms = [form for test in tests for form in self._learn(test)]

    def _learn(self, test: Test) -> Iterator[Linear]:
        """Notes where the test turns, and gives the forms whose bounds may keep the loop going."""
        for atom in atoms_in(test.truth):
            if atom.kind not in COMPARISONS:
                continue
            a, b = test.constraints.operands(atom)
            for mine, other in ((a, b), (b, a)):
                ends = test.constraints.range(split_base(other)[1])
                for inner in atoms_in(mine):
                    self.limits.setdefault(inner, set()).update(ends, (end - 1 for end in ends))
            gap = subtract(a, b)
            step = self._step_of(gap)
            # Any test may be the one that resets a fill count, but that is mostly one for equality with a constant.
            may_reset = self.context.plan.is_careful or (atom.kind == "equal" and isinstance(b, int))
            matters = test.leaves or may_reset
            if matters and step and isinstance(gap, Linear) and self._is_affine(gap):
                rest = self.entry.range(add(gap, self.count, -step))
                self.turning_points[self.count].update(-end // step for end in rest if abs(end) < HALF // 2)
                core, factor = gap.core
                self.turning_points.setdefault(core, set()).add(-gap.constant // factor)
                yield core
            elif test.leaves:
                self._has_other_exits = True

    def _widen_bounds(self, form: Linear, constraints: Constraints) -> None:
        old, reached = self.bounds[form], self._next_range(form, constraints)
        if not leq_interval(reached, old):
            self.changes[form] += 1
            points = self.turning_points[form] if self.changes[form] < tuning.ROUNDS_WITH_TESTS else set()
            near = [
                end
                for end in join_interval(old, reached)
                if any(abs(end - each) <= abs(self._step_of(form)) for each in points)
            ]
            self.bounds[form] = widen_interval(old, reached, [*points, *near])

    def _widen_value(
        self, location: Location, old: Value, new: Value, constraints: Constraints, chosen: Chosen
    ) -> Value:
        if new is ABSENT:
            return ABSENT
        result: Value = 0
        pieces = self._pieces(old, new, self._width(location), constraints)
        for start, size, a, b in pieces:
            if self._is_piece_covered(size, a, b, constraints, chosen):
                part = a
            elif 1 < size <= 64 and isinstance(a, int | Linear) and isinstance(b, int | Linear):
                part = self._widen_number(a, b, constraints, (location, start))
            else:
                part = self._widen_bits(plain(a, self.head.constraints), plain(b, constraints), size, (location, start))
            result = insert(result, part, start, size, self.head.constraints) if len(pieces) > 1 else part
        return result

    def _widen_bits(self, old: Plain, new: Plain, width: int, key: object) -> Plain:
        self.changes[key] += not leq_bits(new, old)
        return old if leq_bits(new, old) else widen_bits(old, new, width, 8 if self.changes[key] == 1 else 64)

    def _widen_number(self, old: Number, new: Number, constraints: Constraints, key: object) -> Value:
        if old in self._ints and leq_interval(constraints.range(new), (0, mask(32))):
            return self._low_half(
                self._widen_number(self._ints[old], constraints.sign_extended(new, 32), constraints, key)
            )
        value_set = self.value_sets.get(old) if isinstance(old, Linear) else None
        is_at_start = self.bounds[self.count] == (0, 0) and self.rounds < tuning.ROUNDS_WITH_STEPS
        if not value_set and is_at_start and self._is_affine(old):  # the count is still 0, so any step is right
            missed = constraints.constant(subtract(new, plus(old, self._step_of(old))))
            if missed is not None and _short(missed):
                self._has_new_step = self.context.plan.is_careful
                return add(old, self.count, _short(missed))
        if (old, new) not in self._replaced:
            self.changes[key] += 1
            if self.changes[key] < tuning.ROUNDS_AS_INT and (
                ints := as_ints(old, self.head.constraints, new, constraints)
            ):
                self._replaced[old, new] = self._low_half(self._variable(None, *ints, constraints, self.changes[key]))
            else:
                self._replaced[old, new] = self._variable(value_set, old, new, constraints, self.changes[key])
        return self._replaced[old, new]

    def _low_half(self, variable: Value) -> Value:
        if not isinstance(variable, Linear):
            return extract(variable, 0, 32, self.head.constraints)
        low = Constraints().truncated(variable, 32)
        if low is not variable:
            self._ints[low] = variable
        return low

    def _variable(
        self, value_set: ValueSet | None, old: Number, new: Number, constraints: Constraints, changes: int
    ) -> Value:
        joined = join_sets(value_set or set_of(old, self.head.constraints), set_of(new, constraints))
        is_data = isinstance(old, int) and isinstance(new, int) and not _short(new - old & WORD)
        if (
            is_data
            or changes > tuning.ROUNDS_AS_VARIABLE
            or (value_set and changes > tuning.ROUNDS_WITH_OPTIONS and len(joined) > len(value_set))
        ):
            known = join_bits(plain(old, self.head.constraints), plain(new, constraints))
            return anything(64 if max(masks(known)) >> 32 else 32, bool(masks(known)[2]), is_pointer(known))
        for root, span in (value_set or {}).items():
            if not joined[root].leq(span) and not (
                root and joined[root].options and changes < tuning.ROUNDS_WITH_OPTIONS
            ):
                joined[root] = span.widen(joined[root], self._limits(old, root is not None, changes))
        value = value_of(joined, self.head.constraints)
        if isinstance(value, Linear):
            self.value_sets[value] = joined
        return value

    def _limits(self, variable: Number, is_offset: bool, changes: int) -> list[int]:
        tested = [limit for atom in atoms_in(variable) if atom.kind != "base" for limit in self.limits.get(atom, ())]
        if not tested and not is_offset:  # it may be a copy of one that is tested
            tested = [limit for limits in self.limits.values() for limit in limits]
        return [
            *(tested if changes <= tuning.ROUNDS_WITH_OPTIONS else ()),
            *(_OFFSET_LIMITS if is_offset else _NUMBER_LIMITS),
        ]


def _short(step: Number) -> int:
    """The signed constant, if a counter might move by it; otherwise 0."""
    signed = normal(step, step)[0] if isinstance(step, int) else 0
    return signed if abs(signed) < tuning.LONGEST_STEP else 0
