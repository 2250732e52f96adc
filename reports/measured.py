"""Pieces that the reports of `speed`, `dudect` and `memcheck` share."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ctcheck.measure.harness import Setup
from ctcheck.measure.reach import Reach
from ctcheck.measure.recording import Processor
from ctcheck.reports.plain import counted, printable

_MOST_NOT_RUN = 5
_CLOCKS = {
    "rdtsc": "rdtsc, scaled to core cycles",
    "cntvct_el0": "cntvct_el0, scaled to core cycles",
    "rdpmc": "the cycle counter (rdpmc)",
    "pmccntr_el0": "the cycle counter (pmccntr_el0)",
}


class Ran(Protocol):
    @property
    def function(self) -> str: ...
    @property
    def setup(self) -> Setup: ...
    @property
    def returns(self) -> tuple[int, ...]: ...


class Measured(Ran, Protocol):
    @property
    def processor(self) -> Processor | None: ...


def cycles(value: float) -> str:
    """No more digits than a measurement bears out."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"


def title(result: Ran) -> str:
    label = f" ({result.setup.label})" if result.setup.label else ""
    return result.function + label + ("" if result.setup.machine == "local" else f" on {result.setup.machine}")


def public_values(setup: Setup) -> str:
    return cases([setup.public_values])


def cases(tried: Sequence[Mapping[str, int]]) -> str:
    """As `n = 64, 128`, or for several names as `a = 1, b = 2; a = 3, b = 2`."""
    if len(tried[0]) == 1:
        [name] = tried[0]
        return f"{name} = {', '.join(str(each[name]) for each in tried)}"
    return "; ".join(", ".join(f"{name} = {value}" for name, value in each.items()) for each in tried)


def reach_lines(reach: Reach | None) -> list[str]:
    """What did not run, of the code that `verify` reaches."""
    if reach is None:
        return []
    missed = sum(each.instructions for each in reach.not_run)
    lines = [f"not run: {missed:,} of the {reach.instructions:,} instructions that verify reaches"] * bool(missed)
    for each in reach.not_run[:_MOST_NOT_RUN]:
        at, finding = each.location, ", where verify finds a leak" * each.has_finding
        source = f" ({at.file}:{at.line})" if at.file else ""
        lines.append(
            f"  {counted(each.instructions, 'instruction')}, as at {at.function}+{at.offset:#x}{source}{finding}"
        )
    if len(reach.not_run) > _MOST_NOT_RUN:
        lines.append(f"  and more in {counted(len(reach.not_run) - _MOST_NOT_RUN, 'other function')}")
    return lines + [f"note: {caveat}" for caveat in reach.caveats]


def returned(result: Ran) -> str:
    """The harness keeps the first five values that it sees, so five means that there may be more."""
    return "varies" if len(result.returns) >= 5 else ", ".join(map(str, sorted(result.returns)))


def values(result: Ran, tried: Sequence[Mapping[str, int]] = ()) -> str:
    """With the public values that were `tried`, or else those of the result's set-up."""
    returns = f"return value{'s' * (1 < len(result.returns) < 5)} {returned(result)}"
    return "; ".join(filter(None, (cases(tried or [result.setup.public_values]), returns)))


def describe(processor: Processor) -> str:
    model = "" if processor.family is None else f" (family {processor.family}, model {processor.model})"
    return f"{processor.name}{model}; clock: {_CLOCKS.get(processor.clock, processor.clock)}"


def processors(results: Sequence[Measured]) -> dict[str, str]:
    """By machine."""
    return {result.setup.machine: describe(result.processor) for result in results if result.processor}


def processor_lines(results: Sequence[Measured]) -> str:
    described = processors(results).items()
    return "".join(
        printable(f"{'CPU' if machine == 'local' else machine}: {text}") + "\n" for machine, text in described
    )


def is_remote(results: Sequence[Measured]) -> bool:
    return any(result.setup.machine != "local" for result in results)


def without_empty_columns(columns: dict[str, list[str]]) -> list[list[str]]:
    """Rows for a table, under its headings."""
    return [
        list(row) for row in zip(*([heading, *cells] for heading, cells in columns.items() if any(cells)), strict=True)
    ]


def naming_columns(results: Sequence[Measured]) -> dict[str, list[str]]:
    """Those that say which result a row is."""
    columns = {
        "function": [result.function for result in results],
        "build": [result.setup.label for result in results],
        "machine": [result.setup.machine if is_remote(results) else "" for result in results],
        "with": [public_values(result.setup) for result in results],
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def side_by_side(results: Sequence[Measured]) -> list[int]:
    """An order of the results in which each function's machines stand together."""
    first: dict[tuple[str, str], int] = {}
    for index, result in enumerate(results):
        first.setdefault((result.setup.contract, result.setup.label), index)
    return sorted(range(len(results)), key=lambda i: first[results[i].setup.contract, results[i].setup.label])
