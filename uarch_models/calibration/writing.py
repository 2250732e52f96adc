"""A calibrated model as a TOML file."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from ctcheck.measure.recording import Processor
from ctcheck.project.tables import quoted
from ctcheck.uarch_models.calibration.fitting import Fit
from ctcheck.uarch_models.instructions import extensions
from ctcheck.uarch_models.model import Model


def model_text(fit: Fit, processor: Processor, base: Model, evidence: str) -> str:
    """`base` stands in for the forms that were not measured."""
    known, present = extensions(base.arch), fit.extensions()
    identity: dict[str, Any] = {"implementer": processor.implementer, "parts": [processor.part]}
    if processor.part is None:
        identity = {"vendor": processor.vendor, "family": processor.family, "models": [processor.model]}
    top = {
        "like": base.name,
        "title": f"{processor.name}, calibrated",
        "evidence": evidence,
        "dispatch_width": fit.dispatch_width,
        "extensions": [name for name in present if not known[name].usual],
        "lacks": [name for name in known if known[name].usual and name not in present],
    }
    core = dataclasses.asdict(fit.core)
    schedulers = {f"core.schedulers.{name}": each for name, each in core.pop("schedulers").items()}
    forms = {name: dataclasses.asdict(form) for name, form in fit.forms.items()}
    tables = {"match": identity, "core": core, **schedulers, "forms": forms}
    parts = [_lines(top), *(f"[{name}]\n{_lines(table)}" for name, table in tables.items())]
    return "# Written by `ctcheck uarch calibrate`.\n" + "\n".join(parts)


def _lines(table: Mapping[str, Any]) -> str:
    return "".join(f"{pair}\n" for pair in _pairs(table))


def _pairs(table: Mapping[str, Any]) -> list[str]:
    keys = {key: key if re.fullmatch(r"\w+", key, re.ASCII) else quoted(key) for key in table}
    return [f"{keys[key]} = {_value(value)}" for key, value in table.items() if value not in (None, {})]


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return quoted(value) if isinstance(value, str) else str(value)
