"""How far the variable that holds a word can extend."""

from ctcheck.binary.image import Section
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.terms import Term


def named_variable(functions: Functions, word: int, size: int) -> range | None:
    """One symbol may lie inside another."""
    symbol, section = functions.image.symbol_at(word), functions.image.section_at(word)
    if not (section and symbol and symbol.address + symbol.size >= word + size):
        return None
    around = [range(symbol.address, symbol.address + symbol.size)]
    around += (each for each in functions.references.variables_in(section) if word in each)
    return range(min(each.start for each in around), max(each.stop for each in around))


def unnamed_variable(functions: Functions, section: Section, word: int) -> range:
    """All that lies between the variables which are known."""
    known = [*functions.references.variables_in(section), _library_handle(functions, section)]
    start = max((each.stop for each in known if each.stop <= word), default=section.start)
    return range(start, min((each.start for each in known if each.start > word), default=section.end))


def _library_handle(functions: Functions, section: Section) -> range:
    """The C runtime starts a library's data with a word that points to itself, and gives that to `__cxa_finalize`."""
    start, size = section.start, functions.arch.word_bytes
    if int.from_bytes(section.read(start, size), "little") == start:
        for function in functions.accessors(start, with_loads=True) | functions.users(range(start, start + 1), start):
            for callee, (first, *_) in summary_of(functions, function).calls:
                is_passed = all(isinstance(term.detail, Term) and term.detail.address == start for term in first)
                if is_passed and functions.name_of(callee.address) == "__cxa_finalize":
                    return range(start, start + size)
    return range(start, start)
