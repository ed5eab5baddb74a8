"""From a regression's sums to its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextclose.arrays import Array
from nextclose.linear.cost import Cost
from nextclose.linear.descent import Descent, largest_safe_rate
from nextclose.linear.exact import square_root
from nextclose.linear.moments import Moments
from nextclose.linear.scalers import Scaler
from nextclose.linear.selection import select_columns
from nextclose.linear.solvers import SOLVERS
from nextclose.linear.sweep import SUMS_TOLERANCE
from nextclose.model.regressions import Regression
from nextclose.model.settings import Settings
from nextclose.model.sums import TrainingSums


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted regression. Fields are by group, and `theta` is NaN where there is a `problem`."""

    scaler: Scaler
    theta: Array  # (groups, terms), for scaled features
    rows: Array
    penalty: Array
    problems: Sequence[str | None]
    descent: Descent | None

    @cached_property
    def coefficients(self) -> Array:
        """`theta` in the features' raw units."""
        return self.scaler.unscale(self.theta)


def cost_of(regression: Regression, moments: Moments, spread: Array | float = 1.0) -> Cost:
    """The cost to minimise, over the features that selection keeps. `spread` is their scaler's."""
    if regression.select and len(moments.rows):
        chosen = select_columns(
            square_root(moments),
            moments.rows.astype(np.intp),
            forced=np.arange(len(regression.features) + 1) == 0,
            direction=regression.select,
            criterion=regression.criterion,
            tolerance=SUMS_TOLERANCE,
        ).chosen
        moments = moments.keeping(chosen[:, 1:])
    usual_spread = np.divide(regression.usual_spread or 0.0, spread)
    return Cost(moments, regression.ridge, regression.prior, usual_spread)


def fit(regression: Regression, scaler: Scaler, scaled: Moments, settings: Settings) -> Fit:
    """Fit every group at once, from the sums of its scaled rows."""
    cost = cost_of(regression, scaled.keeping(scaler.varies), scaler.spread)
    problems: list[str | None] = [None] * len(scaled.rows)
    # A learning rate suits the user's own features, so the sizes go without it.
    steps = (None, None) if regression.baseline else (settings.learning_rate, settings.max_steps)
    solved = SOLVERS[settings.solver](cost, *steps)
    theta, descent = (
        (solved.theta.copy(), solved) if isinstance(solved, Descent) else (solved, None)
    )
    if descent:
        for group in np.flatnonzero(~descent.converged):
            problems[group] = _remedy(descent, cost, int(group), settings)
    for group in np.flatnonzero(scaled.rows < regression.min_rows):
        problems[group] = (
            f"too short a history: {scaled.rows[group]:.0f} rows have every feature, "
            f"and the model needs {regression.min_rows}"
        )
    theta[[problem is not None for problem in problems]] = np.nan
    return Fit(scaler, theta, scaled.rows, cost.penalty, problems, descent)


def scale_and_fit(regression: Regression, raw: TrainingSums, settings: Settings) -> Fit:
    """Fit a scaler and the regression, from the sums of unscaled rows."""
    scaler = raw.scaler(regression)
    return fit(regression, scaler, scaler.scale_moments(raw.moments), settings)


def _remedy(descent: Descent, cost: Cost, group: int, settings: Settings) -> str:
    if descent.diverged[group] and settings.learning_rate:
        alone = cost[group : group + 1]
        return (
            f"gradient descent diverged at learning_rate = {settings.learning_rate:g}. Use about "
            f"{largest_safe_rate(alone)[0]:.2g}, or leave it out to have the step chosen"
        )
    remedies = [
        *(['set scaler = "standard"'] if settings.scaler != "standard" else []),
        *(["leave out learning_rate"] if settings.learning_rate else []),
        "raise max_steps",
    ]
    return (
        f"gradient descent did not converge in {descent.steps[group]:,} steps. To fix it, "
        f'{", ".join(remedies)} or set solver = "exact"'
    )
