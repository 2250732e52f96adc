"""Calls that are not followed into code: what they are given, and how they end."""

from collections.abc import Callable, Sequence

from ctcheck.platform import library
from ctcheck.platform.calls import Slot
from ctcheck.taint import tuning
from ctcheck.taint.context import Detour
from ctcheck.taint.domains.bits import Bits, anything, is_pointer
from ctcheck.taint.domains.frames import Frame
from ctcheck.taint.domains.linear import WORD, Linear, Number, add, plus
from ctcheck.taint.domains.regions import HeapBlock
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, extract, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.effects import length
from ctcheck.taint.semantics.leftovers import has_secret_globals, note_leftovers


class Call:
    """A function that has just been entered. `failures` are the other ways in which it may return."""

    def __init__(self, access: Access, function: int, state: State) -> None:
        self.access = access
        self.context = access.context
        self.state = state
        self.function = function
        self.plan = self.context.program.plan_call(function)
        self.convention = self.plan.convention
        self.roles: Sequence[str] = ()  # of its arguments
        self.result: Value = anything(64)
        self.failures: list[Call] = []
        self.callback: Value | None = None  # a function that it may call last, with no arguments
        self.surely_calls_back = self.gives_result_of_callback = False
        self.has_ended = False  # whether it never returns, but for its failures

    def frame_for_callback(self) -> Frame:
        """The callback takes the model's place. An earlier one that has done so still decides the result."""
        frame = self.context.frames[-1]
        return (
            frame if frame.result is not None or self.gives_result_of_callback else frame._replace(result=self.result)
        )

    def offset(self, pointer: Value, distance: Value) -> Value:
        if type(pointer) is Linear and pointer.region and type(distance) is int:
            return plus(pointer, distance)
        return apply("add", 64, (pointer, distance), self.state.constraints)

    def argument(self, which: int | str) -> Value:
        """By its number or its role."""
        return self._at(self.plan.argument(self.roles.index(which) if isinstance(which, str) else which))

    def variadic(self, index: int) -> Value:
        """One after those that have roles, by its number among all."""
        return self._at(self.plan.variadic(index, len(self.roles)))

    def _at(self, slot: Slot) -> Value:
        registers = self.state.registers
        return (
            registers[slot] if isinstance(slot, str) else self.word_at(registers[self.context.arch.stack_pointer], slot)
        )

    def word_at(self, pointer: Value, offset: int = 0) -> Value:
        return self.access.load(self.state, self.offset(pointer, offset), self.context.layout.word)

    def length(self, which: int | str) -> Number:
        return length(self.access, self.state, self.argument(which))

    def may_lead_to_secret(self, pointer: Value, size: Number | None = None) -> bool:
        """Whether the object there holds a secret or a pointer. Without a size, it may be as long as any."""
        size = self.context.layout.any_size() if size is None else size
        areas = self.access.resolver.place(self.state, pointer, size, may_be_null=True) if size != 0 else []
        if areas is None:
            return bool(secret_bits(pointer)) or (isinstance(pointer, Linear) and pointer.pointer)
        memory, writable = self.state.memory, (reach for reach in areas if reach.region.writable)
        words = (memory.summary(reach.region, reach.start, reach.end, self.state.constraints) for reach in writable)
        return any(secret_bits(word) or is_pointer(word) for word in words)

    def may_fail(self, result: Value) -> "Call":
        """It may also return this, having done only what it has done so far."""
        failure = Call(self.access, self.function, self.state.copy())
        failure.result = result
        self.failures.append(failure)
        return failure

    def allocate(self, size: Number, zeroed: bool = False, alignment: int = 1) -> Value:
        least, most = self.state.constraints.range(size)
        least = least if 0 <= least <= most < 1 << 60 else 0
        filler = 0 if zeroed else anything(64, secret=self.context.plan.reuses_heap)
        return HeapBlock(self.context.layout, self.context.whereabouts, size, least, filler, alignment).base

    def give_up(self, block: Value) -> None:
        """It is about to be freed."""
        self.context.log.has_freed = True
        for observer in self.context.observers:
            observer.freed(self.state, block)

    def abort(self) -> None:
        self.context.aborted += 1
        raise PathEndedError

    def may_terminate(self, state: State) -> None:
        """As `std::terminate` does, and any exception that nothing may catch."""
        if self.context.program.functions.is_called(library.SET_TERMINATE) and has_secret_globals(state):
            self.context.doubt("a handler from std::set_terminate may run here, and a global may lead it to a secret")

    def unwind(self, state: State) -> None:
        """An exception goes from here to the first landing pad that stops it, or else out of the contract's call."""
        context, arch = self.context, self.context.arch
        self.may_terminate(state)
        for depth in range(len(context.frames) - 1, 0, -1):
            frame = context.frames[depth]
            landing = context.image.landing(frame.call_site or 0)
            is_once = frame.result is not None and context.settings.from_start  # whose flag would be set back
            if is_once or landing is None or (landing.pad and context.generation >= tuning.MOST_GENERATIONS):
                context.doubt("cannot follow the unwinding from here", frame.call_site)
                return
            if pad := landing.pad:
                landed = state.copy() if landing.is_selective else state
                landed.registers.update(zip(context.program.preserved, frame.registers, strict=True))
                landed.registers.update(dict.fromkeys(arch.exception_registers, anything(64)))
                landed.registers[arch.stack_pointer] = add(
                    frame.base, landing.pushed + (0 if arch.link_register else arch.word_bytes)
                )
                landed.unsaved = 0
                context.detours.append(
                    Detour(tuple(context.frames[: depth + 1]), {pad: [landed]}, context.generation + 1)
                )
                if not landing.is_selective:
                    return
        note_leftovers(context, state)

    def leave(self) -> Value:
        """Does what the return does, and gives the address that it goes to.

        Other registers stay as they are. A caller reads one only if it knows that the function has left it alone.
        """
        arch, registers = self.context.arch, self.state.registers
        target = registers[arch.link_register or arch.stack_pointer]
        if not arch.link_register:
            registers[arch.stack_pointer] = self.offset(target, arch.word_bytes)
            save = self.state.memory.save_at(target)
            target = save.value if save else self._on_top(target)
        registers.update(dict.fromkeys(arch.flags, anything(1)))
        is_plain = isinstance(self.result, int | Bits)
        registers[self.convention.result] = (
            extract(self.result, 0, 8 * arch.word_bytes, self.state.constraints) if is_plain else self.result
        )
        for observer in self.context.observers:
            observer.leaving(self.state, self.function)
        return self.code_at(target)

    def _on_top(self, pointer: Value) -> Value:
        """The word there. Where that is the return address, as it nearly always is, this saves a search."""
        frame = self.context.frames[-1]
        is_plain = pointer is frame.base and isinstance(pointer, Linear) and pointer.region is self.context.layout.stack
        if (
            is_plain
            and isinstance(pointer, Linear)
            and not pointer.at & 7
            and self.state.memory.word(pointer.at) is frame.return_address
        ):
            return frame.return_address
        return self.word_at(pointer)

    def code_at(self, pointer: Value) -> Value:
        """Where a pointer to code leads."""
        mark = self.context.arch.code_mark
        return self.offset(pointer, -mark & WORD) if mark else pointer

    def as_resolver(self) -> State:
        """The loader gives an IFUNC's resolver a description of the machine."""
        first, second = self.convention.arguments[:2]
        self.state.registers.update({first: anything(64), second: self.allocate(64, alignment=8)})
        return self.state


Model = Callable[[Call], None]
