"""Proves a formula whose field operations are inlined: each operation in place, and then one identity modulo a prime.

A cut point says where the result of each operation is born. There it is replaced by a new input, of which later code
knows only its bounds and its residue. Cut points are not trusted: each statement is proved from the code.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.conditions import Meaning, value_of
from ctcheck.algebra.decision import congruence, conjuncts
from ctcheck.algebra.lowering import lower
from ctcheck.algebra.machine import SymbolicMachine, paths
from ctcheck.algebra.polynomials import Polynomial, TooLargeError, combine, constant, multiply
from ctcheck.algebra.search import Aim, Point, Search
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.terms import Term, Value, is_a
from ctcheck.binary.image import Image
from ctcheck.isa.operations import mask
from ctcheck.target import Claim


@dataclass(frozen=True)
class Limb:
    """`width` bits from bit `start` of a register, after the instruction that runs as number `after`, from 0."""

    after: int
    register: str
    start: int
    width: int
    weight: int  # it counts 2**weight times
    maximum: int


@dataclass(frozen=True)
class Step:
    """The limbs add up to at most `maximum`, and to a number congruent to `value`, which may name earlier steps.

    A step without limbs only gives `value` a name.
    """

    name: str
    value: str
    limbs: tuple[Limb, ...] = ()
    maximum: int = 0


@dataclass(frozen=True)
class CutClaim(Claim):
    """`elements` are the field elements among the inputs, as expressions."""

    modulus: int = 1
    elements: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()


class Gap(NamedTuple):
    reason: str
    step: Step | None = None


def find_gap(
    image: Image, statement: Statement, claim: CutClaim, solver: Solver, count: Callable[[SymbolicMachine], None]
) -> Gap | None:
    """What is left unproved, if anything is. `count` sees the machine at the end of each path."""
    cuts: dict[Limb, tuple[Value, Value]] = {}

    def drive(machine: SymbolicMachine) -> None:
        cuts.clear()
        born = defaultdict(list)
        for limb in dict.fromkeys(limb for step in claim.steps for limb in step.limbs):
            born[limb.after].append(limb)
        machine.after_step = {after: functools.partial(_cut, limbs, cuts) for after, limbs in born.items()}
        machine.run()

    for machine in paths(image, statement.contract, statement.entry, drive):
        count(machine)
        if machine.stop or machine.conditions:
            return Gap(str(machine.stop or "a formula with cut points may not branch on its inputs"))
        try:
            if gap := next(_gaps(statement, claim, solver, machine, cuts), None):
                return gap
        except TooLargeError:
            return Gap("the formula is too large to multiply out")
    return None


def counterexample(image: Image, statement: Statement, claim: CutClaim, gap: Gap) -> Point | None:
    """It must be an input to the whole formula, so it is sought without cuts, by steering the step that failed."""
    machine = next(paths(image, statement.contract, statement.entry))
    names = statement.names_at(machine)
    elements = [value_of(element, claim.lets, names) for element in claim.elements]
    goals = [0] if machine.stop else statement.ensures(names)
    steered = re.findall(r"\w+", f"{gap.step.name} {gap.step.name} {gap.step.value}") if gap.step else []
    values: dict[str, Value] = {}
    for step in claim.steps:
        values[step.name] = value_of(step.value, claim.lets, {**names, **values})
    aims = [Aim(values[name], -1, claim.modulus) for name in steered if name in values]
    search = Search([*statement.requires, *machine.conditions], goals, elements, aims)
    search.survey()
    search.deepen()
    return search.failure


def _cut(limbs: Sequence[Limb], cuts: dict[Limb, tuple[Value, Value]], machine: SymbolicMachine) -> None:
    """Record what each limb was computed as, and the input that stands for it from here on."""
    for limb in limbs:
        whole = machine.registers[limb.register]
        computed = terms.bits(whole, limb.start, limb.width)
        is_plain = isinstance(computed, int) or computed.kind == "input"
        named = computed if is_plain else terms.fresh("limb", 0, min(limb.maximum, mask(limb.width)))
        cuts[limb] = computed, named
        width = machine.arch.registers[limb.register]
        machine.registers[limb.register] = lower("insert", width, 0, [whole, named, limb.start, limb.width])


def _gaps(
    statement: Statement,
    claim: CutClaim,
    solver: Solver,
    machine: SymbolicMachine,
    cuts: Mapping[Limb, tuple[Value, Value]],
) -> Iterator[Gap]:
    """A step may lean only on the inputs and on earlier steps, so the argument cannot be circular."""
    names: dict[str, Meaning] = statement.names_at(machine)
    residues = _Residues(claim.modulus)
    for element in claim.elements:
        residues.name(value_of(element, claim.lets, names))
    known = [part for truth in statement.requires for part in conjuncts(truth)]
    unproved = {named for computed, named in cuts.values() if named is not computed}
    for step in claim.steps:
        names[step.name] = expected = value_of(step.value, claim.lets, names)
        if not step.limbs:
            continue
        if not cuts.keys() >= set(step.limbs):
            yield Gap(f"the cut point of {step.name} lies after the last instruction")
        pairs = [cuts[limb] for limb in step.limbs]
        computed, named = (
            terms.linear((1 << limb.weight, pair[side]) for limb, pair in zip(step.limbs, pairs, strict=True))
            for side in (0, 1)
        )
        goals = [
            terms.zero(terms.remainder(terms.subtract(computed, expected), claim.modulus)),
            terms.at_most(computed, step.maximum),
            *(terms.at_most(old, terms.interval(new)[1]) for old, new in pairs),
        ]
        if unproved.intersection(terms.cone(goals)) or not solver.follows(known, goals):
            yield Gap(f"found no proof of the step {step.name} = {step.value}, or of its bounds", step)
        unproved -= {new for _, new in pairs}
        known += conjuncts(terms.at_most(named, step.maximum))
        residues.name(named, expected)
        names[step.name] = named
    if unproved:
        yield Gap("the cut points leave a limb unproved")
    for text, truth in zip(claim.ensures, statement.ensures(statement.names_at(machine)), strict=True):
        if not all(residues.shows(part) or solver.follows(known, [part]) for part in conjuncts(truth)):
            yield Gap(f"each step is proved, but `{text}` does not follow from them")


class _Residues:
    """Terms modulo a prime, as polynomials in whole field elements and not in their limbs."""

    def __init__(self, modulus: int) -> None:
        self._modulus = modulus
        self._known: dict[Term, Polynomial] = {}
        self._symbols = 0

    def _symbol(self, is_bit: bool = False) -> Polynomial:
        self._symbols += 1
        return {(2 * self._symbols + is_bit,): 1}

    def name(self, number: Value, expected: Value | None = None) -> None:
        """`number` is a sum of limbs, and congruent to `expected` or else to a new symbol. Solve for one new limb."""
        meaning = self._symbol() if expected is None else self._residue(expected)
        limbs = zip(number.data[1:], number.args, strict=True) if is_a(number, "sum") else ()
        for weight, limb in limbs:
            if is_a(limb, "input") and limb not in self._known and weight % self._modulus:
                others = self._residue(terms.linear([(1, number), (-weight, limb)]))
                inverse = pow(weight, -1, self._modulus)
                self._known[limb] = self._reduced(combine([(inverse, meaning), (-inverse, others)]))
                return

    def shows(self, truth: Value) -> bool:
        claimed = congruence(truth)
        return claimed is not None and claimed[1] == self._modulus and not self._residue(claimed[0])

    def _reduced(self, polynomial: Polynomial) -> Polynomial:
        return {monomial: c % self._modulus for monomial, c in polynomial.items() if c % self._modulus}

    def _residue(self, value: Value) -> Polynomial:
        if isinstance(value, int):
            return self._reduced(constant(value))
        if value not in self._known:
            self._known[value] = self._reduced(self._compute(value))
        return self._known[value]

    def _compute(self, term: Term) -> Polynomial:
        match term.kind:
            case "sum":
                return combine(zip(term.data[1:], map(self._residue, term.args), strict=True), term.data[0])
            case "product":
                return multiply(*map(self._residue, term.args))
            case "select":
                condition, a, b = map(self._residue, term.args)
                return combine([(1, b), (1, multiply(condition, a)), (-1, multiply(condition, b))])
        return self._symbol(terms.fits(term, 0, 1))
