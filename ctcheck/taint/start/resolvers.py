"""The resolvers of IFUNCs. The loader may run each before any constructor, at its first call, or never.

So a resolver knows nothing of writable data, and what it may write is not known before or after it has run.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ctcheck.binary.sections import Section
from ctcheck.contract.model import Call, Contract
from ctcheck.errors import InputError
from ctcheck.platform.calls import RETURN
from ctcheck.platform.placement import place_call
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context, Plan
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import PAGE_BITS, Data
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.fixpoint.entry import Entry
from ctcheck.taint.fixpoint.run import Subject
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.models import call as models
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.interpreter import Interpreter

_BUDGET = 5_000_000


class _Loader(Walker):
    def enter(self, target: int, state: State) -> Paths:
        is_resolver = len(self.context.frames) == 1 and not self._depth
        return super().enter(
            target, models.Call(self.interpreter.access, target, state).as_resolver() if is_resolver else state
        )


def written_by(subject: Subject, resolver: int) -> Iterator[range]:
    """The addresses that it may write, whatever writable data holds."""
    context, call = Context(subject.program, Plan(_BUDGET), subject.pointers), Call("a resolver", ())
    entry, layout, outcomes = Entry(context, Contract("", (call,)), suspicious=False), context.layout, Paths()
    state = State({}, Memory(layout), Constraints(budget=context.budget))
    entry.prepare(state, place_call(context.image, call, resolver))
    with suppress(BudgetSpentError):
        loader = _Loader(context, Interpreter(context, Access(context)))
        outcomes = loader.call(resolver, state, None, layout.address(RETURN))
    if context.log.doubts or context.detours:
        name = subject.program.variable_name(resolver)
        raise InputError(f"{name} resolves an IFUNC in a way that --from-start cannot follow. Leave that option out.")
    for _, outcome in each_of(outcomes):
        for at, _, _ in Memory(layout).differences(outcome.memory):
            if isinstance(region := layout.region_of(at >> PAGE_BITS), Data):
                yield range(at - region.origin, at - region.origin + 8)
        spread = (region.section for region in outcome.memory.spreads if isinstance(region, Data))
        yield from (range(section.start, section.end) for section in spread)


def forget(state: State, ranges: Iterable[range], sections: Sequence[Section]) -> None:
    """Those bytes of those writable sections may hold anything public, or else what they do now."""
    layout = state.memory.layout
    for each in ranges:
        for section in (section for section in sections if section.start < each.stop and each.start < section.end):
            if data := layout.data_at(section.start):
                start, end = data.origin + max(each.start, section.start), data.origin + min(each.stop, section.end)
                state.memory.forget(data, data.base, layout.any_size(), state.constraints)
                state.memory.weaken(data, start, end, anything(64, pointer=True), state.constraints)
