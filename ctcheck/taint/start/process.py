"""Where the runs of a contract begin, if its calls are the first that a new process makes.

Set-up can take millions of instructions, and is the same in every run. So it is followed once, and every
run goes on from its checkpoints.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctcheck.binary.start import is_null, start_of
from ctcheck.contract.model import WORD, Call, Constant, Contract
from ctcheck.platform.process import SINGLE_THREADED
from ctcheck.taint import tuning
from ctcheck.taint.context import Context, Plan
from ctcheck.taint.domains.state import State
from ctcheck.taint.fixpoint.calls import Calls, Pending, Progress
from ctcheck.taint.fixpoint.entry import Entry, has_secrets
from ctcheck.taint.fixpoint.run import RepeatError, Subject, Watcher
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.start.checkpoints import Checkpoints
from ctcheck.taint.start.failures import Failures
from ctcheck.taint.start.flags import TestedFlags, cases, name_flags
from ctcheck.taint.start.path import SetUp
from ctcheck.taint.start.resolvers import forget, written_by
from ctcheck.taint.start.walker import StartWalker

NEW_PROCESS = (
    "These calls are the first that a new process makes, with an empty environment, no files and no other libraries."
)


class Process:
    """`watchers` see the set-up."""

    def __init__(self, subject: Subject, watchers: Sequence[Watcher], budget: int) -> None:
        self._subject, self._watchers, self._budget = subject, watchers, budget
        self._start = start_of(subject.program.image, subject.entries)
        self._resolved = [each for resolver in self._start.resolvers for each in written_by(subject, resolver)]
        self._start = self._start.with_unknown(self._resolved)
        constructors = [(Call(subject.program.variable_name(each), ()), each) for each in self._start.constructors]
        calls = [*constructors, *zip(subject.contract.calls, subject.entries, strict=True)]
        self._calls = dict(enumerate(calls, -len(constructors)))
        self._failures = Failures()
        self._known_flags: list[int] = []
        self._made_for: object = None
        self._work = 0

    def context(self, plan: Plan) -> Context:
        """Set-up that fills its tables by what the CPU can do is blurred by joins, and ends in a doubt.

        It is then followed once for each value of the bits that it has tested.
        """
        subject = self._subject
        while self._made_for != (wanted := (plan.stack, len(self._failures.followed), len(self._known_flags))):
            self._made_for = wanted
            self._first = Context(subject.program, Plan(self._budget - self._work, stack=plan.stack), subject.pointers)
            with suppress(RepeatError):
                if not self._find_checkpoints(self._first):
                    self.refine()
            self._work += self._first.budget.spent
        self._first.frames.clear()
        plan = plan._replace(budget=min(plan.budget, self._budget - self._work))
        return Context(subject.program, plan, subject.pointers, self._first.stack)

    def refine(self) -> bool:
        """Says whether later runs will know more of the CPU's flags."""
        new = [flag for flag in self._tested_flags if flag not in self._known_flags]
        if is_room := 0 < len(new) <= tuning.MOST_KNOWN_FLAGS - len(self._known_flags):
            self._known_flags += new
            self._failures = Failures()
        return is_room

    def _find_checkpoints(self, context: Context) -> bool:
        """Says whether every path has come to its end or to a secret without a doubt."""
        log = context.log
        context.layout.unknown_in = functools.partial(self._start.unknown_in, context.image)
        context.layout.is_null = functools.partial(is_null, context.image)
        context.on_progress, context.plan = self._subject.on_progress, context.plan._replace(enough=1)
        log.observers = [watcher(context) for watcher in self._watchers]
        context.observers += log.observers
        context.assume(NEW_PROCESS)
        set_up = self._set_up = SetUp(self._failures, TestedFlags(self._known_flags))
        log.set_up, self._entry = set_up.blocks, Entry(context, self._subject.contract, suspicious=False)
        walker = StartWalker(context, Interpreter(context, Access(context)), set_up, hears_every_access=True)
        calls = self._calls_in(walker)
        calls.pending.append(Pending(min(self._calls), self._entry.values, self._first_state(context)))
        self._checkpoints = checkpoints = Checkpoints(calls, self._is_no_set_up)
        set_up.on_checkpoint, set_up.on_input = checkpoints.keep, checkpoints.stop
        checkpoints.find()
        set_up.on_checkpoint, set_up.on_input = None, lambda: None
        self._tested_flags = list(set_up.flags.bits)
        return checkpoints.is_clear

    def _is_no_set_up(self, number: int) -> bool:
        """A call may be given a secret in a register. And a wrong path may part from any branch of the contract's."""
        is_speculative = self._subject.program.settings.speculation
        return number >= 0 and (is_speculative or any(each.secret for each in self._part(number).scalars))

    def _first_state(self, context: Context) -> State:
        state = self._entry.first_state()
        for address in context.image.addresses_of(SINGLE_THREADED):
            if data := context.layout.data_at(address):
                state.memory.write(data, data.origin + address, 1, 1, state.constraints)
        return state

    def calls(self, context: Context, suspicious: bool, walker: Callable[[Context, Interpreter], Walker]) -> Calls:
        """A long set-up has passed the arguments that a call leaves out as public, so none of them is suspected."""
        first, log, interpreter = self._first, context.log, Interpreter(context, Access(context))
        log.add(dataclasses.replace(first.log, returned=False, residues={}, dispatches={}))
        log.single_path, log.set_up = first.log.single_path, self._set_up.blocks
        log.is_suspicious = suspicious = suspicious and not self._checkpoints.is_long
        context.scalars, context.throws_own_types = first.scalars, first.throws_own_types
        context.trusted_hooks.update(first.trusted_hooks)
        self._entry.use_in(context, suspicious)
        is_usual = walker is Walker and not (context.settings.wiped or context.settings.speculation)
        calls = self._calls_in(
            StartWalker(context, interpreter, self._set_up) if is_usual else walker(context, interpreter)
        )
        calls.pending.extend(self._checkpoints.copies(context))
        return calls

    def _calls_in(self, walker: Walker) -> Calls:
        calls = Calls(self._calls, walker, self._entry)
        walker.context.before_resolver = self._before_resolver
        calls.before_call = lambda progress: self._before_call(calls, progress)
        self._set_up.is_given_secrets = lambda: calls.number >= 0 and has_secrets(self._part(calls.number))
        return calls

    def _before_resolver(self, own: State, callers: State) -> None:
        sections = [section for unit in self._start.units for section in unit.sections() if section.writable]
        forget(own, [range(WORD)], sections)
        forget(callers, self._resolved, sections)

    def _part(self, number: int) -> Contract:
        return dataclasses.replace(self._subject.contract, calls=(self._calls[number][0],))

    def _before_call(self, calls: Calls, progress: list[Progress]) -> None:
        """Constructors, and calls that are given only constants, are where a library finds what the CPU can do."""
        earlier = self._calls[calls.number - 1][0].arguments if calls.number > 0 else ()
        for index, (state, values) in enumerate(progress if calls.number >= 0 else ()):
            if calls.number == 0:
                self._entry.mark_secret_globals(state)
                self._entry.pin(state)
            if all(isinstance(each, Constant) for each in earlier) and not calls.context.generation:
                name_flags(state, calls.number, self._known_flags)
                first, *others = cases(state, self._known_flags)
                progress[index] = first, values
                calls.pending.extend(Pending(calls.number, values, each) for each in others)
                calls.context.log.single_path &= not others
