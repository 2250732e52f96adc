"""Inputs worth trying, the likeliest first."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from ctcheck.isa.building import ones
from ctcheck.witness.comparisons import Comparison
from ctcheck.witness.inputs import RANDOM, Field, Inputs, Shape

USUAL_NUMBER = 64
_NUMBERS = (1, 0, 2, 3, 4, 8, 16, 32, 5, 7, 10, 31, 33, 65, 128, 256, 1024, 4096, 1 << 31, 1 << 32, 1 << 63, -1)
_RANDOM_ROUNDS = 32
_MOST_FLIPS = 1024
_MOST_PLACES = 4  # a value that stands in more of them says little about where it came from


def starting_points(shape: Shape, random: Random) -> Iterator[Inputs]:
    """Secrets of zeros, which make a witness easy to read, and then random ones. Given bytes are kept."""
    contract = shape.contract
    numbers = {s.name: 0 if s.secret else min(USUAL_NUMBER, s.maximum) for s in contract.scalars}
    for _ in range(USUAL_NUMBER.bit_length()):
        if not shape.fits(numbers):
            numbers = {name: value // 2 for name, value in numbers.items()}
    if not shape.fits(numbers):
        return
    buffers = (field for field in shape.arguments(numbers) if not field.is_number)
    public = {field.name: random.getrandbits(8 * field.size) & ~field.secret for field in buffers}
    given = {b.name: int.from_bytes(b.content, "little") for b in contract.buffers if b.content is not None}
    start = shape.tidied({**numbers, **public, **given})
    yield start
    yield random_secrets(shape.fields(start), start, random)


def _with_secret(inputs: Inputs, field: Field, value: int) -> Inputs:
    return {**inputs, field.name: inputs[field.name] & ~field.secret | value & field.secret}


def _with_secrets(inputs: Inputs, values: Iterable[tuple[Field, int]]) -> Inputs:
    for field, value in values:
        inputs = _with_secret(inputs, field, value)
    return inputs


def random_secrets(fields: Sequence[Field], inputs: Inputs, random: Random) -> Inputs:
    drawn = _with_secrets(inputs, ((field, random.getrandbits(8 * field.size)) for field in fields))
    return {**drawn, RANDOM: random.getrandbits(32)} if RANDOM in inputs else drawn


def marked(shape: Shape, inputs: Inputs, random: Random) -> Inputs:
    """With random bytes for the zeros in buffers, so that a compared value tells which byte it came from."""
    changed = dict(inputs)
    for field in shape.fields(inputs):
        if not field.is_number:
            pairs = zip(inputs[field.name].to_bytes(field.size, "little"), random.randbytes(field.size), strict=True)
            changed[field.name] = int.from_bytes(bytes(old or new for old, new in pairs), "little")
    return changed


def other_secrets(shape: Shape, inputs: Inputs, origins: Sequence[tuple[str, int]], random: Random) -> Iterator[Inputs]:
    """The same public inputs with other secrets. `origins` are the bytes that the findings in reach come from."""
    fields = shape.fields(inputs)
    secrets = [field for field in fields if field.secret]
    suspects = [(f, at) for name, at in dict.fromkeys(origins) for f in secrets if f.name.removeprefix("&") == name]

    def flipped(field: Field, bits: int) -> Inputs:
        return _with_secret(inputs, field, inputs[field.name] ^ bits)

    yield from (flipped(field, 0xFF << 8 * min(at, field.size)) for field, at in suspects[:1])
    yield _with_secrets(inputs, ((field, ~inputs[field.name]) for field in secrets))
    yield from (random_secrets(secrets, inputs, random) for _ in range(3))
    yield from (_with_secrets(inputs, ((field, value) for field in secrets)) for value in (0, -1, 1))
    for field, other in itertools.product(secrets, fields):
        if field != other and field.is_number == other.is_number:
            yield _with_secret(inputs, field, inputs[other.name])
    for field in secrets:
        yield from (_with_secret(inputs, field, value) for value in (0, -1, 1, 1 << 8 * field.size - 1))
    yield from (flipped(field, 1 << 8 * min(at, field.size) + bit) for bit in range(8) for field, at in suspects)
    # One bit of each byte, from both ends, before any byte's second bit.
    places = [(f, at % f.size) for n in range(_MOST_FLIPS // 16) for f in secrets if 2 * n < f.size for at in (n, ~n)]
    for bit in (7, 0, 1, 2, 3, 4, 5, 6):
        yield from (flipped(field, 1 << 8 * at + bit) for field, at in places)
        yield from (random_secrets(secrets, inputs, random) for _ in range(_RANDOM_ROUNDS))


def other_settings(inputs: Inputs, variables: Sequence[Field], functions: Sequence[int]) -> Iterator[Inputs]:
    """Other values of the globals that a run read, as the library's initialisation might have left them."""
    for field in variables:
        if field.is_hook:
            yield from ({**inputs, field.name: function} for function in functions)
    for value in (1, -1, 0, 2):
        yield from ({**inputs, field.name: value} for field in variables if not field.is_hook)


def other_publics(shape: Shape, inputs: Inputs, variables: Sequence[Field], random: Random) -> Iterator[Inputs]:
    fields = [field for field in shape.arguments(inputs) if field.secret != ones(8 * field.size)]
    numbers = [field for field in fields if field.is_number]
    free = [field for field in fields if not field.is_number and not field.secret]
    yield from ({**inputs, field.name: value} for value in (0, -1, 1) for field in free)
    for value in _NUMBERS:
        yield from ({**inputs, field.name: value} for field in numbers)
        if len(numbers) > 1:
            yield {**inputs, **{field.name: value for field in numbers}}
    for _ in range(_RANDOM_ROUNDS):
        yield from ({**inputs, field.name: random.getrandbits(8 * field.size)} for field in (*numbers, *free))
    flags = [field for field in variables if not field.is_hook]
    yield from ({**inputs, field.name: 1 << bit} for bit in range(2, 64) for field in flags if bit < 8 * field.size)


def meeting(shape: Shape, inputs: Inputs, variables: Sequence[Field], seen: Sequence[Comparison]) -> Iterator[Inputs]:
    """Where one side of a comparison stands in an input, put the other side there, or a neighbour of it."""
    fields = shape.fields(inputs)
    sides = [pair for left, right, size in seen for pair in ((left, right, size), (right, left, size))]
    for step in (0, 1, -1):
        for (found, wanted, size), field in itertools.product(sides, fields):
            if not field.is_hook:
                values = _replaced(inputs[field.name], field, found, (wanted + step) & ones(8 * size), size)
                yield from ({**inputs, field.name: value} for value in values)
    # A number may have had something added before it is compared.
    for (found, wanted, _), field in itertools.product(sides, fields):
        if field.is_number and not field.is_hook:
            yield {**inputs, field.name: inputs[field.name] + wanted - found}
    # A length or a setting may only be compared by way of a counter or a mask.
    numbers = [field for field in (*fields, *variables) if field.is_number and not (field.secret or field.is_hook)]
    for wanted in dict.fromkeys(wanted for _, wanted, _ in sides if wanted <= 1 << 16):
        yield from ({**inputs, field.name: wanted + step} for step in (1, 0) for field in numbers)


def _replaced(value: int, field: Field, found: int, wanted: int, size: int) -> Iterator[int]:
    """A narrow input is widened before it is compared, so only the bytes that either side needs are looked for."""
    content = value.to_bytes(field.size, "little")
    for length in dict.fromkeys((size, max((max(found, wanted).bit_length() + 7) // 8, 1))):
        for order in ("little", "big"):
            matches = re.finditer(re.escape(found.to_bytes(length, order)), content)
            places = [match.start() for match in itertools.islice(matches, _MOST_PLACES + 1)]
            for at in places[: 1 if len(places) > _MOST_PLACES else None]:
                yield int.from_bytes(content[:at] + wanted.to_bytes(length, order) + content[at + length :], "little")
