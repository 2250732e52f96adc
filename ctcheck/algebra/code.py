"""Instructions as the machine runs them: lifted once, with their addresses marked and without their dead flags."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctcheck.algebra.memory import StopError
from ctcheck.binary.image import Image, Section
from ctcheck.code.addresses import with_addresses_marked
from ctcheck.code.code import code_of
from ctcheck.code.liveness import live_operations
from ctcheck.isa.ir import Decoded, Meaning, Op, Operand
from ctcheck.isa.machines import architecture


class Instruction(NamedTuple):
    """With `adds_page_offset`, it holds only part of an address, which means nothing without the page's address."""

    text: str
    following: int
    meaning: Meaning
    adds_page_offset: bool
    needs_alignment: bool


class Code(dict[int, Instruction]):
    """By address."""

    def __init__(self, image: Image) -> None:
        super().__init__()
        self._image, self._arch = image, architecture(image.arch)

    def __missing__(self, address: int) -> Instruction:
        section = self._image.section_at(address)
        if section is None or not section.executable or section.writable:
            raise StopError("it jumps outside the binary's read-only code")
        flags = frozenset(self._arch.flags)
        for decoded in reversed(code_of(self._image).run_from(address)):
            if section.understood(decoded.address, decoded.size):
                instruction = self._lift(section, decoded)
                ops, flags = live_operations(self._arch, instruction.meaning, flags)
                self.setdefault(
                    decoded.address, instruction._replace(meaning=instruction.meaning._replace(ops=tuple(ops)))
                )
        if address not in self:
            raise StopError("it reaches bytes that do not decode, or that have a relocation which is not understood")
        return self[address]

    def _lift(self, section: Section, decoded: Decoded) -> Instruction:
        """Code that is not position-independent holds addresses as constants, and these depend on the link."""
        meaning, adds_page_offset = self._arch.lift(decoded), False
        if section.group != self._image.fixed_group:  # there an address is a plain number, until it is used
            meaning = meaning._replace(ops=tuple(_with_places_as_words(meaning.ops)))
            meaning = with_addresses_marked(self._image, section, decoded, meaning)
        content = section.read(decoded.address, decoded.size)
        marked = {op.args[0] for op in meaning.ops if op.kind == "address"}
        marked -= {arg for op in meaning.ops if op.kind != "address" for arg in op.args}
        for start, end in section.addresses_in(decoded.address, decoded.size):
            field = section.read(start, end - start)
            if content.count(field) > 1:
                meaning = Meaning((), "unsupported", note="a constant cannot be told from an address beside it")
            adds_page_offset |= int.from_bytes(field, "little") not in marked
        meaning = meaning._replace(ops=tuple(_with_whole_addresses(meaning.ops)))
        if decoded.mnemonic in self._arch.faulting_divisions:
            meaning = meaning._replace(ops=tuple(_with_checked_divisions(meaning.ops)))
        is_strict = self._arch.needs_alignment is not None and self._arch.needs_alignment(decoded)
        return Instruction(decoded.text, decoded.address + decoded.size, meaning, adds_page_offset, is_strict)


def _with_places_as_words(ops: Sequence[Op]) -> Iterator[Op]:
    """Only operations on words have their addresses marked, and an access may have any width."""
    for op in ops:
        if op.kind in ("load", "store") and isinstance(op.args[0], int):
            yield Op("copy", 64, "place", op.args[:1])
            op = op._replace(args=("place", *op.args[1:]))
        yield op


def _with_whole_addresses(ops: Sequence[Op]) -> Iterator[Op]:
    """An address that the linker has fitted into 32 bits loses nothing in a copy of that width."""
    low: set[Operand] = set()
    for op in ops:
        yield op._replace(width=64) if op.kind == "copy" and op.args[0] in low else op
        if op.kind == "address" and any(op.args[2:]):
            low.add(op.out)
        else:
            low.discard(op.out)


def _with_checked_divisions(ops: Sequence[Op]) -> Iterator[Op]:
    for op in ops:
        if op.kind in ("divide", "divide_signed"):
            yield Op(f"check_{op.kind}", op.width, "", op.args)
        yield op
