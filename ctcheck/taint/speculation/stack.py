"""The part of the stack that a wrong path can touch without straying."""

from collections.abc import Iterator
from contextlib import contextmanager

from ctcheck.taint.domains.regions import Layout, Region, View

DEEPEST_STACK = 1 << 20  # bytes below the stack pointer on entry


class StackLimits:
    """It narrows each description of the stack, so that an access at a known place beyond it comes to the resolver."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._usual: dict[Region, tuple[int, int]] = {}
        self._top = self._seen = 0

    @contextmanager
    def up_to(self, top: int) -> Iterator[None]:
        """From that offset on, the stack is the caller's. Other runs may share the regions, so this is undone."""
        self._top, self._seen = top, 0
        self.apply()
        try:
            yield
        finally:
            for region, limits in self._usual.items():
                region.start, region.end = limits

    def apply(self) -> None:
        """To the views that have been made since the last time."""
        regions = self._layout.regions
        for region in regions[self._seen :]:
            if self._layout.family_of(region) is self._layout.stack:
                self._usual.setdefault(region, (region.start, region.end))
                above = max(region.gap[1], 0) if isinstance(region, View) and region.gap else 0
                region.start, region.end = region.origin - DEEPEST_STACK, region.origin + self._top - above
        self._seen = len(regions)
