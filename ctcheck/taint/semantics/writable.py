"""Follows a pointer that was read from writable data."""

from ctcheck.code.addresses import LOWEST_ADDRESS
from ctcheck.taint import tuning
from ctcheck.taint.context import OUTSIDE_CODE, Context
from ctcheck.taint.domains.linear import Atom, Linear, Number, add, split_base, subtract
from ctcheck.taint.domains.state import State
from ctcheck.taint.notes import Note
from ctcheck.taint.semantics.leftovers import may_fault


def followed(context: Context, state: State, address: Number, is_called: bool = False) -> list[Number]:
    """The address, with a pointer from writable data replaced by each that the binary can put there."""
    root = _writable_root(state, address, context.layout.highest)
    if root is None:
        return [address]
    where, program = root.args[0], context.program
    context.budget.spent += tuning.POINTER_WORK
    stored, name = context.pointers().stored_at(where), program.variable_name(where)
    offset = subtract(address, root.form)
    keeps_zero = _is_zero_valid(context, offset, is_called)
    targets = program.pinned([target for target in stored.targets if target or keeps_zero])
    if not stored.complete:
        context.budget.limit -= tuning.SEARCH_WORK * (where not in context.log.pointers)
        context.log.hints.is_blocked = True
        cure = _cure(context, where, stored.unnamed) + _from_start(context, where)
        context.doubt(f"cannot bound what the writable pointer {name} holds{cure}")
    elif not program.pins.isdisjoint(targets):
        pass
    elif (stored.exported or stored.given) and not targets and is_called:
        reason = f"this calls the hook {name}, which only outside code sets"
        state.unmodelled, state.is_hooked = Note(reason, context.address), True
        context.assume(f"What outside code puts in the hook {name} touches no secret.")
        return [context.layout.address(OUTSIDE_CODE)]
    elif (stored.given and not is_called) or (stored.exported and not targets):
        context.doubt(f"the writable pointer {name} holds what a caller has given. Set it in an earlier call")
    if 0 in stored.targets:
        may_fault(context, state)
    if context.settings.trust_pointers:
        context.assume(f"The pointer {name} is set only by code that plainly names it, as you have said.")
    if stored.exported or stored.given:
        context.assume(f"No outside code changes the hook {name}, or passes its address on.")
        context.trusted_hooks[where] = stored.targets
    if len(targets) > 1:
        context.log.implementations.update(dict.fromkeys(filter(context.image.symbol_at, targets)))
        context.log.hints.choices.setdefault((where, tuple(targets)), set()).add(context.whereabouts)
        targets = [target for hook, target in context.plan.choices if hook == where] or targets
    context.log.pointers[where] = program.pinned(list(stored.targets))
    return [add(context.layout.address(target), offset) if target else offset for target in targets]


def _is_zero_valid(context: Context, offset: Number, is_called: bool) -> bool:
    """With fixed addresses, the word may be an index, and the offset its table. Or there may be memory at 0."""
    constant = (offset if isinstance(offset, int) else offset.constant) % (1 << 8 * context.layout.word)
    if is_called or not context.image.fixed_addresses:
        return context.image.is_code(0) and not context.arch.code_mark
    return LOWEST_ADDRESS <= constant < context.layout.highest or bool(context.image.section_within(0, LOWEST_ADDRESS))


def _cure(context: Context, where: int, is_unnamed: bool) -> str:
    is_own = context.program.functions.references.is_linked(where) and context.image.system_library(where) != "c"
    if context.settings.trust_pointers or context.settings.from_start or not is_own:
        return ""
    return f". Check {'a build with symbols' if is_unnamed else 'the objects or the archive'}, or give --trust-pointers"


def _from_start(context: Context, where: int) -> str:
    may_cure = not context.settings.from_start and context.image.can_start and not context.image.system_library(where)
    return ". If these calls can be the first in a process, give --from-start" * may_cure


def _writable_root(state: State, address: Number, highest: int) -> Atom | None:
    """The word of writable data that the address is counted from. One that starts as null does not look like one."""
    root = split_base(address)[0]
    if root is None and isinstance(address, Linear):
        ranges = {term: state.constraints.range(add(0, term[0].form, term[1])) for term in address.terms}
        wide = [term for term, (low, high) in ranges.items() if high - low >= highest or high >= highest]
        root = wide[0][0] if len(wide) == 1 and wide[0][1] == 1 else None
    return root if root and root.kind == "global" else None
