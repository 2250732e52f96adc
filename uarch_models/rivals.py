"""The variants that compete in a pick: the bundled kernels, or functions of the user's."""

import fnmatch
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ctcheck.binary.image import load
from ctcheck.errors import InputError
from ctcheck.kernels.catalog import OPERATIONS, variants_of
from ctcheck.kernels.targets import kernel_targets, operation_target
from ctcheck.measure.inputs import check_public_names, lay_out
from ctcheck.measure.options import Options
from ctcheck.measure.planning import given_cases
from ctcheck.parallel import ordered_map
from ctcheck.target import Target
from ctcheck.uarch_models.fixing import with_values

_EXPLAINED_KERNELS = ("field_mul", "x25519")


@dataclass(frozen=True)
class Entrant:
    """One variant in one operation. `call` is what is timed, and has `public` for its public numbers.

    It can win only if `verify` proves all its `proofs`, and on a CPU that has its `features`.
    """

    operation: str
    variant: str
    arch: str
    call: Target
    proofs: tuple[Target, ...]
    features: tuple[str, ...] = ()
    public: tuple[tuple[str, int], ...] = ()
    is_explained: bool = True
    is_bundled: bool = False


def like(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """All of them, if there is no pattern."""
    names = list(names)
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise InputError(f"no operation matches -k {pattern}. The operations are {', '.join(names)}.")
    return [name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns or ["*"])]


def kernel_entrants(
    architectures: Sequence[str], operations: Sequence[str] = OPERATIONS, jobs: int | None = 1
) -> list[Entrant]:
    """A variant rests on the proofs of all the functions that its code is made of."""
    proofs = [
        target
        for own in ordered_map(functools.partial(kernel_targets, "verify"), architectures, jobs)
        for target in own
    ]
    return [
        Entrant(
            operation,
            variant.name,
            arch,
            operation_target(variant, operation),
            tuple(each for each in proofs if each.label in {f"{arch} {name}" for name in (*variant.made_of, "shared")}),
            variant.features,
            is_explained=operation in _EXPLAINED_KERNELS,
            is_bundled=True,
        )
        for operation in operations
        for arch in architectures
        for variant in variants_of(arch)
        if variant.competes_in(operation)
    ]


def own_entrants(groups: Mapping[str, Sequence[Target]], options: Options) -> list[Entrant]:
    """A group makes one operation for each choice of the public values. Proofs are for all values."""
    check_public_names([target.contract for targets in groups.values() for target in targets], options)
    return [
        entrant
        for name, targets in groups.items()
        for entrant in _of_group(name, list(dict.fromkeys(targets)), options)
    ]


def _of_group(group: str, targets: list[Target], options: Options) -> list[Entrant]:
    """Rivals must do the same work, so they must agree on every public value that has one name or is given."""
    architectures = [load(target.binaries, target.sysroot).arch for target in targets]
    names = _names(group, targets, architectures)
    cases = [
        [lay_out(t.contract, options, dict(c.public)).public_values for c in given_cases(t, options)] for t in targets
    ]
    shared = set.intersection(*(set(own[0]) for own in cases))
    for name in sorted({name for own in cases for name in own[0]}):
        values = {tuple(case.get(name) for case in own) for own in cases if name in own[0]}
        if len(values) > 1 or (name not in shared and options.values_of(name)):
            raise InputError(
                f"the rivals in {group} would get different values for {name}. Give it the same name and bound in each "
                f"contract, or write the number in its place."
            )
    entrants = []
    for publics in zip(*cases, strict=True):
        operation = group + "".join(f", {name} = {value}" for name, value in publics[0].items() if name in shared)
        entrants += [
            Entrant(operation, name, arch, with_values(target, public), (target,), public=tuple(public.items()))
            for name, arch, target, public in zip(names, architectures, targets, publics, strict=True)
        ]
    return entrants


def _names(group: str, targets: Sequence[Target], architectures: Sequence[str]) -> list[str]:
    """Each one's function, and its label where two builds for one architecture have that function."""
    functions = [(target.contract.function, arch) for target, arch in zip(targets, architectures, strict=True)]
    names = [
        f"{function} [{target.label}]" if functions.count((function, arch)) > 1 else function
        for target, (function, arch) in zip(targets, functions, strict=True)
    ]
    for (name, _), count in Counter(zip(names, architectures, strict=True)).items():
        if count > 1:
            raise InputError(
                f"two rivals in {group} are both called {name.removesuffix(' []')}. List them in ctcheck.toml, "
                "each in a [[check]] with a `label` of its own."
            )
    return names
