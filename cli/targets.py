"""Turns the TARGETS of a command line into targets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import click

from ctcheck.cli.output import Command
from ctcheck.contract import parse
from ctcheck.contract.model import MAX_ARGUMENTS, Contract
from ctcheck.errors import InputError, suggestion
from ctcheck.outputs import CONFIG_NAME
from ctcheck.target import RandomSource, Settings, Target

if TYPE_CHECKING:
    from ctcheck.project.config import Project
    from ctcheck.project.waivers import Waiver

Purpose = Literal["verify", "prove", "leakage", "speed"]
Item = TypeVar("Item")

DEFAULT_CONFIG = Path(CONFIG_NAME)
_EXAMPLE = "'f(out r[32], secret k[32])'"


def _shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    index, _, count = (text or "1/1").partition("/")
    if not (index.isdecimal() and count.isdecimal() and len(index + count) < 20 and 1 <= int(index) <= int(count)):
        raise click.BadParameter("write I/N with I from 1 to N, as in 2/4")
    return int(index), int(count)


def _random_sources(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[RandomSource]:
    sources = []
    for function, *numbers in (text.split(",") for text in texts):
        if len(numbers) not in (0, 2) or len(set(numbers) & set(map(str, range(MAX_ARGUMENTS)))) < len(numbers):
            raise click.BadParameter("write NAME, or NAME,BUFFER,LENGTH with two arguments' numbers, as in rng,1,2")
        sources.append(RandomSource(function, *map(int, numbers)))
    return sources


def _factor(context: click.Context, parameter: click.Parameter, factor: float) -> float:
    if not 0 < factor <= 1e6:
        raise click.BadParameter("give a number above 0 and up to a million, as in 0.5 or 10")
    return factor


def _with(command: Command, *options: Any) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def project_options(command: Command) -> Command:
    """Adds the parameters of `Selection` that do not depend on there being a binary."""
    return _with(
        command,
        click.option("--config", type=click.Path(path_type=Path), help="Read this file in place of ./ctcheck.toml."),
        click.option("-k", "--only", multiple=True, metavar="GLOB", help="Only the functions with such a name."),
        click.option(
            "--shard", callback=_shard, metavar="I/N", help="Only the Ith of N equal shares, for a CI matrix."
        ),
    )


def target_options(command: Command) -> Command:
    """Adds the parameters that `Selection` takes. A command collects them with `**selection`."""
    return _with(
        command,
        click.argument("words", nargs=-1, metavar="[BINARY CONTRACT...]"),
        click.option("--kernels", is_flag=True, help="Check the bundled kernels."),
        project_options,
        click.option("--sysroot", type=click.Path(path_type=Path), help="Look for needed libraries under this folder."),
    )


def settings_options(command: Command) -> Command:
    """Adds what the constant-time proof is told beside the contract. These too arrive in `**selection`."""
    return _with(
        command,
        click.option(
            "--pin", "pins", multiple=True, metavar="NAME", help="Where code dispatches, check only this choice."
        ),
        click.option(
            "--policy",
            type=click.Choice(["default", "dit"]),
            help="With dit, secrets may enter only instructions on the list of DOIT, DIT or Zkt.",
        ),
        click.option(
            "--budget",
            type=float,
            default=1,
            callback=_factor,
            metavar="FACTOR",
            help="Allow each contract this many times the usual work, which takes about a minute.",
        ),
        click.option(
            "--trust-pointers", is_flag=True, help="A writable pointer is set only by code that plainly names it."
        ),
        click.option("--wiped", is_flag=True, help="Also prove that no secret is left in registers or dead memory."),
        click.option("--speculation", is_flag=True, help="Also prove that nothing leaks after a mispredicted branch."),
        click.option("--from-start", is_flag=True, help="The calls are the first thing that a new process does."),
        click.option("--secret-global", "secret_globals", multiple=True, metavar="SYMBOL", help="This data is secret."),
        click.option(
            "--random-source",
            "random_sources",
            multiple=True,
            callback=_random_sources,
            metavar="NAME[,BUFFER,LENGTH]",
            help="This function fills a buffer with secret bytes. Arguments count from 0.",
        ),
    )


def against_option(command: Command) -> Command:
    """Adds the parameter `against`."""
    return click.option(
        "--against",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="BINARY",
        help="Compare with the same functions in this build. Repeat it for files that are linked together.",
    )(command)


def jobs_option(command: Command) -> Command:
    return click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Processes.  [default: all cores]")(command)


@dataclass(frozen=True)
class Selection:
    words: tuple[str, ...] = ()
    kernels: bool = False
    config: Path | None = None
    only: tuple[str, ...] = ()
    shard: tuple[int, int] = (1, 1)
    sysroot: Path | None = None
    pins: tuple[str, ...] = ()
    policy: Literal["default", "dit"] | None = None
    trust_pointers: bool = False
    wiped: bool = False
    speculation: bool = False
    from_start: bool = False
    secret_globals: tuple[str, ...] = ()
    random_sources: Sequence[RandomSource] = ()
    budget: float = 1

    @property
    def config_path(self) -> Path | None:
        """Beside contracts on the command line, a file counts only if --config names it."""
        return self.config or (None if self.words or self.kernels else DEFAULT_CONFIG)

    @cached_property
    def project(self) -> "Project | None":
        if (path := self.config_path) is None:
            return None
        if not os.path.lexists(path):
            raise InputError(
                f"{path}: no such file. Draft it with `ctcheck init BINARY`, "
                f"or give a binary and contracts, as in: libfoo.a {_EXAMPLE}"
            )
        from ctcheck.project.config import read_project

        return read_project(path)

    @property
    def waivers(self) -> tuple["Waiver", ...]:
        return self.project.waivers if self.project else ()

    @property
    def is_whole(self) -> bool:
        """Whether it has every contract that its settings are meant for."""
        return not self.only and not (self.words and self.config)

    def files_and_contracts(self) -> tuple[tuple[str, ...], tuple[Contract, ...]]:
        """The words that name files come first."""
        first = self.words[0]
        if first.endswith(".toml"):
            raise InputError(f"{first} is not a binary. To read it as the configuration, write --config {first}")
        if first.endswith(")") and not os.path.lexists(first):
            raise InputError(f"the file to check must come before the contracts, as in: libfoo.a {_EXAMPLE}")
        count = next((i for i, word in enumerate(self.words) if i and not _is_file_name(word)), None)
        if count is None:
            raise InputError(f"no contract is given. Say how to call each function, as in: {first} {_EXAMPLE}")
        return self.words[:count], tuple(map(parse, self.words[count:]))

    def adjusted(self, settings: Settings) -> Settings:
        return replace(
            settings,
            secret_globals=settings.secret_globals + self.secret_globals,
            random_sources=(*settings.random_sources, *self.random_sources),
            pins=settings.pins + self.pins,
            policy=self.policy or settings.policy,
            budget=self.budget,
            trust_pointers=self.trust_pointers or settings.trust_pointers,
            wiped=(self.wiped and not self.kernels) or settings.wiped,  # the kernels' inner routines do not wipe
            speculation=self.speculation or settings.speculation,
            from_start=self.from_start or settings.from_start,
        )

    def wants(self, contract: Contract) -> bool:
        return not self.only or any(_is_named(contract, pattern) for pattern in self.only)

    def require_matches(self, contracts: Sequence[Contract]) -> None:
        """A mistyped filter would leave a function unchecked."""
        for pattern in self.only:
            if not any(_is_named(contract, pattern) for contract in contracts):
                nearest = suggestion(pattern, {contract.function for contract in contracts})
                raise InputError(f"no function matches -k {pattern}.{nearest or ' Write *part* for a part of a name.'}")

    def share(self, items: list[Item]) -> tuple[list[Item], list[Item]]:
        """What this shard checks, and what it leaves to the others."""
        index, count = self.shard
        if index > len(items):
            raise InputError(f"shard {index}/{count} has nothing to check. Use at most {len(items)} shards.")
        return items[index - 1 :: count], [item for i, item in enumerate(items) if i % count != index - 1]

    def targets(self, purpose: Purpose, architectures: Sequence[str] | None = None) -> list[Target]:
        """Those of every shard."""
        if self.kernels and self.words:
            raise InputError("--kernels checks the bundled kernels. Leave it out to check a binary of your own.")
        if self.kernels or self.words:
            targets = _kernels(purpose, architectures) if self.kernels else self._given()
            self.require_matches([target.contract for target in targets])
            targets = [target for target in targets if self.wants(target.contract)]
        else:
            checks = [check for check in (self.project.checks if self.project else ()) if purpose in check.purposes]
            self.require_matches([contract for check in checks for contract in check.contracts])
            targets = [t for check in checks for c in check.contracts if self.wants(c) for t in check.targets(c)]
        if not targets:
            needs = " with `ensures`" if purpose == "prove" else f" whose `run` allows {purpose}"
            raise InputError(f"there is nothing to check. Add a [[check]]{needs} to {self.config_path}.")
        targets = [each for target in targets for each in _by_slice(target)]
        return [replace(t, sysroot=self.sysroot or t.sysroot, settings=self.adjusted(t.settings)) for t in targets]

    def _given(self) -> list[Target]:
        names, contracts = self.files_and_contracts()
        sysroot, settings = (self.project.sysroot, self.project.settings) if self.project else (None, Settings())
        return [Target(tuple(map(Path, names)), contract, sysroot=sysroot, settings=settings) for contract in contracts]


def _by_slice(target: Target) -> list[Target]:
    """A universal file is a binary for each of its architectures."""
    from ctcheck.binary.describe import each_slice

    slices = each_slice(target.binaries)
    return [replace(target, binaries=files, label=f"{target.label} {name}".strip()) for name, files in slices]


def _is_file_name(word: str) -> bool:
    """A missing file should be reported as that, and not as a bad contract."""
    return os.path.isfile(word) or ("(" not in word and any(sign in word for sign in "/.@"))  # noqa: PTH113


def _is_named(contract: Contract, pattern: str) -> bool:
    return contract.function == pattern or fnmatchcase(contract.function, pattern)


def _kernels(purpose: Purpose, architectures: Sequence[str] | None) -> list[Target]:
    from ctcheck.kernels.targets import kernel_targets

    if architectures is None:
        return kernel_targets(purpose)
    return [target for arch in architectures for target in kernel_targets(purpose, arch)]


def select_targets(purpose: Purpose, architectures: Sequence[str] | None = None, **parameters: Any) -> list[Target]:
    """At least one target: checking nothing is an error. `architectures` chooses among the bundled kernels."""
    selection = Selection(**parameters)
    return selection.share(selection.targets(purpose, architectures))[0]
