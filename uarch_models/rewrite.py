"""The text that llvm-mca is given for a sample: each instruction as it is, or the stand-ins that its model names."""

import functools
import re
from collections.abc import Callable, Sequence

from ctcheck.isa.ir import Architecture
from ctcheck.isa.machines import architecture
from ctcheck.uarch_models.dataflow import Step, spare_registers
from ctcheck.uarch_models.model import Correction, Model

_MEMORY_OPERAND = re.compile(r"(?<=[ :])\[[^\]]*\](!|, #.*|, x\d+$)?")  # with AArch64's ways to write the base back
_PLACEHOLDER = re.compile(r"\$(\w+)")


def rewrite(model: Model, steps: Sequence[Step]) -> list[tuple[str, ...]]:
    """The lines for each step."""
    arch = architecture(model.arch)
    spares = spare_registers(arch, steps, model.extra_registers) if model.forwarding else {}
    corrected = _corrector((*model.corrections, *model.spellings))
    writers: dict[str, int] = {}
    found = []
    for position, step in enumerate(steps):
        lines, spare = corrected(step.instruction.text), spares.get(position)
        if spare and step.use.stored:
            lines = (_carrier(model, arch, step, spare),)
        elif spare:
            lines = (_MEMORY_OPERAND.sub(f"[{spare}]", lines[0]), *lines[1:])
        if "$" in lines[-1]:
            lines = (*lines[:-1], _fill(lines[-1], _inputs(arch, steps, step, writers)))
        writers.update(dict.fromkeys(step.use.writes, position))
        found.append(lines)
    return found


def spelled(model: Model, text: str) -> str:
    """As LLVM reads it, with no correction."""
    return _corrected(model.spellings, text)[0]


@functools.cache
def _corrector(corrections: tuple[Correction, ...]) -> Callable[[str], tuple[str, ...]]:
    return functools.cache(functools.partial(_corrected, corrections))


def _corrected(corrections: Sequence[Correction], text: str) -> tuple[str, ...]:
    for correction in corrections:
        if match := correction.match.fullmatch(text):
            return tuple(map(match.expand, correction.replace))
    return (text,)


def _fill(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def _carrier(model: Model, arch: Architecture, store: Step, spare: str) -> str:
    first, last = store.use.stored[0], store.use.stored[-1]
    template = model.forwarding["vector" if arch.registers[first] > 64 else "general"]
    return _fill(template, {"spare": spare, "first": first, "last": last, "number": re.sub(r"\D", "", last)})


def _inputs(arch: Architecture, steps: Sequence[Step], step: Step, writers: dict[str, int]) -> dict[str, str]:
    """Registers that are ready when a step's inputs are. The stack pointer, which is always ready, stands for none.

    `carry` holds the result of the instruction that set the flag which the step reads. `latest` is the register that
    was written last among those that it reads.
    """
    produced = dict(zip(step.use.reads, step.producers, strict=True))
    setter = max((at for name, at in produced.items() if name in arch.flags), default=-1)
    results = [name for name in steps[setter].use.writes if name not in arch.flags and writers.get(name) == setter]
    carry = results[0] if results else arch.stack_pointer
    others = (name for name in produced if name not in arch.flags and name != carry)
    return {"carry": carry, "latest": max(others, key=produced.__getitem__, default=arch.stack_pointer)}
