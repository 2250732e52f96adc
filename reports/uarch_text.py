"""`uarch estimate` and `uarch pick` for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ctcheck.reports import uarch_tables as tables
from ctcheck.reports.plain import printable, table
from ctcheck.uarch_models.results import Estimate

if TYPE_CHECKING:
    from ctcheck.uarch_models.picks import Study


def _lines(*lines: str) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def estimates(results: Sequence[Estimate], llvm: str) -> str:
    parts = [table(tables.estimate_rows(results), tables.text_columns(results))]
    for result in results:
        name = f"{tables.title(result)} on {result.cpu}"
        text = _lines(f"inconclusive: {name}: {result.reason}" if result.reason else name)
        if result.blocks:
            text += table(tables.block_rows(result), text_columns=2)
        parts.append(text + _lines(*(f"note: {assumption}" for assumption in result.assumptions)))
        for block in result.blocks:
            if block.listing:
                parts.append(_lines(tables.place(block)) + table(tables.listing_rows(block), text_columns=4))
    notes = [f"Predicted by {tables.predictor(llvm, results)}. {tables.NOT_MODELLED}"]
    if any(result.blocks for result in results):
        notes.append("A block's cycles are for one visit. Port, dispatch and chain are what each alone would take.")
    if other := next((result.against for result in results if result.against), None):
        notes.append(f"A ratio above 1 means faster than {other.binary}.")
    return "\n".join([*parts, _lines(*notes)])


def picks(study: "Study") -> str:
    parts = [
        _lines(f"{model.name}: {model.title}. {tables.about(model, own)}")
        + table(tables.pick_rows(own), text_columns=3)
        + _lines(*tables.exclusions(own))
        for model, own in zip(study.models, tables.picks_by_cpu(study).values(), strict=True)
    ]
    source = f"Cycles are predicted by {tables.predictor(study.llvm, study.estimates.values())}."
    measured = [tables.MEASURED] * any(pick.measured for pick in study.picks)
    if study.measurements and not measured:
        measured = ["None of these models recognises a measured processor, so no measurement counts."]
    return "\n".join(
        [*parts, _lines(*(f"note: {note}" for note in tables.notes(study)), source, tables.TIES, *measured)]
    )
