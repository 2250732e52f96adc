"""The checks watch a run of the engine. They change nothing that it knows."""

from collections.abc import Sequence

from ctcheck.findings import Kind
from ctcheck.taint.blocks import Instruction
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.state import State


class Observer:
    """Only one that `is_stepwise` hears of each instruction, access and transfer. That makes a run slower."""

    is_stepwise = True

    @property
    def allows_summaries(self) -> bool:
        """Whether it can do with hearing of a callee by itself, and not as a part of the paths that go on."""
        return not self.is_stepwise

    def reveal(self, kind: Kind, state: State) -> None:
        """A secret decides a branch, an address or how long an instruction takes."""

    def before(self, state: State, instruction: Instruction | None) -> None:
        """An instruction, or else a model, is about to run."""

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        """It is about to touch one of these."""

    def after(self, state: State, instruction: Instruction | None) -> None:
        """It has run."""

    def transfer(self, target: int) -> None:
        """Control goes on from the instruction at hand to this address."""

    def returned(self, state: State) -> None:
        """One of the contract's calls has."""
