"""What an analysis has found so far, by address."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctcheck.findings import Kind, Place
from ctcheck.taint.blocks import Block
from ctcheck.taint.budget import Cost
from ctcheck.taint.notes import Note, Trail
from ctcheck.target import Release

LEFT = -1  # in `Log.edges`, the way out of a function


class Leak(NamedTuple):
    call_sites: tuple[int, ...]
    trail: Trail | None
    loop: int | None = None  # the head of the innermost widened one around it


class WrongPath(NamedTuple):
    """A leak after the `branch` has gone wrong. The access at `stray`, if any, has left its object on the way."""

    leak: Leak
    branch: int
    stray: int | None
    writes: bool


class Spot(NamedTuple):
    """Bytes, or the register `name`, in which the instruction at `write` may leave a secret.

    They count from the base of their region. The call at `freed` gives up a block of the heap.
    """

    place: Place
    write: int | None
    start: int = 0
    end: int = 0
    name: str = ""
    freed: int | None = None


class Side(NamedTuple):
    """Of a branch on globals alone. One block may test several conditions, so it names the `structure` of its own."""

    block: int
    target: int
    condition: object


class PathEndedError(Exception):
    """Nothing more can be said about this path. If that needs a doubt, it is in the log."""


@dataclass
class Hints:
    """What a run has noticed that may make another more precise or quicker. No verdict rests on any of it."""

    long_loops: set[int] = field(default_factory=set)
    endless_loops: set[int] = field(default_factory=set)  # that have no count, and did not end by unrolling either
    widened: dict[int, Cost | None] = field(default_factory=dict)  # by its head, what unrolling a loop would take
    outermost: set[int] = field(default_factory=set)  # of the widened loops around each leak
    wipes: set[int] = field(default_factory=set)  # widened loops that store a constant
    realignment: int = 0  # the widest that a frame gives itself
    named: set[int] = field(default_factory=set)  # the functions in which names for secrets have cleared a leak
    holders: dict[int, int] = field(default_factory=dict)  # the function whose call each leak was first found in
    is_blocked: bool = False  # by a pointer or by code that no more precise run could follow either
    early_leaks: int = 0  # found before any loop was widened
    suspects: int = 0  # how many of those loops came before the latest leak or doubt
    early_dispatches: int = 0  # how many dispatches came before the contract's last call
    # The writable pointers with several targets, by address and targets, and the chains of calls that use each.
    choices: dict[tuple[int, tuple[int, ...]], set[tuple[int | None, ...]]] = field(default_factory=dict)


@dataclass
class Log:
    """Dictionaries with no values are sets that keep their order."""

    # What decides the verdict.
    leaks: dict[tuple[Kind, int], Leak] = field(default_factory=dict)
    doubts: dict[Note, None] = field(default_factory=dict)
    residues: dict[Spot, None] = field(default_factory=dict)
    wrong_paths: dict[tuple[Kind, int], WrongPath] = field(default_factory=dict)
    leftovers: dict[tuple[int, int], int] = field(default_factory=dict)  # secret bits of globals, by address range
    as_expected: set[int] = field(default_factory=set)  # the calls that may return what the contract says
    named: set[str] = field(default_factory=set)  # the random sources and releases that were reached
    returned: bool = False
    made_secrets: bool = False
    has_freed: bool = False
    is_spent: bool = False
    is_suspicious: bool = False  # of the arguments that the contract leaves out
    # What it rests on.
    assumptions: dict[str, None] = field(default_factory=dict)
    assuming: set[int] = field(default_factory=set)  # where a call may have undefined behaviour and not fault
    leaves_out_failures: set[int] = field(default_factory=set)  # the calls and stores of set-up that succeed
    releases: dict[tuple[int, str], None] = field(default_factory=dict)
    released: dict[tuple[int, Release], str] = field(default_factory=dict)  # by function, the register that it names
    # By address in an inlined copy: the register and the offset from it that make the argument, and its size.
    released_inline: dict[tuple[int, Release], tuple[str, int, int]] = field(default_factory=dict)
    models: dict[int, str] = field(default_factory=dict)  # the functions whose code was not followed, and their names
    pointers: dict[int, list[int]] = field(default_factory=dict)  # what each writable pointer that was followed holds
    imported_sizes: dict[int, int] = field(default_factory=dict)  # the least that each such variable has, by address
    # Where it went.
    blocks: dict[Block, None] = field(default_factory=dict)
    set_up: dict[Block, None] = field(default_factory=dict)  # those that were run as that
    functions: dict[int, None] = field(default_factory=dict)
    edges: set[tuple[int, int]] = field(default_factory=set)
    calls: dict[int, list[int]] = field(default_factory=dict)  # where each block was last seen to call or jump
    aborts: set[int] = field(default_factory=set)
    implementations: dict[int, None] = field(default_factory=dict)
    dispatches: dict[int, tuple[Side, ...]] = field(default_factory=dict)  # branches on globals alone, by block
    flags: set[int] = field(default_factory=set)  # the words of writable data that they test
    steps: int = 0
    work: int = 0
    set_up_work: int = 0  # the part of that which no other kind of run would do differently
    single_path: bool = True
    hints: Hints = field(default_factory=Hints)
    observers: list[Any] = field(default_factory=list)
    wrong_observers: list[Any] = field(default_factory=list)  # those that have watched the wrong paths

    @property
    def faults(self) -> tuple[int, int]:
        return len(self.leaks), len(self.doubts)

    def add(self, other: "Log") -> None:
        """Add what another run, of other paths, has to report."""
        for name, theirs in vars(other).items():
            if isinstance(theirs, dict | set):
                setattr(self, name, theirs | getattr(self, name))
        self.observers += other.observers
        self.wrong_observers += other.wrong_observers
        self.returned |= other.returned
        self.is_spent |= other.is_spent
        self.steps += other.steps
        self.single_path = False

    def following(self) -> dict[int, list[int]]:
        """The edges, by the block that they leave."""
        targets: dict[int, list[int]] = {}
        for origin, target in sorted(self.edges):
            targets.setdefault(origin, []).append(target)
        return targets
