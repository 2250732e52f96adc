"""Where results go, and the status that they earn."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from ctcheck.errors import InputError, Interrupted
from ctcheck.outputs import claimed

Command = TypeVar("Command", bound=Callable[..., object])
Result = TypeVar("Result")


class OutputFile(click.Path):
    """It is checked before the work is done, not after, and claimed for as long as the command runs."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, readable=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        assert param and ctx
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        ctx.find_root().with_resource(claimed(path, param.opts[-1]))
        return path


def output_options(*formats: str) -> Callable[[Command], Command]:
    """Adds the parameters `format_name`, which defaults to the first of `formats`, and `output`."""

    def decorate(command: Command) -> Command:
        command = click.option("-o", "--output", type=OutputFile(), help="Write the results to this file.")(command)
        choice = click.Choice(formats)
        return click.option("--format", "format_name", type=choice, default=formats[0], show_default=True)(command)

    return decorate


def emit(text: str, output: Path | None) -> None:
    content = text.encode(errors="backslashreplace")
    if output is None:
        click.echo(content, nl=False)
    else:
        from ctcheck.storage import write_whole

        write_whole(output, content)


def emit_all(render: Callable[[str], str], outputs: Iterable[tuple[str, Path | None]]) -> None:
    """Each format to its place. Reports read source files, so nothing is written until all are rendered."""
    failure = None
    for text, output in [(render(format_name), output) for format_name, output in outputs]:
        try:
            emit(text, output)
        except (InputError, OSError) as error:  # one full disk must not cost the other outputs
            failure = failure or error
    if failure:
        raise failure


def reported(work: Callable[[], Sequence[Result]], report: Callable[[Sequence[Result]], None]) -> Sequence[Result]:
    """Does the work and reports its results. After Ctrl-C it reports those so far, if any has a verdict."""
    try:
        try:
            results = work()
        finally:
            progress("")
    except Interrupted as interruption:
        if any(result.verdict != "inconclusive" for result in interruption.results):
            report(interruption.results)
        raise
    report(results)
    return results


def progress(line: str) -> None:
    """Replace the status line, on a terminal only. An empty line clears it."""
    if sys.stderr.isatty():
        with suppress(OSError):  # a terminal that is gone must not stop a clean-up
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)


def exit_with(verdicts: Iterable[str]) -> NoReturn:
    seen = set(verdicts)
    raise click.exceptions.Exit(1 if seen & {"leak", "refuted", "regression"} else 3 if "inconclusive" in seen else 0)
