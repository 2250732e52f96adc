"""`uarch report` and `uarch estimate` as one page each."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from ctcheck.parallel import ordered_map
from ctcheck.reports import charts, html
from ctcheck.reports import uarch_tables as tables
from ctcheck.uarch_models.results import TIE, Estimate

if TYPE_CHECKING:
    from ctcheck.uarch_models.picks import Study

_PORTS_SHOWN = 6
_LEGEND_WIDTH = 48  # in characters
Series = Mapping[str, Mapping[str, float]]  # by name, and then by the group on the axis


def estimates(results: Sequence[Estimate], llvm: str) -> str:
    sections = [(result, _port_chart({tables.title(result): result}, {})) for result in results]
    facts = [("Cycles", f"predicted by {tables.predictor(llvm, results)}")]
    page = {"tables": tables, "results": results, "sections": sections}
    return html.render(
        "uarch_estimate.html.j2", command="uarch estimate", title="Predicted cycles", facts=facts, **page
    )


def report(study: "Study", jobs: int | None = None) -> str:
    by_cpu, titles = tables.picks_by_cpu(study), {model.name: model.title for model in study.models}
    titles |= {model.name: f"{model.title}*" for model in study.models if by_cpu[model.name][0].caveats}
    variants = dict.fromkeys(variant for _, _, variant in study.estimates)
    colours = dict(zip(variants, itertools.cycle(charts.SERIES), strict=False))
    operations = tables.picks_by_operation(study)
    explained: dict[str, dict[str, dict[str, Estimate]]] = {name: {} for name in by_cpu}
    for (cpu, operation, variant), result in study.estimates.items():
        if result.blocks:
            explained[cpu].setdefault(operation, {})[variant] = result
    comparisons = tables.comparisons(study)
    drawings: dict[object, Callable[[], Markup | None]] = {}
    for operation, picks in operations.items():
        series = {v: {titles[p.cpu]: p.cycles[v] for p in picks.values() if v in p.cycles} for v in variants}
        drawings[operation] = partial(_cycle_chart, operation, series, colours)
    drawings |= {(cpu, op): partial(_port_chart, own, colours) for cpu in by_cpu for op, own in explained[cpu].items()}
    drawings |= {number: partial(_error_chart, each, colours) for number, each in enumerate(comparisons)}
    facts = [("Predicted by", tables.predictor(study.llvm, study.estimates.values())), ("CPU models", str(len(by_cpu)))]
    facts.append(("Measured on", "; ".join(dict.fromkeys(each.title for each in comparisons)) or "no machine"))
    return html.render(
        "uarch_report.html.j2",
        command="uarch report",
        title=f"The best {'X25519 and Ed25519 ' * study.is_bundled}variant for each CPU",
        facts=facts,
        tables=tables,
        study=study,
        by_cpu=by_cpu,
        operations=operations,
        explained=explained,
        charts=dict(zip(drawings, ordered_map(lambda draw: draw(), list(drawings.values()), jobs), strict=True)),
        leakage=tables.leakage_rows(study.measurements),
        comparisons=comparisons,
    )


def _bars(axes: Axes, series: Series, colours: Mapping[str, str], label: str = "") -> None:
    """Horizontal bars in groups from the top down, with no gap where a series has nothing in a group."""
    groups = list(dict.fromkeys(group for values in series.values() for group in values))
    members = {group: [name for name in series if group in series[name]] for group in groups}
    height = 0.8 / max(map(len, members.values()), default=1)
    drawn = {}
    for name, values in series.items():
        if values:
            places = [groups.index(g) + (members[g].index(name) - (len(members[g]) - 1) / 2) * height for g in values]
            bars = axes.barh(places, list(values.values()), 0.9 * height, color=colours.get(name))
            drawn[name] = bars[0]
            if label:
                axes.bar_label(bars, fmt=label, padding=3, fontsize=8, color=charts.MUTED)
    axes.set_yticks(range(len(groups)), groups)
    axes.invert_yaxis()
    axes.yaxis.grid(False)
    if len(series) > 1:
        columns = max(min(_LEGEND_WIDTH // max(map(len, series)), 4), 1)
        axes.figure.legend(
            list(drawn.values()),
            list(drawn),
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            handlelength=1,
            columnspacing=1,
        )


def _cycle_chart(operation: str, series: Series, colours: Mapping[str, str]) -> Markup:
    def draw(axes: Axes) -> None:
        _bars(axes, series, colours, "{:,.0f}")
        axes.set(title=f"{operation}: predicted cycles")
        axes.margins(x=0.15)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    groups = Counter(group for values in series.values() for group in values)
    height = max(1.2 + 0.15 * len(groups) * max(groups.values(), default=0), 2.4)
    return charts.chart(draw, f"Predicted cycles of {operation} by variant and CPU", height=height)


def _port_chart(results: Mapping[str, Estimate], colours: Mapping[str, str]) -> Markup | None:
    shares = sorted((item for result in results.values() for item in result.ports.items()), key=lambda item: -item[1])
    shown = list(dict.fromkeys(port for port, _ in shares))[:_PORTS_SHOWN]
    series = {name: {port: result.ports.get(port, 0) for port in shown} for name, result in results.items()}

    def draw(axes: Axes) -> None:
        _bars(axes, series, colours)
        axes.set(xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    return (
        charts.chart(draw, "The predicted share of the time in which each port is busy", height=2.8) if shown else None
    )


def _error_chart(comparison: tables.Comparison, colours: Mapping[str, str]) -> Markup | None:
    series: dict[str, dict[str, float]] = {}
    for operation, variant, predicted, measured in comparison.pairs:
        if predicted:
            series.setdefault(variant, {})[operation] = predicted / measured - 1

    def draw(axes: Axes) -> None:
        axes.axvspan(-TIE, TIE, color=charts.LINE, alpha=0.45, linewidth=0)
        _bars(axes, series, colours)
        axes.set(title="predicted over measured")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    return charts.chart(draw, "How far each prediction is from its measurement", height=5) if series else None
