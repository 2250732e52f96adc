"""The effects of library functions on a concrete machine.

Each takes the machine and the arguments by their roles. It returns its result, and then whatever else than its
arguments decides how long it takes.
"""

from collections.abc import Callable
from typing import Any

from ctcheck.execute.identity import HARDWARE_CAPABILITIES
from ctcheck.execute.memory import PAGE, StopError
from ctcheck.isa.operations import signed

Machine = Any  # the one in `machine.py`, which imports this
_PAGE_SIZE_KEY = 30  # _SC_PAGESIZE
_OVERFLOW = 84  # EOVERFLOW, on the only system that has memset_s


def _copy(machine: Machine, to: int, source: int, size: int, limit: int = 0) -> int:
    machine.memory.write(to, machine.memory.read(source, size))
    return to


def _fill(machine: Machine, to: int, size: int, byte: int = 0, limit: int = 0) -> int:
    machine.fill_memory(to, byte & 0xFF, size, 1)
    return to


def _fill_within(machine: Machine, to: int, limit: int, byte: int, size: int) -> int:
    _fill(machine, to, min(size, limit), byte)
    return _OVERFLOW * (size > limit)


def _repeat(length: int) -> Callable[..., int]:
    def repeat(machine: Machine, to: int, source: int, size: int) -> int:
        machine.memory.read(to, size)  # so that an absurd size stops the run before its bytes are made
        machine.memory.write(to, (machine.memory.read(source, length) * (size // length + 1))[:size])
        return 0

    return repeat


def _keep_result(machine: Machine) -> int:
    return int(machine.registers[machine.arch.convention.result])


def _compare(machine: Machine, source: int, other: int, size: int) -> tuple[int, int]:
    pairs = enumerate(zip(machine.memory.read(source, size), machine.memory.read(other, size), strict=True))
    return next(((x - y, at) for at, (x, y) in pairs if x != y), (0, size))


def _measure(machine: Machine, text: int) -> tuple[int, int]:
    length = 0
    while machine.memory.load(text + length, 1):
        length += 1
    return length, length


def _allocate(machine: Machine, size: int, count: int = 1, alignment: int = 16, to: int = 0) -> int:
    block: int = machine.memory.allocate(count * size, alignment=alignment)
    if to:
        machine.memory.store(to, machine.arch.word_bytes, block)
    return 0 if to else block


def _reallocate(machine: Machine, block: int, size: int) -> int:
    return int(machine.memory.allocate(size, machine.memory.read(block, min(size, machine.memory.size_of(block)))))


def _draw(machine: Machine, to: int, size: int) -> int:
    machine.memory.read(to, size)  # so that an absurd size stops the run before its bytes are made
    machine.memory.write(to, machine.random.randbytes(size))
    return 0


def _thread_variable(machine: Machine, source: int) -> int:
    word, load = machine.arch.word_bytes, machine.memory.load
    return int(machine.image.thread_pointer + load(source, word) + load(source + word, word))


def _thread_address(machine: Machine, source: int) -> int:
    word = machine.arch.word_bytes
    return int(machine.memory.load(source + 2 * word, word))


def _thread_offset(machine: Machine) -> int:
    word = machine.arch.word_bytes
    return int(machine.memory.load(machine.registers[machine.arch.convention.result] + word, word))


def _once(machine: Machine, to: int, function: int) -> int:
    if not machine.memory.load(to, 4):
        machine.memory.store(to, 4, 2)
        machine.call_aside(function)
    return 0


def _draw_word(machine: Machine) -> int:
    word: int = machine.random.getrandbits(32)
    return signed(word, 32) if machine.arch.convention.extends_by_sign else word


def _end(machine: Machine) -> int:
    raise StopError("it ends the program")


EFFECTS: dict[str, Callable[..., int | tuple[int, int]]] = {
    "copy": _copy,
    "copy_and_advance": lambda machine, **given: _copy(machine, **given) + given["size"],
    "fill": _fill,
    "fill_within": _fill_within,
    **{f"repeat_{length}": _repeat(length) for length in (4, 8, 16)},
    "probe": _keep_result,
    "check_cookie": _keep_result,
    "compare": _compare,
    "measure": _measure,
    "allocate": _allocate,
    "allocate_or_throw": _allocate,
    "reallocate": _reallocate,
    "succeed": lambda machine, **given: 0,
    "destroy": lambda machine, block: block,
    "set_up": lambda machine: 0,
    "draw": _draw,
    "draw_and_count": lambda machine, to, size: _draw(machine, to, size) + size,
    "draw_word": _draw_word,
    "ask_kernel": lambda machine, key: {6: PAGE, 16: HARDWARE_CAPABILITIES}.get(key, 0),  # AT_PAGESZ and AT_HWCAP
    "ask_system": lambda machine, key=_PAGE_SIZE_KEY: PAGE if key & 0xFFFFFFFF == _PAGE_SIZE_KEY else 1,
    "errno": lambda machine: machine.errno,
    "thread_variable": _thread_variable,
    "thread_address": _thread_address,
    "thread_offset": _thread_offset,
    "once": _once,
    "abort": _end,
    "terminate": _end,
    "exit": _end,
}
