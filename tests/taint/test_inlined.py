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


@pytest.mark.parametrize(
    "command",
    [
        "x86_64-linux-gnu-gcc -O2",
        "aarch64-linux-gnu-gcc -O2 -gdwarf-4",
        "clang --target=x86_64-linux-gnu -O2",
        "clang --target=arm64-apple-macos13 -O2",
        "clang --target=thumbv7em-none-eabi -O1",
        "aarch64-linux-gnu-gcc -O3",
    ],
)
def test_each_verdict(tmp_path, command):
    compiler, *flags = command.split()
    compiler = toolchain.llvm_tool(compiler) if compiler == "clang" else compiler
    toolchain.run(compiler, "-g", "-fno-stack-protector", *flags, "-c", SOURCE, "-o", tmp_path / "a.o")
    names = re.findall(r"^void (\w+)", SOURCE.read_text(), re.M)
    contracts = [parse(f"{name}(secret k[8] align 8, public n <= 3)") for name in names]
    targets = [Target((tmp_path / "a.o",), each, settings=SETTINGS) for each in contracts]
    results = verify_all(targets, witnesses=False, jobs=1)
    wrong = [(each.function, each.doubts) for each in results if not each.function.startswith(each.verdict)]
    assert wrong == []
    fresh = [replace(each, settings=replace(SETTINGS, from_start=True)) for each in targets[:2] if "linux" in command]
    assert [each.verdict for each in verify_all(fresh, witnesses=False, jobs=1)] == ["proved", "leak"][: len(fresh)]
    assert "where a result lies" in results[-1].doubts[0].reason
    for target in (each for each in targets if each.contract.function.startswith("proved")):
        report = audit(target, 2, 1000)
        assert (report.violations, report.endings["it returns"]) == ([], 2)
