"""Files of format version 1 open whole in every later release. Do not change those in this folder.

They come from commit 6b7cde2. `cpu.toml` is its model of Zen 3, and `speed.json` what its `speed --kernels` wrote, less
the cache's folder. `ctcheck.toml` is its `init`'s draft, filled in and extended, and its commands gave these verdicts.
"""

import json
import shutil
import tomllib
from pathlib import Path

from ctcheck import toolchain
from ctcheck.uarch_models.model import load

HERE = Path(__file__).parent


def test_ctcheck_toml(ctcheck, tmp_path):
    for source in (HERE / "ctcheck.toml", HERE / "mix.c", *(HERE.parents[1] / "examples/tag").glob("*.[ch]")):
        shutil.copy(source, tmp_path)
    toolchain.run(toolchain.llvm_tool("clang"), "-O2", "-g", "-c", "mix.c", "tag.c", "stream.c", cwd=tmp_path)
    toolchain.run(toolchain.llvm_tool("llvm-ar"), "rcs", "libtag.a", "tag.o", "stream.o", cwd=tmp_path)

    def results(command):
        done = ctcheck(command, "--format", "json", cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["results"]

    waived, stream, mix = results("verify")
    assert [each["verdict"] for each in (waived, stream, mix)] == ["waived", "proved", "proved"]
    assert {each["waiver"] for each in waived["findings"]} == {"The tag is compared only once."}
    assert mix["label"] == "every key" and "It is a part of the output." in mix["releases"][0]
    assert [(each["verdict"], each["requires"]) for each in results("prove")] == [("proved", ["x < 100"])]
    assert [each["label"] for each in results("matrix")] == ["x86_64 clang -O1", "aarch64 clang -O1"]


def test_a_cpu_model_and_results_of_speed(ctcheck):
    written, model = tomllib.loads((HERE / "cpu.toml").read_text()), load(str(HERE / "cpu.toml"))
    assert (model.title, model.llvm_cpu, model.dispatch_width) == ("Zen 3", "znver3", 6)
    assert written["ports"].items() <= model.ports.items()
    assert {each["source"] for each in written["corrections"]} <= {each.source for each in model.corrections}

    files = ("--cpu", HERE / "cpu.toml", "--measured", HERE / "speed.json")
    done = ctcheck("uarch", "report", *files, "-k", "field_mul", "--no-measure", "--format", "markdown")
    assert done.returncode == 0, done.stderr
    assert "41.4" in done.stdout and "33.0" in done.stdout
