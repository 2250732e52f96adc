"""The queues in which instructions wait for their operands, and how a core chooses each one's port.

Most cores choose at dispatch, long before the instruction is ready. Two that become ready together may then share a
port while another is idle, which costs code such as ChaCha a fifth of its time.
"""

import heapq
from collections.abc import Mapping

from ctcheck.uarch_models.costs import Scheduler

_NEEDED = 0.6  # of a port's cycle. A form that uses less of a unit does not depend on it


class Queues:
    """One for each port, or one for all if the choice is `late`."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._count = 1 if scheduler.choice == "late" else max(map(max, scheduler.ports.values())) + 1
        self._size = max(scheduler.entries // self._count, 1)
        self._waiting: list[list[float]] = [[] for _ in range(self._count)]  # when each instruction starts
        self._chosen_at, self._choices = [0] * self._count, 0
        self._cycle, self._lengths, self._used = -1, [0] * self._count, [0] * self._count

    def binds(self, port: int | None) -> bool:
        return port is not None and self._scheduler.choice != "late"

    def enter(self, uses: Mapping[str, float], time: float) -> tuple[int | None, float]:
        """The queue, if the form needs one, and the time from which it has room."""
        units = self._scheduler.ports.items()
        ports = min((own for unit, own in units if uses.get(unit, 0) * len(own) > _NEEDED), key=len, default=None)
        if ports is None:
            return None, time
        port = 0 if self._count == 1 else self._choose(ports, time)
        if len(self._waiting[port]) >= self._size:
            time = max(time, heapq.heappop(self._waiting[port]))
        return port, time

    def leave(self, port: int | None, time: float) -> None:
        if port is not None:
            heapq.heappush(self._waiting[port], time)

    def _choose(self, ports: tuple[int, ...], time: float) -> int:
        if self._scheduler.choice == "rotating":
            port = min(ports, key=self._chosen_at.__getitem__)
        else:
            self._count_queues(int(time))
            # All of a cycle's choices go by the same counts. Those that may take any port are dealt out in turn.
            if len(ports) == self._count:
                port = min(ports, key=lambda each: (self._used[each], self._lengths[each], self._chosen_at[each]))
                self._used[port] += 1
            else:
                port = min(ports, key=lambda each: (self._lengths[each], (each + self._cycle) % len(ports)))
        self._choices += 1
        self._chosen_at[port] = self._choices
        return port

    def _count_queues(self, cycle: int) -> None:
        if cycle == self._cycle:
            return
        for waiting in self._waiting:
            while waiting and waiting[0] < cycle:
                heapq.heappop(waiting)
        self._cycle, self._lengths, self._used = cycle, list(map(len, self._waiting)), [0] * self._count
