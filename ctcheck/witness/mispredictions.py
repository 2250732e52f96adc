"""The witnesses of `--speculation`: two calls that part at a finding once the same branches are made to go wrong.

No processor can be told to mispredict, so these run only on the interpreter.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

from ctcheck.binary.image import Image, load
from ctcheck.code.code import code_of
from ctcheck.execute.blocks import FINDINGS, Block
from ctcheck.execute.memory import StopError
from ctcheck.execute.wrong_paths import TransientMemory
from ctcheck.findings import Finding, Location, Witness
from ctcheck.isa.ir import Flow
from ctcheck.platform.calls import RETURN, CallPlan
from ctcheck.target import Target
from ctcheck.witness import variations
from ctcheck.witness.confirmation import INTERPRETER
from ctcheck.witness.inputs import CPU, PROCESSORS, RANDOM, Inputs, Shape, place_text
from ctcheck.witness.trial import Trial

_WINDOW = 3_000  # instructions on one wrong path
_REPEATS = (1, 2, 4, 8, 16, 32, 64, 128)  # how often its branch goes the same way
_OTHER_NUMBERS = (16, 1, 0, 200, 64, 8, 24, 32, 4096, 1 << 32)
_FIRST_NUMBER = 67  # a length with a part of a block at its end
_PER_STEP = 3  # what an instruction on a wrong path costs, in those on the right one


class _Way(NamedTuple):
    """The branch at `address` goes to `side` so many times. If it is not `alone`, so do those that findings name."""

    address: int
    side: int
    repeats: int
    alone: bool


class _Shown(NamedTuple):
    value: int
    text: str


class _Facts(NamedTuple):
    """Of a block: how it ends, the sides of its branch, the start of any barrier, and its sites that are findings."""

    flow: Flow
    sides: tuple[int, ...]
    barrier: int | None
    findings: list[tuple[int, int]]
    is_named: bool  # whether a finding names its branch


class _Blocks:
    def __init__(self, image: Image, findings: Mapping[int, Finding]) -> None:
        self._image, self._code = image, code_of(image)
        self._uses = [
            (number, each.location, each.speculation.use) for number, each in findings.items() if each.speculation
        ]
        self._named = {_key(each.speculation.branch.location) for each in findings.values() if each.speculation}
        self.facts = functools.cache(self._facts)

    def _facts(self, block: Block, caller: int) -> _Facts:
        """A finding in a model stands at its `caller`."""
        places = [_key(self._image.locate(caller or site.address, lines=False)) for site in block.sites]
        findings = [
            (number, position)
            for position, site in enumerate(block.sites)
            for number, location, use in self._uses
            if _key(location) == places[position] and use == FINDINGS[site.kind]
        ]
        if not block.instructions:
            return _Facts("return", (), None, findings, False)
        last = block.instructions[-1]
        flow, target = self._code.arch.flow(last)
        barrier = next((each.address for each in block.instructions if self._code.is_barrier(each)), None)
        is_named = flow == "branch" and _key(self._image.locate(last.address, lines=False)) in self._named
        return _Facts(flow, (last.address + last.size, target or 0), barrier, findings, is_named)


def _key(location: Location) -> tuple[str, str, int]:
    return location.binary, location.function, location.address


class _Mispredicting(Trial):
    """At the first time that a branch goes each way, it first follows the other. `shown` is what findings see there.

    Unless it is `thorough`, it does so only at the branches that findings name.
    """

    def __init__(
        self, target: Target, shape: Shape, inputs: Inputs, blocks: _Blocks, budget: int, thorough: bool
    ) -> None:
        super().__init__(target, shape, inputs, 2 * budget)
        self._facts, self._thorough, self.budget = blocks.facts, thorough, budget
        self._tried: set[tuple[int, int, int]] = set()
        self._caller = 0
        self.shown: dict[tuple[int, int, _Way, int], _Shown] = {}  # by finding, start, way and path
        self.make_calls()

    def run_call(self, function: int, plan: CallPlan, entry: int) -> None:
        address, returns = function, [RETURN]
        while address != RETURN and self.budget > 0:
            block, facts = self._block(address)
            address, _ = block.run(self)
            self.visits.append((block, ()))
            self.steps += len(block.instructions) or 1
            if self.steps > self.step_limit:
                break
            if facts.flow == "call":
                returns.append(facts.sides[0])
            elif facts.flow == "return":
                del returns[-1:]
            elif facts.flow == "branch" and (facts.is_named or self._thorough):
                self._try_other_side(block.instructions[-1].address, sum(facts.sides) - address, returns)
        if address != RETURN:
            raise StopError("it runs too long")

    def _block(self, address: int) -> tuple[Block, _Facts]:
        block = self._blocks.get(address) or self._blocks.setdefault(address, self.block_at(address))
        facts = self._facts(block, 0 if block.instructions else self._caller)
        if facts.flow in ("call", "jump") and self.image.role_at(address) != "stubs":
            self._caller = block.instructions[-1].address
        return block, facts

    def _try_other_side(self, branch: int, side: int, returns: list[int]) -> None:
        if (place := (branch, side, returns[-1] if returns else 0)) in self._tried:
            return
        self._tried.add(place)
        kept = self.registers, self.memory, self._caller
        for repeats in _REPEATS:
            for alone in (True, False) if self._thorough else (True,):
                self.registers = dict(kept[0])
                self.memory = TransientMemory(kept[1], self.inputs[RANDOM], self.arch.word_bytes)
                turns = Counter[int]()
                with suppress(StopError):
                    self._follow(_Way(branch, side, repeats, alone), list(returns), turns)
            if turns[branch] <= repeats:
                break
        self.registers, self.memory, self._caller = kept

    def _follow(self, way: _Way, returns: list[int], turns: Counter[int]) -> None:
        address, path, steps = way.side, 0, 0
        turns[way.address] = 1
        while address != RETURN and steps < _WINDOW + 16 * way.repeats and returns:
            (block, facts), path = self._block(address), hash((path, address))
            address, seen = block.run(self)
            steps += len(block.instructions) or 1
            self.budget -= _PER_STEP * (len(block.instructions) + 2)
            for number, position in facts.findings:
                if block.sites[position].address < (facts.barrier or 1 << 64):
                    self._note(number, way, path, block, seen, position)
            last = block.instructions[-1].address if block.instructions else 0
            if facts.barrier:
                return
            if facts.flow == "call":
                returns.append(facts.sides[0])
            elif facts.flow == "return":
                address = returns.pop()
            elif facts.flow == "branch" and (last == way.address or (facts.is_named and not way.alone)):
                address = self._forced(way, last, address, facts, turns)

    def _forced(self, way: _Way, branch: int, right: int, facts: _Facts, turns: Counter[int]) -> int:
        """A loop runs on for so many rounds, and is then made to end. Any other branch is turned so often."""
        turns[branch] += 1
        if branch != way.address:
            return sum(facts.sides) - right if turns[branch] <= way.repeats else right
        if turns[branch] == way.repeats + 1 and way.repeats > 1:
            return sum(facts.sides) - way.side
        return way.side if turns[branch] <= way.repeats else right

    def _note(self, number: int, way: _Way, path: int, block: Block, seen: tuple[int, ...], position: int) -> None:
        self.visits.append((block, seen))
        text = self.describe(-1, position)
        self.visits.pop()
        self.shown.setdefault((number, len(self._tried), way, hash((path, position))), _Shown(seen[position], text))


def speculative_witnesses(target: Target, findings: Sequence[Finding], budget: int) -> dict[int, Witness]:
    """By the number of each finding that a pair shows."""
    wanted = {number: each for number, each in enumerate(findings) if each.speculation and not each.waiver}
    if not wanted:
        return {}
    shape, found, asks = Shape(load(target.binaries, target.sysroot), target, ()), dict[int, Witness](), [True]
    blocks = _Blocks(shape.image, wanted)
    for inputs, thorough in _attempts(shape, asks):
        if budget <= 0 or len(found) == len(wanted):
            break
        trials = [_Mispredicting(target, shape, each, blocks, budget // 4, thorough) for each in inputs]
        found = _parted(*trials) | found
        budget -= sum(each.steps + budget // 4 - each.budget + 3_000 for each in trials)
        asks[0] = trials[0].asked_about_processor()
    return found


def replayed(target: Target, shape: Shape, inputs: Sequence[Inputs], finding: Finding, budget: int) -> Witness | None:
    blocks = _Blocks(shape.image, {0: finding})
    for thorough in (False, True):
        trials = (_Mispredicting(target, shape, {RANDOM: 0, **each}, blocks, budget, thorough) for each in inputs)
        if found := _parted(*trials):
            return found[0]
    return None


def _attempts(shape: Shape, asks: list[bool]) -> Iterator[tuple[tuple[Inputs, Inputs], bool]]:
    """Usual numbers first. Then other processors if the code `asks`, and indices that differ from the lengths."""
    random, contract = Random(0), shape.contract
    for usual in list(variations.starting_points(shape, random))[:1]:
        public = [scalar for scalar in contract.scalars if not scalar.secret]
        varied = [each for each in public if each.name not in contract.lengths] or public
        others = [{each.name: min(number, each.maximum) for each in varied} for number in _OTHER_NUMBERS if varied]
        start = {**usual, **{each.name: min(_FIRST_NUMBER, each.maximum) for each in public}}
        processors = [({CPU: cpu}, False) for cpu in range(1, len(PROCESSORS))]
        for change, thorough in (({}, False), *processors, ({}, True), *((each, False) for each in others)):
            if shape.fits(first := shape.tidied({**start, **change, RANDOM: 0})) and (asks[0] or CPU not in change):
                second = shape.tidied(variations.random_secrets(shape.fields(first), first, random))
                yield (first, second), thorough


def _parted(first: _Mispredicting, second: _Mispredicting) -> dict[int, Witness]:
    found: dict[int, Witness] = {}
    for key, mine in first.shown.items():
        number, _, way, _ = key
        if number not in found and (theirs := second.shown.get(key, mine)).value != mine.value:
            times = f" for {way.repeats} rounds" * (way.repeats > 1)
            when = f" once {place_text(first.image, way.address)} has gone wrong{times}"
            when += "" if way.alone else ", and so have the branches that the findings name,"
            words = first.shape.text(first.inputs), second.shape.text(second.inputs)
            found[number] = Witness(*words, (mine.text + when, theirs.text), INTERPRETER)
    return found
