"""Settles one question about terms: sample it, try to prove it, and failing that look harder for a counterexample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctcheck.algebra import terms
from ctcheck.algebra.decision import Prover, congruence, conjuncts
from ctcheck.algebra.evaluation import evaluate
from ctcheck.algebra.idioms import with_borrows_merged, with_choices_made, with_halves_reunited
from ctcheck.algebra.polynomials import TooLargeError
from ctcheck.algebra.search import Point, Search
from ctcheck.algebra.substitution import in_levels
from ctcheck.algebra.terms import Term, Value, is_a


@dataclass(frozen=True)
class Outcome:
    """`unproved` is the number of a goal without a proof. At `failure`, the terms say that some goal is false."""

    unproved: int | None = None
    failure: Point | None = None
    obstacle: str = ""  # a sentence on what in that goal was not shown


def settle(
    assumptions: Sequence[Value], goals: Sequence[Value], numbers: Sequence[Value] = (), *, persist: bool = True
) -> Outcome:
    """Whether `goals` follow from `assumptions`. Without `persist`, a failed proof ends the search too."""
    # The conditions of branches are code too, and must keep the terms that they share with the goals.
    roots, split = tuple(with_choices_made([*assumptions, *goals], assumptions)), len(assumptions)
    assumptions, goals = roots[:split], roots[split:]
    if 0 in assumptions or all(goal == 1 for goal in goals):
        return Outcome()
    search = Search(assumptions, goals, numbers)
    if search.is_too_large:
        return Outcome(0, obstacle="The code is too large for one proof")
    search.survey()
    if search.failure is not None:
        return Outcome(0, search.failure)

    samples, count = search.samples(), len(search.kept)
    # Undoing a compiler's idioms nearly always helps. Where it does not, the code as it is gets its turn.
    for version in dict.fromkeys((tuple(with_borrows_merged(with_halves_reunited(roots, samples))), roots)):
        prover = Prover(evaluate(terms.cone(version), samples, count), count)
        if (outcome := _attempt(prover, version[:split], version[split:])).unproved is None:
            return outcome
    if persist:
        search.follow(prover.hints())
        search.deepen()
    return replace(outcome, failure=search.failure)


def _attempt(prover: Prover, assumptions: Sequence[Value], goals: Sequence[Value]) -> Outcome:
    order = sorted(range(len(goals)), key=lambda number: not any(map(congruence, conjuncts(goals[number]))))
    number = order[0]
    try:
        for assumption in assumptions:
            prover.assume(assumption)
        goals = prover.with_masks(goals)
        for number in order:
            if (part := prover.unproved_part(goals[number])) is not None:
                return Outcome(number, obstacle=_obstacle(part, goals[number]))
    except (TooLargeError, RecursionError):
        return Outcome(number, obstacle="The proof grew too large")
    return Outcome()


def _obstacle(part: Value, goal: Value) -> str:
    if congruence(part):
        return "The congruence was not shown: some carry or product does not cancel"
    what = "a bound" if is_a(part, "nonnegative") else "an equation" if is_a(part, "zero") else "one of its cases"
    has_congruence = any(map(congruence, conjuncts(goal)))
    return f"The congruence is proved, but not {what} in it" if has_congruence else f"It is {what} that was not shown"


def relevant_facts(known: Sequence[Value], goals: Sequence[Value]) -> list[Value]:
    """Those that share an input with a goal."""
    used = set(terms.cone(goals))
    return [fact for fact in known if any(is_a(term, "input") and term in used for term in terms.cone([fact]))]


class Solver:
    """Remembers its answers. A question is about terms alone, so any number of proofs may share them."""

    def __init__(self) -> None:
        self._answers: dict[object, bool] = {}

    def is_impossible(self, assumptions: Sequence[Value]) -> bool:
        return settle(assumptions, [0], persist=False).unproved is None

    def follows(self, known: Sequence[Value], goals: Sequence[Value], *, reorder: bool = False) -> bool:
        """Only what is known of the goals' own inputs is used, so that copies of one operation are one question."""
        relevant = relevant_facts(known, goals)
        question = _shape([*relevant, *goals]), len(goals), reorder
        if question not in self._answers:
            roots = in_levels([*relevant, *goals]) if reorder else [*relevant, *goals]
            outcome = settle(roots[: len(relevant)], roots[len(relevant) :], persist=False)
            self._answers[question] = outcome.unproved is None
        return self._answers[question]


class Facts:
    """Truths that grow in number, of which each question gets those that speak of its own inputs."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._by_input: dict[Term, list[Value]] = defaultdict(list)

    def add(self, fact: Value) -> None:
        for term in terms.inputs_of([fact]):
            self._by_input[term].append(fact)

    def imply(self, goals: Sequence[Value], given: Sequence[Value] = ()) -> bool:
        facts = dict.fromkeys(fact for term in terms.inputs_of(goals) for fact in self._by_input.get(term, ()))
        return self._solver.follows([*facts, *given], goals, reorder=True)


def _shape(roots: Sequence[Value]) -> object:
    """Equal for questions that differ only in the names of their inputs, such as two copies of one operation."""
    places: dict[Term, tuple[int]] = {}

    def place(value: Value) -> object:
        return value if isinstance(value, int) else places[value]

    steps = []
    for term in terms.cone(roots):
        places[term] = (len(places),)
        data = () if term.kind in ("input", "pointer") else term.data
        steps.append((term.kind, tuple(map(place, term.args)), data, term.low, term.high))
    return tuple(steps), tuple(map(place, roots))
