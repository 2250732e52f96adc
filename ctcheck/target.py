"""What a check is pointed at: a contract, the binaries that hold its functions, and the settings around them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctcheck.contract.model import Contract


@dataclass(frozen=True)
class Release:
    """Bytes that become public at an inner function's entry or return.

    `argument` counts from 0 and names a pointer to the bytes [`start`, `end`). With `end` unset, the argument's own
    value is released. With `argument` unset, the return value is.
    """

    function: str
    at: Literal["entry", "return"]
    reason: str
    argument: int | None = None
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class RandomSource:
    """A function that fills the buffer in argument `buffer` with as many secret bytes as argument `length` says."""

    function: str
    buffer: int = 0
    length: int = 1


@dataclass(frozen=True)
class Settings:
    """What the constant-time proof is told beside the contract."""

    secret_globals: tuple[str, ...] = ()
    random_sources: tuple[RandomSource, ...] = ()
    releases: tuple[Release, ...] = ()
    pins: tuple[str, ...] = ()
    policy: Literal["default", "dit"] = "default"
    budget: float = 1  # times the usual
    trust_pointers: bool = False
    wiped: bool = False  # also prove that no secret is left behind
    speculation: bool = False  # and that none leaks after a mispredicted branch
    from_start: bool = False  # the calls are the first thing that a new process does

    @property
    def functions(self) -> tuple[str, ...]:
        """Those that the random sources and the releases name."""
        return tuple(
            dict.fromkeys([each.function for each in self.random_sources] + [each.function for each in self.releases])
        )

    @property
    def arguments(self) -> list[tuple[str, int]]:
        """Those that the random sources and the releases name, by function and number."""
        sources = ((each.function, number) for each in self.random_sources for number in (each.buffer, each.length))
        return [*sources, *((each.function, each.argument) for each in self.releases if each.argument is not None)]


@dataclass(frozen=True)
class Claim:
    """What the correctness proof is to show, as unparsed conditions."""

    ensures: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    lets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """`binaries` are linked together. `label` tells apart builds of one function, such as `aarch64 karatsuba`."""

    binaries: tuple[Path, ...]
    contract: Contract
    label: str = ""
    sysroot: Path | None = None
    settings: Settings = Settings()
    claim: Claim = Claim()
