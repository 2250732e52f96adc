"""What the C library does in a new process, which has an empty environment and no files.

Each function here is given only public arguments, and text that is known. It is written once, for any
engine that is a `Host`.
"""

import errno
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

Word = Any  # whatever the host holds in a register

MOST_KEYS = 128
SINGLE_THREADED = "__libc_single_threaded"  # a byte, which is 1
_INT = (1 << 32) - 1
_SIGNAL_SET, _SIGNAL_ACTION = 128, 152  # bytes
# None of these changes what this process reads. The last is refused, and only tests whether advice is heeded.
_HARMLESS_ADVICE = (0, 1, 2, 3, 10, 11, 14, 15, 16, 17, 18, 19, _INT)
_MAP_ANONYMOUS, _PAGE = 0x20, 4096


class UnknownError(Exception):
    """An argument is not known. A function finds that out before it changes anything."""


class Host(Protocol):
    word: int
    keys: Word  # zeros at first: how many keys the thread has, and then the value of each

    def number(self, value: Word) -> int: ...
    def text(self, pointer: Word, most: int | None = None) -> bytes:
        """Without its last zero."""

    def read(self, pointer: Word, size: int) -> bytes: ...
    def write(self, pointer: Word, content: bytes) -> None: ...
    def load(self, pointer: Word) -> Word: ...
    def store(self, pointer: Word, value: Word) -> None: ...
    def plus(self, pointer: Word, distance: int) -> Word: ...
    def allocate(self, size: Word, alignment: int) -> Word:
        """Zeros."""

    def set_errno(self, number: int) -> None: ...
    def anything(self) -> Word:
        """A public number that differs from one process to the next. It may mean a failure, and set errno."""

    def fill_with_anything(self, pointer: Word, size: int) -> None: ...
    def require_public(self, pointer: Word, size: int) -> None: ...
    def has_new_environment(self) -> bool: ...
    def with_sign_of(self, difference: int) -> Word:
        """An `int`, of which only the sign is promised."""


class Function(NamedTuple):
    """`run` takes the host and so many arguments."""

    run: Callable[..., Word]
    arguments: int


FUNCTIONS: dict[str, Function] = {}


def _for(names: str) -> Callable[[Callable[..., Word]], None]:
    return lambda run: FUNCTIONS.update(dict.fromkeys(names.split(), Function(run, run.__code__.co_argcount - 1)))


def _failing(result: int) -> Callable[..., Word]:
    def fail(host: Host, path: Word) -> int:
        host.text(path)
        host.set_errno(errno.ENOENT)
        return result

    return fail


_for("fopen fopen64 opendir dlopen")(_failing(0))
_for("open open64 __open_2 __open64_2 access stat stat64 lstat lstat64")(_failing(-1))
# What these register is run by an exit or a fork, which has no model.
_for("atexit __cxa_atexit __cxa_thread_atexit_impl pthread_atfork __register_atfork")(lambda host: 0)
_for("__gmon_start__ _ITM_registerTMCloneTable")(lambda host: 0)
_for("getuid geteuid getgid getegid pthread_self clock")(lambda host: host.anything())


@_for("getenv secure_getenv __secure_getenv")
def _variable(host: Host, name: Word) -> int:
    host.text(name)
    if host.has_new_environment():
        raise UnknownError
    return 0


@_for("bindtextdomain")
def _bind_messages(host: Host, domain: Word, folder: Word) -> Word:
    host.text(domain)
    host.text(folder)
    return host.anything()


@_for("madvise")
def _advise(host: Host, start: Word, size: Word, advice: Word) -> Word:
    if host.number(advice) & _INT not in _HARMLESS_ADVICE:
        raise UnknownError
    return host.anything()


def _may_fill(host: Host, pointer: Word, size: int) -> None:
    """It may leave any of the bytes as they are."""
    host.require_public(pointer, size)
    host.fill_with_anything(pointer, size)


@_for("time")
def _time(host: Host, to: Word) -> Word:
    if to != 0:
        host.fill_with_anything(to, host.word)
    return host.anything()


@_for("gettimeofday")
def _time_of_day(host: Host, to: Word, zone: Word) -> Word:
    if zone != 0:
        raise UnknownError
    host.fill_with_anything(to, 2 * host.word)
    return 0


@_for("clock_gettime")
def _read_clock(host: Host, which: Word, to: Word) -> Word:
    _may_fill(host, to, 2 * host.word)
    return host.anything()


def _set_signals(host: Host, signals: Word) -> Word:
    _may_fill(host, signals, _SIGNAL_SET)
    return host.anything()


_for("sigemptyset sigfillset")(_set_signals)
_for("sigaddset sigdelset")(lambda host, signals, signal: _set_signals(host, signals))


def _giving_old(size: int) -> Callable[..., Word]:
    def change(host: Host, which: Word, new: Word, old: Word) -> Word:
        if new != 0:
            host.require_public(new, size)
        if old != 0:
            _may_fill(host, old, size)
        return host.anything()

    return change


_for("sigprocmask pthread_sigmask")(_giving_old(_SIGNAL_SET))
_for("sigaction")(_giving_old(_SIGNAL_ACTION))


@_for("mmap mmap64")
def _map(host: Host, where: Word, size: Word, protection: Word, flags: Word) -> Word:
    if where != 0 or not host.number(flags) & _MAP_ANONYMOUS or host.number(protection) & 7 != 3:
        raise UnknownError
    return host.allocate(size, _PAGE)


@_for("pthread_key_create")
def _create_key(host: Host, to: Word) -> int:
    key = host.number(host.load(host.keys))
    if key >= MOST_KEYS:
        raise UnknownError
    host.store(host.keys, key + 1)
    host.write(to, key.to_bytes(4, "little"))
    return 0


def _slot(host: Host, key: Word) -> Word:
    if (number := host.number(key) & _INT) >= host.number(host.load(host.keys)):
        raise UnknownError
    return host.plus(host.keys, host.word * (1 + number))


_for("pthread_getspecific")(lambda host, key: host.load(_slot(host, key)))


@_for("pthread_setspecific")
def _set_key(host: Host, key: Word, value: Word) -> int:
    host.store(_slot(host, key), value)
    return 0


def _order(host: Host, a: bytes, b: bytes) -> Word:
    return host.with_sign_of((a > b) - (a < b))


_for("strlen")(lambda host, text: len(host.text(text)))
_for("strnlen")(lambda host, text, most: len(host.text(text, host.number(most))))
_for("strcmp")(lambda host, a, b: _order(host, host.text(a), host.text(b)))
_for("strcasecmp")(lambda host, a, b: _order(host, host.text(a).lower(), host.text(b).lower()))
_for("strncmp")(lambda host, a, b, most: _order(host, *(host.text(each, host.number(most)) for each in (a, b))))
_for("strncasecmp")(
    lambda host, a, b, most: _order(host, *(host.text(each, host.number(most)).lower() for each in (a, b)))
)
_for("memcmp bcmp __memcmpeq")(
    lambda host, a, b, size: _order(host, *(host.read(each, host.number(size)) for each in (a, b)))
)


def _found(host: Host, pointer: Word, position: int) -> Word:
    return 0 if position < 0 else host.plus(pointer, position)


def _span(host: Host, text: Word, chosen: Word, is_in: bool) -> int:
    content, choice = host.text(text), host.text(chosen)
    return next((at for at, byte in enumerate(content) if (byte in choice) != is_in), len(content))


_for("strchr")(lambda host, text, byte: _found(host, text, (host.text(text) + b"\0").find(host.number(byte) & 255)))
_for("strrchr")(lambda host, text, byte: _found(host, text, (host.text(text) + b"\0").rfind(host.number(byte) & 255)))
_for("memchr")(
    lambda host, start, byte, size: _found(
        host, start, host.read(start, host.number(size)).find(host.number(byte) & 255)
    )
)
_for("strstr")(lambda host, text, part: _found(host, text, host.text(text).find(host.text(part))))
_for("strspn")(lambda host, text, chosen: _span(host, text, chosen, True))
_for("strcspn")(lambda host, text, chosen: _span(host, text, chosen, False))


@_for("strpbrk")
def _find_any(host: Host, text: Word, chosen: Word) -> Word:
    position = _span(host, text, chosen, False)
    return _found(host, text, position if position < len(host.text(text)) else -1)


def _copy_text(host: Host, to: Word, source: Word) -> Word:
    """Gives the address of the new zero."""
    content = host.text(source)
    host.write(to, content + b"\0")
    return host.plus(to, len(content))


_for("stpcpy __stpcpy_chk")(_copy_text)


@_for("strcpy __strcpy_chk")
def _copy(host: Host, to: Word, source: Word) -> Word:
    _copy_text(host, to, source)
    return to


@_for("strcat __strcat_chk")
def _append(host: Host, to: Word, source: Word) -> Word:
    _copy_text(host, host.plus(to, len(host.text(to))), source)
    return to


@_for("strncpy __strncpy_chk")
def _copy_padded(host: Host, to: Word, source: Word, size: Word) -> Word:
    if (count := host.number(size)) > 1 << 20:
        raise UnknownError
    host.write(to, host.text(source, count).ljust(count, b"\0"))
    return to


@_for("strdup __strdup")
def _duplicate(host: Host, source: Word) -> Word:
    block = host.allocate(len(host.text(source)) + 1, host.word)
    _copy_text(host, block, source)
    return block
