"""Runs functions of an image, block by block."""

import functools
import itertools
import random
from collections.abc import Sequence

from ctcheck.binary.image import Image
from ctcheck.execute.blocks import Block, Kind, Site, block_at
from ctcheck.execute.identity import HARDWARE_CAPABILITIES, Identity
from ctcheck.execute.libc import EFFECTS
from ctcheck.execute.memory import PAGE, Memory, StopError
from ctcheck.execute.process import Host
from ctcheck.isa.building import ones
from ctcheck.isa.machines import architecture
from ctcheck.platform import library, process
from ctcheck.platform.calls import RETURN, CallPlan, Slot, plan_call

STEP_LIMIT = 50_000_000
_STACK_SIZE = 8 << 20
_ROOM_FOR_ARGUMENTS = 1 << 10

# How an observer of timing sees an argument of a library function, by its role.
_SEEN: dict[str, Kind] = {"to": "store", "block": "load", "source": "load", "other": "load", "text": "load"}
_SEEN |= dict.fromkeys(library.DECIDING, "branch")

Visit = tuple[Block, tuple[int, ...]]  # what was seen at each of the block's sites, or at those before the run stopped


class ConcreteMachine:
    """Registers and the stack start as zeros. `address` is where the run stands."""

    def __init__(
        self,
        image: Image,
        *,
        trace: bool = False,
        step_limit: int = STEP_LIMIT,
        seed: int = 0,
        identity: Identity | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.image, self.arch = image, architecture(image.arch, image.format)
        self.identity, self.random = identity or Identity(), random.Random(seed)
        self.memory = memory or Memory(image)
        self.errno = self.memory.allocate(4, alignment=4)
        self.registers = dict.fromkeys(self.arch.registers, 0)
        self.registers[self.arch.thread_pointer] = image.thread_pointer & ones(8 * self.arch.word_bytes)
        if image.global_pointer:
            self.registers[self.arch.global_pointer] = image.global_pointer[0]
        self.registers[self.arch.stack_pointer] = self.memory.allocate(_STACK_SIZE) + _STACK_SIZE - PAGE
        # In a goroutine of zeros the stack's limit is 0, so no function asks for more stack.
        self._goroutine = self.memory.allocate(PAGE) if image.is_go else 0
        self.host: Host | None = None  # in a new process
        self.visits: list[Visit] = []
        self.steps = self.address = 0
        self._trace, self._step_limit = trace, step_limit
        self._blocks: dict[int, Block] = {}

    def call(self, function: int, arguments: Sequence[int] = ()) -> int:
        """Each argument is a word."""
        plan, stack = plan_call(self.image, function), self.registers[self.arch.stack_pointer]
        entry = self.enter(plan)
        for index, value in enumerate(arguments):
            self.write(plan.argument(index), value & ones(8 * self.arch.word_bytes))
        self.run(function)
        self.registers[self.arch.stack_pointer] = stack
        return self.read(plan.result(len(arguments)), entry)

    def start(self, constructors: Sequence[int]) -> None:
        """Becomes a new process."""
        from ctcheck.binary.start import is_null

        self.host, self.memory.is_null = Host(self), functools.partial(is_null, self.image)
        for constructor in constructors:
            self.call_aside(constructor)
        self.visits.clear()
        self.steps = 0

    def call_aside(self, function: int, arguments: Sequence[int] = ()) -> int:
        """A call that leaves every register as it was."""
        saved = dict(self.registers)
        try:
            return self.call(function, arguments)
        finally:
            self.registers.update(saved)

    def enter(self, plan: CallPlan, stack_end: int = 0) -> int:
        """Sets up all that a function expects to find but its arguments, and gives that stack pointer."""
        arch = self.arch
        for name, role in arch.go_registers.items() if plan.is_go else ():
            self.registers[name] = self._goroutine if role == "goroutine" else 0
        stack = (self.registers[arch.stack_pointer] - _ROOM_FOR_ARGUMENTS - stack_end & -16) + arch.entry_misalignment
        self.registers[arch.stack_pointer] = stack
        self.write(plan.return_address, RETURN + arch.code_mark)
        return stack

    def read(self, slot: Slot, stack: int | None = None) -> int:
        """As on entry to a function, or to one that had that stack pointer."""
        if isinstance(slot, str):
            return self.registers[slot]
        return self.memory.load((stack or self.registers[self.arch.stack_pointer]) + slot, self.arch.word_bytes)

    def write(self, slot: Slot, value: int) -> None:
        if isinstance(slot, str):
            self.registers[slot] = value
        else:
            self.memory.store(self.registers[self.arch.stack_pointer] + slot, self.arch.word_bytes, value)

    def run_call(self, function: int, plan: CallPlan, entry: int) -> None:
        """One of a contract's calls, which has been entered with that plan and that stack pointer."""
        self.run(function)

    def run(self, address: int) -> None:
        """Until control reaches `RETURN`."""
        while address != RETURN:
            self.address = address
            block = self._blocks.get(address) or self._blocks.setdefault(address, self.block_at(address))
            self.steps += len(block.instructions) or 1
            if self.steps > self._step_limit:
                raise StopError(f"it has not returned after {self._step_limit} instructions")
            try:
                address, seen = block.run(self)
            except StopError as error:
                self._note_stop(block, error)
                raise
            if self._trace:
                self.visits.append((block, seen))

    def _note_stop(self, block: Block, error: StopError) -> None:
        """What a block saw before it stopped is still in its frame. The last of that is the access that failed."""
        traceback = error.__traceback__ and error.__traceback__.tb_next
        if traceback and block.instructions:
            names = traceback.tb_frame.f_locals
            seen = tuple(itertools.takewhile(lambda v: v >= 0, (names.get(f"seen{n}", -1) for n in itertools.count())))
            self.address = block.sites[len(seen) - 1].address
            if self._trace:
                self.visits.append((block, seen))

    def block_at(self, address: int) -> Block:
        imported, ifunc = self.image.import_at(address), self.image.ifunc_at(address)
        name = library.name_at(self.image, address)
        if name in library.FUNCTIONS and library.FUNCTIONS[name].effect in EFFECTS:
            return _model_block(name, address, plan_call(self.image, address))
        if self.host and name in process.FUNCTIONS:
            return _process_block(name, address, plan_call(self.image, address))
        if ifunc:
            return self.block_at(self.call_aside(ifunc.resolver, [HARDWARE_CAPABILITIES]))
        if imported:
            definition = self.image.definition_of(imported)
            if definition is None:
                raise StopError(f"it calls {imported.name}, which no given binary defines")
            return self.block_at(definition)
        return block_at(self.image, address)

    def leave(self, result: int) -> int:
        """Return from a function that has no frame, and give the address to go on at."""
        arch, following = self.arch, self.read(self.arch.link_register or 0)
        self.registers[arch.convention.result] = result & ones(8 * arch.word_bytes)
        self.registers.update(dict.fromkeys(arch.flags, 0))  # no caller may read them
        self.registers[arch.stack_pointer] += 0 if arch.link_register else arch.word_bytes
        return following - arch.code_mark

    def load_masked(self, address: int, size: int, mask: int) -> int:
        return sum(self.memory.load(address + at, 1) << 8 * at for at in range(size) if mask >> 8 * at & 1)

    def store_masked(self, address: int, size: int, value: int, mask: int) -> None:
        for at in range(size):
            if mask >> 8 * at & 1:
                self.memory.store(address + at, 1, value >> 8 * at & 0xFF)

    def copy_memory(self, to: int, source: int, count: int, size: int) -> None:
        if not 0 < to - source < count * size:
            self.memory.write(to, self.memory.read(source, count * size))
            return
        for at in range(0, count * size, size):  # later elements are copies of what earlier ones wrote
            self.memory.store(to + at, size, self.memory.load(source + at, size))

    def fill_memory(self, to: int, value: int, count: int, size: int) -> None:
        self.memory.read(to, count * size)  # so that an absurd count stops the run before its bytes are made
        self.memory.write(to, value.to_bytes(size, "little") * count)


def _model_block(name: str, address: int, plan: CallPlan) -> Block:
    effect, roles, *_ = library.FUNCTIONS[name]
    seen = [role for role in roles if role in _SEEN]

    def run(machine: ConcreteMachine) -> tuple[int, tuple[int, ...]]:
        arguments = {role: machine.read(plan.argument(index)) for index, role in enumerate(roles)}
        outcome = EFFECTS[effect](machine, **arguments)
        result, duration = outcome if isinstance(outcome, tuple) else (outcome, 0)
        return machine.leave(result), (*(arguments[role] for role in seen), duration)

    return Block((), (*(Site(address, _SEEN[role]) for role in seen), Site(address, "branch")), run, name)


def _process_block(name: str, address: int, plan: CallPlan) -> Block:
    function = process.FUNCTIONS[name]

    def run(machine: ConcreteMachine) -> tuple[int, tuple[int, ...]]:
        assert machine.host
        arguments = [machine.read(plan.argument(index)) for index in range(function.arguments)]
        result, duration = machine.host.call(function, arguments)
        return machine.leave(result), (duration,)

    return Block((), (Site(address, "branch"),), run, name)
