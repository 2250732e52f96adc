"""Reads memcheck's XML, and places its errors in the user's own binaries."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ctcheck.binary.describe import inputs
from ctcheck.binary.image import Image, load
from ctcheck.findings import Doubt, Finding, Kind, Location
from ctcheck.isa.machines import architecture
from ctcheck.measure.harness import Harness
from ctcheck.measure.source import MARKER_PREFIX
from ctcheck.taint.program import Program
from ctcheck.target import Settings

_HARNESS_FUNCTION = re.compile(r"call_\d+|make_calls|__wrap_main|ctcheck_(?!alias_)\w+")
_LONGEST_INSTRUCTION = 15


class _Frame(NamedTuple):
    address: int
    file: str
    function: str


class _Place(NamedTuple):
    location: Location
    text: str = ""
    jumps: bool = False


def read_errors(xml: bytes, harness: Harness, bases: Mapping[Path, int]) -> tuple[list[Finding], list[Doubt]]:
    """`bases` are the addresses of the shared libraries in the run."""
    places = _Places(harness, bases)
    findings: dict[tuple[Kind, Location], Finding] = {}
    doubts: dict[Location, Doubt] = {}
    for error in _errors(xml):
        stacks = [[_frame(frame) for frame in stack.iter("frame")] for stack in error.findall("stack")]
        here, *callers = places.of_stack(stacks[0])
        kind, cause = error.findtext("kind"), error.findtext("auxwhat", "")
        if kind not in ("UninitCondition", "UninitValue"):
            doubts.setdefault(here.location, Doubt(_reason(error), here.location, here.text))
        elif cause and "client request" not in cause:
            reason = "memory that nothing has written decides a branch or an address, and may hide a secret there."
            doubts.setdefault(here.location, Doubt(reason, here.location, here.text))
        else:
            # To memcheck, the target of a jump is one more address.
            is_branch = kind == "UninitCondition" or (here.jumps and not _is_replacement(stacks[0][0]))
            leak: Kind = "branch" if is_branch else "address"
            origin = _origin(harness, stacks[1][0].function) if len(stacks) > 1 else ""
            finding = Finding(leak, here.location, here.text, tuple(each.location for each in callers), origin)
            findings.setdefault((leak, here.location), finding)
    return list(findings.values()), list(doubts.values())


def _errors(xml: bytes) -> Iterator[ElementTree.Element]:
    """One by one, since valgrind leaves the document unfinished when it dies, and copies paths into it unchecked."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f]", "?", xml.decode(errors="replace"))
    return map(ElementTree.fromstring, re.findall(r"<error>.*?</error>", text, re.DOTALL))


def _frame(element: ElementTree.Element) -> _Frame:
    return _Frame(int(element.findtext("ip", "0"), 16), element.findtext("obj", ""), element.findtext("fn", ""))


def _reason(error: ElementTree.Element) -> str:
    what = error.findtext("what") or error.findtext("xwhat/text", "an error")
    is_access = error.findtext("kind") in ("InvalidRead", "InvalidWrite")
    return f"memcheck reports: {what}.{' Check the sizes in the contract.' if is_access else ''}"


def _origin(harness: Harness, marker: str) -> str:
    if not marker.startswith(MARKER_PREFIX):
        return f"bytes that {marker} marks"
    names = [*(cell.argument.name for cell in harness.layout.cells), *harness.target.settings.secret_globals]
    return names[int(marker.removeprefix(MARKER_PREFIX))]


def _is_replacement(frame: _Frame) -> bool:
    """Valgrind runs its own memcmp, strlen and the like in place of the C library's."""
    return Path(frame.file).name.startswith("vgpreload_")


class _Places:
    def __init__(self, harness: Harness, bases: Mapping[Path, int]) -> None:
        self._harness, self._bases = harness, bases
        self._image = load(harness.target.binaries, harness.target.sysroot)
        self._architecture = architecture(harness.arch)

    def of_stack(self, stack: Sequence[_Frame]) -> list[_Place]:
        """From the innermost frame to the contract's function. Never empty."""
        places = []
        for frame in stack:
            if self._is_in_program(frame) and _HARNESS_FUNCTION.fullmatch(frame.function):
                break
            if not _is_replacement(frame) and (found := self._find(frame)):
                places.append(self._place(*found))
        entry = self._image.lookup(self._harness.target.contract.function).address
        return places or [_Place(self._image.locate(entry))]

    def _is_in_program(self, frame: _Frame) -> bool:
        return Path(frame.file) == self._harness.program.resolve()

    def _find(self, frame: _Frame) -> tuple[Image, int] | None:
        if self._is_in_program(frame):
            return self._in_objects(frame.address)
        path = Path(frame.file)
        if path not in self._bases:
            return None
        is_given = any(library.resolve() == path for library in inputs(self._image).libraries)
        image = self._image if is_given else load((path,))
        base = next(base for library, base in inputs(image).libraries.items() if library.resolve() == path.resolve())
        return image, base + frame.address - self._bases[path]

    def _in_objects(self, address: int) -> tuple[Image, int] | None:
        """By function and offset. Static functions of one name are told apart by their size and their code."""
        program = load((self._harness.program,))
        linked = program.function_at(address)
        if linked is None:
            return None

        def likeness(start: int) -> tuple[bool, int]:
            own, size = self._image.function_at(start), linked.size
            pairs = zip(_read(self._image, start, size), _read(program, linked.address, size), strict=False)
            return bool(own and own.size == size), sum(a == b for a, b in pairs)

        starts = [start for start in self._image.addresses_of(linked.name) if self._image.section_at(start)]
        return (self._image, max(starts, key=likeness) + address - linked.address) if starts else (program, address)

    def _place(self, image: Image, address: int) -> _Place:
        """A caller's frame points into its call instruction, so the function is decoded from its start."""
        function = image.function_at(address)
        start = function.address if function else address
        for instruction in self._architecture.decode(
            _read(image, start, address - start + _LONGEST_INSTRUCTION), start
        ):
            if instruction.address <= address < instruction.address + instruction.size:
                text = Program(image, Settings()).text_of(instruction)
                return _Place(
                    image.locate(instruction.address), text, self._architecture.flow(instruction)[0] != "next"
                )
        return _Place(image.locate(address))


def _read(image: Image, address: int, size: int) -> bytes:
    section = image.section_at(address)
    return section.read(address, size) if section else b""
