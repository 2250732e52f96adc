"""Intervals that wrap: `(low, high)` stands for the integers in it, modulo a power of two.

An interval describes one number. Where that is secret, it holds in each of the two calls by itself.
"""

from collections.abc import Collection

Interval = tuple[int, int]

MODULUS = 1 << 64
HALF = 1 << 63
_LEAST, _MOST = -HALF, MODULUS - 1
EVERYTHING = (0, _MOST)


def normal(low: int, high: int) -> Interval:
    """The same set, starting at a signed 64-bit number."""
    if high - low >= _MOST:
        return EVERYTHING
    if _LEAST <= low < HALF:
        return low, high
    shift = (low + HALF) >> 64 << 64
    return low - shift, high - shift


def scaled(interval: Interval, factor: int, offset: int = 0) -> Interval:
    low, high = interval if factor >= 0 else interval[::-1]
    return low * factor + offset, high * factor + offset


def meet(a: Interval, b: Interval, modulus: int = MODULUS) -> Interval | None:
    """An interval that holds what both hold: a part of `a`, unless they overlap twice and `b` is the shorter."""
    if b[1] - b[0] >= modulus - 1 or (b[0] <= a[0] and a[1] <= b[1]):
        return a
    if a[1] - a[0] >= modulus:
        return b
    start = a[0] + (b[0] - a[0]) % modulus
    end = start + b[1] - b[0]
    enters, wraps = start <= a[1], end - modulus >= a[0]
    if enters and wraps:
        return a if a[1] - a[0] <= b[1] - b[0] else b
    if enters:
        return start, min(end, a[1])
    return (a[0], min(end - modulus, a[1])) if wraps else None


def join_interval(a: Interval, b: Interval, modulus: int = MODULUS) -> Interval:
    """A short interval that holds both, written so that it holds `a` as it stands."""
    start = a[0] + (b[0] - a[0]) % modulus
    end = start + b[1] - b[0]
    upwards, downwards = (a[0], max(a[1], end)), (start - modulus, max(a[1], end - modulus))
    return upwards if upwards[1] - upwards[0] <= downwards[1] - downwards[0] else downwards


def leq_interval(narrow: Interval, wide: Interval) -> bool:
    return wide[1] - wide[0] >= MODULUS - 1 or join_interval(wide, narrow) == wide


def widen_interval(old: Interval, new: Interval, limits: Collection[int]) -> Interval:
    """A join in which each end that has moved goes on to the next limit, or without one to everything."""
    new = join_interval(old, new)
    low = new[0] if new[0] == old[0] else max((limit for limit in limits if limit <= new[0]), default=None)
    high = new[1] if new[1] == old[1] else min((limit for limit in limits if limit >= new[1]), default=None)
    return EVERYTHING if low is None or high is None else normal(low, high)


def window(interval: Interval, width: int = 64, signed: bool = False) -> Interval:
    """Bounds on the values as unsigned or signed integers of that width."""
    first = -(1 << width - 1) if signed else 0
    shift = interval[0] - first >> width << width
    low, high, last = interval[0] - shift, interval[1] - shift, first + (1 << width) - 1
    return (low, high) if high <= last else (first, last)


def snapped(interval: Interval, step: int, residue: int) -> Interval | None:
    """The part from its first to its last number that is `residue` modulo `step`."""
    low, high = interval[0] + (residue - interval[0]) % step, interval[1] - (interval[1] - residue) % step
    return (low, high) if low <= high else None
