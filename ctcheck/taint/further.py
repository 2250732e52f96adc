"""The findings of the claims that go beyond constant time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctcheck.binary.sections import merged
from ctcheck.findings import Finding, Residue, Step
from ctcheck.taint.domains.regions import FARTHEST
from ctcheck.taint.log import Log, Spot
from ctcheck.taint.notes import LEFT_BEHIND
from ctcheck.taint.program import Program
from ctcheck.target import Settings


def further_claims(settings: Settings) -> Iterator[str]:
    """What a result leaves out, which also shows what it has checked."""
    if settings.speculation:
        yield "Only conditional branches are mispredicted, and loads see earlier stores. Other threads are left out."
    else:
        yield "Speculation and other threads are left out."
    if settings.wiped:
        yield "Secrets are wiped, unless a signal, lazy binding, an exception or an abort leaves them."


def with_further(
    findings: Sequence[Finding], wrong: Sequence[Finding], program: Program, log: Log, entry: int
) -> tuple[Finding, ...]:
    """Findings on `wrong` paths have one cause if they have one branch. Each residue has its own."""
    causes: dict[object, int] = {}
    numbered, first = list(findings), max((each.cause for each in findings), default=0) + 1
    for each in (*wrong, *residue_findings(program, log, entry)):
        key = each.speculation.branch if each.speculation else each
        numbered.append(replace(each, cause=causes.setdefault(key, first + len(causes))))
    return tuple(numbered)


def residue_findings(program: Program, log: Log, entry: int) -> Iterator[Finding]:
    """One for each class of registers, each function's part of the stack, each variable and each call that frees."""
    groups: dict[object, list[Spot]] = {}
    known = [spot for spot in log.residues if spot.write]
    explained = {spot._replace(write=None) for spot in known}
    for spot in (*known, *(spot for spot in log.residues if not spot.write and spot not in explained)):
        groups.setdefault((spot.place, _group(program, spot)), []).append(spot)
    for spots in groups.values():
        first = min(spots, key=lambda spot: (not spot.write, spot.start))
        address, freed = first.write or first.freed or entry, first.freed
        yield Finding(
            "residue",
            program.image.locate(address),
            program.text_at(address),
            path=(Step(program.image.locate(freed), program.text_at(freed), "freed"),) if freed else (),
            imprecision=Step(program.image.locate(address), program.text_at(address), LEFT_BEHIND),
            residue=_described(program, spots),
        )


def _group(program: Program, spot: Spot) -> object:
    if spot.place == "registers":
        return _class_of(program, spot.name)
    if spot.place == "heap":
        return spot.freed
    address = spot.start if spot.place == "global" else spot.write
    place = program.image.locate(address, lines=False) if address else None
    return place and (place.binary, place.function)


def _class_of(program: Program, name: str) -> str:
    width = program.arch.registers[name]
    return "flags" if width == 1 else "vector" if width > 64 else re.sub(r"^(k|mm)\d$|.+", r"\1", name)


def _described(program: Program, spots: Sequence[Spot]) -> Residue:
    place = spots[0].place
    ranges = tuple((each.start, each.stop) for each in merged(range(spot.start, spot.end) for spot in spots))
    if place == "registers":
        names = {spot.name for spot in spots}
        return Residue(place, names=tuple(name for name in program.arch.registers if name in names))
    if place == "global":
        first = program.image.locate(ranges[0][0], lines=False)
        shift = first.address - ranges[0][0]
        return Residue(place, (first.function,), tuple((start + shift, end + shift) for start, end in ranges))
    is_bounded = place == "stack" and ranges[0][0] > -FARTHEST // 32
    return Residue(place, ranges=ranges, depth=max(-ranges[0][0], 0) if is_bounded else None)
