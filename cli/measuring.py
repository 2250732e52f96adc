"""The options and the progress line that `speed`, `dudect` and `memcheck` share."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ctcheck.cli.output import Command, progress
from ctcheck.measure.options import DEFAULT_PUBLIC_VALUE, FIXED_CLASSES, MAX_SECONDS, Options

if TYPE_CHECKING:
    from ctcheck.measure.machines import Progress

ONE_VALUE = f"{DEFAULT_PUBLIC_VALUE}, or its bound"
LEAKAGE_VALUES = f"{DEFAULT_PUBLIC_VALUE}, and those that reach other code"


class Duration(click.FloatRange):
    def __init__(self, limit: float = MAX_SECONDS) -> None:
        super().__init__(0, limit, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("that is not a number.", param, ctx) if math.isnan(number) else number


def _public_values(
    context: click.Context, parameter: click.Parameter, settings: Sequence[str]
) -> dict[str, tuple[int, ...]]:
    values: dict[str, tuple[int, ...]] = {}
    for setting in settings:
        name, _, numbers = (part.strip() for part in setting.partition("="))
        try:
            given = (int(each, 16 if "0x" in each.lower() else 10) for each in numbers.split(","))
            values[name] = (*values.get(name, ()), *given)
        except ValueError:
            raise click.BadParameter(f"{setting!r} is not NAME=NUMBER, as in len=1024 or len=64,1024.") from None
    return values


def public_option(default: str) -> Callable[[Command], Command]:
    """Adds `public`, which has a tuple of values for each name."""
    return click.option(
        "--public",
        multiple=True,
        metavar="NAME=N",
        callback=_public_values,
        help=f"The value of a public argument. Repeat it to try several.  [default: {default}]",
    )


def with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def input_options(default: str) -> Callable[[Command], Command]:
    """Adds `public`, `seed` and `patience`, which are fields of `Options`. `default` says what values are taken."""
    return lambda command: with_options(
        command,
        public_option(default),
        click.option("--seed", type=click.IntRange(0, 2**64 - 1), default=0, metavar="N", help="Draw other inputs."),
        click.option(
            "--timeout",
            "patience",
            type=click.IntRange(1, int(MAX_SECONDS)),
            default=Options.patience,
            metavar="SECONDS",
            help=f"A call that takes longer counts as a hang.  [default: {Options.patience}]",
        ),
    )


fixed_option = click.option(
    "--fixed",
    "classes",
    multiple=True,
    type=click.Choice(FIXED_CLASSES),
    default=FIXED_CLASSES,
    help="Use only these fixed classes of secrets. Repeatable.",
)
cpu_option = click.option(
    "--cpu", type=click.IntRange(0, 1023), metavar="N", help="Pin to this CPU.  [default: the one it starts on]"
)


def take(parameters: dict[str, Any], *names: str) -> dict[str, Any]:
    """Removes those of the parameters that are there, and returns them."""
    return {name: parameters.pop(name) for name in names if name in parameters}


def take_options(parameters: dict[str, Any]) -> Options:
    return Options(**take(parameters, *Options.__dataclass_fields__))


def status_line() -> "Progress":
    """One line for all machines, which report from their own threads."""
    import shutil

    lock, states = threading.Lock(), dict[str, str]()

    def show(machine: str, doing: str) -> None:
        from ctcheck.reports.plain import printable

        with lock:
            if states.get(machine) != doing:
                states[machine] = doing
                line = " | ".join(state if name == "local" else f"{name}: {state}" for name, state in states.items())
                progress(printable(line)[: shutil.get_terminal_size().columns - 1])

    return show
