"""Inputs that meet `requires`, to run a function on."""

import itertools
import random

from ctcheck.algebra import terms
from ctcheck.algebra.search import Point, Search
from ctcheck.algebra.solver import settle
from ctcheck.algebra.statement import Statement
from ctcheck.errors import InputError


def example_input(statement: Statement) -> dict[str, int] | None:
    """An input that meets `requires` is a counterexample to falsehood."""
    if not statement.claim.requires:
        return statement.arguments(_random_point(statement, random.Random(25519)))
    outcome = settle(statement.requires, [0], statement.numbers())
    if outcome.unproved is None:
        raise InputError(
            f"no input to {statement.contract.function} meets `requires`, so anything would follow. "
            f"Correct it: {' and '.join(statement.claim.requires)[:400]}"
        )
    if outcome.failure is None:
        return None
    arguments = statement.arguments(outcome.failure)
    return arguments if meets_requires(Statement(statement.contract, statement.claim, arguments)) else None


def _random_point(statement: Statement, rng: random.Random) -> Point:
    return {x: rng.randint(x.low, x.high) for x in terms.inputs_of(statement.cells.values())}


def meets_requires(concrete: Statement) -> bool:
    return all(truth == 1 for truth in concrete.requires)


def trial_inputs(statement: Statement, count: int) -> list[dict[str, int]]:
    """Two at random if those do, then the largest, and then some from edge values."""
    inputs = terms.inputs_of(statement.cells.values())
    search, rng = Search(statement.requires, [], [*statement.numbers(), *inputs]), random.Random(7748)
    search.survey()
    points = [_random_point(statement, rng) for _ in range(2)]
    points += [{x: x.high for x in inputs}, *search.kept]
    tests = (statement.arguments(point) for point in points)
    valid = (test for test in tests if meets_requires(Statement(statement.contract, statement.claim, test)))
    return list(itertools.islice(valid, count))
