"""The registers that a loop writes before it reads them. What they hold at its head does not matter."""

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
