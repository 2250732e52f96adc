"""Finds the code that may name an address, without decoding it. Each search may report too much, never too little."""

from collections.abc import Iterator

from ctcheck.isa.ir import Decoded
from ctcheck.isa.operations import signed

ANCHOR_REACH = range(-4096, 4096)  # GCC reaches a file's variables at these offsets from one address
TAKEN_IF_LOW: dict[str, bool] = {}  # none is used, since an `it` block may skip the comparison


def is_partial_address(instruction: Decoded) -> bool:
    return False


def _halfwords(code: bytes) -> Iterator[tuple[int, int, int]]:
    """Each place, with that halfword and the next."""
    halves = memoryview(code[: len(code) & -2] + bytes(2)).cast("H").tolist()
    return zip(range(0, len(code), 2), halves, halves[1:], strict=False)


def _constant(first: int, second: int) -> int:
    return (first >> 10 & 1) << 11 | (second >> 12 & 7) << 8 | second & 0xFF


def _literals(first: int, second: int) -> list[int]:
    """The distances of the words that an instruction loads from `pc`."""
    sign = 1 if first & 0x80 else -1
    if first & 0xFF7F == 0xE95F:  # ldrd
        return [sign * 4 * (second & 0xFF) + at for at in (0, 4)]
    return [4 * (first & 0xFF)] if first >> 11 == 9 else [sign * (second & 0xFFF)] * (first & 0xFF7F == 0xF85F)


def uses(code: bytes, start: int, targets: range, absolute: bool) -> Iterator[int]:
    """The instructions that load one of `targets` or make its upper half, and all that make an address from `pc`."""
    for at, first, second in _halfwords(code):
        places = ((start + at + 4 & -4) + distance - start for distance in _literals(first, second))
        is_loaded = any(int.from_bytes(code[place : place + 4], "little") in targets for place in places)
        upper = (first & 15) << 12 | _constant(first, second)
        is_made = first & 0xFBF0 == 0xF2C0 and targets.start >> 16 <= upper <= targets.stop >> 16  # movt
        is_near = targets.start - 4100 < start + at < targets.stop + 4100
        is_relative = first & 0xFF78 == 0x4478 or (is_near and (first >> 11 == 20 or first & 0xFB5F == 0xF20F))
        if is_loaded or is_made or is_relative:
            yield start + at


def takers(code: bytes, start: int) -> Iterator[int]:
    """The instructions that may take any address."""
    return uses(code, start, range(1 << 32), absolute=True)


def accesses(code: bytes, start: int, targets: range, with_loads: bool) -> Iterator[int]:
    """Every load and store needs an instruction that `uses` finds."""
    return iter(())


def table_reads(code: bytes, start: int, slot: int) -> Iterator[int]:
    """No relocation that leads to the offset table is understood."""
    return iter(())


def _distances(first: int, second: int) -> Iterator[int]:
    if first >> 12 == 13:
        yield signed(first & 0xFF, 8) << 1
    elif first >> 11 == 28:
        yield signed(first & 0x7FF, 11) << 1
    elif first & 0xF500 == 0xB100:  # cbz and cbnz
        yield (first >> 9 & 1) << 6 | (first >> 3 & 31) << 1
    elif first >> 11 == 30 and second >> 15:
        sign, one, two, low = first >> 10 & 1, second >> 13 & 1, second >> 11 & 1, (second & 0x7FF) << 1
        yield signed(sign << 20 | two << 19 | one << 18 | (first & 63) << 12 | low, 21)
        yield signed(sign << 24 | (one ^ sign ^ 1) << 23 | (two ^ sign ^ 1) << 22 | (first & 0x3FF) << 12 | low, 25)


def branches(code: bytes, start: int, target: int) -> Iterator[int]:
    return (start + at for at, *halves in _halfwords(code) if target - start - at - 4 in _distances(*halves))


def named_addresses(instruction: Decoded) -> list[int]:
    """A store always takes its address from a register."""
    return []
