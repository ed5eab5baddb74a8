"""Whether out-of-sample forecasts beat "no change", for each symbol and overall."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.forecasting.bounds import LEVELS
from nextclose.forecasting.forecasts import Forecasts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_DAYS = 250  # for a verdict
FALSE_DISCOVERIES = 0.05

_KEY = ["preset", "calendar", "symbol"]
_TESTS = ("dm", "cw")


@dataclass(frozen=True, eq=False)
class Errors:
    """Sums over scored forecasts: by symbol, with its tests, and by preset and target date."""

    by_symbol: pd.DataFrame
    by_day: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Evidence:
    """`symbols` has a row for each preset and symbol, and `overall` for each preset.

    `daily` has, for each preset and target date, the number of `forecasts`, the summed squared
    error of the `model` and of `no_change`, and how many fell inside each pair of bounds.
    """

    symbols: pd.DataFrame
    overall: pd.DataFrame
    daily: pd.DataFrame

    @property
    def unscored(self) -> list[str]:
        """The symbols that have no forecast with an outcome."""
        return list(self.symbols.loc[self.symbols["forecasts"] == 0, "symbol"].unique())

    def plot(self) -> "Figure":
        """The error against no change, coverage, and each symbol's R², by preset."""
        from nextclose.charts.figures import figure
        from nextclose.forecasting.charts import evidence_charts

        return figure(evidence_charts(self))

    def __repr__(self) -> str:
        return self.overall.set_index("preset").T.to_string()


def sum_errors(forecasts: Forecasts, only: Collection[str] | None = None) -> Errors:
    """Rows without an outcome are passed over. `only` narrows the sums by day."""
    columns = forecasts.columns
    scored = ~np.isnan(columns["actual_return"] - columns["forecast_return"])
    owner = np.repeat(np.arange(len(forecasts.symbols)), forecasts.counts)[scored]
    terms = _terms({name: values[scored] for name, values in columns.items()})
    edges = np.searchsorted(owner, np.arange(len(forecasts.symbols) + 1))
    held = np.flatnonzero(np.diff(edges))
    sums = {name: np.zeros(len(forecasts.symbols)) for name in terms}
    for name, values in terms.items():
        sums[name][held] = np.add.reduceat(values, edges[held], dtype=float)
    for test in _TESTS:
        sums[f"{test}_statistic"] = np.array(
            list(map(t_of_mean, np.split(terms[test], edges[1:-1])))
        )
    key = {"preset": forecasts.preset, "calendar": forecasts.calendar, "symbol": forecasts.symbols}
    days = columns["target_date"][scored]
    if only is not None and not (kept := np.isin(forecasts.symbols, list(only))).all():
        days, terms = days[kept[owner]], {name: term[kept[owner]] for name, term in terms.items()}
    by_day = _by_day(days, terms).assign(preset=forecasts.preset)
    return Errors(pd.DataFrame({**key, **sums}), by_day)


def weigh(errors: Iterable[Errors], only: Collection[str] | None = None) -> Evidence:
    """The figures, with each symbol's tests corrected across the symbols of its calendar.

    `only` then narrows them to some symbols, for which the sums by day must have been taken.
    """
    parts = list(errors)
    sums = pd.concat([part.by_symbol for part in parts], ignore_index=True)
    daily = pd.concat([part.by_day for part in parts])
    daily = daily.groupby(["preset", "target_date"], as_index=False).sum()
    symbols = _judged(pd.concat([sums[_KEY], _figures(sums)], axis=1), sums)
    if only is not None:
        kept = sums["symbol"].isin(list(only))
        sums, symbols = sums[kept], symbols[kept].reset_index(drop=True)

    totals = sums.drop(columns=_KEY[1:]).groupby("preset", sort=False).sum(min_count=1)
    for test in _TESTS:
        # Symbols move together, so the overall test takes each day's mean as one observation.
        means = (daily[test] / daily["forecasts"]).groupby(daily["preset"])
        totals[f"{test}_statistic"] = means.apply(lambda mean: t_of_mean(mean.to_numpy()))
    overall = _figures(totals)
    by_preset = symbols[symbols["forecasts"] > 0].groupby("preset")
    overall.insert(0, "symbols", by_preset.size().reindex(overall.index, fill_value=0))
    overall.insert(3, "r2_median", by_preset["r2"].median())
    overall["beats_naive"] = (symbols["verdict"] == "beats_naive").groupby(symbols["preset"]).sum()
    days = daily.groupby("preset").size().reindex(overall.index, fill_value=0)
    overall["verdict"] = _verdict(days, overall["r2"], overall["cw_p"], overall["dm_p"])
    return Evidence(symbols, overall.reset_index(), daily.drop(columns=list(_TESTS)))


def t_of_mean(values: Array) -> float:
    """The t statistic of the mean, with Newey and West's variance over n^(1/3) lags."""
    n = len(values)
    if n < 3:
        return math.nan
    width, mean = math.ceil(n ** (1 / 3)) + 1, values.mean()
    # With Bartlett's weights, the variance is the mean square of moving sums.
    running = np.concatenate([np.zeros(width), values - mean, np.zeros(width - 1)]).cumsum()
    moving = running[width:] - running[:-width]
    variance = moving @ moving / width
    return float(n * mean / math.sqrt(variance)) if variance > 0 else math.nan


def benjamini_hochberg(pvalues: Array) -> Array:
    """For each test, the lowest false discovery rate at which it passes. NaN is no test."""
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    ratios = pvalues[order] * len(order) / np.arange(1, len(order) + 1)
    corrected = np.full(len(pvalues), np.nan)
    corrected[order] = np.minimum.accumulate(ratios[::-1])[::-1].clip(max=1)
    return corrected


def _terms(rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What each forecast adds to the sums."""
    actual, forecast = rows["actual_return"], rows["forecast_return"]
    terms = {"forecasts": np.ones(len(actual)), "moved": actual != 0, "up": actual > 0}
    misses = {"model": actual - forecast, "no_change": actual}
    if "usual_return" in rows:
        misses["mean"] = actual - rows["usual_return"]
    for name, miss in misses.items():
        terms[name], terms[f"{name}_absolute"] = miss**2, np.abs(miss)
    terms["dm"] = terms["no_change"] - terms["model"]
    terms["cw"] = terms["dm"] + forecast**2
    terms["hit"] = actual * forecast > 0
    for level in LEVELS if "lower_80" in rows else ():
        close, lower, upper = rows["actual_close"], rows[f"lower_{level}"], rows[f"upper_{level}"]
        terms["bounded"] = ~np.isnan(lower)
        terms[f"inside_{level}"] = (lower <= close) & (close <= upper)
    for size in ("range", "volume"):
        if f"usual_{size}" in rows:
            outcome = np.where(rows[f"actual_{size}"] > 0, rows[f"actual_{size}"], np.nan)
            errors = np.log(outcome / [rows[f"forecast_{size}"], rows[f"usual_{size}"]]) ** 2
            terms[size], terms[f"{size}_usual"] = np.where(np.isnan(errors).any(axis=0), 0, errors)
    return terms


def _by_day(days: np.ndarray, terms: Mapping[str, np.ndarray]) -> pd.DataFrame:
    numbers = days.view(np.int64)
    first = numbers.min() if len(days) else 0
    kept = ("forecasts", "model", "no_change", *_TESTS, "bounded", "inside_80", "inside_95")
    places = numbers - first
    sums = pd.DataFrame({name: np.bincount(places, terms[name]) for name in kept if name in terms})
    sums["target_date"] = (np.arange(len(sums)) + first).astype("datetime64[D]")
    return sums[sums["forecasts"] > 0]


def _figures(sums: pd.DataFrame) -> pd.DataFrame:
    """R² is the share of a baseline's squared error that the forecasts remove."""

    def ratio(top: str, bottom: str) -> pd.Series:
        pair = sums.reindex(columns=[top, bottom])
        return pair[top] / pair[bottom].where(pair[bottom] > 0)

    figures = {
        "forecasts": sums["forecasts"].astype(int),
        "r2": 1 - ratio("model", "no_change"),
        "r2_vs_mean": 1 - ratio("model", "mean"),
    }
    for name, suffix in {"model": "", "no_change": "_no_change", "mean": "_mean"}.items():
        figures[f"mae{suffix}"] = ratio(f"{name}_absolute", "forecasts")
        figures[f"rmse{suffix}"] = ratio(name, "forecasts") ** 0.5
    figures["hit_rate"], figures["always_up"] = ratio("hit", "moved"), ratio("up", "moved")
    figures["dm_statistic"], figures["cw_statistic"] = sums["dm_statistic"], sums["cw_statistic"]
    figures["dm_p"] = (sums["dm_statistic"].abs() / math.sqrt(2)).map(math.erfc)
    figures["cw_p"] = (sums["cw_statistic"] / math.sqrt(2)).map(math.erfc) / 2
    for level in LEVELS:
        figures[f"coverage_{level}"] = ratio(f"inside_{level}", "bounded")
    for size in ("range", "volume"):
        figures[f"{size}_r2"] = 1 - ratio(size, f"{size}_usual")
    return pd.DataFrame(figures)


def _judged(symbols: pd.DataFrame, sums: pd.DataFrame) -> pd.DataFrame:
    for test in _TESTS:
        tested = symbols[f"{test}_p"].where(sums["forecasts"] >= MIN_DAYS)
        families = tested.groupby([symbols["preset"], symbols["calendar"]])
        symbols[f"{test}_q"] = families.transform(lambda p: benjamini_hochberg(p.to_numpy()))
    verdict = _verdict(symbols["forecasts"], symbols["r2"], symbols["cw_q"], symbols["dm_q"])
    return symbols.assign(verdict=verdict)


def _verdict(days: pd.Series, r2: pd.Series, better: pd.Series, differs: pd.Series) -> np.ndarray:
    rules = {
        "too_little_data": days < MIN_DAYS,
        "beats_naive": (r2 > 0) & (better <= FALSE_DISCOVERIES),
        "worse_than_naive": (r2 < 0) & (differs <= FALSE_DISCOVERIES),
    }
    return np.select(list(rules.values()), list(rules), "no_evidence")
