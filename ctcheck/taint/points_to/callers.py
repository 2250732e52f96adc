"""Who runs a function: its callers, or the loader."""

from ctcheck.binary.sections import Patch
from ctcheck.platform.library import FUNCTIONS, name_at
from ctcheck.taint.points_to import distances
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.registers import may_read, outside_may_read
from ctcheck.taint.points_to.summary import summary_of
from ctcheck.taint.points_to.takers import FOR_THE_LOADER, may_reach
from ctcheck.taint.points_to.terms import ANY_ADDRESS, Call


def _pointers_to(functions: Functions, function: int) -> range:
    return range(function, function + functions.arch.code_mark + 1)


def _entries(functions: Functions, function: int) -> range:
    """Where nothing says where it ends, its summary also stands for the functions that follow it."""
    if functions.is_measured(function) or functions.is_trusting:
        return _pointers_to(functions, function)
    return range(function, functions.extent(function).stop)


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


def may_pass_by_pointer(functions: Functions, caller: int, number: int) -> bool:
    """Whether any function that can be called through a pointer reads a register that holds no usual argument."""
    if functions.is_trusting or functions.image.is_go or functions.is_too_large(caller):
        return False  # the register is then of no account, or else all is lost
    register = functions.registers[number]
    if (key := (functions.image.group_of(caller), register)) not in functions.read_by_pointer:
        clean = set[int]()
        readers = (each for each in sorted(functions.all_beside(caller)) if may_read(functions, each, register, clean))
        functions.read_by_pointer[key] = any(callers_of(functions, each)[1] for each in readers)
    return functions.read_by_pointer[key]


def may_use(functions: Functions, caller: int, call: Call, number: int) -> bool:
    """Whether the callee may do more with one of `call.arguments` than leave it where it is."""
    pending, seen = [(caller, call.callee.address, number)], set[tuple[int, int]]()
    for function, callee, place in pending:  # which grows
        if place < len(functions.arguments):
            return True
        if not callee:
            if place == len(functions.registers) or may_pass_by_pointer(functions, function, place):
                return True
        elif not functions.has_code(callee):
            if outside_may_read(functions, FUNCTIONS.get(name_at(functions.image, callee)), place):
                return True
        elif (callee, place) not in seen:
            seen.add((callee, place))
            summary, given = summary_of(functions, callee), functions.argument(place)
            if any(term.root == given for term in summary.used()):
                return True
            for each in summary.calls:
                places = (at for at, word in enumerate(each.arguments) if any(term.root == given for term in word))
                pending += ((callee, each.callee.address, at) for at in places)
    return False


def _find_callers(functions: Functions, function: int) -> tuple[set[int], bool]:
    references, pointers = functions.references, _entries(functions, function)
    sites = references.users(pointers, function)
    stubs = [
        start for site in sites if functions.image.role_at(site) == "stubs" for start in references.stub_starts(site)
    ]
    pool = (each.start for each in references.pool_words(function) if _content(each) in pointers)
    users = functions.around(sites) | functions.readers(pool)
    roles = {functions.image.role_at(each.address) for each in references.holders(pointers, function)}
    is_held = bool(roles - {"addresses", *FOR_THE_LOADER})
    is_hidden = not functions.is_trusting and (
        references.may_be_hidden(function)
        or references.is_held_unaligned(pointers, function)
        or distances.lead_to_function(functions, function)
    )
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
    may_call_any = not functions.is_trusting and any(call.callee == ANY_ADDRESS for call in summary.calls)
    return may_call_any or any(term.kind == "address" and term.offset in pointers for term in terms)


def _far_users(functions: Functions, function: int) -> set[int]:
    """Those that work its address out from another, as the large code model and tables of distances do."""
    if functions.is_trusting or functions.image.is_go or functions.is_too_large(function):
        return set()
    pointers = _entries(functions, function)
    if functions.references.is_linked(function):
        users = may_reach(functions, function, pointers)
    else:
        users = functions.all_beside(function) if functions.references.is_held_in_part(function) else set()
    return {
        user
        for user in users
        if _takes(functions, user, pointers)
        or any(call.callee.address == function for call in summary_of(functions, user).calls)
    }
