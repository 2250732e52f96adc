"""Releases in inlined copies of their functions."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from ctcheck import toolchain
from ctcheck.audit.audit import audit
from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.target import Release, Settings, Target

SOURCE = Path(__file__).with_name("inlined.c")
SETTINGS = Settings(
    releases=(
        *(Release(name, "entry", "it is sent", 0, 0, 4) for name in ("mark", "moves_on", "overwrites")),
        Release("sample", "entry", "it is a seed", 1, 0, 4),
        Release("derive", "return", "it is a public key", 0, 0, 8),
        Release("report", "entry", "it is shown", 0),
        Release("is_valid", "return", "it is returned"),
    )
)
APART = "-fno-tree-tail-merge -fno-crossjumping"
MERGED = Path(__file__).with_name("merged.c")
ON_ENTRY = ("shows", "indexes", "marks", "scans", "replaces", "loops", "mixes")
MERGED_SETTINGS = Settings(
    releases=(
        *(Release(name, "entry", "it is sent", 0, 0, 4) for name in ON_ENTRY),
        Release("derives", "return", "it is sent", 0, 0, 4),
    )
)


def built(folder, command, source, names, settings):
    compiler, *flags = command.split()
    compiler = toolchain.llvm_tool(compiler) if compiler == "clang" else compiler
    toolchain.run(compiler, "-g", "-fno-stack-protector", *flags, "-c", source, "-o", folder / "a.o")
    contracts = [parse(f"{name}(secret k[8] align 8, public n <= 3)") for name in names]
    return [Target((folder / "a.o",), each, settings=settings) for each in contracts]


@pytest.mark.parametrize(
    "command",
    [
        f"x86_64-linux-gnu-gcc -O2 {APART}",
        f"aarch64-linux-gnu-gcc -O2 -gdwarf-4 {APART}",
        "clang --target=x86_64-linux-gnu -O2",
        "clang --target=arm64-apple-macos13 -O2",
        "clang --target=thumbv7em-none-eabi -O1",
        f"aarch64-linux-gnu-gcc -O3 {APART}",
    ],
)
def test_each_verdict(tmp_path, command):
    targets = built(tmp_path, command, SOURCE, re.findall(r"^void (\w+)", SOURCE.read_text(), re.M), SETTINGS)
    results = verify_all(targets, witnesses=False, jobs=1)
    wrong = [(each.function, each.doubts) for each in results if not each.function.startswith(each.verdict)]
    assert wrong == []
    fresh = [replace(each, settings=replace(SETTINGS, from_start=True)) for each in targets[:2] if "linux" in command]
    assert [each.verdict for each in verify_all(fresh, witnesses=False, jobs=1)] == ["proved", "leak"][: len(fresh)]
    assert "where a result lies" in results[-1].doubts[0].reason
    for target in (each for each in targets if each.contract.function.startswith("proved")):
        report = audit(target, 2, 1000)
        assert (report.violations, report.endings["it returns"]) == ([], 2)


@pytest.mark.parametrize(
    "command",
    [
        "x86_64-linux-gnu-gcc -O2",
        "x86_64-linux-gnu-gcc -Os",
        "x86_64-linux-gnu-gcc -O1 -DRAISED",
        f"x86_64-linux-gnu-gcc -Os {APART}",
        f"x86_64-linux-gnu-gcc -Os {APART} -fcrossjumping",
        "aarch64-linux-gnu-gcc -O2 -gno-record-gcc-switches",
        "clang --target=aarch64-linux-gnu -O2",
        "clang --target=x86_64-linux-gnu -Oz",
    ],
)
def test_no_release_applies_on_a_path_that_makes_none(tmp_path, command):
    pairs = re.findall(r"^EITHER\((\w+)", MERGED.read_text(), re.M)
    names = [f"{name}_{order}" for name in pairs for order in ("first", "second")]
    names += ["early_store", "early_store_of_loop", "late_call", "selected", "folded"]
    results = verify_all(built(tmp_path, command, MERGED, names, MERGED_SETTINGS), witnesses=False, jobs=1)
    assert [each.function for each in results if each.verdict != "leak"] == []


def test_without_gccs_options_a_copy_needs_a_loop_and_the_doubt_names_them(tmp_path):
    names = ["proved_sampled", "proved_sampled_in_frame", "proved_marked"]
    targets = built(tmp_path, "x86_64-linux-gnu-gcc -O2", SOURCE, names, SETTINGS)
    *with_loop, without = verify_all(targets, witnesses=False, jobs=1)
    assert [each.verdict for each in with_loop] == ["proved", "proved"]
    assert APART in without.doubts[0].reason
