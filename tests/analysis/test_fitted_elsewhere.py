import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.stats.multitest import multipletests

from nextclose import InputError, ols
from nextclose.analysis.linear import summarise_fit

DAYS, SYMBOLS = 150, 8
DAY, SYMBOL = np.divmod(np.arange(DAYS * SYMBOLS), SYMBOLS)


def pooled(rng):
    """Rows of one day share most of their value."""
    return rng.normal(size=DAYS)[DAY] + rng.normal(size=len(DAY)) / 2


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    x = np.column_stack([5 + 100 * pooled(rng), rng.normal(size=len(DAY))])
    return x @ [0.02, 1] + pooled(rng), x, rng.uniform(0.5, 2, len(DAY))


def test_without_ridge_and_clusters_it_is_ols(panel):
    y, x, weights = panel
    own = ols(y, x, weights=weights)
    assert summarise_fit(y, x, own.params[::-1], weights=weights).to_dict() == own.to_dict()


def test_ridge_is_that_of_scikit_learn_on_standard_scores(panel):
    y, x, weights = panel
    spread = np.sqrt(np.diag(np.cov(x.T, aweights=weights, ddof=0)))
    referee = Ridge(0.7 * weights.sum()).fit(x / spread, y, weights)
    fit = summarise_fit(y, x, weights=weights, ridge=0.7)
    assert_allclose(fit.params, [referee.intercept_, *referee.coef_ / spread], rtol=1e-9)
    assert fit.rsquared == pytest.approx(referee.score(x / spread, y, weights))
    assert fit.df_model == pytest.approx(2 / 1.7, rel=0.01)


def test_standard_errors_match_the_spread_over_repeated_samples(panel):
    _, x, weights = panel
    rng = np.random.default_rng(1)
    fits = [
        summarise_fit(x @ [0.02, 1] + pooled(rng), x, weights=weights, ridge=1, clusters=DAY)
        for _ in range(400)
    ]
    spread = np.std([fit.params for fit in fits], axis=0)
    assert_allclose(np.mean([fit.bse for fit in fits], axis=0), spread, rtol=0.1)


def test_autocorrelation_is_taken_within_each_symbol(panel):
    y, x, _ = panel
    fit = summarise_fit(y, x, clusters=DAY, series=SYMBOL)
    each = fit.resid.to_numpy().reshape(DAYS, SYMBOLS).T
    assert ols(y, x).durbin_watson < 1
    assert fit.durbin_watson == pytest.approx(np.sum(np.diff(each) ** 2) / fit.ssr)
    pvalues = [acorr_ljungbox(errors, [10])["lb_pvalue"].item() for errors in each]
    expected = multipletests(pvalues, method="fdr_bh")[1].min()
    assert fit.assumptions["no_autocorrelation"].pvalue == pytest.approx(expected)
    assert "within each symbol" in fit.assumptions["no_autocorrelation"].reading
    assert "clustered by day, 150 groups" in fit.summary()


def test_the_given_coefficients_are_the_ones_described(panel):
    y, x, _ = panel
    assert_allclose(summarise_fit(y, x, [0, 0.02, 1]).resid, y - x @ [0.02, 1], atol=1e-12)
    with pytest.raises(InputError, match="one number for each of: const, x1, x2"):
        summarise_fit(y, x, [0.02, 1])


def test_a_constant_feature_leaves_the_slopes_of_a_ridge_alone(panel):
    y, x, _ = panel
    fit = summarise_fit(y, np.column_stack([x, np.full(len(y), 2023)]), ridge=1)
    assert_allclose(fit.bse[["x1", "x2"]], summarise_fit(y, x, ridge=1).bse[1:])
    assert fit.dependent == {"x3": ["const"]}
