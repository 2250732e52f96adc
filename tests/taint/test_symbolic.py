"""Symbolic results, and the ranges claimed for them, are checked against the values of concrete runs."""

import random

import pytest

from ctcheck.isa.operations import evaluate, mask, signed
from ctcheck.taint.domains.bits import Bits, anything, leq_bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import WORD, Linear, fresh
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import plain

EDGES = (0, 1, 2, 3, 5, 8, 15, 16, 63, 64, 65, 127, 255, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63)
EDGES += tuple(-n & WORD for n in (1, 2, 8, 16, 64))
ARITHMETIC = ("add", "sub", "add", "sub", "mul", "and", "and", "or", "xor", "not", "copy")
SHIFTS = ("shift_left", "shift_right", "shift_right_signed")
TESTS = ("equal", "less", "less_signed", "borrow", "carry", "sub_overflow", "add_overflow")


def operation(rng, pool, truths):
    """A kind, a width and arguments, each a pair of an abstract and a concrete value."""
    width = rng.choice((64, 64, 32, 32, 8))
    a, b = rng.choice(pool[-6:]), rng.choice((rng.choice(pool), (rng.choice(EDGES) & mask(width),) * 2))
    match rng.randrange(10):
        case 0 | 1 | 2 | 3:
            kind = rng.choice(ARITHMETIC)
            return kind, width, [a] if kind in ("not", "copy") else rng.sample([a, b], 2)
        case 4:
            return rng.choice(SHIFTS), width, [a, (rng.choice((1, 3, 6, width - 1)),) * 2]
        case 5:
            moves = [("sign_extend", 64, [a, (width,) * 2]), ("extract", 8, [a, (rng.randrange(32),) * 2])]
            return rng.choice([*moves, ("insert", 64, [a, b, (rng.choice((0, 8, 32)),) * 2, (min(width, 32),) * 2])])
        case 6 if truths:
            return rng.choice(("select", "select", "sub_borrow")), width, [rng.choice(truths), a, b]
        case 7 if truths:
            return rng.choice(("and", "or", "xor")), 1, [rng.choice(truths), rng.choice([*truths, (1, 1)])]
    kind = rng.choice(TESTS)
    return kind, width, rng.sample([a, b], 2) + [(0, 0)] * (kind in TESTS[3:])


def assert_holds(value, concrete, constraints):
    assert leq_bits(concrete, plain(value, constraints))
    if isinstance(value, Linear):
        low, high = constraints.range(value)
        assert (concrete - low) & WORD <= high - low
        assert ((concrete - low) & WORD) % constraints.step(value) == 0


def run_one(seed):
    rng, constraints, truths = random.Random(seed), Constraints(), []
    pool = [(fresh(anything(width)), rng.choice(EDGES) & mask(width)) for width in (64, 64, 32, 8)]
    for _ in range(30):
        kind, width, args = operation(rng, pool, truths)
        args = args[::-1] if kind == "sub_borrow" else args
        value = apply(kind, width, [abstract for abstract, _ in args], constraints)
        concrete = evaluate(kind, width, 0, [actual for _, actual in args])
        is_truth = kind in TESTS or width == 1
        (truths if is_truth else pool).append((value, concrete))
        if is_truth and isinstance(value, Linear) and rng.random() < 0.7:
            taken, other = constraints.assuming(value, bool(concrete)), constraints.assuming(value, not concrete)
            assert taken, "the side that a run takes was ruled out"
            constraints = taken.join(other) if other and rng.random() < 0.2 else taken
        for pair in (*pool, *truths):
            assert_holds(*pair, constraints)
    return sum(not isinstance(value, int | Bits) for value, _ in pool)


@pytest.mark.parametrize("part", range(2))
def test_every_concrete_value_lies_in_its_description(part):
    assert sum(run_one(seed) for seed in range(part, 600, 2)) > 2500


def test_a_remainder_is_bounded_however_it_is_computed():
    constraints, n = Constraints(), fresh(anything(64))
    rounded = apply("shift_left", 64, (apply("shift_right", 64, (n, 6), constraints), 6), constraints)
    assert constraints.range(apply("sub", 64, (n, rounded), constraints)) == (0, 63)


@pytest.mark.parametrize("seed", range(300))
def test_a_product_and_a_shift_count_as_a_quotient_only_where_they_are_one(seed):
    rng = random.Random(seed)
    divisor, width, most_bits = rng.choice((3, 5, 7, 15, 17, 136, 3329)), rng.choice((32, 64)), rng.randint(4, 64)
    count = rng.randrange(divisor.bit_length())
    factor = ((1 << width + count) // divisor + rng.choice((1, 1, 1, 0, 2))) & mask(width)
    steps = [("mul_high", width, factor), ("shift_right", width, count)]
    if width == 32 and rng.random() < 0.5:
        steps = [("mul", 64, factor), ("shift_right", 64, 32 + count)]
    steps.append(("mul", width, rng.choice((divisor, -divisor & mask(width)))))
    constraints, top = Constraints(), mask(most_bits)
    for number in (top, max(top - top % divisor - 1, 0), top - top % divisor, rng.getrandbits(most_bits)):
        value, concrete = (name := fresh(anything(most_bits))), number
        known = constraints.assuming(apply("equal", 64, (name, number), constraints), True)
        for kind, size, constant in steps:
            value = apply(kind, size, (value, constant), constraints)
            concrete = evaluate(kind, size, 0, [concrete & mask(size), constant])
            assert_holds(value, concrete, constraints)
            assert_holds(value, concrete, known)


def test_a_signed_test_of_the_low_half_leaves_the_rest_free():
    constraints, x = Constraints(), fresh(anything(64))
    constraints = constraints.assuming(apply("less_signed", 32, (x, 5), constraints), True)
    assert constraints.range(apply("sign_extend", 64, (x, 32), constraints)) == (signed(2**31, 32), 4)
    assert constraints.range(x) == (0, WORD)
