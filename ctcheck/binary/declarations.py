"""How a function was declared, as far as that decides where its arguments lie."""

from collections.abc import Callable
from typing import NamedTuple

from ctcheck.contract.shapes import Shape


class Parameter(NamedTuple):
    """A shape is None if it is not known. `register` is DWARF's number for where GCC says that it lies on entry.

    `is_above_frame` says that GCC keeps it in the caller's part of the stack.
    """

    name: str
    shape: Shape | None
    pointee: Callable[[], Shape | None]
    register: int | None = None
    is_above_frame: bool = False
    is_signed: bool = False


class Prototype(NamedTuple):
    """`convention` is DWARF's number for it, and `result` has a shape only if it is a structure."""

    parameters: tuple[Parameter, ...]
    is_variadic: bool
    result: Shape | None
    convention: int
    is_void: bool
    has_unknown_result: bool  # a class or a structure that has no shape
