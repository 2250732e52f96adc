"""Mutation test of `ctcheck prove`, judged by running each mutant on the processor or under QEMU.

    python -m benchmarks.prove_mutants [--sample N] [--seed N] [-k GLOB] [s2n] [fields] [formulas]

Every counterexample is replayed. Every mutant that is proved is run on the counterexamples to its siblings, which set
the rare carries, and on edge values. The exit status is 1 if a wrong mutant is proved, a counterexample does not
replay, or fewer than 90% of the mutants without a proof are refuted.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.prove_mutations import Mutant, mutants, unchanged
from benchmarks.prove_subjects import ARCHITECTURES, s2n_25519
from ctcheck import toolchain
from ctcheck.algebra import terms
from ctcheck.algebra.cut_points import CutClaim
from ctcheck.algebra.memory import bytes_of
from ctcheck.algebra.prove import prove
from ctcheck.algebra.search import Search
from ctcheck.algebra.statement import Statement
from ctcheck.contract.model import Buffer, Constant
from ctcheck.isa.operations import mask
from ctcheck.kernels.claims import prove_targets
from ctcheck.parallel import ordered_map
from ctcheck.reports.plain import table
from ctcheck.storage import cached
from ctcheck.target import Target

Arguments = Mapping[str, int]
RANDOM_TESTS = 1_000_000
_RUNNER = Path(__file__).with_name("prove_native.c")


class Native:
    """A mutant, linked into a shared library. A run that lasts more than `seconds` is an error."""

    def __init__(self, target: Target, arch: str, seconds: float | None = None) -> None:
        self.target, [binary] = target, target.binaries
        self._seconds = seconds
        [call] = target.contract.calls
        names = [str(n) if isinstance(a, Constant) else a.name for n, a in enumerate(call.arguments)]
        arguments = dict(zip(names, call.arguments, strict=True))
        self._sizes = {name: a.size.constant if isinstance(a, Buffer) else 0 for name, a in arguments.items()}
        self._constants = {name: a.value for name, a in arguments.items() if isinstance(a, Constant)}
        library = binary.with_suffix(".so")
        if library != binary:
            toolchain.run(toolchain.llvm_tool("ld.lld"), "-shared", binary, "-o", library)
        self._command = [*toolchain.emulator(arch), _runner(arch), library]

    def _run(self, count: int, records: Sequence[Arguments]) -> bytes:
        records = [{**record, **self._constants} for record in records]
        data = b"".join(r[name].to_bytes(size or 8, "little") for r in records for name, size in self._sizes.items())
        command = [*self._command, *map(str, (count, *self._sizes.values()))]
        return subprocess.run(command, input=data, capture_output=True, check=True, timeout=self._seconds).stdout

    def fails_on(self, inputs: Sequence[Arguments]) -> bool:
        output, at = self._run(0, inputs), 0
        for arguments in inputs:
            buffers = {}
            for name, size in self._sizes.items():
                buffers[name] = bytes_of(int.from_bytes(output[at : at + size], "little"), size)
                at += size or 8
            result, at = int.from_bytes(output[at : at + 8], "little"), at + 8
            statement = Statement(self.target.contract, self.target.claim, arguments)
            if 0 not in statement.requires and 0 in statement.ensures(statement.names_after(buffers, result)):
                return True
        return False

    def random_hash(self) -> bytes:
        """Of the outputs for a million inputs, each limb uniform below a power of two within its bound."""
        statement = Statement(self.target.contract, self.target.claim)
        limits = {v: mask((v.high + 1).bit_length() - 1) for v in terms.cone(statement.cells.values())}
        masks = statement.arguments(limits) | {b.name: 0 for b in self.target.contract.buffers if b.role == "out"}
        return self._run(RANDOM_TESTS, [masks])


def _runner(arch: str) -> Path:
    def fill(entry: Path) -> None:
        compiler = toolchain.find(f"{arch}-linux-gnu-gcc", f"gcc-{arch.replace('_', '-')}-linux-gnu")
        toolchain.run(compiler, "-O2", _RUNNER, "-o", entry / "runner")

    return cached(f"prove-native-{arch}", [_RUNNER.read_bytes()], fill) / "runner"


@dataclass
class Judged:
    """`is_sound` says that the processor bears the verdict out. `is_rare` says that random tests miss the fault."""

    mutant: Mutant
    verdict: str
    counterexample: Arguments | None = None
    is_sound: bool = True
    is_rare: bool = False


def _verdict(mutant: Mutant, with_random_tests: bool) -> tuple[str, Arguments | None, bool, bytes | None] | None:
    with tempfile.TemporaryDirectory() as folder:
        if (target := mutant.build(Path(folder))) is None:
            return None
        result = prove(target)
        if result.counterexample is None:
            return result.verdict, None, True, None
        native = Native(target, result.architecture)
        arguments = {name: int(value, 16) for name, value in result.counterexample.items()}
        arguments |= {buffer.name: 0 for buffer in target.contract.buffers if buffer.role == "out"}
        random_hash = native.random_hash() if with_random_tests else None
        return result.verdict, arguments, native.fails_on([arguments]), random_hash


def _edge_inputs(target: Target) -> list[Arguments]:
    statement = Statement(target.contract, target.claim)
    search = Search(statement.requires, [], [*statement.numbers(), *statement.entry.scalars.values()])
    search.survey()
    return [statement.arguments(point) for point in search.kept]


def judge(target: Target, chosen: Sequence[Mutant], jobs: int | None = None) -> list[Judged]:
    """The verdict on each of the chosen mutants of one routine, checked on the processor."""
    arch, is_small = chosen[0].spellings[0].arch, not isinstance(target.claim, CutClaim)
    with tempfile.TemporaryDirectory() as folder:
        original = unchanged(target).build(Path(folder))
        assert original and prove(original).verdict == "proved", f"{target.contract.function} is not proved as it is"
        right_hash = Native(original, arch).random_hash() if is_small else b""
    outcomes = ordered_map(lambda mutant: _verdict(mutant, is_small), chosen, jobs)
    judged = [
        Judged(mutant, *outcome[:3], is_rare=outcome[3] == right_hash)
        for mutant, outcome in zip(chosen, outcomes, strict=True)
        if outcome
    ]
    hard_inputs = [each.counterexample for each in judged if each.counterexample] + _edge_inputs(target)
    for each in judged:
        if each.verdict == "proved":
            with tempfile.TemporaryDirectory() as folder:
                each.is_sound = not Native(each.mutant.build(Path(folder)), arch).fails_on(hard_inputs)
    return judged


def subjects(group: str) -> list[Target]:
    if group == "s2n":
        return [target for arch in ARCHITECTURES for target in s2n_25519(arch)]
    each_once = (target for target in prove_targets() if "in place" not in target.label)
    return [target for target in each_once if isinstance(target.claim, CutClaim) == (group == "formulas")]


def sample(targets: Sequence[Target], size: int | None, seed: int) -> list[tuple[Target, list[Mutant]]]:
    """All mutants, or `size` of them drawn at random, by routine."""
    every = [mutant for target in targets for mutant in mutants(target)]
    chosen = every if size is None else random.Random(seed).sample(every, min(size, len(every)))
    groups = [(target, [mutant for mutant in chosen if mutant.original is target]) for target in targets]
    return [group for group in groups if group[1]]


def _row(name: str, judged: Sequence[Judged]) -> list[str]:
    counts = Counter(each.verdict for each in judged)
    share = counts["refuted"] / max(1, len(judged) - counts["proved"])
    rare, unsound = sum(each.is_rare for each in judged), sum(not each.is_sound for each in judged)
    figures = (len(judged), counts["proved"], counts["refuted"], counts["inconclusive"], f"{share:.1%}", rare, unsound)
    return [name, *map(str, figures)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["s2n", "fields", "formulas"])
    parser.add_argument("--sample", type=int, help="this many mutants from each group, and not all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-k", default="*", help="only the routines with such a name")
    parser.add_argument("-j", type=int, help="processes")
    options = parser.parse_args()
    rows, everything = [], []
    for group in options.groups:
        targets = [t for t in subjects(group) if fnmatchcase(f"{t.contract.function} {t.label}", options.k)]
        judged = []
        for target, chosen in sample(targets, options.sample, options.seed):
            judged += (latest := judge(target, chosen, options.j))
            print(*_row(f"{target.contract.function} [{target.label}]", latest), file=sys.stderr)
            for each in latest:
                if each.verdict == "inconclusive" or not each.is_sound:
                    print(
                        f"  {'' if each.is_sound else 'WRONGLY '}{each.verdict}: {each.mutant.change}", file=sys.stderr
                    )
        rows.append(_row(group, judged))
        everything += judged
    heading = ["Group", "Mutants", "Proved", "Refuted", "Inconclusive", "Refuted share", "Random tests miss", "Wrong"]
    print(table([heading, *rows, _row("all", everything)]), end="")
    counts = Counter(each.verdict for each in everything)
    return not everything or not all(e.is_sound for e in everything) or 9 * counts["inconclusive"] > counts["refuted"]


if __name__ == "__main__":
    sys.exit(main())
