"""`ctcheck verify`"""

import functools
import importlib
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.output import Command, OutputFile, emit_all, exit_with, output_options, progress, reported
from ctcheck.cli.targets import Selection, jobs_option, settings_options, target_options
from ctcheck.cli.waivers import add_waivers_option, file_for_waivers, save_waivers
from ctcheck.findings import VerifyResult
from ctcheck.reports.plain import printable
from ctcheck.target import Target

# The module in ctcheck.reports that renders each format.
_REPORTS = {
    "text": "verify_text",
    "json": "json",
    "sarif": "sarif",
    "junit": "junit",
    "markdown": "verify_markdown",
    "waivers": "verify_waivers",
}
_SECONDS_PER_LINE = 10  # of progress, in a log


def _extra_reports(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> list[tuple[str, Path]]:
    reports = []
    for text in texts:
        format_name, _, name = text.partition("=")
        if format_name not in _REPORTS or not name:
            raise click.BadParameter(f"write FORMAT=FILE, where FORMAT is one of {', '.join(_REPORTS)}")
        reports.append((format_name, OutputFile().convert(name, parameter, context)))
    return reports


def verify_options(command: Command) -> Command:
    """Adds the options that `verify` and `matrix` share."""
    for option in (
        click.option(
            "--also",
            multiple=True,
            callback=_extra_reports,
            metavar="FORMAT=FILE",
            help="Write another format from the same run.",
        ),
        add_waivers_option,
        output_options(*_REPORTS),
        jobs_option,
        click.option(
            "--witnesses/--no-witnesses", default=True, help="Run the code to find two inputs that show each finding."
        ),
        click.option("--replay/--no-replay", default=True, help="Check each proof against a few runs of the code."),
        settings_options,
    ):
        command = option(command)
    return command


def render(format_name: str, results: Sequence[VerifyResult], selection: Selection, everything: bool = False) -> str:
    report = importlib.import_module(f"ctcheck.reports.{_REPORTS[format_name]}")
    if format_name == "json":
        return str(report.render("verify", results=results))
    if format_name == "sarif":
        return str(report.render(results, selection.config_path))
    return str(report.render(results) if format_name == "waivers" else report.render(results, everything))


class _WorkShown:
    """A log that is no terminal gets a line now and then too, so that nobody takes a long check for a hung one."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, target: Target, share: float, function: str) -> None:
        line = printable(f"{target.contract.function}: {share:.0%} of the budget is spent, now in {function}")
        if sys.stderr.isatty():
            progress(line[: shutil.get_terminal_size().columns - 1])
        elif time.monotonic() > self._last + _SECONDS_PER_LINE:
            self._last = time.monotonic()
            click.echo(f"ctcheck: {line}", err=True)


@click.command("verify")
@target_options
@verify_options
@click.option("--all", "everything", is_flag=True, help="Show every finding in full, however long that is.")
def command(
    everything: bool,
    witnesses: bool,
    replay: bool,
    jobs: int | None,
    format_name: str,
    output: Path | None,
    also: list[tuple[str, Path]],
    add_waivers: bool,
    **parameters: Any,
) -> None:
    """Prove that no branch, address or variable-latency instruction depends on a secret.

    With no arguments, check what ./ctcheck.toml lists. Several binaries are linked together.

    The binary's code is run: on ctcheck's own interpreter to replay a proof and to search for witnesses, and on an
    emulator or in a confined process to confirm a witness. It cannot reach your files or the network.

    \b
    ctcheck verify libfoo.a 'x25519(out r[32], secret k[32], public u[32])'
    """
    selection = Selection(**parameters)
    waivers_file = file_for_waivers(selection) if add_waivers else None
    targets, skipped = selection.share(selection.targets("verify"))

    from ctcheck.project.run import verify_all

    def show(done: int, result: VerifyResult) -> None:
        progress(f"{done:,} of {len(targets):,} checked")

    def report(results: Sequence[VerifyResult]) -> None:
        emit_all(lambda name: render(name, results, selection, everything), [*also, (format_name, output)])

    work = functools.partial(
        verify_all,
        targets,
        selection.waivers,
        witnesses=witnesses,
        replay=replay,
        is_whole=selection.is_whole,
        jobs=jobs,
        skipped=skipped,
        on_result=show,
        on_progress=_WorkShown(),
    )
    results = reported(work, report)
    if waivers_file:
        save_waivers(results, waivers_file)
    exit_with(result.verdict for result in results)
