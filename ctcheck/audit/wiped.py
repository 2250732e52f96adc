"""Compares what the two runs of a pair leave behind."""

from functools import cached_property

from ctcheck.audit.pairs import Pair
from ctcheck.execute.blocks import Block
from ctcheck.platform.calls import CallPlan, plan_call
from ctcheck.platform.library import FREEING
from ctcheck.witness.remains import Area, Remains, differences, left_in_block, left_on_return, place_of


class WipedPair(Pair):
    """With `--wiped`, `left` has each place where they differ, on a return or in a block that is freed."""

    _site = 0  # the last instruction, the linker's stubs aside

    @cached_property
    def left(self) -> list[tuple[Area, str]]:
        return []

    def note_freed(self, block: Block) -> None:
        """Both are about to run it."""
        if block.model in FREEING and self.target.settings.wiped:
            plan = plan_call(self.image, block.sites[0].address)
            self._compare([left_in_block(run, plan, 0, self._site) for run in self.runs])
        elif block.instructions and self.image.role_at(block.instructions[-1].address) != "stubs":
            self._site = block.instructions[-1].address

    def returned(self, plan: CallPlan, entry: int) -> None:
        if self.target.settings.wiped:
            self._compare([left_on_return(run, self.target, plan, entry, 0) for run in self.runs])

    def _compare(self, remains: list[Remains]) -> None:
        self.left.extend((area, place_of(self.image, area)) for area, _, _ in differences(remains[0], remains[-1]))
