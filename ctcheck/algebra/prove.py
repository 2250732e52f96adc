"""Proves that a function meets a claim, or refutes it with an input that was run."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.composed.calls import Footprint
from ctcheck.algebra.composed.lemmas import ComposedClaim, Lemma
from ctcheck.algebra.composed.prover import Composer
from ctcheck.algebra.cut_points import CutClaim, counterexample, find_gap
from ctcheck.algebra.equality import SPECIFIED_KINDS
from ctcheck.algebra.machine import MAX_STEPS, MAX_WHOLE_STEPS, SymbolicMachine, paths
from ctcheck.algebra.memory import bytes_of
from ctcheck.algebra.results import ProveResult
from ctcheck.algebra.solver import Solver, settle
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.terms import Value
from ctcheck.algebra.trials import example_input, meets_requires, trial_inputs
from ctcheck.binary.image import Image, load
from ctcheck.errors import INTERRUPTED, InputError, Interrupted
from ctcheck.parallel import map_keeping_finished
from ctcheck.platform.placement import require_placeable
from ctcheck.target import Target

_MAX_FLAGS = 3
_FIRST_TESTS, _ALL_TESTS = 3, 24


def prove(target: Target, replay: bool = True) -> ProveResult:
    """`proved` says that on every input that meets `requires`, the function returns, meets `ensures`, touches only its
    buffers, its stack frame and the binary's data, and restores the registers that its caller relies on.

    With `replay`, a proof is checked against a concrete run of its example.
    """
    return Proofs().prove_all([target], replay, jobs=1)[0]


class Proof(NamedTuple):
    result: ProveResult
    written: Footprint


class Proofs:
    """What proofs have in common: their lemmas, each of which is proved once, and the solver's answers."""

    def __init__(self) -> None:
        self.solver = Solver()
        self.composer = functools.cache(functools.partial(Composer, solver=self.solver))
        self._by_question: dict[Target, Proof] = {}

    def prove_all(
        self, targets: Sequence[Target], replay: bool, jobs: int | None, progress: Callable[[str], None] | None = None
    ) -> list[ProveResult]:
        """Lemmas go before what rests on them. One that is not itself among `targets` gets no replay."""
        asked = {_question(target): target for target in targets}
        levels: dict[Target, int] = {}

        def level(target: Target) -> int:
            if target not in levels:
                lemmas = (question for question in _lemmas(target).values() if question not in self._by_question)
                levels[target] = max((level(asked.get(lemma, lemma)) + 1 for lemma in lemmas), default=0)
            return levels[target]

        def attempt(target: Target) -> Proof:
            return _prove(target, replay and _question(target) in asked, self)

        def tell(done: int, proof: Proof) -> None:
            if progress:
                progress(f"{len(proofs) + done} of {len(levels)} done")

        proofs: dict[Target, Proof] = {}
        for number in range(max(map(level, targets), default=-1) + 1):
            ready = [target for target, own in levels.items() if own == number]
            try:
                proofs.update(zip(ready, map_keeping_finished(attempt, ready, jobs, _unfinished, tell), strict=True))
            except Interrupted as interruption:
                proofs.update(zip(ready, interruption.results, strict=True))
                kept = [proofs.get(target) or _unfinished(target, INTERRUPTED) for target in targets]
                raise Interrupted([proof.result for proof in kept]) from None
            self._by_question.update((_question(target), proofs[target]) for target in ready)
        return [proofs[target].result for target in targets]

    def of_lemmas(self, target: Target) -> dict[Lemma, Proof]:
        return {lemma: self._by_question[question] for lemma, question in _lemmas(target).items()}


def _question(target: Target) -> Target:
    """Without what makes no difference to its proof."""
    return Target(target.binaries, target.contract, sysroot=target.sysroot, claim=target.claim)


def _lemmas(target: Target) -> dict[Lemma, Target]:
    lemmas = target.claim.lemmas if isinstance(target.claim, ComposedClaim) else ()
    return {lemma: _question(replace(target, contract=lemma.contract, claim=lemma.claim)) for lemma in lemmas}


def _undecided(target: Target) -> ProveResult:
    contract, claim, image = target.contract, target.claim, load(target.binaries, target.sysroot)
    return ProveResult(
        contract.function,
        "inconclusive",
        contract.text,
        " ".join(map(str, target.binaries)),
        image.sha256,
        image.arch,
        target.label,
        image.locate(image.lookup(contract.function).address, lines=False),
        claim.lets,
        claim.requires,
        claim.ensures,
    )


def _unfinished(target: Target, reason: str) -> Proof:
    return Proof(replace(_undecided(target), reason=reason.rstrip(".")), {})


def _prove(target: Target, replay: bool, shared: Proofs) -> Proof:
    contract, claim = target.contract, target.claim
    if not claim.ensures:
        raise InputError(f"there is nothing to prove of {contract.function}. Say what must hold with --ensures.")
    statement = Statement(contract, claim)
    image = load(target.binaries, target.sysroot)
    for call in contract.calls:
        if image.lookup(call.function).kind == "data":
            raise InputError(f"{call.function} is data, not a function.")
    if image.word_bytes < 8:
        raise InputError(f"{contract.function} is 32-bit code, which `prove` does not read. `verify` does.")
    require_placeable(image, contract, target.settings)
    result = _undecided(target)
    example = example_input(statement)
    if example is None:
        reason = "no input was found that meets `requires`, so a proof might say nothing"
        return Proof(replace(result, reason=reason), {})
    outputs = {buffer.name for buffer in contract.buffers if buffer.role == "out"}
    inputs = {name: value for name, value in example.items() if name not in outputs}
    attempt = _Attempt(image, replace(result, example=_hexadecimal(inputs)), shared, shared.of_lemmas(target))
    for case in _cases(statement):
        if attempt.refutes(case):
            break
    if not attempt.fits_contract:
        attempt.doubt("no path returns the value that the contract gives after `->`")
    if attempt.result.reason is None and replay and (not isinstance(claim, ComposedClaim) or claim.is_replayed):
        attempt.fails_on(statement, example)
    result = replace(attempt.result, verdict="proved") if attempt.result.reason is None else attempt.result
    return Proof(result, attempt.written)


def _cases(statement: Statement) -> Iterator[Statement]:
    """An argument that is 0 or 1 often picks a shuffle or an address, so each of its values gets a run of its own."""
    flags = [scalar.name for scalar in statement.contract.scalars if scalar.maximum == 1][:_MAX_FLAGS]
    for values in itertools.product((0, 1), repeat=len(flags)):
        given = dict(zip(flags, values, strict=True))
        yield Statement(statement.contract, statement.claim, given) if flags else statement


def _multiplies_products(goals: Sequence[Value]) -> bool:
    """Whether the result of one multiplication goes into another, which calls for a proof step by step."""
    later: set[Value] = set()
    for term in terms.cone(goals):
        follows_one = not later.isdisjoint(term.args)
        if follows_one and term.kind == "product":
            return True
        if follows_one or term.kind == "product":
            later.add(term)
    return False


class _Attempt:
    """`result` gets a `reason` as soon as anything is left unproved."""

    def __init__(self, image: Image, result: ProveResult, shared: Proofs, lemmas: Mapping[Lemma, Proof]) -> None:
        self.image, self.result = image, result
        self.fits_contract = False
        self.written: dict[str, set[int]] = {}
        self._shared, self._solver, self._lemmas = shared, shared.solver, lemmas

    def refutes(self, statement: Statement) -> bool:
        if self._lemmas:
            return self._refutes_by_lemmas(statement)
        if any(term.kind in SPECIFIED_KINDS for term in terms.cone(statement.ensures_of_any_result())):
            return self._refutes_whole(statement)
        if isinstance(statement.claim, CutClaim):
            return self._refutes_by_cuts(statement, statement.claim)
        for machine in paths(self.image, statement.contract, statement.entry):
            self._count(machine)
            stop, claim = machine.stop, statement.claim
            if stop and not stop.is_fault:
                if self._solver.is_impossible([*statement.requires, *machine.conditions]):
                    continue  # no input takes this path
                self.doubt(str(stop), machine)
                break
            goals = [0] if stop else statement.ensures(statement.names_at(machine))
            facts = [*statement.requires, *machine.conditions]
            if _multiplies_products(goals) and self._follows_by_steps(facts, goals):
                continue
            outcome = settle(facts, goals, statement.numbers())
            if outcome.unproved is None:
                continue
            if outcome.failure is not None and self._replays(statement, statement.arguments(outcome.failure)):
                return True
            if stop:
                self.doubt(str(stop), machine)
            elif outcome.failure is None:
                text = claim.ensures[outcome.unproved]
                self.doubt(f"found neither a proof of `{text}` nor a counterexample. {outcome.obstacle}")
            else:
                self.doubt("the result depends on more than the inputs: on memory or a register that nothing has set")
        return False

    def _follows_by_steps(self, facts: Sequence[Value], goals: Sequence[Value]) -> bool:
        from ctcheck.algebra.whole.formulas import follows_by_steps

        return follows_by_steps(facts, goals, self._solver)

    def _refutes_whole(self, statement: Statement) -> bool:
        """A run costs far less than a proof, so a few come first."""
        from ctcheck.algebra.whole.prover import WholeProver

        tests = trial_inputs(statement, _ALL_TESTS)
        if not tests:
            self.doubt("no input was found that meets `requires` for each value of its flags")
            return False
        if any(self.fails_on(statement, test) for test in tests[:_FIRST_TESTS]):
            return True
        gap = WholeProver(self.image, statement, tests[:2], self._solver).find_gap(self._count)
        if gap is None:
            return False
        self.doubt(*gap)
        if gap.machine and gap.machine.stop:  # a run would most likely stop as well, and show no result
            return gap.machine.stop.is_fault and self._replays(statement, tests[0], gap.machine.step_limit)
        return any(self.fails_on(statement, test) for test in tests[_FIRST_TESTS:])

    def _refutes_by_lemmas(self, statement: Statement) -> bool:
        """The assumptions of a lemma would be about its own arguments, so it may have none."""
        results = (proof.result for proof in self._lemmas.values())
        if flawed := next((result for result in results if result.verdict != "proved" or result.assumptions), None):
            why = flawed.reason or f"it assumes that {flawed.assumptions[0]}"
            self.doubt(f"it rests on the claim of {flawed.function}, which is not proved: {why}")
        else:
            footprints = {lemma: proof.written for lemma, proof in self._lemmas.items()}
            if (gap := self._shared.composer(self.image).find_gap(statement, footprints, self._count)) is None:
                return False
            self.doubt(*gap)
        return any(self.fails_on(statement, test) for test in trial_inputs(statement, _FIRST_TESTS))

    def _refutes_by_cuts(self, statement: Statement, claim: CutClaim) -> bool:
        gap = find_gap(self.image, statement, claim, self._solver, self._count)
        if gap is None:
            return False
        self.doubt(gap.reason)
        failure = counterexample(self.image, statement, claim, gap)
        return failure is not None and self._replays(statement, statement.arguments(failure))

    def _count(self, machine: SymbolicMachine) -> None:
        known = self.result
        self.fits_contract |= machine.fits_contract
        for name, region in machine.buffers.items():
            self.written.setdefault(name, set()).update(region.written)
        notes = tuple(sorted({*known.assumptions, *machine.notes}))
        self.result = replace(
            known, instructions=max(known.instructions, machine.steps), paths=known.paths + 1, assumptions=notes
        )

    def doubt(self, reason: str, machine: SymbolicMachine | None = None) -> None:
        if self.result.reason is None:
            self.result = self._blamed(reason, machine)

    def _blamed(self, reason: str, machine: SymbolicMachine | None) -> ProveResult:
        place = self.image.locate(machine.address) if machine and machine.address else None
        return replace(
            self.result, reason=reason, stopped_at=place, instruction=machine.instruction if machine else None
        )

    def _replays(self, statement: Statement, arguments: dict[str, int], step_limit: int = MAX_STEPS) -> bool:
        """Whether an input refutes the claim: by a fault, or by a wrong result."""
        contract = statement.contract
        concrete = Statement(contract, statement.claim, arguments)
        if not meets_requires(concrete):
            return False
        checked = next(paths(self.image, contract, concrete.entry, step_limit=step_limit))
        if checked.stop:
            if checked.stop.is_fault and not checked.conditions:
                refuted = self._blamed(str(checked.stop), checked)
                self.result = replace(refuted, verdict="refuted", counterexample=_hexadecimal(arguments))
            return self.result.verdict == "refuted"
        return self.fails_on(statement, arguments)

    def fails_on(self, statement: Statement, arguments: dict[str, int]) -> bool:
        """Run it on the concrete executor, which shares nothing with the proof but the meaning of instructions.

        `arguments` meet `requires`. A run that stops early shows nothing.
        """
        from ctcheck.execute.call import execute

        contract, claim = statement.contract, statement.claim
        concrete = Statement(contract, claim, arguments)
        run = execute(self.image, contract, arguments, step_limit=MAX_WHOLE_STEPS)
        finals = {name: int.from_bytes(content, "little") for name, content in run.outputs.items()}
        buffers = {name: bytes_of(finals[name], len(content)) for name, content in run.outputs.items()}
        truths = concrete.ensures(concrete.names_after(buffers, run.returned))
        if run.stopped or 0 not in truths:
            return False
        written = {buffer.name: finals[buffer.name] for buffer in contract.buffers if buffer.role == "out"}
        outputs = {name: value for name, value in finals.items() if name in written or value != arguments[name]}
        if "result" not in arguments and re.search(r"\bresult\b", " ".join((*claim.lets, *claim.ensures))):
            outputs["result"] = run.returned
        leftovers = {f"old({name})": arguments[name] for name in written if arguments[name]}
        self.result = replace(
            self._blamed(f"`{claim.ensures[truths.index(0)]}` is false", None),
            verdict="refuted",
            counterexample=_hexadecimal(arguments | written | leftovers),
            outputs=_hexadecimal(outputs),
        )
        return True


def _hexadecimal(values: Mapping[str, int]) -> dict[str, str]:
    return {name: hex(value) for name, value in values.items()}
