import dataclasses
import functools
import json
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest

from ctcheck import toolchain
from ctcheck.kernels.catalog import DEFAULTS, find_variant
from ctcheck.uarch_models import model, picks, rivals
from ctcheck.uarch_models.mca import Mca
from ctcheck.uarch_models.results import Estimate, Measurement
from ctcheck.uarch_models.saved_picks import stale_picks, write_picks


def installed():
    """Each release of llvm-mca that is new enough."""
    found = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("llvm-mca-[0-9][0-9]")}
    return sorted(name for name in found if int(name[-2:]) >= toolchain.OLDEST_LLVM) or ["llvm-mca"]


def field_mul(cpu, mca):
    entrants = rivals.kernel_entrants([cpu.arch], ["field_mul"])
    return picks.choose(cpu, entrants, picks.estimate_all(entrants, [cpu], mca, jobs=1), defaultdict(lambda: "proved"))


@pytest.mark.parametrize("program", installed())
@pytest.mark.parametrize(
    ("cpu", "best"), [("icelake", "adx"), ("neoverse-n1", "karatsuba"), ("neoverse-v1", "schoolbook")]
)
def test_field_multiplication_is_picked_as_on_real_machines(program, cpu, best):
    assert field_mul(model.load(cpu), Mca.find(Path(program))).variant == best


def test_a_slower_multiplier_changes_the_pick(tmp_path):
    slowed = json.dumps([r"\g<0>", *["umull xzr, wzr, wzr"] * 7])
    path = tmp_path / "slow-v1.toml"
    path.write_text(
        f'like = "neoverse-v1"\n[[corrections]]\nmatch = "umulh .*"\nreplace = {slowed}\nsource = "A test."'
    )
    pick = field_mul(model.load(str(path)), Mca.find())
    assert (pick.variant, pick.tie) == ("karatsuba", False)


def test_the_committed_picks_are_those_of_the_models_and_the_defaults_are_near_them(ctcheck):
    done = ctcheck("uarch", "pick", "--check", "--format", "json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert {proof["verdict"] for proof in found["proofs"]} == {"proved"}
    assert {pick["cpu"] for pick in found["picks"]} == set(model.bundled())
    assert all(pick["cycles"][pick["variant"]] == min(pick["cycles"].values()) for pick in found["picks"])
    for pick in (pick for pick in found["picks"] if not pick["operation"].startswith("field")):
        unlisted = default_for(model.load(pick["cpu"]), pick["operation"])
        assert pick["cycles"][unlisted] < 1.2 * pick["cycles"][pick["variant"]], (pick, unlisted)


def default_for(cpu, operation):
    """The variant whose code this CPU would get if picks.json did not list it."""
    traits = {"dit": cpu.name != "neoverse-n1", "amd": cpu.name.startswith("zen")}
    for default in DEFAULTS[cpu.arch]:
        variant = find_variant(cpu.arch, default.instead.get(operation, default.variant))
        if all(map(cpu.has, variant.features)) and all(traits[name] for name in default.features):
            return variant.name if variant.competes_in(operation) else variant.word_variant


def chosen(verdicts={}, cpu=None, measured={}, **cycles):  # noqa: B006
    """`verdicts` are by label."""
    cpu, entrants = cpu or model.load("zen3"), x25519_entrants()
    blank = Estimate("f", cpu.name, "estimated", "", "", "", "")
    estimates = {(cpu.name, "x25519", name): dataclasses.replace(blank, cycles=n) for name, n in cycles.items()}
    by_target = {each: verdicts.get(each.label, "proved") for entrant in entrants for each in entrant.proofs}
    timed = [Measurement("speed", "lab", "", cpu.name, "x25519", v, "measured", n, None) for v, n in measured.items()]
    return picks.choose(cpu, entrants, estimates, by_target, timed)


@functools.cache
def x25519_entrants():
    return rivals.kernel_entrants(["x86_64"], ["x25519"])


def test_a_narrow_margin_is_a_tie_and_goes_to_the_lower_estimate():
    assert dataclasses.astuple(chosen(schoolbook=200, adx=109, avx2=100))[4:7] == ("adx", 0.09, True)
    assert dataclasses.astuple(chosen(schoolbook=200, adx=100, avx2=111))[4:7] == ("avx2", 0.11, False)


def test_a_measurement_outranks_a_prediction_but_not_a_proof():
    cycles, measured = {"schoolbook": 200, "adx": 150, "avx2": 100}, {"schoolbook": 210, "adx": 120, "avx2": 126}
    pick = chosen(measured=measured, **cycles)
    assert (pick.variant, pick.predicted, pick.basis, pick.margin, pick.tie) == ("adx", "avx2", "measured", 0.05, False)
    partly = chosen(measured={"avx2": 160}, **cycles)
    assert (partly.variant, partly.basis, partly.tie) == ("adx", "partly measured", True)
    assert chosen({"x86_64 adx": "leak"}, measured=measured, **cycles).variant == "schoolbook"


@pytest.mark.parametrize(
    ("label", "verdict", "best"),
    [
        ("x86_64 avx2", "leak", "adx"),
        ("x86_64 adx", "inconclusive", "schoolbook"),  # avx2 is built on it
        ("x86_64 shared", "leak", None),
        ("aarch64 schoolbook", "leak", "avx2"),
    ],
)
def test_a_variant_that_is_not_proved_is_not_picked(label, verdict, best):
    assert chosen({label: verdict}, schoolbook=3, adx=2, avx2=1).variant == best


def test_a_variant_that_the_cpu_cannot_run_is_not_picked():
    pick = chosen(cpu=dataclasses.replace(model.load("zen3"), lacks=("adx",)), schoolbook=3)
    assert (pick.variant, pick.excluded["avx2"]) == ("schoolbook", "the CPU lacks adx")


def study(name, **cycles):
    cpu = dataclasses.replace(model.load(name), extensions=())
    return picks.Study("", (cpu,), (chosen(cpu=cpu, schoolbook=500, **cycles),), (), {})


def test_saved_picks_go_stale_only_beyond_a_tie(tmp_path):
    path = tmp_path / "picks.json"
    write_picks(study("zen3", adx=100, avx2=200), keep_others=False, path=path)
    assert re.match("zen4: the CPU is missing", *stale_picks(study("zen4", adx=1, avx2=2), path))
    write_picks(study("zen4", adx=2, avx2=1), keep_others=True, path=path)
    assert [entry["picks"]["x25519"] for entry in json.loads(path.read_text())["cpus"]] == ["adx", "avx2"]
    assert stale_picks(study("zen3", adx=105, avx2=100), path) == []
    assert stale_picks(study("zen3", adx=120, avx2=100), path) == ["zen3: x25519 is adx, and should be avx2"]


def test_a_saved_measurement_stands_against_later_predictions(tmp_path):
    path, predicted = tmp_path / "picks.json", study("zen3", adx=200, avx2=100)
    write_picks(study("zen3", measured={"schoolbook": 9, "adx": 1, "avx2": 2}, adx=200, avx2=100), False, path)
    write_picks(predicted, False, path)
    assert json.loads(path.read_text())["cpus"][0]["picks"]["x25519"] == "adx" and stale_picks(predicted, path) == []
    assert stale_picks(study("zen3", measured={"schoolbook": 9, "adx": 2, "avx2": 1}, adx=200, avx2=100), path)
