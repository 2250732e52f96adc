"""x86-64 `avx2` for a single ladder: the independent operations of one step share the four lanes of a vector.

The formula asks for one operation at a time. Multiplications wait until there are four, and the one by a24 waits for
the one by x1; an addition and a subtraction of neighbouring lanes are one butterfly. Between multiplications, limbs k
and k + 5 share a lane, which halves the cost of adding and shuffling.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from ctcheck.kernels.assembly.code import Address, Value
from ctcheck.kernels.assembly.x86_64 import X86, YMM
from ctcheck.kernels.curve import A24
from ctcheck.kernels.field.interface import Bound, EmittingField, Layout, Limb
from ctcheck.kernels.field.ten_limbs import MAXIMA, TIGHT, TWO_P, WEIGHTS, WIDTHS, excess
from ctcheck.kernels.field.x86_64_avx2 import VectorField
from ctcheck.kernels.field.x86_64_columns import Column, Element

_SWAP_NEIGHBOURS = 0b01_00_11_10
_ONES = 2**64 - 1


@dataclass(frozen=True, eq=False)
class Packed:
    """Four elements. A lane of vector k holds limb k below limb k + 5."""

    vectors: Sequence[Value]
    bounds: Sequence[int]


@dataclass(eq=False)
class Lane:
    """An element, once `packed` is known. If the condition is set, it is in lane `otherwise` and not in `index`."""

    index: int
    packed: Packed | None = None
    otherwise: int | None = None


def _fixed_term(i: int, k: int) -> tuple[int, int]:
    """Which limb of a fixed element, times what, multiplies limb i of the other operand on the way to column k."""
    j = (k - i) % 10
    return j, excess(i, j) * (19 if i > k else 1)


MULTIPLES = tuple(dict.fromkeys((_fixed_term(i, k), _fixed_term(i, k + 5)) for k in range(5) for i in range(10)))
"""The table for multiplying by a24 and x1. Entry ((j, m), (k, n)) is (a24[j] m, a24[k] n, x1[j] m, x1[k] n)."""
TABLE_WORDS = tuple((element, *term) for pair in MULTIPLES for element in ("a24", "x1") for term in pair)
"""For each word of the table: the element, its limb, and the factor."""


def prepare_multiples(code: X86, table: Address, x1: Address) -> None:
    """Fill the table from a vector element that has a24 in its lower two lanes and x1 in its upper two."""
    limbs = code.load(x1, 10, YMM)
    pairs = [(code.op("vpblendd", limbs[j], limbs[k], 0b11001100), [m, n] * 2) for (j, m), (k, n) in MULTIPLES]
    code.store(table, [code.op("vpmuludq", pair, code.vector(factors)) for pair, factors in pairs])


class SpreadField(EmittingField[Lane]):
    size = 40
    code: X86

    def __init__(self, code: X86) -> None:
        self.code = code
        self._vectors = VectorField(code)
        self._butterflies: dict[Packed, Packed] = {}
        self._products: list[tuple[Lane, Lane, Lane]] = []
        self._by_a24: list[tuple[Lane, Lane, Lane]] = []
        self._fixed = Lane(0)

    def add(self, x: Lane, y: Lane) -> Lane:
        return Lane(x.index, self._butterfly(x, y))

    def sub(self, x: Lane, y: Lane) -> Lane:
        return Lane(y.index, self._butterfly(x, y))

    def mul(self, x: Lane, y: Lane) -> Lane:
        result = Lane(len(self._products))
        self._products.append((result, x, y))
        if len(self._products) == 4:
            results, xs, ys = zip(*self._products, strict=True)
            self._products = []
            packed = self._pack(self._vectors.mul(self._unpack(self._gather(ys)), self._unpack(self._gather(xs))))
            for lane in results:
                lane.packed = packed
        return result

    def sqr(self, x: Lane) -> Lane:
        return self.mul(x, x)

    def mul_small_add(self, x: Lane, factor: int, y: Lane) -> Lane:
        assert factor == A24 and not self._by_a24
        self._by_a24.append((Lane(1), x, y))
        return self._by_a24[0][0]

    def mul_square(self, fixed: Lane, x: Lane) -> Lane:
        """x (fixed x): the inner product has its multiples ready, and the outer one fills a lane that is free."""
        [(small_result, small_operand, addend)] = self._by_a24
        scaled = self._scale(self._gather([None, small_operand, None, x]))
        addends = self._gather([None, addend, None, None])
        vectors = [
            self.code.op("vpaddd", v, self.code.op("vpand", a, self.code.vector([0, _ONES, 0, 0])))
            for v, a in zip(scaled.vectors, addends.vectors, strict=True)
        ]
        small_result.packed = Packed(vectors, [a + b for a, b in zip(scaled.bounds, addends.bounds, strict=True)])
        return self.mul(x, Lane(3, small_result.packed))

    def select(self, x: Lane, y: Lane) -> Lane:
        """Costs nothing here: it changes the indices of the next permutation."""
        assert x.packed is y.packed
        return Lane(y.index, y.packed, otherwise=x.index)

    def _butterfly(self, x: Lane, y: Lane) -> Packed:
        """(a, b, c, d) to (a + b, a - b + 2p, c + d, c - d + 2p), with -b as its complement plus one."""
        source, code = x.packed, self.code
        assert source and source is y.packed and x.index % 2 == 0 and y.index == x.index + 1
        assert all(bound <= bias for bound, bias in zip(source.bounds, TWO_P, strict=True))
        if source not in self._butterflies:
            vectors = []
            for k, vector in enumerate(source.vectors):
                bias = code.vector([0, TWO_P[k] + 1 | TWO_P[k + 5] + 1 << 32] * 2)
                signed = code.op("vpxor", vector, code.vector([0, _ONES] * 2))
                swapped = code.shared("vpshufd", vector, _SWAP_NEIGHBOURS)
                vectors.append(code.op("vpaddd", code.op("vpaddd", signed, bias), swapped))
            self._butterflies[source] = Packed(vectors, [a + b for a, b in zip(source.bounds, TWO_P, strict=True)])
        return self._butterflies[source]

    def _gather(self, lanes: Sequence[Lane | None]) -> Packed:
        """These elements side by side. A lane that is `None` may hold anything."""
        sources = list(dict.fromkeys(lane.packed for lane in lanes if lane and lane.packed))
        vectors: list[Value] = []
        for source in sources:
            wanted = {i: lane for i, lane in enumerate(lanes) if lane and lane.packed is source}
            moved, mask = self._permute(source, wanted), sum(0b11 << 2 * i for i in wanted)
            vectors = [self.code.op("vpblendd", a, b, mask) for a, b in zip(vectors, moved, strict=False)] or moved
        return Packed(vectors, [max(source.bounds[k] for source in sources) for k in range(10)])

    def _permute(self, source: Packed, wanted: dict[int, Lane]) -> list[Value]:
        code = self.code
        if all(lane.otherwise is None for lane in wanted.values()):
            if all(lane.index == i for i, lane in wanted.items()):
                return list(source.vectors)
            if all(lane.index == i ^ 1 for i, lane in wanted.items()):
                return [code.shared("vpshufd", vector, _SWAP_NEIGHBOURS) for vector in source.vectors]
        lanes = [wanted[i] for i in range(4)]
        usual = [_halves(lane.index) for lane in lanes]
        change = [0 if lane.otherwise is None else _halves(lane.index) ^ _halves(lane.otherwise) for lane in lanes]
        indices = code.op("vpxor", code.shared("vpand", self._mask, code.vector(change)), code.vector(usual))
        return [code.op("vpermd", indices, vector) for vector in source.vectors]

    def _scale(self, operands: Packed) -> Packed:
        """Lane 1 times a24 and lane 3 times x1. Each takes two lanes: one for columns 0 to 4, one for 5 to 9."""
        code, vectors = self.code, self._vectors
        limbs = [
            Column(code.op("vpshufd", operands.vectors[i % 5], 0b10101010 if i < 5 else 0b11111111), bound, dirty=True)
            for i, bound in enumerate(operands.bounds)
        ]
        # Bounds are kept for each of the ten columns, since the two in one vector differ.
        bounds = [sum(limbs[i].maximum * _most(_fixed_term(i, k)) for i in range(10)) for k in range(10)]
        assert max(bounds) < 2**63
        columns: list[Value] = []

        def carry(k: int) -> None:
            widths = [WIDTHS[k], WIDTHS[k + 5]] * 2
            moved = code.op("vpsrlvq", columns[k], code.vector(widths))
            columns[k] = code.op("vpand", columns[k], code.vector([2**width - 1 for width in widths]))
            low, high = bounds[k] >> widths[0], bounds[k + 5] >> widths[1]
            bounds[k], bounds[k + 5] = 2 ** widths[0] - 1, 2 ** widths[1] - 1
            if k == 4:  # the lanes change places, and what leaves column 9 comes back times 19
                assert high < 2**32
                moved = code.op("vpshufd", moved, _SWAP_NEIGHBOURS)
                moved, high = code.op("vpaddq", moved, code.op("vpmuludq", moved, code.vector([18, 0] * 2))), 19 * high
            columns[(k + 1) % 5] = code.op("vpaddq", columns[(k + 1) % 5], moved)
            bounds[k + 1] += low
            bounds[(k + 6) % 10] += high

        for k in range(5):
            terms = [(_fixed_term(i, k), _fixed_term(i, k + 5)) for i in range(10)]
            factors = [Column(self._multiples[MULTIPLES.index(pair)], max(map(_most, pair))) for pair in terms]
            columns.append(reduce(vectors.plus, map(vectors.times, limbs, factors)).value)
            if k:
                carry(k - 1)
        carry(4)
        carry(0)
        return Packed([code.op("vpshufd", column, 0b10_00_10_00) for column in columns], bounds)

    def _pack(self, element: Element) -> Packed:
        op = self.code.op
        vectors = [op("vpor", element[k].value, op("vpsllq", element[k + 5].value, 32)) for k in range(5)]
        return Packed(vectors, [limb.maximum for limb in element])

    def _unpack(self, packed: Packed) -> Element:
        values = [*packed.vectors, *(self.code.op("vpsrlq", vector, 32) for vector in packed.vectors)]
        return tuple(Column(value, packed.bounds[i], dirty=i < 5) for i, value in enumerate(values))

    def load(self, address: Address, bounds: Sequence[Bound]) -> list[Lane]:
        [bound] = set(bounds)
        packed = Packed(self.code.load(address, 5, YMM), MAXIMA[bound])
        return [Lane(index, packed) for index in range(len(bounds))]

    def load_fixed(self, address: Address) -> Lane:
        self._multiples = self.code.load(address, len(MULTIPLES), YMM)
        return self._fixed

    def store(self, address: Address, elements: Sequence[Lane], bounds: Sequence[Bound]) -> None:
        [bound], packed = set(bounds), self._gather(elements)
        assert all(a <= b for a, b in zip(packed.bounds, MAXIMA[bound], strict=True))
        self.code.store(address, packed.vectors)

    def set_condition(self, bits: Value) -> None:
        self._mask = self._vectors.lane_mask(bits, [1] * 4)

    def layouts(self, element: Lane) -> list[Layout]:
        if element is self._fixed:
            places = [divmod(TABLE_WORDS.index(("x1", j, 1)), 4) for j in range(10)]
            limbs = [Limb(self._multiples[i], 64 * k, 64, WEIGHTS[j], TIGHT[j]) for j, (i, k) in enumerate(places)]
            return [Layout.of(limbs)]
        packed = element.packed
        if packed is None or element.otherwise is not None:
            return []
        start = 64 * element.index
        return [
            Layout.of(
                [Limb(packed.vectors[i % 5], start + i // 5 * 32, 32, WEIGHTS[i], packed.bounds[i]) for i in range(10)]
            )
        ]


def _halves(lane: int) -> int:
    """The two indices with which `vpermd` fetches a whole lane."""
    return 2 * lane | 2 * lane + 1 << 32


def _most(term: tuple[int, int]) -> int:
    limb, factor = term
    return TIGHT[limb] * factor
