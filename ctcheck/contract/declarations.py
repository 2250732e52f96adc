"""Reads the arguments that bring in a name, such as `secret k[32]` or `public size_t n < 4096`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ctcheck.contract.model import WORD, Argument, Buffer, Fixed, Inline, Role, Scalar, Size, Typed
from ctcheck.contract.scanner import NAME, Scanner
from ctcheck.contract.shapes import NARROWEST, WIDEST
from ctcheck.contract.type_names import BYTE, QUALIFIERS, Type, type_named
from ctcheck.errors import suggestion
from ctcheck.outputs import require_not_output

MAX_BUFFER = 1 << 32
MAX_GIVEN_BYTES = 1 << 24
MAX_FIXED_BYTE = 1 << 16

ROLES: dict[str, Role] = {"public": "public", "secret": "secret", "out": "out"}
_WORD_OF_TYPE = rf"(?!(?i:where) \(*{NAME} ?[\[&=%]){NAME}|\*"
_TYPES = "a type such as `u32`, `u64`, `f64`, `v128` or `size_t`"


def _is_bytes(type: Type | None) -> bool:
    """Whether a value of that type is kept as a buffer is, and not as a number."""
    return type is not None and (type.kind != "integer" or WIDEST.of(type) > 8)


class Declarations(Scanner):
    def __init__(self, text: str, folder: Path) -> None:
        super().__init__(text)
        self.folder = folder
        self.named: dict[str, Argument] = {}
        self.units: dict[str, int] = {}  # the size of an element of each buffer

    def declare(self, name: str, argument: Argument) -> Argument:
        if name in self.named:
            self.fail(f"{name} is declared twice. Write just `{name}` to pass it again, or choose another name.")
        self.named[name] = argument
        return argument

    def type_words(self) -> list[str]:
        words = []
        while word := self.accept(_WORD_OF_TYPE):
            words.append(word)
        return words

    def type_name(self) -> Type:
        start = self.position
        spelling = self.accept(rf"{NAME}(?: (?!(?i:where|except|align)\b){NAME})*") or ""
        words = [word for word in spelling.split() if word not in QUALIFIERS]
        return type_named(words) or self.fail(f"expected {_TYPES}.", start)

    def declaration(self, is_member: bool) -> Argument:
        """An array that `is_member` lies inside its structure, as in C."""
        start, words = self.position, self.type_words()
        if not words:
            self.fail("expected an argument, such as `secret k[32]`, `public n` or `32`.")
        *before, name = words
        role = next((word for word in before if word.lower() in ROLES), None)
        if role is None:
            self._lacks_role(words, start)
        before.remove(role)
        role, spelling = ROLES[role.lower()], [word for word in before if word not in QUALIFIERS]
        if "*" in (*spelling, name) or self.at(r"\("):
            example = f"{'&' * is_member}{role} {name if name != '*' and '*' in spelling else 'p'}"
            self.fail(
                f"a pointer needs the size of what it points to. Write `{example}[32]`, `{example}[n]` or `NULL`.",
                start,
            )
        type = type_named(spelling)
        is_array = self.at(r"\[")
        if spelling and not type and (spelling[0] != "enum" or is_array or is_member):
            self.fail(
                f"the size of `{' '.join(spelling)}` is not known. Write `{role} {name}[BYTES]` for a pointer or an "
                f"array, `{role} {name}: u64` for a number, or the members of a structure in braces.",
                start,
            )
        if is_array:
            return self._array(name, role, type or BYTE, is_member)
        if role == "out":
            self.fail(f"an `out` argument needs a size, as in `out {name}[32]`.")
        return self.declare(name, self._value(name, role, type))

    def _lacks_role(self, words: list[str], start: int) -> NoReturn:
        first, name = words[0], words[-1]
        if name.lower() in ROLES:
            self.fail(f"expected a name after `{name}`, as in `{name.lower()} k[32]`.")
        hint = suggestion(first.lower(), ROLES) or suggestion(first, self.named)
        if len(words) > 1 and not hint:
            name = name if name != "*" and not type_named([name]) else "x"
            form = name + "[32]" * ("*" in words or self.at(r"\["))
            self.fail(f"each argument needs a role. Write `secret {form}` or `public {form}`, or a constant.", start)
        self.fail(
            f"{first} is neither public, secret, out nor an earlier argument."
            + (hint or f" Write a number for a constant, `&{first}` for a symbol, or `public {first}` for any value."),
            start,
        )

    def _value(self, name: str, role: Role, type: Type | None) -> Argument:
        maximum = WORD
        while True:
            if self.accept(":"):
                type = self.type_name()
            elif sign := self.accept("<=?"):
                maximum = min(maximum, self.number("a bound, as in `public n <= 4096`") - (sign == "<"))
            elif self.at("[>!]|==") or (self.at("=") and not _is_bytes(type)):
                self.fail(
                    f"a value can have only an upper bound, as in `{role} {name} <= 4096`. Write a constant alone."
                )
            else:
                break
        if maximum < 0:
            self.fail(f"no value of {name} is below 0: numbers count as unsigned.")
        if type and _is_bytes(type):
            if maximum < WORD:
                self.fail("only an integer of up to 64 bits can have a bound.")
            return Inline(self._with_clauses(Buffer(name, role, Size(WIDEST.of(type))), 1), type)
        fixed = self._fixed_bits(name, 8, 0) if self.keyword("where") else Fixed()
        if type and type.maximum and fixed.mask:  # the bits above the type's are 0
            fixed = Fixed(fixed.mask | WORD ^ type.maximum, fixed.ones & type.maximum)
        elif type and type.maximum:
            maximum = min(maximum, type.maximum)
        if fixed.mask and maximum < WORD and (fixed.ones or role == "secret"):
            self.fail(f"{name} cannot have both this bound and these bits. Fix its upper bits to 0 instead.")
        scalar = Scalar(name, role == "secret", maximum, fixed)
        return Typed(scalar, type) if type else scalar

    def _array(self, name: str, role: Role, element: Type, is_member: bool) -> Argument:
        if element.size in ("word", "long"):
            self.fail(f"the size of these elements differs between platforms. Write `{role} uint64_t {name}[4]`.")
        unit = self.units[name] = NARROWEST.of(element)
        self.expect(r"\[", "`[`")
        if self.accept(r"\] ?(?==)"):
            size = None
        elif self.at(r"\]"):
            self.fail(f"a buffer needs a size. Write `{role} {name}[32]`, or `{role} {name}[n]` with a `public n`.")
        else:
            self.keyword("(?:(?:static|const|restrict) )*(?:static|const|restrict)(?= [0-9A-Za-z_])")
            size = self.size(unit)
            self.expect(r"\]", "`]`, `+`, `-` or `*`")
            if size.constant < 0 and not size.terms:
                self.fail(f"a size lies between 0 and {MAX_BUFFER} bytes.")
        if self.at(r"\["):
            self.fail(f"an array has one size. Multiply them, as in `{role} {name}[4 * 32]`.")
        if size is None:
            self.accept("=")
            content = self._content(None, unit)
            buffer = Buffer(name, role, Size(len(content)), content)
        else:
            buffer = Buffer(name, role, size)
        buffer = self._with_clauses(buffer, unit)
        if not is_member:
            return self.declare(name, buffer)
        if buffer.size.terms or not buffer.size.constant or buffer.size.constant % unit or buffer.alignment > 1:
            self.fail(f"an array in a structure has a fixed size and no `align`. A pointer is `&{role} {name}[...]`.")
        return self.declare(name, Inline(buffer, Type(element.kind, unit)))

    def _with_clauses(self, buffer: Buffer, unit: int) -> Buffer:
        while clause := self.accept("=") or self.keyword("align|except|where"):
            if clause == "=":
                buffer = replace(buffer, content=self._content(buffer.size, unit))
            elif clause == "align":
                buffer = replace(buffer, alignment=self.number("an alignment"))
                if buffer.alignment.bit_count() != 1 or buffer.alignment > 1 << 16:
                    self.fail("an alignment is a power of two, up to 65536.")
            elif clause == "where":
                if buffer.role == "out" or buffer.fixed.mask:
                    self.fail("an input can have one `where`, with its conditions joined by `&&`. An `out` has none.")
                buffer = replace(buffer, fixed=self._fixed_bits(buffer.name, unit, buffer.size.constant))
            elif buffer.role == "public":
                self.fail(f"{buffer.name} is public already: `except` names the public bytes of a secret buffer.")
            else:
                ranges = [*buffer.public_ranges, self._range(buffer.size, unit)]
                while self.at(r"\["):
                    ranges.append(self._range(buffer.size, unit))
                buffer = replace(buffer, public_ranges=tuple(ranges))
        if buffer.content is not None and buffer.fixed.of_bytes(buffer.content) != buffer.content:
            self.fail(f"the bytes that are given for {buffer.name} do not meet its `where`.")
        return buffer

    def size(self, unit: int) -> Size:
        """A sum of products, in elements of `unit` bytes."""
        constant, sign = 0, -1 if self.accept("-") else 1
        terms: dict[str, int] = {}
        while True:
            factor, name = sign * unit, None
            while True:
                if self.at(r"\?"):
                    self.fail("this size is not filled in yet. Replace `?` with the number of bytes.")
                if name is None and self.at(NAME):
                    name = self.accept(NAME)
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
            if not (operator := self.accept("[-+]")):
                break
            sign = 1 if operator == "+" else -1
        if constant > MAX_BUFFER:
            self.fail(f"a size lies between 0 and {MAX_BUFFER} bytes.")
        return Size(constant, tuple(terms.items()))

    def _range(self, size: Size, unit: int) -> tuple[int, int]:
        self.expect(r"\[", "a range, as in `except [32:64]`")
        start = self.number()
        self.expect(":", "`:`")
        end = self.number()
        self.expect(r"\]", "`]`")
        if start >= end or (unit * end > size.constant and not size.terms):
            self.fail(f"[{start}:{end}] is empty or reaches past the buffer.")
        return unit * start, unit * end

    def _fixed_bits(self, name: str, unit: int, size: int) -> Fixed:
        """Of a buffer that has at least `size` bytes, or with a `size` of 0 of a scalar."""
        subject, fixed = f"{name}[0]" if name in self.units or size else name, Fixed()
        form = f"a condition such as `where ({subject} & 7) == 0`"
        while True:
            is_bracketed, shift, mask = self.accept(r"\("), 0, (1 << 8 * unit) - 1
            if self.accept(NAME) != name:
                self.fail(f"expected {form}.")
            if subject != name:
                self.expect(r"\[", form)
                index = self.number("an index")
                self.expect(r"\]", "`]`")
                if unit * (index + 1) > min(size, MAX_FIXED_BYTE):
                    self.fail(f"{name}[{index}] must always be in the buffer, and in its first {MAX_FIXED_BYTE} bytes.")
                shift = 8 * unit * index
            if self.accept("&"):
                mask &= self.number("a mask")
            elif self.accept("%"):
                if (modulus := self.number("a power of two")).bit_count() != 1:
                    self.fail("`%` takes a power of two here.")
                mask &= modulus - 1
            is_open = is_bracketed and not self.accept(r"\)")
            self.expect("==", form)
            ones = self.number()
            if is_open:
                self.expect(r"\)", "`)`")
            if ones & ~mask or (ones << shift ^ fixed.ones) & mask << shift & fixed.mask:
                self.fail("this condition can never hold.")
            fixed = Fixed(fixed.mask | mask << shift, fixed.ones | ones << shift)
            if not (self.accept("&&") or self.keyword("and")):
                return fixed

    def _content(self, size: Size | None, unit: int) -> bytes:
        """A string or a list is followed by zeros, as in C. Without a size, a string has one."""
        is_padded = self.at('["{]')
        if self.at('"'):
            content = self.string() + b"\0" * (size is None)
        elif self.accept("{"):
            content = b"".join(self._listed(unit))
        elif self.expect("(?i:hex:|file:)", "`hex:0900`, `file:PATH`, a string or `{1, 2}`").lower() == "hex:":
            content = bytes.fromhex(self.expect(r"(?:[0-9a-fA-F]{2})+\b", "pairs of hexadecimal digits"))
        else:
            content = self._file()
        if max(len(content), size.constant if size and is_padded else 0) > MAX_GIVEN_BYTES:
            self.fail(f"given bytes are limited to {MAX_GIVEN_BYTES}.")
        if size and is_padded and not size.terms:
            content = content.ljust(size.constant, b"\0")
        if size and size != Size(len(content)):
            self.fail(f"{len(content)} bytes are given, so the size must be {len(content)}.")
        return content

    def _listed(self, unit: int) -> Iterator[bytes]:
        while not self.accept("}"):
            if (value := self.number()) >> 8 * unit:
                self.fail(f"{value} does not fit in {8 * unit} bits.")
            yield value.to_bytes(unit, "little")
            if not self.at("}"):
                self.expect(",", "`,` or `}`")

    def _file(self) -> bytes:
        path = self.folder / self.expect(r'"[^"]+"|[^\s,)]*[^\s,)};]', "a path").strip('"')
        try:
            require_not_output(path)
            with path.open("rb") as file:
                return file.read(MAX_GIVEN_BYTES + 1)
        except (OSError, ValueError) as error:
            self.fail(f"cannot read {path}: {getattr(error, 'strerror', error)}.")
