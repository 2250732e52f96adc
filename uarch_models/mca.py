"""Runs llvm-mca."""

import json
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ctcheck import toolchain
from ctcheck.errors import InputError
from ctcheck.uarch_models.model import Model

_STAGES = operator.itemgetter("CycleDispatched", "CycleReady", "CycleIssued", "CycleExecuted", "CycleRetired")
# Some of LLVM's models have instructions that can never issue, and llvm-mca then runs for ever.
_LIMITED = ("sh", "-c", 'ulimit -t 60; exec "$@"', "sh")
_PLAIN = ("-instruction-info=0", "-resource-pressure=0")
# The pipelines that LLVM also uses for other CPUs, by how the names of their units begin, and the CPUs that have them.
_PIPELINES = {
    "Zn4": ("znver4",),
    "SB": ("sandybridge", "ivybridge"),
    "HW": ("haswell",),
    "SKX": ("skylake-avx512", "cascadelake", "cooperlake"),
    "ICX": ("icelake-server", "icelake-client", "tigerlake", "rocketlake"),
    "ADLP": ("alderlake", "raptorlake"),
    "SPR": ("sapphirerapids", "emeraldrapids"),
    "SLM": ("silvermont", "slm"),
    "A53": ("cortex-a53",),
    "A57": ("cortex-a57",),
    "CortexA510": ("cortex-a510",),
    "CyUnit": ("cyclone", "apple-a7"),
    "N1Unit": ("neoverse-n1", "cortex-a76"),
    "N2Unit": ("neoverse-n2", "cobalt-100"),
    "V1Unit": ("neoverse-v1",),
    "V2Unit": ("neoverse-v2", "grace"),
}
_units: dict[tuple[Path, str, str], list[str]] = {}  # what each llvm-mca has said of each CPU


class NotModelledError(Exception):
    """llvm-mca cannot time some instruction on this CPU."""


class Timing(NamedTuple):
    """The cycles at which one instruction reached each stage, and how long it held each port."""

    dispatched: int
    ready: int
    issued: int
    executed: int
    retired: int
    uops: int = 0
    ports: Mapping[str, float] = {}


@dataclass(frozen=True)
class Mca:
    path: Path
    version: str

    @staticmethod
    def find(path: Path | None = None) -> "Mca":
        """The newest one, unless a path or a program's name is given."""
        program = path or toolchain.llvm_tool("llvm-mca")
        version = toolchain.llvm_version(program)
        if int(version.partition(".")[0]) < toolchain.OLDEST_LLVM:
            raise InputError(
                f"{program} is from LLVM {version}, which models Neoverse cores as a Cortex-A57. "
                f"Use LLVM {toolchain.OLDEST_LLVM} or later: sudo apt-get install llvm-{toolchain.OLDEST_LLVM}"
            )
        return Mca(program, version)

    def _run(self, model: Model, lines: Sequence[str], *options: str) -> Any:
        cpu = [f"-mtriple={model.arch}", f"-mcpu={model.llvm_cpu}", f"-dispatch={model.dispatch_width}", *model.flags]
        words = [*cpu, "-iterations=1", "-json", "-timeline", "-timeline-max-cycles=0", *options]
        try:
            return json.loads(
                toolchain.run(*_LIMITED, self.path, *words, stdin="\n".join((model.preamble, *lines, "")))
            )
        except InputError as failure:
            raise _explained(model, self.version, str(failure)) from failure

    def treats_as(self, model: Model) -> str | None:
        """The other CPU whose pipeline LLVM has in place of this one's, as far as the names of its units show."""
        key = (self.path, model.arch, model.llvm_cpu)
        if key not in _units:
            _units[key] = self._run(model, ["nop"], *_PLAIN)["TargetInfo"]["Resources"]
        units = _units[key]
        owners = next((own for prefix, own in _PIPELINES.items() if any(unit.startswith(prefix) for unit in units)), ())
        return owners[0] if owners and model.llvm_cpu not in owners else None

    def finishing_times(self, model: Model, pieces: Sequence[Sequence[str]]) -> list[list[int] | None]:
        """Of each line of each piece of code, run by itself. None for a piece with a line that LLVM cannot time."""
        lines = [line for piece in pieces for line in ("# LLVM-MCA-BEGIN", "nop", *piece, "# LLVM-MCA-END")]
        regions = self._run(model, lines, *_PLAIN, "-skip-unsupported-instructions=any")["CodeRegions"]
        times = ([entry["CycleRetired"] for entry in each["TimelineView"]["TimelineInfo"][1:]] for each in regions)
        return [own if len(own) == len(piece) else None for own, piece in zip(times, pieces, strict=True)]

    def simulate(self, model: Model, lines: Sequence[str], detail: bool = False) -> list[Timing]:
        """Run the lines once. Without `detail`, which doubles the time, uops and ports are unset."""
        document = self._run(model, lines, *(() if detail else _PLAIN))
        [region] = document["CodeRegions"]
        stages = [_STAGES(entry) for entry in region["TimelineView"]["TimelineInfo"]]
        if len(stages) != len(lines):
            raise InputError(f"the corrections of {model.name} must have one instruction in each string of `replace`.")
        if not detail:
            return [Timing(*cycles) for cycles in stages]
        uops = [entry["NumMicroOpcodes"] for entry in region["InstructionInfoView"]["InstructionList"]]
        pressure = region["ResourcePressureView"]["ResourcePressureInfo"]
        ports = _port_use(model, document["TargetInfo"]["Resources"], pressure)
        return [Timing._make((*cycles, uops[n], ports[n])) for n, cycles in enumerate(stages)]


def _port_use(model: Model, resources: list[str], pressure: list[dict[str, int]]) -> dict[int, dict[str, float]]:
    """By line. Ports that share a name count as one, which is busy for the mean of their times."""
    units = [resource.partition(".")[0] for resource in resources]
    names = [model.ports.get(unit, unit) for unit in units]
    sharing = Counter(names)
    uses: dict[int, dict[str, float]] = defaultdict(dict)
    for entry in pressure:
        if name := names[entry["ResourceIndex"]]:
            use = uses[entry["InstructionIndex"]]
            use[name] = use.get(name, 0) + entry["ResourceUsage"] / sharing[name]
    return uses


def _explained(model: Model, version: str, failure: str) -> Exception:
    if "not a recognized processor" in failure or "Unknown command line argument" in failure:
        return InputError(f"LLVM {version} refuses the llvm_cpu or the flags of the model {model.name}. {failure}")
    if found := re.search(r"error: (.*)\n(?:note: instruction:)?\s*(.*)", failure):
        instruction = " ".join(found[2].split())
        return NotModelledError(
            f"LLVM {version} cannot time `{instruction}` on {model.title}: {found[1].split(', use')[0]}"
        )
    if failure.endswith("failed:\n"):  # killed, with nothing said
        return NotModelledError(f"LLVM {version} does not finish timing this code on {model.title}")
    return InputError(failure)
