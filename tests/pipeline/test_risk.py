"""A portfolio's risk in Python, for tomorrow and for past days."""

import re

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import InputError
from tests.simulate import PRICES, events_of, market, rough_market

BARS = market(["A", "B", "C"], 420)  # to 1 September 2022
BOOK = {"A": 5000, "B": -2000, "C": 1000}


@pytest.mark.parametrize("level", [90, 97.5, 99, 99.5])
def test_for_one_holding_it_is_that_symbols_own_bound(level):
    row = nextclose.forecast(BARS, levels=[2 * level - 100]).iloc[0]
    for value, side in ((100, "lower"), (-100, "upper")):
        found = nextclose.risk(BARS, {"A": value}, level)
        bound = row[f"{side}_{2 * level - 100:g}"] / row.origin_close - 1
        assert found.var == pytest.approx(-value * bound, rel=0.015)
        assert found.volatility == pytest.approx(100 * row.volatility, rel=0.05)


@pytest.mark.filterwarnings("ignore:.*(No risk is counted|without S0|under 250)")
@pytest.mark.parametrize("days_back", [3, 150, 500])
def test_a_past_day_has_the_risk_that_the_bars_up_to_its_eve_give(days_back):
    bars, book = rough_market(1000), {"S000": 3, "S001": -1, "S002": 2, "S004": 1}
    eve, day = bars.date[bars.symbol == "S000"].iloc[-days_back : 2 - days_back]
    altered = bars.copy()
    altered.loc[(bars.date >= day) & (bars.symbol == "S000"), PRICES] *= 0.9
    live = nextclose.risk(bars[bars.date <= eve], book)
    for given, start in ((bars, None), (altered, day)):
        row = nextclose.backtest_risk(given, book, start=start, end=day).iloc[-1]
        assert (row.target_date, row.holdings) == (day, len(live.contributions))
        assert (row["var"], row.es) == pytest.approx((live.var, live.es), rel=1e-5)


def test_the_outcome_is_what_the_amounts_made():
    past = nextclose.backtest_risk(BARS, BOOK).set_index("target_date")
    returns = BARS.pivot(index="date", columns="symbol", values="adj_close").pct_change()
    np.testing.assert_allclose(past.actual_pnl, (returns @ pd.Series(BOOK))[past.index])


def test_a_backtest_names_the_days_that_a_holding_lacks():
    gone = (BARS.symbol == "B") & (BARS.date > "2022-06") | (BARS.index == 400)
    with pytest.warns(UserWarning) as caught:
        past = nextclose.backtest_risk(BARS[~gone], BOOK, start="2022-07-01")
    assert list(past.attrs["skipped"]) == ["B"] and "without A on 2 days" in str(caught[0].message)


def test_a_report_due_tonight_shows():
    calm = nextclose.risk(BARS, BOOK)
    tonight = events_of(f"C {BARS.date.max():%Y-%m-%d} earnings time=after_close")
    found = nextclose.risk(BARS, BOOK, events=tonight)
    assert found.contributions.var_alone["C"] > 2 * calm.contributions.var_alone["C"]
    assert found.var > calm.var and re.search(r"(?m)^  C .* report$", found.summary())


def test_an_unknown_stale_or_new_holding_is_named():
    number = BARS.groupby("symbol").cumcount()
    others = {"OLD": number < 400, "NEW": number > 410, "YOUNG": number > 300}
    bars = pd.concat(
        [BARS, *(BARS[at & (BARS.symbol == "A")].assign(symbol=s) for s, at in others.items())]
    )
    with pytest.warns(UserWarning) as caught:
        found = nextclose.risk(bars, BOOK | dict.fromkeys([*others, "NONE"], 100), calendar="XNYS")
    assert set(found.skipped) == {"OLD", "NEW", "NONE"} and "YOUNG" in found.contributions.index
    for text in (" ".join(str(each.message) for each in caught), found.summary()):
        assert all(name in text for name in (*others, "NONE"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"holdings": {"X": 1}}, "No holding has a forecast. X: it has no usable bars"),
        ({"holdings": {"A": 1, "a": -1}}, "cancel out"),
        ({"holdings": {"A": np.nan}}, "is no amount"),
        ({"holdings": ["A"]}, "must map symbols to values"),
        ({"level": 0.99}, "Give a percentage"),
        ({"preset": "week"}, "bounds on the next day's return"),
        ({"bars": BARS[BARS.date > "2022"]}, "takes 250 days"),
        (
            {
                "bars": pd.concat([BARS, market(["BTC-USD"], 420, calendar="24/7")]),
                "holdings": {"A": 1, "BTC-USD": 1},
            },
            "days end at different times",
        ),
    ],
)
@pytest.mark.parametrize("call", [nextclose.risk, nextclose.backtest_risk])
def test_what_cannot_be_judged_is_refused(call, arguments, message):
    with pytest.raises(InputError, match=message):
        call(**{"bars": BARS, "holdings": BOOK} | arguments)


def test_on_real_shares_it_holds_and_beats_riskmetrics(us_large):
    listed = us_large.symbol[us_large.date == "2005-01-03"]
    symbols = np.random.default_rng(0).choice(sorted(listed), 20, replace=False)
    bars = us_large[us_large.symbol.isin(symbols)]
    past = nextclose.backtest_risk(bars, dict.fromkeys(symbols, 1), start="2014-01-01")
    ours, beyond = past.attrs["methods"][0], past[past.actual_pnl < -past["var"]]
    assert ours["kupiec_p"] > 0.05 and ours["loss_vs_riskmetrics"] < 0.95
    assert -beyond.actual_pnl.mean() == pytest.approx(beyond.es.mean(), rel=0.15)
