"""Failures that the user can cure."""

from collections.abc import Iterable, Sequence
from typing import Any

INTERRUPTED = "interrupted before it finished."


class InputError(Exception):
    """Bad input or a missing tool. The message names the cause and the cure."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. All is cleaned up, and `results` has those that had finished, with the rest inconclusive."""

    def __init__(self, results: Sequence[Any]) -> None:
        self.results = results


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the names nearest to a mistyped one, with a leading space, or nothing."""
    import difflib

    nearest = difflib.get_close_matches(word, list(known), n=3)
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""
