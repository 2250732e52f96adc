"""From the name that a user writes to one symbol."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from ctcheck.binary import files
from ctcheck.binary.demangle import demangle, last_word, spellings
from ctcheck.binary.linker import Linker
from ctcheck.binary.symbols import COMMON, STB_LOCAL
from ctcheck.binary.unit import Definition
from ctcheck.errors import InputError, suggestion

_MOST_LISTED = 8
_MOST_COMPARED = 2000


def matches(linker: Linker, name: str) -> list[Definition]:
    """Every distinct definition that a name can mean: as it is stored, as it is demangled, or as `FILE:NAME`."""
    found = _stored_as(linker, name.encode(errors="surrogateescape"))
    found = found or [each for stored in _spelled(linker, name) for each in _stored_as(linker, stored)]
    place, _, rest = name.partition(":")
    if not found and rest and not rest.startswith(":"):
        found = [each for each in matches(linker, rest) if place in _places(each)]
    return list({(each.unit, each.unit.address_of(each.entry)): each for each in reversed(found)}.values())[::-1]


def _stored_as(linker: Linker, name: bytes) -> list[Definition]:
    return [found for binary in linker.inputs for found in binary.definitions(name)] if name else []


def _spelled(linker: Linker, name: str) -> Iterator[bytes]:
    """Demangling is slow, so only the symbols that hold a word of the name are tried."""
    clue = last_word(name).encode()
    for binary in linker.inputs:
        yield from (stored for stored in binary.names_holding(clue) if name in spellings(files.text(stored)))


def _places(found: Definition) -> list[str]:
    """What can stand before the colon: the source file of a local symbol, the archive member, or the binary."""
    unit = found.unit
    source = files.text(unit.symbols.source_file(found.entry)) if found.entry.binding == STB_LOCAL else ""
    member = unit.name.removesuffix(")").rpartition("(")[2]
    return [PurePosixPath(place).name for place in (source, member, unit.path.name) if place]


def only_match(linker: Linker, name: str) -> Definition:
    found = matches(linker, name)
    if not found:
        raise _missing(linker, name)
    exported = [each for each in found if each.entry.binding != STB_LOCAL]
    if len(exported) > 1 and len({each.name for each in exported}) == 1:
        strong = [each for each in exported if each.entry.is_strong]
        if len(strong) == 1 or all(each.entry.section == COMMON for each in exported):
            chosen = strong[0] if strong else max(exported, key=lambda each: each.entry.size)
            found = [each for each in found if each == chosen or each not in exported]
    if len(found) > 1:
        raise _ambiguous(name, found)
    return found[0]


def _ambiguous(name: str, found: list[Definition]) -> InputError:
    lines = [f"\n  {_unique_name(each, found)}" for each in found[:_MOST_LISTED]]
    more = f"\n  and {len(found) - _MOST_LISTED} more" if len(found) > _MOST_LISTED else ""
    return InputError(f"{name} matches {len(found)} symbols. Name one of them so:{''.join(lines)}{more}")


def _unique_name(one: Definition, found: list[Definition]) -> str:
    stored = files.text(one.name)
    rivals = [other for other in found if other != one and other.name == one.name]
    if not rivals:
        return f"{stored}  ({demangle(stored)})"
    for place in _places(one):
        if not any(place in _places(other) for other in rivals):
            return f"{place}:{stored}"
    if one.unit.is_linked:
        return f"{_shown(one):#x}  ({stored} in {one.unit.name})"
    return f"{stored} in {one.unit.name}, once `ar xN` has taken that member out"


def _shown(found: Definition) -> int:
    placed = found.unit.space.at(address := found.unit.address_of(found.entry))
    return found.unit.shown_address(placed.section, address) if placed else found.entry.value


def _missing(linker: Linker, name: str) -> InputError:
    binaries = " or ".join(binary.name for binary in linker.inputs[:_MOST_LISTED])
    if elsewhere := linker.outside_definition(name.encode(errors="surrogateescape")):
        return InputError(f"{name} is defined in {elsewhere.unit.name}, not in {binaries}. Give that file.")
    for archive in linker.archives:
        archive.require_code()
    stored = {each for binary in linker.inputs for each in binary.defined_names()}
    # Comparing is slow, so keep the names that share the most three-letter runs with this one.
    wanted = name.lower().encode(errors="surrogateescape")[:200]
    runs = {wanted[i : i + 3] for i in range(0, max(len(wanted) - 2, 1), max(len(wanted) // 8, 1))}
    likely = sorted(stored, key=lambda each: (-sum(map(each.lower().__contains__, runs)), len(each), each))
    nearest = suggestion(name[:200], {demangle(files.text(each))[:400] for each in likely[:_MOST_COMPARED]})
    if any(unit.is_stripped for unit in linker.linked):
        cure = " It is stripped: name a function that it does not export by address, as 0x1234, or use a full build."
    else:
        cure = "" if nearest else " If the function is static, it may have been inlined: check its caller."
    return InputError(f"there is no symbol {name} in {binaries}.{nearest}{cure}")
