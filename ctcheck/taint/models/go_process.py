"""Models of the parts of Go's runtime that a new process needs for its packages' set-up."""

import re

from ctcheck.binary.image import Image
from ctcheck.platform.process import UnknownError
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.linear import Linear
from ctcheck.taint.domains.regions import ANY_WORD, Allocation
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.models.process import Host

_MOST_TABLES = 256
_MAP_HEADER = 48  # bytes
_KEY_TYPE, _ELEMENT_TYPE = 48, 56  # where a map's type has those


def model(image: Image, address: int) -> tuple[str, Model] | None:
    name = re.sub(r"\[.*\]$", "", image.stored_name(address))
    if name not in _MODELS:
        return None

    def run(call: Call) -> None:
        try:
            _MODELS[name](call)
        except UnknownError:
            call.context.doubt(f"{name} is followed only where its arguments are known")
            call.abort()

    return name, run


def _give(call: Call, *results: Value) -> None:
    call.result = results[0]
    call.state.registers.update(zip(call.convention.arguments[1:], results[1:], strict=False))


def _string_at(host: Host, pointer: Value) -> bytes:
    return host.read(host.load(pointer), host.number(host.load(host.plus(pointer, host.word))))


def _setting(call: Call) -> None:
    """With no environment, each has the default that the linker has listed. A setting starts with its name."""
    host, image = Host(call), call.context.image
    listed = call.context.layout.address(image.lookup("runtime.godebugDefault").address)
    name, defaults = _string_at(host, call.argument(0)).removeprefix(b"#"), _string_at(host, listed)
    found = [*re.finditer(rb"(?:^|,)%b=([^,]*)" % re.escape(name), defaults)]
    if found and b"#" in found[-1][1]:  # it then depends on who asks
        raise UnknownError
    _give(call, *((host.plus(host.load(listed), found[-1].start(1)), len(found[-1][1])) if found else (0, 0)))


def _weak_pointer(call: Call) -> None:
    """One pointer always gets the same handle, which holds it."""
    pointer, layout = call.argument(0), call.context.layout
    if not (isinstance(pointer, Linear) and isinstance(pointer.region, Allocation)):
        raise UnknownError
    call.result = layout.kept_by_model("a weak pointer", layout.word, pointer).base
    call.access.store(call.state, call.result, layout.word, pointer)


def _added_tables(call: Call) -> Value:
    """Their number, and then the address of each."""
    layout, size = call.context.layout, call.context.layout.word * (1 + _MOST_TABLES)
    return layout.kept_by_model("the tables of methods", size).base


def _find_table(call: Call) -> None:
    """Of a type's methods for an interface. There is only one, since code compares their addresses."""
    host, layout, added = Host(call), call.context.layout, _added_tables(call)
    wanted, linked = [call.argument(1), call.argument(2)], call.context.image.lookup("runtime.itablink")
    places = [layout.in_image(each) if isinstance(each, Linear) else None for each in wanted]
    if not all(place and isinstance(place.address, int) for place in places):
        raise UnknownError
    slots: list[Value] = [layout.address(linked.address + at) for at in range(0, linked.size, host.word)]
    slots += [host.plus(added, host.word * (1 + number)) for number in range(host.number(host.load(added)))]
    tables = map(host.load, slots)
    call.result = next((each for each in tables if [host.load(each), call.word_at(each, host.word)] == wanted), 0)


def _add_table(call: Call) -> None:
    host, added = Host(call), _added_tables(call)
    if (count := host.number(host.load(added)) + 1) > _MOST_TABLES:
        raise UnknownError
    host.store(host.plus(added, host.word * count), call.argument(0))
    host.store(added, count)


def _assert_type(call: Call) -> None:
    """It leaves out the cache. Its first argument has that, the interface, and whether the assertion may fail."""
    host, (assertion, kind) = Host(call), map(call.argument, range(2))
    interface, may_fail = (
        host.load(host.plus(assertion, host.word)),
        host.read(host.plus(assertion, 2 * host.word), 1)[0],
    )
    if kind == 0 and may_fail:
        call.result = 0
        return
    call.state.registers.update(zip(call.convention.arguments, (interface, kind, may_fail), strict=False))
    call.callback = call.context.layout.address(call.context.image.lookup("runtime.getitab").address)
    call.surely_calls_back = call.gives_result_of_callback = True


def _make_map(call: Call) -> None:
    """Nothing is known of it, so a lookup cannot be followed."""
    call.result = call.allocate(_MAP_HEADER, alignment=call.context.layout.word)
    call.access.fill(call.state, call.result, _MAP_HEADER, anything(64, pointer=True))


def _assign_to_map(call: Call) -> None:
    """It gives the place of the key's element, which may hold anything that was put there before."""
    host, name = Host(call), call.context.log.models[call.function]
    kind, table, key = map(call.argument, range(3))
    key_size, size = (host.number(host.load(host.load(host.plus(kind, at)))) for at in (_KEY_TYPE, _ELEMENT_TYPE))
    if name.endswith("faststr"):
        host.read(key, host.number(call.argument(3)))
    elif secret_bits(key) or (name == "runtime.mapassign" and call.may_lead_to_secret(key, key_size)):
        raise UnknownError
    call.access.fill(call.state, table, _MAP_HEADER, anything(64, pointer=True))
    call.result = call.allocate(size, alignment=1)
    call.access.fill(call.state, call.result, size, ANY_WORD)


_MODELS: dict[str, Model] = {
    "internal/godebug.(*Setting).Value": _setting,
    "syscall.Getenv": lambda call: _give(call, 0, 0, 0),
    "weak.runtime_registerWeakPointer": _weak_pointer,
    "runtime.(*itabTableType).find": _find_table,
    "runtime.itabAdd": _add_table,
    "runtime.typeAssert": _assert_type,
    "runtime.persistentalloc": lambda call: _give(call, call.allocate(call.length(0), zeroed=True, alignment=8)),
    **dict.fromkeys(("runtime.lock", "runtime.lock2", "runtime.unlock", "runtime.unlock2"), lambda call: None),
    # It seeds hashes.
    **dict.fromkeys(("runtime.rand", "internal/sync.runtime_rand"), lambda call: _give(call, anything(64))),
    # A panic that deferred calls could recover from is a doubt, so none is under way.
    "runtime.gorecover": lambda call: _give(call, 0, 0),
    # Only the collector runs what these register.
    **dict.fromkeys(
        ("runtime.AddCleanup", "runtime.SetFinalizer"), lambda call: _give(call, anything(64), anything(64))
    ),
    **dict.fromkeys(("runtime.makemap", "runtime.makemap_small"), _make_map),
    **{f"runtime.mapassign{kind}": _assign_to_map for kind in ("", "_fast32", "_fast64", "_fast64ptr", "_faststr")},
}
