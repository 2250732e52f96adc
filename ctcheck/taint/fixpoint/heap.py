"""A loop that replaces a block of the heap, as a growing vector does, meets a new region in every round.

Where a round ends, the new block is renamed to one that stands for "the latest from that call". The state describes the
same machines as before, provided that it says nothing more of the block which had that name, nor uses the new block's
old name. So every other value and constraint that involves either address is given up.
"""

import functools
from collections.abc import Callable, Iterable

from ctcheck.taint.domains.linear import Atom, Linear, add, split_base
from ctcheck.taint.domains.regions import FARTHEST, PAGE_BITS, HeapBlock, Layout
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Pack, Value, insert, plain


class LatestBlocks:
    """Of one loop."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self.first = layout, len(layout.regions)
        self._latest: dict[object, HeapBlock] = {}

    def rename(self, state: State, changes: Iterable[tuple[Value, Value]]) -> None:
        """Each block that was made in the loop, and has taken the place of another object in one of these pairs."""
        roots = [(split_base(a)[0], split_base(b)[0]) for a, b in changes if type(a) is Linear and type(b) is Linear]
        for block in dict.fromkeys(new.region for old, new in roots if old and new and old is not new):
            is_new = block in self._layout.regions[self.first :] and block not in self._latest.values()
            if isinstance(block, HeapBlock) and is_new:
                _rename(state, block, self._latest_like(block))

    def forget(self, state: State) -> None:
        """The head of a loop keeps its constraints through every round, in which these blocks may change."""
        is_involved = _involvement([block.base.terms[0][0] for block in self._latest.values()])
        state.constraints = state.constraints.about(lambda atom: not is_involved(atom.form))

    def _latest_like(self, block: HeapBlock) -> HeapBlock:
        key = block.site, min(1 << block.base.alignment[0], self._layout.word)
        if key not in self._latest:
            layout = self._layout
            self._latest[key] = latest = HeapBlock(layout, block.site, layout.any_size(), 0, 0, key[1])
            latest.near = latest.near[:1]  # only its mark
        return self._latest[key]


def _involvement(bases: list[Atom]) -> Callable[[object], bool]:
    """A test of whether a form has anything to do with those addresses."""

    @functools.cache
    def is_involved(atom: Atom) -> bool:
        parts = (*atom.args, *(atom.gate or ()), *atom.options, *(form for each in atom.guards for form, _ in each))
        return atom in bases or any(map(involves, parts))

    def involves(form: object) -> bool:
        return isinstance(form, Linear) and any(is_involved(atom) for atom, _ in form.terms)

    return involves


def _rename(state: State, block: HeapBlock, latest: HeapBlock) -> None:
    memory, constraints = state.memory, state.constraints
    own, other = (each.base.terms[0][0] for each in (block, latest))

    involves = _involvement([own, other])

    def renamed(value: Value) -> Value:
        if isinstance(value, Pack) and any(involves(content) for _, _, content in value.fields):
            total: Value = value.rest
            for start, width, content in value.fields:
                total = insert(total, renamed(content), start, width, constraints)
            return total
        if not (isinstance(value, Linear) and involves(value)):
            return value
        root, offset = split_base(constraints.resolved(value))
        return add(latest.base, offset) if root is own and not involves(offset) else plain(value, constraints)

    least, most = constraints.range(block.size)
    content = memory.summary(
        block, block.origin, block.origin + (most if 0 <= least <= most < FARTHEST else FARTHEST), constraints
    )
    constraints = constraints.copy()
    for window in memory.windows:
        memory.close(window)
    mark = memory.word(block.mark)
    memory.replace(latest, content)
    memory.set_word(latest.mark, mark)
    memory.replace(block, block.filler)
    state.registers.update({name: renamed(value) for name, value in state.registers.items()})
    for key, page in list(memory.pages.items()):
        for index, word in enumerate(list(page)):
            if (new := renamed(word)) is not word:
                memory.set_word((key << PAGE_BITS) + 8 * index, new)
    state.constraints = constraints.about(lambda atom: not involves(atom.form))
