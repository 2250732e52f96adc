"""Summaries that hold wherever a function is called from, and wherever its operands lie.

Most of the time goes to functions such as `multiply(out, a, b, 8)`, which only turn some arrays into others. Such a
call is analysed once with a `StandIn` for each array, whose address may be any. Its frame, its return address and the
registers that it is not expected to read may hold anything too, and there are no constraints. If that finds nothing,
the same is true of each call that this state describes. That is one with the same numbers, with arrays that are
described by what the stand-ins held, and in which nothing that is written overlaps another operand.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ctcheck.isa.operations import mask
from ctcheck.platform.calls import RETURN
from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, Plain, anything, bits, field, is_pointer, leq_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import Save
from ctcheck.taint.domains.linear import Linear, atoms_in, fresh, plus, split_base
from ctcheck.taint.domains.memory import seen_from
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import PAGE_BITS, Allocation, Data, HeapBlock, Region
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Pack, Value, plain, secret_bits
from ctcheck.taint.fixpoint.attempts import Success, attempt, take_back
from ctcheck.taint.fixpoint.liveness import Arguments
from ctcheck.taint.fixpoint.operands import Accesses, Marks, Piece, StandIn

Enter = Callable[[int, State], Paths]


class Pointer(NamedTuple):
    """Into an operand, by its number."""

    operand: int
    offset: int = 0


class Shape(NamedTuple):
    """All of a call but its memory: the function, the known low bits of its stack pointer, and what it may read."""

    function: int
    alignment: tuple[int, int]
    registers: tuple[tuple[str, Value | Pointer], ...]


class Seen(NamedTuple):
    """The work on all calls of one shape, and how often paths parted in the last."""

    work: int
    forks: int


class Operand(NamedTuple):
    """`before` is what its `inputs` hold, and `after` what its `outputs` do. The two ranges are around all of each."""

    inputs: list[Piece]
    before: list[Plain]
    outputs: list[Piece]
    after: list[Plain]
    touched: range
    written: range


class Summary(NamedTuple):
    """The last operand is the frame. If it `is_coarse`, an operand with any secret counts as all secret."""

    operands: list[Operand]
    is_coarse: bool
    globals: dict[int, Value]
    registers: dict[str, Value | Pointer]
    unsaved: int
    steps: int
    success: Success


class Call(NamedTuple):
    """The last of its `pointers` is the stack pointer."""

    shape: Shape
    pointers: list[Linear]
    state: State

    def read(self, operand: int, pieces: Iterable[Piece]) -> list[Value]:
        region, at = self.pointers[operand].region, self.pointers[operand].at
        read, constraints = self.state.memory.read, self.state.constraints
        return [read(region, at + offset, size, constraints) for offset, size in pieces]


class PortableSummaries:
    """`otherwise` makes a call that has none, and `enter` analyses one."""

    def __init__(self, context: Context, enter: Enter, otherwise: Enter) -> None:
        self._context, self._enter, self._otherwise = context, enter, otherwise
        self._arguments = Arguments(context.program, context.log.calls, context.log.models)
        self._known = defaultdict[Shape, list[Summary]](list)
        self._seen: dict[Shape, Seen] = {}
        self._work: dict[int, int] = {}  # on each function's calls, as far as they were costly
        self._wasted = Counter[int]()  # on summaries of it that came to nothing
        self._least = tuning.CAREFUL_PORTABLE_WORK if context.plan.is_careful else tuning.PORTABLE_WORK
        self._around: list[set[str]] = []  # for each summary that is being made, the registers that others wrote

    def call(self, target: int, state: State) -> Paths:
        """Its frame has been pushed."""
        context, work = self._context, self._work.get(target)
        call = self._described(target, state) if work and work >= self._least else None
        if call:
            summary = next((each for each in self._known[call.shape] if self._fits(each, call)), None)
            if summary := summary or self._made(call):
                return self._apply(summary, call)
        first = State(state.registers.copy(), state.memory, state.constraints) if work is None else None
        spent, forks = context.budget.spent, context.forks
        outcomes = self._otherwise(target, state)
        work, forks = context.budget.spent - spent, context.forks - forks
        self._work[target] = self._work.get(target, 0) + work * (work >= tuning.LEAST_PORTABLE)
        if work >= tuning.LEAST_PORTABLE and (call := self._described(target, first) if first else call):
            self._seen[call.shape] = Seen(work + self._seen.get(call.shape, Seen(0, 0)).work, forks)
        return outcomes

    def _described(self, target: int, state: State) -> Call | None:
        context, frame = self._context, self._context.frames[-1]
        if context.blame and not context.log.is_suspicious:  # this run is to name the very writes that leave secrets
            return None
        if context.image.is_go or state.overrun or state.unmodelled or len(context.frames) < 2:
            return None
        if not (isinstance(frame.base, Linear) and frame.base.region and _is_at(context, frame.return_address)):
            return None
        link = context.arch.link_register
        if link and state.registers[link] != plus(frame.return_address, context.arch.code_mark):
            return None
        if not all(each.allows_summaries for each in context.observers):
            return None
        pointers, registers = list[Linear](), list[tuple[str, Value | Pointer]]()
        for name in self._inputs(target):
            value: Value = state.registers[name]
            if isinstance(value, Linear) and _is_at(context, value):
                registers.append((name, value))
            elif isinstance(value, Linear) and (place := self._placed(value, state)):
                pointers += [place] * (place not in pointers)
                registers.append((name, Pointer(pointers.index(place))))
            elif _is_data(value):
                registers.append((name, _blurred(value, state.constraints, context.program.widths[name])))
            else:
                return None
        return Call(Shape(target, frame.base.alignment, tuple(registers)), [*pointers, frame.base], state)

    def _inputs(self, target: int) -> list[str]:
        arch, read = self._context.arch, self._arguments.of(target)
        others = arch.stack_pointer, arch.link_register, *self._context.program.preserved
        return sorted(str(name) for name in read if name not in others)

    def _placed(self, pointer: Linear, state: State) -> Linear | None:
        """The same address with its `region`, if it is one place in a buffer, in the heap or on the stack."""
        stack = self._context.stack
        if not pointer.region and stack.depth_of(pointer) is not None:
            address = stack.canonical(pointer)
            region, is_exact = stack.region_for(address, state.registers[self._context.arch.stack_pointer])
            if is_exact and isinstance(address, Linear) and not address.secret:
                pointer.region, pointer.at = region, region.origin + address.constant - region.base.constant
        region = pointer.region
        if not region or isinstance(region, Data) or not region.start <= pointer.at <= region.end:
            return None
        return None if isinstance(region, HeapBlock) and secret_bits(state.memory.word(region.mark)) else pointer

    def _fits(self, summary: Summary, call: Call) -> bool:
        state = call.state
        if not _are_apart(summary.operands, call.pointers, state.constraints):
            return False
        if _reaches_save(summary, call):
            return False
        if any(state.memory.word(at) != word for at, word in summary.globals.items()):
            return False
        for number, operand in enumerate(summary.operands):
            self._context.budget.spent += len(operand.inputs)
            values = call.read(number, operand.inputs)
            if not all(map(_is_data, set(values))):
                return False
            if not _describes(operand, values, summary.is_coarse, state.constraints):
                return False
        return True

    def _made(self, call: Call) -> Summary | None:
        """Only for a shape that has cost enough, of a function for which not too many have failed."""
        known, function, budget = self._known[call.shape], call.shape.function, self._context.budget
        is_worth_it = self._seen.get(call.shape, Seen(0, 0)).work >= tuning.PORTABLE_WORK
        if not is_worth_it or self._wasted[function] * tuning.WORK_PER_WASTE > self._work[function]:
            return None
        is_coarse = len(known) >= tuning.FINE_SUMMARIES and self._work[function] >= tuning.COARSE_WORK
        if len(known) >= tuning.FINE_SUMMARIES + tuning.COARSE_SUMMARIES * is_coarse:
            return None
        spent, summary = budget.spent, self._analysed(call, known[-1] if is_coarse else None)
        if summary and self._fits(summary, call):
            known.append(summary)
            return summary
        self._wasted[function] += budget.spent - spent + tuning.PORTABLE_WORK
        return None

    def _analysed(self, call: Call, like: Summary | None) -> Summary | None:
        """With the inputs of another summary to go by, this is a coarse one."""
        context, log, base = self._context, self._context.log, call.pointers[-1]
        stand_ins = [StandIn(context.layout, _content(call, at, like)) for at in range(len(call.pointers) - 1)]
        marks: dict[Region, Marks] = {
            each: Marks(each.origin, each.end - each.start, each.origin) for each in stand_ins
        }
        return_slot = 0 if context.arch.link_register else context.layout.word
        marks[base.region] = Marks(base.at - tuning.LONGEST_OPERAND, tuning.LONGEST_OPERAND + return_slot, base.at)
        frame, observers, accesses = context.frames[-1], context.observers, Accesses(context, marks)
        most_forks, events = self._seen[call.shape].forks, (context.aborted, context.effects, len(context.detours))
        steps, forks, summaries = log.steps, context.forks, len(context.summaries)
        context.frames[-1] = frame._replace(return_address=context.layout.any_address(RETURN, context.arch.code_mark))
        entry = self._entry(call, stand_ins)
        context.observers = [*(each for each in observers if not each.hears_accesses), accesses]
        self._around.append(set())
        work = tuning.ATTEMPT_TIMES * self._work[call.shape.function]
        success = attempt(context, work, lambda: self._enter(call.shape.function, entry.copy()))
        context.frames[-1], context.observers, written = frame, observers, self._around.pop()
        steps, log.steps = log.steps - steps, steps
        is_quiet = events == (context.aborted, context.effects, len(context.detours))
        context.aborted, context.effects = events[:2]
        take_back(context, events[2], summaries)
        if not (success and is_quiet and context.forks - forks <= most_forks + tuning.MORE_FORKS):
            return None
        if [destination for destination, _ in each_of(success.outcomes)] != [RETURN]:
            return None
        [end] = success.outcomes[RETURN]
        written.update(str(step[1]) for block in success.blocks for step in block.steps)
        written.update((context.program.convention.result, *context.arch.flags) * accesses.has_model, accesses.scratch)
        registers = self._registers(entry, end, written, [*(each.base for each in stand_ins), base])
        operands = [_operand(region, each, entry, end) for region, each in marks.items()]
        if registers is None or None in operands or end.restored or end.overrun or end.unmodelled:
            return None
        *arrays, own = filter(None, operands)
        if own.written.stop > 0 or _invents_secrets(call.shape, arrays):
            return None
        words = {at: entry.memory.word(at) for at in accesses.globals}
        if not all(_is_global(context, word) for word in words.values()):
            return None
        own = own._replace(inputs=[], before=[])  # it held anything
        return Summary([*arrays, own], bool(like), words, registers, end.unsaved, steps, success._replace(outcomes={}))

    def _entry(self, call: Call, stand_ins: Sequence[StandIn]) -> State:
        context, arch, base = self._context, self._context.arch, call.pointers[-1]
        registers: dict[str, Value] = {name: anything(width, True, True) for name, width in arch.registers.items()}
        unknown = anything(8 * arch.word_bytes, True, True)
        registers |= {name: fresh(unknown) for name in context.program.convention.callee_saved}
        registers[arch.stack_pointer] = base
        for name, value in call.shape.registers:
            registers[name] = stand_ins[value.operand].base if isinstance(value, Pointer) else value
        entry = State(registers, call.state.memory.only_globals(), Constraints(budget=context.budget))
        entry.unsaved, back = -1, context.frames[-1].return_address
        if arch.link_register:
            registers[arch.link_register] = plus(back, arch.code_mark)
        else:
            entry.memory.write(base.region, base.at, arch.word_bytes, back, entry.constraints)
            entry.memory.saves = {base.at: Save(base, back, len(context.frames) - 1)}
        return entry

    def _registers(
        self, entry: State, end: State, written: set[str], bases: list[Linear]
    ) -> dict[str, Value | Pointer] | None:
        """What it leaves in those that it changes. None if the caller would lose what it needs."""
        program, registers = self._context.program, dict[str, Value | Pointer]()
        operands = {base.terms: (number, base.constant) for number, base in enumerate(bases)}
        for name in (written | {program.arch.stack_pointer}) & program.widths.keys():
            value = end.registers[name]
            if name in program.preserved:
                if not (isinstance(value, Linear) and value is entry.registers[name]):
                    return None
            elif isinstance(value, Linear) and value.terms in operands:
                number, constant = operands[value.terms]
                registers[name] = Pointer(number, value.constant - constant)
            else:
                is_fixed = isinstance(value, Linear) and _is_at(self._context, value)
                registers[name] = value if is_fixed else plain(value, end.constraints)
        return registers if isinstance(registers[program.arch.stack_pointer], Pointer) else None

    def _apply(self, summary: Summary, call: Call) -> Paths:
        context, state = self._context, call.state
        steps, constraints = context.log.steps + summary.steps, state.constraints
        if any(each.is_stepwise for each in context.observers):
            self._enter(call.shape.function, state.copy())  # so that the audit sees the callee, and then the summary
        elif hearing := [each for each in context.observers if each.hears_accesses]:
            for observer, (area, writing) in itertools.product(hearing, _areas(summary, call, context)):
                observer.access(state, [area], writing)
        for operand, pointer in zip(summary.operands, call.pointers, strict=True):
            context.budget.spent += 2 * len(operand.outputs)
            for (offset, size), value in zip(operand.outputs, operand.after, strict=True):
                state.memory.write(pointer.region, pointer.at + offset, size, value, constraints)
                if context.blame:
                    context.blame.stored(state, pointer.region, pointer.at + offset, size, value, 0)
        for name, held in summary.registers.items():
            state.registers[name] = (
                plus(call.pointers[held.operand], held.offset) if isinstance(held, Pointer) else held
            )
        for written in self._around[-1:]:
            written.update(summary.registers)
        summary.success.record(context)
        state.unsaved, context.log.steps = summary.unsaved, steps
        back = context.layout.in_image(context.frames[-1].return_address)
        assert back and isinstance(back.address, int)
        return {back.address: [state]}


def _is_at(context: Context, value: Value) -> bool:
    """Whether it is one known address in the image."""
    place = context.layout.in_image(value) if isinstance(value, Linear) else None
    return place is not None and isinstance(place.address, int) and place.group != RETURN


def _is_global(context: Context, value: Value) -> bool:
    """Whether it owes nothing to where the stack lies."""
    if isinstance(value, Pack):
        return all(_is_global(context, content) for _, _, content in value.fields)
    return isinstance(value, Bits) or all(atom.args or _is_at(context, atom.form) for atom in atoms_in(value))


def _is_data(value: Value) -> bool:
    """Whether its bits say all that is likely to matter."""
    if isinstance(value, Pack):
        return all(_is_data(content) for _, _, content in value.fields)
    return not isinstance(value, Linear) or not (split_base(value)[0] or any(each.is_index for each in atoms_in(value)))


def _blurred(value: Value, constraints: Constraints, width: int) -> Plain:
    """Only which bytes are known, and which are secret."""
    return value if isinstance(value, int) else _by_bytes(plain(value, constraints), width)


@functools.lru_cache(1 << 12)
def _by_bytes(value: Plain, width: int) -> Plain:
    def whole(some: int) -> int:
        return sum(0xFF << start for start in range(0, width, 8) if some >> start & 0xFF) & mask(width)

    own = field(value, 0, width)
    return bits(own.ones, whole(own.unknown), whole(own.secret), own.pointer) if isinstance(own, Bits) else own


def _describes(operand: Operand, values: list[Value], is_coarse: bool, constraints: Constraints) -> bool:
    """Whether its inputs cover these values, and do not take too many of them for secrets."""
    pairs = [(plain(value, constraints), before) for value, before in set(zip(values, operand.before, strict=True))]
    if not all(itertools.starmap(leq_bits, pairs)):
        return False
    needed = [bool(secret_bits(value)) for value, before in pairs if secret_bits(before)]
    return not needed or (any(needed) if is_coarse else all(needed))


def _covering(values: Iterable[Value], constraints: Constraints) -> Plain:
    words = [plain(value, constraints) for value in set(values)]
    return anything(64, any(map(secret_bits, words)), any(map(is_pointer, words)))


def _content(call: Call, operand: int, like: Summary | None) -> Callable[[int], Value]:
    constraints = call.state.constraints
    if like:
        word = _covering(call.read(operand, like.operands[operand].inputs), constraints)
        return lambda offset: word
    return lambda offset: _blurred(call.read(operand, [(offset, 8)])[0], constraints, 64)


def _operand(region: Region, marks: Marks, entry: State, end: State) -> Operand | None:
    """None if it is given a pointer, which its bits would not lead back to."""
    inputs, outputs = marks.inputs(), marks.outputs()
    before = [entry.memory.read(region, marks.origin + at, size, entry.constraints) for at, size in inputs]
    after = [end.memory.read(region, marks.origin + at, size, end.constraints) for at, size in outputs]
    if isinstance(region, StandIn) and not all(map(_is_data, after)):
        return None
    first, last = ([plain(value, end.constraints) for value in values] for values in (before, after))
    return Operand(inputs, first, outputs, last, _around([*inputs, *outputs]), _around(outputs))


def _around(pieces: list[Piece]) -> range:
    return range(min(pieces)[0], sum(max(pieces))) if pieces else range(0)


def _invents_secrets(shape: Shape, operands: list[Operand]) -> bool:
    """It has then read a register that was not expected, or a part of its frame that may not have been written."""
    given = [*(value for _, value in shape.registers), *(value for each in operands for value in each.before)]
    has_secret = any(isinstance(value, Bits) and value.secret for value in given)
    return not has_secret and any(secret_bits(value) for each in operands for value in each.after)


def _are_apart(operands: list[Operand], pointers: list[Linear], constraints: Constraints) -> bool:
    """Whether each lies inside its region, and none touches what another writes."""
    for operand, pointer in zip(operands, pointers, strict=True):
        if pointer.at + operand.touched.stop > pointer.region.end:
            return False
    for (writer, one), (other, two) in itertools.permutations(zip(operands, pointers, strict=True), 2):
        start, end = one.at + writer.written.start, one.at + writer.written.stop
        if one.region is not two.region:
            if isinstance(one.region, Allocation) or isinstance(two.region, Allocation):
                continue
            start, end = seen_from(two.region, one.region, start, end, constraints)
        if (
            writer.written
            and other.touched
            and start < two.at + other.touched.stop
            and two.at + other.touched.start < end
        ):
            return False
    return True


def _reaches_save(summary: Summary, call: Call) -> bool:
    """A store whose bounds are a little too wide may, and a summary would then destroy it."""
    pairs = zip(summary.operands[:-1], call.pointers, strict=False)
    written = [range(pointer.at + each.written.start - 7, pointer.at + each.written.stop) for each, pointer in pairs]
    return any(at in places for places in written for at in call.state.memory.saves)


def _areas(summary: Summary, call: Call, context: Context) -> list[tuple[AccessRange, bool]]:
    """The accesses that it stands for, and whether each is a write. All the reads come first."""
    places = [(context.layout.region_of(at >> PAGE_BITS), at, 8, False) for at in summary.globals]
    for writing in (False, True):
        for operand, pointer in zip(summary.operands, call.pointers, strict=True):
            pieces = operand.outputs if writing else operand.inputs
            places += [(pointer.region, pointer.at + offset, size, writing) for offset, size in pieces]
    return [
        (AccessRange(region, at, at + size, 1, range(at, at + size), plus(region.base, at - region.origin)), writing)
        for region, at, size, writing in places
    ]
