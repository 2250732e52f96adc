"""Bounds an index that was read from a variable which the binary only ever sets to small constants."""

from ctcheck.taint.context import Context
from ctcheck.taint.domains.linear import Number, atoms_in
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import shifted_right

_SIZES = (1, 2, 4, 8)


def bound_levels(context: Context, state: State, address: Number) -> bool:
    """Says whether the state has learnt anything. An atom for a word of data is what that holds on entry."""
    constraints, has_learnt = state.constraints.copy(), False
    for atom in (each for each in atoms_in(address) if each.kind == "global" and not each.form.pointer):
        for shift in range(0, context.layout.word, 4):
            symbol = context.image.symbol_at(atom.args[0] + shift)
            if symbol and symbol.address == atom.args[0] + shift and symbol.size in _SIZES:
                fits = shift + symbol.size <= context.layout.word
                most = context.pointers().largest_at(symbol.address, symbol.size) if fits else None
                level = constraints.truncated(shifted_right(atom.form, 8 * shift, constraints), 8 * symbol.size)
                if most is not None and constraints.range(level)[1] > most:
                    if not constraints.narrow(level, (0, most)):
                        return False
                    has_learnt = True
    if has_learnt:
        state.constraints = constraints
    return has_learnt
