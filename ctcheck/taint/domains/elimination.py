"""Bounds that follow from linear inequalities over the integers, by Fourier-Motzkin elimination.

Each new row is a positive combination of two others, so it holds wherever they do. Leaving a row out only loses.
"""

import math
from collections import Counter
from collections.abc import Iterable

from ctcheck.taint import tuning
from ctcheck.taint.budget import Budget

Sum = dict[int, int]  # the factor of each variable
Row = tuple[Sum, int]  # the sum is at most the number
_Rows = dict[tuple[tuple[int, int], ...], int]


def extremes(rows: Iterable[Row], variable: int, budget: Budget) -> tuple[int | None, int | None]:
    """The least and the greatest value that the rows are found to allow."""
    system = _Rows()
    for factors, limit in rows:
        _add(system, factors, limit)
    while (other := _cheapest(system, variable)) is not None:
        system = _without(system, other, budget)
    least = system.get(((variable, -1),))
    return None if least is None else -least, system.get(((variable, 1),))


def _add(system: _Rows, factors: Sum, limit: int) -> None:
    if divisor := math.gcd(*factors.values()):  # the sum is a multiple of it, so the limit may be rounded down
        key = tuple(sorted([(variable, factor // divisor) for variable, factor in factors.items() if factor]))
        system[key] = min(limit // divisor, system.get(key, limit // divisor))


def _cheapest(system: _Rows, kept: int) -> int | None:
    counts = Counter((variable, factor > 0) for key in system for variable, factor in key if variable != kept)
    variables = sorted({variable for variable, _ in counts})
    return min(variables, key=lambda each: counts[each, True] * counts[each, False], default=None)


def _without(system: _Rows, variable: int, budget: Budget) -> _Rows:
    rest, above, below = _Rows(), list[Row](), list[Row]()
    for key, limit in sorted(system.items(), key=lambda row: len(row[0]))[: tuning.MOST_ROWS]:
        factors = dict(key)
        if variable in factors:
            (above if factors[variable] > 0 else below).append((factors, limit))
        else:
            rest[key] = limit
    budget.spent += tuning.ROW_WORK * (len(system) + len(above) * len(below))
    for upper, upper_limit in above:
        for lower, lower_limit in below:
            a, b = -lower[variable], upper[variable]
            total = {each: a * upper.get(each, 0) + b * lower.get(each, 0) for each in upper | lower}
            _add(rest, total, a * upper_limit + b * lower_limit)
    return rest
