"""How far a calibrated model of this host is from the cycles of functions that had no part in making it.

    ctcheck uarch calibrate
    python -m benchmarks.uarch_calibrated [MODEL.toml]

The target is a mean error of at most 5%, and the right order for every pair that measures 5% apart.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from benchmarks import peers
from ctcheck import toolchain
from ctcheck.project.tables import quoted
from ctcheck.reports.plain import table
from ctcheck.uarch_models import host, model

MOST_ERROR, APART = 0.05, 1.05


def project(libraries: list[dict[str, Any]]) -> str:
    arch = toolchain.host_arch()
    root = peers.debian(arch, *(library["package"] for library in libraries))
    return "".join(
        f"[[check]]\nlabel = {quoted(library['package'])}\n"
        f"binary = {quoted(str(root / f'usr/lib/{arch}-linux-gnu' / library['file']))}\n"
        f"functions = [{', '.join(map(quoted, library['functions']))}]\n"
        for library in libraries
    )


def results(config: Path, *words: str) -> list[dict[str, Any]]:
    command = [Path(sys.executable).with_name("ctcheck"), *words, "--config", config, "--format=json"]
    found: list[dict[str, Any]] = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["results"]
    for result in found:
        assert result["cycles"], (result["function"], result["reason"])
    return found


def misordered(names: list[str], measured: list[float], predicted: list[float]) -> tuple[list[str], int]:
    """The pairs in the wrong order, and how many are far enough apart to count."""
    pairs = [(a, b) for a, b in itertools.permutations(range(len(names)), 2) if measured[b] >= APART * measured[a]]
    return [f"{names[a]} < {names[b]}" for a, b in pairs if predicted[a] >= predicted[b]], len(pairs)


def main(cpu: str = "native") -> None:
    bundled = model.recognising(host.host_processor())
    if not model.load(cpu).core:
        sys.exit("Run `ctcheck uarch calibrate` first.")
    cpus = [cpu, *([bundled.name] if bundled else [])]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "ctcheck.toml")
        config.write_text(project(tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["library"]))
        timed = results(config, "speed")
        estimates = results(config, "uarch", "estimate", "--jobs=1", *(f"--cpu={each}" for each in cpus))
    names = [f"{number}. {result['function']}" for number, result in enumerate(timed, 1)]
    measured = [result["cycles"] for result in timed]
    predictions = [[result["cycles"] for result in estimates[n :: len(cpus)]] for n in range(len(cpus))]
    errors = [[each / real - 1 for each, real in zip(column, measured, strict=True)] for column in predictions]
    means = [statistics.mean(map(abs, column)) for column in errors]
    rows = [["function", "measured", "calibrated", *cpus[1:]]]
    for name, real, *own in zip(names, measured, *errors, strict=True):
        rows.append([name, f"{real:,.0f}", *(f"{error:+.1%}" for error in own)])
    rows.append(["mean", "", *(f"{mean:.1%}" for mean in means)])
    print(table([*rows, ["median", "", *(f"{statistics.median(map(abs, column)):.1%}" for column in errors)]]))
    wrong = [misordered(names, measured, column) for column in predictions]
    for name, (pairs, count) in zip(rows[0][2:], wrong, strict=True):
        print(f"{name}: {count - len(pairs)} of {count} pairs in the right order", *pairs, sep="\n  ")
    is_met = means[0] <= MOST_ERROR and not wrong[0][0]
    print("target met" if is_met else "target missed")
    sys.exit(not is_met)


if __name__ == "__main__":
    main(*sys.argv[1:])
