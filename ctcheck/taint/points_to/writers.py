"""Finds every store that can reach one word of writable data, by following the addresses that can lead to it.

A pointer that code passes on or stores is valid, so an index from it stays in its variable. One that a function has
taken and indexed by itself is a stray: the 64 of `table[i - 64]` may be folded into it, and it may lie anywhere.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint import tuning
from ctcheck.taint.points_to.callers import callers_of
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.terms import ANY, Call, Store, Term, Word

_NEAR = 1 << 12  # bytes around a word, where a file is too large to read whole
_BEFORE_SECTION = 1 << 9


class Pointer(NamedTuple):
    """An `exact` address, one `indexed` from that address, or a `stray` that may reach the watched word there."""

    address: int
    kind: Literal["exact", "indexed", "stray"] = "exact"


class _Watched(NamedTuple):
    """`variable` holds the word, with its end. Code may reach it from an address in `room`, or else from any."""

    variable: range
    room: range | None


class Writers:
    """`stores` are pairs of a function and a value. `lost` says that there may be more.

    A word is watched if it is the one, or may hold the address of a watched one.
    """

    def __init__(
        self, functions: Functions, word: int, resolve: Callable[[int, Term], tuple[int, ...]], size: int = 0
    ) -> None:
        """`resolve` gives the functions that a call in a function may go to, with 0 for any other.

        With a `size`, the word is a number of that many bytes. `largest` then has a bound from each store, or None.
        """
        self._resolve = resolve
        self._functions, self._image, self._word = functions, functions.image, word
        self._size = functions.arch.word_bytes
        self._lengths = {word: size} if size else {}
        self.largest: set[int | None] = set()
        self.stores: set[tuple[int, Word]] = set()
        self.lost = self.exported = self.unnamed = self.is_local = False
        self._watched: dict[int, _Watched] = {}
        self._involved: set[int] = set()
        self._held: dict[object, set[Pointer]] = defaultdict(set)  # by word, argument or result
        self._changed = False
        self._involve(functions.accessors(word, with_loads=False))
        self._watch(word)
        while self._changed and not self.lost:
            self._changed = False
            for function in sorted(self._involved):
                self.lost |= len(self._involved) > tuning.MOST_WRITERS
                if not self.lost:
                    self._visit(function)

    def _watch(self, word: int) -> None:
        if word in self._watched or self.lost:
            return
        functions, section, symbol = self._functions, self._image.section_at(word), self._image.symbol_at(word)
        if section is None or section.group == self._image.thread_pointer or section.is_delimited:
            self.lost = True
            return
        is_named = symbol is not None and symbol.address + symbol.size >= word + self._lengths.get(word, self._size)
        variable = range(section.start, section.end + 1)
        if symbol and is_named:  # a pointer just past the end of a variable leads back into it
            variable = range(symbol.address, symbol.address + symbol.size + 1)
        room: range | None = range(section.group, section.group + 1)
        if not functions.references.is_linked(word):
            users = functions.referrers(word) | functions.users(variable, word)
        elif (everyone := functions.all_beside(word)) is not None:
            users, room = everyone, None
        else:
            near = variable if is_named else range(word, word + self._size)
            first = section.start - (_BEFORE_SECTION if len(near) > self._size else 0)
            room = range(max(near.start - _NEAR, first), min(near.stop + _NEAR, section.end + 1))
            users = functions.users(room, word)
            variable = variable if is_named else self._likely_variable(word, room, users)
            self.is_local |= not (is_named and self._image.is_go)  # Go checks each index before it adds it
        self._watched[word] = _Watched(variable, room)
        self.unnamed |= not is_named
        self.exported |= functions.references.is_exported(word)
        self._changed = True
        self._involve(users)
        for content, address in functions.references.holders(variable, word):
            if self._image.role_at(address) != "addresses":
                self._keep(address, [Pointer(content)])

    def _likely_variable(self, word: int, room: range, users: set[int]) -> range:
        """From the nearest address at or before the word that the binary stores or passes on.

        A pointer to an imported function stands alone: it is the usual way to keep a memset from being optimised away.
        """
        section = self._image.section_at(word)
        if section is None or self._image.import_at(int.from_bytes(section.read(word, self._size), "little")):
            return range(word, word + self._size)
        handed_on = (term for user in users for term in summary_of(self._functions, user).handed_on())
        taken = [holder.content for holder in self._functions.references.holders(room, word)]
        taken += [term.offset for term in handed_on if term.kind == "address" and term.exact]
        first = max(room.start, section.start)
        return range(max((address for address in taken if first <= address <= word), default=first), word + self._size)

    def _involve(self, functions: Iterable[int]) -> None:
        self._changed |= not self._involved.issuperset(functions)
        self._involved.update(functions)

    def _in_watched(self, pointers: Iterable[Pointer]) -> list[Pointer]:
        return [
            pointer for pointer in pointers if any(pointer.address in each.variable for each in self._watched.values())
        ]

    def _hold(self, holder: object, pointers: list[Pointer]) -> None:
        held = self._held[holder]
        self._changed |= not held.issuperset(pointers)
        held.update(pointers)
        self.lost |= len(held) > tuning.MOST_POINTERS

    def _keep(self, word: int, pointers: Iterable[Pointer]) -> None:
        if watched := self._in_watched(pointers):
            if word not in self._held:
                self._involve(self._functions.accessors(word, with_loads=True))
            self._hold(word, watched)
            self._watch(word)

    def _pointers(self, function: int, terms: Iterable[Term]) -> Iterator[Pointer]:
        """The addresses that the terms stand for, of those that are being followed."""
        for term in terms:
            kind, offset, detail, exact = term
            roots: Iterable[Pointer] = ()
            if kind == "address":
                yield from [Pointer(offset)] if exact else self._strays(term)
            elif kind in ("argument", "result", "second"):
                roots = self._held.get((kind, function if kind == "argument" else 0, detail), ())
            elif isinstance(detail, Term):
                places = list(self._pointers(function, [detail]))
                words = [
                    word for word in self._watched if any(self._may_reach(place, self._size, word) for place in places)
                ]
                roots = [pointer for word in words for pointer in self._held.get(word, ())]
            for root in list(roots):
                if root.kind != "exact":
                    yield root
                else:
                    yield Pointer(root.address + offset) if exact else Pointer(root.address, "indexed")

    def _strays(self, term: Term) -> Iterator[Pointer]:
        for word, (variable, room) in self._watched.items():
            places = (term.offset, term.detail) if room is None or len(room) > 1 else (term.detail,)
            if self._image.is_go:
                room = variable
            if room is None or any(place in room for place in places if isinstance(place, int)):
                yield Pointer(word, "stray")

    def _may_reach(self, place: Pointer, size: int, word: int) -> bool:
        if place.kind == "exact":
            return word - size < place.address < word + self._lengths.get(word, self._size)
        return place.address in self._watched[word].variable

    def _lose(self, pointers: Iterable[Pointer]) -> None:
        self.lost |= bool(self._in_watched(pointers))

    def _visit(self, function: int) -> None:
        summary = summary_of(self._functions, function)
        self._lose(self._pointers(function, summary.lost))
        for store in summary.stores:
            self._store(function, store)
        for call in summary.calls:
            self._call(function, call)
        for kind, terms in (("result", summary.results), ("second", summary.second_results)):
            if returned := self._in_watched(self._pointers(function, terms)):
                callers, through_pointer = callers_of(self._functions, function)
                self._hold((kind, 0, function), returned)
                self._involve(callers)
                is_exported = self._functions.references.is_exported(function)  # then it may come back
                is_beside = all(map(self._is_next_variable, returned))
                self.lost |= through_pointer or (is_exported and not is_beside)
                self.exported |= is_exported

    def _is_next_variable(self, pointer: Pointer) -> bool:
        """Whether it starts another variable. Outside code would have to step back from it to a watched one."""
        symbol = self._image.symbol_at(pointer.address)
        is_start = pointer.kind == "exact" and symbol is not None and symbol.address == pointer.address
        return is_start and all(pointer.address not in each.variable[:-1] for each in self._watched.values())

    def _store(self, function: int, store: Store) -> None:
        places, pointers = list(self._pointers(function, [store.place])), list(self._pointers(function, store.value))
        for place in places:
            if self._may_reach(place, store.size, self._word) and self._is_within_reach(store):
                is_number = place == Pointer(self._word) and store.size == self._lengths.get(self._word)
                self.largest.add(store.most if is_number else None)
                is_whole = store.size == self._size and (place.address == self._word or place.kind != "exact")
                self.stores.add((function, store.value if is_whole else ANY))
        if store.place.kind == "address" and store.place.exact and store.size == self._size:
            self._keep(store.place.offset, pointers)
        else:
            self._lose(pointers)

    def _is_within_reach(self, store: Store) -> bool:
        return store.reach is None or self._word - len(store.reach) < store.reach.start < self._word + self._size

    def _call(self, function: int, call: Call) -> None:
        room = self._watched[self._word].room if self.unnamed else None
        for number, argument in enumerate(call.arguments):
            pointers = list(self._pointers(function, argument))
            # A pointer to an earlier field may lead to the word by a fixed offset, whatever was taken for its start.
            near = [pointer for pointer in pointers if room and pointer.address in room]
            if watched := self._in_watched(pointers):
                for callee in self._resolve(function, call.callee):
                    self._pass(callee, number, watched + near)
            elif near:
                self._pass(call.callee.address, number, near)

    def _pass(self, callee: int, number: int, pointers: list[Pointer]) -> None:
        imported, section = self._image.import_at(callee), self._image.section_at(callee)
        if section and section.executable:
            self._hold(("argument", callee, number), pointers)
            self._involve([callee])
        elif not imported or imported.name not in FUNCTIONS or FUNCTIONS[imported.name].keeps:
            self._lose(pointers)
        elif any(each.address in self._watched[self._word].variable for each in pointers):
            self.largest.add(None)  # it stores no pointer, but may store a number
