"""The stack: which frame a pointer belongs to, which view describes it, and what each function has saved there.

Each function counts from a base of its own, so a pointer into its frame says so wherever it is passed. The `canonical`
form of such a pointer counts from the stack pointer on entry to the contract's function instead.
"""

from typing import NamedTuple

from ctcheck.isa.operations import mask
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import (
    Atom,
    Linear,
    Number,
    Terms,
    add,
    atoms_in,
    base,
    from_terms,
    plus,
    split_base,
    subtract,
)
from ctcheck.taint.domains.regions import Layout, Region, View
from ctcheck.taint.domains.values import Value

ANY_FRAME = -1
_ALIGNMENT_BITS = 16


class Frame(NamedTuple):
    """A function that is running. Its stack pointer on entry is `base`, which is `top` in canonical form.

    The rest is of the caller as it made the call: its form of that pointer, its `State.unsaved`, its callee-saved
    registers, the serial of the next atom and the number of its constraints. If a model has handed over to a callback,
    `result` is what the model returns once that has.
    """

    function: int
    call_site: int | None
    return_address: Number
    base: Number
    top: Number
    callers_pointer: Number
    unsaved: int
    registers: tuple[Value, ...]
    first_serial: int
    constraints: int
    result: Value | None = None


class Save(NamedTuple):
    """A word in frame `depth` that holds a return address, a canary or one of the caller's registers.

    It is no variable, so no store with inexact bounds reaches it unless the behaviour is undefined. Such a store does
    change its description, and only a load back into `register`, or into any if that is empty, still gives `value`.
    `bit` is that register's in `State.unsaved`.
    """

    pointer: Linear
    value: Value
    depth: int
    register: str = ""
    bit: int = 0


Saves = dict[int, Save]  # by where each is kept


class Stack:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.frames: list[Frame] = []
        self.arguments_end = 0  # above the outermost frame, by the contract
        self._tops: dict[Atom, tuple[int, Number]] = {layout.stack.base.terms[0][0]: (0, layout.stack.base)}
        self._bases: dict[tuple[int, Linear, int], Linear] = {}
        self._moves: dict[Terms, None] = {}  # what stack pointers have been moved by, constants aside
        self._noted: set[Terms] = set()
        self._views: dict[Terms, View] = {}

    def depth_of(self, pointer: Number) -> int | None:
        """The number of the frame that it was computed from, if it points into the stack."""
        root = split_base(pointer)[0]
        return self._tops[root][0] if root in self._tops else None

    def owner_of(self, pointer: Number) -> int | None:
        """The same, but `ANY_FRAME` if that function has returned. Outlined code makes pointers for its caller."""
        depth = self.depth_of(pointer)
        if depth is None or (
            depth < len(self.frames) and split_base(self.frames[depth].base)[0] is split_base(pointer)[0]
        ):
            return depth
        return ANY_FRAME

    def canonical(self, pointer: Number) -> Number:
        root, offset = split_base(pointer)
        return add(self._tops[root][1], offset) if root in self._tops else pointer

    def base_for_callee(self, pointer: Number, function: int) -> Number:
        """The same address as the stack pointer, as the base of the next frame."""
        top = self.canonical(pointer)
        if not self.frames or self.depth_of(pointer) is None or not isinstance(top, Linear) or top.secret:
            return pointer
        key = len(self.frames), top, function
        if key not in self._bases:
            region, (count, residue) = self.region_for(top, top)[0], top.alignment
            count, offset = min(count, _ALIGNMENT_BITS), top.constant - region.base.constant
            self._bases[key] = form = base(
                region, 1 << count, residue & mask(count), self.layout.stack_addresses, offset, self.layout.is_narrow
            )
            self._tops[form.terms[0][0]] = key[:2]
        return self._bases[key]

    def note_pointer(self, stack_pointer: Value) -> None:
        is_new = isinstance(stack_pointer, Linear) and stack_pointer.terms not in self._noted
        if is_new and isinstance(stack_pointer, Linear) and self.depth_of(stack_pointer) is not None:
            self._noted.add(stack_pointer.terms)
            moved = subtract(self.canonical(stack_pointer), self.layout.stack.base)
            if isinstance(moved, Linear):
                self._moves[moved.terms] = None

    def region_for(self, address: Number, stack_pointer: Value) -> tuple[Region, bool]:
        """The description of the stack that suits a canonical address best, and whether it is exact there.

        Each of them is right, so the choice decides only precision.
        """
        stack = self.layout.stack
        self.note_pointer(stack_pointer)
        offset = subtract(address, stack.base)
        if isinstance(offset, int):
            return stack, True
        if not self._moves and all(atom.kind != "low" for atom, _ in offset.terms):
            return stack, False
        moved = max(filter(set(offset.terms).issuperset, self._moves), key=len, default=())
        terms = tuple(term for term in offset.terms if term in moved or self._is_realignment(term[0]))
        if not terms or offset.secret:
            return stack, False
        if terms not in self._views:
            start = from_terms((*stack.base.terms, *terms))
            assert isinstance(start, Linear)
            view_base = plus(start, -(start.alignment[1] & 7))  # so that aligned words are whole words in it
            assert isinstance(view_base, Linear)
            self._views[terms] = view = View(self.layout, view_base)
            view.gap = None if view.floats else Constraints().range(subtract(view_base, stack.base))
        return self._views[terms], terms == offset.terms

    def widest_realignment(self) -> int:
        """Of the frames so far that have aligned themselves."""
        return max(
            (
                1 << atom.args[1]
                for terms in self._views
                for atom, _ in terms
                if atom.kind == "low" and atom.args[1] <= _ALIGNMENT_BITS
            ),
            default=0,
        )

    def _is_realignment(self, atom: Atom) -> bool:
        """Whether it is the low bits of an address in the stack."""
        if atom.kind != "low":
            return False
        moving = {own for terms in self._moves for own, _ in terms}
        return all(part in self._tops or part in moving or part.kind == "low" for part in atoms_in(atom.form))

    def still_saved(self, saves: Saves, stack_pointer: Value, constraints: Constraints) -> Saves:
        """Without those of the running function that it has popped."""
        depth = len(self.frames) - 1

        def is_above(pointer: Linear) -> bool:
            if not isinstance(stack_pointer, Linear):
                return False
            if pointer.region is stack_pointer.region:
                return pointer.at >= stack_pointer.at
            return constraints.range(subtract(self.canonical(pointer), self.canonical(stack_pointer)))[1] >= 0

        return {at: save for at, save in saves.items() if save.depth < depth or is_above(save.pointer)}
