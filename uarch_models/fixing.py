"""Puts numbers in place of a contract's public arguments, so that it describes one call."""

from collections.abc import Mapping
from dataclasses import replace

from ctcheck.contract.model import (
    Argument,
    Buffer,
    ByValue,
    Constant,
    Interior,
    Loaded,
    Scalar,
    Size,
    Stored,
    Structure,
    Typed,
)
from ctcheck.target import Target


def with_values(target: Target, values: Mapping[str, int]) -> Target:
    """The contract keeps its text."""

    def fixed_size(size: Size) -> Size:
        added = sum(factor * values[name] for name, factor in size.terms if name in values)
        return Size(size.constant + added, tuple(term for term in size.terms if term[0] not in values))

    def sized(buffer: Buffer) -> Buffer:
        return replace(buffer, size=fixed_size(buffer.size))

    def fixed(argument: Argument) -> Argument:
        match argument:
            case Scalar(name, False) if name in values:
                return Constant(values[name])
            case Buffer():
                return sized(argument)
            case Interior(base, offset):
                return Interior(fixed(base), fixed_size(offset))
            case Loaded(pointer):
                return Loaded(fixed(pointer))
            case Typed(value, type):
                return Typed(fixed(value), type)
            case Structure():
                return members(argument)
            case Stored():
                return stored(argument)
            case ByValue(Structure() as structure, home):
                return ByValue(members(structure), home)
        return argument

    def members(structure: Structure) -> Structure:
        return Structure(tuple(map(fixed, structure.members)))

    def stored(pointer: Stored) -> Stored:
        return Stored(members(pointer.structure), pointer.home)

    calls = tuple(
        replace(
            call,
            arguments=tuple(map(fixed, call.arguments)),
            result=call.result and sized(call.result),
            fills=tuple(map(stored, call.fills)),
        )
        for call in target.contract.calls
    )
    return replace(target, contract=replace(target.contract, calls=calls))
