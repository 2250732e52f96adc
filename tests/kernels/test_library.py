"""`ctcheck kernels`, and the library as its users get it."""

import json
import os
import re
import subprocess

import pytest
from click.testing import CliRunner
from elftools.elf.elffile import ELFFile

from ctcheck import toolchain
from ctcheck.cli import memcheck
from ctcheck.kernels.catalog import ARCHITECTURES, INTERFACE, VARIANTS, variants_of
from ctcheck.kernels.library import SHARED, built
from ctcheck.kernels.targets import host_variants, kernel_targets

PROGRAM = """
#include <ct25519.h>
#include <stdio.h>
int main(void) {
    uint8_t nine[32] = {9}, shared[32];
    int nonzero = ct25519_x25519(shared, nine, nine);
    printf("%d %02x%02x\\n", nonzero, shared[0], shared[31]);
}
"""


def dynamic_symbols(path):
    with path.open("rb") as file:
        symbols = [symbol for symbol in ELFFile(file).get_section_by_name(".dynsym").iter_symbols() if symbol.name]
    undefined = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    return {symbol.name for symbol in symbols} - undefined, undefined


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("linking", [(), ("-static",), ("-xc++",)], ids=["shared", "static", "c++"])
def test_program_builds_through_pkg_config_and_runs(ctcheck, tmp_path, arch, linking):
    assert ctcheck("kernels", "build", "--arch", arch, "--out", "first/place", cwd=tmp_path).returncode == 0
    folder = (tmp_path / "first/place").rename(tmp_path / "moved")
    environment = os.environ | {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder)}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "ct25519"], env=environment, text=True)
    (tmp_path / "main.c").write_text(PROGRAM)
    compiler = [toolchain.llvm_tool("clang"), f"--target={arch}-linux-gnu", "-Wall", "-Wextra", "-Werror", *linking]
    toolchain.run(*compiler, "main.c", *flags.split(), "-Wl,--fatal-warnings", "-o", "main", cwd=tmp_path)
    printed = subprocess.check_output([*toolchain.emulator(arch), tmp_path / "main"], env=environment, text=True)
    assert printed == "1 4279\n"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_library_exports_its_interface_and_needs_nothing(arch):
    exported, undefined = dynamic_symbols(built(arch) / SHARED)
    public = {f"ct25519_{kernel.operation}" for kernel in INTERFACE}
    assert exported == public | {variant.symbol(k.operation) for variant in variants_of(arch) for k in INTERFACE}
    assert undefined <= {"getauxval"}


@pytest.mark.parametrize(("arch", "limit"), [("x86_64", 192_000), ("aarch64", 128_000)])
def test_tables_stay_small(arch, limit):
    with (built(arch) / SHARED).open("rb") as file:
        sections = [section for section in ELFFile(file).iter_sections() if "data" in section.name]
    assert 64_000 < sum(section["sh_size"] for section in sections) < limit


@pytest.mark.parametrize(("arch", "variant"), [("x86_64", "ifma8"), ("aarch64", "hybrid")])
def test_one_variant_with_its_assembly(ctcheck, tmp_path, arch, variant):
    done = ctcheck("kernels", "build", "--out", tmp_path, "--arch", arch, "--variant", variant, "--assembly")
    assert sorted(done.stdout.splitlines()) == sorted(map(str, tmp_path.iterdir()))
    exported, _ = dynamic_symbols(tmp_path / SHARED)
    assert exported == {f"ct25519_{k.operation}{suffix}" for k in INTERFACE for suffix in ("", f"_{variant}")}
    assert re.search(r"// t\d+ = mul\(t\d+, t\d+\)", (tmp_path / f"group_{variant}.s").read_text())


def test_list(ctcheck):
    listed = json.loads(ctcheck("kernels", "list", "--format", "json").stdout)
    assert [(v["arch"], v["name"], v["runs_here"]) for v in listed["variants"]] == [
        (v.arch, v.name, v in host_variants()) for v in VARIANTS
    ]
    text, header = ctcheck("kernels", "list").stdout, (built("x86_64") / "ct25519.h").read_text()
    assert all(function["contract"] in text and function["contract"] in header for function in listed["functions"])
    assert all(variant.summary in text for variant in VARIANTS)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["--arch", "aarch64", "--variant", "adx"],
            "aarch64 has no variant adx. It has karatsuba, schoolbook, hybrid, neon.",
        ),
        (["--arch", "x86_64", "--variant", "avx"], "Did you mean avx2"),
        (["--arch", "riscv64"], "riscv64"),
        (["--out", "file"], "is a file"),
        (["--out", "file/below"], "cannot make the folder file/below"),
    ],
)
def test_bad_input(ctcheck, tmp_path, words, message):
    (tmp_path / "file").touch()
    done = ctcheck("kernels", "build", "--out", "out", *words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_missing_llvm_names_the_command_that_installs_it(ctcheck, tmp_path):
    done = ctcheck("kernels", "build", "--out", tmp_path / "out", env=os.environ | {"CTCHECK_LLVM": str(tmp_path)})
    assert done.returncode == 2
    assert "sudo apt-get install clang-19" in done.stderr


def test_every_secret_handling_function_is_a_target_under_the_strict_policy():
    targets = kernel_targets("verify")
    covered = {(target.label, target.contract.function) for target in targets}
    for variant in VARIANTS:
        for kernel in (kernel for kernel in INTERFACE if "verify" not in kernel.operation):
            assert (variant.label, variant.symbol(kernel.operation)) in covered
            assert (f"{variant.arch} dispatch", f"ct25519_{kernel.operation}") in covered
    assert {target.settings.policy for target in targets} == {"dit"}
    assert all(each.settings.wiped and each.settings.speculation for each in targets if "dispatch" in each.label)


def test_kernels_are_constant_time(ctcheck):
    """`make verify` also follows the wrong paths of every public function, which takes a minute."""
    names = {target.contract.function for target in kernel_targets("verify") if "dispatch" not in target.label}
    done = ctcheck("verify", "--kernels", "--format=json", *(f"--only={name}" for name in (*names, "ct25519_x25519")))
    results = json.loads(done.stdout)["results"]
    assert {result["verdict"] for result in results} == {"proved"}
    assert {result["function"] for result in results} > names


def test_memcheck_leaves_out_what_valgrind_cannot_run(monkeypatch):
    """As on a CPU that has AVX-512."""
    given = []
    monkeypatch.setattr("ctcheck.kernels.targets.host_variants", lambda: list(variants_of("x86_64")))
    monkeypatch.setattr("ctcheck.measure.memcheck.memcheck", lambda targets, **_: given.extend(targets) or [])
    CliRunner().invoke(memcheck.command, ["--kernels", "-k", "*x25519_base*", "--format=json"])
    assert [target.label for target in given] == ["x86_64 schoolbook", "x86_64 adx", "x86_64 avx2"]
