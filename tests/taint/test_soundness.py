"""Random programs are run on pairs of secrets. No run may do what the analysis has ruled out."""

import random
from collections import Counter

import pytest

from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.execute.call import execute
from ctcheck.taint import analysis, tuning
from ctcheck.taint.analysis import Analysis
from ctcheck.taint.budget import Cost
from ctcheck.taint.domains import constraints, joins
from ctcheck.taint.fixpoint import invariants
from ctcheck.taint.semantics import access
from ctcheck.target import Target
from tests.taint import programs
from tests.traces import first_difference

SEEDS = range(96)
EDGES = (0, 1, 2, 3, 7, 8, 16, 31, 32, 64, 100, 255, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 2, 2**64 - 1)


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def binary(request, compile_source):
    return compile_source(programs.source(request.param, SEEDS), request.param, ".S")


@pytest.fixture(autouse=True)
def without_second_thoughts(monkeypatch):
    """A later run could hide a fault in the first."""
    monkeypatch.setattr(analysis.Analysis, "_refined", lambda self, plan, log, cases=1: (plan, log))


def inputs(rng):
    small = bytes(rng.choice((0, 0, 0, 1, 3, 8, 255)) for _ in range(64))
    public = {"p": rng.choice((small, small, rng.randbytes(64))), "a": rng.choice(EDGES), "n": rng.randrange(72)}
    return [public | {"k": k} for k in (rng.choice((bytes(32), b"\xff" * 32)), rng.randbytes(32))]


def check(binary, seed, tries=12, care=0):
    """The verdict, or what was wrong with it."""
    contract, image, rng = parse(f"f{seed}{programs.CONTRACT}"), load((binary,)), random.Random(seed)
    log = Analysis(Target((binary,), contract), care=care).settle()
    if log.doubts:
        return "inconclusive"
    covered = {each.address for block in log.blocks for each in block.instructions}
    for _ in range(tries):
        first, second = (execute(image, contract, values, trace=True) for values in inputs(rng))
        assert not first.stopped
        difference = first_difference(first, second)
        if difference and not any(address == difference[0].address for _, address in log.leaks):
            return "missed a leak"
        if any(each.address not in covered for block, _ in first.visits for each in block.instructions):
            return "missed a path"
    return "leak" if log.leaks else "proved"


def widen_at_once(monkeypatch):
    monkeypatch.setattr(tuning, "BRIEF", Cost(1, 1))
    monkeypatch.setattr(tuning, "BRIEF_NEST", Cost(1, 1))


@pytest.mark.parametrize("widens", [False, True])
def test_no_run_contradicts_the_analysis(binary, widens, monkeypatch):
    if widens:
        widen_at_once(monkeypatch)
    seeds = SEEDS[widens::2]
    outcomes = {seed: check(binary, seed) for seed in seeds}
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome.startswith("missed")} == {}
    counts = Counter(outcomes.values())
    assert counts["proved"] > len(seeds) // 3
    assert counts["leak"] > len(seeds) // 10


@pytest.mark.parametrize("care", [1, 2])
def test_no_run_contradicts_a_careful_analysis(binary, care):
    outcomes = {seed: check(binary, seed, care=care) for seed in SEEDS[care::16]}
    assert set(outcomes.values()) <= {"proved", "leak", "inconclusive"}, outcomes
    assert "proved" in outcomes.values()


def join_keeps_one_side(monkeypatch):
    monkeypatch.setattr(joins, "join_bits", lambda a, b: a)


def inexact_store_is_lost(monkeypatch):
    store = access.Access.store

    def exact_only(self, state, pointer, size, value):
        if all(reach.is_exact(size) for reach in self.resolver.place(state, pointer, size) or ()):
            store(self, state, pointer, size, value)

    monkeypatch.setattr(access.Access, "store", exact_only)


def loop_is_left_early(monkeypatch):
    widen_at_once(monkeypatch)
    monkeypatch.setattr(invariants.Invariant, "covers", lambda *arguments: True)


def branch_narrows_too_far(monkeypatch):
    narrow = constraints.Constraints.narrow
    monkeypatch.setattr(
        constraints.Constraints, "narrow", lambda self, x, to: narrow(self, x, (to[0], max(to[0], to[1] - 1)))
    )


@pytest.mark.parametrize(
    "plant", [join_keeps_one_side, inexact_store_is_lost, loop_is_left_early, branch_narrows_too_far]
)
def test_a_planted_fault_is_caught(binary, plant, monkeypatch):
    plant(monkeypatch)
    assert any(check(binary, seed).startswith("missed") for seed in SEEDS)
