"""Words that hold an address as a distance, from themselves or from the start of their table.

Any code that is handed such a word's address can add the two, and no relocation need be left to show it.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator

from ctcheck.binary.image import Section
from ctcheck.taint.points_to.functions import Functions

_ENTRY = 4  # bytes. A wider entry starts with the same number
_LONGEST_TABLE = 1 << 14


def lead_to_variable(functions: Functions, variable: range, word: int) -> bool:
    """Whether one in another section leads there from itself. Within a section, any small number would."""
    own, found = functions.image.section_at(word), _leading_to(functions, variable, word)
    return any(section is not own and not end % functions.arch.word_bytes for section, end, _ in found)


def lead_to_function(functions: Functions, function: int) -> bool:
    """Whether one does so from itself, or in a table of functions, such as a relative table of virtual ones."""
    pointer = function + functions.arch.code_mark
    for section, end, place in _leading_to(functions, range(pointer, pointer + _LONGEST_TABLE), function):
        start = place - (end - pointer)
        if start == place:
            return True
        if not section.executable and not start % _ENTRY and start >= section.start:
            earlier = _entries(section, start, place)
            if all(not entry or _may_be_function(functions, start + entry) for entry in earlier):
                return True
    return False


def _may_be_function(functions: Functions, pointer: int) -> bool:
    if functions.is_measured(pointer):
        return pointer - functions.extent(pointer).start <= functions.arch.code_mark
    return functions.image.is_code(pointer) or bool(functions.image.import_at(pointer))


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
            if not functions.is_measured(place):  # or else that function's summary has what it does with it
                yield section, end, place


def _find_ends(section: Section) -> list[tuple[int, int]]:
    """Where each word leads if it is counted from itself, with its place, in order."""
    first, last = section.start + -section.start % _ENTRY, section.start + len(section.stored)
    entries = zip(range(first, last, _ENTRY), _entries(section, first, last), strict=False)
    return sorted((place + entry, place) for place, entry in entries if entry)


def _entries(section: Section, start: int, end: int) -> tuple[int, ...]:
    content = section.read(start, end - start)
    return struct.unpack_from(f"<{len(content) // _ENTRY}i", content)
