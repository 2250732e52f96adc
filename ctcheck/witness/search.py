"""Finds witnesses, and replays them.

Any two runs with the same public inputs, which reach a finding by the same path and show different things there, are a
witness. So each run is compared with all before it. Inputs that reach an open finding get other secrets; inputs that
reach new code get other public values too.
"""

import dataclasses
import itertools
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from random import Random
from typing import TypeVar

from ctcheck.binary.image import load
from ctcheck.execute.blocks import FINDINGS
from ctcheck.findings import Finding, VerifyResult, Witness
from ctcheck.target import Target
from ctcheck.witness import mispredictions, variations
from ctcheck.witness.comparisons import ComparingTrial
from ctcheck.witness.divergence import Watch, witnesses
from ctcheck.witness.inputs import CPU, PROCESSORS, RANDOM, Inputs, Shape, origin_of
from ctcheck.witness.remains import residue_witnesses, shown_by
from ctcheck.witness.trial import Trial, start_of

BUDGET = 1_200_000  # instructions, over all the runs for one result
_LEAST_TURNS = 3  # that are taken whatever they cost
_PER_BLOCK, _PER_RUN = 10, 3_000  # what else is charged, in instructions that would take as long
_SECRET_TURNS = 6  # that come first, since long runs leave room for few; then secrets and exploring take turns

AnyTrial = TypeVar("AnyTrial", bound=Trial)


def with_witnesses(target: Target, result: VerifyResult, budget: int = BUDGET) -> VerifyResult:
    """`result` with a witness on each finding, waived ones apart, for which one turns up. Nothing else changes."""
    found = _Search(target, result.findings, budget).run() if result.findings else {}
    found.update(residue_witnesses(target, result.findings, budget))
    found.update(mispredictions.speculative_witnesses(target, result.findings, budget))
    findings = (dataclasses.replace(f, witness=found.get(n, f.witness)) for n, f in enumerate(result.findings))
    return dataclasses.replace(result, findings=tuple(findings))


def replay(target: Target, finding: Finding, budget: int = BUDGET) -> Witness | None:
    """Run the inputs of a finding's witness afresh. None unless they differ only in secrets and part at the finding."""
    if finding.witness is None:
        return None
    shape = Shape(load(target.binaries, target.sysroot), target, [finding])
    trials = []
    for words in (finding.witness.first, finding.witness.second):
        try:
            inputs = shape.tidied(shape.parse(words))
        except ValueError:
            return None
        if not shape.fits(inputs):
            return None
        # A global is known by its name alone, until a run reads it. Setting it may lead the run to another.
        while True:
            known, trial = len(shape.globals), Trial(target, shape, inputs, budget)
            trial.make_calls()
            if inputs.keys() <= {CPU, RANDOM, *trial.named, *shape.globals}:
                break
            trial.globals_read()
            if len(shape.globals) == known:
                return None
        trials.append(trial)
    if shape.public_part(trials[0].inputs) != shape.public_part(trials[1].inputs):
        return None
    if finding.speculation:
        return mispredictions.replayed(target, shape, [each.inputs for each in trials], finding, budget)
    if finding.residue:
        return shown_by(target, shape, (trials[0].inputs, trials[1].inputs), {0: finding}, budget)[0].get(0)
    return witnesses(Watch(shape.image, [finding]), trials[0], trials[1], {0}).get(0)


class _Search:
    def __init__(self, target: Target, findings: Sequence[Finding], budget: int) -> None:
        self._target, self._findings, self._budget = target, findings, budget
        self._shape = Shape(load(target.binaries, target.sysroot), target, findings)
        self._watch = Watch(self._shape.image, findings)
        self._random = Random(0)
        self._open = {
            number
            for number, finding in enumerate(findings)
            if not finding.waiver and finding.kind in FINDINGS.values()
        }
        self._found: dict[int, Witness | None] = {}
        self._usual = 0  # the steps of the first run that returned
        self._step_limit = budget // 4 if target.settings.from_start else 2 * budget  # a long set-up is given up
        self._tried: set[int] = set()
        self._edges: set[tuple[int, int]] = set()
        self._shown: dict[object, dict[object, tuple[int, Inputs]]] = {}  # by public part, then by sighting
        self._secret_leads: deque[Iterator[Inputs]] = deque()
        self._starts = list(variations.starting_points(self._shape, self._random))
        self._public_leads: deque[Iterator[Inputs]] = deque([iter(self._starts)])

    def run(self) -> dict[int, Witness | None]:
        for turn in itertools.count():
            leads = self._secret_leads if turn <= _SECRET_TURNS or turn % 2 else self._public_leads
            leads = leads or self._secret_leads or self._public_leads
            if not (leads and self._open and (self._budget > 0 or turn < _LEAST_TURNS)):
                break
            inputs = next(leads[0], None)
            if inputs is None:
                leads.popleft()
            else:
                leads.rotate(-1)
                self._try(self._shape.tidied(inputs))
        return self._found

    def _trial(self, kind: type[AnyTrial], inputs: Inputs) -> AnyTrial:
        """A run far longer than usual is likely to go on for ever, as with a huge count."""
        limit = min(self._step_limit, 100_000 + 20 * self._usual) if self._usual else self._step_limit
        trial = kind(self._target, self._shape, inputs, limit)
        trial.make_calls()
        self._budget -= trial.steps + _PER_BLOCK * len(trial.visits) + _PER_RUN
        if not trial.stopped and not self._usual:
            self._usual = trial.steps
        return trial

    def _try(self, inputs: Inputs) -> None:
        identity = hash(tuple(hex(value) + name for name, value in sorted(inputs.items())))
        if identity in self._tried or not self._shape.fits(inputs):
            self._budget -= _PER_RUN // 50
            return
        self._tried.add(identity)
        trial = self._trial(Trial, inputs)
        if trial.drew_random_bytes():
            inputs = trial.inputs = {RANDOM: 0, **inputs}
        public = self._shape.public_part(inputs)
        is_new_public = public not in self._shown
        reached = self._compare(trial, self._shown.setdefault(public, {}))

        known = len(self._edges)
        self._edges.update(itertools.pairwise([0, *(start_of(block) for block, _ in trial.visits)]))
        is_promising = len(self._edges) > known or inputs in self._starts
        if reached and (is_promising or is_new_public):
            origins = [origin_of(self._findings[number]) for number in sorted(reached)]
            others = variations.other_secrets(self._shape, inputs, origins, self._random)
            while_open = itertools.takewhile(lambda _: reached & self._open, others)
            self._secret_leads.appendleft(itertools.islice(while_open, None if is_promising else 2))
        if is_promising:
            self._public_leads.append(self._explore(inputs))

    def _compare(self, trial: Trial, shown: dict[object, tuple[int, Inputs]]) -> set[int]:
        """Settle the findings at which this run differs from an earlier one, and give the others that it reaches."""
        reached = set()
        for sighting in self._watch.sightings(trial, self._open):
            reached.add(sighting.finding)
            value, earlier = shown.setdefault(sighting[:3], (sighting.value, trial.inputs))
            if value != sighting.value:
                found = witnesses(self._watch, self._trial(Trial, earlier), trial, self._open)
                self._found.update(found)
                self._open -= {sighting.finding, *found}
        return reached & self._open

    def _settled(self) -> set[int]:
        """The blocks whose branch has gone both ways, unless it is a finding that still lacks a witness."""
        ways = Counter(start for start, _ in self._edges)
        return {start for start, count in ways.items() if count > 1} - self._watch.blocks_with(self._open)

    def _meeting_marked(self, inputs: Inputs) -> Iterator[Inputs]:
        marked = variations.marked(self._shape, inputs, self._random)
        if marked != inputs:
            yield marked
            comparisons = self._trial(ComparingTrial, marked).comparisons(self._settled())
            yield from variations.meeting(self._shape, marked, (), comparisons)

    def _explore(self, inputs: Inputs) -> Iterator[Inputs]:
        shape, trial = self._shape, self._trial(ComparingTrial, inputs)
        variables, comparisons = trial.globals_read(), trial.comparisons(self._settled())
        processors = range(len(PROCESSORS) if trial.asked_about_processor() else 0)
        run = {start_of(block) for block in trial.blocks()}
        functions = [start for start in shape.functions.values() if start not in run]
        del trial
        kinds = (
            ({**inputs, CPU: processor} for processor in processors),
            variations.other_settings(inputs, variables, functions),
            variations.meeting(shape, inputs, variables, comparisons),
            self._meeting_marked(inputs),
            variations.other_publics(shape, inputs, variables, self._random),
            variations.other_secrets(shape, inputs, (), self._random),
        )
        yield from (each for row in itertools.zip_longest(*kinds) for each in row if each is not None)
