"""What a reader of `verify` is told about findings, doubts and the budget."""

import json

import pytest

from ctcheck.contract import parse
from ctcheck.project.run import verify_all
from ctcheck.taint import tuning
from ctcheck.target import Target

SOURCE = """
volatile char table[256];
volatile int ticks, flag;
#define EIGHT(x, i) x(i) x(i + 1) x(i + 2) x(i + 3) x(i + 4) x(i + 5) x(i + 6) x(i + 7)
#define LOOK(i) ticks = table[k[i]];
static inline long hide(long x) { __asm__("" : "+r"(x)); return x; }
void lookups(const unsigned char *k) { EIGHT(LOOK, 0) }
void blurred(const unsigned char *k, unsigned long i) {
    volatile struct { unsigned char block[8], used; } c = {{0}, 0};
    c.block[(hide(i * i) & 2) * 4] = k[0];  // no square has that bit
    if (c.used) ticks = 1;
    ticks = table[c.used];
}
void early_leak(const unsigned char *k) {
    LOOK(0)
    for (int i = 0; i < 40; i++) if (flag) flag++;
}
int through_field(int **context, int s) { return **context + s; }
int through_number(int *p, int s) { return *p + s; }
"""
LOOKUPS, BLURRED, LONG = "lookups(secret k[8])", "blurred(secret k[1], public i)", "early_leak(secret k[1])"


@pytest.fixture(scope="module")
def binary(compile_source):
    return compile_source(SOURCE)


def test_places_with_one_cause_are_one_finding(ctcheck, binary):
    short, whole = (ctcheck("verify", binary, LOOKUPS, *words).stdout for words in ([], ["--all"]))
    assert [text.count("leak: secret address") for text in (short, whole)] == [1, 1]
    assert [text.count("also at") for text in (short, whole)] == [4, 7]
    assert "and 3 more places: --all lists them" in short
    [result] = json.loads(ctcheck("verify", binary, LOOKUPS, "--format", "json").stdout)["results"]
    assert [finding["cause"] for finding in result["findings"]] == [1] * 8


def test_a_finding_without_a_witness_is_possible_and_still_fails(ctcheck, binary):
    done = ctcheck("verify", binary, BLURRED)
    assert (done.returncode, done.stdout.count("possible leak: ")) == (1, 1)
    assert "unit.c:10" in next(line for line in done.stdout.splitlines() if "Precision may be lost" in line)
    alerts = json.loads(ctcheck("verify", binary, BLURRED, LOOKUPS, "--format", "sarif").stdout)["runs"][0]["results"]
    assert [(alert["level"], len(alert["relatedLocations"])) for alert in alerts] == [("warning", 2), ("error", 7)]


def test_a_spent_budget_reports_what_was_found(ctcheck, binary):
    done = ctcheck("verify", binary, LONG, "--budget", "0.00001", "--format", "json")
    [result] = json.loads(done.stdout)["results"]
    assert (done.returncode, [finding["kind"] for finding in result["findings"]]) == (1, ["address"])
    assert "Give a larger --budget" in result["doubts"][0]["reason"]


@pytest.mark.parametrize("factor", ["0", "-1", "nan", "inf", "lots"])
def test_a_budget_must_be_a_positive_number(ctcheck, binary, factor):
    done = ctcheck("verify", binary, LONG, "--budget", factor)
    assert (done.returncode, "--budget" in done.stderr) == (2, True)


def test_a_long_check_shows_progress(binary, monkeypatch):
    monkeypatch.setattr(tuning, "WORK_PER_REPORT", 300)
    heard = []
    verify_all([Target((binary,), parse(LONG))], witnesses=False, on_progress=lambda *told: heard.append(told[1:]))
    assert {function for _, function in heard} == {"early_leak"}
    assert 0 < heard[0][0] < heard[1][0] < 1


@pytest.mark.parametrize(
    ("contract", "cure", "no_cure"),
    [
        ("through_field(public context[8], secret s)", "sets that up", "as a buffer"),
        ("through_number(public p, secret s)", "as a buffer", "sets that up"),
    ],
)
def test_a_doubt_gives_only_a_cure_that_can_apply(ctcheck, binary, contract, cure, no_cure):
    text = ctcheck("verify", binary, contract).stdout
    assert (cure in text, no_cure in text) == (True, False)
