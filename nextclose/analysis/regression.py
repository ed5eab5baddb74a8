"""A fitted regression's figures and predictions, under the names of its columns."""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.columns import NamedSample, row_label
from nextclose.analysis.residuals import mean_autocorrelation
from nextclose.arrays import Array
from nextclose.errors import InputError
from nextclose.linear import diagnostics
from nextclose.linear.diagnostics import SeriesRows
from nextclose.linear.distributions import t_critical, t_pvalue
from nextclose.linear.inference import Estimates, Statistics

PLOTTED_QUANTILES = 1000
_FEWEST_ROWS = 8  # the fewest that the omnibus test of normality takes
# Each criterion's title, and its column in the steps of a search.
CRITERION_NAMES = {
    "aic": ("AIC", "aic"),
    "bic": ("BIC", "bic"),
    "adjr2": ("adjusted R²", "rsquared_adj"),
}


@dataclass(frozen=True)
class Wording:
    """What a summary calls the data."""

    values: str = ""  # such as "daily log returns"
    cluster: str = "cluster"
    series: str = "series"
    on_returns: str = "Fit their returns instead, such as np.log(prices).diff()."
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Search:
    """How the columns were chosen. `steps` has action, column, columns and the three criteria."""

    direction: str
    criterion: str
    steps: pd.DataFrame
    left_out: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class FittedRegression(Statistics):
    """A regression's figures, with statsmodels' attribute names. The intercept is "const"."""

    columns: NamedSample
    fit: Estimates
    runs: SeriesRows
    ridge: float = 0.0
    wording: Wording = Wording()
    search: Search | None = None

    @property
    def y_name(self) -> str:
        return self.columns.y_name

    @property
    def x_names(self) -> list[str]:
        """The regressors, without the intercept. After a selection, the chosen ones."""
        return list(self.columns.x_names)

    @property
    def cov_type(self) -> str:
        return self.fit.errors.kind

    @property
    def dropped(self) -> int:
        """The number of rows left out for a gap or a weight of zero."""
        return len(self.columns.kept) - self.nobs

    @property
    def span(self) -> tuple[str, str] | None:
        """The first and last date, if rows have dates."""
        index = self.columns.index
        dated = isinstance(index, pd.DatetimeIndex)
        return (row_label(index.min()), row_label(index.max())) if dated else None

    @property
    def steps(self) -> pd.DataFrame | None:
        """The steps of the search that chose the columns, if there was one."""
        return None if self.search is None else self.search.steps

    @property
    def params(self) -> pd.Series:
        return self._by_term(self.fit.params)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors."""
        return self._by_term(self._bse)

    @property
    def tvalues(self) -> pd.Series:
        return self._by_term(self._tvalues)

    @property
    def pvalues(self) -> pd.Series:
        return self._by_term(t_pvalue(self._tvalues, self.fit.df_test))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals of the coefficients.

        Args:
            alpha: The chance that an interval misses: 0.05 for 95% intervals.

        Returns:
            A row for each term, with the lower bound in column 0 and the upper in column 1.

        Example:
            >>> import nextclose
            >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
            >>> fit.conf_int().loc["x"].round(2).tolist()
            [-0.3, 1.5]
        """
        half = t_critical(alpha, self.fit.df_test) * self._bse
        bounds = self.fit.params[:, None] + np.outer(half, [-1, 1])
        return pd.DataFrame(bounds, self._terms, copy=False)

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients, of the fit's `cov_type`.

        Returns:
            A row and a column for each term. Those of exactly dependent terms are NaN.

        Example:
            >>> import nextclose
            >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
            >>> fit.cov_params()["x"].round(2).to_dict()
            {'const': -0.24, 'x': 0.08}
        """
        response = np.where(self.fit.dependent[:, None], np.nan, self.fit.response)
        return pd.DataFrame(response @ self.fit.meat @ response.T, self._terms, self._terms)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """A row for each term: params, bse, tvalues, pvalues, and 95% lower and upper bounds."""
        table = {name: getattr(self, name) for name in ("params", "bse", "tvalues", "pvalues")}
        bounds = self.conf_int()
        return pd.DataFrame({**table, "lower": bounds[0], "upper": bounds[1]})

    @property
    def actual(self) -> pd.Series:
        return pd.Series(self.fit.sample.y, self.columns.index, name=self.y_name)

    @property
    def regressors(self) -> pd.DataFrame:
        return pd.DataFrame(self.fit.sample.data[:, 1:-1], self.columns.index, self.x_names)

    @property
    def fittedvalues(self) -> pd.Series:
        return pd.Series(self.fit.fitted, self.columns.index)

    @property
    def resid(self) -> pd.Series:
        return pd.Series(self.fit.resid, self.columns.index)

    @property
    def wresid(self) -> pd.Series:
        """Residuals times the root of their weight. The tests of assumptions use these."""
        return pd.Series(self.fit.sample.whiten(self.fit.resid), self.columns.index)

    @cached_property
    def vif(self) -> pd.Series:
        """Each regressor's variance inflation factor. Infinite for exactly dependent ones."""
        return pd.Series(diagnostics.variance_inflation(self.fit.root), self.x_names, float)

    @property
    def dependent(self) -> dict[str, list[str]]:
        """Each column that is an exact combination of earlier ones, with those."""
        plain, terms = self.fit.plain, self._terms
        parts = (list(terms[column]) for column in plain.parts.T[plain.spanned])
        return dict(zip(terms[plain.spanned], parts, strict=True))

    @cached_property
    def confounding(self) -> pd.DataFrame:
        """Each regressor's slope `alone` and with the others `held_fixed`, without any penalty."""
        fit, slopes = self.fit, slice(int(self.fit.sample.intercept), None)
        alone = diagnostics.slopes_alone(fit.root, fit.sample.intercept)
        held = np.where(fit.plain.dependent, np.nan, fit.plain.params)[slopes]
        bse = fit.standard_errors(fit.plain.inverse)[slopes]
        words = list(map(_read_confounding, alone, held, bse))
        return pd.DataFrame({"alone": alone, "held_fixed": held, "reading": words}, self.x_names)

    @property
    def untestable(self) -> str:
        """Why the residuals cannot be tested, or "" if they can."""
        if self.ssr == 0:
            return "the fit is perfect"
        return "there are too few rows" if np.diff(self.runs.starts).max() < _FEWEST_ROWS else ""

    @cached_property
    def trending(self) -> list[str]:
        """The target and then the regressors that trend. It is empty if the target does not."""
        *regressors, target = self.fit.sample.data.T[1:]
        if not diagnostics.wanders(target, self.runs):
            return []
        named = zip(self.x_names, regressors, strict=True)
        return [self.y_name, *(name for name, x in named if diagnostics.wanders(x, self.runs))]

    @cached_property
    def spurious(self) -> bool:
        """Whether trending series were regressed on each other, and their gap wanders too."""
        suspect = not self.untestable and len(self.trending) > 1
        return suspect and diagnostics.wanders(self.fit.resid, self.runs)

    @cached_property
    def residual_acf(self) -> pd.DataFrame:
        """By lag: `acf`, averaged over series, and the `band` that holds 95% of one's noise."""
        acf, band = mean_autocorrelation(self.wresid.to_numpy(), self.runs)
        return pd.DataFrame({"acf": acf, "band": band}, pd.RangeIndex(1, len(acf) + 1, name="lag"))

    @cached_property
    def normal_quantiles(self) -> pd.DataFrame:
        """Up to 1,000 points of a normal plot: `expected` and `observed` standard scores."""
        expected, observed = diagnostics.normal_plot(self.wresid.to_numpy(), PLOTTED_QUANTILES)
        return pd.DataFrame({"expected": expected, "observed": observed})

    def predict(self, X: Any) -> pd.Series:
        """Predict y for new rows.

        Args:
            X: The regressors, in any form that `ols` takes, or a dict of one row's values. Named
                columns are matched by name. A category is given as its levels, not as flags.

        Returns:
            A prediction for each row, and NaN for a row with a gap.

        Example:
            >>> import nextclose
            >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
            >>> fit.predict({"x": [6, 7]}).round(2).tolist()
            [5.8, 6.4]
        """
        design, index = self._new_rows(X)
        return pd.Series(design @ self.fit.params, index)

    def predict_intervals(self, X: Any, alpha: float = 0.05, weights: Any = 1.0) -> pd.DataFrame:
        """Predict y for new rows, with intervals for its mean and for one new value.

        Args:
            X: As for `predict`.
            alpha: The chance that an interval misses: 0.05 for 95% intervals.
            weights: The weight of all the new rows, or of each.

        Returns:
            For each row, `mean` and `mean_se`, the mean's `mean_ci_lower` and `mean_ci_upper`,
            and a new value's `obs_ci_lower` and `obs_ci_upper`.

        Example:
            >>> import nextclose
            >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
            >>> row = fit.predict_intervals({"x": 3}).iloc[0]
            >>> row[["mean_ci_lower", "mean", "mean_ci_upper"]].round(2).tolist()
            [2.73, 4.0, 5.27]
        """
        design, index = self._new_rows(X)
        weights = np.asarray(weights, float)
        if weights.shape not in ((), (len(design),)) or not (weights > 0).all():
            raise InputError("weights must be one positive number, or one for each new row.")
        mean, error = design @ self.fit.params, self.fit.standard_errors(design @ self.fit.response)
        table = {"mean": mean, "mean_se": error}
        for name, spread in (("mean", error), ("obs", np.sqrt(error**2 + self.scale / weights))):
            half = t_critical(alpha, self.fit.df_test) * spread
            table |= {f"{name}_ci_lower": mean - half, f"{name}_ci_upper": mean + half}
        return pd.DataFrame(table, index)

    def statistics(self) -> dict[str, float]:
        """The figures that describe the whole fit.

        Returns:
            Each by its attribute's name, such as `rsquared`, `aic` and `durbin_watson`.

        Example:
            >>> import nextclose
            >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
            >>> round(fit.statistics()["ssr"], 2)
            2.4
        """
        return {field.name: getattr(self, field.name) for field in fields(Statistics)}

    @cached_property
    def _terms(self) -> pd.Index:
        return _index_of(self.columns.terms).view()

    @cached_property
    def _bse(self) -> Array:
        return self.fit.bse

    @property
    def _tvalues(self) -> Array:
        return self.fit.params / np.where(self._bse > 0, self._bse, np.nan)

    def _by_term(self, values: Array) -> pd.Series:
        return pd.Series(values.copy(), self._terms, copy=False)

    def _new_rows(self, X: Any) -> tuple[Array, pd.Index]:
        wanted = self.columns.inputs
        if isinstance(X, dict):
            X = pd.DataFrame(X if any(np.ndim(value) for value in X.values()) else [X])
        if isinstance(X, pd.DataFrame):
            X = X.rename(columns=str)
            if missing := [name for name in wanted if name not in X]:
                raise InputError(f"X lacks the column {missing[0]!r}, which the fit uses.")
            X = X[list(wanted)]
        index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
        values = self.columns.new_rows(X, index)
        ones = np.ones((len(values), int(self.fit.sample.intercept)))
        return np.hstack([ones, values]), pd.RangeIndex(len(values)) if index is None else index


@lru_cache(maxsize=8)
def _index_of(terms: tuple[str, ...]) -> pd.Index:
    """Making an index of text costs as much as a small fit, and many fits share their terms."""
    return pd.Index(terms)


def _read_confounding(alone: float, held_fixed: float, bse: float) -> str:
    """Say what the other regressors do to a slope. A change within its noise gets no words."""
    if not abs(alone - held_fixed) > 2 * bse:
        return ""
    if alone * held_fixed < 0 and abs(held_fixed) > 2 * bse:
        return "the sign flips: alone, it stands in for the others"
    if abs(held_fixed) < abs(alone) / 2 or alone * held_fixed < 0:
        return "most of its link comes through the others"
    return "the others hide its link" if abs(held_fixed) > max(2 * abs(alone), 2 * bse) else ""
