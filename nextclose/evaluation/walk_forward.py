"""Walk-forward: at each origin, the model that training would have fitted that day."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextclose.arrays import Array, Index, Mask
from nextclose.evaluation.leaks import find_suspects
from nextclose.evaluation.verdicts import VERDICT_DAYS
from nextclose.features.panel import Grid
from nextclose.features.parser import Feature
from nextclose.linear.descent import descend_at_once
from nextclose.linear.exact import solve
from nextclose.linear.moments import DailyMoments, Moments, Rows
from nextclose.linear.recursive import predict_next
from nextclose.linear.running import pooled_so_far, running, summed_so_far, symbol_so_far
from nextclose.linear.scalers import fit_scaler
from nextclose.model.design import Design
from nextclose.model.distribution import first_origin_needed, learn_shapes
from nextclose.model.forecasts import Forecasts, expectations, issue
from nextclose.model.ledger import Ledger
from nextclose.model.levels import LEVELS, TRACKED
from nextclose.model.penalties import BLOCK, cost_of
from nextclose.model.regressions import CONSTANT, MOVE, PRICE, Regression
from nextclose.model.sums import most_daily_sums

# Each pooled regression's coefficients at consecutive origins: (terms, origins)
CoefficientHistory = Mapping[Regression, Array]

_SOLVED_TOGETHER = 1024  # origins, whose sums then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Walk:
    """A batch's out-of-sample forecasts, by origin: (symbols, days).

    `design` has the walked days only. `seen` counts how many of them each origin's refit used.
    """

    design: Design
    seen: Index
    expected: dict[str, Array]
    actual_return: Array
    issued: Mask
    features: Sequence[Feature]  # the price regression's

    def shapes(self, origins: int) -> Array | None:
        """The distribution's shapes at the last so many origins: (5, symbols, origins)."""
        if MOVE not in self.expected:
            return None
        errors = (self.actual_return - self.expected[PRICE]) / self.expected[MOVE]
        known, horizon = np.where(self.issued, errors, np.nan), self.design.grid.horizon
        return learn_shapes(known, self.seen[-origins:], horizon)

    def forecasts(
        self, preset: str, cells: Mask, shapes: Array | None, levels: Sequence[float] = LEVELS
    ) -> Forecasts:
        """The marked origins' forecasts and outcomes, as log returns.

        `cells` and `shapes` may cover only the last origins.
        """
        first = len(self.seen) - cells.shape[1]
        expected = {name: values[:, first:] for name, values in self.expected.items()}
        design, actual = self.design.since(first), self.actual_return[:, first:]
        forecasts = issue(design, preset, cells, expected, shapes, levels)
        forecasts.columns["actual_return"] = actual[cells]
        forecasts.columns["constant_return"] = expected[CONSTANT][cells]
        suspects = find_suspects(design, cells, actual, expected, self.features)
        return replace(forecasts, suspects=suspects)


def rows_seen(grid: Grid, refit_every: int, last: int | None = None) -> Index:
    """At each origin, how many days' rows the latest refit could use.

    Refits are counted from the first day of data, so that no forecast depends on the start date.
    The origin at the position `last` has the last one.
    """
    refits = np.arange(len(grid.days)) // refit_every * refit_every
    if last is not None:
        refits[last:] = last
    return grid.settled[refits]


def refit_pool(
    regression: Regression,
    seen: Index,
    daily: DailyMoments | None,
    rows: Callable[[], Iterable[Rows]],
    ledger: Ledger,
) -> Array:
    """A regression's coefficients at origins that have seen so many days: (terms, origins).

    With too many features to keep `daily` sums, each span of origins takes a pass over the `rows`.
    """
    window = regression.window
    # Those sums must leave room for a batch's rows, and a window has two edges a day.
    step = (
        _SOLVED_TOGETHER if daily else max(1, most_daily_sums(regression) // (4 if window else 2))
    )
    parts = []
    for span in np.split(seen, range(step, len(seen), step)):
        ends, fit_of_origin = np.unique(span, return_inverse=True)
        stages: Iterable[Moments] = ()
        if (some := ends[ends > 0]).size:
            stages = (
                [pooled_so_far(daily, window, some)]
                if daily
                else summed_so_far(rows(), window, some)
            )
        solved = _solved(regression, stages, ledger, some)
        parts.append(solved.take(fit_of_origin + (0 not in ends), axis=1))
    return np.hstack(parts)


def walk(
    design: Design,
    chosen: Sequence[Regression],
    history: CoefficientHistory,
    seen: Index,
    first: int,
    prices: Array | None = None,
) -> Walk:
    """Forecast from each origin at or after the position `first`. `history` ends with the last.

    `prices` are predictions from elsewhere, to take the price regression's place.
    """
    walked, predictions = design.since(first), {}
    for regression in chosen:
        name = regression.name
        if name == PRICE and prices is not None:
            predictions[name] = prices[:, first:]
        elif regression.pooled:
            predictions[name] = walked.rows[name].predict(
                history[regression][:, first - len(seen) :]
            )
        else:
            predictions[name] = _walk_symbols(regression, design, seen, first)[:, first:]
    expected = expectations(walked, predictions)
    actual = walked.as_return(walked.rows[PRICE].target)
    issued = walked.ready & ~np.isnan(expected[PRICE])
    return Walk(
        walked, np.maximum(seen[first:] - first, 0), expected, actual, issued, chosen[0].features
    )


def recent_walk(
    design: Design, chosen: Sequence[Regression], history: CoefficientHistory, preset: str
) -> tuple[Forecasts, Array | None]:
    """The forecasts that the verdicts rest on, and the newest shapes: (5, symbols).

    They are each symbol's from the first of its last VERDICT_DAYS that have an outcome.
    """
    seen = design.grid.settled
    start, first = recent_days(design)
    past = walk(design, chosen, history, seen, first)
    issued, actual = past.issued[:, start - first :], past.actual_return[:, start - first :]
    starts = _verdict_starts(issued & ~np.isnan(actual), issued)
    cells = issued & (np.arange(issued.shape[1]) >= starts[:, None])
    shapes = past.shapes(len(seen) - start)
    newest = None if shapes is None else shapes[..., -1].copy()
    return past.forecasts(preset, cells, shapes, TRACKED), newest


def recent_days(design: Design) -> tuple[int, int]:
    """The positions of the first origin that a verdict rests on, and of the first to be walked."""
    start = int(_verdict_starts(design.ready & design.rows[PRICE].used, design.ready).min())
    first = first_origin_needed(design.grid.settled, start, design.grid.horizon)
    return start, first if MOVE in design.rows else start


def _verdict_starts(scored: Mask, issued: Mask) -> Index:
    """Where each symbol's last VERDICT_DAYS scored origins start, or else its issued ones do."""
    starts: Index = np.where(issued.any(axis=1), issued.argmax(axis=1), issued.shape[1] - 1)
    for i in np.flatnonzero(np.count_nonzero(scored, axis=1) >= VERDICT_DAYS):
        starts[i] = np.flatnonzero(scored[i])[-VERDICT_DAYS]
    return starts


def _walk_symbols(regression: Regression, design: Design, seen: Index, first: int) -> Array:
    """The predictions of a regression that is fitted for each symbol, at least from `first` on."""
    rows = design.rows[regression.name]
    if not regression.features:
        return _mean_so_far(regression, rows, seen)
    rows = rows if regression.steps else _near_zero(rows)
    if regression.is_plain and (seen == np.arange(len(seen))).all():
        return predict_next(rows, regression.min_rows)
    predicted = np.full(design.present.shape, np.nan)
    for i in np.flatnonzero(design.present[:, first:].any(axis=1)):
        listed, symbol = np.flatnonzero(design.present[i]), slice(i, i + 1)
        start, origins = listed[0], slice(max(first, listed[0]), listed[-1] + 1)
        start -= start % BLOCK  # "auto" counts its blocks from the grid's first day
        own = rows.part(symbol, slice(start, origins.stop))
        theta = _refit_symbol(regression, own, np.maximum(seen[origins] - start, 0))
        predicted[i, origins] = rows.part(symbol, origins).predict(theta)
    return predicted


def _refit_symbol(regression: Regression, own: Rows, seen: Index) -> Array:
    ledger = Ledger.of(regression, own)
    if own.target.size > most_daily_sums(regression):
        return refit_pool(regression, seen, None, lambda: [own], ledger)
    is_new = np.diff(seen, prepend=0) > 0
    stage = symbol_so_far(own, regression.window, seen[is_new])
    return _solved(regression, [stage], ledger, seen[is_new]).take(is_new.cumsum(), axis=1)


def _mean_so_far(regression: Regression, rows: Rows, seen: Index) -> Array:
    """Each symbol's fit of a constant alone: its weighted mean, less what the prior doubts."""
    days = running(rows.used.astype(float), regression.window)
    weight = days if rows.weight is rows.used else running(rows.weight, regression.window)
    total = running(np.where(rows.used, rows.weight * rows.target, 0.0), regression.window)
    total /= np.where(days > 0, weight, 1.0)
    if regression.prior:
        total *= days / (days + regression.prior)
    total[days < regression.min_rows] = np.nan
    means = total.take(seen - 1, axis=1)
    means[:, seen == 0] = np.nan if regression.min_rows else 0.0
    return np.asarray(means)


def _near_zero(rows: Rows) -> Rows:
    """Shared columns from their first value: the sums of a year's number would lose six digits."""
    columns = [
        c - np.nan_to_num(c[np.isfinite(c).argmax()]) if c.ndim == 1 else c for c in rows.columns
    ]
    return replace(rows, columns=columns)


def _solved(
    regression: Regression, stages: Iterable[Moments], ledger: Ledger, ends: Index
) -> Array:
    """Coefficients with no rows at all, and then for each stage's groups: (terms, 1 + groups).

    The groups are fits that have seen so many days as `ends` says.
    """
    fits = [np.full((len(regression.features) + 1, 1), np.nan if regression.min_rows else 0.0)]
    chosen, extremes, done = (
        ledger.penalties(regression, ends),
        ledger.extremes(regression, ends),
        0,
    )
    for moments in stages:
        enough = moments.rows >= regression.min_rows
        first = int(enough.argmax()) if enough.any() else len(enough)
        own, done = slice(done + first, done + len(enough)), done + len(enough)
        theta = np.full((len(fits[0]), len(enough)), np.nan)
        penalties = None if chosen is None else chosen[:, own]
        if regression.steps:
            span = extremes and (extremes[0][own], extremes[1][own])
            theta[:, first:] = _stepped(regression, moments[first:], penalties, span).T
        else:
            theta[:, first:] = solve(cost_of(regression, moments[first:], 1.0, penalties)).T
        theta[:, ~enough] = np.nan
        fits.append(theta)
    return np.concatenate(fits, axis=1)


def _stepped(
    regression: Regression,
    moments: Moments,
    penalties: Array | None,
    extremes: tuple[Array, Array] | None,
) -> Array:
    """Where a fixed number of steps ends, each fit with its own scaler: (groups, terms)."""
    scaler = fit_scaler(regression.scaler, moments, extremes)
    scaled = scaler.scale_moments(moments).keeping(scaler.varies)
    cost = cost_of(regression, scaled, scaler.spread, penalties)
    return scaler.unscale(descend_at_once(cost, regression.learning_rate, regression.steps or 0))
