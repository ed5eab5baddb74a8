"""What a regression's tests mean, in plain words."""

import math
from dataclasses import dataclass

import numpy as np

from nextclose.analysis.columns import CONSTANT
from nextclose.analysis.regression import FittedRegression
from nextclose.linear import diagnostics
from nextclose.linear.distributions import simes
from nextclose.text import counted, listed, number, p_clause

LEVEL = 0.05
_HIGH_VIF = 10  # the usual rule of thumb: the others explain 90% of a regressor's variance
_LJUNG_BOX_LAGS = 10  # two weeks of trading days, or a fifth of the rows if that is fewer
_FEW_CLUSTERS = 30  # a rule of thumb


@dataclass(frozen=True)
class AssumptionCheck:
    """The test of one assumption. `holds` is None where it could not be tested."""

    title: str
    test: str
    statistic: float = math.nan
    pvalue: float = math.nan
    holds: bool | None = None
    reading: str = ""


def check_assumptions(result: FittedRegression) -> dict[str, AssumptionCheck]:
    """Test each assumption of a regression, and say in words what the test found."""
    of_residuals = {
        "constant_variance": ("Constant variance", "Breusch-Pagan", _constant_variance),
        "no_autocorrelation": ("No autocorrelation", "Ljung-Box", _no_autocorrelation),
        "normal_errors": ("Normal errors", "Jarque-Bera", _normal_errors),
        "not_spurious": ("No spurious trend", "Durbin-Watson", _not_spurious),
    }
    reason = result.untestable
    checks = {
        name: AssumptionCheck(title, test, *(_untested(reason) if reason else check(result)))
        for name, (title, test, check) in of_residuals.items()
    }
    return checks | {
        "no_collinearity": AssumptionCheck("No collinearity", "VIF", *_no_collinearity(result))
    }


Finding = tuple[float, float, bool | None, str]


def _failed(result: FittedRegression, fact: str, remedy: str) -> str:
    """The fact and its remedy. A spurious fit gets none: no kind of standard error mends it."""
    return fact if result.spurious else f"{fact} {remedy}"


def _untested(reason: str) -> Finding:
    return math.nan, math.nan, None, f"Not tested: {reason}."


def _constant_variance(result: FittedRegression) -> Finding:
    statistic, p = diagnostics.breusch_pagan(result.fit.sample, result.wresid.to_numpy())
    if math.isnan(p):
        return _untested("the regressors or the errors' sizes do not vary")
    evidence = f"(Breusch-Pagan {p_clause(p)})"
    if p >= LEVEL:
        return statistic, p, True, f"Error size seems unrelated to the regressors {evidence}."
    plain = result.cov_type == "nonrobust"
    remedy = "Use robust standard errors (HC3)." if plain else "The standard errors allow for it."
    fact = f"Error size follows the regressors {evidence}."
    return statistic, p, False, _failed(result, fact, remedy)


def _no_autocorrelation(result: FittedRegression) -> Finding:
    parts = result.runs.split(result.wresid.to_numpy())
    tests = np.array([diagnostics.ljung_box(v, min(_LJUNG_BOX_LAGS, len(v) // 5)) for v in parts])
    statistics, pvalues = tests[~np.isnan(tests[:, 1])].T
    if not len(pvalues):
        return _untested("the errors do not vary")
    statistic, p = float(np.median(statistics)), simes(pvalues)
    evidence = f"Durbin-Watson {result.durbin_watson:.2f}, Ljung-Box {p_clause(p)}"
    if len(parts) > 1:
        evidence = (
            f"within each {result.wording.series}: {evidence} over all, "
            f"and under {LEVEL} in {np.sum(pvalues < LEVEL):,} of {len(pvalues):,}"
        )
    if p >= LEVEL:
        return statistic, p, True, f"Errors look independent ({evidence})."
    remedy = "Use Newey-West (HAC) standard errors."
    if result.cov_type == "HAC":
        remedy = f"The standard errors allow for {counted(result.fit.errors.maxlags, 'lag')} of it."
    elif len(parts) > 1 or result.cov_type == "cluster":
        remedy = "The standard errors may be too small."
    return statistic, p, False, _failed(result, f"Errors follow earlier ones ({evidence}).", remedy)


def _normal_errors(result: FittedRegression) -> Finding:
    statistic, p = result.jarque_bera, result.jarque_bera_pvalue
    if math.isnan(p):
        return _untested("the errors do not vary")
    if p >= LEVEL:
        return statistic, p, True, f"The errors look normal (Jarque-Bera {p_clause(p)})."
    if result.skew**2 > (result.kurtosis - 3) ** 2 / 4:
        shape = f"are skewed to the {'right' if result.skew > 0 else 'left'}"
    else:
        shape = f"have {'fat' if result.kurtosis > 3 else 'thin'} tails"
    harmed = "Prediction intervals" if result.df_resid >= 100 else "Intervals and p-values"
    words = f"The errors {shape} (Jarque-Bera {p_clause(p)}). {harmed} are only rough."
    return statistic, p, False, words


def _not_spurious(result: FittedRegression) -> Finding:
    statistic, names = result.durbin_watson, listed(result.trending)
    if len(result.trending) < 2:
        words = "trends, but no regressor does" if result.trending else "does not trend"
        return statistic, math.nan, True, f"{result.y_name} {words}."
    if not result.spurious:
        words = f"{names} trend, which flatters R², but the errors keep returning to zero."
        return statistic, math.nan, True, words
    words = (
        f"Likely spurious: {names} trend, and so do the errors (Durbin-Watson {statistic:.2f}). "
        f"Unrelated trends give a high R² and small p-values too. {result.wording.on_returns}"
    )
    return statistic, math.nan, False, words


def _no_collinearity(result: FittedRegression) -> Finding:
    if result.dependent:
        facts = [_combination(name, parts) for name, parts in result.dependent.items()]
        words = f"{'; '.join(facts[:5])}{'; and more' if facts[5:] else ''}."
        if result.fit.dependent.any():
            words += " Their coefficients are one answer of many, and have no standard errors."
        return math.inf, math.nan, False, f"{words} Leave out {listed(list(result.dependent))}."
    vif = result.vif[np.isfinite(result.vif)].sort_values(ascending=False)
    if len(vif) < 2:
        return 1.0, math.nan, True, "There are no two regressors to overlap."
    largest, high = float(vif.iloc[0]), list(vif.index[vif > _HIGH_VIF])
    evidence = f"(largest VIF {number(largest, '.3g')})"
    if not high:
        return largest, math.nan, True, f"The regressors can be told apart {evidence}."
    words = f"Other regressors nearly repeat {listed(high)} {evidence}, so single slopes are shaky."
    return largest, math.nan, False, words


def _combination(name: str, parts: list[str]) -> str:
    if parts in ([], [CONSTANT]):
        return f"{name} {'is constant, like the intercept' if parts else 'is always zero'}"
    return f"{name} is an exact {'combination' if parts[1:] else 'multiple'} of {listed(parts)}"


def notes(result: FittedRegression) -> list[str]:
    """The caveats that a reader must know to weigh a regression's figures."""
    clusters, unit = result.fit.errors.cluster_count, result.wording.cluster
    lack = "with a gap" if result.fit.sample.weights is None else "with a gap or no weight"
    if result.columns.gappiest:
        lack += f"; {result.columns.gappiest} has the most gaps"
    cases = [
        (result.dropped, f"Dropped {counted(result.dropped, 'row')} {lack}."),
        (result.ssr == 0, "The fit is perfect, so there is no error to test."),
        (result.search, "The p-values are optimistic: these same rows chose the columns."),
        (
            result.fit.constant is None,
            "Without an intercept, R² is measured from zero and not from the mean.",
        ),
        (
            result.ridge,
            f"A ridge penalty of {result.ridge:g} shrinks the slopes towards zero. Standard errors "
            "and intervals are those of the shrunken values; F and the slopes held fixed are not "
            "shrunk.",
        ),
        (
            0 < clusters < _FEW_CLUSTERS,
            f"With only {clusters} clusters, the standard errors are likely too small.",
        ),
        (
            clusters,
            f"The tests of variance and normality treat the rows of one {unit} as independent, "
            "so they reject too readily.",
        ),
    ]
    caveats = (words for applies, words in cases if applies)
    return [*result.wording.notes, *result.columns.base_notes(), *caveats]
