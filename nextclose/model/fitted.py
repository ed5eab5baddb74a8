"""A trained model: everything that prediction needs, and how it came about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd

from nextclose.arrays import Array, Days
from nextclose.features.parser import parse_features
from nextclose.model.cautions import read_excess, read_suspects
from nextclose.model.fitting import Fit
from nextclose.model.regressions import PRICE, Regression, inputs
from nextclose.model.settings import Settings


@dataclass(frozen=True, eq=False)
class Model:
    """For the symbols of one calendar, from their bars up to `as_of`.

    A fit has one group if pooled, else one for each symbol, and `spans` has the first and last
    target date that each group learnt from: (groups, 2). `shapes` is (5, symbols), for the
    distribution. `evidence` has a row for each symbol, with its `verdict`.
    """

    id: str
    settings: Settings
    calendar: str
    as_of: date
    symbols: tuple[str, ...]
    regressions: Sequence[Regression]
    fits: dict[str, Fit]
    spans: dict[str, Days]
    shapes: Array | None
    evidence: pd.DataFrame

    @property
    def price(self) -> Fit:
        return self.fits[PRICE]

    @property
    def features(self) -> list[str]:
        """The names of the price regression's features."""
        return [str(feature) for feature in parse_features(self.settings.features)]

    @property
    def is_pool(self) -> bool:
        """Whether several symbols share the price regression's fit."""
        return self.settings.pooled and len(self.symbols) > 1

    @cached_property
    def reading(self) -> Settings:
        """Settings that name all that a forecast reads. An older version's sizes may read more."""
        own = (each for regression in self.regressions for each in regression.features)
        more = map(str, set(own) - set(inputs(self.settings)))
        return self.settings.model_copy(
            update={"size_features": (*self.settings.size_features, *more)}
        )

    def group_of(self, symbol: str | None) -> int:
        """Which of the price fit's groups serves the symbol."""
        return 0 if self.settings.pooled or symbol is None else self.position[symbol]

    @cached_property
    def position(self) -> dict[str, int]:
        return {symbol: i for i, symbol in enumerate(self.symbols)}

    @cached_property
    def problems(self) -> dict[str, str]:
        """Why a symbol has no usable fit, for each that has none."""
        return {
            symbol: problem
            for fit in reversed(self.fits.values())
            for i, symbol in enumerate(self.symbols)
            if (problem := fit.problems[i if len(fit.problems) > 1 else 0])
        }

    @property
    def cautions(self) -> list[str]:
        """On skill that is too good to be true, and on a descent that has stopped short."""
        suspects = self.evidence.set_index("symbol")["suspect"].dropna()
        return [
            *read_suspects(dict(suspects)),
            *read_excess(self.settings.steps, self.price.excess),
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "model_id": self.id,
            "preset": self.settings.name,
            "calendar": self.calendar,
            "as_of": self.as_of,
            "symbols": len(self.symbols),
            "without_model": len(self.problems),
            "rows": int(self.price.rows.sum()),
            "steps": self.price.descent and int(self.price.descent.steps.max()),
            "beats_naive": int((self.evidence["verdict"] == "beats_naive").sum()),
        }
