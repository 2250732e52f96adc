"""The content of memory along one path: pages of 64-bit words, shared between paths until they are written.

It describes the memories of two calls word by word, and is ordered and joined word by word.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, Plain, anything, field, is_pointer, join_bits, leq_bits, with_field
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import Save, Saves
from ctcheck.taint.domains.joins import Joiner
from ctcheck.taint.domains.linear import Linear, Number, add, plus, subtract
from ctcheck.taint.domains.regions import (
    ABSENT,
    ANY_WORD,
    FARTHEST,
    PAGE,
    PAGE_BITS,
    WORDS,
    Data,
    Layout,
    Page,
    Region,
    View,
    Window,
)
from ctcheck.taint.domains.values import Pack, Value, extract, insert, plain, secret_bits

_LAST = WORDS - 1
_SYMBOLIC = frozenset((Linear, Pack))

Change = Callable[[Value], Value]


class _Results(dict[Value, Value]):
    """Of a change, for each word that it has been asked about."""

    def __init__(self, change: Change) -> None:
        self._change = change

    def __missing__(self, word: Value) -> Value:
        return self.setdefault(word, self._change(word))


class Memory:
    """A page that is not in `pages` is as on entry, unless `spreads` says what each word far into its region holds.

    The stack and its views describe the same bytes, and each must be right by itself. So a store through one is a weak
    update of the stack, and makes the views forget those bytes. `views` has every view that says anything.
    """

    __slots__ = ("layout", "owned", "pages", "saves", "spreads", "views", "windows")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.pages: dict[int, Page] = {}
        self.owned: dict[int, Page] = {}  # those that no other path sees
        self.spreads: dict[Region, Plain] = {}
        self.views: tuple[View, ...] = ()
        self.windows: tuple[Window, ...] = ()  # every one that has a page
        self.saves: Saves = {}  # replaced, and never changed

    def copy(self) -> "Memory":
        other = Memory(self.layout)
        other.pages, other.spreads, other.views = self.pages.copy(), self.spreads, self.views
        other.saves, other.windows = self.saves, self.windows
        self.owned.clear()
        return other

    def only_globals(self) -> "Memory":
        """A copy in which the stack may hold anything. It says nothing true of buffers and the heap."""
        other, region_of = Memory(self.layout), self.layout.region_of
        other.pages = {key: page for key, page in self.pages.items() if isinstance(region_of(key), Data)}
        other.spreads = {**self.spreads, self.layout.stack: ANY_WORD}
        self.owned.clear()
        return other

    def page(self, region: Region, key: int) -> Page:
        found = self.pages.get(key)
        if found is not None:
            return found
        if region in self.spreads and key not in region.near and region.entry(key) is not self.layout.stack.spare:
            return _uniform(self.spreads[region])
        return region.entry(key)

    def word(self, at: int) -> Value:
        """As it is kept, which in a view may be `ABSENT`."""
        return self.page(self.layout.region_of(at >> PAGE_BITS), at >> PAGE_BITS)[at >> 3 & _LAST]

    def set_word(self, at: int, word: Value) -> None:
        """Changes only this description of those bytes, and not what other views of the stack say of them."""
        key = at >> PAGE_BITS
        page = self.owned.get(key)
        if page is None:
            region = self.layout.region_of(key)
            page = self.owned[key] = self.pages[key] = self.page(region, key).copy()
            self._note_view(region, key)
        page[at >> 3 & _LAST] = word

    def _note_view(self, region: Region, key: int) -> None:
        if isinstance(region, View):
            region.used.add(key)
            if region not in self.views:
                self.views += (region,)
        elif isinstance(region, Window):
            region.used.add(key)
            if region not in self.windows:
                self.windows += (region,)

    def close(self, window: Window) -> None:
        self.windows = tuple(each for each in self.windows if each is not window)
        for key in window.used:
            self.pages.pop(key, None)
            self.owned.pop(key, None)

    def forget(self, region: Region, address: Number, size: Number, constraints: Constraints) -> None:
        """Keep the windows right, as these bytes of a region may be written."""
        family, (least, most) = self.layout.family_of(region), constraints.range(size)
        limit = self.layout.highest >> 2 if self.layout.word < 8 else FARTHEST >> 2  # nothing so small wraps
        for window in self.windows:
            if window.family is family:
                low, high = constraints.range(distance := subtract(address, window.base))
                if not (-limit < low <= high < limit and 0 <= least <= most < limit):
                    self.close(window)
                    continue
                first, last = constraints.range(add(distance, size))  # small terms, so their sum has not wrapped
                end = min(high + most, last) if -FARTHEST < first <= last < FARTHEST else high + most
                start, end = window.origin + low, window.origin + end
                if _meets(window.used, start, end):
                    self.update(window, start, end, lambda old: ANY_WORD, constraints)

    def _present(self, region: Region, at: int, constraints: Constraints) -> Value:
        word = self.page(region, at >> PAGE_BITS)[at >> 3 & _LAST]
        if word is ABSENT:
            stack = self.layout.stack
            return self.summary(stack, *seen_from(stack, region, at & -8, (at & -8) + 8, constraints), constraints)
        return word

    def read(self, region: Region, at: int, size: int, constraints: Constraints) -> Value:
        page = self.pages.get(at >> PAGE_BITS) or self.page(region, at >> PAGE_BITS)
        skip, index = at & 7, at >> 3 & _LAST
        count, word = skip + size + 7 >> 3, page[index]
        if count == 1 and type(word) not in _SYMBOLIC and word is not ABSENT:
            return word if size == 8 and type(word) is int else _field(word, skip, size)
        words = tuple(page[index : index + count])
        if len(words) < count or ABSENT in words:
            words = tuple([self._present(region, each, constraints) for each in range(at - skip, at + size, 8)])
        if _SYMBOLIC.isdisjoint(map(type, words)):
            return _joined(words, skip, size)
        total = words[0]
        for index in range(1, count):
            total = insert(total, words[index], 64 * index, 64, constraints)
        return total if (count, size) == (1, 8) else extract(total, 8 * skip, 8 * size, constraints)

    def write(
        self, region: Region, at: int, size: int, value: Value, constraints: Constraints, weak: bool = False
    ) -> None:
        """A `weak` write is of a value that covers the old one too, for a store that may have gone elsewhere."""
        skip, page, index = at & 7, self.owned.get(at >> PAGE_BITS), at >> 3 & _LAST
        word_size = self.layout.word
        if at & -word_size in self.saves or (at % word_size + size > word_size and self._saves_in(at, at + size)):
            self._overwrite_saves(at, at + size, weak)
        if self.views or type(region) is View:
            self.tell_others(region, at, at + size, value, constraints)
        if self.windows and not weak:
            self.forget(region, plus(region.base, at - region.origin), size, constraints)
        if page and not (skip or size & 7) and type(value) not in _SYMBOLIC and index + (size >> 3) <= WORDS:
            page[index : index + (size >> 3)] = _words(value, size)
            return
        if page and size == 8 and not skip and type(value) is Linear:
            page[index] = value
            return
        done = 0
        while done < size:
            count, where = min(8 - skip, size - done), at + done - skip
            if type(value) not in _SYMBOLIC:
                word: Value = _field(value, done, count)
            elif size == count == 8 and type(value) is Linear:
                word = value
            else:
                word = extract(value, 8 * done, 8 * count, constraints)
            if count < 8:
                old = self._present(region, where, constraints)
                if type(old) not in _SYMBOLIC and type(word) not in _SYMBOLIC:
                    word = _with_field(old, word, 8 * skip, 8 * count)
                else:
                    word = insert(old, word, 8 * skip, 8 * count, constraints)
            self.set_word(where, word)
            done, skip = done + count, 0

    def fill(self, region: Region, start: int, end: int, word: Plain, constraints: Constraints) -> None:
        """Every word from `start` to `end` certainly becomes `word`."""
        if isinstance(region, View):
            for at in (start, end - 1):
                self.write(region, at & -8, 8, self._present(region, at, constraints), constraints)
        self.tell_others(region, start, end, word, constraints)
        self.forget(region, plus(region.base, start - region.origin), end - start, constraints)
        self._overwrite_saves(start, end, weak=False)
        self.update(region, start, end, lambda old: word, constraints)

    def weaken(self, region: Region, start: int, end: int, word: Plain, constraints: Constraints) -> None:
        """In this one description, any of those bytes may become any byte of `word`."""
        self._overwrite_saves(start, end, weak=True)
        self.update(
            region,
            start,
            end,
            lambda old: old if old is ABSENT else join_bits(plain(old, constraints), word),
            constraints,
        )

    def save_at(self, pointer: Value, register: str = "") -> Save | None:
        """What a load of a word into that register restores, if anything."""
        save = self.saves.get(pointer.at) if isinstance(pointer, Linear) and pointer.region else None
        return save if save and save.register in ("", register) else None

    def _saves_in(self, start: int, end: int) -> list[int]:
        places = range(start & -self.layout.word, end, self.layout.word)
        return list(self.saves.keys() & places) if len(places) < WORDS else [at for at in self.saves if at in places]

    def _overwrite_saves(self, start: int, end: int, weak: bool) -> None:
        if hit := self._saves_in(start, end):
            if weak:
                self.layout.on_save_reached()
            else:
                self.saves = {at: save for at, save in self.saves.items() if at not in hit}

    def tell_others(self, region: Region, start: int, end: int, value: Value, constraints: Constraints) -> None:
        """Keep the other descriptions of the stack right, as one of them is written."""
        stack = self.layout.stack
        if isinstance(region, View):
            low, high = seen_from(stack, region, start, end, constraints)
            word = anything(64, bool(secret_bits(value)), _may_point(value))
            if region.floats or not self._covers(stack, low, high, word):
                self.weaken(stack, low & -8, high + 7 & -8, word, constraints)
        for view in self.views if region is stack or isinstance(region, View) else ():
            if view is not region:
                low, high = seen_from(view, region, start, end, constraints)
                if _meets(view.used, low, high):
                    self._overwrite_saves(low, high, weak=True)
                    self.update(view, low & -8, high + 7 & -8, lambda old: ABSENT, constraints)

    def _covers(self, region: Region, start: int, end: int, word: Plain) -> bool:
        """A quick test of whether a weak update would change nothing, as it seldom does in a realigned frame."""
        page = self.pages.get(start >> PAGE_BITS)
        if page is None or start >> PAGE_BITS != end - 1 >> PAGE_BITS:
            return False
        words = set(page[start >> 3 & _LAST : (end - 1 >> 3 & _LAST) + 1])
        return self.layout.stack.spare[0] not in words and all(map(_is_within, itertools.repeat(word), words))

    def _keys(self, region: Region, start: int, end: int) -> Sequence[int]:
        keys = range(start >> PAGE_BITS, (end - 1 >> PAGE_BITS) + 1)
        return (
            keys if end - start <= tuning.HUGE else sorted({key for key in (*self.pages, *region.near) if key in keys})
        )

    def update(self, region: Region, start: int, end: int, change: Change, constraints: Constraints) -> None:
        """Apply `change` to each word, and keep its result for the bytes from `start` to `end`."""
        once, whole_pages = _Results(change).__getitem__, dict[int, Page]()
        for key in self._keys(region, start, end) if start < end else ():
            old, first = self.page(region, key), key << PAGE_BITS
            low, high = max(start - first, 0), min(end - first, PAGE)
            new = whole_pages.get(id(old)) if high - low == PAGE else None
            if new is None:
                new = [*old[: low >> 3], *map(once, old[low >> 3 : high + 7 >> 3]), *old[high + 7 >> 3 :]]
                for index in {low >> 3, high - 1 >> 3} if (low | high) & 7 else ():
                    begin, finish = max(low - 8 * index, 0), min(high - 8 * index, 8)
                    if new[index] is not old[index]:
                        part = extract(new[index], 8 * begin, 8 * (finish - begin), constraints)
                        new[index] = insert(old[index], part, 8 * begin, 8 * (finish - begin), constraints)
                if high - low == PAGE and old is not self.pages.get(key):  # a page that is replaced may be freed
                    whole_pages[id(old)] = new
            if new != old:
                self.pages[key] = new
                self.owned.pop(key, None)
                self._note_view(region, key)
        if end - start > tuning.HUGE and not isinstance(region, View | Window):
            is_whole = start <= region.start and end >= region.origin + constraints.range(region.size)[1]
            self.spread(region, plain(change(self.spread_of(region)), constraints), is_whole and bool(region.near))

    def spread_of(self, region: Region) -> Plain:
        return self.spreads.get(region, region.filler)

    def spread(self, region: Region, word: Plain, certain: bool = False) -> None:
        """Each word that has no page of its own may now be `word`, or is `certain` to be."""
        self.spreads = {**self.spreads, region: word if certain else join_bits(self.spread_of(region), word)}

    def replace(self, region: Region, word: Plain) -> None:
        """Every word is as on entry, or `word` where that is kept as a spread."""
        for key in [key for key in self.pages if self.layout.region_of(key) is region]:
            del self.pages[key]
            self.owned.pop(key, None)
        self.spread(region, word, certain=True)

    def written_above_stack(self) -> int:
        """The offset after the last argument that has been written."""
        stack = self.layout.stack
        keys = [key for key in self.pages if stack.origin <= key << PAGE_BITS < stack.end]
        words = (((key << PAGE_BITS) + 8 * index, word) for key in keys for index, word in enumerate(self.pages[key]))
        return max((at + 8 - stack.origin for at, word in words if word is not stack.spare[0]), default=0)

    def summary(self, region: Region, start: int, end: int, constraints: Constraints) -> Plain:
        """A word that covers any eight of these bytes."""
        words: set[Value] = {self.spread_of(region)} if end - start > tuning.HUGE else set()
        for key in self._keys(region, start, end):
            page, first = self.page(region, key), key << PAGE_BITS
            low, high = max(start - first, 0), min(end - first, PAGE)
            words.update(page[low + 7 >> 3 : high >> 3])
            for index in {low >> 3, high - 1 >> 3} if (low | high) & 7 else ():
                begin, finish = max(low - 8 * index, 0), min(high - 8 * index, 8)
                whole = page[index] is ABSENT
                words.add(
                    page[index] if whole else field(plain(page[index], constraints), 8 * begin, 8 * (finish - begin))
                )
        if ABSENT in words:
            stack = self.layout.stack
            words = words - {ABSENT} | {
                self.summary(stack, *seen_from(stack, region, start, end, constraints), constraints)
            }
        return 0 if words <= {0} else anything(64, any(map(secret_bits, words)), any(map(_may_point, words)))

    def differences(self, other: "Memory") -> Iterator[tuple[int, Value, Value]]:
        """Each word that is not the same in both, and where it is."""
        mine, theirs = self.pages, other.pages
        keys = [key for key, page in mine.items() if theirs.get(key) is not page]
        for key in (*keys, *[key for key in theirs if key not in mine]):
            region = self.layout.region_of(key)
            a, b = self.page(region, key), other.page(region, key)
            if a != b:
                for index, (x, y) in enumerate(zip(a, b, strict=True)):
                    if x is not y and x != y:
                        yield (key << PAGE_BITS) + 8 * index, x, y

    def joined_spreads(self, other: "Memory") -> dict[Region, Plain]:
        if self.spreads is other.spreads:
            return self.spreads
        return {each: join_bits(self.spread_of(each), other.spread_of(each)) for each in self.spreads | other.spreads}

    def join(self, other: "Memory", joiner: Joiner) -> None:
        """Become a description of both."""
        for at, mine, theirs in list(self.differences(other)):
            word = ABSENT if mine is ABSENT or theirs is ABSENT else joiner.value(mine, theirs, 64)
            if word is not mine:
                self.set_word(at, word)
        self.spreads = self.joined_spreads(other)

    def drop_views_below(self, stack_pointer: Linear, constraints: Constraints) -> None:
        """Forget what views say of frames that have returned."""
        for view in self.views:
            top = view.origin + constraints.range(subtract(stack_pointer, view.base))[1]
            if top - view.origin < FARTHEST:
                self.update(view, view.start, top & -8, lambda old: ABSENT, constraints)
            if all(self.page(view, key) == view.entry(key) for key in view.used):
                self.views = tuple(each for each in self.views if each is not view)
                for key in view.used:  # so that its next store puts it back
                    self.owned.pop(key, None)


def _meets(keys: set[int], start: int, end: int) -> bool:
    """Whether one of those pages holds a byte from `start` to `end`, or the one after."""
    pages = range(start >> PAGE_BITS, (end >> PAGE_BITS) + 1)
    return not keys.isdisjoint(pages) if end - start < tuning.HUGE else any(key in pages for key in keys)


def _may_point(word: Value) -> bool:
    if isinstance(word, Pack):
        return is_pointer(word.rest) or any(content.pointer for _, _, content in word.fields)
    return not isinstance(word, int) and word.pointer


def seen_from(other: Region, region: Region, start: int, end: int, constraints: Constraints) -> tuple[int, int]:
    """Where bytes of one description of the stack may lie in another."""
    if isinstance(region, View) and region.gap and not isinstance(other, View):
        low, high = region.gap
    else:
        low, high = constraints.range(subtract(region.base, other.base))
    if not -FARTHEST < low <= high < FARTHEST:
        return other.start, other.end
    shift = other.origin - region.origin
    return max(start + shift + low, other.start), min(end + shift + high, other.end)


def _is_within(word: Plain, old: Value) -> bool:
    return type(old) is Bits and leq_bits(word, old)


@functools.cache
def _uniform(word: Plain) -> Page:
    return [word] * WORDS


@functools.lru_cache(1 << 12)
def _joined(words: tuple[Plain, ...], skip: int, size: int) -> Plain:
    total: Plain = 0
    for index, word in enumerate(words):
        total = with_field(total, word, 64 * index, 64)
    return field(total, 8 * skip, 8 * size)


@functools.lru_cache(1 << 12)
def _field(value: Plain, start: int, size: int) -> Plain:
    return field(value, 8 * start, 8 * size)


@functools.lru_cache(1 << 12)
def _words(value: Plain, size: int) -> tuple[Plain, ...]:
    return tuple(field(value, start, 64) for start in range(0, 8 * size, 64))


_with_field: Callable[..., Plain] = functools.lru_cache(1 << 12)(with_field)
