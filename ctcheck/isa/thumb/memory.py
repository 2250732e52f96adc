"""Loads and stores."""

from ctcheck.isa.building import UnsupportedError, ones
from ctcheck.isa.ir import EXCLUSIVE, POPPED, Operand
from ctcheck.isa.operations import signed
from ctcheck.isa.thumb.builder import HANDLERS, Builder, Shift
from ctcheck.isa.thumb.control import go_to_marked

_UNPREDICTABLE = "the manual does not say what it does with these registers"
_SIZES = {"b": 8, "h": 16}


def _plus(b: Builder, base: str, offset: int) -> str:
    return b.word("add", base, offset & ones(32)) if offset & ones(32) else base


def address(b: Builder, base: str, offset: Operand = 0, shift: Shift | None = None, beyond: int = 0) -> str:
    """Of the access, or of the word `beyond` it."""
    if not b.instruction.operands.endswith(("]", "]!")):  # the offset is added afterwards
        offset = 0
    if isinstance(offset, str):
        return b.word("add", base, b.value(offset, shift))
    return b.here(signed(offset, 32) + beyond, aligned=True) if base == "pc" else _plus(b, base, offset + beyond)


def _write_back(b: Builder, moved: tuple[str, ...], base: str, offset: Operand = 0, shift: Shift | None = None) -> None:
    if not b.instruction.operands.endswith("]"):
        if base in (*moved, "pc"):
            raise UnsupportedError(_UNPREDICTABLE)
        b.word("add", base, offset, out=base)


def _load_words(b: Builder, registers: tuple[str, ...], addresses: list[str], base: str) -> None:
    """The one that holds the base comes last."""
    for register, place in sorted(zip(registers, addresses, strict=True), key=lambda pair: pair[0] == base):
        b.word("load", place, out=POPPED if register == "pc" else register)
    if "pc" in registers:
        go_to_marked(b, POPPED)


@HANDLERS.lifts("ldr ldrex lda ldaex")
def _load_word(b: Builder, out: str, base: str, offset: Operand = 0, shift: Shift | None = None) -> None:
    _load_words(b, (out,), [address(b, base, offset, shift)], base)
    _write_back(b, (out,), base, offset)


@HANDLERS.lifts("ldrb ldrh ldrsb ldrsh ldrexb ldrexh ldab ldah ldaexb ldaexh")
def _load_part(b: Builder, out: str, base: str, offset: Operand = 0, shift: Shift | None = None) -> None:
    size, place = _SIZES[b.mnemonic[-1]], address(b, base, offset, shift)
    if b.mnemonic.startswith("ldrs"):
        b.signed_field(b.op("load", size, place), 0, size, out)
    else:
        b.op("load", size, place, out=out)
    _write_back(b, (out,), base, offset)


@HANDLERS.lifts("str strb strh stl stlb stlh")
def _store(b: Builder, source: str, base: str, offset: Operand = 0, shift: Shift | None = None) -> None:
    b.effect("store", _SIZES.get(b.mnemonic[-1], 32), address(b, base, offset, shift), source)
    _write_back(b, (source,), base, offset)


@HANDLERS.lifts("strex strexb strexh stlex stlexb stlexh")
def _store_exclusive(b: Builder, status: str, source: str, base: str, offset: int = 0) -> None:
    """It may fail at any time, and then memory keeps what it held."""
    if status in (source, base):
        raise UnsupportedError(_UNPREDICTABLE)
    size, place = _SIZES.get(b.mnemonic[-1], 32), address(b, base, offset)
    failed = b.op("unknown", 1, EXCLUSIVE, out=status)
    b.effect("store", size, place, b.op("select", size, failed, b.op("load", size, place), source))


@HANDLERS.lifts("ldrd strd")
def _pair(b: Builder, first: str, second: str, base: str, offset: int = 0) -> None:
    addresses = [address(b, base, offset, beyond=beyond) for beyond in (0, 4)]
    if b.mnemonic == "strd":
        _store_words(b, (first, second), addresses)
    elif first == second:
        raise UnsupportedError(_UNPREDICTABLE)
    else:
        _load_words(b, (first, second), addresses, base)
    _write_back(b, (first, second), base, offset)


def _store_words(b: Builder, registers: tuple[str, ...], addresses: list[str]) -> None:
    for register, place in zip(registers, addresses, strict=True):
        b.effect("store", 32, place, register)


@HANDLERS.lifts("ldm ldmdb stm stmdb")
def _multiple(b: Builder, base: str, *registers: str) -> None:
    transfer(b, b.mnemonic, base, registers, "!" in b.instruction.operands)


@HANDLERS.lifts("push", kind="stmdb")
@HANDLERS.lifts("pop", kind="ldm")
def _push_or_pop(b: Builder, *registers: str, kind: str) -> None:
    transfer(b, kind, "sp", registers, writes_back=True)


def transfer(b: Builder, kind: str, base: str, registers: tuple[str, ...], writes_back: bool) -> None:
    is_first_stored = kind == "stm" and registers[:1] == (base,) and b.instruction.size == 2
    if not registers or "sp" in registers or (writes_back and base in registers and not is_first_stored):
        raise UnsupportedError(_UNPREDICTABLE)
    step = 4 * len(registers) * (-1 if kind.endswith("db") else 1)
    addresses = [_plus(b, base, min(step, 0) + 4 * index) for index in range(len(registers))]
    if kind.startswith("ld"):
        _load_words(b, registers, addresses, base)
    else:
        _store_words(b, registers, addresses)
    if writes_back:
        b.word("add", base, step & ones(32), out=base)


@HANDLERS.lifts("pld")
def _prefetch(b: Builder, base: str, offset: Operand = 0, shift: Shift | None = None) -> None:
    b.effect("touch", 8, address(b, base, offset, shift))
