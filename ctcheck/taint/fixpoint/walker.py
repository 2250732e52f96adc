"""Follows every path through a function and its callees, and joins paths where they meet."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

from ctcheck.code.graph import Graph
from ctcheck.isa.ir import Meaning
from ctcheck.platform import process
from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint import tuning
from ctcheck.taint.blocks import Block
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context, Detour
from ctcheck.taint.domains.bits import Bits, anything
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import Frame, Save
from ctcheck.taint.domains.linear import (
    Linear,
    Number,
    add,
    atoms_in,
    fresh,
    is_from_globals,
    next_serial,
    structure,
    subtract,
)
from ctcheck.taint.domains.secrets import only_outcome
from ctcheck.taint.domains.solver import assuming_by_cases
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Value, number
from ctcheck.taint.fixpoint.cancelling import Cancelling
from ctcheck.taint.fixpoint.invariants import Test
from ctcheck.taint.fixpoint.loops import Loop
from ctcheck.taint.fixpoint.portable import PortableSummaries
from ctcheck.taint.fixpoint.summaries import Summaries
from ctcheck.taint.log import LEFT, PathEndedError, Side
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.models.special import SpecialCall
from ctcheck.taint.models.table import model_at
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.semantics.jumps import destinations

# Inside a function, a path is bound for a block, for `RETURNING` plus the address that the function returns to, or for
# the complement of a block that the function's graph does not lead to yet.
RETURNING = 1 << 64
_ONLY_MEMORY = {name for name, function in FUNCTIONS.items() if function.effect in ("copy", "fill")}

_Path = TypeVar("_Path")


class Walker:
    def __init__(self, context: Context, interpreter: Interpreter) -> None:
        self.context = context
        self.program = context.program
        self.log = context.log
        self.interpreter = interpreter
        self._resolver = interpreter.access.resolver
        self._summaries = PortableSummaries(context, self.enter, Summaries(context, self.enter).call)
        self._cancelling = Cancelling(context, self._run_function)
        self._depth = 0
        self._joins = Counter[int]()

    def call(self, target: int, state: State, site: int | None, return_address: Number) -> Paths:
        """The states in which the function returns, by the address that it returns to."""
        context, stack, name = self.context, self.context.stack, self.context.arch.stack_pointer
        pointer, registers = self.stack_pointer(state), state.registers
        registers[name] = own = stack.base_for_callee(pointer, target)
        kept = tuple([registers[each] for each in self.program.preserved])
        caller = pointer, state.unsaved, kept, next_serial(), len(state.constraints.known)
        if not context.arch.link_register and isinstance(own, Linear) and own.region:
            state.memory.saves = state.memory.saves | {own.at: Save(own, return_address, len(stack.frames))}
        stack.frames.append(Frame(target, site, return_address, own, stack.canonical(pointer), *caller))
        state.unsaved = -1
        context.budget.spent += tuning.CALL_WORK
        run = self.enter if self._cancelling.is_below_named() else self._summaries.call  # a summary loses the names
        return self.leave(run(target, state))

    def leave(self, outcomes: Paths) -> Paths:
        """Takes the innermost frame off the stack."""
        stack, name = self.context.stack, self.context.arch.stack_pointer
        frame, depth = stack.frames.pop(), len(stack.frames)
        for _, outcome in each_of(outcomes):
            outcome.memory.saves = {at: save for at, save in outcome.memory.saves.items() if save.depth < depth}
            written, outcome.unsaved, after = ~outcome.unsaved, frame.unsaved, self.stack_pointer(outcome)
            outcome.clobber(written, depth - 1)
            outcome.restored = 0
            if frame.result is not None:
                outcome.registers[self.program.convention.result] = frame.result
            if stack.depth_of(after) == depth:
                outcome.registers[name] = after = add(frame.callers_pointer, subtract(after, frame.base))
            if len(outcome.constraints.known) > frame.constraints + tuning.MANY_CONSTRAINTS:
                outcome.forget_locals(
                    frame.first_serial, [self.program.convention.result], self.context.unused_stack(outcome)
                )
            if outcome.memory.views and isinstance(after := stack.canonical(after), Linear):
                outcome.memory.drop_views_below(after, outcome.constraints)
        return outcomes

    def follow(self, detour: Detour) -> Paths:
        """The states in which its paths leave the outermost function."""
        frames = self.context.frames
        frames[:], self.context.generation = detour.frames, detour.generation
        paths = detour.paths if detour.is_inside else self.leave(detour.paths)
        while frames:
            outcomes = Paths()
            for address, state in self.each_apart(each_of(paths)):
                self.send_all(outcomes, self._run_function(address, state))
            paths = self.leave(outcomes)
        return paths

    def stack_pointer(self, state: State) -> Number:
        pointer = number(state.registers[self.context.arch.stack_pointer], 64, state.constraints)
        return fresh(pointer) if isinstance(pointer, Bits) else pointer

    def enter(self, target: int, state: State) -> Paths:
        self.context.block = None
        if self._depth >= tuning.DEEPEST_CALL:
            self.context.doubt(
                f"calls nest more than {tuning.DEEPEST_CALL} deep. If an argument decides that, give it a bound"
            )
            raise BudgetSpentError
        self._depth += 1
        try:
            return self._run_callee(target, state)
        finally:
            self._depth -= 1

    def _run_callee(self, target: int, state: State) -> Paths:
        if target not in self.program.special:
            return self._run_body(target, state)
        self.context.effects += 1
        special = SpecialCall(self.interpreter.access, target, state)
        special.release_on_entry()
        outcomes = (
            special.run_source(self._run_body, self._run_model) if special.source else self._run_body(target, state)
        )
        for _, outcome in each_of(outcomes):
            special.release_on_return(outcome)
        return outcomes

    def _run_body(self, target: int, state: State) -> Paths:
        if found := model_at(self.program, target):
            self.log.models[target], model = found
            return self._run_model(target, model, state)
        if self.context.image.is_code(target):
            self.log.functions[target] = None
            return self._cancelling.run(target, state)
        outcomes = Paths()
        self.context.effects += self.context.image.ifunc_at(target) is not None
        for implementation in self._implementations(target, state):
            self.send_all(outcomes, self.enter(implementation, state.copy()))
        return outcomes

    def _run_model(self, target: int, model: Model, state: State) -> Paths:
        return self.after_model(self.modelled(target, model, state))

    def modelled(self, target: int, model: Model, state: State) -> Call:
        call, observers = Call(self.interpreter.access, target, state), self.context.observers
        self.context.effects += self.log.models.setdefault(target, "") not in _ONLY_MEMORY
        try:
            for observer in observers:
                observer.before(state, None)
            model(call)
            for observer in observers:
                observer.after(state, None)
        except PathEndedError:
            call.has_ended = True
        return call

    def after_model(self, call: Call) -> Paths:
        """Its failures are detours, unless this is one already."""
        context, state, outcomes, failures = self.context, call.state, Paths(), Paths()
        callbacks = [] if call.callback is None else self.jump_targets(state, call.callback)
        for callback in () if call.has_ended else callbacks:
            frame, context.frames[-1] = context.frames[-1], call.frame_for_callback()
            for destination, outcome in each_of(self.enter(callback, state.copy())):
                if not call.gives_result_of_callback:
                    outcome.registers[call.convention.result] = call.result
                self.send(outcomes, destination, outcome)
            context.frames[-1], context.block = frame, None
        with suppress(PathEndedError):
            if not (call.has_ended or call.surely_calls_back):
                self._spread(outcomes, self.return_targets(state, call.leave()), state)
        for failure in call.failures:
            self._spread(failures, self.return_targets(failure.state, failure.leave()), failure.state)
        if context.generation:
            self.send_all(outcomes, failures)
        elif failures:
            context.detours.append(Detour(tuple(context.frames), failures, 1))
        return outcomes

    def _implementations(self, target: int, state: State) -> list[int]:
        """What stands behind an IFUNC or an import."""
        context, image, result = self.context, self.context.image, self.context.arch.convention.result
        if ifunc := image.ifunc_at(target):
            context.before_resolver(own := state.copy(), state)
            resolved = self.enter(ifunc.resolver, Call(self.interpreter.access, target, own).as_resolver())
            found = [
                at for _, end in each_of(resolved) for at in destinations(self._resolver, end, end.registers[result])
            ]
            self.log.implementations.update(dict.fromkeys(found))
            return found
        imported = image.import_at(target)
        if imported and (definition := image.definition_of(imported)) is not None:
            return [definition]
        if imported and imported.name in process.FUNCTIONS and image.can_start and not context.settings.from_start:
            context.doubt(f"{imported.name} has a model only for the first calls in a process. Give --from-start")
        elif imported and image.missing_libraries:
            libraries = " or ".join(image.missing_libraries)
            context.doubt(f"the code of {imported.name} is missing. It may be in {libraries}: give --sysroot")
        elif imported:
            context.doubt(f"the code of {imported.name} is missing. Give the binary that defines it as well")
        elif target:
            context.doubt("this jumps to an address that holds no code")
        return []

    def _run_function(self, entry: int, state: State) -> Paths:
        return self._finish(entry, {entry: [state]})

    def jump_targets(self, state: State, pointer: Value) -> list[int]:
        return destinations(self._resolver, state, pointer)

    def return_targets(self, state: State, pointer: Value) -> list[int]:
        return destinations(self._resolver, state, pointer)

    def _finish(self, entry: int, paths: Paths) -> Paths:
        """The paths are at blocks of the graph from that entry."""
        while any(key < RETURNING for key in paths):
            graph = self._graph(entry)
            for key in [key for key in paths if key < 0]:
                self.send_all(paths, {~key: paths.pop(key)})
            self.run_span(graph, range(len(graph.order)), paths, None)
        return {key - RETURNING: outcome for key, outcome in paths.items()}

    def _graph(self, entry: int) -> Graph:
        """With the computed jumps that this run has seen so far."""
        context, graph = self.context, self.program.graph(entry)
        if entry not in context.graphs:
            is_known = context.computed_jumps.keys().isdisjoint(block.end for block in graph.blocks.values())
            context.graphs[entry] = (
                graph if is_known else self.program.code.graph(entry, context.computed_jumps, self.program.special)
            )
        return context.graphs[entry]

    def run_span(self, graph: Graph, span: range, paths: Paths, loop: Loop | None) -> None:
        """Until no path is left at these positions."""
        order, position, start, stop = graph.order, graph.position, span.start, span.stop
        while True:
            first = min([at for key in paths if start <= (at := position.get(key, stop))], default=stop)
            if first >= stop:
                return
            if order[first] in graph.loop_ends:
                Loop(self, graph, order[first]).run(paths)
            else:
                self.run_block(graph, order[first], paths, loop)

    def send(self, paths: Paths, key: int, state: State, graph: Graph | None = None) -> None:
        if key not in paths:
            paths[key] = [state]
        elif partner := self._partner(paths[key], key, state, graph):
            self.join(partner, key, state, graph)
        else:
            paths[key].append(state)

    def join(self, into: State, key: int, state: State, graph: Graph | None) -> None:
        self.context.budget.spent += tuning.FORK_WORK
        block = self.program.block(graph.blocks[key]) if graph and key in graph.blocks else None
        dead, read = (block.dead, block.read) if block else ((), ())
        self._joins[key] += block is not None
        into.join(state, self.program.widths, dead, read, self._joins[key] <= tuning.MOST_GATED_JOINS)

    def _partner(self, states: list[State], key: int, state: State, graph: Graph | None) -> State | None:
        """The one to join it with, if any. Every state goes on either way, so any choice is sound."""
        context = self.context
        if not context.plan.is_careful:
            return states[0]
        context.budget.spent += tuning.FORK_WORK * len(states) // 4
        dead = self.program.block(graph.blocks[key]).dead if graph and key in graph.blocks else ()
        live = [name for name in self.program.compiler.words if name not in dead]
        unused = context.unused_stack(state)
        (clashes, numbers), nearest = min((each.clashes(state, live, unused), at) for at, each in enumerate(states))
        share = tuning.MOST_APART_IN_ALL // context.breadth
        if clashes:
            room = min(tuning.MOST_APART, max(share, 2))
        else:
            room = min(tuning.MOST_APART_BY_NUMBERS, share) if numbers and key < RETURNING else 0
        if len(states) < room:
            return None
        for one, other in itertools.combinations(states, 2) if clashes else ():  # two that are more alike make room
            context.budget.spent += tuning.FORK_WORK // 4
            if not one.clashes(other, live, unused)[0]:
                states.remove(other)
                self.join(one, key, other, graph)
                return None
        return states[nearest]

    def each_apart(self, states: list[_Path]) -> Iterator[_Path]:
        """While one is being followed, there is less room for others."""
        breadth = self.context.breadth
        self.context.breadth *= len(states)
        yield from states
        self.context.breadth = breadth

    def send_all(self, paths: Paths, more: Paths, graph: Graph | None = None) -> None:
        for key, state in each_of(more):
            self.send(paths, key, state, graph)

    def _spread(self, paths: Paths, keys: list[int], state: State) -> None:
        self.log.single_path &= len(keys) < 2
        self.context.forks += len(keys) > 1
        for key in keys:
            self.send(paths, key, state if key == keys[-1] else state.copy())

    def run_block(self, graph: Graph, address: int, paths: Paths, loop: Loop | None) -> None:
        states = paths.pop(address)
        for state in states if len(states) == 1 else self.each_apart(states):
            self._run_block(graph, address, state, paths, loop)

    def _run_block(self, graph: Graph, address: int, state: State, paths: Paths, loop: Loop | None) -> None:
        context, log = self.context, self.log
        if address not in graph.blocks:
            self._tail_call(address, address, state, paths)
            return
        block = self.program.block(graph.blocks[address])
        if block not in log.blocks:
            log.blocks[block] = None
            log.assumptions.update(dict.fromkeys(block.assumptions))
        log.steps += len(block.instructions)
        context.budget.spent += len(block.instructions) + 1
        context.block, context.step, last = block, 0, block.last
        if context.budget.spent > context.budget.limit:
            context.give_up()
        if context.budget.spent > context.next_report:
            context.report()
        if state.restored:
            self._check_restored(block, state)
        try:
            self.interpreter.run_block(block, state, self._cancelling.is_named(graph))
        except PathEndedError:
            return
        context.step = len(block.steps)
        state.clobber(block.written, len(context.frames) - 1)
        if block.moves_stack and last.flow not in ("call", "return"):
            pointer = state.registers[context.arch.stack_pointer]
            state.memory.saves = context.stack.still_saved(state.memory.saves, pointer, state.constraints)
        self._move_on(graph, block, state, paths, loop)

    def _move_on(self, graph: Graph, block: Block, state: State, paths: Paths, loop: Loop | None) -> None:
        context, last = self.context, block.last
        if state.is_hooked and state.unmodelled and last.flow == "branch":
            context.doubt(state.unmodelled.reason, state.unmodelled.address)  # it may have changed where this goes
        if last.flow == "branch":
            for target, each in self._sides(graph, block, last, state, loop):
                for observer in context.observers:
                    observer.transfer(target)
                self._go(graph, block, target, each, paths, loop)
        elif last.flow == "next" or (last.flow == "jump" and isinstance(last.target, int)):
            self._go(graph, block, graph.successors[block.start][0], state, paths, loop)
        elif last.flow == "unsupported":
            self.log.hints.is_blocked = True
            context.doubt(last.note or "this instruction is not modelled")
        elif last.flow == "trap":
            self.log.aborts.add(block.start)
            context.aborted += 1
        else:
            self._transfer(graph, block, last, state, paths)

    def _check_restored(self, block: Block, state: State) -> None:
        """A function that goes on to use what it has restored had stored a variable there, and not a save."""
        for name, bit in self.program.compiler.saved.items():
            if state.restored & bit and block.uses(name):
                state.registers[name] = anything(64, secret=True, pointer=True)
        state.restored &= ~block.written

    def _go(self, graph: Graph, block: Block, target: int, state: State, paths: Paths, loop: Loop | None) -> None:
        self.log.edges.add((block.start, target))
        if loop and target == loop.head:
            loop.arrivals.append(state)
            return
        if target not in graph.blocks and not self.program.is_stub(block.start):
            self.context.caller = block.address_of(len(block.steps))
        self.send(paths, target, state, graph)

    def _sides(
        self, graph: Graph, block: Block, last: Meaning, state: State, loop: Loop | None
    ) -> list[tuple[int, State]]:
        assert isinstance(last.target, int)
        truth, sides, constraints = state.registers[last.condition], (block.end, last.target), state.constraints
        if not isinstance(truth, int):
            truth = number(truth, 1, constraints)
        if isinstance(truth, int):
            return [(sides[truth & 1], state)]
        cases: list[Constraints | None] = [constraints, constraints]
        is_test = False
        if truth.secret:
            is_named = self.context.plan.names_secrets or self._cancelling.is_named(graph)
            if is_named and isinstance(truth, Linear) and (decided := only_outcome(truth, constraints)) is not None:
                return [(sides[decided], state)]
            self.context.reveal("branch", state)
        elif isinstance(truth, Linear):
            leaves = loop is not None and any(graph.position[side] not in loop.span for side in sides)
            for atom in atoms_in(truth) if leaves else ():
                atom.is_index = True
            if loop and loop.tests is not None:
                loop.tests.append(Test(truth, constraints, is_test := leaves))
            if (decided := constraints.constant(truth)) is not None:
                return [(sides[decided & 1], state)]
            self.context.budget.spent += tuning.FORK_WORK
            cases = [assuming_by_cases(constraints, truth, holds) for holds in (False, True)]
            if all(cases) and is_from_globals(truth) and sides[0] != sides[1]:
                cases = self._dispatch(block, truth, dict(zip(sides, cases, strict=True)))
        self.log.single_path &= is_test or not all(cases)
        self.context.forks += all(cases)
        return [(side, state.assuming(case)) for side, case in zip(sides, cases, strict=True) if case]

    def _dispatch(self, block: Block, truth: Linear, cases: dict[int, Constraints | None]) -> list[Constraints | None]:
        """A branch on flags alone chooses an implementation, and the plan may leave one of them to another run."""
        condition, closed = structure(truth), self.context.plan.closed
        self.log.dispatches.setdefault(block.start, tuple(Side(block.start, target, condition) for target in cases))
        self.log.flags.update(atom.args[0] for atom in atoms_in(truth) if atom.kind == "global")
        return [None if Side(block.start, target, condition) in closed else case for target, case in cases.items()]

    def _transfer(self, graph: Graph, block: Block, last: Meaning, state: State, paths: Paths) -> None:
        """A call, a return or a computed jump."""
        context, log, site = self.context, self.log, self.context.address
        if isinstance(last.target, int):
            targets = [last.target]
        else:
            find = self.return_targets if last.flow == "return" else self.jump_targets
            targets = find(state, state.registers[last.target])
        for observer, target in itertools.product(context.observers, targets):
            observer.transfer(target)
        if last.flow == "return":
            log.edges.add((block.start, LEFT))
            self._spread(paths, [RETURNING + target for target in targets], state)
            return
        log.single_path &= len(targets) < 2
        context.forks += len(targets) > 1
        log.calls[block.start] = targets
        for target in targets:
            own = state if len(targets) == 1 else self._bound_for(state, state.registers[str(last.target)], target)
            if len(targets) > 1 and last.flow == "jump" and last.target in context.arch.registers:
                own.registers[str(last.target)] = context.layout.address(target)  # hardened code checks that
            if not self.program.is_stub(site):
                context.caller = site
            if last.flow == "call":
                self._call_from(graph, block, site, target, own, paths)
            elif target not in graph.position and (len(graph.order) == 1 or self.program.starts_function(target)):
                self._tail_call(block.start, target, own, paths)
            else:
                self._jump(graph, block, target, own, paths)

    def _bound_for(self, state: State, pointer: Value, target: int) -> State:
        """The state on the way to one of several targets, which may show what else was chosen along with it."""
        constraints = state.constraints.copy()
        if isinstance(pointer, Linear) and pointer.gates:
            distance = subtract(pointer, self.context.layout.address(target))
            constraints = constraints if constraints.narrow(distance, (0, 0)) else state.constraints
        return state.assuming(constraints)

    def _jump(self, graph: Graph, block: Block, target: int, state: State, paths: Paths) -> None:
        if target in graph.successors[block.start]:
            self._go(graph, block, target, state, paths, None)
        else:
            self.log.edges.add((block.start, target))
            self.context.computed_jumps.setdefault(block.end, []).append(target)
            self.context.graphs.pop(graph.order[0], None)
            self.send(paths, ~target, state)

    def _tail_call(self, origin: int, target: int, state: State, paths: Paths) -> None:
        aborted = self.context.aborted
        for destination, outcome in each_of(self.enter(target, state)):
            self.log.edges.add((origin, LEFT))
            self.send(paths, RETURNING + destination, outcome)
        if self.context.aborted > aborted:
            self.log.aborts.add(origin)

    def _call_from(self, graph: Graph, block: Block, site: int, target: int, state: State, paths: Paths) -> None:
        aborted, layout = self.context.aborted, self.context.layout
        return_address = layout.address(block.end, self.context.image.group_of(site))
        for destination, outcome in each_of(self.call(target, state, site, return_address)):
            outer = self.context.frames[-1].return_address
            if destination != block.end and [destination] == destinations(self._resolver, outcome, outer):
                self.log.edges.add((block.start, LEFT))  # the callee has left this function too
                self.send(paths, RETURNING + destination, outcome)
            else:
                self._jump(graph, block, destination, outcome, paths)
        if self.context.aborted > aborted:
            self.log.aborts.add(block.start)
