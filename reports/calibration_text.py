"""`uarch calibrate` for a terminal."""

import shlex
import statistics
from collections.abc import Sequence

from ctcheck.reports import measured
from ctcheck.reports.plain import printable, table
from ctcheck.reports.uarch_tables import cycles
from ctcheck.uarch_models.calibration.run import Calibration, Kernel


def render(results: Sequence[Calibration]) -> str:
    return "\n".join(map(_calibration, results))


def _calibration(result: Calibration) -> str:
    where = "this host" if result.machine == "local" else result.machine
    parts = [printable(f"{where}: {measured.describe(result.processor)}") + "\n"] if result.processor else []
    if result.model:
        differing = [each for each in result.figures if not each.agrees]
        rows = [[each.form, each.quantity, f"{each.measured:g}", f"{each.predicted:g}"] for each in differing]
        agreed = f"{len(result.figures) - len(differing)} of {len(result.figures)}"
        parts.append(f"The bundled model {result.checked} agrees with {agreed} measured latencies and throughputs.\n")
        parts += [table([["form", "cycles of", "measured", str(result.checked)], *rows], text_columns=2)] * bool(rows)
        parts += [_kernels(result.kernels, str(result.checked))] * bool(result.kernels)
        parts.append(printable(f"Wrote {result.forms} forms. Use them with: --cpu {shlex.quote(result.model)}") + "\n")
    if result.reason:
        parts.append(printable(f"inconclusive: {where}: {result.reason}") + "\n")
    return "\n".join(parts)


def _kernels(kernels: Sequence[Kernel], checked: str) -> str:
    rows = [["function", "measured cycles", f"error of {checked}", "error when calibrated"]]
    errors = [[each and each / k.measured - 1 for each in (k.bundled, k.calibrated)] for k in kernels]
    for kernel, own in zip(kernels, errors, strict=True):
        rows.append(
            [kernel.function, cycles(kernel.measured), *("-" if each is None else f"{each:+.1%}" for each in own)]
        )
    known = ([abs(each) for each in column if each is not None] for column in zip(*errors, strict=True))
    return table([*rows, ["mean", "", *(f"{statistics.mean(each):.1%}" if each else "-" for each in known)]])
