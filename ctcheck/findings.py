"""What the constant-time checks report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["branch", "address", "latency", "residue", "speculative"]
Place = Literal["registers", "stack", "global", "heap"]
Verdict = Literal["proved", "leak", "inconclusive", "waived"]


@dataclass(frozen=True)
class Location:
    """`address` is the one that objdump shows in `binary`, which may be `archive.a(member.o)`."""

    binary: str
    address: int
    function: str
    offset: int
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Step:
    """One instruction on the way from a secret to a finding."""

    location: Location
    instruction: str
    action: str


@dataclass(frozen=True)
class Witness:
    """Two calls that differ only in secrets, and that part at the finding. Arguments are in hexadecimal."""

    first: dict[str, str]
    second: dict[str, str]
    observed: tuple[str, str]
    runner: str


@dataclass(frozen=True)
class Residue:
    """Where a secret is left. `names` are those of the registers, or of the variable.

    `ranges` are bytes: from the stack pointer on entry, from the start of a block that is freed, or by their addresses
    in the variable's file. `depth` is how far below that stack pointer they reach, if that has a bound.
    """

    place: Place
    names: tuple[str, ...] = ()
    ranges: tuple[tuple[int, int], ...] = ()
    depth: int | None = None


@dataclass(frozen=True)
class Speculation:
    """After `branch` has gone the wrong way, a secret reaches a `use` of one of the usual kinds.

    `stray` is the access that has left its object on the way, if it took one.
    """

    branch: Step
    stray: Step | None
    use: Kind


@dataclass(frozen=True)
class Finding:
    """`call_stack` lists the call sites from the innermost out. `path` runs from `origin`, such as `k[3]`, to here.

    Findings with the same `cause`, other than 0, have one repair. If it is a false alarm, `imprecision` is the
    likeliest place where the analysis went astray. A `residue` stands at the write that has left it.
    """

    kind: Kind
    location: Location
    instruction: str
    call_stack: tuple[Location, ...] = ()
    origin: str = ""
    path: tuple[Step, ...] = ()
    assertion: bool = False
    witness: Witness | None = None
    waiver: str | None = None
    cause: int = 0
    imprecision: Step | None = None
    residue: Residue | None = None
    speculation: Speculation | None = None


def by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Confirmed ones come first, in the list and in each group, and waived ones last, in groups of their own."""
    groups: dict[object, list[Finding]] = {}
    for number, each in enumerate(sorted(findings, key=lambda each: (each.waiver is not None, each.witness is None))):
        groups.setdefault((each.cause or -number - 1, each.waiver), []).append(each)
    return list(groups.values())


@dataclass(frozen=True)
class Doubt:
    """Why a result is not a proof."""

    reason: str
    location: Location | None = None
    instruction: str = ""


@dataclass(frozen=True)
class Coverage:
    """Distinct code that was analysed. `steps` counts every visit to an instruction.

    `unreached` counts the other instructions of those functions, which no call that meets the contract gets to.
    """

    instructions: int
    functions: int
    steps: int
    single_path: bool
    unreached: int = 0


@dataclass(frozen=True)
class VerifyResult:
    function: str
    verdict: Verdict
    contract: str
    binary: str
    sha256: str
    architecture: str
    label: str
    location: Location
    findings: tuple[Finding, ...]
    doubts: tuple[Doubt, ...]
    assumptions: tuple[str, ...]
    implementations: tuple[str, ...]
    releases: tuple[str, ...]
    coverage: Coverage
    stale_waivers: tuple[str, ...] = ()
