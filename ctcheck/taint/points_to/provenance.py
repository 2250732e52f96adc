"""Which section an address in a linked file belongs to.

A compiler may fold the 5000 of `table[i - 5000]` into the address that it takes, which can then lie in any section or
in none. No relocation is left to say which was meant. But one instruction always means one section, and each access
through its result is inside that. So an access with known bounds shows the section, if the function cannot index
the address without making one. That is so in a loop whose first round has a known index.
"""

from ctcheck.binary.image import Section
from ctcheck.isa.ir import Decoded, Meaning, Op
from ctcheck.taint.points_to.callers import may_use
from ctcheck.taint.points_to.effects import State
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import Summariser, summary_of
from ctcheck.taint.points_to.terms import Term, Word

_LOADED = "indexed load"  # in a state, where one has been made from


def sections_meant(functions: Functions, function: int, site: int) -> set[Section] | None:
    """Those that the function can reach by an index from the address that it takes at `site`. None if any."""
    search = _UntilAccess(functions, function, site)
    summary = search.run()
    if any(
        map(search.is_stray, summary.left_behind().union(search.unexplained, (each.place for each in summary.stores)))
    ):
        return None
    for call in summary.calls:
        passed = (number for number, word in enumerate(call.arguments) if any(map(search.is_stray, word)))
        if any(may_use(functions, function, call, number) for number in passed):
            return None
    sections = functions.image.sections_beside(function)
    return {each for each in sections for valid in search.valid if valid.start < each.end and each.start < valid.stop}


class _UntilAccess(Summariser):
    """It follows each path only until that has shown where a `valid` address lies."""

    def __init__(self, functions: Functions, function: int, site: int) -> None:
        whole = summary_of(functions, function)
        super().__init__(functions, function, is_private=not whole.loses_frame)
        self.valid: set[range] = set()
        self.unexplained: set[Term] = set()  # indexed loads that such an access need not follow
        self._site, self._has_shown = site, False
        for address in sorted(whole.resumed):
            self._include(address)
            self.summary.resumed.add(address)

    def is_from_site(self, term: Term) -> bool:
        return term.kind == "address" and term.detail == self._site

    def is_stray(self, term: Term) -> bool:
        return term.is_unbounded and self.is_from_site(term)

    def _is_unreached(self, instruction: Decoded) -> bool:
        return False

    def _show(self, word: Word, margin: int = 0) -> None:
        """The word holds a valid pointer, which may be `margin` past its variable."""
        if self._is_bounded(word):
            self.valid.update(_extent(term, margin) for term in word)
            self._has_shown = True

    def _is_bounded(self, word: Word) -> bool:
        return all(self.is_from_site(term) and not term.is_unbounded for term in word)

    def _disturb_frame(self, state: State) -> None:
        """A slot that other code can change is a variable, and holds a valid pointer. Any other keeps its value."""
        slots: State = {
            key: lanes for key, lanes in state.items() if isinstance(key, int) and self._is_bounded(lanes[0])
        }
        self.valid.update(_extent(term, margin=1) for lanes in slots.values() for term in lanes[0])
        super()._disturb_frame(state)
        state |= slots

    def _walk(self, address: int, state: State) -> None:
        self._has_shown = False
        super()._walk(address, state)

    def _apply(self, op: Op, instruction: Decoded, state: State) -> None:
        if op.kind in ("load", "store") and self._entry is None:
            self._show(self._word(state, op.args[0]))
        places = self._word(state, op.args[0]) if op.kind in ("load", "load_masked") else ()
        if strays := frozenset(filter(self.is_stray, places)):
            state[_LOADED] = (strays,)
        super()._apply(op, instruction, state)

    def _leave(self, instruction: Decoded, meaning: Meaning, state: State) -> bool:
        if meaning.flow == "call" and isinstance(meaning.target, int) and not self._functions.fragment(meaning.target):
            for number, argument in enumerate(self._arguments(state)[: len(self._functions.arguments)]):
                if self._is_bounded(argument) and _takes_pointer(self._functions, meaning.target, number):
                    self._show(argument, margin=1)
        ahead = range(instruction.address + 1, self._extent.stop if instruction.address in self._extent else 0)
        is_ahead = isinstance(meaning.target, int) and meaning.target in ahead
        goes_straight_on = meaning.flow == "next" or (meaning.flow == "jump" and is_ahead)
        if not (self._has_shown or goes_straight_on):
            self.unexplained.update(self._word(state, _LOADED))
        return not self._has_shown and super()._leave(instruction, meaning, state)


def _extent(term: Term, margin: int) -> range:
    return range(term.offset - margin, term.offset + term.span + 1)


def _takes_pointer(functions: Functions, function: int, number: int, depth: int = 2) -> bool:
    """Whether the function reads through an argument, which is then no leftover in that register."""

    def is_argument(term: Term) -> bool:
        return term.kind == "argument" and term.detail == number and term.exact

    if not functions.has_code(function) or not depth:
        return False
    summary = summary_of(functions, function)
    return any(map(is_argument, summary.loads)) or any(
        _takes_pointer(functions, call.callee.address, other, depth - 1)
        for call in summary.calls
        for other, word in enumerate(call.arguments)
        if any(map(is_argument, word))
    )
