"""What each function of the C and C++ libraries does. Each engine gives meaning to the effects that it can follow.

An engine treats a function whose effect it lacks like one that is not listed.
"""

import re
from typing import NamedTuple

from ctcheck.binary.image import Image

DECIDING = ("size", "count", "limit", "alignment", "key")  # the roles of numbers that its time depends on
SET_TERMINATE, SET_NEW_HANDLER = "_ZSt13set_terminatePFvvE", "_ZSt15set_new_handlerPFvvE"


class Function(NamedTuple):
    """`roles` name its arguments. It may fail and return `failure`. Unless it is `pure`, it may set errno.

    If it `keeps` a pointer, it may return or store one that it is given, or write another through it.
    """

    effect: str
    roles: tuple[str, ...]
    failure: range | None
    pure: bool
    keeps: bool


FUNCTIONS: dict[str, Function] = {}
_NULL, _MINUS_ONE, _ERROR_NUMBER = range(1), range(-1, 0), range(1, 4096)
_EXCEPTIONS = "logic_error domain_error invalid_argument length_error out_of_range"  # the classes of <stdexcept>
_EXCEPTIONS += " runtime_error range_error overflow_error underflow_error"


def _add(
    effect: str, names: str, roles: str = "", failure: range | None = None, pure: bool = False, keeps: bool = False
) -> None:
    FUNCTIONS.update(dict.fromkeys(names.split(), Function(effect, tuple(roles.split()), failure, pure, keeps)))


_add("copy", "memcpy memmove", "to source size", pure=True, keeps=True)
_add("copy_and_advance", "mempcpy", "to source size", pure=True, keeps=True)
_add("fill", "memset memset_explicit", "to byte size", pure=True, keeps=True)
_add("fill", "bzero __bzero explicit_bzero", "to size", pure=True, keeps=True)
for _name in ("memcpy", "memmove", "mempcpy", "memset", "explicit_bzero"):  # the fortified forms check a limit first
    FUNCTIONS[f"__{_name}_chk"] = FUNCTIONS[_name]._replace(roles=(*FUNCTIONS[_name].roles, "limit"))
for _aligned in ("", "4", "8"):  # Arm's run-time ABI
    _add("copy", f"__aeabi_memcpy{_aligned} __aeabi_memmove{_aligned}", "to source size", pure=True, keeps=True)
    _add("fill", f"__aeabi_memset{_aligned}", "to size byte", pure=True, keeps=True)
    _add("fill", f"__aeabi_memclr{_aligned}", "to size", pure=True, keeps=True)
_add("fill_within", "memset_s", "to limit byte size", pure=True, keeps=True)
for _size in (4, 8, 16):
    _add(f"repeat_{_size}", f"memset_pattern{_size}", "to source size", pure=True, keeps=True)
_add("compare", "memcmp bcmp __memcmpeq", "source other size", pure=True)
_add("compare_text", "strncmp strncasecmp", "source other size", pure=True)
_add("compare_text", "strcmp strcasecmp", "source other", pure=True)
_add("measure", "strlen", "text", pure=True)

_add("allocate", "malloc", "size", _NULL)
_add("allocate", "calloc", "count size", _NULL)
_add("allocate", "aligned_alloc memalign", "alignment size", _NULL)
_add("allocate", "posix_memalign", "to alignment size", _ERROR_NUMBER, keeps=True)
_add("allocate_or_throw", "_Znwm _Znam _Znwj _Znaj _Znwy _Znay ??2@YAPEAX_K@Z ??_U@YAPEAX_K@Z", "size")
_add("reallocate", "realloc", "block size", _NULL, keeps=True)
_add("succeed", "free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvj _ZdaPvj", "block", pure=True)
_add("succeed", "_ZdlPvy _ZdaPvy ??3@YAXPEAX@Z ??3@YAXPEAX_K@Z ??_V@YAXPEAX@Z ??_V@YAXPEAX_K@Z", "block", pure=True)
_add("succeed", "mlock munlock", "block size", _MINUS_ONE)
_add("succeed", "pthread_mutex_lock pthread_mutex_unlock pthread_rwlock_unlock", "block", _ERROR_NUMBER)
_add("succeed", "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_mutex_trylock", "block", _ERROR_NUMBER)
_add(
    "succeed",
    "pthread_mutex_init pthread_mutex_destroy pthread_rwlock_init pthread_rwlock_destroy",
    "block",
    _ERROR_NUMBER,
)
_add("succeed", "pthread_spin_lock pthread_spin_unlock mtx_lock mtx_unlock", "block", _ERROR_NUMBER)

_add("draw", "arc4random_buf", "to size", keeps=True)
_add("draw", "getentropy", "to size", _MINUS_ONE, keeps=True)
_add("draw_and_count", "getrandom", "to size", _MINUS_ONE, keeps=True)
_add("draw_word", "arc4random")
_add("ask_kernel", "getauxval __getauxval", "key", _NULL)
_add("ask_system", "sysconf", "key")
_add("ask_system", "getpid getpagesize")

_add("errno", "__errno_location __error _errno __errno", pure=True)
_add("thread_variable", "__tls_get_addr", "source", pure=True, keeps=True)
_add("thread_address", "_tlv_bootstrap", "source", pure=True, keeps=True)
_add("thread_offset", "__tlsdesc_return", pure=True, keeps=True)
# Compilers call these by themselves, and count on them to leave every register alone.
_add("probe", "__chkstk ___chkstk_ms __chkstk_darwin ___chkstk_darwin", pure=True)
_add("check_cookie", "__security_check_cookie", pure=True)

_add("abort", "abort _exit _Exit __assert_fail __assert __stack_chk_fail __stack_chk_fail_local", pure=True)
_add("abort", "__chk_fail __fortify_fail __libc_fatal", pure=True)
_add("abort", "__assert_rtn __assert_func", pure=True)
_add("exit", "exit quick_exit", pure=True)
_add("throw", "_Unwind_Resume", pure=True, keeps=True)
_add("throw", "__cxa_rethrow _ZSt17__throw_bad_allocv _ZSt28__throw_bad_array_new_lengthv", pure=True)
_add("throw_object", "__cxa_throw", "block type destructor", keeps=True)
_add("throw_message", "_ZSt24__throw_out_of_range_fmtPKcz", "format")
_add("allocate", "__cxa_allocate_exception", "size")
_add("succeed", "__cxa_free_exception", "block", pure=True)
_add("catch", "__cxa_begin_catch", pure=True, keeps=True)
_add("end_catch", "__cxa_end_catch")
_add("terminate", "_ZSt9terminatev", pure=True)
for _name in _EXCEPTIONS.split():
    _class = f"_ZNSt{len(_name)}{_name}"
    _add("make_exception", f"{_class}C1EPKc {_class}C2EPKc", "to text", keeps=True)
    _add("destroy", f"{_class}D1Ev {_class}D2Ev", "block", keeps=True)
    _add("throw_message", f"_ZSt{len(_name) + 8}__throw_{_name}PKc", "text")
_add("print", "printf", "format")
_add("print", "fprintf __printf_chk", "stream format")
_add("print", "__fprintf_chk", "stream flag format")
_add("print", "puts perror", "text")
_add("print", "fputs", "text stream")
_add("print", "fwrite", "text size count stream")
_add("print", "write", "stream text size")
_add("print", "fflush raise", "key")

_add("draw", "__msan_poison __msan_allocated_memory", "to size", pure=True, keeps=True)
_add("mark_public", "__msan_unpoison", "to size", pure=True)
_add("mark_bits", "__msan_partial_poison", "to source size", pure=True, keeps=True)
_add("check_public", "__msan_check_mem_is_initialized", "source size", pure=True)

_add("once", "pthread_once call_once", "to function")
_add("guard", "__cxa_guard_acquire __cxa_guard_release __cxa_guard_abort", "to", keeps=True)
_add("set_up", "getenv secure_getenv")
_add("set_up", "madvise __cxa_atexit atexit __gmon_start__", keeps=True)
_add("other", "open pthread_key_create __cxa_finalize")
_add("other", "_ITM_registerTMCloneTable _ITM_deregisterTMCloneTable")

FREEING = {
    name for name in FUNCTIONS if re.fullmatch(r"free|realloc|__cxa_free_exception|_Zd[la]Pv.*|\?\?(3|_V)@.*", name)
}


def name_at(image: Image, address: int) -> str:
    """Of a function of the system's own libraries, or else empty. A binary's own code is not one, whatever its name."""
    ifunc = image.ifunc_at(address)
    if outside := ifunc if ifunc and image.defines("__libc_start_main") else image.import_at(address):
        return outside.name
    return image.stored_name(address) if image.system_library(address) == "c++" else image.runtime_name(address)


def keeps_registers(image: Image, address: int) -> bool:
    function = FUNCTIONS.get(name_at(image, address))
    return function is not None and function.effect in ("probe", "check_cookie")
