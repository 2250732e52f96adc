"""The parameters of functions, read from C headers.

The compiler works out the types. Its DWARF drops a prototype's names and array bounds, so those come from the text.
"""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ctcheck import toolchain
from ctcheck.binary.describe import Unit, inputs
from ctcheck.binary.image import Image
from ctcheck.cleanup import scratch_folder
from ctcheck.contract.type_names import QUALIFIERS
from ctcheck.errors import InputError
from ctcheck.project.signatures import Parameter, Signature, signatures

_PREFIX = "ctcheck_pointer_to_"
_TYPE_WORDS = {"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool", "__int128"}
_QUALIFIERS = {*QUALIFIERS, "struct", "union", "enum"}
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.RShift: operator.rshift,
    ast.LShift: lambda value, count: value << min(count, 64),
}


def declared_in(
    headers: Sequence[Path], names: Collection[str], flags: Sequence[str], binary: Unit
) -> dict[str, Signature]:
    """Those of `names` that the headers declare. `flags` are for the C compiler, such as `-Iinclude`."""
    for header in headers:
        if not header.is_file():
            raise InputError(f"{header}: no such file. Give the C headers that declare the library's functions.")
    folders = dict.fromkeys(folder for header in headers for folder in header.absolute().parents[:2])
    command: list[str | Path] = [
        toolchain.find("cc", "gcc"),
        *flags,
        *(f"-idirafter{folder}" for folder in folders),
        *(
            word
            for header in ("stddef.h", "stdint.h", *map(Path.absolute, headers))
            for word in ("-include", str(header))
        ),
        *("-w", "-x", "c", "-"),
    ]
    try:
        lists = dict(_prototypes(toolchain.run(*command, "-E", "-P", stdin=""), names))
        source = "".join(f"#undef {name}\n__typeof__({name}) *{_PREFIX}{name};\n" for name in lists)
        with scratch_folder() as folder:
            toolchain.run(*command, "-g", "-c", "-o", Path(folder, "types.o"), stdin=source)
            [compiled] = inputs(Image((Path(folder, "types.o"),))).objects
    except InputError as error:
        raise InputError(f"{error}\nThe headers must compile as C. Give what they need with -I and -D.") from None
    typed = signatures(compiled, lists, _PREFIX, binary)
    return {name: _described(name, typed[name], lists[name]) for name in lists if name in typed}


def _prototypes(code: str, names: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Each function that is declared outside all braces, with the text of each of its parameters."""
    braces = depth = 0
    name, previous = None, ""
    parameters: list[str] = []
    for match in re.finditer(r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|\w+|\s+|.", re.sub(r"(?m)^#.*", "", code)):
        token = match[0]
        braces += (token == "{") - (token == "}")
        depth += (token == "(") - (token == ")")
        if name and not depth:
            yield name, [" ".join(parameter.split()) for parameter in parameters]
            name = None
        elif name and token == "," and depth == 1:
            parameters.append("")
        elif name:
            parameters[-1] += token
        elif token == "(" and depth == 1 and not braces and previous in names:
            name, parameters = previous, [""]
        previous = previous if token.isspace() else token


def _described(function: str, typed: Signature, texts: list[str]) -> Signature:
    names = [_parameter_name(text) for text in texts]
    parameters = tuple(_refined(*each, names) for each in zip(typed.parameters, names, texts, strict=False))
    return replace(typed, parameters=parameters, text=f"{function}({', '.join(texts)})")


def _parameter_name(text: str) -> str:
    if pointer := re.search(r"\(\s*\*\s*(\w*)\s*\)", text):
        return pointer[1]
    words = [word for word in re.findall(r"\w+", re.split(r"\[|__attribute__", text)[0]) if word not in _QUALIFIERS]
    return words[-1] if len(words) > 1 and words[-1] not in _TYPE_WORDS else ""


def _refined(parameter: Parameter, name: str, text: str, names: list[str]) -> Parameter:
    parameter = replace(parameter, name=name)
    bound = re.search(r"\[([^\]]*)\]", text)
    if not bound or "(" in text[: bound.start()] or not parameter.element_size:
        return parameter
    count = " ".join(word for word in bound[1].split() if word not in _QUALIFIERS)
    if count and count in names:
        return replace(parameter, size=count if parameter.element_size == 1 else f"{parameter.element_size} * {count}")
    try:
        number = _evaluate(ast.parse(re.sub(r"(?<=[0-9a-fA-F])[uUlL]+\b", "", count), mode="eval").body)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError):
        return replace(parameter, size="?")
    return replace(parameter, size=str(number * parameter.element_size))


def _evaluate(node: ast.expr) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    raise ValueError("not a constant")
