"""Runs the steps of set-up code on one state, as the interpreter would and several times as fast.

It does not note what each function saves on the stack. It only keeps a list, from which `saves.py` can do that.
"""

from collections.abc import Callable
from typing import Any

from ctcheck.taint.blocks import LOAD, NAME, NAMING_LOAD, PURE, SAVE, STORE, Step, operands
from ctcheck.taint.domains.bits import Bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import Linear, is_truth, plus
from ctcheck.taint.domains.regions import ABSENT, PAGE_BITS, WORDS, Argument, Data, Frames, HeapBlock, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Pack, Value, secret_bits
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.start.compiled import Code, Late
from ctcheck.taint.start.flags import TestedFlags

Results = dict[tuple[Any, ...], Value]  # of operations on numbers and plain addresses, which hold on every path
Kept = list[tuple[Code, int, Any, Value]]  # the stores that may be saves: each one's block, step, base and value

_LAST = WORDS - 1
_MOVES = ("copy", "extract", "insert")  # which also keep what is left of an argument that the contract does not give


class Exact:
    """`on_input` hears that the code has read a secret, or else unknown bytes of one of the contract's buffers.

    While there is something `late`, the state's flags are stale.
    """

    code: Code  # that is being run

    def __init__(
        self, interpreter: Interpreter, state: State, results: Results, flags: TestedFlags, on_input: Callable[[], None]
    ) -> None:
        self._interpreter, self._context, self._state = interpreter, interpreter.context, state
        self._memory, self._results, self._flags, self._on_input = state.memory, results, flags, on_input
        self._anywhere = Constraints()
        self._canaries = self._context.layout.canaries
        self.helpers = self, results.get, self._load, self._store, self._perform  # what compiled code is given
        self.late: tuple[Late, tuple[Value, ...]] | None = None
        self.kept: Kept = []

    def run(self, code: Code) -> None:
        """One step after another."""
        self.compute_flags()
        self.code, registers = code, self._state.registers
        get: Any = registers.get  # a constant is not a register, so it stands for itself
        for index, step in enumerate(code.steps):
            kind, out, a, b, c, _, op = step
            if kind <= PURE:
                registers[out] = self._computed(step, tuple(map(get, op.args, op.args)))
            elif kind in (LOAD, NAMING_LOAD):
                registers[out] = self._load(index, get(a, a), b, op.width >> 3)
            elif kind in (STORE, SAVE):
                self._store(index, get(a, a), b, op.width >> 3, get(c, c), False, kind == SAVE)
            elif kind != NAME or type(registers[out]) is not int:
                self._perform(index, *([registers[out]] if kind == NAME else map(get, op.args, op.args)))

    def compute_flags(self) -> None:
        if self.late:
            (steps, inputs, flags), given = self.late
            values: dict[Any, Any] = dict(zip(inputs, given, strict=True))
            for step, result, args in steps:
                values[result] = self._computed(step, tuple(map(values.get, args, args)))
            self._state.registers.update({flag: values[result] for flag, result in flags.items()})
            self.late = None

    def _computed(self, step: Step, args: tuple[Any, ...]) -> Value:
        key, op = (step[5], *args), step[6]
        if (value := self._results.get(key)) is not None:
            return value
        if op.width == 64 and not op.lane and (value := _of_addresses(op.kind, *args)) is not None:
            self._results[key] = value
            return value
        is_secret = any(map(secret_bits, args))
        if is_secret and op.kind not in _MOVES:
            self._on_input()
        # The operands go in a state of their own, since those of a late step are no longer what the registers hold.
        is_plain = all(map(self._is_plain, args))
        given = {name: arg for name, arg in zip(op.args, args, strict=True) if isinstance(name, str)}
        state = State(given, self._memory, self._anywhere if is_plain else self._state.constraints)
        value = self._interpreter.compute(op, self._context.results[step[5]], state)
        self._flags.note_operation(op, args, value)
        if is_plain and not is_secret:
            if (
                isinstance(value, Linear)
                and is_truth(value)
                and (decided := state.constraints.constant(value)) is not None
            ):
                value = decided
            # A new atom stands for one number, and `Bits` that are alike may be different numbers.
            if Bits not in map(type, args) or isinstance(value, int | Bits):
                self._results[key] = value
        return value

    def _is_plain(self, value: Value) -> bool:
        return isinstance(value, int | Bits) or _is_address(value) or value in self._canaries

    def _perform(self, index: int, *args: Value) -> Value:
        """Any step, given the values of its operands."""
        step, state = self.code.steps[index], self._state
        if step[0] <= PURE:
            return self._computed(step, args)
        if step[0] == NAME and type(args[0]) is Linear:
            return args[0]
        names = (step[1],) if step[0] == NAME else operands(step)
        state.registers.update({name: arg for name, arg in zip(names, args, strict=True) if isinstance(name, str)})
        self._context.block, self._context.step = self.code.block, index
        self._interpreter.perform(step, state)
        return state.registers.get(step[1], 0)

    def _load(self, index: int, pointer: Value, offset: int, size: int) -> Value:
        memory = self._memory
        if type(pointer) is Linear and (region := pointer.region):
            at = pointer.at + offset
        else:
            region, at = self._place(pointer, offset)
        if not (region and region.start <= at <= region.end - size) or at in memory.saves:
            return self._noticed(self._perform(index, pointer), region, at)
        word = (memory.pages.get(at >> PAGE_BITS) or memory.page(region, at >> PAGE_BITS))[at >> 3 & _LAST]
        if type(word) is int:
            if (at & 7) + size <= 8:
                return word if size == 8 else word >> 8 * (at & 7) & (1 << 8 * size) - 1
        elif size == 8 and type(word) is Linear and not (at & 7 or word.secret or word.gates):
            is_flag = type(region) is Data and not (word.pointer or word in self._canaries)
            if not is_flag:
                return word
        is_whole = size == 8 and not at & 7 and word is not ABSENT
        value = word if is_whole else memory.read(region, at, size, self._state.constraints)
        if type(value) is int:
            return value
        needs_name = type(value) is not Linear and type(region) is not Frames and self.code.steps[index][0] != LOAD
        return self._noticed(self._perform(index, pointer) if needs_name else value, region, at)

    def _noticed(self, value: Value, region: Region | None, at: int) -> Value:
        if type(value) is not int and (secret_bits(value) or (type(region) is Argument and not _is_address(value))):
            self._on_input()
        elif type(value) is not int and type(region) is Data:
            return self._flags.loaded(value, at - region.origin, self._state.constraints)
        return value

    def _store(
        self, index: int, pointer: Value, offset: int, size: int, value: Value, is_word: bool, may_save: bool
    ) -> None:
        memory = self._memory
        if type(pointer) is Linear and (region := pointer.region):
            at = pointer.at + offset
        else:
            region, at = self._place(pointer, offset)
        if not (region and region.writable and region.start <= at <= region.end - size):
            self._perform(index, pointer, value)
            return
        if may_save or value in self._canaries:
            self.kept.append((self.code, index, pointer, value))
        is_plain = not (at & 7 or at in memory.saves or memory.views or memory.windows)
        if is_word and is_plain and type(value) is not Pack and (page := memory.owned.get(at >> PAGE_BITS)):
            page[at >> 3 & _LAST] = value
        else:
            memory.write(region, at, size, value, self._state.constraints)

    def _place(self, pointer: Value, offset: int) -> tuple[Region | None, int]:
        """Of an address in a section, or of one that an earlier access has placed."""
        whole, layout = plus(pointer, offset) if isinstance(pointer, Linear) else 0, self._context.layout
        if not isinstance(whole, Linear):
            return None, 0
        place = None if whole.region or not _is_address(whole) else layout.in_image(whole)
        data = layout.data_at(place.address) if place and isinstance(place.address, int) else None
        if place and data and data.section.group == place.group and isinstance(place.address, int):
            whole.region, whole.at = data, data.origin + place.address
        return whole.region, whole.at


def _of_addresses(kind: str, a: Value = 0, b: Value = 0, *others: Value) -> Value | None:
    """What set-up does with most of its pointers. Only the rule for two of them is not one of the engine's own."""
    if not (isinstance(a, Linear) and _is_address(a)):
        return None
    if kind in ("add", "sub") and isinstance(b, int):
        return plus(a, b if kind == "add" else -b)
    if kind != "equal" or not _is_inside(a):
        return None
    # A block that no path has freed exists along with the other object. The end of one may be the start of the other.
    if isinstance(b, Linear) and _is_inside(b) and a.region is not b.region:
        return 0 if HeapBlock in (type(a.region), type(b.region)) else None
    return 0 if b == 0 and type(a.region) is HeapBlock else None


def _is_inside(pointer: Linear) -> bool:
    region = pointer.region
    is_alive = not (isinstance(region, HeapBlock) and region.may_be_freed)
    return bool(region and is_alive and _is_address(pointer) and region.start <= pointer.at < region.end)


def _is_address(value: Value) -> bool:
    """Whether it is a base plus a constant."""
    return (
        type(value) is Linear and len(value.terms) == 1 and value.terms[0][1] == 1 and value.terms[0][0].kind == "base"
    )
