import random

import pytest

from ctcheck.algebra import terms
from ctcheck.algebra.conditions import truths_of, value_of
from ctcheck.algebra.evaluation import column, evaluate
from ctcheck.algebra.memory import bytes_of
from ctcheck.algebra.statement import Statement
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.target import Claim

CONTRACT = parse("f(out z[16], secret x[16], secret c)")


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", str(rng.randint(-9, 40))])
    a, b, c = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    n = rng.randint(1, 9)
    shapes = [
        *(f"{a} {sign} {b}" for sign in ("+", "-", "*", "&", "|", "^", "<", "<=", "==", "!=", ">", ">=")),
        *(f"{a} {sign} {n}" for sign in ("//", "%", "<<", ">>")),
        *(f"{a} == {b} % {n}", f"{a} % {n} == {b} % {n}", f"{a} < {b} <= {c}", f"({a}) ** {n % 4}", f"~{a}", f"-{a}"),
        *(f"{a} if {b} else {c}", f"not {a}", f"{a} < 3 and {b} > 1", f"{a} < 3 or {b} > 1", f"pow({a}, 2, {n})"),
        *(f"min({a}, {b})", f"max([{a}, {b}, {c}])", f"abs({a})", f"sum({a} * i for i in range({n % 3}))"),
        *(f"all(v > {n} for v in ({a}, {b}))", f"any([{a} == 1, {b} < 0])", f"[{a}, {b}][-1]"),
    ]
    return f"({rng.choice(shapes)})"


def test_conditions_mean_what_python_says():
    rng = random.Random(1)
    a, b = terms.fresh("a", -20, 40), terms.fresh("b", 0, 15)
    points = [(rng.randint(-20, 40), rng.randint(0, 15)) for _ in range(40)]
    inputs = dict(zip((a, b), map(column, zip(*points, strict=True)), strict=True))
    for _ in range(1500):
        text = random_expression(rng, 3)
        value = value_of(text, (), {"a": a, "b": b})
        found = [value] * 40 if isinstance(value, int) else evaluate(terms.cone([value]), inputs, 40)[value]
        code = compile(text, "condition", "eval")
        assert list(found) == [eval(code, {"a": x, "b": y}) for x, y in points], text


@pytest.mark.parametrize(
    "condition",
    [
        "x == 0x0807060504030201fffffffffffffffe and z == 5 and result == 9 and c == 3",
        "old(x) == x and new(x) == 7 and new(z) == z and old(z) == 0",
        "x[8] == 1 and x[-1] == 8 and x[8:10] == 0x0201 and x[8:][1] == 2 and new(x)[0] == 7",
        "words(x)[0] == 2**64 - 2 and words(x, 32)[2] == 0x04030201 and signed_words(x)[0] == -2",
        "limbs(x, 51) == 2**64 - 2 + (0x0807060504030201 << 51)",
        "limbs([1, 1, 1], 25.5) == 1 + 2**26 + 2**51",
        "q == 2 * p and pow(2, -1, p) * 2 % p == 1",
        "\ufeff  x >\n  c\r\n",
    ],
)
def test_names_and_layouts(condition):
    claim = Claim((condition,), (), ("p = 2**255 - 19", "q=p+p"))
    statement = Statement(CONTRACT, claim, {"x": 0x0807060504030201FFFFFFFFFFFFFFFE, "c": 3, "z": 0})
    assert statement.ensures(statement.names_after({"z": bytes_of(5, 16), "x": bytes_of(7, 16)}, 9)) == [1]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("", "invalid syntax"),
        ("z = x", "Write `==`"),
        ("z == (x", "never closed"),
        ("z == x % p", "--let 'p = "),
        ("z == resul", "Did you mean result"),
        ("z + x", "not something true or false"),
        ("z == x / 2", "Write `//`"),
        ("z == x % c", "a modulus must be a constant"),
        ("z == x % 0", "of at least 1"),
        ("z == x ** -1", "an exponent must be"),
        ("z == 1.5", "expected an integer"),
        ("z and x", "joins comparisons"),
        ("x[16] == 0", "reaches past"),
        ("words(x) == 0", "Index the list"),
        ("words(x, 51)[0] == 0", "do not divide"),
        ("pow(2, -1, 4) == 0", "no inverse"),
        ("__import__('os') == 0", "not part of the language"),
        ("open(x) == 0", "no function open"),
        ("x.real == 0", "not part of the language"),
        ("z == 2**2**2**2**2**2", "limited to 16384 bits"),
        ("z == 1 << 10**12", "limited to 16384 bits"),
        ("z == x**999", "limited to 16384 bits"),
        ("-" * 200 + "z == 0", "nesting is limited"),
        ("(" * 5000 + "z" + ")" * 5000, "bad condition"),
        ("z == 0" + " " * 3 + "+ 1" * 10_000, "characters"),
        ("all(all(i < j for i in range(9999)) for j in range(9999))", "operations"),
        ("z == \0", "bad condition"),
        ("z == '\udc80'", "bad condition"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_bad_condition_says_why(condition, message):
    with pytest.raises(InputError) as error:
        Statement(CONTRACT, Claim((condition,)))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (Claim(("z == 0",), ("z < 5",)), "final value of z"),
        (Claim(("z == 0",), ("result < 5",)), "cannot use the result"),
        (Claim(("z == 0",), (), ("p",)), "NAME = EXPRESSION"),
        (Claim(("z == 0",), (), ("x = 1",)), "already has a meaning"),
        (Claim(("z == 0",), (), ("p = 2 **",)), "invalid syntax"),
    ],
)
def test_a_bad_claim_says_why(claim, message):
    with pytest.raises(InputError, match=message):
        Statement(CONTRACT, claim)


def test_a_long_chain_of_definitions_is_refused():
    lets = ["v0 = 1", *(f"v{i + 1} = v{i} + 1" for i in range(3000))]
    with pytest.raises(InputError, match="nest too deeply"):
        truths_of(["v3000 == 0"], lets, {})


def test_requires_narrows_the_inputs_no_further_than_it_implies():
    requires = ("x[0:8] < 2**51 and x[8:12] >> 20 == 0", "-5 <= signed_words(x[12:], 32)[0] <= 7", "c == 19 * x[0:8]")
    cells = Statement(CONTRACT, Claim((), requires)).cells
    assert [terms.interval(cell) for (name, _, _), cell in cells.items() if name != "z"] == [
        (0, 2**51 - 1),
        (0, 2**20 - 1),
        (-5, 7),
        (0, 19 * (2**51 - 1)),
    ]
