"""The registers and the stack that a call starts with, and what it owes its caller."""

from collections.abc import Mapping, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.lowering import gather, lower, pointer
from ctcheck.algebra.memory import MAX_FRAME, Memory, Region, StopError, bytes_of
from ctcheck.algebra.terms import Term, Value, bits
from ctcheck.binary.image import Image
from ctcheck.isa.ir import Architecture
from ctcheck.isa.operations import mask
from ctcheck.platform.arguments import Caller, symbol_address
from ctcheck.platform.placement import Move, Placement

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


class _SymbolicCaller(Caller[Value]):
    def __init__(
        self, placement: Placement, image: Image, named: Mapping[str, Value], registers: Registers, memory: Memory
    ) -> None:
        super().__init__(placement, named)
        self._image, self._registers, self._memory = image, registers, memory

    def number(self, value: int) -> Value:
        return value

    def symbol(self, name: str) -> Value:
        return self._memory.address(symbol_address(self._image, name))

    def add(self, base: Value, term: Value, factor: int) -> Value:
        return lower("add", 64, 0, [base, lower("mul", 64, 0, [term, factor & mask(64)])])

    def load(self, pointer: Value, size: int) -> Value:
        return self._memory.load(pointer, size)

    def cut(self, value: Value, start: int, size: int) -> Value:
        return bits(value, 8 * start, 8 * size)

    def put(self, move: Move, value: Value) -> None:
        if move.to is None:
            self._memory.stack.write(move.offset, bytes_of(value, move.size))
        elif not isinstance(move.to, str):
            self._memory.write(self.offset(self.named[move.to.name], move.offset), bytes_of(value, move.size))
        elif (size := self.placement.plan.arch.registers[move.to] // 8) == move.size:
            self._registers[move.to] = value
        else:
            content = bytes_of(self._registers[move.to], size)
            content[move.offset : move.offset + move.size] = bytes_of(value, move.size)
            self._registers[move.to] = gather(content)


class Frame:
    """One call from outside. Making it fills `registers` and the stack. It has returned on a jump to `caller`."""

    def __init__(
        self, image: Image, placement: Placement, named: Mapping[str, Value], registers: Registers, memory: Memory
    ) -> None:
        self._placement, plan = placement, placement.plan
        self._arch, self._convention = arch, convention = plan.arch, plan.convention
        self._registers, self._memory = registers, memory
        self.is_go = plan.is_go
        self.red_zone = arch.red_zone
        self.caller = pointer(Region("the caller", 0, 0))
        registers.clear()
        registers[arch.thread_pointer] = memory.address(image.thread_pointer)
        self._make_stack()
        _SymbolicCaller(placement, image, named, registers, memory).pass_arguments()
        kept = [arch.thread_pointer, *convention.callee_saved]
        if self.is_go:
            self._enter_goroutine()
        else:
            kept += convention.saved_vectors
        words = [(name, 0) for name in kept]
        words += [(name, 64) for name in convention.saved_vectors if convention.saved_vector_bytes > 8]
        self._expected = {(name, at): bits(registers[name], at, 64) for name, at in words}
        self._expected[arch.stack_pointer, 0] = pointer(memory.stack, 0 if arch.link_register else 8)
        memory.move_frame(-self.red_zone)

    def _make_stack(self) -> None:
        arch, registers, stack = self._arch, self._registers, self._memory.stack
        stack.content, stack.end, stack.floor = {}, self._placement.stack_end, None
        stack.alignment, stack.residue = 16, arch.entry_misalignment
        registers[arch.stack_pointer] = pointer(stack)
        if arch.link_register:
            registers[arch.link_register] = self.caller
        else:
            stack.write(0, bytes_of(self.caller, arch.word_bytes))

    def _enter_goroutine(self) -> None:
        """This follows "Go internal ABI specification". The stack's limit lies below any frame that is allowed."""
        arch, convention, registers = self._arch, self._convention, self._registers
        stack, goroutine = self._memory.stack, self._memory.goroutine
        # The caller leaves room for the arguments that came in registers, or else for the results.
        in_registers = [move for move in self._placement.moves if isinstance(move.to, str)]
        stack.end += 8 * len(in_registers if convention.result else self._placement.results)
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

    def results(self) -> list[Value]:
        """After the return."""
        for (name, at), value in self._expected.items():
            if bits(self._registers[name], at, 64) != value:
                raise StopError(f"it returns without restoring {name}, as far as can be seen")
        stack = self._memory.stack
        return [
            self._registers[slot] if isinstance(slot, str) else gather(stack.read(slot, self._arch.word_bytes))
            for slot in self._placement.results
        ]
