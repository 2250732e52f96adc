"""`memcheck` as text, in the form of `verify`'s."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from ctcheck.findings import Doubt
from ctcheck.measure.memcheck import MemcheckResult
from ctcheck.reports import measured, verify_text
from ctcheck.reports.plain import printable

_MOST_SHOWN = 20
_CONFIRMED = "verify has two inputs that show a leak, so this fails. memcheck cannot see every kind, nor every path.\n"
_WHO_MAY_BE_WRONG = {
    "leak": (
        "verify disagrees, so one of the two is wrong. memcheck also flags what cannot vary, such as k ^ k through a\n"
        "copy, and knows no release or pin. If the secret does decide it, the proof is at fault: please report that.\n"
    ),
    "no-leak-found": (
        "verify disagrees. memcheck sees only the paths that ran, and no division, prefetch or load whose result is\n"
        "unused, so trust verify unless you can rule its finding out.\n"
    ),
}


def render(results: Sequence[MemcheckResult]) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(map(_outcome, results)).items())
    return "\n".join((*map(_result_text, results), printable(f"{counts}; valgrind {results[0].valgrind}") + "\n"))


def _outcome(result: MemcheckResult) -> str:
    return "leak" if result.confirmed else result.verdict


def _result_text(result: MemcheckResult) -> str:
    parts = [verify_text.finding_text(finding) for finding in result.findings[:_MOST_SHOWN]]
    if len(result.findings) > _MOST_SHOWN:
        parts.append(f"and {len(result.findings) - _MOST_SHOWN:,} more findings: --format json lists them all\n")
    parts += map(_doubt_text, result.doubts[:_MOST_SHOWN])
    if result.returns:
        parts.append(
            printable(f"ran with secrets {', '.join(result.classes)}; {measured.values(result, result.cases)}") + "\n"
        )
        if len(result.cases) > 1 and result.verdict != "no-leak-found":
            parts.append(f"the first finding or doubt came with {measured.public_values(result.setup)}\n")
        parts += (printable(line) + "\n" for line in measured.reach_lines(result.reach))
    overruled = result.confirmed and result.verdict != "leak"
    if result.verify and overruled:
        parts += _CONFIRMED, verify_text.render([result.verify])
    elif result.verify and result.disagrees:
        parts += _WHO_MAY_BE_WRONG[result.verdict], verify_text.render([result.verify])
    elif result.verify:
        parts.append(f"verify: {result.verify.verdict}\n")
    heading = f"{measured.title(result)}: {result.verdict}" + ", but verify confirms a leak" * overruled
    return printable(heading) + "\n" + textwrap.indent("".join(parts), "  ")


def _doubt_text(doubt: Doubt) -> str:
    place = [f"  {verify_text.where(doubt.location)}   {doubt.instruction}".rstrip()] if doubt.location else []
    return "".join(printable(line) + "\n" for line in (f"inconclusive: {doubt.reason}", *place))
