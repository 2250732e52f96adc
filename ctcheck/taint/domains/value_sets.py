"""Value sets: what is known of a number or a pointer apart from its atoms, once paths meet or a loop goes round.

A value set lists bases, each with a set of offsets. It describes a value that is one of those bases plus one of its
offsets. Two calls that agree on everything public have the same base and offset, unless the offsets have a secret bit.
"""

import functools
from collections.abc import Collection
from typing import NamedTuple

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Plain, anything, bits, join_bits, leq_bits, masks
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import Interval, join_interval, leq_interval, meet, normal, widen_interval
from ctcheck.taint.domains.linear import (
    WORD,
    Atom,
    Linear,
    Number,
    add,
    atoms_in,
    fresh,
    lone_atom,
    split_base,
    substituted,
)
from ctcheck.taint.domains.solver import tight_range


class Span(NamedTuple):
    """A set of numbers. `options` lists them, where they are few."""

    bounds: Interval
    known: Plain
    options: tuple[int, ...]

    def join(self, other: "Span") -> "Span":
        options = tuple(dict.fromkeys(self.options + other.options)) if self.options and other.options else ()
        return Span(
            normal(*join_interval(self.bounds, other.bounds)),
            join_bits(self.known, other.known),
            options if len(options) <= tuning.MOST_OPTIONS else (),
        )

    def leq(self, wide: "Span") -> bool:
        is_listed = not wide.options or (bool(self.options) and set(self.options) <= set(wide.options))
        return is_listed and leq_interval(self.bounds, wide.bounds) and leq_bits(self.known, wide.known)

    def widen(self, new: "Span", limits: Collection[int]) -> "Span":
        """It keeps no options, and of the known bits only the lowest."""
        ones, unknown, secret = masks(joined := join_bits(self.known, new.known))
        known = join_bits(joined, bits(ones, mask(64) & -(unknown & -unknown), -bool(secret)))
        return Span(widen_interval(self.bounds, new.bounds, limits), known, ())

    def value(self) -> Number:
        if isinstance(self.known, int):
            return self.known
        return fresh(self.known, self.bounds, options=self.options)


ValueSet = dict[Atom | None, Span]  # offsets from each base; None is the base of a plain number


def span_of(value: Number, constraints: Constraints) -> Span:
    known = value if isinstance(value, int) else constraints.bits(value)
    if isinstance(known, int):
        return Span(normal(known, known), known, (known,))
    is_choice = isinstance(value, Linear) and all(atom.options or atom.bounds == (0, 1) for atom, _ in value.terms)
    forms = listed(value, constraints, tuning.MOST_OPTIONS, by_range=is_choice)
    options = tuple(form for form in forms if isinstance(form, int))
    return Span(tight_range(value, constraints), known, options if len(options) == len(forms) else ())


def set_of(value: Number, constraints: Constraints) -> ValueSet:
    root, offset = split_base(value)
    if (atom := lone_atom(value)) and atom.kind == "global":  # it may turn out to be a pointer
        root, offset = atom, 0
    if root is None or root.kind != "choice":
        return {root: span_of(offset, constraints)}
    value_set = functools.reduce(join_sets, (set_of(add(o, offset), constraints) for o in _possible(root, constraints)))
    return made_secret(value_set) if root.form.secret else value_set


def made_secret(value_set: ValueSet) -> ValueSet:
    """Which of these it is depends on a secret."""
    return {root: span._replace(known=join_bits(span.known, anything(1, True))) for root, span in value_set.items()}


def join_sets(a: ValueSet, b: ValueSet) -> ValueSet:
    return a | {root: a[root].join(span) if root in a else span for root, span in b.items()}


def leq_sets(narrow: ValueSet, wide: ValueSet) -> bool:
    return all(root in wide and span.leq(wide[root]) for root, span in narrow.items())


def value_of(value_set: ValueSet, constraints: Constraints) -> Number | Plain:
    """A new value that may be anything in the shape."""
    options = [add(root.form if root else 0, span.value()) for root, span in value_set.items()]
    secret = any(masks(span.known)[2] for span in value_set.values())
    if len(options) == 1:
        return options[0]
    if len(options) > tuning.MOST_OPTIONS:
        return anything(64, secret, True)
    ones, unknown, _ = masks(
        functools.reduce(join_bits, (o if isinstance(o, int) else constraints.bits(o) for o in options))
    )
    bounds = normal(*functools.reduce(join_interval, map(constraints.range, options)))
    return fresh(bits(ones, unknown, -secret, True), bounds, "choice", options)


def settled(pointer: Linear, constraints: Constraints) -> Number | Plain:
    """Without the choices that later branches have ruled out. Only one that cannot be placed is worth a search."""
    simple = constraints.resolved(pointer)
    root = split_base(simple)[0]
    if root is None or (not root.form.secret and all(split_base(each)[0] for each in root.options)):
        return simple
    cases = _cases(simple, constraints)
    if len(cases) < 2:
        return cases[0][0] if cases else simple
    return value_of(functools.reduce(join_sets, (set_of(*case) for case in cases)), constraints)


def _cases(pointer: Number, constraints: Constraints) -> list[tuple[Number, Constraints]]:
    pointer = constraints.resolved(pointer)
    root = split_base(pointer)[0]
    if root is None or not root.gate or constraints.constant(root.gate[0]) is not None:
        return [(pointer, constraints)]
    sides = (constraints.on_side(root.gate[0], second) for second in (False, True))
    return [case for side in sides if side for case in _cases(pointer, side)]


def _possible(atom: Atom, constraints: Constraints) -> list[Number]:
    bounds = constraints.range(atom.form)
    return [option for option in atom.options if meet(bounds, constraints.range(option))] or list(atom.options)


def listed(value: Number, constraints: Constraints, limit: int, by_range: bool = False) -> list[Number]:
    """Forms of which the value is one: atoms with options are replaced by each, while there are at most `limit`.

    With `by_range`, so are atoms with few values.
    """
    for atom in atoms_in(value):
        if atom.options and len(atom.options) <= (limit * tuning.MOST_OPTIONS if atom.kind == "choice" else limit):
            return _each(value, atom, _possible(atom, constraints), constraints, limit, by_range)
    if by_range and isinstance(value, Linear):
        for atom, _ in value.terms:
            (low, high), step = constraints.range(atom.form), constraints.step(atom.form)
            if (high - low) // step < limit:
                return _each(value, atom, [n & WORD for n in range(low, high + 1, step)], constraints, limit, by_range)
    return [value]


def _each(
    value: Number, atom: Atom, options: list[Number], constraints: Constraints, limit: int, by_range: bool
) -> list[Number]:
    forms = dict.fromkeys(substituted(value, atom, option) for option in options)
    if value in forms:  # the atom stands where it cannot be replaced
        return [value]
    return list(
        dict.fromkeys(each for form in forms for each in listed(form, constraints, limit // len(forms), by_range))
    )


def as_ints(
    a: Number, a_constraints: Constraints, b: Number, b_constraints: Constraints
) -> tuple[Number, Number] | None:
    """Both extended from 32 bits by their sign, if that brings them near each other, as it does -1 and an index."""
    low, high = join_interval(a_constraints.range(a), b_constraints.range(b))
    if not 0 <= low < tuning.FARTHEST_INT or high >> 31 != 1:
        return None
    a, b = a_constraints.sign_extended(a, 32), b_constraints.sign_extended(b, 32)
    low, high = join_interval(a_constraints.range(a), b_constraints.range(b))
    return (a, b) if high - low < tuning.FARTHEST_INT else None
