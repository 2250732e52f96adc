"""Linked firmware for Cortex-M and 32-bit RISC-V, in each kind of memory map. The answers are model-labelled."""

import itertools

import pytest

from benchmarks import firmware
from ctcheck import toolchain
from ctcheck.binary.image import Image
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.project.run import verify_all
from ctcheck.target import Settings, Target
from tests.binary.building import llvm, returned
from tests.binary.exercise import exercise
from tests.binary.systems import built
from tests.binary.test_formats import ANSWER, objects

M0, M3, M4, RV32 = TARGETS = ("thumbv6m-none-eabi", "thumbv7m-none-eabi", "thumbv7em-none-eabi", "riscv32-unknown-elf")
EACH = [(target, layout) for target, layout in itertools.product((M0, M4, RV32), firmware.LAYOUTS)]


def link(folder, target, layout, *inputs):
    compiler = (toolchain.llvm_tool("clang"), f"--target={target}", "-c")
    return firmware.link(inputs, compiler, layout, folder / "firmware.elf")


def results(path, contracts, **settings):
    return verify_all([Target((path,), parse(each), settings=Settings(**settings)) for each in contracts], jobs=1)


def verdicts(path, contracts, **settings):
    return {result.contract: result.verdict for result in results(path, contracts, **settings)}


SOURCE = """
typedef unsigned char byte;
volatile int ticks;
void loud(int x) { if (x) ticks++; }
void quiet(int x) {}
void (*const handlers[])(int) = {loud, quiet};
void handle(int x, int i) { handlers[i & 1](x); }

const byte box[256] = {1, 2, 3};
byte scratch[64];
int mode, initialised = 1;
unsigned position;
int look_up(int i) { return box[i & 255]; }
int look_far(int i, int x) { return box[i] ^ x; }
void through_ram(int x, int i, int j) { scratch[i & 63] = x; loud(((volatile byte *)scratch)[j & 63]); }
void beside_in_ram(int x, int i) { scratch[i & 63] = x; loud(*(volatile int *)&mode); }
void past_any_index(int x, int i) { scratch[i] = x; loud(((volatile byte *)scratch)[3]); }
void by_variable_index(int x) { loud(x & ((volatile byte *)scratch)[*(volatile unsigned *)&position]); }
void by_flag(int x) { if (*(volatile int *)&initialised != 1) loud(x); }
void to_device(int x) { *(volatile int *)0x40001000 = x; }
void through_unknown(int **context, int x) { context[0][16] = x; }
extern char stack_top[];
void from_the_stack(int x) { volatile int copy = x; loud(((volatile int *)stack_top)[-2]); }
void cases(int x, int i) {
    switch (i) { case 0: ticks = 3; break; case 1: mode++; break; case 2: ticks *= 7; break; case 3: loud(x); break;
        case 4: mode = x; break; case 5: ticks--; }
}
void large_frame(byte *to, const byte *from, unsigned n) {
    byte copy[5000];
    __builtin_memcpy(copy, from, n);
    for (unsigned i = 0; i < n; i++) to[i] = copy[i] ^ box[i & 255];
}
"""


@pytest.mark.parametrize(("target", "layout"), EACH)
def test_verdicts(tmp_path, target, layout):
    path = link(
        tmp_path, target, layout, built(tmp_path / "a.c", SOURCE, target, "-g", "-fno-inline", "-ffunction-sections")
    )
    flash, ram = firmware.LAYOUTS[layout]
    expected = {
        "loud(secret x)": "leak",
        "handle(secret x, public i)": "leak",
        "handle(secret x, 1)": "proved",
        "look_up(secret i)": "leak",
        "look_far(public i <= 255, secret x)": "proved",
        "look_far(public i, secret x)": "proved" if flash else "inconclusive",
        "through_ram(secret x, public i, public j)": "leak",
        "beside_in_ram(secret x, public i)": "proved",
        "past_any_index(secret x, public i)": "leak" if flash or ram else "inconclusive",
        "by_flag(secret x)": "leak",
        "to_device(secret x)": "inconclusive",
        "through_unknown(public context[4], secret x)": "inconclusive",
        "from_the_stack(secret x)": "inconclusive",
        "cases(secret x, public i)": "leak",
        "cases(secret x, public i <= 2)": "proved",
        "large_frame(out to[n], secret from[n], public n <= 5000)": "proved",
    }
    found = results(path, expected)
    assert {each.contract: each.verdict for each in found} == expected
    assert all(result.findings[0].witness.runner == "unicorn" for result in (found[0], found[1], found[3]))
    assert found[3].findings[0].location.line == 13
    assert set(verdicts(path, ["by_variable_index(secret x)"], trust_pointers=True).values()) == {"leak"}


@pytest.mark.parametrize(("target", "layout"), EACH[::2])
def test_it_runs_as_its_objects_do_even_stripped(tmp_path, target, layout):
    path = link(tmp_path, target, layout, *objects(tmp_path, target, "-DFACTOR=2"))
    image = Image((path,))
    assert returned(image, "entry(1)") == ANSWER
    llvm("llvm-strip", "-K", "__global_pointer$", path, "-o", tmp_path / "stripped")
    assert returned(Image((tmp_path / "stripped",)), f"{image.lookup('entry').address:#x}(1)") == ANSWER


HOOKS = """
volatile int ticks;
static void quiet(int x) {}
static void loud(int x) { if (x) ticks++; }
int first[4] = {1};
static void (*volatile hook)(int) = quiet, (*volatile unchanged)(int) = quiet, (*volatile listed)(int) = quiet;
void choose(void) { hook = loud; }
void (*volatile *const places[])(int) = {&listed};
void choose_by_table(void) { **(void (*volatile *const volatile *)(int))places = loud; }
void hooked(int x) { hook(x); }
void unhooked(int x) { unchanged(x); }
void by_table(int x) { listed(x); }
"""


@pytest.mark.parametrize("layout", firmware.LAYOUTS)
@pytest.mark.parametrize(("target", "flag"), [(M0, "-g"), (M0, "-mexecute-only"), (M4, "-g"), (RV32, "-g")])
def test_a_writable_pointer_needs_the_users_word(tmp_path, target, flag, layout):
    path = link(tmp_path, target, layout, built(tmp_path / "a.c", HOOKS, target, flag, "-mno-global-merge", "-w"))
    contracts = [f"{name}(secret x)" for name in ("hooked", "by_table", "unhooked")]
    assert "proved" not in verdicts(path, contracts).values()
    *changed, unchanged = verdicts(path, contracts, trust_pointers=True).values()
    assert "proved" not in changed
    assert layout != "stm32" or (changed, unchanged) == (["leak", "leak"], "proved")


def test_code_for_cortex_m3_behind_the_attributes_of_another_object(tmp_path):
    product = built(tmp_path / "b.c", "long long product(unsigned x) { return 1ULL * x * x; }", M3)
    path = link(tmp_path, M0, "stm32", built(tmp_path / "a.c", "int first;", M0), product)
    assert results(path, ["product(secret x)"])[0].findings[0].kind == "latency"


def test_a_call_beyond_the_reach_of_a_branch_and_compressed_lines(tmp_path):
    source = """volatile int t; __attribute__((section(".fast"), noinline)) void far(int x) { if (x) t++; }
    void near(int x) { far(x); t++; }"""
    unit, path = built(tmp_path / "a.c", source, M4, "-g"), tmp_path / "firmware"
    places = ("-Ttext=0x8000000", "--section-start=.fast=0x20000000", "--image-base=0")
    llvm("ld.lld", unit, "-e", "near", *places, "--compress-debug-sections=zlib", "-o", path)
    [finding] = results(path, ["near(secret x)"])[0].findings
    assert (finding.location.function, finding.location.line) == ("far", 1) and finding.witness


def test_what_is_refused(tmp_path):
    unit = built(tmp_path / "a.c", "int f(int x) { return x; }", RV32, "-fPIC")
    for words, message in (
        (["-shared"], "only with fixed addresses"),
        (["-Ttext=0xf0000000"], "keeps the addresses"),
    ):
        llvm("ld.lld", unit, "-e", "f", *words, "-o", tmp_path / words[0])
        with pytest.raises(InputError, match=message):
            Image((tmp_path / words[0],))
    with pytest.raises(InputError, match="Check it by itself"):
        Image((link(tmp_path, RV32, "stm32", unit), unit))


@pytest.mark.parametrize("target", [M4, RV32])
def test_damaged_headers_give_no_other_error(tmp_path, target):
    path = link(tmp_path, target, "stm32", *objects(tmp_path, target, "-DFACTOR=2"))
    content = path.read_bytes()
    table = int.from_bytes(content[32:36], "little")
    for at in (*range(16, 150, 3), *range(table, len(content), 3)):
        (damaged := tmp_path / f"damaged-{at}").write_bytes(content[:at] + b"\xff" + content[at + 1 :])
        exercise(damaged)
