"""Memory on a wrong path, where a stray store may have landed in any writable byte."""

import functools

from ctcheck.taint.domains.bits import Plain, bits
from ctcheck.taint.domains.linear import WORD
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import ABSENT, Page, Region
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.speculation import override


class WrongMemory(Memory):
    """What stray stores have written is the spread of `Layout.everywhere`, so it is joined and compared like any other.

    It counts for every word that has no page of its own, in sections that nothing has opened yet too.
    """

    __slots__ = ()

    @staticmethod
    def of(memory: Memory) -> "WrongMemory":
        """It takes the place of a copy that nothing else uses."""
        own = WrongMemory(memory.layout)
        for name in Memory.__slots__:
            setattr(own, name, getattr(memory, name))
        own.saves = {}  # nothing spares them here
        return own

    @override
    def copy(self) -> "WrongMemory":
        return WrongMemory.of(super().copy())

    @override
    def only_globals(self) -> "WrongMemory":
        return WrongMemory.of(super().only_globals())

    @override
    def page(self, region: Region, key: int) -> Page:
        found, strayed = super().page(region, key), self.spreads.get(self.layout.everywhere)
        if strayed is None or key in self.pages or not region.writable:
            return found
        return _overwritten_page(tuple(found), secret_bits(strayed))

    @override
    def spread_of(self, region: Region) -> Plain:
        found, strayed = super().spread_of(region), self.spreads.get(self.layout.everywhere)
        if strayed is None or region is self.layout.everywhere or not region.writable:
            return found
        return _overwritten(found, secret_bits(strayed))


def store_anywhere(memory: Memory, is_secret: bool) -> None:
    """Any writable byte may now hold anything."""
    secret = WORD * is_secret
    for window in memory.windows:
        memory.close(window)
    memory.pages.update({key: _overwritten_page(tuple(page), secret) for key, page in memory.pages.items()})
    memory.owned.clear()
    memory.spread(memory.layout.everywhere, bits(0, WORD, secret, True))


def _overwritten(word: Value, secret: int) -> Plain:
    return ABSENT if word is ABSENT else bits(0, WORD, secret | secret_bits(word), True)


@functools.lru_cache(1 << 8)
def _overwritten_page(page: tuple[Value, ...], secret: int) -> Page:
    return [_overwritten(word, secret) for word in page]
