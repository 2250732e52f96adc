"""The parameters of functions, read from DWARF."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ctcheck.binary.debug_types import (
    DEEPEST,
    POINTERS,
    RECORDS,
    attribute,
    count_of,
    members_of,
    name_of,
    plain,
    shape_of_type,
    size_of,
    target,
)
from ctcheck.binary.describe import Unit
from ctcheck.contract.shapes import Shape, simple_shape
from ctcheck.contract.type_names import type_named
from ctcheck.errors import InputError
from ctcheck.isa.machines import architecture
from ctcheck.platform.passing import RULES

_MOST_MEMBERS = 16  # of a structure that is passed by pointer. A larger one is a context, which a call sets up


@dataclass(frozen=True)
class Parameter:
    """Or a member. `size` is that of a pointer's target or of an array, and `type` is as a contract would write it.

    A `structure` is passed by value, a `stored` one by pointer, and `words` as so many arguments.
    """

    name: str
    kind: Literal["number", "pointer", "array", "structure", "stored", "words", "unknown", "further"]
    type: str = ""
    size: str = "?"
    element_size: int | None = None
    members: tuple["Parameter", ...] = ()


@dataclass(frozen=True)
class Signature:
    """`result_size` is set if the result is returned in memory."""

    parameters: tuple[Parameter, ...]
    result_size: str
    text: str


class _Reader(NamedTuple):
    """Reads types for the code in `binary`. Unless `are_sizes_sure`, another compiler has measured them."""

    binary: Unit
    are_sizes_sure: bool

    def signature(self, name: str, function: Any) -> Signature | None:
        """An assembler, and a compiler at -g1, name a function but say nothing of its parameters."""
        entries = [entry for entry in function.iter_children() if entry.tag.endswith(("parameter", "parameters"))]
        entries = [entry for entry in entries if "template" not in entry.tag]
        if not entries and not attribute(function, "DW_AT_prototyped"):
            return None
        parameters = tuple(
            self._parameter(name_of(entry), target(entry)) if target(entry) else Parameter("", "further")
            for entry in entries
        )
        written = ", ".join(
            _declaration(target(entry), name_of(entry)) if target(entry) else "..." for entry in entries
        )
        text = _declaration(target(function), f"{name_of(function) or name}({written})")
        return Signature(parameters, self._result_size(plain(target(function))), text)

    def _result_size(self, result: Any) -> str:
        size, file = size_of(result), self.binary.file
        if not size or result.tag not in (*RECORDS, "DW_TAG_array_type"):
            return ""
        convention = architecture(file.arch, file.format).convention
        passing = RULES[convention.passing](convention, file.word_bytes, file.float_register_bytes)
        shape: Shape = shape_of_type(result) or simple_shape(1, "integer", size)
        return self._bytes(size, result) if passing.returns_in_memory(shape._replace(is_structure=True)) else ""

    def _bytes(self, size: int | None, type: Any) -> str:
        return str(size) if size and self._has_sure_size(type) else "?"

    def _has_sure_size(self, type: Any, depth: int = 0) -> bool:
        bare = plain(type)
        if self.are_sizes_sure or bare is None or depth > DEEPEST:
            return self.are_sizes_sure
        if bare.tag in (*RECORDS, "DW_TAG_array_type"):
            parts = members_of(bare) if bare.tag in RECORDS else [bare]
            return all(self._has_sure_size(target(each), depth + 1) for each in parts)
        return _type_text(type) not in ("", "usize", "long")

    def _parameter(self, name: str, type: Any) -> Parameter:
        bare = plain(type)
        members = self._members(plain(target(bare))) if bare and bare.tag in POINTERS else None
        leaves = list(_leaves(members or ()))
        if members and len(leaves) <= _MOST_MEMBERS and any(each.kind in ("pointer", "unknown") for each in leaves):
            return Parameter(name, "stored", members=members)
        parameter = self._member(name, type)
        if parameter.kind == "structure" and _is_rust(type):  # which passes only a pair of words in a known way
            is_pair = [size_of(target(each)) for each in members_of(bare)] == [self.binary.file.word_bytes] * 2
            return Parameter(name, "words" if is_pair else "unknown", members=parameter.members)
        return Parameter(name, "unknown") if parameter.kind == "array" else parameter

    def _member(self, name: str, type: Any) -> Parameter:
        bare = plain(type)
        if bare and bare.tag in POINTERS:
            pointee = plain(target(bare))
            if pointee and pointee.tag == "DW_TAG_subroutine_type":
                return Parameter(name, "unknown")
            size = 1 if pointee is None else size_of(pointee) if self._has_sure_size(target(bare)) else None
            # A pointer to a number may point to any number of them.
            is_whole = pointee and pointee.tag in (*RECORDS, "DW_TAG_array_type")
            return Parameter(name, "pointer", _type_text(target(bare)), str(size) if size and is_whole else "?", size)
        if text := _type_text(type):
            return Parameter(name, "number", text)
        if bare and bare.tag == "DW_TAG_array_type" and _type_text(target(bare)) and self._has_sure_size(bare):
            return Parameter(name, "array", _type_text(target(bare), is_exact=True), str(count_of(bare)))
        members = self._members(bare)
        return Parameter(name, "structure", members=members) if members else Parameter(name, "unknown")

    def _members(self, record: Any) -> tuple[Parameter, ...] | None:
        """If a contract can list them."""
        if not record or record.tag not in RECORDS or record.tag == "DW_TAG_union_type" or not shape_of_type(record):
            return None
        entries = sorted(members_of(record), key=lambda each: attribute(each, "DW_AT_data_member_location") or 0)
        members = tuple(self._member(name_of(each), target(each)) for each in entries)
        for member, entry in zip(members, entries, strict=True):
            is_unknown = member.kind == "unknown" and plain(target(entry)).tag not in POINTERS
            if is_unknown or "DW_AT_bit_size" in entry.attributes:
                return None
        return members


def signatures(
    file: Unit, names: Collection[str], pointer_prefix: str = "", binary: Unit | None = None
) -> dict[str, Signature]:
    """With `pointer_prefix`, a function is described by the variable of that prefix and name that points to it.

    `file` has then been built for the host, and the functions are in `binary`.
    """
    found: dict[str, Signature] = {}
    if not file.subprograms:
        return found
    reader = _Reader(binary or file, binary is None or (binary.file.word_bytes == 8 and binary.file.format != "COFF"))
    try:
        for unit in file.subprograms.dwarf.iter_CUs():
            for entry in _entries(unit.get_top_DIE()):
                name = name_of(entry, "DW_AT_linkage_name") or name_of(entry)
                function = entry if entry.tag == "DW_TAG_subprogram" else None
                if pointer_prefix and entry.tag == "DW_TAG_variable" and name.startswith(pointer_prefix):
                    name, function = name.removeprefix(pointer_prefix), plain(target(plain(target(entry))))
                is_better = name not in found or "DW_AT_declaration" not in entry.attributes
                if function and name in names and is_better and (signature := reader.signature(name, function)):
                    found[name] = signature
    except Exception as error:  # pyelftools fails in many ways on damaged DWARF
        raise InputError(f"cannot read the DWARF of {file.name} ({error}). Give the library's headers too.") from None
    return found


def _entries(parent: Any) -> Iterator[Any]:
    for entry in parent.iter_children():
        if entry.tag in ("DW_TAG_subprogram", "DW_TAG_variable"):
            yield entry
        elif entry.tag in ("DW_TAG_namespace", *RECORDS):
            yield from _entries(entry)


def _leaves(members: tuple[Parameter, ...]) -> Iterator[Parameter]:
    for member in members:
        yield from _leaves(member.members) if member.members else [member]


def _is_rust(entry: Any) -> bool:
    return "rustc" in name_of(entry.cu.get_top_DIE(), "DW_AT_producer")


def _type_text(type: Any, is_exact: bool = False) -> str:
    """Of a number or a vector. Unless it `is_exact`, it is right on each platform, as far as the type's names tell."""
    shape = shape_of_type(type)
    if shape is None or shape.kind in (None, "pointer") or shape.fields[0].length > 1:
        return ""
    if plain(type).tag == "DW_TAG_array_type" and shape.kind != "vector":
        return ""
    if shape.kind != "integer":
        return f"{'f' if shape.kind == 'float' else 'v'}{8 * shape.size}"
    aliases = itertools.takewhile(
        bool, itertools.accumulate(range(DEEPEST), lambda each, _: target(each), initial=type)
    )
    named = next(filter(None, (type_named(name_of(each).split()) for each in aliases)), None)
    if named and named.size in ("word", "long") and not is_exact:
        return "usize" if named.size == "word" else "long"
    is_signed = shape.size < 4 and not (named and named.maximum)  # a short unsigned type would bound it
    return f"{'i' if is_signed else 'u'}{8 * shape.size}"


def _declaration(type: Any, name: str) -> str:
    """Near enough to C for a comment."""
    qualifier = ""
    for _ in range(DEEPEST):
        if type is None or name_of(type):
            break
        if type.tag in POINTERS:
            name, qualifier = f"*{name}", ""
        elif type.tag == "DW_TAG_const_type":
            qualifier = "const "
        elif type.tag in ("DW_TAG_array_type", "DW_TAG_subroutine_type"):
            name = f"({name})" + ("[]" if type.tag == "DW_TAG_array_type" else "()")
        type = target(type)
    return f"{qualifier}{name_of(type) or 'void'} {name}".strip()
