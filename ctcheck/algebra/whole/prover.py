"""Proves a claim that speaks of `x25519` or of a large power.

The ladder and the divsteps are proved by induction while the machine runs. Each turns its term in the claim into a
formula in what the code has computed, and what is then left is arithmetic in the field, for `formulas`.
"""

import random
from collections.abc import Callable, Mapping, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.equality import modulus_of
from ctcheck.algebra.lowering import gather
from ctcheck.algebra.machine import MAX_WHOLE_STEPS, SymbolicMachine, paths
from ctcheck.algebra.memory import StopError, bytes_of
from ctcheck.algebra.solver import Solver, relevant_facts
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.substitution import Substitution
from ctcheck.algebra.terms import Term, Value
from ctcheck.algebra.whole import divsteps, ladder_search
from ctcheck.algebra.whole.divsteps_search import Packing, Words, find_packing
from ctcheck.algebra.whole.formulas import formula_gap, is_field
from ctcheck.algebra.whole.gaps import Gap, GapError
from ctcheck.algebra.whole.inversion import Inversion
from ctcheck.algebra.whole.ladder import Induction, Memo
from ctcheck.binary.image import Image

_STEPS_TO_DIVSTEPS = 40_000  # how far ahead they are looked for


class WholeProver:
    """`examples` are inputs that meet `requires`. The more random they are, the better are the guesses."""

    def __init__(
        self,
        image: Image,
        statement: Statement,
        examples: Sequence[Mapping[str, int]],
        solver: Solver,
        step_limit: int = MAX_WHOLE_STEPS,
    ) -> None:
        self._image, self._examples, self._solver = image, examples, solver
        ladders = terms.of_kind("x25519", statement.ensures_of_any_result())
        self._statement = statement.in_bits({term.data[0] for term in terms.of_kind("input", ladders)})
        self._stated = self._statement.ensures_of_any_result()
        self._search: ladder_search.Search | None = None
        self._memo, self._step_limit = Memo(), step_limit
        self._inversions: dict[tuple[Term, Packing], Inversion] = {}
        self._proved: set[object] = set()  # goals that earlier paths have ended with, and the facts that they used
        self._gap: Gap | None = None

    def find_gap(self, count: Callable[[SymbolicMachine], None]) -> Gap | None:
        """What is left unproved, if anything is. `count` sees the machine at the end of each path."""
        contract, entry = self._statement.contract, self._statement.entry
        for machine in paths(self._image, contract, entry, self._try_path, self._step_limit):
            count(machine)
            if self._gap:
                return self._gap
            if machine.stop and not self._solver.is_impossible([*self._statement.requires, *machine.conditions]):
                return Gap(str(machine.stop), machine)
        return None

    def _try_path(self, machine: SymbolicMachine) -> None:
        try:
            self._prove_path(machine)
        except GapError as gap:
            self._gap = Gap(str(gap))
        except StopError as stop:
            self._gap = Gap(str(stop), machine)

    def _prove_path(self, machine: SymbolicMachine) -> None:
        statement, modulus = self._statement, self._modulus()
        machine.start()
        formula, facts = self._through_ladder(machine)
        inversion = self._watch_inversion(machine, [formula(goal) for goal in self._stated], modulus)
        machine.run()
        if machine.stop:
            return
        conditions = zip(statement.claim.ensures, statement.ensures(statement.names_at(machine)), strict=True)
        goals = {f"`{text}` does not follow from the steps that were proved": formula(x) for text, x in conditions}
        facts += [*statement.requires, *machine.conditions]
        for case in inversion.cases(goals) if inversion else [goals]:
            relevant = relevant_facts(facts, list(case.values()))
            if (key := (tuple(case.values()), tuple(relevant))) not in self._proved:
                if gap := formula_gap(modulus, relevant, case, self._solver):
                    raise GapError(gap)
                self._proved.add(key)

    def _modulus(self) -> int:
        if terms.of_kind("coordinate", self._stated):
            raise GapError("a multiple of the base point is proved only in the bundled kernels")
        whole = [*terms.of_kind("x25519", self._stated), *terms.of_kind("power", self._stated)]
        [modulus, *others] = {modulus_of(term) or 0 for term in whole}
        if others or not is_field(modulus):
            raise GapError("large powers must all have one modulus, which is a prime of at most 1,024 bits")
        return modulus

    def _through_ladder(self, machine: SymbolicMachine) -> tuple[Substitution, list[Value]]:
        """Gives what becomes of the claim's X25519 once the loop has run, and the facts of the state there."""
        ladders = terms.of_kind("x25519", self._stated)
        if not ladders:
            return Substitution({}), []
        if len(ladders) > 1:
            raise GapError("a claim may speak of only one x25519")
        search = self._search = self._search or self._searched(ladders[0])
        for head in search.heads:
            if not machine.run(until=head):
                return Substitution({}), []  # this path has no ladder
            if layout := search.layout(machine, head):
                k, u = ladders[0].args
                result, facts = Induction(
                    machine, layout, k, u, self._statement.requires, self._solver, self._memo
                ).run()
                return Substitution({ladders[0]: result}), facts
        if search.stopped:
            raise GapError(f"a concrete run stops before the end: {search.stopped.reason}")
        if not search.heads:
            raise GapError("no loop was found that runs about once for each bit of the scalar")
        raise GapError("a loop runs once for each bit, but its state was not found to be (x2, z2, x3, z3) of RFC 7748")

    def _searched(self, ladder: Term) -> ladder_search.Search:
        examples = []
        for arguments in self._examples:
            values = {
                limb: arguments[name] >> 8 * start + at & limb.high
                for (name, start, _), cell in self._statement.cells.items()
                for at, limb in terms.fields(cell)
                if terms.is_a(limb, "input")
            }
            k, u = map(Substitution(values), ladder.args)
            if not (isinstance(k, int) and isinstance(u, int)):
                raise GapError("the arguments of x25519 must be inputs")
            examples.append(ladder_search.Example(arguments, k, u))
        return ladder_search.Search(self._image, self._statement.contract, examples, self._step_limit)

    def _watch_inversion(self, machine: SymbolicMachine, stated: Sequence[Value], modulus: int) -> Inversion | None:
        """If the claim has an inverse, and the code seems to find it by divsteps."""
        inverses = [term for term in terms.of_kind("power", stated) if term.data[0] == modulus - 2]
        if len(inverses) != 1 or not 2 < modulus < divsteps.LARGEST_MODULUS:
            return None
        packing = _packing(machine, inverses[0].args[0], modulus)
        if packing is None:
            return None
        if (key := (inverses[0], packing)) not in self._inversions:
            self._inversions[key] = Inversion(*key, self._solver)
        inversion = machine.watcher = self._inversions[key]
        inversion.start_path()
        for region in machine.buffers.values():
            for at in range(0, region.end - 7, 8):
                region.write(at, bytes_of(inversion.stored(gather(region.read(at, 8))), 8))
        return inversion


def _packing(machine: SymbolicMachine, base: Value, modulus: int) -> Packing | None:
    """Runs ahead on random values."""
    rng, words, point, limit = random.Random(modulus), Words(), Substitution({}), machine.step_limit

    def at_point(value: Value) -> Value:
        for term in terms.cone([value], point):
            if term.kind == "input":
                point.replace(term, rng.randint(term.low, term.high))
        return point(value)

    x = at_point(base)
    with machine.trial():
        machine.rewrite(at_point)
        machine.watcher, machine.step_limit = words, machine.steps + _STEPS_TO_DIVSTEPS
        machine.run()
    machine.watcher, machine.step_limit = None, limit
    return find_packing(words.seen, x % modulus, modulus) if isinstance(x, int) else None
