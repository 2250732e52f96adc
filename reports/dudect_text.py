"""`dudect` as text."""

from collections.abc import Sequence

from ctcheck.measure.dudect import DudectResult
from ctcheck.reports import measured
from ctcheck.reports.measured import cycles
from ctcheck.reports.plain import counted, printable, table


def render(results: Sequence[DudectResult]) -> str:
    """Results from several machines go into one table, under the details of those that need attention."""
    compared = len({result.setup.machine for result in results}) > 1
    parts = [_block(result) for result in results if not compared or _needs_attention(result)]
    if compared:
        parts.append(table(*summary_rows(results)))
    return "\n".join(filter(None, (*parts, measured.processor_lines(results))))


def _needs_attention(result: DudectResult) -> bool:
    return result.verdict != "no-leak-found" or bool(result.reach and result.reach.not_run)


def summary_rows(results: Sequence[DudectResult]) -> tuple[list[list[str]], int]:
    """A table, and how many of its columns hold text."""
    ordered = [results[index] for index in measured.side_by_side(results)]
    names = measured.naming_columns(ordered)
    if "with" in names:
        names["with"] = list(map(_cases, ordered))
    columns: dict[str, list[str]] = {
        **names,
        "verdict": [result.verdict for result in ordered],
        "leak in cycles": [_size(result) for result in ordered],
        "max |t|": [f"{result.max_t:.1f}" if result.measurements else "" for result in ordered],
        "measurements": [f"{result.measurements:,}" for result in ordered],
    }
    return measured.without_empty_columns(columns), len(names) + 1


def _cases(result: DudectResult) -> str:
    """All of them, unless one decides."""
    tested = [case.public_values for case in result.cases if result.verdict == "no-leak-found"]
    return measured.cases(tested or [result.setup.public_values])


def _size(result: DudectResult) -> str:
    if result.bound_cycles is not None:
        return f"below {cycles(result.bound_cycles)}"
    return cycles(abs(result.effect.cycles)) if result.verdict == "leak" and result.effect else ""


def _block(result: DudectResult) -> str:
    heading = f"{measured.title(result)}: {result.verdict}"
    return "".join(printable(line) + "\n" for line in (heading, *(f"  {line}" for line in details(result))))


def details(result: DudectResult) -> list[str]:
    """The finding, and then what it rests on."""
    if result.reason or not result.effect:
        return [
            result.reason or "",
            *[f"that was with {measured.public_values(result.setup)}"] * (len(result.cases) > 1),
        ]
    own = result.cases[-1] if result.cases and result.verdict == "leak" else result
    calls = counted(own.measurements, "measurement")
    about = f"a call takes {cycles(result.cycles or 0)} cycles; {measured.values(result)}"
    if result.verdict == "leak":
        evidence = f"|t| = {result.max_t:.1f} on {result.test} after {calls}; the threshold is {result.threshold:.1f}"
        return [_leak(result), evidence, about, "to find the instruction, run ctcheck verify on the same contract"]
    least = min(planted.cycles for planted in result.planted if planted.found)
    return [
        f"no leak above {cycles(result.bound_cycles or 0)} cycles in {calls}",
        f"max |t| = {result.max_t:.1f} among {', '.join(result.classes)}",
        f"controls: identical classes agree, and a planted leak of {least:,} cycles was found",
        about,
        *[f"tested with {_cases(result)}"] * (len(result.cases) > 1),
        *measured.reach_lines(result.reach),
    ]


def _leak(result: DudectResult) -> str:
    assert result.effect
    (first, second), (low, high) = result.effect.classes, result.effect.interval
    if low <= 0 <= high:
        return f"secrets `{first}` and `{second}` differ in their spread or in rare calls, though not in a typical one"
    if high < 0:
        first, second, low, high = second, first, -high, -low
    return (
        f"{cycles(abs(result.effect.cycles))} cycles slower with secrets `{first}` than with `{second}` "
        f"(95% interval: {cycles(low)} to {cycles(high)})"
    )
