"""Minimum cuts through terms, where to cut a term costs its width in bits."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

import networkx
from networkx.algorithms.flow import boykov_kolmogorov

from ctcheck.algebra import terms
from ctcheck.algebra.terms import Term, Value

Edges = Mapping[Term, Iterable[Value]]  # each term of a part of the graph, and what it reads

SOURCE, SINK = 0, 1
ENDLESS = 1 << 28
# Costs are in quarters of a bit. A term costs a little beyond its width, so a word is not split into halves.
_PER_BIT, _PER_TERM = 4, 12


def width(value: Value) -> int:
    low, high = terms.interval(value)
    return (high - low).bit_length()


def connected(edges: Edges) -> list[list[Term]]:
    leaders, groups = networkx.utils.UnionFind(edges), defaultdict(list)
    for term, args in edges.items():
        leaders.union(term, *(arg for arg in args if isinstance(arg, Term) and arg in edges))
    for term in edges:
        groups[leaders[term]].append(term)
    return list(groups.values())


class Network:
    """Each term is an edge from its entry to its exit. The caller connects the source and the sink."""

    def __init__(self, edges: Edges, uncuttable: Container[Term]) -> None:
        self._numbers = {term: 2 * number + 2 for number, term in enumerate(edges)}
        self._capacities: dict[tuple[int, int], int] = {}
        for term, args in edges.items():
            cost = ENDLESS if term in uncuttable else _PER_BIT * width(term) + _PER_TERM
            self.connect(self.entry(term), self.exit(term), cost)
            for arg in args:
                if isinstance(arg, Term) and arg in self._numbers:
                    self.connect(self.exit(arg), self.entry(term), ENDLESS)
                    # What is read before the cut lies before it. So does all of a sum, which is not split across it.
                    self.connect(self.entry(term), self.exit(arg) if arg.kind == "sum" else self.entry(arg), ENDLESS)

    def entry(self, term: Term) -> int:
        return self._numbers[term]

    def exit(self, term: Term) -> int:
        return self._numbers[term] + 1

    def connect(self, start: int, end: int, capacity: int) -> None:
        if capacity:
            self._capacities[start, end] = capacity

    def side_of(self, terminal: int) -> set[int]:
        """The least set of vertices that a minimum cut leaves with the source, or with the sink."""
        graph: networkx.DiGraph[int] = networkx.DiGraph()
        graph.add_nodes_from((SOURCE, SINK))
        graph.add_weighted_edges_from(((*edge, capacity) for edge, capacity in self._capacities.items()), "capacity")
        # The library's cut is the one nearest to the sink.
        graph, other = (graph.reverse(), SINK) if terminal == SOURCE else (graph, SOURCE)
        _, (_, side) = networkx.minimum_cut(graph, other, terminal, flow_func=boykov_kolmogorov)
        return set(side)
