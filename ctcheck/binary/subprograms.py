"""What DWARF says that a compiler did with a function: where it was inlined, and where its arguments went."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any

from ctcheck.binary import files
from ctcheck.binary.debug import Lines, extents, read_dwarf
from ctcheck.binary.debug_types import (
    POINTERS,
    RECORDS,
    attribute,
    is_signed,
    name_of,
    origins,
    parameters_of,
    plain,
    shape_of_type,
    target,
)
from ctcheck.binary.declarations import Parameter, Prototype
from ctcheck.binary.demangle import last_word, spellings
from ctcheck.binary.inlined import ALWAYS, InlinedCopy, locations
from ctcheck.contract.shapes import Shape

_NAMES = ("DW_AT_name", "DW_AT_linkage_name", "DW_AT_MIPS_linkage_name")
_FIRST_REGISTER, _REGISTERS = 0x50, 32  # DW_OP_reg0 and those after it
_NOT_CALLABLE = 3  # DW_CC_nocall
_FRAME_OFFSET = 0x91  # DW_OP_fbreg
_SCOPES = ("DW_TAG_namespace", "DW_TAG_module", *RECORDS)


class Subprograms:
    def __init__(self, file: files.File, lines: Lines) -> None:
        self._file, self._lines = file, lines
        self._entries = cache(self._find_entries)

    def inlined(self, name: str) -> list[InlinedCopy]:
        return [InlinedCopy(entry) for entry in self._entries(name) if entry.tag == "DW_TAG_inlined_subroutine"]

    def knows(self, name: str) -> bool:
        return bool(self._entries(name))

    def has_declared_arguments(self, name: str, address: int) -> bool:
        """Whether the copy at an address is described, and not as one that cannot be called as it was declared."""
        attributes = [entry.attributes.get("DW_AT_calling_convention") for entry in self._bodies(name, address)]
        return bool(attributes) and not any(each and each.value == _NOT_CALLABLE for each in attributes)

    def argument_register(self, name: str, address: int, index: int) -> int | None:
        """The number of the register that holds a declared argument on entry to the copy at an address."""
        for body in self._bodies(name, address):
            declared = parameters_of(origins(body)[:2][-1])[index : index + 1]
            for parameter in parameters_of(body):
                if declared and declared[0].offset in [each.offset for each in origins(parameter)]:
                    return _register(_location(parameter, address))
        return None

    def prototype(self, name: str, address: int) -> Prototype | None:
        """Of the copy at an address. Only its own compilation unit is read."""
        try:
            units = (self.dwarf.get_CU_at(offset) for offset in self._lines.units_around(address))
            for body in (each for unit in units for each in _functions_in(unit.get_top_DIE())):
                if any(start == address for start, _ in extents(body)) and _is_named(body, name):
                    return self._prototype(body, address)
        except Exception:  # pyelftools fails in many ways on damaged DWARF, which then counts as none
            return None
        return None

    def _prototype(self, body: Any, address: int) -> Prototype | None:
        """An assembler, and a compiler at -g1, name a function but say nothing of its parameters."""
        chain, producer = origins(body), name_of(body.cu.get_top_DIE(), "DW_AT_producer")
        declaration = chain[:2][-1]
        tags = [child.tag for child in declaration.iter_children()]
        convention = max(attribute(each, "DW_AT_calling_convention") or 1 for each in chain)
        if convention == _NOT_CALLABLE or "DW_TAG_GNU_formal_parameter_pack" in tags:
            return None
        if "DW_TAG_formal_parameter" not in tags:
            return None
        is_rust, own = "rustc" in producer, parameters_of(body) if producer.startswith("GNU") else []
        places = {origins(each)[-1].offset: _location(each, address) for each in own}

        def shape(type: Any) -> Shape | None:
            """Rust has a convention of its own for structures, and does not say which functions use it."""
            found = shape_of_type(type)
            return None if is_rust and found and found.is_structure else found

        def parameter(entry: Any) -> Parameter:
            type, place = plain(target(entry)), places.get(entry.offset, [])
            pointee = partial(shape, target(type) if type and type.tag in POINTERS else None)
            is_above = len(place) == 2 and place[0] == _FRAME_OFFSET and place[1] < 0x40
            return Parameter(name_of(entry), shape(type), pointee, _register(place), is_above, is_signed(type))

        result = next((plain(target(each)) for each in chain if target(each)), None)
        return Prototype(
            tuple(map(parameter, parameters_of(declaration))),
            "DW_TAG_unspecified_parameters" in tags,
            shape(result) if result and result.tag in RECORDS else None,
            convention,
            result is None,
            bool(result and result.tag in RECORDS and not shape(result)),
        )

    def _bodies(self, name: str, address: int) -> Iterator[Any]:
        functions = (entry for entry in self._entries(name) if entry.tag == "DW_TAG_subprogram")
        return (entry for entry in functions if any(start == address for start, _ in extents(entry)))

    @cached_property
    def dwarf(self) -> Any:
        return read_dwarf(self._file)

    def _find_entries(self, name: str) -> list[Any]:
        """A function's declarations, bodies and inlined calls. Reading is slow, so its name is sought first."""
        clue = last_word(name).encode()
        texts = (self.dwarf.debug_str_sec, self.dwarf.debug_info_sec)
        units = self.dwarf.iter_CUs() if any(text and clue in text.stream.getvalue() for text in texts) else ()
        tags = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
        return [entry for unit in units for entry in unit.iter_DIEs() if entry.tag in tags and _is_named(entry, name)]


def _register(expression: list[int]) -> int | None:
    number = expression[0] - _FIRST_REGISTER if len(expression) == 1 else -1
    return number if 0 <= number < _REGISTERS else None


def _functions_in(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_subprogram":
            yield entry
        elif entry.tag in _SCOPES:
            yield from _functions_in(entry)


def _location(variable: Any, address: int) -> list[int]:
    """The expression for where it is on entry to the function at an address. It is empty if there is none."""
    return next((each.expression for each in locations(variable) if each.start[0] == address or each.end == ALWAYS), [])


def _is_named(entry: Any, name: str) -> bool:
    values = (each.attributes[key].value for each in origins(entry) for key in _NAMES if key in each.attributes)
    stored = (files.text(value) for value in values if isinstance(value, bytes))
    return any(name == each or name in spellings(each) for each in stored)
