"""`verify --wiped` and `verify --speculation` on the survey's checks: verdicts, time, and how many findings are real.

python -m benchmarks.survey_further [-k TEXT] [--every N] [--sample 20] [--jobs N]
"""

import argparse
import statistics
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

from benchmarks.survey import MOST_SECONDS, TRUST, Run, Subject, run, subjects

KINDS = {"--wiped": "residue", "--speculation": "speculative"}
MOST_TIMES = 5  # the time limit of a plain run


class Row(NamedTuple):
    """Of a check that is proved without either option."""

    subject: Subject
    plain: Run
    further: dict[str, Run]


def examine(subject: Subject) -> Row | None:
    plain = run("verify", "--no-witnesses", *subject.words)
    if plain.result["verdict"] == "inconclusive" and any(TRUST in each["reason"] for each in plain.result["doubts"]):
        subject = subject._replace(words=(TRUST, *subject.words))
        plain = run("verify", "--no-witnesses", *subject.words)
    if plain.result["verdict"] != "proved":
        return None
    words, limit = ("--no-witnesses", *subject.words), MOST_TIMES * MOST_SECONDS
    further = {option: run("verify", option, *words, seconds=limit) for option in KINDS}
    cells = (
        f"{each.result['verdict']:12} {len(each.result['findings']):3} {each.seconds:5.2f} s"
        for each in further.values()
    )
    doubts = "; ".join(each["reason"] for one in further.values() for each in one.result["doubts"][:1])
    print(
        f"{plain.seconds:5.2f} s | {' | '.join(cells)} | {subject.arch} {plain.result['function']}  {doubts}",
        flush=True,
    )
    return Row(subject, plain, further)


def table(rows: Sequence[Row]) -> None:
    print(
        "\n| Option | Verdict | Checks | Findings | Median times | Most times | Times in all |\n|---|---|" + "--:|" * 5
    )
    for option in KINDS:
        for verdict in (*Counter(row.further[option].result["verdict"] for row in rows), "any"):
            pairs = [(row.plain, row.further[option]) for row in rows]
            pairs = [(plain, own) for plain, own in pairs if verdict in (own.result["verdict"], "any")]
            ratios = [own.seconds / plain.seconds for plain, own in pairs]
            in_all = sum(own.seconds for _, own in pairs) / sum(plain.seconds for plain, _ in pairs)
            print(
                f"| `{option}` | {verdict} | {len(pairs)} | {sum(len(own.result['findings']) for _, own in pairs)} "
                f"| {statistics.median(ratios):.2f} | {max(ratios):.1f} | {in_all:.2f} |"
            )


def confirm(rows: Sequence[Row], option: str, count: int) -> None:
    """A finding is real if it has a witness. The sample is drawn from all the findings, with a fixed seed."""
    findings = [(row.subject, number) for row in rows for number in range(len(row.further[option].result["findings"]))]
    sample, results, runners = Random(0).sample(findings, min(count, len(findings))), {}, Counter[str]()
    print(f"\nA sample of the findings of {option}:")
    for subject, number in sample:
        if subject not in results:
            results[subject] = run("verify", option, *subject.words, seconds=2 * MOST_TIMES * MOST_SECONDS).result
        finding = results[subject]["findings"][number]
        witness, place = finding["witness"], finding["location"]
        runners[witness["runner"] if witness else "no witness"] += 1
        stray = (finding["speculation"] or {}).get("stray")
        shown = witness["observed"][0] if witness else f"no witness{', ' + stray['action'] if stray else ''}"
        print(
            f"{subject.arch} {results[subject]['function']}: {place['function']}+{place['offset']:#x}: {shown}",
            flush=True,
        )
    print(dict(runners))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "-k", default="", metavar="TEXT", help="only where architecture, library and contract hold each word"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth check")
    parser.add_argument("--sample", type=int, default=20, help="findings of each kind to confirm")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    chosen = [subject for subject in subjects() if all(word in str(subject) for word in options.k.split())]
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = list(filter(None, pool.map(examine, chosen[:: options.every])))
    table(rows)
    for option in KINDS:
        confirm(rows, option, options.sample)


if __name__ == "__main__":
    main()
