"""Ordinary code that a guess in the engine would prove, beside repaired twins. The answers are model-labelled.

`idioms/` has the converse: clean code that a weaker engine would not prove, beside leaky twins.

// expect VERDICT[:KIND][/VERDICT...] | CONTRACT | with COMPILER FLAGS [| flags OPTIONS]
// release FUNCTION WHEN [ARGUMENT [END]]
"""

import functools
import re
from pathlib import Path

import pytest

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.taint.semantics.resolution import IN_BOUNDS
from ctcheck.taint.verify import verify
from ctcheck.target import RandomSource, Release, Settings, Target

CASES = Path(__file__).with_name("false_proofs")
LINE = re.compile(r"^// expect (\S+) \| (.+?) \| with ([^|\n]+?)(?: \| flags (--\S+(?: \S+)?))?$", re.M)


def cases():
    for path in sorted([*CASES.iterdir(), *CASES.with_name("idioms").iterdir()]):
        found = LINE.findall(path.read_text())
        assert len(found) == path.read_text().count("// expect") > 0, path
        for case in found:
            yield pytest.param(path, *case, id=" ".join([path.name, *case[1:]]))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def binary(path, command):
        output, (compiler, *flags) = tmp_path_factory.mktemp("case") / "case", command.split()
        if compiler == "go":
            toolchain.run("env", f"GOARCH={flags[0]}", "go", "build", "-o", output, path)
        elif compiler == "rustc":
            toolchain.run(compiler, *flags, "--edition=2021", "--crate-type=cdylib", path, "-o", output)
        else:
            words = [toolchain.llvm_tool("clang")] if compiler.startswith("clang") else [compiler]
            kind = () if {"-shared", "-no-pie"} & set(flags) else ("-c",)
            toolchain.run(
                *words,
                "-g",
                *["-ffreestanding"] * ("<vector>" not in path.read_text()),
                path,
                *flags,
                *kind,
                "-o",
                output,
            )
        return output

    return binary


def release(function, at, *numbers):
    places = dict(zip(("argument", "end"), map(int, numbers), strict=False))
    return Release(function=function, at=at, reason="it is published", **places)


@pytest.mark.parametrize(("path", "answers", "contract", "command", "flag"), list(cases()))
def test_verdict(built, path, answers, contract, command, flag):
    releases = tuple(release(*line.split()) for line in re.findall(r"^// release (.*)", path.read_text(), re.M))
    option, _, given = flag.partition(" ")
    sources = (RandomSource(given),) if option == "--random-source" else ()
    budget = float(given) if option == "--budget" else 1
    settings = Settings(random_sources=sources, releases=releases, budget=budget, from_start=option == "--from-start")
    try:
        result = verify(Target((built(path, command),), parse(contract), settings=settings))
        given = {result.verdict, *(f"{result.verdict}:{finding.kind}" for finding in result.findings)}
    except InputError:
        given = {"refused"}
    assert given & set(answers.split("/")), given


def test_a_verdict_does_not_depend_on_what_was_checked_before(built):
    contracts = [parse("count_use(secret k[32])"), parse("test_slot(secret k[32], public id)")]
    outcomes = []
    for spacing, order in (("", contracts), (" ", contracts[::-1])):  # another command is another file
        binary = built(CASES / "rebased-index-order.c", f"x86_64-linux-gnu-gcc -O2 -ffunction-sections{spacing}")
        results = {contract.function: verify(Target((binary,), contract)) for contract in order}
        outcomes.append({name: (each.verdict, each.coverage) for name, each in results.items()})
    assert outcomes[0] == outcomes[1]


def test_a_place_that_is_reset_on_equality_has_bounds(built):
    binary = built(CASES.with_name("idioms") / "counts.c", "x86_64-linux-gnu-gcc -O2")
    result = verify(Target((binary,), parse("samples(out c[1024], public stream[136], secret k[32])")))
    assert result.verdict == "proved"
    assert IN_BOUNDS not in result.assumptions
