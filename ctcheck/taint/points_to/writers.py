"""Finds every store that can reach one word of writable data, by following the addresses that can lead to it.

A pointer that code passes on or stores is valid, so an index from it stays in its variable. One that a function has
taken and indexed by itself is a stray: the 64 of `table[i - 64]` may be folded into it. A stray reaches all that its
index's bounds allow, or else all of the section that it belongs to. Where that is not known, it reaches any.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from ctcheck.code.addresses import LOWEST_ADDRESS
from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint import tuning
from ctcheck.taint.points_to import distances
from ctcheck.taint.points_to.callers import callers_of, may_pass_by_pointer
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.indices import largest
from ctcheck.taint.points_to.provenance import sections_meant
from ctcheck.taint.points_to.registers import outside_may_read
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.takers import may_reach
from ctcheck.taint.points_to.terms import ANY, ANY_ADDRESS, Call, Store, Term, Word
from ctcheck.taint.points_to.variables import named_variable, unnamed_variable

ANY_CODE, OUTSIDE_CODE = 0, -1  # in place of a callee. Outside code keeps to the usual convention
_PAGE = 1 << 12


class Pointer(NamedTuple):
    """An `exact` address, one `indexed` from that address, or a `stray` that may reach the watched word there.

    The address of a `symbol` is exact, and is not also the end of the variable before. A `page` still lacks its
    low bits, so only the binary's own code can do anything with it.
    """

    address: int
    kind: Literal["exact", "symbol", "page", "indexed", "stray"] = "exact"

    def may_be_in(self, variable: range) -> bool:
        if self.kind == "page":
            return variable.start - 2 * _PAGE < self.address < variable.stop + _PAGE
        return self.address in (variable[:-1] if self.kind == "symbol" else variable)


class Writers:
    """`stores` are pairs of a function and a value. `lost` says that there may be more.

    A word is watched if it is the one, or may hold the address of a watched one.
    """

    def __init__(
        self, functions: Functions, word: int, resolve: Callable[[int, Term], tuple[int, ...]], size: int = 0
    ) -> None:
        """`resolve` gives the functions that a call in a function may go to.

        With a `size`, the word is a number of that many bytes. `largest` then has a bound from each store, or None.
        """
        self._resolve = resolve
        self._functions, self._image, self._word = functions, functions.image, word
        self._size = functions.arch.word_bytes
        self._lengths = {word: size} if size else {}
        self.largest: set[int | None] = set()
        self.stores: set[tuple[int, Word]] = set()
        self.lost = self.exported = self.unnamed = self._is_hopeless = False
        self._watched: dict[int, range] = {}  # by word, the variable that holds it, with its end
        self._involved: set[int] = set()
        self._held: dict[object, set[Pointer]] = defaultdict(set)  # by word, argument or result
        self._changed = False
        self._involve(functions.accessors(word, with_loads=False))
        self._watch(word)
        self._settle()
        while not (self.lost or self._is_hopeless or functions.is_trusting or self._image.is_go):
            if not self._involve_takers():
                break
            self._settle()
        self.lost |= self._is_hopeless

    def _settle(self) -> None:
        while self._changed and not self.lost:
            self._changed = False
            self.lost |= len(self._involved) > tuning.MOST_WRITERS
            for function in sorted(self._involved):
                if not self.lost:
                    self._visit(function)

    def _involve_takers(self) -> bool:
        """In a linked file, any address that code takes may be a stray. These come last, since they are many."""
        for word, variable in self._watched.items():
            if self._functions.is_too_large(word):
                self.lost = True
            elif self._functions.references.is_linked(word):
                self._involve(may_reach(self._functions, word, variable))
        return self._changed

    def _watch(self, word: int) -> None:
        if word in self._watched or self.lost:
            return
        functions, section = self._functions, self._image.section_at(word)
        if section is None or section.is_thread_local or section.is_delimited:
            self.lost = True
            return
        if self._image.is_firmware:
            # Its start-up code fills all data by an index, and its code may build an address in any way. Even the
            # user's word is no help for an address so small that it passes for a number.
            self._involve(functions.all_beside(word) if functions.is_trusting else ())
            self._is_hopeless |= not functions.is_trusting or word < LOWEST_ADDRESS
        self._is_hopeless |= not functions.is_trusting and functions.references.may_be_hidden(word)
        named = named_variable(functions, word, self._lengths.get(word, self._size))
        # In a file that is too large, the search only finds targets to suggest, and `lost` is set at its end.
        is_plain = functions.is_trusting or (functions.is_too_large(word) and not self._image.is_go)
        variable = named or (range(word, word) if is_plain else unnamed_variable(functions, section, word))
        variable = range(variable.start, variable.stop + 1)  # a pointer just past its end leads back into it
        users = functions.users(variable, word)
        if not functions.references.is_linked(word):
            users = users | functions.referrers(word)
        if not functions.is_trusting:
            references = functions.references
            self._is_hopeless |= references.is_held_in_part(word) or references.is_held_unaligned(variable, word)
            self._is_hopeless |= distances.lead_to_variable(functions, variable, word)
        self._watched[word] = variable
        self.unnamed |= named is None
        self.exported |= functions.references.is_exported(word)
        self._changed = True
        self._involve(users)
        for content, address in functions.references.holders(variable, word):
            if self._image.role_at(address) != "addresses":
                self._keep(address, [Pointer(content)])

    def _involve(self, functions: Iterable[int]) -> None:
        self._changed |= not self._involved.issuperset(functions)
        self._involved.update(functions)

    def _in_watched(self, pointers: Iterable[Pointer]) -> list[Pointer]:
        return [pointer for pointer in pointers if any(map(pointer.may_be_in, self._watched.values()))]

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
            kind, offset, detail, _ = term
            roots: Iterable[Pointer] = ()
            if kind == "address":
                is_symbol = offset == detail and self._functions.references.is_linked(offset) and not self._image.is_go
                exact = Pointer(offset, "symbol" if is_symbol else "exact")
                yield from [exact] if term.exact else self._strays(function, term)
            elif kind == "page":
                yield from [Pointer(offset, "page")] if term.exact else self._strays(function, term.plus(0))
            elif kind == "argument":
                roots = self._held.get((kind, function, detail), ())
            elif kind == "result":
                roots = self._held.get((kind, (detail, self._functions.result)), ())
            elif kind == "left":
                roots = self._held.get(("result", detail), ())
            elif isinstance(detail, Term) and (holders := [word for word in self._watched if word in self._held]):
                places = list(self._pointers(function, [detail]))
                words = [word for word in holders if any(self._may_reach(each, self._size, word) for each in places)]
                roots = [pointer for word in words for pointer in self._held[word]]
            for root in list(roots):
                if root.kind in ("indexed", "stray") or (term.exact and not offset):
                    yield root
                elif root.kind == "page" and not term.exact:
                    yield from (Pointer(word, "stray") for word, each in self._watched.items() if root.may_be_in(each))
                else:
                    yield Pointer(root.address + offset) if term.exact else Pointer(root.address, "indexed")

    def _strays(self, function: int, term: Term) -> Iterator[Pointer]:
        watched = self._watched.items()
        return (Pointer(word, "stray") for word, variable in watched if self._may_stray(function, term, variable))

    def _may_stray(self, function: int, term: Term, variable: range) -> bool:
        section, origin = self._image.section_at(variable.start), term.detail
        assert section and isinstance(origin, int)
        if not term.is_unbounded:
            return term.offset < variable.stop and variable.start < term.offset + term.span + self._size
        if self._image.is_go or self._functions.is_trusting:
            return term.offset in variable or origin in variable
        if term.offset in variable[:-1]:  # it may have been counted from an address in another section
            return True
        if not self._functions.references.is_linked(section.start):
            return origin == section.group or term == ANY_ADDRESS
        if not self._image.is_code(origin):  # a symbol's own address, or else one of which nothing is known
            return not origin or origin in variable
        if (function, origin) not in self._functions.meant:
            self._functions.meant[function, origin] = sections_meant(self._functions, function, origin)
        meant = self._functions.meant[function, origin]
        return meant is None or section in meant

    def _may_reach(self, place: Pointer, size: int, word: int) -> bool:
        if place.kind in ("exact", "symbol", "page"):
            return word - size < place.address < word + self._lengths.get(word, self._size)
        return place.address in self._watched[word]

    def _lose(self, pointers: Iterable[Pointer]) -> None:
        self.lost |= not self._functions.is_trusting and bool(self._in_watched(pointers))

    def _visit(self, function: int) -> None:
        summary = summary_of(self._functions, function)
        self._lose(self._pointers(function, summary.lost))
        for store in summary.stores:
            self._store(function, store)
        for call in summary.calls:
            self._call(function, call)
        for number, term in summary.results:
            if returned := self._in_watched(self._pointers(function, [term])):
                self._return(function, number, returned)

    def _return(self, function: int, number: int, pointers: list[Pointer]) -> None:
        functions, convention = self._functions, self._functions.arch.convention
        callers, through_pointer = callers_of(functions, function)
        self._hold(("result", (function, number)), pointers)
        self._involve(callers)
        whole = [pointer for pointer in pointers if pointer.kind != "page"]
        is_result = functions.registers[number] in (convention.result, *convention.further_results)
        is_given_out = bool(whole) and is_result and functions.references.is_exported(function)  # it may come back
        if through_pointer or (is_given_out and not all(map(self._is_next_variable, whole))):
            self._lose(whole)
        self.exported |= is_given_out

    def _is_next_variable(self, pointer: Pointer) -> bool:
        """Whether it starts another variable. Outside code would have to step back from it to a watched one."""
        symbol = self._image.symbol_at(pointer.address)
        is_start = pointer.kind == "exact" and symbol is not None and symbol.address == pointer.address
        return is_start and all(pointer.address not in variable[:-1] for variable in self._watched.values())

    def _store(self, function: int, store: Store) -> None:
        places, pointers = list(self._pointers(function, [store.place])), list(self._pointers(function, store.value))
        for place in places:
            if self._may_reach(place, store.size, self._word) and not self._is_clear_of_word(store):
                is_exact = place.kind in ("exact", "symbol", "page")
                is_number = is_exact and (place.address, store.size) == (self._word, self._lengths.get(self._word))
                self.largest.add(largest(store.value, 8 * store.size) if is_number else None)
                is_whole = store.size == self._size and (place.address == self._word or not is_exact)
                self.stores.add((function, store.value if is_whole else ANY))
        if store.place.kind == "address" and store.place.exact and store.size == self._size:
            self._keep(store.place.offset, pointers)
        else:
            self._lose(pointers)

    def _is_clear_of_word(self, store: Store) -> bool:
        place = store.place
        is_bounded = place.kind == "address" and not place.is_unbounded
        return is_bounded and not place.offset - self._size < self._word < place.offset + place.span + store.size

    def _call(self, function: int, call: Call) -> None:
        functions = self._functions
        for number, argument in enumerate(call.arguments):
            if not (pointers := self._in_watched(self._pointers(function, argument))):
                continue
            is_unusual = len(functions.arguments) <= number < len(functions.registers)
            if is_unusual and not call.callee.address and not may_pass_by_pointer(functions, function, number):
                continue
            for callee in self._resolve(function, call.callee):
                self._pass(callee, number, pointers)

    def _pass(self, callee: int, number: int, pointers: list[Pointer]) -> None:
        functions, imported = self._functions, self._image.import_at(callee)
        if (section := self._image.section_at(callee)) and section.executable:
            self._hold(("argument", callee, functions.argument(number).detail), pointers)
            self._involve([callee])
            return
        known = FUNCTIONS.get(imported.name) if imported else None
        if (imported or callee == OUTSIDE_CODE) and not outside_may_read(functions, known, number):
            return
        pointers = [pointer for pointer in pointers if pointer.kind != "page"]
        if not known or known.keeps or known.effect == "print":  # what is printed may be read back
            self._lose(pointers)
        elif any(each.address in self._watched[self._word] for each in pointers):
            self.largest.add(None)  # it stores no pointer, but may store a number
