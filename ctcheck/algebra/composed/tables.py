"""Terms that depend on only a few bits, such as an entry that a digit picks, as tables of all their values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ctcheck.algebra import terms
from ctcheck.algebra.evaluation import FREE_KINDS, column, evaluate
from ctcheck.algebra.lowering import lower
from ctcheck.algebra.terms import Term, Value
from ctcheck.isa import operations

_MOST_BITS = 8


class Table(NamedTuple):
    """Row n has each value where `bits`, the lowest first, spell n."""

    bits: list[Term]
    rows: list[tuple[int, ...]]


def are_few_bits(free: Sequence[Term]) -> bool:
    return len(free) <= _MOST_BITS and all(terms.interval(term) == (0, 1) for term in free)


def tabulated(values: Sequence[Value]) -> Table | None:
    cone = terms.cone(values)
    bits = [term for term in cone if term.kind in FREE_KINDS]
    if not are_few_bits(bits):
        return None
    count, order = 1 << len(bits), tuple(bits)
    columns: dict[Value, Any] = {term: term.data for term in cone if term.kind == "table" and term.args == order}
    if any(isinstance(value, Term) and value not in columns for value in values):
        given = {term: column(entries) for term, entries in columns.items()}
        given |= {bit: column(number >> at & 1 for number in range(count)) for at, bit in enumerate(bits)}
        columns = evaluate(cone, given, count)
    rows = zip(*([value] * count if isinstance(value, int) else columns[value] for value in values), strict=True)
    return Table(bits, list(rows) if values else [()])


def lower_to_tables(kind: str, width: int, lane: int, args: Sequence[Value]) -> Value:
    """As `lower`, but an operation on few bits is carried out for each of their values, one word at a time."""
    if all(isinstance(arg, int) for arg in args):
        return lower(kind, width, lane, args)
    if width > 64 and width % 64 == 0 and (0 < lane <= 64 or (not lane and kind in (*terms.BITWISE, "not"))):
        words = ((at, [terms.bits(arg, at, 64) for arg in args]) for at in range(0, width, 64))
        return terms.join((at, lower_to_tables(kind, 64, lane % 64, parts)) for at, parts in words)
    if (table := tabulated(args)) is None:
        return lower(kind, width, lane, args)
    results = {row: operations.evaluate(kind, width, lane, row) for row in set(table.rows)}
    return _smallest_table(table.bits, [results[row] for row in table.rows])


def _smallest_table(bits: Sequence[Term], entries: Sequence[int]) -> Value:
    """Without the bits that make no difference."""
    kept = []
    for bit in bits:  # each turn makes the lowest bit of an entry's number the highest, or drops it
        clear, set_ = entries[::2], entries[1::2]
        if clear != set_:
            kept.append(bit)
        entries = clear if clear == set_ else [*clear, *set_]
    return terms.table(kept, entries)
