"""What some fits need of each past day, beside its sums."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from nextclose.arrays import Array, Index
from nextclose.linear.moments import Rows
from nextclose.linear.scalers import NEEDS_EXTREMES
from nextclose.model.penalties import Blocks
from nextclose.model.regressions import Regression
from nextclose.model.settings import AUTO


@dataclass(frozen=True, eq=False)
class Ledger:
    """For one group: `blocks` if a penalty is "auto", and `peaks` if a scaler's range matters.

    The range matters to a fixed number of steps, whose result depends on the scaler. `peaks` is
    each day's maximum of each feature's negative, and of the feature: (2, features, days).
    """

    blocks: Blocks | None = None
    peaks: Array | None = None

    @classmethod
    def of(cls, regression: Regression, rows: Rows) -> "Ledger":
        blocks = Blocks.of(rows) if AUTO in (regression.ridge, regression.lasso) else None
        if not (regression.steps and regression.scaler in NEEDS_EXTREMES):
            return cls(blocks)
        peaks = [
            [np.where(rows.used, sign * column, -np.inf).max(axis=0) for column in rows.columns]
            for sign in (-1, 1)
        ]
        return cls(blocks, np.reshape(peaks, (2, len(rows.columns), rows.used.shape[1])))

    def __add__(self, other: "Ledger") -> "Ledger":
        both = self.peaks is not None and other.peaks is not None
        peaks = np.maximum(self.peaks, other.peaks) if both else None  # type: ignore[arg-type]
        return Ledger(self.blocks and other.blocks and self.blocks + other.blocks, peaks)

    def penalties(self, regression: Regression, ends: Index) -> Array | None:
        """The ridge and the lasso of fits that have seen so many days, if any is "auto"."""
        return self.blocks.penalties(regression, ends) if self.blocks else None

    def extremes(self, regression: Regression, ends: Index) -> tuple[Array, Array] | None:
        """The features' minima and maxima in those fits' rows: (ends, features) each."""
        if self.peaks is None:
            return None
        days = self.peaks.shape[-1]
        low, high = bn.move_max(self.peaks, min(regression.window or days, days), 1)[..., ends - 1]
        return -low.T, high.T
