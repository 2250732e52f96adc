"""What a run can be given, which bits of that are secret, and how it is written in a witness."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ctcheck.binary.image import Image, Symbol
from ctcheck.contract.model import Buffer
from ctcheck.findings import Finding, Location
from ctcheck.isa.building import ones
from ctcheck.target import Target

# Each value by name. Bytes are held as a little-endian number. What is left out is 0, or as the file has it.
Inputs = Mapping[str, int]

CPU = "(cpu)"  # an index into PROCESSORS
RANDOM = "(random)"  # the seed of every source of random bytes
PROCESSORS = ("generic", "baseline", "GenuineIntel", "AuthenticAMD")
MOST_BYTES = 1 << 20  # in all buffers together


class Field(NamedTuple):
    """One input. `secret` is a mask of its bits. A global has an `address`, and a hook holds that of a function."""

    name: str
    size: int
    secret: int
    maximum: int
    is_number: bool = False
    address: int | None = None
    is_hook: bool = False


def secret_bytes(name: str, size: int, address: int | None = None) -> Field:
    return Field(name, size, ones(8 * size), ones(8 * size), address=address)


def origin_of(finding: Finding) -> tuple[str, int]:
    """The name and the byte in an origin such as `k[3]`."""
    match = re.match(r"&?([^\s\[]*)(?:\[(\d+))?", finding.origin)
    return (match[1], int(match[2] or 0)) if match else ("", 0)


class Shape:
    """The fields of one target. Public globals join them as runs are seen to read them."""

    def __init__(self, image: Image, target: Target, findings: Iterable[Finding]) -> None:
        self.image, self.contract = image, target.contract
        findings = tuple(findings)
        self._origins = {origin_of(finding)[0] for finding in findings}
        self._scalars = [
            Field(s.name, 8, ones(64) * s.secret & ~s.fixed.mask, s.maximum, True) for s in self.contract.scalars
        ]
        self._fixed = self.contract.fixed
        self.globals: dict[str, Field] = {}
        secrets = {name: image.lookup(name) for name in target.settings.secret_globals}
        for name, symbol in (secrets if target.settings.from_start else secrets | self._left_secret()).items():
            self.globals[f"&{name}"] = secret_bytes(f"&{name}", min(symbol.size, MOST_BYTES), symbol.address)
        frames = (frame for finding in findings for frame in (finding.location, *finding.call_stack))
        self.functions = {f"&{frame.function}": start for frame in frames if (start := self._start_of(frame))}

    def _left_secret(self) -> dict[str, Symbol]:
        """The variables that findings come from: an earlier call may have left a secret there."""
        arguments = {scalar.name for scalar in self._scalars} | {buffer.name for buffer in self.contract.buffers}
        found = {}
        for name in sorted(self._origins - arguments - {""}):
            for address in self.image.addresses_of(name):
                section, symbol = self.image.section_at(address), self.image.symbol_at(address)
                if section and section.writable and symbol and symbol.address == address:
                    found[name] = symbol._replace(size=min(symbol.size or 8, section.end - address))
        return found

    def _start_of(self, frame: Location) -> int | None:
        start = frame.address - frame.offset
        candidates = (*self.image.addresses_of(frame.function), *self.image.addresses_of(f"{start:#x}"))
        for address in candidates:
            found = self.image.locate(address, lines=False)
            if (found.binary, found.function, found.address) == (frame.binary, frame.function, start):
                return address
        return None

    def fits(self, inputs: Inputs) -> bool:
        return sum(self._size(buffer, inputs) for buffer in self.contract.buffers) <= MOST_BYTES

    def _size(self, buffer: Buffer, inputs: Inputs) -> int:
        return max(buffer.size.given({name: inputs.get(name, 0) for name, _ in buffer.size.terms}), 0)

    def arguments(self, inputs: Inputs) -> list[Field]:
        """Left out are given public bytes, and `out` buffers whose old content no finding comes from."""
        fields = list(self._scalars)
        for buffer in self.contract.buffers:
            field = secret_bytes(buffer.name, self._size(buffer, inputs))
            if buffer.role == "public" and buffer.content is None:
                fields.append(field._replace(secret=0))
            elif buffer.role == "secret" or (buffer.role == "out" and buffer.name in self._origins):
                secret = field.secret & ~buffer.fixed.mask
                for start, end in buffer.public_ranges:
                    secret &= ~(ones(8 * max(min(end, field.size) - start, 0)) << 8 * min(start, field.size))
                fields.append(field._replace(secret=secret))
        return fields

    def fields(self, inputs: Inputs) -> list[Field]:
        held = (field for field in self.globals.values() if field.secret or field.name in inputs)
        return [*self.arguments(inputs), *held]

    def add_global(self, address: int, size: int) -> Field | None:
        """The field for a number or a hook in writable data. There is none for a secret or for another pointer."""
        section = self.image.section_at(address)
        secrets = ((f.address, f.size) for f in self.globals.values() if f.secret and f.address is not None)
        if not (section and section.writable and 0 < size <= 8) or any(0 <= address - a < n for a, n in secrets):
            return None
        content = int.from_bytes(section.read(address, size), "little")
        code = self.image.section_at(content) if size == 8 else None
        is_hook = bool(code and code.executable)
        if section.addresses_in(address, size) and not is_hook:
            return None
        name = f"&{place_text(self.image, address)}"
        return self.globals.setdefault(name, Field(name, size, 0, ones(8 * size), True, address, is_hook))

    def tidied(self, inputs: Inputs) -> Inputs:
        """With each field present and within its bounds, and with its fixed bits."""
        bounded = {**inputs, **{f.name: inputs.get(f.name, 0) % (f.maximum + 1) for f in self._scalars}}
        bounded |= {name: fixed.of(bounded.get(name, 0)) for name, fixed in self._fixed.items()}
        if not self.fits(bounded):
            return bounded
        others = self.fields(bounded)[len(self._scalars) :]
        return bounded | {f.name: bounded.get(f.name, 0) & f.maximum for f in others}

    def public_part(self, inputs: Inputs) -> frozenset[tuple[str, int]]:
        """Equal for two inputs exactly when they differ only in secrets."""
        public = ((field.name, inputs[field.name] & ~field.secret) for field in self.fields(inputs))
        return frozenset((*public, (CPU, inputs.get(CPU, 0))))

    def text(self, inputs: Inputs) -> dict[str, str]:
        words = {field.name: self._value_text(field, inputs[field.name]) for field in self.fields(inputs)}
        if inputs.get(CPU):
            words[CPU] = PROCESSORS[inputs[CPU]]
        if RANDOM in inputs:
            words[RANDOM] = f"{inputs[RANDOM]:#x}"
        return words

    def _value_text(self, field: Field, value: int) -> str:
        if field.is_hook:
            return next(name for name, start in self.functions.items() if start == value)
        return f"{value:#x}" if field.is_number else value.to_bytes(field.size, "little").hex()

    def parse(self, words: Mapping[str, str]) -> Inputs:
        """Raises ValueError for what `text` cannot have written."""
        return {name: self._value_of(name, word) for name, word in words.items()}

    def _value_of(self, name: str, word: str) -> int:
        if name == CPU:
            return PROCESSORS.index(word)
        if word in self.functions:
            return self.functions[word]
        return int(word, 16) if word.startswith("0x") else int.from_bytes(bytes.fromhex(word), "little")


def place_text(image: Image, address: int) -> str:
    """An address in the image, by the symbol or the section that holds it."""
    location = image.locate(address, lines=False)
    return f"{location.function}+{location.offset:#x}" if location.offset else location.function
