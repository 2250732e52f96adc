"""Whole functions. Each fault here passes random tests, so only the proof can notice it."""

import functools
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.prove_subjects import compiled_whole
from benchmarks.prove_whole_mutants import Judge, linked, mutations
from ctcheck import kernels, toolchain
from ctcheck.algebra import terms
from ctcheck.algebra.evaluation import column, evaluate
from ctcheck.algebra.low_bits import same_low_bits
from ctcheck.algebra.prove import prove
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.whole import divsteps
from ctcheck.algebra.whole.divsteps_facts import unproved_facts
from ctcheck.algebra.x25519 import P, x25519
from ctcheck.errors import InputError
from ctcheck.kernels.library import built
from ctcheck.kernels.whole_claims import whole_targets


def number(text):
    return int.from_bytes(bytes.fromhex(text), "little")


def test_the_specification_gives_the_vectors_of_rfc_7748():
    assert x25519(
        number("a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4"),
        number("e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c"),
    ) == number("c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552")
    assert x25519(  # this coordinate has its top bit set
        number("4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d"),
        number("e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493"),
    ) == number("95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957")
    assert x25519(9, 9) == number("422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079")


def matrix_of(state, steps):
    """By the definition of a divstep in delta, apart from the code under test."""
    twice_delta, f, g, rows = -2 * state.zeta - 1, state.f, state.g, (1, 0, 0, 1)
    for _ in range(steps):
        u, v, q, r = rows
        if twice_delta > 0 and g % 2:
            twice_delta, f, g, rows = 2 - twice_delta, g, (g - f) // 2, (2 * q, 2 * r, q - u, r - v)
        else:
            odd = g % 2
            twice_delta, g, rows = 2 + twice_delta, (g + odd * f) // 2, (2 * u, 2 * v, q + odd * u, r + odd * v)
    return divsteps.State((-twice_delta - 1) // 2, f, g), divsteps.Matrix(*rows)


def test_the_divsteps_are_those_of_the_paper():
    rng = random.Random(5)
    for _ in range(300):
        start, n = (
            divsteps.State(rng.randint(-9, 9), 2 * rng.randint(-999, 999) + 1, rng.randint(-999, 999)),
            rng.randint(1, 12),
        )
        end, matrix = matrix_of(start, n)
        assert end == functools.reduce(lambda state, _: divsteps.step(state), range(n), start)
        assert end.f % 2 and math.gcd(end.f, end.g) == math.gcd(start.f, start.g)
        assert (
            max(abs(end.f), abs(end.g)) <= max(abs(start.f), abs(start.g)) and abs(end.zeta) <= abs(start.zeta) + 2 * n
        )
        assert matrix.times(start.f, start.g) == (end.f << n, end.g << n)
        assert max(abs(matrix.u) + abs(matrix.v), abs(matrix.q) + abs(matrix.r)) <= 2**n
        other, same = matrix_of(divsteps.State(start.zeta, start.f + (5 << n), start.g - (3 << n)), n)
        assert (other.zeta, same) == (end.zeta, matrix)
    for x in (0, 1, P - 1, rng.randrange(P)):
        end, matrix = matrix_of(divsteps.State(-1, P, x), divsteps.ENOUGH_STEPS)
        assert end.g == 0 and matrix.v * end.f * pow(2, -divsteps.ENOUGH_STEPS, P) % P == pow(x, P - 2, P)


def step_with(**changes):
    right = divsteps.step_unhalved
    return lambda state: right(state)._replace(**{name: change(state) for name, change in changes.items()})


@pytest.mark.parametrize(
    ("step", "unproved"),
    [
        (step_with(f=lambda state: state.g), "f stays odd"),
        (step_with(g=lambda state: state.g), "halving is exact"),
        (step_with(f=lambda state: 1), "whole combinations"),
        (step_with(f=lambda state: terms.product(3, state.f)), "do not grow"),
        (step_with(zeta=lambda state: terms.add(state.zeta, 3)), "zeta grows"),
        (step_with(f=lambda state: state.f), "is its matrix"),
        (step_with(zeta=lambda state: terms.remainder(state.g, 4)), "one low bit"),
        (step_with(g=lambda state: terms.product(2, state.f)), "zero stays"),
    ],
)
def test_the_solver_checks_what_is_used_of_divsteps(monkeypatch, step, unproved):
    monkeypatch.setattr(divsteps, "step_unhalved", step)
    assert any(unproved in words for words in unproved_facts(Solver()))


def test_only_terms_with_the_same_low_bits_are_shown_to_have_them():
    rng, shown = random.Random(6), 0
    inputs = [terms.fresh(name, -20, 40) for name in "ab"]
    points = {x: column(rng.randint(-20, 40) for _ in range(200)) for x in inputs}

    def pair(depth):
        """The same arithmetic twice, but wrapped in other places."""
        if not depth:
            return [rng.choice([*inputs, rng.randint(1, 9)])] * 2
        shift = rng.randint(1, 3)
        operation = rng.choice([terms.add, terms.subtract, terms.product, lambda a, _: terms.quotient(a, 1 << shift)])
        sides = map(operation, pair(depth - 1), pair(rng.randrange(depth)))
        return [terms.remainder(side, 1 << rng.randint(3, 8)) if rng.random() < 0.4 else side for side in sides]

    for _ in range(1500):
        (a, b), width = pair(3), rng.randint(1, 6)
        if a != b and isinstance(gap := terms.subtract(a, b), terms.Term) and same_low_bits(a, b, width):
            shown += 1
            assert not (evaluate(terms.cone([gap]), points, 200)[gap] % (1 << width)).any()
    assert shown > 100


def subject(function, *flags):
    return next(t for t in compiled_whole("aarch64", "clang", "-O2", *flags) if t.contract.function == function)


@pytest.fixture
def without_runs(monkeypatch):
    """After a failed proof come many runs, which take time and cannot find these faults."""
    monkeypatch.setattr("ctcheck.algebra.prove._ALL_TESTS", 2)


def test_a_whole_x25519_in_c_is_proved():
    assert prove(subject("exchange")).verdict == "proved"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(1, "at the start of the ladder"), (2, "in the ladder's round for bit 250"), (3, "round for bit 254, z")],
)
def test_a_rare_fault_in_the_ladder_is_placed(without_runs, fault, reason):
    result = prove(subject("exchange", f"-DFAULT={fault}"))
    assert result.verdict == "inconclusive" and reason in result.reason


def test_a_result_that_is_not_reduced_for_one_value_is_not_proved(without_runs):
    assert prove(subject("fifth_power")).verdict == "proved"
    assert prove(subject("fifth_power", "-DFAULT=4")).verdict == "inconclusive"


def test_a_formula_is_proved_across_calls():
    assert prove(subject("cubic")).verdict == "proved"
    assert prove(subject("cubic", "-DFAULT=5")).verdict != "proved"


@pytest.mark.parametrize("exponent", [6, 2**255 - 21])
def test_a_power_is_not_proved_to_be_another(monkeypatch, exponent):
    target = subject("fifth_power")
    target = replace(target, claim=replace(target.claim, ensures=(f"r == pow(limbs(x, 51), {exponent}, p)",)))
    assert prove(target).verdict == "refuted"
    monkeypatch.setattr("ctcheck.algebra.prove._Attempt.fails_on", lambda *_: False)
    assert prove(target).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("ensures", "message"),
    [("z == x25519(x, y)", "32 bytes"), ("z == x25519(-1, 9)", "from 0 to"), ("z == pow(x, -1, p)", "p - 2")],
)
def test_a_bad_use_of_the_specification_is_refused(ensures, message):
    target = subject("cubic")
    with pytest.raises(InputError, match=message):
        prove(replace(target, claim=replace(target.claim, ensures=(ensures,))))


@pytest.fixture(scope="module")
def inversion():
    return next(t for t in whole_targets() if t.label == "aarch64 shared" and "invert" in t.contract.function)


def test_too_few_divsteps_are_not_proved(inversion, tmp_path, without_runs):
    """540 steps are enough for nearly every input."""
    folder, sources = built("aarch64"), Path(kernels.__file__).parent
    limbs = ", ".join(hex(pow(2, -540, P) >> 51 * n & 2**51 - 1) for n in range(5))
    changes = f"#undef DIVSTEPS\n#undef UNDO_HALVINGS\n#define DIVSTEPS 540\n#define UNDO_HALVINGS {{{limbs}}}\n"
    source = (sources / "field/invert.c").read_text().replace("DIVSTEPS >= 590", "1")
    (tmp_path / "invert.c").write_text(f'#include "field/field.h"\n{changes}{source}')
    flags = ["--target=aarch64-linux-gnu", "-O2", "-c", "-ffreestanding", "-nostdlibinc", "-mgeneral-regs-only"]
    includes = [f"-I{path}" for path in (sources, folder, folder / "generated")]
    toolchain.run(toolchain.llvm_tool("clang"), *flags, *includes, "invert.c", cwd=tmp_path)
    result = prove(replace(inversion, binaries=(tmp_path / "invert.o",)))
    assert result.reason == "only 540 divsteps were shown to run, and an inversion needs 590"


def test_divsteps_need_a_reduced_input(inversion, without_runs):
    result = prove(replace(inversion, claim=replace(inversion.claim, requires=("x < 2**255",))))
    assert result.verdict == "inconclusive" and "not shown to start from the reduced number" in result.reason


def test_a_seeded_sample_of_mutants(inversion, tmp_path):
    target = linked(inversion, tmp_path / "inversion.so")
    judge, chosen = Judge(target), mutations(target, ["*"], random.Random(1))
    outcomes = [judge(*next(chosen)[:2]) for _ in range(3)]
    assert (False, True) in outcomes and (True, True) not in outcomes
