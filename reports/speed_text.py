"""`speed` as a table."""

from collections.abc import Sequence

from ctcheck.measure.speed import Comparison, SpeedResult
from ctcheck.reports import measured
from ctcheck.reports.measured import cycles
from ctcheck.reports.plain import printable, table


def render(results: Sequence[SpeedResult]) -> str:
    timed = [results[i] for i in measured.side_by_side(results) if results[i].cycles is not None]
    reasons = "".join(printable(f"{r.verdict}: {_name(r)}: {r.reason}") + "\n" for r in results if r.reason)
    return "\n".join(filter(None, (_table(timed) if timed else "", reasons, _notes(results))))


def _name(result: SpeedResult) -> str:
    return " with ".join(filter(None, (measured.title(result), measured.public_values(result.setup))))


def _table(results: Sequence[SpeedResult]) -> str:
    names = measured.naming_columns(results)
    rivals = [result.against for result in results]
    columns = names | {
        "returns": [measured.returned(result) for result in results],
        "cycles": [cycles(result.cycles or 0) for result in results],
        "95% interval": [" to ".join(map(cycles, result.cycles_interval or ())) for result in results],
        "per byte": [f"{result.cycles_per_byte:,.2f}" if result.cycles_per_byte else "" for result in results],
        "alone": [_latency(result) for result in results],
        "per second": [f"{result.operations_per_second:,.0f}" for result in results],
        "against": [cycles(rival.cycles) if rival else "" for rival in rivals],
        "ratio": [_ratio(rival) if rival else "" for rival in rivals],
    }
    return table(measured.without_empty_columns(columns), text_columns=len(names))


def _latency(result: SpeedResult) -> str:
    """Only for a call that is short enough to gain from overlapping with the next."""
    alone = result.latency_cycles or 0
    return cycles(alone) if alone > 1.03 * (result.cycles or 0) else ""


def _ratio(rival: Comparison) -> str:
    low, high = rival.ratio_interval
    return f"{rival.ratio:.3f} ({low:.3f} to {high:.3f})"


def _notes(results: Sequence[SpeedResult]) -> str:
    rival = next((result.against for result in results if result.against), None)
    meaning = printable(f"A ratio above 1 means faster than {rival.binary}.") + "\n" if rival else ""
    shared = dict.fromkeys(_name(result) for result in results if result.shared_core)
    busy = printable(f"These never had the core to themselves, so they may be faster: {', '.join(shared)}.") + "\n"
    return meaning + busy * bool(shared) + measured.processor_lines(results)
