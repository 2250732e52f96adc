"""The instructions that one call runs, and whether other calls would run the same ones."""

import random
from collections import Counter
from dataclasses import dataclass

from ctcheck.binary.image import Image, load
from ctcheck.contract.model import Contract
from ctcheck.errors import InputError
from ctcheck.execute.blocks import Block
from ctcheck.execute.call import LARGEST_BUFFER, Run, place_arguments, run_calls
from ctcheck.execute.identity import QUESTIONS, Identity
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.isa.building import ones
from ctcheck.isa.machines import architecture
from ctcheck.measure.startup import run_constructors
from ctcheck.target import Target
from ctcheck.uarch_models.dataflow import Step, steps_of
from ctcheck.uarch_models.instructions import needed_extensions
from ctcheck.uarch_models.sample import BACK_TO_BACK, Sample, sample

_STEP_LIMIT = 20_000_000


class NoTraceError(Exception):
    """The call does not run to its end."""


@dataclass(frozen=True)
class Trace:
    """`path` has every block that the call runs, in order. `asks_identity` is set if it asked which CPU it runs on.

    `uncounted` are the library functions and `rep` instructions that it runs, whose steps are not traced. A sample that
    `overlaps` has calls back to back. `extensions` gives the first instruction that needs each.
    """

    sample: Sample
    steps: list[Step]
    uncounted: set[str]
    overlaps: bool
    asks_identity: bool
    path: list[Block]
    extensions: dict[str, str]


def trace(target: Target, identity: Identity) -> Trace:
    image = load(target.binaries, target.sysroot)
    values = _values(target.contract)
    run = _run(image, target.contract, values, identity)
    if run.stopped:
        place = image.locate(run.stopped.address, lines=False)
        raise NoTraceError(f"the call stops at {place.function}+{place.offset:#x}: {run.stopped.reason}")
    expected = target.contract.calls[-1].returns
    if expected is not None and expected not in (run.returned, _as_int(run.returned)):
        raise NoTraceError(
            f"the call returns {run.returned:#x}, and the contract says that it must return {expected:#x}"
        )
    visits, arch = run.visits[run.last_call :], architecture(image.arch)
    blocks = Counter(block for block, _ in visits)
    if not any(block.instructions for block in blocks):
        raise NoTraceError("it is a function of the C library, whose code is not traced")
    uncounted = {block.model for block in blocks if block.model}
    uncounted |= {i.mnemonic for block in blocks for i in block.instructions if i.mnemonic.startswith("rep ")}
    asks = any(i.mnemonic in QUESTIONS for block in {block for block, _ in run.visits} for i in block.instructions)
    inputs = [buffer.name for buffer in target.contract.buffers if buffer.role != "out"]
    is_repeatable = len(target.contract.calls) == 1 and all(run.outputs[name] == values[name] for name in inputs)
    kept = sample(arch, visits, is_repeatable)
    overlaps = is_repeatable and kept.instructions < BACK_TO_BACK
    needs = {
        name: instruction.text
        for block in reversed(blocks)
        for instruction in reversed(block.instructions)
        for name in needed_extensions(image, instruction)
    }
    return Trace(kept, steps_of(arch, kept.kept), uncounted, overlaps, asks, [block for block, _ in visits], needs)


def _as_int(register: int) -> int:
    """A C `int` result, extended to 64 bits."""
    return ((register & ones(32) ^ 1 << 31) - (1 << 31)) & ones(64)


def _values(contract: Contract) -> dict[str, int | bytes]:
    """Arbitrary but fixed values for whatever the contract leaves open."""
    draw = random.Random(0)
    values: dict[str, int | bytes] = {scalar.name: draw.randint(0, scalar.maximum) for scalar in contract.scalars}
    for buffer in contract.buffers:
        values[buffer.name] = buffer.content or draw.randbytes(min(buffer.size.constant, LARGEST_BUFFER))
    return values


def _run(image: Image, contract: Contract, values: dict[str, int | bytes], identity: Identity) -> Run:
    machine = ConcreteMachine(image, trace=True, step_limit=_STEP_LIMIT, identity=identity)
    run_constructors(machine, contract)
    return run_calls(machine, contract, place_arguments(machine, contract, values))


def path_assumptions(target: Target) -> tuple[str, ...]:
    """What has to be said if `verify` does not find a single path. If public arguments choose it, asks for them."""
    from ctcheck.taint.verify import verify

    contract = target.contract
    if lengths := sorted({name for buffer in contract.buffers for name, _ in buffer.size.terms}):
        raise InputError(
            f"the cycles of {contract.function} depend on {' and '.join(lengths)}. "
            f"Give it with --public {lengths[0]}=64, or write a number in its place, as in `secret m[64], 64`."
        )
    result = verify(target)
    if any(finding.kind == "branch" for finding in result.findings):
        return ("it branches on a secret, so the cycles are those for one choice of the secrets",)
    if result.coverage.single_path and result.verdict != "inconclusive":
        return ()
    # The paths may also part on globals or on the CPU, which a contract cannot give.
    scalars = [scalar.name for scalar in contract.scalars if not scalar.secret]
    deciding = scalars or _buffers_that_change_the_path(target)
    if deciding:
        raise InputError(
            f"the path through {contract.function} may depend on {' and '.join(deciding)}. Give the values in the "
            f"contract: a number in place of `public n`, or bytes as in `public u[2] = hex:0900` or `= file:PATH`."
        )
    return ("verify does not show a single path; this one is taken with the globals as they are at start-up",)


def _buffers_that_change_the_path(target: Target) -> list[str]:
    image, contract, values = load(target.binaries, target.sysroot), target.contract, _values(target.contract)
    names = [buffer.name for buffer in contract.buffers if buffer.role == "public" and buffer.content is None]

    def path(changes: dict[str, int | bytes]) -> list[object]:
        visits = _run(image, contract, values | changes, Identity()).visits
        return [block.model or block.instructions[0].address for block, _ in visits]

    usual = path({}) if names else []
    return [name for name in names if path({name: 0}) != usual]
