"""Proves a claim from the lemmas of the functions that it calls.

The machine runs the code between the calls, and each call leaves new inputs in what it writes. The calls are then taken
in order: what a callee requires must follow from the earlier ones, and only then is what it ensures known.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence

from ctcheck.algebra import terms
from ctcheck.algebra.composed.calls import Call, Callee, Footprint, make_call
from ctcheck.algebra.composed.knowledge import Knowledge
from ctcheck.algebra.composed.ladders import Step
from ctcheck.algebra.composed.lemmas import Lemma
from ctcheck.algebra.composed.multiples import Addition, Multiples
from ctcheck.algebra.composed.tables import lower_to_tables
from ctcheck.algebra.machine import SymbolicMachine, paths
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.terms import Value
from ctcheck.algebra.whole.gaps import Gap, GapError
from ctcheck.binary.image import Image


class Composer:
    """Keeps what it works out of each lemma for the next claim. `image` has the functions of them all."""

    def __init__(self, image: Image, solver: Solver) -> None:
        self._image, self._solver = image, solver
        self._callees: dict[Lemma, Callee] = {}
        self._step = functools.cache(functools.partial(Step, solver=solver))
        self._addition = functools.cache(functools.partial(Addition, solver=solver))

    def find_gap(
        self, statement: Statement, lemmas: Mapping[Lemma, Footprint], count: Callable[[SymbolicMachine], None]
    ) -> Gap | None:
        """What is left unproved, if anything is, given that `lemmas` are proved. `count` sees the end of each path."""
        if any(lemma.ladders for lemma in lemmas):
            scalars = [term.args[0] for term in terms.of_kind("x25519", statement.ensures_of_any_result())]
            statement = statement.in_bits({term.data[0] for term in terms.inputs_of(scalars)})
        by_address: dict[int, list[Callee]] = {}
        for lemma, written in lemmas.items():
            if lemma not in self._callees:
                self._callees[lemma] = Callee(lemma, written)
            by_address.setdefault(self._image.lookup(lemma.contract.function).address, []).append(self._callees[lemma])
        calls: list[Call] = []

        def call(callees: Sequence[Callee], machine: SymbolicMachine) -> None:
            calls.append(make_call(machine, callees))

        def drive(machine: SymbolicMachine) -> None:
            calls.clear()
            machine.callees = {address: functools.partial(call, each) for address, each in by_address.items()}
            machine.splits_stack = True
            if any(lemma.in_bits for lemma in lemmas):
                machine.lower = lower_to_tables
            machine.run()

        for machine in paths(self._image, statement.contract, statement.entry, drive):
            count(machine)
            if machine.stop:
                return Gap(str(machine.stop), machine)
            try:
                self._prove_path(statement, statement.ensures(statement.names_at(machine)), calls)
            except GapError as gap:
                return Gap(str(gap))
        return None

    def _prove_path(self, statement: Statement, goals: Sequence[Value], calls: Sequence[Call]) -> None:
        """The conditions of the path are not used, since some may come later than the call that would lean on them."""
        known = Knowledge(self._solver)
        known.assume(statement.requires)
        multiples = Multiples(known)
        for callee, group in itertools.groupby(calls, lambda call: call.callee):
            run = list(group)
            for call in run[:1] if callee.lemma.ladders else run:
                if not all(map(known.shows, callee.obligations(call.before))):
                    raise GapError(f"a call of {callee.name} was not shown to meet its `requires`")
                if callee.lemma.ladders:
                    self._step(callee).follow(run, terms.of_kind("x25519", goals), known)
                elif callee.lemma.additions:
                    multiples.add(self._addition(callee), call)
                else:
                    known.assume(map(call.of, callee.ensures), set(terms.inputs_of(list(call.outputs.values()))))
        for wanted in terms.of_kind("coordinate", goals) if any(call.callee.lemma.additions for call in calls) else ():
            multiples.identify(wanted)
        for text, goal in zip(statement.claim.ensures, goals, strict=True):
            if not known.shows(goal):
                raise GapError(f"`{text}` does not follow from the claims of the functions that it calls")
