"""The run that looks for leaks on wrong paths, and what it says of each."""

from collections.abc import Callable, Sequence

from ctcheck.findings import Kind
from ctcheck.taint import tuning
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.checks.constant_time import ConstantTime, Explained
from ctcheck.taint.context import SAVES_ARE_SPARED, Context, Plan
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Argument
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.fixpoint.run import Subject, Watcher, run
from ctcheck.taint.log import Leak, Log, WrongPath
from ctcheck.taint.models.traces import Traces
from ctcheck.taint.notes import STRAY_LOAD, STRAY_STORE, Note, Trail
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.semantics.resolution import IN_BOUNDS
from ctcheck.taint.speculation.barriers import Barriers
from ctcheck.taint.speculation.forks import ForkingWalker
from ctcheck.taint.speculation.freed import Freeing
from ctcheck.taint.speculation.walker import BRANCH, ENDED, STORE, STRAY, WrongWalker

ON_A_WRONG_PATH = "on a mispredicted path, "
_NEVER = 1 << 30  # faults. A run with such a limit takes no second look at a function, which would repeat its forks


class Speculative(ConstantTime):
    """A path ends at its first finding, since one cause would give hundreds.

    It goes on past a place that is `known` to leak on the right path, unless it has strayed.
    """

    def __init__(self, context: Context, known: set[int]) -> None:
        super().__init__(context)
        self._known = known
        self.paths: dict[int, WrongPath] = {}  # by the identity of each leak, since the log may take one back
        self._guards: dict[int, int] = {}  # the last branch before each stray access

    def strayed(self, state: State, writing: bool) -> None:
        address = self.context.address
        state.blame.update(dict.fromkeys((STRAY, STORE) if writing else (STRAY,), address))
        if BRANCH in state.blame:  # or this is an attempt at a summary
            self._guards.setdefault(address, state.blame[BRANCH])

    def reveal(self, kind: Kind, state: State) -> None:
        address = self.context.address
        if ENDED in state.blame or (address in self._known and STRAY not in state.blame):
            return
        is_new, state.blame[ENDED] = (kind, address) not in self.context.log.leaks, address
        super().reveal(kind, state)
        if is_new and BRANCH in state.blame:
            leak = self.context.log.leaks[kind, address]
            stray, writes = self._stray(state, leak)
            self.paths[id(leak)] = WrongPath(leak, self._guards.get(stray or 0, state.blame[BRANCH]), stray, writes)

    def _stray(self, state: State, leak: Leak) -> tuple[int | None, bool]:
        """The access that has brought the secret, and whether it is a store. Without a trail, the latest."""
        trail = leak.trail
        while trail and trail.action not in (STRAY_LOAD, STRAY_STORE):
            trail = trail.earlier
        if leak.trail:
            return (trail.address, trail.action == STRAY_STORE) if trail else (None, False)
        return state.blame.get(STRAY), STORE in state.blame and state.blame[STORE] == state.blame[STRAY]


class _Traced(Speculative, Explained):
    is_stepwise = True

    def strayed(self, state: State, writing: bool) -> None:
        is_first_secret = writing and not self._is_overwritten(state)
        store = state.blame.get(STORE)
        super().strayed(state, writing)
        if not writing:
            self._current = Trail(self.context.address, STRAY_LOAD, Trail(None, "memory beyond an object's bounds"))
        elif store and not is_first_secret:
            state.blame[STORE] = store

    def _is_overwritten(self, state: State) -> bool:
        return bool(secret_bits(state.memory.spread_of(self.context.layout.everywhere)))

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        if areas and not writing and self._is_overwritten(state) and areas[0].start not in self._bytes:
            region = areas[0].region
            if region.writable and not (isinstance(region, Argument) and region.role == "secret"):
                self._current = self._extended(Trail(state.blame[STORE], STRAY_STORE), "loaded")
                return
        super().access(state, areas, writing)


def add_wrong_paths(
    final: Log,
    subject: Subject,
    plan: Plan,
    right: Log,
    budget: int,
    watcher: Watcher | None,
    is_accepted: Callable[[Log], bool],
) -> None:
    """Adds to `final` what they show. `right` is the log of the right paths under that plan.

    A wrong path ends at its finding, and shadows nothing beyond. If each of those is accepted, the verdict rests on
    what lies there. So the search is then repeated, with forks after those places, until it finds no new one.
    """
    ends = set[int]()
    while True:
        _search(final, subject, plan, right, budget, watcher, ends)
        found = {address for _, address in final.wrong_paths}
        if found <= ends or final.is_spent or not is_accepted(final):
            return
        ends |= found


def _search(
    final: Log, subject: Subject, plan: Plan, right: Log, budget: int, watcher: Watcher | None, ends: set[int]
) -> None:
    barriers, plan = Barriers(subject.program, ends), plan._replace(named=frozenset(right.hints.named))
    forks = _forks(subject, plan._replace(budget=budget, reuses_heap=right.has_freed), right, barriers)
    earlier = final.wrong_paths
    context, log, known = forks.context, forks.log, {address for _, address in right.leaks}
    final.doubts |= {note: None for note in log.doubts if note.address and note not in right.doubts}
    log.imported_sizes |= right.imported_sizes
    if not log.is_spent:
        context.plan, before = (
            Plan(budget, enough=_NEVER, named=plan.named, names_secrets=plan.names_secrets, reuses_heap=True),
            context.budget.spent,
        )
        final.wrong_observers = [watcher(context)] if watcher else []
        final.wrong_paths = _walk(forks, barriers, Speculative(context, known), final.wrong_observers)
        own = (note for note in log.doubts if note.address and note not in right.doubts)
        final.doubts |= {Note(ON_A_WRONG_PATH + reason, address): None for reason, address in own}
        final.assumptions |= {each: None for each in log.assumptions if each not in (IN_BOUNDS, SAVES_ARE_SPARED)}
        final.models |= log.models
    final.is_spent |= log.is_spent
    if final.wrong_paths and not watcher:
        allowed = min(2 * (context.budget.spent - before) + tuning.SMALL_RUN, tuning.TRACING_WORK)
        context.plan = context.plan._replace(sought=frozenset(final.wrong_paths))
        context.budget.limit = context.budget.spent + allowed
        traced = _walk(forks, barriers, _Traced(context, known), [])
        final.wrong_paths |= {key: path for key, path in traced.items() if key in final.wrong_paths}
    final.wrong_paths = final.wrong_paths | earlier


def _forks(subject: Subject, plan: Plan, right: Log, barriers: Barriers) -> ForkingWalker:
    """By another run of the right paths, in which the arguments that the contract leaves out are public."""
    may_stop, made = len(subject.entries) == 1 and not any(map(barriers.ends_shadow, right.blocks)), []

    def forking(context: Context, interpreter: Interpreter) -> ForkingWalker:
        made.append(ForkingWalker(context, interpreter, barriers, may_stop))
        return made[-1]

    plan = plan._replace(enough=_NEVER, leftovers=tuple(right.leftovers.items()), is_whole=False)
    watchers: list[Watcher] = [ConstantTime, Freeing, *([] if subject.program.settings.wiped else [Traces])]
    run(subject, plan, watchers, suspicious=False, walker=forking)
    return made[-1]


def _walk(
    forks: ForkingWalker, barriers: Barriers, check: Speculative, others: list[Observer]
) -> dict[tuple[Kind, int], WrongPath]:
    context, log = forks.context, forks.log
    context.observers, log.leaks, log.doubts = [check, Traces(context), Freeing(context), *others], {}, {}
    context.frames.clear()
    context.detours.clear()
    context.widening.clear()
    context.blame = None
    try:
        for call in forks.calls.values():
            WrongWalker(context, barriers, forks.entries).walk(call)
    except BudgetSpentError:
        log.is_spent = True
    return {key: check.paths[id(leak)] for key, leak in log.leaks.items()}
