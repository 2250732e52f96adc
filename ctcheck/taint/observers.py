"""The checks watch a run of the engine. They change nothing that it knows."""

from collections.abc import Collection, Sequence

from ctcheck.findings import Kind
from ctcheck.taint.blocks import Block, Instruction
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value
from ctcheck.taint.notes import Trail


class Observer:
    """Only one that `is_stepwise` hears of each instruction, access and transfer. That makes a run slower."""

    is_stepwise = True
    is_about_secrets = False  # then it need not hear of set-up, which reads none

    @property
    def hears_accesses(self) -> bool:
        """Whether it must hear of every one."""
        return self.is_stepwise

    @property
    def allows_summaries(self) -> bool:
        """Whether it can do with hearing of a callee by itself, and not as a part of the paths that go on."""
        return not self.is_stepwise

    def reveal(self, kind: Kind, state: State) -> None:
        """A secret decides a branch, an address or how long an instruction takes."""

    def given(self, at: int, trail: Trail) -> None:
        """The contract has put a byte of a secret argument there, on the stack or in a structure."""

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

    def leaving(self, state: State, function: int) -> None:
        """A model returns, with success or not."""

    def clobbered(self, registers: Collection[str]) -> None:
        """A model has left something in these."""

    def freed(self, state: State, pointer: Value) -> None:
        """A block is about to go back to the allocator."""

    def may_forget(self, state: State, first: int) -> None:
        """A round of a loop has ended. Later states may leave out blocks of the heap from that region on."""

    def strayed(self, state: State, writing: bool) -> None:
        """An access on a wrong path may leave its object. `access` has just heard of it, with no range."""

    def stack_moves(self, state: State) -> None:
        """Go's runtime copies the stack, and frees the old one."""


class WriteObserver(Observer):
    """As `Context.blame`, it hears of every write without the cost of being stepwise."""

    is_stepwise = False

    def ran(self, state: State, block: Block) -> None:
        """The block has written its registers."""

    def stored(self, state: State, region: Region, at: int, size: int, value: Value, step: int) -> None:
        """That step has stored to one known place. `access` hears of the other stores."""
