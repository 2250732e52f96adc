"""A waiver accepts its own finding, and hides nothing else."""

import pytest

from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.project.waivers import Waiver
from ctcheck.taint.listing import disassemble
from ctcheck.target import Settings, Target

SOURCE = """
#include <stddef.h>
volatile int sink;
volatile unsigned char key;
const unsigned char table[256] = {1};

void after_loop(const char *k, const volatile unsigned char *a, size_t i) {
    size_t round = 0;
    do {
        sink = round;
        __asm__ volatile("" : "+r"(round));
    } while (++round < 1000);
    sink = table[a[round - 1000]];
    if (i < 16) sink = table[a[i]];
}

void free(void *);
__attribute__((zero_call_used_regs("all"))) int frees_unseen(unsigned char *k, size_t m) {
    volatile size_t masked = (size_t)k ^ m;
    free((void *)(masked ^ m));
    return table[key];
}
"""


@pytest.fixture
def binary(built, tmp_path):
    (source := tmp_path / "a.c").write_text(SOURCE)
    return built(source, "x86_64-linux-gnu-gcc -O2")


@pytest.fixture
def verdict(binary):
    def check(text, settings, *waived):
        target = Target((binary,), parse(text), settings=settings)
        name = target.contract.function
        waivers = [Waiver(name, name, kind, "accepted", source=line, count=9) for kind, line in waived]
        return verify_all([target], waivers, witnesses=False, jobs=1)[0].verdict

    return check


def test_wrong_paths_that_start_after_a_waived_one_are_followed(verdict):
    contract, settings = "after_loop(secret k[1], public a[16], public i)", Settings(speculation=True)
    assert verdict(contract, settings, ("speculative", "round - 1000")) == "leak"
    assert verdict(contract, settings, ("speculative", "round - 1000"), ("speculative", "i < 16")) == "waived"


FREES_UNSEEN = "frees_unseen(secret k[1], public m)", Settings(wiped=True, secret_globals=("key",))


def test_a_waived_leak_leaves_the_doubts_about_wiping(verdict):
    assert verdict(*FREES_UNSEEN, ("address", "table[key]")) == "inconclusive"


def test_a_listing_keeps_those_doubts_too(binary):
    text, settings = FREES_UNSEEN
    [doubt] = disassemble(Target((binary,), parse(text), settings=settings)).result.doubts
    assert "which block this frees" in doubt.reason
