"""Whether a symbol's bounds have held, judged on backtests whose bounds are right by design."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nextclose
from nextclose.model.forecasts import BACKTEST_VALUES
from tests.simulate import market


def verdicts(widths, days=750, horizon=1, seed=0):
    """Of symbols with normal returns, whose bounds are the true ones times these widths."""
    walk = np.random.default_rng(seed).normal(0, 0.01, (len(widths), days + horizon)).cumsum(axis=1)
    actual = (walk[:, horizon:] - walk[:, :-horizon]).ravel()
    rows = dict.fromkeys(BACKTEST_VALUES, np.nan) | {"preset": "made", "calendar": "24/5"}
    rows |= {"symbol": np.repeat([f"S{i:03}" for i in range(len(widths))], days), "thin": False}
    rows |= {"target_date": np.tile(pd.bdate_range("2020", periods=days), len(widths))}
    rows |= {"actual_return": actual, "actual_close": np.exp(actual), "horizon": horizon}
    for level in (80, 95):
        reach = np.repeat(widths, days) * stats.norm.ppf(0.5 + level / 200) * 0.01 * horizon**0.5
        rows |= {f"lower_{level}": np.exp(-reach), f"upper_{level}": np.exp(reach)}
    frame = pd.DataFrame(rows).assign(forecast_return=0.0, constant_return=0.0)
    return nextclose.evidence(frame).symbols.bounds_verdict.tolist()


@pytest.mark.parametrize("horizon", [1, 21])
def test_among_many_right_bounds_hardly_any_is_called_wrong(horizon):
    markets = [set(verdicts([1] * 50, horizon=horizon, seed=seed)) for seed in range(20)]
    assert sum(found != {"calibrated"} for found in markets) <= 2


def test_wrong_ones_are_named():
    assert verdicts([0.75, 1, 1.4, 1]) == ["too_narrow", "calibrated", "too_wide", "calibrated"]
    assert verdicts([0.4, 1], horizon=21) == ["too_narrow", "calibrated"]
    assert verdicts([0.5], days=249) == ["too_little_data"]


def test_a_forecast_has_its_symbols_and_a_model_without_bounds_has_none():
    bars = market(2, 400)
    assert nextclose.forecast(bars).bounds_verdict.tolist() == ["calibrated"] * 2
    assert nextclose.forecast(bars, "2021-06-01").bounds_verdict.tolist() == ["too_little_data"] * 2
    assert nextclose.forecast(bars, preset="autoregression").bounds_verdict.isna().all()
