"""Which instruction has put the secret in each register and word, so that a finding can name it.

This costs far less than tracing each instruction. It decides only what a finding says, and not whether there is one.
"""

from collections.abc import Iterator, Sequence

from ctcheck.isa.operations import mask
from ctcheck.taint.blocks import NAME, Block, Step
from ctcheck.taint.context import Context
from ctcheck.taint.domains.memory import seen_from
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Region, View
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.observers import WriteObserver

NARROW_VECTOR = mask(128)  # what an instruction can write of a wide register and leave the rest alone
_LONGEST_AT_FIRST = 64
_LONGEST_NOTED = 1 << 13  # bytes of one store. For a longer one, its region has the note


def upper(name: str) -> str:
    """What the rest of a wide register is noted under."""
    return f"{name} above"


def written_bits(step: Step) -> int:
    """Of the register that it gives a result to."""
    code, out, *_, op = step
    if op.kind == "insert" and op.args[0] == out:
        return mask(int(op.args[3])) << int(op.args[2])
    return 0 if code == NAME else -1


class Blame(WriteObserver):
    """It keeps `State.blame`."""

    def __init__(self, context: Context) -> None:
        self._context, context.blame = context, self
        self._last_writes: dict[Block, list[tuple[str, str, int, int]]] = {}
        self.first_argument = context.layout.stack.origin + context.program.convention.stack_arguments
        self.has_changed_arguments = False  # whether any store may have reached those on the stack
        self.changed: set[Region] = set()  # all that any store may have reached

    def ran(self, state: State, block: Block) -> None:
        if block not in self._last_writes:
            self._last_writes[block] = list(self._writes_of(block))
        registers, blame = state.registers, state.blame
        for key, name, part, address in self._last_writes[block]:
            if secret_bits(registers[name]) & part:
                blame[key] = address
            elif key in blame:
                del blame[key]

    def _writes_of(self, block: Block) -> Iterator[tuple[str, str, int, int]]:
        """The last to each register, or to each part of a wide one: its key, the register, its bits and its place."""
        widths, steps = self._context.arch.registers, block.steps
        last = {step[1]: index for index, step in enumerate(steps) if step[1] in widths and step[0] != NAME}
        for name, index in last.items():
            yield name, name, NARROW_VECTOR, block.address_of(index)
            for earlier in range(index, -1, -1) if widths[name] > NARROW_VECTOR.bit_length() else ():
                if steps[earlier][1] == name and written_bits(steps[earlier]) & ~NARROW_VECTOR:
                    yield upper(name), name, ~NARROW_VECTOR, block.address_of(earlier)
                    break

    def stored(self, state: State, region: Region, at: int, size: int, value: Value, step: int) -> None:
        block, blame, is_view = self._context.block, state.blame, type(region) is View
        start, end = self._in_region(state, region, at, at + size) if is_view else (at, at + size)
        if secret_bits(value):
            address = block.address_of(step) if block else self._context.address
            if end - start > _LONGEST_NOTED:
                blame[self._context.layout.stack] = address
            else:
                for word in range(start & -8, end, 8):
                    blame[word] = address
        elif not is_view and not (at | size) & 7:
            for word in range(at, end, 8):
                blame.pop(word, None)
        self.changed.add(region)
        if end > self.first_argument and (is_view or region is self._context.layout.stack):
            self.has_changed_arguments = True

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        """Its value is not known here. So a store that may miss a word takes the blame only for a new secret there."""
        context, blame = self._context, state.blame
        for area in areas if writing else ():
            start, end = self._in_region(state, area.region, area.start, area.end)
            region = context.layout.family_of(area.region)
            self.changed.add(region)
            self.has_changed_arguments |= region is context.layout.stack and end > self.first_argument
            if end - start > _LONGEST_AT_FIRST and context.log.is_suspicious:  # another run follows any finding
                blame.setdefault(region, context.address)
                continue
            if end - start > _LONGEST_NOTED:
                blame.setdefault(region, context.address)
                start, end = max(start, region.origin - _LONGEST_NOTED), min(end, region.origin + _LONGEST_NOTED)
            for word in range(start & -8, end, 8):
                is_replaced = word in area.certain and word + 7 in area.certain
                if is_replaced or word not in blame or not secret_bits(state.memory.word(word)):
                    blame[word] = context.address

    def _in_region(self, state: State, region: Region, start: int, end: int) -> tuple[int, int]:
        stack = self._context.layout.stack
        return seen_from(stack, region, start, end, state.constraints) if isinstance(region, View) else (start, end)
