"""One run of the engine over a contract's calls."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ctcheck.contract.model import Contract
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.context import Context, Plan
from ctcheck.taint.fixpoint.calls import Calls, Pending
from ctcheck.taint.fixpoint.entry import Entry, has_secrets
from ctcheck.taint.fixpoint.walker import Walker
from ctcheck.taint.log import Log
from ctcheck.taint.models.traces import Traces
from ctcheck.taint.notes import Note
from ctcheck.taint.observers import Observer
from ctcheck.taint.program import Program
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.interpreter import Interpreter

if TYPE_CHECKING:
    from ctcheck.taint.points_to.pointers import Pointers

Watcher = Callable[[Context], Observer]


class RepeatError(Exception):
    """The run has left something out that it should not have. The next one will not."""


class Origin(Protocol):
    """Where runs begin, other than at the contract's first call with nothing known."""

    def context(self, plan: Plan) -> Context: ...
    def refine(self) -> bool: ...
    def calls(self, context: Context, suspicious: bool, walker: Callable[[Context, Interpreter], Walker]) -> Calls: ...


class Subject(NamedTuple):
    """A contract, the address of each function that it calls, and what the writable pointers can hold."""

    program: Program
    contract: Contract
    entries: Sequence[int]
    pointers: "Callable[[], Pointers]"
    on_progress: Callable[[int, int], None]  # the work of the run so far, and the function at hand
    origin: Origin | None = None


def run(
    subject: Subject,
    plan: Plan,
    watchers: Sequence[Watcher],
    suspicious: bool,
    walker: Callable[[Context, Interpreter], Walker] = Walker,
) -> Log:
    """What a call leaves secret in globals is secret when the next one starts, so this repeats until that is stable.

    If `suspicious`, the arguments that the contract leaves out count as secret.
    """
    work, origin = 0, subject.origin
    while True:
        context = origin.context(plan) if origin else Context(subject.program, plan, subject.pointers)
        context.on_progress = subject.on_progress
        log = context.log
        log.leftovers, log.observers = dict(plan.leftovers), [watcher(context) for watcher in watchers]
        context.observers += [*log.observers, *([Traces(context)] if context.settings.wiped else ())]
        log.is_suspicious = suspicious
        try:
            (
                origin.calls(context, suspicious, walker) if origin else _calls(subject, context, suspicious, walker)
            ).make()
        except RepeatError:
            work, plan = work + context.budget.spent, plan._replace(budget=plan.budget - context.budget.spent)
            continue
        except BudgetSpentError:
            log.is_spent = True
        log.work = work = work + context.budget.spent
        if log.is_spent or log.leftovers == dict(plan.leftovers):
            is_secret = has_secrets(subject.contract) or context.settings.secret_globals or log.made_secrets
            if log.returned and not is_secret:
                log.doubts[Note("nothing is secret, so there is nothing to prove. Mark an argument `secret`")] = None
            return log
        plan = plan._replace(budget=plan.budget - context.budget.spent, leftovers=tuple(log.leftovers.items()))


def _calls(
    subject: Subject, context: Context, suspicious: bool, make_walker: Callable[[Context, Interpreter], Walker]
) -> Calls:
    entry = Entry(context, subject.contract, suspicious)
    walker = make_walker(context, Interpreter(context, Access(context)))
    calls = Calls(dict(enumerate(zip(subject.contract.calls, subject.entries, strict=True))), walker, entry)
    state = entry.first_state()
    entry.pin(state)
    calls.pending.append(Pending(0, entry.values, state))
    return calls
