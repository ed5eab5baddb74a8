import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.outliers_influence import variance_inflation_factor

import nextclose
from nextclose import InputError, ols, stepwise
from tests.nist import PROBLEMS, correct_digits, read_problem

NAMED_ALIKE = [
    *("params", "bse", "tvalues", "pvalues", "fittedvalues", "resid", "wresid", "nobs", "ssr"),
    *("df_model", "df_resid", "scale", "rsquared", "rsquared_adj", "fvalue", "f_pvalue", "llf"),
    *("aic", "bic", "condition_number"),
]
COV_TYPES = ["nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]


def problem(seed, rows=None):
    rng = np.random.default_rng(seed)
    rows, terms = rows or rng.integers(60, 200), rng.integers(2, 6)
    x = rng.normal(1, 1, (rows, terms)) @ (np.eye(terms) + 0.3 * rng.random((terms, terms)))
    y = 1 + x @ rng.normal(0, 0.3, terms) + rng.standard_t(5, rows) * (1 + 0.3 * np.abs(x[:, 0]))
    return y, x, rng.uniform(0.2, 3, rows)


def agree(found, expected):
    assert_allclose(found, expected, rtol=1e-8, atol=1e-13)


def both_fits(y, x, intercept, weights, cov_type):
    groups = np.arange(len(y)) // 3
    ours = {"HAC": {"maxlags": 4}, "cluster": {"clusters": groups}}.get(cov_type, {})
    theirs = {"HAC": {"maxlags": 4}, "cluster": {"groups": groups}}.get(cov_type)
    model = sm.WLS(y, sm.add_constant(x) if intercept else x, 1.0 if weights is None else weights)
    fit = ols(y, x, intercept, weights=weights, cov_type=cov_type, **ours)
    return fit, model.fit(cov_type=cov_type, cov_kwds=theirs)


@pytest.mark.parametrize("cov_type", COV_TYPES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_statistics_agree_with_statsmodels(intercept, weighted, cov_type):
    for seed in range(5):
        y, x, weights = problem(seed)
        fit, referee = both_fits(y, x, intercept, weights if weighted else None, cov_type)
        for name in NAMED_ALIKE:
            agree(getattr(fit, name), getattr(referee, name))
        agree(fit.conf_int(0.1), referee.conf_int(0.1))
        agree(fit.cov_params(), referee.cov_params())
        new = referee.get_prediction(referee.model.exog[:5], weights=2.5)
        agree(fit.predict_intervals(x[:5], 0.2, 2.5), new.summary_frame(0.2))
        agree(fit.predict(x[:5]), new.predicted_mean)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_diagnostics_agree_with_statsmodels(intercept, weighted):
    for seed in range(5):
        y, x, weights = problem(seed)
        fit, referee = both_fits(y, x, intercept, weights if weighted else None, "nonrobust")
        errors, design, checks = referee.wresid, sm.add_constant(x), fit.assumptions
        agree([fit.omnibus, fit.omnibus_pvalue], stattools.omni_normtest(errors))
        normality = [fit.jarque_bera, fit.jarque_bera_pvalue, fit.skew, fit.kurtosis]
        agree(normality, stattools.jarque_bera(errors))
        agree(fit.durbin_watson, stattools.durbin_watson(errors))
        variance, memory = checks["constant_variance"], checks["no_autocorrelation"]
        agree(
            [variance.statistic, variance.pvalue], diagnostic.het_breuschpagan(errors, design)[:2]
        )
        agree([memory.statistic, memory.pvalue], diagnostic.acorr_ljungbox(errors, [10]).iloc[0])
        for j, vif in enumerate(fit.vif, start=1):
            on_others = sm.WLS(design[:, j], np.delete(design, j, 1), weights).fit()
            plain = variance_inflation_factor(design, j)
            agree(vif, 1 / (1 - on_others.rsquared) if weighted else plain)
        agree(fit.residual_acf["acf"], sm.tsa.acf(errors, nlags=20)[1:])
        plot = sm.ProbPlot(errors, fit=True)
        agree(fit.normal_quantiles.T, [plot.theoretical_quantiles, plot.sample_quantiles])
        alone = [both_fits(y, c, intercept, fit.fit.sample.weights, "HC0")[1] for c in x.T]
        agree(fit.confounding["alone"], [single.params[-1] for single in alone])


@pytest.mark.parametrize("cov_type", COV_TYPES)
def test_more_rows_than_one_block(cov_type):
    y, x, weights = problem(0, rows=16_386)
    fit, referee = both_fits(y, x, True, weights, cov_type)
    agree(fit.bse, referee.bse)
    agree(fit.fvalue, referee.fvalue)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_a_constant_among_the_columns_centres_r_squared(cov_type):
    y, x, _ = problem(3)
    flags = np.eye(3)[np.arange(len(y)) % 3]
    usual = ols(y, np.column_stack([x, flags[:, 1:]]), cov_type=cov_type)
    for columns in ([x, flags], [x, flags[:, 1:], np.full(len(y), 2)]):
        fit = ols(y, np.column_stack(columns), intercept=False, cov_type=cov_type)
        for name in ("rsquared", "rsquared_adj", "df_model", "fvalue"):
            agree(getattr(fit, name), getattr(usual, name))
    agree(ols(y, sm.add_constant(pd.DataFrame(x))).bse, ols(y, x).bse)


@given(st.lists(st.integers(-30, 30), min_size=6, max_size=6), st.sampled_from(COV_TYPES[:-1]))
def test_units_change_no_t_statistic(powers, cov_type):
    y, x, _ = problem(1)
    scales = 10.0 ** np.array(powers)
    before = ols(y, x, cov_type=cov_type)
    after = ols(y * scales[-1], x * scales[: x.shape[1]], cov_type=cov_type)
    agree(after.tvalues, before.tvalues)
    agree(after.vif, before.vif)
    agree([after.fvalue, after.omnibus], [before.fvalue, before.omnibus])


@pytest.mark.parametrize("name", PROBLEMS)
def test_nist_in_any_row_order(shared, name):
    certified, digits = read_problem(shared, name), {"Filip": 6.5, "Wampler5": 5}.get(name, 7)
    rows = np.arange(len(certified.y))
    for order in [rows, *(np.random.default_rng(seed).permutation(rows) for seed in range(50))]:
        fit = ols(certified.y[order], certified.x[order], certified.intercept)
        assert correct_digits(fit.params.to_numpy(), certified.params) >= digits
        assert correct_digits(fit.bse.to_numpy(), certified.bse) >= digits
        assert fit.rsquared == pytest.approx(certified.rsquared, rel=1e-7)


def test_three_securities(shared):
    prices = pd.read_csv(shared / "worked" / "three_securities_2019.csv")
    fit = ols(prices["AAPL"], prices[["JNJ", "SPY"]])
    assert fit.params.round(6).to_dict() == {
        "const": -366.848786,
        "JNJ": -0.607064,
        "SPY": 2.267533,
    }
    assert fit.bse.round(3).tolist() == [17.764, 0.153, 0.050]
    figures = {"rsquared": 0.913, "rsquared_adj": 0.912, "durbin_watson": 0.1, "omnibus": 1.769}
    figures |= {"jarque_bera": 1.454, "skew": -0.122, "kurtosis": 3.281}
    assert {name: round(getattr(fit, name), 3) for name in figures} == figures
    assert [round(value) for value in (fit.fvalue, fit.aic, fit.bic)] == [1304, 1900, 1910]
    assert (round(fit.llf, 2), round(fit.condition_number, -1)) == (-946.93, 8600)
    assert round(fit.confounding.loc["JNJ", "alone"], 6) == 3.013075
    assert "sign flips" in fit.confounding.loc["JNJ", "reading"]
    assert fit.spurious


def test_an_exact_sum():
    i = np.arange(100.0)
    fit = ols(i + i**2 + i, {"X1": i, "X2": i**2 + i})
    assert_allclose(fit.params, [0, 1, 1], atol=1e-9)
    assert (fit.rsquared, fit.ssr) == (1, 0)
    assert fit.pvalues.isna().all()
    assert "The fit is perfect" in fit.summary()


@pytest.fixture
def redundant():
    i = np.arange(100.0)
    x = pd.DataFrame({"X1": i, "X2": i**2 - i, "X3": np.log(i + 1) + i**2 - i, "X4": 5 * i})
    return x @ [2, 0.5, 10, 1], x


def test_dependent_columns_get_the_shortest_fit(redundant):
    fit = ols(*redundant)
    assert_allclose(fit.params, [0, 0.269230769, 0.5, 10, 1.346153846], atol=1e-9)
    assert fit.dependent == {"X4": ["X1"]}
    assert fit.bse.isna().tolist() == [False, True, False, False, True]
    assert "X4 is an exact multiple of X1" in fit.assumptions["no_collinearity"].reading


@pytest.mark.parametrize("rows", [90, 300_000])
def test_dependence_harms_only_the_columns_in_it(rows):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, rows))
    y, x = a + b + c + noise, {"a": a, "b": 1e9 * b, "c": 1e-9 * c}
    extra = {"sum": a + 1e3 * b, "year": np.full(rows, 2023), "zero": np.zeros(rows)}
    fit, clean = ols(y, x | extra, cov_type="HC3"), ols(y, x, cov_type="HC3")
    assert fit.dependent == {"sum": ["a", "b"], "year": ["const"], "zero": []}
    assert fit.bse.dropna().to_dict() == {"c": pytest.approx(clean.bse["c"])}
    assert_allclose(fit.fittedvalues, clean.fittedvalues, atol=1e-9)
    agree([fit.aic, fit.fvalue, fit.vif["c"]], [clean.aic, clean.fvalue, clean.vif["c"]])


@pytest.mark.parametrize("criterion", ["aic", "bic", "adjr2"])
def test_selection_leaves_out_the_multiple(redundant, criterion):
    fit = stepwise(*redundant, criterion=criterion)
    assert fit.steps["column"].tolist() == ["", "X3", "X1", "X2"]
    assert fit.params.to_dict() == pytest.approx(
        {"const": 0, "X1": 7, "X2": 0.5, "X3": 10}, abs=1e-8
    )
    assert fit.search.left_out == ("X4",)
    assert "optimistic" in fit.summary()


@pytest.mark.parametrize("direction", ["forward", "backward", "both", "exhaustive"])
def test_each_step_has_the_criteria_of_statsmodels(direction):
    y, x, weights = problem(2)
    y += x[:, 0] - x[:, 1]
    x = pd.DataFrame(np.column_stack([x, np.random.default_rng(0).random((len(y), 3))]))
    x = x.add_prefix("c")
    fit = stepwise(y, x, "bic", direction=direction, weights=weights, keep=x.columns[-1])
    assert len(fit.steps) > 1
    assert x.columns[-1] in fit.x_names
    assert fit.bic == pytest.approx(fit.steps["bic"].min())
    for step in fit.steps.itertuples():
        referee = sm.WLS(y, sm.add_constant(x[step.columns]), weights).fit()
        agree([step.aic, step.bic], [referee.aic, referee.bic])
        agree(step.rsquared_adj, referee.rsquared_adj)


@pytest.mark.parametrize("intercept", [True, False])
def test_selection_may_choose_nothing(intercept):
    y, x = np.split(np.random.default_rng(1).normal(size=(500, 4)), [1], axis=1)
    fit = stepwise(y, x, "bic", intercept=intercept)
    assert fit.x_names == []
    assert "on no regressor" in fit.summary()
    assert json.dumps(fit.to_dict())


def test_forward_selection_takes_more_candidates_than_rows():
    x = np.random.default_rng(0).normal(size=(20, 40))
    assert stepwise(3 * x[:, 30] - x[:, 4], x).x_names == ["x5", "x31"]


def test_rows_are_matched_by_label_and_gaps_are_counted():
    y, x, weights = problem(4)
    gappy = pd.DataFrame(x).astype("Float64").drop(index=0)
    gappy.loc[1, 0], weights[2] = pd.NA, 0
    fit = ols(pd.Series(y), gappy[::-1], weights=weights)
    assert fit.dropped == 3
    assert fit.resid.index[0] == 3
    agree(fit.bse, ols(y[3:], x[3:], weights=weights[3:]).bse)
    assert "Dropped 3 rows" in fit.summary()


def test_prediction_matches_columns_by_name():
    fit = ols([1, 3, 2, 6], {"a": [1, 2, 3, 4], "b": [0, 1, 0, 1]})
    expected = fit.params @ [1, 5, 1]
    assert fit.predict({"b": 1, "a": 5, "other": "text"}).item() == pytest.approx(expected)
    with pytest.raises(InputError, match="lacks the column 'b'"):
        fit.predict({"a": [5]})


Y = [1.0, 2, 4, 3, 5]


@pytest.mark.parametrize(
    ("y", "x", "options", "message"),
    [
        (Y, {"a": [1, 2, "n.a.", 4, 5]}, {}, "'a' holds 'n.a.'"),
        (Y, {"a": pd.date_range("2020", periods=5)}, {}, "'a' holds '2020-01-01"),
        (Y, {"a": [1, 2, np.inf, 4, 5]}, {}, "'a' has the value inf in row 2"),
        (Y, {"a": Y, "b": [1, 2, None, None, None]}, {}, "Too few rows.*'b' has a gap in 3 rows"),
        ([], [], {}, "Too few rows"),
        ([2] * 5, Y, {}, "'y' is 2 in every row"),
        (Y, Y[1:], {}, "y has 5 rows and X has 4"),
        (Y, {"const": Y}, {}, "intercept's name"),
        (Y, pd.DataFrame(np.eye(5, 2), columns=["a", "a"]), {}, "two columns named 'a'"),
        (pd.Series(Y), pd.Series(Y, list("abcde")), {}, "row labels of X"),
        (Y, Y, {"weights": [1, 1, -1, 1, 1]}, "weight of row 2 is negative"),
        (Y, Y, {"cov_type": "HC4"}, "Unknown cov_type"),
        (Y, Y, {"cov_type": "HC1", "maxlags": 2}, "maxlags is for"),
        (Y, Y, {"maxlags": -1}, "from 0 to 4"),
        (Y, Y, {"clusters": [1] * 5}, "one cluster"),
    ],
)
def test_bad_input_is_named(y, x, options, message):
    with pytest.raises(InputError, match=message):
        ols(y, x, **options)


def test_names_stay_text():
    y, x, _ = problem(0)
    fit = stepwise(pd.Series(y, name="<b>y"), {"<script>": y + x[:, 0], "\x1b[2J\n": x[:, 1]})
    assert "<script>" not in fit._repr_html_()
    assert "<b>y" not in fit._repr_html_()
    assert "&lt;script&gt;" in fit._repr_html_()
    assert "\x1b" not in repr(fit)


@given(st.integers(0, 10_000), st.integers(4, 12), st.booleans(), st.sampled_from(COV_TYPES[:-1]))
def test_tiny_degenerate_problems_print(seed, rows, intercept, cov_type):
    values = np.random.default_rng(seed).integers(0, 2, (rows, 3))
    values[:2, 0] = 0, 1
    for fit_by in (nextclose.ols, nextclose.stepwise):
        fit = fit_by(values[:, 0], values[:, 1:], intercept=intercept, cov_type=cov_type)
        assert f"{rows} rows" in fit.summary()
        assert fit.to_dict()["nobs"] == len(fit.normal_quantiles) == rows
        assert len(fit.residual_acf) == rows // 2


def test_normal_plot_of_many_rows_keeps_the_extremes():
    y, x, _ = problem(0, rows=5000)
    fit = ols(y, x)
    assert len(fit.normal_quantiles) <= 1000
    scores = stats.zscore(fit.resid)
    agree(fit.normal_quantiles["observed"].iloc[[0, -1]], [scores.min(), scores.max()])
