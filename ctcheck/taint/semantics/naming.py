"""Which public values get atoms. Bits describe a value as truly as an atom does, so any choice is sound."""

from collections import defaultdict

from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import Atom, Linear
from ctcheck.taint.domains.values import Pack, Value, named


class Names:
    """A step stops giving them once it has given many, of which none came to be an index or a count.

    It then handles data, such as a ciphertext, and arithmetic on atoms is many times as slow as that on bits.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._given = defaultdict[object, list[Atom]](list)
        self._on_data: set[object] = set()

    def is_wanted(self) -> bool:
        """By the step at hand."""
        return (self._context.block, self._context.step) not in self._on_data

    def give(self, value: Value, width: int, constraints: Constraints) -> Value:
        context, result = self._context, named(value, width, constraints)
        form = result.fields[0][2] if isinstance(result, Pack) and result.fields else result
        if result is not value and isinstance(form, Linear) and not context.plan.is_careful:
            given = self._given[step := (context.block, context.step)]
            given.append(form.terms[0][0])
            if len(given) == tuning.NAMES_ON_TRIAL and not any(atom.is_index for atom in given):
                self._on_data.add(step)
        return result
