"""A wrong path may use memory that has been freed, and a later block may lie there."""

from ctcheck.taint.context import Context
from ctcheck.taint.domains.regions import PUBLIC_WORD, Argument, HeapBlock, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics.freeing import blocks_behind
from ctcheck.taint.speculation import override


class Freeing(Observer):
    """A model marks each block of the heap that it is known to free. This marks the rest in the state.

    That is a buffer of the contract, or everything if the pointer is not known. No right path reads these marks.
    """

    is_stepwise = False

    def __init__(self, context: Context) -> None:
        self._layout = context.layout

    @override
    def freed(self, state: State, pointer: Value) -> None:
        layout, (blocks, may_be_any) = self._layout, blocks_behind(pointer, state.constraints)
        buffers = [each for each in blocks if isinstance(each, Argument)]
        for region in layout.regions if may_be_any else buffers:
            if isinstance(region, Argument | HeapBlock):
                region.end = region.start  # so that no access skips the resolver
        for key in [None] if may_be_any else buffers:
            if key not in layout.freed_marks:
                layout.freed_marks[key] = Region(layout, "what has been freed", 0)
            state.memory.spread(layout.freed_marks[key], PUBLIC_WORD)


def may_be_freed(state: State, region: Region) -> bool:
    memory = state.memory
    if isinstance(region, HeapBlock) and secret_bits(memory.word(region.mark)):
        return True
    marks = map(memory.layout.freed_marks.get, (region, None))
    return isinstance(region, Argument | HeapBlock) and any(mark in memory.spreads for mark in marks)
