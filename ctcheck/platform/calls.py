"""The plan of a call: where its arguments, its return address and its result lie. All engines and harnesses use it."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from ctcheck.binary.image import Image
from ctcheck.contract import Buffer, Call, Constant, Contract, SymbolAddress
from ctcheck.errors import InputError
from ctcheck.isa.ir import Architecture, Convention
from ctcheck.isa.machines import architecture
from ctcheck.target import Settings

Value = TypeVar("Value")
Slot = str | int  # a register, or the word at that offset from the stack pointer on entry

RETURN = 0x7FFF_F000  # the return address of a call from outside
# Only in these packages may Go assembly take its arguments in registers.
_GO_RUNTIME = ("runtime.", "reflect.", "internal/")
_MICROSOFT_METHOD = re.compile(r"\?.*@[AEIMQU]E[FGHI]*[A-D]A")  # the name of one that is not static


class CallPlan(NamedTuple):
    """A call with so many `arguments`, and `by_pointer` a result that is returned in memory.

    `sizes` are those of the arguments, where the convention needs them. Otherwise each takes a word.
    """

    arch: Architecture
    convention: Convention
    arguments: int = 0
    by_pointer: bool = False
    sizes: tuple[int, ...] = ()

    @property
    def is_go(self) -> bool:
        """Whether the function expects to run in a goroutine."""
        return self.convention != self.arch.convention

    @property
    def is_pointer_first(self) -> bool:
        """Whether the address for the result goes before the arguments, and not in a register of its own."""
        return self.by_pointer and self.convention.result_pointer in ("", *self.convention.arguments)

    def argument(self, index: int) -> Slot:
        """Of its first word."""
        registers, position = self.convention.arguments, index + self.is_pointer_first
        if self.sizes and index >= 0:
            return self._slots(index)[0]
        if position < len(registers):
            return registers[position]
        return self.convention.stack_arguments + self.arch.word_bytes * (position - len(registers))

    def _slots(self, index: int) -> list[Slot]:
        """One for each word of an argument."""
        convention, word = self.convention, self.arch.word_bytes
        taken, offset, slots = int(self.is_pointer_first), convention.stack_arguments, list[Slot]()
        for size in (*self.sizes, *[word] * (index + 1))[: index + 1]:
            size = size if convention.packs_arguments else max(size, word)
            count = -(-size // word)
            taken += taken % count * convention.aligns_pairs
            slots = list(convention.arguments[taken : taken + count])
            taken, left = taken + count, count - len(slots)
            if left:
                offset += -offset % size if left == count else 0
                slots += range(offset, offset + word * left, word)
                offset += min(size, word * left)
        return slots

    def variadic(self, index: int, fixed: int) -> Slot:
        """Of an integer or a pointer among all the arguments of a function that declares only `fixed` of them."""
        if self.convention.variadics == "stack":
            return self.convention.stack_arguments + self.arch.word_bytes * (index - fixed)
        return self.argument(index)

    def size_at(self, offset: int) -> int:
        """Of what the caller puts at a place on the stack."""
        sizes = enumerate(self.sizes if self.convention.packs_arguments else ())
        return next((size for index, size in sizes if self.argument(index) == offset), self.arch.word_bytes)

    @property
    def return_address(self) -> Slot:
        return self.arch.link_register or 0

    @property
    def stack_end(self) -> int:
        """The offset after the last argument on the stack."""
        following = self.argument(self.arguments)
        return following if isinstance(following, int) else self.convention.stack_arguments

    @property
    def result(self) -> Slot:
        """Go's assembly leaves it after the arguments."""
        return self.convention.result or self.stack_end

    def placed(
        self, arguments: Sequence[Value], pointer: Value | None, caller: Value, upper_halves: Sequence[Value] = ()
    ) -> dict[Slot, Value]:
        """All that the caller sets but the stack pointer, given the address for the result and the return address.

        An argument of two words takes its second from `upper_halves`.
        """
        slots = {self.argument(index): value for index, value in enumerate(arguments)}
        for index, value in enumerate(upper_halves if self.sizes else ()):
            slots.update(dict.fromkeys(self._slots(index)[1:], value))
        if pointer is not None:
            slots[self.argument(-1) if self.is_pointer_first else self.convention.result_pointer] = pointer
        return slots | {self.return_address: caller}


def plan_call(
    image: Image, function: int, count: int = 0, by_pointer: bool = False, wide: tuple[int, ...] = ()
) -> CallPlan:
    """A Go binary holds three conventions: that of compiled Go, that of Go assembly, and that of any C in it."""
    arch = architecture(image.arch, image.format)
    convention = (
        _convention_in_go(image, arch, function) if image.is_go and image.is_code(function) else arch.convention
    )
    sizes: tuple[int, ...] = ()
    if (convention.packs_arguments and count > len(convention.arguments)) or (arch.word_bytes < 8 and count):
        sizes = known if all(known := _declared_sizes(image, function)) else ()
    if arch.word_bytes < 8:  # with more arguments than are declared, the contract gives each word by itself
        declared = (index for index, size in enumerate(sizes) if size == 8 and count <= len(sizes))
        wide = (*wide, *declared)
        sizes = tuple(8 if index in wide else 4 for index in range(max(wide, default=-1) + 1))
    return CallPlan(arch, convention, count, by_pointer, sizes)


def _declared_sizes(image: Image, function: int) -> tuple[int, ...]:
    from ctcheck.binary.copies import argument_sizes

    return argument_sizes(image, function) or ()


def require_placeable(image: Image, contract: Contract, settings: Settings) -> None:
    """Refuses to guess where an argument lies."""
    convention = architecture(image.arch, image.format).convention
    for argument in (each for call in contract.calls for each in call.arguments) if convention.extends_by_sign else ():
        largest = argument.value if isinstance(argument, Constant) else getattr(argument, "maximum", 0)
        if largest >> 31 == 1:
            raise InputError(
                f"on this platform a 32-bit argument is extended by its sign, so {largest:#x} is ambiguous. "
                "Give such a constant as a negative number, and leave out such a bound."
            )
    for call in contract.calls:
        _require_known_plan(image, call)
    for name in settings.functions if image.word_bytes < 8 else ():
        if any(
            8 in _declared_sizes(image, address)[: max(settings.arguments) + 1] for address in image.addresses_of(name)
        ):
            raise InputError(f"{name} takes a 64-bit argument in two words, so a setting cannot name its arguments.")
    if not convention.packs_arguments:
        return
    first = len(convention.arguments)
    if max(settings.arguments, default=0) > first:
        raise InputError(f"on this platform a release or a random source can name only arguments 0 to {first}.")
    for call in contract.calls:
        # A pointer is aligned, so one number between two of them lies where a word would.
        numbers = [not isinstance(each, Buffer | SymbolAddress) for each in call.arguments[first:]]
        is_unsure = any(map(all, itertools.pairwise(numbers)))
        if is_unsure and not plan_call(image, image.lookup(call.function).address, len(call.arguments)).sizes:
            raise InputError(
                f"on this platform arguments on the stack are packed by size, and the sizes that {call.function} takes "
                "are not known. Build it with -g, and keep its dSYM beside it, or check a wrapper with fewer arguments."
            )


def _require_known_plan(image: Image, call: Call) -> None:
    if call.result and _MICROSOFT_METHOD.match(image.stored_name(image.lookup(call.function).address)):
        raise InputError(
            f"{call.function} is a method, and takes the address of its result after `this`. "
            "Give that buffer as its second argument."
        )
    sizes = _declared_sizes(image, image.lookup(call.function).address) if image.word_bytes < 8 else ()
    if 0 in sizes and 8 in sizes and len(call.arguments) <= len(sizes) and not call.wide:
        raise InputError(
            f"{call.function} takes a 64-bit argument beside one that is no integer or pointer, so their places are "
            "not known. Mark it, as in `secret x: u64`, or give each word by itself."
        )


def _convention_in_go(image: Image, arch: Architecture, function: int) -> Convention:
    place = image.locate(function)
    name, source = place.function, place.file or ""
    if name.endswith(".abi0") or (source.endswith(".s") and "." in name and not name.startswith(_GO_RUNTIME)):
        return Convention((), "", "", (), arch.go_convention.stack_arguments)
    if source.endswith((".go", "<autogenerated>")) or name.startswith(_GO_RUNTIME):
        return arch.go_convention
    if not source and "." in name:
        raise InputError(f"the calling convention of {name} is not recorded. Build it with Go 1.18 or later.")
    return arch.convention
