"""The cycles that short loops of instructions take, on a machine that may be busy with other work.

Each loop is timed for some microseconds, hundreds of times, spread over the whole run. Around each timing run a chain
of additions, which turns ticks into cycles, and a canary, which shows whether another thread shared the core. Only the
timings with the fastest canaries count.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcheck.cleanup import scratch_folder
from ctcheck.measure.faults import describe_exit
from ctcheck.measure.harness import LIBRARIES, Program, link
from ctcheck.measure.machines import Job, Output
from ctcheck.measure.recording import Processor, processor_of
from ctcheck.measure.rounds import SHARED

_QUIET_QUANTILE = 0.25  # of the timings that count, since an interrupt may still fall between two quick canaries
_START_SECONDS = 60


class _Syntax(NamedTuple):
    preamble: str
    enter: str
    turn: str
    leave: str


_X86_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
_ARM_SAVED = (
    *(f"x{n}, x{n + 1}" for n in range(19, 31, 2)),
    *(f"d{n}, d{n + 1}" for n in range(8, 16, 2)),
)
_SYNTAX = {
    "x86_64": _Syntax(
        ".intel_syntax noprefix",
        "".join(f"push {name}\n" for name in _X86_SAVED) + "mov r15, rdi\nmov rdi, rsi",
        "dec r15\njnz 1b",
        "".join(f"pop {name}\n" for name in _X86_SAVED[::-1]) + "ret",
    ),
    "aarch64": _Syntax(
        ".arch armv8.4-a+aes+sha2+sha3+sm4",
        "".join(f"stp {pair}, [sp, #-16]!\n" for pair in _ARM_SAVED) + "mov x28, x0\nmov x0, x1",
        "sub x28, x28, #1\ncbnz x28, 1b",
        "".join(f"ldp {pair}, [sp], #16\n" for pair in _ARM_SAVED[::-1]) + "ret",
    ),
}


class Loop(NamedTuple):
    """`body` stands `repeats` times in each turn of the loop, and `before` runs once.

    rdi or x0 points to 8 KiB of memory, and r15 or x28 counts the turns. Every other register is free.
    """

    body: tuple[str, ...]
    repeats: int = 1
    before: tuple[str, ...] = ()


@dataclass(frozen=True)
class Timings:
    """`cycles` are for one `body`, and leave out each loop that has an instruction which the CPU lacks.

    The `disturbed` loops seldom or never had the core to themselves, so their cycles may be too many.
    """

    processor: Processor | None
    problem: str | None
    cycles: dict[Loop, float]
    disturbed: frozenset[Loop] = frozenset()


@contextlib.contextmanager
def loops_job(loops: Sequence[Loop], arch: str, seconds: float) -> Iterator[Job]:
    """`read_timings` reads its output."""
    with scratch_folder() as folder:
        program = Program(arch, Path(folder, "loops"))
        (program.folder / LIBRARIES).mkdir(parents=True)
        (program.folder / "loops.s").write_text(_source(_SYNTAX[arch], loops))
        link("loops.s", [], arch, "loops", program.folder)
        yield Job(program, (str(seconds),), seconds, seconds + _START_SECONDS)


def _source(syntax: _Syntax, loops: Sequence[Loop]) -> str:
    lines = [syntax.preamble, ".text"]
    for number, loop in enumerate(loops):
        lines += [".p2align 6", f"loop{number}:", syntax.enter, *loop.before, ".p2align 6", "1:"]
        lines += [f".rept {loop.repeats}", *loop.body, ".endr", syntax.turn, syntax.leave]
    lines += [".data", ".p2align 3", ".globl ctcheck_loops, ctcheck_loop_count"]
    lines += [f"ctcheck_loop_count: .quad {len(loops)}", "ctcheck_loops:"]
    lines += [f".quad loop{number}" for number in range(len(loops))]
    return "\n".join([*lines, '.section .note.GNU-stack, "", %progbits', ""])


def read_timings(loops: Sequence[Loop], output: Output) -> Timings:
    processor, kept = None, {}
    for kind, payload in output:
        if kind == "processor":
            processor = processor_of(json.loads(payload))
        elif kind == "timings":
            kept[loops[int.from_bytes(payload[:4], "little")]] = np.frombuffer(payload[4:], "<f4").reshape(-1, 2)
        elif kind == "finished":
            break
        else:
            message = payload.decode(errors="replace").strip()
            problem = message if kind == "lost" else describe_exit(int(kind.removeprefix("exit-")), message)
            return Timings(processor, problem, {})
    quiet = {loop: np.quantile(timings, _QUIET_QUANTILE, axis=0).tolist() for loop, timings in kept.items()}
    fastest = min((canary for canary, _ in quiet.values()), default=0)
    disturbed = frozenset(loop for loop, (canary, _) in quiet.items() if canary > SHARED * fastest)
    return Timings(processor, None, {loop: cycles / loop.repeats for loop, (_, cycles) in quiet.items()}, disturbed)
