"""Signs that a contract or its settings do not fit the code, so that a proof would be of something else."""

from collections.abc import Iterator, Sequence

from ctcheck.contract.model import Constant, Contract
from ctcheck.isa.operations import signed
from ctcheck.taint.blocks import PURE, STORE, Instruction
from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.checks.coverage import reached, unreached
from ctcheck.taint.checks.shifts import possible_shifts
from ctcheck.taint.context import Context, Plan
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Argument, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.fixpoint.run import Subject, run
from ctcheck.taint.log import Log
from ctcheck.taint.notes import Note
from ctcheck.taint.observers import Observer

_MOVES = ("copy", "extract", "insert", "sign_extend", "unknown")


def misfits(subject: Subject, log: Log) -> Iterator[Note]:
    program, contract = subject.program, subject.contract
    for name, doubt in program.inlined.doubts(reached(log), bool(log.leaks)) if program.settings.functions else ():
        log.named.add(name)
        yield doubt
    if log.doubts or not log.returned:
        return
    for number, (call, address) in enumerate(zip(contract.calls, subject.entries, strict=True)):
        if call.returns is not None and number not in log.as_expected:
            yield Note(
                f"{call.function} cannot return {signed(call.returns, 64)}. Check the contract's arguments", address
            )
    if not log.leaks:
        yield from possible_shifts(subject, log)
    if log.leaks or log.made_secrets:
        return
    if program.settings.from_start:
        if not _touches_secret(subject, log):
            yield Note("in a new process these calls touch no secret. Check that set-up succeeds", subject.entries[-1])
    elif _has_fixed_values(contract) and not _touches_secret(subject, log) and unreached(program, log):
        reason = "the contract's values rule code out, and what is left touches no secret. Check those values"
        yield Note(reason, subject.entries[-1])


def _has_fixed_values(contract: Contract) -> bool:
    has_constants = any(isinstance(part, Constant) for part in contract.parts)
    return has_constants or bool(contract.fixed) or any(buffer.content is not None for buffer in contract.buffers)


def _touches_secret(subject: Subject, log: Log) -> bool:
    """By a second run, which stops at the first use."""
    plan = Plan(2 * log.work + 1)
    return run(subject, plan, [_FirstUse], suspicious=False).is_spent


class _FirstUse(Observer):
    """A secret is used if its memory is read or written, or if a register that holds it is more than moved about."""

    is_about_secrets = True

    def __init__(self, context: Context) -> None:
        self._context = context
        self._is_storing_secret = False

    def before(self, state: State, instruction: Instruction | None) -> None:
        registers, steps = state.registers, instruction.steps if instruction else ()
        self._is_storing_secret = any(step[0] == STORE and secret_bits(registers.get(step[4], 0)) for step in steps)
        operands = (name for step in steps if step[0] <= PURE and step[6].kind not in _MOVES for name in step[6].args)
        if any(name in self._context.arch.registers and secret_bits(registers[str(name)]) for name in operands):
            raise BudgetSpentError

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        for area in areas:
            region = area.region
            may_be_secret = isinstance(region, Data) or (isinstance(region, Argument) and region.role == "secret")
            if may_be_secret and secret_bits(state.memory.summary(region, area.start, area.end, state.constraints)):
                raise BudgetSpentError
            if writing and self._is_storing_secret and isinstance(region, Data | Argument):
                raise BudgetSpentError

    def returned(self, state: State) -> None:
        if secret_bits(state.registers[self._context.program.convention.result]):
            raise BudgetSpentError
