"""The long audit: concrete runs against all that the engine claims, on shipped libraries and on generated code.

python -m benchmarks.audit survey [-k TEXT]
python -m benchmarks.audit generated [--functions 20000] [--first-seed N] [--arch ARCH]
python -m benchmarks.audit csmith [--functions 200]
"""

import argparse
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import generated
from ctcheck.audit.audit import Report, audit
from ctcheck.contract import parse
from ctcheck.isa.machines import NAMES
from ctcheck.parallel import ordered_map
from ctcheck.project.platforms import PLATFORMS
from ctcheck.taint import tuning
from ctcheck.target import Settings, Target

BATCH = 25
BUDGET = 600_000  # steps of the engine for one generated function
PLAIN = Settings()
# Generated functions are small, and would otherwise get no summaries.
LOWERED = (
    "LEAST_SUMMARISED",
    "LEAST_BLURRED",
    "CALLS_BEFORE_SUMMARY",
    "LEAST_PORTABLE",
    "PORTABLE_WORK",
    "CAREFUL_PORTABLE_WORK",
    "COARSE_WORK",
    "FINE_SUMMARIES",
    "WORK_PER_WASTE",
)

Outcome = tuple[str, Report]


def of_batch(
    batch: generated.Batch, arch: str, seed: int, pairs: int, most_steps: int, claims: Settings = PLAIN
) -> list[Outcome]:
    compiler, folder = generated.COMPILERS[seed * 7 % len(generated.COMPILERS)], Path(tempfile.mkdtemp())
    usual = {name: getattr(tuning, name) for name in LOWERED}
    vars(tuning).update(dict.fromkeys(LOWERED, 1))
    try:
        binary, outcomes = generated.build(batch, arch, compiler, folder), []
        for number, contract in enumerate(batch.contracts):
            target = Target((binary,), parse(contract), settings=replace(claims, secret_globals=batch.secret_globals))
            earlier = parse(batch.earlier_calls[contract]) if contract in batch.earlier_calls else None
            report = audit(target, pairs, most_steps, seed, earlier, BUDGET, care=number % 3)
            outcomes.append((f"seed {seed}, {arch} {compiler}: {contract}", report))
        return outcomes
    finally:
        vars(tuning).update(usual)
        shutil.rmtree(folder)


def of_generated(claims: Settings, job: tuple[str, int]) -> list[Outcome]:
    return of_batch(generated.generate(job[1], BATCH), *job, pairs=4, most_steps=5_000, claims=claims)


def of_csmith(claims: Settings, job: tuple[str, int]) -> list[Outcome]:
    return of_batch(generated.csmith(job[1]), *job, pairs=2, most_steps=20_000, claims=claims)


def of_survey(claims: Settings, words: tuple[str, ...]) -> list[Outcome]:
    sysroot = Path(words[words.index("--sysroot") + 1]) if "--sysroot" in words else None
    pins = tuple(word.removeprefix("--pin=") for word in words if word.startswith("--pin="))
    target = Target(
        (Path(words[-2]),),
        parse(words[-1]),
        sysroot=sysroot,
        settings=replace(claims, pins=pins, trust_pointers=True, from_start="--from-start" in words),
    )
    name, most_steps = f"{words[-2]} {words[-1]}", 200_000
    report = audit(target, 1, most_steps)
    return [
        (
            name,
            audit(target, min(most_steps // (report.steps + 1), 16), most_steps)
            if report.steps < most_steps // 2
            else report,
        )
    ]


def outcomes(options: argparse.Namespace) -> Iterator[list[Outcome]]:
    claims = Settings(wiped=options.wiped, speculation=options.speculation, from_start=options.from_start)
    if options.code == "survey":
        from benchmarks.survey import subjects

        chosen = [each.words for each in subjects() if all(word in str(each) for word in options.k.split())]
        return ordered_map(partial(of_survey, claims), chosen, options.jobs)
    count = (options.functions or 20_000) // BATCH if options.code == "generated" else options.functions or 200
    jobs = [(arch, options.first_seed + seed) for seed in range(count) for arch in options.arch or NAMES]
    return ordered_map(partial(of_generated if options.code == "generated" else of_csmith, claims), jobs, options.jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("code", choices=("survey", "generated", "csmith"))
    parser.add_argument("-k", default="", metavar="TEXT", help="only the survey's checks that hold each word")
    parser.add_argument("--functions", type=int, help="on each architecture")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--arch", action="append", choices=PLATFORMS)
    parser.add_argument("--wiped", action="store_true", help="also compare what the runs leave behind")
    parser.add_argument("--speculation", action="store_true", help="also make branches go wrong")
    parser.add_argument("--from-start", action="store_true", help="check each as the first call of a process")
    parser.add_argument("--jobs", type=int)
    totals, endings, doubts, start = Counter[str](), Counter[str](), Counter[str](), time.monotonic()
    for number, found in enumerate(outcomes(parser.parse_args())):
        for name, report in found:
            totals.update({"checks": 1, report.verdict: 1, "violations": len(report.violations)})
            totals.update({"instructions": report.steps, "pairs": report.endings.total()})
            endings.update(report.endings)
            doubts.update(re.sub(r"\w*\d\w*", "_", reason)[:60] for reason in report.doubts[:1])
            for violation in report.violations:
                print(f"{name}\n    {violation}", flush=True)
        if number % 20 == 19:
            print(f"{dict(totals)} in {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
    print(f"{dict(totals)} in {time.monotonic() - start:.0f} s")
    for reason, count in endings.most_common(12):
        print(f"{count:8,} pairs end since {reason}")
    for reason, count in doubts.most_common(12):
        print(f"{count:8,} checks have the doubt: {reason}")
    sys.exit(bool(totals["violations"]))


if __name__ == "__main__":
    main()
