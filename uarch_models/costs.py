"""What a calibration measures: the cost of each instruction form, and the sizes and latencies of the core."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Choice = Literal["late", "rotating", "emptiest"]


@dataclass(frozen=True)
class Form:
    """All but `slots` are in cycles. `uses` says for how long it keeps all the units of each kind busy.

    `first_input` is the latency from an accumulator, and `last_output` that of a high half, where those differ.
    """

    latency: float = 1
    slots: int = 1
    uses: Mapping[str, float] = field(default_factory=dict)
    first_input: float | None = None
    last_output: float | None = None


@dataclass(frozen=True)
class Scheduler:
    """For general or for vector instructions. `ports` gives those of each kind of unit, numbered from 0.

    An instruction's port is chosen when it is ready (`late`), or at dispatch: the one that has waited longest for an
    instruction (`rotating`), or the one with the shortest queue (`emptiest`).
    """

    entries: int
    choice: Choice
    ports: Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Core:
    """docs/calibration.md describes each field."""

    load: float
    indexed_load: float
    vector_load: float
    forwarding: float
    stack_forwarding: float
    operand_forwarding: float
    vector_forwarding: float
    failed_forwarding: float
    taken_branch: float
    cached_instructions: int
    cached_cycles: float
    decode_cycles: float
    byte_cycles: float
    in_flight: Mapping[str, int]
    schedulers: Mapping[str, Scheduler]
