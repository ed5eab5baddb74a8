"""A fitted model in Python: what it has learnt, and its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from nextclose import clock
from nextclose.analysis.document import Summarised, Summary
from nextclose.api.arguments import When, as_date, source_of, universes_of, warn
from nextclose.errors import InputError
from nextclose.features.functions import OwnFunction, own_functions
from nextclose.features.parser import within
from nextclose.features.registry import ACROSS
from nextclose.io.events import EventsLike
from nextclose.model.fitted import Model
from nextclose.model.levels import LEVELS, checked_levels
from nextclose.model.regressions import inputs
from nextclose.model.settings import Settings
from nextclose.pipeline.feature_table import training_table
from nextclose.pipeline.prediction import forecast_day
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.sources import FrameSource
from nextclose.pipeline.universe import Universe
from nextclose.symbols import find_symbol

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(Summarised):
    """What `fit` gives. It has a model for each calendar, and keeps the bars for its summary.

    With one fit, `params` and `costs` are series, and `scaler` has a row for each feature. With
    several, each has an outer level: the symbol, or for pools the calendar.
    """

    settings: Settings
    models: Sequence[Model]
    universes: Sequence[Universe]
    events: EventsLike
    calendar: str | None
    functions: Sequence[OwnFunction]

    @property
    def params(self) -> pd.Series | pd.DataFrame:
        """The price regression's coefficients in raw units, by feature and `const`."""
        terms = ["const", *self.models[0].features]
        frames = (pd.DataFrame(m.price.coefficients, self._groups(m), terms) for m in self.models)
        table = pd.concat(frames)
        return table.iloc[0].rename(None) if self._is_one_pool else table

    @property
    def scaler(self) -> pd.DataFrame:
        """Each feature's `centre` and `spread`. A scaled value is (x - centre) / spread."""
        frames = {
            group: pd.DataFrame({"centre": centre, "spread": spread}, m.features)
            for m in self.models
            for group, centre, spread in zip(
                self._groups(m), m.price.scaler.centre, m.price.scaler.spread, strict=True
            )
        }
        return next(iter(frames.values())) if len(frames) == 1 else pd.concat(frames)

    @property
    def costs(self) -> pd.Series | pd.DataFrame:
        """The cost by step of descent: at each of the first 200, and then at fewer."""
        frames = [
            pd.DataFrame(descent.costs.T, descent.recorded, self._groups(model))
            for model in self.models
            if (descent := model.price.descent)
        ]
        table = pd.concat(frames, axis=1, sort=True).ffill() if frames else pd.DataFrame({"": []})
        table = table.rename_axis("step")
        return table.iloc[:, 0].rename("cost") if table.shape[1] == 1 else table

    def predict(
        self,
        bars: pd.DataFrame,
        as_of: When = None,
        *,
        events: EventsLike = None,
        levels: Sequence[float] = LEVELS,
    ) -> pd.DataFrame:
        """Forecast from the newest of these bars, without training again.

        Args:
            bars: The model's symbols, up to the day of its fit or a later one.
            as_of: Hide every bar after this date.
            events: Earnings reports and dividends. By default those that it was fitted with.
            levels: Bounds to give beside those of 80, 95 and 99 percent.

        Returns:
            What `forecast` gives.

        Raises:
            InputError: The bars end before the model's, whose later days it has seen.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
            >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
            >>> model = nextclose.fit(bars, as_of="2023-06-30", calendar="24/5")
            >>> print(model.predict(bars).target_date[0].date())
            2024-01-01
        """
        for then, now in zip(
            self.functions, own_functions(self.settings.own_features), strict=True
        ):
            if then.digest != now.digest:
                raise InputError(f"The feature {now.name} has changed since the fit. Fit again.")
        until, asked = as_date(as_of, "as_of"), checked_levels(levels)
        homes = {symbol: model.calendar for model in self.models for symbol in model.symbols}
        source = source_of(bars, until, self.calendar, [self.settings], homes)
        known = self.events if events is None else events
        frame = forecasts_of(
            self, source, universes_of(source, [self.settings], until, known), asked
        )
        warn(source.notes, "No forecast", frame.attrs["skipped"])
        return frame

    def summary(self, symbol: str | None = None) -> Summary:
        """How it was fitted, its skill out of sample, and its coefficients with their inference.

        Args:
            symbol: Whose fit and skill to show. Without it, several fits are only listed.

        Returns:
            Text, which a notebook shows as HTML.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
            >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
            >>> "Skill, out of sample" in nextclose.fit(bars, calendar="24/5").summary()
            True
        """
        from nextclose.reports.inspection import Inspection, TrainingRows, overview

        if symbol is None and sum(len(self._groups(model)) for model in self.models) > 1:
            return overview(self.models, pd.DataFrame(self.params))
        at, own = self._home(symbol)
        model, table = self.models[at], training_table(self.universes[at], self.settings)
        table = table if self.settings.pooled else table[table["symbol"] == own]
        columns = {name: table[name].to_numpy() for name in (*model.features, "target", "weight")}
        columns["target_date"] = table["target_date"].to_numpy("datetime64[D]")
        rows = TrainingRows(model, own, columns | {"symbol": pd.factorize(table["symbol"])[0]})
        is_sound = own not in model.problems and rows.allow_inference
        shown = own if symbol or len(model.symbols) == 1 else None
        return Inspection(model, shown, rows.summarise() if is_sound else None).summary()

    def plot(self, symbol: str | None = None) -> "Figure":
        """Draw the coefficients, and the cost at each step of descent.

        Args:
            symbol: Whose fit to draw. By default the first symbol's.

        Returns:
            A pyplot figure.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
            >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
            >>> figure = nextclose.fit(bars, calendar="24/5").plot()
            >>> [axes.get_title("left") for axes in figure.axes]
            ['Coefficients', 'Gradient descent']
            >>> from matplotlib import pyplot
            >>> pyplot.close(figure)
        """
        from nextclose.charts.figures import figure
        from nextclose.reports.model_charts import coefficients_chart, descent_chart

        at, own = self._home(symbol)
        charts = coefficients_chart(self.models[at], own, None), descent_chart(self.models[at], own)
        return figure([chart for chart in charts if chart])

    @property
    def _is_one_pool(self) -> bool:
        return self.settings.pooled and len(self.models) == 1

    def _groups(self, model: Model) -> pd.Index:
        if self.settings.pooled:
            return pd.Index([model.calendar], name="calendar")
        return pd.Index(model.symbols, name="symbol")

    def _home(self, symbol: str | None) -> tuple[int, str]:
        """The position of a symbol's model, and its name there."""
        homes = {own: at for at, model in enumerate(self.models) for own in model.symbols}
        own = find_symbol(symbol, homes, "the model") if symbol else next(iter(homes))
        return homes[own], own


def forecasts_of(
    fitted: FittedModel, source: FrameSource, universes: Sequence[Universe], levels: Sequence[float]
) -> pd.DataFrame:
    """The universes' forecasts, with the reasons for any that lack. Notes go to the source's."""
    models, tables = {model.calendar: model for model in fitted.models}, []
    skipped = {
        symbol: "it has no usable bars" for symbol in source.listed if symbol not in source.infos
    }
    for universe in universes:
        symbols = [info.symbol for info in universe.infos]
        if not (model := models.get(universe.calendar.code)):
            skipped |= dict.fromkeys(symbols, "the model was not fitted to it")
            continue
        universe.calendar.check_closed(universe.as_of, clock.now())
        if universe.last < model.as_of:
            raise InputError(
                f"The model has seen bars up to {model.as_of}, so it cannot forecast from "
                f"{universe.last}. Fit it with an earlier as_of, or use backtest."
            )
        if set(symbols) != set(model.symbols) and within(inputs(model.settings), *ACROSS):
            source.notes.append("The market here is of other symbols than the model was fitted to.")
        day = forecast_day(Threads(), universe, model, frozenset(symbols), levels)
        tables.append(day.forecasts)
        skipped |= {symbol: why.text for symbol, why in day.skipped.items()}
    if not tables:
        raise InputError("None of the model's symbols has a usable bar.")
    table = pa.concat_tables(tables, promote_options="default").sort_by("symbol")
    frame: pd.DataFrame = table.to_pandas(date_as_object=False)
    frame["earnings"] = frame["earnings"].astype("boolean")
    frame.attrs["skipped"] = skipped
    return frame
