"""Compiles the same sources in many ways."""

import itertools
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ctcheck import toolchain
from ctcheck.contract.model import Contract
from ctcheck.errors import InputError
from ctcheck.outputs import require_not_output
from ctcheck.project.globs import expand
from ctcheck.project.platforms import PLATFORMS
from ctcheck.target import Settings


class Build(NamedTuple):
    arch: str
    compiler: str
    flags: str

    @property
    def label(self) -> str:
        return " ".join(self).strip()


@dataclass(frozen=True)
class Matrix:
    """Compilers run in `folder`. Each item of `flags` is one choice, and may hold several words."""

    folder: Path
    sources: tuple[str, ...]
    contracts: tuple[Contract, ...]
    compilers: tuple[str, ...] = ("gcc", "clang")
    targets: tuple[str, ...] = ("x86_64", "aarch64")
    flags: tuple[str, ...] = ("-O0", "-O1", "-O2", "-O3", "-Os")
    common_flags: str = ""
    settings: Settings = field(default_factory=Settings)

    @property
    def builds(self) -> list[Build]:
        """GCC is left out for a target that has none, unless it is the only compiler."""
        builds = dict.fromkeys(itertools.starmap(Build, itertools.product(self.targets, self.compilers, self.flags)))
        has_others = not all(map(_is_gcc, self.compilers))
        return [each for each in builds if PLATFORMS[each.arch].gcc or not (has_others and _is_gcc(each.compiler))]

    def commands(self, build: Build, into: Path) -> dict[Path, list[str]]:
        """Each object file, and the command that makes it."""
        compiler, flags = compiler_words(build.compiler, build.arch), _words(f"{self.common_flags} {build.flags}")
        commands = {}
        for number, source in enumerate(expand(self.folder, self.sources)):
            if not source.is_file():
                raise InputError(f"{source}: no such file. Give the C, C++ or assembly files to compile.")
            require_not_output(source)
            output = into / f"{source.stem}.o"
            output = into / f"{source.stem}-{number}.o" if output in commands else output
            commands[output] = [*compiler, "-g", *flags, str(source.absolute()), "-o", str(output)]
        return commands


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot split {text.strip()!r} into words: {error}.") from None


def _is_gcc(compiler: str) -> bool:
    return bool(re.match(r"(gcc|g\+\+)(-[\d.]+)?( |$)", compiler.strip()))


def compiler_words(compiler: str, target: str) -> list[str]:
    """clang and rustc take their target as a flag, and GCC is another program for each. Others are run as given."""
    name, *rest = _words(compiler) or [""]
    platform = PLATFORMS[target]
    if name in ("clang", "clang++") and not shutil.which(name):
        name = str(toolchain.llvm_tool(name))
    if "clang" in Path(name).name:
        return [name, *platform.clang.split(), *rest, "-c"]
    if Path(name).name == "rustc":
        return [name, *rest, f"--target={platform.rustc}", "--crate-type=lib", "--emit=obj"]
    if _is_gcc(name):
        if not platform.gcc:
            raise InputError(f"there is no {name} for {target}. Use clang.")
        if target == toolchain.host_arch() and sys.platform == "linux":
            return [str(toolchain.find(name, name)), *rest, "-c"]
        prefix, *options = platform.gcc.split()
        return [str(toolchain.find(f"{prefix}-{name}", f"{name}-{platform.package}")), *options, *rest, "-c"]
    return [name, *rest, "-c"]
