"""One value for two, where paths meet or a conditional move chooses."""

from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, join_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.intervals import Interval, join_interval
from ctcheck.taint.domains.linear import (
    Guards,
    Linear,
    Number,
    add,
    fresh,
    from_terms,
    gate,
    side,
    split_base,
    subtract,
)
from ctcheck.taint.domains.value_sets import as_ints, join_sets, set_of, span_of, value_of
from ctcheck.taint.domains.values import Pack, Value, extract, insert, plain, segments


class Joiner:
    """The first values hold under `left` and the second under `right`. `constraints` learns of the results."""

    def __init__(
        self,
        left: Constraints,
        right: Constraints,
        constraints: Constraints,
        is_right: Linear | None = None,
        gated: bool = True,
    ) -> None:
        self._is_gated = gated and left is not right
        self._is_right = is_right
        self.left, self.right, self.constraints = left, right, constraints
        self._merged: dict[tuple[Number, Number], Value] = {}
        self._differences: dict[tuple[Number, Number], Number] = {}

    def value(self, a: Value, b: Value, width: int) -> Value:
        if a is b or a == b:
            return a
        if width == 64 and {type(a), type(b)} == {Bits, Linear} and self.left is not self.right:
            a, b = (
                fresh(each) if isinstance(each, Bits) and _is_address(other) else each
                for each, other in ((a, b), (b, a))
            )
        if not isinstance(a, Pack) and not isinstance(b, Pack) and Bits in (type(a), type(b)):
            return join_bits(plain(a, self.left), plain(b, self.right))
        parts = segments(a, b, width)
        if len(parts) == 1 or (width > 64 and isinstance(a, int) and isinstance(b, int)):
            return self._whole(a, b, width)
        total: Value = 0
        for start, size in parts:
            part = self._whole(extract(a, start, size, self.left), extract(b, start, size, self.right), size)
            total = insert(total, part, start, size, self.constraints)
        return total

    def _whole(self, a: Value, b: Value, width: int) -> Value:
        if width > 64 or isinstance(a, Bits | Pack) or isinstance(b, Bits | Pack):
            return join_bits(plain(a, self.left), plain(b, self.right))
        if a == b:
            return a
        if (a, b) not in self._merged:  # copies of one variable stay equal
            first, second = self.left.resolved(a), self.right.resolved(b)
            same = first if first == second else self._same(first, second)
            self._merged[a, b] = result = self._numbers(first, second) if same is None else same
            if isinstance(result, Linear) and split_base(first)[0] is split_base(second)[0]:
                self._order(result, a, b)
        return self._merged[a, b]

    def _same(self, a: Number, b: Number) -> Number | None:
        """A form that equals the first on the left and the second on the right."""
        for mine, own, theirs, other in ((a, self.left, b, self.right), (b, self.right, a, self.left)):
            if isinstance(mine, Linear) and not mine.gates and other.simplified(mine) == theirs:
                return mine
            for form in own.equal_forms(mine) if self.constraints.budget.may_solve else ():
                is_gated = isinstance(form, Linear) and form.gates  # its guards would be of one side only
                if not is_gated and other.constant(subtract(form, theirs)) == 0:
                    return form
        return None

    def _gated(self, name: Number, a: Number, b: Number) -> Number:
        if isinstance(name, Linear) and self._is_gated:
            self._is_right = self._is_right or side((self._guards(self.left), self._guards(self.right)))
            gate(name, self._is_right, a, b)
        return name

    def _guards(self, constraints: Constraints) -> Guards:
        both = self.constraints.known
        own = [
            (key, held) for key, held in constraints.known.items() if both.get(key) != held and isinstance(key, Linear)
        ]
        return [(form, held) for form, held in own if form.gates < tuning.MOST_GATES - 1][-tuning.MOST_GUARDS :]

    def _numbers(self, a: Number, b: Number) -> Value:
        (root, a_offset), (other_root, b_offset) = split_base(a), split_base(b)
        if root is not other_root:
            choice = value_of(join_sets(set_of(a, self.left), set_of(b, self.right)), self.constraints)
            if isinstance(choice, Linear) and choice.terms[0][0].kind == "choice":
                return self._gated(choice, a, b)
            return choice
        if root is None and (ints := as_ints(a, self.left, b, self.right)):
            joined = self._numbers(*ints)
            if isinstance(joined, int | Linear):
                return self.constraints.truncated(joined, 32)
        common: Number = 0
        if isinstance(a, Linear) and isinstance(b, Linear):
            common = from_terms((term for term in a.terms if term in b.terms), a.constant)
        if not root and isinstance(common, int) and _are_data(self.left.range(a), self.right.range(b)):
            return join_bits(plain(a, self.left), plain(b, self.right))
        own = subtract(a, common), subtract(b, common)
        if own not in self._differences:
            self._differences[own] = self._multiple(*own) or self._gated(
                span_of(own[0], self.left).join(span_of(own[1], self.right)).value(), *own
            )
        result = add(common, self._differences[own])
        offset = subtract(result, root.form) if root else result
        self.constraints.note(offset, join_interval(self.left.range(a_offset), self.right.range(b_offset)))
        return result

    def _multiple(self, a: Number, b: Number) -> Number | None:
        """A multiple of an earlier pair plus a rest that is the same on both sides is that of the pair's join."""
        for factor in (1, -1, 2, 4, 8, -8, 16) if self.constraints.budget.may_solve else ():
            for (first, second), joined in list(self._differences.items())[-tuning.MOST_COMBINED :]:
                if isinstance(joined, Linear) and (rest := add(a, first, -factor)) == add(b, second, -factor):
                    total = add(rest, joined, factor)
                    if isinstance(total, Linear) and not (total.secret or total.pointer) and len(total.terms) <= 3:
                        return total
        return None

    def _order(self, result: Linear, a: Number, b: Number) -> None:
        for this, that, constraints in ((a, b, self.right), (b, a, self.left)):  # a minimum is at most each of the two
            low, high = constraints.range(subtract(that, this))
            if isinstance(this, Linear) and (low >= 0 or high <= 0) and low != high:
                self.constraints.note(subtract(result, this), (min(low, 0), max(high, 0)))


def _are_data(a: Interval, b: Interval) -> bool:
    """Too far apart for lengths or counters, and so not worth a name."""
    low, high = join_interval(a, b)
    return high - low >> 58 != 0 or (a[0] == a[1] and b[0] == b[1] and high - low >> 33 != 0)


def _is_address(value: Value) -> bool:
    """A pointer is worth keeping beside whatever a path that failed has left in its place."""
    return isinstance(value, Linear) and split_base(value)[0] is not None
