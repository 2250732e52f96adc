"""Room for long and deeply nested work in the Python interpreter."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_DEEPEST = 10_000
_SELDOM = (200_000, 20, 20)


def _call(function: Callable[[], Result]) -> Result:
    return function()


# CPython keeps frames in chunks of 16 KB, and maps and unmaps one each time that a call crosses the end of another. A
# hot call that lies there doubles the time. A frame just over 1 MB gets a 2 MB chunk, and leaves its callees the rest.
_call.__code__ = _call.__code__.replace(co_stacksize=(1 << 17) + 1)


def with_room(function: Callable[[], Result]) -> Result:
    """Also raises the limit on recursion, and seldom runs the collector, which would find little to free.

    Both are the process's, so the limit stays raised for the sake of other threads.
    """
    thresholds = gc.get_threshold()
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
    gc.set_threshold(*_SELDOM)
    try:
        return _call(function)
    finally:
        if thresholds != _SELDOM:
            gc.set_threshold(*thresholds)


def keep_room() -> None:
    """For a process that ends with its work. To free what a long analysis has built would add a tenth to its time."""
    gc.set_threshold(*_SELDOM)
    atexit.register(gc.freeze)


def free_earlier_work() -> None:
    """Collects the young generations, if they have grown enough for the collector to have run on the youngest."""
    if gc.get_count()[1]:
        gc.collect(1)
