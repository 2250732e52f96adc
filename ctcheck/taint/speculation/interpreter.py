"""Runs a block on a wrong path: up to a barrier, and with the masks that hardened code makes."""

from ctcheck.isa.ir import Op, Operand
from ctcheck.isa.operations import mask
from ctcheck.taint.blocks import Block, Step
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import Save
from ctcheck.taint.domains.linear import Linear, Number, add, base, is_truth, split_base, subtract
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, number
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.speculation import override
from ctcheck.taint.speculation.access import WrongAccess
from ctcheck.taint.speculation.barriers import Barriers
from ctcheck.taint.speculation.stack import DEEPEST_STACK, StackLimits

_POISON = mask(64) - mask(47)  # what Clang sets in the stack pointer of x86-64, to pass its mask to another function
_POISONED_STACK = (-(1 << 47) + (1 << 16), -(1 << 12))  # a stack lies clear of both ends of those 47 bits


class WrongInterpreter(Interpreter):
    is_loading = False  # whether the code at hand has really run long before, when the program was loaded

    def __init__(self, context: Context, barriers: Barriers) -> None:
        super().__init__(context, WrongAccess(context))
        self._barriers, self.limits = barriers, StackLimits(context.layout)
        count, residue = context.layout.stack.base.alignment
        self._poisoned = base(None, 1 << count, residue, _POISONED_STACK)  # in place of the stack's own base

    @override
    def run_block(self, block: Block, state: State, names_secrets: bool = False) -> None:
        self.limits.apply()
        if self.is_loading or (part := self._barriers.up_to_one(block)) is None:
            super().run_block(block, state, names_secrets)
            return
        self.context.block = part
        self.context.effects += 1
        super().run_block(part, state, names_secrets)
        raise PathEndedError

    @override
    def compute(self, op: Op, results: dict[object, Value], state: State) -> Value:
        if op.kind in ("and", "or") and op.width <= 64 and not op.lane:
            constraints = state.constraints
            a, b = (number(state.registers.get(str(name), name), op.width, constraints) for name in op.args)  # type: ignore[arg-type]
            for value, other in ((a, b), (b, a)) if isinstance(a, int | Linear) and isinstance(b, int | Linear) else ():
                if (masked := self._masked(op, value, other, constraints)) is not None:
                    return masked
        return super().compute(op, results, state)

    def _masked(self, op: Op, value: Number, other: Number, constraints: Constraints) -> Value | None:
        """A mask from a comparison chooses, so an index keeps the bounds that it has where the mask lets it through."""
        if not isinstance(value, Linear) or value.secret:
            return None
        if (op.kind, op.width) == ("or", 64) and value.pointer and constraints.constant(other) == _POISON:
            if split_base(value)[0] is split_base(self._poisoned)[0]:
                return value
            offset = subtract(self.context.stack.canonical(value), self.context.layout.stack.base)
            if self.context.stack.depth_of(value) is not None and self._is_in_stack(offset, constraints):
                return add(self._poisoned, offset)
        if isinstance(other, Linear) and is_truth(truth := constraints.truncated(subtract(0, other), op.width)):
            sides = (value, 0) if op.kind == "and" else (mask(op.width), value)
            return apply("select", op.width, (truth, *sides), constraints)
        return None

    def _is_in_stack(self, offset: Number, constraints: Constraints) -> bool:
        low, high = constraints.range(offset)
        return -DEEPEST_STACK <= low <= high <= self.context.layout.word

    @override
    def perform(self, step: Step, state: State) -> None:
        """Nothing says that an `alloca` is as small as its check has made it on the right path."""
        if step[6].kind == "stack_moved":
            self.context.stack.note_pointer(state.registers[self.context.arch.stack_pointer])
            self.check_stack(state)
        else:
            super().perform(step, state)

    def check_stack(self, state: State) -> None:
        """A stack pointer that may have left the stack leads anywhere."""
        context, name = self.context, self.context.arch.stack_pointer
        pointer = state.registers[name]
        if isinstance(pointer, Linear) and context.stack.depth_of(pointer) is not None and not pointer.secret:
            offset = subtract(context.stack.canonical(pointer), context.layout.stack.base)
            if isinstance(offset, Linear) and not self._is_in_stack(offset, state.constraints):
                state.registers[name] = anything(8 * context.layout.word, pointer=True)

    @override
    def _restore(self, state: State, save: Save, found: Value) -> Value:
        return found

    @override
    def note_save(self, state: State, pointer: Value, name: Operand, value: Value) -> None:
        """A store here may reach a save like any other word."""
