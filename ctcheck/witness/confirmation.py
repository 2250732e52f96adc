"""Runs a witness again on a processor that does not depend on our reading of the instructions.

The proof and the interpreter share one IR, so a mistake in it could make up both a finding and its witness. Here the
processor computes every value. The interpreter only reads an address or a condition off its registers, and stands in
for what lies outside the binary: the C library, `cpuid`, random bytes and the thread pointer.
"""

import functools
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ctcheck.execute.blocks import Block, block_of
from ctcheck.execute.identity import QUESTIONS
from ctcheck.execute.memory import Memory, StopError
from ctcheck.isa.ir import Decoded
from ctcheck.platform.calls import RETURN
from ctcheck.witness.process import Process
from ctcheck.witness.processor import FACTS, Opener, Processor, Program, UnavailableError
from ctcheck.witness.trial import Trial
from ctcheck.witness.unicorn import Unicorn

INTERPRETER = "interpreter"


class Moment(NamedTuple):
    """A site of one of a trial's visits."""

    visit: int
    position: int


class _Question(NamedTuple):
    """A moment as a processor can find it: an instruction, how often it has run before, and which of its sites."""

    address: int
    turn: int
    site: int


def openers() -> tuple[Opener, ...]:
    """In the order in which they are tried."""
    return Unicorn, Process


def confirm(trials: Sequence[Trial], moments: Collection[Moment]) -> dict[Moment, str | None]:
    """Which runner shows what the trials showed at each moment. None where each that got there contradicts them."""
    runners: dict[Moment, str | None] = dict.fromkeys(moments, INTERPRETER)
    left = set(moments)
    for opener in openers():
        try:
            repeats = [Repeat(trial, left, opener) for trial in trials] if left else []
        except UnavailableError:
            continue
        for moment in [moment for moment in left if all(moment in repeat.agrees for repeat in repeats)]:
            runners[moment] = repeats[0].runner if all(repeat.agrees[moment] for repeat in repeats) else None
            if runners[moment]:
                left.remove(moment)
    return runners


def _questions(trial: Trial, moments: Collection[Moment]) -> dict[_Question, Moment]:
    questions, turns = {}, Counter[int]()
    by_visit: dict[int, list[Moment]] = {}
    for moment in moments:
        by_visit.setdefault(moment.visit, []).append(moment)
    asked = {trial.visits[visit][0].sites[position].address for visit, position in moments}
    held = {block: asked & {site.address for site in block.sites} for block in trial.blocks()}
    for visit, (block, _) in enumerate(trial.visits[: max(by_visit, default=-1) + 1]):
        for moment in by_visit.get(visit, ()):
            address = block.sites[moment.position].address
            site = sum(earlier.address == address for earlier in block.sites[: moment.position])
            questions[_Question(address, turns[address], site)] = moment
        turns.update(held[block])
    return questions


class _Mirror(Memory):
    """The processor's memory, for the interpreter. While `frozen`, writes are dropped."""

    def __init__(self, own: Memory, processor: Processor) -> None:
        self._own, self._processor, self.frozen = own, processor, False

    def allocate(self, size: int, content: bytes = b"", alignment: int = 16) -> int:
        address = self._own.allocate(size)
        self.write(address, content)
        return address

    def size_of(self, allocation: int) -> int:
        return self._own.size_of(allocation)

    def load(self, address: int, size: int) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def store(self, address: int, size: int, value: int) -> None:
        self.write(address, value.to_bytes(size, "little"))

    def read(self, address: int, size: int) -> bytes:
        return self._processor.read(address, size) if size else b""

    def write(self, address: int, content: bytes, force: bool = False) -> None:
        if content and not self.frozen:
            self._processor.write(address, content)


class Repeat(Trial):
    """A trial made again on a processor. `agrees` answers for each moment that the processor came to."""

    _is_on_processor = False  # constructors run before that

    def __init__(self, original: Trial, moments: Collection[Moment], opener: Opener) -> None:
        super().__init__(original.target, original.shape, original.inputs, original.step_limit)
        self.agrees: dict[Moment, bool] = {}
        self._original, self._questions = original, _questions(original, moments)
        self._turns = Counter[int]()
        self._code = {each.address: each for block in original.blocks() for each in block.instructions}
        self._instruction = functools.cache(lambda address: block_of(self.arch, self._code[address]))
        self._interpreted = {address for address, each in self._code.items() if self._needs_outside(each)}
        stops = {RETURN, *original.outside, *self._interpreted, *(question.address for question in self._questions)}
        with closing(opener(self._program(stops))) as processor:
            self.runner, self._processor, self._is_on_processor = processor.name, processor, True
            self.memory = self._mirror = _Mirror(self.memory, processor)
            with suppress(StopError):  # from reading the buffers of a process that has ended
                self.make_calls()

    def _needs_outside(self, instruction: Decoded) -> bool:
        ops = self.arch.lift(instruction).ops
        return instruction.mnemonic in QUESTIONS or any(self.arch.thread_pointer in op.args for op in ops)

    def _program(self, stops: set[int]) -> Program:
        """Only what the original touched, as it was before the run."""
        data = {}
        for start, end, _, _ in (piece for page in self._original.memory.pieces.values() for piece in page):
            try:
                data[start] = self.memory.read(start, end - start)
            except StopError:  # the run itself will allocate it
                data[start] = bytes(end - start)
        code = {}
        for address, instruction in self._code.items():
            if section := self.image.section_at(address):
                code[address] = section.read(address, instruction.size + FACTS[self.arch.name].skipped_bytes)
        mnemonics = {instruction.mnemonic for instruction in self._code.values()}
        return Program(self.arch.name, data, code, mnemonics, stops, self._original.steps)

    def run(self, address: int) -> None:
        if not self._is_on_processor:
            super().run(address)
            return
        while address != RETURN:
            self.steps += 1
            if self.steps > self._original.steps + 1 or self._is_done():
                raise StopError("there is no more to see")
            if address in self._original.outside:
                block = self.block_at(address)
                address = self._interpret(address, block) if block.model else block.instructions[0].address
            elif address in self._interpreted:
                address = self._interpret(address, self._instruction(address))
            else:
                following = self._foresee(address) if address in self._processor.stops else None
                if not self._is_done():
                    address = self._processor.resume(self.registers, address, following)

    def _is_done(self) -> bool:
        return len(self.agrees) == len(self._questions)

    def _interpret(self, address: int, block: Block) -> int:
        following, seen = block.run(self)
        for site, value in enumerate(seen):
            if moment := self._questions.get(_Question(address, self._turns[address], site)):
                self.agrees[moment] = value == self._original.visits[moment.visit][1][moment.position]
        self._turns[address] += 1
        return following

    def _foresee(self, address: int) -> int:
        """See what an instruction is about to show, and where it will go, but leave it to the processor."""
        registers, self._mirror.frozen = dict(self.registers), True
        following = self._interpret(address, self._instruction(address))
        self.registers, self._mirror.frozen = registers, False
        return following
