"""A trained model: everything that prediction needs, and how it came about."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from nextclose.arrays import Array, Days
from nextclose.forecasting.fitting import Fit
from nextclose.forecasting.settings import Settings


@dataclass(frozen=True, eq=False)
class Model:
    """For the symbols of one calendar, from their bars up to `as_of`.

    A fit has one group if pooled, else one for each symbol, and `spans` has the first and last
    target date that each group learnt from: (groups, 2). `multipliers` is (4, symbols), for the
    bounds. `evidence` has a row for each symbol, with its `verdict`.
    """

    id: str
    settings: Settings
    calendar: str
    as_of: date
    symbols: tuple[str, ...]
    fits: dict[str, Fit]
    spans: dict[str, Days]
    multipliers: Array | None
    evidence: pd.DataFrame

    @cached_property
    def position(self) -> dict[str, int]:
        return {symbol: i for i, symbol in enumerate(self.symbols)}
