"""Straight runs of instructions, compiled to Python functions.

A block's function takes the machine, runs the instructions on its registers and memory, and returns the next address
with all that an observer of timing would have seen on the way: one number for each of the block's `sites`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ctcheck import findings
from ctcheck.binary.image import Image
from ctcheck.code.code import code_of
from ctcheck.code.expressions import cut, expression
from ctcheck.code.liveness import live_operations
from ctcheck.execute.identity import QUESTIONS
from ctcheck.execute.memory import StopError
from ctcheck.isa.building import ones
from ctcheck.isa.ir import Architecture, Decoded, Meaning, Op
from ctcheck.isa.machines import architecture
from ctcheck.isa.operations import OPERATIONS, VARIABLE_LATENCY, evaluate

Kind = Literal["branch", "load", "store", "touch", "latency"]
FINDINGS: dict[Kind, findings.Kind] = {
    "branch": "branch",
    "load": "address",
    "store": "address",
    "touch": "address",
    "latency": "latency",
}
_SEEN = {"load", "store", "load_masked", "store_masked", "touch", "copy_memory", "fill_memory"}


class Site(NamedTuple):
    """A place where something is observed. `size` is in bytes, for an access whose size is fixed."""

    address: int
    kind: Kind
    size: int = 0


@dataclass(frozen=True, eq=False)
class Block:
    """A model of a libc function is a block with its name in `model` and no instructions."""

    instructions: tuple[Decoded, ...]
    sites: tuple[Site, ...]
    run: Callable[[Any], tuple[int, tuple[int, ...]]]
    model: str = ""


@functools.lru_cache(maxsize=1 << 16)
def block_at(image: Image, address: int) -> Block:
    """The instructions up to the next transfer of control, or up to one that cannot be run."""
    return compile_block(architecture(image.arch), _runnable(image, code_of(image).run_from(address)))


def _runnable(image: Image, instructions: list[Decoded]) -> list[tuple[Decoded, Meaning]]:
    lifted = zip(instructions, code_of(image).meanings(instructions) if instructions else (), strict=True)
    runnable, problem = [], "there is no code to run there"
    for instruction, meaning in lifted:
        if meaning.flow in ("trap", "unsupported"):
            problem = f"`{instruction.text}` " + (
                "traps" if meaning.flow == "trap" else f"cannot be run: {meaning.note}"
            )
            break
        runnable.append((instruction, architecture(image.arch).lift(instruction)))  # addresses are plain numbers here
    if not runnable:
        raise StopError(problem)
    return runnable


@functools.lru_cache(maxsize=1 << 16)
def instruction_at(image: Image, address: int) -> Block:
    """One instruction by itself. Compiling is slow, so one that does not depend on its address is compiled once."""
    arch, found = architecture(image.arch), code_of(image).instruction_at(address)
    [(instruction, meaning)] = _runnable(image, [found] if found else [])
    if meaning.flow != "next" or any(op.kind == "address" for op in meaning.ops):
        return block_of(arch, instruction)
    shared = _anywhere(arch.name, instruction._replace(address=0))
    sites, following = tuple(site._replace(address=address) for site in shared.sites), address + instruction.size
    return Block((instruction,), sites, lambda machine: (following, shared.run(machine)[1]))


@functools.lru_cache(maxsize=1 << 16)
def _anywhere(arch: str, instruction: Decoded) -> Block:
    return block_of(architecture(arch), instruction)


def block_of(arch: Architecture, instruction: Decoded) -> Block:
    """One instruction, which has a meaning, by itself."""
    return compile_block(arch, [(instruction, arch.lift(instruction))])


def compile_block(arch: Architecture, lifted: list[tuple[Decoded, Meaning]]) -> Block:
    """Only the last instruction may transfer control."""
    return _Compiler(arch).compile(lifted)


def _needed(arch: Architecture, lifted: list[tuple[Decoded, Meaning]]) -> tuple[list[tuple[Decoded, Op]], set[str]]:
    """The operations whose results count, and the registers that they read before they write them."""
    kept, flags = list[tuple[Decoded, Op]](), frozenset(arch.flags)
    for instruction, meaning in reversed(lifted):
        ops, flags = live_operations(arch, meaning, flags)
        kept[:0] = [(instruction, op) for op in ops]
    read = {lifted[-1][1].target, lifted[-1][1].condition}
    for _, op in reversed(kept):
        read = read - {op.out} | set(op.args)
    return kept, arch.registers.keys() & read


class _Compiler:
    """Only numbers, the IR's own names and quoted mnemonics reach the source text."""

    def __init__(self, arch: Architecture) -> None:
        self._arch, self._widths = arch, dict(arch.registers)
        self._sites: list[Site] = []
        self._lines = ["r, load, store = machine.registers, machine.memory.load, machine.memory.store"]

    def compile(self, lifted: list[tuple[Decoded, Meaning]]) -> Block:
        ops, inputs = _needed(self._arch, lifted)
        self._lines += [f"{name} = r[{name!r}]" for name in sorted(inputs)]
        for instruction, op in ops:
            value = self._value(instruction, op)
            self._lines.append(f"{op.out} = {value}" if op.out else value)
            self._widths[op.out] = op.width
        self._lines += [
            f"r[{name!r}] = {name}" for name in sorted({op.out for _, op in ops} & self._arch.registers.keys())
        ]
        following = self._following(*lifted[-1])
        self._lines.append(f"return {following}, ({''.join(f'seen{n},' for n in range(len(self._sites)))})")
        scope: dict[str, Any] = {"OPERATIONS": OPERATIONS, "evaluate": evaluate}
        exec("def block(machine):\n " + "\n ".join(self._lines), scope)
        return Block(tuple(instruction for instruction, _ in lifted), tuple(self._sites), scope["block"])

    def _following(self, instruction: Decoded, meaning: Meaning) -> str:
        after = instruction.address + instruction.size
        if meaning.flow == "branch":
            return self._see(instruction, "branch", f"{meaning.target} if {meaning.condition} else {after}")
        if isinstance(meaning.target, str):
            return self._see(instruction, "branch", meaning.target)
        return str(after if meaning.flow == "next" else meaning.target)

    def _see(self, instruction: Decoded, kind: Kind, value: str, size: int = 0) -> str:
        name = f"seen{len(self._sites)}"
        self._lines.append(f"{name} = {value}")
        self._sites.append(Site(instruction.address, kind, size))
        return name

    def _value(self, instruction: Decoded, op: Op) -> str:
        kind, width, out, args, _ = op
        if kind in _SEEN:
            return self._access(instruction, op)
        if kind == "address":
            return str(args[0])
        if kind == "random":
            return f"machine.random.getrandbits({width})"
        if kind == "unknown":
            asked = f"{instruction.mnemonic!r}, {instruction.operands!r}, {out!r}, [{', '.join(map(str, args))}]"
            return f"machine.identity.answer({asked}) & {ones(width)}" if instruction.mnemonic in QUESTIONS else "0"
        if kind in VARIABLE_LATENCY:
            operands = (f"{cut(arg, width, self._widths)} << {n * width}" for n, arg in enumerate(args))
            self._see(instruction, "latency", " | ".join(operands))
        return expression(op, self._widths)

    def _access(self, instruction: Decoded, op: Op) -> str:
        kind, width, _, args, _ = op
        size, words = width // 8, [cut(arg, 64, self._widths) for arg in args]
        values = [cut(arg, width, self._widths) for arg in args]
        if kind == "touch":
            return self._see(instruction, "touch", words[0], size)
        if kind in ("copy_memory", "fill_memory"):
            count = self._see(instruction, "branch", words[2])
            source = self._see(instruction, "load", words[1]) if kind == "copy_memory" else values[1]
            return f"machine.{kind}({self._see(instruction, 'store', words[0])}, {source}, {count}, {size})"
        direction: Kind = "load" if kind.startswith("load") else "store"
        if kind.endswith("masked"):
            self._see(instruction, direction, values[-1])
            kind = f"machine.{kind}"
        return f"{kind}({', '.join([self._see(instruction, direction, words[0], size), str(size), *values[1:]])})"
