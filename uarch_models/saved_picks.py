"""kernels/picks.json, from which the library's run-time choice is built."""

import json
from pathlib import Path
from typing import Any

from ctcheck import kernels
from ctcheck.storage import write_whole
from ctcheck.uarch_models.picks import Study
from ctcheck.uarch_models.results import TIE, Pick

PICKS_FILE = Path(kernels.__file__).resolve().with_name("picks.json")


def _entries(path: Path) -> dict[str, Any]:
    return {entry["cpu"]: entry for entry in json.loads(path.read_text())["cpus"]} if path.exists() else {}


def _outranks(entry: dict[str, Any], pick: Pick) -> bool:
    """A saved pick that was measured stands against a prediction, for as long as it qualifies."""
    saved = entry.get("picks", {}).get(pick.operation)
    qualifies = saved in pick.cycles and saved not in pick.excluded
    return qualifies and pick.operation in entry.get("measured", ()) and pick.basis != "measured"


def write_picks(found: Study, keep_others: bool, path: Path = PICKS_FILE) -> None:
    """With `keep_others`, the file's CPUs that were not studied stay as they are."""
    saved = _entries(path)
    entries = dict(saved) if keep_others else {}
    for model in found.models:
        old, own = saved.get(model.name, {}), [pick for pick in found.picks if pick.cpu == model.name]
        chosen = {p.operation: old["picks"][p.operation] if _outranks(old, p) else p.variant for p in own}
        entries[model.name] = {"cpu": model.name, "arch": model.arch, "match": dict(model.match), "picks": chosen}
        if measured := [pick.operation for pick in own if pick.basis == "measured" or _outranks(old, pick)]:
            entries[model.name]["measured"] = measured
    write_whole(path, (json.dumps({"cpus": [entries[name] for name in sorted(entries)]}, indent=2) + "\n").encode())


def stale_picks(found: Study, path: Path = PICKS_FILE) -> list[str]:
    """Where the file is out of date. A pick that ties with the best stands, since ties move between LLVM releases."""
    entries = _entries(path)
    stale = [
        f"{model.name}: the CPU is missing, or recognised by other numbers"
        for model in found.models
        if entries.get(model.name, {}).get("match") != model.match
    ]
    for pick in (pick for pick in found.picks if pick.cpu in entries and pick.variant):
        listed, cycles = entries[pick.cpu]["picks"].get(pick.operation), pick.cycles | pick.measured
        is_tied = (
            listed in cycles and listed not in pick.excluded and cycles[listed] / cycles[str(pick.variant)] - 1 < TIE
        )
        if not (is_tied or _outranks(entries[pick.cpu], pick)):
            stale.append(f"{pick.cpu}: {pick.operation} is {listed}, and should be {pick.variant}")
    return stale
