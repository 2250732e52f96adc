"""What every measurement says about itself: what ran, where, and how it ended."""

import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcheck.measure.faults import describe_exit, describe_fault
from ctcheck.measure.frames import Frame
from ctcheck.measure.harness import Harness

Times = NDArray[np.uint32]
Labels = NDArray[np.uint8]

EMULATED = "this ran under an emulator, where times mean nothing. Measure on the real CPU, with --host or --ec2."
# Arm's own cores, by the part number in MIDR_EL1.
_ARM = 0x41
_ARM_PARTS = {
    0xD03: "Cortex-A53",
    0xD07: "Cortex-A57",
    0xD08: "Cortex-A72",
    0xD0B: "Cortex-A76",
    0xD0C: "Neoverse N1",
    0xD40: "Neoverse V1",
    0xD49: "Neoverse N2",
    0xD4F: "Neoverse V2",
}


@dataclass(frozen=True)
class Processor:
    """x86-64 has `vendor`, `family` and `model`. AArch64 has `implementer` and `part`."""

    name: str
    clock: str
    core: int
    emulated: bool
    vendor: str | None = None
    family: int | None = None
    model: int | None = None
    implementer: int | None = None
    part: int | None = None


def processor_of(fields: dict[str, Any]) -> Processor:
    name = fields.pop("name", "").strip()
    if "part" in fields:
        known = fields["implementer"] == _ARM and _ARM_PARTS.get(fields["part"])
        name = f"Arm {known}" if known else f"AArch64 implementer {fields['implementer']:#x} part {fields['part']:#x}"
    return Processor(name, **fields)


class Recording:
    """Gathers all but the samples from the runs of one harness. `problem` says why they are not to be trusted."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.processor: Processor | None = None
        self.problem: str | None = None
        self.returns: list[int] = []
        self.rates: list[dict[str, float]] = []
        self.latest: dict[str, Any] = {}

    def samples(self, output: Iterable[Frame]) -> Iterator[tuple[Times, Labels]]:
        finished = False
        for kind, payload in output:
            if kind == "samples":
                count = len(payload) // 5
                yield np.frombuffer(payload, "<u4", count), np.frombuffer(payload, np.uint8, count, 4 * count)
            elif kind == "finished":
                finished = True
            elif kind != "lost" and not kind.startswith("exit-"):
                self._note(kind, json.loads(payload))
            elif not finished:
                message = payload.decode(errors="replace").strip()
                self._ended(None if kind == "lost" else int(kind.removeprefix("exit-")), message)
            if self.problem == EMULATED:
                return

    def read(self, output: Iterable[Frame]) -> None:
        """For a run that has no samples."""
        for _ in self.samples(output):
            pass

    def _note(self, kind: str, value: Any) -> None:
        self.latest[kind] = value
        if kind == "processor":
            self.processor = processor_of(value)
            if self.processor.emulated:
                self.problem = EMULATED
        elif kind == "rate":
            self.rates.append(value)
        elif kind == "returned" and value not in self.returns and len(self.returns) < 5:
            self.returns.append(value)

    def _ended(self, status: int | None, message: str) -> None:
        if "fault" in self.latest:
            self.problem = describe_fault(self.harness, message=message, **self.latest["fault"])
        else:
            self.problem = self.problem or (message if status is None else describe_exit(status, message))

    def rate(self, name: str) -> float:
        """`cycles_per_tick` or `hertz`."""
        return statistics.median(rate[name] for rate in self.rates)
