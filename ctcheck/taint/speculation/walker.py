"""Follows wrong paths. They take both sides of every branch, learn nothing from any, and meet only each other."""

from collections.abc import Mapping

from ctcheck.code.graph import Graph
from ctcheck.isa.ir import Meaning
from ctcheck.taint.blocks import Block
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.linear import Linear
from ctcheck.taint.domains.secrets import only_outcome
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Value, number, secret_bits
from ctcheck.taint.fixpoint.loops import Loop
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.models.special import SpecialCall
from ctcheck.taint.speculation import override
from ctcheck.taint.speculation.access import is_void
from ctcheck.taint.speculation.barriers import Barriers
from ctcheck.taint.speculation.forks import Activation
from ctcheck.taint.speculation.interpreter import WrongInterpreter
from ctcheck.taint.speculation.memory import WrongMemory

# What `State.blame` holds of a wrong path: its last branch, its last stray access and store, and its finding.
BRANCH, STRAY, STORE, ENDED = "last branch", "last stray access", "last stray store", "finding"
RETURNS_HOLD = "A return goes where it was predicted to, even if a stray store has reached its address."


class WrongWalker(Walker):
    interpreter: WrongInterpreter

    def __init__(self, context: Context, barriers: Barriers, entries: Mapping[int, int]) -> None:
        super().__init__(context, WrongInterpreter(context, barriers))
        self._entries = entries  # of the function around each call site

    def walk(self, call: Activation) -> None:
        """Every wrong path of one of the contract's calls. Failures stay on them, and exceptions are followed last."""
        context = self.context
        context.stack.arguments_end, context.generation = call.arguments_end, 1
        spilled = len(self.program.convention.arguments) + 2 if context.image.is_go else 0  # with its results
        with self.interpreter.limits.up_to(call.arguments_end + spilled * context.layout.word):
            ends = each_of(self._walk(call))
            while context.detours:
                for _, state in each_of((detour := context.detours.popleft()).paths):
                    self._restore_from_stack(state)
                ends += each_of(self.follow(detour))
        for note in filter(None, (state.unmodelled for _, state in ends)):
            context.doubt(*note)

    def _restore_from_stack(self, state: State) -> None:
        """The unwinder finds the callers' registers where a stray store may have reached them."""
        if (word := state.memory.spreads.get(self.context.layout.everywhere)) is not None:
            for name in self.program.preserved:
                is_secret = bool(secret_bits(word) | secret_bits(state.registers[name]))
                state.registers[name] = anything(self.context.arch.registers[name], is_secret, pointer=True)

    def _walk(self, call: Activation) -> Paths:
        """The wrong paths that start in those calls, or in their callees, up to where they return."""
        self.context.frames.append(call.frame)
        by_entry, outcomes = dict[int, Paths](), Paths()
        for callee in call.callees.values():
            entry = self._entries.get(callee.frame.call_site or 0, call.frame.function)
            for destination, state in each_of(self._walk(callee)):
                if destination in self._graph(entry).position:
                    self.send(by_entry.setdefault(entry, {}), destination, state, self._graph(entry))
                elif destination in self._predicted(state):  # the callee has left this function too
                    self.send(outcomes, destination, state)
                else:
                    self.send(by_entry.setdefault(destination, {}), destination, state)
        for fork, state in call.forks.items():
            graph, first = self._graph(fork.entry), {fork.side: [self._gone_wrong(state, fork.branch)]}
            self.context.caller = fork.branch
            self.run_block(graph, fork.side, first, None)  # by itself, while the flags still give the mask
            self.send_all(by_entry.setdefault(fork.entry, {}), first, graph)
        for entry, paths in by_entry.items():
            self.send_all(outcomes, self._finish(entry, paths))
        return self.leave(outcomes)

    def _gone_wrong(self, right: State, branch: int) -> State:
        state = right.copy()
        state.memory, state.overrun, state.is_shadowed = WrongMemory.of(state.memory), None, False
        state.blame, state.trails = {BRANCH: branch}, {}
        self.interpreter.check_stack(state)
        return state

    @override
    def _run_callee(self, target: int, state: State) -> Paths:
        """No release applies here."""
        special = SpecialCall(self.interpreter.access, target, state) if target in self.program.special else None
        if special is None or special.source is None:
            return self._run_body(target, state)
        if any(copy.is_clone for _, copy in self.program.special[target]):
            self.context.doubt(f"this calls a clone of {special.source.function}, whose arguments are not known")
        return self._run_model(target, special.fill, state)

    @override
    def _implementations(self, target: int, state: State) -> list[int]:
        """The `cpuid` in an IFUNC's resolver does not run on this path, and so does not end it."""
        was_loading, self.interpreter.is_loading = self.interpreter.is_loading, True
        try:
            return super()._implementations(target, state)
        finally:
            self.interpreter.is_loading = was_loading

    @override
    def _partner(self, states: list[State], key: int, state: State, graph: Graph | None) -> State | None:
        """A stack pointer that carries a mask stays apart from one that does not, or both would be lost."""
        return next((each for each in states if self._carries_mask(each) == self._carries_mask(state)), None)

    def _carries_mask(self, state: State) -> bool:
        pointer = state.registers[self.context.arch.stack_pointer]
        return isinstance(pointer, int | Linear) and is_void(pointer, state.constraints)

    @override
    def _move_on(self, graph: Graph, block: Block, state: State, paths: Paths, loop: Loop | None) -> None:
        if ENDED not in state.blame:
            super()._move_on(graph, block, state, paths, loop)

    @override
    def _sides(
        self, graph: Graph, block: Block, last: Meaning, state: State, loop: Loop | None
    ) -> list[tuple[int, State]]:
        assert isinstance(last.target, int)
        truth = number(state.registers[last.condition], 1, state.constraints)
        if secret_bits(truth) and not (
            isinstance(truth, Linear) and only_outcome(truth, state.constraints) is not None
        ):
            self.context.reveal("branch", state)
        self.context.forks += 1
        if loop:  # no test ends it here, so unrolling is in vain
            self.log.hints.long_loops.add(loop.head)
            self.log.hints.endless_loops.add(loop.head)
        state.blame[BRANCH] = self.context.address
        return [] if ENDED in state.blame else [(block.end, state.copy()), (last.target, state)]

    @override
    def jump_targets(self, state: State, pointer: Value) -> list[int]:
        """One that a mask has spoilt leads to no code."""
        target = number(pointer, 64, state.constraints)
        if secret_bits(target):
            self.context.reveal("branch", state)
        is_spoilt = isinstance(target, int | Linear) and is_void(target, state.constraints)
        if ENDED in state.blame or (is_spoilt and not self.context.layout.is_narrow):
            return []
        return super().jump_targets(state, pointer)

    @override
    def return_targets(self, state: State, pointer: Value) -> list[int]:
        """Where the processor predicts, unless the code has plainly put another address there."""
        context, predicted = self.context, self._predicted(state)
        target = number(pointer, 64, state.constraints)
        place = context.layout.in_image(target) if isinstance(target, Linear) else None
        is_overwritten = context.layout.everywhere in state.memory.spreads
        if ENDED in state.blame or (place and isinstance(place.address, int)) or any(map(self._is_trap, predicted)):
            return self.jump_targets(state, pointer)
        if is_overwritten and not self._carries_mask(state):
            context.assume(RETURNS_HOLD)
        elif not (self._carries_mask(state) or isinstance(target, int)):
            return self.jump_targets(state, pointer)
        return predicted

    def _predicted(self, state: State) -> list[int]:
        return super().jump_targets(state, self.context.frames[-1].return_address)

    def _is_trap(self, address: int) -> bool:
        """Whether a prediction spins there, as in a retpoline, until the true target is known."""
        run = self.program.code.run_from(address) if self.context.image.is_code(address) else []
        return bool(run) and self.context.arch.flow(run[-1]) == ("jump", address)
