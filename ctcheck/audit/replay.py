"""Runs a few pairs before a proof is reported. They can only take a proof away."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random

from ctcheck.audit.pairs import Seen, drawn
from ctcheck.audit.wiped import WipedPair
from ctcheck.errors import InputError
from ctcheck.execute.blocks import FINDINGS, Block
from ctcheck.execute.memory import Memory, StopError
from ctcheck.findings import Doubt, Finding, VerifyResult, Witness
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.coverage import reached
from ctcheck.taint.domains.symbolic import COMPARING
from ctcheck.taint.log import Log
from ctcheck.witness.inputs import Inputs, Shape, place_text

BUDGET = 24_000  # instructions, over all the pairs
RULED_OUT = "a run reaches this code, which the proof ruled out. That is a fault in ctcheck: please report it"
LEFT = "a run leaves a secret at {}, which the proof ruled out. That is a fault in ctcheck: please report it"
_PER_NEW_INSTRUCTION = 20  # what compiling one is charged
_MOST_PAIRS = 6
_FIRST_NUMBERS = (67, 1, 0)
_LARGEST_NUMBER = 4096


class _Replay(WipedPair):
    budget = 0
    covered: dict[int, object]
    ran: set[int]
    doubt: int | None = None
    parted: tuple[Block, int] | None = None

    def before(self, block: Block) -> None:
        addresses = [each.address for each in block.instructions]
        self.budget -= len(addresses) + 1 + _PER_NEW_INSTRUCTION * len(set(addresses) - self.ran)
        # Only the first is sure to run. An access in the block may fault, and the proof may have known that.
        if addresses and addresses[0] not in self.covered:
            self.doubt = addresses[0]
        if self.doubt or self.budget < 0 or not self.log.assuming.isdisjoint(addresses):
            raise StopError
        self.ran.update(addresses)
        self.note_freed(block)

    def after(self, block: Block, targets: Sequence[int], seen: Sequence[Seen]) -> None:
        self.doubt = next((each.address for each in block.instructions if each.address not in self.covered), None)
        if seen[0] != seen[1]:
            for run, shown in zip(self.runs, seen, strict=True):
                run.visits.append((block, shown))
            self.parted = block, next(index for index, (a, b) in enumerate(zip(*seen, strict=True)) if a != b)
        if self.parted or self.doubt or targets[0] != targets[1]:
            raise StopError


def replayed(analysis: Analysis, log: Log, result: VerifyResult) -> VerifyResult:
    """Runs that part make it a leak, and one that reaches code which the proof ruled out makes it inconclusive."""
    image, target = analysis.program.image, analysis.target
    shape, random = Shape(image, target, ()), Random(0)
    covered, ran, budget = dict[int, object](reached(log)), set[int](), BUDGET
    for count, public in zip(range(_MOST_PAIRS), _public_numbers(shape, log, ran), strict=False):
        if budget <= 0 or not shape.fits(public):
            continue
        inputs = drawn(shape, public, random, opposite=True)
        with suppress(StopError, InputError):
            pair = _Replay(analysis, log, shape, inputs, [Memory(image), Memory(image)])
            pair.covered, pair.ran, pair.budget = covered, ran, max(budget // 2, BUDGET // _MOST_PAIRS)
            budget -= pair.budget
            pointers = {f"&{place_text(image, at)}": f"{to:#x}" for at, to in pair.set_pointers(count).items() if count}
            with suppress(StopError):
                pair.make_calls()
            budget += pair.budget
            if pair.parted:
                return dataclasses.replace(result, verdict="leak", findings=(_finding(analysis, pair, pointers),))
            if pair.left:
                return dataclasses.replace(
                    result, verdict="inconclusive", doubts=(Doubt(LEFT.format(pair.left[0][1])),)
                )
            if pair.doubt and not analysis.program.pins:  # a pin rules out code that a run may still choose
                doubt = Doubt(RULED_OUT, image.locate(pair.doubt), analysis.program.text_at(pair.doubt))
                return dataclasses.replace(result, verdict="inconclusive", doubts=(doubt,))
    return result


def _public_numbers(shape: Shape, log: Log, ran: set[int]) -> Iterator[Inputs]:
    """After the first, each is a number that some branch compares with, where that branch has gone only one way."""
    scalars = [scalar for scalar in shape.contract.scalars if not scalar.secret]
    tried = list[Inputs]()
    while True:
        numbers = [_FIRST_NUMBERS[0], *(_turning_points(log, ran) if tried else ()), *_FIRST_NUMBERS]
        choices = ({scalar.name: min(number, scalar.maximum) for scalar in scalars} for number in numbers)
        public = next((each for each in choices if each not in tried), None)
        if public is None and len(tried) > 1:
            return
        tried.append(public or tried[0] if tried else public or {})
        yield tried[-1]


def _turning_points(log: Log, ran: set[int]) -> Iterator[int]:
    origins = {origin for origin, target in log.edges if origin in ran and target > 0 and target not in ran}
    for block in (block for block in log.blocks if block.start in origins):
        compared = (arg for step in block.steps[::-1] if step[6].kind in COMPARING for arg in step[6].args[:2])
        if number := next((arg for arg in compared if isinstance(arg, int) and 0 < arg < _LARGEST_NUMBER), 0):
            yield from (number + 1, number)


def _finding(analysis: Analysis, pair: _Replay, pointers: dict[str, str]) -> Finding:
    assert pair.parted
    (block, position), program = pair.parted, analysis.program
    site, (first, second) = block.sites[position], pair.runs
    observed = first.describe(-1, position), second.describe(-1, position)
    texts = [run.shape.text(run.inputs) | pointers for run in pair.runs]
    witness = Witness(texts[0], texts[1], observed, "interpreter")
    return Finding(
        FINDINGS[site.kind], program.image.locate(site.address), program.text_at(site.address), witness=witness
    )
