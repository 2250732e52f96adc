import json

import pytest

from tests.browser import opened

SOURCE = "unsigned long f(unsigned long x) { for (int i = 0; i < 2000; i++) x = x * x + 1; return x; }"
HOSTILE = "<img src=x>|`*"


@pytest.fixture(scope="module")
def binary(compile_source):
    return compile_source(SOURCE, "aarch64", flags=("-O1", "-c"))


def results_file(path, check, *results):
    """As `speed` and `dudect` write it, for an Ice Lake."""
    processor = {"name": HOSTILE, "vendor": "GenuineIntel", "family": 6, "model": 106, "emulated": False}
    setups = ({"label": "x86_64 " + result["function"].split("_")[-1], "machine": "c6i.large"} for result in results)
    whole = [result | {"setup": setup, "processor": processor} for result, setup in zip(results, setups, strict=True)]
    path.write_text(json.dumps({"check": check, "results": whole}))
    return path


def test_estimate_gives_each_cpu_of_the_architecture(ctcheck, binary):
    done = ctcheck("uarch", "estimate", binary, "f(secret x)", "--format", "json")
    assert done.returncode == 0, done.stderr
    n1, v1, v2 = json.loads(done.stdout)["results"]
    assert (n1["caveats"], v2["caveats"]) == ([], ["not checked against hardware"])
    assert (n1["function"], n1["cpu"], v1["cpu"]) == ("f", "neoverse-n1", "neoverse-v1")
    assert n1["cycles"] > v1["cycles"] >= 2 * 2000
    assert v1["blocks"][0]["location"]["file"].endswith("unit.c")


@pytest.mark.parametrize(
    ("format_name", "expected"),
    [("text", "madd"), ("markdown", "| `f` | `neoverse-v1` | `not checked against hardware` |")],
)
def test_estimate_in_words(ctcheck, binary, format_name, expected):
    words = ("f(secret x)", "--cpu", "neoverse-v1", "--against", binary, "--listing", "--format", format_name)
    shown = ctcheck("uarch", "estimate", binary, *words).stdout
    for part in (expected, "dependency chains", "1.000 (tie)", "Predicted by llvm-mca"):
        assert part in shown


def test_estimate_as_a_page(ctcheck, binary, tmp_path):
    ctcheck("uarch", "estimate", binary, "f(secret x)", "--format", "html", "-o", tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        page.locator("summary").first.click()
        assert "madd" in page.locator("tr.chain").first.inner_text()


def test_a_call_that_cannot_be_traced_is_inconclusive(ctcheck, binary):
    done = ctcheck("uarch", "estimate", binary, "f(secret x) -> 0")
    assert done.returncode == 3
    assert "inconclusive: f on neoverse-n1: the call returns" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["estimate", "BINARY", "f(secret x)", "--cpu", "zen3"], "cannot run on zen3"),
        (["estimate", "BINARY", "f(secret x)", "--cpu", "neoverse"], "Did you mean neoverse-"),
        (["estimate", "BINARY", "g(secret x)"], " g"),
        (["estimate", "BINARY", "f(secret x)", "--llvm-mca", "/missing/llvm-mca"], "cannot run /missing/llvm-mca"),
        (["pick", "--cpu", "missing.toml"], "cannot read missing.toml"),
        (["pick", "BINARY", "f(secret x)", "--write"], "are for the bundled kernels"),
        (["pick", "BINARY", "f(secret x)", "f(secret y)"], "both called f."),
        (["pick", "BINARY", "f(secret x)", "--cpu", "zen3"], "cannot run on zen3"),
        (["pick", "--kernels", "--policy", "dit"], "their own lengths and settings"),
        (["calibrate", "-o", "model.txt"], "Call it model.txt.toml"),
        (["pick", "-k", "x448"], "no operation matches"),
        (["pick", "--write", "-k", "x25519"], "Leave out -k"),
        (["report", "--measured", "BINARY"], "ctcheck speed --kernels"),
        (["report", "--summary", "/missing/summary.md"], "does not exist"),
    ],
)
def test_bad_input(ctcheck, binary, words, message):
    done = ctcheck("uarch", *(binary if word == "BINARY" else word for word in words))
    assert done.returncode == 2
    assert message in done.stderr


def test_the_report_renders_offline_with_measurements_beside_predictions(ctcheck, tmp_path):
    timed = [
        {"function": f"ct25519_field_mul_{variant}", "verdict": "measured", "cycles": cycles}
        for variant, cycles in (("adx", 51.5), ("schoolbook", 41.5))
    ]
    tested = {"function": "ct25519_field_mul_adx", "verdict": "no-leak-found", "max_t": 2.25}
    speed, dudect = (
        results_file(tmp_path / "s.json", "speed", *timed),
        results_file(tmp_path / "d.json", "dudect", tested),
    )
    page_file, summary = tmp_path / "report.html", tmp_path / "summary.md"
    files = ("--measured", speed, "--measured", dudect, "-o", page_file, "--summary", summary)
    done = ctcheck("uarch", "report", "--cpu", "icelake", "-k", "field_*", *files)
    assert done.returncode == 0, done.stderr
    with opened(page_file) as page:
        assert page.locator("section").first.locator("td b").all_inner_texts() == ["schoolbook", "adx"]
        assert page.locator(".disagreement").all_inner_texts() == ["the model picks adx, which measures +24.1%"]
        assert "llvm-mca" in page.locator("header").inner_text()
        assert page.locator("#cycles svg").count() == 2
        assert "Limited by" in page.locator("#cpu-1").inner_text()
        assert page.locator("#constant-time .badge.good").count() == 3
        assert "no-leak-found" in page.locator("#constant-time").inner_text()
        host, given = page.locator("section.comparison").all_inner_texts()
        assert "This host" in host
        for part in (HOSTILE, "51.5", "The order differs for field_mul"):
            assert part in given
        assert page.locator("img").count() == 0
    assert summary.read_text().startswith("## Picks")
    assert f"`` c6i.large: {HOSTILE} ``" in summary.read_text()
