"""The constants and the multiples of the base point, computed when the library is built."""

import functools
from collections.abc import Iterable, Iterator
from itertools import islice
from math import isqrt

from ctcheck.kernels.assembly.words import to_words
from ctcheck.kernels.curve import A24, ORDER, SQRT_MINUS_ONE, Affine, D, P, base_point
from ctcheck.kernels.field.x86_64_ifma import limbs_of

WINDOW = 5
ROWS = 255 // WINDOW
ROW_LENGTH = 2 ** (WINDOW - 1)
ENTRY_SIZE = 96
VARTIME_WINDOW = 9
ODD_MULTIPLES = 2 ** (VARTIME_WINDOW - 2)
LANE_ROW_LENGTH = 8
DIVSTEPS = 600


def constants_header() -> str:
    half = pow(2, -1, ORDER)
    numbers = {
        "EDWARDS_D": D,
        "SQRT_MINUS_ONE": SQRT_MINUS_ONE,
        "GROUP_ORDER": ORDER,
        "SCALAR_HALF": half,
        "SCALAR_HALF_OF_ONES": (2 ** (WINDOW * ROWS) - 1) * half % ORDER,
        "SCALAR_HALF_OF_256_ONES": (2**256 - 1) * half % ORDER,
    }
    primes = [n for n in range(2, 410) if all(n % divisor for divisor in range(2, n))]
    undo_halvings = pow(2, -DIVSTEPS, P)
    definitions = {
        "WINDOW": WINDOW,
        "ROWS": ROWS,
        "ROW_LENGTH": ROW_LENGTH,
        "VARTIME_WINDOW": VARTIME_WINDOW,
        "ODD_MULTIPLES": ODD_MULTIPLES,
        "LANE_ROW_LENGTH": LANE_ROW_LENGTH,
        "A24": A24,
        "DIVSTEPS": DIVSTEPS,
        "UNDO_HALVINGS": _braces(limbs_of(undo_halvings)),
        **{name: _braces(to_words(number, 4)) for name, number in numbers.items()},
        # FIPS 180-4: the first 64 fractional bits of the square and cube roots of the first primes.
        "SHA512_START": _braces(isqrt(prime << 128) % 2**64 for prime in primes[:8]),
        "SHA512_ROUND_CONSTANTS": _braces(_cube_root(prime << 192) % 2**64 for prime in primes),
    }
    return "".join(f"#define {name} {value}\n" for name, value in definitions.items())


def tables_source() -> str:
    rows = "".join(_row(WINDOW * row, ROW_LENGTH) for row in range(ROWS))
    odd = "".join(_row(doublings, ODD_MULTIPLES) for doublings in (0, 128))
    return (
        '#include "group/edwards.h"\n\n'
        f"_Alignas(64) const affine_addend ct25519_base_rows[ROWS][ROW_LENGTH] = {{\n{rows}}};\n\n"
        f"_Alignas(64) const affine_addend ct25519_base_odd_multiples[2][ODD_MULTIPLES] = {{\n{odd}}};\n"
    )


def lane_rows_source() -> str:
    """The table that base_in_lanes.c describes."""
    lines = []
    for row in range(8):
        lanes = [islice(_odd_multiples(_doubled_base(32 * lane + 4 * row)), LANE_ROW_LENGTH) for lane in range(8)]
        for entry in zip(*lanes, strict=True):
            for coordinate in zip(*map(_affine_addend, entry), strict=True):
                lines += [", ".join(map(hex, limbs)) for limbs in zip(*map(limbs_of, coordinate), strict=True)]
    return "_Alignas(64) const uint64_t ct25519_base_lane_rows[] = {\n    " + ",\n    ".join(lines) + "\n};\n"


def _row(doublings: int, length: int) -> str:
    return "{\n" + "".join(map(_entry, islice(_odd_multiples(_doubled_base(doublings)), length))) + "},\n"


@functools.cache
def _doubled_base(doublings: int) -> Affine:
    if not doublings:
        return base_point()
    half = _doubled_base(doublings - 1)
    return half.plus(half)


def _odd_multiples(point: Affine) -> Iterator[Affine]:
    twice = point.plus(point)
    while True:
        yield point
        point = point.plus(twice)


def _affine_addend(point: Affine) -> tuple[int, int, int]:
    x, y = point
    half = pow(2, -1, P)
    return (y + x) * half % P, (y - x) * half % P, D * x * y % P


def _entry(point: Affine) -> str:
    coordinates = _affine_addend(point)
    assert coordinates[2] % 2**64 <= P % 2**64, "negate_affine_if counts on p - t2d not borrowing from the low word"
    return "    {" + ", ".join(f"{{{_braces(to_words(number, 4))}}}" for number in coordinates) + "},\n"


def _braces(words: Iterable[int]) -> str:
    return "{" + ", ".join(map(hex, words)) + "}"


def _cube_root(number: int) -> int:
    root = 0
    for bit in reversed(range(number.bit_length() // 3 + 1)):
        if (root | 1 << bit) ** 3 <= number:
            root |= 1 << bit
    return root
