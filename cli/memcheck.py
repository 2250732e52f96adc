"""`ctcheck memcheck`"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.measuring import LEAKAGE_VALUES, fixed_option, input_options, status_line, take_options
from ctcheck.cli.output import emit, exit_with, output_options, reported
from ctcheck.cli.targets import Selection, jobs_option, target_options


@click.command("memcheck")
@target_options
@fixed_option
@input_options(LEAKAGE_VALUES)
@click.option("--no-verify", is_flag=True, help="Do not compare with what `ctcheck verify` says.")
@jobs_option
@output_options("text", "json")
def command(no_verify: bool, jobs: int | None, format_name: str, output: Path | None, **parameters: Any) -> None:
    """Run each contract under valgrind, and report branches and addresses that depend on a secret.

    \b
    ctcheck memcheck libfoo.a 'x25519(out r[32], secret k[32], public u[32])'
    """
    from ctcheck.measure.memcheck import MemcheckResult, memcheck
    from ctcheck.project.waivers import waive
    from ctcheck.reports import json, memcheck_text

    options = take_options(parameters)
    selection = Selection(**parameters)
    targets = selection.share(selection.targets("leakage"))[0]
    if parameters["kernels"]:
        from ctcheck.kernels.targets import needs_avx512

        targets = [target for target in targets if not needs_avx512(target.label)] or targets
    waived = functools.partial(waive, waivers=selection.waivers)

    def work() -> list[MemcheckResult]:
        return memcheck(
            targets, options=options, with_verify=not no_verify, waive=waived, jobs=jobs, progress=status_line()
        )

    def report(results: Sequence[MemcheckResult]) -> None:
        text = json.render("memcheck", results=results) if format_name == "json" else memcheck_text.render(results)
        emit(text, output)

    results = reported(work, report)
    exit_with("leak" if result.confirmed else result.verdict for result in results)
