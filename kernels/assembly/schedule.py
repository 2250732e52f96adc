"""Orders instructions: a list scheduler that plays the routine on a simple model of the pipeline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctcheck.kernels.assembly.code import Instruction, Pipeline

_Waits = dict[Instruction, dict[Instruction, int]]


@dataclass(eq=False)
class _Queue:
    """The instructions that are yet to be issued, in their written order, and how many of their values are alive."""

    window: int
    registers: int
    pending: list[Instruction] = field(default_factory=list)
    alive: int = 0


def without_unused(instructions: Sequence[Instruction]) -> list[Instruction]:
    needed: set[object] = set()
    kept = []
    for instruction in reversed(instructions):
        if instruction.stores or not needed.isdisjoint(instruction.writes):
            needed.difference_update(instruction.writes)
            needed.update(instruction.reads)
            kept.append(instruction)
    return kept[::-1]


def schedule(instructions: Sequence[Instruction], pipeline: Pipeline) -> list[Instruction]:
    """Each cycle, issue the ready instructions that have the longest way to the end.

    Only the oldest `window` are considered, and one that needs another register goes early only while there is one.
    """
    waits = _dependencies(instructions)
    remaining_path = _remaining_paths(instructions, waits, pipeline.stagger)
    free_at = {unit: [0] * count for unit, count in pipeline.pipes.items()}
    issued: dict[Instruction, int] = {}
    queues = {False: _Queue(pipeline.window, pipeline.registers)}
    queues[True] = (
        _Queue(pipeline.vector_window, pipeline.vector_registers) if pipeline.vector_window else queues[False]
    )
    for instruction in instructions:
        queues[_is_for_vector_units(instruction)].pending.append(instruction)
    slots: Counter[int] = Counter()
    readers = Counter(value for instruction in instructions for value in set(instruction.inputs))
    cycle = 0

    def growth(instruction: Instruction, queue: _Queue) -> int:
        """How many more of the queue's registers are in use after it."""
        born = [value for value in instruction.results if readers[value]]
        dying = [value for value in set(instruction.inputs) if readers[value] == 1 and not value.home]
        return sum(queues[v.bank.is_vector] is queue for v in born) - sum(
            queues[v.bank.is_vector] is queue for v in dying
        )

    def is_ready(instruction: Instruction, queue: _Queue) -> bool:
        if min(free_at[instruction.form.unit]) > cycle:
            return False
        if not all(
            earlier in issued and issued[earlier] + delay <= cycle for earlier, delay in waits[instruction].items()
        ):
            return False
        return instruction is queue.pending[0] or growth(instruction, queue) <= max(0, queue.registers - queue.alive)

    distinct = list(dict.fromkeys(queues.values()))
    while len(issued) < len(instructions):
        ready = (each for queue in distinct for each in queue.pending[: queue.window] if is_ready(each, queue))
        chosen = max(ready, key=remaining_path.__getitem__, default=None)
        if chosen is None or slots[cycle] == pipeline.width:
            cycle += 1
            continue
        pipes = free_at[chosen.form.unit]
        pipes[pipes.index(min(pipes))] = cycle + chosen.form.busy
        issued[chosen] = cycle
        slots[cycle] += 1
        for queue in distinct:
            queue.alive += growth(chosen, queue)
        readers.subtract(set(chosen.inputs))
        queues[_is_for_vector_units(chosen)].pending.remove(chosen)
    return list(issued)


def _is_for_vector_units(instruction: Instruction) -> bool:
    """A move between the two kinds of register keeps its place among the scalar instructions."""
    return instruction.form.bank.is_vector and instruction.form.unit != "multiply"


def _dependencies(instructions: Sequence[Instruction]) -> _Waits:
    """For each instruction, those that it must follow and by how many cycles."""
    waits: _Waits = {}
    writer: dict[object, Instruction] = {}
    readers: defaultdict[object, list[Instruction]] = defaultdict(list)
    for instruction in instructions:
        delays = {earlier: 0 for place in instruction.writes for earlier in readers[place]}
        delays |= {writer[place]: 0 for place in instruction.writes if place in writer}
        delays |= {writer[place]: writer[place].form.latency for place in instruction.reads if place in writer}
        waits[instruction] = delays
        for place in instruction.reads:
            readers[place].append(instruction)
        for place in instruction.writes:
            writer[place], readers[place] = instruction, []
    return waits


def _remaining_paths(instructions: Sequence[Instruction], waits: _Waits, stagger: int) -> dict[Instruction, int]:
    stores = [each for each in reversed(instructions) if each.stores]
    paths = dict.fromkeys(instructions, 0) | {store: stagger * later for later, store in enumerate(stores)}
    for instruction in reversed(instructions):
        for earlier, delay in waits[instruction].items():
            paths[earlier] = max(paths[earlier], paths[instruction] + delay)
    return paths
