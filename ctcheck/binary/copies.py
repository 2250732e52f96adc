"""Every form in which a compiler may have left a function: as declared, cloned, or inlined."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ctcheck.binary import files
from ctcheck.binary.demangle import last_word, spellings
from ctcheck.binary.image import Image
from ctcheck.binary.lookup import matches
from ctcheck.binary.prototypes import debug_place
from ctcheck.binary.symbols import STB_LOCAL, STT_FUNC
from ctcheck.binary.unit import Unit

# What GCC and LLVM add to the name of a clone. The first kind is only renamed, and the second may take other arguments.
_RENAMED = r"\.(?:llvm|lto_priv|__uniq|localalias)(?:\.\d+)?|\.\d+"
_REWRITTEN = r"\.(?:constprop|isra|part|specialized|argprom|argelim)(?:\.\d+)?"
_SUFFIXES = re.compile(f"(?:{_RENAMED}|{_REWRITTEN})+$")


class Copy(NamedTuple):
    """A compiler may drop arguments from a local function and keep its name. From a clone it usually has.

    A local function counts as a clone unless debug information says otherwise. `twins` are other functions that have
    been folded into it.
    """

    address: int
    is_local: bool = False
    is_clone: bool = False
    twins: tuple[str, ...] = ()


def copies(image: Image, name: str) -> list[Copy]:
    """Wherever a call that the source makes to `name` can arrive."""
    found = {address: Copy(address) for address in image.addresses_of(name)}
    for stored in (name, *_clone_names(image, name)):
        for each in matches(image.linker, stored):
            is_local, is_clone = each.entry.binding == STB_LOCAL, bool(re.search(_REWRITTEN, stored))
            if is_local and not is_clone and not image.is_go:
                unit, place = debug_place(image, each.address) or (None, 0)
                is_clone = not (unit and unit.subprograms and unit.subprograms.has_declared_arguments(name, place))
            twins = twins_of(image, stored, each.address)
            found[each.address] = Copy(each.address, is_local, is_clone and (stored != name or is_local), twins)
    return list(found.values())


def twins_of(image: Image, stored: str, address: int) -> tuple[str, ...]:
    """The other functions that start where one does."""
    return tuple(other for other in _names_at(image, address) if _declared(other) != _declared(stored))


def _declared(stored: str) -> str:
    """Without its version, and without what a compiler adds to the name of a copy. MSVC's C++ names start with `?`."""
    return _SUFFIXES.sub("", stored if stored.startswith("?") else stored.partition("@")[0])


def _names_at(image: Image, address: int) -> list[str]:
    """Of the functions that start there."""
    placed = image.linker.space.at(address)
    nearest = placed.unit.symbols_before(placed.section, address) if placed and placed.unit else ()
    here = itertools.takewhile(lambda each: each.address == address, nearest)
    return [files.text(each.name) for each in here if each.entry.type == STT_FUNC]


def _clone_names(image: Image, name: str) -> Iterator[str]:
    for binary in image.linker.inputs:
        for stored in map(files.text, binary.names_holding(last_word(name).encode())):
            original = _SUFFIXES.sub("", stored)
            if original != stored and name in (original, *spellings(original)):
                yield stored


def is_named(image: Image, name: str) -> bool:
    """Whether the binaries define the function, call it, or record that they have inlined it."""
    linker, stored = image.linker, name.encode(errors="surrogateescape")
    if image.defines(name) or any(_clone_names(image, name)) or linker.outside_definition(stored, with_c_library=False):
        return True
    tables = [*(unit.symbols for unit in _units(image)), *(unit.dynamic_symbols for unit in linker.linked)]
    return any(table.mentions(stored) for table in tables) or is_described(image, name)


def is_described(image: Image, name: str) -> bool:
    """Whether debug information knows the function, and so would show where it is inlined."""
    return any(unit.subprograms and unit.subprograms.knows(name) for unit in _units(image))


def _units(image: Image) -> list[Unit]:
    linker = image.linker
    return [*linker.objects, *linker.linked, *(each for archive in linker.archives for each in archive.objects())]


def argument_register(image: Image, name: str, address: int, index: int) -> int | None:
    """DWARF's number for the register in which a clone takes one of the declared arguments."""
    debug = debug_place(image, address)
    return debug[0].subprograms.argument_register(name, debug[1], index) if debug and debug[0].subprograms else None
