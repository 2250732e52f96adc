"""Notes what the functions on a path have saved on the stack. Only an inexact store needs that, so it is put off."""

from collections.abc import Sequence

from ctcheck.taint.domains.frames import Save, Saves
from ctcheck.taint.domains.linear import Linear, plus
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value
from ctcheck.taint.semantics.interpreter import Interpreter
from ctcheck.taint.start.exact import Kept


class Running:
    """A function on the path. `entry` is where its graph starts.

    Until its own saves have been noted, `saves` are those of the state as it was called.
    """

    __slots__ = ("entry", "handed_over", "kept", "saves", "secret_calls")

    def __init__(self, entry: int, saves: Saves | None) -> None:
        self.entry, self.saves = entry, saves
        self.kept: Kept = []
        self.handed_over = 0  # the work of its callees that the walker has done
        self.secret_calls: tuple[int, ...] = ()  # where those that have read a secret returned to


def note_saves(interpreter: Interpreter, state: State, functions: Sequence[Running]) -> None:
    """They are in the last frames. The state gets the saves and `unsaved` bits that the walker would give it."""
    context, frames = interpreter.context, interpreter.context.frames
    where, first = (context.block, context.step), len(frames) - len(functions)
    own, frames[first:] = frames[first:], []
    now = [state.registers[name] for name in (*context.program.preserved, context.arch.stack_pointer)]
    afterwards = [*([*each.registers, each.callers_pointer] for each in own[1:]), now]
    for frame, function, registers in zip(own, functions, afterwards, strict=True):
        frames.append(frame._replace(unsaved=state.unsaved) if len(frames) > first else frame)
        _note_last(interpreter, state, function, registers)
    context.block, context.step = where


def _note_last(interpreter: Interpreter, state: State, function: Running, now: Sequence[Value]) -> None:
    """`now` are its callee-saved registers, and then its stack pointer."""
    context, memory = interpreter.context, state.memory
    frame, depth, word = context.frames[-1], len(context.frames) - 1, context.layout.word
    on_entry = dict(zip(context.program.preserved, frame.registers, strict=True))
    is_new = function.saves is not None
    if is_new and not context.arch.link_register and isinstance(frame.base, Linear) and frame.base.region:
        memory.saves = memory.saves | {frame.base.at: Save(frame.base, frame.return_address, depth)}
    for code, context.step, base, value in function.kept:
        context.block, (_, _, _, offset, name, _, op) = code.block, code.steps[context.step]
        pointer, state.unsaved = plus(base, offset), -(value is on_entry.get(name))
        if op.width != 8 * word or not (isinstance(pointer, Linear) and pointer.region):
            continue
        if memory.read(pointer.region, pointer.at, word, state.constraints) == value:
            interpreter.note_save(state, pointer, name, value)
    function.saves = None
    function.kept.clear()
    memory.saves = context.stack.still_saved(memory.saves, now[-1], state.constraints)
    bits = context.program.compiler.saved.items()
    unchanged = {bit for (name, bit), value in zip(bits, now, strict=False) if value is on_entry[name]}
    state.unsaved = sum(unchanged | {save.bit for save in memory.saves.values() if save.depth == depth})
