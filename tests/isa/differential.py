"""Compares the meaning of instructions with what a processor does."""

import importlib
import signal
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ctcheck.isa.building import ones
from tests.isa.processor import INSTRUCTION, PAGE_FAULT, STRAY_WRITE
from tests.isa.states import Subject, UnrunnableError

SAMPLES = Path(__file__).with_name("samples")


def lifter(cpu):
    return importlib.import_module(f"ctcheck.isa.{cpu.arch.name}.lifting")


def decode(cpu, code):
    """The first instruction in `code`, as it is where the runner puts it."""
    return next(cpu.arch.decode(code, INSTRUCTION), None)


def form(cpu, instruction):
    return instruction.mnemonic, lifter(cpu).shape(instruction)


def subject(cpu, code, lift):
    """None unless `code` starts with an instruction that has a meaning."""
    instruction = decode(cpu, code)
    meaning = instruction and lift(instruction)
    if not meaning or meaning.flow == "unsupported":
        return None
    return Subject(cpu, code[: instruction.size], instruction, meaning)


def samples(name):
    """The encodings that stand for the forms on the allow-list."""
    lines = (SAMPLES / f"{name}.txt").read_text().splitlines()
    return [bytes.fromhex(word) for line in lines for word in line.split("\t")[1].split()]


def flip_bit(encoding, bit):
    """A neighbour may be longer, so more bytes follow."""
    return (int.from_bytes(encoding, "little") ^ 1 << bit).to_bytes(len(encoding), "little") + b"\x40\x03\0\0\x05\0\0\0"


@dataclass
class Outcome:
    agreed: Counter = field(default_factory=Counter)  # states, by subject
    faults: Counter = field(default_factory=Counter)
    wrong: dict = field(default_factory=dict)  # the first difference, by subject
    refused: set = field(default_factory=set)  # this processor has no such instruction

    def reliability(self, subject):
        return self.agreed[subject], -self.faults[subject]

    def report(self):
        return "\n".join(f"{s.encoding.hex()} {s.instruction.text}: {why}" for s, why in self.wrong.items())


def compare(cpu, subjects, states, rng, rounds=25):
    """Run each subject from that many random states. A state in which it faults is drawn again."""
    outcome = Outcome(refused={each for each in subjects if not cpu.can_judge(each.instruction)})
    subjects = [each for each in subjects if each not in outcome.refused]
    for round in range(rounds):
        cases, tries = [], 10 * (round > rounds // 2)  # what still faults by then may need an aligned address
        for each in subjects:
            for _ in range(states - outcome.agreed[each]):
                aligned = next(filter(None, (each.random_state(rng, aligned=True) for _ in range(tries))), None)
                if (drawn := aligned or each.random_state(rng)) is None:
                    break
                cases.append((each, *drawn))
        results = cpu.run([(each.encoding, before) for each, before, _ in cases])
        for (each, before, predicted), after in zip(cases, results, strict=True):
            _judge(outcome, each, before, predicted, after)
        tried = dict.fromkeys(each for each, _, _ in cases)
        subjects = [
            s for s in tried if outcome.agreed[s] < states and s not in outcome.wrong and s not in outcome.refused
        ]
        if not subjects:
            break
    return outcome


def _judge(outcome, each, before, predicted, after):
    stopped = after.pc == INSTRUCTION
    if each.meaning.flow == "trap":
        if stopped or after.signal == signal.SIGTRAP:
            outcome.agreed[each] += 1
        else:
            outcome.wrong[each] = "it does not trap"
    elif stopped:
        outcome.faults[each] += 1
        if after.signal == signal.SIGILL:
            outcome.refused.add(each)
        elif after.signal == PAGE_FAULT or (after.signal == signal.SIGSEGV and not each.may_object):
            outcome.wrong[each] = "it reaches for memory that its meaning does not mention"
    elif why := _difference(each, before, predicted, after):
        outcome.wrong.setdefault(each, why)
    else:
        outcome.agreed[each] += 1


def values(state):
    """Everything in a state as integers, with memory lines under their addresses."""
    lines = {at: int.from_bytes(line, "little") for at, line in state.memory.items()}
    return {"pc": state.pc, **state.registers, **lines}


def _difference(each, before, predicted, after):
    if after.signal == STRAY_WRITE:
        return "it writes to memory that its meaning does not mention"
    if (predicted.pc, predicted.registers, predicted.memory) == (after.pc, after.registers, after.memory):
        return ""
    expected, found, start = values(predicted), values(after), values(before)
    try:
        other = values(each.predict(before, choice=1)) if each.has_choices else expected
    except UnrunnableError:  # a jump through an authenticated pointer
        other = expected | {"pc": predicted.pc ^ ones(16) << 48}
    for name, value in expected.items():
        if (value ^ found[name]) & ~(value ^ other[name]) & ones(each.cpu.widths.get(name, 512)):
            inputs = " ".join(f"{n}={start[n]:x}" for n in (*each.registers, *before.memory))
            return f"{name} is {found[name]:x}, not {value:x}, from {inputs}"
    return ""
