"""All that is known at one point of a path, or of several that have met.

A state describes pairs of machine states, from two calls that agree on everything public and have come the same way. It
describes a pair if the atoms can be given values within its constraints such that each register and each word of memory
then describes what the two hold there. Its order and widening are in `Invariant`, since they rename atoms.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

from ctcheck.taint.domains.bits import Bits, join_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.joins import Joiner
from ctcheck.taint.domains.linear import Linear, atoms_in, split_base
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import PAGE_BITS
from ctcheck.taint.domains.values import Pack, Value, plain, secret_bits
from ctcheck.taint.notes import Note, Trail

Location = str | int  # a register, or a word of memory


class State:
    """`unsaved` has a bit for each register whose value on entry to the running function is still there, or is saved.
    `restored` has one for each that it has loaded back from a save which an inexact store had reached.

    `overrun` is an access outside a buffer that every one of the paths has made. `unmodelled` is a call that one of
    them has made, and that is harmless only if the path goes on to abort. If it `is_hooked`, that was a call to
    outside code, and the path may not even branch.
    """

    def __init__(self, registers: dict[str, Value], memory: Memory, constraints: Constraints) -> None:
        self.registers = registers
        self.memory = memory
        self.constraints = constraints
        self.unsaved = self.restored = 0
        self.trails: dict[str, Trail] = {}  # how each register came by its secret, if that is being traced
        self.blame: dict[object, int] = {}  # what has put the secret in each location, if that is being noted
        self.overrun: Note | None = None
        self.unmodelled: Note | None = None
        self.is_hooked = False
        self.is_shadowed = False  # by a wrong path, as `speculation/forks.py` explains

    def copy(self) -> "State":
        other = State(self.registers.copy(), self.memory.copy(), self.constraints)
        other.unsaved, other.overrun, other.unmodelled = self.unsaved, self.overrun, self.unmodelled
        other.trails, other.restored, other.is_hooked = self.trails.copy(), self.restored, self.is_hooked
        other.blame, other.is_shadowed = self.blame.copy(), self.is_shadowed
        return other

    def held(self, location: Location) -> Value:
        return self.registers[location] if isinstance(location, str) else self.memory.word(location)

    def put(self, location: Location, value: Value) -> None:
        if isinstance(location, str):
            self.registers[location] = value
        else:
            self.memory.set_word(location, value)

    def assuming(self, constraints: Constraints) -> "State":
        """A copy for one side of a branch."""
        other = self.copy()
        other.constraints = constraints
        for name, value in self.registers.items():
            if type(value) is Linear and value.gates:
                other.registers[name] = constraints.resolved(value)
        return other

    def clobber(self, registers: int, depth: int) -> None:
        """The function in that frame has written the registers with these bits."""
        if registers & self.unsaved:
            saved = 0
            for save in self.memory.saves.values():
                saved |= save.bit if save.depth == depth else 0
            self.unsaved &= ~registers | saved

    def forget_locals(self, first: int, registers: Iterable[str], unused: range) -> None:
        """Drop the constraints about atoms, from that serial on, that those registers and memory in use lack."""
        words = {self.registers[name] for name in registers}
        for key, page in self.memory.pages.items():
            start = key << PAGE_BITS
            words.update(page[max(unused.stop - start, 0) >> 3 :] if start in unused else page)
        forms = [word for word in words if type(word) is Linear]
        forms += [content for word in words if type(word) is Pack for _, _, content in word.fields]
        needed = {atom for form in forms for atom in atoms_in(form)}
        needed.update(atom for each in list(needed) for form in each.gate or () for atom in atoms_in(form))
        self.constraints = self.constraints.about(lambda atom: atom.serial < first or bool(atom.args) or atom in needed)

    def differences(self, other: "State", registers: Iterable[str]) -> Iterator[tuple[str | int, Value, Value]]:
        """Each of these registers and each word of memory that is not the same in both."""
        mine, theirs = self.registers, other.registers
        yield from [(name, mine[name], theirs[name]) for name in registers if mine[name] != theirs[name]]
        yield from self.memory.differences(other.memory)

    def join(
        self, other: "State", widths: Mapping[str, int], dead: Collection[object], read: Collection[object], gated: bool
    ) -> None:
        """Become a description of both. The next block writes the `dead` registers first, and reads those in `read`."""
        joiner = Joiner(
            self.constraints, other.constraints, self.constraints.join(other.constraints).copy(), gated=gated
        )
        mine, theirs = self.registers, other.registers
        for name in [name for name in widths if mine[name] is not theirs[name] and name not in dead]:
            if widths[name] == 1 and name not in read:  # seldom worth a name
                mine[name] = join_bits(plain(mine[name], self.constraints), plain(theirs[name], other.constraints))
            else:
                mine[name] = joiner.value(mine[name], theirs[name], widths[name])
        self.memory.join(other.memory, joiner)
        self.constraints = joiner.constraints
        self.join_marks(other)

    def clashes(self, other: "State", registers: Iterable[str], unused: range) -> tuple[int, int]:
        """How many values a join would spoil, and how many numbers it would give new names."""
        pairs = [pair for at, *pair in self.differences(other, registers) if isinstance(at, str) or at not in unused]
        numbers = (pair for pair in pairs if all(not isinstance(each, Bits) and not secret_bits(each) for each in pair))
        return sum(_clash(*pair) for pair in pairs), len(list(numbers))

    def join_marks(self, other: "State") -> bool:
        """Says whether any changed."""
        before = self.unsaved, self.restored, self.overrun, self.unmodelled, self.is_hooked, self.memory.saves
        if self.memory.saves != other.memory.saves:
            mine, theirs = self.memory.saves, other.memory.saves
            self.memory.saves = {at: save for at, save in mine.items() if theirs.get(at) == save}
            self.unsaved &= ~sum({save.bit for at, save in (mine | theirs).items() if at not in self.memory.saves})
        self.trails, self.blame = other.trails | self.trails, other.blame | self.blame
        self.unsaved &= other.unsaved
        self.restored |= other.restored
        self.overrun = other.overrun and self.overrun
        self.unmodelled = self.unmodelled or other.unmodelled
        self.is_hooked |= other.is_hooked
        if self.is_shadowed and not other.is_shadowed:
            self.is_shadowed = False
            return True
        return before != (self.unsaved, self.restored, self.overrun, self.unmodelled, self.is_hooked, self.memory.saves)


def _clash(a: Value, b: Value) -> bool:
    """Whether they are pointers into different objects, or a secret and a public number that has a name."""
    if isinstance(a, Linear) and isinstance(b, Linear) and split_base(a)[0] is not split_base(b)[0]:
        return True
    return any(secret_bits(x) & ~secret_bits(y) and not isinstance(y, Bits) for x, y in ((a, b), (b, a)))


Paths = dict[int, list[State]]  # by where each goes next. Only a careful run has more than one state for a place


def each_of(paths: Paths) -> list[tuple[int, State]]:
    return [(key, state) for key, states in paths.items() for state in states]
