"""The report as a real browser shows it."""

import shutil

import numpy as np
import pandas as pd
import pytest

import foretick
from benchmarks.calibration import holding, random_sides, random_walk
from foretick.pipeline.result import Result
from foretick.report.content import Chart, Section

MARKUP = "</script><img src=x id=injected><a href='x' id=injected>link</a>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A report with markup wherever a user's text can go."""
    bars = random_walk(0, 2_000)
    bars.attrs |= {"source": MARKUP, "notes": [MARKUP]}
    decisions = holding(bars, random_sides(len(bars), np.random.default_rng(0)))
    table = pd.DataFrame({MARKUP: [1, 2], "other": [2, 1]}, index=[MARKUP, "second"])
    charts = [Chart(MARKUP, kind, table, MARKUP, MARKUP) for kind in ("line", "bar")]
    result = Result(
        foretick.backtest(bars, decisions).outcome,
        title=MARKUP,
        sections=[Section(MARKUP, MARKUP, table, charts)],
        settings={MARKUP: MARKUP},
    )
    folder = tmp_path_factory.mktemp("report")
    result.save(folder)
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 360], ids=["desktop", "phone"])
def test_the_report_draws_offline_without_errors_and_fits_the_screen(browser, report, width):
    page = browser.new_page(viewport={"width": width, "height": 740}, offline=True)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: problems.append(line.text) if line.type == "error" else None)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report)
    page.wait_for_load_state("networkidle")

    assert (problems, requests) == ([], [report])
    plots = page.locator(".plot")
    assert plots.count() == page.locator(".plot:has(.trace)").count() == 10
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(width / 3 < plot.bounding_box()["width"] <= width for plot in plots.all())
    verdict = page.locator(".finding p")
    assert "trading days" in verdict.inner_text()
    assert verdict.bounding_box()["y"] + verdict.bounding_box()["height"] < 740
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("#injected, .plot .main-svg a").count() == 0


def test_dragging_the_candles_brings_earlier_prices_into_view(browser, report):
    page = browser.new_page()
    page.goto(report)
    plot = page.locator("figure", has_text="Entries and exits").locator(".plot")
    plot.scroll_into_view_if_needed()
    box, prices = plot.bounding_box(), "plot => plot.layout.yaxis.range"
    before = plot.evaluate(prices)
    page.mouse.move(box["x"] + 100, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 900, box["y"] + 200, steps=2)
    page.mouse.up()
    page.wait_for_load_state("networkidle")
    assert plot.evaluate(prices) != before
