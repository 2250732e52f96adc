"""Which functions of a linked file take an address in a way that could lead to some variable."""

from ctcheck.taint.points_to.cross_references import WIDEST_ACCESS
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.registers import overwritten
from ctcheck.taint.points_to.summary import summary_of

FOR_THE_LOADER = ("constructors", "handlers")


def may_reach(functions: Functions, word: int, variable: range) -> set[int]:
    if functions.image.fixed_addresses:  # any constant may be an address
        return functions.all_beside(word)
    near = range(variable.start - WIDEST_ACCESS, variable.stop)
    uses = _uses(functions, word).items()
    return functions.around({site for site, found in uses if found is None or any(each in near for each in found)})


def taken(functions: Functions, subject: int, within: range) -> set[int]:
    """The addresses in a range that the code around `subject` may take, or that its data holds for that code."""
    holders = functions.references.holders(within, subject)
    found = {each.content for each in holders if functions.image.role_at(each.address) not in FOR_THE_LOADER}
    if not functions.references.is_linked(subject):
        users = functions.users(within, subject)
    elif functions.image.fixed_addresses:
        users = functions.all_beside(subject)
    else:
        uses = _uses(functions, subject)
        found.update(address for plain in uses.values() for address in plain or ())
        users = functions.around({site for site, plain in uses.items() if plain is None})
    found.update(term.address for user in users for term in summary_of(functions, user).handed_on())
    return {address for address in found if address in within}


def _uses(functions: Functions, word: int) -> dict[int, list[int] | None]:
    if (group := functions.image.group_of(word)) not in functions.takers:
        code = [section for section in functions.references.code_beside(word) if section.group == group]
        sites = (site for section in code if section.role != "stubs" for site in functions.references.takers(section))
        functions.takers[group] = {site: _plain_uses(functions, site) for site in sites}
    return functions.takers[group]


def _plain_uses(functions: Functions, site: int) -> list[int] | None:
    """The addresses that come of one instruction, if the code up to the next call only reads there and passes them on.

    That is all that most code does, and it is far quicker to see than a summary is to make.
    """
    held: dict[str, int] = {}
    found: list[int] = []
    for number, instruction in enumerate(functions.code.run_from(site)):
        meaning, ops, _ = functions.lifted(instruction)
        if meaning.flow == "unsupported":
            return None
        for kind, width, out, args, _ in ops:
            used = [held[arg] for arg in args if isinstance(arg, str) and arg in held]
            held.pop(out, None)
            if kind == "address" and not number:
                held[out] = int(args[0])
            elif used and kind in ("copy", "add") and width == 8 * functions.arch.word_bytes:
                if isinstance(distance := args[1] if kind == "add" else 0, str) or isinstance(args[0], int):
                    return None
                held[out] = (used[0] + distance) % (1 << width)
            elif used and kind != "load":
                return None
            found += used
        if not number and not held:
            return None
        held = {name: address for name, address in held.items() if name in functions.arch.registers}
        if meaning.flow == "call" and isinstance(meaning.target, int) and not functions.fragment(meaning.target):
            gone = overwritten(functions, functions.behind(meaning.target)) - {*functions.arch.convention.callee_saved}
            return found + list(held.values()) if gone.issuperset(held) else None
        if not held:
            return found
    return None
