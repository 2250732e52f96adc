"""The code that a contract runs, with what the analysis has found at each instruction."""

from dataclasses import dataclass

from ctcheck.findings import Kind, Location, VerifyResult
from ctcheck.isa.ir import Decoded
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.checks.constant_time import Explained
from ctcheck.taint.log import Log
from ctcheck.taint.program import Program
from ctcheck.taint.verify import result
from ctcheck.target import Target


@dataclass(frozen=True)
class Line:
    """`secrets` are the registers, and `memory`, that it reads a secret from in some call."""

    location: Location
    instruction: str
    reached: bool
    secrets: tuple[str, ...]
    findings: tuple[Kind, ...]
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """`lines` hold the function and then its callees, each in the order of its addresses."""

    result: VerifyResult
    lines: tuple[Line, ...]


def disassemble(target: Target) -> Listing:
    analysis = Analysis(target, always_explains=True)
    log, program = analysis.settle(), analysis.program
    reached = {
        each.address: each for block in log.blocks for each in block.instructions if not program.is_stub(block.start)
    }
    functions: dict[int, dict[int, Decoded]] = {}
    for address, instruction in reached.items():
        start = address - program.image.locate(address, lines=False).offset
        functions.setdefault(start, {})[address] = instruction
    verdict = result(analysis, log)
    lines = [
        _line(program, log, verdict, instruction, instruction.address in reached)
        for start, known in functions.items()
        for instruction in _whole_function(program, start, known)
    ]
    return Listing(verdict, tuple(lines))


def _whole_function(program: Program, start: int, reached: dict[int, Decoded]) -> list[Decoded]:
    """With the code that no call reaches, where the function's size is known."""
    function, instructions = program.image.function_at(start), dict(reached)
    for instruction in program.code.instructions_in(start, function.size if function else 0):
        instructions.setdefault(instruction.address, instruction)
    return sorted(instructions.values())


def _line(program: Program, log: Log, verdict: VerifyResult, instruction: Decoded, reached: bool) -> Line:
    address, location = instruction.address, program.image.locate(instruction.address)
    secrets = {name for each in log.observers if isinstance(each, Explained) for name in each.operands.get(address, ())}
    return Line(
        location=location,
        instruction=program.text_of(instruction),
        reached=reached,
        secrets=tuple(sorted(secrets)),
        findings=tuple(dict.fromkeys(each.kind for each in verdict.findings if each.location == location)),
        doubts=tuple(note.reason for note in log.doubts if note.address == address),
    )
