"""The marks that a test gives to valgrind's memcheck or to MemorySanitizer. What they call undefined is secret.

A release in an inlined copy of its function is such a mark too.
"""

from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import anything, bits, is_pointer, masks
from ctcheck.taint.domains.linear import WORD, Linear, Number, plus, subtract
from ctcheck.taint.domains.regions import ANY_WORD, FARTHEST, Allocation, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, extract, insert, made_public, plain, secret_bits
from ctcheck.taint.semantics.access import Access
from ctcheck.target import Release

_EVERYTHING_MARKED = (
    "A monitor command marks an address that it spells at run time, so all memory counts as secret after it."
)


def described(release: Release) -> str:
    what = "the result" if release.argument is None else f"argument {release.argument}"
    if release.argument is not None and release.end is not None:
        what = f"bytes [{release.start}:{release.end}] of {what}"
    return f"{what} on {release.at}, because {release.reason}"


def release_inlined(access: Access, state: State, width: int, number: int, held: Value) -> None:
    """At the point with that number in the function at hand, whose register `held` this."""
    context, constraints = access.context, state.constraints
    address, release, register, offset, size = context.program.inlined.points_near(context.address)[number]
    context.effects += 1
    if not register:
        entry = context.frames[-1].base
        distance = subtract(plus(entry, offset), held) if isinstance(held, Linear) else None
        if not isinstance(distance, int):
            context.doubt(f"{release.function} is inlined here, and its argument has no fixed place in the frame")
            return
        register, offset = context.arch.stack_pointer, distance
    if release.end is not None:
        start = apply("add", 64, (held, offset + release.start & WORD), constraints)
        access.release(state, start, release.end - release.start)
    elif size == context.layout.word:
        state.registers[register] = made_public(held, constraints)
    elif secret_bits(low := extract(held, 0, 8 * size, constraints)):
        state.registers[register] = insert(held, made_public(low, constraints), 0, 8 * size, constraints)
    context.log.named.add(release.function)
    context.log.releases[address, f"{release.function}, inlined: {described(release)}"] = None
    context.log.released_inline[address, release] = register, offset, size


def mark_secret(access: Access, state: State, pointer: Value, size: Number) -> None:
    access.context.log.made_secrets = True
    access.fill(state, pointer, size, anything(64, secret=True))


def mark_public(access: Access, state: State, pointer: Value, size: Number, by: str) -> None:
    if size != 0:
        access.context.log.releases[access.context.address, by] = None
    access.release(state, pointer, size)


def check_public(access: Access, state: State, pointer: Value, size: Number) -> None:
    if secret_bits(access.summary(state, pointer, size)):
        access.context.reveal("branch", state)


def mark_bits(access: Access, state: State, pointer: Value, shadow: Value, size: Number, by: str) -> None:
    """Each bit is secret where the shadow's may be 1, and released where that is 0."""
    constraints = state.constraints
    if access.summary(state, shadow, size) == 0:
        mark_public(access, state, pointer, size, by)
    elif not isinstance(size, int) or size > tuning.LONGEST_SHADOW or not access.may_release:
        mark_secret(access, state, pointer, size)
    else:
        access.context.log.made_secrets = True
        marks = [access.load(state, apply("add", 64, (shadow, at), constraints), 1) for at in range(size)]
        for at, (ones, unknown, _) in enumerate(masks(plain(mark, constraints)) for mark in marks):
            place, marked = apply("add", 64, (pointer, at), constraints), ones | unknown
            old = plain(access.load(state, place, 1), constraints)
            if secret_bits(old) & ~marked:
                access.context.log.releases[access.context.address, by] = None
            access.store(state, place, 1, bits(masks(old)[0], masks(old)[1] | marked, marked, is_pointer(old)))


def obey(access: Access, state: State, command: Value) -> bool:
    """Says whether it is a monitor command that is modelled. Valgrind lets each keyword be cut short."""
    text, is_whole = access.known_text(state, command)
    words = text.split() if is_whole else text.rpartition(b" ")[0].split()
    if len(words) < 2 or not b"make_memory".startswith(words[0]):
        return False
    place = _place(words[2:]) if is_whole else None
    if b"undefined".startswith(words[1]):
        if place:
            mark_secret(access, state, *place)
        else:
            _mark_everything(access, state)
    elif place and any(word.startswith(words[1]) for word in (b"defined", b"Definedifaddressable")):
        mark_public(access, state, *place, "a command to valgrind")
    return True  # a release that is not made costs only precision


def _place(words: list[bytes]) -> tuple[int, int] | None:
    try:
        address, size = (int(word, 0) for word in (*words, b"1")[: max(len(words), 2)])
    except ValueError:
        return None
    return (address, size) if 0 <= min(address, size) <= max(address, size) <= WORD else None


def _mark_everything(access: Access, state: State) -> None:
    context, memory, constraints = access.context, state.memory, state.constraints
    context.log.made_secrets = context.layout.is_data_secret = True
    context.assume(_EVERYTHING_MARKED)
    for window in memory.windows:
        memory.close(window)
    for view in memory.views:
        memory.weaken(view, view.start, view.end, ANY_WORD, constraints)
    stack = context.layout.stack
    memory.weaken(stack, stack.start, stack.origin + context.stack.arguments_end, ANY_WORD, constraints)
    memory.spread(stack.left_out, ANY_WORD)
    for region in list(context.layout.regions):
        if isinstance(region, Allocation) and region is not context.layout.errno:
            memory.weaken(region, region.origin, region.origin + FARTHEST, ANY_WORD, constraints)
        elif isinstance(region, Data) and region.writable:
            memory.weaken(region, region.start, region.end, ANY_WORD, constraints)
