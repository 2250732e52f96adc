"""Guesses from a concrete run where a Montgomery ladder starts each round, and where its state lies there.

Nothing here is trusted.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ctcheck.algebra import terms, x25519
from ctcheck.algebra.machine import SymbolicMachine
from ctcheck.algebra.whole.places import Place
from ctcheck.algebra.whole.relations import balanced, dependences
from ctcheck.binary.image import Image
from ctcheck.contract.model import Contract
from ctcheck.execute.blocks import Block, compile_block
from ctcheck.execute.call import execute, place_arguments, run_calls
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.isa.operations import mask, signed

_ROUNDS = x25519.TOP_BIT + 1
_MOST_PEELED = 4  # rounds that a compiler or an author takes out of the loop, at either end
_MAX_HEADS = 12
_SETTLING = 4  # in the first rounds the state still holds constants


class Limb(NamedTuple):
    """Code may keep a limb in several places. `low` and `high` are the extremes that were seen."""

    places: tuple[Place, ...]
    weight: int
    low: int
    high: int


class Layout(NamedTuple):
    """The first of the `visits` to `head` comes before the round for bit `first_bit`.

    `elements` go by the names of `held_values`. With `is_lazy`, the points are still swapped by the bit before.
    """

    head: int
    visits: int
    first_bit: int
    is_lazy: bool
    elements: Mapping[str, tuple[Limb, ...]]


class _Snapshot(NamedTuple):
    registers: dict[str, int]
    stack: bytes  # from the red zone up
    red_zone: int

    def read(self, place: Place) -> int:
        if place.register:
            value = self.registers[place.register] >> 8 * place.offset & mask(8 * place.size)
        else:
            value = int.from_bytes(self.stack[self.red_zone + place.offset :][: place.size], "little")
        return signed(value, 8 * place.size) if place.is_signed else value


class _Recorder(ConcreteMachine):
    """Takes a snapshot at each visit to one of the `heads`."""

    def __init__(self, image: Image, heads: Collection[int], step_limit: int) -> None:
        super().__init__(image, step_limit=step_limit)
        self.snapshots: dict[int, list[_Snapshot]] = {head: [] for head in heads}
        self._top = self.registers[self.arch.stack_pointer]

    def block_at(self, address: int) -> Block:
        block = super().block_at(address)
        own = block.instructions
        end = next((n for n, each in enumerate(own) if n and each.address in self.snapshots), None)
        if end:
            block = compile_block(self.arch, [(each, self.arch.lift(each)) for each in own[:end]])
        if address not in self.snapshots:
            return block

        def run(machine: ConcreteMachine) -> tuple[int, tuple[int, ...]]:
            lowest = self.registers[self.arch.stack_pointer] - self.arch.red_zone
            stack = self.memory.read(lowest, max(self._top - lowest, 0))
            self.snapshots[address].append(_Snapshot(dict(self.registers), stack, self.arch.red_zone))
            return block.run(machine)

        return Block(block.instructions, block.sites, run)


class Example(NamedTuple):
    """An input, on which the claim's X25519 has the scalar `k` and the coordinate `u`."""

    arguments: Mapping[str, int]
    k: int
    u: int


class Search:
    """It takes two examples with different coordinates to tell x3 from x1 x3."""

    def __init__(self, image: Image, contract: Contract, examples: Sequence[Example], step_limit: int) -> None:
        run = execute(image, contract, examples[0].arguments, trace=True, step_limit=step_limit)
        self.stopped = run.stopped
        blocks = Counter(block for block, _ in run.visits if block.instructions)
        counts: Counter[int] = Counter()
        for block, count in blocks.items():
            counts.update({instruction.address: count for instruction in block.instructions})
        starts = {block.instructions[0].address for block in blocks}
        heads = [at for at, count in counts.items() if at in starts and 0 <= _ROUNDS + 1 - count <= 2 * _MOST_PEELED]
        self.heads = heads[:_MAX_HEADS]  # in the order in which they are first reached
        self._runs = []
        for arguments, k, u in examples if heads else ():
            recorder = _Recorder(image, self.heads, step_limit)
            run_calls(recorder, contract, place_arguments(recorder, contract, arguments))
            self._runs.append((recorder.snapshots, _states(k, u)))

    def layout(self, machine: SymbolicMachine, head: int) -> Layout | None:
        """`machine` has just arrived at `head` for the first time."""
        first = self._runs[0][0][head]
        rows = [
            _Row(snapshots[head][visit], visit, states)
            for snapshots, states in self._runs
            if len(snapshots[head]) == len(first)
            for visit in range(_SETTLING, len(first))
        ]
        words = _multiplied(machine, head, list(_data_words(first[_SETTLING:], machine.arch.registers)))
        for size, is_signed in itertools.product((8, 4), (False, True)):
            places = [Place(w.register, w.offset + at, size, is_signed) for w in words for at in range(0, 8, size)]
            copies: dict[tuple[int, ...], list[Place]] = {}
            for place in places:
                copies.setdefault(tuple(row.snapshot.read(place) for row in rows), []).append(place)
            if layout := _solved(head, len(first), rows, copies):
                return layout
        return None


class _Row(NamedTuple):
    snapshot: _Snapshot
    visit: int
    states: Mapping[tuple[int, bool], Mapping[str, int]]


def _solved(
    head: int, visits: int, rows: Sequence[_Row], copies: Mapping[tuple[int, ...], Sequence[Place]]
) -> Layout | None:
    """The weights with which the columns of `copies` add up to the states of the specification, if there are any."""
    columns, firsts = list(copies), range(x25519.TOP_BIT, x25519.TOP_BIT - _MOST_PEELED, -1)
    options = [(first, lazy) for first in firsts for lazy in (True, False) if -2 <= first - visits < _MOST_PEELED - 1]
    for first, is_lazy in options:
        wanted = [row.states[first - row.visit, is_lazy] for row in rows]
        if not 0 < len(columns) < len(rows) - 2 * len(wanted[0]):
            return None
        found = dependences([*columns, *([each[name] for each in wanted] for name in wanted[0])], x25519.P)
        elements: dict[str, tuple[Limb, ...]] = {}
        taken: set[int] = set()
        for number, name in enumerate(wanted[0], len(columns)):
            if (relation := found.get(number)) and max(relation) < len(columns) and taken.isdisjoint(relation):
                taken.update(relation)
                weighed = ((columns[n], balanced(weight, x25519.P)) for n, weight in relation.items())
                elements[name] = tuple(Limb(tuple(copies[seen]), w, min(seen), max(seen)) for seen, w in weighed)
        if elements.keys() >= set(x25519.Ladder._fields):
            return Layout(head, visits, first, is_lazy, elements)
    return None


def _states(k: int, u: int) -> dict[tuple[int, bool], dict[str, int]]:
    """The state before the round for each bit, down to -1, with and without the lazy swap."""
    x1 = x25519.coordinate(u)
    state, found = x25519.start(x1), {}
    for position in range(x25519.TOP_BIT, -2, -1):
        for is_lazy in (False, True):
            held = state.swapped_if(x25519.scalar_bit(k, position + 1) if is_lazy else 0)
            found[position, is_lazy] = {name: terms.interval(x)[0] for name, x in x25519.held_values(x1, held).items()}
        state = x25519.step(x1, state, x25519.scalar_bit(k, position))
    return found


def _data_words(snapshots: Sequence[_Snapshot], widths: Mapping[str, int]) -> Iterator[Place]:
    """Those that differ from round to round, and not as a counter does."""
    first = snapshots[0]
    places = [Place(name, at) for name, width in widths.items() for at in range(0, width // 8 - 7, 8)]
    places += [Place("", at - first.red_zone) for at in range(0, len(first.stack) - 7, 8)]
    for place in places:
        seen = [snapshot.read(place) for snapshot in snapshots[:: len(snapshots) // 24]]
        if len({after - before for before, after in itertools.pairwise(seen)}) > 3 * len(seen) // 4:
            yield place


def _multiplied(machine: SymbolicMachine, head: int, words: Sequence[Place]) -> list[Place]:
    """Those of the words that the next round multiplies. The others are left over from the round before."""
    held = [terms.fresh("word", 0, mask(64)) for _ in words]
    with machine.trial():
        for place, word in zip(words, held, strict=True):
            place.write(machine, word)
        if not machine.run(until=head):
            return []
        products = [term for term in terms.cone(place.read(machine) for place in words) if term.kind == "product"]
    used = set(terms.cone(products))
    return [place for place, word in zip(words, held, strict=True) if word in used]
