"""The registers that code writes before it reads them. What they hold at its start does not matter."""

from collections.abc import Collection, Mapping

from ctcheck.code.graph import Graph
from ctcheck.isa.ir import Operand
from ctcheck.taint import tuning
from ctcheck.taint.program import Program


def dead_at(program: Program, graph: Graph, head: int) -> frozenset[Operand]:
    """Any register may be read by a callee, after a computed jump, and once the loop is left."""
    inside = graph.order[graph.position[head] : graph.loop_ends[head]]
    if len(inside) > tuning.MOST_BLOCKS_FOR_LIVENESS:
        return program.block(graph.blocks[head]).dead
    blocks = {start: program.block(graph.blocks[start]) for start in inside if start in graph.blocks}
    dead = dict.fromkeys(blocks, frozenset[Operand](program.arch.registers))
    while True:
        before = dict(dead)
        for start, block in reversed(blocks.items()):
            is_direct = block.last.flow in ("next", "branch", "jump") and not isinstance(block.last.target, str)
            following = [dead.get(each, frozenset()) for each in graph.successors[start]] if is_direct else []
            after = frozenset.intersection(*following) if following else frozenset()
            dead[start] &= block.dead | (after - block.read)
        if dead == before:
            return dead[head] - {program.arch.stack_pointer}


class Arguments:
    """A guess at the registers that each function reads on entry, from the calls that it has been seen to make."""

    def __init__(self, program: Program, calls: Mapping[int, list[int]], models: Collection[int]) -> None:
        self._program, self._calls, self._models = program, calls, models
        self._read: dict[int, frozenset[Operand]] = {}

    def of(self, entry: int) -> frozenset[Operand]:
        if entry not in self._read:
            self._read[entry] = frozenset()  # for a function that calls itself
            has_code = entry not in self._models and self._program.image.is_code(entry)
            usual = self._program.convention.arguments[: 3 if entry in self._models else None]
            self._read[entry] = self._search(self._program.graph(entry)) if has_code else frozenset(usual)
        return self._read[entry]

    def _search(self, graph: Graph) -> frozenset[Operand]:
        """Blocks come in the graph's order, and going round a loop leaves no more registers unwritten."""
        read, unwritten = set[Operand](), {graph.order[0]: frozenset[Operand](self._program.arch.registers)}
        for start in filter(unwritten.__contains__, graph.order):
            left = unwritten[start]
            if start in graph.blocks:
                block = self._program.block(graph.blocks[start])
                read, left = read | (left & block.read), left - block.dead
            for callee in self._calls.get(start, ()) if start in graph.blocks else (start,):
                read |= left & self.of(callee)
            if start in self._calls:
                left -= {self._program.convention.result, *self._program.arch.flags}
            for each in graph.successors[start]:
                unwritten[each] = unwritten.get(each, left) | left
        return frozenset(read)
