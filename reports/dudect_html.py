"""`dudect` as one page, with each function's two most distant classes and its |t| over time."""

import itertools
from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from ctcheck.measure.dudect import DudectResult
from ctcheck.reports import charts, dudect_text, html, measured


def render(results: Sequence[DudectResult]) -> str:
    verdicts = Counter(result.verdict for result in results)
    facts = [("Results", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))]
    facts += [("CPU" if name == "local" else name, text) for name, text in measured.processors(results).items()]
    facts.append(("Seed", str(results[0].setup.seed)))
    rows, text_columns = dudect_text.summary_rows(results)
    sections = [
        {
            "result": result,
            "title": measured.title(result),
            "details": dudect_text.details(result),
            "distribution": _distribution(result),
            "history": _history(result),
            "planted": _planted_rows(result),
        }
        for result in (results[index] for index in measured.side_by_side(results))
    ]
    return html.render(
        "dudect.html.j2",
        command="dudect",
        title="Timing leakage test",
        facts=facts,
        summary=rows,
        text_columns=text_columns,
        sections=sections,
    )


def _planted_rows(result: DudectResult) -> list[list[str]]:
    rows = [
        ["found" if p.found else "not found", f"{p.cycles:,}", measured.cycles(p.measured_cycles)]
        for p in result.planted
    ]
    return [["planted leak", "cycles added", "cycles measured"], *rows]


def _distribution(result: DudectResult) -> Markup | None:
    distribution, effect = result.distribution, result.effect
    if not distribution or not effect:
        return None
    lines = []
    for name, counts, colour in zip(effect.classes, distribution.counts, charts.SERIES, strict=False):
        bins = zip(itertools.pairwise(distribution.edges), counts, strict=True)
        steps = [(edge, count / max(sum(counts), 1)) for edges, count in bins for edge in edges]
        lines.append(charts.Line(name, steps, colour, "filled"))
    description = f"Times of {result.function} for the classes {' and '.join(effect.classes)}"
    return charts.lines(lines, description, charts.Axis("cycles"), charts.Axis("share of calls", charts.percent))


def _history(result: DudectResult) -> Markup | None:
    threshold = result.threshold
    if not threshold:
        return None
    looks = result.history
    ends = min(100, looks[0].measurements), max(1000, looks[-1].measurements)
    lines = [
        charts.Line("between classes", [(each.measurements, each.max_t) for each in looks], charts.SERIES[0], "marked"),
        charts.Line("control", [(each.measurements, each.control_t) for each in looks], charts.MUTED, "marked"),
        charts.Line("threshold", [(end, threshold) for end in ends], charts.BAD, "dashed"),
    ]
    axes = charts.Axis("measurements", charts.abbreviated), charts.Axis("|t|")
    return charts.lines(lines, f"|t| of {result.function} as the measurements grew", *axes, log_x=True)
