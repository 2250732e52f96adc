"""Proofs of code for macOS and Windows. Each leak is one that another system's rules would hide."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.project.draft import draft
from ctcheck.project.run import verify_all
from ctcheck.target import Settings, Target
from tests.binary.building import llvm
from tests.binary.systems import APPLE, MICROSOFT, MINGW, TARGETS, built, import_library, linked

SOURCE = r"""
typedef unsigned char u8;
typedef __SIZE_TYPE__ size_t;
int printf(const char *, ...), memcmp(const void *, const void *, size_t);
void abort(void), *memcpy(void *, const void *, size_t);
volatile int ticks;
#define TEST(x) if (x) ticks++
#define APART __attribute__((noinline))
#define EIGHT long a, long b, long c, long d, long e, long f, long g, long h
void second(int a, int b) { TEST(b); }
void fifth(int a, int b, int c, int d, int e, int f) { TEST(e); }
void packed(EIGHT, char i, int j, short k) { TEST(j); }
int compare(const u8 *a, const u8 *b, size_t n) { return memcmp(a, b, n); }
void print(int x, int y) { if (x) { printf("%d", y); abort(); } }
APART static void use(u8 *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
int large(const u8 *k, size_t n, int x) { u8 room[20000]; memcpy(room, k, n); use(room); TEST(x); return room[0]; }
void after_large(const u8 *k, size_t n) { TEST(large(k, n, 0)); }
_Thread_local volatile int kept, beside, other = 1;
void keep(int x, int y) { kept = x; beside = other = y; use(0); TEST(kept); }

static void quiet(int x) {}
static void loud(int x) { TEST(x); }
static void (*volatile hook)(int) = quiet, (*volatile unchanged)(int) = quiet;
APART static void set(void (*to)(int)) { hook = to; }
void choose(int which) { set(which ? loud : quiet); use(0); }
void hooked(int x) { hook(x); }
void unhooked(int x) { unchanged(x); }
"""
HELPERS = "void __chkstk(void) {} void __security_check_cookie(void) {} long long __security_cookie; int _tls_index;"
CONTRACTS = {
    "second(public a, secret b)": "leak",
    "second(secret a, public b)": "proved",
    "fifth(0, 0, 0, 0, secret e, public f)": "leak",
    "fifth(secret a, 0, 0, 0, public e, secret f)": "proved",
    "fifth(secret a, 0, 0, 0)": "inconclusive",
    "packed(0, 0, 0, 0, 0, 0, 0, 0, public i, secret j, public k)": "leak",
    "packed(0, 0, 0, 0, 0, 0, 0, 0, secret i, public j, secret k)": "proved",
    "compare(secret a[n], public b[n], public n)": "leak",
    "print(public x, secret y)": "inconclusive",
    "print(public x, public y, secret z)": "proved",
    "large(secret k[n], public n <= 64, public x)": "proved",
    "large(secret k[n], public n <= 64, secret x)": "leak",
    "after_large(secret k[8], 8)": "leak",
    "keep(secret x)": "inconclusive",
    "keep(public x, secret y)": "inconclusive",
    "hooked(secret x)": "leak",
    "unhooked(secret x)": "proved",
}


def expected_on(target):
    return CONTRACTS | ({"keep(secret x)": "leak", "keep(public x, secret y)": "proved"} if target in APPLE else {})


def verdicts(path, contracts, **settings):
    targets = [Target((path,), parse(each), settings=Settings(**settings)) for each in contracts]
    results = verify_all(targets, jobs=1)
    unconfirmed = {result.function for result in results for each in result.findings if not each.witness}
    assert unconfirmed <= {"hooked", "compare"}  # as in ELF: a pointer that an earlier call sets, and a jump to a stub
    return {result.contract: result.verdict for result in results}


@pytest.mark.parametrize(
    "target", [*TARGETS, "riscv64-linux-gnu", "riscv32-unknown-elf", "thumbv6m-none-eabi", "thumbv7em-none-eabi"]
)
def test_objects(tmp_path, target):
    unit = built(tmp_path / "a.c", SOURCE, target, "-gdwarf", "-fstack-protector-strong")
    found = verdicts(unit, CONTRACTS)
    if "v7em" in target:  # `movt` names many variables at once, so `keep` counts as a writer that is not understood
        assert found.pop("hooked(secret x)") != "proved"
    assert found.items() <= expected_on(target).items()


@pytest.mark.parametrize("target", TARGETS)
def test_linked_files(tmp_path, target):
    inputs = [built(tmp_path / "a.c", SOURCE, target, "-gdwarf")]
    if target in MICROSOFT:
        inputs.append(import_library(tmp_path / "c.lib", target, "ucrtbase.dll", "memcmp", "memcpy", "printf", "abort"))
        inputs.append(built(tmp_path / "helpers.c", HELPERS, target))
    path = linked(tmp_path / "out.dll", target, *inputs)
    if target in APPLE:
        llvm("dsymutil", path)
        llvm("llvm-strip", "-x", path)
    found = verdicts(path, CONTRACTS)
    # Without symbols, a function with no frame has no known start, and so what it stores is not known.
    assert found.pop("hooked(secret x)") != "proved"
    assert found.pop("unhooked(secret x)") in ("proved", "inconclusive" * (target in MICROSOFT))
    assert found.items() <= expected_on(target).items()


def test_packed_arguments_are_not_guessed(tmp_path):
    unit = built(tmp_path / "a.c", SOURCE, APPLE[1])
    with pytest.raises(InputError, match=r"packed by size.*Build it with -g"):
        verdicts(unit, ["packed(0, 0, 0, 0, 0, 0, 0, 0, public i, secret j)"])


def test_a_function_with_the_other_convention_is_not_proved(tmp_path):
    unit = built(
        tmp_path / "a.c", "volatile int t; __attribute__((sysv_abi)) void f(int x) { if (x) t++; }", MICROSOFT[0]
    )
    assert verdicts(unit, ["f(secret x)"]) == {"f(secret x)": "inconclusive"}


SPREAD = """
volatile int ticks;
static void loud(int x) { if (x) ticks++; }
static void quiet(int x) {}
#define IN(name) __attribute__((section(name), used))
IN(".rdata$a") void (*const first)(int) = quiet;
IN(".rdata$m") void (*const middle)(int) = loud;
IN(".rdata$z") void (*const last)(int) = quiet;
void run_all(int x) {
    void (*const *each)(int) = &first;
    __asm__("" : "+r"(each));
    for (; each < &last; each++) (*each)(x);
}
const int alone[4] = {1, 2};
int read_alone(int x, int i) { return x ^ alone[i & 3]; }
"""


@pytest.mark.parametrize("target", [*MICROSOFT, MINGW])
def test_a_table_that_the_linker_joins_from_sections_of_a_standard_family(tmp_path, target):
    unit = built(tmp_path / "a.c", SPREAD, target, "-fdata-sections")
    expected = {"run_all(secret x)": "inconclusive", "read_alone(secret x, public i)": "proved"}
    assert verdicts(unit, expected) == expected
    assert verdicts(linked(tmp_path / "out.dll", target, unit), ["run_all(secret x)"]) == {"run_all(secret x)": "leak"}


def test_a_size_that_is_only_a_bound_cannot_be_pinned(tmp_path):
    path = linked(tmp_path / "out", APPLE[1], built(tmp_path / "a.c", SOURCE, APPLE[1]))
    with pytest.raises(InputError, match="does not record its size"):
        verdicts(path, ["second(secret a, 0)"], pins=("ticks=1",))


# As Microsoft's compiler writes it: arrays and jump tables are reached from the image's base.
FROM_IMAGE_BASE = """
.intel_syntax noprefix
.macro function name
    .globl \\name; .def \\name; .scl 2; .type 32; .endef; .seh_proc \\name
    \\name: .seh_endprologue
.endm
.text
function look_up
    lea r8, [rip + __ImageBase]; and ecx, 3; movzx eax, byte ptr [r8 + rcx + table@IMGREL]; ret
.seh_endproc
function switch
    lea r8, [rip + __ImageBase]; and ecx, 1; mov eax, [r8 + 4 * rcx + cases@IMGREL]; add rax, r8; jmp rax
    1: ret
    2: test edx, edx; je 1b; ret
    cases: .long 1b@IMGREL, 2b@IMGREL
.seh_endproc
function loud
    test ecx, ecx; je 1f; nop
    1: ret
.seh_endproc
function install
    lea r8, [rip + __ImageBase]; lea rax, [rip + loud]; mov [r8 + 8 * rcx + hooks@IMGREL], rax; ret
.seh_endproc
function hooked
    jmp [rip + hooks + 8]
.seh_endproc
function quiet
    ret; .fill 70000, 1, 0xcc
.seh_endproc
.section .rdata, "dr"
table: .byte 1, 2, 3, 4
.data
.fill 8192
hooks: .quad quiet, quiet
"""


def test_offsets_from_the_image_base(tmp_path):
    unit = built(tmp_path / "a.s", FROM_IMAGE_BASE, MICROSOFT[0])
    expected = {"look_up(secret i)": "leak", "look_up(public i, secret x)": "proved"}
    expected |= {
        "switch(public i, secret x)": "leak",
        "switch(0, secret x)": "inconclusive",
        "switch(public i, public x, secret y)": "proved",
    }
    for path in (unit, linked(tmp_path / "out.dll", MICROSOFT[0], unit)):
        assert verdicts(path, expected) == expected
        assert verdicts(path, ["hooked(secret x)"]) != {"hooked(secret x)": "proved"}


def test_a_section_that_is_walked_between_markers(tmp_path):
    source = """
    volatile int ticks;
    static void quiet(int x) {} static void loud(int x) { if (x) ticks++; }
    #define IN(name) __attribute__((used, section(".list$" name)))
    IN("a") void (*const first)(int) = quiet; IN("m") void (*const one)(int) = loud;
    void each(int i, int x) { void (*const *volatile at)(int) = &first; at[i](x); }
    """
    contract = "each(public i, secret x)"
    assert verdicts(built(tmp_path / "a.c", source, MICROSOFT[0]), [contract]) == {contract: "inconclusive"}


@pytest.mark.parametrize(
    ("target", "flags"),
    [*itertools.product(APPLE, ("", "-fomit-frame-pointer -femit-dwarf-unwind=always -mstackrealign")), (MINGW, "")],
)
def test_landing_pads(tmp_path, target, flags):
    source = """
    volatile int ticks; char *volatile kept;
    struct Guard { int x; bool is_armed = true; ~Guard() { if (is_armed && x) ticks++; } };
    extern "C" void clean_up(int x) { Guard guard{x}; kept = new char; guard.is_armed = false; }
    extern "C" void plain(int x) { kept = new char; *kept = x; }
    __attribute__((noinline)) static void fail() { kept = new char; }
    extern "C" void outer(int x) { Guard guard{x}; fail(); guard.is_armed = false; }
    """
    unit = built(tmp_path / "a.cc", source, target, *flags.split())
    paths = [unit, linked(tmp_path / "out", target, unit)] if target in APPLE else [unit]
    for path in paths:
        targets = [Target((path,), parse(f"{name}(secret x)")) for name in ("clean_up", "outer", "plain")]
        found = [each.verdict for each in verify_all(targets, witnesses=False, jobs=1)]
        assert found == (["leak", "leak", "proved"] if target in APPLE else ["inconclusive"] * 3)


def test_a_draft_follows_the_convention(tmp_path):
    source = "struct two { long long a, b; }; struct two f(double d, char *p) { return (struct two){d, *p}; }"
    texts = [draft(built(tmp_path / "a.c", source, target, "-gdwarf")).text for target in (APPLE[0], MICROSOFT[0])]
    assert '"f(? d: f64, ? p[?])"' in texts[0]
    assert '"f(? d: f64, ? p[?]) -> out returned[16]"' in texts[1]


def test_commands(tmp_path, ctcheck):
    source = "volatile int t; void f(int x, int y) { if (x) t++; }\nint add(int x, int y) { return x + y; }"
    llvm(
        "llvm-lipo",
        "-create",
        *(built(tmp_path / f"{n}.c", source, APPLE[n]) for n in (0, 1)),
        "-output",
        fat := tmp_path / "fat",
    )
    done = ctcheck("verify", fat, "f(secret x, 0)", "--format", "json", "--jobs", "1")
    assert [(each["label"], each["verdict"]) for each in json.loads(done.stdout)["results"]] == [
        ("x86_64", "leak"),
        ("arm64", "leak"),
    ]
    assert "cbz" in ctcheck("disasm", f"{fat}@arm64", "f(secret x, 0)").stdout
    assert '"f(?)"' in ctcheck("init", fat, "-o", "-").stdout

    unit = built(tmp_path / "w.c", source, MICROSOFT[0])
    assert (
        ctcheck("prove", unit, "add(secret x <= 99, secret y <= 99)", "--ensures", "result % 2**32 == x + y").returncode
        == 0
    )
    for command, path in (("dudect", fat), ("speed", unit), ("memcheck", unit)):
        done = ctcheck(command, path, "f(secret x, 0)")
        assert (done.returncode, "only Linux code" in done.stderr) == (2, True)

    targets = ("--target=aarch64-macos", "--target=x86_64-windows", "--compiler=clang", "--flags=-O2", "--jobs=1")
    done = ctcheck("matrix", tmp_path / "w.c", "add(secret x, secret y)", *targets)
    assert (done.returncode, "x86_64-windows" in done.stdout) == (0, True)


def test_verify_needs_nothing_that_only_unix_has(tmp_path):
    """Nor does it import another format's reader."""
    unit = built(tmp_path / "a.c", "volatile int t; void f(int x) { if (x) t++; }", MICROSOFT[0])
    script = """if True:
        import os, sys
        sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "termios", "macholib", "pefile"]))
        del os.fork, os.uname, os.sched_getaffinity, os.getuid
        from ctcheck.cli.main import main
        main()
    """
    words = ["verify", unit, "f(secret x)", "f(secret y)", "--format", "json", "--output", tmp_path / "out.json"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, env=os.environ | {"PATH": ""})
    assert (done.returncode, done.stderr) == (1, b"")
    assert (
        json.loads((tmp_path / "out.json").read_text())["results"][0]["findings"][0]["witness"]["runner"] == "unicorn"
    )
