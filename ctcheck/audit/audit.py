"""The audit: pairs of concrete runs must fit all that the engine claims, at every instruction.

No leak has to follow a wrong claim, so any code with defined behaviour is a test.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from ctcheck.audit.claims import Claims
from ctcheck.audit.pairs import drawn
from ctcheck.audit.stepwise import AuditedPair, ViolationError
from ctcheck.audit.world import WatchedMemory, public_numbers
from ctcheck.audit.wrong_paths import MispredictedPair
from ctcheck.contract.model import Contract
from ctcheck.execute.memory import StopError
from ctcheck.taint.analysis import BUDGET, Analysis
from ctcheck.taint.further import residue_findings
from ctcheck.target import Target
from ctcheck.witness.inputs import CPU, PROCESSORS, Shape


@dataclass
class Report:
    """`steps` counts the instructions that were checked, and `endings` the pairs by why they ended."""

    verdict: str
    violations: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    steps: int = 0
    endings: Counter[str] = field(default_factory=Counter)


def audit(
    target: Target,
    pairs: int,
    most_steps: int,
    seed: int = 0,
    earlier: Contract | None = None,
    budget: int = BUDGET,
    care: int = 0,
) -> Report:
    """Half of the pairs first make the `earlier` calls, of which the proof knows nothing. `care` is the analysis's."""
    analysis = Analysis(target, watcher=Claims, budget=budget, care=care)
    log, image = analysis.settle(), analysis.program.image
    report = Report(
        "leak" if log.leaks or log.residues or log.wrong_paths else "inconclusive" if log.doubts else "proved"
    )
    report.doubts = [note.reason for note in log.doubts]
    shape, residues = Shape(image, target, ()), list(residue_findings(analysis.program, log, analysis.entries[-1]))
    for number in range(0 if log.is_spent else pairs):
        random = Random(f"{seed} {number}")
        public = {**public_numbers(target.contract, random), CPU: number % len(PROCESSORS)}
        if not shape.fits(public):
            continue
        memories = [WatchedMemory(image, f"{seed} {number}") for _ in range(2)]
        kind = MispredictedPair if target.settings.speculation and number % 5 else AuditedPair
        pair = kind(analysis, log, shape, drawn(shape, public, random, number % 3 == 2), memories)
        try:
            pair.prepare(random, most_steps, number, earlier if number % 2 and not target.settings.from_start else None)
            pair.make_calls()
            pair.check_residues(residues)
            report.endings["it returns"] += 1
        except StopError as reason:
            report.endings[re.sub(r"0x\w+", "an address", str(reason))] += 1
        except ViolationError as violation:
            report.violations.append(f"{violation}, in pair {number} with {public}")
        report.steps += pair.steps
        if report.violations:
            break
    return report
