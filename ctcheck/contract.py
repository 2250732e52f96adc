"""The function signature that every check shares, and its parser."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

from ctcheck.errors import InputError, suggestion
from ctcheck.outputs import require_not_output

MAX_BUFFER = 1 << 32
MAX_GIVEN_BYTES = 1 << 24
MAX_ARGUMENTS = 64
MAX_TEXT = 1 << 20
WORD = (1 << 64) - 1

Role = Literal["public", "secret", "out"]
_ROLES: dict[str, Role] = {"public": "public", "secret": "secret", "out": "out"}


@dataclass(frozen=True)
class Size:
    """`constant` plus each factor times the public argument that it names."""

    constant: int
    terms: tuple[tuple[str, int], ...] = ()

    def given(self, values: Mapping[str, int]) -> int:
        return self.constant + sum(factor * values[name] for name, factor in self.terms)


@dataclass(frozen=True)
class Constant:
    value: int


@dataclass(frozen=True)
class Scalar:
    """Any 64-bit value up to `maximum`."""

    name: str
    secret: bool
    maximum: int = WORD


@dataclass(frozen=True)
class Buffer:
    """A public pointer to `size` bytes. `public_ranges` are the half-open `except` ranges of a secret buffer."""

    name: str
    role: Role
    size: Size
    content: bytes | None = None
    alignment: int = 1
    public_ranges: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class SymbolAddress:
    symbol: str


@dataclass(frozen=True)
class Returned:
    """What an earlier call returned."""

    name: str


@dataclass(frozen=True)
class Interior:
    """The pointer that lies `offset` bytes after another."""

    base: "Argument"
    offset: Size


@dataclass(frozen=True)
class Loaded:
    """The word at a pointer, as it is just before the call."""

    pointer: "Argument"


Argument = Constant | Scalar | Buffer | SymbolAddress | Returned | Interior | Loaded


def parts_of(argument: Argument) -> Iterator[Argument]:
    """It and all that it is made from."""
    yield argument
    if isinstance(argument, Interior | Loaded):
        yield from parts_of(argument.base if isinstance(argument, Interior) else argument.pointer)


@dataclass(frozen=True)
class Call:
    """One call. A name that is used again appears as the same argument again."""

    function: str
    arguments: tuple[Argument, ...]
    result: Buffer | None = None
    returns: int | None = None
    binds: str | None = None
    wide: tuple[int, ...] = ()  # the numbers of the arguments that have 64 bits on every platform

    @property
    def return_width(self) -> int:
        """The register's upper half is undefined when a function returns an `int`, so it counts only where it must."""
        return 64 if self.returns is not None and 1 << 32 <= self.returns <= WORD - (1 << 31) else 32


@dataclass(frozen=True)
class Contract:
    """Calls in sequence over shared state."""

    text: str
    calls: tuple[Call, ...]

    @property
    def function(self) -> str:
        """The name under which results are reported: the last call's."""
        return self.calls[-1].function

    @property
    def parts(self) -> list[Argument]:
        return [
            part for call in self.calls for each in (*call.arguments, call.result) if each for part in parts_of(each)
        ]

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(dict.fromkeys(part for part in self.parts if isinstance(part, Buffer)))

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        named = (argument for call in self.calls for argument in call.arguments)
        return tuple(dict.fromkeys(argument for argument in named if isinstance(argument, Scalar)))


def parse(text: str, folder: Path = Path()) -> Contract:
    """Read a contract. `file:` paths are relative to `folder`."""
    if len(text) > MAX_TEXT:
        raise InputError(f"a contract is limited to {MAX_TEXT} characters. Give long bytes with `= file:PATH`.")
    return _Parser(re.sub(rf"({_STRING})|\s+", lambda match: match[1] or " ", text).strip(), folder).contract()


_NAME = r"[A-Za-z_]\w*"
_NUMBER = r"(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})\b"
_STRING = r'"(?:[^"\\]|\\.)*"'
_SYMBOL = r'"[^"]+"|[^\s(),;="]+'


class _Parser:
    def __init__(self, text: str, folder: Path) -> None:
        self.text = text
        self.folder = folder
        self.position = 0
        self.named: dict[str, Argument] = {}

    def fail(self, problem: str) -> NoReturn:
        start = max(0, self.position - 80)
        excerpt = self.text[start : self.position + 80]
        raise InputError(f"bad contract: {problem}\n  {excerpt}\n  {' ' * (self.position - start)}^")

    def accept(self, pattern: str) -> str | None:
        match = re.compile(f" ?({pattern}) ?").match(self.text, self.position)
        if match is None:
            return None
        self.position = match.end()
        return match[1]

    def expect(self, pattern: str, what: str) -> str:
        return self.accept(pattern) or self.fail(f"expected {what}.")

    def number(self, what: str = "a number") -> int:
        digits = self.expect(_NUMBER, what)
        value = int(digits, 16 if digits[:2].lower() == "0x" else 10)
        return value if value <= WORD else self.fail(f"{digits} does not fit in 64 bits.")

    def signed_number(self, what: str) -> int:
        return (-1 if self.accept("-") else 1) * self.number(what) & WORD

    def contract(self) -> Contract:
        calls = [self.call()]
        while self.accept(";") and self.position < len(self.text):
            calls.append(self.call())
        if self.position < len(self.text):
            self.fail("expected the end, `->` or `;`.")
        contract = Contract(self.text, tuple(calls))
        lengths = [scalar.name for scalar in contract.scalars if not scalar.secret]
        for buffer in contract.buffers:
            for name, _ in buffer.size.terms:
                if name not in lengths:
                    self.fail(
                        f"the size of {buffer.name} follows {name}, which must be an argument `public {name}`."
                        + suggestion(name, lengths)
                    )
        for part in contract.parts:
            if isinstance(part, Interior) and (unknown := dict(part.offset.terms).keys() - lengths):
                self.fail(f"an offset follows {min(unknown)}, which must be an argument `public {min(unknown)}`.")
        return contract

    def call(self) -> Call:
        binds = self.accept(f"{_NAME}(?= ?=)")
        if binds:
            self.accept("=")
        function = self.expect(_SYMBOL, "a function name, as in `f(out r[32], secret k[32])`").strip('"')
        self.expect(r"\(", "`(` and the arguments, as in `f(out r[32], secret k[32])`")
        arguments: list[Argument] = []
        wide = []
        while not self.accept(r"\)"):
            if len(arguments) == MAX_ARGUMENTS:
                self.fail(f"a call is limited to {MAX_ARGUMENTS} arguments.")
            arguments.append(self.argument())
            if self.accept(":"):
                if isinstance(arguments[-1], Buffer | SymbolAddress | Interior | Loaded):
                    self.fail("a pointer has the size of a word. Leave out its type.")
                self.expect(r"u64\b", "`u64`, the only type that an argument can be given")
                wide.append(len(arguments) - 1)
            if not self.at(r"\)"):
                self.expect(",", "`,` or `)`")
        result = returns = None
        if self.accept("->"):
            if self.at(r"out\b"):
                argument = self.argument()
                result = argument if isinstance(argument, Buffer) else None
            else:
                returns = self.signed_number("a return value or `out NAME[SIZE]`")
        if binds:
            self.declare(binds, Returned(binds))
        return Call(function, tuple(arguments), result, returns, binds, tuple(wide))

    def at(self, pattern: str) -> bool:
        return re.compile(pattern).match(self.text, self.position) is not None

    def declare(self, name: str, argument: Argument) -> Argument:
        if name in self.named:
            self.fail(f"{name} is declared twice. Write just `{name}` to pass it again, or choose another name.")
        self.named[name] = argument
        return argument

    def argument(self) -> Argument:
        base = self.operand()
        return Interior(base, self.size(r"(?=[,):])")) if self.accept(r"\+") else base

    def operand(self) -> Argument:
        if self.accept(r"\*"):
            if not self.accept(r"\("):
                return Loaded(self.operand())
            pointer = self.argument()
            self.expect(r"\)", "`)`")
            return Loaded(pointer)
        if text := self.accept(_STRING):
            content = text[1:-1].encode(errors="surrogateescape") + b"\0"
            return Buffer(text, "public", Size(len(content)), content)
        if self.accept("&"):
            return SymbolAddress(self.expect(_SYMBOL, "a symbol after `&`").strip('"'))
        if self.at("[-0-9]"):
            return Constant(self.signed_number("a number"))
        if self.at(r"\?"):
            self.fail("this argument is not filled in yet. Replace `?` with public, secret or out.")
        word = self.expect(_NAME, "an argument, such as `secret k[32]`, `public n` or `32`")
        if word not in _ROLES:
            if word in self.named:
                return self.named[word]
            self.fail(
                f"{word} is neither public, secret, out nor an earlier argument."
                + suggestion(word, [*_ROLES, *self.named])
            )
        name = self.expect(_NAME, f"a name after `{word}`")
        if self.accept(r"\["):
            return self.declare(name, self.buffer(name, _ROLES[word]))
        if word == "out":
            self.fail(f"an `out` argument needs a size, as in `out {name}[32]`.")
        maximum = self.number("a bound") if self.accept("<=") else WORD
        return self.declare(name, Scalar(name, word == "secret", maximum))

    def buffer(self, name: str, role: Role) -> Buffer:
        size = self.size()
        content, alignment, ranges = None, 1, []
        while clause := self.accept(r"=|align\b|except\b"):
            if clause == "=":
                content = self.content(size)
            elif clause == "align":
                alignment = self.number("an alignment")
                if alignment.bit_count() != 1 or alignment > 1 << 16:
                    self.fail("an alignment is a power of two, up to 65536.")
            elif role == "public":
                self.fail(f"{name} is public already: `except` names the public bytes of a secret buffer.")
            else:
                ranges.append(self.byte_range(size))
                while self.at(r"\["):
                    ranges.append(self.byte_range(size))
        return Buffer(name, role, size, content, alignment, tuple(ranges))

    def size(self, end: str = r"\]") -> Size:
        constant, sign = 0, 1
        terms: dict[str, int] = {}
        while True:
            factor, name = sign, None
            while True:
                if self.at(r"\?"):
                    self.fail("this size is not filled in yet. Replace `?` with the number of bytes.")
                if name is None and self.at(_NAME):
                    name = self.accept(_NAME)
                else:
                    factor *= self.number("a size, such as `32`, `n + 16` or `32 * n`")
                if abs(factor) > MAX_BUFFER:
                    self.fail(f"a size is limited to {MAX_BUFFER} bytes. Use a `public n` for any length.")
                if not self.accept(r"\*"):
                    break
            if name is None:
                constant += factor
            elif sign < 0:
                self.fail("a size cannot shrink as an argument grows.")
            elif factor:
                terms[name] = terms.get(name, 0) + factor
            if self.accept(end) is not None:
                break
            sign = 1 if self.expect("[-+]", "`]`, `+`, `-` or `*`") == "+" else -1
        if constant > MAX_BUFFER or (constant < 0 and not terms):
            self.fail(f"a size lies between 0 and {MAX_BUFFER} bytes.")
        return Size(constant, tuple(terms.items()))

    def byte_range(self, size: Size) -> tuple[int, int]:
        self.expect(r"\[", "a range, as in `except [32:64]`")
        start = self.number()
        self.expect(":", "`:`")
        end = self.number()
        self.expect(r"\]", "`]`")
        if start >= end or (end > size.constant and not size.terms):
            self.fail(f"[{start}:{end}] is empty or reaches past the buffer.")
        return start, end

    def content(self, size: Size) -> bytes:
        if self.expect("hex:|file:", "`hex:` or `file:`") == "hex:":
            content = bytes.fromhex(self.expect(r"(?:[0-9a-fA-F]{2})+\b", "pairs of hexadecimal digits"))
        else:
            path = self.folder / self.expect(r'"[^"]+"|[^\s,)]+', "a path").strip('"')
            try:
                require_not_output(path)
                with path.open("rb") as file:
                    content = file.read(MAX_GIVEN_BYTES + 1)
            except (OSError, ValueError) as error:
                self.fail(f"cannot read {path}: {getattr(error, 'strerror', error)}.")
        if len(content) > MAX_GIVEN_BYTES:
            self.fail(f"given bytes are limited to {MAX_GIVEN_BYTES}.")
        if size != Size(len(content)):
            self.fail(f"{len(content)} bytes are given, so the size must be {len(content)}.")
        return content
