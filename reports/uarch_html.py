"""`uarch report` and `uarch estimate` as one page each."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from ctcheck.reports import charts, html
from ctcheck.reports import uarch_tables as tables
from ctcheck.uarch_models.results import TIE, Estimate

if TYPE_CHECKING:
    from ctcheck.uarch_models.picks import Study

_PORTS_SHOWN = 6


def estimates(results: Sequence[Estimate], llvm: str) -> str:
    sections = [(result, _port_chart({tables.title(result): result}, {})) for result in results]
    facts = [("Cycles", f"predicted by {tables.predictor(llvm, results)}")]
    page = {"tables": tables, "results": results, "sections": sections}
    return html.render(
        "uarch_estimate.html.j2", command="uarch estimate", title="Predicted cycles", facts=facts, **page
    )


def report(study: "Study") -> str:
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
    drawings: dict[object, Markup | None] = {}
    for operation, picks in operations.items():
        series = {v: {titles[p.cpu]: p.cycles[v] for p in picks.values() if v in p.cycles} for v in variants}
        drawings[operation] = _cycle_chart(operation, series, colours)
    drawings |= {(cpu, op): _port_chart(own, colours) for cpu in by_cpu for op, own in explained[cpu].items()}
    drawings |= {number: _error_chart(each, colours) for number, each in enumerate(comparisons)}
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
        charts=drawings,
        leakage=tables.leakage_rows(study.measurements),
        comparisons=comparisons,
    )


def _cycle_chart(operation: str, series: charts.Series, colours: Mapping[str, str]) -> Markup:
    description = f"Predicted cycles of {operation} by variant and CPU"
    axis = charts.Axis(f"{operation}: predicted cycles", charts.abbreviated)
    return charts.bars(series, colours, description, axis, bar_format="{:,.0f}".format)


def _port_chart(results: Mapping[str, Estimate], colours: Mapping[str, str]) -> Markup | None:
    shares = sorted((item for result in results.values() for item in result.ports.items()), key=lambda item: -item[1])
    shown = list(dict.fromkeys(port for port, _ in shares))[:_PORTS_SHOWN]
    series = {name: {port: result.ports.get(port, 0) for port in shown} for name, result in results.items()}
    description = "The predicted share of the time in which each port is busy"
    return charts.bars(series, colours, description, charts.Axis("", charts.percent), limits=(0, 1)) if shown else None


def _error_chart(comparison: tables.Comparison, colours: Mapping[str, str]) -> Markup | None:
    series: dict[str, dict[str, float]] = {}
    for operation, variant, predicted, measured in comparison.pairs:
        if predicted:
            series.setdefault(variant, {})[operation] = predicted / measured - 1
    description = "How far each prediction is from its measurement"
    axis = charts.Axis("predicted over measured", charts.percent)
    return charts.bars(series, colours, description, axis, band=TIE) if series else None
