"""Links the user's binaries, as they are, into a program that makes a contract's calls."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctcheck import toolchain
from ctcheck.binary import describe
from ctcheck.binary.describe import Unit
from ctcheck.binary.image import Image, load
from ctcheck.errors import InputError
from ctcheck.measure import libraries, source
from ctcheck.measure.inputs import InputClass, Layout
from ctcheck.measure.source import Reference
from ctcheck.storage import cached
from ctcheck.target import Target

Mode = Literal["timing", "memcheck", "loops"]
PROGRAM, LIBRARIES = "harness", "lib"

_CXX_LIBRARY, _CXX_PREFIXES = "libstdc++.so.6", ("_Z", "__cxa_", "__gxx_")
_CROSS_PACKAGES = {
    "x86_64": "gcc-x86-64-linux-gnu libc6-dev-amd64-cross",
    "aarch64": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
}
_NATIVE = Path(__file__).with_name("native")
_SOURCES: dict[Mode, tuple[str, ...]] = {
    "timing": ("children.c", "frames.c", "inputs.c", "supervisor.c", "worker.c"),
    "memcheck": ("children.c", "frames.c", "inputs.c", "memcheck.c"),
    "loops": ("frames.c", "loops.c"),
}
_FLAGS: dict[Mode, tuple[str, ...]] = {
    "timing": ("-O2",),
    "memcheck": ("-O1", "-DMEMCHECK", "-idirafter/usr/include"),
    "loops": ("-O2",),
}


@dataclass(frozen=True)
class Setup:
    """What was measured, and where."""

    contract: str
    label: str
    binary: str
    sha256: str
    architecture: str
    seed: int
    public_values: dict[str, int]
    machine: str


@dataclass(frozen=True, eq=False)
class Program:
    """What a machine runs. `folder` holds it, and links to the shared libraries that it needs."""

    arch: str
    folder: Path

    @property
    def program(self) -> Path:
        return self.folder / PROGRAM

    @property
    def library_path(self) -> str:
        """LD_LIBRARY_PATH for a run on this machine."""
        return os.pathsep.join(filter(None, (str(self.folder / LIBRARIES), os.environ.get("LD_LIBRARY_PATH"))))


@dataclass(frozen=True, eq=False)
class Harness(Program):
    """The program that makes one contract's calls. No binary defines `undefined`."""

    target: Target
    layout: Layout
    classes: Sequence[InputClass]
    sha256: str
    undefined: tuple[str, ...]

    @property
    def binary(self) -> str:
        return " ".join(map(str, self.target.binaries))

    def setup(self, machine: str) -> Setup:
        target, layout = self.target, self.layout
        return Setup(
            target.contract.text,
            target.label,
            self.binary,
            self.sha256,
            self.arch,
            layout.seed,
            layout.public_values,
            machine,
        )


def build(target: Target, layout: Layout, classes: Sequence[InputClass], folder: Path, mode: Mode) -> Harness:
    image = load(target.binaries, target.sysroot)
    describe.require_linux(image)
    (folder / LIBRARIES).mkdir(parents=True)
    for name, path in libraries.own_libraries(image).items():
        (folder / LIBRARIES / name).symlink_to(path.resolve())
    aliases: dict[Unit, list[str]] = {}
    marked = target.settings.secret_globals if mode == "memcheck" else ()
    references = {name: _reference(image, name, aliases) for name in (*source.symbol_names(target.contract), *marked)}
    sizes = {name: image.lookup(name).size for name in marked}
    (folder / source.DATA_FILE).write_bytes(source.data(layout, classes))
    (folder / "contract.c").write_text(source.generate(target.contract, layout, classes, references, sizes, image))
    given = describe.inputs(image)
    inputs = [
        *(_aliased(unit, added, folder / f"unit-{index}.o") for index, (unit, added) in enumerate(aliases.items())),
        *(str(unit.path.absolute()) for unit in given.objects if unit not in aliases),
        *(str(archive.absolute()) for archive in given.archives),
        *(f"-l:{libraries.soname(library)}" for library in given.libraries),
    ]
    undefined = link("contract.c", inputs, image.arch, mode, folder)
    if any(name.startswith(_CXX_PREFIXES) for name in undefined) and libraries.system_library(image.arch, _CXX_LIBRARY):
        undefined = link("contract.c", [*inputs, f"-l:{_CXX_LIBRARY}"], image.arch, mode, folder)
    return Harness(image.arch, folder, target, layout, classes, image.sha256, tuple(undefined))


def _reference(image: Image, name: str, aliases: dict[Unit, list[str]]) -> Reference:
    """Reaches whatever `verify` can name. A static symbol gets a global alias, which is added to `aliases`."""
    found = describe.linkable(image, name)
    if found.library:
        return Reference(libraries.soname(found.library), found.offset, is_library=True)
    if found.name:
        return Reference("__real_main" if found.name == "main" else found.name)  # see --wrap below
    if found.unit is None:
        raise InputError(f"the harness cannot reach {name}. Name a symbol that the binary exports.")
    alias = f"ctcheck_alias_{sum(map(len, aliases.values()))}"
    aliases.setdefault(found.unit, []).append(f"{alias}={found.section}:{found.offset},global")
    return Reference(alias)


def _aliased(unit: Unit, definitions: Sequence[str], copy: Path) -> str:
    copy.write_bytes(unit.file.content)
    toolchain.run(toolchain.llvm_tool("llvm-objcopy"), *(f"--add-symbol={each}" for each in definitions), copy)
    return str(copy)


def _compiler(arch: str, mode: Mode) -> list[str]:
    return [str(toolchain.llvm_tool("clang")), f"--target={arch}-linux-gnu", "-fno-pie", f"-I{_NATIVE}", *_FLAGS[mode]]


def _runtime(arch: str, mode: Mode) -> list[Path]:
    """The objects that do not depend on the contract."""
    command = [*_compiler(arch, mode), "-c", *(str(_NATIVE / name) for name in _SOURCES[mode])]

    def fill(entry: Path) -> None:
        if not all(libraries.system_library(arch, name) for name in ("crt1.o", "crtbegin.o")):
            packages = "gcc libc6-dev" if arch == toolchain.host_arch() else _CROSS_PACKAGES[arch]
            raise InputError(
                f"a harness for {arch} needs its C library. Install it with: sudo apt-get install {packages}"
            )
        toolchain.run(*command, cwd=entry)

    key = [*(word.encode() for word in command), *(path.read_bytes() for path in sorted(_NATIVE.iterdir()))]
    return sorted(cached("harness", key, fill).glob("*.o"))


def link(generated: str, inputs: Sequence[str], arch: str, mode: Mode, folder: Path) -> list[str]:
    """Returns the symbols that nothing defines. Only a call that gets to one of them fails."""
    linker = (
        "--wrap=main",
        "--no-demangle",
        "--strip-debug",  # source lines are read from the binaries themselves, and old valgrinds choke on DWARF 5
        "--warn-unresolved-symbols",
        "--allow-shlib-undefined",
        "--error-limit=0",
    )
    command = [
        *_compiler(arch, mode),
        f"--ld-path={toolchain.llvm_tool('ld.lld')}",
        "-no-pie",  # takes objects of either kind
        f"-Wl,{','.join(linker)}",
        f"-L{LIBRARIES}",
        f"-o{PROGRAM}",
        generated,
        *map(str, _runtime(arch, mode)),
        *(word for each in inputs for word in ("-Xlinker", each)),  # whatever a file is called, it is no source
        "-Wl,--as-needed",
        "-lm",
    ]
    done = toolchain.attempt(*command, cwd=folder)
    if done.returncode:
        raise InputError(f"cannot link the harness with the binary:\n{done.stderr[-2000:].strip()}")
    return re.findall(r"warning: undefined (?:hidden |protected )?symbol: (.+)", done.stderr)
