"""How a value lies in memory, which is all that a calling convention needs to know of its type."""

from typing import NamedTuple

from ctcheck.contract.model import Argument, Buffer, ByValue, Inline, Interior, Stored, Structure, SymbolAddress, Typed
from ctcheck.contract.type_names import INTEGER, POINTER, Kind, Type


class Widths(NamedTuple):
    """The sizes that differ between platforms."""

    word: int
    long: int
    integer: int = 4

    def of(self, type: Type) -> int:
        if isinstance(type.size, int):
            return type.size
        return {"word": self.word, "long": self.long, "int": self.integer}[type.size]


WIDEST, NARROWEST = Widths(8, 8, 8), Widths(4, 4)


class Field(NamedTuple):
    """`length` elements of `size` bytes each. In the shape of an argument, they come from `source`."""

    offset: int
    size: int
    kind: Kind
    length: int = 1
    source: Argument | None = None

    @property
    def end(self) -> int:
        return self.offset + self.size * self.length


class Shape(NamedTuple):
    """The fields of inner structures stand among those of the outer one."""

    size: int
    alignment: int
    fields: tuple[Field, ...]
    is_structure: bool = False

    @property
    def kind(self) -> Kind | None:
        return None if self.is_structure else self.fields[0].kind

    def elements(self, most: int) -> list[Field]:
        """With each array taken apart. There are none if there would be more than `most`."""
        if sum(field.length for field in self.fields) > most:
            return []
        return [
            Field(offset, field.size, field.kind)
            for field in self.fields
            for offset in range(field.offset, field.end, field.size)
        ]


def simple_shape(size: int, kind: Kind, count: int = 1, source: Argument | None = None) -> Shape:
    return Shape(size * count, size, (Field(0, size, kind, count, source),))


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def is_pointer(argument: Argument) -> bool:
    """Whether the contract shows that it is."""
    if isinstance(argument, Interior):
        return is_pointer(argument.base)
    return isinstance(argument, Buffer | SymbolAddress | Stored)


def shape_of(argument: Argument, widths: Widths) -> Shape:
    """Members are laid out as in C and Go: in order, each aligned to its size."""
    match argument:
        case ByValue(value):
            return shape_of(value, widths)
        case Typed(_, type):
            return simple_shape(widths.of(type), type.kind, 1, argument)
        case Inline(buffer, element):
            size = widths.of(element)
            return simple_shape(size, element.kind, buffer.size.constant // size, argument)
        case Structure(members):
            fields, end, alignment = list[Field](), 0, 1
            for shape in (shape_of(member, widths) for member in members):
                start = aligned(end, shape.alignment)
                fields += [field._replace(offset=start + field.offset) for field in shape.fields]
                end, alignment = start + shape.size, max(alignment, shape.alignment)
            return Shape(aligned(end, alignment), alignment, tuple(fields), is_structure=True)
    return simple_shape(widths.word, (POINTER if is_pointer(argument) else INTEGER).kind, 1, argument)
