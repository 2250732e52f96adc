"""What a pointer in writable data can hold: what the file has there, and whatever the binary's own code can store.

`writers` finds the stores that can reach the word. This module then traces their values back to constants.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from ctcheck.taint import tuning
from ctcheck.taint.points_to.callers import callers_of, initialises
from ctcheck.taint.points_to.effects import NoSummaryError
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.terms import NULL, Term
from ctcheck.taint.points_to.writers import ANY_CODE, OUTSIDE_CODE, Writers

_LARGEST_LEVEL = 1 << 12  # below any address


class Stored(NamedTuple):
    """`targets` are addresses in the image, or 0. Unless `complete`, the binary may store others.

    Outside code can store others if the word is `exported`, or if a function stores what it is `given`. `unnamed` says
    that symbols would have told more.
    """

    targets: tuple[int, ...]
    complete: bool
    exported: bool = False
    given: bool = False
    unnamed: bool = False


_NOTHING = Stored((), complete=True)
_UNBOUNDED = Stored((), complete=False)


def _union(parts: Iterable[Stored]) -> Stored:
    targets, complete, *marks = zip(_NOTHING, *parts, strict=True)
    return Stored(tuple(dict.fromkeys(sum(targets, ()))), all(complete), *map(any, marks))


class Pointers:
    def __init__(self, functions: Functions) -> None:
        self._image = functions.image
        self._functions, self._size = functions, functions.arch.word_bytes
        self.largest_at = functools.cache(self._largest_at)
        self._words: dict[int, Stored] = {}
        self._round: dict[int, Stored] = {}
        self._guesses: dict[int, Stored] = {}
        self._guessed: set[int] = set()
        self._constructed: dict[int, tuple[int, ...]] = {}  # what a word holds once a constructor has written it
        self._open: set[int] = set()
        self._tracing: set[tuple[int, int, Term]] = set()

    def stored_at(self, address: int) -> Stored:
        if self._image.system_library(address) == "c":
            return _UNBOUNDED  # the loader sets some of these, as it does `environ`
        stored = self._settle(address)  # with the file's own value, which the constructor may have read
        return stored._replace(targets=self._constructed.get(address, stored.targets))

    def _largest_at(self, address: int, size: int) -> int | None:
        """A bound on a variable that only the binary's own code sets, and only to small numbers."""
        section = self._image.section_at(address)
        if section is None or self._image.system_library(address) or not section.understood(address, size):
            return None
        try:
            writers = Writers(self._functions, address, lambda function, callee: (callee.address,), size)
        except NoSummaryError:
            return None
        bounds = [each for each in writers.largest if each is not None]
        if writers.lost or self._functions.is_trusting or writers.exported or None in writers.largest:
            return None
        most = max([int.from_bytes(section.read(address, size), "little"), *bounds])
        return most if most < _LARGEST_LEVEL and not section.addresses_in(address, size) else None

    def _settle(self, address: int) -> Stored:
        """Words can depend on each other. Those in a cycle start from nothing, and grow until no guess changes."""
        self._guesses = {}
        for _ in range(tuning.MOST_TRACES):
            if address in self._words:
                return self._words[address]
            self._round, self._guessed = {}, set()
            self.word(address)
            if all(self._round[word] == self._guesses.get(word) for word in self._guessed):
                self._words |= self._round
            self._guesses |= self._round
        return self._words.setdefault(address, self._round[address]._replace(complete=False))  # such as a cursor

    def word(self, address: int) -> Stored:
        if address in self._open:
            self._guessed.add(address)
            return self._guesses.get(address, _NOTHING)
        if address not in self._words and address not in self._round:
            self._open.add(address)
            self._round[address] = _union([self._guesses.get(address, _NOTHING), self._find(address)])
            self._open.remove(address)
        return self._words.get(address) or self._round[address]

    def _callees(self, function: int, callee: Term) -> tuple[int, ...]:
        found = self._trace(function, callee)
        if not found.complete:
            return (ANY_CODE,)
        return *filter(None, found.targets), *[OUTSIDE_CODE] * (found.given or found.exported)

    def _find(self, address: int) -> Stored:
        section = self._image.section_at(address)
        if section is None or not section.understood(address, self._size):
            return _UNBOUNDED
        content = int.from_bytes(section.read(address, self._size), "little")
        is_pointer = not content or self._image.fixed_addresses or bool(section.addresses_in(address, self._size))
        initial = Stored((content,), True) if is_pointer else _UNBOUNDED
        if not section.writable:
            return initial
        try:
            return self._with_stores(address, initial)
        except NoSummaryError:
            return initial._replace(complete=False)

    def _with_stores(self, address: int, initial: Stored) -> Stored:
        writers = Writers(self._functions, address, self._callees)
        stored = _union(self._trace(function, term) for function, value in writers.stores for term in value)
        stored = stored._replace(targets=tuple(sorted(stored.targets)))
        if any(initialises(self._functions, function, address) for function, _ in writers.stores):
            self._constructed[address] = stored.targets
        return _union([initial, stored, Stored((), not writers.lost, writers.exported, False, writers.unnamed)])

    def _trace(self, function: int, term: Term) -> Stored:
        if term == NULL or term.address:
            return Stored((term.offset % (1 << 8 * self._size),), True)
        step = (len(self._open), function, term)
        if (
            not term.exact
            or term.kind not in ("argument", "load", "result")
            or step in self._tracing
            or len(self._tracing) > tuning.LONGEST_TRACE
        ):
            return _UNBOUNDED
        self._tracing.add(step)
        try:
            root = self._root(function, term)
        finally:
            self._tracing.remove(step)
        if term.offset:
            return root._replace(targets=tuple(target + term.offset for target in root.targets if target))
        return root

    def _root(self, function: int, term: Term) -> Stored:
        kind, _, detail, _ = term
        if isinstance(detail, Term):
            places = self._trace(function, detail)
            return _union([places._replace(targets=()), *(self.word(place) for place in places.targets if place)])
        assert isinstance(detail, int)
        if self._image.is_go:  # its arguments and results are elsewhere
            return _UNBOUNDED
        if kind == "result":
            if not self._image.is_code(detail):
                return _UNBOUNDED
            results = summary_of(self._functions, detail).results
            return _union(self._trace(detail, each) for number, each in results if number == self._functions.result)
        callers, through_pointer = callers_of(self._functions, function)
        calls = [(caller, call) for caller in callers for call in summary_of(self._functions, caller).calls]
        passed = [
            self._trace(caller, each)
            for caller, call in calls
            if call.callee.address == function
            for each in call.arguments[detail]
        ]
        is_exported = self._functions.references.is_exported(function)
        return _union([*passed, Stored((), not through_pointer and bool(passed or is_exported), given=is_exported)])
