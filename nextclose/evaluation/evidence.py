"""Whether out-of-sample forecasts beat "no change" and a constant, by symbol and overall."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nextclose.arrays import Array, Days, Index
from nextclose.evaluation.metrics import error_figures, error_terms, inside_bounds, ratio
from nextclose.evaluation.significance import benjamini_hochberg, t_of_means, upper_tail
from nextclose.evaluation.verdicts import MIN_DAYS
from nextclose.model.cautions import read_suspects
from nextclose.model.forecasts import Forecasts
from nextclose.model.levels import TRACKED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FALSE_DISCOVERIES = 0.05
_ROUNDING = 1e-7  # of an R²: a model without features differs from its constant by no more

_SHARED_MISSES = 0.4  # what each day of overlap adds to the variance of the count of misses

_KEY = ["preset", "calendar", "symbol"]
_TESTS = ("dm", "cw", "cw_constant")
_SPAN = {"first_target": "min", "last_target": "max"}


@dataclass(frozen=True, eq=False)
class ErrorSums:
    """Columns of sums over scored forecasts: by symbol, with its tests, and by target date."""

    by_symbol: dict[str, Any]
    by_day: dict[str, Any]
    suspects: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Evidence:
    """`symbols` has a row for each preset and symbol, and `overall` for each preset.

    `daily` has, for each preset and target date, the number of `forecasts`, the summed squared
    error of the `model` and of `no_change`, and how many fell inside each pair of bounds.
    `cautions` name any skill that is too good to be true, and `comparisons` the better presets.
    """

    symbols: pd.DataFrame
    overall: pd.DataFrame
    daily: pd.DataFrame
    cautions: Sequence[str] = ()
    comparisons: Sequence[str] = ()

    @property
    def unscored(self) -> list[str]:
        """The symbols that have no forecast with an outcome."""
        return list(self.symbols.loc[self.symbols["forecasts"] == 0, "symbol"].unique())

    def records(self) -> tuple[list[Any], list[Any]]:
        """The rows of `overall`, and those of `symbols` by name, with plain dates or None."""
        overall, symbols = (
            frame.assign(**{name: frame[name].to_numpy("datetime64[D]").tolist() for name in _SPAN})
            for frame in (self.overall, self.symbols.sort_values("symbol", kind="stable"))
        )
        return overall.to_dict("records"), symbols.to_dict("records")

    def plot(self) -> "Figure":
        """Draw the error against "no change", coverage, and each symbol's R², by preset.

        Returns:
            A pyplot figure.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
            >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
            >>> figure = nextclose.evidence(nextclose.backtest(bars, calendar="24/5")).plot()
            >>> figure.axes[0].get_title("left")
            'Cumulative error against “no change”'
            >>> from matplotlib import pyplot
            >>> pyplot.close(figure)
        """
        from nextclose.charts.figures import figure
        from nextclose.evaluation.charts import evidence_charts

        return figure(evidence_charts(self.symbols, self.daily))

    def __repr__(self) -> str:
        table = self.overall.set_index("preset").T.to_string()
        return "\n".join([table, *self.comparisons, *self.cautions])


def sum_errors(forecasts: Forecasts, only: Collection[str] | None = None) -> ErrorSums:
    """Rows without an outcome are passed over. `only` narrows the sums by day."""
    columns = forecasts.columns
    scored = ~np.isnan(columns["actual_return"] - columns["forecast_return"])
    owner = forecasts.owner[scored]
    terms = _terms({name: values[scored] for name, values in columns.items()})
    edges = np.searchsorted(owner, np.arange(len(forecasts.symbols) + 1))
    held = np.flatnonzero(np.diff(edges))
    sums = {name: np.zeros(len(forecasts.symbols)) for name in terms}
    for name, values in terms.items():
        sums[name][held] = np.add.reduceat(values, edges[held], dtype=float)
    sums |= {
        f"{test}_statistic": t_of_means(terms[test], edges, forecasts.horizon) for test in _TESTS
    }
    if "bounded" in terms:
        sums["bounds_statistic"] = _coverage_statistic(terms, edges, forecasts.horizon)
    named = zip(_KEY, (forecasts.preset, forecasts.calendar, forecasts.symbols), strict=True)
    key = {name: np.broadcast_to(np.array(v, object), len(edges) - 1) for name, v in named}
    days = columns["target_date"][scored]
    facts = _facts(forecasts, days, edges, sums["thin_days"])
    kept = np.array([only is None or symbol in only for symbol in forecasts.symbols], bool)
    by_day = _by_day(days, terms, slice(None) if kept.all() else np.flatnonzero(kept[owner]))
    return ErrorSums(
        {**key, **sums, **facts}, {"preset": forecasts.preset, **by_day}, forecasts.suspects
    )


def judge_symbols(errors: Sequence[ErrorSums]) -> pd.DataFrame:
    """Each symbol's figures and verdict, with its tests corrected across its calendar's symbols."""
    sums = _joined(errors)
    symbols = {name: sums[name] for name in _KEY} | _figures(sums)
    symbols |= {name: sums[name] for name in (*_SPAN, "thin", "horizon")}
    statistic = np.where(sums.get("bounded", 0) > 0, sums.get("bounds_statistic", np.nan), np.nan)
    symbols["bounds_p"] = np.minimum(2 * len(TRACKED) * upper_tail(np.abs(statistic)), 1)
    families = pd.factorize(sums["preset"] + " " + sums["calendar"])[0]
    for test in (*_TESTS, "bounds"):
        is_tested = (symbols["forecasts"] >= MIN_DAYS) & ~(sums["thin"] & (test == "cw_constant"))
        corrected = symbols[f"{test}_q"] = np.where(is_tested, symbols[f"{test}_p"], np.nan)
        for family in range(families.max() + 1):
            corrected[families == family] = benjamini_hochberg(corrected[families == family])
    verdict = _verdict(symbols["forecasts"], symbols, symbols["cw_constant_q"], symbols["dm_q"])
    held = _bounds_verdict(symbols, statistic) if "bounded" in sums else None
    return pd.DataFrame({**symbols, "bounds_verdict": held, "verdict": verdict})


def evaluate(errors: Sequence[ErrorSums], only: Collection[str] | None = None) -> Evidence:
    """The figures by symbol, overall and by day.

    `only` narrows them to some symbols, for which the sums by day must have been taken.
    """
    sums, symbols = pd.DataFrame(_joined(errors)), judge_symbols(errors)
    daily = pd.concat([pd.DataFrame(part.by_day) for part in errors])
    daily = daily.groupby(["preset", "target_date"], as_index=False).sum()
    if only is not None:
        kept = sums["symbol"].isin(list(only))
        sums, symbols = sums[kept], symbols[kept].reset_index(drop=True)

    totals = sums.drop(columns=[*_KEY[1:], *_SPAN]).groupby("preset", sort=False).sum(min_count=1)
    days, horizons = daily.groupby("preset").size(), sums.groupby("preset")["horizon"].first()
    for test in _TESTS:
        # Symbols move together, so the overall test takes each day's mean as one observation.
        totals[f"{test}_statistic"] = np.nan
        for preset, own in daily.groupby("preset"):
            means, edges = (own[test] / own["forecasts"]).to_numpy(), np.array([0, len(own)])
            totals.loc[preset, f"{test}_statistic"] = t_of_means(means, edges, horizons[preset])[0]
    overall = pd.DataFrame(_figures({str(n): totals[n].to_numpy() for n in totals}), totals.index)
    by_preset = symbols[symbols["forecasts"] > 0].groupby("preset")
    overall.insert(0, "symbols", by_preset.size().reindex(overall.index, fill_value=0))
    overall.insert(3, "r2_median", by_preset["r2"].median())
    overall["beats_naive"] = (symbols["verdict"] == "beats_naive").groupby(symbols["preset"]).sum()
    overall = overall.join(by_preset.agg(_SPAN)).assign(
        thin=totals["thin"].astype(int), horizon=horizons
    )
    better = overall["cw_constant_p"].where(overall["thin"] < overall["symbols"])
    days = days.reindex(overall.index, fill_value=0)
    overall["verdict"] = _verdict(days, overall, better, overall["dm_p"])
    suspects = {
        s: f for part in errors for s, f in part.suspects.items() if only is None or s in only
    }
    daily = daily.drop(columns=list(_TESTS))
    return Evidence(symbols, overall.reset_index(), daily, read_suspects(suspects))


def _joined(errors: Sequence[ErrorSums]) -> dict[str, np.ndarray]:
    """All the parts' sums by symbol. A sum that one preset lacks is NaN for it."""
    parts = [(part.by_symbol, np.full(len(part.by_symbol["symbol"]), np.nan)) for part in errors]
    names = dict.fromkeys(name for sums, _ in parts for name in sums)
    return {
        name: np.concatenate([sums.get(name, absent) for sums, absent in parts]) for name in names
    }


def _facts(forecasts: Forecasts, days: Days, edges: Index, thin_days: Array) -> dict[str, Any]:
    """Each symbol's first and last scored day, and whether it is thin: now, or on most days.

    Symbol i's scored days are `days[edges[i] : edges[i + 1]]`.
    """
    scored = np.diff(edges)
    days = np.append(days, np.datetime64("NaT", "D"))
    newest = np.where(forecasts.counts > 0, forecasts.counts.cumsum() - 1, -1)
    return {
        "horizon": np.full(len(scored), forecasts.horizon),
        "first_target": days[np.where(scored > 0, edges[:-1], -1)],
        "last_target": days[np.where(scored > 0, edges[1:] - 1, -1)],
        "thin": np.append(forecasts.columns["thin"], False)[newest] | (thin_days > scored / 2),
    }


def _terms(rows: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What each forecast adds to the sums."""
    actual, forecast = rows["actual_return"], rows["forecast_return"]
    inside = inside_bounds(rows, rows.get("actual_close", actual))
    terms = error_terms(actual, actual - forecast, inside) | {
        "moved": actual != 0,
        "up": actual > 0,
    }
    terms["model_absolute"], terms["no_change_absolute"] = np.abs(actual - forecast), np.abs(actual)
    if "usual_return" in rows:
        terms["mean_absolute"] = np.abs(actual - rows["usual_return"])
        terms["mean"] = terms["mean_absolute"] ** 2
    terms["dm"] = terms["no_change"] - terms["model"]
    terms["cw"] = terms["dm"] + forecast**2
    constant, terms["thin_days"] = rows["constant_return"], rows["thin"]
    terms["constant"] = (actual - constant) ** 2
    # A thin symbol's closes bounce between bid and ask, which is no skill that anyone can use.
    terms["cw_constant"] = 2 * (actual - constant) * (forecast - constant) * ~rows["thin"]
    terms["hit"] = actual * forecast > 0
    for size in ("range", "volume"):
        if f"usual_{size}" in rows:
            outcome = np.where(rows[f"actual_{size}"] > 0, rows[f"actual_{size}"], np.nan)
            errors = np.log(outcome / [rows[f"forecast_{size}"], rows[f"usual_{size}"]]) ** 2
            terms[size], terms[f"{size}_usual"] = np.where(np.isnan(errors).any(axis=0), 0, errors)
    return terms


def _coverage_statistic(terms: Mapping[str, np.ndarray], edges: Index, horizon: int) -> Array:
    """By how many standard errors a symbol's bounds held too often, at the level that is most off.

    A run with few misses shows little variance, so that of calibrated bounds is the least.
    """
    scores = []
    for level in TRACKED:
        share = level / 100
        least = share * (1 - share) * (1 + (horizon - 1) * _SHARED_MISSES)
        scores.append(t_of_means(terms[f"inside_{level}"] - share, edges, horizon, least))
    return np.where(np.abs(scores[0]) > np.abs(scores[1]), *scores)


def _by_day(days: Days, terms: Mapping[str, np.ndarray], rows: Index | slice) -> dict[str, Any]:
    """The sums of these rows for each target date that has any."""
    numbers = days.view(np.int64)[rows]
    first = numbers.min() if len(numbers) else 0
    places = numbers - first
    held = np.flatnonzero(np.bincount(places))
    kept = ("forecasts", "model", "no_change", *_TESTS, "bounded", "inside_80", "inside_95")
    sums = {name: np.bincount(places, terms[name][rows])[held] for name in kept if name in terms}
    return {"target_date": (held + first).astype("datetime64[D]"), **sums}


def _figures(sums: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """R² is the share of a baseline's squared error that the forecasts remove."""
    shared = error_figures(sums)
    figures = {"forecasts": sums["forecasts"].astype(int), "r2": shared["r2"]}
    figures |= {f"r2_vs_{name}": 1 - ratio(sums, "model", name) for name in ("mean", "constant")}
    shared["rmse_mean"] = np.sqrt(ratio(sums, "mean", "forecasts"))
    for name, suffix in {"model": "", "no_change": "_no_change", "mean": "_mean"}.items():
        figures[f"mae{suffix}"] = ratio(sums, f"{name}_absolute", "forecasts")
        figures[f"rmse{suffix}"] = shared[f"rmse{suffix}"]
    figures |= {"hit_rate": ratio(sums, "hit", "moved"), "always_up": ratio(sums, "up", "moved")}
    figures |= {f"{test}_statistic": sums[f"{test}_statistic"] for test in _TESTS}
    figures["dm_p"] = 2 * upper_tail(np.abs(sums["dm_statistic"]))
    figures |= {f"{test}_p": upper_tail(sums[f"{test}_statistic"]) for test in _TESTS[1:]}
    sizes = {f"{size}_r2": 1 - ratio(sums, size, f"{size}_usual") for size in ("range", "volume")}
    return figures | shared | sizes


def _verdict(days: Any, figures: Any, better: Any, differs: Any) -> np.ndarray:
    """From columns of the scored days, the figures, and the p or q values of the two tests."""
    r2, r2_vs_constant = figures["r2"], figures["r2_vs_constant"]
    rules = {
        "too_little_data": days < MIN_DAYS,
        "beats_naive": (r2 > 0) & (r2_vs_constant > _ROUNDING) & (better <= FALSE_DISCOVERIES),
        "worse_than_naive": (r2 < 0) & (differs <= FALSE_DISCOVERIES),
    }
    return np.select(list(rules.values()), list(rules), "no_evidence")


def _bounds_verdict(figures: Mapping[str, Any], statistic: Array) -> np.ndarray:
    """From a preset's figures by symbol. It is None for a preset without bounds."""
    is_off = figures["bounds_q"] <= FALSE_DISCOVERIES
    rules = {
        None: (figures["forecasts"] > 0) & np.isnan(figures["coverage_80"]),
        "too_little_data": figures["forecasts"] < MIN_DAYS,
        "too_narrow": is_off & (statistic < 0),
        "too_wide": is_off,
    }
    return np.select(list(rules.values()), [np.array(name, object) for name in rules], "calibrated")
