"""A trained model's summary and diagnostics: those of `ols`, for the model's own coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.document import Note, Section, Summary
from nextclose.analysis.linear import POOLED, summarise_fit
from nextclose.analysis.regression import Wording
from nextclose.analysis.result import RegressionResult
from nextclose.arrays import Array, Index, Mask
from nextclose.evaluation.verdicts import SPAN, read_evidence, read_verdicts
from nextclose.linear.covariance import CovarianceType
from nextclose.linear.distributions import t_critical
from nextclose.linear.inference import fit_sample
from nextclose.linear.least_squares import Sample
from nextclose.model.fitted import Model
from nextclose.model.regressions import CHANGE, CLOSE, PRICE, price_outcome
from nextclose.model.settings import AUTO
from nextclose.tabular import Column, frame_table
from nextclose.text import counted, listed

_BLOCK = (
    14  # calendar days in a cluster for each day of the horizon: ten spans, so few straddle two
)
_NOT_SKILL = {
    "return": "These figures describe the rows that the model learnt from, and are not skill.",
    "close": "R² on price levels is near 1 for any model that repeats the last close, and is not "
    "skill.",
}


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What a symbol's fit learnt from: the features, `target`, `weight` and `target_date`.

    A pool's rows also have a number for each `symbol`. Features that got no coefficient are left
    out of inference.
    """

    model: Model
    symbol: str
    columns: Mapping[str, np.ndarray]

    @property
    def group(self) -> int:
        return self.model.group_of(self.symbol)

    @property
    def allow_inference(self) -> bool:
        """Whether all the rows are here, and are enough. A ridge can make do with fewer."""
        target, days = self.columns["target"], self.columns["target_date"]
        whole = len(target) == self.model.price.rows[self.group]
        enough = whole and len(target) > len(self._used)
        groups = days if self._clusters is None else self._clusters
        return bool(enough and np.ptp(target) > 0 and (groups != groups[0]).any())

    def summarise(self) -> RegressionResult:
        """The result of `ols` for the model's own coefficients on these rows."""
        days = pd.DatetimeIndex(self.columns["target_date"].astype("datetime64[s]"))
        options: dict[str, Any] = {"cov_type": "HC1"}
        if self._clusters is not None:
            options = {"clusters": self._clusters, "series": self.columns.get("symbol")}
        unused = [name for name in self.model.features if name not in self._names]
        target = f"next_{price_outcome(self.model.settings)}"
        return summarise_fit(
            pd.Series(self.columns["target"], days, name=target),
            pd.DataFrame({name: self.columns[name] for name in self._names}, days, copy=False),
            self.model.price.coefficients[self.group][self._used],
            weights=self._weights,
            ridge=self._ridge,
            wording=_wording(self.model, unused),
            **options,
        )

    def margins(self) -> Array:
        """Half the width of each feature's 95% interval in the summary, without the rest of it."""
        target, errors = self.columns["target"], CovarianceType("HC1")
        if self._clusters is not None:
            errors = CovarianceType("cluster", 0, self._clusters)
        ones = np.broadcast_to(1.0, len(target))
        data = np.stack([ones, *(self.columns[name] for name in self._names), target]).T
        fit = fit_sample(Sample(data, True, self._weights), errors, ridge=self._ridge)
        margins = np.full(len(self._used), np.nan)
        margins[self._used] = t_critical(0.05, fit.df_test) * fit.bse
        return margins[1:]

    @cached_property
    def _clusters(self) -> Index | None:
        """Rows whose errors move together: a pool's of one day, and those of spans that overlap."""
        days, horizon = self.columns["target_date"].view(np.int64), self.model.settings.horizon
        if horizon > 1:
            days = days // (_BLOCK * horizon)
        return pd.factorize(days)[0] if self.model.is_pool or horizon > 1 else None

    @cached_property
    def _used(self) -> Mask:
        return np.append(True, self.model.price.theta[self.group, 1:] != 0)

    @cached_property
    def _names(self) -> list[str]:
        return list(compress(self.model.features, self._used[1:]))

    @property
    def _weights(self) -> Array | None:
        return None if self.model.settings.weights == "none" else self.columns["weight"]

    @property
    def _ridge(self) -> float:
        return float(self.model.price.penalty[self.group])


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A model as it serves one symbol, or all. `regression` is None without the training rows."""

    model: Model
    symbol: str | None
    regression: RegressionResult | None

    @property
    def params(self) -> dict[str, float]:
        raw = self.model.price.coefficients[self.model.group_of(self.symbol)]
        return dict(zip(("const", *self.model.features), raw.tolist(), strict=True))

    @property
    def evidence(self) -> dict[Any, Any] | None:
        """The symbol's out-of-sample figures."""
        if self.symbol is None:
            return None
        return self.model.evidence.iloc[self.model.position[self.symbol]].to_dict()

    def to_dict(self) -> dict[str, Any]:
        """What `model --json` prints: the model, and then the fields of `regress --json`."""
        return {
            "model": self.model.summary(),
            "cautions": self.model.cautions,
            "symbol": self.symbol,
            "evidence": self.evidence,
            **(self.regression.to_dict() if self.regression else {}),
            "params": self.params,
        }

    def summary(self) -> Summary:
        skill = f"{read_verdicts(self.model.evidence['verdict'].tolist())} {SPAN}"
        if self.evidence:
            skill = f"{self.symbol}: {read_evidence(self.evidence)}"
        sections = [self._bare()]
        if self.regression:
            heading, *rest = self.regression.summary().sections
            sections = [replace(heading, title=f"Regression of {self.regression.y_name}"), *rest]
        cautions = [Note(words, "!") for words in self.model.cautions]
        making = Section(f"Model {self.model.id}", [Note(self._making()), *cautions])
        return Summary.of([making, Section("Skill, out of sample", [Note(skill)]), *sections])

    def _making(self) -> str:
        model, group = self.model, self.model.group_of(self.symbol)
        fit, (first, last) = model.price, model.spans[PRICE][group]
        whose = self.symbol or model.symbols[0]
        if model.is_pool:
            whose = f"a pool of {counted(len(model.symbols), 'symbol')}"
        solver = "exactly"
        if fit.descent:
            solver = f"by gradient descent in {counted(int(fit.descent.steps[group]), 'step')}"
        penalties = ""
        if model.settings.lasso or model.settings.ridge == AUTO:
            penalties = (
                f" The ridge is {fit.penalty[group]:.3g}, and the lasso {fit.lasso[group]:.3g}."
            )
        return (
            f"Preset {model.settings.name}, fitted {solver} to {whose} on {model.calendar}: "
            f"{counted(int(fit.rows[group]), 'row')} with targets from {first} to {last}."
            f"{penalties}"
        )

    def _bare(self) -> Section:
        table = frame_table(pd.DataFrame({"value": self.params}), Column("", "value", "#.6g"))
        words = (
            "There are no standard errors or diagnostics without the model's rows in features/, "
            "which the store keeps for the newest model only."
        )
        return Section("Coefficients", [table, Note(words)])


def overview(models: Sequence[Model], params: pd.DataFrame) -> Summary:
    """Of several fits, given with a row for each: their skill, and how their coefficients range."""
    verdicts = [verdict for model in models for verdict in model.evidence["verdict"]]
    notes = [Note(words, "!") for model in models for words in model.cautions]
    notes += [Note(f"{read_verdicts(verdicts)} {SPAN}"), Note("For one fit, name its symbol.")]
    figures = params.agg(["min", "median", "max"]).T
    table = frame_table(figures, *(Column(name, name, ".4g") for name in figures.columns))
    title = f"Preset {models[0].settings.name}, with {counted(len(params), 'fit')}"
    return Summary.of([Section(title, notes), Section("Coefficients", [table])])


def _wording(model: Model, unused: list[str]) -> Wording:
    settings = model.settings
    outcome = price_outcome(settings)
    days = settings.horizon
    returns = "daily log returns" if days == 1 else f"log returns over {days} trading days"
    notes = [
        (True, _NOT_SKILL["close" if outcome == CLOSE else "return"]),
        (unused, f"Without a coefficient, as constant or not selected: {listed(unused, 12)}."),
        (settings.lasso, "The standard errors leave out the lasso's pull towards zero."),
        (
            settings.select or settings.lasso,
            "The p-values are optimistic: these same rows chose the features.",
        ),
        (settings.prior, "A prior also draws the constant towards a forecast of no change."),
    ]
    return replace(
        POOLED,
        values={CLOSE: "closes", CHANGE: "changes in the close"}.get(outcome, returns),
        cluster=POOLED.cluster if days == 1 else "period",
        on_returns='Set target = "return" to model returns instead.',
        notes=tuple(words for applies, words in notes if applies),
    )
