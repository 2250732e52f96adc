"""What a library has found out about the CPU as it starts: unknown public numbers in its writable data."""

from collections.abc import Iterable, Iterator, Sequence

from ctcheck.isa.ir import Op
from ctcheck.taint.domains.bits import Bits, bits, is_pointer, masks
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import Linear, fresh, is_from_globals
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import PAGE_BITS, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Pack, Value, plain

_SHIFTS = ("extract", "shift_right", "shift_right_signed")


class TestedFlags:
    """The bits of those that set-up has tested, each as eight times its byte's address plus its number.

    They only suggest which cases to tell apart, so a mistake here costs time or precision.
    """

    def __init__(self, known: Iterable[int]) -> None:
        self._known = {flag >> 6 for flag in known}  # the words in which each case knows some bits
        self.bits: dict[int, None] = {}
        self._origins: dict[Value, int] = {}  # of the lowest bit of each value that comes from a flag

    def loaded(self, value: Value, address: int, constraints: Constraints) -> Value:
        """With a name, by which it is known again. A name would hide the bits that are known, though."""
        known = plain(value, constraints)
        if isinstance(known, Bits) and not (known.pointer or known.unknown >> 64):
            value = known if address >> 3 in self._known else value if isinstance(value, Linear) else fresh(known)
            self._origins[value] = 8 * address
        return value

    def note_operation(self, op: Op, args: Sequence[Value], result: Value) -> None:
        origin, other = self._origins.get(args[0]) if args else None, args[1] if len(args) > 1 else 0
        if origin is None or not isinstance(other, int):
            return
        if op.kind in _SHIFTS or op.kind in ("and", "copy"):
            origin += other * (op.kind in _SHIFTS)
            if not isinstance(result, int):
                self._origins[result] = origin
            unknown = masks(plain(result, Constraints()))[1] & (other if op.kind == "and" else -1)
            if unknown.bit_count() == 1:
                self.bits[origin + unknown.bit_length() - 1] = None


def cases(state: State, flags: Iterable[int]) -> list[State]:
    """States that together describe all that this one does, and in each of which those bits are known."""
    states = [state]
    for address, bit in (divmod(flag, 64) for flag in flags):
        if data := state.memory.layout.data_at(8 * address):
            states = [case for each in states for case in _with_bit_known(each, data.origin + 8 * address, 1 << bit)]
    return states


def _with_bit_known(state: State, at: int, bit: int) -> Iterator[State]:
    word = plain(state.memory.word(at), state.constraints)
    if not isinstance(word, Bits) or word.secret or word.pointer or not word.unknown & bit:
        yield state
        return
    for value in (bit, 0):
        case = state.copy()
        case.memory.set_word(at, bits(word.ones | value, word.unknown & ~bit))
        yield case


def name_flags(state: State, number: int, known_bits: Iterable[int]) -> None:
    """Each gets an atom for its value before that call, so that a branch on it counts as a dispatch.

    Such an atom stands for the same value in every run, as one for the value on entry does. A word with some
    of the `known_bits` gets none, since its parts would then lose them.
    """
    memory, constraints, unnamed = state.memory, state.constraints, {flag >> 6 << 3 for flag in known_bits}
    for at, _, word in list(Memory(memory.layout).differences(memory)):
        region, known = memory.layout.region_of(at >> PAGE_BITS), plain(word, constraints)
        parts = (
            [word] if isinstance(word, Linear) else [each[2] for each in word.fields] if isinstance(word, Pack) else []
        )
        is_flag = isinstance(known, Bits) and not (known.secret or is_pointer(known))
        if (
            is_flag
            and isinstance(region, Data)
            and at - region.origin not in unnamed
            and not (parts and all(map(is_from_globals, parts)))
        ):
            bounds = constraints.range(word) if isinstance(word, Linear) else None
            memory.set_word(at, fresh(known, bounds, "global", (), at - region.origin, number))
