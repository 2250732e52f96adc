"""What the lifters of all architectures are made with."""

import functools
import threading
from collections.abc import Callable
from typing import TypeVar

import capstone

from ctcheck.isa.allowlist import AllowList
from ctcheck.isa.ir import Decoded, Flow, Meaning, Op, Operand

Handler = Callable[..., None]
H = TypeVar("H", bound=Handler)

_TEMPORARIES = [f"t{n}" for n in range(1, 256)]  # t0 is left for operations that are made once and shared
_new = tuple.__new__  # half the cost of `Op(...)`, on the path that decides start-up time


class UnsupportedError(Exception):
    """An instruction is off the allow-list. The argument says why."""


def ones(width: int) -> int:
    return (1 << width) - 1


def disassembler(architecture: int, mode: int) -> Callable[[], capstone.Cs]:
    """Gives the calling thread's own, since Capstone keeps state in it."""
    by_thread = functools.cache(lambda thread: capstone.Cs(architecture, mode))
    return lambda: by_thread(threading.get_ident())


class Table(dict[str, Handler]):
    """Mnemonics to the functions that lift them. Each takes the builder and then the instruction's operands."""

    def lifts(self, mnemonics: str, **settings: object) -> Callable[[H], H]:
        def register(handler: H) -> H:
            bound = functools.partial(handler, **settings) if settings else handler
            self.update(dict.fromkeys(mnemonics.split(), bound))
            return handler

        return register


class BaseBuilder:
    """Collects the operations of one instruction."""

    flow: Flow = "next"
    target: Operand = 0
    condition = ""
    note = ""
    position_dependent = False

    def __init__(self, instruction: Decoded, mnemonic: str) -> None:
        self.instruction = instruction
        self.mnemonic = mnemonic
        self.ops: list[Op] = []
        self._temporaries = iter(_TEMPORARIES)

    def meaning(self) -> Meaning:
        return _new(Meaning, (tuple(self.ops), self.flow, self.target, self.condition, self.note))

    def op(self, kind: str, width: int, *args: Operand, out: str = "", lane: int = 0) -> str:
        out = out or next(self._temporaries)
        self.ops.append(_new(Op, (kind, width, out, args, lane)))
        return out

    def effect(self, kind: str, width: int, *args: Operand) -> None:
        self.ops.append(_new(Op, (kind, width, "", args, 0)))

    def image_address(self, offset: int = 0, out: str = "") -> str:
        """The address that lies `offset` bytes past the end of this instruction."""
        self.position_dependent = True
        return self.op("address", 64, (self.instruction.address + self.instruction.size + offset) & ones(64), out=out)

    def negate(self, condition: Operand, out: str = "") -> str:
        return self.op("xor", 1, condition, 1, out=out)

    def swap_bits(self, width: int, value: Operand, distance: int, lower: int) -> str:
        """Each bit of the mask `lower` changes places with the one `distance` above it."""
        up = self.op("shift_left", width, self.op("and", width, value, lower), distance)
        down = self.op("and", width, self.op("shift_right", width, value, distance), lower)
        kept = self.op("and", width, value, ones(width) & ~(lower | lower << distance))
        return self.op("or", width, self.op("or", width, up, down), kept)

    def clear(self, *flags: str) -> None:
        for flag in flags:
            self.op("copy", 1, 0, out=flag)


def lifter(
    build: Callable[[Decoded], BaseBuilder], shape: Callable[[Decoded], str] = str, allowed: AllowList | None = None
) -> Callable[[Decoded], Meaning]:
    """Without `allowed`, it lifts every form.

    That is for a decoder that is itself the allow-list, and for the survey, which tries forms that are not yet listed.
    """
    by_text: dict[tuple[str, str], Meaning] = {}  # unrolled arithmetic repeats itself

    def lift(instruction: Decoded) -> Meaning:
        text = instruction[2:]
        meaning = by_text.get(text)
        if meaning is None:
            try:
                builder = build(instruction)
            except UnsupportedError as reason:
                return Meaning((), "unsupported", note=str(reason))
            if allowed and not allowed.permits(instruction.mnemonic, shape(instruction)):
                return Meaning((), "unsupported", note="this form of the instruction is not on the allow-list")
            meaning = builder.meaning()
            if not builder.position_dependent:
                by_text[text] = meaning
        return meaning

    return lift


def refuse_system_call(builder: BaseBuilder, *operands: object) -> None:
    raise UnsupportedError("it is a system call")
