"""What a contract says, whatever the platform."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ctcheck.contract.type_names import Type

MAX_ARGUMENTS = 64
WORD = (1 << 64) - 1

Role = Literal["public", "secret", "out"]


@dataclass(frozen=True)
class Size:
    """`constant` plus each factor times the public argument that it names."""

    constant: int
    terms: tuple[tuple[str, int], ...] = ()

    def given(self, values: Mapping[str, int]) -> int:
        return self.constant + sum(factor * values[name] for name, factor in self.terms)


class Fixed(NamedTuple):
    """The bits of `mask` have the values that `ones` gives them. Bytes count as a little-endian number."""

    mask: int = 0
    ones: int = 0

    def of(self, value: int) -> int:
        return value & ~self.mask | self.ones

    def of_bytes(self, content: bytes) -> bytes:
        size = (self.mask.bit_length() + 7) // 8
        return self.of(int.from_bytes(content[:size], "little")).to_bytes(size, "little") + content[size:]


@dataclass(frozen=True)
class Constant:
    value: int


@dataclass(frozen=True)
class Scalar:
    """Any 64-bit value up to `maximum`. If it is bounded or a length, its `fixed` bits are all 0."""

    name: str
    secret: bool
    maximum: int = WORD
    fixed: Fixed = Fixed()  # noqa: RUF009


@dataclass(frozen=True)
class Buffer:
    """A public pointer to `size` bytes. `public_ranges` are the half-open `except` ranges of a secret buffer."""

    name: str
    role: Role
    size: Size
    content: bytes | None = None
    alignment: int = 1
    public_ranges: tuple[tuple[int, int], ...] = ()
    fixed: Fixed = Fixed()  # noqa: RUF009


@dataclass(frozen=True)
class SymbolAddress:
    symbol: str


@dataclass(frozen=True)
class Returned:
    """What an earlier call returned."""

    name: str


@dataclass(frozen=True)
class Interior:
    """A pointer, or a number, plus `offset`."""

    base: "Argument"
    offset: Size


@dataclass(frozen=True)
class Loaded:
    """The word at a pointer, as it is just before the call."""

    pointer: "Argument"


@dataclass(frozen=True)
class Typed:
    """The type decides the room and the place that a value takes. Without one, that is a word."""

    value: "Argument"
    type: Type


@dataclass(frozen=True)
class Inline:
    """The bytes of a buffer, and not its address: a float, a vector, or an array in a structure."""

    buffer: Buffer
    element: Type


@dataclass(frozen=True)
class Structure:
    members: tuple["Argument", ...]


@dataclass(frozen=True)
class Stored:
    """A pointer to a structure, which is filled in just before the first call that mentions it.

    Its `home` is an `out` buffer that is large enough on every platform, so its padding counts as secret.
    """

    structure: Structure
    home: Buffer


@dataclass(frozen=True)
class ByValue:
    """An argument that some conventions pass as a pointer to a copy. The copy then lies in `home`."""

    value: Structure | Inline
    home: Buffer


_Word = Constant | Scalar | Buffer | SymbolAddress | Returned | Interior | Loaded | Stored
Argument = _Word | Typed | Inline | Structure | ByValue


def parts_of(argument: Argument) -> Iterator[Argument]:
    """It and all that it is made from."""
    yield argument
    match argument:
        case Interior(inner) | Loaded(inner) | Typed(inner) | Inline(inner):
            yield from parts_of(inner)
        case Stored(inner, home) | ByValue(inner, home):
            yield from (*parts_of(inner), home)
        case Structure(members):
            for member in members:
                yield from parts_of(member)


@dataclass(frozen=True)
class Call:
    """One call. A name that is used again appears as the same argument again."""

    function: str
    arguments: tuple[Argument, ...]
    result: Buffer | None = None
    returns: int | None = None
    binds: tuple[str, ...] = ()  # a name for each word that it returns
    fills: tuple[Stored, ...] = ()  # the structures that it is the first to mention, the inner ones first
    named_count: int | None = None  # of the arguments before `...`
    convention: str = ""  # `ms_abi` or `sysv_abi`
    unpassed: tuple[Argument, ...] = ()  # they still exist, after a check has put others in their place

    @property
    def return_width(self) -> int:
        """The register's upper half is undefined when a function returns an `int`, so it counts only where it must."""
        return 64 if self.returns is not None and 1 << 32 <= self.returns <= WORD - (1 << 31) else 32

    @property
    def parts(self) -> list[Argument]:
        return [part for each in (*self.arguments, self.result, *self.unpassed) if each for part in parts_of(each)]


@dataclass(frozen=True)
class Contract:
    """Calls in sequence over shared state."""

    text: str
    calls: tuple[Call, ...]

    @property
    def function(self) -> str:
        """The name under which results are reported: the last call's."""
        return self.calls[-1].function

    @cached_property
    def parts(self) -> tuple[Argument, ...]:
        return tuple(dict.fromkeys(part for call in self.calls for part in call.parts))

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(part for part in self.parts if isinstance(part, Buffer))

    @property
    def fixed(self) -> dict[str, Fixed]:
        """By the name of each argument that has fixed bits."""
        return {part.name: part.fixed for part in self.parts if isinstance(part, Buffer | Scalar) and part.fixed.mask}

    @cached_property
    def scalars(self) -> tuple[Scalar, ...]:
        return tuple(part for part in self.parts if isinstance(part, Scalar))

    @cached_property
    def lengths(self) -> frozenset[str]:
        """The names of the scalars that the size of a buffer follows."""
        return frozenset(name for buffer in self.buffers for name, _ in buffer.size.terms)
