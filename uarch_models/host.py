"""Which processor this host has, and where the calibrated models are kept."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctcheck.errors import InputError

_CPUINFO = Path("/proc/cpuinfo")
_FIELDS = {"family": "cpu family", "model": "model", "implementer": "CPU implementer", "part": "CPU part"}


def host_processor() -> dict[str, Any]:
    """With the keys of `processor` in the results of `ctcheck speed`."""
    try:
        lines = re.findall(r"^([\w ]+?)\s*: (.*)$", _CPUINFO.read_text(), re.MULTILINE)
    except OSError as error:
        raise InputError(f"--cpu native needs Linux's {_CPUINFO}. Name the CPU instead.") from error
    first = dict(reversed(lines))
    numbers = {key: int(first[name], 0) for key, name in _FIELDS.items() if name in first}
    return {"vendor": first.get("vendor_id"), **numbers}


def calibrated_file(processor: Mapping[str, Any]) -> Path:
    """Where `calibrate` saves the model of such a processor, and `--cpu native` looks for it."""
    if processor.get("part") is not None:
        name = f"arm-{processor['implementer']:x}-{processor['part']:x}"
    else:
        name = "-".join(re.sub(r"\W", "", str(processor.get(key))).lower() for key in ("vendor", "family", "model"))
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "ctcheck", "cpus", f"{name}.toml")
