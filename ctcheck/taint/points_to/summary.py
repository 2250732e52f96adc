"""Works out one function's `Summary`, by following every path through it with no regard to conditions."""

import heapq
import itertools
from collections.abc import Iterator

from ctcheck.isa.ir import Decoded, Meaning, Op, Operand
from ctcheck.taint.points_to.cross_references import WIDEST_ACCESS
from ctcheck.taint.points_to.effects import ALWAYS, PRIVATE, Effects, Lanes, State, expose, is_exposed
from ctcheck.taint.points_to.functions import ANY_OTHER, Functions
from ctcheck.taint.points_to.indices import compared
from ctcheck.taint.points_to.registers import overwritten, unusual_inputs
from ctcheck.taint.points_to.terms import (
    ANY,
    NO_POINTERS,
    NULL,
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
        self._decode(extent.start, len(extent))
        self._joins = {self._arch.flow(instruction)[1] for instruction in self._code.values()}
        self._states: dict[int, State] = {}
        self._unknown_jumps: set[bool] = set()  # for each, whether its target was computed and not just loaded
        self._comparison: tuple[str, Word] | None = None  # what the last instruction may show of a register
        self._pending: list[int] = []
        self._reached: set[int] = set()
        self._switches: dict[object, list[int]] = {}
        self._tail_calls: set[int] = set()  # the jumps whose tables lead to functions
        self._pads: set[int] = set()

    def run(self) -> Summary:
        arguments = enumerate(self._functions.arguments)
        entry: State = {name: (frozenset((Term("argument", 0, number),)),) for number, name in arguments}
        entry[self._arch.stack_pointer] = _ENTRY_STACK
        entry[PRIVATE] = ALWAYS if self._is_private else (ANY,)
        self._go(self._extent.start, entry)
        self._drain()
        # Landing pads and the cases of a switch that was not understood go on from any call or computed jump.
        function = self._image.function_at(self._extent.start)
        is_measured = function is not None and function.size > 0
        resumed: State | None = None
        targets: set[int] = set()
        while (resumed, targets) != (self._states.get(_ELSEWHERE, {}), self._unknown_targets()):
            resumed, targets = self._states.get(_ELSEWHERE, {}), self._unknown_targets()
            for address, instruction in [each for each in self._code.items() if self._is_own(each[0])]:
                is_unreached = self._is_unreached(instruction)
                if address in self.summary.resumed or address in targets or is_unreached:
                    self.summary.resumed.add(address)
                    self._go(address, resumed)
                    if is_unreached and not is_measured:  # another function may start here
                        self._go(address, {})
                    self._drain()
        # A slot that the function never reads is there for another: it is an argument on the stack.
        self.summary.lost.update(*(word for offset, word in self._written.items() if offset not in self._read))
        return self.summary

    def _is_unreached(self, instruction: Decoded) -> bool:
        return instruction.address not in self._reached and "nop" not in instruction.mnemonic

    def _unknown_targets(self) -> set[int]:
        """Where in the function unwinding, and the jumps that are not understood, may lead."""
        if True in self._unknown_jumps:
            return set(self._code)
        inside = range(self._extent.start + 1, self._extent.stop)
        holders = self._functions.references.holders(inside, self._extent.start) if self._unknown_jumps else ()
        return {holder.content for holder in holders}.union(self._labels if self._unknown_jumps else (), self._pads)

    def _decode(self, start: int, size: int) -> None:
        self._code |= {found.address: found for found in self._functions.code.instructions_in(start, size)}

    def _is_own(self, address: int) -> bool:
        return any(address in part for part in self._parts)

    def _include(self, address: int) -> None:
        """A jump may lead to a part of the function that the compiler has moved away, since it seldom runs."""
        if not self._is_own(address) and self._image.role_at(address) != "stubs":
            self._parts.append(part := self._functions.extent(address))
            self._decode(part.start, len(part))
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
        if any(term.kind not in ("other", "argument", "load", "result") for term in word):
            return {}
        self.summary.lost.update(word)
        return {register: (index,)}

    def _do_anything(self, instruction: Decoded, state: State) -> None:
        """An instruction with no meaning may use any register, and write at any distance from it."""
        self.summary.lost.update(term.plus(0).indexed() for word in itertools.chain(*state.values()) for term in word)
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

    def _lose_vectors(self, state: State) -> None:
        """Arguments and results in vector registers are not followed."""
        vectors = (state.get(name, ()) for name in self._arch.convention.vector_arguments)
        self.summary.lost.update(*itertools.chain(*vectors))

    def _exit(self, state: State) -> None:
        self._lose_vectors(state)
        self._lose_for_go(state)
        self.summary.results.update(self._word(state, self._arch.convention.result))
        self.summary.second_results.update(self._word(state, self._functions.references.machine.SECOND_RESULT))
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
        for place in range(table, min(table + _MOST_CASES * size, section.end), size) if section else ():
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
        return tuple(self._word(state, name) for name in self._functions.arguments)

    def _call(self, state: State, callees: Word) -> None:
        convention = self._arch.convention
        arguments = self._arguments(state)
        self._lose_stack_arguments(state)
        self.summary.calls.update(Call(callee, arguments) for callee in callees)
        self._lose_for_go(state)
        unusual = (name for callee in callees for name in unusual_inputs(self._functions, callee.address))
        self.summary.lost.update(*(self._word(state, name) for name in unusual))
        self._lose_vectors(state)
        if any(self._functions.name_of(callee.address).lstrip("_") in _RETURN_TWICE for callee in callees):
            self.summary.lost.add(Term("stack"))  # the frame may have changed by then
        expose(state, itertools.chain(*arguments))
        if is_exposed(state):
            self._disturb_frame(state)
        written = frozenset().union(*(self._functions.clobbers(callee.address) for callee in callees))
        kept = () if self._image.is_go else convention.callee_saved
        changed = self._arch.registers.keys() if ANY_OTHER in written else written
        gone = written.intersection(*(overwritten(self._functions, callee.address) for callee in callees))
        for name in (state.keys() & changed).difference(kept, [self._arch.stack_pointer]):
            if name in gone:
                del state[name]
            else:
                state[name] = tuple(word | ANY for word in state[name])
        if convention.result in changed:
            results = (Term("result", 0, callee.address) if callee.address else OTHER for callee in callees)
            state[convention.result] = (frozenset(results).union(*state.get(convention.result, ())),)
        if (second := self._functions.references.machine.SECOND_RESULT) in changed:
            seconds = (Term("second", 0, callee.address) for callee in callees if callee.address)
            state[second] = (ANY.union(seconds, *state.get(second, ())),)

    def _lose_stack_arguments(self, state: State) -> None:
        """A slot that is read elsewhere may be an argument here, if it has just been written."""
        for pointer in self._word(state, self._arch.stack_pointer):
            offset = pointer.offset + self._arch.convention.stack_arguments
            while pointer.kind == "stack" and offset in self._written and state.get(Term("stack", offset)) != ALWAYS:
                self.summary.lost.update(state.get(offset, (ANY,))[0])
                offset += self._bytes
