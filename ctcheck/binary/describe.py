"""What a binary is, needs and offers, apart from its code."""

from pathlib import Path
from typing import Literal, NamedTuple

from ctcheck.binary import files
from ctcheck.binary.elf.needed import is_c_library
from ctcheck.binary.image import Image, load
from ctcheck.binary.linked import Linked
from ctcheck.binary.lookup import matches
from ctcheck.binary.symbols import STB_LOCAL, STV_HIDDEN, STV_INTERNAL
from ctcheck.binary.unit import Unit

__all__ = ["Unit", "is_c_library"]


class Description(NamedTuple):
    kind: Literal["object", "archive", "shared", "executable"]
    arch: str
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
        return Description("object" if image.linker.objects else "archive", image.arch)
    unit = image.linker.linked[0]
    kind: Literal["executable", "shared"] = "executable" if unit.is_executable else "shared"
    return Description(kind, image.arch, next(iter(unit.own_names), None), tuple(unit.needs))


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
    return (
        Linkable(address - placed.section.start, section=placed.section.name, unit=placed.unit)
        if placed
        else Linkable()
    )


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
        files.text(table.name(entry)): unit
        for table, unit in tables
        for entry in table
        if entry.binding != STB_LOCAL and entry.section > 0 and unit.is_function(entry)
        if with_hidden or entry.visibility not in (STV_INTERNAL, STV_HIDDEN)
    }
    return dict(sorted(found.items()))
