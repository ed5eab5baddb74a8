"""A long-short book on a backtest's forecasts."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import InputError
from tests.simulate import market, plain, thinned

BARS = market(20, 400)
LAG = plain("return", pooled=True)


@pytest.fixture(scope="module")
def noise():
    return nextclose.backtest(BARS, settings=LAG)


@pytest.mark.parametrize("entry", ["open", "close"])
def test_it_agrees_with_plain_pandas_on_the_bars(noise, entry):
    opens, closes = (
        BARS.pivot(index="date", columns="symbol", values=n) for n in ("open", "close")
    )
    forecast = noise.pivot(index="target_date", columns="symbol", values="forecast_return")
    price = opens if entry == "open" else closes.shift()
    before, after = (r.loc[forecast.index] - 1 for r in (price / closes.shift(), closes / price))
    fifth = forecast.apply(pd.qcut, axis=1, q=5, labels=False)
    weights = ((fifth == 4) * 1 - (fifth == 0)) / 4
    held = weights.shift(fill_value=0)
    gross, turnover = (
        (held * before + weights * after).sum(axis=1),
        (weights - held).abs().sum(axis=1),
    )
    net, ic = gross - turnover * 0.0007, forecast.corrwith(after, axis=1, method="spearman")
    wealth = (1 + net).cumprod()
    expected = {
        "rank_ic": ic.mean(),
        "rank_ic_se": ic.std() / len(ic) ** 0.5,
        "fifth_2": after[fifth == 1].mean(axis=1).mean(),
        "sharpe_gross": gross.mean() / gross.std() * 252**0.5,
        "sharpe_net": net.mean() / net.std() * 252**0.5,
        "turnover": turnover.mean(),
        "break_even_bps": 1e4 * gross.sum() / turnover.sum(),
        "drawdown": (1 - wealth / wealth.cummax().clip(lower=1)).max(),
    }
    found = nextclose.trading(noise.sample(frac=1, random_state=0), 7, entry)
    assert found.overall.iloc[0][list(expected)].to_dict() == pytest.approx(expected, 1e-6)
    np.testing.assert_allclose(found.daily.net, net, atol=1e-12)


def test_a_planted_signal_pays_and_noise_loses_its_costs(noise):
    planted = nextclose.trading(nextclose.backtest(market(20, 400, signal=0.3), settings=LAG))
    row = planted.overall.iloc[0]
    assert row.sharpe_net > 3 and row.rank_ic > 4 * row.rank_ic_se and row.fifth_5 > row.fifth_1
    assert "It paid, by more than" in planted.summary()
    lost = nextclose.trading(noise, 20)
    row = lost.overall.iloc[0]
    assert abs(row.sharpe_gross) < 2 and "It did not pay" in lost.summary()
    assert row.return_gross - row.return_net == pytest.approx(row.turnover * 0.002 * 252)


def test_a_signal_that_is_spent_by_the_open_pays_only_at_the_close(noise):
    gap, day = np.random.default_rng(0).normal(0, 0.01, (2, len(noise)))
    spent = noise.assign(forecast_return=gap, actual_overnight=gap, actual_return=gap + day)
    at_open, at_close = (nextclose.trading(spent, 0, e).overall.iloc[0] for e in ("open", "close"))
    assert at_close.sharpe_gross > 10 and abs(at_open.sharpe_gross) < 2


def test_a_missing_outcome_does_not_change_the_book_and_a_thin_symbol_is_not_in_it(noise):
    holed = noise.assign(actual_return=noise.actual_return.mask(noise.index % 7 == 0))
    assert nextclose.trading(holed).daily.turnover.equals(nextclose.trading(noise).daily.turnover)
    rows = nextclose.backtest(thinned(BARS, "S003"), "2022-06-01", settings=LAG)
    assert set(nextclose.trading(rows).daily.symbols) == {19}


def test_weeks_are_entered_at_their_first_open_and_from_every_weekday():
    rows = nextclose.backtest(BARS, "2022-01-01", settings=plain("return", pooled=True, horizon=5))
    own = BARS[BARS.symbol == "S000"].set_index("date")
    gaps = np.log(own.open.shift(-1) / own.close)[rows.origin_date[rows.symbol == "S000"]]
    np.testing.assert_allclose(rows.actual_overnight[rows.symbol == "S000"], gaps, atol=1e-12)
    found, later = (
        nextclose.trading(rows[rows.target_date > day]) for day in ("2022", "2022-01-03")
    )
    assert found.overall.spans[0] == round(rows.target_date.nunique() / 5)
    assert found.daily.net[10:].tolist() == later.daily.net[9:].tolist()


def test_what_cannot_be_traded_gets_a_message(noise):
    with pytest.raises(InputError, match=r"10 symbols .* at most 9"):
        nextclose.trading(noise[noise.symbol < "S009"])
    with pytest.raises(InputError, match="no open"):
        nextclose.trading(noise.drop(columns="actual_overnight"))
    with pytest.raises(InputError, match="0 to 1,000 basis points"):
        nextclose.trading(noise, -1)
    assert "never traded" in nextclose.trading(noise.assign(forecast_return=0.0)).summary()
