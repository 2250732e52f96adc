"""x86-64 `ifma` and `ifma8`: AVX-512's multiplier of 52 bits, for all the operations.

Batches and multiples of the base point have an independent point in each of eight lanes. A single ladder or signature
is spread over four lanes of 256 bits. `ifma8` has its own ladders and spread routines, for AMD's cores: they multiply
by 19 with `vpmullq`, and the single ladder takes six lanes of eight.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ctcheck.kernels import routines
from ctcheck.kernels.assembly.avx512 import Avx512, Avx512On256Bits, Zen5, Zen5On256Bits
from ctcheck.kernels.assembly.code import Pipeline
from ctcheck.kernels.field.interface import Bound
from ctcheck.kernels.field.x86_64_ifma import MAXIMA, IfmaField
from ctcheck.kernels.field.x86_64_ifma_spread import SpreadField
from ctcheck.kernels.field.x86_64_ifma_zen import ZenField
from ctcheck.kernels.group import tables
from ctcheck.kernels.group.lookup_in_lanes import emit_lookup, emit_start
from ctcheck.kernels.routines import Draft, Record
from ctcheck.kernels.variants.lanes import lane_drafts
from ctcheck.kernels.variants.recipe import Recipe
from ctcheck.target import Claim

_SPREAD = Pipeline(5, {"alu": 3, "multiply": 2, "shuffle": 1, "store": 1}, window=200, registers=29)
_ZEN5 = replace(_SPREAD, stagger=2)
_IN_LANES = Pipeline(6, {"alu": 2, "multiply": 2, "shuffle": 1, "store": 1}, window=140, registers=28)

# In the order in which the formulas multiply them, so that few lanes need to move.
_POINT: Record = dict.fromkeys(("y", "x", "z", "t"), "product")
_ADDEND: Record = dict.fromkeys(("y_minus_x", "y_plus_x", "t2d", "z2"), "loose")

_P = "p = 2**255 - 19"


def _narrow() -> IfmaField:
    return IfmaField(Avx512On256Bits(), hurried=True)


def _verifying(narrow: Callable[[], IfmaField], pipeline: Pipeline) -> Iterator[Draft]:
    """The routines on 256 bits that one signature needs."""
    formulas = {
        "narrow_sqr": routines.square(narrow()),
        "narrow_mul": routines.product(narrow()),
        "spread_double": routines.edwards_double(SpreadField(narrow()), _POINT),
        "spread_add": routines.edwards_add(SpreadField(narrow()), _POINT, _ADDEND),
        "spread_addend": routines.edwards_addend(SpreadField(narrow()), _POINT, _ADDEND),
    }
    yield from (Draft.of(operation, formula, pipeline) for operation, formula in formulas.items())
    heading = "(x): x = x^32. Five squarings in one routine do not wait for memory in between."
    yield Draft("narrow_sqr_five_times", routines.squarings(narrow(), 5), pipeline, heading)


def _drafts() -> Iterator[Draft]:
    yield Draft.of("ladder_step", routines.ladder_step(SpreadField(_narrow())), _SPREAD)
    yield from _verifying(_narrow, _SPREAD)
    yield from lane_drafts(lambda: IfmaField(Avx512()), _IN_LANES)
    emit_lookup(field := IfmaField(Avx512()))
    heading = "(addends, row, windows): the multiple for each lane's next digit, reading the whole row"
    yield Draft("lookup_in_lanes", field.code, _IN_LANES, heading)
    emit_start(field := IfmaField(Avx512()))
    yield Draft("start_in_lanes", field.code, _IN_LANES, "(points, addends): the points that affine addends stand for")


def _element(words: str, lanes: int, lane: int, position: int = 0) -> str:
    """For a claim: the value in one lane of the element at that position of a buffer."""
    return f"sum({words}[{lanes} * ({5 * position} + i) + {lane}] * 2**(51 * i) for i in range(5))"


def _within(words: str, bound: Bound, elements: range, lanes: int) -> str:
    limbs = f"range({5 * lanes * elements.start}, {5 * lanes * elements.stop})"
    return f"all({words}[i] <= {MAXIMA[bound]:#x} for i in {limbs})"


def _five_squarings_claim() -> tuple[str, Claim]:
    old, new = "words(old(x))", "words(new(x))"
    powers = (f"({_element(new, 4, lane)} - pow({_element(old, 4, lane)}, 32, p)) % p == 0" for lane in range(4))
    requires, bounded = (_within(words, "tight", range(1), 4) for words in (old, new))
    return "secret x[160]", Claim((*powers, bounded), (requires,), (_P,))


def _start_claim() -> tuple[str, Claim]:
    points, addends = "words(points)", "words(addends)"
    ensures = [_within(points, "loose", range(5), 8)]
    for lane in range(8):
        plus, minus, t2d = (_element(addends, 8, lane, position) for position in range(3))
        x, y, z, e, h = (_element(points, 8, lane, position) for position in range(5))
        zeros = (f"{x} - {plus} + {minus}", f"{y} - {plus} - {minus}", f"{z} - 1", f"{e} - {t2d}", f"{h} * d - 1")
        ensures += [f"({zero}) % p == 0" for zero in zeros]
    requires = (_within(addends, "tight", range(2), 8), _within(addends, "loose", range(2, 3), 8))
    lets = (_P, "d = -121665 * pow(121666, -1, p)")
    return "out points[1600], secret addends[960]", Claim(tuple(ensures), requires, lets)


def _drafts_for_amd() -> Iterator[Draft]:
    yield Draft.of("ladder_step", routines.scaled_ladder_step(SpreadField(ZenField(Zen5()))), _ZEN5)
    yield from _verifying(lambda: ZenField(Zen5On256Bits()), _ZEN5)
    in_lanes = routines.ladder_step(IfmaField(Avx512(), by_vpmullq=True))
    yield Draft.of("lanes_ladder_step", in_lanes, replace(_SPREAD, window=24, registers=24), "LANES_SCRATCH")


_VERIFYING_CLAIMS = {"narrow_sqr_five_times": _five_squarings_claim()}
RECIPE = Recipe(
    _drafts,
    ladder="group/ladder_spread.c",
    ladders="group/ladders_in_lanes.c",
    base="group/base_in_lanes.c",
    running_point="group/running_spread.h",
    verifies_in_lanes=True,
    tables=(tables.lane_rows_source,),
    macros={"VECTOR_BITS": 512, "LANES": 8, "LIMBS": 5, "LADDER_LANES": 4},
    vector_flags=("-mbmi2", "-mavx2"),
    wiped_kilobytes=(2, 5, 7),
    claims={**_VERIFYING_CLAIMS, "start_in_lanes": _start_claim()},
)
EIGHT_LANES = replace(
    RECIPE, drafts=_drafts_for_amd, tables=(), claims=_VERIFYING_CLAIMS, macros={**RECIPE.macros, "LADDER_LANES": 8}
)
