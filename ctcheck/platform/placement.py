"""What the caller does for one call of a contract: which bytes it puts where. Every engine and harness follows this."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctcheck.binary.declarations import Prototype
from ctcheck.binary.image import Image
from ctcheck.binary.prototypes import float_register_bytes, prototype_at
from ctcheck.contract.model import (
    Argument,
    Buffer,
    ByValue,
    Call,
    Constant,
    Contract,
    Inline,
    Interior,
    Loaded,
    Scalar,
    Typed,
)
from ctcheck.contract.shapes import Shape, Widths, aligned, shape_of, simple_shape
from ctcheck.errors import InputError
from ctcheck.isa.ir import Convention
from ctcheck.isa.machines import architecture
from ctcheck.platform.calls import CallPlan, plan_call
from ctcheck.platform.declared import Comparison, Shapes, as_written
from ctcheck.platform.passing import RULES, UNSEEN, Passing, Piece, Place, Slot, UnknownPlaceError
from ctcheck.target import Settings

_LONGEST_OPENING = 4096  # bytes
_MICROSOFT_METHOD = re.compile(r"\?.*@[AEIMQU]E[FGHI]*[A-D]A")  # the name of one that is not static
_FORMAT_WITH = {"ms_abi": "COFF", "sysv_abi": "ELF"}
# DWARF's numbers for calling conventions. `preserve_most` and `preserve_all` place arguments as usual.
_NAMED_CONVENTIONS = {0xC1: "ms_abi", 0xC2: "sysv_abi"}
_USUAL_CONVENTIONS, _VECTORCALL = (1, 0xC9, 0xCA), 0xC0


class Move(NamedTuple):
    """`size` bytes of `source`, from `start` on, go to `offset` in a register, a buffer, or with None the stack.

    None is larger than a word. On the stack, offsets count from the stack pointer on entry.
    """

    to: str | Buffer | None
    offset: int
    size: int
    source: Argument
    start: int = 0


class Placement(NamedTuple):
    """`fills` make structures and copies in memory, and `moves` then set registers and the stack.

    The other fields say where the stack's arguments end, where each word of the result lies, and what only the code
    can show: `guessed` numbers the arguments that may each take two words, and not one, and `may_be_variadic` those on
    the stack, if that would change what the function finds there. `copies` has the size of each value that is passed
    as a pointer to a copy, by its home. DWARF may say that the function `is_void`.
    """

    plan: CallPlan
    widths: Widths
    fills: tuple[Move, ...]
    moves: tuple[Move, ...]
    stack_end: int
    results: tuple[Slot, ...]
    guessed: tuple[int, ...] = ()
    may_be_variadic: tuple[int, ...] = ()
    copies: tuple[tuple[str, int], ...] = ()
    is_void: bool = False


@functools.lru_cache(maxsize=256)
def place_call(image: Image, call: Call, function: int | None = None) -> Placement:
    """Refuses to guess where an argument lies. Given the `function`, its name need not mean it."""
    try:
        return _Placer(image, call, image.lookup(call.function).address if function is None else function).placement()
    except UnknownPlaceError as error:
        raise InputError(
            f"{call.function} has an argument that {error}, so its place is not known. Check a wrapper."
        ) from None


def kept_inside(image: Image, contract: Contract) -> Iterator[tuple[Buffer, Buffer, int]]:
    """Each buffer that is a member of a structure in memory, with that structure's home and its offset there."""
    for call in contract.calls:
        homes = {each.home for each in call.fills}
        for move in place_call(image, call).fills if homes else ():
            if isinstance(move.source, Inline) and isinstance(move.to, Buffer) and move.to in homes and not move.start:
                yield move.source.buffer, move.to, move.offset


def require_placeable(image: Image, contract: Contract, settings: Settings) -> None:
    convention = architecture(image.arch, image.format).convention
    for call in contract.calls:
        place_call(image, call)
    for name, index in settings.arguments:
        _require_by_position(image, name, index)
    first = len(convention.arguments)
    if convention.packs_arguments and any(index > first for _, index in settings.arguments):
        raise InputError(f"on this platform a release or a random source can name only arguments 0 to {first}.")


def _require_by_position(image: Image, name: str, index: int) -> None:
    """A setting's argument is taken from the word with that number. DWARF may show that it lies elsewhere.

    A clone has a place for each argument in DWARF. In Rust and in Go, a setting counts words.
    """
    from ctcheck.binary.copies import copies
    from ctcheck.binary.demangle import is_rust

    for address in (copy.address for copy in copies(image, name) if not copy.is_clone):
        prototype = None if image.is_go or is_rust(image.stored_name(address)) else prototype_at(image, address)
        if prototype and not _Placer(image, Call(name, ()), address).takes_by_position(prototype, index):
            raise InputError(
                f"a setting cannot name argument {index} of {name}. Each argument up to that one must be a pointer or "
                "an integer of one word, in its usual place, and no result may be returned in memory. Name a wrapper."
            )


class _Placer:
    def __init__(self, image: Image, call: Call, function: int) -> None:
        self._image, self._call, self._function = image, call, function
        plan = plan_call(image, self._function)
        self._prototype = None if plan.is_go or not call.arguments else prototype_at(image, self._function)
        self._plan = plan._replace(convention=self._convention(plan))
        word = plan.arch.word_bytes
        self._widths = Widths(word, 4 if image.format == "COFF" else word, word if plan.is_go else 4)
        self._named_count = call.named_count
        if self._prototype and self._prototype.is_variadic and call.named_count is None:
            self._named_count = len(self._prototype.parameters)

    def _convention(self, plan: CallPlan) -> Convention:
        name = self._call.convention or (self._recorded_convention(self._prototype, plan) if self._prototype else "")
        if name and (plan.arch.name != "x86_64" or plan.is_go):
            raise InputError(
                f"{self._call.function} is given `{name}`, which is only for C on x86-64. Check a wrapper."
            )
        other = architecture(plan.arch.name, _FORMAT_WITH[name]).convention if name else plan.convention
        return plan.convention if other.passing == plan.convention.passing else other

    def _recorded_convention(self, prototype: Prototype, plan: CallPlan) -> str:
        """Clang records it. GCC does not, but where it keeps the parameters gives it away."""
        name = self._call.function
        if prototype.convention in _NAMED_CONVENTIONS:
            return _NAMED_CONVENTIONS[prototype.convention]
        kinds = [each.shape.kind if each.shape and each.shape.size <= 8 else None for each in prototype.parameters]
        words = len(list(itertools.takewhile(lambda kind: kind in ("integer", "pointer"), kinds)))
        is_as_usual = prototype.convention == _VECTORCALL and words == len(kinds) and self._image.format == "COFF"
        if prototype.convention not in _USUAL_CONVENTIONS and not is_as_usual:
            raise InputError(
                f"{name} has a calling convention of its own (number {prototype.convention:#x} in DWARF), so the "
                "places of its arguments are not known. Check a wrapper."
            )
        if plan.arch.name == "x86_64" and not prototype.result:
            other = "sysv_abi" if plan.convention.passing == "microsoft" else "ms_abi"
            registers = architecture("x86_64", _FORMAT_WITH[other]).convention.arguments
            for parameter, theirs, usual in zip(
                prototype.parameters[:words], registers, plan.convention.arguments, strict=False
            ):
                register = plan.arch.dwarf_registers.get(-1 if parameter.register is None else parameter.register)
                if register == theirs != usual or (parameter.is_above_frame and other == "ms_abi"):
                    raise InputError(
                        f"{name} seems to be declared `{other}`, which GCC does not record. Write `ms_abi` or "
                        "`sysv_abi` before its name."
                    )
        return ""

    def takes_by_position(self, prototype: Prototype, index: int) -> bool:
        """Whether the declared argument lies where it would if all of them were words."""
        shapes = [each.shape for each in prototype.parameters[: index + 1]]
        if self._recorded_convention(prototype, self._plan) or not all(shapes):
            return False
        is_in_memory = prototype.has_unknown_result or bool(
            prototype.result and self._passing().returns_in_memory(prototype.result)
        )
        words = [simple_shape(self._widths.word, "pointer")] * (index + 1)
        try:
            place = self._places([*filter(None, shapes), *words[len(shapes) :]], self._passing(is_in_memory))[-1]
        except UnknownPlaceError:
            return False
        return [piece.slot for piece in place.pieces] == [self._plan.argument(index)]

    def _passing(self, by_pointer: bool = False) -> Passing:
        convention, float_bytes = self._plan.convention, float_register_bytes(self._image, self._function)
        passing = RULES[convention.passing](convention, self._widths.word, float_bytes, self._named_count is not None)
        if by_pointer and self._plan.is_pointer_first:
            passing.place(simple_shape(self._widths.word, "pointer"))
        return passing

    def _places(self, shapes: Sequence[Shape], passing: Passing) -> list[Place]:
        named = len(shapes) if self._named_count is None else self._named_count
        return [passing.place(shape, index < named) for index, shape in enumerate(shapes)]

    def _shapes(self) -> Shapes:
        if not self._prototype:
            return as_written(self._call, self._widths)
        result = self._prototype.result
        return Comparison(
            self._call,
            self._prototype,
            self._widths,
            lambda shapes, by_pointer: self._places(shapes, self._passing(by_pointer)),
            bool(result and self._passing().returns_in_memory(result) and self._plan.is_pointer_first),
        ).shapes()

    def placement(self) -> Placement:
        call, convention, word = self._call, self._plan.convention, self._widths.word
        (shapes, guessed), passing = self._shapes(), self._passing(bool(call.result))
        places = self._places(shapes, passing)
        stacked = tuple(index for index, place in enumerate(places) if isinstance(place.pieces[0].slot, int))
        self._require_known(stacked, guessed)
        fills = [move for each in call.fills for move in self._fill(each.home, shape_of(each.structure, self._widths))]
        moves = [Move(convention.result_pointer, 0, word, call.result)] if call.result else []
        copies = []
        for argument, shape, place in zip(call.arguments, shapes, places, strict=True):
            if place.by_reference and isinstance(argument, ByValue):
                fills += self._fill(argument.home, shape)
                copies.append((argument.home.name, shape.size))
                shape = shape_of(argument.home, self._widths)
            moves += (move for piece in place.pieces if piece.slot != UNSEEN for move in self._passed(shape, piece))
        if passing.is_variadic and passing.floats and convention.vector_count:
            moves.append(Move(convention.vector_count, 0, word, Constant(passing.floats)))
        end = aligned(passing.end, word)
        is_unsure = convention.variadics == "stack" and not self._prototype and call.named_count is None
        return Placement(
            self._plan,
            self._widths,
            tuple(fills),
            tuple(moves),
            end,
            self._results(end),
            guessed * (word < 8),
            stacked * is_unsure,
            tuple(copies),
            bool(self._prototype and self._prototype.is_void),
        )

    def _results(self, stack_end: int) -> tuple[Slot, ...]:
        """Go's assembly leaves them after the arguments."""
        convention, count, word = self._plan.convention, max(len(self._call.binds), 1), self._widths.word
        if not convention.result:
            return tuple(range(stack_end, stack_end + word * count, word))
        registers = (convention.result, *convention.further_results)
        if count > len(registers):
            raise InputError(f"{self._call.function} is given {count} results, and can return {len(registers)} words.")
        return registers[:count]

    def _fill(self, home: Buffer, shape: Shape) -> Iterator[Move]:
        return self._moves(shape, home, 0, range(shape.size))

    def _passed(self, shape: Shape, piece: Piece) -> Iterator[Move]:
        """A number that has a register or a word to itself fills it, since its callee may count on the upper bits."""
        to, offset = (piece.slot, 0) if isinstance(piece.slot, str) else (None, piece.slot)
        is_packed = to is None and (self._plan.convention.packs_arguments or self._plan.is_go)
        for move in self._moves(shape, to, offset, range(piece.start, piece.start + piece.size)):
            is_alone = (shape.kind == "integer" or self._plan.is_go) and move.size == piece.size and not move.start
            is_number = not isinstance(move.source, Inline) and shape.kind != "float"
            yield move._replace(size=self._widths.word) if is_alone and is_number and not is_packed else move

    def _moves(self, shape: Shape, to: str | Buffer | None, offset: int, wanted: range) -> Iterator[Move]:
        """For those bytes of a value, of which the first goes to `offset`."""
        word = self._widths.word
        for field in shape.fields:
            assert field.source
            first, last = max(field.offset, wanted.start), min(field.end, wanted.stop)
            edges = [first, *range(aligned(first + 1, word), last, word), last] if first < last else []
            for start, end in itertools.pairwise(edges):
                yield Move(to, offset + start - wanted.start, end - start, field.source, start - field.offset)

    def _reads_result_pointer(self) -> bool:
        """Whether it reads that register before it writes it, on the path from its entry that takes no branch."""
        arch, register = self._plan.arch, self._plan.convention.result_pointer
        section = self._image.section_at(self._function)
        code = section.read(self._function, _LONGEST_OPENING) if section else b""
        for meaning in map(arch.lift, arch.decode(code, self._function)):
            for op in meaning.ops:
                if register in (*op.args, op.out):
                    return register in op.args
            if meaning.flow not in ("next", "branch"):
                break
        return False

    def _require_known(self, stacked: Sequence[int], guessed: Sequence[int]) -> None:
        call, convention = self._call, self._plan.convention
        if call.result and self._plan.is_go:
            raise InputError(f"{call.function} is Go, which returns no result through a pointer. Leave out `-> out`.")
        if call.result and _MICROSOFT_METHOD.match(self._image.stored_name(self._function)):
            raise InputError(
                f"{call.function} is a method, and takes the address of its result after `this`. "
                "Give that buffer as its second argument."
            )
        is_microsoft_cxx = self._image.stored_name(self._function).startswith("?")
        if call.result and is_microsoft_cxx and not (self._plan.is_pointer_first or self._reads_result_pointer()):
            raise InputError(
                f"{call.function} may return a class that is not a plain structure, and then it takes the address of "
                "its result first. If so, give that buffer as its first argument. If not, check a wrapper in C."
            )
        for argument in call.arguments if convention.extends_by_sign else ():
            self._require_one_extension(argument)
        for part in call.parts:
            if isinstance(part, Loaded):
                self._require_room(part.pointer, call.parts)
        named = [index for index in stacked if self._named_count is None or index < self._named_count]
        for index, following in itertools.pairwise(named) if convention.packs_arguments else ():
            # A pointer is aligned, so one number between two of them lies where a word would.
            if (
                self._is_short(index, guessed)
                and self._is_short(following, guessed)
                and {index, following} & {*guessed}
            ):
                raise InputError(
                    f"on this platform arguments on the stack are packed by size, and the sizes that {call.function} "
                    "takes are not known. Build it with -g, and keep its dSYM beside it, or give each number its type, "
                    "as in `public n: u32`."
                )

    def _is_short(self, index: int, guessed: Sequence[int]) -> bool:
        return index in guessed or shape_of(self._call.arguments[index], self._widths).alignment < 8

    def _require_one_extension(self, argument: Argument) -> None:
        size = self._widths.of(argument.type) if isinstance(argument, Typed) else 0
        value = argument.value if isinstance(argument, Typed) else argument
        largest = value.value if isinstance(value, Constant) else value.maximum if isinstance(value, Scalar) else 0
        if largest >> 31 == 1 and size != 8 and not (isinstance(argument, Typed) and argument.type.kind == "float"):
            raise InputError(
                f"on this platform a 32-bit argument is extended by its sign, so {largest:#x} is ambiguous. "
                "Give such a constant as a negative number, and leave out such a bound."
            )

    def _require_room(self, pointer: Argument, parts: Sequence[Argument]) -> None:
        """For what `*` reads from a buffer."""
        types = (part.type for part in parts if isinstance(part, Typed) and part.value == Loaded(pointer))
        size = max(map(self._widths.of, types), default=self._widths.word)
        base, offset = (pointer.base, pointer.offset.constant) if isinstance(pointer, Interior) else (pointer, 0)
        if isinstance(base, Buffer) and not base.size.terms and offset + size > base.size.constant:
            raise InputError(
                f"`*` reads {size} bytes at {base.name} + {offset}, and {base.name} has only {base.size.constant}. "
                f"Make it larger, or give the size, as in `*{base.name}: u32`."
            )
