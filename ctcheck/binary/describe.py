"""What a binary is, needs and offers, apart from its code."""

from pathlib import Path
from typing import Literal, NamedTuple

from ctcheck.binary import files, universal
from ctcheck.binary.demangle import VERBATIM
from ctcheck.binary.image import Image, load
from ctcheck.binary.linked import Linked
from ctcheck.binary.lookup import matches
from ctcheck.binary.symbols import STB_LOCAL, STV_HIDDEN, STV_INTERNAL
from ctcheck.binary.unit import Unit
from ctcheck.errors import InputError

__all__ = ["Unit"]
_MEASURED = ("x86_64", "aarch64")


class Description(NamedTuple):
    kind: Literal["object", "archive", "shared", "executable"]
    arch: str
    format: files.Format
    soname: str | None = None
    needs: tuple[str, ...] = ()  # the names of the libraries


class Linkable(NamedTuple):
    """How a linker reaches a symbol: at `offset` in a `library`, by a `name`, or at `offset` in a `section`."""

    offset: int = 0
    library: Path | None = None
    name: str = ""
    section: str = ""
    unit: Unit | None = None


class Inputs(NamedTuple):
    objects: list[Unit]
    archives: list[Path]
    libraries: dict[Path, int]  # the base of each


def describe(path: Path) -> Description:
    image = load((path,))
    if not image.linker.linked:
        return Description("object" if image.linker.objects else "archive", image.arch, image.format)
    unit = image.linker.linked[0]
    kind: Literal["executable", "shared"] = "executable" if unit.is_executable else "shared"
    return Description(kind, image.arch, image.format, next(iter(unit.own_names), None), tuple(unit.needs))


def each_slice(binaries: tuple[Path, ...]) -> list[tuple[str, tuple[Path, ...]]]:
    """What to link for each architecture that universal files all have, with its name, which is empty for others."""
    listed = {path: found for path in binaries if (found := universal.slice_names(path))}
    if all(len(found) < 2 for found in listed.values()):
        return [("", binaries)]
    names = [name for name in next(iter(listed.values())) if all(name in found for found in listed.values())]
    if single := next((path for path in binaries if path not in listed), None):
        names = [name for name in names if universal.ARCHITECTURES.get(name) == load((single,)).arch]
    if not names:
        raise InputError(f"{' and '.join(map(str, binaries))} have no architecture in common. Check each by itself.")
    return [(name, tuple(Path(f"{path}@{name}") if path in listed else path for path in binaries)) for name in names]


def require_linux(image: Image) -> None:
    """A harness is a Linux program, for one of the architectures that it can measure."""
    if image.format != "ELF" or image.arch not in _MEASURED:
        raise InputError(
            f"{image.linker.inputs[0].name} is {image.format} for {image.arch}, and only Linux code for "
            "x86-64 or AArch64 can be run and measured. `ctcheck verify` checks it as it is."
        )


def inputs(image: Image) -> Inputs:
    linker = image.linker
    return Inputs(
        [*linker.objects], [each.path for each in linker.archives], {each.path: each.base for each in linker.linked}
    )


def linkable(image: Image, name: str) -> Linkable:
    address = image.lookup(name).address
    placed = image.linker.space.at(address)
    if placed and isinstance(placed.unit, Linked):
        return Linkable(address - placed.unit.base, placed.unit.path)
    for found in matches(image.linker, name):
        if found.address == address and found.entry.binding != STB_LOCAL:
            return Linkable(name=files.text(found.name).partition("@")[0])
    if placed is None:
        return Linkable()
    return Linkable(address - placed.section.start, section=placed.section.name, unit=placed.unit)


def is_c_library(name: str) -> bool:
    """On Linux."""
    from ctcheck.binary.elf import needed

    return needed.is_c_library(name)


def needed_libraries(path: Path, sysroot: Path | None = None) -> dict[str, Path]:
    """Those that are found, directly needed or not, by the name that is asked for. The C library is left out."""
    linker = load((path,), sysroot).linker
    reached = list(linker.scope(with_c_library=False))
    return {name: library.path for name, library in linker.libraries.items() if library and library in reached}


def exported_functions(path: Path, with_hidden: bool) -> dict[str, Unit]:
    """The functions that other files can call, each with its file."""
    linker = load((path,)).linker
    for archive in linker.archives:
        archive.require_code()
    objects: list[Unit] = [*linker.objects, *(member for archive in linker.archives for member in archive.objects())]
    tables = [(unit.symbols, unit) for unit in objects]
    tables += [(unit.symbols if unit.is_executable else unit.dynamic_symbols, unit) for unit in linker.linked]
    found = {
        files.text(table.name(entry)).removeprefix(VERBATIM): unit
        for table, unit in tables
        for entry in table
        if entry.binding != STB_LOCAL and entry.section > 0 and unit.is_function(entry)
        if with_hidden or entry.visibility not in (STV_INTERNAL, STV_HIDDEN)
    }
    return dict(sorted(found.items()))
