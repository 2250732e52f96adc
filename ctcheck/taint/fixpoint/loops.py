"""Goes round one loop: round by round while that is cheap, and then with a state that covers every later round."""

import functools
import itertools
from collections.abc import Iterator
from typing import Protocol

from ctcheck.code.graph import Graph
from ctcheck.isa.ir import Operand
from ctcheck.isa.operations import signed
from ctcheck.taint import tuning
from ctcheck.taint.budget import Cost
from ctcheck.taint.context import Context
from ctcheck.taint.domains.linear import Linear, next_serial, split_base, subtract
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Value, resolved
from ctcheck.taint.fixpoint.heap import LatestBlocks
from ctcheck.taint.fixpoint.invariants import Invariant, Test
from ctcheck.taint.fixpoint.liveness import dead_at
from ctcheck.taint.fixpoint.relations import guess_relations


class Walker(Protocol):
    """What a loop needs of the walker."""

    context: Context

    def run_block(self, graph: Graph, address: int, paths: Paths, loop: "Loop | None") -> None: ...
    def run_span(self, graph: Graph, span: range, paths: Paths, loop: "Loop | None") -> None: ...
    def join(self, into: State, key: int, state: State, graph: Graph | None) -> None: ...
    def each_apart(self, states: list[State]) -> Iterator[State]: ...
    def send(self, paths: Paths, key: int, state: State, graph: Graph | None = None) -> None: ...
    def send_all(self, paths: Paths, more: Paths, graph: Graph | None = None) -> None: ...


class Loop:
    """One entry into the loop. The walker puts each state that comes back to the head in `arrivals`."""

    def __init__(
        self, walker: Walker, graph: Graph, head: int, strayings: int = 0, blocks: LatestBlocks | None = None
    ) -> None:
        self.walker = walker
        self.log, self.budget = walker.context.log, walker.context.budget
        self.graph = graph
        self.head = head
        self.span = range(graph.position[head], graph.loop_ends[head])
        self.arrivals: list[State] = []
        self.tests: list[Test] | None = None
        self._blocks = blocks or (LatestBlocks(walker.context.layout) if walker.context.plan.is_careful else None)
        self._first_region = self._blocks.first if self._blocks else len(walker.context.layout.regions)
        self._spare_rounds = tuning.SPARE_ROUNDS
        self._strayings = strayings  # how often its paths have entered it anew
        self._may_part = strayings < (tuning.MOST_STRAYINGS if walker.context.plan.is_careful else 1)

    @functools.cached_property
    def dead(self) -> frozenset[Operand]:
        context = self.walker.context
        if context.dead.get(self.head, (None,))[0] is not self.graph:
            context.dead[self.head] = self.graph, dead_at(context.program, self.graph, self.head)
        return context.dead[self.head][1]

    def run(self, paths: Paths) -> None:
        """Takes the paths that are inside the loop to where they leave it."""
        inside = {key: paths.pop(key) for key in list(paths) if self.graph.position.get(key, -1) in self.span}
        context = self.walker.context
        context.nesting += 1
        context.deepest_nesting = max(context.nesting, context.deepest_nesting) if context.nesting > 1 else 1
        if list(inside) == [self.head]:
            for state in self.walker.each_apart(inside[self.head]):
                self._run({self.head: [state]}, state.copy(), paths)
        else:
            self._run(inside, None, paths)
        context.nesting -= 1

    def _run(self, inside: Paths, before: State | None, paths: Paths) -> None:
        log, plan, head = self.log, self.walker.context.plan, self.head
        is_nest = any(self.graph.order[at] in self.graph.loop_ends for at in self.span[1:])
        brief = tuning.BRIEF_AGAIN if head in log.hints.long_loops else tuning.BRIEF_NEST if is_nest else tuning.BRIEF
        limit = plan.cost if head in plan.loops else brief
        start, rounds, forks, strays = log.steps, 0, 0, Paths()
        most_work = self.budget.spent + tuning.WORK_PER_STEP * limit.steps
        self.tests = None
        if before and head not in plan.loops and (earlier := self.walker.context.invariants.get(self._place())):
            inside = self._widen(Invariant.like(earlier, self._for_head(before)), strays, Cost(0, 1)) or {}
        while head in inside and (state := self._round(inside, before, strays)):
            rounds, forks = rounds + 1, forks + bool(inside or (len(self.arrivals) > 1 and self._blocks))
            limit = tuning.BRIEF if limit is tuning.BRIEF_NEST and rounds > tuning.MOST_LAYERS else limit
            self.walker.send_all(paths, inside, self.graph)
            is_spent = forks >= limit.forks or log.steps - start >= limit.steps or self.budget.spent >= most_work
            is_ending = is_spent and before and not forks and self._ends_soon(before, state)
            # A relation shows only until its sums have grown too long to keep, so such a loop is widened at once.
            if (
                before
                and not is_ending
                and (is_spent or (head not in plan.loops and guess_relations(before, state, self._live())))
            ):
                if not forks:
                    log.hints.long_loops.add(head)
                may_go_on = is_spent and not forks and self._may_go_on(limit)
                invariant = Invariant(self.walker.context, before, self._for_head(state.copy()), self.dead)
                widened = self._widen(invariant, strays, Cost(log.steps - start, forks), may_go_on)
                if widened is not None:
                    inside = widened
                    break
                limit, start, self.tests, is_spent = tuning.UNCOUNTED, log.steps, None, False
                most_work = self.budget.spent + tuning.WORK_PER_UNCOUNTED_STEP * limit.steps
            before, inside = state.copy() if is_spent or self._blocks else None, {head: [state]}
        self.walker.send_all(paths, inside, self.graph)
        if strays:
            Loop(self.walker, self.graph, head, self._strayings + 1, self._blocks).run(strays)
            self.walker.send_all(paths, strays, self.graph)

    def _ends_soon(self, before: State, after: State) -> bool:
        """A guess from one round, by how much nearer the two sides of a test have come. Widening takes rounds too."""
        graph, program = self.graph, self.walker.context.program
        inside = (start for start in graph.order[self.span.start : self.span.stop] if start in graph.blocks)
        exits = (each for each in inside if any(graph.position[to] not in self.span for to in graph.successors[each]))
        for sides in filter(None, (program.block(graph.blocks[start]).compared for start in exits)):
            old, new = (_gap(state, *sides) for state in (before, after))
            if old is not None and new is not None and old != new and 0 <= new / (old - new) <= self._spare_rounds:
                self._spare_rounds -= 1
                return True
        return False

    def _may_go_on(self, limit: Cost) -> bool:
        """Not if that has once been in vain."""
        in_vain = self.log.hints.endless_loops
        in_vain.update([self.head] * (limit is tuning.UNCOUNTED))
        return self.head not in in_vain and self.head not in self.walker.context.plan.loops

    def _for_head(self, state: State) -> State:
        if self._blocks:
            self._blocks.forget(state)
        return state

    def _place(self) -> object:
        return self.head, *(frame.call_site for frame in self.walker.context.frames)

    def _widen(self, invariant: Invariant, strays: Paths, spent: Cost, may_go_on: bool = False) -> Paths | None:
        """None if unrolling `may_go_on`, and no test bounds the count. Only the loop's own values then show its end."""
        context, log, head = self.walker.context, self.log, self.head
        context.widening.append(head)
        log.hints.widened.setdefault(head, None)
        while True:
            paths, own_strays, self.tests, start = {head: [invariant.head.copy()]}, Paths(), [], log.steps
            back = self._round(paths, invariant.head, own_strays)
            self.budget.spent += tuning.ROUND_WORK
            invariant.learn(self.tests)
            if back is None or invariant.covers(back):
                break
            if may_go_on and not (invariant.rounds or paths or invariant.turning_points[invariant.count]):
                context.widening.pop()
                return None
            invariant.widen(back)
        context.widening.pop()
        for _, state in each_of(paths):
            invariant.settle(state)
        context.widenings[place := self._place()] += bool(spent.forks)
        is_due = context.widenings[place] >= (
            1 if context.deepest_nesting >= tuning.DEEP_NEST else tuning.MANY_WIDENINGS
        )
        if is_due and (context.deepest_nesting >= tuning.DEEP_NEST or not context.plan.is_careful):
            context.invariants[place] = invariant
        rounds = invariant.most_rounds
        if rounds is not None or not spent.forks:  # with no fork, its own values end it, however they do that
            cost = Cost(spent.steps + (rounds or 0) * (log.steps - start), spent.forks and spent.forks + (rounds or 0))
            log.hints.widened[head] = min(cost, log.hints.widened[head] or cost)
        log.single_path &= invariant.is_counted
        self.walker.send_all(strays, own_strays, self.graph)
        return paths

    def _round(self, paths: Paths, start: State | None, strays: Paths) -> State | None:
        """The state that is back at the head.

        One that comes back with its pointers in other buffers than the rest, as for the last block of a message, is
        put in `strays`. It enters the loop by itself afterwards, since joining it would blur every round.
        """
        walker, head = self.walker, self.head
        self.arrivals, first, known = [], next_serial(), len(paths[head][0].constraints.known)
        walker.run_block(self.graph, head, paths, self)
        if len(self.span) > 1:
            walker.run_span(self.graph, self.span[1:], paths, self)
        arrivals = self.arrivals + paths.pop(head, [])
        for state in arrivals:  # or what inner loops have learnt would pile up, and crowd out what matters
            if len(state.constraints.known) > known + tuning.MANY_CONSTRAINTS:
                state.forget_locals(first, self._live(), walker.context.unused_stack(state))
        if start and self._may_part and len(self.span) > 1:
            arrivals = [case for state in list(arrivals) for case in self._parted(start, state, paths, first)]
        may_forget = self._blocks or self.tests is not None  # by renaming, or by widening
        for observer, state in itertools.product(walker.context.observers, arrivals) if may_forget else ():
            observer.may_forget(state, self._first_region)
        for state in arrivals if self._blocks else ():
            if start and self._blocks:
                self._blocks.rename(state, [(old, new) for _, old, new in self._changes(start, state)])
        is_strict = start and self._blocks and self._may_part and self.tests is not None
        if len(arrivals) < 2 and not is_strict:
            return arrivals[0] if arrivals else None
        usual = [state for state in arrivals if start and self._are_alike(start, state)]
        usual = usual or ([start] if start and is_strict else arrivals[:1])
        joined: State | None = None
        for state in arrivals:
            if self._may_part and state not in usual and not self._are_alike(usual[0], state):
                walker.send(strays, head, state, self.graph)
            elif joined:
                walker.join(joined, head, state, self.graph)
            else:
                joined = state
        return joined

    def _parted(self, start: State, state: State, paths: Paths, first: int) -> list[State]:
        """Undoes a join in the round if one of its sides is about to leave the loop, or points to other buffers."""
        if self._leaves_at_once(state, paths):
            return []
        values = [new for _, _, new in self._changes(start, state) if isinstance(new, Linear) and new.gates]
        choosers = {
            atom.gate[0]: None for value in values for atom, _ in value.terms if atom.gate and atom.serial > first
        }
        for chooser in [each for each in choosers if state.constraints.constant(each) is None][: tuning.MOST_PARTED]:
            sides = (state.constraints.on_side(chooser, second) for second in (False, True))
            cases = [state.assuming(constraints) for constraints in sides if constraints]
            self.walker.context.forks += len(cases) > 1  # after a conditional move, no branch has counted this
            staying = [case for case in cases if not self._leaves_at_once(case, paths)]
            if len(staying) < 2 or not self._are_alike(*staying):
                return staying
        return [state]

    def _leaves_at_once(self, state: State, paths: Paths) -> bool:
        """If the head is a test that sends this state out of the loop, it is sent."""
        graph, head = self.graph, self.head
        block, outcomes = graph.blocks[head], {head: [state.copy()]}
        if len(block.instructions) > tuning.LONGEST_TEST or all(
            graph.position[to] in self.span for to in graph.successors[head]
        ):
            return False
        self.walker.run_block(graph, head, outcomes, None)
        if any(graph.position.get(key, -1) in self.span for key in outcomes):
            return False
        self.walker.send_all(paths, outcomes, graph)
        return True

    def _changes(self, a: State, b: State) -> Iterator[tuple[str | int, Value, Value]]:
        return a.differences(b, self._live())

    def _live(self) -> list[str]:
        return [
            name
            for name, width in self.walker.context.arch.registers.items()
            if 1 < width <= 64 and name not in self.dead
        ]

    def _are_alike(self, a: State, b: State) -> bool:
        pairs = ((resolved(x, a.constraints), resolved(y, b.constraints)) for _, x, y in self._changes(a, b))
        roots = ((split_base(x)[0], split_base(y)[0]) for x, y in pairs if type(x) is Linear and type(y) is Linear)
        return not any(x and y and x is not y for x, y in roots)


def _gap(state: State, *operands: Operand) -> int | None:
    a, b = (state.registers.get(each) if isinstance(each, str) else each for each in operands)
    gap = subtract(a, b) if isinstance(a, int | Linear) and isinstance(b, int | Linear) else None
    return signed(gap, 64) if isinstance(gap, int) else None
