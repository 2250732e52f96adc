"""Puts numbers in place of a contract's public arguments, so that it describes one call."""

from collections.abc import Mapping
from dataclasses import replace

from ctcheck.contract import Argument, Buffer, Constant, Scalar, Size
from ctcheck.target import Target


def with_values(target: Target, values: Mapping[str, int]) -> Target:
    """The contract keeps its text."""

    def sized(buffer: Buffer) -> Buffer:
        added = sum(factor * values[name] for name, factor in buffer.size.terms if name in values)
        others = tuple(term for term in buffer.size.terms if term[0] not in values)
        return replace(buffer, size=Size(buffer.size.constant + added, others))

    def fixed(argument: Argument) -> Argument:
        if isinstance(argument, Scalar) and not argument.secret and argument.name in values:
            return Constant(values[argument.name])
        return sized(argument) if isinstance(argument, Buffer) else argument

    calls = tuple(
        replace(call, arguments=tuple(map(fixed, call.arguments)), result=call.result and sized(call.result))
        for call in target.contract.calls
    )
    return replace(target, contract=replace(target.contract, calls=calls))
