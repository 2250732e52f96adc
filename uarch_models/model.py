"""A CPU's data file: how llvm-mca is to be run for it, what that gets wrong, and how to recognise the CPU."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ctcheck.errors import InputError, suggestion
from ctcheck.execute.identity import Identity
from ctcheck.isa.machines import NAMES
from ctcheck.outputs import require_not_output
from ctcheck.uarch_models import host, instructions, schema
from ctcheck.uarch_models.costs import Core, Form, Scheduler

FOLDER = Path(__file__).parent
NATIVE, UNCHECKED = "native", "Not checked"


@dataclass(frozen=True)
class Correction:
    """llvm-mca is given `replace` for each instruction that `match` matches whole."""

    match: re.Pattern[str]
    replace: tuple[str, ...]
    source: str


@dataclass(frozen=True)
class Model:
    """docs/uarch.md describes each field. `spellings` only make Capstone's text readable to LLVM.

    Unless it `knows_extensions`, the CPU may have more than it names. A model with a `core` is a calibrated one.
    """

    name: str
    title: str
    arch: str
    llvm_cpu: str
    dispatch_width: int = 0
    instance: str = ""
    aliases: tuple[str, ...] = ()
    evidence: str = f"{UNCHECKED} against hardware."
    lacks: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    knows_extensions: bool = False
    flags: tuple[str, ...] = ()
    preamble: str = ""
    match: Mapping[str, Any] = field(default_factory=dict)
    ports: Mapping[str, str] = field(default_factory=dict)
    forwarding: Mapping[str, str] = field(default_factory=dict)
    extra_registers: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()
    spellings: tuple[Correction, ...] = ()
    core: Core | None = None
    forms: Mapping[str, Form] = field(default_factory=dict)

    def stock(self) -> "Model":
        """llvm-mca as it comes."""
        return replace(self, dispatch_width=0, forwarding={}, corrections=(), core=None, forms={})

    @property
    def identity(self) -> Identity:
        match = self.match
        model, part = (next(iter(match.get(key, ())), 0) for key in ("models", "parts"))
        vendor, family, implementer = match.get("vendor", ""), match.get("family", 6), match.get("implementer", 0)
        return Identity(vendor, family, model, implementer, part, self.extensions, self.lacks)

    def has(self, feature: str) -> bool:
        """A CPU has no optional extension that it does not name, and any other feature that it does not rule out."""
        return feature not in self.lacks and (feature in self.extensions or feature not in _optional(self.arch))

    @property
    def is_recognisable(self) -> bool:
        wanted = {"x86_64": {"vendor", "family", "models"}, "aarch64": {"implementer", "parts"}}[self.arch]
        return self.match.keys() == wanted and all(self.match.values())

    def recognises(self, processor: Mapping[str, Any]) -> bool:
        """`processor` is as in the results of `ctcheck speed`."""
        return self.is_recognisable and all(
            processor.get(key[:-1]) in wanted if isinstance(wanted, list) else processor.get(key) == wanted
            for key, wanted in self.match.items()
        )


_FLAG = r"--?(mattr|lqueue|squeue|register-file-size)=.+"  # those that describe a CPU


def bundled() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def select(cpus: Sequence[str]) -> list[Model]:
    """Each is a bundled CPU's name, `native`, or the path of a model file. With none, all the bundled ones."""
    models = [_load(path) for path in dict.fromkeys(map(_file, cpus or bundled()))]
    if len({model.name for model in models}) < len(models):
        raise InputError("two CPU models have the same name. A model is named after its file: rename one.")
    return models


def load(cpu: str) -> Model:
    return _load(_file(cpu))


def load_bundled(name: str) -> Model:
    return _load(_bundled_file(name))


def recognising(processor: Mapping[str, Any]) -> Model | None:
    """The bundled model of a processor."""
    return next((model for model in select(()) if model.recognises(processor)), None)


def _file(cpu: str) -> Path:
    if cpu != NATIVE:
        return Path(cpu) if cpu.endswith(".toml") else _bundled_file(cpu)
    processor = host.host_processor()
    if (path := host.calibrated_file(processor)).exists():
        return path
    if model := recognising(processor):
        return _bundled_file(model.name)
    raise InputError("no model recognises this host's CPU. Make one with: ctcheck uarch calibrate")


def _load(path: Path) -> Model:
    settings: dict[str, Any] = {"title": path.stem} | _settings(path)
    for key in ("arch", "llvm_cpu", "dispatch_width"):
        if key not in settings:
            raise InputError(f"{path}: `{key}` is missing. Set it, or start from another CPU with `like`.")
    if not 1 <= settings["dispatch_width"] <= 64:
        raise InputError(f"{path}: dispatch_width must be from 1 to 64.")
    if not all(re.fullmatch(_FLAG, flag) for flag in settings["flags"]):
        raise InputError(f"{path}: `flags` may hold only -mattr=, -lqueue=, -squeue= and -register-file-size=.")
    known = [name for arch in NAMES for name in _optional(arch)]
    if unknown := [name for name in settings.get("extensions", ()) if name not in known]:
        own = _optional(settings["arch"])
        raise InputError(f"{path}: `extensions` may hold only {', '.join(own)}.{suggestion(unknown[0], own)}")
    if "core" in settings or "forms" in settings:
        accesses = (
            instructions.plain_access(settings["arch"], v, kind) for v in (False, True) for kind in ("load", "store")
        )
        if "core" not in settings or not settings.get("forms", {}).keys() >= set(accesses):
            raise InputError(
                f"{path}: it needs `core`, and `forms` with the loads and stores. Run `ctcheck uarch calibrate`."
            )
    return Model(name=path.stem, **settings)


def _optional(arch: str) -> list[str]:
    return [name for name, extension in instructions.extensions(arch).items() if not extension.usual]


def _bundled_file(name: str) -> Path:
    """By its name, an alias or an instance type, in any case and with or without hyphens."""
    if name in bundled():
        return FOLDER / f"{name}.toml"
    names = {other: each.name for each in select(()) for other in (each.name, each.title, each.instance, *each.aliases)}
    for other, own in names.items():
        if _plain(other) == _plain(name.partition(".")[0]):
            return FOLDER / f"{own}.toml"
    known = f" Choose from {', '.join(bundled())} and {NATIVE}, or give the path of a .toml model file."
    raise InputError(
        f"there is no CPU model called {name}.{suggestion(name, [each for each in names if each.islower()])}{known}"
    )


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _settings(path: Path) -> dict[str, Any]:
    """A file's own settings, over those of the CPU that it is `like` or else of its architecture."""
    own = _read(path)
    if "like" in own:
        inherited = _settings(_bundled_file(own.pop("like")))
        for key in ("title", "instance", "aliases", "evidence", "match"):
            inherited.pop(key, None)
    elif own.get("arch") in NAMES:
        inherited = _read(FOLDER / "common" / f"{own['arch']}.toml")
    else:
        raise InputError(f"{path}: set `arch` to {' or '.join(NAMES)}, or start from another CPU with `like`.")
    if own.get("arch", inherited["arch"]) != inherited["arch"]:
        raise InputError(f"{path}: its `arch` is not that of the CPU that it is `like`.")
    # Another `llvm_cpu` is another CPU, which may have more than the one that it is like.
    own["knows_extensions"] = "extensions" in own or (
        inherited.get("knows_extensions", False) and "llvm_cpu" not in own
    )
    # The first correction that matches is used, so a file's own come first.
    lists = {key: (*own.get(key, ()), *inherited.get(key, ())) for key in ("corrections", "spellings", "flags")}
    return inherited | own | lists | {"forwarding": inherited["forwarding"] | own.get("forwarding", {})}


def _read(path: Path) -> dict[str, Any]:
    require_not_output(path)
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        schema.check("", settings, schema.MODEL)
        if "core" in settings:
            settings["core"] = _core(settings["core"])
        if "forms" in settings:
            settings["forms"] = {name: Form(**each) for name, each in settings["forms"].items()}
        for key in settings.keys() & {"corrections", "spellings"}:
            settings[key] = [_correction(entry) for entry in settings[key]]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, re.error) as error:
        raise InputError(f"{path}: {error}") from error
    return {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}


def _core(table: dict[str, Any]) -> Core:
    schema.require_all("core", table, schema.CORE)
    schedulers = {}
    for name, each in table["schedulers"].items():
        if not (each["ports"] and all(each["ports"].values())):
            raise ValueError(f"the {name} scheduler needs `ports`, and each unit at least one.")
        schedulers[name] = Scheduler(**each | {"ports": {unit: tuple(own) for unit, own in each["ports"].items()}})
    return replace(Core(**table), schedulers=schedulers)


def _correction(entry: dict[str, Any]) -> Correction:
    if len(entry) < 3 or not entry["replace"]:
        raise ValueError("a correction needs `match`, at least one instruction in `replace`, and its `source`.")
    pattern = re.compile(entry["match"])
    try:
        for template in entry["replace"]:
            pattern.sub(template, "")
    except IndexError as error:
        raise ValueError(str(error)) from error
    return Correction(pattern, tuple(entry["replace"]), entry["source"])
