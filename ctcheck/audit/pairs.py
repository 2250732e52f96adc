"""Two runs that agree on everything public, made in step, in the world that a proof has assumed."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from random import Random
from typing import NamedTuple

from ctcheck.contract.model import WORD, Call
from ctcheck.execute.blocks import Block, block_at, instruction_at
from ctcheck.execute.call import entered
from ctcheck.execute.identity import HARDWARE_CAPABILITIES
from ctcheck.execute.memory import Memory, StopError
from ctcheck.isa.building import ones
from ctcheck.platform.calls import RETURN, CallPlan, plan_call
from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.log import Log
from ctcheck.taint.semantics import effects
from ctcheck.target import Release
from ctcheck.witness.inputs import RANDOM, Inputs, Shape
from ctcheck.witness.trial import Trial

Seen = tuple[int, ...]
_MARKS = ("mark_public", "mark_bits", "check_public")
_LONGEST_ASIDE = 20_000  # instructions of code that the proof has a model for


class _Pending(NamedTuple):
    """A release that waits for its function to return to `address`, with the stack pointer at least at `stack`."""

    address: int
    stack: int
    release: Release
    register: str
    argument: int


def drawn(shape: Shape, public: Inputs, random: Random, opposite: bool) -> tuple[Inputs, Inputs]:
    """Two inputs with these public numbers, and random bytes that differ only where they are secret.

    Secrets that are `opposite` differ in every bit, which is the likeliest way to make one pair part.
    """
    given = {each.name: int.from_bytes(each.content, "little") for each in shape.contract.buffers if each.content}
    first, second = dict(public), dict(public)
    for field in (field for field in shape.fields(public) if field.name not in public):
        noise, other = (random.getrandbits(8 * field.size) for _ in range(2))
        shared, secret = given.get(field.name, noise) & ~field.secret, random.choice((0, -1, noise))
        first[field.name] = shared | secret & field.secret
        second[field.name] = shared | (~secret if opposite else other) & field.secret
    return shape.tidied(first | {RANDOM: 0}), shape.tidied(second | {RANDOM: 1})


class Pair:
    """It raises `StopError` wherever it cannot do as the proof has assumed."""

    is_stepwise = False

    def __init__(
        self, analysis: Analysis, log: Log, shape: Shape, inputs: Sequence[Inputs], memories: Sequence[Memory]
    ) -> None:
        self.log, self.image, self.arch = log, shape.image, analysis.program.arch
        self.target = analysis.target
        self.runs = [
            Trial(self.target, shape, *pair) for pair in zip(inputs, [_LONGEST_ASIDE] * 2, memories, strict=True)
        ]
        self._special = analysis.program.special
        self._inlined = {address for address, _ in log.released_inline}
        self._pending: list[_Pending] = []
        self._blocks: dict[int, Block] = {}
        for name, _, text in (pin.partition("=") for pin in self.target.settings.pins if "=" in pin):
            symbol = self.image.lookup(name.strip())
            self.write(symbol.address, int(text, 0).to_bytes(symbol.size, "little"))

    def write(self, address: int, content: bytes) -> None:
        for run in self.runs:
            with suppress(StopError):  # bytes that cannot be written stop any run that reads them
                run.memory.write(address, content, force=True)

    def set_pointers(self, choice: int) -> Mapping[int, int]:
        """Each writable pointer gets one of the values that the proof allows it."""
        values = {address: targets[choice % len(targets)] for address, targets in self.log.pointers.items() if targets}
        for address, value in values.items():
            self.write(address, value.to_bytes(self.arch.word_bytes, "little"))
        return values

    def make_calls(self) -> None:
        if any(run.stopped for run in self.runs):
            raise StopError("a constructor does not return")
        for call in self.target.contract.calls:
            self._call(call)

    def before(self, block: Block) -> None:
        """Both are about to run it."""

    def after(self, block: Block, targets: Sequence[int], seen: Sequence[Seen]) -> None:
        """Both have, and these are where each goes next and what each has shown."""

    def begin(self, function: int) -> None:
        """One of the contract's calls is about to be laid out."""

    def returned(self, plan: CallPlan, entry: int) -> None:
        """That call has, and this was its stack pointer on entry."""

    def _call(self, call: Call) -> None:
        address = self.image.lookup(call.function).address
        self.begin(address)
        with ExitStack() as calls:
            made = [calls.enter_context(entered(run, call, run.named)) for run in self.runs]
            while address != RETURN:
                address = self._step(address)
            self.returned(made[0].plan, made[0].stack)

    def _step(self, address: int) -> int:
        if address in self._special:
            self._release_on_entry(address)
        if address in self._inlined:
            self._release_inlined(address)
        if address not in self._blocks:
            if address not in self.log.models and (definition := self._behind(address)) is not None:
                return definition
            self._blocks[address] = self._block_at(address)
        block = self._blocks[address]
        self.before(block)
        targets, seen = zip(*[self.run_block(run, block) for run in self.runs], strict=True)
        self.after(block, targets, seen)
        while self._pending and self._has_returned(self._pending[-1], targets[0]):
            self._release(*self._pending.pop()[2:])
        return int(targets[0])

    def run_block(self, run: Trial, block: Block) -> tuple[int, Seen]:
        return block.run(run)

    def _behind(self, address: int) -> int | None:
        """The code that an import or an IFUNC stands for."""
        if ifunc := self.image.ifunc_at(address):
            return self.runs[0].call_aside(ifunc.resolver, [HARDWARE_CAPABILITIES])
        imported = self.image.import_at(address)
        return (self.image.definition_of(imported) or 0) if imported else None

    def _block_at(self, address: int) -> Block:
        section, marker = self.image.section_at(address), self.arch.client_request.marker
        is_source = any(
            source.function in dict(self._special.get(address, ())) for source in self.target.settings.random_sources
        )
        if address in self.log.models:
            name = self.log.models[address]
            if name in FUNCTIONS and FUNCTIONS[name].effect in _MARKS:
                return Block((), (), lambda run: (self._follow_mark(run, address, FUNCTIONS[name].effect), ()), name)
            block = self.runs[0].block_at(address)
            return block if block.model else Block((), (), lambda run: (_stepped_over(run, address), ()), "runtime")
        if is_source or section is None:
            raise StopError("it leaves the code that the proof has followed")
        if section.read(address, len(marker)) == marker:
            return Block((), (), lambda run: (self._answer_request(run, address + len(marker)), ()), "valgrind")
        if not self.is_stepwise:
            block = block_at(self.image, address)
            end = block.instructions[-1].address + block.instructions[-1].size
            is_plain = marker not in section.read(address, end - address)
            later = {each.address for each in block.instructions[1:]}
            if is_plain and later.isdisjoint(self._special) and later.isdisjoint(self._inlined):
                return block
        return instruction_at(self.image, address)

    def _answer_request(self, run: Trial, following: int) -> int:
        """As memcheck does. The second run comes last, and takes released bytes from the first."""
        (_, words, result), word = self.arch.client_request, self.arch.word_bytes
        request, pointer, size, last = (run.memory.load(run.registers[words] + word * at, word) for at in range(4))
        if request == effects.MAKE_UNDEFINED:
            run.memory.write(pointer, run.random.randbytes(len(run.memory.read(pointer, size))))
        elif request in (effects.MAKE_DEFINED, effects.MAKE_DEFINED_IF_ADDRESSABLE):
            self._copy_bytes(pointer, size)
        elif request == effects.SET_VBITS:
            self._mark_bits(run, pointer, size, last)
        elif request == effects.GET_VBITS:
            run.memory.write(size, bytes(len(run.memory.read(size, last))))
        elif request == effects.MONITOR_COMMAND:
            raise StopError("it makes a request to valgrind that only the engine follows")
        run.registers[result] = effects.WITHOUT_EFFECT.get(request, effects.ANSWERS.get(request, WORD))
        return following

    def _follow_mark(self, run: Trial, function: int, effect: str) -> int:
        """One of MemorySanitizer's calls."""
        plan = plan_call(run.image, function)
        first, second, third = (run.read(plan.argument(index)) for index in range(3))
        if effect == "mark_bits":
            self._mark_bits(run, first, second, third)
        elif effect == "mark_public":
            self._copy_bytes(first, second)
        return run.leave(0)

    def _mark_bits(self, run: Trial, pointer: int, shadow: int, size: int) -> None:
        """Those that are 1 in the shadow are drawn anew, and the others are as in the first run."""
        marks, shared = run.memory.read(shadow, size), self.runs[0].memory.read(pointer, size)
        marked = (byte ^ run.random.getrandbits(8) & mark for byte, mark in zip(shared, marks, strict=True))
        run.memory.write(pointer, bytes(marked))

    def _release_on_entry(self, function: int) -> None:
        first = self.runs[0]
        stack, link = first.registers[self.arch.stack_pointer], self.arch.link_register
        for (address, release), register in self.log.released.items():
            if address != function:
                continue
            if release.end is not None and not register:
                raise StopError("a release takes its argument from the stack")
            argument = first.registers.get(register, 0)
            if release.at == "entry":
                self._release(release, register, argument)
            else:
                self._pending.append(
                    _Pending(first.read(link or 0) - self.arch.code_mark, stack, release, register, argument)
                )

    def _release_inlined(self, address: int) -> None:
        first, second = self.runs[0].registers, self.runs[-1].registers
        for (place, release), (register, offset, size) in self.log.released_inline.items():
            if place == address and release.end is not None:
                self._release(release, register, first[register] + offset & ones(8 * self.arch.word_bytes))
            elif place == address:
                second[register] ^= (first[register] ^ second[register]) & ones(8 * size)

    def _has_returned(self, pending: _Pending, address: int) -> bool:
        return address == pending.address and self.runs[0].registers[self.arch.stack_pointer] >= pending.stack

    def _release(self, release: Release, register: str, argument: int) -> None:
        if release.end is not None and release.argument is not None:
            if argument:
                self._copy_bytes(argument + release.start, release.end - release.start)
        elif register:
            self.runs[-1].registers[register] = self.runs[0].registers[register]

    def _copy_bytes(self, address: int, size: int) -> None:
        self.runs[-1].memory.write(address, self.runs[0].memory.read(address, size), force=True)


def _stepped_over(run: Trial, function: int) -> int:
    """Runs a function of a language's runtime as it is. Only its results are kept, as in the model."""
    plan, before = plan_call(run.image, function), dict(run.registers)
    following, stack = run.read(plan.return_address), run.arch.stack_pointer
    run.write(plan.return_address, RETURN + run.arch.code_mark)
    run.run(function)
    changed = {name: run.registers[name] for name in (plan.convention.result, stack) if name}
    run.registers.update(before)
    run.write(plan.return_address, following)
    run.registers.update(changed)
    return following - run.arch.code_mark
