"""Shortens a trace to a sample that llvm-mca can simulate quickly.

A block's cost depends on what ran just before it, so a visit's context is its block with those before, back to as
many instructions as a core has in flight. The sample holds the first visit in each of the commonest contexts, after
those instructions. What the visit adds to the simulated time then stands for every visit in the same context.
"""

import itertools
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ctcheck.execute.blocks import Block
from ctcheck.execute.machine import Visit
from ctcheck.isa.ir import Architecture, Decoded

# All in instructions.
_SPAN = 256
_REPEATS = 300  # a short loop may cost a fraction of a cycle each time, so it is averaged over this many
BACK_TO_BACK = 1500  # a shorter function is called again and again, as it is when it is measured
_LEAST, _MOST = 2000, 12_000  # timed in one sample
_COVERAGE = 0.98  # between those sizes, a sample stops growing when its blocks make up this much of the trace


class Kept(NamedTuple):
    """A visit that stands for `weight` visits in one call. With a weight of 0 it is context, from number `first` on."""

    block: Block
    seen: tuple[int, ...]
    weight: float
    first: int = 0


class Sample(NamedTuple):
    """`instructions` counts those of the whole call."""

    kept: list[Kept]
    instructions: int


def sample(arch: Architecture, trace: Sequence[Visit], is_repeatable: bool) -> Sample:
    """A call `is_repeatable` if it needs no set-up and leaves its inputs as they were."""
    visits = [visit for visit in trace if visit[0].instructions]
    starts = [0, *itertools.accumulate(len(block.instructions) for block, _ in visits)]
    length = starts[-1]
    if length < BACK_TO_BACK and not is_repeatable:
        return Sample([Kept(*visit, 1) for visit in visits], length)
    if length < BACK_TO_BACK:
        calls = -(-BACK_TO_BACK // 2 // max(length, 1))
        visits = [(_caller(arch), ()), *visits] * calls
        return Sample([Kept(*visit, weight) for weight in (0, 1 / calls) for visit in visits], length)
    kept, following = [], 0
    for position, weight in sorted(_timed([block for block, _ in visits], starts).items()):
        begin = max(starts[position] - _SPAN, starts[following])
        for earlier in range(bisect_right(starts, begin) - 1, position):
            kept.append(Kept(*visits[earlier], 0, max(begin - starts[earlier], 0)))
        kept.append(Kept(*visits[position], weight))
        following = position + 1
    return Sample(kept, length)


def _caller(arch: Architecture) -> Block:
    """Sets the arguments afresh, so that a call does not wait for what the last one left in their registers."""
    moves = (Decoded(0, 0, "mov", f"{name}, {arch.stack_pointer}") for name in arch.convention.arguments)
    return Block(tuple(moves), (), lambda machine: (0, ()), "caller")


def _timed(blocks: list[Block], starts: list[int]) -> dict[int, float]:
    """The positions of the visits to time, with their weights. Those of a block add up to all of its visits.

    The commonest blocks come first, each in as many contexts as make up half of its visits.
    """
    contexts = _contexts(blocks)
    earliest: dict[int, list[int]] = {}
    for position, context in enumerate(contexts):
        positions = earliest.setdefault(context, [position])
        if 0 < starts[position] - starts[positions[0]] < _REPEATS:
            positions.append(position)
    weights: dict[int, float] = {}
    represented: Counter[Block] = Counter()
    visits, size, covered = Counter(blocks), 0, 0
    options = [(earliest[context], count) for context, count in Counter(contexts).most_common()]
    for positions, count in sorted(options, key=lambda option: -visits[blocks[option[0][0]]]):
        block = blocks[positions[0]]
        if size >= _MOST or (size >= _LEAST and covered >= _COVERAGE * starts[-1]):
            break
        if 2 * represented[block] < visits[block]:
            covered += 0 if represented[block] else visits[block] * len(block.instructions)
            size += len(positions) * len(block.instructions)
            weights |= dict.fromkeys(positions, count / len(positions))
            represented[block] += count
    return {at: weight * visits[blocks[at]] / represented[blocks[at]] for at, weight in weights.items()}


def _contexts(blocks: list[Block]) -> list[int]:
    """A number for each visit, which is the same where the contexts are."""
    windows: list[tuple[Block, ...]] = [()]
    numbers: dict[tuple[Block, ...], int] = {}
    successors: dict[tuple[int, Block], int] = {}
    contexts, current = [], 0
    for block in blocks:
        step = (current, block)
        if step not in successors:
            before = windows[current]
            while sum(len(earlier.instructions) for earlier in before[1:]) >= _SPAN:
                before = before[1:]
            successors[step] = numbers.setdefault((*before, block), len(windows))
            if successors[step] == len(windows):
                windows.append((*before, block))
        current = successors[step]
        contexts.append(current)
    return contexts
