"""What concrete calls leave behind, and the witnesses of `--wiped`: two calls that leave different bytes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

from ctcheck.binary.image import Image, load
from ctcheck.execute.blocks import Block
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.execute.memory import StopError
from ctcheck.findings import Finding, Place, Witness
from ctcheck.platform.calls import CallPlan, plan_call
from ctcheck.platform.library import FREEING
from ctcheck.target import Target
from ctcheck.witness import variations
from ctcheck.witness.confirmation import INTERPRETER, Repeat, openers
from ctcheck.witness.inputs import CPU, PROCESSORS, RANDOM, Inputs, Shape, place_text
from ctcheck.witness.processor import FACTS, Opener, UnavailableError
from ctcheck.witness.trial import Trial

_WORD = 8
_SEEN_OF_VECTORS = 16  # bytes that a processor reports
_OTHER_NUMBERS = (1, 0, 17, 300, 1100)
_MOST_PAIRS = 12


class Area(NamedTuple):
    """Bytes of the register `name`, or from the stack pointer on entry, or by address, or of a block that is freed.

    `turn` counts the calls that have returned before, or the blocks that have been freed. The call at `site` frees it.
    """

    place: Place
    turn: int
    start: int
    size: int
    name: str = ""
    site: int = 0


Remains = dict[Area, bytes]


def left_on_return(machine: ConcreteMachine, target: Target, plan: CallPlan, entry: int, turn: int) -> Remains:
    """All that is not the caller's, once the call that had that stack pointer on entry has returned."""
    image, memory = machine.image, machine.memory
    remains = {
        Area("registers", turn, 0, size := width + 7 >> 3, name): machine.registers[name].to_bytes(size, "little")
        for name, width in machine.arch.registers.items()
        if name != plan.convention.result
    }
    declared = [(each.address, each.size) for each in map(image.lookup, target.settings.secret_globals)]
    stack, top = memory.allocation_at(entry), entry + plan.convention.stack_arguments
    for start, end, data, is_writable in (piece for page in memory.pieces.values() for piece in page):
        if stack <= start < top:
            remains[Area("stack", turn, start - entry, min(end, top) - start)] = bytes(data[: top - start])
        elif is_writable and image.section_at(start):
            content = bytearray(data)
            for address, size in declared:
                low, high = max(address - start, 0), min(address + size, end) - start
                content[low : max(high, low)] = bytes(max(high - low, 0))
            remains[Area("global", turn, start, end - start)] = bytes(content)
    return remains


def left_in_block(machine: ConcreteMachine, plan: CallPlan, turn: int, site: int) -> Remains:
    """What a function that frees a block, and has just been entered, finds there."""
    block = machine.read(plan.argument(0))
    size = machine.memory.size_of(block)
    return {Area("heap", turn, 0, size, site=site): machine.memory.read(block, size)}


def differences(first: Remains, second: Remains) -> Iterator[tuple[Area, bytes, bytes]]:
    """Each run of bytes within a word that differ, with what both have there."""
    for area, mine in first.items():
        theirs = second.get(area, mine)
        for at in range(-(area.start % _WORD), area.size, _WORD) if mine != theirs else ():
            places = [each for each in range(max(at, 0), min(at + _WORD, area.size)) if mine[each] != theirs[each]]
            if places:
                low, high = places[0], places[-1] + 1
                yield area._replace(start=area.start + low, size=high - low), mine[low:high], theirs[low:high]


def is_reported(image: Image, finding: Finding, area: Area) -> bool:
    """Whether a finding says that a secret may be left in any of those bytes."""
    residue, start = finding.residue, area.start
    if residue is None or residue.place != area.place:
        return False
    if area.place == "registers":
        return area.name in residue.names
    if area.place == "heap" and image.locate(area.site) != finding.path[-1].location:
        return False
    if area.place == "global":
        start = image.locate(start, lines=False).address
    return any(low < start + area.size and start < high for low, high in residue.ranges)


def place_of(image: Image, area: Area) -> str:
    if area.place == "global":
        return place_text(image, area.start)
    base = {"registers": area.name, "stack": "stack", "heap": "block"}[area.place]
    return f"{base}{area.start:+#x}" if area.start else base


class _Noting(Trial):
    """`_note_return` and `_note_free` hear of what the contract's calls do."""

    _returns = _frees = 0

    def run_call(self, function: int, plan: CallPlan, entry: int) -> None:
        super().run_call(function, plan, entry)
        self._note_return(plan, entry, self._returns)
        self._returns += 1

    def block_at(self, address: int) -> Block:
        block = super().block_at(address)

        def run(machine: ConcreteMachine) -> tuple[int, tuple[int, ...]]:
            self._note_free(plan_call(self.image, address), self._frees)
            self._frees += 1
            return block.run(machine)

        return Block((), block.sites, run, block.model) if block.model in FREEING else block

    def _note_return(self, plan: CallPlan, entry: int, turn: int) -> None: ...

    def _note_free(self, plan: CallPlan, turn: int) -> None: ...


class _Original(_Noting):
    def __init__(self, target: Target, shape: Shape, inputs: Inputs, step_limit: int) -> None:
        super().__init__(target, shape, inputs, step_limit)
        self.remains = Remains()
        self.make_calls()

    def _note_return(self, plan: CallPlan, entry: int, turn: int) -> None:
        self.remains |= left_on_return(self, self.target, plan, entry, turn)

    def _note_free(self, plan: CallPlan, turn: int) -> None:
        lasts = (block.instructions[-1].address for block, _ in reversed(self.visits) if block.instructions)
        site = next((each for each in lasts if self.image.role_at(each) != "stubs"), 0)
        self.remains |= left_in_block(self, plan, turn, site)


class _Again(_Noting, Repeat):
    """The same calls on a processor. `remains` has each of the `areas` that it came to."""

    def __init__(self, original: Trial, areas: Sequence[Area], opener: Opener) -> None:
        self._areas, self.remains = areas, Remains()
        super().__init__(original, (), opener)

    def _is_done(self) -> bool:
        return False

    def _note_return(self, plan: CallPlan, entry: int, turn: int) -> None:
        for area in (each for each in self._areas if each.turn == turn and each.place != "heap"):
            if area.place == "registers":
                value = self.registers[area.name] >> 8 * area.start & (1 << 8 * area.size) - 1
                self.remains[area] = value.to_bytes(area.size, "little")
            else:
                self.remains[area] = self.memory.read(area.start + entry * (area.place == "stack"), area.size)

    def _note_free(self, plan: CallPlan, turn: int) -> None:
        for area in (each for each in self._areas if each.turn == turn and each.place == "heap"):
            self.remains[area] = self.memory.read(self.read(plan.argument(0)) + area.start, area.size)


def residue_witnesses(target: Target, findings: Sequence[Finding], budget: int) -> dict[int, Witness]:
    """By the number of each finding that a pair shows. The first pair is made whatever it costs."""
    wanted = {number: each for number, each in enumerate(findings) if each.residue and not each.waiver}
    if not wanted:
        return {}
    shape = Shape(load(target.binaries, target.sysroot), target, ())
    found: dict[int, Witness] = {}
    limit, asks = 4 * budget, [True]
    for _, inputs in zip(range(_MOST_PAIRS), _pairs(shape, asks), strict=False):
        if budget <= 0 or len(found) == len(wanted):
            break
        still_open = {number: each for number, each in wanted.items() if number not in found}
        shown, trial = shown_by(target, shape, inputs, still_open, limit)
        found |= shown
        budget, asks[0] = budget - 2 * trial.steps, trial.asked_about_processor()
    return found


def shown_by(
    target: Target, shape: Shape, inputs: Sequence[Inputs], findings: Mapping[int, Finding], step_limit: int
) -> tuple[dict[int, Witness], Trial]:
    """The witnesses in one pair of calls, and the first of those."""
    first, second = (_Original(target, shape, each, step_limit) for each in inputs)
    shown: dict[int, tuple[Area, bytes, bytes]] = {}
    for difference in sorted(differences(first.remains, second.remains), key=lambda each: _rank(first, each[0])):
        for number in findings.keys() - shown.keys():
            if is_reported(shape.image, findings[number], difference[0]):
                shown[number] = difference
    runners, found = _confirmed(first, second, [area for area, _, _ in shown.values()]), {}
    words = [shape.text(_as_given(trial)) for trial in (first, second)]
    for number, (area, mine, theirs) in shown.items():
        if runner := runners[area]:
            place = place_of(shape.image, area)
            found[number] = Witness(
                words[0], words[1], (f"leaves {mine.hex()} at {place}", f"leaves {theirs.hex()} at {place}"), runner
            )
    return found, first


def _as_given(trial: Trial) -> Inputs:
    return {name: value for name, value in trial.inputs.items() if name != RANDOM or trial.drew_random_bytes()}


def _pairs(shape: Shape, asks: list[bool]) -> Iterator[tuple[Inputs, Inputs]]:
    """Zeros beside random secrets: at the usual lengths, on each processor if the code `asks`, and at other lengths."""
    random = Random(0)
    for start in list(variations.starting_points(shape, random))[:1]:
        public = [scalar for scalar in shape.contract.scalars if not scalar.secret]
        others = [{each.name: min(number, each.maximum) for each in public} for number in _OTHER_NUMBERS if public]
        for change in ({}, *({CPU: cpu} for cpu in range(1, len(PROCESSORS))), *others):
            if shape.fits(inputs := shape.tidied({**start, **change, RANDOM: 0})) and (asks[0] or CPU not in change):
                yield inputs, shape.tidied(variations.random_secrets(shape.fields(inputs), inputs, random))


def _rank(trial: Trial, area: Area) -> tuple[bool, bool, int]:
    """Whole words that a processor can confirm make the best witnesses, and deep ones the most telling."""
    return not _is_visible(trial, area), area.size < trial.arch.word_bytes // 2, area.start


def _is_visible(trial: Trial, area: Area) -> bool:
    facts = FACTS[trial.arch.name]
    is_known = area.name in (*facts.general, *facts.flags, *facts.vectors)
    return area.place != "registers" or (is_known and area.start + area.size <= _SEEN_OF_VECTORS)


def _confirmed(first: Trial, second: Trial, areas: Sequence[Area]) -> dict[Area, str | None]:
    """Which runner shows each difference. None where the one that got there does not."""
    runners: dict[Area, str | None] = dict.fromkeys(areas, INTERPRETER)
    left = [area for area in runners if _is_visible(first, area)]
    for opener in openers():
        with suppress(UnavailableError, StopError):
            repeats = [_Again(trial, left, opener) for trial in (first, second)] if left else []
            for area in [area for area in left if all(area in each.remains for each in repeats)]:
                runners[area] = repeats[0].runner if repeats[0].remains[area] != repeats[1].remains[area] else None
                if runners[area]:
                    left.remove(area)
    return runners
