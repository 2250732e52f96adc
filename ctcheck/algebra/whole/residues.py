"""Polynomials modulo a prime in whole field elements, with exponents of any size."""

import math
from collections.abc import Container, Iterable, Mapping

from ctcheck.algebra.whole.gaps import GapError

Monomial = tuple[tuple[int, int], ...]  # each symbol with its exponent, in order
Residue = dict[Monomial, int]

_MAX_PRODUCTS = 200_000
_HIGHEST_EXPANSION = 16


class Ring:
    """A residue that has been given a name is from then on a symbol, which keeps those of long code short."""

    def __init__(self, modulus: int) -> None:
        self.modulus = modulus
        self._symbols = 0
        self._names: dict[object, Residue] = {}

    def symbol(self) -> Residue:
        self._symbols += 1
        return {((self._symbols, 1),): 1}

    def combine(self, parts: Iterable[tuple[int, Residue]], constant: int = 0) -> Residue:
        total: Residue = {(): constant}
        for factor, residue in parts:
            for monomial, coefficient in residue.items():
                total[monomial] = total.get(monomial, 0) + factor * coefficient
        return {monomial: reduced for monomial, c in total.items() if (reduced := c % self.modulus)}

    def product(self, a: Residue, b: Residue) -> Residue:
        if len(a) * len(b) > _MAX_PRODUCTS:
            raise GapError("the formula is too large to multiply out")
        return self.combine((x * y, {_times(first, second): 1}) for first, x in a.items() for second, y in b.items())

    def power(self, base: Residue, exponent: int) -> Residue:
        if exponent <= _HIGHEST_EXPANSION and len(base) != 1:
            return self.product(base, self.power(base, exponent - 1)) if exponent else {(): 1}
        return {
            tuple((symbol, own * exponent) for symbol, own in monomial if exponent): pow(c, exponent, self.modulus)
            for monomial, c in self.name(base).items()
        }

    def power_of_factors(self, base: Residue, exponent: int) -> Residue:
        """The monomial that divides all of `base` is raised by itself, so that it can cancel."""
        common = {symbol: min(dict(monomial).get(symbol, 0) for monomial in base) for symbol in symbols_in(base)}
        factor = tuple(sorted((symbol, own) for symbol, own in common.items() if own))
        rest = {
            tuple((s, own - common[s]) for s, own in monomial if own > common[s]): c for monomial, c in base.items()
        }
        return self.product(self.power({factor: 1}, exponent), self.power(rest, exponent))

    def by_fermat(self, residue: Residue, nonzero: Container[int]) -> Residue:
        """A symbol that is not zero has 1 as its power p - 1."""

        def reduced(monomial: Monomial) -> Monomial:
            powers = ((symbol, own % (self.modulus - 1) if symbol in nonzero else own) for symbol, own in monomial)
            return tuple((symbol, own) for symbol, own in powers if own)

        return self.combine((c, {reduced(monomial): 1}) for monomial, c in residue.items())

    def replaced(self, residue: Residue, values: Mapping[int, Residue]) -> Residue:
        parts = []
        for monomial, coefficient in residue.items():
            total = {tuple((symbol, own) for symbol, own in monomial if symbol not in values): 1}
            for symbol, own in monomial:
                if symbol in values:
                    total = self.product(total, self.power(values[symbol], own))
            parts.append((coefficient, total))
        return self.combine(parts)

    def value(self, residue: Residue, values: Mapping[int, int]) -> int:
        powers = (c * math.prod(pow(values[s], own, self.modulus) for s, own in m) for m, c in residue.items())
        return sum(powers) % self.modulus

    def split(self, residue: Residue) -> tuple[int, object]:
        """A factor and a key. Residues that differ only by a factor have the same key."""
        factor = residue[max(residue)] if residue else 1
        return factor, frozenset(self.combine([(pow(factor, -1, self.modulus), residue)]).items())

    def name(self, residue: Residue) -> Residue:
        """The same value as at most one monomial."""
        if len(residue) > 1 and (key := self.split(residue)[1]) not in self._names:
            self._names[key] = self.symbol()
        return self.by_name(residue)

    def by_name(self, residue: Residue) -> Residue:
        factor, key = self.split(residue)
        return self.combine([(factor, self._names[key])]) if key in self._names else residue


def symbols_in(residue: Residue) -> set[int]:
    return {symbol for monomial in residue for symbol, _ in monomial}


def _times(a: Monomial, b: Monomial) -> Monomial:
    exponents = dict(a)
    for symbol, exponent in b:
        exponents[symbol] = exponents.get(symbol, 0) + exponent
    return tuple(sorted(exponents.items()))
