"""A regression's cost, and the penalties that "auto" picks from earlier out-of-sample errors."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.linear.cost import Cost
from nextclose.linear.exact import solve, square_root
from nextclose.linear.moments import Moments, Rows
from nextclose.linear.running import running, sums_between
from nextclose.linear.selection import select_columns
from nextclose.linear.sweep import SUMS_TOLERANCE
from nextclose.model.regressions import Regression
from nextclose.model.settings import AUTO

BLOCK = 63  # days. Blocks count from the first day of data, so no choice depends on a start date.
# The strongest comes first, and wins a tie. A lasso is in standard deviations of the target.
RIDGES = (100, 10, 3, 1, 0.3, 0.1, 0.01, 1e-4)
LASSOS = (1, 0.1, 0.05, 0.03, 0.02, 0.01, 0.003, 1e-4)
_TIE = 1e-9


def cost_of(
    regression: Regression,
    moments: Moments,
    spread: Array | float = 1.0,
    penalties: Array | None = None,
) -> Cost:
    """The cost to minimise, over the features that selection keeps. `spread` is their scaler's.

    `penalties` is each group's ridge and lasso, (2, groups), where the regression says "auto".
    """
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
    ridge, lasso = (regression.ridge, regression.lasso) if penalties is None else penalties
    assert not isinstance(ridge, str) and not isinstance(lasso, str)
    return Cost(moments, ridge, regression.prior, usual_spread, lasso)


@dataclass(frozen=True, eq=False)
class Blocks:
    """One group's sums in each whole block of days, (blocks, k, k), and its rows on each day."""

    sums: Array
    rows: Index

    @classmethod
    def of(cls, rows: Rows) -> "Blocks":
        days = rows.target.shape[1]
        sums, counts = sums_between([rows], np.append(np.arange(0, days, BLOCK), days))
        return cls(sums[: days // BLOCK], counts)

    def __add__(self, other: "Blocks") -> "Blocks":
        return Blocks(self.sums + other.sums, self.rows + other.rows)

    def penalties(self, regression: Regression, ends: Index) -> Array:
        """The ridge and the lasso of fits that have seen so many days: (2, ends).

        Each candidate forecasts each block from the blocks before it. The one with the least
        squared error over the blocks that have ended is taken.
        """
        seen, count = self._before(regression), len(self.sums)
        ridges = RIDGES if regression.ridge == AUTO else [regression.ridge]
        pairs = np.array(
            [*product(ridges, LASSOS if regression.lasso == AUTO else [regression.lasso])]
        )
        candidates = np.repeat(pairs[:, :, None], count + 1, axis=2).astype(float)
        if regression.lasso == AUTO:  # before the first block, far more than any feature is worth
            candidates[:, 1] *= np.where(seen.rows > 1, np.sqrt(seen.variance[:, -1]), 1e12)
        errors = np.zeros((len(pairs), count + 1))
        if len(fitted := np.flatnonzero(seen.rows[:-1] >= max(regression.min_rows, 2))):
            cost = cost_of(regression, seen[fitted], penalties=candidates[0][:, fitted])
            for error, (ridge, lasso) in zip(errors, candidates[:, :, fitted], strict=True):
                theta = solve(replace(cost, ridge=ridge, lasso=lasso))
                weights = np.column_stack([theta, -np.ones(len(theta))])
                error[fitted + 1] = np.vecdot(weights, np.matvec(self.sums[fitted], weights))
        totals, ended = errors.cumsum(axis=1), ends // BLOCK
        best = (totals <= totals.min(axis=0) * (1 + _TIE)).argmax(axis=0)
        return np.asarray(candidates[best[ended], :, ended].T)

    def _before(self, regression: Regression) -> Moments:
        """The sums that a fit has at the start of each block, and after the last."""
        by_block = self.rows[: len(self.sums) * BLOCK].reshape(-1, BLOCK)
        window = regression.window and -(-regression.window // BLOCK)
        parts = self.sums, by_block.sum(axis=1), np.count_nonzero(by_block, axis=1)
        padded = (np.insert(each.T.astype(float), 0, 0, axis=-1) for each in parts)
        return Moments(*(running(each, window).T for each in padded))
