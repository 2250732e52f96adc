"""The operations that touch the machine in other ways than a plain load or store."""

import re
from collections.abc import Callable

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, Plain, anything, between, field, with_field
from ctcheck.taint.domains.intervals import leq_interval, meet
from ctcheck.taint.domains.linear import WORD, Linear, Number, add, fresh, split_base, subtract
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, extract, insert, number, plain, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.semantics import marks
from ctcheck.taint.semantics.access import Access, smeared

_MEMCHECK = 0x4D430000
MAKE_UNDEFINED, MAKE_DEFINED, CHECK_DEFINED = _MEMCHECK + 1, _MEMCHECK + 2, _MEMCHECK + 5
MAKE_DEFINED_IF_ADDRESSABLE = _MEMCHECK + 11
WITHOUT_EFFECT = {0x1001: 1, _MEMCHECK: WORD, _MEMCHECK + 4: 0}  # running on valgrind, no access, check addressable
GET_VBITS, SET_VBITS, MONITOR_COMMAND = _MEMCHECK + 8, _MEMCHECK + 9, 0x1202
ANSWERS: dict[Value, int] = {CHECK_DEFINED: 0, GET_VBITS: 1, SET_VBITS: 1}  # the others give -1
_BY_REQUEST = "a request to valgrind"
_LARGEST_PADDING = 1 << 12  # of what rounding a size or an address adds


def length(access: Access, state: State, count: Value) -> Number:
    """A count that decides how long something runs."""
    if secret_bits(count) & WORD:
        access.context.reveal("branch", state)
    found = number(count, 64, state.constraints)
    return fresh(found) if isinstance(found, Bits) else found


def scanned(access: Access, state: State, source: Value, limit: Number) -> Plain:
    """What a scan that may stop early can read. Its limit may be -1, for none."""
    may_wrap = state.constraints.range(limit)[0] < 0
    return access.summary(state, source, access.context.layout.any_size() if may_wrap else limit)


def repeated(byte: Value, state: State) -> Plain:
    """A word of eight such bytes."""
    word: Plain = 0
    for start in range(0, 64, 8):
        word = with_field(word, plain(byte, state.constraints), start, 8)
    return word


def _offset(state: State, pointer: Value, offset: int) -> Value:
    return apply("add", 64, (pointer, offset), state.constraints)


def _timed(access: Access, state: State, width: int, *args: Value) -> None:
    if any(secret_bits(arg) & mask(width) for arg in args):
        access.context.reveal("latency", state)


def _timed_memory(access: Access, state: State, width: int, source: Value, count: Value) -> None:
    _timed(access, state, 64, scanned(access, state, source, add(0, length(access, state, count), width // 8)))


def _touch(access: Access, state: State, width: int, pointer: Value) -> None:
    if secret_bits(pointer) & WORD:
        access.context.reveal("address", state)


def _stack_moved(access: Access, state: State, width: int, old: Value, new: Value, subtracts: Value = 0) -> None:
    """Code that `subtracts` a size from the stack pointer allocates. A size that wraps overflows the stack."""
    stack = access.context.stack
    stack.note_pointer(new)
    if not (subtracts and isinstance(old, Linear) and isinstance(new, Linear)):
        return
    if None in map(stack.depth_of, (old, new)):
        return
    before, after = stack.canonical(old), stack.canonical(new)
    move = subtract(after, before)
    if not (isinstance(before, Linear) and isinstance(after, Linear) and isinstance(move, Linear)) or move.secret:
        return
    sizes = [factor for atom, factor in move.terms if atom.bounds[1] - atom.bounds[0] >= _LARGEST_PADDING]
    allowed = meet((-stack.layout.largest_size, 0), state.constraints.range(move))
    if sizes and max(sizes) < 0 and set(before.terms) <= set(after.terms) and allowed:
        constraints = state.constraints.copy()
        if constraints.narrow(move, allowed):
            if not leq_interval(constraints.range(move), allowed):
                constraints.note_multiple(move, allowed)
            state.constraints = constraints
            access.context.assume("The stack does not overflow.")


def _random(access: Access, state: State, width: int) -> Value:
    access.context.log.made_secrets |= width > 1
    return anything(width, secret=True)


def _runs(access: Access, state: State, width: int, pointer: Value, chosen: Value) -> list[tuple[int, int]] | None:
    """The runs of bytes that a mask chooses, if it is known."""
    _touch(access, state, width, pointer)
    known = field(plain(chosen, state.constraints), 0, width)
    if isinstance(known, int):
        return [match.span() for match in re.finditer(b"[^\0]+", known.to_bytes(width // 8, "little"))]
    if known.secret:
        access.context.reveal("address", state)
    return None


def _up_to(size: int) -> Number:
    return fresh(between(0, size), (0, size))


def _load_masked(access: Access, state: State, width: int, pointer: Value, chosen: Value) -> Value:
    runs = _runs(access, state, width, pointer, chosen)
    if runs is None:
        return anything(
            width, bool(secret_bits(access.summary(state, pointer, _up_to(width // 8))) | secret_bits(chosen))
        )
    total: Value = 0
    for start, end in runs:
        part = access.load(state, _offset(state, pointer, start), end - start)
        total = insert(total, part, 8 * start, 8 * (end - start), state.constraints)
    return total


def _store_masked(access: Access, state: State, width: int, pointer: Value, value: Value, chosen: Value) -> None:
    runs = _runs(access, state, width, pointer, chosen)
    if runs is None:
        secret = (secret_bits(value) | secret_bits(chosen)) & mask(width)
        access.fill(state, pointer, _up_to(width // 8), anything(64, bool(secret), True))
    for start, end in runs or ():
        part = extract(value, 8 * start, 8 * (end - start), state.constraints)
        access.store(state, _offset(state, pointer, start), end - start, part)


def _copy_memory(access: Access, state: State, width: int, to: Value, source: Value, count: Value) -> None:
    size = add(0, length(access, state, count), width // 8)
    target, origin = (number(pointer, 64, state.constraints) for pointer in (to, source))
    if not isinstance(target, Bits) and not isinstance(origin, Bits):
        roots = [split_base(each)[0] for each in (target, origin)]
        low, high = state.constraints.range(subtract(target, origin))
        apart = roots[0] is not roots[1] and all(root and root.kind == "base" for root in roots)
        if apart or high <= 0 or low >= state.constraints.range(size)[1] >= 0:
            access.copy(state, to, source, size)
            return
    access.fill(state, to, size, access.summary(state, source, size))  # it may copy bytes that it has just written


def _fill_memory(access: Access, state: State, width: int, to: Value, value: Value, count: Value) -> None:
    times, element = length(access, state, count), field(plain(value, state.constraints), 0, width)
    if width > 8 and element != 0 and isinstance(times, int) and times <= tuning.FEW_ELEMENTS:
        for index in range(times):
            access.store(state, _offset(state, to, index * width // 8), width // 8, value)
    else:
        word = repeated(element, state) if width == 8 else smeared(element, width // 8)
        access.fill(state, to, add(0, times, width // 8), word)


def _client_request(access: Access, state: State, width: int, words: Value, default: Value) -> Value:
    """Answers as memcheck does."""
    context = access.context

    def argument(index: int) -> Value:
        return access.load(state, _offset(state, words, context.layout.word * index), context.layout.word)

    request, pointer, second = map(argument, range(3))
    context.effects += 1
    context.assume("Requests to valgrind are answered as memcheck would answer them.")
    if isinstance(request, int) and request in WITHOUT_EFFECT:
        return WITHOUT_EFFECT[request]
    if request == MAKE_UNDEFINED:
        marks.mark_secret(access, state, pointer, length(access, state, second))
    elif request in (MAKE_DEFINED, MAKE_DEFINED_IF_ADDRESSABLE):
        marks.mark_public(access, state, pointer, length(access, state, second), _BY_REQUEST)
    elif request == CHECK_DEFINED:
        marks.check_public(access, state, pointer, length(access, state, second))
    elif request == SET_VBITS:
        marks.mark_bits(access, state, pointer, second, length(access, state, argument(3)), _BY_REQUEST)
    elif request == GET_VBITS:
        access.fill(state, second, length(access, state, argument(3)), anything(64))
    elif not (request == MONITOR_COMMAND and marks.obey(access, state, pointer)):
        context.doubt("this request to valgrind is not modelled")
        raise PathEndedError
    return anything(1) if request == MONITOR_COMMAND else ANSWERS.get(request, WORD)


EFFECTS: dict[str, Callable[..., Value | None]] = {
    "timed": _timed,
    "stack_moved": _stack_moved,
    "timed_memory": _timed_memory,
    "touch": _touch,
    "random": _random,
    "load_masked": _load_masked,
    "store_masked": _store_masked,
    "copy_memory": _copy_memory,
    "fill_memory": _fill_memory,
    "release": marks.release_inlined,
    "client_request": _client_request,
}
