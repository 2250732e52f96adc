"""A claim that names the claims of its callees. Nothing here is trusted: each is proved before it is used."""

from collections.abc import Mapping
from dataclasses import dataclass

from ctcheck.contract.model import Contract
from ctcheck.target import Claim


@dataclass(frozen=True)
class LadderLane:
    """One ladder of which a function makes a step, as expressions in the names of its claim.

    `held` has the elements that it keeps, under the names that `x25519.held_values` gives them, and perhaps `x1`.
    """

    held: Mapping[str, str]
    swap: str


@dataclass(frozen=True)
class AdditionLane:
    """One point to which a function adds another in place. Both are as `edwards.extended_sum` takes them."""

    point: tuple[str, ...]
    addend: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Lemma:
    """The claim of a function in the same binary. With `in_bits`, callers take its results apart into single bits."""

    contract: Contract
    claim: Claim
    ladders: tuple[LadderLane, ...] = ()
    additions: tuple[AdditionLane, ...] = ()
    in_bits: bool = False


@dataclass(frozen=True)
class ComposedClaim(Claim):
    """A call of a function that has `lemmas` is not run. The first that fits its arguments stands for it.

    `is_replayed` is unset where a run would take many times as long as the proof, and other claims run the same code.
    """

    lemmas: tuple[Lemma, ...] = ()
    is_replayed: bool = True
