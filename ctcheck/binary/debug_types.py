"""The types of DWARF: their sizes, and how they lie in memory."""

from math import prod
from typing import Any

from ctcheck.binary.files import text
from ctcheck.contract.shapes import Field, Shape, simple_shape

POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
DEEPEST = 64
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type")
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_COMPLEX, _FLOAT = 3, 4  # DW_ATE_
_SIGNED = (5, 6)  # DW_ATE_signed and DW_ATE_signed_char
_BY_VALUE = 5  # DW_CC_pass_by_value
_MOST_FIELDS = 1024


def attribute(entry: Any, name: str) -> Any:
    return entry.attributes[name].value if entry and name in entry.attributes else None


def name_of(entry: Any, key: str = "DW_AT_name") -> str:
    name = attribute(entry, key)
    return text(name) if isinstance(name, bytes) else ""


def target(entry: Any) -> Any:
    """Its type, or the type that it is made from."""
    return entry.get_DIE_from_attribute("DW_AT_type") if entry and "DW_AT_type" in entry.attributes else None


def origins(entry: Any) -> list[Any]:
    """The entry, the one that it is a copy or the definition of, and so on."""
    chain = [entry]
    while len(chain) < DEEPEST and (key := next((key for key in _ORIGINS if key in chain[-1].attributes), None)):
        chain.append(chain[-1].get_DIE_from_attribute(key))
    return chain


def parameters_of(function: Any) -> list[Any]:
    return [child for child in function.iter_children() if child.tag == "DW_TAG_formal_parameter"]


def plain(type: Any) -> Any:
    """Without typedefs and qualifiers. None is void."""
    for _ in range(DEEPEST):
        if type is None or type.tag not in _ALIASES:
            return type
        type = target(type)
    return None


def is_signed(type: Any) -> bool:
    """An enumeration may leave that to the type that it is made from."""
    return (attribute(type, "DW_AT_encoding") or attribute(plain(target(type)), "DW_AT_encoding")) in _SIGNED


def count_of(array: Any) -> int:
    """Of all its elements, or 0 if that is not fixed."""
    counts = []
    for bound in array.iter_children():
        count, last = attribute(bound, "DW_AT_count"), attribute(bound, "DW_AT_upper_bound")
        counts.append(count if isinstance(count, int) else last + 1 if isinstance(last, int) else 0)
    return prod(counts)


def size_of(type: Any) -> int | None:
    type = plain(type)
    if type is None or type.tag != "DW_TAG_array_type":
        return int(type.cu["address_size"]) if type and type.tag in POINTERS else attribute(type, "DW_AT_byte_size")
    return (size_of(target(type)) or 0) * count_of(type) or None


def members_of(record: Any) -> list[Any]:
    members = (child for child in record.iter_children() if child.tag == "DW_TAG_member")
    return [member for member in members if "DW_AT_declaration" not in member.attributes]


def shape_of_type(type: Any, depth: int = 0) -> Shape | None:
    """There is none for a type whose place in a call depends on more than a shape can say."""
    type, size = plain(type), size_of(type)
    if type is None or not size or depth > DEEPEST:
        return None
    if type.tag in POINTERS:
        return simple_shape(size, "pointer")
    if type.tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
        encoding = attribute(type, "DW_AT_encoding")
        if encoding == _COMPLEX or size not in ((4, 8) if encoding == _FLOAT else (1, 2, 4, 8, 16)):
            return None
        return simple_shape(size, "float" if encoding == _FLOAT else "integer")
    if type.tag == "DW_TAG_array_type":
        if "DW_AT_GNU_vector" in type.attributes:
            return simple_shape(size, "vector") if size in (8, 16, 32, 64) else None
        return _array_shape(shape_of_type(target(type), depth + 1), count_of(type))
    return _record_shape(type, size, depth) if type.tag in RECORDS else None


def _array_shape(element: Shape | None, count: int) -> Shape | None:
    if element is None:
        return None
    if not element.is_structure:
        first = element.fields[0]
        return simple_shape(first.size, first.kind, first.length * count)
    if count * len(element.fields) > _MOST_FIELDS:
        return None
    starts = range(0, count * element.size, element.size)
    fields = tuple(field._replace(offset=start + field.offset) for start in starts for field in element.fields)
    return element._replace(size=count * element.size, fields=fields)


def _record_shape(record: Any, size: int, depth: int) -> Shape | None:
    """A class with methods may be passed as a pointer, and only Clang says whether it is."""
    tags = {child.tag for child in record.iter_children()}
    passing = attribute(record, "DW_AT_calling_convention")
    if passing not in (None, _BY_VALUE) or ("DW_TAG_subprogram" in tags and not passing):
        return None
    if tags & {"DW_TAG_inheritance", "DW_TAG_variant_part"}:
        return None
    fields, alignment, is_overlaid = list[Field](), 1, record.tag == "DW_TAG_union_type"
    for member in members_of(record):
        shape, offset = shape_of_type(target(member), depth + 1), attribute(member, "DW_AT_data_member_location") or 0
        if shape is None or not isinstance(offset, int) or offset % shape.alignment:
            return None
        if (attribute(member, "DW_AT_alignment") or 0) > shape.alignment:
            return None
        is_overlaid |= "DW_AT_bit_size" in member.attributes
        fields += [field._replace(offset=offset + field.offset) for field in shape.fields]
        alignment = max(alignment, shape.alignment)
    is_usual = size % alignment == 0 and (attribute(record, "DW_AT_alignment") or 0) <= alignment
    if not (is_usual and 0 < len(fields) <= _MOST_FIELDS):
        return None
    if is_overlaid:  # integers and pointers are all passed alike, so they count as one array
        if any(field.kind in ("float", "vector") for field in fields):
            return None
        fields = [Field(0, alignment, "integer", size // alignment)]
    return Shape(size, alignment, tuple(sorted(fields, key=lambda field: field.offset)), is_structure=True)
