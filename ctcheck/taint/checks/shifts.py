"""Without debug information, a function may find an argument in another place than the contract has put it.

With 32-bit words, a number that has no type may take two words, and so move all that follows. On Apple's arm64, a
variadic function finds on the stack what the contract has put in registers. Either way, a word that the proof took as
public may really hold an earlier argument that is secret. The proof stands if the code shows that nothing has moved,
or if it also holds with each such word as unknown and as secret as any argument that could lie there.

Go packs its arguments on the stack, so there an untyped number may be shorter than a word. A doubt follows if the code
takes such a word apart.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctcheck.contract.model import (
    WORD,
    Argument,
    Buffer,
    ByValue,
    Call,
    Constant,
    Contract,
    Fixed,
    Inline,
    Loaded,
    Returned,
    Scalar,
    Typed,
    parts_of,
)
from ctcheck.contract.shapes import is_pointer
from ctcheck.platform.placement import Placement, place_call
from ctcheck.taint.blocks import Instruction
from ctcheck.taint.checks.constant_time import ConstantTime
from ctcheck.taint.context import Context, Plan
from ctcheck.taint.domains import regions
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.state import State
from ctcheck.taint.fixpoint.run import Subject, run
from ctcheck.taint.log import Log
from ctcheck.taint.notes import Note
from ctcheck.taint.observers import Observer

_SPARE_WORK = 100_000


class _Uses(Observer):
    """Notes the buffers that each function of the contract touches, and the registers that it reads on entry."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.touched: set[tuple[int, str]] = set()
        self.read: set[tuple[int, str]] = set()  # before any path has written them
        self.stack_ranges: set[tuple[int, int, int]] = set()  # from the stack pointer on entry
        self._written: set[tuple[int, str]] = set()

    def before(self, state: State, instruction: Instruction | None) -> None:
        for name in instruction.read if instruction else ():
            if (key := (self._context.frames[0].function, name)) not in self._written:
                self.read.add(key)
        self._written.update(
            (self._context.frames[0].function, name) for name in (instruction.written if instruction else ())
        )

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        if self._context.frames and len(areas) == 1:
            function, region = self._context.frames[0].function, areas[0].region
            if isinstance(region, regions.Argument):
                self.touched.add((function, region.name))
            elif region is self._context.layout.stack:
                self.stack_ranges.add((function, areas[0].start - region.origin, areas[0].end - region.origin))


def possible_shifts(subject: Subject, log: Log) -> Iterator[Note]:
    """For a proof that has no finding and no doubt."""
    contract, plan = subject.contract, Plan(2 * log.work + _SPARE_WORK)
    placements = [place_call(subject.program.image, call) for call in contract.calls]
    observed = functools.cache(lambda: _observed(subject, plan))
    for number, (call, placement) in enumerate(zip(contract.calls, placements, strict=True)):
        function = subject.entries[number]
        if any(_is_taken_apart(function, offset, observed()) for offset in _packed_numbers(call, placement)):
            reason = f"{call.function} seems to take a number that is shorter than a word. Give each number its type"
            yield Note(f"{reason}, as in `public n: u32`", function)
        if not (placement.guessed or placement.may_be_variadic):
            continue
        if _blurred(contract, number, placement, min(placement.guessed, default=1)) == contract:
            continue
        first = _first_unsure(contract, number, placement, function, observed())
        blurred = contract if first is None else _blurred(contract, number, placement, first)
        if blurred == contract or (blurred and _is_proved(subject._replace(contract=blurred), plan)):
            continue
        reason = (
            f"if {call.function} is variadic, it finds other arguments on the stack. Build with -g, or write `...` "
            "after the last argument that it names"
            if placement.may_be_variadic
            else f"if argument {(first or 0) + 1} of {call.function} has 64 bits, those after it lie elsewhere. Build "
            "with -g, or give each number its type, as in `secret x: u32`, `0: u64` or `NULL`"
        )
        yield Note(reason, function)


def _observed(subject: Subject, plan: Plan) -> _Uses:
    return next(each for each in run(subject, plan, [_Uses], suspicious=False).observers if isinstance(each, _Uses))


def _packed_numbers(call: Call, placement: Placement) -> list[int]:
    """In Go, the offset on the stack of each untyped number that another argument follows."""
    numbers = [each for each in call.arguments if isinstance(each, Scalar | Constant | Returned | Loaded)]
    stacked = [move for move in placement.moves if move.to is None and placement.plan.is_go]
    return [move.offset for move in stacked[:-1] if move.source in numbers]


def _is_taken_apart(function: int, offset: int, uses: _Uses) -> bool:
    return any(
        each == function and offset <= start < end <= offset + 8 and end - start < 8
        for each, start, end in uses.stack_ranges
    )


def _is_proved(subject: Subject, plan: Plan) -> bool:
    log = run(subject, plan, [ConstantTime], suspicious=True)
    return not (log.leaks or log.doubts or log.is_spent)


def _first_unsure(contract: Contract, number: int, placement: Placement, function: int, uses: _Uses) -> int | None:
    """The first argument that may lie in the place of a later one.

    Half of a number is no address. So if the first pointer after some numbers is followed, each of them has one word.
    That needs a buffer which the function can have found in no other way.
    """
    if placement.may_be_variadic:  # one that names eight arguments has the same stack either way
        return None if (function, placement.plan.convention.arguments[-1]) in uses.read else 1
    call = contract.calls[number]
    others = (each for index, each in enumerate(contract.calls) if index <= number or each.function == call.function)
    mentions = Counter(part for each in others for part in each.parts)
    followed = [each for each in call.arguments if isinstance(each, Buffer) and (function, each.name) in uses.touched]
    first = None
    for index, argument in enumerate(call.arguments):
        if first is None:
            first = index if index in placement.guessed else None
        elif argument in followed and mentions[argument] == 1:
            first = None
        elif is_pointer(argument) or any(isinstance(part, Buffer | Returned | Loaded) for part in parts_of(argument)):
            break
    # If the last argument had moved it would be left out, and no buffer that it can make empty could be touched.
    last = call.arguments[-1]
    sizes = (each.size for each in call.arguments[:first] if isinstance(each, Buffer) and each in followed)
    is_last_used = isinstance(last, Scalar) and any(
        size.constant <= 0 and [name for name, _ in size.terms] == [last.name] for size in sizes
    )
    return None if is_last_used and mentions[last] == 1 else first


def _blurred(contract: Contract, number: int, placement: Placement, first: int) -> Contract | None:
    """With any number in each place that an argument from `first` on may have taken. None if that cannot be said."""
    call: Call = contract.calls[number]
    places = placement.may_be_variadic or range(first + 1, len(call.arguments) * bool(placement.guessed))
    mentions = Counter(part for each in contract.calls for part in each.parts)
    arguments = list(call.arguments)
    for index in places:
        argument, is_secret = call.arguments[index], any(map(_may_be_secret, call.arguments[first : index + 1]))
        if isinstance(argument, ByValue | Inline):
            return None
        value = argument.value if isinstance(argument, Typed) else argument
        is_any = isinstance(value, Scalar) and (value.secret, value.maximum, value.fixed) == (is_secret, WORD, Fixed())
        if not (is_any and isinstance(value, Scalar) and value.name not in contract.lengths and mentions[value] == 1):
            unknown = Scalar(f"argument {index + 1}", is_secret)
            arguments[index] = replace(argument, value=unknown) if isinstance(argument, Typed) else unknown
    if tuple(arguments) == call.arguments:
        return contract
    changed = replace(call, arguments=tuple(arguments), unpassed=call.arguments)
    return replace(contract, calls=(*contract.calls[:number], changed, *contract.calls[number + 1 :]))


def _may_be_secret(argument: Argument) -> bool:
    """The value that is passed, and not what it points to."""
    return not is_pointer(argument) and any(
        isinstance(part, Returned | Loaded | Inline) or (isinstance(part, Scalar) and part.secret)
        for part in parts_of(argument)
    )
