"""Proves that a function meets a claim, or refutes it with an input that was run."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ctcheck.algebra import terms
from ctcheck.algebra.cut_points import CutClaim, counterexample, find_gap
from ctcheck.algebra.machine import MAX_STEPS, MAX_WHOLE_STEPS, SymbolicMachine, paths
from ctcheck.algebra.memory import bytes_of
from ctcheck.algebra.results import ProveResult
from ctcheck.algebra.solver import Solver, settle
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.terms import Value
from ctcheck.algebra.trials import example_input, meets_requires, trial_inputs
from ctcheck.binary.image import Image, load
from ctcheck.errors import InputError
from ctcheck.platform.calls import require_placeable
from ctcheck.target import Target

_MAX_FLAGS = 3
_FIRST_TESTS, _ALL_TESTS = 3, 24


def prove(target: Target, replay: bool = True) -> ProveResult:
    """`proved` says that on every input that meets `requires`, the function returns, meets `ensures`, touches only its
    buffers, its stack frame and the binary's data, and restores the registers that its caller relies on.

    With `replay`, a proof is checked against a concrete run of its example.
    """
    contract, claim = target.contract, target.claim
    if not claim.ensures:
        raise InputError(f"there is nothing to prove of {contract.function}. Say what must hold with --ensures.")
    statement = Statement(contract, claim)
    image = load(target.binaries, target.sysroot)
    for call in contract.calls:
        if image.lookup(call.function).kind == "data":
            raise InputError(f"{call.function} is data, not a function.")
    require_placeable(image, contract)
    result = ProveResult(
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
    example = example_input(statement)
    if example is None:
        return replace(result, reason="no input was found that meets `requires`, so a proof might say nothing")
    outputs = {buffer.name for buffer in contract.buffers if buffer.role == "out"}
    inputs = {name: value for name, value in example.items() if name not in outputs}
    attempt = _Attempt(image, replace(result, example=_hexadecimal(inputs)))
    for case in _cases(statement):
        if attempt.refutes(case):
            break
    if not attempt.fits_contract:
        attempt.doubt("no path returns the value that the contract gives after `->`")
    if attempt.result.reason is None and replay:
        attempt.fails_on(statement, example)
    return replace(attempt.result, verdict="proved") if attempt.result.reason is None else attempt.result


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
        if not later.isdisjoint(term.args):
            if term.kind == "product":
                return True
            later.add(term)
        elif term.kind == "product":
            later.add(term)
    return False


class _Attempt:
    """`result` gets a `reason` as soon as anything is left unproved."""

    def __init__(self, image: Image, result: ProveResult) -> None:
        self.image, self.result = image, result
        self.fits_contract = False
        self._solver = Solver()

    def refutes(self, statement: Statement) -> bool:
        if any(term.kind in ("power", "x25519") for term in terms.cone(statement.ensures_of_any_result())):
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
