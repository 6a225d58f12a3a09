"""The report, in a real browser."""

import base64
import re

import polars as pl

from cogspan.report import figures
from cogspan.report.plot import Plot
from tests.spine.small_study import SmallStudy, visits_of


def _figure_text(html):
    return "".join(base64.b64decode(svg).decode() for svg in re.findall(r"svg\+xml;base64,([^\"]+)", html))


def test_the_demo_has_every_kind_of_figure_and_names_nobody(demo):
    kinds = {kind for subject in figures.SUBJECTS for kind, plot in vars(subject).items() if isinstance(plot, Plot)}
    files = list((demo.results / "figures").glob("*.svg"))
    assert {file.stem.rpartition("-")[2] for file in files} == kinds
    html = (demo.results / "report.html").read_text(encoding="utf-8")
    assert html.count("<img") == len(files)
    readable = re.sub(r"base64,[^\"]+", "", html + _figure_text(html))
    assert not set(re.findall(r"\w+", readable)) & set(
        demo.query("SELECT participant_id FROM visits")["participant_id"]
    )
    assert "100,000 Freedman–Lane permutations" in html and "Gavett et al." in html and "synthetic" in html


def test_it_fits_a_desktop_and_a_phone_and_asks_nothing_of_the_network(demo, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((demo.results / "report.html").as_uri())
    for width in (1400, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_users_text_stays_text_and_only_changed_figures_are_redrawn(tmp_path, page):
    study, markup = SmallStudy(tmp_path), "<b id=x>$a_$"
    study.settings["title"] = markup
    study.settings["analyses"]["link"]["measures"] = {"memory": {"domain": markup}}
    study.settings["cohorts"]["away"]["tables"][0]["columns"]["site"] = {"value": markup}
    assert study.run(report=True).journal.errors == []
    drawn_at = {file.name: file.stat().st_mtime_ns for file in (study.results / "figures").iterdir()}

    study.deliver("third", "second", visits_of("third", range(40, 43)))
    study.edit("third", lambda rows: rows.with_columns(pl.col("f0") + 0.1 * (pl.col("id") == "third-x001")))
    study.run(report=True)
    redrawn = {f.name for f in (study.results / "figures").iterdir() if f.stat().st_mtime_ns != drawn_at[f.name]}
    assert redrawn and all("third" in name or name == "link-correlations.svg" for name in redrawn)

    page.goto((study.results / "report.html").as_uri())
    assert (page.inner_text("h1"), page.locator("#x").count()) == (markup, 0)
    assert "&lt;b id=x&gt;$a_$" in _figure_text(page.content())
    assert re.search(r"third\s+added\s+3\s+third\s+changed\s+1", page.inner_text("#changes"))
