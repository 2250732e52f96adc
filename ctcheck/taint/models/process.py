"""The C library in a new process. Where its arguments are not known, a function is what it would be elsewhere."""

from ctcheck.platform import library, process
from ctcheck.platform.process import UnknownError
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import anything, between
from ctcheck.taint.domains.linear import WORD, Linear, add, fresh, plus
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.values import Value, extract, secret_bits
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.models.libc import may_set_errno

_DONE = 2  # as glibc marks a flag of `pthread_once`
_ENVIRONMENT = ("environ", "_environ", "__environ")
_LARGEST_INT = (1 << 31) - 1


def model(name: str, usual: Model | None) -> Model | None:
    effect = library.FUNCTIONS[name].effect if name in library.FUNCTIONS else ""
    function = _EFFECTS.get(effect) or process.FUNCTIONS.get(name)
    if function is None:
        return usual

    def run(call: Call) -> None:
        try:
            arguments = list(map(call.argument, range(function.arguments)))
            if any(map(secret_bits, arguments)):
                raise UnknownError
            result = function.run(Host(call), *arguments)
            call.result = result & WORD if isinstance(result, int) else result
        except UnknownError:
            if usual:
                usual(call)
            else:
                call.context.doubt(f"{name} is followed only where its arguments are known")
                call.abort()

    return run


class Host:
    def __init__(self, call: Call) -> None:
        self.call, self._access, self._state = call, call.access, call.state
        self.word = call.context.layout.word

    @property
    def keys(self) -> Value:
        return self.call.context.layout.kept_by_model("the thread's keys", self.word * (1 + process.MOST_KEYS)).base

    def number(self, value: Value) -> int:
        known = self._state.constraints.constant(value) if isinstance(value, Linear) and not value.secret else value
        if not isinstance(known, int):
            raise UnknownError
        return known

    def text(self, pointer: Value, most: int | None = None) -> bytes:
        return self._known(
            pointer, tuning.LONGEST_TEXT if most is None else most, stops_at_zero=True, is_cut=most is not None
        )

    def read(self, pointer: Value, size: int) -> bytes:
        return self._known(pointer, size, stops_at_zero=False, is_cut=True)

    def _known(self, pointer: Value, most: int, stops_at_zero: bool, is_cut: bool) -> bytes:
        """At most so many bytes. Unless it `is_cut` there, a zero must come first."""
        if not most:
            return b""
        if not isinstance(pointer, Linear) or pointer.secret:
            raise UnknownError
        if not (pointer.region and pointer.region.start <= pointer.at < pointer.region.end):
            self._access.load(self._state, pointer, 1)  # which finds its place
        region, at, content, has_ended = pointer.region, pointer.at, b"", False
        while region and region.start <= at < region.end and len(content) < most:
            size = min(8 - (at & 7), region.end - at, most - len(content))
            word = self._state.memory.read(region, at, size, self._state.constraints)
            if not isinstance(word, int):  # what follows a string is often unknown
                size, word = 1, self.number(extract(word, 0, 8, self._state.constraints))
            content, at = content + word.to_bytes(size, "little"), at + size
            if has_ended := stops_at_zero and 0 in content[-size:]:
                content = content[: content.index(0) + 1]
                break
        if not (has_ended or (is_cut and len(content) == most)):
            raise UnknownError
        if self.call.context.settings.speculation:  # a stray store may have reached it
            self.require_public(pointer, len(content))
        return content[:-1] if has_ended else content

    def write(self, pointer: Value, content: bytes) -> None:
        for at in range(0, len(content), 8):
            piece = content[at : at + 8]
            self._access.store(self._state, self.plus(pointer, at), len(piece), int.from_bytes(piece, "little"))

    def load(self, pointer: Value) -> Value:
        return self.call.word_at(pointer)

    def store(self, pointer: Value, value: Value) -> None:
        self._access.store(self._state, pointer, self.word, value)

    def plus(self, pointer: Value, distance: int) -> Value:
        return plus(pointer, distance) if isinstance(pointer, Linear) else self.call.offset(pointer, distance)

    def allocate(self, size: Value, alignment: int) -> Value:
        count = self.number(size)
        if self.call.context.may_fail():
            self.call.may_fail(0 if alignment == self.word else WORD)
        return self.call.allocate(count, zeroed=True, alignment=alignment)

    def set_errno(self, number: int) -> None:
        self._access.store(self._state, self.call.context.layout.errno.base, 4, number)

    def anything(self) -> Value:
        may_set_errno(self.call)
        return anything(8 * self.word)

    def fill_with_anything(self, pointer: Value, size: int) -> None:
        self._access.fill(self._state, pointer, size, anything(64, pointer=True))

    def require_public(self, pointer: Value, size: int) -> None:
        if secret_bits(self._access.summary(self._state, pointer, size)):
            raise UnknownError

    def has_new_environment(self) -> bool:
        image, layout, memory = self.call.context.image, self.call.context.layout, self._state.memory
        places = ((layout.data_at(at), at) for name in _ENVIRONMENT for at in image.addresses_of(name))
        return any(
            memory.word(data.origin + at) != Memory(layout).word(data.origin + at) for data, at in places if data
        )

    def with_sign_of(self, difference: int) -> Value:
        size = fresh(between(1, _LARGEST_INT), (1, _LARGEST_INT)) if difference else 0
        return add(0, size, difference)


def _once(host: Host, flag: Value, function: Value) -> int:
    """The flag is set first. A callback that came back here would wait for ever, and one that throws is a doubt."""
    if not int.from_bytes(host.read(flag, 4), "little"):
        host.write(flag, _DONE.to_bytes(4, "little"))
        host.call.callback, host.call.surely_calls_back = host.call.code_at(function), True
    return 0


_EFFECTS = {"once": process.Function(_once, 2)}
