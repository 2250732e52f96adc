"""`ctcheck uarch`"""

from pathlib import Path
from typing import Any

import click

from ctcheck.cli import uarch_calibrate, uarch_picks
from ctcheck.cli.measuring import public_option
from ctcheck.cli.output import emit, exit_with, output_options
from ctcheck.cli.targets import against_option, select_targets, target_options
from ctcheck.cli.uarch_options import model_options
from ctcheck.measure.options import Options


@click.group("uarch", commands=[uarch_calibrate.command, uarch_picks.pick, uarch_picks.report])
def command() -> None:
    """Estimate cycles per CPU with llvm-mca, pick the best variants, and report why."""


@command.command("estimate")
@target_options
@public_option("none")
@model_options
@against_option
@click.option("--listing", is_flag=True, help="Show each instruction of the hot blocks.")
@output_options("text", "json", "markdown", "html")
def _estimate(
    cpus: tuple[str, ...],
    llvm_mca: Path | None,
    jobs: int | None,
    against: tuple[Path, ...],
    listing: bool,
    public: dict[str, tuple[int, ...]],
    format_name: str,
    output: Path | None,
    **selection: Any,
) -> None:
    """Predict a whole function's cycles, with its hot blocks and what limits each.

    \b
    ctcheck uarch estimate libfoo.a 'x25519(out r[32], secret k[32], public u[32])' --cpu neoverse-n1
    """
    import importlib

    from ctcheck.measure.inputs import check_public_names
    from ctcheck.parallel import ordered_map
    from ctcheck.reports import json
    from ctcheck.uarch_models.estimate import Depth, estimate_cases
    from ctcheck.uarch_models.mca import Mca
    from ctcheck.uarch_models.model import select

    models, mca = select(cpus), Mca.find(llvm_mca)
    targets = select_targets("speed", list(dict.fromkeys(model.arch for model in models)), **selection)
    depth: Depth = "listings" if listing or format_name == "html" else "blocks"
    check_public_names([target.contract for target in targets], options := Options(public=public))
    each = ordered_map(lambda target: estimate_cases(target, options, models, mca, against, depth), targets, jobs)
    results = [result for found in each for result in found]
    if format_name == "json":
        emit(json.render("uarch estimate", llvm=mca.version, results=results), output)
    else:
        emit(importlib.import_module(f"ctcheck.reports.uarch_{format_name}").estimates(results, mca.version), output)
    exit_with(result.verdict for result in results)
