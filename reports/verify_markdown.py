"""Results of `verify` for a pull request or a job summary."""

from collections.abc import Iterator, Sequence

from ctcheck.findings import VerifyResult
from ctcheck.reports import markdown, verify_text
from ctcheck.reports.verify_summary import tally, title


def render(results: Sequence[VerifyResult], everything: bool = False) -> str:
    return markdown.document(_parts(results, everything))


def _parts(results: Sequence[VerifyResult], everything: bool) -> Iterator[str]:
    yield f"## ctcheck: {tally(results)}\n"
    yield markdown.table([["Function", "Verdict", "Findings", "Instructions", "Binary"], *map(_row, results)])
    for result in results:
        if result.verdict != "proved" or result.stale_waivers or result.releases:
            detail = markdown.block(verify_text.render([result], everything))
            yield f"### {markdown.code(title(result))}: {result.verdict}\n\n{detail}"


def _row(result: VerifyResult) -> list[str]:
    return [
        markdown.code(title(result)),
        markdown.verdict(result.verdict),
        f"{len(result.findings):,}",
        f"{result.coverage.instructions:,}",
        f"{markdown.code(result.binary)} ({result.architecture})",
    ]
