"""x86-64 `ifma` for a single point: the independent multiplications of a formula share the lanes of one vector.

The formula asks for one operation at a time. Sums are only noted. Multiplications wait, one to a lane, until the lanes
are full or a result is needed. Then their operands are gathered from earlier products, summed, and carried.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ctcheck.kernels.assembly.avx512 import under
from ctcheck.kernels.assembly.code import Address, Value
from ctcheck.kernels.field.interface import Bound, EmittingField, Entry, Layout
from ctcheck.kernels.field.x86_64_columns import Column, Element
from ctcheck.kernels.field.x86_64_ifma import (
    BIAS,
    MAXIMA,
    IfmaField,
    Term,
    lane_layout,
    product_terms,
    square_terms,
)

_SWAP_NEIGHBOURS = 0b01_00_11_10


@dataclass(eq=False)
class Lane:
    """An element in one lane of `vector`, which is unset while its multiplication waits."""

    index: int
    vector: Element | None = None
    bound: Bound | None = None


@dataclass(frozen=True, eq=False)
class Sum:
    """Each term has a sign, 1 or -1."""

    terms: tuple[tuple[int, Lane], ...]


@dataclass(frozen=True, eq=False)
class Choice:
    if_set: "Node"
    otherwise: "Node"


@dataclass(frozen=True, eq=False)
class Late:
    """`factor` times `argument` plus `addend`, or with no factor the square of `argument`.

    It is computed on the way from one carry to the next, in the lane of the multiplication that uses it.
    """

    argument: "Node"
    factor: int | None = None
    addend: "Node" = Sum(())


Node = Lane | Sum | Choice | Late


class SpreadField(EmittingField[Node]):
    size = 40

    def __init__(self, vectors: IfmaField) -> None:
        self.code = self._code = vectors.code
        self._vectors, self._lanes = vectors, range(vectors.code.lanes)
        self._waiting: list[tuple[Lane, Node, Node]] = []
        self._carried: dict[Node, Node] = {}
        self._history: list[Entry[Node]] = []

    def add(self, x: Node, y: Node) -> Node:
        return Sum((*_terms(x), *_terms(y)))

    def sub(self, x: Node, y: Node) -> Node:
        return Sum((*_terms(x), *((-sign, lane) for sign, lane in _terms(y))))

    def mul(self, x: Node, y: Node) -> Node:
        if len(self._waiting) == len(self._lanes) or any(lane.vector is None for lane in (*_leaves(x), *_leaves(y))):
            self._multiply()
        self._waiting.append((Lane(len(self._waiting)), x, y))
        return self._waiting[-1][0]

    def sqr(self, x: Node) -> Node:
        return self.mul(x, x)

    def mul_small_add(self, x: Node, factor: int, y: Node) -> Node:
        return Late(x, factor, y)

    def mul_square(self, fixed: Node, x: Node) -> Node:
        return self.mul(fixed, Late(x))

    def constant(self, number: int) -> Node:
        return Lane(0, self._vectors.constant(number))

    def select(self, x: Node, y: Node) -> Node:
        """Costs nothing here: it changes the indices of the next permutation."""
        return Choice(x, y)

    def _multiply(self) -> None:
        if not self._waiting:
            return
        results, *operands = zip(*self._waiting, strict=True)
        self._waiting = []
        xs, ys = self._carry_operands(*operands)
        x = self._gather(xs)
        product = self._vectors.sqr(x) if xs == ys else self._vectors.mul(x, self._gather(ys))
        for result, a, b in zip(results, xs, ys, strict=True):
            result.vector = product
            self._history.append(Entry(result, "{} * {}", (a, b)))

    def _carry_operands(self, xs: Sequence[Node], ys: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        """Each as a carried lane, or a choice of two. That takes one vector, or two in turn if some are late."""
        if (late := [y for y in ys if isinstance(y, Late)]) and all(y.factor for y in late):
            return self._carry_and_scale(xs, ys)
        if late:
            early = [y.argument if isinstance(y, Late) else x for x, y in zip(xs, ys, strict=True)]
            first = self._carry(dict(enumerate(early)))
            left = [lane if x is node else self._ready(x) for x, node, lane in zip(xs, early, first, strict=True)]
            return left, self._carry(dict(enumerate(ys)), first)
        options = (each for x in (*xs, *ys) for each in ((x.if_set, x.otherwise) if isinstance(x, Choice) else (x,)))
        missing = [x for x in dict.fromkeys(options) if x not in self._carried and not _is_carried(x)]
        if missing == list(xs):
            self._carry(dict(enumerate(xs)))
        elif missing:
            self._carry(self._placed(missing))
        return list(map(self._ready, xs)), list(map(self._ready, ys))

    def _placed(self, sums: Sequence[Node]) -> dict[int, Node]:
        """In the lane of one of its terms, a sum needs one permutation fewer. A term that is subtracted is best, since
        it can be negated while the others move."""
        placed: dict[int, Node] = {}
        for x in sorted(sums, key=lambda x: min(sign for sign, _ in _terms(x))):
            terms = sorted(_terms(x), key=lambda term: (term[0], -term[1].index))
            wishes = (*(lane.index for _, lane in terms), *self._lanes)
            placed[next(index for index in wishes if index not in placed)] = x
        return placed

    def _carry_and_scale(self, xs: Sequence[Node], ys: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        """Where all that is late is small multiples. The second vector is then made from the first before its carry.

        A lane of the first has its y or the argument of that, unless its x would then be nowhere.
        """
        arguments = [y.argument if isinstance(y, Late) else y for y in ys]
        first = {i: arguments[i] if x in arguments else x for i, x in enumerate(xs)}
        factors, addends = [0 for _ in self._lanes], {}
        for i, y in enumerate(ys):
            assert not isinstance(y, Late) or y.argument is first[i]
            if isinstance(y, Late):
                factors[i], addends[i] = y.factor or 0, _terms(y.addend)
            else:
                factors[i], addends[i] = (1, ()) if y is first[i] else (0, _terms(y))
        sums = self._summed({i: _terms(node) for i, node in first.items()})
        self._note(first, self._vectors.carried(sums))
        left = list(map(self._ready, xs))
        return left, self._note(dict(enumerate(ys)), self._vectors.scaled(sums, factors, self._summed(addends)))

    def _carry(self, nodes: Mapping[int, Node], arguments: Sequence[Node] = ()) -> list[Node]:
        """Computes each node in the lane that it is given for, and returns those lanes.

        `arguments` has the carried argument of each late node, in the same lane.
        """
        late = {index: node for index, node in nodes.items() if isinstance(node, Late)}
        sums = {index: _terms(late[index].addend if index in late else node) for index, node in nodes.items()}
        vector = self._summed(sums)
        if late:
            vector = self._vectors.total(self._late_terms(late, arguments), vector)
        read = {index: replace(node, argument=arguments[index]) for index, node in late.items()}
        return self._note({**nodes, **read}, self._vectors.carried(vector))

    def _note(self, nodes: Mapping[int, Node], vector: Element) -> list[Node]:
        """Records that these lanes of the carried vector hold these nodes, and returns the lanes."""
        lanes: dict[int, Node] = {index: Lane(index, vector) for index in nodes}
        self._history += (Entry(lanes[index], *_equation(node)) for index, node in nodes.items())
        self._carried |= {node: lanes[index] for index, node in nodes.items()}
        return list(lanes.values())

    def _late_terms(self, late: Mapping[int, Late], arguments: Sequence[Node]) -> Iterator[Term]:
        factors = [late[index].factor or 0 if index in late else 0 for index in self._lanes]
        if any(factors):
            scaled = self._moved({index: arguments[index] for index in late if factors[index]})
            yield from product_terms(scaled, [Column(self._code.vector(factors), max(factors))])
        if squared := {index: arguments[index] for index in late if not factors[index]}:
            yield from square_terms(self._moved(squared, zeroing=True))

    def _summed(self, sums: Mapping[int, Sequence[tuple[int, Lane]]]) -> Element:
        """Goes in layers, each of which takes at most one term for each lane, and all from one vector."""
        code, total = self._code, None
        for layer in sorted(_layers(sums), key=lambda layer: (_has_to_move(layer), -len(layer))):
            lanes = {index: lane for index, (_, lane) in layer.items()}
            part = self._moved(lanes, zeroing=total is None and len(layer) < len(sums))
            if negative := [index for index, (sign, _) in layer.items() if sign < 0]:
                assert all(limb.maximum <= bias for limb, bias in zip(part, BIAS, strict=True))
                mask, biases = under(code.mask(negative)), map(self._vectors.splat, BIAS)
                part = tuple(
                    Column(code.op("vpsubq:merge", limb.value, mask, bias.value, limb.value), bias.maximum)
                    for limb, bias in zip(part, biases, strict=True)
                )
            if total is None or len(layer) == len(sums):
                total = self._vectors.add(total, part) if total else part
            else:
                mask = under(code.mask(layer))
                total = tuple(
                    Column(code.op("vpaddq:merge", a.value, mask, a.value, b.value), a.maximum + b.maximum)
                    for a, b in zip(total, part, strict=True)
                )
        assert total and all(limb.maximum < 2**64 for limb in total)
        return total

    def _ready(self, x: Node) -> Node:
        """The carried lane that holds x, or the choice between two such."""
        if not isinstance(x, Choice):
            return self._carried.get(x, x)
        if x not in self._carried:
            options = self._ready(x.if_set), self._ready(x.otherwise)
            self._carried[x] = Choice(*options)
            self._history.append(Entry(self._carried[x], "{} if swap else {}", options))
        return self._carried[x]

    def _gather(self, nodes: Sequence[Node]) -> Element:
        """These lanes and choices side by side. Any further lanes may hold anything."""
        sources: dict[Element | None, dict[int, Node]] = {}
        for index, node in enumerate(nodes):
            sources.setdefault(next(_leaves(node)).vector, {})[index] = node
        vector: Element = ()
        for wanted in sources.values():
            part, mask = self._moved(wanted), under(self._code.mask(wanted))
            blends = zip(vector, part, strict=False)
            vector = (
                tuple(
                    Column(self._code.op("vpblendmq", mask, a.value, b.value), max(a.maximum, b.maximum))
                    for a, b in blends
                )
                or part
            )
        return vector

    def _moved(self, wanted: Mapping[int, Node], *, zeroing: bool = False) -> Element:
        """Lanes of one vector, in the places that they are wanted in. The others are zero, or else anything."""
        code = self._code
        options = {index: [lane.index for lane in _leaves(node)] for index, node in wanted.items()}
        [source] = {lane.vector for node in wanted.values() for lane in _leaves(node)}
        assert source
        zeros = [under(code.mask(wanted), zeroing=True)] if zeroing else []
        if are_neighbours := all(places == [index ^ 1] for index, places in options.items()):
            source = tuple(replace(c, value=code.shared("vpshufd", c.value, _SWAP_NEIGHBOURS)) for c in source)
        if are_neighbours or all(places == [index] for index, places in options.items()):
            return tuple(replace(c, value=code.op("vmovdqa64", *zeros, c.value)) for c in source) if zeroing else source
        every = [options.get(index, [0]) for index in self._lanes]
        indices = code.vector([places[-1] for places in every])
        if any(changes := [places[0] ^ places[-1] for places in every]):
            indices = code.op("vpxorq", code.shared("vpandq", self._condition, code.vector(changes)), indices)
        return tuple(replace(c, value=code.op("vpermq", *zeros, indices, c.value)) for c in source)

    def load(self, address: Address, bounds: Sequence[Bound]) -> list[Node]:
        [vector] = self._vectors.load(address, [max(bounds, key=MAXIMA.__getitem__)])
        return [Lane(index, vector, bound) for index, bound in enumerate(bounds)]

    def load_fixed(self, address: Address) -> Node:
        """It is in the last lane of a vector of its own."""
        return self.load(address, ["tight"] * len(self._lanes))[-1]

    def store(self, address: Address, elements: Sequence[Node], bounds: Sequence[Bound]) -> None:
        self._multiply()
        if set(bounds) != {"product"}:
            elements = self._carry(dict(enumerate(elements)))
        self._vectors.store(address, [self._gather(elements)], [min(bounds, key=MAXIMA.__getitem__)])

    def set_condition(self, bits: Value) -> None:
        self._condition = self._code.op("vpsubq", self._code.op("vpxorq:zero"), self._code.op("vpbroadcastq", bits))

    def history(self) -> Sequence[Entry[Node]]:
        return self._history

    def layouts(self, element: Node) -> list[Layout]:
        if not isinstance(element, Lane) or element.vector is None:
            return []
        bound = element.bound
        vector = tuple(replace(limb, maximum=MAXIMA[bound]) for limb in element.vector) if bound else element.vector
        return [lane_layout(vector, element.index)]


def _terms(x: Node) -> tuple[tuple[int, Lane], ...]:
    assert isinstance(x, Lane | Sum)
    return x.terms if isinstance(x, Sum) else ((1, x),)


def _equation(x: Node) -> tuple[str, tuple[Node, ...]]:
    """As an entry of the history has it."""
    if not isinstance(x, Late):
        text = "".join(f" {'+' if sign > 0 else '-'} {{}}" for sign, _ in _terms(x))
        return text.removeprefix(" + "), tuple(lane for _, lane in _terms(x))
    (addend, added), (argument, read) = _equation(x.addend), _equation(x.argument)
    if x.factor is None:
        return f"({argument}) * ({argument})", (*read, *read)
    return f"{addend} + {x.factor} * ({argument})", (*added, *read)


def _leaves(x: Node) -> Iterator[Lane]:
    if isinstance(x, Lane | Sum):
        yield from (lane for _, lane in _terms(x))
    else:
        for part in (x.if_set, x.otherwise) if isinstance(x, Choice) else (x.argument, x.addend):
            yield from _leaves(part)


def _is_carried(x: Node) -> bool:
    return isinstance(x, Lane) and all(limb.maximum <= MAXIMA["loose"] for limb in x.vector or ())


def _has_to_move(layer: Mapping[int, tuple[int, Lane]]) -> bool:
    return any(lane.index != index for index, (_, lane) in layer.items())


def _layers(sums: Mapping[int, Sequence[tuple[int, Lane]]]) -> Iterator[dict[int, tuple[int, Lane]]]:
    """As few as there can be. The terms that are in the right lane already go together, where that costs no more."""
    for source in dict.fromkeys(lane.vector for terms in sums.values() for _, lane in terms):
        own = {index: [term for term in terms if term[1].vector is source] for index, terms in sums.items()}
        layers: list[dict[int, tuple[int, Lane]]] = [{} for _ in range(max(map(len, own.values())))]
        for index, terms in own.items():
            placed = [term for term in terms if term[1].index == index]
            others = sorted((term for term in terms if term not in placed), key=lambda term: term[1].index)
            for layer, term in zip(
                layers if placed else layers[-len(terms) :], [*placed[:1], *others, *placed[1:]], strict=False
            ):
                layer[index] = term
        yield from layers
