"""The code that `verify` reaches, and the part of it that a measurement does not run."""

from collections.abc import Set
from dataclasses import dataclass

from ctcheck.binary.image import Image
from ctcheck.findings import Location
from ctcheck.taint.checks.coverage import reached
from ctcheck.taint.log import Log


@dataclass(frozen=True)
class NotRun:
    """So many `instructions` of one function, from `location` on. `has_finding` if `verify` reports a leak in them."""

    location: Location
    instructions: int
    has_finding: bool


@dataclass(frozen=True)
class Reach:
    """`instructions` are those that `verify` reaches, but for paths that only abort. `caveats` qualify that."""

    instructions: int = 0
    not_run: tuple[NotRun, ...] = ()
    caveats: tuple[str, ...] = ()


def returning(log: Log) -> set[int]:
    """The addresses of the instructions on paths that do not end in an abort, which no measurement could survive."""
    following, doomed = log.following(), set(log.aborts)
    while more := {start for start, targets in following.items() if doomed.issuperset(targets)} - doomed:
        doomed |= more
    return {each.address for block in log.blocks if block.start not in doomed for each in block.instructions}


def not_run(image: Image, log: Log, ran: Set[int]) -> tuple[NotRun, ...]:
    """By function. Those with a finding come first, and then the largest."""
    leaks, instructions = {address for _, address in log.leaks}, reached(log)
    by_function: dict[int, list[int]] = {}
    for address in sorted(returning(log) - ran):
        if "nop" not in instructions[address].mnemonic:
            function = image.function_at(address)
            by_function.setdefault(function.address if function else 0, []).append(address)
    found = (
        NotRun(image.locate(min(leaks.intersection(own) or own)), len(own), not leaks.isdisjoint(own))
        for own in by_function.values()
    )
    return tuple(sorted(found, key=lambda each: (not each.has_finding, -each.instructions)))
