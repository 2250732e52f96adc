"""Contracts that do not fit how their function is declared must never be proved."""

import pytest

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.taint.verify import verify
from ctcheck.target import Target
from tests.binary.systems import built

START = """
typedef unsigned char u8; typedef unsigned long long u64;
volatile int ticks;
#define DECIDES(x) do { if (x) ticks++; } while (0)
"""
NARROW = """
void upper(u64 x, int unused) { DECIDES(x >> 32); }
void lower(int x, int n) { DECIDES(n); }
void shifted(u64 n, int k, int unused) { DECIDES(k); }
void pointers(u64 n, const u8 *k, const u8 *unused) { DECIDES(*k); }
void stream(u8 *c, const u8 *m, unsigned n, const u8 *k) { while (n--) *c++ = *m++ ^ *k; }
void masked(u8 *c, unsigned bit, unsigned n) { while (n--) *c++ &= bit; }
unsigned adds(unsigned a, unsigned b) { return a + b; }
"""


def outcome(binary, contract):
    try:
        result = verify(Target((binary,), parse(contract)))
    except InputError as error:
        return str(error)
    return " ".join([result.verdict, *(doubt.reason for doubt in result.doubts)])


def assert_outcomes(binary, expected):
    found = {contract: outcome(binary, contract) for contract in expected}
    assert {contract: text for contract, text in found.items() if expected[contract] not in text} == {}


@pytest.mark.parametrize("target", ["thumbv7em-none-eabi", "riscv32-unknown-elf"])
def test_a_number_that_may_have_two_words(tmp_path, target):
    assert_outcomes(
        built(tmp_path / "a.c", START + NARROW, target),
        {
            "upper(secret x, public unused)": "inconclusive if argument 1 of upper has 64 bits",
            "upper(secret x, 0)": "inconclusive",
            "upper(secret x: u64, public unused)": "leak",
            "lower(secret x, public n)": "inconclusive",  # it has the same code as `upper`
            "lower(secret x: u32, public n)": "proved",
            "shifted(public n, secret k, public unused)": "inconclusive",
            "shifted(0, secret k, 0)": "inconclusive",
            "pointers(public n, secret k[1], public unused[1])": "inconclusive",
            "stream(out c[n], secret m[n], public n, secret k[1])": "proved",
            "masked(out c[n], secret bit, public n)": "proved",
            "adds(secret a, public b)": "proved",
        },
    )


VARIADIC = """
void first(int n, ...) { __builtin_va_list l; __builtin_va_start(l, n); DECIDES(__builtin_va_arg(l, long)); }
void nine(long a, long b, long c, long d, long e, long f, long g, long h, long i) { DECIDES(h + i); }
"""


def test_variadic_functions_on_apples_arm64(tmp_path):
    long = "first(0, secret x, 2, 3, 4, 5, 6, 7, public y)"
    assert_outcomes(
        built(tmp_path / "a.c", START + VARIADIC, "arm64-apple-macos13"),
        {
            "first(0, secret x)": "inconclusive an argument that the contract leaves out",
            "first(0, ..., secret x)": "leak",
            "first(secret n, ..., public x)": "proved",
            long: "inconclusive if first is variadic",
            "nine(0, secret x, 2, 3, 4, 5, 6, 7, public y)": "proved",
        },
    )
    described = built(tmp_path / "b.c", START + VARIADIC, "arm64-apple-macos13", "-g")
    assert_outcomes(described, {"first(0, secret x)": "leak", long: "leak", "first(secret n, public x)": "proved"})


@pytest.mark.parametrize(("target", "convention"), [("x86_64-linux-gnu", "ms_abi"), ("x86_64-w64-mingw32", "sysv_abi")])
def test_a_convention_that_clang_records(tmp_path, target, convention):
    source = f"""{START}
    __attribute__(({convention})) void f(int a, int b, int c, int d) {{ DECIDES(d); DECIDES(a); }}
    __attribute__((regcall)) void g(int a) {{ DECIDES(a); }}
    """
    assert_outcomes(
        built(tmp_path / "a.c", source, target, "-g"),
        {
            "f(secret a, public b, public c, public d)": "leak",
            "f(public a, public b, public c, secret d)": "leak",
            "f(public a, secret b, secret c, public d)": "proved",
            "__regcall3__g(secret a)": "a calling convention of its own",
        },
    )


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_convention_that_gcc_does_not_record(tmp_path, level):
    source = START + "__attribute__((ms_abi)) void f(int a, int b, int c, int d) { DECIDES(a); }"
    toolchain.run("x86_64-linux-gnu-gcc", "-g", level, "-xc", "-c", "-", "-o", tmp_path / "a.o", stdin=source)
    assert_outcomes(
        tmp_path / "a.o",
        {
            "f(secret a, public b, public c, public d)": "seems to be declared `ms_abi`",
            "ms_abi f(secret a, public b, public c, public d)": "leak",
            "ms_abi f(public a, secret b, secret c, secret d)": "proved",
        },
    )


def test_short_numbers_in_gos_assembly(tmp_path):
    (tmp_path / "go.mod").write_text("module packed\n")
    (tmp_path / "main.go").write_text("package main\nfunc f(a, b uint32)\nfunc main() { f(1, 2) }\n")
    (tmp_path / "f.s").write_text("TEXT \u00b7f(SB),4,$0-8\nMOVL b+4(FP), AX\nTESTL AX, AX\nJEQ 2(PC)\nINCL AX\nRET\n")
    toolchain.run("env", "GOARCH=amd64", "go", "build", "-o", "packed", ".", cwd=tmp_path)
    assert_outcomes(
        tmp_path / "packed",
        {
            "main.f.abi0(public a, secret b)": "inconclusive main.f.abi0 seems to take a number that is shorter",
            "main.f.abi0(public a: u32, secret b: u32)": "leak",
            "main.f.abi0(secret a: u32, public b: u32)": "proved",
        },
    )


STRUCTURES = """
struct pair { long a, b; };
struct halves { unsigned a, b; };
struct holder { const u8 *key; long n; };
struct large { long a[4]; };
void after_pair(struct pair s, long k, long unused) { DECIDES(k); }
void by_pointer(struct halves *s) { DECIDES(s->b); }
void holds(struct holder *s) { DECIDES(s->n); }
void after_float(double x, long k) { DECIDES(k); }
struct large returns(long k, long unused) { DECIDES(k); return (struct large){0}; }
"""


def test_shapes_are_compared_with_dwarf(tmp_path):
    assert_outcomes(
        built(tmp_path / "a.c", START + STRUCTURES, "x86_64-linux-gnu", "-g"),
        {
            "after_pair(public s, secret k, public unused)": "argument 1 of after_pair (s) is declared as a structure",
            "after_pair({public a}, secret k, public unused)": "a structure of 16 bytes",
            "after_pair(public a, public b, secret k, public unused)": "leak",
            "after_pair({secret a, secret b}, public k, secret unused)": "proved",
            "by_pointer(&{public a, secret b})": "does not fit its declaration at byte 0",
            "holds(&{secret key[8], public n})": "`&secret k[32]` for a pointer",
            "holds(&{&secret key[8], public n})": "proved",
            "after_float(public x, secret k)": "leak",
            "after_float(secret k)": "leak",
            "after_float(public x: u64, secret k)": "is declared as f64",
            "after_float(public x: f32, secret k)": "is declared as f64",
            "returns(secret k, public unused)": "Add `-> out r[32]`",
            "returns(out r[32], secret k, public unused)": "leak",
            "holds(out h[4]); holds(*h)": "`*` reads 8 bytes",
        },
    )
