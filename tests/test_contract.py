import random

import pytest

from ctcheck.contract import Buffer, Constant, Returned, Scalar, Size, SymbolAddress, parse
from ctcheck.errors import InputError


@pytest.mark.parametrize(
    ("text", "argument"),
    [
        ("0x20", Constant(32)),
        ("-1", Constant(2**64 - 1)),
        ("secret x", Scalar("x", True)),
        ("public x <= 4096", Scalar("x", False, 4096)),
        ("out r[32]", Buffer("r", "out", Size(32))),
        ("secret m[32 * n + 16]", Buffer("m", "secret", Size(16, (("n", 32),)))),
        ("public u[2] = hex:0900", Buffer("u", "public", Size(2), b"\x09\x00")),
        ("secret r[512] align 32", Buffer("r", "secret", Size(512), alignment=32)),
        ("secret k[64] except [0:8] [32:64]", Buffer("k", "secret", Size(64), public_ranges=((0, 8), (32, 64)))),
        ("&table", SymbolAddress("table")),
    ],
)
def test_each_kind_of_argument(text, argument):
    assert parse(f"f({text},\r\n\tpublic n)").calls[0].arguments[0] == argument


def test_bytes_come_from_a_file_beside_the_contract(tmp_path):
    (tmp_path / "a key.bin").write_bytes(b"abc")
    assert parse('f(public k[3] = file:"a key.bin")', tmp_path).buffers[0].content == b"abc"


def test_calls_in_sequence_share_their_names():
    contract = parse("ctx = create(1); sign(ctx, secret k[32], k) -> 0; finish(ctx) -> out r[8]")
    create, sign, finish = contract.calls
    assert (*create.binds, sign.returns, finish.result.name, contract.function) == ("ctx", 0, "r", "finish")
    assert sign.arguments[0] == Returned("ctx")
    assert sign.arguments[1] is sign.arguments[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f", "expected `(`"),
        ("f(secert k[32])", "Did you mean secret?"),
        ("f(out r)", "needs a size"),
        ("f(secret m[n], secret n)", "must be an argument `public n`"),
        ("f(secret k[4], public k[4])", "declared twice"),
        ("f(public u[3] = hex:0900)", "the size must be 2"),
        ("f(secret k[8] except [4:9])", "reaches past the buffer"),
        ("f(secret k[8] align 3)", "power of two"),
        ("f(? k[8])", "not filled in"),
        ("f(secret k[99999999999])", "a size is limited"),
        ("f(public k[1] = file:absent)", "cannot read absent"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError) as error:
        parse(text)
    assert cause in str(error.value)


def test_any_text_is_a_contract_or_an_input_error():
    rng, accepted = random.Random(1), 0
    good = (
        "c = g(1); f(c, out r[2 * n + 1] align 8, public n <= 9, secret k[4] except [0:2], public u[1] = hex:09) -> 0"
    )
    for _ in range(3000):
        start = rng.randrange(len(good))
        text = (
            good[:start]
            + rng.choice(("", "\0", "é", "-", "9" * 30, "٣", *"[](),;*=&"))
            + good[start + rng.randrange(4) :]
        )
        try:
            accepted += bool(parse(text))
        except InputError as error:
            assert "contract" in str(error)
    assert 0 < accepted < 1500
