"""x86-64 `ifma`: independent field elements, one in each 64-bit lane, as five limbs of 51 bits.

`vpmadd52luq` and `vpmadd52huq` add the low and the high 52 bits of a product to a lane. They ignore what their factors
have above bit 51, so factors must be carried first. Products are left uncarried, and are added and subtracted so.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from ctcheck.kernels.assembly.avx512 import Avx512, under
from ctcheck.kernels.assembly.code import Address, Value, View
from ctcheck.kernels.field.interface import Bound, Layout, Limb
from ctcheck.kernels.field.x86_64_columns import Column, ColumnField, Element

WIDTH = 51
P_LIMBS = (2**WIDTH - 19, *[2**WIDTH - 1] * 4)
MAXIMA = {"tight": 2**51 + 2**18, "loose": 2**52 - 1, "product": 300 * 2**52}
BIAS = tuple(1024 * limb for limb in P_LIMBS)
"""A multiple of p from which any product can be taken limb by limb."""


class Term(NamedTuple):
    """`weight` x y, where `limbs` says which limb of its element each factor is. The weight is 1 or 2."""

    limbs: tuple[int, int]
    weight: int
    x: Column
    y: Column


Half = tuple[str, Column, Column]
"""The low or the high half of a product, and its factors."""
Halves = dict[int, list[Half]]
"""By weight, what one column takes."""


def limbs_of(number: int) -> list[int]:
    return [number >> WIDTH * i & 2**WIDTH - 1 for i in range(5)]


def product_terms(x: Sequence[Column], y: Sequence[Column]) -> list[Term]:
    return [Term((i, j), 1, a, b) for i, a in enumerate(x) for j, b in enumerate(y)]


def square_terms(x: Element) -> list[Term]:
    return [Term((i, j), 1 if i == j else 2, x[i], x[j]) for i in range(5) for j in range(i, 5)]


def halves_of(terms: Iterable[Term]) -> dict[int, Halves]:
    """By column. A high half counts twice in the next column."""
    halves: defaultdict[int, Halves] = defaultdict(dict)
    for (i, j), weight, x, y in terms:
        halves[i + j].setdefault(weight, []).append(("low", x, y))
        halves[i + j + 1].setdefault(2 * weight, []).append(("high", x, y))
    return halves


class IfmaField(ColumnField):
    """With `hurried`, a product takes more instructions and fewer cycles from start to end, for when nothing else can
    overlap it. With `by_vpmullq`, that multiplies by 19, which AMD's cores do quickly and Intel's slowly."""

    BIAS = BIAS
    code: Avx512

    def __init__(self, code: Avx512, *, hurried: bool = False, by_vpmullq: bool = False) -> None:
        self.code, self.size = code, 5 * code.VECTORS.size
        self._hurried, self._by_vpmullq = hurried, by_vpmullq

    def mul(self, x: Element, y: Element) -> Element:
        return self.total(product_terms(x, y))

    def sqr(self, x: Element) -> Element:
        return self.total(square_terms(x))

    def mul_small_add(self, x: Element, factor: int, y: Element) -> Element:
        return self.total(product_terms(x, [self.splat(factor)]), y)

    def constant(self, number: int) -> Element:
        return tuple(map(self.splat, limbs_of(number)))

    def select(self, x: Element, y: Element) -> Element:
        return tuple(
            Column(self.code.op("vpblendmq", under(self._mask), b.value, a.value), max(a.maximum, b.maximum))
            for a, b in zip(x, y, strict=True)
        )

    def carried(self, x: Element) -> Element:
        """The carries are short, so all five go at once."""
        if all(limb.maximum <= MAXIMA["loose"] for limb in x):
            return x
        return self._carried(x)

    def scaled(self, x: Element, factors: Sequence[int], addend: Element) -> Element:
        """x times a small factor for each lane, plus the addend, carried. Neither need be carried first.

        The multiplier reads the low 52 bits of a limb. The bits above those weigh as much as its high half.
        """
        factor = Column(self.code.vector(factors), max(factors))
        lows, highs = [], []
        for limb, start in zip(x, addend, strict=True):
            bottom, top = Column(limb.value, min(limb.maximum, 2**52 - 1)), self._shifted_right(limb, 52)
            lows.append(self._accumulate(start, "low", bottom, factor))
            high = self._chain([("high", bottom, factor), ("low", top, factor)])
            highs.append(self.plus(high, high))
        return self._carried(lows, highs)

    def _carried(self, x: Sequence[Column], more: Sequence[Column] = ()) -> Element:
        """Each limb also passes on its column of `more`."""
        mask = self.splat(2**WIDTH - 1)
        carries = {i: self._shifted_right(x[i], WIDTH) for i in (4, 0, 1, 2, 3)}
        kept = [Column(self.code.op("vpandq", limb.value, mask.value), mask.maximum) for limb in x]
        lowest = self._accumulate(kept[0], "low", reduce(self.plus, more[4:], carries[4]), self.splat(19))
        return (lowest, *(reduce(self.plus, [kept[i + 1], carries[i], *more[i : i + 1]]) for i in range(4)))

    def _shifted_right(self, x: Column, count: int) -> Column:
        return Column(self.code.op("vpsrlq", x.value, count), x.maximum >> count)

    def total(self, terms: Iterable[Term], addend: Element | None = None) -> Element:
        """The sum of the terms and the addend, in five columns."""
        halves, limbs = halves_of(terms), []
        for k in range(5):
            own = [addend[k]] if addend else []
            if k + 5 not in halves:
                limbs.append(self._column(halves[k], {1: own}))
                continue
            wrapped = self._column(halves[k + 5], {})
            if self._hurried or self._by_vpmullq:
                times_19 = self._times_19(wrapped)
                limbs.append(self.plus(self._column(halves[k], {1: own}), times_19))
                continue
            if 4 in halves[k]:  # the column's own doublings make most of 19 = 4 * 4 + 2 + 1
                heavier = {4: [self._doubled(wrapped, 2)], 2: [wrapped]}
            else:  # 19 = 2 (8 + 1) + 1
                heavier = {2: [self._doubled(wrapped, 3), wrapped]}
            limbs.append(self._column(halves[k], {**heavier, 1: [wrapped, *own]}))
        return tuple(limbs)

    def _column(self, halves: Halves, addends: Mapping[int, Sequence[Column]]) -> Column:
        """By Horner's rule on the weights, which are powers of two. The addends too are given by their weights."""
        total = None
        for weight in (4, 2, 1):
            doubled = self.plus(total, total) if total else None
            own = reduce(self.plus, addends[weight]) if addends.get(weight) else None
            if doubled and not self._hurried:
                own, doubled = self.plus(own, doubled) if own else doubled, None
            if weight in halves:
                own = self._chain(halves[weight], own)
            total = self.plus(own, doubled) if own and doubled else own or doubled
        assert total
        return total

    def _chain(self, halves: Iterable[Half], start: Column | None = None) -> Column:
        total = start or Column(self.code.op("vpxorq:zero"), 0)
        for half in halves:
            total = self._accumulate(total, *half)
        return total

    def _doubled(self, x: Column, times: int) -> Column:
        """By additions, since Intel's cores shift 512 bits on the one port that also multiplies them."""
        for _ in range(times):
            x = self.plus(x, x)
        return x

    def _accumulate(self, total: Column, half: str, x: Column, y: Column) -> Column:
        assert max(x.maximum, y.maximum) < 2**52
        most = x.maximum * y.maximum
        maximum = total.maximum + (min(most, 2**52 - 1) if half == "low" else most >> 52)
        assert maximum < 2**64
        return Column(self.code.op(f"vpmadd52{half[0]}uq", total.value, x.value, y.value), maximum)

    def _times_19(self, x: Column) -> Column:
        if self._by_vpmullq:
            return self._times(x, 19)
        times_16 = Column(self.code.op("vpsllq", x.value, 4), 16 * x.maximum)
        return self.plus(self.plus(x, x), self.plus(x, times_16))

    def _times(self, x: Column, factor: int) -> Column:
        assert factor * x.maximum < 2**64
        if factor <= 2:
            return self._doubled(x, factor - 1)
        if factor == 4:
            return Column(self.code.op("vpsllq", x.value, 2), 4 * x.maximum)
        return Column(self.code.op("vpmullq", x.value, self.splat(factor).value), factor * x.maximum)

    def splat(self, number: int) -> Column:
        return Column(self.code.vector([number] * self.code.lanes), number)

    def load(self, address: Address, bounds: Sequence[Bound]) -> list[Element]:
        return [
            tuple(Column(limb, MAXIMA[bound]) for limb in self.code.load(address + self.size * i, 5, self.code.VECTORS))
            for i, bound in enumerate(bounds)
        ]

    def store(self, address: Address, elements: Sequence[Element], bounds: Sequence[Bound]) -> None:
        for i, (element, bound) in enumerate(zip(elements, bounds, strict=True)):
            assert all(limb.maximum <= MAXIMA[bound] for limb in element)
            self.code.store(address + self.size * i, [limb.value for limb in element])

    def set_condition(self, bits: Value) -> None:
        self._mask = self.code.op("kmovb", View(bits, lambda register: f"e{register[1:]}"))

    def layouts(self, element: Element) -> list[Layout]:
        return [lane_layout(element, lane) for lane in range(self.code.lanes)]


def lane_layout(element: Element, lane: int) -> Layout:
    return Layout.of([Limb(c.value, 64 * lane, 64, WIDTH * i, c.maximum) for i, c in enumerate(element)])
