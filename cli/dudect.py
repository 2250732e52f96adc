"""`ctcheck dudect`"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.machines import machine_options, run_on_machines
from ctcheck.cli.measuring import LEAKAGE_VALUES, Duration, cpu_option, fixed_option, input_options, take_options
from ctcheck.cli.output import output_options
from ctcheck.cli.targets import target_options
from ctcheck.measure.options import DUDECT_MEASUREMENTS, DUDECT_SECONDS, MAX_MEASUREMENTS


@click.command("dudect")
@target_options
@click.option(
    "--measurements",
    type=click.IntRange(1, MAX_MEASUREMENTS),
    metavar="N",
    help="Stop each function after this many timed calls.",
)
@click.option(
    "--seconds",
    type=Duration(),
    metavar="S",
    help=f"Stop each after this long. With neither budget: {DUDECT_MEASUREMENTS:,} calls or {DUDECT_SECONDS:g} s.",
)
@fixed_option
@input_options(LEAKAGE_VALUES)
@cpu_option
@machine_options
@output_options("text", "json", "html")
def command(format_name: str, output: Path | None, **parameters: Any) -> None:
    """Test on real hardware whether the time of a call depends on its secrets.

    \b
    ctcheck dudect libfoo.a 'x25519(out r[32], secret k[32], public u[32])'
    ctcheck dudect --kernels --ec2 c6g.4xlarge --ec2 c7g.4xlarge --ec2 c6i.4xlarge
    """
    from ctcheck.measure.dudect import DudectResult, dudect
    from ctcheck.reports import dudect_text, json

    options = take_options(parameters)

    def render(results: Sequence[DudectResult]) -> str:
        if format_name == "html":
            from ctcheck.reports import dudect_html

            return dudect_html.render(results)
        return json.render("dudect", results=results) if format_name == "json" else dudect_text.render(results)

    run_on_machines("leakage", parameters, functools.partial(dudect, options=options), render, format_name, output)
