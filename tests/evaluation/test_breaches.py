"""The tests of a value at risk, and its rivals, against other libraries and published figures."""

import numpy as np
import pytest
from arch.univariate import EWMAVariance, ZeroMean
from scipy import stats

from nextclose.evaluation.breaches import christoffersen, kupiec, rivals
from nextclose.evaluation.scenarios import Tail


@pytest.mark.parametrize(
    ("days", "share", "accepted"), [(1000, 0.01, (5, 16)), (510, 0.05, (17, 35))]
)
def test_kupiec_accepts_the_counts_of_his_table(days, share, accepted):
    passed = [n for n in range(60) if kupiec(np.arange(days) < n, share) > 0.05]
    assert (passed[0], passed[-1]) == accepted


def test_christoffersen_is_a_g_test_of_each_day_against_the_one_before():
    breached = np.random.default_rng(0).random(800) < 0.05
    table = stats.contingency.crosstab(breached[:-1], breached[1:]).count
    expected = stats.chi2_contingency(table, False, "log-likelihood").pvalue
    assert christoffersen(breached) == pytest.approx(expected)
    assert christoffersen(np.sort(breached)) < 0.001 and christoffersen(breached & False) == 1


def test_the_rivals_know_only_earlier_days():
    profits = np.random.default_rng(0).standard_t(4, 700)
    found = rivals(profits, Tail(99))
    deviation = ZeroMean(profits, volatility=EWMAVariance(0.94)).fix([]).conditional_volatility
    np.testing.assert_allclose(found["var_riskmetrics"][300:], 2.326348 * deviation[300:], 1e-6)
    assert found["var_historical"][-1] == pytest.approx(-np.quantile(profits[-501:-1], 0.01))
