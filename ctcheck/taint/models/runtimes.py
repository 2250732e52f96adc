"""Models of the parts of Rust's and Go's runtimes that cryptographic code calls."""

import re

from ctcheck.binary.demangle import demangle, is_rust, without_type_arguments
from ctcheck.binary.image import Image
from ctcheck.isa.operations import mask
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, between, bits
from ctcheck.taint.domains.linear import Linear, Number, add, fresh, subtract
from ctcheck.taint.domains.regions import PUBLIC_WORD, Allocation
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.models import libc
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.semantics.leftovers import may_fault

_GOROUTINE_SIZE, _STACK_LIMIT = 1 << 10, 16
_KIND_OF_TYPE, _STRING = 23, 24  # where a type's descriptor has its kind
_NO_COLLECTION = "Go's garbage collector is not running."


def _names(prefix: str, words: str) -> set[str]:
    return {prefix + word for word in words.split()}


# Each of these never returns. One that is not listed is followed until it calls one that is.
_RUST_PANICS = {
    *_names("core::panicking::", "panic panic_explicit panic_bounds_check"),
    *_names("core::panicking::panic_const::panic_const_", "div_by_zero rem_by_zero div_overflow rem_overflow"),
    *_names("core::panicking::panic_const::panic_const_", "add_overflow sub_overflow mul_overflow neg_overflow"),
    *_names("core::panicking::panic_const::panic_const_", "shl_overflow shr_overflow"),
    "core::option::unwrap_failed",
    *_names("core::cell::", "panic_already_borrowed panic_already_mutably_borrowed"),
    *_names("core::slice::index::slice_", "index_fail index_order_fail start_index_len_fail end_index_len_fail"),
    *_names("core::slice::index::slice_", "start_index_overflow_fail end_index_overflow_fail"),
    "core::slice::copy_from_slice_impl::len_mismatch_fail",
    "core::slice::<impl [T]>::copy_from_slice::len_mismatch_fail",
    "<[_]>::copy_from_slice::len_mismatch_fail",
    *_names("alloc::", "alloc::handle_alloc_error raw_vec::capacity_overflow raw_vec::handle_error"),
}
_RUST_ABORTS = {
    *_names("core::panicking::panic_", "nounwind nounwind_nobacktrace cannot_unwind in_cleanup no_unwind"),
    *_names("core::panicking::panic_", "misaligned_pointer_dereference null_pointer_dereference"),
    "std::process::abort",
}
# These format or keep the objects that some of their arguments point to.
_RUST_OBJECTS = {
    **dict.fromkeys(_names("core::panicking::", "panic_display unreachable_display"), (0,)),
    **dict.fromkeys(_names("std::panicking::", "begin_panic rust_panic rust_panic_with_hook resume_unwind"), (0,)),
    "std::panicking::rust_panic_without_hook": (0,),
    "core::str::slice_error_fail": (0,),
    "core::panicking::assert_failed": (1, 2),
    "core::panicking::assert_failed_inner": (1, 3),
}
_INTEGER = r"[iu](8|16|32|64|size)"
_FORMATS_INTEGER = re.compile(
    rf"(<|core::fmt::num::(imp::)?<impl core::fmt::\w+ for ){_INTEGER}( as core::fmt::\w+)?>::fmt"
)
_GO_BOUNDS = "Index SliceAlen SliceAcap SliceB Slice3Alen Slice3Acap Slice3B Slice3C"
_GO_PANICS = {
    *(
        f"runtime.{kind}{check}{sign}"
        for kind in ("panic", "goPanic")
        for check in _GO_BOUNDS.split()
        for sign in ("", "U")
    ),
    *_names("runtime.", "goPanicSliceConvert panicSliceConvert panicBounds panicdivide panicoverflow panicshift"),
    *_names("runtime.panic", "mem memAddr dottypeE dottypeI nildottype makeslicelen makeslicecap wrap rangestate"),
    *_names("runtime.panicunsafe", "slicelen slicenilptr stringlen stringnilptr"),
}
_GO_BARRIERS = _names("gcWriteBarrier", "1 2 3 4 5 6 7 8 BP BX CX DX SI R8 R9") | {"gcWriteBarrier"}
_OLD_MESSAGE_WORDS = 6
_MOST_WIDTHS = 16


def model(image: Image, address: int) -> tuple[str, Model] | None:
    stored = image.stored_name(address)
    if image.is_go:
        name = stored.removesuffix(".abi0")  # such a wrapper gives its results on the stack, so it is followed
        found = _GO.get(name) or _GO_ALLOCATORS.get(stored)
    elif is_rust(stored):
        found = _RUST.get(name := demangle(stored)) or _RUST.get(name := without_type_arguments(name))
        found = found or _rust_memory(image, address, name.removeprefix("__rustc::"))
    else:  # a static program has its own unwinder
        found = libc.throw if (name := stored) == "_Unwind_Resume" else _rust_memory(image, address, name)
    return None if found is None else (name, found)


def _rust_memory(image: Image, address: int, name: str) -> Model | None:
    """Only the default allocator has a model. The functions in front of it may be the program's own."""
    if name == "__rust_no_alloc_shim_is_unstable_v2":
        return _nothing
    prefix, _, function = name[2:].partition("_")
    is_default = name.startswith("__") and (prefix == "rdl" or (prefix == "rust" and image.import_at(address)))
    return _RUST_MEMORY.get(function) if is_default else None


def _throws(call: Call, may_show_secret: bool) -> None:
    """The runtime formats a message with functions of the program's, which are not followed."""
    if may_show_secret:
        call.context.doubt("the message of this panic may hold a secret")
    libc.throw(call)


def _panic_with_objects(indices: tuple[int, ...]) -> Model:
    def panic(call: Call) -> None:
        name = demangle(call.context.image.stored_name(call.function))
        size = 8 if re.search(rf"::<{_INTEGER}(, {_INTEGER})?>$", name) else None
        shows_secret = any(call.may_lead_to_secret(call.argument(index), size) for index in indices)
        message = max(indices) + 1 + name.endswith("_inner")  # an assertion's own follows its two values
        _throws(call, shows_secret or ("assert_failed" in name and _message_has_secret(call, message)))

    return panic


def _unwrap_failed(call: Call) -> None:
    """It takes a message, the error, and a table whose second word is the error's size."""
    size = call.word_at(call.argument(3), call.context.layout.word)
    shows_secret = call.may_lead_to_secret(call.argument(2), size if isinstance(size, int) else None)
    _panic_with_text(call, shows_secret)


def _panic_with_text(call: Call, shows_secret: bool = False) -> None:
    _throws(call, shows_secret or call.may_lead_to_secret(call.argument(0), call.length(1)))


def _panic_with_format(call: Call) -> None:
    _throws(call, _message_has_secret(call, 0))


def _message_has_secret(call: Call, first: int) -> bool:
    """Its values are an array of pairs. That is its second argument, or in older releases a field of the `first`."""
    arrays = [call.argument(first + 1), *_words_at(call, call.argument(first), _OLD_MESSAGE_WORDS)]
    return any(_formats_secret(call, array) for array in arrays)


def _formats_secret(call: Call, array: Value) -> bool:
    """Each pair is a pointer to a value and the function that formats it, or else a null pointer and a width."""
    widths = 0
    while len(pair := _words_at(call, array, 2)) == 2:
        array = call.offset(array, 2 * call.context.layout.word)
        if 0 in pair and (widths := widths + 1) <= _MOST_WIDTHS:
            continue
        place = call.context.layout.in_image(pair[1]) if isinstance(pair[1], Linear) else None
        if not (place and isinstance(place.address, int)):
            return False
        if not (call.context.image.is_code(place.address) or call.context.image.import_at(place.address)):
            return False
        is_integer = _FORMATS_INTEGER.fullmatch(demangle(call.context.image.stored_name(place.address)))
        if call.may_lead_to_secret(pair[0], 8 if is_integer else None):
            return True
    return False


def _words_at(call: Call, pointer: Value, count: int) -> list[Value]:
    """If it points into the stack."""
    is_local = isinstance(pointer, Linear) and call.context.stack.depth_of(pointer) is not None
    return [call.word_at(pointer, call.context.layout.word * index) for index in range(count * is_local)]


def start_go(context: Context, state: State) -> None:
    """Go's code counts on a register that holds the running goroutine, and on x86-64 on one that holds zero.

    There it fetches the goroutine again from thread-local storage after each call into assembly.
    """
    layout, arch, image = context.layout, context.arch, context.image
    goroutine = Allocation(layout, "the goroutine", _GOROUTINE_SIZE, _GOROUTINE_SIZE, PUBLIC_WORD, 8).base
    if context.settings.from_start and not context.settings.wiped:  # so that set-up passes each check of its stack
        state.memory.write(goroutine.region, goroutine.at + _STACK_LIMIT, layout.word, 0, state.constraints)
    for name, role in arch.go_registers.items():
        state.registers[name] = goroutine if role == "goroutine" else bits(0, mask(arch.registers[name]) & ~mask(128))
    slot = image.lookup("runtime.tlsg").address if image.defines("runtime.tlsg") else image.thread_pointer - layout.word
    if (data := layout.data_at(slot)) and data.section.group == image.thread_pointer:
        state.memory.write(data, data.origin + slot, layout.word, goroutine, state.constraints)
    context.assume(_NO_COLLECTION)
    flag = image.lookup("runtime.writeBarrier").address if image.defines("runtime.writeBarrier") else 0
    if data := layout.data_at(flag):
        state.memory.write(data, data.origin + flag, 4, 0, state.constraints)


def _rust_allocate(zeroed: bool) -> Model:
    def allocate(call: Call) -> None:
        call.roles = ("size", "alignment")
        if call.context.may_fail():
            call.may_fail(0)
        libc.allocate(call, zeroed)

    return allocate


def _rust_free(call: Call) -> None:
    call.length(0)
    call.length(1)
    call.give_up(block := call.argument(0))
    if call.context.plan.reuses_heap:
        libc.mark_freed(call, block)
    else:  # on a right path, Rust touches it no more
        libc.note_freed(call, block)


def _nothing(call: Call) -> None:
    pass


def _go_panic(call: Call) -> None:
    may_fault(call.context, call.state)
    call.abort()


def _go_panic_with_value(call: Call) -> None:
    """The runtime prints it, and may call its methods to do so."""
    kind, value = call.argument(0), call.argument(1)
    if isinstance(kind, Linear) and call.access.load(call.state, call.offset(kind, _KIND_OF_TYPE), 1) == _STRING:
        text, length = call.word_at(value), call.word_at(value, call.context.layout.word)
        shows_secret = secret_bits(length) or call.may_lead_to_secret(text, length if isinstance(length, int) else None)
    else:
        shows_secret = call.may_lead_to_secret(value)
    if shows_secret:
        call.context.doubt("the value of this panic may hold a secret")
    _go_panic(call)


def _without_collector(call: Call) -> None:
    """It does nothing unless the collector runs."""
    call.context.assume(_NO_COLLECTION)


def _grow_stack(call: Call) -> None:
    """The runtime starts the function again on a larger stack, where it takes the other side of the check."""
    for observer in call.context.observers:
        observer.stack_moves(call.state)
    raise PathEndedError


def _collect(call: Call) -> None:
    """Code calls a write barrier only while the collector runs. In a stripped program, that flag has no name."""
    call.context.assume(_NO_COLLECTION)
    raise PathEndedError


def _size_of(call: Call, index: int) -> int:
    """Of the type that an argument describes. A descriptor starts with it."""
    size = call.word_at(call.argument(index))
    if not isinstance(size, int):
        call.context.doubt("cannot tell which type this allocates")
        raise PathEndedError
    return size


def _new_object(call: Call) -> None:
    call.result = call.allocate(_size_of(call, 0), zeroed=True)


def _make_slice(call: Call) -> None:
    call.length(1)  # it is compared with the capacity
    may_fault(call.context, call.state)
    call.result = call.allocate(add(0, call.length(2), _size_of(call, 0)), zeroed=True)


def _allocate_for_go(call: Call) -> None:
    wants_zeros = call.argument(2)
    zeroed = bool(wants_zeros.ones & 1) if isinstance(wants_zeros, Bits) else wants_zeros == 1
    call.result = call.allocate(call.length(0), zeroed)


def _grow_slice(call: Call) -> None:
    """It takes the old elements, the new length, the old capacity, how many are added and their type."""
    old, length, element = call.argument(0), call.length(1), _size_of(call, 4)
    call.length(2)  # the new capacity depends on it
    may_fault(call.context, call.state)
    most = call.context.layout.largest_size // max(element, 1)
    capacity: Number = add(length, fresh(between(0, most), (0, most)))
    kept = add(0, subtract(length, call.length(3)), element)
    call.result = call.allocate(add(0, capacity, element))
    call.access.copy(call.state, call.result, old, kept)
    call.state.registers.update(zip(call.convention.arguments[1:], (length, capacity), strict=False))


_RUST_MEMORY: dict[str, Model] = {
    "alloc": _rust_allocate(zeroed=False),
    "alloc_zeroed": _rust_allocate(zeroed=True),
    "dealloc": _rust_free,
}
_RUST: dict[str, Model] = {
    **dict.fromkeys(_RUST_PANICS, libc.throw),
    **dict.fromkeys(_RUST_ABORTS, Call.abort),
    **{name: _panic_with_objects(indices) for name, indices in _RUST_OBJECTS.items()},
    **dict.fromkeys(_names("core::panicking::", "panic_fmt panic_nounwind_fmt"), _panic_with_format),
    **dict.fromkeys(_names("core::", "option::expect_failed panicking::panic_str"), _panic_with_text),
    "core::result::unwrap_failed": _unwrap_failed,
}
_GO: dict[str, Model | None] = {
    **dict.fromkeys(_GO_PANICS, _go_panic),
    **dict.fromkeys((prefix + name for name in _GO_BARRIERS for prefix in ("", "runtime.")), _collect),
    **dict.fromkeys(
        _names("runtime.", "wbMove wbZero bulkBarrierPreWrite bulkBarrierPreWriteSrcOnly"), _without_collector
    ),
    "runtime.gopanic": _go_panic_with_value,
    "runtime.throw": Call.abort,
    "runtime.fatal": Call.abort,
    "runtime.morestack": _grow_stack,
    "runtime.morestack_noctxt": _grow_stack,
    "runtime.memmove": libc.model("memmove"),
    "runtime.memclrNoHeapPointers": libc.model("bzero"),
}
_GO_ALLOCATORS: dict[str, Model] = {
    "runtime.newobject": _new_object,
    "runtime.makeslice": _make_slice,
    "runtime.growslice": _grow_slice,
    "runtime.mallocgc": _allocate_for_go,
}
