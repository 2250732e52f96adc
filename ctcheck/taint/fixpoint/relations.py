"""Values that move together by an amount that changes from round to round, as a count and a pointer do."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ctcheck.taint.domains.linear import Linear, Number, add, subtract
from ctcheck.taint.domains.state import Location, State
from ctcheck.taint.domains.values import Value


class Relation(NamedTuple):
    """A location holds `offset` plus `factor` times what `leader` holds."""

    leader: Location
    factor: int
    offset: Number

    def value(self, state: State) -> Number | None:
        led = state.held(self.leader)
        return add(self.offset, led, self.factor) if isinstance(led, int | Linear) else None

    def holds(self, state: State, location: Location) -> bool:
        expected, found = self.value(state), state.held(location)
        if expected is None or not isinstance(found, int | Linear):
            return False
        return state.constraints.constant(state.constraints.resolved(subtract(found, expected))) == 0


def guess_relations(before: State, after: State, registers: Iterable[str]) -> dict[Location, Relation]:
    """From one round, in which registers moved by multiples of a sum that the round has worked out."""
    newest = max(
        (atom.serial for v in before.registers.values() if type(v) is Linear for atom, _ in v.terms), default=0
    )
    moves: dict[Location, tuple[Value, Value]] = {}
    for name in registers:
        old, new = before.registers[name], after.registers[name]
        if old is not new and isinstance(old, int | Linear) and isinstance(new, Linear):
            step = subtract(new, old)
            is_sum = isinstance(step, Linear) and len(step.terms) > 1 and not step.constant
            if is_sum and isinstance(step, Linear) and all(atom.serial > newest for atom, _ in step.terms):
                moves[name] = old, new
    return relations_among(moves)


def relations_among(moves: Mapping[Location, tuple[Value, Value]]) -> dict[Location, Relation]:
    """Each holds both of the old values and of the new. A number leads rather than a pointer."""
    groups: dict[Linear, list[tuple[int, Location, Number, Number]]] = defaultdict(list)
    for location, (old, new) in moves.items():
        if isinstance(old, int | Linear) and isinstance(new, int | Linear):
            step = subtract(new, old)
            if isinstance(step, Linear) and not step.secret:
                groups[step.core[0]].append((step.core[1], location, old, new))
    relations = {}
    for group in groups.values():
        unit, leader, old_led, new_led = min(group, key=lambda member: (abs(member[0]), _is_pointer(member[3])))
        for times, location, old, new in group:
            offset = add(old, old_led, -(times // unit))
            if location != leader and offset == add(new, new_led, -(times // unit)):
                relations[location] = Relation(leader, times // unit, offset)
    return relations


def _is_pointer(value: Number) -> bool:
    return isinstance(value, Linear) and value.pointer
