"""Charts as inline SVG. pygal lays them out, and `base.css` styles them, so they follow the page from light to dark."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

from ctcheck.reports.plain import printable

# Mid tones that stand out on both backgrounds.
SERIES = ("#3b7ddd", "#e8833a", "#23a388", "#b168d6", "#d9536f", "#a39a2c", "#38a9cf", "#8a94a6")
MUTED, BAD = "var(--muted)", "var(--bad)"

Format = Callable[[float], str]
Series = Mapping[str, Mapping[str, float]]  # by name, and then by the group on the axis

_WIDTH, _HEIGHT, _BAR = 480, 280, 13  # in pixels. Two charts fit side by side
_FONT_SIZES = {"label_font_size": 12, "major_label_font_size": 12, "value_font_size": 10, "title_font_size": 12}
_UNWANTED = ("defs", "title", "desc")  # pygal's own styles and scripts, and the data for its tooltips


def number(value: float) -> str:
    return f"{value:,.10g}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def abbreviated(value: float) -> str:
    """As in 250k."""
    power = sum(abs(value) >= 1000**each for each in (1, 2, 3))
    return f"{value / 1000**power:g}{('', 'k', 'M', 'G')[power]}"


class Line(NamedTuple):
    """One with no name is left out of the legend."""

    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    look: str = "plain"  # or `marked`, `dashed` or `filled`


class Axis(NamedTuple):
    title: str
    format: Format = number


def lines(drawn: Sequence[Line], description: str, x: Axis, y: Axis, *, log_x: bool = False) -> Markup:
    """`description` is for screen readers. The y axis takes in zero."""
    chart = pygal.XY(_config(_HEIGHT), x_title=x.title, y_title=y.title, show_x_guides=True, include_x_axis=True)
    chart.value_formatter, chart.x_value_formatter = y.format, x.format
    place: Callable[[float], float] = math.log10 if log_x else float
    for line in drawn:
        points = [(place(at), float(value)) for at, value in line.points]
        chart.add(None, points, show_dots=line.look == "marked", fill=line.look == "filled")
    if log_x:
        places = [place(at) for line in drawn for at, _ in line.points]
        powers = range(math.floor(min(places)), math.ceil(max(places)) + 1)
        chart.x_labels = [{"value": power, "label": x.format(10**power)} for power in powers]

    def paint(root: Any) -> None:
        for group in root.iter("g"):
            if group.get("class", "").startswith("series serie-"):
                line = drawn[int(group.get("class").split()[1].removeprefix("serie-"))]
                group.attrib.update({"class": f"series {line.look}", "style": f"color: {line.colour}"})

    return _figure(chart, paint, description, {line.name: line.colour for line in drawn if line.name})


def bars(
    series: Series,
    colours: Mapping[str, str],
    description: str,
    axis: Axis,
    *,
    bar_format: Format | None = None,
    limits: tuple[float, float] | None = None,
    band: float = 0,
) -> Markup:
    """Horizontal bars in groups from the top down. Values within `band` of zero get a grey background."""
    shown = {name: colours.get(name, SERIES[0]) for name, values in series.items() if values}
    rows: list[tuple[str, dict[str, object] | None]] = []
    for group in dict.fromkeys(group for values in series.values() for group in values):
        members = [name for name in series if group in series[name]]
        for index, name in enumerate(members):
            label = printable(group) if index == (len(members) - 1) // 2 else ""
            rows.append((label, {"value": series[name][group], "style": f"color: {shown[name]}"}))
        rows.append(("", None))
    rows = rows[-2::-1]  # pygal draws from the bottom up
    values = [-band, band, *(value for each in series.values() for value in each.values())]
    room = 1.15 if bar_format else 1
    chart = pygal.HorizontalBar(_config(max(_BAR * len(rows), 60) + 64), title=printable(axis.title) or None)
    chart.range, chart.value_formatter = limits or (room * min(values), room * max(values)), axis.format
    chart.print_values, chart.print_values_position = bar_format is not None, "top"
    chart.x_labels = [label for label, _ in rows]
    chart.add(None, [bar for _, bar in rows], formatter=bar_format)

    def paint(root: Any) -> None:
        if band:
            left, right = chart.view.y(-band), chart.view.y(band)  # y is the values' axis, even lying down
            size = {"x": left, "width": right - left, "height": chart.view.height}
            chart.svg.node(chart.nodes["overlay"], "rect", class_="band", **size)

    return _figure(chart, paint, description, shown if len(series) > 1 else {})


def _config(height: int) -> Any:
    return pygal.Config(
        width=_WIDTH,
        height=height,
        style=Style(**_FONT_SIZES),
        css=(),
        js=(),
        disable_xml_declaration=True,
        show_legend=False,
        margin=8,
        margin_right=24,
        max_scale=7,
        truncate_label=32,
        no_data_text="",
    )


def _figure(chart: Any, paint: Callable[[Any], None], description: str, legend: Mapping[str, str]) -> Markup:
    def fit_to_page(root: Any) -> Any:
        paint(root)
        for parent in list(root.iter()):
            for child in list(parent):
                is_comment = not isinstance(child.tag, str)
                if is_comment or child.tag in _UNWANTED or child.get("class") == "plot tooltip-overlay":
                    parent.remove(child)
        for named in (root, *root.findall(".//*[@id]")):
            del named.attrib["id"]
        root.attrib.update({"class": "chart", "role": "img", "aria-label": printable(description)})
        return root

    chart.add_xml_filter(fit_to_page)
    key = Markup('<li><i style="color: {}"></i>{}</li>')
    keys = Markup().join(key.format(colour, name) for name, colour in legend.items())
    return Markup(chart.render()) + (Markup('<ul class="legend">{}</ul>').format(keys) if keys else "")
