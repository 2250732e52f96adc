"""`uarch` for a CI job summary."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ctcheck.reports import markdown
from ctcheck.reports import uarch_tables as tables
from ctcheck.reports.markdown import code
from ctcheck.uarch_models.results import Estimate, Pick

if TYPE_CHECKING:
    from ctcheck.uarch_models.picks import Study


def _table(rows: tables.Rows, foreign_columns: int = 0) -> str:
    """The first columns hold text from a binary, a model file or a measurement."""
    heading, *body = rows
    return markdown.table([heading, *([*map(code, row[:foreign_columns]), *row[foreign_columns:]] for row in body)])


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n</details>\n"


def estimates(results: Sequence[Estimate], llvm: str) -> str:
    parts = ["## Predicted cycles\n", _table(tables.estimate_rows(results), tables.text_columns(results))]
    if other := next((result.against for result in results if result.against), None):
        parts.append(f"A ratio above 1 means faster than {code(other.binary)}.\n")
    for result in results:
        parts.append(f"### {code(tables.title(result))} on {code(result.cpu)}\n")
        if result.reason:
            parts.append(f"**inconclusive**: {code(result.reason)}\n")
        if result.blocks:
            parts.append(_table(tables.block_rows(result), 2))
        parts += [f"Note: {code(assumption)}\n" for assumption in result.assumptions]
    return markdown.document([*parts, f"Predicted by {tables.predictor(llvm, results)}. {tables.NOT_MODELLED}\n"])


def _cell(pick: Pick | None) -> str:
    if pick is None or pick.variant is None:
        return tables.margin(pick) if pick else "-"
    basis = [pick.basis] * (pick.basis != "predicted")
    overruled = [f"**{code(text)}**" for text in [tables.disagreement(pick)] if text]
    return ", ".join([f"**{code(pick.variant)}**", *basis, code(tables.margin(pick)), *overruled])


def report(study: "Study") -> str:
    by_cpu = tables.picks_by_cpu(study)
    overview = [["operation", *(" ".join(map(code, (cpu, *own[0].caveats))) for cpu, own in by_cpu.items())]]
    for operation, picks in tables.picks_by_operation(study).items():
        overview.append([code(operation), *(_cell(picks.get(cpu)) for cpu in by_cpu)])
    source = f"Predicted by {tables.predictor(study.llvm, study.estimates.values())}."
    parts = ["## Picks\n", markdown.table(overview), f"{source} {tables.TIES} {tables.MEASURED}\n"]
    parts += (f"Note: {code(note)}\n" for note in tables.notes(study))
    for model in study.models:
        own = by_cpu[model.name]
        parts += [
            f"### {code(model.title)}\n",
            *(f"{code(text)}\n" for text in (tables.about(model, own), *tables.exclusions(own))),
        ]
        for pick in own:
            result = study.estimates.get((model.name, pick.operation, pick.variant or ""))
            if result and result.blocks:
                block = result.blocks[0]
                where = f"{block.share:.0%} of the time is in {code(tables.place(block))}"
                parts.append(
                    f"{code(f'{pick.operation}, {pick.variant}')}: {where}, limited by {code(tables.limit(block))}.\n"
                )
        heading, *rows = tables.pick_rows(own)
        parts.append(_folded("Cycles", _table([list(map(code, heading)), *rows], 3)))
    verdicts = [
        [code(label), markdown.verdict(verdict), code(what)] for label, verdict, what in tables.proof_summary(study)
    ]
    parts += ["## Constant time\n", markdown.table([["variant", "verify", "covers"], *verdicts])]
    if leakage := tables.leakage_rows(study.measurements):
        parts += ["Measured by dudect:\n", _table(leakage, 4)]
    for comparison in tables.comparisons(study):
        title = f"## Predicted beside measured on {code(comparison.title)}\n"
        parts += [title, comparison.summary(code) + "\n", _folded("Cycles", _table(comparison.rows(), 2))]
    return markdown.document(parts)
