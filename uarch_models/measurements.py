"""Measurements of the variants, which outrank the predictions."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ctcheck import toolchain
from ctcheck.binary.image import load
from ctcheck.errors import InputError
from ctcheck.kernels.targets import host_variants
from ctcheck.measure.options import Options
from ctcheck.outputs import require_not_output
from ctcheck.uarch_models.model import Model
from ctcheck.uarch_models.results import Measurement
from ctcheck.uarch_models.rivals import Entrant

Check = Literal["speed", "dudect"]
_KERNEL_SECONDS, _OWN_SECONDS = 0.16, 0.5  # for each variant. The kernels have dozens


def measure_host(models: Sequence[Model], entrants: Sequence[Entrant]) -> list[Measurement]:
    from ctcheck.measure.speed import speed

    labels = {variant.label for variant in host_variants()}
    own = [e for e in entrants if e.arch == toolchain.host_arch() and (e.call.label in labels or not e.is_bundled)]
    if not own:
        return []
    results = speed(
        [each.call for each in own], options=Options(seconds=_KERNEL_SECONDS if own[0].is_bundled else _OWN_SECONDS)
    )
    pairs = zip(own, map(dataclasses.asdict, results), strict=True)
    return [each for entrant, result in pairs for each in _measurements("speed", entrant, result, models)]


def read_measurements(path: Path, models: Sequence[Model], entrants: Sequence[Entrant]) -> list[Measurement]:
    is_bundled = entrants[0].is_bundled
    made = "--kernels" if is_bundled else "BINARY CONTRACT..."
    cure = f"Make it with `ctcheck speed {made} --format json`, or the same with dudect."
    require_not_output(path)
    try:
        document = json.loads(path.read_bytes())
        if (check := document["check"]) not in ("speed", "dudect"):
            raise InputError(f"{path} holds results of {check}. {cure}")
        real = [each for each in document["results"] if each["processor"] and not each["processor"]["emulated"]]
        pairs = [(entrant, result) for result in real for entrant in entrants if _is_of(check, entrant, result)]
        found = [each for entrant, result in pairs for each in _measurements(check, entrant, result, models)]
        # -k and --cpu may leave out all the kernels that a file has.
        has_kernels = is_bundled and any(each["function"].startswith("ct25519_") for each in real)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} does not hold the JSON results of a measurement. {cure}") from error
    if not (found or has_kernels):
        what = "a bundled kernel" if is_bundled else "these builds, with these contracts and public values,"
        raise InputError(f"{path} has no measurement of {what} on real hardware. {cure}")
    return found


def _is_of(check: Check, entrant: Entrant, result: Mapping[str, Any]) -> bool:
    """Only --kernels gives the kernels' labels, so those results have the lengths that are estimated."""
    call, setup = entrant.call, result["setup"]
    if result["function"] != call.contract.function:
        return False
    if entrant.is_bundled:
        return bool(setup["label"] == call.label)
    is_same_call = (setup["sha256"], setup["contract"]) == (
        load(call.binaries, call.sysroot).sha256,
        call.contract.text,
    )
    return is_same_call and (check == "dudect" or setup["public_values"] == dict(entrant.public))


def _measurements(
    check: Check, entrant: Entrant, result: Mapping[str, Any], models: Sequence[Model]
) -> Iterator[Measurement]:
    """One for each model that recognises the processor, or one for none. An emulator's times say nothing."""
    processor = result["processor"]
    if processor and not processor["emulated"]:
        machine, name, verdict = str(result["setup"]["machine"]), str(processor["name"]), str(result["verdict"])
        cycles, max_t = (_number(result.get(key)) for key in ("cycles", "max_t"))
        if result.get("shared_core"):  # such cycles may be far too many, and must not decide a pick
            cycles = None
        cpus: list[str | None] = [model.name for model in models if model.recognises(processor)]
        for cpu in cpus or [None]:
            yield Measurement(check, machine, name, cpu, entrant.operation, entrant.variant, verdict, cycles, max_t)


def _number(value: Any) -> float | None:
    return float(value) if value and 0 < float(value) < math.inf else None
