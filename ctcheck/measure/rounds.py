"""The samples of `speed`, and which of them had the core to themselves.

A thread that shares the core, perhaps from another virtual machine, can double a call's time for seconds on end. It
also slows the canary that runs between the calls, so the samples beside a slow canary are left out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ctcheck.measure.recording import Labels, Times

SHARED = 1.15  # a canary that takes this much longer than the fastest has shared its core
_CALL, _CHAIN, _EMPTY, _ALONE, _CANARY = range(5)
_ENOUGH_SAMPLES = 16


@dataclass(frozen=True)
class Figures:
    """A round `is_quiet` if they come from samples that had the core to themselves."""

    cycles: float
    latency: float
    is_quiet: bool


@dataclass(frozen=True)
class Round:
    """One process. Each sample of the call makes it `repeats` times."""

    times: Times
    labels: Labels
    repeats: int
    chain_cycles: int

    @property
    def calls(self) -> int:
        return self.repeats * int(np.count_nonzero(self.labels == _CALL))

    @property
    def overflows(self) -> bool:
        return _undisturbed(self.times[self.labels == _CALL]) == np.iinfo(self.times.dtype).max

    @cached_property
    def _empty(self) -> float:
        return _undisturbed(self.times[self.labels == _EMPTY])

    def _cycles_per_tick(self, chains: Times) -> float:
        return self.chain_cycles / max(_undisturbed(chains) - self._empty, 1)

    @cached_property
    def canaries(self) -> NDArray[np.float64]:
        """In cycles. They go by the fastest chain, so that a slow chain cannot make a canary look fast."""
        chains = self.times[self.labels == _CHAIN]
        ticks: NDArray[np.float64] = self.times[self.labels == _CANARY] - self._empty
        return ticks * self._cycles_per_tick(chains[chains == chains.min()])

    def figures(self, fastest_canary: float) -> Figures:
        """From all samples, where too few lie between two fast canaries."""
        is_fast = np.pad(self.canaries <= SHARED * fastest_canary, 1, mode="edge") if self.canaries.size else [False]
        after = np.cumsum(self.labels == _CANARY)
        kept = np.take(is_fast, after, mode="clip") & np.take(is_fast, after + 1, mode="clip")
        is_call = self.labels == _CALL
        is_quiet = bool(np.count_nonzero(kept & is_call) >= min(_ENOUGH_SAMPLES, np.count_nonzero(is_call) / 2))

        def samples(label: int) -> Times:
            own = self.labels == label
            return self.times.compress(own & kept if is_quiet and (own & kept).any() else own)

        scale = self._cycles_per_tick(samples(_CHAIN))
        call, alone = (_undisturbed(samples(label)) for label in (_CALL, _ALONE if self.repeats > 1 else _CALL))
        cycles, latency = ((ticks - self._empty) * scale for ticks in (call, alone))
        return Figures(max(cycles / self.repeats, 0.1), max(latency, 0.1), is_quiet)


def fastest_canary(rounds: Iterable[Round]) -> float:
    """Of all that ran on one machine. Not the very fastest, which may come from a change of frequency."""
    typical = [np.quantile(each.canaries, 0.1) for each in rounds if each.canaries.size]
    return float(np.quantile(typical, 0.05)) if typical else 0.0


def _undisturbed(times: Times) -> float:
    """The mean without the calls that were interrupted. A median would stick to the steps of a coarse clock."""
    low, middle = map(int, np.quantile(times, [0.1, 0.5], method="lower"))
    above = times[times > middle]
    step = min(int(above.min()) - middle, 64) if above.size else 0
    return float(times[times <= middle + 3 * (middle - low) + step].mean())
