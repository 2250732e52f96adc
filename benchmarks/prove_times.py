"""Times `ctcheck prove`, start-up included, on s2n-bignum, on compiled C and on the bundled kernels.

python -m benchmarks.prove_times [s2n] [others] [whole] [unaided] [kernels]

`unaided` proves the X25519 of each bundled variant as a user would, without the claims of its callees.
"""

import json
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.prove_subjects import ARCHITECTURES, command_words, compiled, compiled_whole, s2n_25519, s2n_p256
from ctcheck.kernels.library import built
from ctcheck.kernels.whole_claims import whole_targets
from ctcheck.reports.plain import table


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(name: str, words: list[str]) -> list[str]:
    command = [Path(sys.executable).with_name("ctcheck"), "prove", *words, "--format=json"]
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    seconds = time.perf_counter() - start, _cpu_seconds() - cpu_start
    verdicts = Counter(result["verdict"] for result in json.loads(output)["results"])
    return [name, ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()), *(f"{s:.1f}" for s in seconds)]


def main(parts: list[str]) -> int:
    targets = []
    for arch in ARCHITECTURES:
        if "s2n" in parts:
            targets += s2n_25519(arch)
        if "others" in parts:
            targets += [*s2n_p256(arch), *compiled(arch, "gcc", "-O2"), *compiled(arch, "clang", "-O2")]
        if "whole" in parts:
            targets += [*compiled_whole(arch, "gcc", "-O2"), *compiled_whole(arch, "clang", "-O2")]
    if "unaided" in parts:
        targets += [target for target in whole_targets() if target.claim.ensures[0].startswith("shared == x25519")]
    rows = [timed(f"{target.contract.function} [{target.label}]", command_words(target)) for target in targets]
    if "kernels" in parts:
        for arch in ARCHITECTURES:
            built(arch)
        rows.append(timed("--kernels, already built", ["--kernels"]))
    print(table([["Function", "Verdicts", "Seconds", "CPU seconds"], *rows], text_columns=2), end="")
    return any("refuted" in row[1] or "inconclusive" in row[1] for row in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["s2n", "others", "whole", "unaided", "kernels"]))
