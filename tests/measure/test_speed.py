import json

import numpy as np
import pytest

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.measure.frames import Frame
from ctcheck.measure.machines import Machine
from ctcheck.measure.speed import speed
from ctcheck.reports import speed_text
from ctcheck.target import Target
from tests.measure.fixtures import CLEAN, results_of

BRIEF = ("--seconds", 0.01, "--format", "json")


class Synthetic(Machine):
    """A core whose frequency wanders under a coarse timer, with interrupts, and shared for most of the time."""

    def __init__(self, cycles, noise=0):
        super().__init__("synthetic", toolchain.host_arch())
        self._cycles, self._noise = cycles, noise

    def run(self, jobs, progress):
        random, labels = np.random.default_rng(0), np.tile(np.arange(5, dtype=np.uint8), 200)
        for turn, job in enumerate(jobs):
            load, rate = 1.5 if turn // 10 % 5 else 1, 1.3 + 0.2 * np.sin(turn / 5)
            call = self._cycles[job.harness.target.binaries[0]] * (1 + self._noise * random.normal())
            cycles = np.array([load * 8 * call, 65536, 0, load * 1200, load * 2000])[labels] + 70
            cycles += (random.random(labels.size) < 0.05) * 30_000
            times = (np.floor(cycles / rate / 26 + random.random(labels.size)) * 26).astype("<u4")
            notes = {
                "rate": {"cycles_per_tick": rate, "hertz": 3e9},
                "repeats": {"calls": 8, "back_to_back": True, "chain_cycles": 65536},
            }
            frames = [Frame(kind, json.dumps(note).encode()) for kind, note in notes.items()]
            yield iter([*frames, Frame("samples", times.tobytes() + labels.tobytes()), Frame("finished", b"")])


@pytest.fixture(scope="module")
def other_build(compile_source):
    return compile_source("int clean(void) { return 7; }", toolchain.host_arch())


def test_cycles_and_ratio_see_through_noise(subjects, other_build):
    machine = Synthetic({subjects: 1000, other_build: 1100})
    [result] = speed([Target((subjects,), parse(CLEAN))], against=(other_build,), machines=[machine])
    assert result.cycles == pytest.approx(1000, rel=0.002)
    assert result.latency_cycles == pytest.approx(1200, rel=0.01)
    assert result.operations_per_second == pytest.approx(3e6, rel=0.002)
    low, high = result.against.ratio_interval
    assert 1.095 < low < 1.1 < high < 1.105
    assert "1.100 (" in speed_text.render([result])


@pytest.mark.parametrize(
    ("cycles", "noise", "verdict"),
    [(900, 0, "measured"), (1040, 0, "measured"), (1060, 0, "regression"), (1050, 0.03, "inconclusive")],
)
def test_a_threshold_decides_only_outside_the_interval(subjects, other_build, cycles, noise, verdict):
    machine = Synthetic({subjects: cycles, other_build: 1000}, noise)
    [result] = speed([Target((subjects,), parse(CLEAN))], against=(other_build,), threshold=0.05, machines=[machine])
    assert (result.verdict, result.against.threshold) == (verdict, 0.05)
    assert (f"{verdict}: clean on synthetic: its time differs by +" in speed_text.render([result])) == (
        verdict != "measured"
    )


def test_a_regression_fails_the_command(ctcheck, subjects, compile_source):
    quick = compile_source("int spin(void) { return 0; }", toolchain.host_arch())
    done = ctcheck("speed", subjects, "spin(30000)", "--against", quick, "--threshold", "10%", *BRIEF)
    assert (done.returncode, results_of(done)[0]["verdict"]) == (1, "regression")


def test_repeated_values_are_swept_and_give_cycles_per_byte(ctcheck, subjects):
    words = ("takes_length(out r[2 * n + 16], public n)", CLEAN, "--public", "n=0,16", "--public", "n=100")
    results = results_of(ctcheck("speed", subjects, *words, *BRIEF))
    assert [(each["returns"], each["bytes"]) for each in results] == [([0], 0), ([16], 32), ([100], 200), ([0], None)]
    assert [each["cycles_per_byte"] for each in results] == [
        None,
        results[1]["cycles"] / 32,
        results[2]["cycles"] / 200,
        None,
    ]


def test_results_show_what_ran(ctcheck, subjects):
    contracts = ("takes_length(out r[2 * n + 16], public n)", "takes_fresh(secret s[1] = hex:11) -> 1", "exits(0)")
    done = ctcheck("speed", subjects, *contracts, "--public", "n=0x100", *BRIEF)
    length, in_place, failed = results_of(done)
    assert (length["returns"], length["setup"]["public_values"], length["back_to_back"]) == ([256], {"n": 256}, True)
    assert length["cycles_interval"][0] <= length["cycles"] <= length["cycles_interval"][1]
    assert length["processor"]["name"] and length["processor"]["clock"]
    assert (in_place["verdict"], in_place["back_to_back"]) == ("measured", False)
    assert (done.returncode, failed["cycles"]) == (3, None)


def test_builds_with_the_same_symbols_are_linked_apart(ctcheck, subjects, other_build):
    [result] = results_of(ctcheck("speed", subjects, f"{CLEAN} -> 0", "--against", other_build, *BRIEF))
    assert result["returns"] == [0] and result["against"] is None
    assert result["reason"].startswith(f"in {other_build}, it returned 7")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("claen(secret k[16])",), "Did you mean clean"),
        (("spin(public n)", "--public", "m=1"), "no contract has `public m`"),
        (("spin(public n <= 4)", "--public", "n=5"), "between 0 and 4"),
        (("spin(public n)", "--public", "n"), "is not NAME=NUMBER"),
        (("takes_length(out r[n - 100], public n)",), "r would have -36 bytes"),
        (("clean(secret k[4000000000])",), "Measure it on at most"),
        ((CLEAN, "--seconds", "nan"), "not a number"),
        ((CLEAN, "--threshold", "5"), "--threshold is for --against"),
        ((CLEAN, "--threshold", "-5"), "not a percentage"),
        (("spin(public n)", "--public", "n=" + ",".join(map(str, range(300)))), "Give at most 256"),
        ((CLEAN, "--cpu", 1023), "--cpu 1023"),
        ((CLEAN, "--against", "missing.a"), "missing.a"),
    ],
)
def test_bad_input(ctcheck, subjects, words, message):
    done = ctcheck("speed", subjects, *words)
    assert done.returncode == 2 and message in done.stderr
