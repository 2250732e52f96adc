"""Which allocations, locks and exclusive stores may fail in a new process: all but those that set-up makes.

Set-up is a call of a function that reads no secret, and needs no walker. That shows only as it goes on.
So each is taken to be, and if it then turns out otherwise, everything is done again with its failures followed.
"""

from collections.abc import Callable, Sequence

from ctcheck.taint.context import Context
from ctcheck.taint.domains.frames import Frame
from ctcheck.taint.fixpoint.run import RepeatError

SET_UP_SUCCEEDS = "Allocations, locks and exclusive stores succeed in functions that then read no secret."


class Failures:
    """Each call of a function goes by the first serial of its frame."""

    def __init__(self) -> None:
        self.followed: set[int] = set()  # the addresses of calls to the library
        self._left_out: dict[int, set[int]] = {}  # the same, by the call that made them
        self._not_set_up: set[int] = set()

    def is_followed(self, context: Context, site: int, is_given_secrets: Callable[[], bool]) -> bool:
        """Of the call or the store at `site`. The contract's own function is no set-up if it `is_given_secrets`."""
        frames = context.frames
        caller = frames[-2] if frames[-1].call_site == site else frames[-1]  # which may have jumped to it
        is_set_up = caller.first_serial not in self._not_set_up and not (caller is frames[0] and is_given_secrets())
        if site in self.followed or not is_set_up:
            return True
        self._left_out.setdefault(caller.first_serial, set()).add(site)
        context.log.leaves_out_failures.add(site)
        context.assume(SET_UP_SUCCEEDS)
        return False

    def end_set_up(self, frames: Sequence[Frame]) -> None:
        self._not_set_up.update(frame.first_serial for frame in frames)
        if sites := {site for frame in frames for site in self._left_out.pop(frame.first_serial, ())}:
            self.followed |= sites
            raise RepeatError
