"""Each dependency is put to its real use, at the lowest version that pyproject.toml allows."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.binary.building import llvm
from tests.binary.systems import APPLE, MICROSOFT, built, library, linked
from tests.measure.fixtures import LEAKY, subjects  # noqa: F401
from tests.remote.cloud import cloud, cloud_server  # noqa: F401

ROOT = Path(__file__).parents[1]
LOWEST = Path(sys.prefix, "lowest")


def run(*words, env=os.environ):
    """Python sees nothing but ctcheck and those versions, so this also finds a dependency that is not declared."""
    assert LOWEST.is_dir(), "scripts/setup-lowest installs them"
    command = [sys.executable, "-S", "-c", "from ctcheck.cli.main import main; main()", *map(str, words)]
    options = {"env": env | {"PYTHONPATH": f"{ROOT}{os.pathsep}{LOWEST}"}, "cwd": LOWEST}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not done.stderr, done.stderr
    return done.stdout


def test_every_dependency_has_a_lowest_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = (*project["dependencies"], *project["optional-dependencies"]["ec2"])
    assert [each for each in needed if not re.match(r"[\w.-]+>=", each)] == []


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "riscv64-linux-gnu", APPLE[0], MICROSOFT[0]])
def test_the_readers_and_the_emulator(tmp_path, target):
    source = 'namespace n { int at(const char *t, int i) { return t[i & 15]; } } extern "C" int f(char *t, int i) {'
    unit = built(tmp_path / "a.cc", source + " return n::at(t, i); }", target, "-g", "-O0")
    if is_elf := "linux" in target:
        llvm("ld.lld", "-ef", unit, "--compress-debug-sections=zstd", "-o", binary := tmp_path / "program")
    else:
        binary = linked(library(tmp_path, "a", target), target, unit)
    [result] = json.loads(run("verify", binary, "f(public t[16], secret i)", "--format", "json"))["results"]
    [finding] = result["findings"]
    assert finding["witness"]["runner"] == "unicorn"
    if is_elf:
        assert finding["location"]["function"].startswith("n::at") and finding["location"]["line"] == 1


def test_a_proof_that_takes_cuts_and_lattices():
    assert run("prove", "--kernels", "-k", "ct25519_x25519_adx").startswith("proved")


def test_statistics_and_charts(subjects):  # noqa: F811
    assert run("dudect", subjects, LEAKY, "--measurements", 20_000, "--format", "html").count("<svg") == 2
    assert "<svg" in run("uarch", "estimate", subjects, "clean(secret k[16])", "--format", "html")


def test_ec2(cloud):  # noqa: F811
    cloud.leave_behind(instances=1)
    assert run("ec2", "clean", "--all", env=cloud.env).count("removed") == 2
    assert cloud.is_empty()
