"""A trained model's summary and diagnostics: those of `ols`, for the model's own coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.document import Grid, Note, Section, Summary, listed, number
from nextclose.analysis.linear import POOLED, summarise_fit
from nextclose.analysis.result import Regression, Wording
from nextclose.arrays import Array
from nextclose.forecasting.model import Model
from nextclose.forecasting.regressions import PRICE, regressions
from nextclose.forecasting.shares import group_of
from nextclose.forecasting.verdicts import read_evidence, read_verdicts
from nextclose.text import counted

_NOT_SKILL = {
    "return": "These figures describe the rows that the model learnt from, and are not skill.",
    "close": "R² on price levels is near 1 for any model that repeats the last close, and is not "
    "skill.",
}


def feature_names(model: Model) -> list[str]:
    return [str(feature) for feature in regressions(model.settings)[0].features]


def summarise_model(model: Model, symbol: str | None, rows: Mapping[str, np.ndarray]) -> Regression:
    """`rows` are the training rows: the features, `target`, `weight`, `target_date` and `symbol`.

    Symbols move together, so a pool's errors are clustered by day. Features that got no
    coefficient are left out.
    """
    fit, group = model.fits[PRICE], group_of(model, symbol)
    used = np.append(True, fit.theta[group, 1:] != 0)
    names = [name for name, kept in zip(feature_names(model), used[1:], strict=True) if kept]
    days = pd.DatetimeIndex(rows["target_date"].astype("datetime64[s]"))
    options: dict[str, Any] = {"cov_type": "HC1"}
    if model.settings.pooled and len(model.symbols) > 1:
        options = {"clusters": days, "series": rows["symbol"]}
    return summarise_fit(
        pd.Series(rows["target"], days, name=f"next {model.settings.target}", copy=False),
        pd.DataFrame({name: rows[name] for name in names}, days, copy=False),
        fit.scaler[group : group + 1].unscale(fit.theta[group : group + 1])[0, used],
        weights=rows["weight"] if model.settings.weights != "none" else None,
        ridge=float(fit.penalty[group]),
        wording=_wording(model, [name for name in feature_names(model) if name not in names]),
        **options,
    )


def coefficient_margins(model: Model, regression: Regression) -> Array:
    """Half the width of each feature's 95% interval, in raw units. NaN if it has none."""
    bounds = regression.conf_int().reindex(feature_names(model)).to_numpy()
    return np.asarray((bounds[:, 1] - bounds[:, 0]) / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A model as it serves one symbol, or all. `regression` is None without the training rows."""

    model: Model
    symbol: str | None
    regression: Regression | None

    @property
    def params(self) -> dict[str, float]:
        fit = self.model.fits[PRICE]
        raw = fit.scaler.unscale(fit.theta)[group_of(self.model, self.symbol)]
        return dict(zip(("const", *feature_names(self.model)), raw.tolist(), strict=True))

    @property
    def evidence(self) -> dict[Any, Any] | None:
        """The symbol's out-of-sample figures."""
        if self.symbol is None:
            return None
        return self.model.evidence.iloc[self.model.position[self.symbol]].to_dict()

    def to_dict(self) -> dict[str, Any]:
        """The names of the result of `ols`, after those of the model."""
        return {
            "model": self.model.summary(),
            "symbol": self.symbol,
            "evidence": self.evidence,
            **(self.regression.to_dict() if self.regression else {}),
            "params": self.params,
        }

    def summary(self) -> Summary:
        skill = read_verdicts(self.model.evidence["verdict"].tolist())
        if self.evidence:
            skill = f"{self.symbol}: {read_evidence(self.evidence)}"
        return Summary.of(
            [
                Section(f"Model {self.model.id}", [Note(self._making())]),
                Section("Skill, out of sample", [Note(skill)]),
                *(self.regression.summary().sections if self.regression else [self._bare()]),
            ]
        )

    def _making(self) -> str:
        model, group = self.model, group_of(self.model, self.symbol)
        fit, (first, last) = model.fits[PRICE], model.spans[PRICE][group]
        whose = self.symbol or f"{counted(len(model.symbols), 'symbol')}"
        if model.settings.pooled and len(model.symbols) > 1:
            whose = f"a pool of {counted(len(model.symbols), 'symbol')}"
        solver = "exactly"
        if fit.descent:
            solver = f"by gradient descent in {counted(int(fit.descent.steps[group]), 'step')}"
        return (
            f"Preset {model.settings.name}, fitted {solver} to {whose} on {model.calendar}: "
            f"{counted(int(fit.rows[group]), 'row')} with targets from {first} to {last}."
        )

    def _bare(self) -> Section:
        rows = [[name, number(value, "#.6g")] for name, value in self.params.items()]
        words = (
            "There are no standard errors or diagnostics without the model's rows in features/, "
            "which the store keeps for the newest model only."
        )
        return Section("Coefficients", [Grid(rows, "lr", header=False), Note(words)])


def _wording(model: Model, unused: list[str]) -> Wording:
    settings = model.settings
    notes = [
        (True, _NOT_SKILL[settings.target]),
        (unused, f"Without a coefficient, as constant or not selected: {listed(unused, 12)}."),
        (settings.select, "The p-values are optimistic: these same rows chose the features."),
        (settings.prior, "A prior also draws the constant towards a forecast of no change."),
    ]
    return replace(
        POOLED,
        values="closes" if settings.target == "close" else "daily log returns",
        on_returns='Set target = "return" to model returns instead.',
        notes=tuple(words for applies, words in notes if applies),
    )
