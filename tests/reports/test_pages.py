"""The reports, in Chromium."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nextclose
from nextclose.reports.backtests import backtest_page
from nextclose.reports.page import write_page
from tests.browser import browser, page  # noqa: F401
from tests.reports.names import ODD, ODD_COLUMN

CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.dataset.value ?? cell.innerText))"
CHARTS = """figures => Object.fromEntries(figures.map(figure => [
    figure.querySelector("strong").innerText, figure.querySelector(".plot").data]))"""


@pytest.fixture
def show(page):  # noqa: F811
    """Opens a file, and fails the test on any console message, error or request."""
    noise = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))

    def visit(file, width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(file.as_uri())
        return page

    yield visit
    assert noise == []


def table(shown, name):
    titles = shown.locator(f"#{name} th").all_text_contents()
    rows = shown.locator(f"#{name} tbody tr:not([hidden])").evaluate_all(CELLS)
    return pd.DataFrame(rows, columns=titles).set_index(titles[0])


def charts(shown):
    return shown.locator("figure").evaluate_all(CHARTS)


def fits_the_width(shown):
    return shown.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_tables_have_the_stores_numbers_and_sort_and_filter(evenings, show):
    shown = show(evenings / "reports/default.html")
    stored = pd.read_parquet(evenings / "forecasts")
    newest = stored[stored["target_date"] == stored["target_date"].max()].set_index("symbol")
    rows = table(shown, "forecasts").loc[newest.index]
    columns = {
        "Forecast": "forecast_close",
        "Last close": "origin_close",
        "Range": "forecast_range",
    }
    columns |= {"95% bounds": "lower_95", "Volume": "forecast_volume"}
    for title, name in columns.items():
        assert list(map(float, rows[title])) == list(newest[name])
    apple = newest.loc["AAPL"]
    text = shown.locator("#forecasts tr", has_text="AAPL").inner_text()
    assert f"{apple.forecast_close:.2f}" in text
    assert f"{apple.lower_80:.2f} to {apple.upper_80:.2f}" in text
    assert "too short a history" in table(shown, "skipped").loc["BAC", "Why"]

    scores = pd.read_parquet(evenings / "scores")
    shown.get_by_text("Symbol by symbol").click()
    errors = scores.groupby("symbol")["error"].apply(lambda error: np.sqrt(np.mean(error**2)))
    assert_allclose(table(shown, "live").loc[errors.index, "Typical error"].astype(float), errors)
    gain = 1 - (scores["error"] ** 2).sum() / (scores["actual_return"] ** 2).sum()
    assert f"they have had {abs(gain):.2%} {'less' if gain > 0 else 'more'}" in shown.content()

    for ascending in (True, False):
        shown.get_by_role("button", name="Volume").click()
        expected = newest.sort_values("forecast_volume", ascending=ascending).index
        assert list(table(shown, "forecasts").index) == list(expected)
    shown.locator("#forecasts input").fill("aap")
    assert list(table(shown, "forecasts").index) == ["AAPL"]
    assert shown.locator("#forecasts output").inner_text() == "1 of 3 rows"


def test_a_symbols_charts_have_the_stores_numbers_on_a_phone(evenings, few_bars, show):
    shown = show(evenings / "reports/default.html", width=360)
    shown.locator("#forecasts").get_by_role("button", name=ODD).click()
    drawn = charts(shown)
    assert len(drawn) == shown.locator(".plot:has(.main-svg)").count() == 10
    assert shown.locator("main b").count() == 0
    assert fits_the_width(shown)

    stored = pd.read_parquet(evenings / "forecasts").query("symbol == @ODD")
    stored = stored.sort_values("target_date")
    prices = {trace["name"]: trace for trace in drawn[f"{ODD}: prices and forecasts"]}
    closes = few_bars.query("symbol == @ODD")["close"]
    assert_allclose(prices["Close"]["y"], closes[-len(prices["Close"]["y"]) :], rtol=1e-6)
    # The model's walk-forward ends two days earlier, and the stored forecasts carry it on.
    assert [day[:10] for day in prices["Forecast"]["x"][-4:]] == [
        f"2024-03-0{day}" for day in (5, 6, 7, 8)
    ]
    assert_allclose(prices["Forecast"]["y"][-2:], stored["forecast_close"][:2], rtol=1e-6)
    assert_allclose(prices["80% bounds"]["y"][-2:], stored["upper_80"][:2], rtol=1e-6)
    assert prices["Next"]["y"] == [stored["forecast_close"].iloc[-1]]
    features, base, total = drawn["Each feature's share of the forecast"]
    expected = pytest.approx(1e4 * stored["forecast_return"].iloc[-1], abs=1e-4)
    assert sum(features["x"]) + base["x"][0] == expected
    assert total["x"][0] == expected


def test_a_regressions_report_draws_the_fit_and_keeps_names_as_text(command, tmp_path, show):
    x, noise, idle = np.random.default_rng(0).normal(size=(3, 80))
    pd.DataFrame({"y": 1 + 2 * x + noise, ODD_COLUMN: x, "idle": idle}).to_csv("t.csv", index=False)
    command("regress", "t.csv", "--y", "y", "--select", "forward", "--report", "fit.html")
    shown = show(tmp_path / "fit.html", width=360)
    drawn = charts(shown)
    assert shown.locator("h1").inner_text() == f"Regression of y on {ODD_COLUMN}"
    assert ODD_COLUMN in shown.locator(".xtitle").all_text_contents()
    assert shown.locator("img").count() == 0
    assert fits_the_width(shown)
    rows, line = drawn[f"y against {ODD_COLUMN}"]
    assert_allclose(rows["y"], 1 + 2 * x + noise, atol=1e-5)
    assert_allclose(line["y"], np.polyval(np.polyfit(x, 1 + 2 * x + noise, 1), line["x"]), 1e-5)
    assert {"Actual against predicted", "Selection path", "Autocorrelation"} < set(drawn)


def test_a_report_of_many_regressions_has_each_slope(evenings, few_bars, command, tmp_path, show):
    command("regress", "--y", "*", "--x", "AAPL", "--store", evenings, "--report", "many.html")
    (slopes,) = charts(show(tmp_path / "many.html"))["Slopes on AAPL"]
    returns = np.log(few_bars.pivot(index="date", columns="symbol", values="adj_close")).diff()
    beta = returns["AMD"].cov(returns["AAPL"]) / returns["AAPL"].var()
    assert len(slopes["x"]) == 3
    assert pytest.approx(beta, rel=1e-4) in slopes["x"]


def test_the_report_of_seasonality_has_the_mean_returns(
    evenings, few_bars, command, tmp_path, show
):
    command("seasonality", "AAPL", "--store", evenings, "--report", "seasons.html")
    drawn = charts(show(tmp_path / "seasons.html"))
    returns = few_bars.query("symbol == 'AAPL'").set_index("date")["adj_close"].pct_change()
    means = 100 * returns.groupby(returns.index.day_of_week).mean()
    assert_allclose(drawn["Mean return by weekday"][0]["y"], means, rtol=1e-4)
    assert len(drawn["Mean return by month"][0]["y"]) == 12


def test_a_backtests_report_sets_presets_side_by_side(few_bars, tmp_path, show):
    rows = nextclose.backtest(few_bars, preset=["default", "autoregression"])
    write_page(
        backtest_page(nextclose.evidence(rows), {"BAC": "young"}, "Too few."),
        tmp_path / "past.html",
    )
    shown = show(tmp_path / "past.html")
    figures = table(shown, "overall")
    for trace in charts(shown)["Cumulative error against “no change”"]:
        own = rows[rows["preset"] == trace["name"]]
        errors = own["actual_return"] - own["forecast_return"]
        r2 = 1 - (errors**2).sum() / (own["actual_return"] ** 2).sum()
        assert trace["y"][-1] == pytest.approx(100 * r2, rel=1e-5)
        assert figures.loc["R² of returns against no change", trace["name"]] == f"{r2:+.3%}"
    assert list(figures.columns) == ["default", "autoregression"]
    for _ in ("ascending", "descending"):
        shown.get_by_role("button", name="In 80%").click()
        assert list(table(shown, "symbols")["In 80%"] == "-") == [False] * 3 + [True] * 3
