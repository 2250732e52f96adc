"""x86-64 `ifma8`: the field of `ifma`, arranged for one chain of dependent products on Zen 5.

There an addition takes two cycles and `vpmullq` only three, so the way from a column's last product to its sum is kept
to as few instructions as it can be.
"""

from collections.abc import Iterable
from functools import reduce

from ctcheck.kernels.field.x86_64_columns import Column, Element
from ctcheck.kernels.field.x86_64_ifma import Halves, IfmaField, Term, halves_of


class ZenField(IfmaField):
    """Only the sums of products differ."""

    def total(self, terms: Iterable[Term], addend: Element | None = None) -> Element:
        """A carry ends with the lowest limbs, so their terms come last in each column.

        Limb 0 has the most halves that wrap around. So it is formed last, and they are scaled before they are summed.
        """
        halves, limbs = halves_of(sorted(terms, key=lambda term: sorted(term.limbs), reverse=True)), {}
        for k in (1, 2, 3, 4, 0):
            wrapped = halves[k + 5]
            if k and len(wrapped) > 1:
                scaled = [self._times(reduce(self.plus, self._weighted(wrapped)), 19)]
            else:
                scaled = self._weighted(wrapped, 19)
            limbs[k] = reduce(self.plus, [*self._weighted(halves[k]), *scaled])
        total = tuple(limbs[k] for k in range(5))
        return self.add(total, addend) if addend else total

    def _weighted(self, halves: Halves, factor: int = 1) -> list[Column]:
        """For each weight, the sum of its halves times that and the factor."""
        return [self._times(self._chain(halves[weight]), weight * factor) for weight in sorted(halves, reverse=True)]
