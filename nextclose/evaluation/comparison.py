"""One preset against another, on the days that both forecast, with every symbol weighing alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from toolz import groupby

from nextclose.errors import InputError, suggestion
from nextclose.evaluation.evidence import FALSE_DISCOVERIES, Evidence
from nextclose.evaluation.significance import t_of_means, upper_tail
from nextclose.features.panel import union_of_days
from nextclose.model.forecasts import Forecasts
from nextclose.text import p_clause

_SAME = 1e-9  # of the squared error: two ways to one model differ by no more


@dataclass(frozen=True, eq=False)
class Losses:
    """A batch's squared errors, with a row for each target date and a column for each symbol."""

    preset: str
    horizon: int
    cells: pd.DataFrame

    @classmethod
    def of(cls, forecasts: Forecasts) -> "Losses":
        rows = forecasts.columns
        days = union_of_days(rows["target_date"])
        cells = forecasts.by_day((rows["actual_return"] - rows["forecast_return"]) ** 2, days)
        return cls(
            forecasts.preset, forecasts.horizon, pd.DataFrame(cells, days, forecasts.symbols)
        )


def compared(evidence: Evidence, parts: Sequence[Losses], against: str) -> Evidence:
    """With r2_vs_against and dm_p_against for each other preset, and a sentence on each."""
    presets = groupby(lambda part: part.preset, parts)
    if against not in presets:
        raise InputError(f"The backtest has no preset {against!r}. {suggestion(against, presets)}")
    if len(presets) < 2:
        raise InputError(f"The backtest has only {against}. Add a preset to compare with it.")
    rival, horizon = _joined(presets[against]), presets.pop(against)[0].horizon
    figures, words = {}, []
    for name, own in presets.items():
        if own[0].horizon != horizon:
            words.append(f"{name} and {against} cannot be compared, as their horizons differ.")
            continue
        figures[name] = _test(own, rival, horizon)
        words.append(_sentence(name, against, *figures[name]))
    columns = pd.DataFrame(figures, ["r2_vs_against", "dm_p_against"], dtype=float).T
    overall = evidence.overall.join(columns.reindex(evidence.overall["preset"]), on="preset")
    return replace(evidence, overall=overall, comparisons=words)


def _joined(parts: Sequence[Losses]) -> pd.DataFrame:
    return pd.concat([part.cells for part in parts], axis=1, sort=True)


def _test(parts: Sequence[Losses], rival: pd.DataFrame, horizon: int) -> tuple[float, float]:
    """The mean symbol's share of squared error that is saved, and Diebold and Mariano's p-value.

    Each symbol's errors are in units of their mean under both presets, so that the test favours
    neither. Symbols move together, so each day's mean is one observation.
    """
    days, shares = [], []
    for part in parts:  # one at a time, since each step makes a copy
        own, other = part.cells.align(rival.reindex(columns=part.cells.columns), axis=0)
        own, other = own + 0 * other, other + 0 * own
        size = (own.mean() + other.mean()).replace(0, np.nan)
        gains = (other - own) / size
        days.append(pd.DataFrame({"sum": gains.sum(axis=1), "count": gains.count(axis=1)}))
        shares.append(own.mean() / size)
    totals, share = pd.concat(days).groupby(level=0).sum(), pd.concat(shares).mean()
    daily = (totals["sum"] / totals["count"]).dropna().to_numpy()
    statistic = t_of_means(daily, np.array([0, len(daily)]), horizon)
    saved = 1 - share / (1 - share)
    return float(saved), 1.0 if abs(saved) < _SAME else float(2 * upper_tail(np.abs(statistic))[0])


def _sentence(name: str, against: str, saved: float, p: float) -> str:
    if np.isnan(p):
        return f"{name} and {against} share too few forecasts to be compared."
    gap = f"{abs(saved):.3%} {'less' if saved > 0 else 'more'} squared error"
    if p > FALSE_DISCOVERIES:
        verdict = f"Neither {name} nor {against} is shown to be better"
    else:
        verdict = f"{name} is {'better' if saved > 0 else 'worse'} than {against}"
    return f"{verdict}: {name} has {gap} ({p_clause(p)})."
