import json

import pytest

from tests.binary.building import compiled

SOURCE = """void other(void) __attribute__((noreturn));
static __attribute__((noinline)) int look(const char *table, unsigned char i) {
    return table[i];
    //more
}
int f(const char *table, const unsigned char *k) { return look(table, k[0]) + k[1]; }
int g(const char *table, const unsigned char *k) { return look(table, k[0]) + k[2]; }
"""
CHECK = '[[check]]\nbinary = "{}"\nfunctions = ["f(public t[256], secret k[4])", "g(public t[256], secret k[4])"]\n'
WAIVER = '[[waiver]]\nfunction = "f"\ninside = "look"\nkind = "address"\nreason = "Accepted."\n'
REPAIRED = SOURCE.replace("table[i]", "table[0] + i")


@pytest.fixture
def verify(tmp_path, ctcheck):
    def run(source, waivers, *words, binary="a.o"):
        compiled(tmp_path / "a.c", source, "-g")
        (tmp_path / "ctcheck.toml").write_text(CHECK.format(binary) + waivers)
        done = ctcheck("verify", "--format", "json", "--no-witnesses", "-j1", *words, cwd=tmp_path)
        return done.returncode, json.loads(done.stdout)["results"]

    return run


def verdicts(results):
    return [result["verdict"] for result in results]


def test_covers_only_the_contract_that_it_names(verify):
    status, results = verify(SOURCE, WAIVER)
    assert (status, verdicts(results)) == (1, ["waived", "leak"])
    assert [result["findings"][0]["waiver"] for result in results] == ["Accepted.", None]


@pytest.mark.parametrize("functions", ['["f", "g"]', '"*"', '["[f]", "g"]'])
def test_one_waiver_can_cover_several_contracts(verify, functions):
    status, results = verify(SOURCE, WAIVER.replace('"f"', functions))
    assert (status, verdicts(results)) == (0, ["waived", "waived"])
    _, results = verify(REPAIRED, WAIVER.replace('"f"', functions))
    assert [len(result["stale_waivers"]) for result in results] == [1, 0]


@pytest.mark.parametrize(
    "waiver",
    [
        WAIVER.replace("address", "branch"),
        WAIVER.replace('inside = "look"\n', ""),
        WAIVER + 'source = "table[j]"',
        WAIVER + 'instruction = "div"',
    ],
    ids=["kind", "inside", "source", "instruction"],
)
def test_covers_nothing_else_and_is_then_stale(verify, waiver):
    status, [result] = verify(SOURCE, waiver, "-k", "f")
    assert (status, len(result["stale_waivers"])) == (1, 1)


def test_drafted_waivers_need_a_reason_and_outlast_a_rebuild(verify, tmp_path, ctcheck):
    _, before = verify(SOURCE, "")
    drafted = ctcheck("verify", "--format", "waivers", "--no-witnesses", cwd=tmp_path).stdout
    (tmp_path / "ctcheck.toml").write_text(CHECK.format("a.o") + drafted)
    assert "`reason` is empty" in ctcheck("verify", cwd=tmp_path).stderr
    moved = "\n\nint first(int x) { return x * x; }\n" + SOURCE.replace("    return table", "\treturn  table")
    status, after = verify(moved, drafted.replace('reason = ""', 'reason = "Accepted."'))
    assert (status, verdicts(after)) == (0, ["waived", "waived"])
    assert before[0]["findings"][0]["location"]["address"] != after[0]["findings"][0]["location"]["address"]


def test_a_second_leak_in_the_same_function_is_not_covered(verify):
    worse = SOURCE.replace("return table[i];", "return table[i] + table[i ^ 1];")
    status, [result] = verify(worse, WAIVER, "-k", "f")
    assert (status, "now fits 2 instructions" in result["stale_waivers"][0]) == (1, True)
    assert verify(worse, WAIVER + "count = 2", "-k", "f")[0] == 0


def test_stale_once_repaired(verify):
    status, results = verify(REPAIRED, WAIVER)
    assert (status, [result["stale_waivers"] for result in results]) == (
        0,
        [["the address waiver in look (Accepted.) is stale: it matches no finding"], []],
    )


def test_never_hides_that_the_proof_is_incomplete(verify):
    status, [result] = verify("int missing(void);" + SOURCE.replace("k[1]", "missing()"), WAIVER, "-k", "f")
    assert (status, result["verdict"]) == (3, "inconclusive")


@pytest.mark.parametrize("shard", ["1/1", "1/2"])
def test_not_stale_while_another_build_needs_it(verify, tmp_path, shard):
    compiled(tmp_path / "b.c", SOURCE, "-g")
    status, results = verify(REPAIRED, WAIVER, "-k", "f", "--shard", shard, binary="*.o")
    assert (status, [result["stale_waivers"] for result in results if result["stale_waivers"]]) == (0, [])
