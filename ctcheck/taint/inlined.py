"""Where a release applies in an inlined copy of its function.

Debug information says which instructions are the copy's own, and where a parameter lies. But a compiler mixes those
instructions with others, and may change a parameter before the first of them. So a release gets a point only if:

- the point is passed once in each call of the copy, and on no path that makes no such call;
- a register there is known to hold the argument, and not a later value of the parameter;
- for bytes, no access by other code can have moved across the point;
- the copy cannot have been merged with identical code from another path.

Any other copy is a doubt.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ctcheck.binary.copies import twins_of
from ctcheck.binary.inlined import FRAME, LAST_VIEW, NO_MERGING, InlinedCopy, Moment, Sum
from ctcheck.binary.prototypes import debug_place
from ctcheck.binary.unit import Unit
from ctcheck.code.code import Code
from ctcheck.isa.ir import Decoded
from ctcheck.taint.notes import Note
from ctcheck.target import Release, Settings

_READING = {"load", "load_masked", "copy_memory"}
_WRITING = {"store", "store_masked", "copy_memory", "fill_memory"}
_NO_PLACE = "debug information does not show one place where it is entered"
_MERGED = "the compiler may have merged it with identical code from another path"
_GCC_CURE = f"Build with GCC's {' '.join(NO_MERGING)}, or keep it from being inlined"


class Point(NamedTuple):
    """Just before the instruction at `address`, the argument is `register` plus `offset`, and has `size` bytes.

    Without a register, it counts from the stack pointer on entry to the function around it.
    """

    address: int
    release: Release
    register: str
    offset: int
    size: int


class _UnpinnedError(Exception):
    """It has the reason, and perhaps a cure."""


class InlinedReleases:
    def __init__(self, code: Code, settings: Settings) -> None:
        self._code, self._image, self._settings = code, code.image, settings
        self._copies_in = functools.cache(self._find_copies)
        self._pinned = functools.cache(self._pin)

    def _find_copies(self, unit: Unit) -> list[tuple[str, InlinedCopy]]:
        subprograms, names = unit.subprograms, self._settings.functions
        return [(name, copy) for name in names for copy in subprograms.inlined(name)] if subprograms else []

    def _copies_around(self, address: int) -> Iterator[tuple[str, InlinedCopy, int]]:
        """Those in its function, with its address in debug information."""
        unit, place = debug_place(self._image, address) or (None, 0)
        copies = self._copies_in(unit) if unit else ()
        return ((name, copy, place) for name, copy in copies if copy.function_holds(place))

    def points_near(self, address: int) -> list[Point]:
        """Those of its function."""
        found = (self._points(name, copy, address) for name, copy, _ in self._copies_around(address))
        return [point for points in found if not isinstance(points, str) for point in points]

    def doubts(self, reached: Iterable[int], has_leaks: bool) -> Iterator[tuple[str, Note]]:
        """One for each function. A copy with no instructions matters only if something was not released."""
        named = set[str]()
        for address in reached:
            for name, copy, place in self._copies_around(address):
                is_in = copy.holds(place) or (has_leaks and any(start == place for start, _ in copy.extents))
                if is_in and name not in named and isinstance(reason := self._points(name, copy, address), str):
                    named.add(name)
                    yield name, Note(f"{name} is inlined here, and {reason}", address)

    def _points(self, name: str, copy: InlinedCopy, address: int) -> tuple[Point, ...] | str:
        """Or else why there are none. `address` is any in the function around the copy."""
        function = self._image.function_at(address)
        return self._pinned(name, copy, function.address if function else 0)

    def _pin(self, name: str, copy: InlinedCopy, function: int) -> tuple[Point, ...] | str:
        if any(source.function == name for source in self._settings.random_sources):
            return "a random source must be called. Keep it from being inlined"
        try:
            flow = _Flow(self._code, copy, function)
            return tuple(point for each in self._settings.releases if each.function == name for point in flow.pin(each))
        except _UnpinnedError as reason:
            cause, cure = (*reason.args, "Keep it from being inlined")[:2]
            return f"its release cannot apply: {cause}. {cure}"


class _Flow:
    """The instructions of the function around a copy, and the edges between them."""

    def __init__(self, code: Code, copy: InlinedCopy, function: int) -> None:
        self._code, self._image, self._arch, self._copy = code, code.image, code.arch, copy
        symbol, (start, end) = self._image.function_at(function), copy.function_extents[0]
        if symbol is None or self._place(function) != start:
            raise _UnpinnedError(_NO_PLACE)
        if twin := min(twins_of(self._image, symbol.name, function), default=copy.twin):
            raise _UnpinnedError(f"{twin} may have been folded into it or into its caller")
        self._start = function
        swept = (each.address for each in code.instructions_in(function, end - start) if not code.is_padding(each))
        self._instructions: dict[int, Decoded] = {}
        self._before = defaultdict[int, list[int]](list)
        self._after: dict[int, list[int]] = {}
        self._roots = []  # where the function is entered: at its start, by a computed jump, or at a landing pad
        for address in (function, *swept):
            if address not in self._instructions:
                self._roots.append(address)
                self._explore(address)
        self._has_table = any(self._arch.flow(each) == ("jump", None) for each in self._instructions.values())
        self._own = {address for address in self._instructions if copy.holds(self._place(address))}

    def _place(self, address: int) -> int:
        return (debug_place(self._image, address) or (None, -1))[1]

    def _explore(self, root: int) -> None:
        pending = [root]
        for address in pending:
            if address not in self._instructions and (instruction := self._code.instruction_at(address)):
                following = self._code.successors(instruction)
                self._instructions[address] = instruction
                self._after[address] = [each for each in following if self._copy.function_holds(self._place(each))]
                for each in self._after[address]:
                    self._before[each].append(address)
                pending += self._after[address]

    def _reach(self, starts: Iterable[int], passes: Callable[[int], bool], backwards: bool = False) -> list[int]:
        """In order, those that can be reached, if only an instruction that `passes` leads further."""
        found, edges = dict.fromkeys(starts), self._before if backwards else self._after
        pending = list(found)
        for address in pending:
            for other in edges.get(address, ()) if passes(address) else ():
                if other not in found and other in self._instructions:
                    found[other] = None
                    pending.append(other)
        return pending

    def _flow(self, address: int) -> str:
        return self._arch.flow(self._instructions[address])[0]

    def _does(self, address: int, kinds: set[str]) -> bool:
        return any(op.kind in kinds for op in self._arch.lift(self._instructions[address]).ops)

    def _leaves(self, address: int) -> bool:
        """Whether it calls another function, or jumps to one."""
        return self._flow(address) == "call" or (self._flow(address) == "jump" and not self._after[address])

    def _touches_memory(self, address: int) -> bool:
        return self._leaves(address) or self._does(address, _READING | _WRITING)

    def _changes(self, address: int, register: str) -> bool:
        if self._leaves(address):
            return register not in ("", self._arch.stack_pointer, *self._arch.convention.callee_saved)
        return bool(register) and any(op.out == register for op in self._arch.lift(self._instructions[address]).ops)

    def pin(self, release: Release) -> list[Point]:
        index = release.argument
        if index is None:
            raise _UnpinnedError("debug information does not say where a result lies")
        if not (size := self._copy.size_of(index)) or size > self._arch.word_bytes:
            raise _UnpinnedError(f"argument {index} is no number or pointer that fits a register")
        entry, value = self._entry(index)
        register = "" if value.register == FRAME else self._arch.dwarf_registers.get(value.register)
        if register is None or (release.end is None and (value.offset or not register)):
            raise _UnpinnedError(f"argument {index} is in no register")
        offset = value.offset + (0 if register or self._arch.link_register else self._arch.word_bytes)
        described, entry = entry, self._earliest(entry, register)
        is_on_entry = release.at == "entry" or not self._own
        if release.end is not None:
            self._require_order_on_entry(entry, is_on_entry)
        places = [entry] if is_on_entry else self._exits(entry, register)
        if any(self._arch.is_dependent and self._arch.is_dependent(self._instructions[each]) for each in places):
            raise _UnpinnedError("it is entered under a condition, with no branch")
        self._require_no_merging(described, entry, [] if is_on_entry else places)
        return [Point(place, release, register, offset, size) for place in places]

    def _entry(self, index: int) -> tuple[int, Sum]:
        """Where the copy is entered, and the value of an argument there."""
        copy, moment = self._copy, self._copy.entry
        if moment is None and not copy.is_const(index):
            raise _UnpinnedError(
                f"debug information does not show that argument {index} is still as it was passed",
                "Declare that parameter itself const, as in `const uint8_t *const p`",
            )
        starts = [moment[0]] if moment else [start for start, end in copy.extents if start == end and not self._own]
        places = [self._start + start - self._place(self._start) for start in starts]
        if places:
            if len(places) > 1 or places[0] not in self._instructions or self._place(places[0]) != starts[0]:
                raise _UnpinnedError(_NO_PLACE)
        else:  # its first instruction, after any that have been moved up to where the argument is not ready
            order = self._reach(self._roots, lambda address: True)
            places = [each for each in order if each in self._own and copy.value_at(index, self._last_moment(each))]
        if not places:
            raise _UnpinnedError(f"argument {index} is in no register")
        entry, is_join = places[0], self._is_join(places[0])
        if is_join and entry not in self._own:
            raise _UnpinnedError(_NO_PLACE)
        # Where paths meet, a place that lasts into the instruction is one that the compiler has found on all of them.
        value = copy.value_at(index, moment or self._last_moment(entry), self._last_moment(entry) if is_join else None)
        if value is None:
            raise _UnpinnedError(f"argument {index} is in no register")
        return entry, value

    def _last_moment(self, address: int) -> Moment:
        return self._place(address), LAST_VIEW

    def _is_join(self, address: int) -> bool:
        """An assembler may leave a `nop` in place of a branch that skips no instruction."""
        if any("nop" in self._instructions[each].mnemonic for each in self._before[address] if each not in self._own):
            return True
        return self._has_table or len(self._before[address]) + (address in self._roots) > 1

    def _earliest(self, entry: int, register: str) -> int:
        """Before the copy's own loop, or before those of its instructions that have moved up within their block."""
        if (self._copy.entry is None or self._is_join(entry)) and (loop := self._inner_loop(entry)):
            ways_in = {each for address in loop for each in self._before[address]} - loop
            if len(ways_in) != 1 or not loop <= self._own or any(self._changes(each, register) for each in loop):
                raise _UnpinnedError(_NO_PLACE)
            [entry] = ways_in
            if len(self._after[entry]) > 1 or self._touches_memory(entry) or self._changes(entry, register):
                raise _UnpinnedError(_NO_PLACE)
        address = entry
        while not self._is_join(address) and self._before[address]:
            [address] = self._before[address]
            if self._flow(address) != "next" or self._changes(address, register) or self._does(address, _WRITING):
                break
            entry = address if address in self._own else entry
        return entry

    def _inner_loop(self, entry: int) -> set[int]:
        """The instructions on cycles through the entry, apart from those of a loop around the call.

        A compiler may credit the copy's own branch to its caller. So only another call or store shows such a loop.
        """

        def passes(address: int) -> bool:
            return address in self._own or not (self._leaves(address) or self._does(address, _WRITING))

        onward = self._reach(self._after[entry], passes)
        return set(filter(passes, onward)).intersection(self._reach(self._before[entry], passes, backwards=True))

    def _course(self, entry: int) -> set[int]:
        """All that can run from the entry up to the copy's last instruction."""
        onward = self._reach([entry], lambda each: True)
        own = self._own.intersection(onward)
        return set(onward).intersection(self._reach(own, lambda each: each != entry, backwards=True))

    def _require_order_on_entry(self, entry: int, is_released_there: bool) -> None:
        """The bytes must be in memory as the source has them when it makes the call."""
        early = self._own.intersection(self._reach(self._roots, lambda each: each != entry)) - {entry}
        if any(map(self._touches_memory, early)):
            raise _UnpinnedError(_NO_PLACE)
        if self._may_follow_later_store(entry):
            raise _UnpinnedError("a later store may have been moved before it")
        if not is_released_there:
            return
        # Until a call, other code could still be reading what the bytes held before.
        course = self._course(entry)
        window = course.intersection(self._reach([entry], lambda each: not self._leaves(each)))
        if any(self._does(each, _READING) for each in window - self._own):
            raise _UnpinnedError("its code is mixed with other code that reads memory")

    def _may_follow_later_store(self, entry: int) -> bool:
        """Each store before it, back to a call or a branch, must come from an earlier line."""
        block = self._reach([entry], lambda each: each == entry or self._flow(each) == "next", backwards=True)
        stores = (each for each in block[1:] if self._flow(each) == "next" and self._does(each, _WRITING))
        return not all(self._copy.follows(self._place(each), self._image.locate(each).line) for each in stores)

    def _exits(self, entry: int, register: str) -> list[int]:
        """Where the copy has just ended, with that register as it was on entry."""
        course = self._course(entry)
        exits = {each for address in course for each in self._after[address]} - course
        is_closed = all(each in course for place in (*exits, *course - {entry}) for each in self._before[place])
        if not (exits and is_closed) or any(not self._after[each] or entry in self._after[each] for each in course):
            raise _UnpinnedError("debug information does not show where it returns")
        if any(self._does(each, _WRITING) or self._leaves(each) for each in course - self._own):
            raise _UnpinnedError("its code is mixed with other code that writes memory")
        for address in course:
            if self._changes(address, register):
                raise _UnpinnedError("its argument is not kept in one place until it returns")
        return sorted(exits)

    def _require_no_merging(self, described: int, entry: int, exits: list[int]) -> None:
        """The copy is `described` as entered at one place, and `entry` is that or an earlier one.

        GCC keeps the labels of one of the paths that it merges. If they were wholly alike, their branch goes too, so
        a graph without joins shows nothing. LLVM takes the labels off, which leaves a copy too short.
        """
        if self._copy.entry is None and self._own and self._may_be_speculated(entry):
            raise _UnpinnedError("it may have been moved to where it runs on other paths too")
        if self._copy.is_kept_apart:
            return
        hoisted = self._effects_above_branch(entry)
        if self._copy.is_from_llvm:
            lines = (self._image.locate(each).line for each in (*hoisted, *self._effects_after(exits)))
            if any(map(self._copy.may_be_merged_at, lines)):
                raise _UnpinnedError(_MERGED)
        elif exits or not self._leads_to_own_loop(described) or any(self._flow(each) == "next" for each in hoisted):
            raise _UnpinnedError(_MERGED, _GCC_CURE)

    def _leads_to_own_loop(self, entry: int) -> bool:
        """GCC merges blocks only if they have the same successors, and so never two loops, or what leads to them.

        It also lifts a common start above a branch, so each branch on the way must be the copy's own. A cycle through
        the entry may be the caller's loop, and does not count.
        """
        onward = self._reach([entry], lambda each: each in self._own or self._flow(each) == "next")
        own = self._own - {entry}
        branches = (each for each in onward if each in own and self._flow(each) == "branch")
        return any(each in self._reach(self._after[each], own.__contains__) for each in branches)

    def _may_be_speculated(self, entry: int) -> bool:
        """Whether other code makes a choice before the copy has done anything but compute."""

        def only_computes(address: int) -> bool:
            is_effect = self._touches_memory(address) or self._flow(address) == "branch"
            return not (self._leaves(address) or (address in self._own and is_effect))

        window = set(self._reach([entry], only_computes)) - self._own
        return any(self._flow(each) == "branch" or self._does(each, {"select"}) for each in window)

    def _effects_above_branch(self, entry: int) -> list[int]:
        """The stores and calls that could be the copy's first, lifted above a branch. None passes a call."""

        def is_no_call(address: int) -> bool:
            return address == entry or not self._leaves(address)

        earlier = self._reach([entry], is_no_call, backwards=True)
        branches = [each for each in earlier if each not in self._own and self._flow(each) == "branch"]
        above = (each for each in self._reach(branches, is_no_call, backwards=True) if each not in self._own)
        return [each for each in above if self._leaves(each) or self._does(each, _WRITING)]

    def _effects_after(self, exits: list[int]) -> list[int]:
        """The accesses and branches that could be the copy's last, up to the next call."""
        later = (each for each in self._reach(exits, lambda each: not self._leaves(each)) if each not in self._own)
        return [each for each in later if self._touches_memory(each) or self._flow(each) == "branch"]
