"""Works out one function's `Summary`, by following every path through it with no regard to conditions."""

import heapq
import itertools
from collections.abc import Iterator

from ctcheck.isa.ir import Decoded, Meaning, Op, Operand
from ctcheck.taint.points_to.cross_references import WIDEST_ACCESS
from ctcheck.taint.points_to.effects import ALWAYS, PRIVATE, Effects, Lanes, NoSummaryError, State, expose, is_exposed
from ctcheck.taint.points_to.functions import ANY_OTHER, Functions
from ctcheck.taint.points_to.indices import compared
from ctcheck.taint.points_to.registers import overwritten
from ctcheck.taint.points_to.terms import (
    ANY,
    NO_POINTERS,
    NULL,
    ON_STACK,
    OTHER,
    Call,
    Store,
    Summary,
    Term,
    Word,
    join,
)

_TEMPORARIES = frozenset(f"t{n}" for n in range(256))
_MOST_CASES = 1024
_ENTRY_STACK: Lanes = (frozenset((Term("stack"),)),)
_RETURN_TWICE = ("setjmp", "sigsetjmp", "getcontext", "swapcontext", "vfork")
_ELSEWHERE = -1  # in place of an address, the code that no known jump leads to


def summary_of(functions: Functions, function: int) -> Summary:
    if function not in functions.summaries:
        summary = Summariser(functions, function, is_private=True).run()
        if summary.loses_frame:  # it is not known from where on
            summary = Summariser(functions, function, is_private=False).run()
        functions.summaries[function] = summary
    return functions.summaries[function]


class Summariser(Effects):
    def __init__(self, functions: Functions, function: int, is_private: bool) -> None:
        super().__init__(functions, extent := range(function, functions.extent(function).stop))
        self._is_private = is_private
        self._code: dict[int, Decoded] = {}
        self._parts = [extent]
        self._decode_all(extent)
        self._joins = {self._arch.flow(instruction)[1] for instruction in self._code.values()}
        self._states: dict[int, State] = {}
        self._unknown_jumps: set[bool] = set()  # for each, whether its target was computed and not just loaded
        self._comparison: tuple[str, Word] | None = None  # what the last instruction may show of a register
        self._pending: list[int] = []
        self._reached: set[int] = set()
        self._switches: dict[object, list[int]] = {}
        self._tail_calls: set[int] = set()  # the jumps whose tables lead to functions
        self._pads: set[int] = set()
        special = (self._arch.stack_pointer, self._arch.link_register, self._arch.thread_pointer)
        general = () if not functions.is_trusting else self._arch.dwarf_registers.values()
        self._unfollowed = self._arch.registers.keys() - {*functions.registers, *special, *general}

    def run(self) -> Summary:
        registers = enumerate(self._functions.registers)
        entry: State = {name: (frozenset((Term("argument", 0, number),)),) for number, name in registers}
        entry[self._arch.stack_pointer] = _ENTRY_STACK
        entry[PRIVATE] = ALWAYS if self._is_private else (ANY,)
        self._go(self._extent.start, entry)
        self._drain()
        for address in self._other_entries():
            self._go(address, {self._arch.stack_pointer: _ENTRY_STACK})
            self._drain()
        # Landing pads and the cases of a switch that was not understood go on from any call or computed jump.
        resumed: State | None = None
        targets: set[int] = set()
        while (resumed, targets) != (self._states.get(_ELSEWHERE, {}), self._unknown_targets()):
            resumed, targets = self._states.get(_ELSEWHERE, {}), self._unknown_targets()
            for address, instruction in [each for each in self._code.items() if self._is_own(each[0])]:
                if address in self.summary.resumed or address in targets or self._is_unreached(instruction):
                    self.summary.resumed.add(address)
                    self._go(address, resumed)
                    self._drain()
        return self.summary

    def _other_entries(self) -> list[int]:
        """Where other functions may start, if nothing says where this one ends, or if data points into it."""
        code = [each for each in self._functions.code_of(self._extent.start) if "nop" not in each.mnemonic]
        if not self._functions.is_measured(self._extent.start):
            ends = ("jump", "return", "trap")
            pairs = itertools.pairwise(code)
            return [
                each.address for last, each in pairs if self._arch.flow(last)[0] in ends or self._is_unreached(each)
            ]
        if self._unknown_jumps or self._switches:
            return []
        return [content - content % (self._arch.code_mark + 1) for content in self._held_labels()]

    def _held_labels(self) -> list[int]:
        inside = range(self._extent.start + self._arch.code_mark + 1, self._extent.stop)
        return [holder.content for holder in self._functions.references.holders(inside, self._extent.start)]

    def _is_unreached(self, instruction: Decoded) -> bool:
        return instruction.address not in self._reached and "nop" not in instruction.mnemonic

    def _unknown_targets(self) -> set[int]:
        """Where in the function unwinding, and the jumps that are not understood, may lead."""
        if True in self._unknown_jumps:
            return set(self._code)
        return self._pads.union(*((self._held_labels(), self._labels) if self._unknown_jumps else ()))

    def _decode_all(self, part: range) -> None:
        self._decode(part.start, len(part))
        end = max(
            (each.address + each.size for each in self._code.values() if each.address in part), default=part.start
        )
        if end < part.stop and self._image.run_around(end)[0] and not self._is_padding(range(end, part.stop)):
            raise NoSummaryError

    def _is_padding(self, addresses: range) -> bool:
        section = self._image.section_at(addresses.start)
        return section is not None and not any(section.read(addresses.start, len(addresses)))

    def _decode(self, start: int, size: int) -> None:
        self._code |= {found.address: found for found in self._functions.code.instructions_in(start, size)}

    def _is_own(self, address: int) -> bool:
        return any(address in part for part in self._parts)

    def _include(self, address: int) -> None:
        """A jump may lead to a part of the function that the compiler has moved away, since it seldom runs."""
        if not self._is_own(address) and self._image.role_at(address) != "stubs":
            self._parts.append(part := self._functions.extent(address))
            self._decode_all(part)
            self._joins.update(self._arch.flow(instruction)[1] for instruction in self._code.values())

    def _drain(self) -> None:
        while self._pending:
            address = heapq.heappop(self._pending)
            self._walk(address, dict(self._states[address]))

    def _go(self, address: int, state: State, backwards: bool = False) -> None:
        def may_step(pointer: int) -> bool:
            function = backwards and self._image.function_at(pointer)
            return backwards and not (function and function.address == pointer)

        old = self._states.get(address)
        new = {key: lanes for key, lanes in state.items() if key not in _TEMPORARIES}
        for key in {key for key, _ in old.items() ^ new.items()} if old is not None else ():
            lanes = itertools.zip_longest((old or {}).get(key, ()), new.get(key, ()), fillvalue=ANY)
            new[key] = tuple(join(*words, may_step, self.summary.lost) for words in lanes)
        if new != old:
            self._states[address] = new
            if address not in self._pending and address != _ELSEWHERE:
                heapq.heappush(self._pending, address)

    def _walk(self, address: int, state: State) -> None:
        self._table, self._comparison, is_padding = None, None, address == self._extent.start
        while True:
            if address not in self._code:
                self._decode(address, 1)
            if (instruction := self._code.get(address)) is None:
                self._lose(*itertools.chain(*state.values()))
                return
            self._reached.add(address)
            meaning = self._step(instruction, state)
            address += instruction.size
            if not self._leave(instruction, meaning, state):
                return
            self._comparison = compared(meaning) if instruction.mnemonic == "cmp" else None
            is_padding = meaning.flow == "call" or (is_padding and "nop" in instruction.mnemonic)
            if address == self._extent.stop:
                if is_padding:  # between functions, or after a call of one that does not return
                    return
                self._include(address)
            if address in self._joins or address in self._states:
                self._go(address, state)
                return

    def _leave(self, instruction: Decoded, meaning: Meaning, state: State) -> bool:
        """Whether the next instruction may follow."""
        flow, target = meaning.flow, meaning.target
        if flow == "return":
            if callees := frozenset(term for term in self._word(state, target) if term.kind not in NO_POINTERS):
                self._call(state, callees)  # it does not go back to the caller
            self._exit(state)
        elif flow == "call" and isinstance(target, int) and self._functions.fragment(target):
            self._run_fragment(instruction, target, state)
            self._note_pad(instruction)
            return True
        elif flow in ("call", "unsupported"):
            if flow == "unsupported":
                self._do_anything(instruction, state)
            self._call(state, self._callees(state, target) if flow == "call" else ANY)
            if flow == "call":
                self._pop_return_address(instruction, state)
                self._note_pad(instruction)
            self._go(_ELSEWHERE, {key: lanes for key, lanes in state.items() if not isinstance(key, Term)})
            is_last = isinstance(target, int) and self._functions.never_returns(self._functions.behind(target))
            return self._is_own(instruction.address + instruction.size) and not is_last
        elif flow in ("jump", "branch"):
            cases = [target] if isinstance(target, int) else self._switch(instruction)
            is_tail = state.get(self._arch.stack_pointer, _ENTRY_STACK) == _ENTRY_STACK
            is_call = instruction.address in self._tail_calls or (
                bool(cases) and cases[0] not in self._extent and (is_tail or self._may_be_tail(state, cases[0]))
            )
            if cases and isinstance(target, str) and instruction.address not in self._tail_calls:
                state.pop(target, None)  # it holds the address of the case
            for case in cases:
                if case in self._extent or not is_tail or flow == "branch" or self._functions.may_be_cold(case):
                    self._include(case)
                    self._go(case, state | self._shown(instruction, state, True), case <= instruction.address)
            if not cases:
                word = self._word(state, target)
                self._unknown_jumps.add(any(not term.exact or (term == OTHER and not is_tail) for term in word))
            if isinstance(target, str):  # a table's length is not known
                self._go(_ELSEWHERE, state)
            if isinstance(target, int) and target not in self._extent and self._functions.fragment(target):
                self._include(target)
                self._go(target, state)
            if not cases or is_call:
                after = dict(state)
                self._call(after, self._callees(state, target))
                self._exit(after)
            elif isinstance(target, int) and target not in self._extent and self._is_function(target):
                self.summary.calls.add(Call(Term("address", target, target), self._arguments(state)))
            state |= self._shown(instruction, state, False)
        return flow in ("next", "branch")

    def _note_pad(self, call: Decoded) -> None:
        """One may follow a call that never returns, and so seem to be reached. Without tables, any call may be that."""
        landing = self._image.landing(call.address)
        self._pads.add(landing.pad if landing else call.address + call.size)

    def _may_be_tail(self, state: State, target: int) -> bool:
        """Whether a jump may be a tail call, although the stack pointer is not known to be as on entry."""
        pointer = self._word(state, self._arch.stack_pointer)
        may_be_back = any(term.kind != "stack" or not term.exact or not term.offset for term in pointer)
        return may_be_back and (self._is_function(target) or not self._image.function_at(target))

    def _shown(self, branch: Decoded, state: State, is_taken: bool) -> State:
        """The bounds on one side of an unsigned comparison."""
        if not self._comparison or self._functions.references.machine.TAKEN_IF_LOW.get(branch.mnemonic) != is_taken:
            return {}
        register, index = self._comparison
        word = self._word(state, register)
        if any(term.kind not in ("other", "argument", "load", "result", "left", "distance") for term in word):
            return {}
        self.summary.lost.update(word)
        return {register: (index,)}

    def _do_anything(self, instruction: Decoded, state: State) -> None:
        """An instruction with no meaning may use any register, and write at any distance from it."""
        registers = (lanes for key, lanes in state.items() if isinstance(key, str))
        self._lose(*itertools.chain(*registers), self._in_frame(state))
        for address in self._functions.references.machine.named_addresses(instruction):
            place = Term("address", address, address)
            self.summary.stores.add(Store(place, WIDEST_ACCESS, ANY))
            self.summary.lost.add(place)
        self._disturb_frame(state)
        for name in state.keys() & self._arch.convention.callee_saved:
            state[name] = tuple(word | ANY for word in state[name])

    def _pop_return_address(self, call: Decoded, state: State) -> None:
        if not self._arch.link_register:
            self._apply(
                Op("add", self._bits, self._arch.stack_pointer, (self._arch.stack_pointer, self._bytes)), call, state
            )

    def _run_fragment(self, call: Decoded, start: int, state: State) -> None:
        """Code that a compiler has outlined takes and leaves values in any register, so it is run in place."""
        self.summary.calls.add(Call(Term("address", start, start), self._arguments(state)))
        for instruction in self._functions.fragment(start):
            meaning = self._step(instruction, state)
        if meaning.flow == "jump":
            self._call(state, self._callees(state, meaning.target))
            self._pop_return_address(call, state)
            self._go(_ELSEWHERE, state)

    def _lose_other_registers(self, state: State) -> None:
        """Arguments and results in these, such as vectors, are not followed."""
        others = (lanes for name, lanes in state.items() if name in self._unfollowed)
        self.summary.lost.update(*itertools.chain(*others))

    def _exit(self, state: State) -> None:
        """A caller may read any register. It still has its own value of one that it does not take to be overwritten."""
        self._lose_other_registers(state)
        self._lose_for_go(state)
        self.summary.lost.update(self._in_frame(state, lowest=0))
        gone = overwritten(self._functions, self._extent.start)
        for number, name in enumerate(self._functions.registers):
            word, own = self._word(state, name), Term("argument", 0, number)
            if name in self._arch.convention.callee_saved:
                self.summary.lost.update(word - {own})
            else:
                is_kept = name not in gone and number != self._functions.result
                self.summary.results.update((number, term) for term in word if not (is_kept and term == own))
        marks = (key.address for key, lanes in state.items() if isinstance(key, Term) and lanes == ALWAYS)
        self.summary.exits.add(frozenset(filter(None, marks)))

    def _lose_for_go(self, state: State) -> None:
        """Go passes arguments and results in other places, so whatever is at hand may be one."""
        if self._image.is_go:
            self.summary.lost.update(*itertools.chain(*state.values()))

    def _switch(self, jump: Decoded) -> list[int]:
        key = (jump.address, self._table and self._table[2:])
        if key not in self._switches:
            self._switches[key] = list(dict.fromkeys(self._cases(jump)))
        is_switch = self._switches[key] and jump.address not in self._tail_calls
        if is_switch and self._table:  # what was loaded was an entry of this table, and no pointer
            self.summary.lost.difference_update([term for term in self.summary.lost if term.detail == self._table[2]])
        return self._switches[key]

    def _cases(self, jump: Decoded) -> Iterator[int]:
        """Run on from the load with each entry of a jump table, for as long as that leads to code."""
        if self._table is None:
            return
        load, before, (_, table, _, _), size = self._table
        section = self._image.section_at(table)
        for place in range(table, section.end, size) if section else ():
            if place == table + _MOST_CASES * size:
                self._unknown_jumps.add(True)
                return
            state, instruction = dict(before), load
            self._entry = self._constant_at(place, size)
            while (meaning := self._step(instruction, state)) and instruction != jump:
                instruction, self._entry = self._code[instruction.address + instruction.size], None
            self._entry = None
            case, *others = self._word(state, meaning.target)
            if size == self._bytes and case.address and self._is_function(case.address):
                self._tail_calls.add(jump.address)
            if not others and (case == NULL or case.address == self._extent.stop):  # a case that cannot occur
                continue
            if others or not case.address or load.address < case.offset <= jump.address:  # past the table's end
                return
            may_be_far = size >= 4 and case.offset not in self._extent  # a shorter entry cannot reach another section
            if case.offset in self._code or (may_be_far and self._functions.is_cold_label(case.offset)):
                yield case.offset
            elif case.offset in self._extent or not self._image.is_code(case.offset):
                return

    def _is_function(self, entry: int) -> bool:
        """Whether an address is that of a function, and not of a label."""
        function = self._image.function_at(entry) if self._functions.has_code(entry) else None
        if function:
            return entry - function.address <= self._arch.code_mark and ".cold" not in function.name
        return (
            bool(self._image.import_at(entry) or self._image.ifunc_at(entry)) or self._image.role_at(entry) == "stubs"
        )

    def _callees(self, state: State, target: Operand) -> Word:
        word = self._word(state, target) if isinstance(target, str) else [Term("address", target, target)]
        behind = {term: self._functions.behind(term.address) for term in word}
        return frozenset(term if at == term.address else Term("address", at, at) for term, at in behind.items())

    def _arguments(self, state: State) -> tuple[Word, ...]:
        pointer, *others = self._word(state, self._arch.stack_pointer)
        is_known = pointer.kind == "stack" and pointer.exact and not others
        frame = self._in_frame(state, pointer.offset) if is_known else self._in_frame(state)
        frame |= set() if is_known and pointer.offset < 0 else {ON_STACK}  # a tail call hands on its own
        return *(self._word(state, name) for name in self._functions.registers), frame

    def _is_frame_pointer(self, state: State, number: int, term: Term) -> bool:
        """Whether a register only points to where its own value is saved."""
        own = Term("argument", 0, number)
        return term.kind == "stack" and own in self._saves and own in state.get(term.offset, (ANY,))[0]

    def _call(self, state: State, callees: Word) -> None:
        convention = self._arch.convention
        arguments = self._arguments(state)
        self.summary.calls.update(Call(callee, arguments) for callee in callees)
        self._lose_for_go(state)
        self._lose_other_registers(state)
        if any(self._functions.name_of(callee.address).lstrip("_") in _RETURN_TWICE for callee in callees):
            self.summary.lost.add(Term("stack"))  # the frame may have changed by then
        passed = ((number, term) for number, word in enumerate(arguments) for term in word if term.kind == "stack")
        expose(state, (term for number, term in passed if not self._is_frame_pointer(state, number, term)))
        if is_exposed(state):
            self._disturb_frame(state)
        written = frozenset().union(*(self._functions.clobbers(callee.address) for callee in callees))
        kept = () if self._image.is_go else convention.callee_saved
        changed = self._arch.registers.keys() if ANY_OTHER in written else written
        gone = written.intersection(*(overwritten(self._functions, callee.address) for callee in callees))
        if not all(callee.address for callee in callees):  # it may be one that saves its arguments too
            gone &= {convention.result}
        for name in (state.keys() & changed).difference(kept, [self._arch.stack_pointer]):
            if name in gone:
                del state[name]
            else:
                state[name] = tuple(word | ANY for word in state[name])
        if convention.result in changed:
            results = (Term("result", 0, callee.address) if callee.address else OTHER for callee in callees)
            state[convention.result] = (frozenset(results).union(*state.get(convention.result, ())),)
        own = [callee.address for callee in callees if self._functions.has_code(callee.address)]
        for number, name in enumerate(self._functions.registers) if own else ():
            if name in changed and name not in kept and number != self._functions.result:
                state[name] = (self._word(state, name).union(Term("left", 0, (each, number)) for each in own),)
