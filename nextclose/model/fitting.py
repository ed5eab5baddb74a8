"""From a regression's sums to its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextclose.arrays import Array
from nextclose.linear.cost import Cost
from nextclose.linear.descent import Descent, descend, largest_safe_rate
from nextclose.linear.exact import solve
from nextclose.linear.moments import Moments
from nextclose.linear.scalers import Scaler
from nextclose.linear.solvers import SOLVERS
from nextclose.model.penalties import cost_of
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
    lasso: Array
    excess: Array  # after a fixed number of steps, the cost over the lowest, less 1; else NaN

    @cached_property
    def coefficients(self) -> Array:
        """`theta` in the features' raw units."""
        return self.scaler.unscale(self.theta)


def fit(
    regression: Regression,
    scaler: Scaler,
    scaled: Moments,
    settings: Settings,
    penalties: Array | None = None,
) -> Fit:
    """Fit every group at once, from the sums of its scaled rows."""
    cost = cost_of(regression, scaled.keeping(scaler.varies), scaler.spread, penalties)
    problems: list[str | None] = [None] * len(scaled.rows)
    # A learning rate suits the user's own features, so the sizes go without it.
    steps = (None, None) if regression.baseline else (settings.learning_rate, settings.max_steps)
    excess = np.full(len(problems), np.nan)
    solved: Array | Descent
    if regression.steps:
        solved, best = descend(cost, regression.learning_rate, regression.steps, False), solve(cost)
        lowest = cost.value(best, cost.gradient(best))
        excess = np.maximum(solved.costs[:, -1] / np.where(lowest > 0, lowest, np.nan) - 1, 0)
        too_fast = regression.learning_rate >= 2 * largest_safe_rate(cost)
        solved = replace(solved, diverged=solved.diverged | too_fast)
    else:
        solved = SOLVERS[settings.solver](cost, *steps)
    theta, descent = (
        (solved.theta.copy(), solved) if isinstance(solved, Descent) else (solved, None)
    )
    if descent:
        for group in np.flatnonzero(descent.diverged if regression.steps else ~descent.converged):
            problems[group] = _remedy(descent, cost, int(group), settings)
    for group in np.flatnonzero(scaled.rows < regression.min_rows):
        problems[group] = (
            f"too short a history: {scaled.rows[group]:.0f} rows have every feature, "
            f"and the model needs {regression.min_rows}"
        )
    theta[[problem is not None for problem in problems]] = np.nan
    lasso = np.broadcast_to(cost.lasso, len(problems))
    return Fit(scaler, theta, scaled.rows, cost.penalty, problems, descent, lasso, excess)


def scale_and_fit(regression: Regression, raw: TrainingSums, settings: Settings) -> Fit:
    """Fit a scaler and the regression, from the sums of unscaled rows."""
    scaler = raw.scaler(regression)
    return fit(
        regression, scaler, scaler.scale_moments(raw.moments), settings, raw.penalties(regression)
    )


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
        *(["give steps to use the result as it is"] if settings.learning_rate else []),
        "raise max_steps",
    ]
    return (
        f"gradient descent did not converge in {descent.steps[group]:,} steps. To fix it, "
        f'{", ".join(remedies)} or set solver = "exact"'
    )
