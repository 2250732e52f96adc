"""What each instruction does to the words that a function holds, and what it adds to the summary.

An operation that does not hand a term on to its result must lose it, unless it keeps too few of its bits.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Literal

from ctcheck.isa.ir import Decoded, Meaning, Op, Operand
from ctcheck.isa.operations import OPERATIONS, evaluate, mask, signed
from ctcheck.taint import tuning
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.indices import NARROWING, index_from
from ctcheck.taint.points_to.registers import saved
from ctcheck.taint.points_to.terms import (
    ANY,
    NO_POINTERS,
    NULL,
    ON_STACK,
    OTHER,
    Store,
    Summary,
    Term,
    Word,
    bounded,
    strays,
    sums,
)

Lanes = tuple[Word, ...]
# By register or by offset in the frame. What is missing holds `ANY`. A mark holds `ALWAYS` if it is true on every
# path: an address says that its word is written, and `PRIVATE` that no other code knows an address in the frame.
State = dict[str | int | Term, Lanes]

ALWAYS: Lanes = (frozenset((NULL,)),)
PRIVATE = "private frame"
_MOVES = ("copy", "extract", "insert", "shuffle")
_KEEP_NO_BITS = ("equal", "less", "less_signed", "carry", "borrow", "add_overflow", "sub_overflow", "count_ones")
_LARGEST_ALIGNMENT = 1 << 7
_LEAST_ADDRESS = 1 << 16
_FARTHEST_BASE = 1 << 20  # from a program with fixed addresses, of a constant that is moved into a register
_MAY_BE_LOCAL = ("load", "result", "left", "other")  # a pointer that may have come from the frame
_TAG = 0x9E3779B97F4A7C15  # its multiples mark the lanes that a move takes


def _number(lanes: Lanes, also: str) -> int | None:
    term, *others = lanes[0]
    return term.offset if term.kind in ("number", also) and term.exact and not others and len(lanes) == 1 else None


def expose(state: State, terms: Iterable[Term]) -> None:
    if any(term.kind == "stack" for term in terms):
        state[PRIVATE] = (ANY,)


def is_exposed(state: State) -> bool:
    return state.get(PRIVATE) != ALWAYS


class NoSummaryError(Exception):
    """A function has bytes that cannot be decoded, or its summary did not settle within the budget."""


class Effects:
    def __init__(self, functions: Functions, extent: range) -> None:
        self._functions, self._image, self._arch, self._extent = functions, functions.image, functions.arch, extent
        self._bytes, self._bits = self._arch.word_bytes, 8 * self._arch.word_bytes
        self.summary = Summary._make(set() for _ in Summary._fields)
        self._steps = 0
        self._labels: set[int] = set()  # the addresses inside the function that it takes
        ops = [op for each in functions.code_of(extent.start) for op in functions.lifted(each)[1]]
        kept = saved(ops).intersection(self._arch.convention.callee_saved)
        self._saves = {Term("argument", 0, number) for number, name in enumerate(functions.registers) if name in kept}
        self._table: tuple[Decoded, State, Term, int] | None = None  # the last indexed load of constants
        self._entry: Word | None = None  # what that load is made to give
        self._here = extent.start
        self._is_relocated = False  # the instruction there holds a part of an address

    def _lose(self, *words: Iterable[Term]) -> None:
        """The function itself goes on with these, in a way that is not followed."""
        self.summary.lost.update(strays(itertools.chain(*words)))

    def _in_frame(self, state: State, lowest: float = -math.inf) -> Word:
        """What its slots hold from an offset upwards, but for the registers that it saves for its caller."""
        slots = (lanes[0] for key, lanes in state.items() if isinstance(key, int) and key >= lowest)
        return ANY.union(*slots) - self._saves

    def _lose_frame(self, state: State) -> None:
        """Any slot may have been read: a pointer does not say where its variable begins or ends."""
        self.summary.lost.update(self._in_frame(state), [ON_STACK])

    def _disturb_frame(self, state: State) -> None:
        """Any may have been written too."""
        self._lose_frame(state)
        for offset in [key for key in state if isinstance(key, int)]:
            state[offset] = (state[offset][0] | ANY,)

    def _step(self, instruction: Decoded, state: State) -> Meaning:
        self._steps += 1
        if self._steps > tuning.MOST_SUMMARY_STEPS:
            raise NoSummaryError
        self._here = instruction.address
        meaning, ops, self._is_relocated = self._functions.lifted(instruction)
        for op in ops:
            self._apply(op, instruction, state)
        return meaning

    def _address(self, kind: Literal["address", "page"], address: int, group: int) -> Word:
        """An object's relocation names the section. In a linked file, it takes `provenance` to tell."""
        if kind == "address" and self._extent.start < address < self._extent.stop:
            self._labels.add(address)
        if self._image.is_go:  # it checks each index before it adds it, and so folds none
            return frozenset((Term(kind, address, address if kind == "address" else 0),))
        return frozenset((Term(kind, address, self._here if self._functions.references.is_linked(group) else group),))

    def _literal(self, value: int) -> Word:
        """An address with an index's constant folded in may lie outside its section."""
        section = self._image.section_near(value) if self._is_relocated and value >= _LEAST_ADDRESS else None
        if section:
            return self._address("address", value, section.group)
        if value >= _LEAST_ADDRESS and self._is_near(value):
            return frozenset((Term("address", value, value * self._image.is_go),))
        return frozenset((Term("number", signed(value, self._bits)),))

    def _constant_at(self, place: int, size: int) -> Word:
        section = self._image.section_at(place)
        value = int.from_bytes(section.read(place, size) if section else b"", "little")
        patch = next((each for each in section.patches(place, place + 1) if each.is_address), None) if section else None
        if patch is None or patch.start != place:
            return self._literal(value)
        [term] = self._address("address", value, patch.group)
        if self._functions.references.is_linked(patch.group) and not self._image.is_go:
            # One load may give addresses in several sections. Nothing is folded into a symbol's own entry.
            term = term._replace(detail=value if self._image.role_at(place) == "addresses" else 0)
        return frozenset((term,))

    def _lanes(self, state: State, operand: Operand, width: int = 0) -> Lanes:
        if isinstance(operand, str):
            return state.get(operand, (ANY,))
        return tuple(
            self._literal(operand >> at & mask(self._bits))
            for at in range(0, max(width, operand.bit_length(), 1), self._bits)
        )

    def _word(self, state: State, operand: Operand) -> Word:
        return self._lanes(state, operand)[0]

    def _apply(self, op: Op, instruction: Decoded, state: State) -> None:
        kind, width, out, args, _ = op
        if kind == "address":
            is_partial = self._functions.references.machine.is_partial_address(instruction)
            state[out] = (self._address("page" if is_partial else "address", int(args[0]), int(args[1])),)
        elif kind in ("load", "load_masked"):
            places = self._word(state, args[0])
            if self._entry is not None:  # of a jump table, whose index is no pointer
                places = frozenset(place for place in places if place.kind == "address")
            lanes = (
                frozenset().union(*(self._load(instruction, state, place.plus(at // 8), width) for place in places))
                for at in range(0, width, self._bits)
            )
            state[out] = tuple(lanes)
            if self._entry is None and sum(place.kind == "address" for place in places) > 1:
                self._table = None  # it may be one of several
            if state[out] == (ANY,) and (index := index_from(op, [ANY], self._bits)):
                state[out] = (index,)
        elif kind in ("store", "store_masked"):
            values = (*self._lanes(state, args[1], width), *[ANY] * (width // self._bits))
            places = self._word(state, args[0])
            for place, at in itertools.product(places, range(0, width, self._bits)):
                certain = len(places) == 1 and kind == "store"
                store = Store(place.plus(at // 8), min(width, self._bits) // 8, values[at // self._bits])
                self._store(state, store, certain)
        elif kind in ("copy_memory", "fill_memory"):
            self.summary.lost.update(self._word(state, args[1]))
            value = self._word(state, args[1]) if kind == "fill_memory" else ANY
            for place in self._word(state, args[0]):
                self._store(state, Store(place.indexed(), self._bytes, value), certain=False)
            expose(state, self._word(state, args[1]))
            if is_exposed(state):
                self._lose_frame(state)
        elif width > 1 and kind in OPERATIONS and (kind in (*NARROWING, "add") or any(arg in state for arg in args)):
            state[out] = self._compute(op, [self._lanes(state, arg) for arg in args])
            if self._is_displacement(op, instruction):
                state[out] = (state[out][0] | {Term("address", signed(int(args[1]), self._bits)).indexed()},)
        else:
            if width > 1 and kind != "touch":
                self._mangle(op, [state[arg] for arg in args if arg in state and isinstance(arg, str)])
            state.pop(out, None)
        if out in state and max(map(len, state[out])) > 1:
            state[out] = tuple(bounded(word, self.summary.lost) for word in state[out])

    def _is_displacement(self, op: Op, instruction: Decoded) -> bool:
        """With fixed addresses, a large constant in a memory operand is an address, however much is folded into it."""
        if self._image.fixed_group is None or op[:2] != ("add", self._bits) or "[" not in instruction.operands:
            return False
        constant = op.args[1]
        return (
            isinstance(constant, int)
            and abs(signed(constant, self._bits)) >= _LEAST_ADDRESS
            and not self._is_near(constant)
        )

    def _is_near(self, constant: int) -> bool:
        return self._functions.references.is_near_fixed(constant, _FARTHEST_BASE)

    def _load(self, instruction: Decoded, state: State, place: Term, width: int) -> Word:
        self.summary.loads.add(place)
        section = self._image.section_at(place.offset) if place.kind == "address" else None
        if section and not section.writable and place.exact and section.understood(place.offset, self._bytes):
            return self._constant_at(place.offset, min(width, self._bits) // 8)
        if section and not section.writable:
            if self._entry is not None:
                return self._entry
            self._table = instruction, dict(state), place, width // 8
        if place.kind in _MAY_BE_LOCAL and is_exposed(state):
            self._lose_frame(state)
        if place.kind in NO_POINTERS:
            return ANY
        if place.kind == "stack":
            return self._load_slot(state, place, width)
        if width < self._bits:  # a pointer may be copied piece by piece
            self.summary.lost.add(Term("load", 0, place))
            return ANY | {Term("distance", 0, place.detail)} if place.kind == "address" and width == 32 else ANY
        if place.depth == tuning.DEEPEST_LOAD:
            self.summary.lost.add(place)
            return ANY
        return frozenset((Term("load", 0, place),))

    def _load_slot(self, state: State, place: Term, width: int) -> Word:
        if not place.exact:
            self._lose_frame(state)
            if not all(term.exact for term in self._word(state, self._arch.stack_pointer)):  # it may be a spill
                self._lose(self._in_frame(state))
            return ANY
        offsets = self._slots(place.offset, min(width, self._bits) // 8)
        word = frozenset().union(*(state.get(at, (ANY,))[0] for at in offsets))
        word |= {ON_STACK} if offsets[-1] >= self._arch.convention.stack_arguments else set()
        if width >= self._bits and len(offsets) == 1:
            return word
        self._lose(word)
        return ANY

    def _slots(self, offset: int, size: int) -> range:
        return range(offset & -self._bytes, offset + size, self._bytes)

    def _store(self, state: State, store: Store, certain: bool) -> None:
        place, size, value = store
        expose(state, value)
        if place.kind in _MAY_BE_LOCAL and is_exposed(state):
            self._disturb_frame(state)
        if place.kind != "stack":
            self.summary.stores.add(store)
            if certain and size == self._bytes and place.address:
                state[Term("address", place.address)] = ALWAYS
        elif not place.exact:
            self._lose(value - self._saves)
            self._disturb_frame(state)
        elif size == self._bytes and not place.offset % size:
            state[place.offset] = (value if certain else value | state.get(place.offset, (ANY,))[0],)
        else:  # the rest of each slot stays
            self._lose(value)
            state |= {at: (state[at][0] | ANY,) for at in self._slots(place.offset, size) if at in state}

    def _compute(self, op: Op, args: list[Lanes]) -> Lanes:
        kind, width, _, _, lane = op
        is_made = self._image.is_firmware and kind not in ("add", "sub", "copy")  # on its way to an address, by halves
        numbers = [_number(lanes, "address" if is_made else "number") for lanes in args]
        if None not in numbers and not lane and width <= self._bits:
            return (self._literal(evaluate(kind, width, 0, [int(n or 0) & mask(self._bits) for n in numbers])),)
        is_alignment = kind == "and" and any(n is not None and 0 <= n < _LARGEST_ALIGNMENT for n in numbers)
        if not lane and width <= self._bits and (index := index_from(op, [lanes[0] for lanes in args], self._bits)):
            self._mangle(op, [] if is_alignment else args)
            return (index,)
        if kind in ("sign_extend", "copy") and (distances := {t for t in args[0][0] if t.kind == "distance"}):
            others = (args[0][0] - distances or ANY, *args[0][1:])
            first, *rest = self._compute(op, [others, *args[1:]])
            return (first | distances, *rest)
        if kind in _MOVES and width >= self._bits:
            return self._move(op, args)
        if kind == "copy" and width == 32 and self._functions.references.absolute:
            self._mangle(op, [(frozenset(term for term in args[0][0] if term.kind != "address"),)])
            return (frozenset(term if term.kind == "address" else OTHER for term in args[0][0]),)
        if 32 <= width <= self._bits and not lane:
            if kind == "select":
                return (args[1][0] | args[2][0],)
            if kind in ("add", "sub") and width == self._bits:
                return (frozenset(sums(args[0][0], args[1][0], kind == "sub", self.summary.lost)),)
        if kind in ("sign_pointer", "authenticate"):
            return (args[0][0],)
        if kind in ("and", "or", "xor", "add", "sub", "select") and width >= self._bits and not is_alignment:
            mixed = ANY.union(term.indexed() for lanes in args for word in lanes for term in word)
            return (mixed,) * (width // self._bits)
        if not is_alignment:
            self._mangle(op, args)
        return (ANY,)

    def _mangle(self, op: Op, args: list[Lanes]) -> None:
        """Code could put an address together again from the result, and that would not be seen."""
        if op.kind not in _KEEP_NO_BITS:
            self._lose(*itertools.chain(*args))

    def _move(self, op: Op, args: list[Lanes]) -> Lanes:
        """Run the operation on marks, to see which lanes it moves whole."""
        if op.kind == "copy":
            return args[0][: op.width // self._bits]
        data = 2 if op.kind == "insert" else 1
        padded = [(*lanes, *[ANY] * 16)[:16] for lanes in args[:data]]
        words = {
            _TAG * (16 * n + i + 1) & mask(self._bits): word for n in range(data) for i, word in enumerate(padded[n])
        }
        marked = [
            sum((_TAG * (16 * n + i + 1) & mask(self._bits)) << self._bits * i for i in range(16)) for n in range(data)
        ]
        result = evaluate(op.kind, op.width, 0, [*marked, *map(int, op.args[data:])])
        words[0] = self._literal(0)
        lanes = [words.get(result >> at & mask(self._bits)) for at in range(0, op.width, self._bits)]
        if None in lanes:
            self._mangle(op, args[:data])
        return tuple(ANY if lane is None else lane for lane in lanes)
