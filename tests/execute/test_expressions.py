import random

import pytest

from ctcheck.code import expressions
from ctcheck.isa.ir import Op
from ctcheck.isa.machines import NAMES, architecture
from ctcheck.isa.operations import OPERATIONS, evaluate
from tests.isa import differential


def check(op, rng):
    """Names hold more bits than the operation reads."""
    widths = {arg: 512 for arg in op.args if isinstance(arg, str)}
    code = compile(expressions.expression(op, widths), "expression", "eval")
    for _ in range(4):
        values = {name: rng.choice((0, 2**512 - 1, rng.getrandbits(512), rng.getrandbits(512))) for name in widths}
        if op.kind.endswith(("carry", "borrow", "overflow")) and op.args[2] in values:
            values[op.args[2]] &= 1
        expected = evaluate(op.kind, op.width, op.lane, [values.get(arg, arg) for arg in op.args])
        assert eval(code, {"OPERATIONS": OPERATIONS, "evaluate": evaluate}, values) == expected, op


@pytest.mark.parametrize("name", NAMES)
def test_expressions_compute_what_the_operations_of_real_instructions_do(name):
    arch, rng = architecture(name), random.Random(0)
    spelt_out = {*expressions._TEMPLATES, *expressions._BY_A_CONSTANT, "extract", "insert", "shuffle", "sign_extend"}
    ops = {
        op._replace(out="", args=tuple(f"a{n}" if isinstance(arg, str) else arg for n, arg in enumerate(op.args))): None
        for code in differential.samples(name)
        for op in arch.lift(next(arch.decode(code, 0x1000_0000))).ops
        if op.kind in spelt_out
    }
    assert len(ops) > 500
    for op in ops:
        check(op, rng)


@pytest.mark.parametrize("kind", ["shift_left", "shift_right", "shift_right_signed", "rotate_right"])
@pytest.mark.parametrize("lane", [0, 16])
def test_shifts_by_the_width_and_beyond(kind, lane):
    for count in (0, 15, 16, 17, 63, 64, 65, 0x0001_0002_0003_0004, 0x0010_0010_0010_0010):
        check(Op(kind, 64, "", ("a", count), lane), random.Random(count))
