"""The instructions that no wrong path gets past."""

import functools
from collections.abc import Set

from ctcheck.code import graph
from ctcheck.taint.blocks import Block
from ctcheck.taint.program import Program


class Barriers:
    def __init__(self, program: Program, findings: Set[int]) -> None:
        """A wrong path may also end at one of those `findings`."""
        self._program, self._findings = program, findings
        self.up_to_one = functools.cache(self._up_to_one)

    def is_at(self, address: int) -> bool:
        """Whether one starts there."""
        instruction = self._program.code.instruction_at(address)
        return instruction is not None and self._program.code.is_barrier(instruction)

    def ends_shadow(self, block: Block) -> bool:
        """Whether a wrong path may get no further than that block."""
        has_finding = bool(self._findings) and any(each.address in self._findings for each in block.instructions)
        return has_finding or bool(self.up_to_one(block))

    def _up_to_one(self, block: Block) -> Block | None:
        """The part of a block that ends with the first instruction of its first barrier, if it has one."""
        for count, each in enumerate(block.instructions, 1):
            if self._program.code.is_barrier(each):
                return self._program.block(
                    graph.Block(block.instructions[:count], block.start, each.address + each.size)
                )
        return None
