"""Mutation test of the proofs of whole functions, in the code between the formulas.

    python -m benchmarks.prove_whole_mutants [--composed] [--count N] [--seed N] [-j N]

A mutant has one bit changed in one instruction that runs: in a loop, the choice of a bit, a swap, an inversion or an
encoding. It goes straight to the prover, without the runs with which `ctcheck prove` would refute most of them first.
It may run twice as many instructions as the original. With `--composed`, the functions are the kernels that are proved
from the claims of those that they call: batches and multiples of the base point. Their callees are left as they are.

It is then run on the processor or under QEMU, or on the concrete executor if it needs AVX-512. The exit status is 1 if
one that is proved fails there.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from elftools.elf.elffile import ELFFile

from benchmarks.prove_mutants import Native
from benchmarks.prove_subjects import compiled_whole
from ctcheck import toolchain
from ctcheck.algebra.composed.prover import Composer
from ctcheck.algebra.memory import bytes_of
from ctcheck.algebra.prove import Proofs
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.trials import trial_inputs
from ctcheck.algebra.whole.gaps import Gap
from ctcheck.algebra.whole.prover import WholeProver
from ctcheck.binary.image import Image, load
from ctcheck.contract import parse
from ctcheck.execute.call import execute
from ctcheck.isa.ir import Decoded
from ctcheck.isa.machines import architecture
from ctcheck.kernels.whole_claims import whole_targets
from ctcheck.parallel import ordered_map
from ctcheck.reports.plain import table
from ctcheck.target import Target

_NATIVE_INPUTS = 96
_NATIVE_SECONDS = 3


@dataclass(frozen=True)
class Subject:
    """`functions` are patterns for those that are mutated. It gets `share` of every 25 mutants."""

    name: str
    target: Target
    functions: tuple[str, ...]
    share: int
    is_native: bool = True


def subjects() -> list[Subject]:
    kernels = {(target.contract.function, target.label): target for target in whole_targets()}
    around_the_step = ("*x25519*", "ct25519_ladder_adx", "*canonical*")
    return [
        Subject("x86-64 adx: ladder and encoding", kernels["ct25519_x25519_adx", "x86_64 adx"], around_the_step, 9),
        Subject("x86-64 divsteps", kernels["ct25519_field_invert", "x86_64 shared"], ("*",), 7),
        Subject("AArch64 divsteps", kernels["ct25519_field_invert", "aarch64 shared"], ("*",), 8),
        Subject(
            "C for AArch64: all but `mul`", compiled_whole("aarch64", "clang", "-O2")[0], ("exchange", "invert"), 1
        ),
    ]


def composed_subjects() -> list[Subject]:
    kernels = {(target.contract.function.removeprefix("ct25519_"), target.label): target for target in whole_targets()}
    in_lanes = kernels["x25519_batch_neon", "aarch64 neon, count 5"]
    ladders = next(lemma for lemma in in_lanes.claim.lemmas if lemma.claim.requires == ("count == 3",))
    ladders = replace(in_lanes, contract=ladders.contract, claim=ladders.claim)
    batch, base = ("*x25519_batch*", "divide_all"), ("*base_mul*", "*lookup*")
    return [
        Subject("x86-64 adx: batch of 3", kernels["x25519_batch_adx", "x86_64 adx, count 3"], batch, 5),
        Subject("AArch64 neon: batch of 5", in_lanes, batch, 4),
        Subject("AArch64 neon: ladders in lanes", ladders, ("*ladders*", "*_of_pair"), 4),
        Subject("x86-64 adx: base point", kernels["base_mul_adx", "x86_64 adx"], base, 4),
        Subject("AArch64: base point", kernels["base_mul_schoolbook", "aarch64 schoolbook"], base, 4),
        Subject("x86-64 ifma: base point", kernels["base_mul_ifma", "x86_64 ifma"], base, 3, is_native=False),
        Subject("x86-64 adx: public key", kernels["x25519_base_adx", "x86_64 adx"], ("*x25519_base*",), 1),
    ]


def linked(target: Target, library: Path) -> Target:
    """A shared library in which the function is called `subject`."""
    function = target.contract.function
    linker = toolchain.llvm_tool("ld.lld"), "-shared", "-Bsymbolic", f"--defsym=subject={function}", "--whole-archive"
    toolchain.run(*linker, *target.binaries, "-o", library)
    return Target((library,), parse(target.contract.text.replace(function, "subject")), claim=target.claim)


def mutations(target: Target, functions: Sequence[str], rng: random.Random) -> Iterator[tuple[int, bytes, str]]:
    """Each is an offset in the file, the bytes for it, and what they say."""
    image, [library] = load(target.binaries), target.binaries
    arch = architecture(image.arch)
    run = execute(image, target.contract, trial_inputs(Statement(target.contract, target.claim), 1)[0], trace=True)
    ran = dict.fromkeys(
        each for block in dict.fromkeys(block for block, _ in run.visits) for each in block.instructions
    )
    names = {each: image.locate(each.address, lines=False).function for each in ran}
    chosen = [each for each in ran if any(fnmatchcase(names[each], name) for name in (*functions, "subject"))]
    content, seen = library.read_bytes(), set()
    while True:
        old: Decoded = rng.choice(chosen)
        place = image.locate(old.address, lines=False)
        with library.open("rb") as file:
            offset = next(ELFFile(file).address_offsets(place.address))
        word = int.from_bytes(content[offset : offset + old.size], "little") ^ 1 << rng.randrange(8 * old.size)
        code = word.to_bytes(old.size, "little")
        new = next(arch.decode(code, old.address), None)
        if (
            new
            and new.size == old.size
            and new.text != old.text
            and new not in seen
            and arch.lift(new).flow != "unsupported"
        ):
            seen.add(new)
            yield offset, code, f"{place.function}+{place.offset:#x}: `{old.text}` to `{new.text}`"


class Judge:
    """For the mutants of one function. They share the answers to the questions that they have in common."""

    def __init__(self, target: Target, is_native: bool = True) -> None:
        self._target, self._statement, self._solver = target, Statement(target.contract, target.claim), Solver()
        self._inputs, self._is_native = trial_inputs(self._statement, _NATIVE_INPUTS), is_native
        self._step_limit = 2 * execute(load(target.binaries), target.contract, self._inputs[0]).steps

    def __call__(self, offset: int, code: bytes) -> tuple[bool, bool]:
        """Whether the mutant is proved, and whether it is seen to be wrong."""
        content = bytearray(self._target.binaries[0].read_bytes())
        content[offset : offset + len(code)] = code
        with tempfile.TemporaryDirectory() as folder:
            (library := Path(folder, "mutant.so")).write_bytes(content)
            image = load((library,))
            is_proved = self._gap(image) is None
            if not self._is_native:
                return is_proved, any(self._fails_in_executor(image, arguments) for arguments in self._inputs)
            try:
                native = Native(replace(self._target, binaries=(library,)), image.arch, _NATIVE_SECONDS)
                return is_proved, native.fails_on(self._inputs)
            except subprocess.SubprocessError:
                return is_proved, True

    def _gap(self, image: Image) -> Gap | None:
        prover = WholeProver(image, self._statement, self._inputs[:2], self._solver, self._step_limit)
        return prover.find_gap(lambda machine: None)

    def _fails_in_executor(self, image: Image, arguments: Mapping[str, int]) -> bool:
        run = execute(image, self._target.contract, arguments, step_limit=self._step_limit)
        buffers = {name: bytes_of(int.from_bytes(data, "little"), len(data)) for name, data in run.outputs.items()}
        statement = Statement(self._target.contract, self._target.claim, arguments)
        return bool(run.stopped) or 0 in statement.ensures(statement.names_after(buffers, run.returned))


class ComposedJudge(Judge):
    """The lemmas are proved once, so no mutant may be in their code."""

    def __init__(self, target: Target, is_native: bool = True) -> None:
        super().__init__(target, is_native)
        proofs = Proofs()
        assert proofs.prove_all([target], replay=False, jobs=1)[0].verdict == "proved"
        self._footprints = {lemma: proof.written for lemma, proof in proofs.of_lemmas(target).items()}

    def _gap(self, image: Image) -> Gap | None:
        return Composer(image, self._solver).find_gap(self._statement, self._footprints, lambda machine: None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--composed", action="store_true")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-j", type=int, help="processes")
    options = parser.parse_args()
    every, rng = composed_subjects() if options.composed else subjects(), random.Random(options.seed)
    counts = {subject.name: Counter[tuple[bool, bool]]() for subject in every}
    with tempfile.TemporaryDirectory() as folder:
        turns = []
        for number, subject in enumerate(every):
            target = linked(subject.target, Path(folder, f"{number}.so"))
            judge = (ComposedJudge if options.composed else Judge)(target, subject.is_native)
            assert judge(0, b"") == (True, False), f"{subject.name} is not proved as it is"
            turns += [(subject.name, judge, mutations(target, subject.functions, rng))] * subject.share
        mutants = [(*turns[n % len(turns)][:2], *next(turns[n % len(turns)][2])) for n in range(options.count)]
        outcomes = ordered_map(lambda mutant: mutant[1](*mutant[2:4]), mutants, options.j)
        for (name, *_, change), (is_proved, is_wrong) in zip(mutants, outcomes, strict=True):
            counts[name][is_proved, is_wrong] += 1
            print("proved" if is_proved else "not proved", "wrong" if is_wrong else "passes", change, file=sys.stderr)
    heading = ["Subject", "Mutants", "Wrong, not proved", "Pass, not proved", "Pass, proved", "WRONG AND PROVED"]
    kinds = [(False, True), (False, False), (True, False), (True, True)]
    rows = [[name, str(count.total()), *(str(count[kind]) for kind in kinds)] for name, count in counts.items()]
    print(table([heading, *rows]), end="")
    return any(count[True, True] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
