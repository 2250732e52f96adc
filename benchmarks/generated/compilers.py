"""The ways in which a batch is built."""

import itertools
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import firmware
from benchmarks.generated.batch import Batch
from ctcheck import toolchain
from ctcheck.isa.machines import NAMES
from ctcheck.project.builds import compiler_words
from ctcheck.project.platforms import PLATFORMS

LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os", "-Oz")
_OUTPUTS = {
    "object": ("-c", "-fPIE"),
    "fixed object": ("-c", "-fno-pie"),
    "library": ("-shared", "-fPIC"),
    "executable": ("-fPIE", "-pie", "-rdynamic"),
    "fixed executable": ("-fno-pie", "-no-pie", "-rdynamic"),
}
_OPTIONS = ("-g", "-fstack-protector-strong", "-fno-omit-frame-pointer", "-mavx2", "-ffunction-sections", "-s")
_MIXES = 4  # of options, for each compiler, level and kind of output


@dataclass(frozen=True)
class Compiler:
    """`family` is `gcc` or `clang`. `-mavx2` is dropped for other architectures."""

    family: str
    flags: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join((self.family, *self.flags))


def _compilers() -> list[Compiler]:
    """Each run of twelve, from the start, has both families at every level."""
    rng, compilers = random.Random(0), []
    for _, output, level, family in itertools.product(range(_MIXES), _OUTPUTS.values(), LEVELS, ("gcc", "clang")):
        options = [option for option in _OPTIONS if rng.random() < 0.4 and not (option == "-s" and "-c" in output)]
        compilers.append(Compiler(family, (level, *output, *options)))
    return compilers


COMPILERS = _compilers()


def driver(family: str, architecture: str, suffix: str) -> list[str | Path]:
    """The start of a command that compiles and links such a file."""
    if family == "gcc":
        name = "g++" if suffix == ".cc" else "gcc"
        return [
            toolchain.find(f"{architecture}-linux-gnu-{name}", f"{name}-{architecture.replace('_', '-')}-linux-gnu")
        ]
    return [
        toolchain.llvm_tool("clang"),
        f"--driver-mode={'g++' if suffix == '.cc' else 'gcc'}",
        f"--target={architecture}-linux-gnu",
        f"--ld-path={toolchain.llvm_tool('ld.lld')}",
    ]


def build(batch: Batch, architecture: str, compiler_choice: Compiler, folder: Path) -> Path:
    """The binary, beside its source in a new folder inside `folder`. Images are cached by path, so none is reused."""
    place = Path(tempfile.mkdtemp(prefix=f"{architecture}-", dir=folder))
    source, binary = place / f"batch{batch.suffix}", place / "batch"
    source.write_text(batch.source)
    flags = [flag for flag in compiler_choice.flags if flag != "-mavx2" or architecture == "x86_64"]
    if architecture in NAMES:
        toolchain.run(*driver(compiler_choice.family, architecture, batch.suffix), "-w", *flags, source, "-o", binary)
    else:  # an object needs no C library for the target
        flags = [
            flag for flag in flags if flag not in ("-shared", "-pie", "-no-pie", "-rdynamic", "-s", "-fPIC", "-fPIE")
        ]
        flags += ["-ffreestanding", "-gdwarf"]  # DWARF says which arguments take two words
        family = compiler_choice.family if PLATFORMS[architecture].gcc else "clang"
        compiler = compiler_words(family, architecture)
        toolchain.run(*compiler, "-w", *flags, source, "-o", binary)
        if "-rdynamic" in compiler_choice.flags and architecture.startswith(("cortex", "riscv32")):
            layout = random.Random(batch.source).choice(list(firmware.LAYOUTS))
            return firmware.link([binary, "--unresolved-symbols=ignore-all"], compiler, layout, place / "firmware")
    return binary
