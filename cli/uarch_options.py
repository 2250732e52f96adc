"""The options that the commands of `uarch` share."""

from pathlib import Path

import click

from ctcheck.cli.output import Command
from ctcheck.cli.targets import jobs_option

mca_option = click.option(
    "--llvm-mca", type=click.Path(path_type=Path), help="This program, in place of the newest llvm-mca on PATH."
)


def model_options(command: Command) -> Command:
    """Adds `cpus`, `jobs` and `llvm_mca`."""
    return click.option(
        "--cpu",
        "cpus",
        multiple=True,
        metavar="NAME|FILE.toml",
        help="icelake, sapphire-rapids, zen3, zen4, zen5, neoverse-n1, neoverse-v1, neoverse-v2, a name such as "
        "graviton3 or c7g, native, or a model of your own. Repeatable.  [default: all]",
    )(jobs_option(mca_option(command)))
