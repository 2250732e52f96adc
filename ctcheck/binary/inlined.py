"""What DWARF says of one inlined copy of a function. Addresses are those of the debug information."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from elftools.common.construct_utils import ULEB128
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import LocationExpr, LocationParser

from ctcheck.binary.debug import extents
from ctcheck.binary.debug_types import DEEPEST, attribute, name_of, origins, parameters_of, size_of, target

Moment = tuple[int, int]  # an address, and a view: GCC numbers the steps of the source that share an address
LAST_VIEW = 1 << 32
ALWAYS = (1 << 64, 0)  # the end of a location that holds throughout
FRAME = -1  # in place of a register's number: the stack pointer as it was before the call of the function around
_CALL_FRAME = 0x9C  # DW_OP_call_frame_cfa
NO_MERGING = ("-fno-tree-tail-merge", "-fno-crossjumping")


class Sum(NamedTuple):
    """A register, by DWARF's number, plus a constant."""

    register: int
    offset: int = 0


class Location(NamedTuple):
    start: Moment
    end: Moment
    expression: list[int]


def locations(variable: Any) -> Iterator[Location]:
    """Where it lies, over the course of its function."""
    found, unit = variable.attributes.get("DW_AT_location"), variable.cu
    if found is None:
        return
    parts: Any = LocationParser(unit.dwarfinfo.location_lists()).parse_from_attribute(found, unit["version"], variable)
    if isinstance(parts, LocationExpr):
        yield Location((0, 0), ALWAYS, list(parts.loc_expr))
        return
    base, views = attribute(unit.get_top_DIE(), "DW_AT_low_pc") or 0, _views(variable)
    for part in parts:
        if hasattr(part, "base_address"):
            base = part.base_address
        elif hasattr(part, "loc_expr"):
            origin = 0 if part.is_absolute else base
            start, end = (origin + part.begin_offset, next(views)), (origin + part.end_offset, next(views))
            yield Location(start, end, list(part.loc_expr))


def _views(variable: Any) -> Iterator[int]:
    """For the start and the end of each entry of its list. Only GCC has them."""
    offset, dwarf = attribute(variable, "DW_AT_GNU_locviews"), variable.cu.dwarfinfo
    section = dwarf.debug_loclists_sec if variable.cu["version"] >= 5 else dwarf.debug_loc_sec
    stream = io.BytesIO(section.stream.getvalue())
    stream.seek(offset or 0)
    while True:
        yield 0 if offset is None else ULEB128("view").parse_stream(stream)


def _holds(runs: list[tuple[int, int]], address: int) -> bool:
    return any(start <= address < end for start, end in runs)


def _scope_of(entry: Any) -> Any:
    """The function, or the inlined call, around it."""
    scope = entry.get_parent()
    return _scope_of(scope) if scope.tag == "DW_TAG_lexical_block" else scope


def _producer(entry: Any) -> str:
    return name_of(entry.cu.get_top_DIE(), "DW_AT_producer")


def _forbids_merging(producer: str) -> bool:
    """GCC records its options, and the last of each holds. The level is no evidence, since a pragma can raise it."""
    last = {word.replace("-fno-", "-f"): word for word in producer.split()}
    return producer.startswith("GNU") and set(NO_MERGING) <= set(last.values())


class InlinedCopy:
    """`entry` is the moment at which the source enters it, if the compiler says so."""

    def __init__(self, die: Any) -> None:
        self._die, self.extents = die, extents(die)
        view = attribute(die, "DW_AT_GNU_entry_view")
        is_address = view is not None and die.attributes["DW_AT_entry_pc"].form.startswith("DW_FORM_addr")
        self.entry: Moment | None = (attribute(die, "DW_AT_entry_pc"), view) if is_address else None
        self._scopes = [die]  # itself, the inlined calls around it, and last the function that holds them
        while self._scopes[-1].tag != "DW_TAG_subprogram":
            self._scopes.append(_scope_of(self._scopes[-1]))
        self._function = self._scopes[-1]
        self.function_extents = extents(self._function)
        self._declared = parameters_of(origins(die)[:2][-1])

    def holds(self, address: int) -> bool:
        return _holds(self.extents, address)

    def function_holds(self, address: int) -> bool:
        return _holds(self.function_extents, address)

    def follows(self, address: int, line: int | None) -> bool:
        """Whether its call stands on a later line than other code in its function, which has that `line`."""
        call, scope = self._die, _scope_of(self._die)
        while scope.tag == "DW_TAG_inlined_subroutine" and not _holds(extents(scope), address):
            call, scope = scope, _scope_of(scope)
        pending = list(scope.iter_children())
        for each in pending:
            if each.tag == "DW_TAG_lexical_block":
                pending += each.iter_children()
            elif each.tag == "DW_TAG_inlined_subroutine" and _holds(extents(each), address):
                line = attribute(each, "DW_AT_call_line")
        return bool(0 < (line or 0) < (attribute(call, "DW_AT_call_line") or 0))

    @cached_property
    def is_kept_apart(self) -> bool:
        """Whether GCC was told not to merge identical code. With LTO, each unit that has a part in it must say so."""
        return all(_forbids_merging(_producer(each)) for scope in self._scopes for each in origins(scope))

    @property
    def is_from_llvm(self) -> bool:
        return "clang" in _producer(self._die)  # as rustc also says

    def may_be_merged_at(self, line: int | None) -> bool:
        """LLVM gives code that it has merged no line, or else the line on which both of its sources stand."""
        return not line or any(line == attribute(each, "DW_AT_call_line") for each in self._scopes)

    @cached_property
    def twin(self) -> str:
        """A function that may have been folded into this one or one around it. GCC describes it, but with no code."""
        counts = {len(parameters_of(origins(each)[:2][-1])) for each in self._scopes}
        functions = [each for each in self._die.cu.get_top_DIE().iter_children() if each.tag == "DW_TAG_subprogram"]
        with_code = {origin.offset for each in functions if extents(each) for origin in origins(each)}
        for each in functions:
            is_lost = (
                each.offset not in with_code and not {"DW_AT_declaration", "DW_AT_inline"} & each.attributes.keys()
            )
            if is_lost and len(parameters_of(each)) in counts and name_of(each):
                return name_of(each)
        return ""

    @cached_property
    def _locations(self) -> list[list[Location]]:
        """Of each parameter."""
        own = {origins(each)[-1].offset: list(locations(each)) for each in parameters_of(self._die)}
        return [own.get(each.offset, []) for each in self._declared]

    def size_of(self, index: int) -> int | None:
        return size_of(target(self._declared[index])) if index < len(self._declared) else None

    def is_const(self, index: int) -> bool:
        """Whether the parameter itself is, so that it always holds the argument."""
        type = target(self._declared[index])
        for _ in range(DEEPEST):
            if type is None or type.tag not in ("DW_TAG_restrict_type", "DW_TAG_typedef"):
                break
            type = target(type)
        return type is not None and type.tag == "DW_TAG_const_type"

    def value_at(self, index: int, moment: Moment, until: Moment | None = None) -> Sum | None:
        """Of a parameter, if it is a sum at that moment, and with `until` does not change before then."""
        for start, end, expression in self._locations[index]:
            if start <= moment and (until or moment) < end:
                return self._sum(expression)
        return None

    def _sum(self, expression: list[int]) -> Sum | None:
        operations = DWARFExprParser(self._die.cu.structs).parse_expr(expression)
        names = " ".join(each.op_name.removeprefix("DW_OP_") for each in operations)
        if match := re.fullmatch(r"reg(\d+)", names):
            return Sum(int(match[1]))
        if not (match := re.fullmatch(r"(?:fbreg|breg(\d+))(?: plus_uconst)* stack_value", names)):
            return None
        base = Sum(int(match[1])) if match[1] else self._frame_base()
        return base and Sum(base.register, sum(each.args[0] for each in operations[:-1]))

    def _frame_base(self) -> Sum | None:
        match attribute(self._function, "DW_AT_frame_base"):
            case [int(operation)] if operation == _CALL_FRAME:
                return Sum(FRAME)
            case [int(operation)]:
                return self._sum([operation])
        return None
