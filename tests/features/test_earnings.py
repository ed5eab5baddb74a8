"""Features of earnings reports, and what they do to forecasts where the truth is planted."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from tests.simulate import events_of, feature_values, market, with_reports

BARS = market(["A", "B"], 200)  # from 4 January to 18 October 2021


def marked(name, *rows, horizon=1):
    """A's origins at which the feature is not 0, with its values."""
    values = feature_values(BARS, name, events=events_of(*rows), horizon=horizon)[name]
    assert not values["B"].any()
    return {f"{day:%m-%d}": value for day, value in values["A"].items() if value}


@pytest.mark.parametrize(
    ("event", "origin"),
    [
        ("2021-04-28 earnings time=before_open", "04-27"),
        ("2021-04-28 earnings time=after_close", "04-28"),
        ("2021-04-28 earnings time=12:30", "04-27"),
        ("2021-04-28 earnings time=16:00", "04-28"),
        ("2021-04-28 earnings time=19:00Z", "04-27"),
        ("2021-04-28 earnings time=21:05+01:00", "04-28"),
        ("2021-05-01 earnings", "04-30"),  # a Saturday
        ("2021-04-01 earnings time=after_close", "04-01"),  # before Good Friday
    ],
)
def test_a_report_is_due_on_the_first_day_that_closes_after_it(event, origin):
    assert marked("earnings", f"A {event}") == {origin: 1}


def test_the_days_around_a_report_and_a_weeks_span():
    report = "A 2021-04-28 earnings time=before_open"
    assert marked("before_earnings", report) == {"04-26": 1}
    assert marked("after_earnings", report) == {"04-28": 1}
    assert list(marked("earnings", report, horizon=5)) == [
        "04-21",
        "04-22",
        "04-23",
        "04-26",
        "04-27",
    ]


def test_a_report_counts_from_its_announcement_or_else_from_30_days_before():
    report = "A 2021-04-28 earnings time=before_open"
    assert min(marked("earnings", report, horizon=63)) == "03-29"
    assert min(marked("earnings", f"{report} announced=2021-02-10", horizon=63)) == "02-10"
    assert marked("earnings", f"{report} announced=2021-04-28") == {}


def test_a_date_that_is_announced_later_takes_the_place_of_the_earlier():
    first = "A 2021-04-28 earnings time=before_open announced=2021-03-01"
    moved = "A 2021-05-12 earnings time=before_open announced=2021-04-26"
    assert marked("earnings", first, moved) == {"05-11": 1}
    assert list(marked("earnings", first, moved, horizon=5))[:4] == [
        "04-21",
        "04-22",
        "04-23",
        "05-05",
    ]


def test_dates_are_known_from_the_notice_until_the_next_report_could_come():
    known = marked("earnings_known", "A 2021-04-28 earnings")
    assert (min(known), max(known)) == ("03-29", "07-13")


def test_the_lift_is_the_mean_of_earlier_reactions_drawn_towards_the_typical_one():
    days = ["2021-02-03", "2021-05-05", "2021-08-04"]
    reports = [f"A {day} earnings time=before_open" for day in days]
    ranges = BARS[BARS.symbol == "A"].set_index("date").eval("log(high / low)")[days].to_numpy()
    habits = [0.5, (ranges[0] + 6 * 0.5) / 7, (ranges[:2].sum() + 6 * 0.5) / 8]
    assert list(marked("earnings_lift(range, 0.5)", *reports).values()) == pytest.approx(habits)
    week = marked("earnings_lift(range, 0.5)", *reports, horizon=5)
    assert week["01-27"] == pytest.approx(np.log((4 + np.exp(0.5)) / 5))


def test_without_a_time_the_hour_is_learnt_from_earlier_reports():
    bars, events = with_reports(market(["EARLY", "LATE"], 600), late={"EARLY": False, "LATE": True})
    chances = feature_values(bars, "earnings", events=events)["earnings"].groupby("symbol").shift()
    on_the_day = chances[list(zip(events.symbol, events.reacts, strict=True))].groupby("symbol")
    assert on_the_day.first()["EARLY"] == 0.5
    assert (on_the_day.nth(slice(3, None)) > 0.95).all()


def on_reports(bars, events, given):
    rows = nextclose.backtest(bars, events=given)
    rows["inside"] = rows.actual_close.between(rows.lower_95, rows.upper_95)
    reacts = pd.MultiIndex.from_frame(rows[["symbol", "target_date"]]).isin(
        list(zip(events.symbol, events.reacts, strict=True))
    )
    return rows[reacts], rows[~reacts]


def test_each_symbol_is_widened_by_its_own_habit_and_one_without_dates_is_left_alone():
    sizes = {"CALM": 1.5, "UNDATED": 4, "WILD": 6}
    bars, events = with_reports(market(list(sizes), 1500), sizes, late=True)
    reports, others = on_reports(bars, events, events[events.symbol != "UNDATED"])
    names = ["volatility", "forecast_range", "forecast_volume"]
    lately = [
        rows[rows.target_date > "2024"].groupby("symbol")[names].median()
        for rows in (reports, others)
    ]
    widening = lately[0] / lately[1]
    assert (widening.loc["WILD"] > 1.5 * widening.loc["CALM"]).all()
    assert widening.loc["WILD", "volatility"] > 3.5
    assert (widening.loc["UNDATED"] < 1.5).all()
    assert reports.earnings[reports.symbol == "UNDATED"].isna().all()
    assert reports.earnings[reports.symbol == "WILD"].all()


def test_the_bounds_hold_on_report_days_only_with_the_dates():
    bars, events = with_reports(market(12, 1500), 4)
    assert on_reports(bars, events, None)[0].inside.mean() < 0.6
    for rows in on_reports(bars, events, events):
        assert rows.inside.mean() == pytest.approx(0.95, abs=0.03)


def test_one_symbols_first_known_date_widens_its_bounds_by_the_typical_reaction():
    bars = BARS[BARS.symbol == "A"]
    plain = nextclose.forecast(bars).iloc[0]
    due = nextclose.forecast(bars, events=events_of("a 2021-10-18 earnings time=after_close")).iloc[
        0
    ]
    assert pd.isna(plain.earnings) and due.earnings
    assert 2.5 < due.volatility / plain.volatility < 4
    assert due.forecast_volume / plain.forecast_volume > 2
    assert due.forecast_return == plain.forecast_return


def test_events_of_other_symbols_get_a_warning():
    with pytest.warns(UserWarning, match="other symbols than the bars, such as AAPL.O"):
        nextclose.forecast(BARS, events=events_of("AAPL.O 2021-10-19 earnings"))
