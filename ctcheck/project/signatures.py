"""The parameters of functions, read from DWARF."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

from ctcheck.binary.describe import Unit
from ctcheck.binary.files import text
from ctcheck.errors import InputError

_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_FLOATING = (3, 4)
_DEEPEST = 64


@dataclass(frozen=True)
class Passing:
    """A structure with a size that is `in_registers` is passed and returned there.

    With `floats_take_slots`, a float uses up an integer's place. Unless `is_like_host`, a `long` or a pointer has
    another size than on the 64-bit Unix systems.
    """

    in_registers: Container[int] = range(17)
    floats_take_slots: bool = False
    is_like_host: bool = True
    word_bytes: int = 8


def passing_for(unit: Unit) -> Passing:
    if unit.file.word_bytes < 8:
        return Passing(range(9 if unit.file.arch == "riscv32" else 5), True, False, 4)
    if unit.file.format != "COFF":
        return Passing()
    return Passing((1, 2, 4, 8), True, False) if unit.file.arch == "x86_64" else Passing(is_like_host=False)


@dataclass(frozen=True)
class Parameter:
    """One integer register or stack word. `size` is that of a pointer's target, as a contract would write it."""

    name: str
    kind: Literal["value", "wide", "pointer", "unknown"]
    size: str = "?"
    element_size: int | None = None


@dataclass(frozen=True)
class Signature:
    """`declared` has what each parameter of the source becomes: a float nothing, and a small structure its fields."""

    declared: tuple[tuple[Parameter, ...], ...]
    result_size: int | None
    text: str


def signatures(
    file: Unit, names: Collection[str], pointer_prefix: str | None = None, passing: Passing | None = None
) -> dict[str, Signature]:
    """With `pointer_prefix`, a function is described by the variable of that prefix and name that points to it.

    `passing` is the file's own unless it is given.
    """
    found: dict[str, Signature] = {}
    passing = passing or passing_for(file)
    if not file.subprograms:
        return found
    try:
        for unit in file.subprograms.dwarf.iter_CUs():
            for entry in _entries(unit.get_top_DIE()):
                name = _name(entry, "DW_AT_linkage_name") or _name(entry)
                function = entry if entry.tag == "DW_TAG_subprogram" else None
                if pointer_prefix and entry.tag == "DW_TAG_variable" and name.startswith(pointer_prefix):
                    name, function = name.removeprefix(pointer_prefix), _plain(_target(_plain(_target(entry))))
                is_better = name not in found or "DW_AT_declaration" not in entry.attributes
                if function and name in names and is_better and (signature := _signature(name, function, passing)):
                    found[name] = signature
    except Exception as error:  # pyelftools fails in many ways on damaged DWARF
        raise InputError(f"cannot read the DWARF of {file.name} ({error}). Give the library's headers too.") from None
    return found


def _entries(parent: Any) -> Iterator[Any]:
    for entry in parent.iter_children():
        if entry.tag in ("DW_TAG_subprogram", "DW_TAG_variable"):
            yield entry
        elif entry.tag in ("DW_TAG_namespace", *_RECORDS):
            yield from _entries(entry)


def _value(entry: Any, attribute: str) -> Any:
    return entry.attributes[attribute].value if entry and attribute in entry.attributes else None


def _name(entry: Any, attribute: str = "DW_AT_name") -> str:
    name = _value(entry, attribute)
    return text(name) if isinstance(name, bytes) else ""


def _target(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if entry and "DW_AT_type" in entry.attributes else None


def _plain(kind: Any) -> Any:
    """Without typedefs and qualifiers. None is void."""
    for _ in range(_DEEPEST):
        if kind is None or kind.tag not in _ALIASES:
            return kind
        kind = _target(kind)
    return None


def _size(kind: Any) -> int | None:
    kind = _plain(kind)
    if kind is None or kind.tag != "DW_TAG_array_type":
        return int(kind.cu["address_size"]) if kind and kind.tag in _POINTERS else _value(kind, "DW_AT_byte_size")
    counts = [
        _value(bound, "DW_AT_count") or (_value(bound, "DW_AT_upper_bound") or -1) + 1 for bound in kind.iter_children()
    ]
    return (_size(_target(kind)) or 0) * prod(counts) or None


def _signature(name: str, function: Any, passing: Passing) -> Signature | None:
    """An assembler, and a compiler at -g1, name a function but say nothing of its parameters."""
    entries = [entry for entry in function.iter_children() if entry.tag.endswith(("parameter", "parameters"))]
    entries = [entry for entry in entries if "template" not in entry.tag]
    if not entries and not _value(function, "DW_AT_prototyped"):
        return None
    declared = tuple(_parameters(_name(entry), _target(entry), passing) for entry in entries)
    written = ", ".join(_declaration(_target(entry), _name(entry)) if _target(entry) else "..." for entry in entries)
    result = _plain(_target(function))
    size = _size(result) if result and result.tag in (*_RECORDS, "DW_TAG_array_type") else None
    return Signature(
        declared,
        size if size and size not in passing.in_registers else None,
        _declaration(_target(function), f"{_name(function) or name}({written})"),
    )


def _parameters(name: str, kind: Any, passing: Passing) -> tuple[Parameter, ...]:
    kind = _plain(kind)
    if kind and kind.tag in _POINTERS:
        target = _plain(_target(kind))
        size = _size(target)
        # A pointer to a number may point to any number of them.
        is_whole = size and target.tag in (*_RECORDS, "DW_TAG_array_type")
        return (Parameter(name, "pointer", str(size) if is_whole else "?", size),)
    if _value(kind, "DW_AT_encoding") in _FLOATING:
        return (Parameter(name, "unknown"),) * passing.floats_take_slots
    size = _size(kind) or 0
    if kind and kind.tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type") and size <= 8:
        return (Parameter(name, "value"),)
    if kind and kind.tag == "DW_TAG_structure_type" and size in passing.in_registers:
        members = [member for member in kind.iter_children() if member.tag == "DW_TAG_member"]
        members.sort(key=lambda member: _value(member, "DW_AT_data_member_location") or 0)
        if members and all(_size(_target(member)) == passing.word_bytes for member in members):
            return tuple(
                part for member in members for part in _parameters(f"{name}_{_name(member)}", _target(member), passing)
            )
    return (Parameter(name, "unknown"),)


def _declaration(kind: Any, name: str) -> str:
    """Near enough to C for a comment."""
    qualifier = ""
    for _ in range(_DEEPEST):
        if kind is None or _name(kind):
            break
        if kind.tag in _POINTERS:
            name, qualifier = f"*{name}", ""
        elif kind.tag == "DW_TAG_const_type":
            qualifier = "const "
        elif kind.tag in ("DW_TAG_array_type", "DW_TAG_subroutine_type"):
            name = f"({name})" + ("[]" if kind.tag == "DW_TAG_array_type" else "()")
        kind = _target(kind)
    return f"{qualifier}{_name(kind) or 'void'} {name}".strip()
