"""Loads and stores on a wrong path, where nothing may be assumed to stay in its object."""

from typing import Literal

from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits, Plain, anything, field
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.joins import Joiner
from ctcheck.taint.domains.linear import Linear, Number, add, fresh, split_base, subtract
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import ANY_WORD, NULL_PAGE, Data, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value, number, plain, secret_bits
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.resolution import Resolver
from ctcheck.taint.speculation import override
from ctcheck.taint.speculation.freed import may_be_freed
from ctcheck.taint.speculation.memory import store_anywhere

UPPER_HALF = -(1 << 55)  # from here up, no address is the program's, even where the top byte is a tag

# An access stays in its object, may leave it, may be of no memory at all, or is certain to be.
Reach = Literal["placed", "stray", "maybe void", "void"]


def is_void(address: Number, constraints: Constraints) -> bool:
    """Whether it lies in the null page or the upper half. An access there gives no data, and the path goes on."""
    low, high = constraints.range(address)
    return UPPER_HALF <= low <= high < NULL_PAGE


class WrongResolver(Resolver):
    """It gives no range for an access that is stray or void, and leaves its answer in `reach`."""

    reach: Reach = "placed"
    is_writing = False

    @override
    def place(self, state: State, pointer: Value, size: Number, may_be_null: bool = False) -> list[AccessRange] | None:
        self.reach, areas = self._reach(state, pointer, size)
        if self.reach == "maybe void":
            return [area._replace(certain=range(0)) for area in areas]
        return areas if self.reach == "placed" else []

    def _reach(self, state: State, pointer: Value, size: Number) -> tuple[Reach, list[AccessRange]]:
        constraints, address = state.constraints, number(pointer, 64, state.constraints)
        if secret_bits(address):
            self.context.reveal("address", state)
            return "stray", []
        address = fresh(address) if isinstance(address, Bits) else address
        options, (least, most) = listed(address, constraints, tuning.MOST_PLACES), constraints.range(size)
        voids = [each for each in options if is_void(each, constraints)]
        if voids and (self.layout.is_narrow or not 0 <= least <= most < NULL_PAGE):
            return "stray", []  # a microcontroller has memory there, and a long access may run on to some
        if len(voids) == len(options):
            return "void", []
        areas, state.overrun = super().place(state, address, size, may_be_null=True), None
        if not areas or any(self._may_leave(area, size, constraints) for area in areas):
            return "stray", []
        may_be_null = any(self._is_from_data(each) for each in options)
        if may_be_null and self.layout.is_narrow:
            return "stray", []
        return "maybe void" if voids or may_be_null else "placed", areas

    def _is_from_data(self, address: Number) -> bool:
        """Whether it counts from a writable pointer, which the resolver follows only where that is not null."""
        root = split_base(address)[0]
        if root is not None and root.kind != "global":
            return False
        pointers = self.context.log.pointers
        terms = address.terms if isinstance(address, Linear) else ()
        return any(atom.kind == "global" and 0 in pointers.get(atom.args[0], ()) for atom, _ in terms)

    def _may_leave(self, area: AccessRange, size: Number, constraints: Constraints) -> bool:
        if area.assumed or area.outside or (self.is_writing and not area.region.writable):
            return True
        if isinstance(area.region, Data) and area.region.is_imported:
            return not self._is_inside_import(area, area.region)
        stack = self.layout.stack
        if self.layout.family_of(area.region) is not stack:
            return False
        offset = subtract(area.address, stack.base)
        low, high = constraints.range(offset)[0], constraints.range(add(offset, size))[1]
        return not stack.start - stack.origin <= low <= high <= stack.end - stack.origin

    def _is_inside_import(self, area: AccessRange, data: Data) -> bool:
        """It is known to hold its first element, and all up to what a right path has certainly touched."""
        size = self.context.log.imported_sizes.get(data.section.start, 0)
        is_first = area.certain == range(data.start, area.end) and len(area.certain) <= self.layout.word
        return is_first or area.end - data.start <= size

    @override
    def _in_allocation(self, state: State, region: Region, offset: Number, size: Number) -> AccessRange:
        if may_be_freed(state, region):
            return AccessRange(region, region.origin, region.origin, 1, range(0), region.base, outside=True)
        return super()._in_allocation(state, region, offset, size)


class WrongAccess(Access):
    """A stray load gives a secret, and a stray store may land anywhere."""

    resolver: WrongResolver
    may_release = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.resolver = WrongResolver(context)

    @override
    def _place(
        self, state: State, pointer: Value, size: Number, writing: bool, may_be_null: bool = False
    ) -> list[AccessRange]:
        self.resolver.is_writing = writing
        areas = super()._place(state, pointer, size, writing, may_be_null)
        self.resolver.is_writing = False
        for observer in self.context.observers if self.resolver.reach == "stray" else ():
            observer.strayed(state, writing)
        return areas

    @override
    def _far_into_import(self, state: State, pointer: Value, size: int) -> None:
        """That would be stray."""

    @override
    def load(self, state: State, pointer: Value, size: int) -> Value:
        value, reach, constraints = super().load(state, pointer, size), self.resolver.reach, state.constraints
        if reach == "maybe void":
            return Joiner(constraints, constraints, constraints).value(value, 0, max(8 * size, 64))
        return anything(8 * size, secret=True, pointer=True) if reach == "stray" else 0 if reach == "void" else value

    @override
    def summary(self, state: State, pointer: Value, size: Number, may_be_null: bool = False) -> Plain:
        word = super().summary(state, pointer, size, may_be_null)
        return ANY_WORD if size != 0 and self.resolver.reach == "stray" else word

    @override
    def store(self, state: State, pointer: Value, size: int, value: Value) -> None:
        super().store(state, pointer, size, value)
        if self.resolver.reach == "stray":
            store_anywhere(state.memory, bool(secret_bits(field(plain(value, state.constraints), 0, 8 * size))))

    @override
    def fill(self, state: State, pointer: Value, size: Number, word: Plain) -> None:
        super().fill(state, pointer, size, word)
        if size != 0 and self.resolver.reach == "stray":
            store_anywhere(state.memory, bool(secret_bits(word)))

    @override
    def release(self, state: State, pointer: Value, size: Number) -> None:
        """What a wrong path holds is not what was meant to be published."""
