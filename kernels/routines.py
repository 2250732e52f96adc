"""The routines that a variant can ask for: a formula or a field operation, between the loads and stores of its
arguments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ctcheck.kernels.assembly.code import Address, Code, Pipeline, Value
from ctcheck.kernels.assembly.words import WordCode
from ctcheck.kernels.catalog import FIELD, KERNELS
from ctcheck.kernels.curve import A24
from ctcheck.kernels.field import scalar
from ctcheck.kernels.field.interface import Bound, E, EmittingField
from ctcheck.kernels.field.saturated import SaturatedField
from ctcheck.kernels.group import formulas
from ctcheck.kernels.group.formulas import Addend, Ladder, Point
from ctcheck.kernels.group.journal import Journal

Record = Mapping[str, Bound]
"""The elements that an argument points to, in their order in memory."""

POINT: Record = {"x": "product", "y": "product", "z": "product", "e": "loose", "h": "loose"}
AFFINE_ADDEND: Record = {"y_plus_x": "loose", "y_minus_x": "loose", "t2d": "loose"}
ADDEND: Record = {**AFFINE_ADDEND, "z2": "loose"}
_LADDER: Record = dict.fromkeys(Ladder._fields, "product")


@dataclass(frozen=True)
class Formula:
    """Code that follows one of the formulas which claims.py names."""

    name: str
    journal: Journal[Any]
    heading: str
    arguments: int
    beside: tuple[Journal[Any], ...] = ()
    """The journals of further lanes, which other fields compute by the same steps."""


@dataclass(frozen=True)
class Draft:
    """A routine before it is scheduled.

    One with `scratch` spills to aligned memory that is its last argument. That names the C macro for the size.
    """

    operation: str
    code: Code
    pipeline: Pipeline
    heading: str
    formula: Formula | None = None
    scratch: str | None = None

    @staticmethod
    def of(operation: str, formula: Formula, pipeline: Pipeline, scratch: str | None = None) -> "Draft":
        code, heading = formula.journal.field.code, formula.heading
        if scratch:
            code.scratch = code.pointer(formula.arguments)
            heading += f"\nOne more argument points to {scratch} bytes."
        return Draft(operation, code, pipeline, heading, formula, scratch)


def scalar_drafts(new_code: type[WordCode], pipeline: Pipeline) -> Iterator[Draft]:
    operations: dict[str, tuple[Callable[..., Any], list[int]]] = {
        "scalar_reduce": (scalar.reduce, [8]),
        "scalar_mul_add": (scalar.mul_add, [4, 4, 4]),
    }
    for operation, (compute, lengths) in operations.items():
        code, kernel = new_code(), KERNELS[operation]
        operands = [code.load(code.pointer(1 + i), length) for i, length in enumerate(lengths)]
        code.store(code.pointer(0), compute(code, *operands))
        yield Draft(operation, code, pipeline, f"{kernel.contract()}\n{kernel.summary}")


def field_drafts(new_code: type[WordCode], pipeline: Pipeline) -> Iterator[Draft]:
    for kernel in FIELD:
        field, name = SaturatedField(new_code()), kernel.operation.removeprefix("field_")
        count = 1 if name in ("sqr", "canonical") else 2
        operands: list[object] = [field.load(field.code.pointer(1 + i), ["loose"])[0] for i in range(count)]
        if name == "mul_small_add":
            operands.insert(1, A24)
        bound: Bound = "tight" if name in ("mul", "sqr") else "loose"
        field.store(field.code.pointer(0), [getattr(field, name)(*operands)], [bound])
        yield Draft(kernel.operation, field.code, pipeline, f"({kernel.arguments}): {kernel.summary}")


def square(field: EmittingField[E]) -> Formula:
    journal, at = Journal(field), field.code.pointer(0)
    x = journal.load(at, {"x": "tight"})["x"]
    journal.store(at, {"x": "tight"}, {"x": journal.sqr(x)})
    return Formula("square", journal, "(x): x = x^2", 1)


def squarings(field: EmittingField[E], times: int) -> Code:
    """(x), as `square`. It follows none of the formulas, so it needs a claim of its own."""
    journal, at = Journal(field), field.code.pointer(0)
    x = journal.load(at, {"x": "tight"})["x"]
    for _ in range(times):
        x = journal.sqr(x)
    journal.store(at, {"x": "tight"}, {"x": x})
    return field.code


def product(field: EmittingField[E]) -> Formula:
    journal, at = Journal(field), field.code.pointer(0)
    x, y = journal.load(at, {"x": "product"})["x"], journal.load(field.code.pointer(1), {"y": "loose"})["y"]
    journal.store(at, {"x": "tight"}, {"x": journal.mul(x, y)})
    return Formula("product", journal, "(x, y): x = x y", 2)


def ladder_step(field: EmittingField[E]) -> Formula:
    journal = _ladder_step(field, field.code.pointer(0), field.code.argument(1))
    return Formula("ladder", journal, "(state, swap): one ladder step on state = (x2, z2, x3, z3, x1), in place", 2)


def ladder_steps(fields: Sequence[EmittingField[Any]]) -> Formula:
    """Independent ladders in one routine. In memory, an element is that of each field in turn.

    All but the last field have one lane.
    """
    code, sizes = fields[0].code, [field.size for field in fields]
    swaps, journals = code.argument(1), []
    conditions = [code.op("and", code.op("lsr", swaps, i), 1) for i in range(len(fields) - 1)]
    conditions.append(code.op("lsr", swaps, len(fields) - 1))
    for i, (field, condition) in enumerate(zip(fields, conditions, strict=True)):
        field.size = sum(sizes)
        journals.append(_ladder_step(field, code.pointer(0) + sum(sizes[:i]), condition))
    heading = "(state, swaps): one step of each ladder in state = (x2, z2, x3, z3, x1), in place"
    return Formula("ladder", journals[0], heading, 2, tuple(journals[1:]))


def _ladder_step(field: EmittingField[E], state: Address, condition: Value) -> Journal[E]:
    journal = Journal(field)
    field.set_condition(condition)
    points, x1 = Ladder(**journal.load(state, _LADDER)), journal.load_fixed(state + 4 * field.size, "x1")
    journal.store(state, _LADDER, formulas.ladder_step(journal, x1, points)._asdict())
    return journal


def scaled_ladder_step(field: EmittingField[E]) -> Formula:
    journal, state = Journal(field), field.code.pointer(0)
    field.set_condition(field.code.argument(1))
    record: Record = {**_LADDER, "x1_x3": "product", "x1_z3": "product"}
    *points, x1_x3, x1_z3 = journal.load(state, record).values()
    result, x1_x3, x1_z3 = formulas.scaled_ladder_step(journal, Ladder(*points), x1_x3, x1_z3)
    journal.store(state, record, result._asdict() | {"x1_x3": x1_x3, "x1_z3": x1_z3})
    return Formula("scaled ladder", journal, f"(state, swap): one ladder step on state = ({', '.join(record)})", 2)


def edwards_double(field: EmittingField[E], point: Record = POINT) -> Formula:
    journal = Journal(field)
    _store_point(journal, point, formulas.edwards_double(journal, _load_point(journal, 0, point)))
    return Formula("double", journal, f"(p): p = 2 p, where p = ({', '.join(point)})", 1)


def edwards_add(field: EmittingField[E], point: Record = POINT, addend: Record = ADDEND) -> Formula:
    journal = Journal(field)
    p, q = _load_point(journal, 0, point), Addend(**journal.load(field.code.pointer(1), addend))
    _store_point(journal, point, formulas.edwards_add(journal, p, q))
    return Formula("add", journal, f"(p, q): p = p + q, where q = ({', '.join(addend)})", 2)


def edwards_addend(field: EmittingField[E], point: Record = POINT, addend: Record = ADDEND) -> Formula:
    """t2d comes out tight, so that its negative is loose."""
    journal = Journal(field)
    q = formulas.edwards_addend(journal, _load_point(journal, 1, point))._asdict()
    journal.store(field.code.pointer(0), {**addend, "t2d": "tight"}, q)
    return Formula("addend", journal, f"(q, p): q = ({', '.join(addend)}) of p. They must not overlap.", 2)


def _load_point(journal: Journal[E], argument: int, record: Record) -> Point[E]:
    p = journal.load(journal.field.code.pointer(argument), record)
    return Point(p["x"], p["y"], p["z"], p["t"]) if "t" in record else Point(**p)


def _store_point(journal: Journal[E], record: Record, point: Point[E]) -> None:
    formed = {"t": formulas.extended_coordinate(journal, point)} if "t" in record else {}
    journal.store(journal.field.code.pointer(0), record, point._asdict() | formed)
