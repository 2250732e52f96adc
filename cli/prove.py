"""`ctcheck prove`: prove that arithmetic is correct."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.output import emit, exit_with, output_options, progress, reported
from ctcheck.cli.targets import jobs_option, select_targets, target_options
from ctcheck.errors import InputError
from ctcheck.target import Claim


@click.command()
@target_options
@click.option("--ensures", multiple=True, metavar="CONDITION", help="What must hold when the function returns.")
@click.option("--requires", multiple=True, metavar="CONDITION", help="What may be assumed of the inputs.")
@click.option("--let", "lets", multiple=True, metavar="NAME=VALUE", help="A name for the conditions to use.")
@click.option("--replay/--no-replay", default=True, help="Check each proof against a run of its example.")
@jobs_option
@output_options("text", "json")
def command(
    ensures: tuple[str, ...],
    requires: tuple[str, ...],
    lets: tuple[str, ...],
    replay: bool,
    jobs: int | None,
    format_name: str,
    output: Path | None,
    **selection: Any,
) -> None:
    """Prove that arithmetic is correct, for every input.

    \b
    ctcheck prove lib.a 'mul(out z[32], secret x[32], secret y[32])' \\
        --let 'p = 2**255 - 19' --ensures 'z == x * y % p'

    A condition is a Python expression over the arguments. A buffer is a little-endian integer: an `out` buffer has its
    final value, any other its initial one. Use old(x) and new(x) to choose, x[0:8] for some of its bytes, words(x) for
    its 64-bit words, limbs(x, 51) for other radices, and `result` for the return value.
    """
    from ctcheck.algebra.prove import Proofs
    from ctcheck.algebra.results import ProveResult
    from ctcheck.reports import json, prove_text

    if (ensures or requires or lets) and not selection["words"]:
        raise InputError(
            "--ensures, --requires and --let go with a binary and a contract. "
            "The bundled kernels and the checks in ctcheck.toml have their own conditions."
        )
    targets = select_targets("prove", **selection)
    if selection["words"]:
        targets = [replace(target, claim=Claim(ensures, requires, lets)) for target in targets]

    def report(results: Sequence[ProveResult]) -> None:
        emit(json.render("prove", results=results) if format_name == "json" else prove_text.render(results), output)

    results = reported(lambda: Proofs().prove_all(targets, replay, jobs, progress), report)
    exit_with(result.verdict for result in results)
