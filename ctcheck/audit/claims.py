"""Records all that the engine claims at each instruction, by call stack."""

from collections.abc import Sequence
from typing import NamedTuple

from ctcheck.taint import tuning
from ctcheck.taint.blocks import LOAD, NAME, NAMING_LOAD, Instruction
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Plain, join_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import EVERYTHING, Interval, join_interval
from ctcheck.taint.domains.linear import Linear, Number, split_base
from ctcheck.taint.domains.memory import seen_from
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Allocation, Argument, Data, View
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Pack, Value, plain
from ctcheck.taint.observers import Observer

MODEL = -1  # in place of an instruction's address, a call that is modelled
MEMORY = "memory"  # in place of a register, an operand that is read from memory
_MOST_CLAIMS = 24  # about one operand. Any more are joined

Place = tuple[tuple[int | None, ...], int]  # the outermost function and the call sites, and then the instruction
Base = tuple[str, int | str]  # "number", "buffer" and its name, "frame" and its depth, or "heap"
NUMBER: Base = ("number", 0)


class Described(NamedTuple):
    """A value has these `bits` and lies within `bounds`, and its distance from `base` lies within `offset`."""

    bits: Plain
    bounds: Interval
    base: Base = NUMBER
    offset: Interval = EVERYTHING


class Touched(NamedTuple):
    """An access lies from `start` to `end` of `base`, at a multiple of `step` from `start`."""

    base: Base
    start: int
    end: int
    step: int = 1


ANYWHERE = Touched(NUMBER, 0, 1 << 64)
Claim = Plain | Described
Registers = dict[tuple[str, ...], list[set[Claim]]]  # for each of some registers, claims of which one must hold


class Visit(NamedTuple):
    """What holds before an instruction and after it, what it reads and writes, and where it goes."""

    operands: Registers
    results: Registers
    reads: set[Touched]
    writes: set[Touched]
    targets: set[int]


class Claims(Observer):
    """Observers of several runs may share `visits`, which then hold of whichever run covers a call."""

    allows_summaries = True

    def __init__(self, context: Context) -> None:
        self.visits: dict[Place, Visit] = {}
        self._context = context
        self._current = Visit({}, {}, set(), set(), set())

    def _visit(self, address: int) -> Visit:
        frames = self._context.frames
        place = (frames[0].function, *[frame.call_site for frame in frames[1:]]), address
        return self.visits.get(place) or self.visits.setdefault(place, Visit({}, {}, set(), set(), set()))

    def before(self, state: State, instruction: Instruction | None) -> None:
        self._current = self._visit(instruction.decoded.address if instruction else MODEL)
        self._record(self._current.operands, instruction.read if instruction else (), state)

    def after(self, state: State, instruction: Instruction | None) -> None:
        if instruction is None:
            return
        outputs = [step[1] for step in instruction.steps if step[0] != NAME]
        loaded = [step[1] for step in instruction.steps if step[0] in (LOAD, NAMING_LOAD)]
        has_operand = len(loaded) == 1 and loaded[0] not in instruction.written and outputs.count(loaded[0]) == 1
        if has_operand:
            state.registers[MEMORY] = state.registers[loaded[0]]
        self._record(self._current.results, (*instruction.written, *[MEMORY] * has_operand), state)

    def transfer(self, target: int) -> None:
        self._current.targets.add(target)

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        touched = [self._touched(area, state.constraints) for area in areas] or [ANYWHERE]
        (self._current.writes if writing else self._current.reads).update(touched)

    def _record(self, known: Registers, names: tuple[str, ...], state: State) -> None:
        if names not in known:
            known[names] = [set() for _ in names]
        for name, claims in zip(names, known[names], strict=True):
            value: Value = state.registers[name]
            if isinstance(value, Linear | Pack):
                spent = self._context.budget.spent  # watching must not use up the budget
                claims.update(self._described(value, state.constraints))
                self._context.budget.spent = spent
            else:
                claims.add(value)
            if len(claims) > _MOST_CLAIMS:
                _join(claims)

    def _described(self, value: Linear | Pack, constraints: Constraints) -> list[Claim]:
        known = plain(value, constraints)
        if isinstance(value, Pack):
            return [known]
        return [
            Described(known, constraints.range(value), *self._offset(each, constraints))
            for each in _options(value, constraints)
        ]

    def _offset(self, value: Number, constraints: Constraints) -> tuple[Base, Interval]:
        root, offset = split_base(value)
        if place := self._context.layout.in_image(value):
            return NUMBER, constraints.range(place.address)
        if (owner := self._context.stack.owner_of(value)) is not None and owner >= 0:
            return ("frame", owner), constraints.range(offset)
        if root and isinstance(root.region, Argument):
            return ("buffer", root.region.name), constraints.range(offset)
        return NUMBER, constraints.range(value)

    def _touched(self, area: AccessRange, constraints: Constraints) -> Touched:
        region, stack = area.region, self._context.layout.stack
        if isinstance(region, View):
            start, end = seen_from(stack, region, area.start, area.end, constraints)
            return Touched(("frame", 0), start - stack.origin, end - stack.origin)
        base: Base = ("frame", 0)
        if isinstance(region, Data):
            base = NUMBER
        elif isinstance(region, Allocation):
            base = ("buffer", region.name) if isinstance(region, Argument) else ("heap", 0)
        return Touched(base, area.start - region.origin, area.end - region.origin, area.step)


def _options(value: Linear, constraints: Constraints) -> list[Number]:
    """One of them describes both calls. A secret may be a different one in each, so it stays whole."""
    has_options = not value.secret and any(atom.options for atom, _ in value.terms)
    return listed(value, constraints, tuning.MOST_OPTIONS) if has_options else [value]


def _join(claims: set[Claim]) -> None:
    """Those with the same base become one."""
    groups: dict[Base, list[Described]] = {}
    for claim in claims:
        bounds = (claim, claim) if isinstance(claim, int) and not claim >> 64 else EVERYTHING
        described = claim if isinstance(claim, Described) else Described(claim, bounds)
        groups.setdefault(described.base, []).append(described)
    claims.clear()
    for base, group in groups.items():
        total = group[0]
        for each in group[1:]:
            total = Described(
                join_bits(total.bits, each.bits),
                join_interval(total.bounds, each.bounds),
                base,
                join_interval(total.offset, each.offset),
            )
        claims.add(total)
