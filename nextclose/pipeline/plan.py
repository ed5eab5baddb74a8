"""A run's plan: the days that it forecasts from, and the model for each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from nextclose import clock
from nextclose.config import Config
from nextclose.errors import InputError
from nextclose.model.fitted import Model
from nextclose.model.settings import Settings
from nextclose.pipeline.backtesting import Period
from nextclose.pipeline.prediction import Day, forecast_day
from nextclose.pipeline.record import Predicted
from nextclose.pipeline.runner import Runner
from nextclose.pipeline.scope import Scope, origins, scope
from nextclose.pipeline.stored_models import (
    RETRAIN_AFTER,
    check_model,
    stored_model_id,
    train_if_changed,
)
from nextclose.pipeline.universe import Universe
from nextclose.progress import caution, progress
from nextclose.storage.model_registry import ModelId
from nextclose.storage.models import find_model, read_model
from nextclose.storage.store import Store


@dataclass(frozen=True, eq=False)
class Plan:
    """What a run forecasts. A flow hands it to its subflows.

    Attributes:
        origins: Each universe as it stood on each day to forecast from, oldest first.
        as_of: The day that the absent symbols count against, if there is no origin.
        max_age: A stored model serves until it is this old. None means for ever.
    """

    project: Config
    store: Store
    settings: Settings
    scope: Scope
    origins: Sequence[Universe]
    as_of: date
    max_age: timedelta | None
    _held: dict[str, Model] = field(default_factory=dict)  # the last model of each calendar

    def train(self, run: Runner) -> list[Model]:
        """Train where no stored model is young enough, or else where the bars have changed."""
        for universe in self.origins:
            if not (self.max_age and self._stored(universe)):
                self._train(run, universe)
        return list(self._held.values())

    def forecast(
        self, run: Runner, model_for: Callable[[Universe], Model] | None = None
    ) -> Iterator[Day]:
        """Forecast from each origin in turn, by default with its stored model or a new one."""
        if not self.origins:
            yield Day(self.settings.name, self.as_of, skipped=self.scope.absent)
        for universe in self.origins:
            model = model_for(universe) if model_for else self._model(run, universe)
            day = run.result(forecast_day(run, universe, model, self.scope.wanted))
            yield self._amend(universe, day)

    def _amend(self, universe: Universe, day: Day) -> Day:
        """Count the symbols that are in no universe against the first day."""
        return self._with_absent(day) if universe is self.origins[0] else day

    def _with_absent(self, day: Day) -> Day:
        return replace(day, skipped={**day.skipped, **self.scope.absent})

    def _model(self, run: Runner, universe: Universe) -> Model:
        code = universe.calendar.code
        if not (found := self._stored(universe)):
            self._train(run, universe)
        elif code not in self._held or self._held[code].id != str(found):
            self._held[code] = read_model(self.store, found)
        progress(f"Forecasting from {universe.day} with model {self._held[code].id}")
        if universe is self.origins[-1] or self.max_age is None:
            for words in self._held[code].cautions:
                caution(words)
        return self._held[code]

    def _stored(self, universe: Universe) -> ModelId | None:
        return stored_model_id(self.store, universe, self.settings, self.max_age)

    def _train(self, run: Runner, universe: Universe) -> None:
        model = train_if_changed(run, self.store, universe, self.settings)
        self._held[universe.calendar.code] = model


def make_plan(
    project: Config,
    store: Store,
    settings: Settings,
    found: Scope,
    as_of: date | None,
    period: Period,
) -> Plan:
    """The plan for one as-of date, or for a period of target dates, which retrains weekly."""
    days = [
        day
        for each in found.closed().universes
        for day in origins(each, settings.horizon, period.start, period.end)
    ]
    if found.universes and not days:
        raise InputError("No trading day in that range follows a day with bars. Check the dates.")
    if target := period.start or period.end:
        return Plan(
            project, store, settings, found, days, target - timedelta(days=1), RETRAIN_AFTER
        )
    return Plan(project, store, settings, found, days, as_of or clock.now().date(), None)


def try_model(
    run: Runner,
    store: Store,
    project: Config,
    name: str,
    symbols: str,
    as_of: date | None,
    period: Period,
) -> Predicted:
    """Forecast with a stored model of the user's choice, and store nothing."""
    model = read_model(store, chosen := find_model(store, name))
    own = project.model_copy(update={"symbols": model.symbols})
    found = scope(store, own, [model.settings], symbols, as_of)

    def checked(universe: Universe) -> Model:
        check_model(model, chosen, universe)
        return model

    plan = make_plan(project, store, model.settings, found, as_of, period)
    return Predicted(list(plan.forecast(run, checked)))
