"""Which bytes an address can mean.

An address is a base and an offset. Where the offset has bounds, they say which bytes. Where it has none, the access
reaches all that code with defined behaviour could reach from that base: its buffer, every section of its group, or its
frame and the arguments above. The constant part of an offset never narrows that, since compilers fold `a[n - 64]`. An
offset that was computed from another address could lead anywhere, so it needs bounds.
"""

from ctcheck.code.addresses import LOWEST_ADDRESS
from ctcheck.taint import tuning
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import Bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import ANY_FRAME
from ctcheck.taint.domains.intervals import Interval
from ctcheck.taint.domains.linear import Linear, Number, add, atoms_in, fresh, reduced, split_base, subtract
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import FARTHEST, Allocation, Argument, Data, HeapBlock, InImage, Layout, Region
from ctcheck.taint.domains.solver import tight_range
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value, number, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.notes import Note
from ctcheck.taint.semantics.leftovers import may_fault
from ctcheck.taint.semantics.levels import bound_levels
from ctcheck.taint.semantics.writable import followed

IN_BOUNDS = "An index whose bounds cannot be shown stays in the object that it indexes."
_UNPLACED = "cannot tell where this pointer leads"
_AS_BUFFER = "give that as a buffer: `public p[N]`"
_LONGEST_REACH = 1 << 24


class Resolver:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.layout = context.layout
        self.stack = context.stack
        # No two offsets in this interval are the same word. Those of firmware are whole addresses.
        half = min(FARTHEST, 1 << 8 * self.layout.word - 1)
        highest = self.layout.highest if context.image.is_firmware else half
        self._unwrapped = highest - 2 * half, highest

    def place(self, state: State, pointer: Value, size: Number, may_be_null: bool = False) -> list[AccessRange] | None:
        """The access is one of these. None if it cannot be placed. Unless it `may_be_null`, null ends the path."""
        context, constraints, address = self.context, state.constraints, number(pointer, 64, state.constraints)
        if not isinstance(address, int) and address.secret:
            context.reveal("address", state)
        if isinstance(address, Bits):
            address = fresh(address)
        elif isinstance(address, Linear) and self.layout.word < 8:  # addresses wrap at the word's size
            address = reduced(address, 8 * self.layout.word)
        for atom in (*atoms_in(address), *atoms_in(size)):
            atom.is_index = True
        forms = [address]
        is_exact_slot = self.stack.depth_of(address) is not None and self._stack_region(state, address)[1]
        if not is_exact_slot:
            forms = [
                each
                for form in listed(address, constraints, tuning.MOST_PLACES)
                for each in followed(context, state, self._marked(form))
            ]
        skips_null = may_be_null or not self.layout.is_narrow  # a microcontroller has memory at address 0
        kept = (form for form in forms if not (skips_null and _is_null(self.layout, form, constraints)))
        found = [self._areas(state, form, size) for form in kept]
        if len(found) < len(forms) and not may_be_null:
            may_fault(context, state)
        if not found and self._bounded(constraints, size)[0] > 0 and not may_be_null:
            raise PathEndedError
        areas = [area for each in found for area in each]
        if len(found) > 1 and (root := split_base(address)[0]) and root.kind == "base":
            areas = _within(areas, self._areas(state, address, size))
        is_in_table = any(area.assumed and not area.region.writable for area in areas)
        if is_in_table and context.plan.is_careful and bound_levels(context, state, address):
            return self.place(state, pointer, size, may_be_null)
        if any(area.assumed for area in areas):
            context.assume(IN_BOUNDS, is_local=not all(isinstance(area.region, Allocation) for area in areas))
        return areas if all(found) else None

    def _marked(self, address: Number) -> Number:
        """In firmware, a number whose constant lies in or beside a section is counted from that address.

        A small constant is as likely the offset of a field from some other pointer, so an access needs bounds there.
        """
        image = self.context.image
        if not image.is_firmware or isinstance(address, int) or address.pointer:
            return address
        constant = address.constant % (1 << 32)
        is_address = constant >= LOWEST_ADDRESS and image.section_near(constant)
        return add(self.layout.bias(image.fixed_group or 0), address) if is_address else address

    def unplaced(self, state: State, pointer: Value) -> str:
        """The doubt about it, with a cure only if one can apply."""
        address = number(pointer, 64, state.constraints)
        terms = address.terms if isinstance(address, Linear) else ()
        if not isinstance(address, int) and address.pointer:
            return f"{_UNPLACED}. It was chosen or computed from addresses in a way that is not followed"
        if isinstance(address, int) or any(factor == 1 and atom in self.context.scalars for atom, factor in terms):
            return f"{_UNPLACED}. If it comes from an argument, {_AS_BUFFER}"
        argument = f". If it is an argument, {_AS_BUFFER}" * bool(address.secret)  # as one that is left out is
        return f"{_UNPLACED}{argument}. If it was read from a buffer, first call the function that sets that up"

    def _areas(self, state: State, address: Number, size: Number) -> list[AccessRange]:
        root, offset = split_base(address)
        if root is None:
            is_plain = isinstance(address, int) or not address.pointer
            return self._at_number(state.constraints, address, size) if is_plain else []
        if place := self.layout.in_image(address):
            areas = self._in_image(state.constraints, place, size)
            if self.context.image.import_at(place.group) and any(area.assumed for area in areas):
                return []  # the size of a variable that is defined elsewhere is not known
        elif (owner := self.stack.owner_of(address)) is not None:
            region = self._stack_region(state, address)[0]
            areas = [self.on_stack(state, region, self.stack.canonical(address), size, owner)]
            if areas[0].start >= areas[0].end and self._bounded(state.constraints, size)[0] > 0:
                return []
        else:
            is_allocated = isinstance(root.region, Allocation)
            areas = [self._in_allocation(state, root.region, offset, size)] if root.region and is_allocated else []
        may_be_distance = isinstance(offset, Linear) and offset.pointer
        return [] if may_be_distance and any(area.assumed for area in areas) else areas

    def _clipped(
        self, constraints: Constraints, region: Region, offset: Number, size: Number, limits: Interval
    ) -> AccessRange:
        """`limits` are the offsets of the region's first byte and of the one after its last."""
        low, high = self._bounded(constraints, offset, tuning.MOST_SPLITS)
        first_end, last_end = self._ends(constraints, offset, size)
        step = 1
        if isinstance(offset, Linear):
            has_step = low > -FARTHEST and (low, high) == constraints.range(offset)
            step = min(constraints.step(offset) if has_step else 1 << offset.alignment[0], FARTHEST)
        assumed = low < limits[0] or last_end > limits[1]
        start = max(low, limits[0])
        start += (constraints.range(offset)[0] - start) % step if start != high else 0
        origin, end = region.origin, min(last_end, limits[1])
        certain = range(origin + max(high, limits[0]), origin + min(first_end, limits[1]))
        return AccessRange(
            region, origin + start, origin + end, step, certain, add(region.base, offset), False, assumed
        )

    def _in_allocation(self, state: State, region: Region, offset: Number, size: Number) -> AccessRange:
        constraints, largest = state.constraints, self._bounded(state.constraints, region.size)[1]
        if isinstance(region, HeapBlock) and secret_bits(state.memory.word(region.mark)):
            self.context.doubt("this may touch a block of the heap that has been freed")
        area = self._clipped(constraints, region, offset, size, (0, largest))
        room = self._bounded(constraints, subtract(region.size, add(offset, size)))
        if room[0] < 0:
            area = area._replace(assumed=True)
        if self._bounded(constraints, size)[0] > 0 and (room[1] < 0 or self._bounded(constraints, offset)[1] < 0):
            cure = ". Check its size in the contract" if isinstance(region, Argument) else ""
            state.overrun = state.overrun or Note(f"this reaches outside {region.name}{cure}", self.context.address)
            low = max(self._bounded(constraints, offset)[0], 0)
            return area._replace(start=region.origin + low, certain=range(0), outside=True)
        if room[1] == room[0] == 0:  # up to the very end, however far that is
            return area._replace(certain=range(area.certain.start, region.origin + largest))
        return area

    def _at_number(self, constraints: Constraints, address: Number, size: Number) -> list[AccessRange]:
        """Code that is not position-independent may build an address in ways that leave it unmarked."""
        image = self.context.image
        address = self.layout.unwrapped(address) if image.is_firmware else address
        (low, _), (_, end) = self._bounded(constraints, address), self._ends(constraints, address, size)
        section = image.section_at(low)
        if image.fixed_group is not None and end - low < _LONGEST_REACH:
            return self._in_image(constraints, InImage(image.fixed_group, address), size)
        if section and end <= section.end and section.group == section.start:
            return self._in_image(constraints, InImage(section.group, address), size)
        return []

    def _in_image(self, constraints: Constraints, place: InImage, size: Number) -> list[AccessRange]:
        offset = place.address
        (low, high), (_, end) = self._bounded(constraints, offset), self._ends(constraints, offset, size)
        data = self.layout.data_at(low)
        sections: list[Data] = [data] if data and data.section.group == place.group and end <= data.section.end else []
        sections = sections or self.layout.data_from(place.group)
        areas = [
            self._clipped(constraints, data, offset, size, (data.section.start, data.section.end))
            for data in sections
            if low < data.section.end and data.section.start < end
        ]
        if len(areas) == 1 and low == high and isinstance(size, int):
            return [area._replace(outside=area.end - area.start < size) for area in areas]
        areas = [area for area in areas if area.start < area.end]
        return areas if len(areas) == 1 else [area._replace(certain=range(0), step=1) for area in areas]

    def _stack_region(self, state: State, address: Number) -> tuple[Region, bool]:
        return self.stack.region_for(self.stack.canonical(address), state.registers[self.context.arch.stack_pointer])

    def on_stack(self, state: State, region: Region, address: Number, size: Number, owner: int) -> AccessRange:
        """A canonical address, as `region`, which is the stack or a view of it, describes the access."""
        constraints, frames, arch = state.constraints, self.stack.frames, self.context.arch
        offset = subtract(address, region.base)
        (low, high), (_, end) = self._bounded(constraints, offset, splits=0), self._ends(constraints, offset, size)

        def seen(place: Number) -> Interval:
            return self._bounded(constraints, subtract(place, region.base))

        pointer = number(state.registers[arch.stack_pointer], 64, constraints)
        floor = -FARTHEST if isinstance(pointer, Bits) else seen(self.stack.canonical(pointer))[0] - arch.red_zone
        is_exact = low == high and isinstance(size, int)
        is_within_stack = low >= floor and end <= seen(frames[0].top)[1]  # `top` is the stack pointer on entry
        limits = -FARTHEST, FARTHEST
        if not (is_exact or is_within_stack):  # otherwise its bounds are all that counts, whichever frames they span
            bottom = seen(frames[owner + 1].top)[0] if 0 <= owner < len(frames) - 1 else floor
            limits = bottom, seen(self._ceiling(state, owner, address))[1]
        return self._clipped(constraints, region, offset, size, limits)._replace(owner=owner)

    def _bounded(self, constraints: Constraints, offset: Number, splits: int | None = None) -> Interval:
        """An offset that is large enough to wrap could be any. With `splits`, the solver is asked."""
        low, high = constraints.range(offset) if splits is None else tight_range(offset, constraints, splits)
        return (low, high) if self._unwrapped[0] < low <= high < self._unwrapped[1] else (-FARTHEST, FARTHEST)

    def _ends(self, constraints: Constraints, offset: Number, size: Number) -> Interval:
        """Where an access can end."""
        low, high = self._bounded(constraints, offset, tuning.MOST_SPLITS)
        least, most = self._bounded(constraints, size, splits=0)
        first, last = -FARTHEST, FARTHEST
        if not isinstance(size, int):
            first, last = self._bounded(constraints, add(offset, size), tuning.MOST_SPLITS)
        return max(first, low + max(least, 0)), min(last, high + most if most >= 0 else FARTHEST)

    def _ceiling(self, state: State, owner: int, address: Number) -> Number:
        """A place above every variable and argument of the function in a frame.

        Its arguments are in its caller's frame, and nothing says how many there are. Outlined code may reach all of it.
        For the outermost function, `Frames.left_out` stands for those above this place. An address that seems to name
        one is taken to, so that the result can say that the contract lacks it.
        """
        stack = self.stack
        if owner not in (0, ANY_FRAME):
            return stack.frames[owner - 1].top
        names_more = isinstance(address, Linear) and address.constant >= stack.arguments_end
        end = max(stack.arguments_end + tuning.LEFT_OUT_BYTES * names_more, state.memory.written_above_stack())
        return add(stack.frames[0].top, end)


def _within(options: list[AccessRange], whole: list[AccessRange]) -> list[AccessRange]:
    """Each option of an offset is placed by itself, and so without the constraints about its sum with others."""
    if len(whole) != 1 or whole[0].assumed or whole[0].outside:
        return options
    if any(area.region is not whole[0].region or area.outside or area.end > whole[0].end for area in options):
        return whole
    return options if min((area.start for area in options), default=0) >= whole[0].start else whole


def _is_null(layout: Layout, address: Number, constraints: Constraints) -> bool:
    """Whether it is a null pointer or one of its fields, and so leads to no memory."""
    low, high = constraints.range(address)
    return -layout.lowest < low <= high < layout.lowest
