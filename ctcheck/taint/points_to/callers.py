"""Who runs a function: its callers, or the loader."""

from ctcheck.binary.sections import Patch
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.takers import may_reach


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
    if function not in functions.callers:
        functions.callers[function] = _find_callers(functions, function)
    return functions.callers[function]


def _find_callers(functions: Functions, function: int) -> tuple[set[int], bool]:
    references, pointers = functions.references, _pointers_to(functions, function)
    sites = references.users(pointers, function)
    stubs = [
        start for site in sites if functions.image.role_at(site) == "stubs" for start in references.stub_starts(site)
    ]
    pool = (each.start for each in references.pool_words(function) if _content(each) in pointers)
    users = functions.around(sites) | functions.readers(pool)
    roles = {functions.image.role_at(each.address) for each in references.holders(pointers, function)}
    is_held = bool(roles - {"addresses", "constructors", "handlers"})
    is_hidden = not functions.is_trusting and references.may_be_hidden(function)
    through_pointer = is_held or is_hidden or any(_takes(functions, user, pointers) for user in users)
    if not through_pointer:
        users |= _far_users(functions, function)
        through_pointer = any(_takes(functions, user, pointers) for user in users)
    return users | functions.around(references.branches(function, stubs)), through_pointer


def _content(patch: Patch) -> int:
    return int.from_bytes(patch.content or b"", "little")


def _takes(functions: Functions, user: int, pointers: range) -> bool:
    """Whether it does anything with one of those addresses but call it as it is."""
    summary = summary_of(functions, user)
    terms = summary.handed_on().union(call.callee for call in summary.calls if not call.callee.exact)
    return any(term.kind == "address" and term.offset in pointers for term in terms)


def _far_users(functions: Functions, function: int) -> set[int]:
    """Those in a linked file that work its address out from another, as the large code model does."""
    is_read = not (functions.is_trusting or functions.image.is_go or functions.is_too_large(function))
    if not (is_read and functions.references.is_linked(function)):
        return set()
    pointers = _pointers_to(functions, function)
    return {
        user
        for user in may_reach(functions, function, pointers)
        if _takes(functions, user, pointers)
        or any(call.callee.address == function for call in summary_of(functions, user).calls)
    }
