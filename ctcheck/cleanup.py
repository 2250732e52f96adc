"""Programs and folders that cannot outlive a command, even one that is killed outright.

Each has a guard: a shell that waits on a pipe from this process. The pipe closes however this process ends, and the
guard then cleans up. Windows has no such shell, and there only an orderly end cleans up.
"""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

# SIGTERM comes first, on which a compiler removes its temporary files.
_END_GROUP = "kill -TERM 0; sleep 1; kill -KILL 0"
# A program that is being ended at the same time may still write a file.
_REMOVE = 'rm -rf "$1"; sleep 1; rm -rf "$1"'
_SECONDS_TO_END = 1


@contextmanager
def _guard(script: str, *words: str) -> Iterator[int]:
    """Runs `script` if this process dies inside the block. Gives the guard's process group, which ends with it."""
    command = ["/bin/sh", "-c", f"trap '' HUP INT TERM; read -r line; {script}", "ctcheck-guard", *words]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={"PATH": os.defpath}, process_group=0
    ) as guard:
        try:
            yield guard.pid
        finally:
            _signal_group(guard.pid, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second if all are dead
        os.killpg(group, number)


@contextmanager
def started(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """As `Popen`, but the program and all that it starts end with the block. They cannot read the terminal."""
    options.setdefault("stdin", subprocess.DEVNULL)
    if os.name != "posix":
        with subprocess.Popen(command, **options) as process:
            yield process
        return
    with _guard(_END_GROUP) as group, _start_in(group, command, options) as process:
        try:
            yield process
        finally:
            _signal_group(group, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
            _signal_group(group, signal.SIGKILL)


def _start_in(group: int, command: Sequence[str | Path], options: dict[str, Any]) -> "subprocess.Popen[Any]":
    try:
        return subprocess.Popen(command, process_group=group, **options)
    except KeyboardInterrupt:  # the program may be running already
        _signal_group(group, signal.SIGTERM)
        time.sleep(_SECONDS_TO_END)
        raise


@contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = "ctcheck-") -> Iterator[Path]:
    """A new folder that lasts as long as the block."""
    folder = tempfile.TemporaryDirectory(dir=parent, prefix=prefix)
    with _guard(_REMOVE, folder.name) if os.name == "posix" else nullcontext(), folder:
        yield Path(folder.name)
