from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextclose.bars.checks import (
    LOOKBACK,
    REJECTED_SCHEMA,
    as_received,
    check_bars,
    missing_days,
)
from nextclose.bars.table import PRICES, VALUES
from nextclose.calendars.trading_days import get_calendar
from tests.bars.made_bars import (
    BAD_BARS,
    assert_same,
    bars_of,
    only,
    read_bars,
    read_twins,
    returns,
    scaled,
    walk,
)

NEW_YORK = get_calendar("XNYS")
SEEDS = st.integers(0, 10_000)
CRASHES = [("AAPL", "2000-09-29"), ("AIG", "2008-09-15"), ("OXY", "2020-03-09")]


def check(*frames):
    return check_bars(bars_of(*frames), NEW_YORK)


def findings(checked):
    return [(row["action"], row["reason"]) for row in checked.rejected.to_pylist()]


def set_aside(checked):
    rows = checked.rejected.to_pylist()
    return {(row["symbol"], str(row["date"])) for row in rows if row["action"] == "set aside"}


def dirty(seed, symbol="A", count=260):
    """Bars with every kind of fault, close enough together to meet."""
    rng = np.random.default_rng(seed)
    frame = walk(count, symbol=symbol, seed=seed, calendar="24/5")
    values = frame[list(VALUES)].to_numpy(copy=True)
    for row in rng.integers(0, count, 40):
        rows = slice(row, row + rng.choice([1, 1, 2, 3, 30]))
        factor = rng.choice([100, 0.01, 2, 0.5, 0.63, 3.3])
        match rng.integers(8):
            case 0 | 1:
                values[rows, :5] *= factor
            case 2:
                values[rows, rng.integers(6)] *= factor
            case 3:
                values[rows, rng.integers(6)] = rng.choice([0, -1, np.nan, np.inf])
            case 4:
                values[rows] = np.nan
            case 5:
                values[rows, :4], values[rows, 5] = values[row - 1, 3], 0
            case 6:
                values[row : row + 50 : 2, :5] *= factor
            case 7:  # a dividend in the close, in the adjusted close, in both or in the list alone
                frame.loc[row, "dividend"] = values[row - 1, 3] * rng.choice([0.02, 0.08, 0.3])
                values[row:, :4] *= rng.choice([1, 0.92, 0.7])
                values[row:, 4] *= rng.choice([1, 0.92, 0.7, 1.08])
    frame[list(VALUES)] = values
    frame.loc[rng.integers(0, count, 3), "split"] = 2
    twins = frame.sample(9, random_state=rng)
    twins["close"] *= rng.choice([1, 1.001, np.nan], 9)
    return pd.concat([frame, twins])


@pytest.fixture(scope="module")
def large(us_large):
    return bars_of(us_large)


def test_sound_bars_come_back_uncopied():
    bars = bars_of(walk(), walk(symbol="B", seed=1)).select(["A", "NONE", "B"])
    checked = check_bars(bars, NEW_YORK)
    assert checked.bars is bars
    assert (checked.rejected, checked.doubted) == (REJECTED_SCHEMA.empty_table(), {})


@pytest.mark.parametrize("symbols", [[], ["NONE"]])
def test_no_rows(symbols):
    bars = bars_of(walk()).select(symbols)
    assert check_bars(bars, NEW_YORK).bars is bars
    assert missing_days(bars, NEW_YORK).tolist() == [0] * len(symbols)


@pytest.mark.parametrize(
    ("faults", "reason", "blanked"),
    [
        ({"open": 0}, "open, high or low not a positive number", {"open"}),
        ({"high": np.inf, "low": -1}, "open, high or low not a positive number", {"high", "low"}),
        ({"high": 40, "low": 60}, "high below low", {"high", "low"}),
        ({"low": 0.5}, "impossibly wide range", {"high", "low"}),
        (
            {"open": 0.5, "high": 0.6, "low": 0.4},
            "range without the close",
            {"open", "high", "low"},
        ),
        ({"open": 70}, "open outside the day's range", {"open"}),
        ({"adj_close": -1}, "broken adjusted close", {"adj_close"}),
        ({"adj_close": np.inf}, "broken adjusted close", {"adj_close"}),
        ({"adj_close": 4500}, "broken adjusted close", {"adj_close"}),
        ({"volume": -5}, "impossible volume", {"volume"}),
    ],
)
def test_a_bad_value_beside_a_good_close_is_blanked(faults, reason, blanked):
    frame = walk()
    frame.loc[79, list(faults)] = list(faults.values())
    checked = check(frame)
    assert findings(checked) == [("repaired", reason)]
    assert {name for name in VALUES if np.isnan(getattr(checked.bars, name)[79])} == blanked
    assert not checked.doubted


def test_a_range_that_just_misses_the_close_is_widened():
    frame = walk()
    frame.loc[9, "close"] = frame.high[9] * 1.0005
    assert check(frame).bars.high[9] == frame.close[9]


@pytest.mark.parametrize(("close", "doubted"), [(0, True), (np.inf, True), (np.nan, False)])
def test_a_bad_last_close_raises_doubt_but_an_empty_row_does_not(close, doubted):
    frame = walk()
    frame.loc[79, "close"] = close
    checked = check(frame)
    assert (len(checked.bars), "A" in checked.doubted) == (79, doubted)


def test_the_later_twin_wins_unless_it_is_empty():
    frame = walk()
    later = scaled(frame.tail(1), 1.01)
    checked = check(frame, later, later.assign(close=np.nan))
    assert checked.bars.close[-1] == later.close.item()
    assert findings(checked) == [("set aside", "duplicate date"), ("set aside", "empty row")]
    assert not checked.doubted


def test_filler_goes_by_calendar_and_flatness():
    frame = walk(10)
    holiday, last = frame.tail(1).assign(date=pd.Timestamp("2021-01-18")), frame.close[9]
    flat = holiday.assign(open=last, high=last, low=last, volume=0)
    for filler in (flat, holiday):
        checked = check(frame, filler)
        assert (findings(checked), checked.doubted) == ([("set aside", "holiday filler")], {})
    assert not findings(check(frame, flat.assign(date=pd.Timestamp("2021-01-19"))))
    assert not findings(check(frame, scaled(holiday, 1.01)))


def test_a_funds_flat_bars_are_kept_on_days_that_the_calendar_lacks():
    frame = walk(calendar="24/5")
    assert not findings(
        check(frame.assign(open=frame.close, high=frame.close, low=frame.close, volume=0))
    )


@pytest.mark.parametrize("columns", [VALUES, ["volume"], []])
@pytest.mark.parametrize("factor", [100, 0.01, 10, 0.25, 0.5, 2, 2 / 3])
def test_false_jumps(factor, columns):
    def run(frame):
        return check_bars(only(bars_of(frame), *columns), NEW_YORK)

    frame = walk()
    truth, day = returns(bars_of(frame)), frame.date[60]
    spike = run(scaled(frame, factor, [60]))
    assert [action for action, _ in findings(spike)] == ["set aside"]
    assert returns(spike.bars).sum() == pytest.approx(truth.sum())

    shifted = scaled(
        scaled(frame, factor, slice(60, None)), 1 / factor, slice(60, None), ["volume"]
    )
    assert run(shifted[:61]).doubted["A"][0] == day.date()
    confirmed = run(shifted)
    assert np.flatnonzero(confirmed.bars.rebased).tolist() == [60]
    assert not confirmed.doubted
    assert np.array_equal(confirmed.bars.close, shifted.close.drop(60))


def test_a_small_split_is_caught_where_it_is_listed_but_not_applied():
    frame = walk()
    frame.loc[60, "split"] = 1.25
    assert not findings(check(frame))
    unapplied = check(scaled(frame, 0.8, slice(60, None)))
    assert findings(unapplied)[0] == ("set aside", "split not applied")


def test_a_jump_that_the_adjusted_close_explains_is_kept():
    frame = scaled(walk(), 0.25, slice(60, None), ["open", "high", "low", "close"])
    assert not findings(check(frame))
    assert returns(check(scaled(frame, 3, [58], ["adj_close"])).bars).abs().max() < 0.05


def test_a_marked_change_of_units_is_no_jump():
    frame = scaled(walk(), 100, slice(79, None))
    assert not findings(check(frame.assign(rebased=frame.index == 79)))


def test_missing_days():
    bars = bars_of(walk().drop([0, 5, 6]), walk(symbol="B", calendar="24/7"))
    assert missing_days(bars.select(["A", "NONE", "B"]), NEW_YORK).tolist() == [2, 0, 0]


@given(SEEDS)
def test_checked_bars_are_valid(seed):
    bars = check(dirty(seed)).bars
    assert (np.diff(bars.date) > np.timedelta64(0)).all() and np.isfinite(bars.close).all()
    prices = np.array([getattr(bars, name) for name in PRICES])
    assert not (np.isinf(prices) | (prices <= 0) | np.isinf(bars.volume) | (bars.volume < 0)).any()
    assert not ((prices[:4] > bars.high * 1.00001) | (prices[:4] < bars.low / 1.00001)).any()
    assert returns(bars).abs().max() < np.log(20)


@given(SEEDS, st.integers(0, 360))
def test_neither_later_bars_nor_other_symbols_matter(seed, days):
    cut = np.datetime64("2021-01-04") + days
    whole = check(dirty(seed + 1, "B"), dirty(seed), dirty(seed + 2, "C"))
    own = bars_of(dirty(seed))
    early = check_bars(own.where(own.date <= cut), NEW_YORK)
    assert_same(early.bars, whole.bars.where(whole.bars.date <= cut).select(["A"]))
    same_rows = (pc.field("symbol") == "A") & (pc.field("date") <= cut.item())
    assert early.rejected == whole.rejected.filter(same_rows)


@given(SEEDS, st.floats(1e-6, 1e6), st.floats(1e-6, 1e6))
def test_units_do_not_matter(seed, price, volume):
    frame = dirty(seed)
    rescaled = scaled(frame, price, columns=frame.columns.intersection([*PRICES, "dividend"]))
    plain, other = check(frame), check(rescaled.assign(volume=frame.volume * volume))
    assert (findings(plain), set_aside(plain)) == (findings(other), set_aside(other))


@given(SEEDS)
def test_memory_ends_at_lookback(seed):
    received = bars_of(dirty(seed, count=400))
    whole = check_bars(received, NEW_YORK).bars
    for row in range(LOOKBACK, len(whole), 20):
        recent = received.where(received.date >= whole.date[row - LOOKBACK])
        late = check_bars(recent, NEW_YORK).bars
        assert_same(*(bars.where(bars.date >= whole.date[row]) for bars in (late, whole)))


@given(SEEDS)
def test_as_received_undoes_the_checks(seed):
    first = check(dirty(seed), walk(3, symbol="EMPTY").assign(close=np.nan), dirty(seed + 1, "B"))
    again = check_bars(as_received(first.bars, first.rejected), NEW_YORK)
    assert_same(first.bars, again.bars)
    assert (first.rejected, first.doubted) == (again.rejected, again.doubted)


def test_large_stocks_keep_their_crashes(large):
    aside = set_aside(check_bars(large, NEW_YORK))
    assert aside == {("EXPE", "2011-12-21")}  # a spin-off that the adjusted close misstates


@pytest.mark.parametrize("columns", [["open", "high", "low"], ["volume"], ["adj_close"], []])
def test_crashes_are_kept_on_less_evidence(large, columns):
    bars = only(large.select([symbol for symbol, _ in CRASHES]), *columns)
    assert not set_aside(check_bars(bars, NEW_YORK)) & set(CRASHES)


@pytest.mark.parametrize(("name", "calendar"), BAD_BARS.items())
def test_yahoos_errors_give_the_returns_of_their_corrected_twins(shared, name, calendar):
    bad, fixed = read_twins(shared, name)
    kept = check_bars(bad, get_calendar(calendar)).bars
    found, truth = returns(kept).dropna(), returns(fixed.where(np.isin(fixed.date, kept.date)))
    assert len(found) >= len(fixed) - 5
    assert found.to_numpy() == pytest.approx(truth[found.index].to_numpy(), abs=1e-4)


def test_a_currencys_false_close(shared):
    checked = check_bars(read_bars(shared, "world").select(["NOK=X"]), get_calendar("24/5"))
    assert set_aside(checked) == {("NOK=X", "2020-03-20")}
    assert not checked.bars.rebased.any()


def test_rough_stocks_lose_their_junk_and_keep_their_real_moves(shared):
    checked = check_bars(read_bars(shared, "us_rough"), NEW_YORK)
    moves = returns(checked.bars).abs()
    assert moves["EMP"].max() < 0.41
    assert moves["MDXH"].max() < 1
    assert checked.doubted["EAI"] == (date(2024, 3, 8), "unexplained jump")
    for symbol, day in [("AMAM", "2024-01-08"), ("PRTA", "2018-04-23"), ("KIQ", "2009-06-05")]:
        assert moves[symbol, day] > 0.69


def test_the_largest_and_smallest_numbers_raise_no_warning():
    bars = only(bars_of(walk(4)))
    checked = check_bars(replace(bars, close=np.array([1e308, 5e-324, 1e308, 1e308])), NEW_YORK)
    assert checked.bars.close.tolist() == [1e308] * 3
