"""ctcheck.toml: the binaries and contracts of a project, which every check shares."""

import fnmatch
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from ctcheck.contract import parse
from ctcheck.contract.model import MAX_ARGUMENTS, Contract
from ctcheck.errors import InputError, suggestion
from ctcheck.findings import Kind
from ctcheck.project.builds import Matrix
from ctcheck.project.globs import Binaries
from ctcheck.project.platforms import PLATFORMS
from ctcheck.project.tables import Table, parse_toml, read_limited
from ctcheck.project.waivers import Waiver
from ctcheck.target import Claim, RandomSource, Release, Settings, Target

FORMAT_VERSION = 1
Purpose = Literal["verify", "prove", "leakage", "speed"]

_SETTINGS = (
    "policy",
    "pins",
    "secret_globals",
    "random_sources",
    "release",
    "trust_pointers",
    "wiped",
    "speculation",
    "from_start",
)
_TOP = ("version", "check", "matrix", "waiver", "sysroot", *_SETTINGS)
_CHECK = ("binary", "functions", "label", "run", "rivals", "sysroot", "ensures", "requires", "let", *_SETTINGS)
_MATRIX = ("sources", "functions", "compilers", "targets", "flags", "common_flags", *_SETTINGS)
_RELEASE = ("function", "at", "argument", "start", "end", "reason")
_WAIVER = ("function", "inside", "kind", "instruction", "source", "count", "label", "reason")


@dataclass(frozen=True)
class Check:
    """`binaries` are looked for only when the check runs, so that one not yet built does not stop the others.

    `rivals` names the group in which its functions compete, if any.
    """

    binaries: Binaries
    contracts: tuple[Contract, ...]
    label: str
    purposes: tuple[Purpose, ...]
    sysroot: Path | None
    settings: Settings
    claim: Claim
    rivals: str = ""

    def targets(self, contract: Contract) -> list[Target]:
        builds = self.binaries.builds(contract.function)
        return [
            Target(files, contract, f"{self.label} {name}".strip(), self.sysroot, self.settings, self.claim)
            for name, files in builds
        ]


@dataclass(frozen=True)
class Project:
    """`sysroot` and `settings` are those at the top of the file."""

    checks: tuple[Check, ...] = ()
    matrices: tuple[Matrix, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    sysroot: Path | None = None
    settings: Settings = field(default_factory=Settings)


def read_project(path: Path) -> Project:
    return project_of(parse_toml(read_limited(path), str(path)), path)


def project_of(document: dict[str, Any], path: Path) -> Project:
    """Paths are relative to the folder of `path`."""
    if document.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{path}: this ctcheck reads `version = {FORMAT_VERSION}` only. Upgrade it, or fix the number."
        )
    top, folder = Table(str(path), document, _TOP), path.parent
    shared = Project(sysroot=_sysroot(top, folder, None), settings=_settings(top, Settings()))
    checks = tuple(_check(table, folder, shared) for table in top.tables("check", _CHECK))
    matrices = tuple(_matrix(table, folder, shared) for table in top.tables("matrix", _MATRIX))
    groups = [check.contracts for check in checks] + [matrix.contracts for matrix in matrices]
    functions = {contract.function for contracts in groups for contract in contracts}
    waivers = tuple(_waiver(table, functions) for table in top.tables("waiver", _WAIVER))
    return replace(shared, checks=checks, matrices=matrices, waivers=waivers)


def _sysroot(table: Table, folder: Path, inherited: Path | None) -> Path | None:
    return folder / table.text("sysroot") if "sysroot" in table else inherited


def _contracts(table: Table, folder: Path) -> tuple[Contract, ...]:
    texts = table.texts("functions")
    try:
        return tuple(parse(text, folder) for text in texts)
    except InputError as error:
        table.fail(str(error))


def _check(table: Table, folder: Path, shared: Project) -> Check:
    table.require("binary", "functions")
    claim = Claim(table.texts("ensures"), table.texts("requires"), table.texts("let"))
    purposes = table.choices("run", get_args(Purpose)) or get_args(Purpose)
    if not claim.ensures and ((claim.requires or claim.lets) or "prove" in table.texts("run")):
        table.fail("there is nothing to prove without `ensures`. Add it.")
    return Check(
        Binaries(folder, table.texts("binary"), always_linked=table.is_list("binary")),
        _contracts(table, folder),
        table.text("label"),
        tuple(purpose for purpose in purposes if purpose != "prove" or claim.ensures),
        _sysroot(table, folder, shared.sysroot),
        _settings(table, shared.settings),
        claim,
        table.text("rivals"),
    )


def _matrix(table: Table, folder: Path, shared: Project) -> Matrix:
    table.require("sources", "functions")
    return Matrix(
        folder,
        table.texts("sources"),
        _contracts(table, folder),
        table.texts("compilers") or Matrix.compilers,
        table.choices("targets", tuple(PLATFORMS)) or Matrix.targets,
        table.texts("flags") or Matrix.flags,
        " ".join(table.texts("common_flags")),
        _settings(table, shared.settings),
    )


def _settings(table: Table, inherited: Settings) -> Settings:
    sources = table.tables("random_sources", ("function", "buffer", "length"), short_for="function")
    return Settings(
        secret_globals=inherited.secret_globals + table.texts("secret_globals"),
        random_sources=inherited.random_sources + tuple(map(_random_source, sources)),
        releases=inherited.releases + tuple(map(_release, table.tables("release", _RELEASE))),
        pins=inherited.pins + table.texts("pins"),
        policy=table.choice("policy", ("default", "dit"), inherited.policy),
        trust_pointers=table.flag("trust_pointers", inherited.trust_pointers),
        wiped=table.flag("wiped", inherited.wiped),
        speculation=table.flag("speculation", inherited.speculation),
        from_start=table.flag("from_start", inherited.from_start),
    )


def _argument(table: Table, key: str, default: int) -> int:
    return table.number(key, default, most=MAX_ARGUMENTS - 1)


def _random_source(table: Table) -> RandomSource:
    table.require("function")
    source = RandomSource(table.text("function"), _argument(table, "buffer", 0), _argument(table, "length", 1))
    return (
        source if source.buffer != source.length else table.fail("`buffer` and `length` must be different arguments.")
    )


def _release(table: Table) -> Release:
    table.require("function", "at", "reason")
    release = Release(
        table.text("function"),
        table.choice("at", ("entry", "return"), "entry"),
        table.text("reason"),
        _argument(table, "argument", 0) if "argument" in table else None,
        start := table.number("start", 0),
        table.number("end", 0, least=start + 1) if "end" in table else None,
    )
    if release.argument is None and (release.at == "entry" or "start" in table or "end" in table):
        table.fail("`argument` is missing. Only the return value is released without one, at the return.")
    if release.argument is not None and release.end is None and (release.at == "return" or "start" in table):
        table.fail("`end` is missing. Say which bytes behind the pointer are released, from `start` up to `end`.")
    return release


def _waiver(table: Table, functions: set[str]) -> Waiver:
    table.require("function", "kind", "reason")
    covered: list[str] = []
    for name in table.texts("function") or table.fail("`function` must name a contract."):
        is_exact = name in functions or not functions  # a name of Go's may have a * in it
        if not (found := [name] if is_exact else sorted(fnmatch.filter(functions, name))):
            table.fail(
                f"no contract is for {name}.{suggestion(name, functions)} "
                "`function` names the contract, and `inside` the function that holds the instruction."
            )
        covered += found
    return Waiver(
        covered[0] if len(covered) == 1 else tuple(covered),
        table.text("inside"),
        table.choice("kind", get_args(Kind), "branch"),
        table.text("reason"),
        table.text("instruction"),
        table.text("source"),
        table.number("count", 1, least=1),
        table.text("label"),
    )
