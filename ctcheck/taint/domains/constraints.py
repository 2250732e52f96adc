"""Path constraints: what the branches along a path have shown about its forms.

They describe the values that the atoms can have together: each listed form lies in its interval. Nothing is learnt from
a secret, so they hold in both of two calls that take the path.
"""

import functools
import itertools
from collections.abc import Callable, Iterator

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.budget import Budget
from ctcheck.taint.domains.bits import Plain, bits, masks
from ctcheck.taint.domains.intervals import (
    EVERYTHING,
    HALF,
    MODULUS,
    Interval,
    join_interval,
    leq_interval,
    meet,
    normal,
    scaled,
    snapped,
    window,
)
from ctcheck.taint.domains.linear import (
    WORD,
    Atom,
    Linear,
    Number,
    add,
    as_narrow,
    atoms_in,
    block_size,
    from_terms,
    lone_atom,
    low_bits,
    plus,
    substituted,
    subtract,
)

COMPARISONS = ("less", "less_signed", "equal")

Key = Linear | tuple[Number, int]


class Constraints:
    """Intervals for forms, and for the low bits of forms. `assuming` makes new constraints; `narrow` changes these."""

    __slots__ = ("_ranges", "budget", "is_of_one_call", "known", "solved")

    def __init__(self, known: dict[Key, Interval] | None = None, budget: Budget | None = None) -> None:
        self.known = known or {}
        self.budget = budget or Budget(0)
        self.solved: dict[tuple[Linear, int], Interval] = {}  # by `solver.py`
        self.is_of_one_call = False  # then it may learn about secrets, and must not become a state's
        self._ranges: dict[Linear | Atom, Interval] = {}

    def copy(self) -> "Constraints":
        if len(self.known) <= tuning.MOST_CONSTRAINTS:
            return Constraints(self.known.copy(), self.budget)
        constraints = list(self.known.items())  # the first are about the arguments, and the last about the code at hand
        return Constraints(
            dict(constraints[: tuning.MOST_CONSTRAINTS // 4] + constraints[-tuning.MOST_CONSTRAINTS // 2 :]),
            self.budget,
        )

    def about(self, is_needed: Callable[[Atom], bool]) -> "Constraints":
        """Only the constraints whose atoms are all needed."""
        forms = ((key, key if isinstance(key, Linear) else key[0]) for key in self.known)
        return Constraints(
            {key: self.known[key] for key, form in forms if all(map(is_needed, atoms_in(form)))}, self.budget
        )

    def range(self, value: Number) -> Interval:
        if isinstance(value, int):
            return (value, value) if 0 <= value < HALF else normal(value, value)
        found = self._ranges.get(value)
        if found is None:
            if value.constant:
                found = self.range(value.shifts[0])
                found = found[0] + value.constant, found[1] + value.constant
            else:
                self.budget.spent += tuning.RANGE_WORK
                (count, residue), found = value.alignment, self._combined(value)
                found = (count and snapped(found, 1 << count, residue)) or found
            found = self._ranges[value] = normal(*found)
        return found

    def constant(self, value: Number) -> int | None:
        low, high = self.range(value)
        return low & WORD if low == high else None

    def step(self, value: Linear) -> int:
        """A number that divides the distance from the start of its range to each of its values."""
        core, factor = value.core
        low, high = scaled(self.range(core), factor, value.constant)
        exact = high - low < MODULUS and normal(low, high) == self.range(value)
        return max(1 << value.alignment[0], abs(factor) if exact else 1)

    def bits(self, value: Linear) -> Plain:
        low, high = window(self.range(value))
        count, residue = value.alignment
        unknown = mask((low ^ high).bit_length()) & ~mask(count)
        ones = low & ~unknown & ~mask(count) | residue
        if atom := lone_atom(value):
            own_ones, own_unknown, _ = masks(atom.known)
            ones, unknown = ones | own_ones, unknown & own_unknown
        return bits(ones, unknown, -value.secret, value.pointer)

    def resolved(self, value: Number) -> Number:
        """With each atom whose side is known replaced by its value on that side."""
        for atom in atoms_in(value) if isinstance(value, Linear) and value.gates else ():
            if atom.gate and (taken := self.constant(atom.gate[0])) is not None:
                if atom.form in self.known:  # what was learnt of the atom holds for the value that it stood for
                    chosen = atom.gate[1 + taken]
                    self.note(chosen, meet(self.range(chosen), self.known[atom.form]) or self.range(chosen))
                simpler = substituted(value, atom, atom.gate[1 + taken])
                if simpler is not value:
                    return self.resolved(simpler)
        return value

    def truncated(self, value: Number, width: int) -> Number:
        """Its low `width` bits, with no new atom where it cannot wrap."""
        if isinstance(value, int) or width >= 64:
            return value & mask(width) if isinstance(value, int) else value
        low, high = self.range(value)
        if low >> width == high >> width:
            return plus(value, -(low >> width << width))
        result = low_bits(value, width)
        if isinstance(result, Linear):
            inner = result.terms[0][0].args[0]
            low, high = self.range(inner)
            if low >> width == high >> width:
                return plus(inner, result.constant - (low >> width << width))
        return result

    def simplified(self, value: Number) -> Number:
        """The same number, without the `low` atoms whose forms cannot wrap here."""
        for atom, factor in value.terms if isinstance(value, Linear) else ():
            if atom.kind == "low":
                value = add(value, subtract(self.truncated(*atom.args), atom.form), factor)
        return value

    def equal_forms(self, value: Number) -> Iterator[Number]:
        """The same number without its newest atom, by each equation about that, as the exit of a loop gives."""
        for atom, factor in value.terms[-1:] if isinstance(value, Linear) else ():
            for key in atom.keys[-tuning.MOST_COMBINED :]:
                (low, high), (times, rest) = self.known.get(key, EVERYTHING), divmod(factor, dict(key.terms)[atom])
                if low == high and not rest and not key.pointer:  # an equal address may be of another object
                    yield add(value, plus(key, -low), -times)

    def wrapped(self, value: Number, width: int) -> Number:
        """What a result of that width is kept as."""
        return (width == 32 and as_narrow(value)) or self.truncated(value, width)

    def sign_extended(self, value: Number, width: int) -> Number:
        if width >= 64:
            return value
        half, unsigned = 1 << width - 1, self.truncated(value, width)
        if window(self.range(unsigned))[1] < half:
            return unsigned
        return plus(self.truncated(plus(value, half), width), -half)

    def operands(self, comparison: Atom) -> tuple[Number, Number]:
        """What it compares, extended to 64 bits."""
        width, a, b = comparison.args
        extend = self.sign_extended if comparison.kind in ("less_signed", "overflow") else self.truncated
        return extend(a, width), extend(b, width)

    def _direct(self, form: Number) -> Interval:
        """By adding up the ranges of its atoms, and from a constraint about the whole."""
        if isinstance(form, int):
            return form, form
        core, factor = form.core
        low = high = 0
        for atom, own in core.terms:
            least, most = self._ranges.get(atom) or self._atom_range(atom)
            low, high = (low + least * own, high + most * own) if own > 0 else (low + most * own, high + least * own)
        if len(core.terms) > 1 and core in self.known:
            low, high = meet((low, high), self.known[core]) or (low, high)
        if (
            (high - low) * abs(factor) >= MODULUS
            and isinstance(whole := add(0, core, abs(factor)), Linear)
            and whole in self.known
        ):
            return normal(*scaled(self.known[whole], 1 if factor > 0 else -1, form.constant))
        return normal(*scaled((low, high), factor, form.constant))

    def _own_range(self, form: Linear) -> Interval:
        """Without what follows from constraints about other forms, which those who build on it would not see."""
        count, residue = form.alignment
        return snapped(found := self._direct(form), 1 << count, residue) or found

    def _combined(self, form: Linear) -> Interval:
        """Also as a multiple of some constraint's form plus a rest."""
        found = self._direct(form)
        if len(form.terms) > 1 and (unit := block_size(form)) > 1 and (found[1] - found[0]) * unit < HALF:
            low, high = scaled(found, unit)
            least, most = meet((low, high), self._direct(add(0, form, unit))) or (low, high)
            found = (-(-least // unit), most // unit) if low <= least <= most - most % unit and most <= high else found
        for atom, factor in form.terms:
            if atom.keys:
                for key in itertools.islice(filter(self.known.__contains__, reversed(atom.keys)), tuning.MOST_COMBINED):
                    self.budget.spent += tuning.COMBINED_WORK
                    times, left_over = divmod(factor, dict(key.terms)[atom])
                    if not left_over and (len(form.terms) > 1 or len(key.terms) == 2):
                        part, rest = scaled(self.known[key], times), self._direct(add(form, key, -times))
                        found = meet(found, (part[0] + rest[0], part[1] + rest[1])) or found
        return found

    def _atom_range(self, atom: Atom) -> Interval:
        count, residue = atom.form.alignment
        found = self.known.get(atom.form, atom.bounds)
        found = (count and snapped(found, 1 << count, residue)) or found
        if (atom.args or atom.gate or atom.guards) and found[0] != found[1]:
            self._ranges[atom] = normal(*found)  # constraints may lead from its definition back to it
            found = meet(found, self._from_definition(atom)) or found
            found = (count and snapped(found, 1 << count, residue)) or found
        self._ranges[atom] = found = normal(*found)
        return found

    def _from_definition(self, atom: Atom) -> Interval:
        kind, args = atom.kind, atom.args
        if atom.gate:
            taken = self.constant(atom.gate[0])
            return atom.bounds if taken is None else self.range(atom.gate[1 + taken])
        if kind == "side":
            first, second = (all(self._allows(form, held) for form, held in guards) for guards in atom.guards)
            return int(second and not first), int(second or not first)
        if kind == "low":
            return window(self._low_range(*args), args[1])
        if kind == "high":
            low, high = window(self.range(args[0]))
            return low >> args[1], high >> args[1]
        if kind in ("quotient", "remainder", "scaled"):
            return _divided(kind, *window(self.range(args[0])), *args[1:])
        if kind in ("and", "xor"):
            a, b = self.range(args[0]), self.range(args[1])
            results = [x & y if kind == "and" else x ^ y for x in a for y in b]
            return min(results), max(results)
        if kind in COMPARISONS:
            yes, no = self._differences(atom)
            difference = self.range(subtract(*self.operands(atom)))
            possible = [side[0] <= side[1] and meet(side, difference) is not None for side in (yes, no)]
            return int(not possible[1] and possible[0]), int(possible[0] or not possible[1])
        if kind == "overflow":
            a, b = (window(self.range(side), signed=True) for side in self.operands(atom))
            return 0, int(a[0] - b[1] < -(1 << args[0] - 1) or a[1] - b[0] >= 1 << args[0] - 1)
        return atom.bounds

    def _allows(self, form: Linear, interval: Interval) -> bool:
        """Only a form that something is known about can contradict what one side knew."""
        return form not in self.known or meet(self.known[form], interval) is not None

    def _low_range(self, form: Linear, width: int) -> Interval:
        found = self.range(form)
        if known := self.known.get((plus(form, -form.constant), width)):
            return meet(found, scaled(known, 1, form.constant), 1 << width) or found
        return found

    def _differences(self, comparison: Atom) -> tuple[Interval, Interval]:
        """Where `a - b` lies if the comparison holds, and if it does not."""
        if comparison.kind == "equal":
            return (0, 0), (1, WORD)
        a, b = (window(self.range(side), signed=comparison.kind != "less") for side in self.operands(comparison))
        low, high = a[0] - b[1], a[1] - b[0]
        return (low, min(high, -1)), (max(low, 0), high)

    def assuming(self, truth: Number, holds: bool) -> "Constraints | None":
        """The constraints on the side of a branch where `truth` is as given, or None if no call gets there."""
        constraints = self.copy()
        constraints.is_of_one_call = self.is_of_one_call
        return constraints if constraints.narrow(truth, (int(holds), int(holds))) else None

    def on_side(self, chooser: Linear, second: bool) -> "Constraints | None":
        """As `assuming`, and what is known of the atoms that this resolves is then known of their values."""
        constraints = self.assuming(chooser, second)
        for key, interval in self.known.items() if constraints else ():
            if (
                constraints
                and isinstance(key, Linear)
                and key.gates
                and not constraints.narrow(constraints.resolved(key), interval)
            ):
                return None
        return constraints

    def narrow(self, value: Number, interval: Interval) -> bool:
        """Record that the value lies in the interval. False if it cannot."""
        before = self.range(value)
        after = meet(before, interval)
        if after is None or isinstance(value, int) or (value.secret and not self.is_of_one_call):
            return after is not None
        count, residue = self._low_bits(value) if self.budget.may_solve else value.alignment
        after = snapped(after, 1 << count, residue)
        if after is None or leq_interval(before if len(value.terms) > 1 else self._own_range(value), after):
            return after is not None
        core, factor = value.core
        if abs(factor) > 1:
            whole = scaled(self.range(core), factor, value.constant)
            after = meet(whole, after)
            if after is None or whole[1] - whole[0] >= MODULUS or not whole[0] <= after[0] <= after[1] <= whole[1]:
                return after is not None
        low, high = scaled(scaled(after, 1, -value.constant), 1 if factor > 0 else -1)
        low, high = -(-low // abs(factor)), high // abs(factor)
        return low <= high and self._narrow_core(core, normal(low, high))

    def _low_bits(self, form: Linear) -> tuple[int, int]:
        """As its `alignment`, also as a multiple of a form whose low bits a branch has fixed, plus a rest.

        That is how an unrolled loop shows that it will meet its end, once it has dealt with the remainder.
        """
        best = form.alignment
        fixed = [(key, low) for key, (low, high) in self.known.items() if low == high and type(key) is tuple]
        for ((part, width), low), shift in itertools.product(fixed[-tuning.MOST_COMBINED :], range(7)):
            for times in (1 << shift, -1 << shift) if width + shift > best[0] else ():
                rest = add(form, part, -times)
                count, residue = (64, rest) if isinstance(rest, int) else rest.alignment
                count = min(count, width + shift)
                best = max(best, (count, residue + times * low & mask(count)))
        return best

    def note(self, value: Number, interval: Interval) -> None:
        """A cheaper `narrow` for a form with a new atom in it: nothing is drawn from the constraint."""
        if isinstance(value, Linear) and abs(value.core[1]) == 1 and not leq_interval(self._direct(value), interval):
            self._record(value.core[0], normal(*scaled(scaled(interval, 1, -value.constant), value.core[1])))

    def note_multiple(self, value: Linear, interval: Interval) -> None:
        """As `note`, for a multiple that may have wrapped, and so says nothing of what it is a multiple of."""
        core, factor = value.core
        if isinstance(whole := add(0, core, abs(factor)), Linear):
            self.known[whole] = normal(*scaled(scaled(interval, 1, -value.constant), 1 if factor > 0 else -1))
            self._ranges.clear()

    def _record(self, core: Linear, interval: Interval) -> None:
        self.known[core] = interval
        self.solved.clear()
        self._ranges.clear()
        if len(core.terms) > 1:
            for atom, _ in core.terms:
                if core not in atom.keys[-tuning.MOST_COMBINED :]:
                    atom.keys = [*atom.keys[-20 * tuning.MOST_COMBINED :], core]

    def _narrow_core(self, core: Linear, interval: Interval) -> bool:
        if atom := lone_atom(core):
            feasible = self._narrow_definition(atom, interval)
            self._record(core, interval)
            return feasible
        self._record(core, interval)
        if (unit := block_size(core)) > 1:
            self.note(add(0, core, unit), scaled(interval, unit))
        buffers = [atom for atom, factor in core.terms if atom.extent != 0 and abs(factor) == 1]
        if len(buffers) == 2 and not (self._keep_apart(*buffers) and self._keep_apart(*buffers[::-1])):
            return False
        for atom, factor in core.terms:
            if atom.kind != "base":
                rest = self.range(from_terms(term for term in core.terms if term[0] is not atom))
                if not self.narrow(add(0, atom.form, factor), (interval[0] - rest[1], interval[1] - rest[0])):
                    return False
        return True

    def _keep_apart(self, a: Atom, b: Atom) -> bool:
        """If one buffer starts before another ends, it also ends before the other starts."""
        gap = subtract(a.form, b.form)
        if min(self.range(a.extent)[0], self.range(b.extent)[0]) > 0 and self.range(subtract(gap, b.extent))[1] < 0:
            return self.narrow(add(gap, a.extent), (-HALF, 0))
        return True

    def _narrow_definition(self, atom: Atom, interval: Interval) -> bool:
        kind, args = atom.kind, atom.args
        if atom.gate:
            chooser, *values = atom.gate
            fitting = [index for index, value in enumerate(values) if meet(self.range(value), interval)]
            if len(fitting) != 1:
                return bool(fitting)
            return self.narrow(chooser, (fitting[0], fitting[0])) and self.narrow(values[fitting[0]], interval)
        if kind == "low":
            return self._narrow_low(args[0], args[1], interval)
        if kind == "high":
            return self.narrow(args[0], (interval[0] << args[1], (interval[1] + 1 << args[1]) - 1))
        if kind == "quotient":
            return self.narrow(args[0], (interval[0] * args[1], min((interval[1] + 1) * args[1] - 1, WORD)))
        if interval[0] != interval[1]:
            return True
        if kind == "side":
            return all(self.narrow(form, held) for form, held in atom.guards[interval[0]])
        if kind in COMPARISONS:
            return self._narrow_comparison(atom, bool(interval[0]))
        if kind == "and" and interval[0]:  # equalities last, since `x != 0` says more once `x >= 0` is known
            return all(self.narrow(part, (1, 1)) for part in sorted(args, key=lambda p: p.terms[0][0].kind == "equal"))
        if kind == "and":
            return self._narrow_to_any([self.assuming(part, False) for part in args])
        if kind == "xor":
            sides = [(self.assuming(args[0], bool(first)), first != interval[0]) for first in (0, 1)]
            return self._narrow_to_any([side and side.assuming(args[1], second) for side, second in sides])
        return True

    def _narrow_to_any(self, sides: "list[Constraints | None]") -> bool:
        if any(sides):
            self.known, self._ranges = functools.reduce(Constraints.join, filter(None, sides)).known, {}
        return any(sides)

    def _narrow_low(self, form: Linear, width: int, interval: Interval) -> bool:
        after = meet(self._low_range(form, width), interval, 1 << width)
        if after is None:
            return False
        self.known[plus(form, -form.constant), width] = scaled(after, 1, -form.constant)
        self._ranges.clear()
        whole = self.range(form)
        part = meet(whole, after, 1 << width) if whole[1] - whole[0] < 1 << width else None
        if after[0] == after[1] and not part and whole[1] - whole[0] < HALF:
            part = snapped(whole, 1 << width, after[0])
        return self.narrow(form, part) if part and whole[0] <= part[0] <= part[1] <= whole[1] else True

    def _narrow_comparison(self, comparison: Atom, holds: bool) -> bool:
        a, b = self.operands(comparison)
        low, high = self._differences(comparison)[not holds]
        if low > high or not self.narrow(subtract(a, b), (low, high)):
            return False
        if comparison.kind == "equal":
            return not holds or (self.narrow(a, self.range(b)) and self.narrow(b, self.range(a)))
        if isinstance(a, Linear) and isinstance(b, Linear) and a.pointer and b.pointer:
            return True
        small, large = (a, b) if holds else (b, a)
        low = window(self.range(small), signed=comparison.kind != "less")[0]
        high = window(self.range(large), signed=comparison.kind != "less")[1]
        return (
            low + holds <= high and self.narrow(small, (low, high - holds)) and self.narrow(large, (low + holds, high))
        )

    def join(self, other: "Constraints") -> "Constraints":
        """What holds on both paths."""
        if other is self:
            return self
        joined, blank = {}, Constraints()
        for key, interval in (self.known | other.known).items():
            if self.known.get(key) == other.known.get(key):
                joined[key] = interval
            elif isinstance(key, Linear):
                both = join_interval(self.range(key), other.range(key))
                if not leq_interval(blank._direct(key), both):
                    joined[key] = normal(*both)
            elif isinstance(key[0], Linear):
                both = join_interval(self._low_range(key[0], key[1]), other._low_range(key[0], key[1]), 1 << key[1])
                if both[1] - both[0] < mask(key[1]):
                    joined[key] = both
        return Constraints(joined, self.budget)

    def leq(self, other: "Constraints") -> bool:
        """Whether these imply the others."""
        return len(other.widen(self).known) == len(other.known)

    def widen(self, new: "Constraints") -> "Constraints":
        """Only those of these that the new ones imply."""

        def is_implied(key: Key, wide: Interval) -> bool:
            if isinstance(key, Linear):
                return any(leq_interval(narrow, wide) for narrow in (new.known.get(key, EVERYTHING), new.range(key)))
            return key in new.known and join_interval(wide, new.known[key], 1 << key[1]) == wide

        return Constraints({key: wide for key, wide in self.known.items() if is_implied(key, wide)}, self.budget)


def _divided(kind: str, low: int, high: int, by: int, count: int = 0) -> Interval:
    if kind == "remainder":
        return (low % by, high % by) if low // by == high // by else (0, by - 1)
    return (low // by, high // by) if kind == "quotient" else (low * by >> count, high * by >> count)
