"""Time to last byte as a page, with the increase by size and the distribution of times for each network."""

import itertools
from collections.abc import Sequence

from markupsafe import Markup

from ctcheck.network.plan import KIB
from ctcheck.network.results import Result
from ctcheck.reports import charts, html, ttlb_text


def render(results: Sequence[Result], openssl: str) -> str:
    return html.render(
        "ttlb.html.j2",
        command="ttlb",
        title="TLS 1.3 time to last byte",
        facts=[("OpenSSL", openssl), ("Connections for each row", f"{len(results[0].samples_ms):,}")],
        handshakes=ttlb_text.handshake_rows(results),
        networks=[_section(title, group) for title, group in ttlb_text.by_network(results)],
        legend=ttlb_text.LEGEND,
    )


def _section(title: str, results: Sequence[Result]) -> dict[str, object]:
    largest = [result for result in results if result.size == results[-1].size]
    return {
        "title": title,
        "warnings": ttlb_text.warnings(results),
        "rows": ttlb_text.time_rows(results),
        "largest": ttlb_text.size_text(largest[0].size),
        "increase": _increase(results, f"Increase by response size: {title}"),
        "distribution": _distribution(largest, f"Time to last byte: {title}"),
    }


def _increase(results: Sequence[Result], description: str) -> Markup:
    lines = []
    for suite, colour in zip(dict.fromkeys(result.suite for result in results), itertools.cycle(charts.SERIES)):
        own = [(result.size / KIB, result.increase_p50) for result in results if result.suite == suite]
        # The baseline has no increase.
        points = [(size, rise.percent / 100 if rise else 0) for size, rise in own]
        lines.append(charts.Line(suite, points, colour, "marked"))
        intervals = [(size, rise.interval) for size, rise in own if rise and rise.interval]
        lines += [charts.Line("", [(size, end / 100) for end in ends], colour) for size, ends in intervals]
    axes = charts.Axis("response (KiB)"), charts.Axis("increase at P50", charts.percent)
    return charts.lines(lines, description, *axes)


def _distribution(results: Sequence[Result], description: str) -> Markup:
    lines = []
    for result, colour in zip(results, itertools.cycle(charts.SERIES)):
        times = sorted(result.samples_ms)
        steps = [(time, share / len(times)) for index, time in enumerate(times) for share in (index, index + 1)]
        lines.append(charts.Line(result.suite, steps, colour))
    axes = charts.Axis("time to last byte (ms)"), charts.Axis("connections finished", charts.percent)
    return charts.lines(lines, description, *axes)
