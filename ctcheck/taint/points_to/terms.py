"""What a 64-bit word in a function may hold, in terms of what the function was given."""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple


class Term(NamedTuple):
    """`offset` from the root that `kind` and `detail` name, and by an unknown index further unless `exact`.

    | Kind | Root |
    |---|---|
    | `number` | 0 |
    | `address` | 0. `detail` is the address that the code took, or in an object the start of that section |
    | `page` | 0, in an address that still lacks its low bits |
    | `stack` | The stack pointer on entry |
    | `argument` | The argument with the number `detail` |
    | `load` | The word at the term `detail` |
    | `result`, `second` | The first and the second word that the function at `detail` returns |
    | `other` | Something else. It is not an address that is being followed |
    """

    kind: Literal["number", "address", "page", "stack", "argument", "load", "result", "second", "other"]
    offset: int = 0
    detail: "int | Term" = 0
    exact: bool = True

    def plus(self, distance: int) -> "Term":
        if self.kind == "other":
            return self
        if self.kind == "page":
            return Term("address", self.offset + distance, self.detail or self.offset + distance, self.exact)
        return self._replace(offset=self.offset + distance)

    def indexed(self) -> "Term":
        return OTHER if self.kind in ("number", "other") else self._replace(exact=False)

    @property
    def address(self) -> int:
        """The one address that it stands for, or 0."""
        return self.offset if self.kind == "address" and self.exact else 0

    @property
    def depth(self) -> int:
        return self.detail.depth + 1 if isinstance(self.detail, Term) else 0


Word = frozenset[Term]
OTHER = Term("other")
NULL = Term("number")
ANY: Word = frozenset((OTHER,))

_MOST_ADDRESSES = 64
_MOST_OTHERS = 8
_LONGEST_STEP = 64
_WHOLE_FRAME = -(1 << 32)


def bounded(word: Word, lost: set[Term]) -> Word:
    """Too many terms are given up, and added to `lost`."""
    if len(word) <= _MOST_OTHERS:
        return word
    kept = {term for term in word if term.kind == "address" and len(word) <= _MOST_ADDRESSES}
    if len(word) - len(kept) <= _MOST_OTHERS:
        return word
    lost.update(word - kept)
    return ANY | kept


def join(old: Word, new: Word, may_step: Callable[[int], bool], lost: set[Term]) -> Word:
    """It only grows, and not for ever: numbers but 0 merge, and offsets from one root become an index.

    `may_step` says whether a loop may be stepping on from an address.
    """
    terms = set(old)
    for term in sorted(new - old, key=lambda term: term.offset):
        alike = [known for known in terms if (known.kind, known.detail) == (term.kind, term.detail)]
        if term.kind == "number":
            term = OTHER if term.offset else term
        elif len(terms) > (_MOST_ADDRESSES if term.kind == "address" else _MOST_OTHERS):
            lost.add(term)
            term = OTHER
        elif term.kind == "address":
            steps = [
                known for known in alike if abs(known.offset - term.offset) <= _LONGEST_STEP and may_step(known.offset)
            ]
            if not term.exact and not all(known.exact for known in alike):
                continue
            term = term.indexed() if steps else term
        elif alike and term.kind != "page":
            lowest = min(known.offset for known in alike)
            is_below = term.kind == "stack" and term.offset < lowest
            term = term._replace(offset=min(_WHOLE_FRAME, lowest) if is_below else lowest).indexed()
        terms.add(term)
    return frozenset(terms)


def sums(first: Word, second: Word, subtract: bool, lost: set[Term]) -> Iterator[Term]:
    """Either side may be the pointer, and the other its index. An argument is no pointer unless one is passed."""
    for x, y in itertools.product(first, second):
        if y.kind == "number":
            yield x.plus(-y.offset if subtract else y.offset)
        elif subtract and x.address and y.address:
            lost.update([x, y] * (x.detail != y.detail))  # the distance between two variables leads to either
            yield OTHER
        elif subtract:
            lost.add(y)
            yield x.indexed()
        elif x.kind == "number":
            yield y.plus(x.offset)
        else:
            yield from [term.indexed() for term in (x, y) if term.kind != "other"] or [OTHER]


class Store(NamedTuple):
    """Where they are known, `reach` has the addresses that it can change, and `most` bounds the value as a number."""

    place: Term
    size: int
    value: Word
    reach: range | None = None
    most: int | None = None


class Call(NamedTuple):
    callee: Term
    arguments: tuple[Word, ...]


class Summary(NamedTuple):
    """All that a function can do with words, in no order. What is `lost` has gone where it cannot be followed."""

    stores: set[Store]
    calls: set[Call]
    results: set[Term]
    second_results: set[Term]
    lost: set[Term]
    exits: set[frozenset[int]]  # for each way out, the words that it has certainly written

    def handed_on(self) -> set[Term]:
        words = [*(store.value for store in self.stores), *(word for call in self.calls for word in call.arguments)]
        return self.lost.union(self.results, *words)
