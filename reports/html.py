"""The frame of every HTML report: one file that needs no network and runs no script."""

from collections.abc import Sequence

import jinja2

from ctcheck import __version__
from ctcheck.reports.plain import printable_lines

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ctcheck.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, *, command: str, title: str, facts: Sequence[tuple[str, str]] = (), **content: object) -> str:
    """Fill a template that extends `base.html.j2`. `facts` are the labelled values under the title."""
    page = _TEMPLATES.get_template(template)
    return printable_lines(page.render(version=__version__, command=command, title=title, facts=facts, **content))
