"""What DWARF says that a compiler did with a function: where it was inlined, and where its arguments went."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from elftools.dwarf.locationlists import LocationExpr, LocationParser

from ctcheck.binary import files
from ctcheck.binary.debug import extents, read_dwarf
from ctcheck.binary.demangle import last_word, spellings

_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_NAMES = ("DW_AT_name", "DW_AT_linkage_name", "DW_AT_MIPS_linkage_name")
_FIRST_REGISTER, _REGISTERS = 0x50, 32  # DW_OP_reg0 and those after it
_NOT_CALLABLE = 3  # DW_CC_nocall
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ALIASES = [f"DW_TAG_{tag}" for tag in ("formal_parameter", "typedef", "const_type", "volatile_type", "restrict_type")]
_FLOATING = (3, 4)
_DEEPEST_TYPE = 64


class Subprograms:
    def __init__(self, file: files.File) -> None:
        self._file = file
        self._named: dict[str, list[Any]] = {}

    def inlined(self, name: str) -> list[tuple[int, int]]:
        """The start and the end of each run of code that is an inlined copy of the function."""
        copies = (entry for entry in self._entries(name) if entry.tag == "DW_TAG_inlined_subroutine")
        return [extent for entry in copies for extent in extents(entry)]

    def knows(self, name: str) -> bool:
        return bool(self._entries(name))

    def has_declared_arguments(self, name: str, address: int) -> bool:
        """Whether the copy at an address is described, and not as one that cannot be called as it was declared."""
        attributes = [entry.attributes.get("DW_AT_calling_convention") for entry in self._bodies(name, address)]
        return bool(attributes) and not any(each and each.value == _NOT_CALLABLE for each in attributes)

    def argument_register(self, name: str, address: int, index: int) -> int | None:
        """The number of the register that holds a declared argument on entry to the copy at an address."""
        for body in self._bodies(name, address):
            declared = _parameters(_origins(body)[:2][-1])[index : index + 1]
            for parameter in _parameters(body):
                if declared and declared[0].offset in [each.offset for each in _origins(parameter)]:
                    return self._register_on_entry(parameter, address)
        return None

    def argument_sizes(self, name: str, address: int) -> tuple[int, ...] | None:
        """Of the copy at an address, if it takes them as it was declared. Any but an integer or a pointer has 0."""
        for body in self._bodies(name, address) if self.has_declared_arguments(name, address) else ():
            return tuple(map(_integer_size, _parameters(_origins(body)[:2][-1])))
        return None

    def _register_on_entry(self, parameter: Any, address: int) -> int | None:
        attribute, unit = parameter.attributes.get("DW_AT_location"), parameter.cu
        if attribute is None:
            return None
        parser = LocationParser(self.dwarf.location_lists())
        found: Any = parser.parse_from_attribute(attribute, unit["version"], parameter)
        if isinstance(found, LocationExpr):
            return _register(found.loc_expr)
        top = unit.get_top_DIE().attributes
        base = top["DW_AT_low_pc"].value if "DW_AT_low_pc" in top else 0
        for part in found:
            if hasattr(part, "base_address"):
                base = part.base_address
            elif hasattr(part, "loc_expr") and part.begin_offset + (0 if part.is_absolute else base) == address:
                return _register(part.loc_expr)
        return None

    def _bodies(self, name: str, address: int) -> Iterator[Any]:
        functions = (entry for entry in self._entries(name) if entry.tag == "DW_TAG_subprogram")
        return (entry for entry in functions if any(start == address for start, _ in extents(entry)))

    @cached_property
    def dwarf(self) -> Any:
        return read_dwarf(self._file)

    def _entries(self, name: str) -> list[Any]:
        """A function's declarations, bodies and inlined calls. Reading is slow, so its name is sought first."""
        if name not in self._named:
            clue = last_word(name).encode()
            texts = (self.dwarf.debug_str_sec, self.dwarf.debug_info_sec)
            units = self.dwarf.iter_CUs() if any(text and clue in text.stream.getvalue() for text in texts) else ()
            self._named[name] = [
                entry
                for unit in units
                for entry in unit.iter_DIEs()
                if entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine") and _is_named(entry, name)
            ]
        return self._named[name]


def _register(expression: list[int]) -> int | None:
    number = expression[0] - _FIRST_REGISTER if len(expression) == 1 else -1
    return number if 0 <= number < _REGISTERS else None


def _integer_size(entry: Any) -> int:
    """Of a parameter, or 0 if it is no integer or pointer."""
    for _ in range(_DEEPEST_TYPE):
        attributes = entry.attributes
        if entry.tag in _POINTERS:
            return int(entry.cu["address_size"])
        if entry.tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
            is_floating = "DW_AT_encoding" in attributes and attributes["DW_AT_encoding"].value in _FLOATING
            size = attributes["DW_AT_byte_size"].value if "DW_AT_byte_size" in attributes else 0
            return size if size in (1, 2, 4, 8) and not is_floating else 0
        if entry.tag not in _ALIASES or "DW_AT_type" not in attributes:
            break
        entry = entry.get_DIE_from_attribute("DW_AT_type")
    return 0


def _origins(entry: Any) -> list[Any]:
    """The entry, the one that it is a copy or the definition of, and so on."""
    chain = [entry]
    while key := next((key for key in _ORIGINS if key in chain[-1].attributes), None):
        chain.append(chain[-1].get_DIE_from_attribute(key))
    return chain


def _is_named(entry: Any, name: str) -> bool:
    values = (each.attributes[key].value for each in _origins(entry) for key in _NAMES if key in each.attributes)
    stored = (files.text(value) for value in values if isinstance(value, bytes))
    return any(name == each or name in spellings(each) for each in stored)


def _parameters(entry: Any) -> list[Any]:
    return [child for child in entry.iter_children() if child.tag == "DW_TAG_formal_parameter"]
