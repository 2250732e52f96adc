"""Conditions: a small part of Python's expression syntax, parsed into terms and never run as code."""

import ast
import functools
import keyword
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn, TypeAlias

from ctcheck.algebra import terms
from ctcheck.algebra.carets import is_constant, mistaken_caret
from ctcheck.algebra.edwards import coordinate_term
from ctcheck.algebra.equality import equal
from ctcheck.algebra.terms import Term, Value
from ctcheck.algebra.x25519 import x25519_term
from ctcheck.errors import InputError, suggestion
from ctcheck.isa.operations import mask

MAX_LENGTH = 20_000
MAX_NESTING = 100
MAX_BITS = 1 << 14
MAX_STEPS = 50_000
_MULTIPLIED_OUT = 4  # a higher power of a large input stays whole

Reader = Callable[[int, int, bool], Value]  # a range of bytes as a little-endian number, signed or not


@dataclass(frozen=True)
class Bytes:
    """A buffer or a part of one. `read` is `before` or `after`, whichever its bare name means."""

    start: int
    end: int
    read: Reader
    before: Reader
    after: Reader

    def part(self, start: int, end: int, read: Reader | None = None) -> "Bytes":
        return Bytes(self.start + start, self.start + end, read or self.read, self.before, self.after)

    @property
    def size(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Truth:
    value: Value


@dataclass(frozen=True)
class Later:
    """A name whose value is worked out only if it is used."""

    get: Callable[[], "Meaning"]


Meaning: TypeAlias = "Value | Truth | Bytes | Later | Fraction | list[Meaning]"


class ConditionError(Exception):
    """Part of a condition means nothing. The argument says why, and what to write instead."""


def truths_of(texts: Sequence[str], lets: Sequence[str], names: Mapping[str, Meaning]) -> list[Value]:
    """The truth values of conditions, where `names` are the arguments and each of `lets` defines a further name."""
    scope, truths = _scope(lets, names) if texts else {}, []
    for text in texts:
        if not isinstance(result := _Reader(text, scope).read(), Truth):
            _fail(text, "this is a number, not something true or false. Compare it, as in `(z - x * y) % p == 0`.")
        truths.append(result.value)
    return truths


def values_of(texts: Sequence[str], lets: Sequence[str], names: Mapping[str, Meaning]) -> list[Value]:
    scope = _scope(lets, names)
    return [_number(_Reader(f"+({text})", scope).read()) for text in texts]


def value_of(text: str, lets: Sequence[str], names: Mapping[str, Meaning]) -> Value:
    return values_of([text], lets, names)[0]


def refuse_carets(conditions: Sequence[str], lets: Sequence[str]) -> None:
    """`^` between two constants is almost surely meant as a power."""
    constants: set[str] = set()
    for name, body in (*map(_definition, lets), *(("", condition) for condition in conditions)):
        tree = _parse(text := _one_line(body))
        if exponent := mistaken_caret(text, tree, constants):
            problem = "`^` is exclusive or. For a power write `**`, as in `2**255 - 19`."
            _fail(text, problem, text.rfind("^", 0, exponent.col_offset))
        if is_constant(tree, constants):
            constants.add(name)


@functools.lru_cache(maxsize=4096)
def _one_line(text: str) -> str:
    """A comment ends with its line, so it must go before the lines are joined."""
    lines = (line.partition("#")[0] for line in text.lstrip("\ufeff").splitlines())
    return " ".join(" ".join(lines).split())


def _definition(text: str) -> tuple[str, str]:
    name, equals, body = (part.strip() for part in text.partition("="))
    if not (equals and name.isidentifier()) or keyword.iskeyword(name):
        _fail(text, "a definition is written NAME = EXPRESSION, as in `p = 2**255 - 19`.")
    return name, body


def _scope(lets: Sequence[str], names: Mapping[str, Meaning]) -> dict[str, Meaning]:
    scope = dict(names)
    for definition in lets:
        name, body = _definition(definition)
        if name in scope:
            _fail(definition, f"{name} already has a meaning. Choose another name.")
        scope[name] = Later(functools.cache(_Reader(body, dict(scope)).read))
    return scope


def _fail(text: str, problem: str, column: int = 0) -> NoReturn:
    start = max(0, column - 80)
    excerpt = "".join(c if c.isprintable() else "?" for c in " ".join(text.split())[start : column + 80])
    raise InputError(f"bad condition: {problem}\n  {excerpt}\n  {' ' * (column - start)}^")


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        _fail(text, f"a condition is limited to {MAX_LENGTH} characters. Name its parts with `let`.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        cure = " Write `==` to compare." if "=" in text[(error.offset or 1) - 1 :][:1] else ""
        _fail(text, f"{error.msg.rstrip('.')}.{cure}", min(max((error.offset or 1) - 1, 0), len(text)))
    except (ValueError, RecursionError, MemoryError):
        _fail(text, "it does not parse. Write a Python expression, such as `z == x * y % (2**255 - 19)`.")
    return tree


class _Reader:
    def __init__(self, text: str, scope: dict[str, Meaning]) -> None:
        self.text = _one_line(text)
        self.tree = _parse(self.text)
        self.scope = scope
        self.column = self.steps = self.depth = 0

    def read(self) -> Meaning:
        try:
            return self.meaning(self.tree)
        except ConditionError as error:
            _fail(self.text, str(error), self.column)
        except RecursionError:
            _fail(self.text, "its definitions nest too deeply.")

    def meaning(self, node: ast.expr) -> Meaning:
        outer, self.column = self.column, node.col_offset
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ConditionError(f"nesting is limited to {MAX_NESTING} levels. Use `sum` or `limbs` for long sums.")
        result = self._meaning(node)
        self.steps += (
            len(result) if isinstance(result, list) else len(result.args) + 1 if isinstance(result, Term) else 1
        )
        if self.steps > MAX_STEPS:
            raise ConditionError(f"a condition is limited to {MAX_STEPS} operations.")
        if isinstance(result, int | Term):
            _check_size(_size(result))
        self.depth, self.column = self.depth - 1, outer
        return result

    def number(self, node: ast.expr) -> Value:
        return _number(self.meaning(node))

    def _meaning(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Constant(value=bool(value)):
                return Truth(int(value))
            case ast.Constant(value=int(value)):
                return value
            case ast.Constant(value=float(value)) if math.isfinite(value):
                return Fraction(str(value))
            case ast.Name(id=name):
                if name not in self.scope:
                    cure = suggestion(name, self.scope) or f" Define it, as in --let '{name} = 2**255 - 19'."
                    raise ConditionError(f"{name} is neither an argument nor defined.{cure}")
                found = self.scope[name]
                return found.get() if isinstance(found, Later) else found
            case ast.UnaryOp(op=ast.Not()):
                return Truth(terms.negation(_truth(self.meaning(node.operand))))
            case ast.UnaryOp(op=op):
                sign, offset = {ast.USub: (-1, 0), ast.UAdd: (1, 0), ast.Invert: (-1, -1)}[type(op)]
                return terms.linear([(sign, self.number(node.operand))], offset)
            case ast.BinOp(op=ast.Div()):
                raise ConditionError("`/` is not exact. Write `//`, or `pow(a, -1, p)` for an inverse.")
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.number(node.left), self.number(node.right))
            case ast.BoolOp(op=op):
                return _connect("and" if isinstance(op, ast.And) else "or", map(self.meaning, node.values))
            case ast.Compare(left=ast.BinOp(op=ast.BitAnd()) as masked, ops=[ast.Eq()], comparators=[whole]) | (
                ast.Compare(left=whole, ops=[ast.Eq()], comparators=[ast.BinOp(op=ast.BitAnd()) as masked])
            ) if ast.dump(masked.left) == ast.dump(whole):  # `r & mask == r` says that the other bits are zero
                others = terms.subtract(-1, self.number(masked.right))
                return Truth(terms.zero(_bitwise("and", self.number(whole), others)))
            case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.number(side) for side in (node.left, *node.comparators)]
                pairs = zip(ops, sides, sides[1:], strict=False)
                return _connect("and", (Truth(_COMPARISONS[type(op)](a, b)) for op, a, b in pairs))
            case ast.IfExp():
                condition, a, b = _truth(self.meaning(node.test)), self.meaning(node.body), self.meaning(node.orelse)
                chosen = terms.select(condition, _number(a), _number(b))
                return Truth(chosen) if isinstance(a, Truth) and isinstance(b, Truth) else chosen
            case ast.Tuple(elts=elements) | ast.List(elts=elements):
                return [self.meaning(element) for element in elements]
            case ast.GeneratorExp(generators=[loop]) | ast.ListComp(generators=[loop]):
                return list(self._comprehension(node.elt, loop))
            case ast.Subscript():
                return self._subscript(self.meaning(node.value), node.slice)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return _call(name, [self.meaning(argument) for argument in node.args])
        raise ConditionError("this is not part of the language of conditions: integers, arithmetic and comparisons.")

    def _comprehension(self, element: ast.expr, loop: ast.comprehension) -> Iterator[Meaning]:
        if not isinstance(loop.target, ast.Name) or loop.ifs or loop.is_async:
            raise ConditionError("a loop is written `for NAME in LIST`, with one name and no `if`.")
        outer = self.scope
        for item in _items(self.meaning(loop.iter)):
            self.scope = {**outer, loop.target.id: item}
            yield self.meaning(element)
        self.scope = outer

    def _subscript(self, whole: Meaning, index: ast.expr) -> Meaning:
        size = whole.size if isinstance(whole, Bytes) else len(_items(whole))

        def position(node: ast.expr | None, default: int) -> int:
            value = default if node is None else _constant(self.meaning(node), "an index")
            return value + size if value < 0 else value

        if isinstance(index, ast.Slice) and index.step is None:
            start, end = position(index.lower, 0), position(index.upper, size)
        else:
            start = position(index, 0)
            end = start + 1
        if not 0 <= start < end <= size:
            raise ConditionError(f"this is empty, or reaches past the {size} that there are.")
        if isinstance(whole, Bytes):
            return whole.part(start, end)
        return _items(whole)[start:end] if isinstance(index, ast.Slice) else _items(whole)[start]


def _size(value: Value) -> int:
    return max(bound.bit_length() for bound in terms.interval(value))


def _check_size(size: int) -> None:
    if size > MAX_BITS:
        raise ConditionError(f"numbers are limited to {MAX_BITS} bits.")


def _number(meaning: Meaning) -> Value:
    if isinstance(meaning, Bytes):
        _check_size(8 * meaning.size)
        return meaning.read(meaning.start, meaning.end, False)
    if isinstance(meaning, Truth):
        return meaning.value
    if isinstance(meaning, int | Term):
        return meaning
    raise ConditionError("expected an integer here." + (" Index the list." if isinstance(meaning, list) else ""))


def _truth(meaning: Meaning) -> Value:
    return meaning.value if isinstance(meaning, Truth) else terms.negation(terms.zero(_number(meaning)))


def _constant(meaning: Meaning, what: str, least: int | None = None) -> int:
    value = _number(meaning)
    if not isinstance(value, int) or (least is not None and value < least):
        raise ConditionError(f"{what} must be a constant{'' if least is None else f' of at least {least}'}.")
    return value


def _items(meaning: Meaning) -> list[Meaning]:
    if not isinstance(meaning, list):
        raise ConditionError("expected a list here, such as `words(x)` or `range(5)`.")
    return meaning


def _buffer(meaning: Meaning) -> Bytes:
    if not isinstance(meaning, Bytes):
        raise ConditionError("expected a buffer here, such as `x` or `x[0:32]`.")
    return meaning


def _connect(kind: str, parts: Iterable[Meaning]) -> Truth:
    total: Value = int(kind == "and")
    for part in parts:
        if not isinstance(part, Truth):
            raise ConditionError(f"`{kind}` joins comparisons, not numbers. Write `x != 0` for a number.")
        total = terms.bitwise(kind, total, part.value)
    return Truth(total)


def _all(items: Meaning) -> Truth:
    if not _items(items):
        raise ConditionError("the list is empty, so this says nothing.")
    return _connect("and", _items(items))


def _power(base: Value, exponent: Value) -> Value:
    count = _constant(exponent, "an exponent", 0)
    _check_size(count * max(_size(base) - 1, 1))
    if isinstance(base, int) or count == 0:
        return int(terms.interval(base)[0] ** count)
    root = _power(base, count // 2)
    return terms.product(terms.product(root, root), base if count % 2 else 1)


def _bitwise(kind: str, a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return int(terms.BITWISE[kind](a, b))
    a, b = terms.as_fields(a), terms.as_fields(b)
    width = max(_size(a), _size(b)) + 1
    if kind == "and" and isinstance(b, int) and terms.interval(a)[0] >= 0:
        b &= mask(_size(a))
    if min(terms.interval(a)[0], terms.interval(b)[0]) >= 0:
        return terms.bitwise(kind, a, b)
    wrapped = terms.bitwise(kind, terms.bits(a, 0, width), terms.bits(b, 0, width))
    return terms.linear([(1, wrapped), (-(1 << width), terms.bits(wrapped, width - 1, 1))])


_OPERATORS: dict[type, Callable[[Value, Value], Value]] = {
    ast.Add: terms.add,
    ast.Sub: terms.subtract,
    ast.Mult: terms.product,
    ast.FloorDiv: lambda a, b: terms.quotient(a, _constant(b, "a divisor", 1)),
    ast.Mod: lambda a, b: terms.remainder(a, _constant(b, "a modulus", 1)),
    ast.Pow: _power,
    ast.LShift: lambda a, b: terms.product(a, _power(2, b)),
    ast.RShift: lambda a, b: terms.quotient(a, _constant(_power(2, b), "a shift")),
    ast.BitAnd: functools.partial(_bitwise, "and"),
    ast.BitOr: functools.partial(_bitwise, "or"),
    ast.BitXor: functools.partial(_bitwise, "xor"),
}
_COMPARISONS: dict[type, Callable[[Value, Value], Value]] = {
    ast.Eq: equal,
    ast.NotEq: lambda a, b: terms.negation(equal(a, b)),
    ast.LtE: terms.at_most,
    ast.GtE: lambda a, b: terms.at_most(b, a),
    ast.Lt: lambda a, b: terms.at_most(terms.add(a, 1), b),
    ast.Gt: lambda a, b: terms.at_most(terms.add(b, 1), a),
}


def _words(whole: Meaning, width: Meaning = 64, *, signed: bool = False) -> list[Meaning]:
    buffer, bits = _buffer(whole), _constant(width, "a word's width", 8)
    if bits not in (8, 16, 32, 64) or buffer.size % (bits // 8):
        raise ConditionError(f"{buffer.size} bytes do not divide into words of {bits} bits. Use 8, 16, 32 or 64.")
    _check_size(buffer.size)
    return [buffer.read(at, at + bits // 8, signed) for at in range(buffer.start, buffer.end, bits // 8)]


def _limbs(whole: Meaning, radix: Meaning) -> Value:
    """Limb `i` has the weight `2**ceil(i * radix)`."""
    limbs = _words(whole) if isinstance(whole, Bytes) else _items(whole)
    step = radix if isinstance(radix, Fraction) and radix > 0 else _constant(radix, "a radix", 1)
    _check_size(math.ceil(len(limbs) * step))
    return terms.linear((1 << math.ceil(i * step), _number(limb)) for i, limb in enumerate(limbs))


def _range(*bounds: Meaning) -> list[Meaning]:
    values = [_constant(bound, "a range") for bound in bounds]
    if values[2:] == [0] or max(map(abs, values)) > MAX_STEPS:
        raise ConditionError(f"a range stays within {MAX_STEPS}, and its step is not 0.")
    return list(range(*values))


def _pow(base: Meaning, exponent: Meaning, modulus: "Meaning | None" = None) -> Value:
    if modulus is None:
        return _power(_number(base), _number(exponent))
    value, count, divisor = _number(base), _constant(exponent, "an exponent"), _constant(modulus, "a modulus", 1)
    if not isinstance(value, int):
        if count < 0:
            raise ConditionError("an input may have no inverse. Modulo a prime, write `pow(x, p - 2, p)`.")
        if count <= _MULTIPLIED_OUT or (_size(value) <= 64 and count * _size(value) <= MAX_BITS):
            return terms.remainder(_power(value, count), divisor)
    elif count < 0 and math.gcd(value, divisor) != 1:
        raise ConditionError("this number has no inverse for that modulus.")
    _check_size(count.bit_length() * divisor.bit_length() // 64)
    return terms.power(value, count, divisor)


def _x25519(*arguments: Meaning) -> Value:
    if any(isinstance(argument, Bytes) and argument.size != 32 for argument in arguments):
        raise ConditionError("x25519 takes 32 bytes each of scalar and u-coordinate. Slice them, as in `k[0:32]`.")
    values = [_number(argument) for argument in arguments]
    if not all(terms.fits(value, 0, mask(256)) for value in values):
        raise ConditionError("x25519 takes numbers from 0 to 2**256 - 1.")
    return x25519_term(*values)


def _coordinate(index: int, scalar: Meaning) -> Value:
    if not terms.fits(k := _number(scalar), 0, mask(256)):
        raise ConditionError("a multiple of the base point takes a number from 0 to 2**256 - 1.")
    return coordinate_term(k, index)


def _extreme(larger: bool, *arguments: Meaning) -> Value:
    values = [_number(item) for item in (_items(arguments[0]) if len(arguments) == 1 else arguments)]
    if not values:
        raise ConditionError("the list is empty.")
    return functools.reduce(lambda a, b: terms.select(terms.at_most(a, b), *((b, a) if larger else (a, b))), values)


def _when(moment: Callable[[Bytes], Reader], whole: Meaning) -> Bytes:
    return _buffer(whole).part(0, _buffer(whole).size, moment(_buffer(whole)))


# Each has its fewest and its most arguments.
_FUNCTIONS: dict[str, tuple[int, int, Callable[..., Meaning]]] = {
    "old": (1, 1, functools.partial(_when, operator.attrgetter("before"))),
    "new": (1, 1, functools.partial(_when, operator.attrgetter("after"))),
    "words": (1, 2, _words),
    "signed_words": (1, 2, functools.partial(_words, signed=True)),
    "limbs": (2, 2, _limbs),
    "range": (1, 3, _range),
    "sum": (1, 1, lambda items: terms.add(*map(_number, _items(items)))),
    "all": (1, 1, _all),
    "any": (1, 1, lambda items: _connect("or", _items(items))),
    "pow": (2, 3, _pow),
    "x25519": (2, 2, _x25519),
    "ed25519_x": (1, 1, functools.partial(_coordinate, 0)),
    "ed25519_y": (1, 1, functools.partial(_coordinate, 1)),
    "abs": (1, 1, lambda value: _extreme(True, value, terms.subtract(0, _number(value)))),
    "min": (1, 64, functools.partial(_extreme, False)),
    "max": (1, 64, functools.partial(_extreme, True)),
}


def _call(name: str, arguments: list[Meaning]) -> Meaning:
    if name not in _FUNCTIONS:
        raise ConditionError(f"there is no function {name}. There are: {', '.join(_FUNCTIONS)}.")
    fewest, most, function = _FUNCTIONS[name]
    if not fewest <= len(arguments) <= most:
        raise ConditionError(f"{name} takes {fewest}{'' if fewest == most else f' to {most}'} arguments.")
    return function(*arguments)
