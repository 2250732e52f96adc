"""Decides, as samples arrive, whether the classes of secrets take different times.

Every pair of classes is compared by every test, each time the samples have grown by a quarter. One threshold covers
all those comparisons together, so looking often and stopping early cost nothing in false alarms.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctcheck.measure import features
from ctcheck.measure.inputs import CONTROL, RANDOM, InputClass, slot_counts
from ctcheck.measure.options import MAX_MEASUREMENTS
from ctcheck.measure.statistics import Floats, Moments, assignment_score, moments, welch_t

FALSE_ALARM_RATE = 1e-6
# The looks before the first decision double each time, and only serve the chart.
FIRST_LOOK, FIRST_DECISION, GROWTH = 64, 512, 1.25
MOST_LOOKS = math.ceil(math.log(MAX_MEASUREMENTS / FIRST_DECISION, GROWTH)) + 2
LEAST_PLANTED = 10
_CHUNK = 1 << 14
_KEPT_CHUNKS = 64

Labels = NDArray[np.uint8]


@dataclass(frozen=True)
class Difference:
    """The test on which two classes differ most. `evidence` is the lesser of |t| and the size of the exact score."""

    classes: tuple[int, int]
    test: int
    t: float
    evidence: float


@dataclass(frozen=True)
class Look:
    """|t| of the strongest difference between classes, and between the control's identical ones."""

    measurements: int
    max_t: float
    control_t: float


class SequentialTest:
    """Classes go by their labels. The control is a part of the random class, except when it is compared with it.

    The false-alarm rate holds for so many `tests` together, as when a function is tested at several lengths.
    """

    def __init__(self, classes: Sequence[InputClass], tests: int = 1) -> None:
        names = [each.name for each in classes]
        self.random, self.control = names.index(RANDOM), names.index(CONTROL)
        self.fixed = [label for label, each in enumerate(classes) if not each.is_random]
        self.planted = [label for label, each in enumerate(classes) if each.plant]
        self._slots = slot_counts(classes)
        self.pairs = list(itertools.combinations([*self.fixed, self.random], 2))
        self._compared = self._sides([*self.pairs, (self.random, self.control)])
        self._compared[0, -1, self.control] = 0
        chances = 2 * tests * len(self.pairs) * len(features.TESTS) * MOST_LOOKS
        self.threshold = math.sqrt(2 * math.log(chances / FALSE_ALARM_RATE))
        self.measurements = 0
        self.looks: list[Look] = []
        self.strongest = self.control_difference = Difference((0, 0), 0, 0.0, 0.0)
        self._sums = np.zeros((3, len(classes), len(features.TESTS)))
        self._next_look = FIRST_LOOK
        self._pending: list[tuple[Floats, Labels]] = []
        self._pending_size = 0
        self._kept: list[tuple[Floats, Labels]] = []
        self._typical = np.zeros((3, len(classes), 1))
        self._levels: list[float] = []
        self._step = math.inf
        self.shown: tuple[Floats, Labels] | None = None

    @property
    def leaks(self) -> bool:
        return self.strongest.evidence > self.threshold

    @property
    def is_biased(self) -> bool:
        return self.control_difference.evidence > self.threshold

    @property
    def is_decided(self) -> bool:
        return self.measurements >= FIRST_DECISION and (self.leaks or self.is_biased)

    @property
    def received(self) -> int:
        return self.measurements + self._pending_size

    def add(self, times: NDArray[np.number], labels: Labels) -> None:
        """The outcome does not depend on how the samples are split. Those that come after a decision are ignored."""
        self._pending.append((times.astype(np.float64), labels))
        self._pending_size += times.size
        while not self.is_decided and self._pending_size >= (size := min(self._next_look - self.measurements, _CHUNK)):
            self._take(size)
            if self.measurements == self._next_look:
                self._look()
                growth = GROWTH if self._next_look >= FIRST_DECISION else 2
                self._next_look = math.ceil(self._next_look * growth / features.BLOCK) * features.BLOCK

    def finish(self) -> None:
        if not self.is_decided:
            if self._pending_size:
                self._take(self._pending_size)
            if not self.looks or self.looks[-1].measurements < self.measurements:
                self._look()
        self._fold()

    def _take(self, size: int) -> None:
        times, labels = _joined(self._pending)
        self._pending, self._pending_size = [(times[size:], labels[size:])], times.size - size
        times, labels = times[:size], labels[:size]
        centred = features.residuals(times)
        self._sums += features.sums(times, centred, labels, len(self._slots))
        self.measurements += size
        some = np.sort(times[:FIRST_DECISION])
        self._levels.append(float(some[some.size // 2]))
        self._step = min(self._step, _clock_step(some))
        self._kept.append((centred, np.where(labels == self.control, self.random, labels).astype(np.uint8)))
        if len(self._kept) == _KEPT_CHUNKS:
            self._fold()

    def _sides(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        """For each of the two sides of each pair, which labels count to it."""
        members = np.eye(len(self._slots))
        members[self.random, self.control] = 1
        return members.take(np.transpose(pairs), axis=0)

    def _look(self) -> None:
        """The control's pair comes last."""
        first, second = (Moments(*(side @ self._sums)) for side in self._compared)
        slots = self._compared @ np.array(self._slots)
        t = np.abs(welch_t(first, second))
        evidence = np.minimum(t, np.abs(assignment_score(first, second, (slots[0] / slots.sum(axis=0))[:, None])))

        def difference(row: int, classes: tuple[int, int]) -> Difference:
            best = int(evidence[row].argmax())
            return Difference(classes, best, float(t[row, best]), float(evidence[row, best]))

        row = int(evidence[:-1].max(axis=1).argmax())
        self.strongest = difference(row, self.pairs[row])
        self.control_difference = difference(-1, (self.random, self.control))
        self.looks.append(Look(self.measurements, self.strongest.t, self.control_difference.t))

    def finds_planted(self, label: int) -> bool:
        sides = self._sides([(label, self.random)])
        planted, plain = (Moments(*(side @ self._sums[:, :, features.RANK, None])) for side in sides)
        return bool(planted.size.item() >= LEAST_PLANTED and welch_t(planted, plain).item() > self.threshold)

    @property
    def level(self) -> float:
        """The ticks that a call usually takes."""
        return float(np.median(self._levels))

    @property
    def step(self) -> float:
        """The ticks by which the clock moves."""
        return self._step if self._step <= 64 else 1.0

    def typical(self, label: int) -> Moments:
        """After `finish`: a class's residuals without those far from its own bulk, which interrupts make."""
        return Moments(*self._typical[:, label])

    def _fold(self) -> None:
        if not self._kept:
            return
        centred, labels = _joined(self._kept)
        self._kept, self.shown = [], self.shown or (centred, labels)
        for label in np.flatnonzero(np.bincount(labels)):
            own = np.sort(centred[labels == label])
            low, high = own[own.size // 4], own[3 * own.size // 4]
            margin = 3 * (high - low + self.step)
            self._typical[:, label] += moments(own[(own >= low - margin) & (own <= high + margin)])


def _joined(parts: Sequence[tuple[Floats, Labels]]) -> tuple[Floats, Labels]:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([values for values, _ in parts]), np.concatenate([labels for _, labels in parts])


def _clock_step(ordered: Floats) -> float:
    """The usual distance between readings that differ. Some coarse clocks give a tick more or less at each step."""
    gaps = np.diff(ordered)
    small, large = gaps[(gaps > 0) & (gaps <= 2)], gaps[gaps > 2]
    return float(large.min(initial=math.inf)) if small.size <= 2 * large.size else 1.0
