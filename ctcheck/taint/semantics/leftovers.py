"""What a call leaves secret in globals is secret when the next one starts."""

from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import is_pointer
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import PAGE_BITS, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import plain, secret_bits
from ctcheck.taint.notes import Note


def has_secret_globals(state: State) -> bool:
    """Whether a global holds a secret, or has been given a pointer that may lead to one."""
    memory = state.memory
    changes = Memory(memory.layout).differences(memory)
    words = [word for at, _, word in changes if isinstance(memory.layout.region_of(at >> PAGE_BITS), Data)]
    words += [word for region, word in memory.spreads.items() if isinstance(region, Data)]
    return any(secret_bits(word) or is_pointer(plain(word, state.constraints)) for word in words)


def may_fault(context: Context, state: State) -> None:
    """In Go that is a panic. It runs the deferred calls of each function, and a caller may recover from it."""
    if context.image.is_go:
        note_leftovers(context, state)
        places = filter(None, (*(frame.call_site for frame in context.frames), context.address))
        if any(map(context.program.defers, places)):
            context.doubt("this may panic, and the deferred calls that would then run are not followed")


def note_leftovers(context: Context, state: State) -> None:
    log, errno = context.log, context.layout.errno
    if context.settings.from_start:  # no call comes before the contract's
        return
    if secret_bits(state.memory.word(errno.origin)):
        log.doubts[Note("this leaves a secret in errno")] = None

    def note(start: int, end: int, secret: int) -> None:
        if secret and start < end:
            log.leftovers[start, end] = log.leftovers.get((start, end), 0) | secret

    for region, spread in state.memory.spreads.items():
        if isinstance(region, Data):
            note(region.section.start, region.section.end, secret_bits(spread))
    for key, page in state.memory.pages.items():
        region = state.memory.layout.region_of(key)
        for index, secret in enumerate(map(secret_bits, page)) if isinstance(region, Data) else ():
            at = (key << PAGE_BITS) + 8 * index
            note(max(at, region.start) - region.origin, min(at + 8, region.end) - region.origin, secret)
