"""Pieces that every text report shares."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """Text from a binary or a source file, with nothing left that a terminal or a CI log would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable_lines(text: str) -> str:
    """The same for a whole page or message, whose line breaks, tabs and spaces of any width stay."""
    return re.sub(r"[^\t\n -~\xa0\u2000-\u200a\u202f]+", lambda run: printable(run[0]), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Aligned columns under the first row. Those after the first `text_columns` hold numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join(
        "  ".join(c.ljust(widths[i]) if i < text_columns else c.rjust(widths[i]) for i, c in enumerate(row)).rstrip()
        + "\n"
        for row in cells
    )
