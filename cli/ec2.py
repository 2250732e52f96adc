"""`ctcheck ec2`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctcheck.cli.machines import region_option
from ctcheck.cli.output import emit, output_options
from ctcheck.errors import InputError

if TYPE_CHECKING:
    from ctcheck.remote.aws import Leftover


@click.group("ec2")
def command() -> None:
    """Find and remove the instances and buckets that --ec2 left behind in one region."""


@command.command("list")
@region_option
@output_options("text", "json")
def list_command(region: str | None, format_name: str, output: Path | None) -> None:
    """Show ctcheck's instances and buckets."""
    _report(region, lambda leftover: False, format_name, output)


@command.command("clean")
@region_option
@click.option("--all", "everything", is_flag=True, help="Also those of runs that may still be going on.")
@output_options("text", "json")
def clean_command(region: str | None, everything: bool, format_name: str, output: Path | None) -> None:
    """Remove those whose time is up, or whose ctcheck process on this machine is gone."""
    _report(region, lambda leftover: everything or not leftover.in_use, format_name, output)


def _report(region: str | None, remove: Callable[["Leftover"], bool], format_name: str, output: Path | None) -> None:
    from ctcheck.remote.aws import Account
    from ctcheck.reports import ec2_text, json

    account = Account(region)
    leftovers, failures = account.leftovers(remove)
    if leftovers or not failures:  # or it would say that there are none
        if format_name == "json":
            emit(json.render("ec2", region=account.region, leftovers=leftovers), output)
        else:
            emit(ec2_text.leftovers(leftovers, account.region), output)
    if failures:
        raise InputError("\n".join(failures))
