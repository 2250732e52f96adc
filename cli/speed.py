"""`ctcheck speed`"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.machines import machine_options, run_on_machines
from ctcheck.cli.measuring import ONE_VALUE, Duration, cpu_option, input_options, take_options
from ctcheck.cli.output import output_options
from ctcheck.cli.targets import against_option, target_options
from ctcheck.errors import InputError
from ctcheck.measure.options import SPEED_SECONDS


def _percentage(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is not None and not re.fullmatch(r"(\d{1,4}(\.\d*)?|\.\d+)%?", text):
        raise click.BadParameter(f"{text!r} is not a percentage, as in 5 or 2.5%.")
    return None if text is None else float(text.rstrip("%")) / 100


@click.command("speed")
@target_options
@against_option
@click.option(
    "--threshold",
    callback=_percentage,
    metavar="PERCENT",
    help="With --against, exit with 1 if a function takes over this much longer than in the other build.",
)
@click.option("--seconds", type=Duration(), metavar="S", help=f"Time for each function.  [default: {SPEED_SECONDS:g}]")
@input_options(ONE_VALUE)
@cpu_option
@machine_options
@output_options("text", "json")
def command(
    against: tuple[Path, ...], threshold: float | None, format_name: str, output: Path | None, **parameters: Any
) -> None:
    """Measure cycles and operations per second, alone or against another build.

    \b
    ctcheck speed libfoo.a 'x25519(out r[32], secret k[32], public u[32])' --against old/libfoo.a
    """
    from ctcheck.measure.speed import SpeedResult, speed
    from ctcheck.reports import json, speed_text

    if threshold is not None and not against:
        raise InputError("--threshold is for --against. Add the build to compare with, or leave it out.")
    options = take_options(parameters)

    def render(results: Sequence[SpeedResult]) -> str:
        return json.render("speed", results=results) if format_name == "json" else speed_text.render(results)

    measure = functools.partial(speed, against=against, threshold=threshold, options=options)
    run_on_machines("speed", parameters, measure, render, format_name, output)
