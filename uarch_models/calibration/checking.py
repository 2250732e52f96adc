"""How far a bundled model is from what a calibration has measured, form by form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ctcheck.uarch_models.calibration.experiments import Experiments
from ctcheck.uarch_models.calibration.fitting import Fit
from ctcheck.uarch_models.calibration.templates import ALL
from ctcheck.uarch_models.dataflow import steps_for
from ctcheck.uarch_models.mca import Mca
from ctcheck.uarch_models.model import Model
from ctcheck.uarch_models.rewrite import rewrite

Quantity = Literal["latency", "throughput"]
_COPIES = 40  # of a form in what llvm-mca gets. The first half lets it settle
_APART = 1.25  # two figures that differ by less agree


@dataclass(frozen=True)
class Figure:
    """In cycles for each instruction."""

    form: str
    quantity: Quantity
    measured: float
    predicted: float
    agrees: bool


def check_forms(plan: Experiments, fit: Fit, model: Model, mca: Mca) -> list[Figure]:
    """The model gets the loops that were timed, with its corrections."""
    cases = list(_cases(plan, fit))
    pieces = [rewrite(model, steps_for(plan.arch, body * (_COPIES // copies))) for _, _, _, body, copies in cases]
    figures = []
    for (form, quantity, measured, _, _), piece, times in zip(
        cases,
        pieces,
        mca.finishing_times(model, [[line for own in piece for line in own] for piece in pieces]),
        strict=True,
    ):
        if times:
            half = sum(map(len, piece[: len(piece) // 2]))
            predicted = (times[-1] - times[half - 1]) / (_COPIES / 2)
            # A latency of 0 shows as the time to dispatch, and llvm-mca counts in whole cycles.
            slack = 0.6 if quantity == "latency" else 2 / _COPIES
            agrees = max(measured, predicted) <= _APART * min(measured, predicted) or abs(measured - predicted) <= slack
            figures.append(Figure(form, quantity, round(measured, 2), round(predicted, 2), agrees))
    return figures


def _cases(plan: Experiments, fit: Fit) -> Iterator[tuple[str, Quantity, float, tuple[str, ...], int]]:
    """Each has a form, what was measured of it, and the body of the loop, with how many copies that holds."""
    for form in (form for form in plan.forms if form.form in fit.forms):
        yield form.form, "throughput", fit.throughput(form), plan.alone(form).body, len(ALL)
        loop, copies, closing = plan.chains(form).get("latency", (None, 0, None))
        if loop and not closing:
            yield form.form, "latency", fit.forms[form.form].latency, loop.body, copies
