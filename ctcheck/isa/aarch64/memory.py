"""Loads and stores of one or two registers, and the atomic ones. With one thread, ordering changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from ctcheck.isa.aarch64.builder import ANY_REGISTERS, Builder
from ctcheck.isa.aarch64.places import Place
from ctcheck.isa.building import UnsupportedError, ones
from ctcheck.isa.ir import EXCLUSIVE, Operand

_UNPREDICTABLE = "the architecture leaves its result open when these registers are the same"


def address_of(b: Builder, memory: Place, out: str = "") -> str:
    """The base and its offset."""
    if memory.kind == "constant":
        return b.op("address", 64, memory.value & ones(64))
    if not memory.parts:
        return memory.name
    offset = memory.parts[0]
    return b.op("add", 64, memory.name, b.value(64, offset, *memory.parts[1:]), out=out)


@contextmanager
def access(b: Builder, memory: Place, *registers: Place) -> Iterator[str]:
    """The address at which `registers` are moved. A base that is written back changes before or after the move."""
    if memory.kind in ("memory", "constant"):
        yield address_of(b, memory)
        return
    if any(register.name == memory.name for register in registers):
        raise UnsupportedError(_UNPREDICTABLE)
    if memory.kind == "pre_index":
        address_of(b, memory, out=memory.name)
    yield memory.name
    if memory.kind == "post_index":
        address_of(b, memory, out=memory.name)


def _each(stems: str, *suffixes: str) -> str:
    return " ".join(stem + suffix for stem in stems.split() for suffix in suffixes)


def _size(b: Builder, register: Place) -> int:
    return {"b": 8, "h": 16, "w": 32}.get(b.mnemonic[-1], register.width)


@ANY_REGISTERS.lifts(_each("ldr ldur ldar ldapr ldapur ldxr ldaxr", "", "b", "h"))
def _load(b: Builder, target: Place, memory: Place) -> None:
    with access(b, memory, target) as address:
        b.op("load", _size(b, target), address, out=target.name)


@ANY_REGISTERS.lifts(_each("ldr ldur ldapur", "sb", "sh", "sw"))
def _load_signed(b: Builder, target: Place, memory: Place) -> None:
    size = _size(b, target)
    with access(b, memory, target) as address:
        b.op("sign_extend", target.width, b.op("load", size, address), size, out=target.name)


@ANY_REGISTERS.lifts(_each("str stur stlr stlur", "", "b", "h"))
def _store(b: Builder, source: Place, memory: Place) -> None:
    with access(b, memory, source) as address:
        b.effect("store", _size(b, source), address, source.read)


@ANY_REGISTERS.lifts("ldp ldnp ldxp ldaxp ldpsw")
def _load_pair(b: Builder, first: Place, second: Place, memory: Place) -> None:
    if first.name == second.name:
        raise UnsupportedError(_UNPREDICTABLE)
    size = _size(b, first)
    with access(b, memory, first, second) as address:
        for target, at in ((first, address), (second, b.op("add", 64, address, size // 8))):
            if size < target.width:
                b.op("sign_extend", 64, b.op("load", size, at), size, out=target.name)
            else:
                b.op("load", size, at, out=target.name)


@ANY_REGISTERS.lifts("stp stnp")
def _store_pair(b: Builder, first: Place, second: Place, memory: Place) -> None:
    with access(b, memory, first, second) as address:
        b.effect("store", first.width, address, first.read)
        b.effect("store", first.width, b.op("add", 64, address, first.width // 8), second.read)


@ANY_REGISTERS.lifts(_each("stxr stlxr", "", "b", "h") + " stxp stlxp")
def _store_exclusive(b: Builder, status: Place, *operands: Place) -> None:
    """It may fail at any time, and then memory keeps what it held."""
    *sources, memory = operands
    if any(status.name == operand.name for operand in operands):
        raise UnsupportedError(_UNPREDICTABLE)
    size, failed = _size(b, sources[0]), b.op("unknown", 1, EXCLUSIVE, out=status.name)
    for position, source in enumerate(sources):
        address = b.op("add", 64, memory.name, size // 8) if position else memory.name
        b.effect("store", size, address, b.op("select", size, failed, b.op("load", size, address), source.read))


_ORDERINGS = ("", "a", "l", "al")
_ATOMIC = [ordering + size for ordering in _ORDERINGS for size in ("", "b", "h")]


@ANY_REGISTERS.lifts(_each("cas", *_ATOMIC))
def _compare_and_swap(b: Builder, expected: Place, new: Place, memory: Place) -> None:
    size = _size(b, new)
    found = b.op("load", size, memory.name)
    b.effect(
        "store", size, memory.name, b.op("select", size, b.op("equal", size, found, expected.read), new.read, found)
    )
    b.op("copy", size, found, out=expected.name)


@ANY_REGISTERS.lifts(_each("casp", *_ORDERINGS))
def _compare_and_swap_pair(b: Builder, low: Place, high: Place, new_low: Place, new_high: Place, memory: Place) -> None:
    size = low.width
    found = b.op("load", 2 * size, memory.name)
    same = b.op("equal", 2 * size, found, b.op("insert", 2 * size, low.read, high.read, size, size))
    new = b.op("insert", 2 * size, new_low.read, new_high.read, size, size)
    b.effect("store", 2 * size, memory.name, b.op("select", 2 * size, same, new, found))
    b.op("extract", size, found, 0, out=low.name)
    b.op("extract", size, found, size, out=high.name)


_UPDATES = ("add", "clr", "eor", "set", "smax", "smin", "umax", "umin")


def _updated(b: Builder, how: str, size: int, found: str, operand: Operand) -> Operand:
    if how == "swp":
        return operand
    if how == "clr":
        return b.op("and", size, found, b.op("not", size, operand))
    if how.endswith(("max", "min")):
        less = b.op("less_signed" if how[0] == "s" else "less", size, found, operand)
        return b.op("select", size, less, *((operand, found) if how.endswith("max") else (found, operand)))
    return b.op({"add": "add", "eor": "xor", "set": "or"}[how], size, found, operand)


@ANY_REGISTERS.lifts(_each("swp", *_ATOMIC), how="swp")
def _update(b: Builder, source: Place, *operands: Place, how: str) -> None:
    size, address = _size(b, source), operands[-1].name
    found = b.op("load", size, address)
    b.effect("store", size, address, _updated(b, how, size, found, source.read))
    if len(operands) == 2:
        b.op("copy", size, found, out=operands[0].name)


for _how in _UPDATES:
    ANY_REGISTERS.lifts(_each("ld" + _how, *_ATOMIC), how=_how)(_update)
    ANY_REGISTERS.lifts(_each(f"st{_how} st{_how}l", "", "b", "h"), how=_how)(_update)
