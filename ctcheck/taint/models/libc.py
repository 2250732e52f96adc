"""The effects of library functions on a state. Each allows all that its manual page does, failure included."""

import itertools
import re

from ctcheck.isa.operations import mask
from ctcheck.platform import library
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import anything, between
from ctcheck.taint.domains.linear import WORD, Linear, Number, fresh, plus, split_base, subtract
from ctcheck.taint.domains.regions import ANY_WORD, Allocation, HeapBlock
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value, extract, number, secret_bits
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.notes import Note
from ctcheck.taint.semantics import marks
from ctcheck.taint.semantics.access import smeared
from ctcheck.taint.semantics.effects import repeated, scanned
from ctcheck.taint.semantics.leftovers import has_secret_globals

_LARGEST_WHOLE_DRAW = 256  # bytes that `getrandom` never cuts short
_CONVERSION = re.compile(rb"%[-+ #0']*(\*|\d*)(?:\.(\*|\d*))?(?:hh|h|ll|l|z|j|t)?(.?)", re.S)
_WIDE_CONVERSION = re.compile(rb"%[^a-zA-Z]*(ll|j|l?[aAeEfFgG])")
_SUCCEED_IN_SET_UP = ("allocate", "reallocate", "succeed")
_BY_SANITIZER = "a call to MemorySanitizer"
_INTEGERS, _DOUBLES = b"diouxXcp", b"aAeEfFgG"


def model(name: str) -> Model | None:
    function = library.FUNCTIONS.get(name)
    if function is None or function.effect not in _EFFECTS:
        return None

    def run(call: Call) -> None:
        call.roles = function.roles
        for role in function.roles:
            if role == "block" and secret_bits(call.argument(role)):
                call.context.reveal("address", call.state)
            # A key may be an `int`, with anything in the register's upper half.
            elif role in library.DECIDING and secret_bits(call.argument(role)) & (mask(32) if role == "key" else WORD):
                call.context.reveal("branch", call.state)
        may_be_sure = function.failure is not None and function.effect in _SUCCEED_IN_SET_UP and "_try" not in name
        is_sure = may_be_sure and not call.context.may_fail()
        if not (function.pure or is_sure):
            may_set_errno(call)
        if function.effect.startswith("draw"):  # it may have done that before it fails
            _draw(call)
        if (failure := function.failure) and not is_sure:
            low, high = failure[0], failure[-1]
            call.may_fail(low & WORD if low == high else fresh(between(low, high), (low, high)))
        given_up = call.argument("block") if name in library.FREEING else None
        if given_up is not None:
            call.give_up(given_up)
        _EFFECTS[function.effect](call)
        if given_up is not None:
            mark_freed(call, given_up)

    return run


def mark_freed(call: Call, pointer: Value) -> None:
    """A later block may lie where this one did, so an access to it is a doubt from here on."""
    for block in note_freed(call, pointer):
        block.end = block.start  # so that no access skips the resolver
        call.state.memory.set_word(block.mark, ANY_WORD)


def note_freed(call: Call, pointer: Value) -> list[HeapBlock]:
    """Gives the blocks that it is known to point to. Later ones may take their addresses, or any if it has more."""
    options = listed(pointer, call.state.constraints, tuning.MOST_OPTIONS) if isinstance(pointer, Linear) else [pointer]
    roots = [split_base(each)[0] if isinstance(each, Linear) else None for each in options if each != 0]
    blocks = [root.region for root in roots if root and isinstance(root.region, HeapBlock)]
    for block in blocks if len(blocks) == len(roots) else call.context.layout.regions:
        if isinstance(block, HeapBlock):
            block.may_be_freed = True
    return blocks


def may_set_errno(call: Call) -> None:
    errno = call.context.layout.errno.base
    is_secret = bool(secret_bits(call.access.load(call.state, errno, 4)) & mask(32))
    call.access.store(call.state, errno, 4, anything(32, is_secret))


def _copy(call: Call) -> None:
    call.result = call.argument("to")
    call.access.copy(call.state, call.result, call.argument("source"), call.length("size"))


def _copy_and_advance(call: Call) -> None:
    _copy(call)
    call.result = call.offset(call.result, call.argument("size"))


def _fill(call: Call) -> None:
    call.result = call.argument("to")
    word = repeated(call.argument("byte"), call.state) if "byte" in call.roles else 0
    call.access.fill(call.state, call.result, call.length("size"), word)


def _fill_within(call: Call) -> None:
    room = subtract(call.length("limit"), call.length("size"))
    if not 0 <= call.state.constraints.range(room)[0] <= call.state.constraints.range(room)[1] < 1 << 63:
        call.context.doubt("cannot show that this fills no more than its limit")
    _fill(call)
    call.result = anything(32)  # it refuses a size that is absurdly large


def _repeat(length: int) -> Model:
    def repeat(call: Call) -> None:
        pattern = call.access.summary(call.state, call.argument("source"), length)
        call.access.fill(call.state, call.argument("to"), call.length("size"), smeared(pattern, 8))

    return repeat


def _keep_registers(call: Call) -> None:
    call.result = call.state.registers[call.convention.result]


def _probe(call: Call) -> None:
    """It touches each page of the frame that its caller is about to make."""
    if not call.convention.probe_size:
        call.context.doubt("this platform has no such helper")
    elif secret_bits(call.state.registers[call.convention.probe_size]):
        call.context.reveal("branch", call.state)
    _keep_registers(call)


def _scan(call: Call, roles: tuple[str, ...], size: Number) -> None:
    """It stops at a byte that it looks for, so the bytes decide how long it runs."""
    words = [scanned(call.access, call.state, call.argument(role), size) for role in roles]
    if any(map(secret_bits, words)):
        call.context.reveal("branch", call.state)


def _compare(call: Call) -> None:
    _scan(call, ("source", "other"), call.length("size"))


def _compare_text(call: Call) -> None:
    """It stops where either string ends."""
    ends = [call.access.longest_text(call.state, call.argument(role)) for role in ("source", "other")]
    size = call.length("size") if "size" in call.roles else call.context.layout.any_size()
    most = min((end + 1 for end in ends if end is not None), default=None)
    _scan(call, ("source", "other"), size if most is None or (isinstance(size, int) and size < most) else _up_to(most))


def _up_to(most: int, least: int = 0) -> Number:
    return most if least == most else fresh(between(least, most), (least, most))


def _measure(call: Call) -> None:
    pointer = call.argument("text")
    most, least = call.access.longest_text(call.state, pointer), len(call.access.known_text(call.state, pointer)[0])
    call.result = length = call.context.layout.any_size() if most is None else _up_to(most, least)
    _scan(call, ("text",), plus(length, 1))


def _exit(call: Call) -> None:
    if has_secret_globals(call.state):
        call.context.doubt("destructors run here, and a global may lead them to a secret")
    call.abort()


def _terminate(call: Call) -> None:
    call.may_terminate(call.state)
    call.abort()


def throw(call: Call) -> None:
    call.unwind(call.state)
    call.abort()


def _throw_object(call: Call) -> None:
    """The object goes to a handler or to the caller, as a result would. Its type decides which."""
    destructor = call.argument("destructor")
    place = call.context.layout.in_image(destructor) if isinstance(destructor, Linear) else None
    name = library.name_at(call.context.image, place.address) if place and isinstance(place.address, int) else ""
    call.context.throws_own_types |= destructor != 0 and name not in library.FUNCTIONS
    if secret_bits(call.argument("type")) | secret_bits(destructor):
        call.context.reveal("branch", call.state)
    throw(call)


def _throw_message(call: Call) -> None:
    _check_printed(call)
    throw(call)


def _make_exception(call: Call) -> None:
    """It copies its message to the heap, and has a pointer to its methods and one to that copy."""
    _measure(call)
    call.unwind(call.state.copy())
    call.result = call.argument("to")
    call.access.fill(call.state, call.result, 2 * call.context.layout.word, anything(64, pointer=True))


def _destroy(call: Call) -> None:
    """On 32-bit Arm and Apple's AArch64, a destructor returns its object. Elsewhere nothing reads its result."""
    call.result = call.argument("block")


def _catch(call: Call) -> None:
    """Nothing says which object or pointer was thrown. It may be any, and may depend on a secret."""
    call.result = anything(64, secret=True, pointer=True)


def _end_catch(call: Call) -> None:
    if call.context.throws_own_types:
        call.context.doubt("this may run the destructor of an exception, which is not followed")


def _once(call: Call) -> None:
    """Nothing is known of its flag, so it may call the function or not."""
    _change_flag(call)
    call.callback, call.result = call.code_at(call.argument("function")), 0


def _change_flag(call: Call, size: int = 4) -> None:
    _scan(call, ("to",), size)
    call.access.fill(call.state, call.argument("to"), size, anything(64))


def _guard(call: Call) -> None:
    """Of a static variable's constructor. It says whether that has yet to run."""
    _change_flag(call, call.context.layout.word)
    call.result = anything(1)


def _print(call: Call) -> None:
    """There is no model of what it does, so the path must go on to abort."""
    _check_printed(call)
    note = Note(
        f"{call.context.log.models[call.function]} has no model, and the path goes on after it", call.context.address
    )
    call.state.unmodelled = call.state.unmodelled or note


def _check_printed(call: Call) -> None:
    name, roles = call.context.log.models[call.function], call.roles
    values = [
        *map(call.argument, roles),
        *(_text_at(call, call.argument(each)) for each in roles if each in ("text", "format")),
    ]
    values.append(call.access.load(call.state, call.context.layout.errno.base, 4))  # as `perror` and `%m` print it
    text = call.access.string(call.state, call.argument("format")) if "format" in roles else b""
    printed = None if text is None else _formatted(call, text)
    if printed is None or any(map(secret_bits, [*values, *printed])):
        call.context.doubt(f"{name} may be passed a secret")


def _formatted(call: Call, text: bytes) -> list[Value] | None:
    """What a format prints. None if it is not understood."""
    if call.context.layout.word < 8 and _WIDE_CONVERSION.search(text):  # it takes two words, which may be aligned
        return None
    integers, doubles, values = itertools.count(len(call.roles)), iter(call.convention.vector_arguments), list[Value]()
    for width, precision, kind in _CONVERSION.findall(text):
        values += [call.variadic(next(integers)) for part in (width, precision) if part == b"*"]
        if kind == b"s":
            values.append(_text_at(call, call.variadic(next(integers))))
        elif kind and (kind in _INTEGERS or (kind in _DOUBLES and call.convention.variadics != "usual")):
            values.append(call.variadic(next(integers)))
        elif kind and kind in _DOUBLES and (name := next(doubles, None)):
            values.append(extract(call.state.registers[name], 0, 64, call.state.constraints))
        elif kind not in (b"%", b"m"):
            return None
    return values


def _text_at(call: Call, pointer: Value) -> Value:
    is_constant = call.access.string(call.state, pointer) is not None
    return (
        0 if is_constant else call.access.summary(call.state, pointer, call.context.layout.any_size(), may_be_null=True)
    )


def allocate(call: Call, zeroed: bool = False) -> None:
    size, word = call.length("size"), call.context.layout.word
    if "count" in call.roles:
        product = number(
            apply("mul", 64, (call.length("count"), size), call.state.constraints), 64, call.state.constraints
        )
        size, zeroed = product if isinstance(product, int | Linear) else fresh(product), True
    is_large = 2 * word <= call.state.constraints.range(size)[0] < call.context.layout.largest_size
    alignment = call.length("alignment") if "alignment" in call.roles else 2 * word if is_large else word
    call.result = call.allocate(
        size, zeroed, alignment if isinstance(alignment, int) and alignment.bit_count() == 1 else 1
    )
    if "to" in call.roles:
        call.access.store(call.state, call.argument("to"), word, call.result)
        call.result = 0


def _allocate_or_throw(call: Call) -> None:
    if call.context.may_fail():
        if call.context.program.functions.is_called(library.SET_NEW_HANDLER):
            call.context.doubt("a handler from std::set_new_handler may run here, and is not followed")
        call.unwind(call.state.copy())
    allocate(call)


def _reallocate(call: Call) -> None:
    old, size = number(call.argument("block"), 64, call.state.constraints), call.length("size")
    allocate(call)
    root = split_base(old)[0] if isinstance(old, Linear) else None
    block = root.region if root and root.form is old else None
    if isinstance(block, Allocation) and isinstance(size, int) and isinstance(block.size, int):
        call.access.copy(call.state, call.result, old, min(size, block.size))
    elif old != 0:
        call.access.fill(
            call.state, call.result, size, call.access.summary(call.state, old, call.context.layout.any_size())
        )


def _succeed(call: Call) -> None:
    call.result = 0


def _draw(call: Call) -> None:
    call.context.log.made_secrets = True
    if call.roles:
        call.access.fill(call.state, call.argument("to"), call.length("size"), anything(64, secret=True))


def _count_drawn(call: Call) -> None:
    call.result = wanted = call.length("size")
    if (
        not 0
        <= call.state.constraints.range(wanted)[0]
        <= call.state.constraints.range(wanted)[1]
        <= _LARGEST_WHOLE_DRAW
    ):
        short = call.may_fail(given := call.context.layout.any_size())
        short.state.constraints = short.state.constraints.copy()
        short.state.constraints.narrow(subtract(wanted, given), (1, WORD))


def _draw_word(call: Call) -> None:
    call.result = anything(64, secret=True)  # RISC-V extends it by its sign


def _ask(call: Call) -> None:
    """The result is public and unknown, and so covers a failure too."""
    call.failures.clear()


def _errno(call: Call) -> None:
    call.result = call.context.layout.errno.base


def _thread_variable(call: Call) -> None:
    index, layout = call.argument("source"), call.context.layout
    offset = call.offset(call.word_at(index), call.word_at(index, layout.word))
    call.result = call.offset(layout.address(call.context.image.thread_pointer), offset)


def _thread_address(call: Call) -> None:
    call.result = call.word_at(call.argument("source"), 2 * call.context.layout.word)


def _thread_offset(call: Call) -> None:
    call.result = call.word_at(call.state.registers[call.convention.result], call.context.layout.word)


_EFFECTS: dict[str, Model] = {
    "copy": _copy,
    "copy_and_advance": _copy_and_advance,
    "fill": _fill,
    "fill_within": _fill_within,
    **{f"repeat_{length}": _repeat(length) for length in (4, 8, 16)},
    "probe": _probe,
    "check_cookie": _keep_registers,
    "compare": _compare,
    "compare_text": _compare_text,
    "measure": _measure,
    "allocate": allocate,
    "allocate_or_throw": _allocate_or_throw,
    "reallocate": _reallocate,
    "succeed": _succeed,
    "draw": _succeed,
    "draw_and_count": _count_drawn,
    "draw_word": _draw_word,
    "ask_kernel": _ask,
    "ask_system": _ask,
    "errno": _errno,
    "thread_variable": _thread_variable,
    "thread_address": _thread_address,
    "thread_offset": _thread_offset,
    "abort": Call.abort,
    "terminate": _terminate,
    "exit": _exit,
    "throw": throw,
    "throw_object": _throw_object,
    "throw_message": _throw_message,
    "make_exception": _make_exception,
    "destroy": _destroy,
    "catch": _catch,
    "end_catch": _end_catch,
    "print": _print,
    "once": _once,
    "guard": _guard,
    "mark_public": lambda call: marks.mark_public(
        call.access, call.state, call.argument("to"), call.length("size"), _BY_SANITIZER
    ),
    "check_public": lambda call: marks.check_public(
        call.access, call.state, call.argument("source"), call.length("size")
    ),
    "mark_bits": lambda call: marks.mark_bits(
        call.access, call.state, call.argument("to"), call.argument("source"), call.length("size"), _BY_SANITIZER
    ),
}
