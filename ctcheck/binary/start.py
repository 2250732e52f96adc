"""What a new process does with the files before it runs `main`."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctcheck.binary.elf.needed import c_library
from ctcheck.binary.image import Image, load
from ctcheck.binary.linked import Linked
from ctcheck.binary.objects import Object
from ctcheck.binary.sections import Section, merged
from ctcheck.binary.unit import Unit
from ctcheck.errors import InputError

_OF_THE_TOOLCHAIN = "_"  # the linker or a compiler's runtime may define a name that starts so


class Start(NamedTuple):
    """The `constructors` in the order in which they run, and the `units` whose variables are as stored before that.

    The `unknown` ranges in those, in order and apart, are set by a runtime, whose own start is not followed.
    """

    constructors: tuple[int, ...]
    units: frozenset[Unit]
    unknown: tuple[range, ...]
    resolvers: tuple[int, ...]  # of IFUNCs

    def with_unknown(self, more: Iterable[range]) -> "Start":
        return self._replace(unknown=tuple(merged(filter(None, [*self.unknown, *more]))))

    def unknown_in(self, image: Image, section: Section, start: int, end: int) -> list[range]:
        """The parts of that range of writable data which do not hold what the file does."""
        placed = image.linker.space.at(section.start)
        if placed is None or placed.unit not in self.units:
            return [range(start, end)]
        first = bisect_right(self.unknown, start, key=lambda each: each.stop)
        overlapping = itertools.takewhile(lambda each: each.start < end, self.unknown[first:])
        return [range(max(each.start, start), min(each.stop, end)) for each in overlapping]


def start_of(image: Image, functions: Iterable[int]) -> Start:
    """Of a program that calls these. The system's libraries are left out, so their data stays unknown."""
    users = [placed.unit for function in functions if (placed := image.linker.space.at(function))]
    objects = image.linker.members_taken_with([unit for unit in users if isinstance(unit, Object)])
    libraries = list(_needed_first(image, image.linker.linked, set()))
    programs = [unit for unit in libraries if unit.is_executable]
    if len(programs) > 1:
        raise InputError(f"{programs[0].name} and {programs[1].name} cannot start in one process. Check each alone.")
    units: list[Unit] = [*(unit for unit in libraries if not unit.is_executable), *programs, *objects]
    _require_known_order([unit for unit in objects if unit not in image.linker.objects])
    # Objects become one file, in which a priority counts before their order.
    groups = [unit.constructors() for unit in units if unit.is_linked]
    groups.append([each for unit in objects for each in unit.constructors()])
    ordered = [each for group in groups for each in sorted(group, key=lambda each: each.priority)]
    ordered.sort(key=lambda each: not each.is_first)
    return Start(
        tuple(each.address for each in ordered),
        frozenset(units),
        tuple(merged(each for unit in units for each in unit.set_by_runtime() if each)),
        tuple(dict.fromkeys(each for unit in units for each in unit.resolvers())),
    )


def _require_known_order(members: list[Object]) -> None:
    """Linkers take an archive's members in different orders."""
    first_with: dict[tuple[int, bool], Object] = {}
    for member in members:
        for constructor in member.constructors():
            if (first := first_with.setdefault(constructor[1:], member)) is not member:
                raise InputError(
                    f"{first.name} and {member.name} both have constructors, whose order depends on the linker. "
                    "For --from-start, check the linked file, or give the objects in their order."
                )


def is_null(image: Image, address: int) -> bool:
    """Whether it is that of a weak symbol which a program of just these files and the C library would not define."""
    imported = image.import_at(address)
    if not (imported and imported.weak) or imported.marks_section or image.definition_of(imported) is not None:
        return False
    if image.linker.objects or image.linker.archives:
        path = c_library(image.arch, image.sysroot)
        if path is None or (system := load((path,), image.sysroot)).arch != image.arch or system.defines(imported.name):
            return False
    return not image.missing_libraries and not imported.name.startswith(_OF_THE_TOOLCHAIN)


def _needed_first(image: Image, units: Iterable[Linked | None], seen: set[Linked]) -> Iterator[Linked]:
    for unit in units:
        if unit and unit not in seen and not image.system_library(unit.sections()[0].start):
            seen.add(unit)
            names = (name for name in reversed(unit.needs) if not unit.is_c_library(name))
            yield from _needed_first(image, [image.linker.library(name, unit) for name in names], seen)
            yield unit
