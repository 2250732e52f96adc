"""The `ctcheck` command: finds a subcommand and turns failures into exit statuses."""

import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import click

from ctcheck import __version__
from ctcheck.errors import InputError
from ctcheck.room import keep_room

# Each is the `command` of the module of that name, which is imported only when it runs.
COMMANDS = {
    "verify": "Prove that functions run in constant time.",
    "disasm": "List the code, with secrets and findings marked.",
    "prove": "Prove that arithmetic is correct.",
    "init": "Draft a ctcheck.toml for a library.",
    "matrix": "Verify sources under many compilers and flags.",
    "dudect": "Test for timing leaks on real hardware.",
    "memcheck": "Check one run under valgrind.",
    "speed": "Measure cycles, alone or against another build.",
    "ec2": "Find and remove what EC2 runs left behind.",
    "kernels": "List or build the X25519 and Ed25519 kernels.",
    "uarch": "Estimate cycles per CPU and pick variants.",
    "ttlb": "Measure TLS time to last byte.",
}
BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, CLOSED_PIPE = 2, 70, 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"ctcheck.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _exit_statuses(ctx), _signals_as_interrupts():
            super().invoke(ctx)


@contextmanager
def _exit_statuses(ctx: click.Context) -> Iterator[None]:
    """Click would exit with 1 on each of these, which reads as a leak."""
    try:
        yield
    except (click.exceptions.Exit, click.UsageError):
        raise
    except (InputError, click.ClickException) as error:
        _fail(ctx, BAD_INPUT, f"ctcheck: {error}")
    except (KeyboardInterrupt, click.Abort):
        _fail(ctx, INTERRUPTED, "ctcheck: interrupted")
    except BrokenPipeError:
        _fail(ctx, CLOSED_PIPE, "")
    except OSError as error:  # the system's refusal, such as a full disk
        _fail(ctx, BAD_INPUT, f"ctcheck: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    except Exception:
        import traceback

        _fail(ctx, INTERNAL_ERROR, f"{traceback.format_exc()}ctcheck: internal error; nothing was proved")


def _fail(ctx: click.Context, status: int, message: str) -> NoReturn:
    from ctcheck.reports.plain import printable_lines

    with suppress(OSError):
        click.echo(printable_lines(message), err=True, nl=bool(message))
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    ctx.exit(status)


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """A CI job that is cancelled, or a terminal that closes, cleans up and keeps its results as Ctrl-C does."""
    known = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    changed = [each for each in known if signal.getsignal(each) == signal.SIG_DFL]
    for number in changed:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in changed:
            signal.signal(number, signal.SIG_DFL)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ctcheck")
def main() -> None:
    """Prove cryptographic machine code constant-time and correct, and measure it.

    \b
    ctcheck verify libfoo.a 'x25519(out r[32], secret k[32], public u[32])'

    Exit status: 0 all holds, 1 a leak or a refutation, 2 bad input, 3 inconclusive.
    """
    keep_room()
