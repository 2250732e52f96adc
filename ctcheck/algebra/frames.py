"""The registers and the stack that a call starts with, and what it owes its caller."""

from collections.abc import Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.lowering import gather, pointer
from ctcheck.algebra.memory import MAX_FRAME, Memory, Region, StopError, bytes_of
from ctcheck.algebra.terms import Term, Value, bits
from ctcheck.binary.image import Image
from ctcheck.isa.ir import Architecture
from ctcheck.isa.operations import mask
from ctcheck.platform.calls import plan_call

GO_ASSUMPTION = "the goroutine's stack is large enough, or Go's runtime grows it without changing the call"
_STACK_LIMIT = 16  # the offset of `stackguard0` in Go's record of a goroutine
_BELOW_THE_CHECK = 128 + 8  # Go's `StackSmall`, and the word for a frame pointer


class Registers(dict[str, Value]):
    """A register that nothing has set holds anything."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self._widths = arch.registers

    def __missing__(self, name: str) -> Value:
        value = self[name] = terms.fresh(name, 0, mask(self._widths[name]))
        return value


class Frame:
    """One call from outside. Making it fills `registers` and the stack. It has returned on a jump to `caller`."""

    def __init__(
        self,
        image: Image,
        function: int,
        arguments: Sequence[Value],
        result: Value | None,
        registers: Registers,
        memory: Memory,
    ) -> None:
        self._plan = plan = plan_call(image, function, len(arguments), result is not None)
        self._arch, self._convention = arch, convention = plan.arch, plan.convention
        self._registers, self._memory = registers, memory
        self.is_go = plan.is_go
        self.red_zone = arch.red_zone
        self.caller = pointer(Region("the caller", 0, 0))
        registers.clear()
        registers[arch.thread_pointer] = memory.address(image.thread_pointer)
        self._place_arguments(arguments, result)
        kept = [arch.thread_pointer, *convention.callee_saved]
        if self.is_go:
            self._enter_goroutine(len(arguments))
        else:
            kept += convention.saved_vectors
        words = [(name, 0) for name in kept]
        words += [(name, 64) for name in convention.saved_vectors if convention.saved_vector_bytes > 8]
        self._expected = {(name, at): bits(registers[name], at, 64) for name, at in words}
        self._expected[arch.stack_pointer, 0] = pointer(memory.stack, 0 if arch.link_register else 8)
        memory.move_frame(-self.red_zone)

    def _place_arguments(self, arguments: Sequence[Value], result: Value | None) -> None:
        arch, registers, stack = self._arch, self._registers, self._memory.stack
        if result is not None and self.is_go:
            raise StopError("Go does not return a result through a pointer. Pass the buffer as an argument")
        stack.content, stack.end, stack.floor = {}, self._plan.stack_end, None
        stack.alignment, stack.residue = 16, arch.entry_misalignment
        registers[arch.stack_pointer] = pointer(stack)
        for slot, value in self._plan.placed(arguments, result, self.caller).items():
            if isinstance(slot, str):
                registers[slot] = value
            else:
                stack.write(slot, bytes_of(value, arch.word_bytes)[: self._plan.size_at(slot)])

    def _enter_goroutine(self, argument_count: int) -> None:
        """This follows "Go internal ABI specification". The stack's limit lies below any frame that is allowed."""
        arch, convention, registers = self._arch, self._convention, self._registers
        stack, goroutine = self._memory.stack, self._memory.goroutine
        # The caller leaves room for the arguments that came in registers, or else for the result.
        stack.end += 8 * min(argument_count, len(convention.arguments)) if convention.result else 8
        stack.floor = -2 * MAX_FRAME
        goroutine.start, goroutine.end = _STACK_LIMIT, _STACK_LIMIT + 8
        goroutine.write(_STACK_LIMIT, bytes_of(pointer(stack, stack.floor), 8))
        for name, role in arch.go_registers.items():
            if role == "goroutine":
                registers[name] = pointer(goroutine)
            elif convention.result:  # compiled code counts on the low 16 bytes, and assembly on nothing
                registers[name] = gather([*bytes_of(0, 16), *bytes_of(registers[name], arch.registers[name] // 8)[16:]])
        if arch.link_register:  # a frame pointer is saved in the word below the stack pointer, and points to it
            self.red_zone = 8
            registers[arch.go_convention.callee_saved[-1]] = pointer(stack, -8)
        else:
            stack.alignment, stack.residue = 8, 0

    def note_stack_check(self, operands: Sequence[Value]) -> None:
        """Once it has compared an address with the stack's limit, Go may write there before it moves the stack."""
        stack = self._memory.stack
        match operands:
            case [Term(kind="pointer", data=[region, int(at)]), Term(kind="pointer", data=[other, stack.floor]), *_]:
                if region is other is stack and at > -MAX_FRAME:
                    stack.start = min(stack.start, at - _BELOW_THE_CHECK)

    def result(self) -> Value:
        """After the return."""
        for (name, at), value in self._expected.items():
            if bits(self._registers[name], at, 64) != value:
                raise StopError(f"it returns without restoring {name}, as far as can be seen")
        slot = self._plan.result
        return (
            self._registers[slot]
            if isinstance(slot, str)
            else gather(self._memory.stack.read(slot, self._arch.word_bytes))
        )
