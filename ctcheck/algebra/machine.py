"""Runs the calls of a contract on terms, along each path that the inputs can choose."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from ctcheck.algebra import terms
from ctcheck.algebra.code import Code, Instruction
from ctcheck.algebra.faults import division_faults, pointer_key
from ctcheck.algebra.frames import GO_ASSUMPTION, Frame, Registers
from ctcheck.algebra.lowering import gather, lower, pointer
from ctcheck.algebra.memory import Byte, Memory, Region, StopError, bytes_of
from ctcheck.algebra.terms import Term, Value, bits, is_a
from ctcheck.binary.image import Image
from ctcheck.contract.model import Call, Contract
from ctcheck.isa.ir import Op
from ctcheck.isa.machines import architecture
from ctcheck.isa.operations import OPERATIONS, mask
from ctcheck.platform import library
from ctcheck.platform.placement import kept_inside, place_call

MAX_STEPS = 100_000
MAX_WHOLE_STEPS = 5_000_000  # where loops are proved by induction
MAX_PATHS = 64
_TOO_MANY_PATHS = f"its inputs choose among more than {MAX_PATHS} paths. Give counts and lengths as constants"
_LONGEST_COPY = 1 << 16
_LARGEST_ALIGNMENT = 64
_POINTER_CODES = ("sign_pointer", "authenticate")


@dataclass(frozen=True)
class Entry:
    """The bytes of each buffer and the value of each scalar before the first call."""

    buffers: Mapping[str, Sequence[Byte]]
    scalars: Mapping[str, Value]


Results = dict[tuple[object, ...], Value]  # of operations, by their kind, widths and arguments
Unknown = Callable[[object, int], Value]  # an input for a place, of that many bits


def _anything(place: object, width: int) -> Value:
    return terms.fresh("anything", 0, mask(width))


class Watcher(Protocol):
    """Sees each word that is computed or stored, and gives back the term that is to stand for it."""

    def computed(self, word: Value) -> Value: ...

    def stored(self, word: Value) -> Value: ...


class SymbolicMachine:
    """One path. `choices` says which way to go at each fork; past its end the first way is taken and recorded.

    `shared` holds results that do not depend on the path, since no address goes into them.
    """

    def __init__(self, image: Image, contract: Contract, entry: Entry, choices: Sequence[int], shared: Results) -> None:
        self.image, self.arch = image, architecture(image.arch, image.format)
        self.memory = Memory(image)
        self.registers = Registers(self.arch)
        self.buffers = {name: Region(name, 0, len(b), dict(enumerate(b))) for name, b in entry.buffers.items()}
        for buffer in contract.buffers:
            self.buffers[buffer.name].alignment = buffer.alignment
        self.conditions: list[Value] = []  # each holds on this path
        self.choices, self.forks = list(choices), list[int]()
        self.after_step: Mapping[int, Callable[[SymbolicMachine], None]] = {}
        self.callees: Mapping[int, Callable[[SymbolicMachine], None]] = {}  # by address: the effect on memory of a call
        self.splits_stack = False  # an aligned frame is then a region of its own, and not a path for each alignment
        self.lower = lower  # or another way to the same values
        self.watcher: Watcher | None = None
        self.step_limit = MAX_STEPS
        self.steps = self.address = 0
        self.instruction = ""
        self.notes: set[str] = set()
        self.stop: StopError | None = None
        self.returned: Value = 0
        self.fits_contract = True  # as far as can be seen, each call returns what its `-> N` says
        self._named = {**entry.scalars, **{name: pointer(region) for name, region in self.buffers.items()}}
        self._calls = contract.calls  # those that have not returned
        self._kept_inside = list(kept_inside(image, contract))
        self._next: int | None = None  # the address of the next instruction, within a call
        self._code = Code(image)
        self._lowered: Results = {}
        self._shared = shared
        self._signed: dict[Value, tuple[Value, object]] = {}

    def run(self, until: int | None = None) -> bool:
        """Runs to the end, or until it next arrives at the address `until`. Returns whether it has arrived there."""
        try:
            while self._calls and not self.stop:
                if self._next is None:
                    self.start()
                else:
                    self._next = self._step(self._next)
                if self._next is None:
                    self._leave(self._calls[0])
                elif self._next == until:
                    return True
        except StopError as stop:
            self.stop = stop
        return False

    def save(self) -> Callable[[], None]:
        """Gives a function that puts the machine back as it is now. Only its choices, once made, stay made."""
        stack, registers, named = self.memory.stack, dict(self.registers), dict(self._named)
        contents = [(region, dict(region.content)) for region in (stack, *self.buffers.values())]
        extent, conditions = (stack.start, stack.end, stack.floor), list(self.conditions)
        calls, frame, position = self._calls, self._frame, (self._next, self.steps, self.stop, self.fits_contract)

        def restore() -> None:
            self.registers.clear()
            self.registers.update(registers)
            for region, content in contents:
                region.content = dict(content)
            stack.start, stack.end, stack.floor = extent
            self.conditions, self._named, self._calls = list(conditions), dict(named), calls
            self._next, self.steps, self.stop, self.fits_contract = position
            if self._frame is not frame:
                self.stop = StopError("the part that had to be run twice reaches into another call of the contract")

        return restore

    @contextmanager
    def trial(self) -> Iterator[None]:
        restore = self.save()
        try:
            yield
        finally:
            restore()

    def rewrite(self, function: Callable[[Term], Value | None], unknown: Unknown = _anything) -> None:
        """Changes each term in the registers and in memory. Where `function` gives None, `unknown` gives the term."""
        for temporary in self.registers.keys() - self.arch.registers.keys():
            del self.registers[temporary]
        regions = (self.memory.stack, *self.buffers.values())
        held = {value for region in regions for value, _ in region.content.values()}
        held.update(self.registers.values(), self._named.values())
        changed: dict[Value, Value | None] = {
            old: new for old in held if isinstance(old, Term) and (new := function(old)) is not old
        }
        for holder in (self.registers, self._named):
            for name in [name for name, old in holder.items() if old in changed]:
                new, width = changed[holder[name]], self.arch.registers[name] if holder is self.registers else 64
                holder[name] = unknown((holder is self.registers, name), width) if new is None else new
        for region in regions:
            for offset, (old, byte) in [item for item in region.content.items() if item[1][0] in changed]:
                new = changed[old]
                region.content[offset] = (
                    (unknown((region.name, offset & -8), 64), offset & 7) if new is None else (new, byte)
                )

    def choose(self, ways: int) -> int:
        """Each of the answers, from 0 up, gets a path of its own."""
        if len(self.forks) == MAX_PATHS:
            raise StopError(_TOO_MANY_PATHS)
        self.forks.append(ways)
        self.choices += [0] * (len(self.forks) - len(self.choices))
        return self.choices[len(self.forks) - 1]

    def start(self) -> None:
        """Enters the next call of the contract. `run` does this when it needs to."""
        call = self._calls[0]
        function = self.image.lookup(call.function).address
        self._frame = Frame(self.image, place_call(self.image, call), self._named, self.registers, self.memory)
        self._lowered.clear()  # what was learnt of the stack's alignment is void
        self._next = function
        if self._frame.is_go:
            self.notes.add(GO_ASSUMPTION)

    def _leave(self, call: Call) -> None:
        results = self._frame.results()
        self.returned = results[0]
        self._calls = self._calls[1:]
        if (
            call.returns is not None
            and terms.zero(terms.subtract(bits(self.returned, 0, 32), call.returns % 2**32)) == 0
        ):
            self.fits_contract = False
        self._named.update(zip(call.binds, results, strict=False))
        for member, home, offset in () if self._calls else self._kept_inside:
            self.buffers[member.name].write(0, self.buffers[home.name].read(offset, member.size.constant))

    def _step(self, address: int) -> int | None:
        """Runs the instruction at `address`, and gives the address of the next, or None if the call has returned."""
        if address in self.callees:
            return self._destination(self._skip_call(self.callees[address]))
        if address not in self._code and (outside := self.image.import_at(address) or self.image.ifunc_at(address)):
            return self._destination(self._library_call(outside.name))
        if self.steps >= self.step_limit:
            raise StopError(f"it runs more than {self.step_limit:,} instructions. Prove its parts one by one")
        instruction, registers = self._code[address], self.registers
        self.address, self.instruction, meaning = address, instruction.text, instruction.meaning
        if meaning.flow == "unsupported":
            raise StopError(meaning.note or "this instruction is not modelled")
        if meaning.note:
            self.notes.add(meaning.note)
        if instruction.adds_page_offset and not any(map(self._is_page, (a for op in meaning.ops for a in op.args))):
            raise StopError("it uses part of an address as a number")
        for op in meaning.ops:
            result = self._perform(instruction, op, [a if isinstance(a, int) else registers[a] for a in op.args])
            if op.out == self.arch.stack_pointer:
                self._move_stack(result)
            elif op.out:
                registers[op.out] = result
        if self.steps in self.after_step:
            self.after_step[self.steps](self)
        self.steps += 1
        if meaning.flow == "trap":
            raise StopError("it traps", is_fault=True)
        if meaning.flow == "next" or (meaning.flow == "branch" and not self._holds(registers[meaning.condition])):
            return instruction.following
        return meaning.target if isinstance(meaning.target, int) else self._destination(registers[meaning.target])

    def _is_page(self, operand: int | str) -> bool:
        value = self.registers.get(operand, 0) if isinstance(operand, str) and operand in self.arch.registers else 0
        return is_a(value, "pointer") and value.data[0].group is not None

    def _destination(self, target: Value) -> int | None:
        if target is self._frame.caller:
            return None
        region, address = self.memory.resolve(target)
        if region.group is None:
            raise StopError(f"it jumps into {region.name}")
        return address

    def _move_stack(self, value: Value) -> None:
        self.memory.move_stack_pointer(value, self._frame.red_zone)
        self.registers[self.arch.stack_pointer] = value

    def _holds(self, condition: Value) -> bool:
        if isinstance(condition, int):
            return bool(condition)
        if condition not in self.conditions and terms.negation(condition) not in self.conditions:
            self.conditions.append(condition if self.choose(2) else terms.negation(condition))
        return condition in self.conditions

    def _perform(self, instruction: Instruction, op: Op, args: list[Value]) -> Value:
        if op.kind not in OPERATIONS:
            return self._affect(instruction, op, args)
        if op.kind in _POINTER_CODES:
            return self._pointer_code(op.kind, args[0], (args[1], pointer_key(instruction.text)))
        if self._frame.is_go:
            self._frame.note_stack_check(args)
        if op.kind == "and" and op.width == 64 and (aligned := self._aligned_frame(*args)):
            return aligned
        key = (op.kind, op.width, op.lane, *args)  # a loop repeats its operations on the same terms
        result = self._lowered.get(key)
        if result is None:
            result = self._lowered[key] = self._lower(op, args, key)
        if op.kind == "select" and is_a(args[1], "pointer") and is_a(args[2], "pointer") and is_a(result, "select"):
            return result.args[1 if self._holds(result.args[0]) else 2]  # each address gets a path of its own
        if instruction.adds_page_offset and is_a(result, "pointer") and result.data[0].group is not None:
            return self.memory.address(result.data[1])
        return self.watcher.computed(result) if self.watcher and op.width <= 64 else result

    def _lower(self, op: Op, args: list[Value], key: tuple[object, ...]) -> Value:
        if any(is_a(arg, "pointer") for arg in args):
            return lower(op.kind, op.width, op.lane, args)
        if key not in self._shared:
            self._shared[key] = self.lower(op.kind, op.width, op.lane, args)
        return self._shared[key]

    def _affect(self, instruction: Instruction, op: Op, args: list[Value]) -> Value:
        """An operation that touches the machine."""
        memory, size = self.memory, op.width // 8
        is_strict = instruction.needs_alignment and size >= 16 and op.kind in ("load", "store")
        if is_strict and (assumption := memory.alignment_assumption(bits(args[0], 0, 64), size)):
            self.notes.add(assumption)
        match op.kind, args:
            case "load", [address]:
                return memory.load(bits(address, 0, 64), size)
            case "store", [address, value]:
                stored = self.watcher.stored(bits(value, 0, 64)) if self.watcher and size == 8 else value
                memory.write(bits(address, 0, 64), bytes_of(stored, size))
            case "address", [int(address)]:
                return memory.address(address)
            case "address", [int(address), int(group), _]:
                return memory.counted_from(group, address)
            case "copy_memory", [to, source, int(count)] if count < _LONGEST_COPY:
                for at in range(0, count * size, size):
                    memory.write(_offset(to, at), memory.read(_offset(source, at), size))
            case "fill_memory", [to, value, int(count)] if count < _LONGEST_COPY:
                memory.write(to, bytes_of(value, size) * count)
            case "touch", _:
                pass
            case "unknown" | "random", _:
                return terms.fresh("a value that the machine chooses", 0, mask(op.width))
            case "check_divide" | "check_divide_signed", [dividend, divisor]:
                if self._holds(division_faults(op.width, dividend, divisor, op.kind.endswith("signed"))):
                    raise StopError("its division faults", is_fault=True)
            case _:
                raise StopError("masked accesses, and string instructions with a variable count, are not modelled")
        return 0

    def _pointer_code(self, kind: str, value: Value, context: object) -> Value:
        """The processor chooses the top bits of a signed pointer, so all that code can do is to authenticate it."""
        if kind == "sign_pointer":
            signed = terms.fresh("a signed pointer", 0, mask(64))
            self._signed[signed] = value, context
            return signed
        original, used = self._signed.get(value, (0, None))
        if used != context or not is_a(original, "pointer"):
            raise StopError("it authenticates a pointer that it has not signed in that way")
        return original

    def _aligned_frame(self, address: Value, kept: Value) -> Value | None:
        """The caller aligns the stack to 16 bytes only. For more it is split, or each way it can lie is a path."""
        stack = self.memory.stack
        if is_a(address, "pointer") and address.data[0] is stack and isinstance(kept, int):
            alignment = (1 << 64) - kept
            if alignment.bit_count() == 1 and stack.alignment < alignment <= _LARGEST_ALIGNMENT:
                if self.splits_stack:
                    region, lowest = self.memory.resolve(self.registers[self.arch.stack_pointer])
                    return self.memory.split_stack(address.data[1], lowest, alignment) if region is stack else None
                stack.residue += stack.alignment * self.choose(alignment // stack.alignment)
                stack.alignment = alignment
        return None

    def _library_call(self, name: str) -> Value:
        """Compilers call these for plain assignments."""
        arch, memory, registers = self.arch, self.memory, self.registers
        to, source, count = (registers[argument] for argument in arch.convention.arguments[:3])
        roles = library.FUNCTIONS[name].roles if name in library.FUNCTIONS else ()
        effect = library.FUNCTIONS[name].effect if len(roles) == 3 else ""
        if effect not in ("copy", "fill") or not isinstance(count, int) or count > _LONGEST_COPY:
            raise StopError(f"it calls {name}, which is not in the binary. Link in the file that defines it")
        if name == "memcpy":
            (region, start), (other, other_start) = memory.resolve(to), memory.resolve(source)
            if region is other and 0 < abs(start - other_start) < count:
                raise StopError("it calls memcpy on bytes that overlap, which C leaves undefined")
        self.notes.add(f"{name} does what the C standard says")

        def act(_: SymbolicMachine) -> None:
            memory.write(to, [(source, 0)] * count if effect == "fill" else memory.read(source, count))

        target = self._skip_call(act)
        registers[arch.convention.result] = to
        return target

    def _skip_call(self, effect: Callable[["SymbolicMachine"], None]) -> Value:
        """Returns from a function that was just entered, which keeps the calling convention. Gives where to."""
        arch, memory, registers = self.arch, self.memory, self.registers
        stack_pointer = registers[arch.stack_pointer]
        target = registers[arch.link_register] if arch.link_register else memory.load(stack_pointer, 8)
        # All that lies below its first argument on the stack is the callee's to overwrite.
        memory.move_stack_pointer(_offset(stack_pointer, arch.convention.stack_arguments), red_zone=0)
        effect(self)
        kept = {name: registers[name] for name in (*arch.convention.callee_saved, arch.thread_pointer)}
        for vector in arch.convention.saved_vectors:
            size = arch.convention.saved_vector_bytes
            upper = (terms.fresh(vector, 0, mask(64)) for _ in range(size, arch.registers[vector] // 8, 8))
            kept[vector] = gather(
                [*bytes_of(registers[vector], size), *(b for each in upper for b in bytes_of(each, 8))]
            )
        registers.clear()
        registers.update(kept)
        self._move_stack(_offset(stack_pointer, 0 if arch.link_register else arch.word_bytes))
        return target


def _offset(address: Value, offset: int) -> Value:
    return lower("add", 64, 0, [address, offset % (1 << 64)])


def paths(
    image: Image,
    contract: Contract,
    entry: Entry,
    drive: Callable[[SymbolicMachine], object] = SymbolicMachine.run,
    step_limit: int = MAX_STEPS,
) -> Iterator[SymbolicMachine]:
    """The machine at the end of each path. If there are too many, the last one stands for the rest, and has stopped.

    `drive` runs a machine to its end.
    """
    pending: list[list[int]] = [[]]
    shared: Results = {}
    for _ in range(MAX_PATHS):
        machine = SymbolicMachine(image, contract, entry, given := pending.pop(), shared)
        machine.step_limit = step_limit
        drive(machine)
        yield machine
        for at in range(len(given), len(machine.forks)):
            pending += [[*machine.choices[:at], way] for way in range(1, machine.forks[at])]
        if not pending:
            return
    machine.conditions, machine.address, machine.stop = [], 0, StopError(_TOO_MANY_PATHS)
    yield machine
