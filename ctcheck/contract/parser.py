"""Reads a contract: its calls, and the arguments that are built from others."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ctcheck.contract.declarations import ROLES, Declarations
from ctcheck.contract.model import (
    MAX_ARGUMENTS,
    WORD,
    Argument,
    Buffer,
    ByValue,
    Call,
    Constant,
    Contract,
    Inline,
    Interior,
    Loaded,
    Returned,
    Scalar,
    Size,
    Stored,
    Structure,
    SymbolAddress,
    Typed,
    parts_of,
)
from ctcheck.contract.scanner import FRACTION, NAME, STRING
from ctcheck.contract.shapes import NARROWEST, WIDEST, is_pointer, shape_of
from ctcheck.contract.type_names import CHAR, DOUBLE, FLOAT, INTEGER, POINTER, Type
from ctcheck.errors import InputError, suggestion

MAX_TEXT = 1 << 20
MAX_STRUCTURE = 1 << 14  # bytes
MAX_PARTS = 512  # of one argument
MAX_DEPTH = 32

_EXAMPLE = "as in `f(out r[32], secret k[32])`"
_UNFILLED = "this argument is not filled in yet. Replace `?` with public, secret or out."
_GO_METHOD = r'[^\s(),;="]+\.\(\*\w+\)\.\w+(?= ?\()'
_FUNCTION = rf'"[^"]+"|{_GO_METHOD}|[^\s(),;="]+'
_SYMBOL = r'"[^"]+"|(?:\{\{\w+\}\}|\+(?!\d| \w)|[^\s(),;="{}+])+'
_ATTRIBUTE = r"__attribute__ ?\(\((?:[^()]|\([^()]*\))*\)\)|__declspec ?\(\w+\)"
_ROLE = f"(?i:{'|'.join(ROLES)})"
_ALONE = r"(?= ?(?:[-+,;:)}]|$))"  # after a name that is a whole operand
_WORDS: dict[str, Argument] = {
    **dict.fromkeys(("null", "nullptr", "nil"), Typed(Constant(0), POINTER)),
    "false": Constant(0),
    "true": Constant(1),
}


def parse(text: str, folder: Path = Path()) -> Contract:
    """Read a contract. `file:` paths are relative to `folder`."""
    if len(text) > MAX_TEXT:
        raise InputError(f"a contract is limited to {MAX_TEXT} characters. Give long bytes with `= file:PATH`.")
    return _Parser(text, folder).contract()


class _Parser(Declarations):
    def __init__(self, text: str, folder: Path) -> None:
        super().__init__(text, folder)
        self._fills: list[Stored] = []
        self._homes = self._depth = 0
        self._arrays: set[str] = set()  # those that lie inside structures
        self._literals = Counter[str]()

    def contract(self) -> Contract:
        calls = [self.call()]
        while not self.accept("[;, ]*$") and self.position < len(self.text):
            self.expect(";[; ]*", "the end, `->`, or `;` and another call")
            calls.append(self.call())
        contract = Contract(self.text, tuple(calls))
        lengths = {scalar.name: scalar for scalar in contract.scalars if not scalar.secret}
        for part in (each for each in contract.parts if isinstance(each, Buffer | Interior)):
            what, size = (f"the size of {part.name}", part.size) if isinstance(part, Buffer) else ("a sum", part.offset)
            for name, _ in size.terms:
                if name not in lengths:
                    hint = suggestion(name, lengths) or " Write a number in place of a macro." * name.isupper()
                    self.fail(f"{what} follows {name}, which must be an argument `public {name}`.{hint}")
                if lengths[name].fixed.ones:
                    self.fail(f"{name} is a length, so its bits can be fixed only to 0.")
        return contract

    def call(self) -> Call:
        binds = self._targets()
        function, decorations = self._function()
        arguments, named_count = self._arguments()
        while attribute := self.accept(_ATTRIBUTE) or self.keyword("const|noexcept"):
            decorations += f" {attribute}"
        result = returns = None
        if self.accept("->"):
            if self.at(r"(?i:out)\b"):
                declared = self.declaration(is_member=False)
                result = declared if isinstance(declared, Buffer) else None
            elif word := self.keyword("|".join(_WORDS)):
                returns = int(word == "true")
            else:
                returns = (-1 if self.accept("-") else 1) * self.number("a return value or `out NAME[SIZE]`") & WORD
        for name in binds:
            if name != "_" or len(binds) == 1:
                self.declare(name, Returned(name))
        convention = next(iter(re.findall(r"ms_abi|sysv_abi", decorations)), "")
        fills, self._fills = tuple(self._fills), []
        return Call(function, arguments, result, returns, binds, fills, named_count, convention)

    def _targets(self) -> tuple[str, ...]:
        """The names before `=`, without the types that C gives them."""
        targets = self.accept(r"[\w *,]+:?=")
        names = tuple(re.split("[ *]", each.strip())[-1] for each in targets.rstrip(":=").split(",")) if targets else ()
        if not all(re.fullmatch(NAME, name) for name in names):
            self.fail("expected a name for each result, as in `ctx = create(1)`.")
        return names

    def _function(self) -> tuple[str, str]:
        """Its name, and what a prototype has before that."""
        decorations, start = [], self.position
        while True:
            if attribute := self.accept(_ATTRIBUTE):
                decorations.append(attribute)
                continue
            if not decorations:
                word = self.expect(_FUNCTION, f"a function name, {_EXAMPLE}")
            else:
                word = self.accept(_FUNCTION) or self.fail(f"expected `(` and the arguments, {_EXAMPLE}.", start)
            start = start if decorations else self.position
            if word.startswith(("'", "`")) or (re.fullmatch(r'".*\)[,;]?"', word) and not self.at(r"\(")):
                self.fail(f"a contract has no quotes of its own around it. Write it {_EXAMPLE}.", 0)
            if self.accept(r"\("):
                return re.sub(r"^\w*\*+(?=\w)", "", word).strip('"'), " ".join(decorations)
            decorations.append(word)

    def _arguments(self) -> tuple[tuple[Argument, ...], int | None]:
        arguments, named_count = list[Argument](), None
        if "void" not in self.named:
            self.keyword(r"void(?= ?\))")
        while not self.accept(r"\)"):
            if len(arguments) == MAX_ARGUMENTS:
                self.fail(f"a call is limited to {MAX_ARGUMENTS} arguments.")
            if named_count is None and self.accept(r"\.\.\."):
                named_count = len(arguments)
            else:
                argument = self.argument()
                is_float = isinstance(argument, Inline) and argument.element.kind == "float"
                if isinstance(argument, Structure | Inline) and not is_float:
                    argument = ByValue(argument, self._home(argument))
                arguments.append(argument)
            if not self.at(r"\)"):
                self.expect(",", "`,` or `)`")
        return tuple(arguments), named_count

    def argument(self, is_member: bool = False) -> Argument:
        argument = self._nested(lambda: self._operand(is_member))
        if self.accept(r"\+|(?=-)") is not None:
            argument = self._sum(argument, self.size(self._unit(argument)))
        if self.accept(":"):
            argument = self._typed(argument, self.type_name())
        if any(itertools.islice(parts_of(argument), MAX_PARTS, None)):
            self.fail(f"an argument is limited to {MAX_PARTS} parts. Give a run of members as one array.")
        return argument

    def _nested(self, read: Callable[[], Argument]) -> Argument:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self.fail(f"arguments are nested at most {MAX_DEPTH} deep.")
        argument = read()
        self._depth -= 1
        return argument

    def _operand(self, is_member: bool) -> Argument:
        start = self.position
        if name := self.accept(NAME + _ALONE):
            if name in self._arrays:
                self.fail(f"{name} lies inside a structure. Name that, as in `s = &{{...}}`, and write `s + 8`.", start)
            if known := self.named.get(name) or _WORDS.get(name.lower()) or self._declared_later(name):
                return known
            self.position = start
        if self.accept(r"\*"):
            return Loaded(self._word(self._nested(lambda: self._operand(False))))
        if self.accept("&"):
            return self._address()
        if self.accept(r"\{"):
            return self._structure()
        if self.accept(r"\("):
            return self._bracketed(is_member)
        if self.at('"'):
            return self._literal()
        if self.at("[-0-9]"):
            return self._constant()
        if kind := self.keyword(r"(?:slice|string)(?=\()"):
            return self._slice(has_capacity=kind == "slice")
        if label := self.accept(rf"{NAME}(?= ?= ?[&{{])"):
            self.accept("=")
            return self.declare(label, self._stored(self._labelled(), label) if self.accept("&") else self._labelled())
        if self.at(r"sizeof\b"):
            self.fail("write a number in place of `sizeof`, as in `f(secret k[32], 32)`.")
        if self.at(r"\?"):
            self.fail(_UNFILLED)
        if self.at("'"):
            self.fail('write a string in double quotes, as in `"SHA256"`, and a character as its number.')
        if self.at(r"\.\w"):
            self.fail("list all the members in the order of their declaration, as in `{&secret k[32], 32}`.")
        declared = self.declaration(is_member)
        if isinstance(declared, Inline) and declared.buffer.name in self.units:
            self._arrays.add(declared.buffer.name)
        return declared

    def _literal(self) -> Buffer:
        """Each string is a buffer of its own, so one that is written again gets another name."""
        start, content = self.position, self.string() + b"\0"
        self._literals[name := self.text[start : self.position].strip()] += 1
        suffix = f"#{self._literals[name]}" * (self._literals[name] > 1)
        return Buffer(name + suffix, "public", Size(len(content)), content)

    def _declared_later(self, name: str) -> Argument | None:
        """A number, which is read ahead. It is declared when its turn comes."""
        declaration = re.compile(rf"{STRING}|(?<=[,({{&]) ?((?:\w+ )*{name})\b(?! ?[\[(])")
        for match in declaration.finditer(self.text, self.position):
            if match[1] and re.search(rf"\b{_ROLE} ", match[1]):
                resume, self.position = self.position, match.start(1)
                self.declaration(is_member=False)
                self.position = resume
                return self.named.pop(name, None)
        return None

    def _constant(self) -> Argument:
        if text := self.accept(FRACTION):
            type = FLOAT if text[-1] in "fF" else DOUBLE
            return Typed(Constant(self.float_bits(float(text.rstrip("fF")), WIDEST.of(type))), type)
        sign = -1 if self.accept("-") else 1
        value, suffix = self.suffixed_number("a number")
        if self.at(r"<|\*"):
            self.fail("write a bound as in `public n <= 4096`, and a constant as one number.")
        constant = Constant(sign * value & WORD)
        return Typed(constant, Type("integer", 8 if "ll" in suffix else "long")) if "l" in suffix else constant

    def _bracketed(self, is_member: bool) -> Argument:
        """A cast, or an argument in brackets."""
        first = re.compile(NAME).match(self.text, self.position)
        if self.at(r"[\w *]+\) ?[-\w*&]") and first and first[0] not in self.named:
            is_to_pointer = self.accept(r"[\w ]+\*[ *]*")
            type = None if is_to_pointer else self.type_name()
            self.expect(r"\)", "`)`")
            value = self._nested(lambda: self._operand(is_member))
            if type is None and self.at("[-+]"):
                self.fail("leave out this cast, and give the offset in the units of the buffer.")
            return value if type is None and is_pointer(value) else self._typed(value, type or POINTER)
        argument = self.argument(is_member)
        self.expect(r"\)", "`)`")
        return argument

    def _address(self) -> Argument:
        if self.accept(r"\{"):
            return self._stored(self._structure())
        if self.at(r"\? "):
            self.fail(_UNFILLED)
        if self.at(rf"(?:\w+ )*{_ROLE} [\w*]"):
            declared = self.declaration(is_member=False)
            return declared if isinstance(declared, Buffer) else self._stored(Structure((declared,)))
        start = self.position
        if (name := self.accept(rf"{NAME}(?= ?\[)")) and isinstance(base := self.named.get(name), Buffer):
            self.accept(r"\[")
            interior = self._sum(base, self.size(self._unit(base)))
            self.expect(r"\]", "`]`")
            return interior
        self.position = start
        return SymbolAddress(self.expect(_SYMBOL, "a symbol after `&`").strip('"'))

    def _labelled(self) -> Structure:
        self.expect(r"\{", "a structure, as in `s = &{public n}`")
        return self._structure()

    def _structure(self) -> Structure:
        members = []
        while not self.accept(r"\}"):
            members.append(self.argument(is_member=True))
            if not self.at(r"\}"):
                self.expect("[,;]", "`,` or `}`")
        if not members:
            self.fail("a structure needs its members, as in `{&secret k[32], 32}`.")
        return Structure(tuple(members))

    def _stored(self, structure: Structure, name: str = "") -> Stored:
        self._fills.append(Stored(structure, self._home(structure, name)))
        return self._fills[-1]

    def _home(self, value: Structure | Inline, name: str = "") -> Buffer:
        size, self._homes = shape_of(value, WIDEST).size, self._homes + 1
        if size > MAX_STRUCTURE:
            self.fail(f"a structure is limited to {MAX_STRUCTURE} bytes. Give a larger one as a buffer.")
        alignment = min(shape_of(value, NARROWEST).alignment, 8)
        return Buffer(name or f"structure#{self._homes}", "out", Size(size), alignment=alignment)

    def _slice(self, has_capacity: bool) -> Structure:
        """Go's slice or string. Its length and its capacity are those of the buffer, unless they are given."""
        self.accept(r"\(")
        members = [self.argument()]
        while len(members) < 2 + has_capacity and self.accept(","):
            members.append(self.argument())
        self.expect(r"\)", "`)`")
        if len(members) == 1:
            members.append(self._length_of(members[0]))
        return Structure(tuple(map(self._word, [*members, members[-1]][: 2 + has_capacity])))

    def _length_of(self, buffer: Argument) -> Argument:
        if buffer == _WORDS["nil"]:
            return Typed(Constant(0), INTEGER)
        if not isinstance(buffer, Buffer):
            self.fail("give the length too, as in `slice(k + 16, 32)`.")
        unit = self._unit(buffer)
        constant = buffer.size.constant // unit - bool(re.match(STRING, buffer.name))  # without a string's zero
        if not buffer.size.terms:
            return Typed(Constant(constant), INTEGER)
        (name, factor), *others = ((name, factor // unit) for name, factor in buffer.size.terms)
        first = self._word(self.named.get(name) or self.declare(name, Scalar(name, secret=False)))
        rest = Size(constant, tuple(term for term in ((name, factor - 1), *others) if term[1]))
        return first if rest == Size(0) else Interior(first, rest)

    def _unit(self, argument: Argument) -> int:
        if isinstance(argument, Interior):
            return self._unit(argument.base)
        return self.units.get(argument.name, 1) if isinstance(argument, Buffer) else 1

    def _word(self, argument: Argument) -> Argument:
        if isinstance(argument, Structure | Inline) or (isinstance(argument, Typed) and argument.type.kind == "float"):
            self.fail("only a pointer or an integer can stand here.")
        return argument

    def _sum(self, base: Argument, offset: Size) -> Argument:
        if isinstance(self._word(base), Typed) and isinstance(base, Typed):
            if base.type.size in (1, 2):
                self.fail("a sum needs a type of at least 32 bits.")
            return Typed(Interior(base.value, offset), base.type)
        is_fixed = isinstance(base, Buffer) and not offset.terms and not base.size.terms
        if is_fixed and isinstance(base, Buffer) and not 0 <= offset.constant <= base.size.constant:
            self.fail(f"this points outside {base.name}, which has {base.size.constant} bytes.")
        return Interior(base, offset)

    def _typed(self, argument: Argument, type: Type) -> Argument:
        if is_pointer(argument):
            self.fail("a pointer has the size of a word. Leave out its type, or put that of its elements first.")
        if isinstance(argument, Typed) and argument.type.kind != "float":
            argument = argument.value
        if isinstance(argument, Constant) and type.kind == "float":
            value = argument.value - (argument.value >> 63 << 64)
            return Typed(Constant(self.float_bits(value, WIDEST.of(type))), type)
        if isinstance(argument, Typed | Inline) and type == (
            argument.type if isinstance(argument, Typed) else argument.element
        ):
            return argument
        size = WIDEST.of(type)
        if isinstance(argument, Typed | Inline | Structure) or type.kind in ("float", "vector") or size > 8:
            self.fail("this cannot be given that type. Declare it with one, as in `secret x: f64`, or write `1.5f`.")
        if isinstance(argument, Constant) and 1 << 8 * size <= argument.value <= WORD - (1 << 8 * size - 1):
            self.fail(f"{argument.value} does not fit in {8 * size} bits.")
        is_plain = isinstance(argument, Scalar) or (isinstance(argument, Constant) and argument.value < 0x80)
        if type is CHAR and not is_plain:
            self.fail("`char` is signed on some platforms only. Write `i8` or `u8`.")
        return Typed(argument, type)
