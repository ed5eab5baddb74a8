"""Figures against statsmodels and scikit-learn, and verdicts against planted truth."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import diebold_mariano_test
from threadpoolctl import threadpool_limits

import nextclose
from nextclose import Settings
from tests.evaluation.test_significance import hac_t
from tests.simulate import market, plain

SIGNALS = np.array([0.4, 0.3, 0.15, 0, 0, 0, 0])
BARS = market(7, 700, signal=SIGNALS).drop([400, *range(4200, 4700)])
MODEL = Settings(features=["return"], pooled=False, ridge=0, prior=0)


@pytest.fixture(scope="module")
def rows():
    return nextclose.backtest(BARS, settings=MODEL)


@pytest.fixture(scope="module")
def symbols(rows):
    return nextclose.evidence(rows).symbols.set_index("symbol")


def test_each_symbols_figures(rows, symbols):
    for symbol, own in rows.dropna(subset="actual_return").groupby("symbol"):
        actual, forecast = own.actual_return, own.forecast_return
        close = BARS[BARS.symbol == symbol].set_index("date").close
        mean = np.log(close).diff().expanding().mean()[own.origin_date].to_numpy()
        dm = diebold_mariano_test(actual, 0 * actual, forecast)
        cw = hac_t(actual**2 - ((actual - forecast) ** 2 - forecast**2))
        expected = {
            "forecasts": len(own),
            "hit_rate": (np.sign(actual) == np.sign(forecast)).mean(),
            "always_up": (actual > 0).mean(),
            "dm_statistic": dm.statistic,
            "dm_p": dm.pvalue,
            "cw_statistic": cw,
            "cw_p": norm.sf(cw),
        }
        for suffix, rule in {"": forecast, "_no_change": 0 * actual, "_mean": mean}.items():
            expected[f"mae{suffix}"] = mean_absolute_error(actual, rule)
            expected[f"rmse{suffix}"] = root_mean_squared_error(actual, rule)
        for name, rule in {"r2": "rmse_no_change", "r2_vs_mean": "rmse_mean"}.items():
            expected[name] = 1 - (expected["rmse"] / expected[rule]) ** 2
        for level in (80, 95):
            inside = own.actual_close.between(own[f"lower_{level}"], own[f"upper_{level}"])
            expected[f"coverage_{level}"] = inside.mean()
        usual = np.log(BARS[BARS.symbol == symbol].set_index("date").volume).rolling(22).mean()
        volume = np.log(own.actual_volume.to_numpy())
        misses = (
            root_mean_squared_error(volume, v)
            for v in (np.log(own.forecast_volume), usual[own.origin_date])
        )
        expected["volume_r2"] = 1 - np.divide(*misses) ** 2
        assert symbols.loc[symbol, list(expected)].to_dict() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("test", ["dm", "cw"])
def test_the_correction_is_benjamini_hochberg_over_the_symbols_with_enough_days(symbols, test):
    expected = multipletests(symbols[f"{test}_p"].drop("S006"), method="fdr_bh")[1]
    np.testing.assert_allclose(symbols[f"{test}_q"], [*expected, np.nan])


def test_the_overall_test_takes_a_day_as_one_observation(rows):
    (overall,) = nextclose.evidence(rows).overall.itertuples()
    gain = rows.actual_return**2 - (rows.actual_return - rows.forecast_return) ** 2
    assert overall.dm_statistic == pytest.approx(
        hac_t(gain.groupby(rows.target_date).mean().dropna())
    )
    assert overall.r2 == pytest.approx(gain.sum() / (rows.actual_return**2).sum())


def test_a_planted_signal_is_found_and_each_forecast_carries_the_verdict(symbols):
    verdicts = symbols.verdict
    assert set(verdicts[:2]) == {"beats_naive"}
    assert "beats_naive" not in set(verdicts[3:])
    assert verdicts.S006 == "too_little_data"
    assert nextclose.forecast(BARS, settings=MODEL).verdict.tolist() == verdicts.tolist()


def test_the_default_finds_a_signal_planted_in_a_pool():
    verdicts = nextclose.forecast(market(10, 1000, signal=0.2)).verdict
    assert (verdicts == "beats_naive").mean() >= 0.8


def test_a_forecast_of_the_right_sign_but_far_too_large_does_not_beat_no_change(rows):
    loud = nextclose.evidence(rows.assign(forecast_return=5 * rows.forecast_return)).symbols.iloc[0]
    assert loud.cw_q < 0.001
    assert loud.verdict == "worse_than_naive"


def test_a_backtest_read_back_in_any_order_gives_the_same_evidence(rows, symbols, tmp_path):
    rows.sample(frac=1, random_state=0).to_parquet(tmp_path / "rows.parquet")
    again = nextclose.evidence(pd.read_parquet(tmp_path / "rows.parquet")).symbols
    pd.testing.assert_frame_equal(again.set_index("symbol").sort_index(), symbols)


def test_a_model_of_price_levels_is_judged_on_returns():
    rows = nextclose.backtest(market(2, 400), preset="textbook")
    assert np.corrcoef(rows.forecast_close, rows.actual_close)[0, 1] > 0.95
    assert (nextclose.evidence(rows).symbols.r2 < 0).all()


def test_200_random_walks_rarely_show_skill():
    """At a true rate of 5%, more than 2 alarms in 20 repeats come once in 13 times."""
    alarms, presets = 0, [Settings(name="default", outputs=()), plain("return", name="plain")]
    for seed in range(20):
        rows = nextclose.backtest(market(200, 330, seed=seed), settings=presets)
        overall = nextclose.evidence(rows).overall
        assert "too_little_data" not in set(overall.verdict)
        alarms += overall.beats_naive > 0
    assert alarms.max() <= 2


def test_the_range_of_yahoos_currencies_gives_no_false_skill(shared):
    """Their high and low come after their close, and so give away the next one."""
    bars = pd.read_parquet(shared / "bars" / "world.parquet")
    bars = bars[bars.symbol.str.endswith("=X")]
    naive = Settings(name="naive", features=["capped(plus(high_over_close, low_over_close))"])
    guarded = Settings(name="guarded", features=["capped(mid_over_close)"])
    rows = nextclose.backtest(bars, preset="default", settings=[naive, guarded])
    symbols = nextclose.evidence(rows).symbols
    r2 = symbols.pivot(index="symbol", columns="preset", values="r2")
    assert len(r2) == 9
    assert r2.naive.median() > 0.1
    assert r2.guarded.max() < 0.001
    assert r2.default.max() < 0.01
    assert "beats_naive" not in set(symbols.verdict[symbols.preset != "naive"])


def test_with_events_the_default_meets_its_targets_on_the_days_that_matter(shared, us_large):
    """On every third symbol, and against GARCH for a few, to keep it quick."""
    score = runpy.run_path(str(shared.parent / "tools" / "score_backtest.py"))["score"]
    bars = us_large[us_large.symbol.isin(sorted(us_large.symbol.unique())[1::3])]
    rows = nextclose.backtest(bars, "2014-01-01", events=shared / "events")
    with threadpool_limits(1):
        figures = score(rows, bars, garch_symbols=8, earnings=shared / "events" / "earnings.csv")
    assert 0.93 <= figures["coverage_95_earnings"] <= 0.97
    assert 0.75 <= figures["coverage_80_earnings"] <= 0.84
    assert figures["coverage_80_ex_dividend"] == pytest.approx(0.8, abs=0.025)
    for level, allowed in {80: 0.005, 95: 0.005, 99: 0.0025}.items():
        assert figures[f"coverage_{level}"] == pytest.approx(level / 100, abs=allowed)
    assert figures["volatility_ratio"] == pytest.approx(1, abs=0.06)
    assert figures["prob_up_worst_fifth"] <= 0.03
    assert figures["pinball_vs_garch"] <= 0.95


@pytest.mark.slow
def test_the_default_meets_its_targets_beside_rough_symbols(shared, us_large):
    score = runpy.run_path(str(shared.parent / "tools" / "score_backtest.py"))["score"]
    rough = pd.read_parquet(shared / "bars" / "us_rough.parquet")
    bars = pd.concat([us_large, rough.assign(date=pd.to_datetime(rough.date))])
    rows = nextclose.backtest(bars, "2014-01-01")
    with threadpool_limits(1):
        figures = score(rows, us_large, garch_symbols=40)
    assert figures["days_forecast"] >= 0.999
    assert figures["return_r2_median"] >= 0.0012
    assert figures["return_r2_p5"] >= -0.0015
    assert figures["pinball_vs_garch"] <= 0.96
    assert figures["range_r2_vs_har"] >= 0.065
    assert figures["volume_r2_vs_har"] >= 0.13
    for level in (80, 95):
        for days, allowed in {"": 0.005, "_quiet": 0.015, "_wild": 0.015}.items():
            assert figures[f"coverage_{level}{days}"] == pytest.approx(level / 100, abs=allowed)
