"""The range of a form by many constraints together, and case by case where paths have met. It is slow.

Each atom stands for the one integer in its range that it equals modulo 2**64. A form is then an integer sum, and a
constraint is an inequality about that sum wherever the ranges leave only one way for it to have wrapped.
"""

import functools

from ctcheck.taint import tuning
from ctcheck.taint.domains.constraints import COMPARISONS, Constraints
from ctcheck.taint.domains.elimination import Row, Sum, extremes
from ctcheck.taint.domains.intervals import HALF, MODULUS, Interval, join_interval, meet, normal, scaled, snapped
from ctcheck.taint.domains.linear import Atom, Linear, Number, atoms_in

_GOAL = -1  # the other variables are the serials of atoms, and below this, the quotients that `low` atoms leave


def tight_range(value: Number, constraints: Constraints, splits: int = 0) -> Interval:
    """As `Constraints.range`, and no better unless the budget `may_solve`. It may undo that many joins."""
    found = constraints.range(value)
    if isinstance(value, int) or found[0] == found[1] or not constraints.budget.may_solve:
        return found
    if len(value.terms) == 1 and not any(atom.keys or atom.args or atom.gate for atom, _ in value.terms):
        return found
    if (value, splits) not in constraints.solved:
        solved = meet(found, _System(value, constraints).range()) or found
        solved = meet(solved, _by_cases(value, constraints, splits) or solved) or solved
        count, residue = value.alignment
        constraints.solved[value, splits] = normal(*snapped(solved, 1 << count, residue) or solved)
    return constraints.solved[value, splits]


def assuming_by_cases(constraints: Constraints, truth: Linear, holds: bool) -> Constraints | None:
    """As `Constraints.assuming`, and no better unless the budget `may_solve`.

    What is compared may have come from a join, or from a conditional move. A call has taken one side of that or the
    other, so a side that contradicts the branch is left out.
    """
    found, atoms = constraints.assuming(truth, holds), atoms_in(truth) if constraints.budget.may_solve else ()
    operands = (arg for atom in atoms if atom.kind in COMPARISONS for arg in atom.args if isinstance(arg, Linear))
    moves = (atom.form for operand in operands for atom, _ in operand.terms if atom.kind in COMPARISONS)
    for chooser in [each for each in dict.fromkeys(moves) if constraints.constant(each) is None][:1] if found else ():
        sides = (constraints.assuming(chooser, second) for second in (False, True))
        found = _narrowest(found, [side and side.assuming(truth, holds) for side in sides])
    for chooser in list(dict.fromkeys(atom.gate[0] for atom in atoms if atom.gate))[: tuning.MOST_SPLITS]:
        if found and found.constant(chooser) is None:
            found = _narrowest(found, [found.on_side(chooser, second) for second in (False, True)])
    return found


def _narrowest(whole: Constraints | None, sides: list[Constraints | None]) -> Constraints | None:
    return whole if all(sides) else sides[0] or sides[1]


def _by_cases(value: Linear, constraints: Constraints, splits: int) -> Interval | None:
    """A call has come by one side of a join or by the other."""
    choosers = (atom.gate[0] for atom in atoms_in(value) if atom.gate and constraints.constant(atom.gate[0]) is None)
    chooser = next(choosers, None)
    if chooser is None or not splits:
        return None
    sides = filter(None, (constraints.on_side(chooser, second) for second in (False, True)))
    ranges = [tight_range(side.resolved(value), side, splits - 1) for side in sides]
    return functools.reduce(join_interval, ranges) if ranges else None


class _System:
    """The inequalities nearest to a form."""

    def __init__(self, goal: Linear, constraints: Constraints) -> None:
        self._goal, self._constraints = goal, constraints
        self._rows: list[Row] = []
        self._ranges: dict[Atom, Interval] = {}
        self._pending: list[Atom] = []

    def range(self) -> Interval:
        goal, constraints = self._goal, self._constraints
        self._bound(self._sum(goal) | {_GOAL: -1}, (-goal.constant, -goal.constant))
        forms = [form for form in reversed(constraints.known) if isinstance(form, Linear) and len(form.terms) > 1]
        used: set[Linear] = set()
        for number, atom in enumerate(self._pending):  # which grows
            if number >= tuning.MOST_UNKNOWNS:
                break
            self._define(atom, _GOAL - 1 - number)
            for function in atom.functions.values():
                if function.kind == "low" and function.form in constraints.known:
                    self._sum(function.form)
            for form in forms:
                if form not in used and any(own is atom for own, _ in form.terms):
                    used.add(form)
                    self._constrain(form)
        low, high = extremes(self._rows, _GOAL, constraints.budget)
        return constraints.range(goal) if low is None or high is None or low > high else normal(low, high)

    def _sum(self, form: Linear) -> Sum:
        """Without the constant."""
        for atom, _ in form.terms:
            if atom not in self._ranges:
                self._ranges[atom] = self._constraints.range(atom.form)
                self._bound({atom.serial: 1}, self._ranges[atom])
                self._pending.append(atom)
        return {atom.serial: factor for atom, factor in form.terms}

    def _extent(self, form: Linear) -> Interval:
        parts = [scaled(self._constraints.range(atom.form), factor) for atom, factor in form.terms]
        return sum(low for low, _ in parts) + form.constant, sum(high for _, high in parts) + form.constant

    def _bound(self, factors: Sum, interval: Interval) -> None:
        self._rows += [(factors, interval[1]), ({each: -factor for each, factor in factors.items()}, -interval[0])]

    def _wrapped(self, form: Linear, interval: Interval) -> int | None:
        """The multiple of 2**64 by which the sum exceeds its value in the interval, if there is only one."""
        low, high = self._extent(form)
        first, last = -((interval[1] - low) // MODULUS), (high - interval[0]) // MODULUS
        return first * MODULUS if first == last else None

    def _constrain(self, form: Linear) -> None:
        interval = self._constraints.known[form]
        if (excess := self._wrapped(form, interval)) is not None:
            self._bound(self._sum(form), scaled(interval, 1, excess - form.constant))

    def _define(self, atom: Atom, quotient: int) -> None:
        if atom.kind == "low":  # form = atom + quotient * 2**width, whether or not the sum has wrapped
            form, width = atom.args
            self._bound(self._sum(form) | {atom.serial: -1, quotient: -1 << width}, (-form.constant, -form.constant))
        elif atom.kind == "high" and 0 <= self._ranges[atom][0] <= self._ranges[atom][1] < HALF:
            form, count = atom.args  # form = atom * 2**count + a remainder
            if (excess := self._wrapped(form, (0, MODULUS - 1))) is not None:
                remainder = scaled((0, (1 << count) - 1), 1, excess - form.constant)
                self._bound(self._sum(form) | {atom.serial: -1 << count}, remainder)
