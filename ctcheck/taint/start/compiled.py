"""Blocks as Python functions, for set-up code that runs often and holds little but numbers and addresses.

An operation on plain numbers is done on the spot. Every other step is left to the functions that the block is given, so
this adds no rule to the engine. Flags that the block does not use itself are only computed if something asks for them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctcheck.code.expressions import expression
from ctcheck.isa.ir import EXCLUSIVE, Architecture, Op, Operand
from ctcheck.isa.operations import OPERATIONS, evaluate
from ctcheck.taint.blocks import LOAD, NAME, NAMING_LOAD, PURE, SAVE, STORE, UNARY, Block, Step, operands
from ctcheck.taint.domains.linear import Linear, Number

_NO_TABLE = -1  # of results that it shares with another operation
Renamed = tuple[Step, str, list[Operand]]  # with its result and its operands, under new names that are set only once


class Late(NamedTuple):
    """The steps that a block leaves out. It returns their `inputs`, and `flags` names the last value of each."""

    steps: list[Renamed]
    inputs: list[str]
    flags: dict[str, str]


class Code:
    """A block. In its `steps`, an exclusive store succeeds.

    Once it is compiled, `run` takes the registers and `Exact.helpers`, and gives the next address if that is plain
    to see. For a computed one, it looks the pointer up among the results.
    """

    def __init__(self, block: Block, is_stub: bool) -> None:
        self.block, self.flow, self.is_stub = block, block.last.flow, is_stub
        self.site = block.instructions[-1].address if block.instructions else block.start
        self.steps = list(map(_succeeding, block.steps))
        self.may_fail = self.steps != block.steps
        self.cost, self.runs = len(block.instructions) // 2 + 1, 0
        self.has_read_input = False  # in some call
        self.run: Callable[..., Any] | None = None
        self.return_address: Number = 0  # of a call, once that has been made

    def compile(self, arch: Architecture) -> None:
        """Only numbers and the IR's own names reach the source text."""
        last, (renamed, final, widths) = self.block.last, _renamed(self.steps, arch)
        if self.may_fail or self.block.assumptions or last.flow in ("trap", "unsupported"):
            return
        deciding = (last.condition, last.target)
        kept = {name: own for name, own in final.items() if name in arch.registers or name in deciding}
        needed: set[Operand] = {own for name, own in kept.items() if name not in arch.flags or name in deciding}
        needed.update(name for name in deciding if name not in kept)
        for step, result, args in reversed(renamed):
            if step[0] > PURE or result in needed:
                needed.update((result, *args))
        late = _late([each for each in renamed if each[1] not in needed], kept)
        read, written = ([name for name in arch.flags if name in each] for each in (needed | {*late.inputs}, kept))
        lines = ["if exact.late: exact.compute_flags()"] if read or 0 < len(written) < len(arch.flags) else []
        lines += [f"{name} = r[{name!r}]" for name in arch.registers if name in needed or name in late.inputs]
        for index, (step, result, args) in enumerate(renamed):
            if result in needed:
                lines += _lines(index, step, result, args, widths)
                if step[1] == arch.stack_pointer:  # accesses are placed by it
                    lines.append(f"r[{step[1]!r}] = {result}")
        lines += [f"r[{name!r}] = {own}" for name, own in kept.items() if own in needed]
        if written:
            inputs = "".join(f"{name}," for name in late.inputs)
            lines.append(f"exact.late = LATE, ({inputs})" if late.flags else "exact.late = None")
        scope: dict[str, Any] = {"OPERATIONS": OPERATIONS, "evaluate": evaluate, "LATE": late, "NUMBERS": (int, Linear)}
        lines.append(f"return {self._following(kept)}")
        exec("def run(r, exact, known, load, store, perform):\n " + "\n ".join(lines), scope)
        self.run = scope["run"]

    def _following(self, kept: dict[str, str]) -> str:
        _, flow, target, condition, _ = self.block.last
        if flow == "branch":
            truth = kept.get(condition, condition)
            return f"({target} if {truth} & 1 else {self.block.end}) if type({truth}) is int else None"
        if isinstance(target, str):
            return f"known({kept.get(target, target)})"
        return str(self.block.end if flow == "next" else target)


def _succeeding(step: Step) -> Step:
    op = step[6]
    is_outcome = (op.kind, op.args) == ("unknown", (EXCLUSIVE,))
    return (UNARY, op.out, 0, 0, 0, _NO_TABLE, Op("copy", 1, op.out, (0,))) if is_outcome else step


def _renamed(steps: Sequence[Step], arch: Architecture) -> tuple[list[Renamed], dict[str, str], dict[str, int]]:
    """With the last value of each name that they set, and how many bits a number under each new name can have."""
    renamed, final, widths = list[Renamed](), dict[Any, Any](), dict(arch.registers)
    for index, step in enumerate(steps):
        args = [final.get(each, each) for each in ((step[1],) if step[0] == NAME else operands(step))]
        renamed.append((step, result := f"value_{index}", args))
        widths[result] = widths[args[0]] if step[0] == NAME else step[6].width
        if step[1]:
            final[step[1]] = result
    # A word is tracked whole, whatever its size.
    return renamed, final, {name: 64 if width == 8 * arch.word_bytes else width for name, width in widths.items()}


def _late(steps: list[Renamed], kept: dict[str, str]) -> Late:
    results = {result for _, result, _ in steps}
    inputs = [arg for _, _, args in steps for arg in args if isinstance(arg, str) and arg not in results]
    return Late(steps, list(dict.fromkeys(inputs)), {name: own for name, own in kept.items() if own in results})


def _lines(index: int, step: Step, result: str, args: list[Operand], widths: dict[str, int]) -> list[str]:
    code, _, _, offset, _, table, op = step
    listed, names = ", ".join(map(str, args)), [arg for arg in dict.fromkeys(args) if isinstance(arg, str)]
    are_numbers = " is ".join(["int", *(f"type({name})" for name in names)]) if names else "True"
    slowly = f"{result} = perform({index}, {listed})"
    if code in (LOAD, NAMING_LOAD):
        return [f"{result} = load({index}, {args[0]}, {offset}, {op.width >> 3})"]
    if code in (STORE, SAVE):
        is_word = op.width == 64 >= (widths[args[1]] if isinstance(args[1], str) else args[1].bit_length())
        return [f"store({index}, {args[0]}, {offset}, {op.width >> 3}, {args[1]}, {is_word}, {code == SAVE})"]
    if code == NAME:
        return [f"{result} = {listed} if type({listed}) in NUMBERS else perform({index}, {listed})"]
    if code > PURE:
        return [f"if not ({are_numbers}): {slowly}" if op.kind == "timed" else slowly]
    recalled = f"({result} := known(({table}, {listed}))) is None: {slowly}"
    if op.kind in ("address", "unknown"):
        return [f"if {recalled}"]
    if (op.kind, op.width, op.lane) == ("copy", 64, 0) and names and widths[names[0]] <= 64:
        return [f"{result} = {listed}"]
    return [f"if {are_numbers}: {result} = {expression(op._replace(args=tuple(args)), widths)}", f"elif {recalled}"]
