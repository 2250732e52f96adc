"""Gives a contract's arguments their places and values, and its secrets their classes."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ctcheck.contract.model import Buffer, Contract, Scalar
from ctcheck.contract.shapes import aligned
from ctcheck.errors import InputError, suggestion
from ctcheck.measure.options import DEFAULT_PUBLIC_VALUE, Options

ALIGNMENT = GAP = 64
MAX_ARENA = 1 << 25
MAX_EQUAL_CLASSES = 3
SLOTS = 256

RANDOM, CONTROL = "random", "control"
PLANTED_CYCLES = (4, 16, 64, 256, 1024)
_PLANTED_SLOTS = (8, 4, 4, 4, 4)
# Most leaks part zeros from ones or from random bytes, so those get most of the calls.
_WEIGHTS = {"zeros": 8, "ones": 6, RANDOM: 4, CONTROL: 4}
_OTHER_WEIGHT = 2


@dataclass(frozen=True)
class Cell:
    """Where an argument lies in the arena."""

    argument: Buffer | Scalar
    offset: int
    size: int

    @property
    def role(self) -> str:
        if isinstance(self.argument, Buffer):
            return self.argument.role
        return "secret" if self.argument.secret else "public"

    @property
    def end(self) -> int:
        return self.offset + self.size

    def secret_ranges(self) -> Iterator[tuple[int, int]]:
        """As offsets into the arena. What an output holds on entry counts."""
        if self.role == "public":
            return
        start = 0
        for low, high in sorted(self.argument.public_ranges if isinstance(self.argument, Buffer) else ()):
            if start < min(low, self.size):
                yield self.offset + start, self.offset + min(low, self.size)
            start = max(start, high)
        if start < self.size:
            yield self.offset + start, self.end


@dataclass(frozen=True)
class InputClass:
    """`template` is the arena's varied part. A random class has zeros there in place of its secrets."""

    name: str
    template: bytes
    is_random: bool = False
    plant: int = 0


@dataclass(frozen=True)
class Layout:
    """The arena: first the arguments that hold secrets (the varied part), then other inputs, then outputs."""

    cells: tuple[Cell, ...]
    image: bytes
    seed: int
    public_values: dict[str, int]

    def with_role(self, role: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.role == role]

    def extent(self, *roles: str) -> int:
        return aligned(max((cell.end + GAP for cell in self.cells if cell.role in roles), default=0), 8)

    @property
    def has_secrets(self) -> bool:
        return any(any(cell.secret_ranges()) for cell in self.with_role("secret"))

    @property
    def data_size(self) -> int | None:
        """How many bytes the public values add to the buffer to which they add most. Inputs count before outputs."""
        grown = [
            (cell.role != "out", cell.size - cell.argument.size.constant)
            for cell in self.cells
            if isinstance(cell.argument, Buffer) and cell.argument.size.terms
        ]
        return max(grown)[1] if grown else None

    def filled(self, contents: Mapping[Cell, bytes]) -> bytes:
        """The varied part, with the secret bytes of some cells replaced. Fixed bits keep their values."""
        varied = bytearray(self.image[: self.extent("secret")])
        for cell, content in contents.items():
            content = cell.argument.fixed.of_bytes(content)
            for start, end in cell.secret_ranges():
                varied[start:end] = content[start - cell.offset : end - cell.offset]
        return bytes(varied)


def check_public_names(contracts: Sequence[Contract], options: Options) -> None:
    known = {scalar.name for contract in contracts for scalar in contract.scalars if not scalar.secret}
    for name in options.public.keys() - known:
        raise InputError(f"--public sets {name}, but no contract has `public {name}`.{suggestion(name, known)}")


def lay_out(contract: Contract, options: Options, public: Mapping[str, int] = {}) -> Layout:
    """Bytes that are not given are drawn from the seed."""
    values = {scalar.name: _public_value(scalar, public) for scalar in contract.scalars if not scalar.secret}
    unplaced = [Cell(scalar, 0, 8) for scalar in contract.scalars]
    unplaced += [Cell(buffer, 0, buffer.size.given(values)) for buffer in contract.buffers]
    cells, end = [], 0
    for cell in sorted(unplaced, key=lambda cell: ("secret", "public", "out").index(cell.role)):
        if cell.size < 0:
            raise InputError(f"{cell.argument.name} would have {cell.size} bytes. Set its length with --public NAME=N.")
        alignment = max(ALIGNMENT, cell.argument.alignment if isinstance(cell.argument, Buffer) else 0)
        cells.append(Cell(cell.argument, aligned(end, alignment), cell.size))
        end = cells[-1].end + GAP
    if end > MAX_ARENA:
        raise InputError(f"the buffers of {contract.function} take {end:,} bytes. Measure it on at most {MAX_ARENA:,}.")
    source = random.Random(options.seed)
    image = bytearray(source.randbytes(aligned(end, ALIGNMENT)))
    for cell in cells:
        argument = cell.argument
        if isinstance(argument, Scalar):
            value = source.randint(0, argument.maximum) if argument.secret else values[argument.name]
            image[cell.offset : cell.end] = value.to_bytes(8, "little")
        elif argument.content is not None:
            image[cell.offset : cell.end] = argument.content
        if argument.fixed.mask:
            image[cell.offset : cell.end] = argument.fixed.of_bytes(bytes(image[cell.offset : cell.end]))
    return Layout(tuple(cells), bytes(image), options.seed, values)


def default_value(scalar: Scalar) -> int:
    return scalar.fixed.of(min(DEFAULT_PUBLIC_VALUE, scalar.maximum))


def _public_value(scalar: Scalar, public: Mapping[str, int]) -> int:
    value = public.get(scalar.name, default_value(scalar))
    if not 0 <= value <= scalar.maximum:
        raise InputError(f"--public sets {scalar.name} to {value}, but it must lie between 0 and {scalar.maximum}.")
    if scalar.fixed.of(value) != value:
        raise InputError(f"--public sets {scalar.name} to {value}, which does not meet its `where`.")
    return value


def secret_mask(layout: Layout) -> bytes:
    """The bits in which secrets of all zeros and of all ones differ."""
    zeros, ones = (
        layout.filled({cell: byte * cell.size for cell in layout.with_role("secret")}) for byte in (b"\0", b"\xff")
    )
    return (int.from_bytes(zeros, "little") ^ int.from_bytes(ones, "little")).to_bytes(len(ones), "little")


def typical_class(layout: Layout) -> InputClass:
    """The given bytes, or one draw."""
    return InputClass("typical", layout.filled({}))


def fixed_classes(layout: Layout, wanted: Sequence[str]) -> list[InputClass]:
    """Those of the `wanted` classes that differ from each other."""
    secrets = layout.with_role("secret")

    def holding(name: str, contents: Mapping[Cell, bytes]) -> InputClass:
        return InputClass(name, layout.filled({cell: _bounded(cell, content) for cell, content in contents.items()}))

    candidates = [
        holding("zeros", {cell: bytes(cell.size) for cell in secrets}),
        holding("ones", {cell: b"\xff" * cell.size for cell in secrets}),
        holding("low-weight", {cell: b"\1".ljust(cell.size, b"\0") for cell in secrets}),
    ]
    equal = []
    for model in layout.with_role("public") + secrets:
        alike = [c for c in secrets if c != model and c.size == model.size and type(c.argument) is type(model.argument)]
        if alike:
            content = layout.image[model.offset : model.end]
            equal.append(holding(f"equal to {model.argument.name}", dict.fromkeys(alike, content)))
    distinct: dict[bytes, InputClass] = {}
    for candidate in (*candidates, *equal[:MAX_EQUAL_CLASSES], typical_class(layout)):
        if candidate.name.split()[0] in wanted:
            distinct.setdefault(candidate.template, candidate)
    return list(distinct.values())


def _bounded(cell: Cell, content: bytes) -> bytes:
    if isinstance(cell.argument, Buffer):
        return content
    return min(int.from_bytes(content, "little"), cell.argument.maximum).to_bytes(8, "little")


def random_class(layout: Layout, name: str, plant: int = 0) -> InputClass:
    blank = layout.filled({cell: bytes(cell.size) for cell in layout.with_role("secret")})
    return InputClass(name, blank, is_random=True, plant=plant)


def leakage_classes(layout: Layout, options: Options) -> list[InputClass]:
    """The fixed classes, the random one, its identical twin, and random ones with a planted delay."""
    return [
        *fixed_classes(layout, options.classes),
        random_class(layout, RANDOM),
        random_class(layout, CONTROL),
        *(random_class(layout, "planted", cycles) for cycles in PLANTED_CYCLES),
    ]


def slot_counts(classes: Sequence[InputClass]) -> list[int]:
    """Out of `SLOTS` calls, how many each class gets on average. Planted classes come last."""
    planted = [_PLANTED_SLOTS[PLANTED_CYCLES.index(c.plant)] for c in classes if c.plant]
    weights = [_WEIGHTS.get(c.name, _OTHER_WEIGHT) for c in classes if not c.plant]
    counts = [(SLOTS - sum(planted)) * weight // sum(weights) for weight in weights] + planted
    counts[0] += SLOTS - sum(counts)
    return counts
