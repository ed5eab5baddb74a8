"""Skill that is too good to be true is named, with the feature that carries it."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import Settings
from tests.evenings import write_settings
from tests.simulate import market, plain, thinned

BARS = market(4, 500)
BARS["tomorrow"] = np.log(BARS.close).groupby(BARS.symbol).diff().shift(-1).fillna(0)
BARS["blurred"] = BARS.tomorrow + np.random.default_rng(0).normal(0, 0.02, len(BARS))
NAMED = r"too good to be true\. It comes from column\({}\),"


@pytest.mark.parametrize("call", [nextclose.forecast, nextclose.backtest, nextclose.fit])
def test_a_column_with_tomorrows_return_is_flagged(call):
    with pytest.warns(UserWarning, match=NAMED.format("tomorrow")):
        call(BARS, settings=Settings(add_features=["column(tomorrow)"]))
    with pytest.warns(UserWarning, match=NAMED.format("blurred")):
        call(BARS, settings=plain("range", "column(blurred)", "lag(return, 1..3)"))


def test_a_strong_ridge_does_not_hide_it_and_nor_does_joining_backtests():
    bars = market(3, 900)
    bars["month"] = np.log(bars.close).groupby(bars.symbol).diff(21).shift(-21).fillna(0)
    with pytest.warns(UserWarning, match=NAMED.format("month")):
        rows = nextclose.backtest(bars, settings=Settings("month", add_features=["column(month)"]))
    both = pd.concat([rows, nextclose.backtest(bars, preset="month")])
    assert "comes from preset custom" in nextclose.evidence(both).cautions[0]
    with pytest.raises(nextclose.InputError, match="give each its own name"):
        nextclose.evidence(pd.concat([rows, rows]))


def test_a_currencys_range_is_flagged_and_a_thin_symbol_is_not():
    then = BARS.close * np.exp(BARS.tomorrow)
    bars = BARS.assign(
        open=BARS.close,
        high=np.maximum(BARS.close, then) * 1.002,
        low=np.minimum(BARS.close, then) / 1.002,
    )
    with pytest.warns(
        UserWarning, match="S000, S002 and S003 .* high_over_close and low_over_close"
    ):
        rows = nextclose.backtest(
            thinned(bars, "S001"), settings=plain("return", "high_over_close", "low_over_close")
        )
    assert "too good" in repr(nextclose.evidence(rows))


@pytest.mark.parametrize("preset", ["default", "autoregression", "week"])
def test_the_crash_of_2020_raises_no_alarm(us_large, preset):
    bars = us_large[(us_large.date > "2017") & (us_large.symbol < "F")]
    with warnings.catch_warnings(action="error"):
        rows = nextclose.backtest(bars, "2020-02-01", "2020-06-30", preset=preset)
    assert "cautions" not in rows.attrs


def test_the_commands_say_so_and_compare_presets(cli):
    BARS.to_parquet("bars.parquet")
    leaky = '[presets.leaky]\nadd_features = ["column(tomorrow)"]'
    write_settings(f'files = ["bars.parquet"]\npreset = "leaky"\n{leaky}')
    words = "It comes from column(tomorrow)"
    assert (
        words in cli("run").stderr
        and words in json.loads(cli("model", "--json").stdout)["cautions"][0]
    )
    assert words in Path("nextclose-store/reports/leaky.html").read_text()
    result = cli("backtest", "--against", "default", "--train-until", "2022-01-03")
    assert words in result.stderr and "leaky is better than default" in result.stdout
    assert "2022-01-04" in result.stdout
