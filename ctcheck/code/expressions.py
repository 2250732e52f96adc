"""The pure operations as Python expressions. The common kinds are spelt out, and the rest call their definition."""

from collections.abc import Mapping

from ctcheck.isa.building import ones
from ctcheck.isa.ir import Op, Operand
from ctcheck.isa.operations import WHOLE_ARGUMENTS

# The arguments are cut to the width w. m is its mask, and s its sign bit.
_TEMPLATES = {
    "copy": "{0}",
    "not": "{0} ^ {m}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "add": "{0} + {1} & {m}",
    "sub": "{0} - {1} & {m}",
    "mul": "{0} * {1} & {m}",
    "mul_high": "{0} * {1} >> {w}",
    "add_carry": "{0} + {1} + {2} & {m}",
    "sub_borrow": "{0} - {1} - {2} & {m}",
    "carry": "{0} + {1} + {2} >> {w}",
    "borrow": "1 if {0} < {1} + {2} else 0",
    "equal": "1 if {0} == {1} else 0",
    "less": "1 if {0} < {1} else 0",
    "less_signed": "1 if {0} ^ {s} < {1} ^ {s} else 0",
    "select": "{1} if {0} else {2}",
    "shift_right": "{0} >> {1}",
    "count_ones": "({0}).bit_count()",
}
_BY_A_CONSTANT = {  # which is below the width
    "shift_left": "{0} << {1} & {m}",
    "shift_right_signed": "({0} ^ {s}) - {s} >> {1} & {m}",
    "rotate_right": "({0} << {w} | {0}) >> {1} & {m}",
}
_MOST_LANES = 8  # that are worth spelling out one by one


def cut(operand: Operand, width: int, widths: Mapping[str, int], start: int = 0) -> str:
    """`width` bits of an operand. `widths` bounds what each name holds."""
    if isinstance(operand, int):
        return str(operand >> start & ones(width))
    shifted = f"({operand} >> {start})" if start else operand
    return shifted if widths[operand] <= start + width else f"({shifted} & {ones(width)})"


def expression(op: Op, widths: Mapping[str, int]) -> str:
    kind, width, _, args, lane = op
    if kind in ("extract", "insert", "shuffle") and not lane:
        return _move_bits(op, widths)
    if lane and kind not in ("and", "or", "xor", "not"):
        return _in_lanes(op, widths)
    if kind in WHOLE_ARGUMENTS:
        return _evaluated(op)
    return _scalar(kind, width, [cut(arg, width, widths) for arg in args])


def _evaluated(op: Op) -> str:
    return f"evaluate({op.kind!r}, {op.width}, {op.lane}, [{', '.join(map(str, op.args))}])"


def _scalar(kind: str, width: int, args: list[str]) -> str:
    template = _TEMPLATES.get(kind)
    if kind in _BY_A_CONSTANT and args[1].isdigit() and int(args[1]) < width:
        template = _BY_A_CONSTANT[kind]
    if template is None:
        return f"OPERATIONS[{kind!r}]({width}, {', '.join(args)}) & {ones(width)}"
    return template.format(*args, w=width, m=ones(width), s=1 << width - 1)


def _in_lanes(op: Op, widths: Mapping[str, int]) -> str:
    kind, width, _, args, lane = op
    each = ones(width) // ones(lane)
    top, rest = each << lane - 1, each * ones(lane - 1)
    x, y = args[0], args[-1]
    # Without their top bits, lanes cannot carry into or borrow from one another.
    if kind == "add":
        return f"({x} & {rest}) + ({y} & {rest}) ^ ({x} ^ {y}) & {top}"
    if kind == "sub":
        return f"({x} & {rest} | {top}) - ({y} & {rest}) ^ ({x} ^ ~{y}) & {top}"
    if (
        kind in ("shift_left", "shift_right")
        and isinstance(y, int)
        and y == each * (by := y & ones(lane))
        and by < lane
    ):
        kept = each * ones(lane - by)
        return f"({x} & {kept}) << {by}" if kind == "shift_left" else f"{x} >> {by} & {kept}"
    if width > lane * _MOST_LANES:
        return _evaluated(op)
    lanes = ((at, [cut(arg, lane, widths, at) for arg in args]) for at in range(0, width, lane))
    return " | ".join(f"({_scalar(kind, lane, parts)}) << {at}" for at, parts in lanes)


def _move_bits(op: Op, widths: Mapping[str, int]) -> str:
    kind, width, _, (source, *others), _ = op
    if kind == "extract":
        return cut(source, width, widths, int(others[0]))
    if kind == "insert":
        start, bits = int(others[1]), int(others[2])
        kept = ones(width) & ~(ones(bits) << start)
        return f"{source} & {kept} | {cut(others[0], max(min(bits, width - start), 0), widths)} << {start}"
    by_distance: dict[int, int] = {}  # bytes that move equally far move together
    for to, origin in enumerate(int(others[0]).to_bytes(width // 8, "little")):
        if origin != 0xFF:
            by_distance[8 * (origin - to)] = by_distance.get(8 * (origin - to), 0) | 0xFF << 8 * to
    terms = (f"{source} {'>>' if by >= 0 else '<<'} {abs(by)} & {mask}" for by, mask in by_distance.items())
    return " | ".join(terms) or "0"
