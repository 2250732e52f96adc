"""How soon `ctcheck dudect` finds a leak, how seldom it cries wolf, and how fast it measures.

python -m benchmarks.dudect detection|false-alarms|lengths|rate
"""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import peers
from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.measure.dudect import job_for, judge
from ctcheck.measure.features import CROPS
from ctcheck.measure.frames import Frame
from ctcheck.measure.harness import Harness
from ctcheck.measure.inputs import CONTROL, RANDOM, leakage_classes
from ctcheck.measure.machines import Local, Output
from ctcheck.measure.options import Options
from ctcheck.measure.planning import Case, harnesses_for
from ctcheck.measure.recording import Recording
from ctcheck.measure.statistics import Moments, welch_t
from ctcheck.reports.plain import table
from ctcheck.target import Target

HERE = Path(__file__).parent
ARCH = toolchain.host_arch()
TARGET_MEASUREMENTS, DETECTION_RUNS, UPSTREAM_LIMIT = 11_000, 20, 400_000
UPSTREAM_BATCH, UPSTREAM_FLOOR, UPSTREAM_THRESHOLD = 1000, 10_000, 10
COMPARE = "clean_compare(secret a[16], public b[16])"
X25519 = "curve25519_x25519(out r[32], secret k[32], public u[32])"
LEAKY = [
    *(f"{cause}_adds_{cycles}(secret k[32])" for cause in ("zero", "bit") for cycles in (5, 20, 100)),
    "early_exit_compare(secret a[16], public b[16])",
]
CLEAN = [
    COMPARE,
    X25519,
    "clean_chain(secret k[32])",
    "clean_select(secret to[40], secret from[40], secret flag <= 1)",
    "crypto_verify_32(secret a[32], public b[32])",
    "sodium_memcmp(secret a[n], secret b[n], public n)",
    "crypto_hash_sha512(out h[64], secret m[n], public n) -> 0",
    "crypto_onetimeauth_poly1305(out tag[16], secret m[n], public n, secret k[32]) -> 0",
    "crypto_stream_chacha20_xor(out c[n], secret m[n], public n, public nonce[8], secret k[32]) -> 0",
    "crypto_sign_ed25519_detached(out sig[64], 0, public m[n], public n, secret sk[64]) -> 0",
]
SEVERAL_LENGTHS = [
    "crypto_hash_sha256(out h[32], secret m[n], public n) -> 0",
    "crypto_hash_sha512(out h[64], secret m[n], public n) -> 0",
    "crypto_shorthash_siphash24(out h[8], secret m[n], public n, secret k[16]) -> 0",
    "crypto_onetimeauth_poly1305(out tag[16], secret m[n], public n, secret k[32]) -> 0",
]


def upstream_needs(times: NDArray[np.float64], is_random: NDArray[np.bool_]) -> int | None:
    """After how many of these samples upstream's rule reports a leak.

    It drops the first batch, and looks after each later one. Of the tests with over 10,000 samples of the fixed class
    it takes the largest |t|, and until there is one, that of the raw times once it has 10,000 samples in all.
    """
    limits = np.append(np.sort(times[:UPSTREAM_BATCH])[(CROPS * UPSTREAM_BATCH).astype(int)], np.inf)
    sums = np.zeros((2, 3, limits.size + 1))
    for end in range(2 * UPSTREAM_BATCH, times.size + 1, UPSTREAM_BATCH):
        batch = slice(end - UPSTREAM_BATCH + 10, end - 1)
        for side in 0, 1:
            own = times[batch][is_random[batch] == side]
            sums[side, :, :-1] += np.array([own**0, own, own**2]) @ (own[:, None] < limits)
            if sums[0, 0, -2] > UPSTREAM_FLOOR:
                squares = (own - sums[side, 1, -2] / sums[side, 0, -2]) ** 2
                sums[side, :, -1] += own.size, squares.sum(), (squares**2).sum()
        t, ready = np.abs(welch_t(Moments(*sums[0]), Moments(*sums[1]))), sums[0, 0] > UPSTREAM_FLOOR
        if not ready.any():
            ready[-2] = sums[:, 0, -2].sum() >= UPSTREAM_FLOOR
        if (t[ready] > UPSTREAM_THRESHOLD).any():
            return end
    return None


@contextlib.contextmanager
def running(harness: Harness, options: Options) -> Iterator[Output]:
    with contextlib.closing(Local().run([job_for(harness, options)], print)) as outputs:
        yield next(outputs)


def both_rules(harness: Harness, frames: list[Frame]) -> tuple[int | None, int | None]:
    """Upstream's is given the all-zero and the random samples, and is not charged for those of the other classes."""
    result = judge(harness, iter(frames), "local")
    times, labels = (np.concatenate(column) for column in zip(*Recording(harness).samples(frames), strict=True))
    names = np.array([each.name for each in harness.classes])[labels]
    kept = np.isin(names, ["zeros", RANDOM, CONTROL])
    upstream = upstream_needs(times[kept].astype(float), names[kept] != "zeros")
    return result.measurements if result.verdict == "leak" else None, upstream


def detection(subjects: Path) -> bool:
    targets = [Target((subjects,), parse(text)) for text in LEAKY]
    rows = [["function", f"within {TARGET_MEASUREMENTS:,}", "median", "worst", "upstream found", "its median"]]
    met = True
    with harnesses_for(list(map(Case, targets)), Options(), leakage_classes) as harnesses:
        for (target, _), harness in harnesses.items():
            counts = []
            for seed in range(DETECTION_RUNS):
                with running(harness, Options(measurements=UPSTREAM_LIMIT, seed=seed)) as output:
                    counts.append(both_rules(harness, list(output)))
            ours, theirs = ([count or np.inf for count in column] for column in zip(*counts, strict=True))
            met &= max(ours) <= TARGET_MEASUREMENTS
            rows.append(
                [
                    target.contract.function,
                    f"{sum(count <= TARGET_MEASUREMENTS for count in ours)}/{DETECTION_RUNS}",
                    f"{statistics.median(ours):,.0f}",
                    f"{max(ours):,}",
                    f"{np.isfinite(theirs).sum()}/{DETECTION_RUNS}",
                    f"{statistics.median(theirs):,.0f}".replace("inf", "never"),
                ]
            )
    print(table(rows))
    return met


@contextlib.contextmanager
def busy(cpu: int) -> Iterator[None]:
    """Sweeps more memory than the caches hold."""
    program = f"import os; os.sched_setaffinity(0, [{cpu}]); data = bytes(range(256)) * 250_000\nwhile True: data[1:]"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            yield
        finally:
            process.kill()


def false_alarms(subjects: Path) -> bool:
    binaries = [subjects, peers.s2n_bignum(ARCH), Path(f"/usr/lib/{ARCH}-linux-gnu/libsodium.so")]
    own, *_, other = sorted(os.sched_getaffinity(0))
    command = [Path(sys.executable).with_name("ctcheck"), "dudect", *binaries, *CLEAN, "--format=json", f"--cpu={own}"]
    results = []
    for seed in range(20):
        with busy(other) if seed % 2 else contextlib.nullcontext():
            budget = ["--measurements=200000", "--seconds=0.5", f"--seed={seed}"]
            results += json.loads(subprocess.run([*command, *budget], stdout=subprocess.PIPE).stdout)["results"]
    rows = [["function", "no-leak-found", "leak", "inconclusive", "largest |t|", "median bound in cycles"]]
    for function in dict.fromkeys(result["function"] for result in results):
        runs = [result for result in results if result["function"] == function]
        counts = (sum(run["verdict"] == verdict for run in runs) for verdict in rows[0][1:4])
        bound = statistics.median(run["bound_cycles"] or np.inf for run in runs)
        rows.append([function, *map(str, counts), f"{max(run['max_t'] for run in runs):.1f}", f"{bound:.2f}"])
    verdicts = Counter(result["verdict"] for result in results)
    print(table(rows), f"{len(results)} runs, half with the other core busy: {dict(verdicts)}", sep="\n")
    return not verdicts["leak"] and verdicts["no-leak-found"] >= 190


def lengths(subjects: Path) -> bool:
    """Clean functions at several lengths. With secrets that they never read, only a false alarm can be a `leak`."""
    unread = [
        text.replace("secret", "public").replace(") -> 0", ", secret unread[64]) -> 0") for text in SEVERAL_LENGTHS
    ]
    command = [Path(sys.executable).with_name("ctcheck"), "dudect", f"/usr/lib/{ARCH}-linux-gnu/libsodium.so"]
    for name, contracts in ("real secrets", SEVERAL_LENGTHS), ("unread secrets", unread):
        results = []
        for seed in range(2):
            words = [*contracts * 25, "--format=json", "--measurements=40000", f"--seed={seed}"]
            results += json.loads(subprocess.run([*command, *words], stdout=subprocess.PIPE).stdout)["results"]
        verdicts, cases = Counter(each["verdict"] for each in results), [len(each["cases"]) for each in results]
        print(f"{name}: {len(results)} runs at {min(cases)} to {max(cases)} lengths: {dict(verdicts)}", flush=True)
    return not verdicts["leak"] and min(cases) > 1


def clocks() -> NDArray[np.float64]:
    """Seconds on the wall, and of CPU time."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])


def rate(subjects: Path) -> bool:
    """The best of nine runs. Starting, preparing, timing and judging all count; ctcheck judges on another core."""
    cases = [
        (subjects, COMPARE, "clean_compare(secret, fixed)", 16, 1_000_000),
        (peers.s2n_bignum(ARCH), X25519, "curve25519_x25519(out, secret, fixed)", 32, 100_000),
    ]
    rows, met = [["function", "ctcheck per second", "upstream's method", "ratio", "ratio per CPU second"]], True
    for binary, text, call, size, count in cases:
        target, baseline = Target((binary,), parse(text)), subjects.with_name("baseline")
        macros = (f"-DFUNCTION={target.contract.function}", f"-DCALL={call}", f"-DSECRET_SIZE={size}")
        toolchain.run(
            toolchain.llvm_tool("clang"),
            "-O2",
            "-w",
            *macros,
            HERE / "dudect_baseline.c",
            binary,
            "-lm",
            "-o",
            baseline,
        )
        runs = []
        with harnesses_for([Case(target)], Options(), leakage_classes) as harnesses:
            for seed in range(9):
                start = clocks()
                with running(harnesses[Case(target)], Options(measurements=count, seed=seed)) as output:
                    assert judge(harnesses[Case(target)], output, "local").measurements == count
                middle = clocks()
                toolchain.run(baseline, str(count))
                runs.append((middle - start, clocks() - middle))
        ours, theirs = count / np.min(runs, axis=0)
        ratios = (f"{ratio:.3f}" for ratio in ours / theirs)
        rows.append([target.contract.function, f"{ours[0]:,.0f}", f"{theirs[0]:,.0f}", *ratios])
        met &= ours[0] >= theirs[0]
    print(table(rows))
    return met


def main() -> None:
    benchmarks = {"detection": detection, "false-alarms": false_alarms, "lengths": lengths, "rate": rate}
    if len(sys.argv) != 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        subjects = Path(folder, "subjects.o")
        toolchain.run(toolchain.llvm_tool("clang"), "-O2", "-c", HERE / "dudect_subjects.c", "-o", subjects)
        met = benchmarks[sys.argv[1]](subjects)
    print("target met" if met else "target missed")
    sys.exit(not met)


if __name__ == "__main__":
    main()
