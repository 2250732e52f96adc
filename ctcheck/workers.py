"""Forked workers. Each has one item at a time, so the death of one is known to cost that item and no other.

The standard library's pools cannot tell that: one breaks for good, and the other waits for ever.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

Result = TypeVar("Result")

_SECONDS_TO_CLEAN_UP = 2


def share(
    work: Callable[[int], Result], count: int, most_workers: int, lost: Callable[[int, str], Result]
) -> Generator[tuple[int, Result]]:
    """Each number below `count` with its result, as they finish. Of several errors, the lowest number's is raised."""
    waiting, workers = iter(range(count)), list[_Worker]()
    busy: dict[Any, _Worker] = {}
    errors: dict[int, Exception] = {}

    def give_next(worker: "_Worker | None") -> None:
        for index in itertools.islice(waiting, 0 if errors else 1):
            if worker is None:
                workers.append(worker := _Worker(work))
            worker.begin(index)
            busy[worker.connection] = worker

    try:
        for _ in range(most_workers):
            give_next(None)
        while any(worker.index < min(errors, default=count) for worker in busy.values()):
            worker = busy.pop(wait(list(busy))[0])
            index = worker.index
            try:
                result, error = worker.connection.recv()
            except (EOFError, OSError):
                yield index, lost(index, worker.why_gone())
                give_next(None)
                continue
            if error:
                errors[index] = error
            else:
                give_next(worker)
                yield index, result
        if errors:
            raise errors[min(errors)]
    finally:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.reap()


class _Worker:
    def __init__(self, work: Callable[[int], object]) -> None:
        """It inherits `work`, so only numbers and results are pickled."""
        self.index = 0
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _endings())  # until it has handlers of its own
        try:
            with theirs:
                self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def begin(self, index: int) -> None:
        self.index = index
        with suppress(OSError):  # it is gone, which shows when its answer is read
            self.connection.send(index)

    def reap(self) -> None:
        self.process.join(_SECONDS_TO_CLEAN_UP)
        self.process.kill()
        self.process.join()
        self.connection.close()

    def why_gone(self) -> str:
        self.reap()
        status = self.process.exitcode or 0
        if status == -signal.SIGKILL:
            return "a worker was killed before it finished. If memory ran out, give fewer --jobs."
        how = signal.strsignal(-status) if status < 0 else f"status {status}"
        return f"a worker ended before it finished ({how})."


def _endings() -> set[signal.Signals]:
    return {signal.SIGINT, signal.SIGHUP, signal.SIGTERM}


def _serve(work: Callable[[int], object], connection: Connection) -> None:
    """The parent handles Ctrl-C, and then sends SIGTERM. That unwinds the work, and so ends whatever it started."""

    def unwind(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit(128 + number)

    threading.Thread(target=_follow_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, unwind)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _endings())
    while True:
        index = connection.recv()
        try:
            connection.send((work(index), None))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            connection.send((None, error))


def _follow_parent() -> None:
    """If the parent is killed outright, as by a CI time limit, no worker is left behind."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_SECONDS_TO_CLEAN_UP)
        os.kill(os.getpid(), signal.SIGKILL)
