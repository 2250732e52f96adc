"""Runs independent checks on every core, and gives their results in order."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from ctcheck.errors import INTERRUPTED, InputError, Interrupted
from ctcheck.room import free_earlier_work, with_room

Item = TypeVar("Item")
Result = TypeVar("Result")
Unfinished = Callable[[Item, str], Result]  # gives what stands for an item's result, from the reason why it has none


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None = None) -> Iterator[Result]:
    """Workers are forked, so they share whatever was loaded before the call. Where nothing forks, work is serial."""

    def give_up(item: Item, reason: str) -> Result:
        raise InputError(reason)

    early: dict[int, Result] = {}
    with closing(_as_finished(function, items, jobs, give_up)) as finished:
        for index in range(len(items)):
            while index not in early:
                early.update([next(finished)])
            yield early.pop(index)


def map_keeping_finished(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int | None,
    unfinished: Unfinished[Item, Result],
    on_result: Callable[[int, Result], None] = lambda done, result: None,
) -> list[Result]:
    """As `ordered_map`, but a worker that is killed costs only its own item, and Ctrl-C raises `Interrupted`."""
    results: dict[int, Result] = {}
    try:
        with closing(_as_finished(function, items, jobs, unfinished)) as finished:
            for index, result in finished:
                results[index] = result
                on_result(len(results), result)
    except KeyboardInterrupt:
        kept = [results[i] if i in results else unfinished(item, INTERRUPTED) for i, item in enumerate(items)]
        raise Interrupted(kept) from None
    return [results[index] for index in range(len(items))]


def finishing(finish: Callable[[Sequence[Item]], list[Result]], work: Callable[[], Sequence[Item]]) -> list[Result]:
    """`finish(work())`, which also finishes what an interruption has kept."""
    try:
        return finish(work())
    except Interrupted as interruption:
        raise Interrupted(finish(interruption.results)) from None


def _as_finished(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, unfinished: Unfinished[Item, Result]
) -> Generator[tuple[int, Result]]:
    def work(index: int) -> Result:
        free_earlier_work()
        return with_room(partial(function, items[index]))

    count = min(jobs or core_count(), len(items))
    if count < 2 or not hasattr(os, "fork"):
        yield from ((index, work(index)) for index in range(len(items)))
    else:
        from ctcheck.workers import share

        yield from share(work, len(items), count, lambda index, reason: unfinished(items[index], reason))
