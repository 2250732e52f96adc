"""Straight-line code, in the form that the interpreter runs."""

import bisect
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ctcheck.code import graph
from ctcheck.code.liveness import live_operations
from ctcheck.isa.ir import Architecture, Decoded, Meaning, Op, Operand
from ctcheck.isa.operations import OPERATIONS, VARIABLE_LATENCY, mask, signed
from ctcheck.taint import tuning
from ctcheck.taint.domains.symbolic import COMPARING

# What a step does. Up to PURE they are looked up in the results that the operation has given before.
UNARY, BINARY, TERNARY, PURE, LOAD, STORE, NAMING_LOAD, SAVE, NAME, MACHINE = range(10)

# The code, the result's name, three operands, the number of its table of earlier results, and the operation. A load
# or a store has the base of its address, the offset from that, and the value. A NAME has a width, and whether it is
# always wanted.
Step = tuple[int, str, Any, Any, Any, int, Op]

_KEEP_NAMES = {
    *("copy", "add", "sub", "and", "not", "mul", "select", "insert", "extract"),
    *("shift_left", "shift_right", "shift_right_signed", "sign_extend", *COMPARING),
}


class Compiler:
    """Turns meanings into steps, without the flags that nothing reads. Unrolled code repeats itself, so this caches."""

    def __init__(self, arch: Architecture, callee_saved: Sequence[str]) -> None:
        self.arch = arch
        self.flags = frozenset(arch.flags)
        self.lasting = frozenset(arch.registers) - self.flags
        self.words = frozenset(name for name, width in arch.registers.items() if 1 < width <= 64)
        self.vectors = frozenset(name for name, width in arch.registers.items() if width > 64)
        self.saved = {name: 1 << index for index, name in enumerate(callee_saved)}
        self.stack_bit = 1 << len(self.saved)
        self._noted = self.saved | {arch.stack_pointer: self.stack_bit}
        self._tables: dict[tuple[str, int, int], int] = {}
        self._compiled: dict[tuple[int, frozenset[str]], tuple[list[Step], frozenset[str], int, Meaning]] = {}

    def compile(self, meaning: Meaning, flags: frozenset[str]) -> tuple[list[Step], frozenset[str], int, Meaning]:
        """Its steps in reverse, the flags that are live before it, and a bit for each noted register that it writes."""
        key = id(meaning), flags
        if key not in self._compiled:
            ops, before = live_operations(self.arch, meaning, flags)
            ops = self._with_moves_noted(ops)
            steps, wanted = list[Step](), {meaning.condition, meaning.target}
            for index, op in reversed(list(enumerate(ops))):
                if op.kind != "add" or op.out in wanted or op.out in self.arch.registers:  # or it was folded away
                    steps += self._steps(ops, index)
                    wanted.update(operands(steps[-1]))
            self._compiled[key] = steps, before, sum({self._noted.get(op.out, 0) for op in ops}), meaning
        return self._compiled[key]

    def _steps(self, ops: Sequence[Op], index: int) -> list[Step]:
        kind, width, out, args, lane = op = ops[index]
        if kind in ("load", "store"):
            name, offset = _base_and_offset(ops, index, args[0], self.lasting, 8 * self.arch.word_bytes)
            return [(LOAD if out else STORE, out, name, offset, args[-1], 0, op)]
        if kind not in OPERATIONS and kind not in ("unknown", "address"):
            return [machine_step(op)]
        a, b, c = (*args, 0, 0, 0)[:3]
        table = self._tables.setdefault((kind, width, lane), len(self._tables))
        step = len(args) - 1 if 0 < len(args) < 4 else PURE, out, a, b, c, table, op
        return [step, machine_step(Op("timed", width, "", args))] if kind in VARIABLE_LATENCY else [step]

    def _with_moves_noted(self, ops: list[Op]) -> list[Op]:
        """Where the stack pointer moves by other than a constant, that may be an `alloca`."""
        name = self.arch.stack_pointer
        if all(op.out != name or (op.args[0] == name and isinstance(op.args[-1], int)) for op in ops):
            return ops
        return [Op("copy", 64, "old stack", (name,)), *ops, Op("stack_moved", 64, "", ("old stack", name))]


def machine_step(op: Op) -> Step:
    return MACHINE, op.out, 0, 0, 0, 0, op


def _base_and_offset(
    ops: Sequence[Op], index: int, name: Operand, lasting: frozenset[str], bits: int
) -> tuple[Operand, int]:
    """Folds the constants that an instruction adds to an address into the access."""
    offset, overwritten = 0, set()
    for kind, width, out, args, lane in reversed(ops[:index]):
        overwritten.add(out)
        if out == name:
            if name in lasting or (kind, width, lane) != ("add", bits, 0) or isinstance(args[1], str):
                break
            if args[0] in overwritten:
                break
            name, offset = args[0], offset + args[1]
    return name, signed(offset & mask(bits), bits)


def operands(step: Step) -> Sequence[Operand]:
    code = step[0]
    return (step[2],) if code in (LOAD, NAMING_LOAD) else (step[2], step[4]) if code in (STORE, SAVE) else step[6].args


class Instruction(NamedTuple):
    """Its `steps` start at number `first` of its block. `addressing` are the registers `read` for an address."""

    decoded: Decoded
    first: int
    steps: list[Step]
    read: tuple[str, ...]
    written: tuple[str, ...]
    addressing: tuple[str, ...]


class Block:
    """`meanings` are those of its instructions, up to the first that moves control or has none."""

    def __init__(self, compiler: Compiler, code: graph.Block, meanings: Sequence[Meaning]) -> None:
        self._compiler = compiler
        self.instructions, self.start, self.end = code.instructions[: len(meanings)], code.start, code.end
        self.last = meanings[-1]
        notes = (meaning.note for meaning in meanings if meaning.note and meaning.flow != "unsupported")
        self.assumptions = [f"{note[0].upper()}{note[1:]}." for note in notes]
        self.written, flags, parts = 0, compiler.flags, []
        for meaning in reversed(meanings):
            part, flags, written, _ = compiler.compile(meaning, flags)
            self.written |= written
            parts.append(part)
        self.moves_stack = bool(self.written & compiler.stack_bit)
        self._ask_for_names(parts, self.last)
        self.steps: list[Step] = []
        self._starts: list[int] = []  # the number of each instruction's first step
        for part in reversed(parts):
            self._starts.append(len(self.steps))
            self.steps += part[::-1]
        self._mark_saves()
        if self.moves_stack and any(step[6].kind == "stack_moved" for step in self.steps):
            self._mark_allocations()

    def _ask_for_names(self, parts: list[list[Step]], last: Meaning) -> None:
        """Public values that lead to a comparison or an address get names, so that constraints about them last.

        Only near the end: a long block is arithmetic on data, where names would cost much and gain nothing.
        """
        wanted: set[Operand] = {*self._compiler.words, last.condition, last.target}
        budget = tuning.NAMED_STEPS
        for index, part in enumerate(parts):
            parts[index] = steps = []
            for step in part:
                code, out, op = step[0], step[1], step[6]
                is_wanted = out in wanted
                wanted.discard(out)
                if is_wanted and op.kind == "copy" and op.width <= 32 and op.args[0] in self._compiler.vectors:
                    steps.append((NAME, out, op.width, 1, 0, 0, _NOTHING))  # a count that lanes were summed to
                steps.append((NAMING_LOAD, *step[1:]) if code == LOAD and is_wanted and op.width <= 64 else step)
                if code in (LOAD, STORE):
                    wanted.add(step[2])
                elif is_wanted and not op.lane and (op.kind in _KEEP_NAMES or op.width == 1) and op.kind != "unknown":
                    wanted.update(op.args)
                    if op.kind in COMPARING and op.width <= 64:
                        names = (name for name in op.args[:2] if isinstance(name, str))
                        steps += [(NAME, name, op.width, 0, 0, 0, _NOTHING) for name in names]
            budget -= len(part)
            if budget < 0:
                return

    def _mark_saves(self) -> None:
        """The stores that may keep something for the caller. The interpreter decides, from what they store."""
        compiler, written = self._compiler, set[Operand]()
        keepers = {compiler.arch.link_register, self._realigning_register()}
        for index, step in enumerate(self.steps[: tuning.PROLOGUE_STEPS]):
            if step[0] == STORE and step[6].width == 8 * compiler.arch.word_bytes:
                source = step[4]
                if source in keepers or (source in compiler.saved and source not in written):
                    self.steps[index] = (SAVE, *step[1:])
            written.add(step[1])

    def _realigning_register(self) -> Operand:
        """GCC keeps the caller's stack pointer in one, aligns its own, and copies the return address through that."""
        arch, is_realigned = self._compiler.arch, False
        for code, out, base, offset, _, _, op in self.steps[: tuning.PROLOGUE_STEPS]:
            if is_realigned and code in (LOAD, NAMING_LOAD):
                return base if offset == -arch.word_bytes and out not in arch.registers else ""
            is_realigned |= op.kind == "and" and out == arch.stack_pointer
        return ""

    def _mark_allocations(self) -> None:
        """Only a move to the stack pointer's present value less a size allocates. Any other may free an array."""
        stack_pointer = self._compiler.arch.stack_pointer
        derived: dict[Operand, bool] = {stack_pointer: False}  # from its present value, and whether by a subtraction
        subtracts = False
        for index, (code, out, *_, op) in enumerate(self.steps):
            if op.kind == "stack_moved":
                self.steps[index] = machine_step(op._replace(args=(*op.args, int(subtracts))))
            elif op.kind == "sub" and op.args[0] in derived and op.args[1] not in derived:
                derived[out] = True
            elif op.kind in ("copy", "add", "and") and op.args[0] in derived and str not in map(type, op.args[1:]):
                derived[out] = derived[op.args[0]]
            elif code != NAME:
                derived.pop(out, None)
            if out == stack_pointer and code != NAME:
                subtracts, derived = derived.get(out, False), {stack_pointer: False}

    def sets_stack_pointer_from(self, name: str, first: int) -> bool:
        """Whether that is the first thing that it does with a register, from that step on."""
        readers = [each for each in self.by_instruction if each.first >= first and name in each.read]
        return bool(readers) and set(readers[0].written) == {self._compiler.arch.stack_pointer}

    def uses(self, name: str, first: int = 0) -> bool:
        """Whether it reads a register from that step on, other than to save it, before it writes it."""
        for step in self.steps[first:]:
            if name in (operands(step)[:1] if step[0] == SAVE else operands(step)):
                return True
            if step[1] == name and step[0] != NAME:
                return False
        return name == self.last.target

    @cached_property
    def by_instruction(self) -> list[Instruction]:
        """For observers."""
        found, registers = [], self._compiler.arch.registers
        for decoded, start, end in zip(self.instructions, self._starts, [*self._starts[1:], None], strict=False):
            read, addressing = dict[Operand, None](), list[Operand]()
            steps = [step for step in self.steps[start:end] if step[0] != NAME]
            for step in reversed(steps):
                read.pop(step[1], None)
                read.update(dict.fromkeys(operands(step)))
                addressing += operands(step)[:1] if step[0] > PURE else operands(step) if step[1] in addressing else ()
            names = (
                tuple(str(name) for name in each if name in registers)
                for each in (read, [s[1] for s in steps], addressing)
            )
            found.append(Instruction(decoded, start, self.steps[start:end], *names))
        return found

    def address_of(self, step: int) -> int:
        """A step past the last stands for the last instruction."""
        return (
            self.instructions[bisect.bisect_right(self._starts, step) - 1].address if self.instructions else self.start
        )

    @cached_property
    def compared(self) -> tuple[Operand, ...]:
        """The two sides of its last comparison of registers or constants, if it has one."""
        registers = self._compiler.arch.registers
        pairs = (step[6].args[:2] for step in reversed(self.steps) if step[6].kind in (*COMPARING, "sub"))
        return next((pair for pair in pairs if all(isinstance(each, int) or each in registers for each in pair)), ())

    @cached_property
    def _first_uses(self) -> dict[Operand, bool]:
        """Whether it first reads each name that it uses, or first writes it."""
        last, uses = self.last, dict[Operand, bool]()
        for step in reversed([*self.steps, machine_step(Op("branch", 1, "", (last.condition,)))]):
            uses[step[1]] = step[0] == NAME
            uses.update(dict.fromkeys(operands(step), True))
        return uses

    @cached_property
    def dead(self) -> frozenset[Operand]:
        return frozenset(name for name, is_read in self._first_uses.items() if not is_read)

    @cached_property
    def read(self) -> frozenset[Operand]:
        return frozenset(name for name, is_read in self._first_uses.items() if is_read)


_NOTHING = Op("name", 0, "", ())
