"""Who runs a function: its callers, or the loader."""

from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import summary_of


def _pointers_to(functions: Functions, function: int) -> range:
    return range(function, function + functions.arch.code_mark + 1)


def initialises(functions: Functions, function: int, word: int) -> bool:
    """Whether the loader runs the function, which then writes the word on every path."""
    exits = summary_of(functions, function).exits
    if not exits or not all(word in written for written in exits):
        return False
    if functions.image.section_at(word) not in functions.image.sections_beside(
        function
    ):  # another member may not be linked
        return False
    holders = functions.references.holders(_pointers_to(functions, function), function)
    return any(functions.image.role_at(holder.address) == "constructors" for holder in holders)


def callers_of(functions: Functions, function: int) -> tuple[set[int], bool]:
    """The functions that may call one directly, and whether the binary can also call it through a pointer."""
    sites = functions.references.users(_pointers_to(functions, function), function)
    stubs = [
        start
        for site in sites
        if functions.image.role_at(site) == "stubs"
        for start in functions.references.stub_starts(site)
    ]
    users = functions.around(sites)
    holders = functions.references.holders(_pointers_to(functions, function), function)
    is_held = any(
        functions.image.role_at(each.address) not in ("addresses", "constructors", "handlers") for each in holders
    )
    is_taken = any(
        term.kind == "address" and term.offset in _pointers_to(functions, function)
        for user in users
        for term in summary_of(functions, user).handed_on()
    )
    return users | functions.around(functions.references.branches(function, stubs)), is_held or is_taken
