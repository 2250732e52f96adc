"""`ctcheck uarch calibrate`"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.machines import chosen_machines, machine_options, run_and_report
from ctcheck.cli.measuring import Duration
from ctcheck.cli.output import OutputFile
from ctcheck.cli.uarch_options import mca_option
from ctcheck.errors import InputError

_SECONDS = 40.0


@click.command("calibrate")
@click.option(
    "-o",
    "--output",
    type=OutputFile(),
    metavar="FILE.toml",
    help="Write the model here.  [default: where --cpu native finds it]",
)
@click.option(
    "--seconds",
    type=Duration(),
    default=_SECONDS,
    metavar="S",
    help=f"Time the loops for this long.  [default: {_SECONDS:g}]",
)
@click.option("--like", metavar="NAME", help="The bundled model to check.  [default: the one that recognises the CPU]")
@click.option("--check/--no-check", default=True, help="Also time some kernels, and compare.  [default: yes]")
@mca_option
@machine_options
@click.option("--format", "format_name", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(
    output: Path | None,
    seconds: float,
    like: str | None,
    check: bool,
    llvm_mca: Path | None,
    format_name: str,
    **where: Any,
) -> None:
    """Measure a CPU's instructions, write a model of it, and check the bundled one.

    \b
    ctcheck uarch calibrate
    ctcheck uarch calibrate --ec2 c7g.xlarge -o c7g.toml
    """
    from ctcheck.reports import calibration_text, json
    from ctcheck.uarch_models import model
    from ctcheck.uarch_models.calibration.run import Calibration, calibrate
    from ctcheck.uarch_models.mca import Mca

    if output and output.suffix != ".toml":
        raise InputError(f"--cpu knows a model file by its ending. Call it {output.name}.toml")
    mca, base = Mca.find(llvm_mca), model.load_bundled(like) if like else None

    def render(results: Sequence[Calibration]) -> str:
        if format_name == "json":
            return json.render("uarch calibrate", llvm=mca.version, results=results)
        return calibration_text.render(results)

    measure = functools.partial(calibrate, mca=mca, seconds=seconds, like=base, path=output, with_kernels=check)
    run_and_report(chosen_machines(**where), measure, render, format_name, None, where["dry_run"])
