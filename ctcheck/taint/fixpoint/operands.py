"""The memory behind the pointers that a call is given, and which of its bytes the call reads and writes."""

import itertools
import re
from collections.abc import Callable, Collection, Sequence

from ctcheck.taint import tuning
from ctcheck.taint.blocks import Instruction
from ctcheck.taint.context import Context
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import ANY_WORD, PAGE, PAGE_BITS, Allocation, Data, Layout, Page, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value
from ctcheck.taint.observers import Observer

Piece = tuple[int, int]  # an offset and a size, within one word

# What has become of a byte: nothing, what it held on entry matters, it was replaced before that could, or both.
_UNTOUCHED, _INPUT, _OUTPUT, _BOTH = range(4)
_READ = bytes.maketrans(bytes([_UNTOUCHED]), bytes([_INPUT]))
_REPLACED = bytes.maketrans(bytes([_UNTOUCHED, _INPUT]), bytes([_OUTPUT, _BOTH]))
_MAYBE_WRITTEN = bytes.maketrans(bytes([_UNTOUCHED, _INPUT]), bytes([_BOTH, _BOTH]))


class StandIn(Allocation):
    """Stands for what any pointer leads to. Nothing is known of its address, and `word_at` an offset is its content."""

    def __init__(self, layout: Layout, word_at: Callable[[int], Value]) -> None:
        super().__init__(layout, "an operand", tuning.LONGEST_OPERAND, tuning.LONGEST_OPERAND, ANY_WORD, 1)
        self._word_at = word_at
        self._pages: dict[int, Page] = {}

    def entry(self, key: int) -> Page:
        if key not in self._pages:
            first = (key << PAGE_BITS) - self.origin
            self._pages[key] = list(map(self._word_at, range(first, first + PAGE, 8)))
        return self._pages[key]


class Marks:
    """Of the bytes of a region from `start` on. Offsets count from `origin`."""

    def __init__(self, start: int, size: int, origin: int) -> None:
        self.start, self.origin, self.bytes = start, origin, bytearray(size)

    def _pieces(self, *marks: int) -> list[Piece]:
        pieces, shift = [], self.start - self.origin
        for run in re.finditer(b"[%s]+" % bytes(marks), self.bytes):
            start, end = run.start() + shift, run.end() + shift
            edges = [start, *range(start + 8 & -8, end, 8), end]
            pieces += [(at, stop - at) for at, stop in itertools.pairwise(edges)]
        return pieces

    def inputs(self) -> list[Piece]:
        return self._pieces(_INPUT, _BOTH)

    def outputs(self) -> list[Piece]:
        return self._pieces(_OUTPUT, _BOTH)


class Accesses(Observer):
    """Stops a call that touches anything but its operands, its own frames and globals, or that writes a global.

    A byte is no input once the only path so far has certainly written it.
    """

    is_stepwise, hears_accesses = False, True

    def __init__(self, context: Context, marks: dict[Region, Marks]) -> None:
        self._context, self._forks, self._marks = context, context.forks, marks
        self.globals: set[int] = set()  # the words of writable data that it reads
        self.has_model = False
        self.scratch: set[str] = set()  # the registers in which models have left something

    def before(self, state: State, instruction: Instruction | None) -> None:
        self.has_model = True

    def clobbered(self, registers: Collection[str]) -> None:
        self.scratch.update(registers)

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        if not areas or not all(self._note(area, writing) for area in areas):
            self._context.doubt("this is not fit for a summary")

    def _note(self, area: AccessRange, writing: bool) -> bool:
        region, marks = area.region, self._marks.get(area.region)
        if area.assumed or area.outside:
            return False
        if marks is None:
            is_global = isinstance(region, Data) and not writing and area.end - area.start <= tuning.LONGEST_OPERAND
            self.globals.update(range(area.start & -8, area.end, 8) if is_global and region.writable else ())
            return is_global
        start, end = area.start - marks.start, area.end - marks.start
        is_certain = area.certain == range(area.start, area.end) and self._context.forks == self._forks
        change = _READ if not writing else _REPLACED if is_certain else _MAYBE_WRITTEN
        if not 0 <= start <= end <= len(marks.bytes):
            return False
        marks.bytes[start:end] = marks.bytes[start:end].translate(change)
        return True
