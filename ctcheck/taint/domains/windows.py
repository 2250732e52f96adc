"""Memory at addresses that are known only as forms, such as `out + n - 1` or a context that has aligned itself.

Equal forms are equal addresses, so a load finds what a store through the same form has left. See `regions.Window`.
"""

from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, meet_bits
from ctcheck.taint.domains.linear import Linear, Terms, plus
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Layout, Region, Window
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Pack, Value, secret_bits


class Windows:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._windows: dict[tuple[Region, Terms], Window] = {}

    def place(self, areas: list[AccessRange], size: int) -> tuple[Window, int] | None:
        """Where a window keeps an access that has one public form, at no fixed distance from its region's base."""
        if len(areas) != 1 or areas[0].outside or not areas[0].region.writable:
            return None
        address, family = areas[0].address, self._layout.family_of(areas[0].region)
        if not isinstance(address, Linear) or address.secret or size > tuning.LONGEST_IN_WINDOW:
            return None
        if address.terms == areas[0].region.base.terms:
            return None
        if (family, address.terms) not in self._windows:
            start = plus(address, -(address.alignment[1] & 7))  # so that aligned words are whole words in it
            assert isinstance(start, Linear)
            self._windows[family, address.terms] = Window(self._layout, family, start)
        window = self._windows[family, address.terms]
        offset = address.constant - window.base.constant
        return (window, window.origin + offset) if abs(offset) < tuning.HUGE else None

    def keep(self, state: State, areas: list[AccessRange], size: int, value: Value) -> None:
        """Those bytes now certainly hold the value."""
        if place := self.place(areas, size):
            memory = state.memory
            if place[0] not in memory.windows and len(memory.windows) >= tuning.MOST_WINDOWS:
                memory.close(max(memory.windows, key=lambda window: window.origin))
            memory.write(*place, size, value, state.constraints)

    def refined(self, state: State, areas: list[AccessRange], size: int, value: Value) -> Value:
        """The value that a load has found in the region, or a better description of it."""
        place = self.place(areas, size) if state.memory.windows else None
        if place is None or place[0] not in state.memory.windows:
            return value
        kept = state.memory.read(*place, size, state.constraints)
        if isinstance(kept, Bits):
            return meet_bits(kept, value) if isinstance(value, Bits) else value
        return value if isinstance(kept, Pack) and secret_bits(kept.rest) else kept
