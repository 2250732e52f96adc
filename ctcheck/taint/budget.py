"""How much work a run may do. It is counted in steps, so that a verdict does not depend on load."""

from dataclasses import dataclass
from typing import NamedTuple


class Cost(NamedTuple):
    """Of going through a loop round by round: steps, and rounds that may each be its last."""

    steps: int
    forks: int


class BudgetSpentError(Exception):
    pass


@dataclass(slots=True)
class Budget:
    """`spent` counts each instruction, and an allowance for what takes longer. Only some runs `may_solve`."""

    limit: int
    spent: int = 0
    may_solve: bool = False
