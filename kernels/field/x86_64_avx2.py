"""x86-64 `avx2`: four independent field elements at once, one in each 64-bit lane.

An element is ten limbs. `vpmuludq` multiplies the low 32 bits of each lane, and a lane has room for a whole column of
products.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain

from ctcheck.kernels.assembly.code import Address, Value, View
from ctcheck.kernels.assembly.x86_64 import X86, YMM, as_xmm
from ctcheck.kernels.field.interface import Bound, Layout, Limb
from ctcheck.kernels.field.ten_limbs import MAXIMA, TWO_P, WEIGHTS, WIDTHS, limbs_of, square_terms
from ctcheck.kernels.field.x86_64_columns import Column, ColumnField, Element


class VectorField(ColumnField):
    BIAS = TWO_P
    size = 320
    code: X86

    def __init__(self, code: X86) -> None:
        self.code = code

    def mul(self, x: Element, y: Element) -> Element:
        """Karatsuba on even and odd limbs: x y = (e + 2^52 o) + 2^26 (m - e - o).

        Here e, o and m are the products of the even limbs, of the odd limbs, and of their sums. Each of those is a
        number in five limbs of 51 bits, so 2^52 o is 2 o moved up by one limb.
        """
        if y[0].maximum > x[0].maximum:
            x, y = y, x
        odd, even = list(self._half_product(x[1::2], y[1::2])), list(self._half_product(x[::2], y[::2]))
        sums = [list(map(self._short_sum, operand[::2], operand[1::2])) for operand in (x, y)]

        def columns() -> Iterator[Column]:
            for k, mixed in enumerate(self._half_product(*sums)):
                moved = odd[k - 1] if k else self._times_19(odd[4])
                yield self.plus(self.plus(moved, moved), even[k])
                both = self.plus(even[k], odd[k])  # every term of this is also one of `mixed`, with the same bound
                yield Column(self.code.op("vpsubq", mixed.value, both.value), mixed.maximum - both.maximum)

        return self._carried(columns())

    def sqr(self, x: Element) -> Element:
        wrapped = [self.times(limb, self.splat(38 if j % 2 else 19)) for j, limb in enumerate(x)]
        multiples = {1: x, 2: [self.plus(limb, limb) for limb in x], 19: wrapped, 38: wrapped}
        columns = (
            (self.times(multiples[left][i], multiples[right][j]) for i, left, j, right in square_terms(k))
            for k in range(10)
        )
        return self._carried(reduce(self.plus, column) for column in columns)

    def mul_small_add(self, x: Element, factor: int, y: Element) -> Element:
        columns = [self.plus(self.times(a, self.splat(factor)), b) for a, b in zip(x, y, strict=True)]
        for k in (*range(1, 10, 2), *range(0, 10, 2)):  # the carries are short, so they need not wait for each other
            self._carry(columns, k)
        return tuple(columns)

    def constant(self, number: int) -> Element:
        return tuple(map(self.splat, limbs_of(number)))

    def select(self, x: Element, y: Element) -> Element:
        return tuple(
            Column(self.code.op("vpblendvb", b.value, a.value, self._mask), max(a.maximum, b.maximum))
            for a, b in zip(x, y, strict=True)
        )

    def _half_product(self, x: Sequence[Column], y: Sequence[Column]) -> Iterator[Column]:
        """The five columns of a product of five limbs. What wraps around is times 19: beforehand, if that fits."""
        early = all(19 * limb.maximum < 2**32 for limb in y)
        wrapped = [self._times_19(limb) for limb in y] if early else y
        for k in range(5):
            total = []
            if k < 4:
                upper = reduce(self.plus, map(self.times, x[k + 1 :], wrapped[:k:-1]))
                total = [upper if early else self._times_19(upper)]
            yield reduce(self.plus, chain(total, map(self.times, x[: k + 1], y[k::-1])))

    def _short_sum(self, x: Column, y: Column) -> Column:
        assert x.maximum + y.maximum < 2**32
        return Column(self.code.op("vpaddd", x.value, y.value), x.maximum + y.maximum, x.dirty or y.dirty)

    def _carried(self, columns: Iterator[Column]) -> Element:
        """Each column takes the carry of the one before as soon as it is complete."""
        limbs = [next(columns)]
        for k, column in enumerate(columns):
            limbs.append(column)
            self._carry(limbs, k)
        self._carry(limbs, 9)
        self._carry(limbs, 0)
        return tuple(limbs)

    def _carry(self, columns: list[Column], k: int) -> None:
        column, mask = columns[k], 2 ** WIDTHS[k] - 1
        carry = Column(self.code.op("vpsrlq", column.value, WIDTHS[k]), column.maximum >> WIDTHS[k])
        columns[k] = Column(self.code.op("vpand", column.value, self.splat(mask).value), mask)
        columns[(k + 1) % 10] = self.plus(columns[(k + 1) % 10], carry if k < 9 else self._times_19(carry))

    def _times_19(self, x: Column) -> Column:
        if x.maximum < 2**32:
            return self.times(x, self.splat(19))
        return reduce(self.plus, [x, self.plus(x, x), Column(self.code.op("vpsllq", x.value, 4), 16 * x.maximum)])

    def splat(self, number: int) -> Column:
        return Column(self.code.vector([number] * 4), number)

    def times(self, x: Column, y: Column) -> Column:
        assert max(x.maximum, y.maximum) < 2**32
        return Column(self.code.op("vpmuludq", x.value, y.value), x.maximum * y.maximum)

    def load(self, address: Address, bounds: Sequence[Bound]) -> list[Element]:
        return [
            tuple(map(Column, self.code.load(address + self.size * i, 10, YMM), MAXIMA[bound]))
            for i, bound in enumerate(bounds)
        ]

    def store(self, address: Address, elements: Sequence[Element], bounds: Sequence[Bound]) -> None:
        for i, (element, bound) in enumerate(zip(elements, bounds, strict=True)):
            assert all(limb.maximum <= most for limb, most in zip(element, MAXIMA[bound], strict=True))
            self.code.store(address + self.size * i, [limb.value for limb in element])

    def set_condition(self, bits: Value) -> None:
        self._mask = self.lane_mask(bits, [1, 2, 4, 8])

    def lane_mask(self, bits: Value, tested: Sequence[int]) -> Value:
        """All ones in each lane whose `tested` bit is set in `bits`."""
        code = self.code
        everywhere = code.op("vpbroadcastq", View(code.op("vmovq", bits), as_xmm))
        return code.op("vpcmpeqq", code.op("vpand", everywhere, code.vector(tested)), code.vector(tested))

    def layouts(self, element: Element) -> list[Layout]:
        return [
            Layout.of(
                [Limb(c.value, 64 * lane, 64, weight, c.maximum) for c, weight in zip(element, WEIGHTS, strict=True)]
            )
            for lane in range(4)
        ]
