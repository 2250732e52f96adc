import random

import pytest

from ctcheck.contract import parse
from ctcheck.contract.model import (
    Buffer,
    Constant,
    Fixed,
    Interior,
    Loaded,
    Returned,
    Scalar,
    Size,
    SymbolAddress,
    Typed,
)
from ctcheck.contract.type_names import FLOAT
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
        (r'"a  b\n"', Buffer(r'"a  b\n"', "public", Size(6), b"a  b\n\0")),
        ("secret k[2] where k[0] & 7 == 1 && k[1] == 2", Buffer("k", "secret", Size(2), fixed=Fixed(0xFF07, 0x201))),
        ("public x where x % 16 == 0", Scalar("x", False, fixed=Fixed(15, 0))),
        ("*(&table + 8)", Loaded(Interior(SymbolAddress("table"), Size(8)))),
        ("1.5f", Typed(Constant(0x3FC00000), FLOAT)),
    ],
)
def test_each_kind_of_argument(text, argument):
    assert parse(f"f({text},\r\n\tpublic n)").calls[0].arguments[0] == argument


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("int f(secret const uint8_t k[32], public size_t n);", "f(secret k[32], public n: usize)"),
        ("static const char *f(SECRET uint32_t k[static 8], Public n < 4096,),", "f(secret k[32], public n <= 4095)"),
        (
            'extern "C" void f(OUT unsigned char r[4] /* sum */ ALIGN 4) __attribute__((nonnull));',
            "f(out r[4] align 4)",
        ),
        (
            "\ufefff(secret\u00a0k[32],  // the key\r\n true, 8u, 1ULL, (uint8_t)2)",
            "f(secret k[32], 1, 8, 1: u64, 2: u8)",
        ),
        ("EVP_MD *md = g(void); f(md, (void *)0) -> NULL;;", "md = g(); f(md, null) -> 0"),
        ("f(secret uint32_t k[8] except [1:2], &k[2])", "f(secret k[32] except [4:8], k + 8)"),
        ('f(public a[] = "ab", public b[4] = {1})', "f(public a[3] = hex:616200, public b[4] = hex:01000000)"),
        ("t, d := main.(*T).f(slice(secret m[n]))", 't, d = "main.(*T).f"({&secret m[n], public n, n})'),
        ("f(&public size_t n)", "f(&{public n: usize})"),
    ],
)
def test_contracts_as_people_type_them(typed, plain):
    assert parse(typed).calls == parse(plain).calls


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
        ("f(\u201cabc\u201d)", 'Write `"` in its place'),
        ("f(public n \u2264 5)", "Write `<=` in its place"),
        ("f(secret\u200b k[4])", "Delete it"),
        ('"f(secret k[4])",', "no quotes of its own"),
        ("f(secret const uint8_t *k)", "Write `secret k[32]`"),
        ("f(secret uint8_t k[])", "Write `secret k[32]`"),
        ("f(const uint8_t k[32])", "needs a role. Write `secret k[32]`"),
        ("f(secret fe x)", "the size of `fe` is not known"),
        ("f(secret long k[4])", "differs between platforms"),
        ("f(secret k[KEY_BYTES])", "a number in place of a macro"),
        ("f(secret k[4] public n)", "A contract looks like"),
        ("f(public n > 0)", "only an upper bound"),
        ("f(public n < 0)", "below 0"),
        ("f({secret m[n], public n})", "A pointer is `&secret m"),
        ("f(&{secret k[4]}, k)", "lies inside a structure"),
        ("f(secret k[4] + 5)", "points outside k"),
        ("f(secret k[4] where k[4] == 0)", "must always be in the buffer"),
        ("f(secret k[4] where k[0] & 1 == 2)", "can never hold"),
        ("f(secret k[1] = hex:01 where k[0] == 2)", "do not meet its `where`"),
        ("f(secret m[n], public n where n & 1 == 1)", "fixed only to 0"),
        ("f(256: u8)", "does not fit in 8 bits"),
        ("x = g(); f(x: f64)", "cannot be given that type"),
        ("f(" + "{" * 99, "nested at most"),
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
    good += '; a, b = h(s = &{secret uint8_t y[2] where y[1] == 1, *(r + 1): u32}, slice(k), "x\\n", (int)1, ..., 1.5)'
    for _ in range(3000):
        start = rng.randrange(len(good))
        text = (
            good[:start]
            + rng.choice(("", "\0", "é", "-", "9" * 30, "٣", *'[](),;*=&{}".:+'))
            + good[start + rng.randrange(4) :]
        )
        try:
            accepted += bool(parse(text))
        except InputError as error:
            assert "contract" in str(error)
    assert 0 < accepted < 1500


@pytest.mark.parametrize("declaration", ["public n", "public n <= 4096", "const public size_t n", "public n: u32"])
def test_a_sum_may_come_before_its_number_is_declared(declaration):
    late = parse(f'seal(out c[n + 16], n + 16, ", secret n", n, {declaration})').calls[0].arguments
    early = parse(f"seal({declaration}, n + 16)").calls[0].arguments
    assert (late[1], late[3], late[4]) == (early[1], early[0], early[0])


@pytest.mark.parametrize("text", ["f(n + 16)", 'f(n + 16, ", public n")', "f(n + 16, public n[32])", "f(n, n)"])
def test_a_name_that_is_no_later_number_is_refused(text):
    with pytest.raises(InputError, match="neither public"):
        parse(text)
