"""Where harnesses run. Here and elsewhere it is the same shell script, which writes the same frames."""

import contextlib
import functools
import os
import shlex
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, TypeVar

from ctcheck import toolchain
from ctcheck.cleanup import scratch_folder, started
from ctcheck.errors import INTERRUPTED, Interrupted
from ctcheck.measure.frames import Frame, lost, read_job
from ctcheck.measure.harness import Program

Result = TypeVar("Result")
Progress = Callable[[str, str], None]  # a machine's name, and what it is doing
Output = Iterator[Frame]

# Frames leave on descriptor 3, so that nothing that the code under test prints can garble them.
# A harness that failed is not run again: each round of a call that hangs would wait out its time.
_RUN = """failed=
run() {
    harness=$1
    shift
    case "$failed" in *"<$harness>"*) printf 'exit-1 0\\n'; return ;; esac
    "$@" 3>&1 >/dev/null 2>errors </dev/null
    status=$?
    [ "$status" = 0 ] || failed="$failed<$harness>"
    tail -c 1000 errors >message
    printf 'exit-%d %d\\n' "$status" $(wc -c <message) && cat message
}
"""


@dataclass(frozen=True)
class Job:
    """One run of a harness. `seconds` is its time budget, if any. While alive it writes every `silence` seconds."""

    harness: Program
    arguments: tuple[str, ...]
    seconds: float | None
    silence: float


def script(jobs: Sequence[Job], launch: Callable[[Program], Sequence[str]]) -> str:
    """`launch` gives the words that start a harness."""
    commands = (shlex.join((job.harness.folder.name, *launch(job.harness), *job.arguments)) for job in jobs)
    return _RUN + "".join(f"run {command} || exit\n" for command in commands)


class Machine(ABC):
    def __init__(self, name: str, arch: str) -> None:
        self.name = name
        self.arch = arch
        self.stopping = threading.Event()
        self.warnings: list[str] = []  # what the user must hear whatever the results are
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def run(self, jobs: Sequence[Job], progress: Progress) -> Generator[Output]:
        """The output of every job, in order. Asking for the next gives up the rest of the one before."""

    def stop(self) -> None:
        """From any thread: make `run` come to its end soon."""
        self.stopping.set()
        _end(self._process)

    @contextlib.contextmanager
    def _started(self, starting: AbstractContextManager[subprocess.Popen[bytes]]) -> Iterator[subprocess.Popen[bytes]]:
        """A process that lasts no longer than the block, or until `stop`."""
        with starting as process:
            self._process = process
            try:
                if self.stopping.is_set():
                    _end(process)
                yield process
            finally:
                self._process = None
                _end(process)

    def _output(self, stream: IO[bytes], why_cut: Callable[[], str]) -> Output:
        last = None
        with contextlib.suppress(OSError):
            for last in read_job(stream):
                yield last
        if last is None or not last.kind.startswith("exit-"):
            yield lost(INTERRUPTED if self.stopping.is_set() else why_cut())

    def _outputs(self, stream: IO[bytes], count: int, why_cut: Callable[[], str]) -> Iterator[Output]:
        """For jobs that write one after another into the same stream."""
        why_cut = functools.cache(why_cut)
        for _ in range(count):
            output = self._output(stream, why_cut)
            yield output
            for _ in output:
                pass


def _end(process: subprocess.Popen[bytes] | None) -> None:
    """Along with its children, where it is in a group of its own."""
    if process and process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            group = os.getpgid(process.pid)
            os.kill(process.pid if group == os.getpgrp() else -group, signal.SIGTERM)


def _launch_here(harness: Program) -> list[str]:
    return ["env", f"LD_LIBRARY_PATH={harness.library_path}", str(harness.program)]


class Local(Machine):
    def __init__(self) -> None:
        super().__init__("local", toolchain.host_arch())

    def run(self, jobs: Sequence[Job], progress: Progress) -> Generator[Output]:
        with scratch_folder() as folder:
            for job in jobs:
                if self.stopping.is_set():
                    yield iter([lost(INTERRUPTED)])
                    continue
                command = ["sh", "-c", script([job], _launch_here)]
                with self._started(started(command, stdout=subprocess.PIPE, cwd=folder)) as process:
                    assert process.stdout
                    yield self._output(process.stdout, lambda: "the harness was killed.")


def on_each(machines: Sequence[Machine], work: Callable[[Machine], list[Result]]) -> list[Result]:
    """All at once. The work is in threads, so no Ctrl-C can land in the middle of a launch or a clean-up."""
    with ThreadPoolExecutor(len(machines)) as pool:
        futures: list[Future[list[Result]]] = []
        try:
            futures += (pool.submit(work, machine) for machine in machines)
            if any(future.exception() for future in wait(futures, return_when=FIRST_EXCEPTION).done):
                for machine in machines:
                    machine.stop()
        except KeyboardInterrupt:
            while not all(future.done() for future in futures):
                with contextlib.suppress(KeyboardInterrupt):
                    for machine in machines:
                        machine.stop()
                    wait(futures)
            raise Interrupted([each for f in futures if not f.exception() for each in f.result()]) from None
    return [result for future in futures for result in future.result()]
