"""Loads, stores and copies through any pointer."""

import functools
import itertools
import operator
from collections.abc import Iterator

from ctcheck.isa.operations import signed
from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, Plain, anything, bits, field, is_pointer, join_bits, with_secrecy
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.joins import Joiner
from ctcheck.taint.domains.linear import Linear, Number, fresh, plus, subtract
from ctcheck.taint.domains.memory import Change
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import ABSENT, Data, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.value_sets import join_sets, listed, set_of, settled, value_of
from ctcheck.taint.domains.values import Value, extract, made_public, plain, secret_bits
from ctcheck.taint.domains.windows import Windows
from ctcheck.taint.semantics.resolution import Resolver

_LARGEST_IMPORT = 1 << 31


class Access:
    may_release = True

    def __init__(self, context: Context) -> None:
        self.context = context
        self.resolver = Resolver(context)
        self._left_out = context.layout.stack.left_out
        self._tables: dict[tuple[int, int, int, int, bool], list[Value]] = {}
        self._windows = Windows(context.layout) if context.plan.is_careful else None

    def _place(
        self, state: State, pointer: Value, size: Number, writing: bool, may_be_null: bool = False
    ) -> list[AccessRange]:
        found = self.resolver.place(state, pointer, size, may_be_null)
        if found is None and (writing or not secret_bits(pointer)):
            self.context.doubt(self.resolver.unplaced(state, pointer))
        areas = found or []
        if writing and areas:
            areas = [area for area in areas if area.region.writable]
            if not areas:
                self.context.doubt("this writes to read-only memory")
        if len(areas) > 1 or secret_bits(pointer):
            areas = [area._replace(certain=range(0)) for area in areas]
        elif areas and areas[0].region.is_imported and self.context.settings.speculation:
            self._note_size(areas[0])  # and each access comes here again, since a wrong path must check it
        elif areas and isinstance(pointer, Linear):
            self._remember(pointer, areas[0])
        for area in areas if writing and state.memory.windows else ():  # every inexact store comes this way
            state.memory.forget(area.region, area.address, size, state.constraints)
        for observer in self.context.observers:
            observer.access(state, areas, writing)
        return areas

    def _note_size(self, area: AccessRange) -> None:
        """An imported variable is at least as long as an access to it shows."""
        if area.certain:
            sizes, address = self.context.log.imported_sizes, area.region.start - area.region.origin
            sizes[address] = max(sizes.get(address, 0), area.certain.stop - area.region.start)

    def _remember(self, pointer: Linear, area: AccessRange) -> None:
        """Spare the next access through this form the search, if it means one place on every path."""
        place = self.context.layout.in_image(pointer)
        offset = place.address if place else subtract(self.context.stack.canonical(pointer), area.region.base)
        if isinstance(offset, int) and area.start == area.region.origin + signed(offset, 64):
            pointer.region, pointer.at = area.region, area.start

    def load(self, state: State, pointer: Value, size: int) -> Value:
        pointer = _settled(pointer, state)
        if (word := self._far_into_import(state, pointer, size)) is not None:
            return anything(8 * size, bool(secret_bits(word)), True)
        areas = self._place(state, pointer, size, writing=False)
        if sum(isinstance(area.region, Data) and area.assumed for area in areas) > 2:  # across many sections
            words = functools.reduce(join_bits, (self._summary(state, area) for area in areas))
            return anything(8 * size, bool(secret_bits(words) | secret_bits(pointer)), size >= self.context.layout.word)
        values = [value for area in areas for value in self._candidates(state, area, size, bool(secret_bits(pointer)))]
        if any(area.may_be_left_out for area in areas):
            word = state.memory.spread_of(self._left_out)
            values.append(anything(8 * size, bool(secret_bits(word)), is_pointer(word)))
        value = _any_of(values, state.constraints) if values else anything(8 * size, pointer=True)
        if secret_bits(pointer):
            return with_secrecy(plain(value, state.constraints), -1)
        return self._windows.refined(state, areas, size, value) if self._windows else value

    def _far_into_import(self, state: State, pointer: Value, size: int) -> Plain | None:
        """A word that covers a load which may lie beyond the part of an imported variable that has a region.

        A store there is a doubt. So those bytes are as on entry: public and unknown.
        """
        layout, image = self.context.layout, self.context.image
        place = layout.in_image(pointer) if isinstance(pointer, Linear) and not pointer.secret else None
        data = layout.data_at(place.group) if place and image.import_at(place.group) else None
        if not (place and data and image.section_at(place.group) is None):
            return None
        low, high = state.constraints.range(place.address)
        if (
            not data.section.start <= low <= high < data.section.start + _LARGEST_IMPORT
            or high + size <= data.section.end
        ):
            return None
        for observer in self.context.observers:
            observer.access(state, [], False)
        return join_bits(state.memory.summary(data, data.start, data.end, state.constraints), data.filler)

    def keep(self, state: State, pointer: Value, size: int, value: Value) -> None:
        """The bytes that have just been loaded from there are that value."""
        if self._windows and not secret_bits(pointer):
            areas = self.resolver.place(state, _settled(pointer, state), size)
            self._windows.keep(state, areas or [], size, value)

    def _candidates(self, state: State, area: AccessRange, size: int, is_secret: bool) -> list[Value]:
        region, memory = area.region, state.memory
        starts = range(area.start, area.end - size + 1, area.step)
        if area.outside or not starts:
            is_constant = not region.writable
            return [anything(8 * size, secret=not is_constant)]
        if not region.writable:
            return self._table(state, region, starts, size, is_secret)
        if _is_listed(starts, size) and not area.may_straddle(size):
            return [memory.read(region, at, size, state.constraints) for at in starts]
        word = memory.summary(region, area.start, area.end, state.constraints)
        is_zero = word == 0 and not area.may_straddle(size)
        return [0 if is_zero else anything(8 * size, bool(secret_bits(word)), is_pointer(word))]

    def _table(self, state: State, region: Region, starts: range, size: int, is_secret: bool) -> list[Value]:
        """Entries are kept apart only where they are small or are addresses, since they may then say where to go."""
        if len(starts) > (tuning.MOST_LISTED if size <= self.context.layout.word else tuning.FEW_PLACES):
            return [anything(8 * size, pointer=size >= self.context.layout.word)]
        key = starts.start, starts.stop, starts.step, size, is_secret
        if key not in self._tables:
            entries = list(dict.fromkeys(state.memory.read(region, at, size, state.constraints) for at in starts))
            if len(entries) > 1 and any(
                is_secret or isinstance(each, Bits) or (isinstance(each, int) and _is_data(each)) for each in entries
            ):
                entries = [functools.reduce(join_bits, (plain(each, state.constraints) for each in entries))]
            self._tables[key] = entries
        return self._tables[key]

    def store(self, state: State, pointer: Value, size: int, value: Value) -> None:
        constraints, memory, pointer = state.constraints, state.memory, _settled(pointer, state)
        if secret_bits(pointer):
            value = anything(8 * size, secret=True)
        areas = self._place(state, pointer, size, writing=True)
        for area in areas:
            starts = range(area.start, area.end - size + 1, area.step)
            if area.may_be_left_out:
                memory.spread(self._left_out, smeared(plain(value, constraints), size))
            if area.is_exact(size):
                memory.write(area.region, area.start, size, value, constraints)
            elif (
                area.outside
                or area.region.floats
                or area.may_straddle(size)
                or not starts
                or not _is_listed(starts, size)
            ):
                self._update_weakly(state, area, size, smeared(plain(value, constraints), size))
            else:
                new = extract(
                    value if len(starts) <= tuning.FEW_PLACES else plain(value, constraints), 0, 8 * size, constraints
                )
                for at in starts:  # each place has a choice of its own
                    old = memory.read(area.region, at, size, constraints)
                    joined = Joiner(constraints, constraints, constraints).value(old, new, 8 * size)
                    memory.write(area.region, at, size, joined, constraints, weak=True)
        if self._windows and not secret_bits(pointer):
            self._windows.keep(state, areas, size, value)

    def _update_weakly(self, state: State, area: AccessRange, size: Number, word: Plain) -> None:
        """Any of the bytes may become any byte of `word`."""
        memory, areas = state.memory, [area]
        if area.owner is not None:
            others = (region for region in (self.context.layout.stack, *memory.views) if region is not area.region)
            areas += [self.resolver.on_stack(state, region, area.address, size, area.owner) for region in others]
        for each in areas:
            memory.weaken(each.region, each.start, each.end, word, state.constraints)

    def fill(self, state: State, pointer: Value, size: Number, word: Plain) -> None:
        """Each byte becomes one of `word`, whose bytes are all alike."""
        if size == 0:
            return
        pointer = _settled(pointer, state)
        word = anything(64, secret=True) if secret_bits(pointer) or secret_bits(size) else word
        areas = self._place(state, pointer, size, writing=True)
        for area in areas:
            if area.may_be_left_out:
                state.memory.spread(self._left_out, word)
            if area.certain != range(area.start, area.end):
                self._update_weakly(state, area, size, word)
            if area.certain and not secret_bits(size):
                state.memory.fill(area.region, area.certain.start, area.certain.stop, word, state.constraints)
        self._change_window(state, areas, pointer, size, lambda old: word)

    def _change_window(
        self, state: State, areas: list[AccessRange], pointer: Value, size: Number, change: Change
    ) -> None:
        """Each of those bytes has certainly changed so."""
        is_certain = isinstance(size, int) and not secret_bits(pointer)
        if self._windows and is_certain and isinstance(size, int) and (place := self._windows.place(areas, size)):
            state.memory.update(*place, place[1] + size, change, state.constraints)

    def summary(self, state: State, pointer: Value, size: Number, may_be_null: bool = False) -> Plain:
        """A word that covers any of the bytes."""
        if size == 0:
            return 0
        pointer = _settled(pointer, state)
        areas = self._place(state, pointer, size, writing=False, may_be_null=may_be_null)
        words = [self._summary(state, area) for area in areas] or [anything(64, pointer=True)]
        return anything(64, secret=True) if secret_bits(pointer) else functools.reduce(join_bits, words)

    def _summary(self, state: State, area: AccessRange) -> Plain:
        if not area.region.writable:
            return anything(64, pointer=True)
        if area.outside:
            return anything(64, secret=True)
        word = state.memory.summary(area.region, area.start, area.end, state.constraints)
        return join_bits(word, state.memory.spread_of(self._left_out)) if area.may_be_left_out else word

    def copy(self, state: State, to: Value, source: Value, size: Number) -> None:
        """As `memmove`."""
        constraints, memory, to, source = state.constraints, state.memory, _settled(to, state), _settled(source, state)
        count = None if secret_bits(size) else constraints.constant(size)
        if count and count <= tuning.HUGE:
            origins = self._place(state, source, count, writing=False)
            targets = self._place(state, to, count, writing=True)
            if all(len(areas) == 1 and areas[0].is_exact(count) for areas in (origins, targets)):
                start, end = targets[0].start, targets[0].end
                edges = sorted({start, end, *range(start + 7 & -8, end, 8)})
                shift, parts = origins[0].start - start, list(itertools.pairwise(edges))
                words = [memory.read(origins[0].region, at + shift, stop - at, constraints) for at, stop in parts]
                for (at, stop), word in zip(parts, words, strict=True):
                    memory.write(targets[0].region, at, stop - at, word, constraints)
                return
            if count <= 64:
                self.store(state, to, count, self.load(state, source, count))
                return
            if self._windows and count <= tuning.LONGEST_IN_WINDOW and type(to) is Linear and type(source) is Linear:
                pieces = [(at, min(8, count - at)) for at in range(0, count, 8)]
                words = [self.load(state, plus(source, at), length) for at, length in pieces]
                for (at, length), word in zip(pieces, words, strict=True):
                    self.store(state, plus(to, at), length, word)
                return
        if count != 0:
            self.fill(state, to, size, self.summary(state, source, size))

    def make_secret(self, state: State, area: AccessRange) -> None:
        """Any of its bytes may now be secret."""
        memory, word = state.memory, anything(64, secret=True)
        memory.forget(
            area.region,
            plus(area.region.base, area.start - area.region.origin),
            area.end - area.start,
            state.constraints,
        )
        memory.weaken(area.region, area.start, area.end, word, state.constraints)
        memory.tell_others(area.region, area.start, area.end, word, state.constraints)

    def release(self, state: State, pointer: Value, size: Number) -> None:
        """The bytes that this certainly names become public."""

        def change(word: Value) -> Value:
            return word if word is ABSENT else made_public(word, state.constraints)

        pointer = _settled(pointer, state)
        areas = self._place(state, pointer, size, writing=False, may_be_null=True) if size != 0 else []
        if isinstance(pointer, Linear) and len(listed(pointer, state.constraints, tuning.MOST_PLACES)) > len(areas):
            return  # it may be null
        for area in areas:
            if area.certain and area.region.writable:
                state.memory.update(area.region, area.certain.start, area.certain.stop, change, state.constraints)
        self._change_window(state, areas, pointer, size, change)

    def string(self, state: State, pointer: Value) -> bytes | None:
        """The constant text at an address, if that is what is there."""
        areas = self.resolver.place(state, pointer, 1, may_be_null=True)
        if not areas or len(areas) != 1 or not areas[0].is_exact(1) or areas[0].region.writable:
            return None
        region = areas[0].region
        assert isinstance(region, Data)
        text, end, _ = region.section.read(areas[0].start - region.origin, 4096).partition(b"\0")
        return text if end else None

    def _bytes_at(self, state: State, pointer: Value) -> Iterator[Plain]:
        """Up to the end of the region, if the address is one exact place."""
        areas = self.resolver.place(state, pointer, 1, may_be_null=True)
        if areas and len(areas) == 1 and areas[0].is_exact(1) and not secret_bits(pointer):
            region, start = areas[0].region, areas[0].start
            for at in range(start, min(region.end, start + tuning.LONGEST_TEXT)):
                yield plain(state.memory.read(region, at, 1, state.constraints), state.constraints)

    def known_text(self, state: State, pointer: Value) -> tuple[bytes, bool]:
        """The known bytes that a string starts with, and whether it ends there."""
        text = bytearray()
        for byte in self._bytes_at(state, pointer):
            if not isinstance(byte, int) or not byte:
                return bytes(text), byte == 0
            text.append(byte)
        return bytes(text), False

    def longest_text(self, state: State, pointer: Value) -> int | None:
        """A string ends at the first byte that is known to be zero, if not before."""
        return next((at for at, byte in enumerate(self._bytes_at(state, pointer)) if byte == 0), None)


def _settled(pointer: Value, state: State) -> Value:
    return settled(pointer, state.constraints) if isinstance(pointer, Linear) and pointer.gates else pointer


def _is_data(entry: int) -> bool:
    return entry >> 32 not in (0, 0xFFFFFFFF)


def _is_listed(starts: range, size: int) -> bool:
    """Whether to go through the places one by one: there are few, or other fields lie between them."""
    return len(starts) <= (tuning.MOST_LISTED if starts.step > size else tuning.FEW_PLACES)


def smeared(value: Plain, size: int) -> Plain:
    """A word that covers any byte of the value at any position, for a store whose alignment is not known."""
    low = field(value, 0, 8 * size)
    return 0 if low == 0 else anything(64, bool(secret_bits(low)), is_pointer(low))


def _any_of(values: list[Value], constraints: Constraints) -> Value:
    if len(values) == 1:
        return values[0]
    numbers = [value for value in values if isinstance(value, Linear) or (isinstance(value, int) and not value >> 64)]
    if len(numbers) < len(values):
        return functools.reduce(join_bits, (plain(value, constraints) for value in values))
    constants = [value for value in numbers if isinstance(value, int)]
    if len(constants) == len(values):
        known = bits(
            constants[0], functools.reduce(operator.or_, constants) ^ functools.reduce(operator.and_, constants)
        )
        return fresh(known, (min(constants), max(constants)), options=constants) if isinstance(known, Bits) else known
    return value_of(functools.reduce(join_sets, (set_of(value, constraints) for value in numbers)), constraints)
