"""How a proof of a whole function ends when it cannot go on."""

from typing import NamedTuple

from ctcheck.algebra.machine import SymbolicMachine


class Gap(NamedTuple):
    """`machine` is set if the instruction at which it stands is to blame."""

    reason: str
    machine: SymbolicMachine | None = None


class GapError(Exception):
    """The argument says what could not be shown."""
