"""Where a computed jump, call or return can go."""

from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits
from ctcheck.taint.domains.linear import Linear, fresh, reduced, split_base
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value, number
from ctcheck.taint.semantics.resolution import Resolver
from ctcheck.taint.semantics.writable import followed


def destinations(resolver: Resolver, state: State, target: Value) -> list[int]:
    """Null is left out if a jump there faults. Where the list may not be complete, that is logged."""
    context, layout, constraints = resolver.context, resolver.layout, state.constraints
    value = number(target, 64, constraints)
    if isinstance(value, int):
        return [value]
    if isinstance(value, Linear) and (place := layout.in_image(value)) and isinstance(place.address, int):
        return [place.address]
    if value.secret:
        context.reveal("branch", state)
    found: dict[int, None] = {}
    for option in listed(fresh(value) if isinstance(value, Bits) else value, constraints, tuning.MOST_TARGETS):
        if isinstance(option, Linear) and layout.is_narrow:  # addresses wrap at the word's size
            option = reduced(option, 8 * layout.word)
        for pointer in followed(context, state, option, is_called=True):
            place = layout.in_image(pointer)
            offset = place.address if place else pointer
            for each in (
                [pointer] if split_base(offset)[0] else listed(offset, constraints, tuning.MOST_TARGETS, by_range=True)
            ):
                if isinstance(each, int):
                    found[each % (1 << 8 * layout.word)] = None
                else:
                    context.doubt("cannot tell where this jumps to")
    targets = context.program.pinned([each for each in found if each or context.image.is_code(0)])
    if len(targets) > 1:
        context.log.implementations.update(dict.fromkeys(filter(context.program.starts_function, targets)))
    return targets
