import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import example, given
from hypothesis import strategies as st

from nextclose.evaluation.significance import t_of_means


def hac_t(values):
    lags = int(np.ceil(len(values) ** (1 / 3)))
    fit = sm.OLS(np.asarray(values), np.ones(len(values)))
    return fit.fit(cov_type="HAC", cov_kwds={"maxlags": lags}).tvalues[0]


@given(st.integers(0, 2**32), st.lists(st.integers(0, 80), min_size=1, max_size=4))
@example(0, [27, 0, 2, 3, 27])
def test_runs_of_any_lengths_get_the_t_of_statsmodels(seed, lengths):
    noise = np.random.default_rng(seed).normal(0.2, 1, sum(lengths) + 1)
    values, edges = noise[1:] + 0.6 * noise[:-1], np.cumsum([0, *lengths])
    expected = [hac_t(run) if len(run) >= 3 else np.nan for run in np.split(values, edges[1:-1])]
    assert t_of_means(values, edges) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("horizon", "days"), [(5, 750), (21, 750), (63, 750), (21, 250), (63, 250)]
)
def test_with_spans_that_overlap_a_true_null_is_rejected_about_one_time_in_20(horizon, days):
    noise = np.random.default_rng(0).normal(size=(2000, days + horizon)).cumsum(axis=1)
    spans = (noise[:, horizon:] - noise[:, :-horizon]).ravel()
    edges = np.arange(0, len(spans) + 1, days)
    assert (np.abs(t_of_means(spans, edges)) > 1.96).mean() > 0.07
    assert 0.01 < (np.abs(t_of_means(spans, edges, horizon)) > 1.96).mean() < 0.065
