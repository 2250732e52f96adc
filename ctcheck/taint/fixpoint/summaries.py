"""A costly function that is called again and again is analysed once for each kind of input.

A summary comes from one analysis of the call, in which the caller's registers were unknown secrets. It applies to a
later call from the same place and stack pointer, under the same constraints or more, whose inputs the earlier ones
describe. What the analysis showed holds there too, so there is nothing new to find and the outputs are the same. Atoms
that it made stood for values of the earlier call, so they are reduced to their bits.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ctcheck.taint import tuning
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, anything, is_pointer, leq_bits
from ctcheck.taint.domains.linear import Linear, atoms_in, fresh, next_serial
from ctcheck.taint.domains.state import Location, Paths, State, each_of
from ctcheck.taint.domains.values import Pack, Value, plain, secret_bits
from ctcheck.taint.fixpoint.attempts import take_back
from ctcheck.taint.fixpoint.footprint import Footprint
from ctcheck.taint.fixpoint.operands import Accesses

Enter = Callable[[int, State], Paths]


class Summary(NamedTuple):
    """`entry` is the state that it was made from. An input that is `blurred` stands for all that its bits describe."""

    entry: State
    inputs: dict[Location, Value]
    blurred: frozenset[Location]
    outputs: dict[Location, Value]
    destination: int
    unsaved: int
    steps: int
    blame: dict[Location, int]


class Summaries:
    def __init__(self, context: Context, enter: Enter) -> None:
        self._context, self._enter = context, enter
        self._known: dict[object, list[Summary]] = {}
        self._calls = Counter[object]()
        self._steps: dict[int, int] = {}  # of the last call of each function
        self._misses = Counter[int]()  # summaries that were made of it, less those that were used
        self._tokens: dict[int, dict[Value, str]] = {}  # for each depth, with the register that each stands for
        self._footprint: Footprint | None = None  # of the innermost call that is being summarised

    def call(self, target: int, state: State) -> Paths:
        """Its frame has been pushed."""
        context, start = self._context, self._context.log.steps
        if self._steps.get(target, 0) >= tuning.LEAST_SUMMARISED and self._may_summarise(state):
            frame = context.frames[-1]
            self._calls[key := (target, frame.base, frame.return_address)] += 1
            known = self._known.setdefault(key, [])
            summary = next((each for each in known if self._fits(each, state)), None)
            self._misses[target] -= summary is not None and self._misses[target] < tuning.MOST_MISSES
            if (
                summary is None
                and self._calls[key] > tuning.CALLS_BEFORE_SUMMARY
                and self._misses[target] < tuning.MOST_MISSES
            ):
                summary = self._summarise(target, state, known)
            if summary:
                return self._apply(summary, target, state)
        outcomes = self._enter(target, state)
        self._steps[target] = context.log.steps - start
        return outcomes

    def _may_summarise(self, state: State) -> bool:
        context = self._context
        if context.plan.is_careful or context.image.is_go or len(context.frames) < 2:
            return False
        others = (each for each in context.observers if each is not self._footprint)
        return _is_plain(state) and all(each.allows_summaries and type(each) is not Accesses for each in others)

    def _fits(self, summary: Summary, state: State) -> bool:
        entry, constraints = summary.entry, state.constraints
        self._context.budget.spent += len(summary.inputs) // 2
        if (
            entry.memory.spreads != state.memory.spreads
            or not entry.constraints.known.items() <= constraints.known.items()
        ):
            return False
        for location, value in summary.inputs.items():
            held = state.held(location)
            is_within = (
                location in summary.blurred and isinstance(value, Bits) and leq_bits(plain(held, constraints), value)
            )
            if not (held == value or is_within):
                return False
        return self._spares_saves(summary, state)

    def _spares_saves(self, summary: Summary, state: State) -> bool:
        depth = len(self._context.frames) - 1
        places = (at & -8 for at, save in state.memory.saves.items() if save.depth < depth)
        return not any(at in summary.inputs or at in summary.outputs for at in places)

    def _tokens_here(self) -> dict[Value, str]:
        depth, context = len(self._context.frames), self._context
        if depth not in self._tokens:
            unknown = anything(8 * context.layout.word, secret=True, pointer=True)
            self._tokens[depth] = {fresh(unknown): name for name in context.program.convention.callee_saved}
        return self._tokens[depth]

    def _summarise(self, target: int, state: State, known: list[Summary]) -> Summary | None:
        """None if the call is not fit for it. All that the attempt has reported is then taken back."""
        context, log, tokens, entry = self._context, self._context.log, self._tokens_here(), state.copy()
        is_huge = self._steps[target] >= tuning.LEAST_BLURRED and len(known) >= tuning.MISSES_BEFORE_BLURRING
        blurred = self._blur(entry, known[-1]) if is_huge else frozenset()
        made = len(context.summaries)
        entry.registers.update({name: token for token, name in tokens.items()})
        before = log.leaks.copy(), log.doubts.copy(), log.leftovers.copy(), context.budget.limit, len(context.detours)
        first, steps, events = next_serial(), log.steps, (context.aborted, context.effects)
        outer, observers, footprint = self._footprint, context.observers, Footprint(context, tokens)
        self._footprint = footprint
        context.observers = [*(each for each in observers if not each.is_stepwise), footprint]
        try:
            outcomes = each_of(self._enter(target, entry.copy()))
        except BudgetSpentError:
            log.leaks = before[0]  # one may be of a token
            raise
        finally:
            self._footprint, context.observers = outer, observers
        is_quiet = (log.leaks.keys(), log.doubts.keys()) == (before[0].keys(), before[1].keys())
        is_quiet &= events == (context.aborted, context.effects) and len(context.detours) == before[4]
        outputs = self._outputs(footprint, entry, outcomes[0][1], first, bool(blurred)) if len(outcomes) == 1 else None
        steps, log.steps = log.steps - steps, steps
        if is_quiet and footprint.is_whole and outputs is not None:
            inputs = {each: entry.held(each) for each in footprint.inputs if each not in tokens.values()}
            destination, outcome = outcomes[0]
            blame = {
                at: address for at, address in outcome.blame.items() if at in outputs and at not in tokens.values()
            }
            summary = Summary(entry, inputs, blurred, outputs, destination, outcome.unsaved, steps, blame)
            if self._spares_saves(summary, state):
                known.append(summary)
                context.summaries.append(known)
                self._misses[target] += 1
                return summary
        log.leaks, log.doubts, log.leftovers, context.budget.limit, _ = before
        take_back(context, before[4], made)
        self._misses[target] += tuning.MOST_MISSES // (1 if is_quiet else 2)  # a finding is new only once
        return None

    def _blur(self, entry: State, earlier: Summary) -> frozenset[Location]:
        """Numbers that differ from one call to the next are given up, so that the next summary fits them all."""
        blurred = set()
        for location, old in earlier.inputs.items():
            new = entry.held(location)
            is_number = not any(
                is_pointer(plain(each, entry.constraints)) and type(each) is not Bits for each in (old, new)
            )
            if is_number and (old != new or location in earlier.blurred):
                width = self._context.arch.registers[location] if isinstance(location, str) else 64
                may_point = any(is_pointer(plain(each, entry.constraints)) for each in (old, new))
                entry.put(location, anything(width, bool(secret_bits(old) | secret_bits(new)), may_point))
                blurred.add(location)
        return frozenset(blurred)

    def _outputs(
        self, footprint: Footprint, entry: State, end: State, first: int, is_blurred: bool
    ) -> dict[Location, Value] | None:
        """None if they would say much less than the state does."""
        context, tokens, outputs = self._context, self._tokens_here(), {}
        pointer = entry.registers[context.arch.stack_pointer]
        if not (_is_plain(end) and end.memory.spreads == entry.memory.spreads and type(pointer) is Linear):
            return None
        if end.restored or any(end.registers[name] is not token for token, name in tokens.items()):
            return None
        unused = range(context.layout.stack.start, pointer.at if pointer.region is context.layout.stack else 0)
        for location in footprint.outputs | {context.arch.stack_pointer}:
            value = end.held(location)
            forms = [value] if type(value) is Linear else [f[2] for f in value.fields] if type(value) is Pack else []
            atoms = [atom for form in forms for atom in atoms_in(form)] if value not in tokens else []
            if any(atom.form in tokens or (atom.serial > first and not atom.args) for atom in atoms):
                result = context.program.convention.result
                is_left = location == result if isinstance(location, str) else location not in unused
                value = plain(value, end.constraints)
                if location == context.arch.stack_pointer or (is_left and not is_blurred):
                    return None
            outputs[location] = value
        return outputs

    def _apply(self, summary: Summary, target: int, state: State) -> Paths:
        context, log, tokens = self._context, self._context.log, self._tokens_here()
        steps = log.steps + summary.steps
        if any(each.is_stepwise and each is not self._footprint for each in context.observers):
            self._enter(target, state.copy())  # so that the audit sees the callee, and checks the summary after it
        if self._footprint:
            self._footprint.read([*summary.inputs, *tokens.values()])
            self._footprint.write([each for each in summary.outputs if each not in tokens.values()])
        kept = {token: state.registers[name] for token, name in tokens.items()}
        for location, value in summary.outputs.items():
            state.put(location, kept.get(value, value))
        state.unsaved, log.steps, self._steps[target] = summary.unsaved, steps, summary.steps
        state.blame.update(summary.blame.items())
        context.budget.spent += len(summary.outputs)
        return {summary.destination: [state]}


def _is_plain(state: State) -> bool:
    return not (state.memory.views or state.memory.windows or state.overrun or state.unmodelled)
