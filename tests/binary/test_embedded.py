"""RISC-V and Cortex-M: the loader against lld, and proofs that rest on what is special to them."""

import io

import pytest
from elftools.elf.elffile import ELFFile

from ctcheck.binary.image import Image
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.project.run import verify_all
from ctcheck.taint.verify import verify
from ctcheck.target import Release, Settings, Target
from tests.binary.building import archive, llvm, returned
from tests.binary.systems import built
from tests.binary.test_formats import ANSWER, MAIN, OTHER, objects
from tests.binary.test_systems import verdicts

RISCV64 = "riscv64-linux-gnu"
NARROW = ("thumbv6m-none-eabi", "thumbv7em-none-eabi", "riscv32-unknown-elf")


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        (RISCV64, "-fPIC -g"),
        (RISCV64, "-fno-pic -mcmodel=medlow -O0"),
        (RISCV64, "-fno-pic -mcmodel=medany -mno-relax -march=rv64im_zba_zbb_zicond -mabi=lp64 -ffunction-sections"),
        *((target, f"-g {level}") for target in NARROW for level in ("-O0", "-Os")),
    ],
)
def test_objects_and_archives(tmp_path, target, flags):
    main, other = objects(tmp_path, target, "-DFACTOR=2", *flags.split())
    assert returned(Image((main, other)), "entry(1)") == ANSWER
    assert returned(Image((archive(tmp_path / "lib.a", other, main),)), "entry(1)") == ANSWER


@pytest.mark.parametrize(("flag", "words"), [("-fPIC", "-shared"), ("-fPIE", "-pie"), ("-fno-pic", "-static")])
def test_linked_by_lld(tmp_path, flag, words):
    llvm("ld.lld", words, *objects(tmp_path, RISCV64, "-DFACTOR=2", flag), "-e", "entry", "-o", tmp_path / "out")
    assert returned(Image((tmp_path / "out",)), "entry(1)") == ANSWER


HOOKS = """
volatile int ticks;
static void quiet(int x) {}
static void loud(int x) { if (x) ticks++; }
static void (*volatile hook)(int) = quiet, (*volatile unchanged)(int) = quiet;
void choose(void) { hook = loud; }
void hooked(int x) { hook(x); }
void unhooked(int x) { unchanged(x); }
__asm__(".pushsection .text.start; start: lla gp, __global_pointer$; .popsection");
"""


def test_a_writer_that_counts_from_the_global_pointer(tmp_path):
    unit = built(tmp_path / "a.c", HOOKS, RISCV64, "-fno-pic", "-msmall-data-limit=8")
    llvm("ld.lld", "--relax-gp", unit, "-e", "choose", "-o", path := tmp_path / "out")
    assert "(gp)" in llvm("llvm-objdump", "-d", path)
    expected = {"hooked(secret x)": "leak", "unhooked(secret x)": "proved"}
    assert verdicts(path, expected) == expected
    llvm("llvm-strip", "-N", "__global_pointer$", path, "-o", tmp_path / "stripped")
    assert set(verdicts(tmp_path / "stripped", expected).values()) == {"inconclusive"}


@pytest.mark.parametrize("target", [RISCV64, NARROW[2]])
def test_assembly_that_borrows_the_global_pointer(tmp_path, target):
    source = """.globl f; start: lla gp, __global_pointer$
    f: mv t0, gp; mv gp, a0; beqz gp, 1f; nop; 1: mv gp, t0; ret"""
    llvm("ld.lld", unit := built(tmp_path / "a.s", source, target), "-e", "f", "-o", path := tmp_path / "out")
    assert [verify(Target((each,), parse("f(secret x)"))).verdict for each in (unit, path)] == ["leak", "inconclusive"]


def test_lines_and_landing_pads_that_are_differences(tmp_path):
    source = """volatile int ticks; char *volatile kept;
    struct Guard { int x; bool is_armed = true; ~Guard() { if (is_armed && x) ticks++; } };
    __attribute__((noinline)) static void fail() { kept = new char; }
    extern "C" void outer(int x) { Guard guard{x}; fail(); guard.is_armed = false; }
    """
    unit = built(tmp_path / "a.cc", source, RISCV64, "-g")
    image = Image((unit,))
    assert image.locate(image.lookup("outer").address).line == 4
    [finding] = verify(Target((unit,), parse("outer(secret x)"))).findings
    assert finding.location.line == 2


def test_a_bound_that_the_sign_would_break_is_refused(tmp_path):
    unit = built(tmp_path / "a.c", "volatile int t; void f(unsigned x) { if (x >> 31) t++; }", RISCV64)
    assert verdicts(unit, ["f(secret x)"]) == {"f(secret x)": "leak"}
    with pytest.raises(InputError, match="extended by its sign"):
        verdicts(unit, ["f(secret x <= 0xffffffff)"])


def test_the_policy_is_the_list_of_zkt(tmp_path):
    source = "long count(long x) { return __builtin_clzl(x); } long mix(long *x) { return x[0] * ~x[1] ^ x[0] >> 3; }"
    unit = built(tmp_path / "a.c", source, RISCV64, "-march=rv64gc_zbb")
    assert set(verdicts(unit, ["count(secret x)"]).values()) == {"proved"}
    targets = [
        Target((unit,), parse(each), settings=Settings(policy="dit"))
        for each in ("count(secret x)", "mix(secret x[16])")
    ]
    assert [verify(target).verdict for target in targets] == ["leak", "proved"]


@pytest.mark.parametrize("target", NARROW)
def test_relocations_are_those_of_lld(tmp_path, target):
    """lld is told to put each section where ctcheck has."""
    flags = "-mno-relax" if "riscv" in target else "-mexecute-only" if "v7" in target else "-O1"
    unit = built(
        tmp_path / "a.c", MAIN + OTHER, target, "-DFACTOR=2", "-ffunction-sections", "-fno-unwind-tables", flags
    )
    image = Image((unit,))
    sections = [each for each in image.sections_beside(image.lookup("entry").address) if not each.role]
    sections.sort(key=lambda each: each.start)
    places = "".join(f"{each.name} {each.start:#x} : {{ *({each.name}) }}\n" for each in sections)
    (tmp_path / "script").write_text(f"SECTIONS {{ {places} /DISCARD/ : {{ *(.ARM.exidx* .eh_frame) }} }}")
    llvm("ld.lld", "-O0", "-T", tmp_path / "script", unit, "-e", "entry", "-o", tmp_path / "out")
    linked = ELFFile(io.BytesIO((tmp_path / "out").read_bytes()))
    for each in sections:
        assert each.read(each.start, each.end - each.start) == linked.get_section_by_name(each.name).data(), each.name
    assert sum(len(each.patches(each.start, each.end)) for each in sections) > 10


WIDE = """
volatile int ticks;
typedef unsigned long long u64;
void upper(int a, u64 x, int b) { if (x >> 32) ticks++; }
void after(int a, u64 x, int b) { if (b) ticks++; }
void stacked(int a, int b, int c, int d, int e, int f, int g, u64 x, int h, u64 y, int i) { if (y >> 32) ticks++; }
u64 product(u64 x, u64 y) { return x * y; }
u64 quotient(u64 x, u64 y) { return x / y; }
"""


@pytest.mark.parametrize("target", NARROW)
@pytest.mark.parametrize(("flag", "wide"), [("-g", ""), ("-g0", ": u64")])
def test_arguments_of_two_words(tmp_path, target, flag, wide):
    one = wide.replace("64", "32")
    zeros = f"0{one}, " * 7
    expected = {
        f"upper(public a, secret x{wide}, public b)": "leak",
        f"upper(secret a{one}, secret x <= 0xffffffff{wide}, secret b)": "proved",
        f"after(public a, public x{wide}, secret b)": "leak",
        f"after(secret a{one}, secret x{wide}, public b)": "proved",
        f"stacked(0, 0, 0, 0, 0, 0, 0, public x{wide}, public h, secret y{wide}, public i)": "leak",
        f"stacked({zeros}secret x{wide}, secret h{one}, public y{wide}, secret i)": "proved",
    }
    assert verdicts(built(tmp_path / "a.c", WIDE, target, flag), expected) == expected


def test_helpers_are_missing_or_followed(tmp_path):
    unit, contract = built(tmp_path / "a.c", WIDE, NARROW[0], "-g"), parse("product(secret x, secret y)")
    assert "the code of __aeabi_lmul is missing" in verify(Target((unit,), contract)).doubts[0].reason
    source = 'long long __aeabi_lmul(long long x, long long y) { while (y--) __asm__ volatile(""); return x; }'
    runtime = archive(tmp_path / "runtime.a", built(tmp_path / "runtime.c", source, NARROW[0]))
    assert verify(Target((unit, runtime), contract)).findings[0].location.function == "__aeabi_lmul"


def test_long_multiplication_leaks_only_on_cortex_m3(tmp_path):
    for core, kinds in (("m3", {"latency"}), ("m4", set())):
        unit = built(tmp_path / f"{core}.c", WIDE, "arm-none-eabi", f"-mcpu=cortex-{core}", "-g")
        [result] = verify_all([Target((unit,), parse("product(secret x, secret y)"))])
        assert ({each.kind for each in result.findings if each.witness}, result.doubts) == (kinds, ())


BLOCKS = """
.syntax unified
.macro function name
    .thumb_func; .globl \\name; \\name:
.endm
function choose; cmp r0, #0; ite eq; moveq r0, r1; addne r0, r2, #1; bx lr
function load; cmp r0, #0; it eq; ldreq r0, [r1]; bx lr
function store; cmp r0, #0; itt ne; addne r2, #1; strne r2, [r1]; bx lr
function leave; cmp r0, #0; it eq; bxeq lr; ldr r2, [r1]; ldrb r0, [r1, r2]; bx lr
function after_constants; b 1f; .hword 0xbf08; 1: ldrb r0, [r1, r0]; bx lr
"""


def test_it_blocks(tmp_path):
    expected = {
        "choose(secret c, secret a, secret b)": "proved",
        "load(secret c, public p[4] align 4)": "leak",
        "load(public c, secret p[4] align 4)": "proved",
        "store(secret c, out p[4] align 4, 0)": "leak",
        "store(public c, out p[4] align 4, secret x)": "proved",
        "leave(secret c, public p[4] = hex:00000000)": "leak",
        "after_constants(secret i <= 3, public p[4])": "leak",
    }
    assert verdicts(built(tmp_path / "a.s", BLOCKS, NARROW[1]), expected) == expected


@pytest.mark.parametrize("target", NARROW)
def test_the_first_page_does_not_end_a_call(tmp_path, target):
    source = "int after(char *table, int i) { return *(volatile int *)4 + *(volatile char *)(table + i); }"
    unit = built(tmp_path / "a.c", source, target)
    assert verify(Target((unit,), parse("after(public table[4], secret i <= 3)"))).verdict == "leak"
    assert verify(Target((unit,), parse("after(public table[4], 0)"))).verdict == "inconclusive"


@pytest.mark.parametrize("target", NARROW)
def test_hooks_and_lines(tmp_path, target):
    unit = built(tmp_path / "a.c", HOOKS.partition("__asm__")[0], target, "-g", "-ffunction-sections")
    expected = {"hooked(secret x)": "leak", "unhooked(secret x)": "proved"}
    assert verdicts(unit, expected) == expected
    assert verify(Target((unit,), parse("hooked(secret x)"))).findings[0].location.line == 4


SPILLS = """
volatile int ticks;
#define THROUGH(to, from) asm volatile("vmov s17, %1; bl nothing; vmov %0, s17" : "=r"(to) : "r"(from) : "s17", "lr")
void nothing(void) {}
void kept(char *p, int x) { char *q; int y; THROUGH(q, p); THROUGH(y, x); if (y) ticks = *q; }
void second(float a, double b, float c, int *out) { union { float f; int i; } u = {c}; if (u.i) ticks++; }
void wide(float a, double b, float c) { union { double f; int i[2]; } u = {b}; if (u.i[1]) ticks++; }
float sum(float a, float b) { return a + b; }
"""


def test_the_floating_point_registers_of_cortex_m_hold_secrets_and_pointers(tmp_path):
    expected = {
        "kept(secret p[1], public x)": "proved",
        "kept(public p[1], secret x)": "leak",
        "second(public a, public b, secret c, out o[4])": "leak",
        "second(secret a, secret b, public c, out o[4])": "proved",
        "wide(public a, secret b, public c)": "leak",
        "wide(secret a, public b, secret c)": "proved",
        "sum(secret a, secret b)": "inconclusive",
    }
    unit = built(tmp_path / "a.c", SPILLS, "thumbv7em-none-eabihf", "-mcpu=cortex-m7", "-g")
    assert verdicts(unit, expected) == expected
    bare = built(tmp_path / "b.c", SPILLS, "thumbv7em-none-eabihf", "-mcpu=cortex-m7")
    assert "proved" not in verdicts(bare, ["second(public a, public b, secret c, out o[4])"]).values()


def test_what_is_refused(tmp_path):
    unit, contract = built(tmp_path / "a.c", WIDE, NARROW[1], "-g"), parse("after(0, 0, secret b)")
    with pytest.raises(InputError, match="no list says"):
        verify(Target((unit,), contract, settings=Settings(policy="dit")))
    with pytest.raises(InputError, match="cannot name argument 2 of after"):
        verify(Target((unit,), contract, settings=Settings(releases=(Release("after", "entry", "", 2),))))
    for target in ("armv7a-none-eabi", "thumbv8.1m.main-none-eabi"):
        with pytest.raises(InputError, match="not marked as ARMv6-M"):
            Image((built(tmp_path / "other.c", WIDE, target),))
