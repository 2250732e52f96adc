"""RISC-V. One program, linked by ctcheck and by lld in every way, must give the same answer."""

import pytest

from ctcheck.binary.image import Image
from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.taint.verify import verify
from ctcheck.target import Settings, Target
from tests.binary.building import archive, llvm, returned
from tests.binary.systems import built
from tests.binary.test_formats import ANSWER, objects
from tests.binary.test_systems import verdicts

RISCV64 = "riscv64-linux-gnu"


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        (RISCV64, "-fPIC -g"),
        (RISCV64, "-fno-pic -mcmodel=medlow -O0"),
        (RISCV64, "-fno-pic -mcmodel=medany -mno-relax -march=rv64im_zba_zbb_zicond -mabi=lp64 -ffunction-sections"),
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
