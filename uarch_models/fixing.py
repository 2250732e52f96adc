"""Puts numbers in place of a contract's public arguments, so that it describes one call."""

from collections.abc import Mapping
from dataclasses import replace

from ctcheck.contract import Argument, Buffer, Constant, Interior, Loaded, Scalar, Size
from ctcheck.target import Target


def with_values(target: Target, values: Mapping[str, int]) -> Target:
    """The contract keeps its text."""

    def fixed_size(size: Size) -> Size:
        added = sum(factor * values[name] for name, factor in size.terms if name in values)
        return Size(size.constant + added, tuple(term for term in size.terms if term[0] not in values))

    def sized(buffer: Buffer) -> Buffer:
        return replace(buffer, size=fixed_size(buffer.size))

    def fixed(argument: Argument) -> Argument:
        if isinstance(argument, Scalar) and not argument.secret and argument.name in values:
            return Constant(values[argument.name])
        if isinstance(argument, Interior):
            return Interior(fixed(argument.base), fixed_size(argument.offset))
        if isinstance(argument, Loaded):
            return Loaded(fixed(argument.pointer))
        return sized(argument) if isinstance(argument, Buffer) else argument

    calls = tuple(
        replace(call, arguments=tuple(map(fixed, call.arguments)), result=call.result and sized(call.result))
        for call in target.contract.calls
    )
    return replace(target, contract=replace(target.contract, calls=calls))
