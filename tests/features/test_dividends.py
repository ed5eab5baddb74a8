"""A known dividend comes off the forecast, and outcomes are quoted closes."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from tests.simulate import BOUNDS, PRICES, events_of, market, paying

PAID = events_of(
    *(
        f"A 2021-{day} dividend amount={cash}"
        for day, cash in [("02-05", 0.4), ("05-07", 0.45), ("08-06", 3)]
    )
)
BARS = paying(market(["A", "B"], 200), PAID)  # to 18 October 2021
CLOSES = ["forecast_close", *BOUNDS, "lower_99", "upper_99"]


def coming(*rows, bars=BARS, preset="default"):
    return nextclose.forecast(bars, events=events_of(*rows), preset=preset).set_index("symbol")


def test_it_comes_off_the_close_and_every_bound_and_not_off_the_return():
    plain, less = (
        nextclose.forecast(BARS).set_index("symbol"),
        coming("A 2021-10-19 dividend amount=0.5"),
    )
    assert less.dividend.tolist() == [0.5, 0]
    np.testing.assert_allclose(less[CLOSES], plain[CLOSES].sub(less.dividend, axis=0), rtol=1e-12)
    for name in ("forecast_return", "volatility", "prob_up"):
        assert less[name].tolist() == pytest.approx(plain[name].tolist(), rel=1e-9)


def test_a_span_has_the_dividends_up_to_its_target_that_are_known():
    rows = ["A 2021-10-18 dividend amount=8", "A 2021-10-20 dividend amount=0.5"]
    rows += ["A 2021-10-20 dividend amount=1", "A 2021-10-25 dividend amount=0.25"]
    rows += [
        "A 2021-10-26 dividend amount=4",
        "A 2021-10-22 dividend amount=2 announced=2021-10-19",
    ]
    assert coming(*rows, preset="week").dividend["A"] == 1.75
    assert coming(*rows).dividend["A"] == 0


def test_without_an_amount_it_is_the_last_regular_one():
    blank = "A 2021-10-19 dividend"
    assert coming(blank).dividend["A"] == pytest.approx(0.45)
    split = BARS.assign(**{name: BARS[name] / 4 for name in PRICES})
    assert coming(blank, "A 2021-05-07 dividend amount=0.45", bars=split).dividend[
        "A"
    ] == pytest.approx(0.1125)
    closes = BARS.drop(columns="adj_close")
    listed = [
        f"A {day:%Y-%m-%d} dividend amount={cash}"
        for day, cash in PAID[["date", "amount"]].to_numpy()
    ]
    assert coming(blank, *listed, bars=closes).dividend["A"] == 0.45
    assert coming(blank, bars=closes).dividend["A"] == 0


@pytest.mark.parametrize("adjusted", [True, False])
def test_the_last_one_is_carried_across_a_split_that_the_closes_show(adjusted):
    bars, after = BARS.assign(rebased=False), BARS.date >= "2021-09-01"
    bars.loc[after, PRICES[:-1] if adjusted else PRICES] /= 4
    bars.loc[bars.date == "2021-09-01", "rebased"] = not adjusted
    assert coming("A 2021-10-19 dividend", bars=bars).dividend["A"] == pytest.approx(0.1125, 0.05)


def test_a_later_row_or_file_moves_it():
    old = "A 2021-10-19 dividend amount=0.5 announced=2021-10-01"
    new = "A 2021-10-21 dividend amount=0.5 announced=2021-10-11"
    assert coming(old, new).dividend["A"] == 0
    assert coming(old, new, preset="week").dividend["A"] == 0.5
    files = [events_of(old), events_of("A 2021-10-21 dividend amount=0.51")]
    assert nextclose.forecast(BARS, events=files, preset="week").dividend[0] == 0.51


def test_a_later_row_for_the_same_day_counts_from_then_and_changes_nothing_before():
    early = ["A 2021-10-14 dividend announced=2021-10-01", "B 2021-10-14 earnings time=before_open"]
    late = ["A 2021-10-14 dividend amount=0.7", "B 2021-10-14 earnings time=after_close"]
    late = [f"{row} announced=2021-10-12" for row in late]
    first, both = (
        nextclose.backtest(BARS, "2021-10-14", events=events_of(*rows), preset=["default", "week"])
        for rows in (early, early + late)
    )
    before = both.origin_date < "2021-10-12"
    pd.testing.assert_frame_equal(both[before], first[before])
    assert both.query("preset == 'default' and symbol == 'A'").dividend.tolist() == [0.7, 0, 0]
    assert both.query("preset == 'default' and symbol == 'B'").earnings.tolist()[:2] == [
        False,
        True,
    ]


def test_an_amount_in_other_units_is_left_out():
    assert coming("A 2021-10-19 dividend amount=4500").dividend["A"] == 0


@pytest.mark.parametrize("preset", ["default", "week", "textbook"])
def test_the_actual_close_is_the_quoted_one(preset):
    rows = nextclose.backtest(BARS, events=PAID, preset=preset)
    quoted = BARS.set_index(["symbol", "date"]).close[
        zip(rows.symbol, rows.target_date, strict=True)
    ]
    np.testing.assert_allclose(rows.actual_close, quoted, rtol=1e-12)
    np.testing.assert_allclose(
        rows.forecast_close, rows.eval("origin_close * exp(forecast_return) - dividend")
    )


@pytest.mark.parametrize(("ratio", "listed"), [(2, np.nan), (0.1, np.nan), (1.25, 1.25)])
def test_across_a_split_that_only_the_adjusted_close_shows_it_is_in_the_origins_shares(
    ratio, listed
):
    bars, after = BARS.assign(split=np.nan), BARS.date >= "2021-09-01"
    bars.loc[after, PRICES[:-1]] /= ratio
    bars.loc[bars.date == "2021-09-01", "split"] = listed
    found, expected = (
        nextclose.backtest(each, "2021-09-01", "2021-09-01") for each in (bars, BARS)
    )
    np.testing.assert_allclose(found.actual_close, expected.actual_close)
