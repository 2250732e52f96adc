"""The place of each argument, against what compilers do."""

import itertools
import os
import re
from contextlib import suppress
from random import Random

import pytest

from ctcheck import toolchain
from ctcheck.audit.audit import audit
from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.execute.call import execute
from ctcheck.target import Target
from tests.contracts import signatures

COUNT = int(os.environ.get("CTCHECK_SIGNATURES", 10))
NARROW = "u8 u16 u32 u64 f32 f64"
X86, ARM = f"{NARROW} u128 v128", f"{NARROW} u128 v64 v128"
COMPILERS = {
    "x86_64-linux-gnu-gcc -mavx": f"{X86} v256",
    "aarch64-linux-gnu-gcc": ARM,
    "clang --target=x86_64-linux-gnu -mavx": f"{X86} v256",
    "clang --target=x86_64-apple-macos13": X86,
    "clang --target=x86_64-pc-windows-msvc": X86,
    "clang --target=aarch64-linux-gnu": f"{ARM} v256",
    "clang --target=arm64-apple-macos13": ARM,
    "clang --target=aarch64-pc-windows-msvc": ARM,
    "clang --target=riscv64-unknown-elf -march=rv64imac -mabi=lp64": f"{NARROW} u128",
    "clang --target=riscv32-unknown-elf -march=rv32imac": NARROW,
    "clang --target=thumbv7em-none-eabi -mfloat-abi=soft": NARROW,
}
HARD_FLOATS = (
    "clang --target=riscv64-linux-gnu",
    "clang --target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f",
    "clang --target=thumbv7em-none-eabihf -mcpu=cortex-m4",
)


def built(folder, command, functions):
    compiler, *flags = command.split()
    compiler = toolchain.llvm_tool(compiler) if compiler == "clang" else compiler
    flags += ["-O1", "-gdwarf-4", "-w", "-ffreestanding", "-fno-stack-protector", "-c", "-o", folder / "f.o"]
    toolchain.run(compiler, *flags, "-x", "c", "-", stdin=signatures.source(functions))
    return folder / "f.o"


def assert_hashes_agree(binary, functions):
    """The contracts are also compared with DWARF, which must not refuse them."""
    image, wrong, agreed = load((binary,)), [], 0
    for function in functions:
        try:
            run = execute(image, parse(function.contract), {})
        except InputError as error:
            assert "its place is not known" in str(error), function.contract
            continue
        if not run.stopped and run.returned & 0xFFFFFFFF == function.expected:
            agreed += 1
        elif not (function.skips_floats and run.stopped and "cannot be run" in run.stopped.reason):
            wrong.append((run.stopped, function.source))
    assert not wrong, (len(wrong), min(wrong, key=lambda each: len(each[1])))
    assert agreed > len(functions) // 2


@pytest.mark.parametrize("command", [*COMPILERS, *HARD_FLOATS])
def test_random_signatures(tmp_path, command):
    functions = signatures.functions(range(COUNT), COMPILERS.get(command, NARROW), skips_floats=command in HARD_FLOATS)
    assert_hashes_agree(built(tmp_path, command, functions), functions)


@pytest.mark.parametrize(
    ("command", "convention"), [("x86_64-linux-gnu-gcc", "ms_abi"), ("clang --target=x86_64-w64-mingw32", "sysv_abi")]
)
def test_random_signatures_in_the_other_convention(tmp_path, command, convention):
    functions = signatures.functions(range(COUNT), NARROW, attribute=f"__attribute__(({convention}))")
    assert_hashes_agree(built(tmp_path, command, functions), functions)


@pytest.mark.parametrize("command", COMPILERS)
def test_the_audit_of_random_signatures(tmp_path, command):
    """With secrets and unknown numbers in place of about two thirds of the given values."""
    functions, random, numbers = (
        signatures.functions(range(COUNT // 3), COMPILERS[command]),
        Random(0),
        itertools.count(),
    )
    binary, returns = built(tmp_path, command, functions), 0

    def unknown(match):
        declared = match["bytes"] or f"y{next(numbers)}: {match['type']}"
        return random.choice((match[0], f"secret {declared}", f"public {declared}"))

    for function in functions:
        text = re.sub(r"public (?P<bytes>[^=]+) = hex:\w+|\b\d+: (?P<type>u\d+)", unknown, function.contract)
        with suppress(InputError):
            report = audit(Target((binary,), parse(text.partition("->")[0])), 2, 20_000)
            assert report.violations == [], text
            returns += report.endings["it returns"]
    assert returns
