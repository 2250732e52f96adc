"""Picks among the user's own variants. On x86-64, the fastest leaks, and the next needs AVX-512."""

import json

import pytest

from tests.browser import opened

SOURCE = """
typedef unsigned long word;
#define EACH_BYTE(step) word x = 1; _Pragma("clang loop unroll(disable)") for (word i = 0; i < n; i++) step; return x
word slow(const volatile char *m, word n) { EACH_BYTE(x = x * x * x * x * x + m[i]); }
word quick(const volatile char *m, word n) { EACH_BYTE(x = x * x * x + m[i]); }
word _leaky(const volatile char *m, word n) { return n ? m[m[0] && n > 1] : 0; }
word wide(const volatile char *m, word n) { __asm__ volatile("vpternlogq $1, %ymm0, %ymm0, %ymm0"); return 0; }
word key;
word keyed(const volatile char *m, word n) { return n > 1 ? m[key & 1] : 0; }
"""
ZEN3 = {"name": "Lab", "vendor": "AuthenticAMD", "family": 25, "model": 1, "emulated": False}


@pytest.fixture(scope="module")
def binary(compile_source):
    return compile_source(SOURCE, flags=("-O1", "-c"))


def contracts(*names):
    return [f"{name}(secret m[n], public n)" for name in names]


def picks_of(done):
    assert done.stdout, done.stderr
    return {(pick["cpu"], pick["operation"]): pick for pick in json.loads(done.stdout)["picks"]}


def test_the_winner_is_proved_and_runs_on_the_cpu(ctcheck, binary):
    rivals = contracts("slow", "quick", "_leaky", "wide")
    done = ctcheck(
        "uarch", "pick", binary, *rivals, "--cpu", "c6a", "--cpu", "zen4", "--cpu", "c7g", "--format", "json"
    )
    zen3, zen4 = picks_of(done).values()
    assert (done.returncode, zen3["operation"], zen3["variant"], zen4["variant"]) == (
        1,
        "rivals, n = 64",
        "quick",
        "wide",
    )
    assert zen3["cycles"]["_leaky"] < zen3["cycles"]["quick"] and zen3["runner_up"] == "slow"
    assert zen3["excluded"] == {
        "_leaky": "verify does not prove _leaky: leak",
        "wide": "the CPU lacks avx512f, avx512vl",
    }


def test_groups_and_settings_come_from_the_project(ctcheck, binary, tmp_path):
    def check(group, names, more=""):
        return (
            f'[[check]]\nrivals = "{group}"\nbinary = "{binary}"\nfunctions = {json.dumps(contracts(*names))}\n{more}\n'
        )

    text = (
        check("mac", ["slow", "wide"])
        + check("mac", ["quick"])
        + check("kdf", ["slow", "keyed"], 'secret_globals = "key"')
    )
    (tmp_path / "ctcheck.toml").write_text(text)
    words = ("uarch", "pick", "--cpu", "zen3", "--format", "json")
    found = picks_of(ctcheck(*words, cwd=tmp_path))
    assert {key[1]: pick["variant"] for key, pick in found.items()} == {"mac, n = 64": "quick", "kdf, n = 64": "slow"}
    done = ctcheck(*words, "-k", "mac", "--public", "n=1000,2000", cwd=tmp_path)
    short, long = (pick["cycles"]["quick"] for pick in picks_of(done).values())
    assert done.returncode == 0 and long == pytest.approx(2 * short, rel=0.1)


def test_rivals_must_get_the_same_length(ctcheck, binary):
    done = ctcheck("uarch", "pick", binary, *contracts("slow"), "quick(secret m[len], public len)", "--public", "n=9")
    assert done.returncode == 2 and "would get different values for n" in done.stderr


def test_the_report_shows_first_where_a_measurement_overrules_the_model(ctcheck, binary, tmp_path):
    rivals, measured = contracts("slow", "quick"), tmp_path / "speed.json"
    [estimate] = json.loads(
        ctcheck("uarch", "estimate", binary, rivals[0], "--public", "n=64", "--cpu", "zen3", "--format", "json").stdout
    )["results"]

    def write(sha256):
        setups = ({"sha256": sha256, "contract": each, "public_values": {"n": 64}, "machine": "lab"} for each in rivals)
        results = [
            {"function": name, "verdict": "measured", "cycles": cycles, "setup": setup, "processor": ZEN3}
            for name, cycles, setup in zip(("slow", "quick"), (100, 150), setups, strict=True)
        ]
        measured.write_text(json.dumps({"check": "speed", "results": results}))

    words = (
        "uarch",
        "report",
        binary,
        *rivals,
        "--cpu",
        "zen3",
        "--cpu",
        "zen5",
        "--no-measure",
        "--measured",
        measured,
    )
    write("of another build")
    assert "no measurement of these builds" in ctcheck(*words).stderr
    write(estimate["sha256"])
    done = ctcheck(*words, "-o", tmp_path / "report.html", "--summary", tmp_path / "summary.md")
    assert done.returncode == 0, done.stderr
    with opened(tmp_path / "report.html") as page:
        first = page.locator("table").first
        assert first.locator("td b").all_inner_texts() == ["slow", "quick"]
        assert "the model picks quick, which measures +50.0%" in first.inner_text()
        assert "LLVM treats it as znver4" in first.inner_text()
    assert "the model picks quick" in (tmp_path / "summary.md").read_text().split("###")[0]
