"""Reads a signed multiple of the base point for each lane of AVX-512, by reading all the multiples of a round."""

from ctcheck.kernels.assembly.avx512 import under
from ctcheck.kernels.curve import D, P
from ctcheck.kernels.field.x86_64_ifma import P_LIMBS, IfmaField
from ctcheck.kernels.group.tables import LANE_ROW_LENGTH

_THIRD_IF_SECOND_ELSE_FIRST = 0xB8


def emit_lookup(field: IfmaField) -> None:
    """(addends, row, windows). A lane's low four bits w stand for the digit 2 w - 15, and are shifted out."""
    code = field.code
    addends, row, at_windows = map(code.pointer, range(3))
    [windows] = code.load(at_windows, 1, code.VECTORS)
    negative = under(code.op("vptestnmq", windows, field.splat(LANE_ROW_LENGTH).value))
    largest = field.splat(LANE_ROW_LENGTH - 1).value
    index = code.op("vpandq", windows, largest)
    index = code.op("vpxorq:merge", index, negative, index, largest)
    code.store(at_windows, [code.op("vpsrlq", windows, 4)])
    later = range(1, LANE_ROW_LENGTH)
    masks = {number: code.op("vpmovm2q", code.op("vpcmpeqq", index, field.splat(number).value)) for number in later}
    entries = [code.load(row + 3 * field.size * number, 15, code.VECTORS) for number in range(LANE_ROW_LENGTH)]
    for i, p_limb in enumerate(P_LIMBS):
        code.note = f"limb {i} of each coordinate"
        kept = []
        for part in (i, 5 + i, 10 + i):
            value = entries[0][part]
            for number in later:
                value = code.op("vpternlogq", value, masks[number], entries[number][part], _THIRD_IF_SECOND_ELSE_FIRST)
            kept.append(value)
        plus, minus, t2d = kept
        signed = (
            code.op("vpblendmq", negative, plus, minus),
            code.op("vpblendmq", negative, minus, plus),
            code.op("vpsubq:merge", t2d, negative, field.splat(2 * p_limb).value, t2d),
        )
        for coordinate, value in enumerate(signed):
            code.store(addends + field.size * coordinate + code.VECTORS.size * i, [value])


def emit_start(field: IfmaField) -> None:
    """(points, addends), where the addends come from the lookup. Their t is t2d / d, as they are scaled."""
    code = field.code
    plus, minus, t2d = field.load(code.pointer(1), ["tight", "tight", "loose"])
    point = (field.sub(plus, minus), field.add(plus, minus), field.constant(1), t2d, field.constant(pow(D, -1, P)))
    field.store(code.pointer(0), [field.carried(x) for x in point], ["loose"] * len(point))
