"""A backtest row is the forecast of its day, whatever else was asked for."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import Settings
from tests.simulate import BOUNDS, PRICES, SIZES, assert_same_forecasts, market, plain, rough_market

pytestmark = pytest.mark.filterwarnings("ignore:No forecast for")

BARS = rough_market()
MODELS = {
    "default": Settings(),
    "textbook": Settings("textbook"),
    "two days": Settings(horizon=2),
    "closes in three days": Settings("textbook", horizon=3),
    "autoregression": Settings("autoregression"),
    "rolling pool": Settings(window=50, scaler="minmax", size_features=["of(S000, range)"]),
    "rolling alone": Settings(window=50, pooled=False, solver="exact"),
    "selection": plain("lag(return, 1..3)", "rsi(14)", "weekday_flags", select="both"),
    "pooled selection": Settings(select="forward", criterion="adjr2", ridge=0, prior=0),
}


@pytest.fixture(scope="module")
def default():
    return nextclose.backtest(BARS)


def assert_rows_are_forecasts(bars, origins, settings, events=None):
    rows = nextclose.backtest(bars, settings=settings, events=events)
    for origin in origins:
        issued = nextclose.forecast(bars, origin, settings=settings, events=events)
        issued = issued[issued.origin_date == origin]
        assert_same_forecasts(rows[rows.origin_date == origin], issued, 1e-6, 1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_row_equals_the_forecast_as_of_its_origin(model):
    """On the first day, before a hole, after the Saturday, and at the turn of the year."""
    origins = ["2021-03-30", "2021-05-26", "2021-06-14", "2021-12-31", "2022-03-08"]
    assert_rows_are_forecasts(BARS, origins, MODELS[model])


@pytest.mark.parametrize("preset", ["default", "week", "month"])
def test_so_does_a_row_with_real_events_and_more_years_than_a_forecast_reads(
    shared, us_large, preset
):
    """The origins are just before a report of each timing, an ex-date, and an untimed report."""
    bars = us_large[us_large.symbol.isin(["AAPL", "JNJ", "AMZN"]) & (us_large.date >= "2006")]
    events = pd.concat(map(pd.read_csv, sorted((shared / "events").iterdir())))
    events.loc[events.symbol == "JNJ", "amount"] = np.nan
    origins = ["2018-07-16", "2018-07-31", "2023-08-24", "2023-11-02"]
    assert_rows_are_forecasts(bars, origins, Settings(preset), events)


def test_so_does_a_row_of_real_rough_bars(shared):
    bars = pd.read_parquet(shared / "bars" / "us_rough.parquet")
    bars = bars[pd.to_datetime(bars.date) >= "2022-01-01"]
    assert_rows_are_forecasts(bars, ["2022-11-23", "2024-02-01"], Settings())


def test_as_of_is_a_frame_cut_at_that_day_and_a_holiday_means_the_day_before():
    cut = nextclose.forecast(BARS[BARS.date <= "2021-11-24"])
    assert set(cut.target_date) == {pd.Timestamp("2021-11-26")}
    for as_of in ("2021-11-24", "2021-11-25"):
        assert_same_forecasts(nextclose.forecast(BARS, as_of), cut)


@pytest.mark.parametrize("refit_every", [1, 10])
def test_start_and_end_only_choose_rows(refit_every):
    whole = nextclose.backtest(BARS, refit_every=refit_every)
    part = nextclose.backtest(BARS, "2021-08-04", "2021-12-15", refit_every)
    assert_same_forecasts(part, whole[whole.target_date.between("2021-08-04", "2021-12-15")])


def test_on_the_day_of_a_refit_the_return_is_that_of_daily_refits(default):
    rare = nextclose.backtest(BARS, refit_every=10)
    same = np.isclose(rare.forecast_return, default.forecast_return, rtol=0, atol=1e-13)
    days = np.searchsorted(np.unique(BARS.date), rare.origin_date)
    assert same[days % 10 == 0].all()
    assert same.mean() < 0.15


@pytest.mark.parametrize("run", [nextclose.backtest, nextclose.forecast])
@pytest.mark.parametrize(("price", "volume"), [(1000, 0.01), (0.001, 1e4)])
def test_units_change_nothing(run, price, volume):
    other = BARS.copy()
    other.loc[other.symbol == "S001", [*PRICES, "volume"]] *= [*[price] * 5, volume]
    rows = run(other)
    rows.loc[rows.symbol == "S001", [*SIZES[:6], "forecast_volume"]] /= [*[price] * 6, volume]
    assert_same_forecasts(rows, run(BARS), sizes=1e-8)


def test_the_order_of_rows_and_symbols_changes_nothing(default):
    names = dict(zip(BARS.symbol.unique(), "EDCBA", strict=True))
    rows = nextclose.backtest(
        BARS.assign(symbol=BARS.symbol.map(names)).sample(frac=1, random_state=0)
    )
    assert_same_forecasts(rows, default.assign(symbol=default.symbol.map(names)))


@pytest.mark.parametrize("model", ["default", "rolling pool", "textbook"])
@pytest.mark.parametrize("cells", [1, 700])
def test_batches_change_nothing(monkeypatch, model, cells):
    """As of April, one batch has no bars yet."""

    def results():
        yield nextclose.backtest(BARS, settings=MODELS[model])
        yield nextclose.forecast(BARS, settings=MODELS[model])
        yield nextclose.forecast(BARS, "2021-04-05", settings=MODELS[model])

    together = list(results())
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", cells)
    for one, other in zip(together, results(), strict=True):
        assert_same_forecasts(one, other, 1e-9, 1e-8)


def test_another_calendar_is_another_pool(default):
    rows = nextclose.backtest(pd.concat([BARS, market(["BP.L"], seed=3, calendar="XLON")]))
    assert set(rows.calendar[rows.symbol == "BP.L"]) == {"XLON"}
    assert_same_forecasts(rows[rows.symbol != "BP.L"], default)


def test_presets_side_by_side_keep_their_forecasts_and_share_their_days(default):
    slow = plain("mean(return, 100)", name="slow")
    rows = nextclose.backtest(BARS, preset=["default", "textbook"], settings=slow)
    assert rows.preset.unique().tolist() == ["default", "textbook", "slow"]
    days = nextclose.backtest(BARS, settings=slow)[["symbol", "target_date"]]
    assert len(days) < len(default)
    for name, alone in {
        "default": Settings(),
        "textbook": MODELS["textbook"],
        "slow": slow,
    }.items():
        expected = nextclose.backtest(BARS, settings=alone).merge(days)
        assert_same_forecasts(rows[rows.preset == name], expected)


def test_outcomes_are_the_target_days_and_a_hole_has_none(default):
    bars = BARS.assign(range=np.log(BARS.high / BARS.low)).set_index(["symbol", "date"])
    rows = default[default.symbol != "S004"]
    origin, target = (
        bars.reindex(rows.set_index(["symbol", day]).index)
        for day in ("origin_date", "target_date")
    )
    assert target.close.isna().sum() == 3
    np.testing.assert_array_equal(rows.origin_close, origin.close)
    np.testing.assert_allclose(
        rows.forecast_close, rows.origin_close * np.exp(rows.forecast_return)
    )
    for name in ("close", "range", "volume"):
        np.testing.assert_allclose(rows[f"actual_{name}"], target[name])


def test_a_bar_on_a_saturday_is_the_origin_of_mondays_one_forecast(default):
    assert not default.duplicated(["symbol", "target_date"]).any()
    monday = default[default.target_date == "2021-06-14"].set_index("symbol").origin_date
    assert (pd.Timestamp("2021-06-11"), pd.Timestamp("2021-06-12")) == (monday.S000, monday.S004)


def test_a_stale_symbol_costs_only_itself():
    with pytest.warns(UserWarning, match="S003: stale: the last bar is from 2022-01-12"):
        rows = nextclose.forecast(BARS)
    assert rows.symbol.tolist() == ["S000", "S001", "S002", "S004"]
    assert list(rows.attrs["skipped"]) == ["S003"]


def assert_sound_bounds(rows):
    prices = rows[[*BOUNDS[:2], "forecast_close", *BOUNDS[2:]]].to_numpy()
    assert len(prices) and (np.diff(prices) > 0).all()
    assert np.log(rows.upper_95 / rows.lower_95).between(0.015, 0.2).all()


def test_closes_alone_give_bounds_that_cover_but_no_range_or_volume():
    closes = market(6, 600)[["symbol", "date", "close"]]
    for rows in (nextclose.forecast(closes), past := nextclose.backtest(closes)):
        assert_sound_bounds(rows)
        assert rows[["forecast_range", "forecast_volume"]].isna().all(axis=None)
    (overall,) = nextclose.evidence(past).overall.itertuples()
    assert overall.coverage_80 == pytest.approx(0.8, abs=0.03)
    assert overall.coverage_95 == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("others", [0, 3])
def test_a_listing_gets_its_first_forecast_from_60_bars(others):
    listing, pool = market(["NEW"], seed=5).tail(60), market(3)[: 300 * others]
    rows = nextclose.forecast(pd.concat([pool, listing]))
    (new,) = rows[rows.symbol == "NEW"].itertuples()
    assert_sound_bounds(rows)
    assert rows[SIZES].notna().all(axis=None)
    assert abs(new.forecast_return) < 0.003 and new.verdict == "too_little_data"
    assert 0.5 < new.forecast_volume / listing.volume.median() < 2
    short = nextclose.forecast(pd.concat([pool, listing[1:]]))
    assert short.attrs["skipped"] == {"NEW": "too short a history: 59 bars, and the model needs 60"}


@pytest.mark.parametrize("preset", ["default", "autoregression", "textbook"])
def test_a_price_that_never_moves_is_forecast_to_stay(preset):
    bars = market(1, 100).assign(**dict.fromkeys(PRICES, 10.0))
    for run in (nextclose.forecast, nextclose.backtest):
        assert run(bars, preset=preset).forecast_close.iloc[-1] == pytest.approx(10)
