"""What `ctcheck prove --kernels` proves of the functions that are written in C.

The inversion is proved from its code alone. Each of the others names the claims of the functions that it calls, and is
proved from those. So a routine that several variants share is proved once.
"""

import functools
from collections.abc import Iterator, Sequence

from ctcheck.algebra.composed.lemmas import AdditionLane, ComposedClaim, LadderLane, Lemma
from ctcheck.algebra.cut_points import CutClaim
from ctcheck.contract import parse
from ctcheck.kernels.catalog import ARCHITECTURES, KERNELS, Variant, variants_of
from ctcheck.kernels.claims import prove_targets
from ctcheck.kernels.library import STATIC, built
from ctcheck.kernels.variants import recipe_of
from ctcheck.target import Claim, Target

BATCH_SIZES = (*range(18), 32, 33)  # 16 results share an inversion

_P = "p = 2**255 - 19"
_INVERT = Claim(("(z - pow(x, p - 2, p)) % p == 0",), ("x < p",), (_P,))
_INVERT_IN_PLACE = Lemma(
    parse("ct25519_field_invert(secret x[32], x)"), Claim(_INVERT.ensures, _INVERT.requires, (_P, "z = new(x)"))
)
_X25519 = ("shared == x25519(scalar, point)", "result % 2**32 == (shared != 0)")
# RFC 8032, section 5.1.2, for the point (X / Z, Y / Z).
_ENCODE = ("encoded % 2**255 == y and encoded >> 255 == x % 2",)
_AFFINE = (
    "inverse = pow(point[64:96], p - 2, p)",
    "x = point[:32] * inverse % p",
    "y = point[32:64] * inverse % p",
)
_BASE_MUL = (
    "(point[:32] - ed25519_x(scalar) * point[64:96]) % p == 0",
    "(point[32:64] - ed25519_y(scalar) * point[64:96]) % p == 0",
    "point[64:96] % p != 0",
)
# RFC 7748: section 5 clamps the scalar, and section 4.1 maps the point to the Montgomery curve.
_CLAMPED_Y = "y = ed25519_y(scalar & 2**254 - 8 | 2**254)"
_X25519_BASE = ("public_key == (1 + y) * pow(1 - y, p - 2, p) % p",)


def whole_targets() -> list[Target]:
    routines, targets = prove_targets(), []
    for arch in ARCHITECTURES:
        binaries = (built(arch) / STATIC,)
        own = [Lemma(target.contract, target.claim) for target in routines if target.binaries == binaries]
        invert = Lemma(parse(KERNELS["field_invert"].contract()), _INVERT)
        claims = [(f"{arch} shared", invert), (f"{arch} shared, z in place of x", _INVERT_IN_PLACE)]
        claims += [pair for variant in variants_of(arch) for pair in _Claims(variant, own)]
        targets += [Target(binaries, each.contract, label, claim=each.claim) for label, each in claims]
    return targets


def _composed(
    contract: str, ensures: Sequence[str], lemmas: Sequence[Lemma], *lets: str, requires: Sequence[str] = ()
) -> Lemma:
    return Lemma(parse(contract), ComposedClaim(tuple(ensures), tuple(requires), (_P, *lets), tuple(lemmas)))


def _x25519_of(number: int) -> str:
    start, end = 32 * number, 32 * number + 32
    return f"x25519(scalars[{start}:{end}], points[{start}:{end}])"


def _fractions(count: int) -> list[str]:
    """That each of `results` is a numerator and a denominator of X25519, as RFC 7748 divides them."""
    return [
        f"results[{at}:{at + 32}] * pow(results[{at + 32}:{at + 64}], p - 2, p) % p == {_x25519_of(at // 64)}"
        for at in range(0, 64 * count, 64)
    ]


class _Claims:
    """Those of one variant, each with its label. `routines` are the claims on the generated routines."""

    def __init__(self, variant: Variant, routines: Sequence[Lemma]) -> None:
        self._variant, self._routines = variant, routines
        self._lanes = int(recipe_of(variant).macros.get("LANES", 1))
        self._field = [*self._named("field_add", "field_sub", "field_mul", "field_canonical"), _INVERT_IN_PLACE]

    def __iter__(self) -> Iterator[tuple[str, Lemma]]:
        variant, field = self._variant, self._field
        x25519, x25519_base = (KERNELS[name].contract(variant.symbol(name)) for name in ("x25519", "x25519_base"))
        encode = f"{variant.symbol('encode_point')}(out encoded[32], secret point[96])"
        yield variant.label, _composed(x25519, _X25519, [self._ladder, *field])
        yield variant.label, _composed(encode, _ENCODE, field, *_AFFINE)
        yield variant.label, self._base_mul
        yield variant.label, _composed(x25519_base, _X25519_BASE, [self._base_mul, *field], _CLAMPED_Y)
        yield from ((f"{variant.label}, count {count}", self._batch(count)) for count in BATCH_SIZES)

    def _named(self, *operations: str) -> list[Lemma]:
        """For each, the claims of the routine that this variant calls, which may be another variant's."""
        found = []
        for operation in operations:
            for owner in reversed(self._variant.made_of):
                if own := [x for x in self._routines if x.contract.function == f"ct25519_{operation}_{owner}"]:
                    found += own
                    break
        return found

    @functools.cached_property
    def _ladder(self) -> Lemma:
        contract = f"{self._variant.symbol('ladder')}(out results[64], secret scalars[32], secret points[32])"
        return _composed(contract, _fractions(1), [*map(_as_step, self._named("ladder_step")), *self._field])

    @functools.cached_property
    def _ladders(self) -> list[Lemma]:
        """One for each number of lanes in use. The last is for any count that fills them all."""
        if self._lanes == 1:
            return [self._ladder]
        lemmas, steps = [], list(map(_as_step, self._named("lanes_ladder_step")))
        for count in range(1, self._lanes + 1):
            buffers = f"out results[{64 * self._lanes}], secret scalars[{32 * count}], secret points[{32 * count}]"
            contract = f"{self._variant.symbol('ladders')}({buffers}, public count)"
            requires = f"count {'>=' if count == self._lanes else '=='} {count}"
            lemmas.append(_composed(contract, _fractions(count), [self._ladder, *steps], requires=[requires]))
        return lemmas

    def _batch(self, count: int) -> Lemma:
        arguments = KERNELS["x25519_batch"].arguments.replace("32 * count", str(32 * count))
        contract = f"{self._variant.symbol('x25519_batch')}({arguments.replace('public count', str(count))})"
        results = [f"shared[{32 * number}:{32 * number + 32}]" for number in range(count)]
        ensures = [f"{result} == {_x25519_of(number)}" for number, result in enumerate(results)]
        ensures.append(f"result % 2**32 == ({' and '.join(f'{result} != 0' for result in results) or 1})")
        lemmas = (*self._ladders, *self._field)
        return Lemma(parse(contract), ComposedClaim(tuple(ensures), (), (_P,), lemmas, is_replayed=count <= 1))

    @functools.cached_property
    def _base_mul(self) -> Lemma:
        [recoding] = (x for x in self._routines if x.contract.function == "ct25519_scalar_mul_add")
        lemmas = [Lemma(recoding.contract, recoding.claim, in_bits=True), *self._field, *self._named("lanes_addend")]
        lemmas += map(_as_addition, self._named("edwards_add_affine", "lanes_add_affine", "spread_add"))
        return _composed(f"{self._variant.symbol('base_mul')}(out point[160], secret scalar[32])", _BASE_MUL, lemmas)


def _elements(lemma: Lemma) -> list[dict[str, str]]:
    """For each lane of a formula, what its claim calls each input."""
    assert isinstance(lemma.claim, CutClaim)
    lanes: dict[str, dict[str, str]] = {}
    for element in lemma.claim.elements:
        name, _, lane = element.rpartition("_")
        lanes.setdefault(lane, {})[name] = element
    return list(lanes.values())


@functools.cache
def _as_step(lemma: Lemma) -> Lemma:
    lanes = (
        LadderLane({name.replace("x1_", "x1 "): element for name, element in lane.items()}, f"swap_{number}")
        for number, lane in enumerate(_elements(lemma))
    )
    return Lemma(lemma.contract, lemma.claim, ladders=tuple(lanes))


@functools.cache
def _as_addition(lemma: Lemma) -> Lemma:
    """The claim defines t and z2 where they are not inputs."""
    lanes = (
        AdditionLane(
            tuple(f"{name}_{number}" for name in "xyzt"),
            tuple(f"{name}_{number}" for name in ("y_plus_x", "y_minus_x", "t2d", "z2")),
        )
        for number in range(len(_elements(lemma)))
    )
    return Lemma(lemma.contract, lemma.claim, additions=tuple(lanes))
