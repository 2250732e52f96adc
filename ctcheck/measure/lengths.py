"""Chooses values for a contract's lengths, and its other public numbers, that together run all that `verify` reaches.

Values are tried on the interpreter, which shows the code that each runs, and whether the call survives it. They come
from the comparisons behind branches that have gone only one way, and from the sizes at which paths often part.
"""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ctcheck.binary.image import load
from ctcheck.contract.model import Scalar
from ctcheck.errors import InputError
from ctcheck.execute.call import run_calls
from ctcheck.execute.identity import AVX512, QUESTIONS, Identity
from ctcheck.isa.building import ones
from ctcheck.isa.ir import Decoded
from ctcheck.isa.machines import architecture
from ctcheck.measure.inputs import Layout, default_value, fixed_classes, lay_out
from ctcheck.measure.options import Options
from ctcheck.measure.planning import Case, given_cases
from ctcheck.measure.reach import Reach, not_run, returning
from ctcheck.measure.startup import run_constructors
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.log import Log
from ctcheck.target import Target
from ctcheck.witness.comparisons import ComparingTrial, Comparison
from ctcheck.witness.inputs import Shape
from ctcheck.witness.trial import start_of

MOST_CHOSEN = 16
_VERIFY_BUDGET = 3_000_000  # steps of `verify`, where it runs only for this
_BUDGET = 8_000_000  # instructions, over all runs
_PATIENCE = 200  # runs in a row that may find nothing new
_PER_RUN, _PER_BLOCK = 5_000, 20  # what else is charged, in instructions that would take as long
_LARGEST, _DEEPEST = 1 << 20, 3
_DIRECT, _SHIFTED, _COMMON, _SHORT, _SCALED, _LONG = range(6)  # the order in which values are tried
_BLOCK_SIZES = (4, 8, 16, 32, 64, 128)  # a comparison may count blocks of so many bytes
_USUAL = (*(2**bits - 1 for bits in range(7, 13)), 1, 0, *(2**bits for bits in range(3, 14)))
_TAILS = range(2, 34)
# Code that asks which CPU it runs on is tried on these too, since its lengths may differ for each implementation.
_OTHER_PROCESSORS = (
    Identity("AuthenticAMD", 25, extensions=("vaes", "vpclmulqdq")),
    Identity("GenuineIntel", 6, extensions=(*AVX512, "gfni", "vaes", "vpclmulqdq")),
)
_DISPATCHES = "the code chooses an implementation at run time, and only the one that it chose on this CPU has run"
_UNFINISHED = "verify did not follow every path, so there may be more code that has not run"

Public = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Choice:
    """The first case has the defaults, for whatever the options leave open."""

    cases: tuple[Case, ...]
    reach: Reach


class _Run(NamedTuple):
    """`ending` is empty if every call returned as the contract says."""

    ran: frozenset[int]
    ending: str
    comparisons: list[Comparison]


def choose_lengths(target: Target, options: Options, log: Log | None = None) -> Choice:
    """`log` is that of `verify` on the target, where there is one already."""
    given = given_cases(target, options)
    for case in given:
        lay_out(target.contract, options, dict(case.public))
    try:
        log = log or Analysis(target, budget=_VERIFY_BUDGET).settle()
    except InputError as error:
        return Choice(tuple(given), Reach(caveats=(f"which code has run is not known, since verify stops: {error}",)))
    caveats = [_DISPATCHES] * bool(log.dispatches or log.implementations) + [_UNFINISHED] * log.is_spent
    if log.single_path and not (log.doubts or log.is_spent):
        return Choice(tuple(given), Reach(len(returning(log)), (), tuple(caveats)))
    search = _Search(target, options, log)
    chosen, ran = search.choose([case.public for case in given])
    missed = not_run(search.image, log, ran)
    if missed and search.usual_ending:
        caveats.append(f"more may have run than the interpreter shows, since {search.usual_ending}")
    return Choice(tuple(Case(target, each) for each in chosen), Reach(len(returning(log)), missed, tuple(caveats)))


class _Search:
    def __init__(self, target: Target, options: Options, log: Log) -> None:
        self.image = load(target.binaries, target.sysroot)
        self._target, self._options, self._shape = target, options, Shape(self.image, target, ())
        self._wanted, self._is_all_known = returning(log), not (log.doubts or log.is_spent)
        self._branches_on_secrets = any(kind == "branch" for kind, _ in log.leaks)
        self._free = [each for each in target.contract.scalars if not each.secret and not options.values_of(each.name)]
        self._processors, self._budget, self._in_vain = [Identity()], _BUDGET, 0
        self._runs: dict[Public, _Run] = {}
        self._ran: set[int] = set()
        self._queue: list[tuple[int, int, int, Public]] = []  # by rank, and then by size. With each one's depth
        self.usual_ending = ""

    def choose(self, given: list[Public]) -> tuple[list[Public], set[int]]:
        """The given cases, and then each time the one that adds most. With the instructions that they run."""
        first = [(*each, *((scalar.name, default_value(scalar)) for scalar in self._free)) for each in given]
        for public in first:
            self._try(public, 0, is_given=True)
            for scalars in (self._free, *([scalar] for scalar in self._free)):
                self._propose(public, scalars, _USUAL, _COMMON, _DEEPEST)
                self._propose(public, scalars, _TAILS, _SHORT, _DEEPEST)
        tried = set(first)
        while self._queue and not self._is_done():
            _, _, depth, public = heapq.heappop(self._queue)
            if public not in tried:
                tried.add(public)
                self._try(public, depth)
        chosen, ran = first, set[int]().union(*(self._runs[each].ran for each in first))
        for _ in range(MOST_CHOSEN - 1):
            best = max(self._runs, key=lambda each: (len(self._runs[each].ran - ran), -_size(each)))
            if self._runs[best].ran <= ran:
                break
            chosen.append(best)
            ran |= self._runs[best].ran
        return chosen, ran

    def _is_done(self) -> bool:
        return self._budget <= 0 or self._in_vain >= _PATIENCE or (self._is_all_known and self._wanted <= self._ran)

    def _try(self, public: Public, depth: int, is_given: bool = False) -> None:
        """A case is dropped if it ends in another way than the first, which may have met the interpreter's limits.

        `depth` counts the steps since the last case that ran new code. One branch may need several values to be right.
        """
        try:
            layout = lay_out(self._target.contract, self._options, dict(public))
        except InputError:
            return
        run = self._run(layout, layout.image, self._processors[0])
        self._in_vain += 1
        if not self._runs:
            self.usual_ending = run.ending
        if not is_given and run.ending and (run.ending != self.usual_ending or self._budget <= 0):
            return
        others = [self._run(layout, layout.image, processor) for processor in self._processors[1:]]
        if self._branches_on_secrets:
            arenas = (
                each.template + layout.image[len(each.template) :]
                for each in fixed_classes(layout, self._options.classes)
            )
            others += [self._run(layout, arena, self._processors[0]) for arena in arenas]
        self._runs[public] = run._replace(ran=run.ran.union(*(other.ran for other in others)))
        if not self._runs[public].ran <= self._ran:
            self._ran, depth, self._in_vain = self._ran | self._runs[public].ran, 0, 0
        if depth < _DEEPEST:
            for comparison in dict.fromkeys(each for own in (run, *others) for each in own.comparisons):
                self._propose_turning(public, comparison, depth + 1)

    def _run(self, layout: Layout, arena: bytes, processor: Identity) -> _Run:
        contract = self._target.contract
        inputs = {cell.argument.name: int.from_bytes(arena[cell.offset : cell.end], "little") for cell in layout.cells}
        trial = ComparingTrial(self._target, self._shape, inputs, max(self._budget, _BUDGET // 10))
        trial.identity = processor
        run_constructors(trial, contract)
        asked = {block for block, _ in trial.visits}
        trial.visits.clear()
        result = run_calls(trial, contract, trial.named)
        self._budget -= trial.steps + _PER_RUN + _PER_BLOCK * len(trial.visits) + len(arena) // 16
        blocks = {block for block, _ in trial.visits}
        if len(self._processors) == 1 and any(i.mnemonic in QUESTIONS for b in asked | blocks for i in b.instructions):
            self._processors += _OTHER_PROCESSORS * (self.image.arch == "x86_64")
        ran = frozenset(each.address for block in blocks for each in block.instructions)
        last, ending = contract.calls[-1], f"it stops: {result.stopped.reason}" if result.stopped else ""
        if not ending and last.returns is not None and (result.returned ^ last.returns) & ones(last.return_width):
            ending = "it returns other than the contract says"
        settled = {
            start_of(block)
            for block in blocks
            if not block.instructions or not self._is_open(block.instructions[-1], ran)
        }
        return _Run(ran, ending, trial.comparisons(settled))

    def _is_open(self, branch: Decoded, ran: frozenset[int]) -> bool:
        flow, target = architecture(self.image.arch).flow(branch)
        sides = (target, branch.address + branch.size) if flow == "branch" else ()
        return any(side not in ran and side not in self._ran for side in sides)

    def _propose_turning(self, public: Public, comparison: Comparison, depth: int) -> None:
        """If one side follows a value, to move the value by the gap makes the sides meet."""
        bits = 8 * comparison.size
        gap = abs((comparison.left - comparison.right + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))
        for scalar in self._free:
            value = dict(public)[scalar.name]
            if value in comparison[:2]:
                other = comparison.left + comparison.right - value
                self._propose(public, [scalar], (other - 1, other, other + 1), _DIRECT, depth)
            if depth > 1:
                continue
            near = list(_around(value, gap, 1))
            self._propose(public, [scalar], near, _SHIFTED, _DEEPEST)
            for size in _BLOCK_SIZES:
                whole_blocks = (rounded for number in near for rounded in (number & -size, number + size & -size))
                numbers = (*whole_blocks, *_around(value, gap, size), *_around(value, gap // size, 1))
                self._propose(public, [scalar], numbers, _SCALED, _DEEPEST)

    def _propose(self, public: Public, scalars: list[Scalar], numbers: Iterable[int], rank: int, depth: int) -> None:
        """Each number for all the scalars at once."""
        for number in (number for number in numbers if 0 <= number <= _LARGEST):
            changed = tuple((dict(public) | {scalar.name: min(number, scalar.maximum) for scalar in scalars}).items())
            heapq.heappush(self._queue, (_LONG if number > _LARGEST // 16 else rank, _size(changed), depth, changed))


def _around(value: int, gap: int, unit: int) -> Iterator[int]:
    return (value + sign * unit * steps for sign in (1, -1) for steps in (gap - 1, gap, gap + 1))


def _size(public: Public) -> int:
    return sum(value for _, value in public)
