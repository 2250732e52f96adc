"""The registers and words of memory that one call reads and writes."""

from collections.abc import Collection, Iterable, Sequence

from ctcheck.taint import tuning
from ctcheck.taint.blocks import PURE, Instruction
from ctcheck.taint.context import Context
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import HeapBlock, View
from ctcheck.taint.domains.state import Location, State
from ctcheck.taint.observers import Observer


class Footprint(Observer):
    """What a call does depends only on what its `inputs` hold on entry, and it changes only its `outputs`.

    A location is no input once the only path so far has written all of it. After a fork, a write is an input too, since
    the other side keeps the old value. `tokens` stand for the caller's registers, which it may only move about.
    """

    def __init__(self, context: Context, tokens: Collection[object]) -> None:
        self._context, self._tokens, self._forks = context, tokens, context.forks
        self.inputs: set[Location] = set()
        self.outputs: set[Location] = set()
        self._replaced: set[Location] = set()
        self.is_whole = True  # or it has done something that this does not describe

    def read(self, locations: Iterable[Location]) -> None:
        self.inputs.update(each for each in locations if each not in self._replaced)

    def write(self, locations: Collection[Location], is_certain: bool = True) -> None:
        self.outputs.update(locations)
        if is_certain and self._context.forks == self._forks:
            self._replaced.update(locations)
        else:
            self.read(locations)

    def before(self, state: State, instruction: Instruction | None) -> None:
        context, arch = self._context, self._context.arch
        if instruction is None:
            convention = context.program.convention
            self.read(filter(None, (*convention.arguments[:4], arch.stack_pointer, arch.link_register)))
            return
        self.read(instruction.read)
        if any(state.registers[name] in self._tokens for name in instruction.read):
            computed = (
                name
                for step in instruction.steps
                if step[0] <= PURE and step[6].kind != "copy"
                for name in step[6].args
            )
            self.is_whole &= not any(state.registers.get(str(name)) in self._tokens for name in computed)

    def after(self, state: State, instruction: Instruction | None) -> None:
        context, block = self._context, self._context.block
        self.write(instruction.written if instruction else (context.program.convention.result, *context.arch.flags))
        if instruction and block and instruction.decoded is block.instructions[-1]:
            self.read(str(name) for name in (block.last.condition, block.last.target) if name in context.arch.registers)

    def clobbered(self, registers: Collection[str]) -> None:
        self.write(registers)

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        self.is_whole &= bool(areas)
        self.read(area.region.mark for area in areas if isinstance(area.region, HeapBlock))
        for area in areas:
            if (
                area.assumed
                or area.outside
                or type(area.region) is View
                or area.end - area.start > tuning.LONGEST_FOOTPRINT
            ):
                self.is_whole = False
            elif not area.region.writable:
                pass
            elif writing:
                is_certain = area.certain == range(area.start, area.end) and not (area.start | area.end) & 7
                self.write(range(area.start & -8, area.end, 8), is_certain)
            else:
                self.read(range(area.start & -8, area.end, 8))
