"""Verdicts come from synthetic times here, so that no noise on the machine can change them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from ctcheck.contract import parse
from ctcheck.measure.dudect import judge, judge_cases
from ctcheck.measure.frames import Frame
from ctcheck.measure.harness import Harness
from ctcheck.measure.inputs import SLOTS, lay_out, leakage_classes, slot_counts
from ctcheck.measure.options import Options
from ctcheck.reports import dudect_html, dudect_text
from ctcheck.target import Target
from tests.browser import opened
from tests.measure.fixtures import CLEAN, LEAKY, results_of

CYCLES_PER_TICK, STEP = 1.25, 26
PROCESSOR = {"name": "Synthetic", "clock": "rdtsc", "core": 0, "emulated": False}


def synthetic(*extra, **options):
    return judge(*recorded(*extra, **options), "local")


def at_lengths(*extras, seed=0, count=6000):
    runs = [
        recorded(extra, count, seed=[seed, n], contract="f(secret m[n], public n)", n=n + 1)
        for n, extra in enumerate(extras)
    ]
    return judge_cases([harness for harness, _ in runs], (frames for _, frames in runs), "local")


def recorded(
    extra=lambda names, random: 0, count=11_000, seed=0, piece=1000, contract=CLEAN, planted=True, n=64, **processor
):
    """A 2,000-cycle call under drift, bursts of load and interrupts, on a clock that moves in steps of 32 cycles."""
    target = Target((Path("library.a"),), parse(contract))
    layout = lay_out(target.contract, Options(), {"n": n})
    classes = leakage_classes(layout, Options())
    random = np.random.default_rng(seed)
    labels = random.choice(len(classes), count, p=np.array(slot_counts(classes)) / SLOTS).astype(np.uint8)
    drift = 60 * np.sin(np.arange(count) / 700)
    busy = np.repeat(random.random(count // 500 + 1) < 0.3, 500)[:count] * random.gamma(4, 40, count)
    interrupts = (random.random(count) < 0.003) * random.pareto(1.2, count) * 20_000
    cycles = 2000 + drift + busy + interrupts + extra(np.array([each.name for each in classes])[labels], random)
    cycles += planted * np.array([each.plant for each in classes])[labels]
    times = (np.floor(cycles / CYCLES_PER_TICK / STEP + random.random(count)) * STEP).astype("<u4")
    frames = [
        Frame("processor", json.dumps(PROCESSOR | processor).encode()),
        Frame("rate", json.dumps({"cycles_per_tick": CYCLES_PER_TICK, "hertz": 3e9}).encode()),
        *(
            Frame("samples", times[i : i + piece].tobytes() + labels[i : i + piece].tobytes())
            for i in range(0, count, piece)
        ),
        Frame("finished", b"{}"),
        Frame("exit-0", b""),
    ]
    return Harness("x86_64", Path(), target, layout, classes, "", ()), iter(frames)


def slower(name, cycles):
    return lambda names, random: cycles * (names == name)


@pytest.mark.parametrize("cycles", [5, 20, 100])
def test_a_small_leak_is_found_and_sized(cycles):
    results = [synthetic(slower("zeros", cycles), count=20_000, seed=seed) for seed in range(10)]
    assert {(result.verdict, result.effect.classes[0]) for result in results} == {("leak", "zeros")}
    assert sum(result.effect.interval[0] < cycles < result.effect.interval[1] for result in results) >= 9


def test_noise_alone_raises_no_alarm():
    assert {synthetic(seed=seed, count=6000).verdict for seed in range(100)} == {"no-leak-found"}


def test_several_lengths_share_one_false_alarm_rate():
    nothing = slower("zeros", 0)
    results = [at_lengths(*[nothing] * 8, seed=seed, count=3000) for seed in range(5)]
    assert {result.verdict for result in results} == {"no-leak-found"}
    one, eight = at_lengths(nothing), results[0]
    assert np.exp((eight.threshold**2 - one.threshold**2) / 2) == pytest.approx(8)
    assert (eight.measurements, eight.bound_cycles) == (24_000, max(case.bound_cycles for case in eight.cases))
    assert "tested with n = 1, 2, 3, 4, 5, 6, 7, 8" in dudect_text.render([eight])


def test_the_length_that_leaks_decides_and_ends_the_test():
    result = at_lengths(slower("control", 50), slower("zeros", 100), slower("zeros", 0))
    assert [case.verdict for case in result.cases] == ["inconclusive", "leak"]
    assert (result.verdict, result.setup.public_values) == ("leak", {"n": 2})


def test_the_bound_covers_a_leak_that_is_too_small_to_find():
    results = [synthetic(slower("zeros", 1), seed=seed) for seed in range(10)]
    assert all(result.verdict == "no-leak-found" and 1 < result.bound_cycles < 15 for result in results)
    assert synthetic(count=1_200_000, piece=4096).bound_cycles < 1


def test_rare_slow_calls_and_a_wider_spread_are_leaks():
    def rare(names, random):
        return 3000 * np.isin(names, ["random", "control", "planted"]) * (random.random(names.size) < 0.01)

    def spread(names, random):
        return (names == "ones") * random.choice([-40, 40], names.size)

    assert synthetic(rare, count=200_000).verdict == "leak"
    wider = synthetic(spread)
    assert wider.verdict == "leak" and "differ in their spread" in dudect_text.render([wider])


def test_the_result_does_not_depend_on_how_samples_arrive():
    assert synthetic(piece=7) == synthetic(piece=4096)


def test_failed_controls_and_emulators_give_no_verdict():
    for result, reason in [
        (synthetic(slower("control", 50)), "identical classes took different times"),
        (synthetic(planted=False), "not even a planted delay of 1,024 cycles"),
        (synthetic(count=1), "Raise --seconds or --measurements"),
        (synthetic(slower("zeros", 100), emulated=True), "emulator"),
    ]:
        assert result.verdict == "inconclusive" and reason in result.reason


def test_a_clean_result_says_what_it_resolves():
    result = synthetic()
    assert [planted.found for planted in result.planted] == [False, True, True, True, True]
    assert result.planted[-1].measured_cycles == pytest.approx(1024, rel=0.05)
    text = dudect_text.render([result])
    assert f"no leak above {result.bound_cycles:.1f} cycles in 11,000 measurements" in text
    assert "Synthetic; clock: rdtsc" in text


def test_the_page_shows_both_charts_and_keeps_text_as_text(tmp_path):
    results = [synthetic(slower("ones", 40), contract='"<b>&f"(secret k[8])'), synthetic(), synthetic(emulated=True)]
    path = tmp_path / "report.html"
    path.write_text(dudect_html.render(results))
    with opened(path) as page:
        assert page.locator("h2").all_inner_texts() == ["<b>&f leak", "clean no-leak-found", "clean inconclusive"]
        assert page.locator("svg").count() == 4
        assert page.locator(".legend li", has_text="ones").count() >= 1


def test_classes_cover_the_secret_bytes_and_no_others():
    contract = parse("f(secret k[4] = hex:a1a2a3a4 except [1:2], public tag[4] = hex:b1b2b3b4, secret x <= 9)")
    layout = lay_out(contract, Options())
    cells = {cell.argument.name: cell for cell in layout.cells}
    held = {
        each.name: (each.template[cells["k"].offset : cells["k"].end].hex(), each.template[cells["x"].offset])
        for each in leakage_classes(layout, Options())
    }
    drawn = layout.image[cells["x"].offset]
    assert held == {
        "zeros": ("00a20000", 0),
        "ones": ("ffa2ffff", 9),
        "low-weight": ("01a20000", 1),
        "equal to tag": ("b1a2b3b4", drawn),
        "typical": ("a1a2a3a4", drawn),
        **dict.fromkeys(("random", "control", "planted"), ("00a20000", 0)),
    }


def test_the_command_judges_each_function_whatever_became_of_the_others(ctcheck, subjects):
    contracts = ("crashes(secret k[16])", LEAKY, "early_exit(secret a[256], public b[256])", "clean(public k[16])")
    done = ctcheck("dudect", subjects, *contracts, "--measurements", 11_000, "--format", "json")
    crashed, leaky, compared, public = results_of(done)
    assert (done.returncode, crashed["verdict"], public["verdict"]) == (1, "inconclusive", "inconclusive")
    assert leaky["verdict"] == "leak" and leaky["max_t"] > leaky["threshold"]
    assert compared["verdict"] == "leak" and "equal to b" in compared["effect"]["classes"]
    assert "no secret input" in public["reason"]


def test_an_invalid_class_can_be_left_out(ctcheck, subjects):
    words = ("dudect", subjects, "rejects_zeros(secret k[8]) -> 0", "--measurements", 20, "--format", "json")
    cpu = max(os.sched_getaffinity(0))
    [result] = results_of(ctcheck(*words, "--fixed", "ones", "--cpu", cpu))
    assert (result["classes"], result["returns"], result["measurements"]) == (["ones", "random"], [0], 20)
    assert result["processor"]["core"] == cpu


def test_code_for_another_architecture_gets_no_verdict(ctcheck, foreign_subjects):
    done = ctcheck("dudect", foreign_subjects, LEAKY)
    assert done.returncode == 3 and "--host or --ec2" in done.stdout
