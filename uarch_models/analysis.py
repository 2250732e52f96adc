"""From the timeline of a sample to the cycles of the whole call, its hot blocks, and what limits each."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctcheck.binary.image import Image
from ctcheck.execute.blocks import Block
from ctcheck.uarch_models.dataflow import Step
from ctcheck.uarch_models.mca import Timing
from ctcheck.uarch_models.model import Model
from ctcheck.uarch_models.results import HotBlock, Limit, Line
from ctcheck.uarch_models.sample import Sample

_HOT_BLOCKS, _LEAST_SHARE = 5, 0.02
_SATURATED = 0.75  # a port or the dispatch stage that is busy for less of the time is waiting for operands


class _Timed(NamedTuple):
    block: Block
    weight: float
    steps: range


class Simulation:
    """`timings` has those of the instructions that stand for each step. `ports` and `hot_blocks` need their detail."""

    def __init__(
        self, model: Model, sample: Sample, steps: Sequence[Step], timings: Sequence[Sequence[Timing]]
    ) -> None:
        self._model, self._steps, self._timings = model, steps, timings
        self._retired = [0, *(own[-1].retired for own in self._timings)]
        self._timed = list(_timed_visits(sample))
        # Blocks too rare for the sample are taken to run at the pace of the others.
        covered = sum(timed.weight * len(timed.steps) for timed in self._timed if not timed.block.model)
        self._sampled_cycles = _growth(self._retired, self._timed)
        self.cycles = self._sampled_cycles * sample.instructions / covered

    def unforwarded_loads(self) -> int:
        """How many of the call's loads need more than a recent store has to give."""
        return round(_growth([0, *itertools.accumulate(step.unforwarded for step in self._steps)], self._timed))

    def ports(self) -> dict[str, float]:
        """The share of the time in which each is busy, highest first."""
        shares = self._port_cycles(self._timed).most_common()
        return {port: round(share, 3) for port, cycles in shares if (share := cycles / self._sampled_cycles) >= 0.01}

    def _port_cycles(self, visits: Sequence[_Timed]) -> Counter[str]:
        busy: dict[str, float] = defaultdict(float)
        for timed in visits:
            for timing in itertools.chain(*self._timings[timed.steps.start : timed.steps.stop]):
                for port, cycles in timing.ports.items():
                    busy[port] += timed.weight * cycles
        return Counter(busy)

    def hot_blocks(self, image: Image, listing: bool) -> tuple[HotBlock, ...]:
        by_block: dict[Block, list[_Timed]] = defaultdict(list)
        for timed in self._timed:
            if not timed.block.model:
                by_block[timed.block].append(timed)
        hottest = sorted(by_block.values(), key=lambda visits: -_growth(self._retired, visits))[:_HOT_BLOCKS]
        chains = self._chains()
        deepest = [0, *itertools.accumulate((depth for depth, _ in chains), max)]
        uops = [0, *itertools.accumulate(sum(timing.uops for timing in own) for own in self._timings)]
        found = []
        for visits in hottest:
            count, total = sum(timed.weight for timed in visits), _growth(self._retired, visits)
            if total < _LEAST_SHARE * self.cycles:
                break
            port, busy = max(self._port_cycles(visits).items(), key=lambda item: item[1], default=("", 0))
            dispatch = _growth(uops, visits) / self._model.dispatch_width
            chain = min(_growth(deepest, visits), total)  # part of a chain may run beside an earlier block
            typical = max(visits, key=lambda timed: timed.weight)
            bounds = [round(cycles / count, 1) for cycles in (busy, dispatch, chain)]
            found.append(
                HotBlock(
                    image.locate(typical.block.instructions[0].address),
                    len(typical.steps),
                    round(count),
                    round(total / count, 1),
                    round(total / self.cycles, 3),
                    _limit(total, busy, dispatch, chain),
                    port,
                    bounds[0],
                    bounds[1],
                    bounds[2],
                    self._listing(typical.steps, chains) if listing else (),
                )
            )
        return tuple(found)

    def _chains(self) -> list[tuple[int, int]]:
        """For each step, the cycles of the longest dependency chain that ends in it, and the step before in that."""
        chains: list[tuple[int, int]] = []
        for step, (own, *_) in zip(self._steps, self._timings, strict=True):
            latency = own.executed - own.issued
            longest = (latency, -1)
            for producer in (*step.producers, step.store):
                if producer >= 0 and (gap := own.executed - self._timings[producer][0].executed) >= 0:
                    # An operand that is read late, after a load or a multiplication, adds less than the full latency.
                    longest = max(longest, (chains[producer][0] + min(latency, gap), producer))
            chains.append(longest)
        return chains

    def _listing(self, positions: range, chains: list[tuple[int, int]]) -> tuple[Line, ...]:
        on_chain, position = set(), max(positions, key=lambda at: chains[at][0])
        while position in positions:
            on_chain.add(position)
            position = chains[position][1]
        origin = self._steps[positions[0]].instruction.address
        begin = min(self._timings[at][0].issued for at in positions)
        rows = ((at, self._steps[at].instruction, self._timings[at][0]) for at in positions)
        return tuple(
            Line(own.address - origin, own.text, t.issued - begin, t.issued - t.ready, tuple(t.ports), at in on_chain)
            for at, own, t in rows
        )


def _timed_visits(sample: Sample) -> Iterator[_Timed]:
    position = 0
    for block, _, weight, first in sample.kept:
        steps = range(position, position + len(block.instructions) - first)
        position = steps.stop
        if weight:
            yield _Timed(block, weight, steps)


def _growth(running: Sequence[int], visits: Sequence[_Timed]) -> float:
    """What the visits add to a running total, each as often as it happens."""
    return sum(timed.weight * (running[timed.steps.stop] - running[timed.steps.start]) for timed in visits)


def _limit(cycles: float, port: float, dispatch: float, chain: float) -> Limit:
    if max(port, dispatch) < max(chain, _SATURATED * cycles):
        return "chain"
    return "port" if port >= dispatch else "dispatch"
