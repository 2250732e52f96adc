import pytest

from ctcheck.reports import charts, html
from tests.browser import opened

AWKWARD = '<b>$x^2$ & "é名" #000001 id="a"</b>'


def page_with(tmp_path, markup):
    path = tmp_path / "a report.html"
    page = html.render("base.html.j2", command="test", title=AWKWARD, facts=[(AWKWARD, AWKWARD)])
    path.write_text(page.replace("<main>", f"<main>{markup}"))
    return path


def drawn(description):
    line = charts.Line(AWKWARD, [(1, 3), (2, 4)], charts.BAD, "marked")
    bars = charts.bars({AWKWARD: {AWKWARD: 1}, "b": {AWKWARD: -2}}, {}, description, charts.Axis(AWKWARD), band=1)
    return bars + charts.lines([line], description, charts.Axis("x"), charts.Axis("y"))


def test_text_stays_text_and_charts_follow_the_page(tmp_path):
    with opened(page_with(tmp_path, f"<figure>{drawn(AWKWARD)}</figure>")) as page:
        assert page.inner_text("h1") == page.inner_text("dd") == page.inner_text(".legend li") == AWKWARD
        assert page.get_attribute("svg", "aria-label") == AWKWARD
        assert page.locator("[id], script, b").count() == 0
        title = page.locator("svg .plot_title", has_text=AWKWARD)
        inks = set()
        for scheme in "light", "dark":
            page.emulate_media(color_scheme=scheme)
            inks.add(ink := page.evaluate("getComputedStyle(document.body).color"))
            assert title.evaluate("text => getComputedStyle(text).fill") == ink
        assert len(inks) == 2


def test_a_page_that_wants_another_file_fails(tmp_path):
    with pytest.raises(AssertionError), opened(page_with(tmp_path, '<img src="missing.png">')):
        pass


def test_a_page_holds_nothing_that_a_terminal_acts_on():
    page = html.render("base.html.j2", command="test", title="é\x1b[2J\x9b\x00\r\u202e\udc80")
    assert r"é\x1b[2J\x9b\x00\r\u202e\udc80" in page and "\x1b" not in page


def test_charts_are_reproducible():
    assert drawn("a") == drawn("a")
