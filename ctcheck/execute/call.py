"""The calls of a contract, with given values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ctcheck.binary.image import Image
from ctcheck.contract.model import WORD, Buffer, Call, Contract
from ctcheck.errors import InputError
from ctcheck.execute.blocks import Kind
from ctcheck.execute.identity import Identity
from ctcheck.execute.machine import STEP_LIMIT, ConcreteMachine, Visit
from ctcheck.execute.memory import StopError
from ctcheck.isa.building import ones
from ctcheck.platform.arguments import Caller, symbol_address
from ctcheck.platform.calls import CallPlan
from ctcheck.platform.placement import Move, Placement, kept_inside, place_call

Values = Mapping[str, int | bytes]
LARGEST_BUFFER = 1 << 26


class Event(NamedTuple):
    """What an observer of timing sees of the instruction, or the imported function, at `address`.

    | `kind` | `value` |
    |---|---|
    | `branch` | Where control goes after a conditional or computed transfer, or a count or length |
    | `load`, `store`, `touch` | The address, or the mask of a masked access |
    | `latency` | The operands side by side, the first lowest |
    """

    address: int
    kind: Kind
    size: int
    value: int


class Stop(NamedTuple):
    reason: str
    address: int


@dataclass(frozen=True)
class Run:
    """`outputs` holds every buffer as it was left. `stopped` is unset if every call returned.

    `visits` are empty unless a trace was asked for. Those of the last call start at number `last_call`.
    """

    outputs: dict[str, bytes]
    returned: int
    steps: int
    stopped: Stop | None
    visits: tuple[Visit, ...]
    last_call: int

    @cached_property
    def trace(self) -> tuple[Event, ...]:
        pairs = (pair for block, seen in self.visits for pair in zip(block.sites, seen, strict=False))
        return tuple(Event(*site, value) for site, value in pairs)


def place_arguments(machine: ConcreteMachine, contract: Contract, values: Values) -> dict[str, int]:
    """Each scalar's value and each buffer's address. A buffer without a value has its given bytes, or zeros."""
    named = {scalar.name: scalar.fixed.of(_number(values.get(scalar.name, 0)) & WORD) for scalar in contract.scalars}
    for buffer in contract.buffers:
        size = max(buffer.size.given(named), 0)
        if size > LARGEST_BUFFER:
            raise InputError(f"{buffer.name} has {size} bytes, and a run is limited to buffers of {LARGEST_BUFFER}.")
        content = values.get(buffer.name, buffer.content or b"")
        if isinstance(content, int):
            content = (content & (1 << 8 * size) - 1).to_bytes(size, "little")
        named[buffer.name] = machine.memory.allocate(size, buffer.fixed.of_bytes(content), buffer.alignment)
    return named


def _number(value: int | bytes) -> int:
    return value if isinstance(value, int) else int.from_bytes(value, "little")


class _ConcreteCaller(Caller[int]):
    def __init__(self, placement: Placement, machine: ConcreteMachine, named: Mapping[str, int]) -> None:
        super().__init__(placement, named)
        self._machine = machine

    def number(self, value: int) -> int:
        return value

    def symbol(self, name: str) -> int:
        return symbol_address(self._machine.image, name)

    def add(self, base: int, term: int, factor: int) -> int:
        return base + term * factor & WORD

    def load(self, pointer: int, size: int) -> int:
        return self._machine.memory.load(pointer, size)

    def cut(self, value: int, start: int, size: int) -> int:
        return value >> 8 * start & ones(8 * size)

    def put(self, move: Move, value: int) -> None:
        registers, value = self._machine.registers, value & ones(8 * move.size)
        if isinstance(move.to, str):
            registers[move.to] = (
                registers[move.to] & ~(ones(8 * move.size) << 8 * move.offset) | value << 8 * move.offset
            )
        else:
            base = self.named[move.to.name] if move.to else registers[self._machine.arch.stack_pointer]
            self._machine.memory.store(base + move.offset, move.size, value)


class Entered(NamedTuple):
    """A call that is ready to run. `results` are there once it has."""

    function: int
    plan: CallPlan
    stack: int
    results: list[int]


@contextmanager
def entered(machine: ConcreteMachine, call: Call, named: dict[str, int]) -> Iterator[Entered]:
    """Sets up a call, for the block to run. Then `named` gains those of its results that have names."""
    placement, name, results = place_call(machine.image, call), machine.arch.stack_pointer, list[int]()
    stack = machine.registers[name]
    entry = machine.enter(placement.plan, placement.stack_end)
    _ConcreteCaller(placement, machine, named).pass_arguments()
    yield Entered(machine.image.lookup(call.function).address, placement.plan, entry, results)
    machine.registers[name] = stack
    results += (machine.read(slot, entry) for slot in placement.results)
    named.update(zip(call.binds, results, strict=False))


def execute(
    image: Image,
    contract: Contract,
    values: Values,
    *,
    trace: bool = False,
    step_limit: int = STEP_LIMIT,
    seed: int = 0,
    memory: Mapping[int, bytes] | None = None,
    identity: Identity | None = None,
) -> Run:
    """Globals start as the file has them, except for the bytes that `memory` gives by address.

    `seed` decides what `getrandom` and `rdrand` give. An integer for a buffer is little-endian.
    """
    machine = ConcreteMachine(image, trace=trace, step_limit=step_limit, seed=seed, identity=identity)
    for address, content in (memory or {}).items():
        machine.memory.write(address, content, force=True)
    return run_calls(machine, contract, place_arguments(machine, contract, values))


def run_calls(machine: ConcreteMachine, contract: Contract, named: dict[str, int]) -> Run:
    """`named` comes from `place_arguments`, and gains what the calls return."""
    image, returned, last_call, stopped = machine.image, 0, 0, None
    try:
        for call in contract.calls:
            last_call = len(machine.visits)
            with entered(machine, call, named) as made:
                machine.run_call(made.function, made.plan, made.stack)
            returned = made.results[0]
    except StopError as reason:
        stopped = Stop(str(reason), machine.address)
    outputs = {buffer.name: _content(machine, named, buffer) for buffer in contract.buffers}
    for member, home, offset in () if stopped else kept_inside(image, contract):
        outputs[member.name] = outputs[home.name][offset : offset + member.size.constant]
    return Run(outputs, returned, machine.steps, stopped, tuple(machine.visits), last_call)


def _content(machine: ConcreteMachine, named: Mapping[str, int], buffer: Buffer) -> bytes:
    return machine.memory.read(named[buffer.name], machine.memory.size_of(named[buffer.name]))
