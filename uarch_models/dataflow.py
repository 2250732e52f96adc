"""Which instruction of a sample waits for which, through registers and through memory.

llvm-mca sees no dependency through memory. To show it one, a store becomes a move to a spare register, and the loads
that read what it stored take their address from that register. A register is spare while the trace has no use for it.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctcheck.execute.blocks import Block
from ctcheck.isa.ir import Architecture, Decoded
from ctcheck.isa.machines import architecture
from ctcheck.uarch_models.sample import Kept

_IN_FLIGHT = 300  # instructions; a store further back than this has finished
_UNCOMMITTED = 50  # one this near is all but certainly still in the store buffer


class Use(NamedTuple):
    """The registers of one instruction. `stored` are those that it writes to memory, if that is all that it does."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    stored: tuple[str, ...]
    is_vector: bool


@dataclass(slots=True)
class Step:
    """`producers` are the positions of the steps that wrote `use.reads`, or -1.

    `store` fed its load. If that `is_wider` than the store, a real core stalls unless the store is long past.
    It is `unforwarded` if it all but certainly stalls.
    """

    instruction: Decoded
    use: Use
    producers: tuple[int, ...]
    store: int = -1
    is_wider: bool = False
    unforwarded: bool = False


@functools.cache
def _general(arch_name: str) -> tuple[str, ...]:
    """The general registers, which all start with one letter, but for the stack pointer."""
    arch = architecture(arch_name)
    return tuple(name for name in arch.registers if name[0] == arch.convention.result[0] and name != arch.stack_pointer)


@functools.lru_cache(maxsize=1 << 16)
def _use(arch_name: str, instruction: Decoded) -> Use:
    arch = architecture(arch_name)
    meaning, registers = arch.lift(instruction), arch.registers
    reads: dict[str, None] = {}
    writes: dict[str, None] = {}
    for op in meaning.ops:
        if op.kind != "unknown":  # an undefined flag waits for nothing
            reads.update((arg, None) for arg in op.args if arg in registers and arg not in writes)
        if op.out in registers:
            writes[op.out] = None
    reads.update((n, None) for n in (str(meaning.target), meaning.condition) if n in registers and n not in writes)
    wide = tuple(name for name in reads if registers[name] > 64)
    general = reads.keys() & _general(arch.name)
    stored = wide or tuple(str(op.args[1]) for op in meaning.ops if op.kind == "store" and op.args[1] in general)
    only_stores = not any(op.kind == "load" for op in meaning.ops) and any(op.kind == "store" for op in meaning.ops)
    is_vector = bool(wide) or any(registers[name] > 64 for name in writes)
    return Use(tuple(reads), tuple(writes), stored if only_stores else (), is_vector)


def steps_of(arch: Architecture, kept: Sequence[Kept]) -> list[Step]:
    steps: list[Step] = []
    writers: dict[str, int] = {}
    stores: dict[int, int] = {}  # by the address of a byte
    for block, seen, _, first in kept:
        accesses = defaultdict(list)
        for site, address in zip(block.sites, seen, strict=True):
            if site.size:
                accesses[site.address].append((site.kind, range(address, address + site.size)))
        for instruction in block.instructions[first:]:
            use, position = _use(arch.name, instruction._replace(address=0)), len(steps)
            step = Step(instruction, use, tuple([writers.get(name, -1) for name in use.reads]))
            for kind, places in accesses.get(instruction.address, ()):
                if kind == "store":
                    stores.update(dict.fromkeys(places, position))
                elif kind == "load":
                    sources = {stores.get(place, -1) for place in places}
                    step.store = max(step.store, *sources)
                    step.is_wider |= len(sources) > 1
                    step.unforwarded |= len(sources) > 1 and max(sources) >= position - _UNCOMMITTED
            if step.store < position - _IN_FLIGHT:
                step.store = -1
            writers.update(dict.fromkeys(use.writes, position))
            steps.append(step)
    return steps


def steps_for(arch_name: str, texts: Sequence[str]) -> list[Step]:
    """Of straight code in which no load reads what a store has written."""
    instructions = tuple(Decoded(address, 1, *text.partition(" ")[::2]) for address, text in enumerate(texts))
    return steps_of(architecture(arch_name), [Kept(Block(instructions, (), lambda machine: (0, ())), (), 1)])


def spare_registers(arch: Architecture, steps: Sequence[Step], extra: Sequence[str]) -> dict[int, str]:
    """For the position of each store and load that can be joined, the register that joins them.

    `extra` are registers that the CPU lacks and LLVM knows. Vector instructions cannot take an address from those.
    """
    real = _general(arch.name)
    free_until = dict.fromkeys((*extra, *real), len(steps))  # where it is next written, or -1 if it is read first
    loads: dict[int, list[int]] = defaultdict(list)
    chosen = {}
    for position, step in reversed(list(enumerate(steps))):
        waiting = loads.pop(position, None)
        if waiting and step.use.stored:
            names = real if any(steps[load].use.is_vector for load in waiting) else free_until
            spare = max(names, key=free_until.__getitem__)
            if reached := [load for load in waiting if load <= free_until[spare]]:
                chosen.update(dict.fromkeys((position, *reached), spare))
                free_until[spare] = position
        if step.store >= 0:
            loads[step.store].append(position)
        for name in step.use.writes:
            if name in free_until:
                free_until[name] = position
        for name in step.use.reads:
            if name in free_until:
                free_until[name] = -1
    return chosen
