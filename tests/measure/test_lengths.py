from pathlib import Path

import pytest

from ctcheck.contract import parse
from ctcheck.measure.lengths import choose_lengths
from ctcheck.measure.options import Options
from ctcheck.target import Target
from ctcheck.toolchain import host_arch
from tests.measure.fixtures import results_of

SOURCE = Path(__file__).with_name("lengths.c").read_text()
LONG, NEVER = "when_long(secret m[n], public n)", "never(secret m[n], public n)"
MAGIC = "when_magic(secret m[1], public mode[4])"


@pytest.fixture(scope="module")
def builds(compile_source):
    return {arch: compile_source(SOURCE, arch) for arch in ("x86_64", "aarch64")}


def chosen(binary, contract, **public):
    choice = choose_lengths(Target((binary,), parse(contract)), Options(public=public))
    return [dict(case.public) for case in choice.cases], choice.reach


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize(
    ("contract", "leaks", "is_valid"),
    [
        (LONG, lambda n: n >= 128, lambda n: True),
        ("when_exact(secret m[n], public n)", lambda n: n == 1000, lambda n: True),
        ("when_both(secret m[n], public n, public more)", lambda n, more: n > 300 and more == 5, lambda n, more: True),
        ("in_blocks(secret m[n], public n)", lambda n: 608 <= n <= 640, lambda n: n % 16 == 0),
    ],
)
def test_lengths_reach_all_that_verify_does(builds, arch, contract, leaks, is_valid):
    cases, reach = chosen(builds[arch], contract)
    assert set(cases[0].values()) == {64} and len(cases) <= 3
    assert any(leaks(**case) for case in cases) and all(is_valid(**case) for case in cases)
    assert reach.instructions > 10 and not reach.not_run and not reach.caveats


def test_bounds_and_given_values_are_kept(builds):
    assert max(case["n"] for case in chosen(builds["x86_64"], "when_long(secret m[n], public n <= 100)")[0]) <= 100
    cases, reach = chosen(builds["x86_64"], LONG, n=(3, 64))
    assert cases == [{"n": 3}, {"n": 64}]
    assert [(each.location.function, each.has_finding) for each in reach.not_run] == [("when_long", True)]


def test_a_length_for_which_the_call_fails_is_not_chosen(builds):
    assert chosen(builds["x86_64"], "when_refused(secret m[n], public n) -> 0")[0] == [{"n": 64}]


def test_dudect_finds_a_leak_on_a_path_for_long_inputs(ctcheck, builds):
    done = ctcheck("dudect", builds[host_arch()], LONG, NEVER, "--measurements", 6000, "--format", "json")
    leaky, clean = results_of(done)
    assert (done.returncode, leaky["verdict"]) == (1, "leak") and leaky["setup"]["public_values"]["n"] >= 128
    assert clean["verdict"] != "leak" and clean["reach"]["not_run"] == []
    assert len(clean["cases"]) > 1 and 6000 <= clean["measurements"] < 6010


def test_memcheck_finds_it_too_and_says_what_a_given_length_leaves_out(ctcheck, builds):
    [result] = results_of(ctcheck("memcheck", builds[host_arch()], LONG, "--no-verify", "--format", "json"))
    assert result["verdict"] == "leak" and result["setup"]["public_values"]["n"] >= 128
    done = ctcheck("memcheck", builds[host_arch()], LONG, "--no-verify", "--public", "n=64")
    assert done.returncode == 0 and "not run: " in done.stdout and "where verify finds a leak" in done.stdout


def test_memcheck_fails_on_a_leak_that_verify_confirms_unless_it_is_waived(ctcheck, builds, tmp_path):
    done = ctcheck("memcheck", builds[host_arch()], MAGIC)
    assert done.returncode == 1 and "when_magic: no-leak-found, but verify confirms a leak" in done.stdout
    config = tmp_path / "ctcheck.toml"
    config.write_text('[[waiver]]\nfunction = "when_magic"\nkind = "branch"\ncount = 9\nreason = "A test."')
    assert ctcheck("memcheck", builds[host_arch()], MAGIC, "--config", config).returncode == 0
