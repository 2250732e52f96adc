"""Words that hold an address as a distance, from themselves or from the start of their table.

Any code that is handed such a word's address can add the two, and no relocation need be left to show it.
"""

import itertools
import struct
from bisect import bisect_left
from collections.abc import Iterator

from ctcheck.binary.image import Section
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.takers import taken
from ctcheck.taint.points_to.variables import named_variable

_ENTRY = 4  # bytes. A wider entry starts with the same number
_LONGEST_TABLE = 1 << 14
_FARTHEST = 1 << 28  # between the places that one table leads to. Most text and code reads as more
_SHORT_ENTRIES, _SCALES = "bBhH", (1, 2, 4)  # as `struct` names them, and what they may be multiplied by
_SHORT_REACH = (max(_SCALES) << 16) + _LONGEST_TABLE


def lead_to_variable(functions: Functions, variable: range, word: int) -> bool:
    """One that lies in the variable is of no account, since its own address is followed already."""
    size = functions.arch.word_bytes
    words = range(variable.start + -variable.start % size, variable.stop, size)
    tables = _tables(functions, words, word)
    return any(table.stop <= variable.start or table.start >= variable.stop - 1 for table in tables)


def lead_to_function(functions: Functions, function: int) -> bool:
    pointer = function + functions.arch.code_mark
    return (
        any(_tables(functions, range(pointer, pointer + 1), function))
        or not _short_ends(functions, function).isdisjoint((function, pointer))
        or functions.references.is_held_in_part(function, most_bytes=_ENTRY - 1)
    )


def _short_ends(functions: Functions, function: int) -> set[int]:
    """Where tables of 8 or 16 bits may lead. Most bytes would pass for one, so it starts at an address that is taken.

    In an object, a distance from another section has a relocation.
    """
    section = functions.image.section_at(function)
    if section is None or functions.image.is_go or functions.is_too_large(function):
        return set()
    if section not in functions.short_ends:
        reach = _SHORT_REACH * functions.references.is_linked(function)
        starts = taken(functions, function, range(max(section.start - reach, 1), section.end + reach))
        tables = (start for start in starts if not _is_in_instruction(functions, start))
        points = _entry_points(functions, function)
        functions.short_ends[section] = {end for start in tables for end in _short_table(functions, start, points)}
    return functions.short_ends[section]


def _entry_points(functions: Functions, function: int) -> set[int]:
    """Where each function beside it starts, and all the code that is in no function of known size."""
    marked = 1 + functions.arch.code_mark
    extents = map(functions.extent, functions.all_beside(function))
    return set().union(*(each[:marked] if functions.is_measured(each.start) else each for each in extents))


def _short_table(functions: Functions, start: int, entry_points: set[int]) -> Iterator[int]:
    """In each way of reading it, for as long as its entries lead to those or to nothing."""
    section = functions.image.section_at(start)
    content = section.read(start, min(_LONGEST_TABLE, section.end - start)).rstrip(b"\0") if section else b""
    for kind, scale, is_from_itself in itertools.product(_SHORT_ENTRIES, _SCALES, (False, True)):
        size = struct.calcsize(kind)
        entries = struct.iter_unpack(f"<{kind}", content + bytes(len(content) % size))
        for number, (entry,) in enumerate(entries):
            if not entry:
                continue
            end = start + number * size * is_from_itself + entry * scale
            if end not in entry_points:
                break
            yield end


def _tables(functions: Functions, targets: range, subject: int) -> Iterator[range]:
    """The bytes that may be a table whose last entry leads from its start to a target. It may be the only entry."""
    for section, end, place in _leading_to(functions, range(targets.start, targets.stop + _LONGEST_TABLE), subject):
        holder = named_variable(functions, place, _ENTRY)
        lowest = max(holder.start if holder else section.start, place - (end - targets.start), place - _LONGEST_TABLE)
        entries = list[int]()
        for start in range(place, lowest - 1, -_ENTRY):
            entries += _entries(section, start, min(start + _ENTRY, place))
            if entries and abs(entries[-1]) > _FARTHEST + abs(end - place):
                break
            if start + end - place in targets and all(_may_be_entry(functions, start, each) for each in entries):
                yield range(start, place + _ENTRY)


def _may_be_entry(functions: Functions, start: int, entry: int) -> bool:
    """It may lead to a function or to data, or be the upper half of a wider one. A switch's lead to labels."""
    if entry in (0, -1):
        return True
    if functions.is_measured(pointer := start + entry):
        return pointer - functions.extent(pointer).start <= functions.arch.code_mark
    return bool(functions.image.section_at(pointer) or functions.image.import_at(pointer))


def _leading_to(functions: Functions, targets: range, subject: int) -> Iterator[tuple[Section, int, int]]:
    """Each that does so from itself, as its section, where it leads and its place."""
    if functions.image.is_go or functions.is_too_large(subject):
        return
    code = (each for each in functions.references.code_beside(subject) if each.role != "stubs")
    for section in (*functions.references.data_beside(subject), *code):
        if section not in functions.ends:
            functions.ends[section] = _find_ends(section)
        ends = functions.ends[section]
        for end, place in ends[bisect_left(ends, (targets.start,)) : bisect_left(ends, (targets.stop,))]:
            if not _is_in_instruction(functions, place):  # or else a summary has what is done with it
                yield section, end, place


def _is_in_instruction(functions: Functions, place: int) -> bool:
    """Assembly may keep a table inside a function, where no path leads."""
    if not functions.is_measured(place):
        return False
    extent = functions.extent(place)
    if place == extent.start:
        return True
    if extent not in functions.reached:
        blocks = functions.code.graph(extent.start, {}).blocks.values()
        functions.reached[extent] = [range(each.start, each.end) for each in blocks]
    return any(place in block for block in functions.reached[extent])


def _find_ends(section: Section) -> list[tuple[int, int]]:
    """Where each word leads if it is counted from itself, with its place, in order."""
    first, last = section.start + -section.start % _ENTRY, section.start + len(section.stored)
    entries = zip(range(first, last, _ENTRY), _entries(section, first, last), strict=False)
    return sorted((place + entry, place) for place, entry in entries if entry)


def _entries(section: Section, start: int, end: int) -> tuple[int, ...]:
    content = section.read(start, end - start)
    return struct.unpack_from(f"<{len(content) // _ENTRY}i", content)
