"""The instructions that no wrong path gets past."""

import functools

from ctcheck.code import graph
from ctcheck.taint.blocks import Block
from ctcheck.taint.program import Program


class Barriers:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.up_to_one = functools.cache(self._up_to_one)

    def is_at(self, address: int) -> bool:
        """Whether one starts there."""
        instruction = self._program.code.instruction_at(address)
        return instruction is not None and self._program.code.is_barrier(instruction)

    def _up_to_one(self, block: Block) -> Block | None:
        """The part of a block that ends with the first instruction of its first barrier, if it has one."""
        for count, each in enumerate(block.instructions, 1):
            if self._program.code.is_barrier(each):
                return self._program.block(
                    graph.Block(block.instructions[:count], block.start, each.address + each.size)
                )
        return None
