"""The part that each register plays in an instruction, as a pipeline sees it."""

import functools
from typing import NamedTuple

from ctcheck.isa.ir import Decoded, Op
from ctcheck.isa.machines import architecture

_LOADED = "loaded"
_FRAME_POINTERS = ("rbp", "x29")


class Operands(NamedTuple):
    """`inputs` are in the order of their use, so an accumulator comes first. A high half is the last of `outputs`.

    `updated` are address registers that move on by themselves, such as a base that is written back. `on_stack` means
    that the address is the stack or frame pointer and a constant, and that a whole register moves.
    """

    address: tuple[str, ...]
    inputs: tuple[str, ...]
    flags_read: tuple[str, ...]
    outputs: tuple[str, ...]
    flags_written: tuple[str, ...]
    updated: tuple[str, ...]
    loads: bool
    stores: bool
    is_vector: bool
    is_scaled: bool
    on_stack: bool


def operands_of(arch_name: str, instruction: Decoded) -> Operands:
    return _operands(arch_name, instruction._replace(address=0))


@functools.lru_cache(maxsize=1 << 16)
def _operands(arch_name: str, instruction: Decoded) -> Operands:
    arch = architecture(arch_name)
    meaning, widths = arch.lift(instruction), arch.registers
    sources: dict[str, tuple[str, ...]] = {}  # the registers that each value comes from

    def origins(*args: int | str) -> tuple[str, ...]:
        names = (arg for arg in args if isinstance(arg, str) and arg)
        return tuple(dict.fromkeys(origin for name in names for origin in sources.get(name, (name,))))

    address, used, accesses, scaled, is_scaled = list[str](), list[str](), list[Op](), set[int | str](), False
    for op in meaning.ops:
        if op.kind.startswith(("load", "store")):
            accesses.append(op)
            address += origins(op.args[0])
            used += origins(*op.args[1:])
            is_scaled |= op.args[0] in scaled
            sources[op.out] = (_LOADED,)
        else:
            sources[op.out] = () if op.kind == "unknown" else origins(*op.args[_keeps_upper_lanes(op) :])
            if op.kind == "shift_left" or not scaled.isdisjoint(op.args):
                scaled.add(op.out)
    written = [name for name in dict.fromkeys(op.out for op in meaning.ops) if name in widths]
    loads = any(op.out for op in accesses)
    is_moved = {name for name in written if name in address and _LOADED not in sources[name]}
    results = [name for name in written if name not in is_moved]
    outputs = tuple(name for name in results if name not in arch.flags)
    # A shift by 0 keeps the old flags, but its result does not wait for them.
    read = [name for name in dict.fromkeys((*origins(*outputs or results, meaning.condition), *used)) if name in widths]
    return Operands(
        tuple(name for name in dict.fromkeys(address) if name in widths),
        tuple(name for name in read if name not in arch.flags),
        tuple(name for name in read if name in arch.flags),
        outputs,
        tuple(name for name in results if name in arch.flags),
        tuple(is_moved - {arch.stack_pointer}),  # a stack engine moves that
        loads,
        any(not op.out for op in accesses),
        any(widths[name] > 64 for name in (*read, *outputs)),
        is_scaled,
        set(address) <= {arch.stack_pointer, *_FRAME_POINTERS} and all(32 <= op.width <= 64 for op in accesses),
    )


def _keeps_upper_lanes(op: Op) -> bool:
    """An SSE instruction leaves the rest of a wider register as it was, without waiting for it."""
    return op.kind == "insert" and op.width > 128 and op.args[0] == op.out and op.args[2:] == (0, 128)
