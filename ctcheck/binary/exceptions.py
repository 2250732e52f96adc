"""Where unwinding enters a function, from `.eh_frame` and the tables of call sites that C++ and Rust share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ctcheck.binary.files import leb128
from ctcheck.binary.sections import WORD, Section

# A pointer's encoding: the low four bits give its form, and the next three what it counts from.
_SIZES = {0: 8, 2: 2, 3: 4, 4: 8, 10: 2, 11: 4, 12: 8}
_ULEB, _SLEB, _SIGNED, _RELATIVE, _OMITTED = 1, 9, 8, 0x10, 0xFF
# The operands of each instruction that describes a frame: a number of bytes, `n` for a LEB128, and `b` for a block.
_OPERANDS = {0: "", 2: "1", 3: "2", 4: "4", 10: "", 11: "", 15: "b", 16: "nb", 22: "nb", 0x2D: "", 0x2E: "n"}
_OPERANDS |= dict.fromkeys((6, 7, 8, 13, 14, 19), "n") | dict.fromkeys((5, 9, 12, 17, 18, 20, 21), "nn")
_ADVANCES, _ARGUMENTS_SIZE = (2, 3, 4), 0x2E


class Landing(NamedTuple):
    """Unwinding goes on at `pad`, or in the caller if that is 0. It first takes `pushed` bytes of arguments away.

    If the pad `is_selective`, an exception of a type that it does not name goes past it.
    """

    pad: int = 0
    pushed: int = 0
    is_selective: bool = False


class _Function(NamedTuple):
    """`rules` is where the instructions lie that describe its frame, and they count addresses in units of `scale`."""

    code: range
    table: int
    section: Section
    rules: range
    scale: int


class _UnreadableError(Exception):
    pass


class _Reader:
    def __init__(self, section: Section, address: int, moved: Callable[[int], int] = int) -> None:
        self._moved = moved
        self.section = section
        self.address = address

    def number(self, size: int, signed: bool = False) -> int:
        content = self.section.read(self.address, size)
        if len(content) < size or not self.section.understood(self.address, size):
            raise _UnreadableError
        self.address += size
        return int.from_bytes(content, "little", signed=signed)

    def leb128(self, signed: bool = False) -> int:
        return leb128(iter(lambda: self.number(1), None), signed)

    def text(self) -> str:
        return bytes(iter(lambda: self.number(1), 0)).decode("latin-1")

    def pointer(self, encoding: int) -> int:
        place, form = self.address, encoding & 15
        if encoding & 0x70 not in (0, _RELATIVE) or form not in (*_SIZES, _ULEB, _SLEB):
            raise _UnreadableError
        value = self.number(_SIZES[form], form > _SIGNED) if form in _SIZES else self.leb128(form == _SLEB)
        if not (value and encoding & _RELATIVE):
            return value
        address = value + place & WORD
        return address if self.section.patches(place, place + 1) else self._moved(address)


class LandingPads:
    def __init__(
        self,
        sections: Sequence[Section],
        frames: Sequence[Section] | None,
        tables: Sequence[tuple[range, int]] = (),
        moved: Callable[[int], int] = int,
    ) -> None:
        """`frames` are laid out as `.eh_frame` is, and are None if they cannot be found.

        `tables` are more functions, each with the address of its table of call sites. `moved` corrects an address that
        `frames` give by its distance with no relocation.
        """
        self._moved = moved
        self._sections, self._frames, self._tables = sections, frames, tables

    def of(self, call: int) -> Landing | None:
        """For the call at an address. None if the tables cannot be read."""
        if self._functions is None:
            return None
        function = next((each for each in self._functions if call in each.code), None)
        try:
            landing = self._search(function.table, function.code.start, call) if function else Landing()
            return landing._replace(pushed=_pushed(function, call)) if function and landing.pad else landing
        except _UnreadableError:
            return None

    @cached_property
    def _functions(self) -> list[_Function] | None:
        """Those that have a table of call sites."""
        if self._frames is None:
            return None
        try:
            described = [function for section in self._frames for function in _descriptions(section, self._moved)]
            return described + [_Function(*each, self._sections[0], range(0), 1) for each in self._tables]
        except _UnreadableError:
            return None

    def _search(self, table: int, function: int, call: int) -> Landing:
        section = next((section for section in self._sections if section.start <= table < section.end), None)
        if section is None:
            raise _UnreadableError
        reader = _Reader(section, table)
        origin = function if (encoding := reader.number(1)) == _OMITTED else reader.pointer(encoding)
        type_encoding = reader.number(1)
        types = 0 if type_encoding == _OMITTED else reader.leb128() + reader.address
        encoding, size = reader.number(1), reader.leb128()
        end = reader.address + size
        while reader.address < end:
            start, length, pad = (reader.pointer(encoding) for _ in range(3))
            action = reader.leb128()
            if start <= call - function < start + length:
                actions, type_size = _Reader(section, end + action - 1), _SIZES.get(type_encoding & 15, 0)
                is_selective = bool(pad and action) and not _stops_all(actions, types, type_size)
                return Landing(pad and origin + pad, is_selective=is_selective)
        return Landing()


def _stops_all(actions: _Reader, types: int, type_size: int) -> bool:
    """Whether a chain of actions has a cleanup, a `catch (...)` or an empty list of what may be thrown.

    Each names its type by counting back from `types`, or with a negative number its list by counting on.
    """
    section, seen = actions.section, set[int]()
    while actions.address not in seen:  # the last one leads back to its own link
        seen.add(actions.address)
        number, link = actions.leb128(signed=True), actions.address
        at, size = (types - number * type_size, type_size) if number > 0 else (types - number - 1, 1)
        if not number or (size and section.read(at, size) == bytes(size) and not section.patches(at, at + size)):
            return True
        seen.add(link)
        actions.address = link + actions.leb128(signed=True)
    return False


def _descriptions(section: Section, moved: Callable[[int], int]) -> Iterator[_Function]:
    reader, common = _Reader(section, section.start, moved), dict[int, dict[str, int]]()
    while reader.address < section.end:
        record, length = reader.address, reader.number(4)
        if not length:
            continue
        end, distance = reader.address + length, reader.number(4)
        if not distance:
            common[record] = _encodings(reader)
        elif (encodings := common.get(record + 4 - distance)) is None:
            raise _UnreadableError
        elif encodings.get("L", _OMITTED) != _OMITTED:
            start, size = reader.pointer(encodings.get("R", 0)), reader.pointer(encodings.get("R", 0) & 15)
            rules = reader.leb128() + reader.address
            if table := reader.pointer(encodings["L"]):
                yield _Function(range(start, start + size), table, section, range(rules, end), encodings["scale"])
        reader.address = end


def _pushed(function: _Function, call: int) -> int:
    reader, address, pushed = _Reader(function.section, function.rules.start), function.code.start, 0
    while reader.address < function.rules.stop and address <= call:
        code = reader.number(1)
        kinds = ("", "", "n", "")[code >> 6] if code >> 6 else _OPERANDS.get(code)
        if kinds is None:
            raise _UnreadableError
        operands = [reader.number(int(kind)) if kind.isdigit() else reader.leb128() for kind in kinds]
        reader.address += operands[-1] if kinds.endswith("b") else 0
        address += function.scale * (code & 0x3F if code >> 6 == 1 else operands[0] if code in _ADVANCES else 0)
        pushed = operands[0] if code == _ARGUMENTS_SIZE else pushed
    return pushed


def _encodings(reader: _Reader) -> dict[str, int]:
    """What a common record says of its functions: `R` is how their starts are encoded, and `L` their tables."""
    version, letters, encodings = reader.number(1), reader.text(), dict[str, int]()
    if "L" not in letters:
        return encodings
    if version != 1 or not letters.startswith("z"):
        raise _UnreadableError
    encodings["scale"] = reader.leb128()
    reader.leb128(), reader.number(1), reader.leb128()  # the scale of offsets, the link register and a size
    for letter in letters:
        if letter in "LPR":
            encodings[letter] = reader.number(1)
        if letter == "P":
            reader.pointer(encodings[letter])
    return encodings
