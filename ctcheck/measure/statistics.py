"""The statistics that the timing checks share."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_LARGEST_T = 64  # for one degree of freedom and 99%


class Moments(NamedTuple):
    """Of one sample, or of many at once."""

    size: Floats
    total: Floats
    squares: Floats

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.size, 1)

    @property
    def scatter(self) -> Floats:
        """The sum of squared distances from the mean."""
        return np.maximum(self.squares - self.total * self.mean, 0)

    @property
    def variance_of_mean(self) -> Floats:
        return self.scatter / np.maximum(self.size * (self.size - 1), 1)


def moments(values: Floats) -> Moments:
    return Moments(*np.array([[values.size], [values.sum()], [np.square(values).sum()]]))


def _ratio(numerator: Floats, variance: Floats) -> Floats:
    """Samples with no spread at all give a large number that is still finite, or 0 where they agree."""
    return numerator / np.sqrt(np.maximum(variance, 1e-12))


def welch_t(first: Moments, second: Moments) -> Floats:
    t = _ratio(first.mean - second.mean, first.variance_of_mean + second.variance_of_mean)
    return np.where(np.minimum(first.size, second.size) < 2, 0, t)


def welch_interval(first: Moments, second: Moments, confidence: float = 0.95) -> tuple[float, float]:
    """For the difference between the means of two single samples."""
    a, b = first.variance_of_mean.item(), second.variance_of_mean.item()
    spread = a * a / max(first.size.item() - 1, 1) + b * b / max(second.size.item() - 1, 1)
    margin = _critical_t((a + b) ** 2 / spread, confidence) * math.sqrt(a + b) if spread else 0.0
    difference = (first.mean - second.mean).item()
    return difference - margin, difference + margin


def _critical_t(freedom: float, confidence: float) -> float:
    """The t that Student's distribution stays within with this probability, which an incomplete beta function gives."""
    from flint import arb, ctx

    def probability_within(billionths: int) -> float:
        square = (arb(billionths) / 10**9) ** 2
        return float((square / (square + freedom)).beta_lower(0.5, freedom / 2, regularized=True))

    with ctx.workprec(256):
        return bisect.bisect(range(_LARGEST_T * 10**9), confidence, key=probability_within) / 10**9


def assignment_score(first: Moments, second: Moments, share: Floats | float) -> Floats:
    """How far the first sample's total lies from what chance gives, if each value fell to it with probability `share`.

    Close to Welch's t on large samples. Unlike it, |score| exceeds z with probability at most 2 exp(-z^2 / 2) whatever
    the values are, however heavy their tails or strong their drift: only the assignment is random, and a centred coin
    is sub-Gaussian with the variance below (Kearns and Saul).
    """
    both = Moments(first.size + second.size, first.total + second.total, first.squares + second.squares)
    bias = np.maximum(np.abs(1 - 2 * share), 1e-6)  # the limit for a fair coin is 1/4
    variance = bias / (4 * np.arctanh(bias))
    return _ratio(first.total - first.size * both.mean, variance * both.scatter)


def quantile_interval(values: Sequence[float], quantile: float) -> tuple[float, tuple[float, float]]:
    """A quantile and its 95% interval, which assumes no distribution: the count of values below it is binomial."""
    ordered, count = sorted(values), len(values)
    below = np.cumsum([math.comb(count, k) * quantile**k * (1 - quantile) ** (count - k) for k in range(count + 1)])
    low, high = np.searchsorted(below, [0.025, 0.975])
    return float(np.quantile(ordered, quantile)), (ordered[max(low - 1, 0)], ordered[min(high, count - 1)])
