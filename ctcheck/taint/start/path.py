"""Follows set-up code along its one path, with no graphs, joins or widening.

From the start of a process most values are known, so most branches are decided. Each function is followed like that
until it reads a secret or comes to a branch that could go either way. The walker then finishes that function, and its
caller goes on as before. Every step has its usual meaning, so when to hand over decides only speed and precision.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from ctcheck.taint import tuning
from ctcheck.taint.blocks import Block
from ctcheck.taint.context import Context, Detour
from ctcheck.taint.domains.frames import Frame
from ctcheck.taint.domains.linear import Linear, Number, is_truth, next_serial, plus
from ctcheck.taint.domains.regions import HeapBlock
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Value, number
from ctcheck.taint.fixpoint.walker import RETURNING
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.models.table import model_at
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.semantics.jumps import destinations
from ctcheck.taint.start.compiled import Code
from ctcheck.taint.start.exact import Exact
from ctcheck.taint.start.failures import Failures
from ctcheck.taint.start.flags import TestedFlags
from ctcheck.taint.start.saves import Running, note_saves


class Walker(Protocol):
    """What a path needs of the walker. Each method works in the innermost frame."""

    context: Context
    interpreter: Interpreter

    def stack_pointer(self, state: State) -> Number: ...
    def enter(self, target: int, state: State) -> Paths: ...
    def leave(self, outcomes: Paths) -> Paths: ...
    def modelled(self, target: int, model: Model, state: State) -> Call: ...
    def after_model(self, call: Call) -> Paths: ...
    def after_block(self, entry: int, block: Block, state: State) -> Paths:
        """Where the paths go once its steps have run."""

    def take_over(self, entry: int, paths: Paths) -> Paths:
        """Finishes the function from paths inside it."""

    def follow_each(self, paths: Paths) -> Paths:
        """The same, but each is followed by itself as set-up."""


class SetUp:
    """What the paths and the runs of one contract share."""

    def __init__(self, failures: Failures, flags: TestedFlags) -> None:
        self.failures, self.flags = failures, flags
        self.codes: dict[int, Code | None] = {}  # None for what is not plain code
        self.blocks: dict[Block, None] = {}  # that have been run
        self.with_input: set[tuple[int | None, ...]] = set()  # where a block has read a secret or another input
        self.results: dict[Any, Any] = {}  # of operations, and where each plain pointer to code leads
        self.bases: dict[tuple[Value, int], tuple[Number, Number]] = {}  # of frames, by stack pointer and function
        self.path: Path | None = None  # that is being followed, unless the walker has taken over
        self.inputs_read, self.is_forked = 0, False
        self.is_given_secrets: Callable[[], bool] = lambda: True  # of the contract's call at hand
        self.on_input: Callable[[], None] = lambda: None
        self.on_checkpoint: Callable[[Detour], None] | None = None  # gets the only path, from time to time


class Path:
    def __init__(self, walker: Walker, set_up: SetUp, entry: int, state: State, is_only: bool) -> None:
        """If it `is_only`, the walker has no other path in hand."""
        self._walker, self._context, self._set_up, self._is_only = walker, walker.context, set_up, is_only
        self._program, self._frames, self._results = walker.context.program, walker.context.frames, set_up.results
        self._running = [Running(entry, None)]
        self._first_changed = 0  # of those, since their saves were last noted
        self._address, self._outcomes, self._has_input = entry, Paths(), False
        self._preserved = operator.itemgetter(*self._program.preserved, self._context.arch.stack_pointer)
        self._is_observed = any(each.is_stepwise and not each.is_about_secrets for each in self._context.observers)
        self._take(state)

    def _take(self, state: State) -> None:
        self._state, self._set_up.path = state, self
        self._exact = Exact(self._walker.interpreter, state, self._results, self._set_up.flags, self.on_input)
        self._exact.kept = self._running[-1].kept
        self._first_unsettled = len(self._context.layout.regions)

    def follow(self) -> Paths:
        """The states in which the first function returns, by the address that it returns to."""
        budget, codes = self._context.budget, self._set_up.codes
        next_pause = budget.spent + tuning.WORK_PER_CHECKPOINT
        while self._running:
            address, state = self._address, self._state
            code = codes[address] if address in codes else codes.setdefault(address, self._code_at(address))
            if code is None:
                self._call_outside(address)
            elif code.has_read_input and self._place(address) in self._set_up.with_input:
                self.on_input()
                self._hand_over_here()
            elif self._has_input or state.restored or state.is_hooked or (code.may_fail and self._may_fail(address)):
                self._hand_over_here()
            else:
                try:
                    self._run_compiled(code, next_pause) if code.run and not self._is_observed else self._run(code)
                except PathEndedError:
                    self._end({})
            if budget.spent > next_pause and self._running:
                self._pause()
                next_pause = budget.spent + tuning.WORK_PER_CHECKPOINT
        return self._outcomes

    def _place(self, address: int) -> tuple[int | None, ...]:
        return address, *(frame.call_site for frame in self._frames)

    def _code_at(self, address: int) -> Code | None:
        program = self._program
        if not program.image.is_code(address) or address in program.special or model_at(program, address):
            return None
        return Code(program.block(program.code.block(address)), program.is_stub(address))

    def _run(self, code: Code) -> None:
        context, block = self._context, code.block
        context.block, self._set_up.blocks[block] = block, None
        context.log.assumptions.update(dict.fromkeys(block.assumptions))
        context.budget.spent += code.cost
        context.log.set_up_work += code.cost
        if self._is_observed:  # on a copy, so that what they hear of the next block checks this one
            self._prepare_for_walker()
            self._walker.interpreter.run_block(block, self._state.copy())
        code.runs += 1
        if code.runs == tuning.RUNS_BEFORE_COMPILING:
            code.compile(context.arch)
        if code.run:
            self._exact.code = code
            code.run(self._state.registers, *self._exact.helpers)
        else:
            self._exact.run(code)
        self._go_on(code)

    def _run_compiled(self, code: Code | None, limit: int) -> None:
        """One block after another, for as long as each is compiled and nothing unusual happens."""
        exact, state, budget, codes = self._exact, self._state, self._context.budget, self._set_up.codes.get
        log = self._context.log
        registers, (_, known, load, store, perform) = state.registers, exact.helpers
        while code and (run := code.run):
            exact.code = code
            target = run(registers, exact, known, load, store, perform)
            budget.spent += code.cost
            log.set_up_work += code.cost
            if target is None or self._has_input or state.restored or budget.spent > limit:
                self._go_on(code)
                return
            self._address = target
            if code.flow != "branch":
                self._move(code, target)
                if exact is not self._exact or not self._running or self._has_input:
                    return
            code = codes(self._address)
            if code and code.has_read_input:
                return

    def _go_on(self, code: Code) -> None:
        context, block = self._context, code.block
        if self._has_input:
            self._set_up.with_input.add(self._place(block.start))
            code.has_read_input = True
        context.block, context.step = block, len(block.steps)
        if (target := self._following(block)) is not None:
            for observer in context.observers if self._is_observed else ():
                observer.transfer(target)
            if code.flow == "call" or code.is_stub:  # these show what lies behind a dispatch
                context.log.calls[block.start] = [target]
            elif code.flow != "return":
                context.log.edges.add((block.start, target))
            self._address = target
            self._move(code, target)
        elif code.flow == "branch" and self._may_fork():
            self._fork(block)
        else:
            self._hand_over(lambda entry: self._walker.after_block(entry, block, self._state))

    def _following(self, block: Block) -> int | None:
        """Where control goes once its steps have run, if that is one place."""
        (_, flow, target, condition, _), state = block.last, self._state
        if isinstance(target, str):
            return self._only_target(state.registers[target])
        if flow == "branch":
            truth = number(state.registers[condition], 1, state.constraints)
            is_taken = (
                state.constraints.constant(truth) if isinstance(truth, int | Linear) and is_truth(truth) else None
            )
            return None if is_taken is None else target if is_taken & 1 else block.end
        return block.end if flow == "next" else None if flow in ("trap", "unsupported") else target

    def _only_target(self, pointer: Value) -> int | None:
        if pointer not in self._results:
            place = self._context.layout.in_image(pointer) if isinstance(pointer, Linear) else None
            if not (place and isinstance(place.address, int)):
                return None
            self._results[pointer] = place.address
        return int(self._results[pointer])

    def _move(self, code: Code, target: int) -> None:
        if code.flow == "call":
            self._push(code, target)
        elif code.flow == "return":
            self._pop()
        elif code.flow == "jump":
            if not code.is_stub:
                self._context.caller = code.site
            if type(code.block.last.target) is str:
                self._running[-1].entry = target

    def _push(self, code: Code, target: int) -> None:
        context, state, frames = self._context, self._state, self._frames
        registers = self._preserved(state.registers)
        pointer = registers[-1]
        base, top = self._set_up.bases.get((pointer, target)) or self._new_bases(
            pointer := self._walker.stack_pointer(state), target
        )
        if not code.return_address:
            code.return_address = context.layout.address(code.block.end, context.image.group_of(code.site))
        caller = pointer, -1, registers[:-1], next_serial(), len(state.constraints.known)
        frames.append(Frame(target, code.site, code.return_address, base, top, *caller))
        state.registers[context.arch.stack_pointer], context.caller = base, code.site
        self._running.append(running := Running(target, state.memory.saves))
        self._exact.kept = running.kept
        if len(frames) > tuning.DEEPEST_CALL:
            self._hand_over_here()

    def _new_bases(self, pointer: Number, target: int) -> tuple[Number, Number]:
        stack = self._context.stack
        bases = stack.base_for_callee(pointer, target), stack.canonical(pointer)
        if stack.depth_of(pointer) == len(self._frames) - 1:
            self._set_up.bases[pointer, target] = bases
        return bases

    def _pop(self) -> None:
        """Control is at the address that the innermost function returns to."""
        state, name, frame = self._state, self._context.arch.stack_pointer, self._frames[-1]
        after, base = state.registers[name], frame.base
        is_plain = self._running[-1].saves is state.memory.saves and not state.memory.views and frame.result is None
        if is_plain and type(after) is Linear and type(base) is Linear and after.terms == base.terms:
            state.registers[name] = plus(frame.callers_pointer, after.constant - base.constant)
            self._frames.pop()
            self._running.pop()
            self._resume_after(frame)
        else:
            self._prepare_for_walker()
            self._end({self._address: [state]})

    def _resume_after(self, callee: Frame) -> None:
        running = self._running[-1]
        self._exact.kept = running.kept
        if self._first_changed >= len(self._running):
            self._first_changed = len(self._running) - 1
        if self._results.get(callee.return_address) != self._address != self._only_target(callee.return_address):
            if self._only_target(self._frames[-1].return_address) == self._address:
                self._pop()  # the callee has left this function too
            else:
                running.entry = self._address

    def _call_outside(self, target: int) -> None:
        """A model, an import, an IFUNC or a function that a setting names."""
        context, is_special = self._context, target in self._program.special
        context.block = None
        if not is_special and (found := model_at(self._program, target)):
            context.log.models[target] = found[0]
            self._call_model(target, found[1])
        elif (
            not is_special
            and (imported := context.image.import_at(target))
            and (own := context.image.definition_of(imported))
        ):
            self._address = self._running[-1].entry = own
        else:
            if is_special:
                self.on_input()
            self._hand_over(lambda entry: _returning(self._walker.enter(target, self._state)))

    def _call_model(self, target: int, model: Model) -> None:
        context, had_secrets = self._context, self._context.log.made_secrets
        context.budget.spent += tuning.CALL_WORK
        self._exact.late, context.may_fail, detours = None, self._may_fail, len(context.detours)  # it sets every flag
        try:
            call = self._walker.modelled(target, model, self._state)
        finally:
            context.may_fail = _always
        if len(context.detours) > detours or call.failures:  # they have copies, which must see the heap as it was
            self._first_unsettled = len(context.layout.regions)
        if context.log.made_secrets != had_secrets:
            self.on_input()
        self._has_input = False  # a model is as good here as with the walker
        has_own_frame = len(self._running) > 1  # which no other path shares
        if (
            has_own_frame
            and call.surely_calls_back
            and not call.failures
            and (callback := self._only_target(call.callback or 0))
        ):
            self._frames[-1] = call.frame_for_callback()
            self._address = self._running[-1].entry = callback
        elif call.has_ended or call.failures or call.callback is not None:
            self._hand_over(lambda entry: _returning(self._walker.after_model(call)))
        elif following := self._only_target(pointer := call.leave()):
            self._address = following
            if len(context.layout.regions) > self._first_unsettled + tuning.MOST_UNSETTLED:
                self._settle()
            self._pop()
        else:
            self._prepare_for_walker()
            targets = destinations(self._walker.interpreter.access.resolver, self._state, pointer)
            self._end({each: [self._state.copy()] for each in targets})

    def _may_fail(self, site: int = 0) -> bool:
        context, set_up = self._context, self._set_up
        if may_fail := set_up.failures.is_followed(context, site or context.caller, set_up.is_given_secrets):
            self._prepare_for_walker()
        return may_fail

    def on_input(self) -> None:
        self._has_input = True
        self._set_up.inputs_read += 1
        self._set_up.failures.end_set_up(self._frames)
        self._set_up.on_input()

    def _may_fork(self) -> bool:
        """Only in a tiny function, such as one that chooses between two ways of adding atomically."""
        blocks = self._program.graph(self._running[-1].entry).blocks.values()
        is_tiny = len(blocks) <= tuning.MOST_BLOCKS_TO_FORK and not self._has_input and not self._set_up.is_forked
        return is_tiny and all(self._program.block(each).last.flow != "call" for each in blocks)

    def _fork(self, block: Block) -> None:
        """Each side is followed by itself, and they are joined as the function returns."""
        walker, set_up = self._walker, self._set_up
        self._prepare_for_walker()
        set_up.is_forked, set_up.path = True, None
        try:
            outcomes = walker.follow_each(walker.after_block(self._running[-1].entry, block, self._state))
        finally:
            set_up.is_forked = False
        self._end(outcomes)

    def _hand_over_here(self) -> None:
        self._hand_over(lambda entry: {self._address: [self._state]})

    def _hand_over(self, paths: Callable[[int], Paths]) -> None:
        """The walker finishes the innermost function, from the paths that this gives for the entry of its graph."""
        set_up, budget, entry = self._set_up, self._context.budget, self._running[-1].entry
        self._prepare_for_walker()
        set_up.failures.end_set_up(self._frames)
        work, inputs, set_up.path = budget.spent, set_up.inputs_read, None
        outcomes = self._walker.take_over(entry, paths(entry))
        for each in self._running:
            each.handed_over += budget.spent - work
        self._has_input |= set_up.inputs_read > inputs
        self._end(outcomes)

    def _end(self, outcomes: Paths) -> None:
        """The innermost function returns in these states. If there is just one, its caller is followed on.

        A caller with a loop around secrets goes to the walker, which can widen that.
        """
        walker, running, has_input = self._walker, self._running, self._has_input
        self._has_input, self._set_up.path = False, None
        while len(running) > 1:
            running.pop()
            callee, caller, states = self._frames[-1], running[-1], each_of(outcomes := walker.leave(outcomes))
            is_in_loop = has_input and any(address in caller.secret_calls for address in outcomes)
            caller.secret_calls += tuple(outcomes) * has_input
            if len(states) == 1 and not is_in_loop and caller.handed_over < tuning.MOST_HANDED_OVER:
                self._address, state = states[0]
                self._take(state)
                self._resume_after(callee)
                return
            if states:
                self._set_up.failures.end_set_up(self._frames)
                outcomes = walker.take_over(caller.entry, outcomes)
        running.clear()
        self._outcomes = outcomes

    def _pause(self) -> None:
        context, keep = self._context, self._set_up.on_checkpoint
        if context.budget.spent > context.budget.limit:
            context.give_up()
        if context.budget.spent > context.next_report:
            context.report()
        if keep and self._is_only and not self._has_input:
            self._prepare_for_walker()
            keep(Detour(tuple(self._frames), {self._address: [self._state.copy()]}, context.generation, is_inside=True))

    def _prepare_for_walker(self) -> None:
        """Afterwards the state is as the walker would have it, and may be copied."""
        self._exact.compute_flags()
        self.note_saves()
        self._settle()

    def note_saves(self) -> None:
        note_saves(self._walker.interpreter, self._state, self._running[self._first_changed :])
        self._first_changed = len(self._running) - 1

    def _settle(self) -> None:
        """No other state knows of the newest blocks of the heap, so their pages need not be a part of this one.

        In a loop, a careful run may rename a block, and finds the pointers to it only in the state's own pages.
        """
        regions, memory = self._context.layout.regions, self._state.memory
        blocks = [each for each in regions[self._first_unsettled :] if isinstance(each, HeapBlock)]
        for block in blocks if not (self._context.plan.is_careful and self._context.nesting) else ():
            for key in memory.pages.keys() & block.near:
                block.settled[key] = memory.pages.pop(key)
                memory.owned.pop(key, None)
        self._first_unsettled = len(regions)


def _always() -> bool:
    return True


def _returning(outcomes: Paths) -> Paths:
    return {RETURNING + destination: states for destination, states in outcomes.items()}
