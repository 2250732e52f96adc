"""What estimates and picks report. Every number of cycles here is predicted, unless it is called measured."""

from dataclasses import dataclass, field
from typing import Literal

from ctcheck.findings import Location

TIE = 0.10  # estimates that differ by less are within the models' error of each other
MEASURED_TIE = 0.02  # and measurements that differ by less are within their noise
Basis = Literal["predicted", "measured", "partly measured"]
Limit = Literal["port", "dispatch", "chain"]


@dataclass(frozen=True)
class Line:
    """`start` is the cycle in which it runs, from the block's first. It had `waited` for a port since it was ready."""

    offset: int
    text: str
    start: int
    waited: int
    ports: tuple[str, ...]
    on_chain: bool


@dataclass(frozen=True)
class HotBlock:
    """`cycles` are for one visit. So are the three bounds: what the block would take if nothing else held it back."""

    location: Location
    instructions: int
    visits: int
    cycles: float
    share: float
    limit: Limit
    port: str
    port_cycles: float
    dispatch_cycles: float
    chain_cycles: float
    listing: tuple[Line, ...] = ()


@dataclass(frozen=True)
class Against:
    """`ratio` is this build's speed over that of `binary`: above 1, this build is faster."""

    binary: str
    sha256: str
    cycles: float
    ratio: float
    tie: bool


@dataclass(frozen=True)
class Estimate:
    """`ports` gives the share of the cycles in which each is busy. `lacks` are the extensions that it would need.

    `caveats` are about the model, and `assumptions` about the call.
    """

    function: str
    cpu: str
    verdict: Literal["estimated", "inconclusive"]
    contract: str
    binary: str
    sha256: str
    label: str
    reason: str | None = None
    cycles: float | None = None
    instructions: int = 0
    ports: dict[str, float] = field(default_factory=dict)
    blocks: tuple[HotBlock, ...] = ()
    assumptions: tuple[str, ...] = ()
    against: Against | None = None
    lacks: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    is_calibrated: bool = False
    public_values: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Pick:
    """`margin` is how much longer the next best takes. `excluded` says why each other variant could not be picked.

    `cycles` are predicted. `predicted` is the variant that they alone would pick, and `caveats` are about their model.
    """

    cpu: str
    operation: str
    variant: str | None
    cycles: dict[str, float]
    runner_up: str | None
    margin: float | None
    tie: bool
    excluded: dict[str, str]
    basis: Basis = "predicted"
    measured: dict[str, float] = field(default_factory=dict)
    predicted: str | None = None
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proof:
    """What `verify` says of one function of the variant `label`."""

    label: str
    function: str
    verdict: str


@dataclass(frozen=True)
class Measurement:
    """One result of `speed` or `dudect` on a variant. `cpu` is the model that recognises the processor."""

    check: Literal["speed", "dudect"]
    machine: str
    processor: str
    cpu: str | None
    operation: str
    variant: str
    verdict: str
    cycles: float | None
    max_t: float | None
