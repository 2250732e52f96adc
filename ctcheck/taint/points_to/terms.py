"""What a 64-bit word in a function may hold, in terms of what the function was given."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

_ANYWHERE = 1 << 64


class Term(NamedTuple):
    """From `offset` to `offset + span` past the root that `kind` and `detail` name, or anywhere if it `is_unbounded`.

    | Kind | Root |
    |---|---|
    | `number` | 0 |
    | `index` | 0, in the low `detail` bits |
    | `address` | 0. `detail` is an address in the section that is meant, or else that of the instruction that took it |
    | `page` | 0, in an address that still lacks its low bits |
    | `stack` | The stack pointer on entry |
    | `argument` | What the register with the number `detail` held on entry, or else any argument on the stack |
    | `load` | The word at the term `detail` |
    | `result` | What the function at `detail` returns |
    | `left` | What a function leaves in another register. `detail` is its address and that register's number |
    | `distance` | A number that was read through an address with this `detail`, and may be counted from it |
    | `other` | Something else. It is not an address that is being followed |
    """

    kind: Literal[
        "number", "index", "address", "page", "stack", "argument", "load", "result", "left", "distance", "other"
    ]
    offset: int = 0
    detail: "int | Term | tuple[int, int]" = 0
    span: int = 0

    @property
    def exact(self) -> bool:
        return not self.span

    @property
    def is_unbounded(self) -> bool:
        return self.span >= _ANYWHERE

    def plus(self, distance: int) -> "Term":
        if self.kind in ("index", "other"):
            return OTHER
        if self.kind == "distance":
            return self
        if self.kind == "page":
            return Term("address", self.offset + distance, self.detail or self.offset + distance, self.span)
        return self._replace(offset=self.offset + distance)

    def indexed(self) -> "Term":
        return OTHER if self.kind in NO_POINTERS else self._replace(span=_ANYWHERE)

    @property
    def address(self) -> int:
        """The one address that it stands for, or 0."""
        return self.offset if self.kind == "address" and self.exact else 0

    @property
    def root(self) -> "Term":
        """What it is counted from, or loaded through."""
        return self.detail.root if isinstance(self.detail, Term) else Term(self.kind, 0, self.detail)

    @property
    def depth(self) -> int:
        return self.detail.depth + 1 if isinstance(self.detail, Term) else 0


Word = frozenset[Term]
OTHER = Term("other")
NULL = Term("number")
ANY: Word = frozenset((OTHER,))
NO_POINTERS = ("number", "index", "distance", "other")
ANY_ADDRESS = Term("address", span=_ANYWHERE)
ON_STACK = Term("argument", 0, -1)  # `Call.arguments` ends with it
_WORD_BITS = 64

_MOST_ADDRESSES = 64
_MOST_OTHERS = 8
_MOST_ALIKE = 4
_LONGEST_STEP = 64
_WHOLE_FRAME = -(1 << 32)


def strays(terms: Iterable[Term]) -> Iterator[Term]:
    """What the terms may become in a function that goes on with them unseen: it may add anything."""
    return (term.plus(0).indexed() for term in terms if term.kind not in NO_POINTERS)


def bounded(word: Word, lost: set[Term]) -> Word:
    """Too many terms are given up, and added to `lost`."""
    if len(word) <= _MOST_OTHERS:
        return word
    kept = {term for term in word if term.kind == "address" and len(word) <= _MOST_ADDRESSES}
    if len(word) - len(kept) <= _MOST_OTHERS:
        return word
    lost.update(strays(word - kept))
    return ANY | kept


def join(old: Word, new: Word, may_step: Callable[[int], bool], lost: set[Term]) -> Word:
    """It only grows, and not for ever: numbers but 0 merge, and offsets from one root become an index.

    `may_step` says whether a loop may be stepping on from an address.
    """
    terms = set(old)
    for term in sorted(new - old, key=lambda term: term.offset):
        alike = [known for known in terms if (known.kind, known.detail) == (term.kind, term.detail)]
        if term.kind in ("number", "index"):
            term = term if term == NULL else OTHER
        elif len(terms) > (_MOST_ADDRESSES if term.kind == "address" else _MOST_OTHERS):
            lost.update(strays([term]))
            term = OTHER
        elif term.kind == "address":
            if not term.exact and any(known.is_unbounded for known in alike):
                continue
            near = [known for known in alike if abs(known.offset - term.offset) <= _LONGEST_STEP]
            steps = alike if len(alike) >= _MOST_ALIKE else near
            term = term.indexed() if any(may_step(known.offset) for known in steps) else term
        elif alike and term.kind not in ("page", "distance"):
            lowest = min(known.offset for known in alike)
            is_below = term.kind == "stack" and term.offset < lowest
            term = term._replace(offset=min(_WHOLE_FRAME, lowest) if is_below else lowest).indexed()
        terms.add(term)
    return frozenset(terms)


def sums(first: Word, second: Word, subtract: bool, lost: set[Term]) -> Iterator[Term]:
    """Either side may be the pointer, and the other its index. An argument is no pointer unless one is passed."""
    for x, y in itertools.product(first, second):
        if _is_read_through(x, y) or _is_read_through(y, x):  # a table of distances may lead to any section
            yield ANY_ADDRESS
        if y.kind == "number":
            yield x.plus(-y.offset if subtract else y.offset)
        elif subtract and x.address and y.address:
            is_one_variable = x.detail == y.detail or x.offset == y.offset
            lost.update([x, y] * (not is_one_variable))  # the distance between two variables leads to either
            yield OTHER
        elif subtract:
            lost.update([y] * (y.kind != "index"))
            yield x.indexed()
        elif x.kind == "number":
            yield y.plus(x.offset)
        elif {x.kind, y.kind} == {"address", "index"}:
            address, index = sorted((x, y))
            total = address._replace(offset=address.offset + index.offset, span=address.span + index.span)
            yield total if index.detail == _WORD_BITS and not address.is_unbounded else address.indexed()
        else:
            yield from [term.indexed() for term in (x, y) if term.kind not in NO_POINTERS] or [OTHER]


def _is_read_through(word: Term, address: Term) -> bool:
    if address.kind != "address":
        return False
    if isinstance(word.detail, Term):
        return word.detail.kind == "address" and word.detail.detail == address.detail
    return word.kind == "distance" and word.detail == address.detail


class Store(NamedTuple):
    place: Term
    size: int
    value: Word


class Call(NamedTuple):
    """No convention is assumed, so every register is an argument, and so is the caller's frame."""

    callee: Term
    arguments: tuple[Word, ...]


class Summary(NamedTuple):
    """All that a function can do with words, in no order. What is `lost` has gone where it cannot be followed."""

    stores: set[Store]
    loads: set[Term]
    calls: set[Call]
    results: set[tuple[int, Term]]  # what it leaves in the register with each number
    lost: set[Term]
    exits: set[frozenset[int]]  # for each way out, the words that it has certainly written
    resumed: set[int]  # the instructions that unwinding, or a jump that is not understood, may lead to

    @property
    def loses_frame(self) -> bool:
        return any(term.kind == "stack" for term in self.lost)

    def left_behind(self) -> set[Term]:
        return self.lost.union((term for _, term in self.results), *(store.value for store in self.stores))

    def handed_on(self) -> set[Term]:
        return self.left_behind().union(*(word for call in self.calls for word in call.arguments))

    def used(self) -> set[Term]:
        """In any way but as an argument."""
        places = (store.place for store in self.stores)
        return self.left_behind().union(self.loads, places, (call.callee for call in self.calls))
