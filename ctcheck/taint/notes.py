"""What a state carries along for the report."""

from typing import NamedTuple

# How precision can be lost at an instruction.
UNBOUNDED_STORE = "this store has no known bounds, so it may have put the secret anywhere in its object"
INEXACT_STORE = "this store has no one known place, so each that it may reach counts as secret"
INEXACT_LOAD = "this load has no one known place, and one that it may reach holds a secret"
WIDENED = "the rounds of this loop were taken together"
COMPUTED = "the result counts as secret, though it may be the same for every secret"
JOINED = "paths were taken together on the way here, and the secret may not reach this on any that can be run"
LEFT_BEHIND = "this may write less than it seems to, or a later store whose place is not known may wipe it"
WRONG_PATHS = "all mispredicted paths were taken together, and no one of them may bring the secret here"

# What an access does on a wrong path.
STRAY_LOAD, STRAY_STORE = "loaded out of bounds", "stored out of bounds"


class Note(NamedTuple):
    """A doubt, at an instruction if it has one."""

    reason: str
    address: int | None = None


class Trail(NamedTuple):
    """How a secret got somewhere. The first link has no `earlier` one, and its `action` names the secret.

    `loss` says how a link may be more than any call does.
    """

    address: int | None
    action: str
    earlier: "Trail | None" = None
    length: int = 0
    loss: str = ""
