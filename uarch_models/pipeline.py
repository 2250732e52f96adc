"""Times a sample on a calibrated model. llvm-mca cannot be given a latency or a unit, so this simulates the core.

Instructions are dispatched in order, as far as the width, the queues and the windows allow. Each starts in the first
cycle in which its operands are ready and its units have room, with older ones served first, and they retire in order.
"""

import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from ctcheck.isa.ir import Decoded
from ctcheck.uarch_models.costs import Core, Form
from ctcheck.uarch_models.dataflow import Step
from ctcheck.uarch_models.instructions import BRANCH, form_of, plain_access
from ctcheck.uarch_models.mca import Timing
from ctcheck.uarch_models.operands import Operands, operands_of
from ctcheck.uarch_models.schedulers import Queues

_FULL = 0.97  # of a unit's cycle. Measured uses do not add up exactly
_ROUNDING = 1e-6
_FETCH_AHEAD = 12  # cycles of decoded instructions that can wait for dispatch
_RETIRING = 0.75  # of the time to dispatch an instruction. Cores retire more widely than they dispatch
_RETIREMENT = 10  # cycles from a result until its place in a window is used again


class Pipeline:
    """`forms` has every form of the sample but `BRANCH`."""

    def __init__(self, arch: str, width: int, core: Core, forms: Mapping[str, Form]) -> None:
        self._arch, self._slot, self._core, self._forms = arch, 1 / width, core, forms
        self._fetched = self._decoded = self._front = self._retired = (
            0.0  # where each stage that keeps the order has got to
        )
        self._committed = self._stores_addressed = 0.0  # when all stores so far are in the cache, and have addresses
        self._ready: dict[str, float] = defaultdict(float)  # by register
        self._taken: dict[object, dict[int, float]] = defaultdict(lambda: defaultdict(float))  # by unit and cycle
        self._queues = {name: Queues(scheduler) for name, scheduler in core.schedulers.items()}
        self._windows = {name: deque([0.0] * size, size) for name, size in core.in_flight.items()}
        self._stores: dict[
            int, tuple[float, float, Operands]
        ] = {}  # by position: when it has its data, and is in the cache

    def run(self, steps: Sequence[Step], uncached: Sequence[float]) -> list[Timing]:
        """`uncached` is the share of each step's visits in which it has to be fetched and decoded again."""
        timings = []
        for position, step in enumerate(steps):
            self._fetch(step.instruction, uncached[position], steps[max(position - 1, 0)].instruction)
            timings.append(self._run(position, step))
        return timings

    def _fetch(self, instruction: Decoded, uncached: float, previous: Decoded) -> None:
        core = self._core
        self._fetched += uncached * instruction.size * core.byte_cycles
        self._decoded += uncached * core.decode_cycles + (1 - uncached) * core.cached_cycles
        if previous.address + previous.size != instruction.address:  # a taken branch also ends the cycle's dispatch
            self._fetched += core.taken_branch
            self._front = math.ceil(self._front - _ROUNDING)
        self._fetched, self._decoded = (
            max(each, self._front - _FETCH_AHEAD) for each in (self._fetched, self._decoded)
        )

    def _run(self, position: int, step: Step) -> Timing:
        name, operands = form_of(self._arch, step.instruction.text), operands_of(self._arch, step.instruction)
        # A conditional branch shares a slot with its comparison.
        form = Form(slots=0 if operands.flags_read else 1) if name == BRANCH else self._forms[name]
        is_access, ready = "mem" in name, self._ready
        load, store = (
            None if not does else form if is_access else self._forms[plain_access(self._arch, operands.is_vector, kind)]
            for kind, does in (("load", operands.loads), ("store", operands.stores))
        )
        windows = self._windows_of(operands)
        self._front = max(self._front, self._fetched, self._decoded, *(window[0] for window in windows))
        queues = None if is_access else self._queues["vector" if operands.is_vector else "general"]
        port, self._front = queues.enter(form.uses, self._front) if queues else (None, self._front)
        dispatched = math.floor(self._front + _ROUNDING)
        self._front += form.slots * self._slot

        addressed = max((dispatched, *(ready[each] for each in operands.address)))
        loaded = self._load(step, operands, load, addressed, is_access) if load else dispatched
        start = max(loaded, self._inputs_ready(form, operands))
        issued = done = start
        if queues:
            uses: dict[object, float] = {(queues, port): 1} if queues.binds(port) else {}
            uses.update(form.uses.items())
            issued = self._issue(uses, start)
            done = issued + form.latency
            queues.leave(port, issued)
        self._write(form, operands, issued, done, addressed)
        finished = max(done, self._issue(store.uses, addressed)) + 1 if store else done
        self._retired = max(self._retired + _RETIRING * self._slot * form.slots, finished)
        if store:  # stores go to the cache in order, one in each cycle
            self._committed = max(self._committed + 1, self._retired)
            self._stores_addressed = max(self._stores_addressed, addressed + 1)
            self._stores[position] = done, self._committed, operands
        for window in windows:
            window.append(self._retired + _RETIREMENT)

        ports = dict(form.uses)
        for access in filter(None, () if is_access else (load, store)):
            ports |= {unit: ports.get(unit, 0) + cycles for unit, cycles in access.uses.items()}
        began = addressed if load else start
        return Timing(
            dispatched, int(began), int(began + issued - start), int(finished), int(self._retired), form.slots, ports
        )

    def _windows_of(self, operands: Operands) -> list[deque[float]]:
        names = ["instructions", *["stores"] * operands.stores]
        if operands.outputs or operands.flags_written:
            names.append("vector_results" if operands.is_vector else "results")
        return [self._windows[name] for name in names]

    def _inputs_ready(self, form: Form, operands: Operands) -> float:
        times = [self._ready[each] for each in (*operands.inputs, *operands.flags_read)]
        if form.first_input is not None and len(operands.inputs) + operands.loads > 1:
            times[0] -= form.latency - form.first_input
        return max(times, default=0)

    def _write(self, form: Form, operands: Operands, issued: float, done: float, addressed: float) -> None:
        for each in (*operands.outputs, *operands.flags_written):
            self._ready[each] = done
        if form.last_output is not None and operands.outputs:
            self._ready[operands.outputs[-1]] = issued + form.last_output
        for each in operands.updated:
            self._ready[each] = addressed + 1

    def _load(self, step: Step, operands: Operands, form: Form, addressed: float, is_access: bool) -> float:
        """When the value is there."""
        core = self._core
        latency = core.vector_load if operands.is_vector else core.indexed_load if operands.is_scaled else core.load
        if step.store not in self._stores:
            return self._issue(form.uses, addressed) + latency
        # The core learns that this load may need a store, and has it wait until it knows which.
        addressed = max(addressed, self._stores_addressed)
        loaded = self._issue(form.uses, addressed) + latency
        stored, committed, source = self._stores[step.store]
        if step.is_wider:  # it has to wait until the store is in the cache
            return max(loaded, committed - 1 + core.failed_forwarding)
        if operands.is_vector or source.is_vector:
            return max(loaded, stored + core.vector_forwarding)
        if not (operands.on_stack and source.on_stack):
            return max(loaded, stored + core.forwarding)
        if is_access or operands.stores:  # a core that renames the stack does not wait for the load at all
            return max(loaded if core.stack_forwarding else addressed, stored + core.stack_forwarding)
        return max(loaded, stored + core.operand_forwarding)

    def _issue(self, uses: Mapping[Any, float], ready: float) -> int:
        """Takes the units from the first cycle in which all have room. What does not fit runs on into later ones."""
        cycle = math.ceil(ready)
        while any(self._taken[unit][cycle] >= _FULL for unit in uses):
            cycle += 1
        for unit, left in uses.items():
            taken, at = self._taken[unit], cycle
            while left > _ROUNDING:
                share = min(left, 1 - taken[at])
                taken[at], left, at = taken[at] + share, left - share, at + 1
        return cycle
