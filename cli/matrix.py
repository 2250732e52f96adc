"""`ctcheck matrix`"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ctcheck.cli.output import emit_all, exit_with, progress, reported
from ctcheck.cli.targets import Selection, project_options
from ctcheck.cli.verify import render, verify_options
from ctcheck.cli.waivers import file_for_waivers, save_waivers
from ctcheck.errors import InputError
from ctcheck.project.builds import Matrix
from ctcheck.project.platforms import PLATFORMS


@click.command("matrix")
@click.argument("words", nargs=-1, metavar="[SOURCE... CONTRACT...]")
@click.option("--compiler", "compilers", multiple=True, metavar="COMMAND", help="A compiler.  [default: gcc, clang]")
@click.option(
    "--target",
    "targets",
    multiple=True,
    type=click.Choice(PLATFORMS),
    metavar="TARGET",
    help=f"One of {', '.join(PLATFORMS)}.  [default: x86_64, aarch64]",
)
@click.option("--flags", multiple=True, metavar="FLAGS", help="One column of the grid.  [default: -O0 to -O3, -Os]")
@click.option("--common-flags", multiple=True, metavar="FLAGS", help="For every build, such as '-Iinclude -DNDEBUG'.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Leave the objects in this folder.")
@project_options
@verify_options
def command(
    compilers: tuple[str, ...],
    targets: tuple[str, ...],
    flags: tuple[str, ...],
    common_flags: tuple[str, ...],
    keep: Path | None,
    witnesses: bool,
    replay: bool,
    jobs: int | None,
    format_name: str,
    output: Path | None,
    also: list[tuple[str, Path]],
    add_waivers: bool,
    **parameters: Any,
) -> None:
    """Compile sources with every combination of target, compiler and flags, and verify each build.

    Repeat --compiler, --target and --flags for more. With no arguments, run each [[matrix]] of ./ctcheck.toml.
    The compiled code is run, and confined, as by `ctcheck verify`.

    \b
    ctcheck matrix poly.c 'expand_bits(out coeffs[512], secret message[32])'
    """
    selection = Selection(**parameters)
    waivers_file = file_for_waivers(selection) if add_waivers else None
    matrices = [
        replace(
            matrix,
            compilers=compilers or matrix.compilers,
            targets=targets or matrix.targets,
            flags=flags or matrix.flags,
            common_flags=" ".join((matrix.common_flags, *common_flags)),
        )
        for matrix in _matrices(selection)
    ]
    builds, skipped = selection.share([(matrix, build) for matrix in matrices for build in matrix.builds])

    from ctcheck.project.matrix import Cell, verify_matrix
    from ctcheck.reports import matrix as grid

    def report(cells: Sequence[Cell]) -> None:
        results = [cell.result for cell in cells]
        grids = {"text": grid.render_text, "markdown": grid.render_markdown}
        emit_all(
            lambda name: grids[name](cells) if name in grids else render(name, results, selection),
            [*also, (format_name, output)],
        )

    work = functools.partial(
        verify_matrix,
        builds,
        selection.waivers,
        keep=keep,
        witnesses=witnesses,
        replay=replay,
        is_whole=selection.is_whole,
        jobs=jobs,
        skipped=skipped,
        on_progress=progress,
    )
    results = [cell.result for cell in reported(work, report)]
    if waivers_file:
        save_waivers(results, waivers_file)
    exit_with(result.verdict for result in results)


def _matrices(selection: Selection) -> list[Matrix]:
    project = selection.project
    if selection.words:
        given = Matrix(Path(), *selection.files_and_contracts())
        matrices = [replace(given, settings=project.settings) if project else given]
    elif project and project.matrices:
        matrices = list(project.matrices)
    else:
        raise InputError(f"{selection.config_path} has no [[matrix]]. Add one, or give sources and contracts.")
    selection.require_matches([contract for matrix in matrices for contract in matrix.contracts])
    return [
        replace(matrix, contracts=contracts, settings=selection.adjusted(matrix.settings))
        for matrix in matrices
        if (contracts := tuple(filter(selection.wants, matrix.contracts)))
    ]
