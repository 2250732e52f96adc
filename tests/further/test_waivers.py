"""A waiver accepts its own finding, and hides nothing else."""

import pytest

from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.project.waivers import Waiver
from ctcheck.target import Settings, Target

SOURCE = """
#include <stddef.h>
volatile int sink;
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
"""


@pytest.fixture
def verdict(built, tmp_path):
    (source := tmp_path / "a.c").write_text(SOURCE)

    def check(text, settings, *waived):
        target = Target((built(source, "x86_64-linux-gnu-gcc -O2"),), parse(text), settings=settings)
        name = target.contract.function
        waivers = [Waiver(name, name, kind, "accepted", source=line, count=9) for kind, line in waived]
        return verify_all([target], waivers, witnesses=False, jobs=1)[0].verdict

    return check


def test_wrong_paths_that_start_after_a_waived_one_are_followed(verdict):
    contract, settings = "after_loop(secret k[1], public a[16], public i)", Settings(speculation=True)
    assert verdict(contract, settings, ("speculative", "round - 1000")) == "leak"
    assert verdict(contract, settings, ("speculative", "round - 1000"), ("speculative", "i < 16")) == "waived"
