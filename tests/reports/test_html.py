import pytest

from ctcheck.reports import charts, html
from tests.browser import opened

AWKWARD = '<b>$x^2$ & "é名" #000001 id="a"</b>'


def page_with(tmp_path, markup):
    path = tmp_path / "a report.html"
    page = html.render("base.html.j2", command="test", title=AWKWARD, facts=[(AWKWARD, AWKWARD)])
    path.write_text(page.replace("<main>", f"<main>{markup}"))
    return path


def draw(axes):
    axes.plot([1, 2], [3, 4], marker="o")
    axes.set_title(AWKWARD)


def test_text_stays_text_and_charts_follow_the_page(tmp_path):
    figures = "".join(f"<figure>{charts.chart(draw, name)}</figure>" for name in (AWKWARD, "another"))
    with opened(page_with(tmp_path, figures)) as page:
        assert page.inner_text("h1") == page.inner_text("dd") == AWKWARD
        assert page.get_attribute("svg", "aria-label") == AWKWARD
        ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
        assert len(set(ids)) == len(ids) > 0
        title = page.locator("svg text", has_text=AWKWARD).first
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
    assert charts.chart(draw, "a") == charts.chart(draw, "a")
