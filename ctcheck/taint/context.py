"""The one object that owns all the state of a run: its atoms and regions, caches, budget, observers and log."""

import functools
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from ctcheck.code.graph import Graph
from ctcheck.findings import Kind
from ctcheck.isa.ir import Architecture, Operand
from ctcheck.platform.placement import Placement
from ctcheck.taint import tuning
from ctcheck.taint.blocks import Block
from ctcheck.taint.budget import Budget, BudgetSpentError, Cost
from ctcheck.taint.domains.frames import Frame, Stack
from ctcheck.taint.domains.linear import Atom, Linear
from ctcheck.taint.domains.regions import Layout
from ctcheck.taint.domains.state import Paths, State
from ctcheck.taint.domains.values import Value
from ctcheck.taint.log import Log, Side
from ctcheck.taint.notes import Note
from ctcheck.taint.observers import Observer, WriteObserver
from ctcheck.taint.program import Program

if TYPE_CHECKING:
    from ctcheck.taint.points_to.pointers import Pointers

OUTSIDE_CODE = (1 << 62) + 1  # where a call goes through a hook that only outside code sets
SAVES_ARE_SPARED = "A store with inexact bounds leaves return addresses, saved registers and canaries alone."


class Plan(NamedTuple):
    """The steps that a run may take, and the loops that it unrolls further than usual, each up to `cost`.

    It leaves out the `closed` sides, which lead to other implementations. `choices` pairs writable
    pointers with the one target that each has in this run.

    A run that `is_careful` keeps unlike paths apart, has windows, and solves for the bounds of accesses. One that
    `names_secrets` gives secrets atoms too. Both are slower. A run is given up once it has found `enough` faults,
    or all the leaks that are `sought`.

    If it `reuses_heap`, a new block may hold what a freed one did, which only a wrong path can read.
    """

    budget: int
    loops: frozenset[int] = frozenset()
    cost: Cost = Cost(0, 0)
    closed: frozenset[Side] = frozenset()
    choices: tuple[tuple[int, int], ...] = ()
    is_whole: bool = True  # or one of several cases
    leftovers: tuple[tuple[tuple[int, int], int], ...] = ()  # as in the log: what is secret in globals on entry
    is_careful: bool = False
    names_secrets: bool = False
    named: frozenset[int] = frozenset()  # the functions in which secrets have names anyway
    named_below: frozenset[int] = frozenset()  # and those in whose callees they have too
    reuses_heap: bool = False
    enough: int | None = None
    sought: frozenset[tuple[Kind, int]] = frozenset()
    stack: tuple[int, int] | None = None  # a wider alignment than the usual, and the caller's stack pointer modulo it


class Detour(NamedTuple):
    """Paths on which a call to the system has failed, or an exception has been thrown.

    They leave the last of `frames`, and are followed by themselves once the others are done, so that they blur nothing.
    Paths that are `inside` have yet to leave it.
    """

    frames: tuple[Frame, ...]
    paths: Paths
    generation: int
    is_inside: bool = False


def _with_stack(arch: Architecture, alignment: int, offset: int) -> Architecture:
    return replace(arch, stack_alignment=alignment, entry_misalignment=arch.entry_misalignment + offset)


class Context:
    def __init__(
        self, program: Program, plan: Plan, pointers: "Callable[[], Pointers]", stack: Stack | None = None
    ) -> None:
        """Runs that go on from one set-up share its `stack`, and so its regions and atoms."""
        self.program, self.plan, self.pointers = program, plan, pointers
        self.image, self.arch, self.settings = program.image, program.arch, program.settings
        self.budget, self.log = Budget(plan.budget, may_solve=plan.is_careful), Log()
        self.next_report = tuning.WORK_PER_REPORT
        self.on_progress: Callable[[int, int], None] = lambda work, function: None
        self.scalars: set[Atom] = set()  # the contract's public numbers
        self.observers: list[Observer] = []
        self.blame: WriteObserver | None = None
        self.secret_arguments: set[str] = set()  # the registers in which the contract has passed a secret
        self.stack = stack or Stack(
            Layout(self.image, _with_stack(self.arch, *plan.stack) if plan.stack else self.arch)
        )
        self.layout = self.stack.layout
        self.layout.on_save_reached = functools.partial(self.assume, SAVES_ARE_SPARED, is_local=True)
        self.results = defaultdict[int, dict[object, Value]](dict)  # by operation and arguments
        self.graphs: dict[int, Graph] = {}
        self.dead: dict[int, tuple[Graph, frozenset[Operand]]] = {}  # the registers at the head of each loop
        self.computed_jumps: dict[int, list[int]] = {}  # by the end of a block, where it has been seen to go
        self.trusted_hooks: dict[int, tuple[int, ...]] = {}  # taken to hold one of these, by address
        self.throws_own_types = False  # whether an exception has had a destructor that is not the library's
        self.invariants: dict[object, Any] = {}  # the last of each loop that is widened often
        self.widenings = Counter[object]()
        self.widening: list[int] = []  # the heads of the loops around here that are being widened
        self.detours = deque[Detour]()
        self.summaries: list[list[Any]] = []  # for each that may count on a finding, the list that it was added to
        # Where the paths at hand are.
        self.frames = self.stack.frames
        self.placement: Placement | None = None  # of the contract's call
        self.block: Block | None = None
        self.step = self.caller = 0
        self.nesting = self.deepest_nesting = 0  # of loops: here, and so far in the outermost one
        self.breadth = 1  # how many states, kept apart, are each taken through this code
        self.generation = 0  # how many detours have led to them
        self.may_fail: Callable[[], bool] = lambda: True  # asked before an allocation or a lock is let fail
        # Gets the state in which an IFUNC's resolver is about to run, and that of the caller.
        self.before_resolver: Callable[[State, State], None] = lambda own, callers: None
        self.forks = 0  # how often paths have parted so far
        self.effects = 0  # how often something has been done that a summary cannot repeat
        self.aborted = 0  # how many paths have ended in a trap or an abort so far

    @property
    def address(self) -> int:
        """Of the instruction at hand. In a model, that is the call, and not the linker's stub that it went through."""
        return self.caller if self.block is None else self.block.address_of(self.step)

    @property
    def whereabouts(self) -> tuple[int | None, ...]:
        return self.frames[0].function, *(frame.call_site for frame in self.frames), self.address

    def reveal(self, kind: Kind, state: State) -> None:
        """A secret decides a branch, an address or how long an instruction takes."""
        for observer in self.observers:
            observer.reveal(kind, state)
        self.log.hints.outermost.update(self.widening[:1])
        self._stop_if_enough()

    def _stop_if_enough(self) -> None:
        plan, leaks = self.plan, self.log.leaks
        has_sought = bool(plan.sought) and len(leaks) >= len(plan.sought) and plan.sought <= leaks.keys()
        if has_sought or (plan.enough is not None and sum(self.log.faults) >= plan.enough):
            self.budget.limit = 0
        elif plan.enough and plan.is_careful:  # it can now only shorten the list
            self.budget.limit = min(self.budget.limit, 2 * self.budget.spent + tuning.CAREFUL_WORK_AFTER_A_FAULT)

    def doubt(self, reason: str, address: int | None = None) -> None:
        note = Note(reason, address or self.address)
        if note not in self.log.doubts:
            self.log.doubts[note] = None
            self.budget.limit = min(self.budget.limit, 2 * self.budget.spent + tuning.AFTER_A_DOUBT)
            self.log.hints.suspects = len(self.log.hints.widened)
            self._stop_if_enough()

    def unused_stack(self, state: State) -> range:
        """What lies below the stack pointer, if that is known."""
        pointer, stack = state.registers[self.arch.stack_pointer], self.layout.stack
        if isinstance(pointer, Linear) and pointer.region is stack:
            return range(stack.start, pointer.at - self.arch.red_zone)
        return range(0)

    def report(self) -> None:
        self.next_report = self.budget.spent + tuning.WORK_PER_REPORT
        self.on_progress(self.budget.spent, self.frames[-1].function)

    def give_up(self) -> NoReturn:
        if self.budget.limit < self.plan.budget:
            self.doubt("the search for leaks stopped here, since there could no longer be a proof")
        else:
            self.doubt("the budget is spent. Give a larger --budget, or check smaller parts by themselves")
        raise BudgetSpentError

    def assume(self, assumption: str, is_local: bool = False) -> None:
        """One that `is_local` is about the instruction at hand, and a run could break it there without a fault."""
        self.log.assumptions[assumption] = None
        if is_local:
            self.log.assuming.add(self.address)
