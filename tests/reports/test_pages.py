"""The reports, in Chromium."""

# ruff: noqa: F811

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import nextclose
from nextclose.reports.backtests import backtest_page
from nextclose.reports.forecasts import skipped_parts
from nextclose.reports.page import Page, write_page
from tests.browser import browser, page  # noqa: F401
from tests.inline import inline_steps
from tests.reports.conftest import invoke
from tests.reports.names import ODD, ODD_COLUMN
from tests.reports.pages import charts, fits_the_width, show, table  # noqa: F401
from tests.stores import walk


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
    columns |= {"Volume": "forecast_volume"}
    for title, name in columns.items():
        assert list(map(float, rows[title])) == list(newest[name])
    widths = (newest.upper_95 - newest.lower_95) / 2 / newest.origin_close
    assert_allclose(rows[["95% bounds", "Width"]].astype(float), np.c_[widths, widths])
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
        shown.locator("#forecasts").get_by_role("button", name="Volume").click()
        expected = newest.sort_values("forecast_volume", ascending=ascending).index
        assert list(table(shown, "forecasts").index) == list(expected)
    shown.locator("#forecasts input").fill("aap")
    assert list(table(shown, "forecasts").index) == ["AAPL"]
    assert shown.locator("#forecasts output").inner_text() == "1 of 3 rows"


def test_a_symbols_charts_have_the_stores_numbers_on_a_phone(evenings, few_bars, show):
    shown = show(evenings / "reports/default.html", width=360)
    shown.locator("#forecasts").get_by_role("link", name=ODD).click()
    drawn = charts(shown)
    assert len(drawn) == shown.locator(".plot:has(.main-svg)").count() == 10
    assert shown.locator("main b").count() == 0
    assert fits_the_width(shown)
    upper, lower = (t["hovertemplate"] for t in drawn[f"{ODD}: prices and forecasts"][1::-1])
    assert "95% bounds, upper" in upper and "95% bounds, lower" in lower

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
    command(
        "regress",
        "t.csv",
        "--y",
        "y",
        "--select",
        "forward",
        "--report",
        "fit.html",
        "--at",
        f"{ODD_COLUMN}=1",
    )
    shown = show(tmp_path / "fit.html", width=360)
    drawn = charts(shown)
    assert shown.locator("h1").inner_text() == f"Regression of y on {ODD_COLUMN}"
    assert ODD_COLUMN in shown.locator(".xtitle").all_text_contents()
    assert shown.locator("img").count() == 0
    assert fits_the_width(shown)
    at_one = np.polyval(np.polyfit(x, 1 + 2 * x + noise, 1), 1)
    assert f"{at_one:.6g}" in shown.locator(".summary", has_text="Prediction at").inner_text()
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


def test_one_wild_symbol_does_not_decide_a_backtests_headline():
    shape = nextclose.backtest(walk(["A"]), preset="autoregression").iloc[-1].to_dict()
    rng, days = np.random.default_rng(0), pd.bdate_range("2020-01-01", periods=301)
    parts = []
    for number in range(7):
        actual = rng.normal(0, 0.2 if number == 0 else 0.01, 300)
        for preset, is_better in (("steady", number > 0), ("lucky", number == 0)):
            keys = {"preset": preset, "symbol": f"S{number}", "calendar": "24/5"}
            keys |= {"origin_date": days[:-1], "target_date": days[1:], "actual_return": actual}
            forecast = {"forecast_return": actual * 0.02 * is_better, "mean_return": 0.0}
            parts.append(pd.DataFrame(shape | keys | forecast))
    evidence = nextclose.evidence(pd.concat(parts))
    assert evidence.overall.set_index("preset")["r2"].idxmax() == "lucky"
    tiles = {tile.title: tile for tile in backtest_page(evidence, {}, "").parts[0].tiles}
    assert (tiles["steady"].figure, tiles["lucky"].figure) == ("+3.960%", "0.000%")
    assert tiles["steady"].remark.endswith("the best preset for 6 of 7")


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
    coverages = charts(shown)["Coverage over time"]
    assert len({trace["line"]["color"] for trace in coverages}) == len(coverages) == 2
    assert list(figures.columns) == ["default", "autoregression"]
    for _ in ("ascending", "descending"):
        shown.get_by_role("button", name="In 80%").click()
        assert list(table(shown, "symbols")["In 80%"] == "-") == [False] * 3 + [True] * 3


@pytest.fixture(scope="module")
def mixed(evenings, few_bars, tmp_path_factory):
    """A report with two presets, in which AMD has expired and NEW was in no run."""
    store = shutil.copytree(evenings, tmp_path_factory.mktemp("mixed") / "store")
    last = few_bars[few_bars["symbol"].isin(["AAPL", ODD])].groupby("symbol").tail(1)
    new = walk(["NEW.L"], last="2024-03-08")
    rows = [last.assign(date=pd.Timestamp("2024-03-11")), new]
    with pytest.MonkeyPatch.context() as patch:
        inline_steps(patch)
        patch.setenv("NEXTCLOSE_NOW", "2024-03-11T23:00Z")
        pd.concat(rows).to_parquet(file := store.parent / "more.parquet")
        where = ("--store", store, "--config", os.devnull)
        assert invoke("ingest", "--files", file, *where).exit_code == 0
        assert invoke("predict", "AAPL", ODD, "--preset", "default week", *where).exit_code == 0
    return store


def newest(store, preset="default"):
    rows = pd.read_parquet(store / "forecasts").query("preset == @preset")
    return rows.sort_values("target_date").groupby("symbol").last()


def assert_shows(shown, store, symbol, preset="default"):
    """The heading, the tiles and the chart are all of this symbol, as the Parquet has it."""
    row = newest(store, preset).loc[symbol]
    expect(shown.locator("#detail select")).to_have_value(symbol)
    tiles = shown.locator("#detail .tiles").first.inner_text()
    assert f"{row.forecast_close:.2f}" in tiles and f"{row.upper_95:.2f}" in tiles
    traces = charts(shown)[f"{symbol}: prices and forecasts"]
    assert traces[-1]["y"] == [row.forecast_close]


def test_the_address_holds_symbol_sort_filter_and_preset(mixed, show):
    shown = show(mixed / "reports/default.html", state="#symbol=amd")
    assert_shows(shown, mixed, "AMD")
    assert "has expired" in shown.locator("#detail .caution").first.inner_text()
    shown.locator("#detail select").select_option(ODD)
    shown.locator("#forecasts").get_by_role("link", name="AAPL").press("Enter")
    expect(shown.locator("#detail")).to_be_focused()
    for step, symbol in (
        ("go_back", ODD),
        ("go_back", "AMD"),
        ("go_forward", ODD),
        ("reload", ODD),
    ):
        getattr(shown, step)()
        assert_shows(shown, mixed, symbol)
    shown.get_by_role("button", name="Back to the table").click()
    expect(shown.locator("#forecasts").get_by_role("link", name=ODD)).to_be_focused()

    for _ in ("ascending", "descending"):
        shown.locator("#forecasts").get_by_role("button", name="Last close").click()
    shown.locator("#forecasts input").fill(f"aapl {ODD[:2]}")
    for step in (shown.reload, shown.get_by_role("link", name="week").click):
        step()
        expect(shown.locator("#forecasts input")).to_have_value(f"aapl {ODD[:2]}")
        assert list(table(shown, "forecasts").index) == [ODD, "AAPL"]
    assert_shows(shown, mixed, ODD, "week")
    shown.go_back()
    assert_shows(shown, mixed, ODD)
    shown.go_back()
    expect(shown.locator("#forecasts input")).to_have_value("")


def test_every_stored_symbol_stands_once_and_the_filter_finds_it(mixed, show):
    shown = show(mixed / "reports/default.html")
    standing = [sorted(table(shown, name).index) for name in ("forecasts", "expired", "skipped")]
    assert standing == [sorted(["AAPL", ODD]), ["AMD"], ["BAC", "NEW.L"]]
    assert shown.locator("h1").inner_text() == "Forecasts for Tuesday 12 March 2024"
    stored, week = newest(mixed).loc[["AAPL", ODD]], newest(mixed, "week")
    movers, _, gaps, outcomes = shown.locator(".tiles").first.locator("> div").all_inner_texts()
    assert f"{stored.volatility.idxmax()}, {stored.volatility.max():.1%}" in movers
    assert "2 missing, 1 expired" in gaps and "2 of 2 inside" in outcomes
    beside = table(shown, "horizons")["week, 5 days\nVolatility"]
    assert float(beside["AAPL"]) == week.volatility["AAPL"] and beside["AMD"] == "-"

    for words, found in (("ge", "0 of 2 rows"), ("evidence", "2 of 2 rows")):
        shown.locator("#forecasts input").fill(words)
        assert shown.locator("#forecasts output").inner_text() == found
    shown.locator("#forecasts input").fill("bac")
    assert shown.locator("#forecasts output").inner_text().endswith("1 under “Without a forecast”")
    shown.locator("#skipped").get_by_role("link", name="BAC").click()
    assert "BAC has no forecast: too short a history" in shown.locator("#detail").inner_text()


def test_a_pinch_zooms_and_a_finger_pans(evenings, browser):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        shown = context.new_page()
        shown.goto((evenings / "reports/default.html").as_uri())
        shown.locator("#forecasts").get_by_role("link", name="AAPL").tap()
        plot = shown.locator(".plot").first
        plot.scroll_into_view_if_needed()
        box, touch = plot.bounding_box(), context.new_cdp_session(shown)

        def swipe(*paths):
            for step, kind in enumerate(["touchStart", "touchMove", "touchMove", "touchEnd"]):
                xs = [start + (end - start) * step / 2 for start, end in paths if step < 3]
                points = [{"x": x, "y": box["y"] + 150, "id": n} for n, x in enumerate(xs)]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            shown.evaluate("() => new Promise(done => requestAnimationFrame(done))")
            return pd.to_datetime(
                plot.evaluate("plot => plot.layout.xaxis.range"), format="ISO8601", utc=True
            )

        whole = pd.to_datetime(
            plot.evaluate("plot => plot.layout.xaxis.range"), format="ISO8601", utc=True
        )
        pinched = swipe((170, 110), (230, 290))
        assert (whole[1] - whole[0]) / (pinched[1] - pinched[0]) == pytest.approx(3, rel=0.05)
        assert swipe((150, 280))[0] < pinched[0]
        assert_shows(shown, evenings, "AAPL")
        shown.get_by_role("button", name="Show all").first.tap()
        assert plot.evaluate("plot => plot.layout.xaxis.autorange") is True


def test_print_has_every_row_and_is_light_even_in_dark_mode(show, tmp_path):
    rows = [{"symbol": f"S{n}", "reason": "young"} for n in range(240)]
    write_page(Page("Many", "", skipped_parts(rows, "forecast")), tmp_path / "many.html")
    shown = show(tmp_path / "many.html")
    ink = "() => Math.max(...getComputedStyle(document.body).color.match(/\\d+/g))"
    is_whole = "each => each.scrollHeight <= each.clientHeight"
    shown.emulate_media(color_scheme="dark")
    assert shown.evaluate(ink) > 200 and not shown.locator(".scroll").evaluate(is_whole)
    shown.emulate_media(media="print")
    assert shown.evaluate(ink) < 100 and shown.locator(".scroll").evaluate(is_whole)
