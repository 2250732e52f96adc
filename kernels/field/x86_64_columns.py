"""What the x86-64 fields in lanes share: each limb is a vector, with that limb of one element in each 64-bit lane."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ctcheck.kernels.assembly.code import Value
from ctcheck.kernels.field.interface import EmittingField


@dataclass(frozen=True, eq=False)
class Column:
    """One number in each lane, none above `maximum`. If `dirty`, the upper 32 bits of a lane are not part of it."""

    value: Value
    maximum: int
    dirty: bool = False


Element = tuple[Column, ...]


class ColumnField(EmittingField[Element]):
    BIAS: ClassVar[tuple[int, ...]]
    """The limbs of a multiple of p, from which anything that is subtracted can be taken limb by limb."""

    def add(self, x: Element, y: Element) -> Element:
        return tuple(map(self.plus, x, y))

    def sub(self, x: Element, y: Element) -> Element:
        """x + BIAS - y, so that no limb is negative."""
        assert all(limb.maximum <= bias for limb, bias in zip(y, self.BIAS, strict=True))
        biased = self.add(x, tuple(map(self.splat, self.BIAS)))
        return tuple(
            Column(self.code.op("vpsubq", a.value, b.value), a.maximum) for a, b in zip(biased, y, strict=True)
        )

    def plus(self, x: Column, y: Column) -> Column:
        assert x.maximum + y.maximum < 2**64 and not (x.dirty or y.dirty)
        return Column(self.code.op("vpaddq", x.value, y.value), x.maximum + y.maximum)

    @abstractmethod
    def splat(self, number: int) -> Column:
        """The same number in every lane."""
