"""Dividend adjustments, held to Yahoo's real errors, to sound histories and to planted truth."""

import numpy as np
import pandas as pd
import pytest

from nextclose import read_prices
from nextclose.bars.checks import as_received, check_bars
from nextclose.bars.returns import dividends_paid, quoted_returns
from nextclose.calendars.trading_days import get_calendar
from tests.bars.made_bars import assert_same, bars_of, returns, scaled, walk

EX = 60  # the row that goes ex
QUOTES = ["open", "high", "low", "close"]


def check(frame):
    return check_bars(bars_of(frame), get_calendar("24/7"))


def reasons(checked):
    return [reason for reason in checked.rejected["reason"].to_pylist() if "adjust" in reason]


def paying(frame=None, *, falls, adjusted, listed=None, gain=np.nan, row=EX):
    """Bars whose close falls by one share of the price, with others adjusted for and listed."""
    frame = scaled(walk() if frame is None else frame, 1 - falls, slice(row, None), QUOTES)
    frame = scaled(frame, (1 - falls) / (1 - adjusted), slice(row, None), ["adj_close"])
    frame.loc[row, ["dividend", "capital_gain"]] = frame.close[row - 1] * np.array(
        [falls if listed is None else listed, gain]
    )
    return frame


TRUTH = returns(bars_of(walk()))


def test_no_return_of_a_real_bad_pair_is_far_from_its_twins(shared):
    twins = sorted((shared / "bad-bars").glob("*-fixed.csv"))
    assert len(twins) >= 10
    for twin in twins:
        used = returns(check(read_prices(str(twin).replace("-fixed", ""), symbol="A")).bars)
        right = read_prices(twin, symbol="A").set_index(["symbol", "date"]).adj_close
        right = np.log(right.reindex(used.index)).diff()
        assert (used - right).abs().max() < 0.002, twin.name
        assert used.isna().sum() <= 3, twin.name


def test_sound_files_and_corrected_twins_are_left_alone(shared):
    files = [*(shared / "bad-bars").glob("*no-bad-divs.csv"), *shared.glob("bad-bars/*-fixed.csv")]
    assert len(files) >= 13
    for file in files:
        assert not reasons(check(read_prices(file, symbol="A"))), file.name


def test_large_shares_lose_under_one_return_in_100_000(shared, us_large):
    paid = pd.read_csv(shared / "events" / "dividends.csv", parse_dates=["date"])
    paid = paid[["symbol", "date", "amount"]].rename(columns={"amount": "dividend"})
    listed = us_large.astype({"symbol": "str"}).merge(paid, how="left")
    assert listed.dividend.count() > 14_000
    assert len(reasons(check(listed))) < len(listed) / 100_000
    # yfinance's default: the close is adjusted, and the dividends are still listed.
    adjusted = listed[["symbol", "date", "dividend"]].assign(close=listed.adj_close)
    assert len(reasons(check(adjusted))) < len(listed) / 100_000


@pytest.mark.parametrize(
    "fault",
    [
        {"falls": 0.15, "adjusted": 0},
        {"falls": 0.45, "adjusted": 0.0045},
        {"falls": 0.015, "adjusted": 0.00015},
        {"falls": 0.1, "adjusted": 0.2},
        {"falls": 0.06, "adjusted": 0.118, "gain": 0.058},
        {"falls": 0.1, "adjusted": 0, "listed": 0.01, "gain": 0.09},
    ],
    ids=["missing", "in pounds", "small", "twice", "gain twice", "gain missing"],
)
def test_a_wrong_adjustment_is_repaired_from_the_listed_cash(fault):
    checked = check(frame := paying(**fault))
    assert reasons(checked) == ["wrong adjustment", "after a wrong adjustment"]
    np.testing.assert_allclose(returns(checked.bars), TRUTH, atol=1e-12)
    assert_same(as_received(checked.bars, checked.rejected), bars_of(frame))


@pytest.mark.parametrize(
    "sound",
    [
        {"falls": 0.3, "adjusted": 0.3},
        {"falls": 0.1, "adjusted": 0.1, "listed": 0.01, "gain": 0.09},
        {"falls": 0.1, "adjusted": 0.1, "listed": np.nan},
        {"falls": 0.004, "adjusted": 0.004, "listed": 0.4},
        {"falls": 0.01, "adjusted": 0.01, "listed": 0.04},
        {"falls": 0.02, "adjusted": 0.02, "listed": 0.01},
        {"falls": 0, "adjusted": 0, "listed": 0.06},
    ],
    ids=[
        "special",
        "with a gain",
        "unlisted",
        "listed in pence",
        "in old shares",
        "in new shares",
        "adjusted already",
    ],
)
def test_a_right_adjustment_stands(sound):
    checked = check(paying(**sound))
    assert not len(checked.rejected)
    np.testing.assert_allclose(returns(checked.bars), TRUTH, atol=1e-12)


@pytest.mark.parametrize(
    ("frame", "lost"),
    [
        (paying(falls=0, adjusted=0.08, listed=0.08), [EX]),
        (paying(falls=0.08, adjusted=0.0008, listed=0.0008), [EX]),
        (paying(falls=0.15, adjusted=0).drop(columns="adj_close"), [EX]),
        (paying(falls=-0.1, adjusted=0, listed=0.1).drop(columns="adj_close"), [EX]),
        (paying(falls=0.05, adjusted=0.02, listed=0.08), [EX]),
        (scaled(paying(falls=0, adjusted=0.08), 0.92, slice(EX + 5, None)), [EX, EX + 5]),
        (
            paying(
                paying(falls=0.05, adjusted=0.05),
                falls=0.01,
                adjusted=0.05,
                listed=0.05,
                row=EX + 1,
            ),
            [EX + 1],
        ),
        (paying(paying(falls=0.15, adjusted=0), falls=0.03, adjusted=0.03, row=EX + 2), [EX + 2]),
    ],
    ids=[
        *("no fall", "a hundredth", "no adjusted close", "twice in the only close", "unsettled"),
        *("listed early", "listed again", "behind a blank"),
    ],
)
def test_a_doubted_adjustment_is_no_return(frame, lost):
    checked = check(frame)
    used = returns(checked.bars)
    assert np.flatnonzero(used.isna()).tolist() == [0, *lost]
    assert reasons(checked).count("doubted adjustment") == len(lost)
    assert (used - TRUTH).abs().max() < 1e-12


@pytest.mark.parametrize(
    "frame",
    [
        paying(falls=0.25, adjusted=0.004, listed=0.4),
        paying(falls=0.05, adjusted=0, listed=0.1),
        paying(falls=0.15, adjusted=0.3, listed=0.3),
    ],
    ids=["a crash, with cash in pence", "missing on a good day", "doubled in both"],
)
def test_no_repair_makes_an_unusual_return(frame):
    checked = check(frame)
    assert reasons(checked) == ["doubted adjustment"] and np.isnan(returns(checked.bars).iloc[EX])


def test_a_yearly_rate_on_every_row_is_no_payment():
    frame = scaled(walk(), 0.9, slice(EX, None)).assign(dividend=5.0)
    assert not len(check(frame).rejected)


def test_a_halted_share_s_restated_price_is_no_return():
    prices = np.repeat([0.053, 0.1203], [8, 8])
    frame = walk(16).assign(**dict.fromkeys([*QUOTES, "adj_close"], prices), volume=0.0)
    assert returns(check(frame).bars).abs().max() == 0


def test_a_dividend_of_half_the_price_is_no_split():
    bars = check(frame := paying(falls=0.5, adjusted=0.5)).bars
    assert quoted_returns(bars)[EX] == pytest.approx(np.log(frame.close[EX] / frame.close[EX - 1]))
    assert dividends_paid(bars)[EX] == pytest.approx(frame.dividend[EX])
