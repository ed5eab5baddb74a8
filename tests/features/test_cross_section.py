"""Ranks, z-scores and groups' means, against pandas."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import Settings
from nextclose.pipeline import runner, universe
from tests.simulate import assert_same_forecasts, feature_values, market, rough_market

BARS = rough_market().assign(
    x=lambda b: np.random.default_rng(0).choice([np.nan, 1, 2, 2.5, 7], len(b)),
    sector=lambda b: b.symbol.map({"S000": "oil", "S001": "oil", "S002": "tech", "S004": "tech"}),
)
BY_DAY = BARS.groupby("date").x


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rank(column(x))", BY_DAY.rank(pct=True)),
        (
            "zscore(column(x))",
            (BARS.x - BY_DAY.transform("mean"))
            / BY_DAY.transform("std").replace(0, np.inf).fillna(np.inf),
        ),
        ("group(sector, column(x))", BARS.groupby(["date", "sector"]).x.transform("mean")),
        ("rank(minus(column(x), market(column(x))))", BY_DAY.rank(pct=True)),
    ],
    ids=["rank", "zscore", "group", "nested"],
)
@pytest.mark.parametrize("cells", [1, 10**6])
def test_it_agrees_with_pandas_in_any_batches(name, expected, cells, monkeypatch):
    monkeypatch.setattr(universe, "BATCH_CELLS", cells)
    np.testing.assert_allclose(feature_values(BARS, name)[name], expected, atol=1e-12)


def test_a_running_sums_rounding_breaks_no_tie():
    bars = market(4, 200).assign(x=lambda b: np.where(b.date < "2021-06", b.volume / 7e5, 0.1))
    assert set(
        feature_values(bars, "rank(mean(column(x), 3))").groupby("symbol").tail(50).iloc[:, 0]
    ) == {0.625}


def test_a_forecast_is_its_backtests_whatever_the_batches_and_workers(monkeypatch):
    bars = market(6, 200).assign(sector=lambda b: b.symbol > "S002")
    mine = Settings(add_features=["lag(rank(return), 2)", "zscore(range)", "group(sector, return)"])
    past = nextclose.backtest(bars, bars.date.max(), settings=mine)
    monkeypatch.setattr(universe, "BATCH_CELLS", 1)
    monkeypatch.setattr(runner, "cores", lambda: 3)
    eve = pd.Timestamp(past.origin_date[0])
    assert_same_forecasts(nextclose.forecast(bars, eve, settings=mine), past, 1e-9, 1e-6)
