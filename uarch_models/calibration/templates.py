"""From an instruction with letters for its registers to copies that are independent, or that form a chain."""

import functools
import itertools
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctcheck.isa.ir import Decoded
from ctcheck.uarch_models.instructions import form_of
from ctcheck.uarch_models.operands import Operands, operands_of

# The numbers of the registers that are only read, of those that a form writes, and of those for what runs beside it.
SOURCES, OWN, BESIDE = (0, 1), range(2, 5), range(5, 12)
ALL = range(2, 12)
_LETTER = re.compile(r"\b[A-Z]\b")
_STORES_AT, _LINE = 256, 64


@functools.cache
def subjects(arch: str) -> dict[str, Any]:
    """The architecture's file in this folder."""
    return tomllib.loads(Path(__file__).with_name(f"{arch}.toml").read_text())


@dataclass(frozen=True)
class Template:
    """Its letters are numbered from 0, leaving out M."""

    arch: str
    text: str

    @functools.cached_property
    def letters(self) -> list[str]:
        return [letter for letter in _LETTER.findall(self.text) if letter != "M"]

    def filled(self, numbers: Sequence[int], copy: int = 0) -> str:
        """Each copy has an address of its own, within a few cache lines. No load reads what a store has written."""
        data, remaining = subjects(self.arch), iter(numbers)

        def fill(found: re.Match[str]) -> str:
            if found[0] == "M":
                size = _LINE if "zmm" in self.text else 32 if re.search("ymm|Q, Q", self.text) else 16
                is_store = bool(re.match(r"st|\w+ \w+ ptr", self.text))
                return str(data["address"].format(_STORES_AT * is_store + copy % 4 * size))
            names, number = data["registers"][found[0]], next(remaining)
            return str(names[number] if isinstance(names, list) else names.format(number + 1))

        text = _LETTER.sub(fill, self.text)
        for pattern, replacement in data["respelled"]:
            text = re.sub(pattern, replacement, text)
        return text

    @functools.cached_property
    def form(self) -> str:
        return form_of(self.arch, self.filled(ALL))

    @functools.cached_property
    def operands(self) -> Operands:
        return self._operands(ALL)

    @property
    def kind(self) -> str:
        own = self.operands
        return "load" if own.loads else "store" if own.stores else "vector" if own.is_vector else "general"

    def _operands(self, numbers: Sequence[int]) -> Operands:
        mnemonic, _, operands = self.filled(numbers).partition(" ")
        return operands_of(self.arch, Decoded(0, 0, mnemonic, operands))

    @functools.cached_property
    def _roles(self) -> list[tuple[int | None, bool]]:
        """For each letter, its place among the inputs and whether it is written. Another register in it shows both."""
        usual, roles = self.operands, []
        for position in range(len(self.letters)):
            other = self._operands([ALL[-1] if at == position else number for at, number in enumerate(ALL)])
            changed = (at for at, (a, b) in enumerate(zip(usual.inputs, other.inputs, strict=True)) if a != b)
            roles.append((next(changed, None), usual.outputs != other.outputs))
        return roles

    @functools.cached_property
    def inputs(self) -> list[int]:
        """The numbers of the letters that are read, in the order of their use."""
        places = {place: position for position, (place, _) in enumerate(self._roles) if place is not None}
        return [places[place] for place in sorted(places)]

    @functools.cached_property
    def outputs(self) -> list[int]:
        return [position for position, (_, is_written) in enumerate(self._roles) if is_written]

    def is_vector(self, position: int) -> bool:
        return self.letters[position] in subjects(self.arch)["vector_letters"]

    def copy(self, written: Iterator[int], number: int) -> str:
        """One that waits for no other, unless it takes a register from `written` that it also reads."""
        read = itertools.cycle(SOURCES)
        return self.filled([next(written if at in self.outputs else read) for at in range(len(self.letters))], number)

    def linked(self, position: int, source: int, result: int) -> str:
        """A copy that takes register number `source` at that letter, and writes register number `result`."""
        read, output = itertools.cycle(SOURCES), self.outputs[0]
        return self.filled(
            [result if at == output else source if at == position else next(read) for at in range(len(self.letters))]
        )

    def chain(self, position: int) -> tuple[str, str]:
        """Two copies, each of which takes the other's result at that letter."""
        first, second = OWN[0], OWN[position != self.outputs[0]]
        return self.linked(position, first, second), self.linked(position, second, first)
