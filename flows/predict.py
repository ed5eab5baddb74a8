"""The flow that forecasts each symbol's next trading day."""

from datetime import date

from prefect import State, flow

from nextclose.config import load_config
from nextclose.errors import InputError
from nextclose.flows.fetch import fetch_new
from nextclose.model.configured import configured_presets
from nextclose.model.settings import Settings
from nextclose.pipeline.backtesting import Period
from nextclose.pipeline.plan import Plan, make_plan, try_model
from nextclose.pipeline.presets import forecast_each
from nextclose.pipeline.record import Predicted, record
from nextclose.pipeline.scope import scope
from nextclose.progress import progress
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import announce, show_forecasts
from nextclose.tasks.finish import final_state, finish
from nextclose.tasks.forms import for_forms
from nextclose.tasks.runner import flow_runner, handed
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def predict(
    symbols: str = "",
    preset: str | None = None,
    as_of: date | None = None,
    start: date | None = None,
    end: date | None = None,
    model: str | None = None,
    store: str | None = None,
    config: str | None = None,
) -> Predicted | State[Predicted]:
    """Forecast from the stored bars, with the newest model that saw nothing later.

    Args:
        symbols: The symbols to forecast, such as "AAPL MSFT". Empty means all.
        preset: One preset or several, such as "default week". Empty means those of the settings.
        as_of: Hide every bar after this date. Empty means the last finished trading day.
        start: To fill in past forecasts: the first target date.
        end: To fill in past forecasts: the last target date.
        model: The id of a stored model to try. Its forecasts are not stored.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
    """
    if plan := handed():  # the parent finishes the run
        with flow_runner(plan.project) as run:
            result = record(run, plan.store, plan.forecast(run), len(plan.origins))
        show_forecasts(result)
        return result
    if as_of and (start or end):
        raise InputError("Give either --as-of, or --start and --end.")
    project, period = load_config(config, store), Period(start, end)
    opened = Store.open(project.store, create=bool(symbols.strip() and not model))
    with opened.locked(progress), flow_runner(project) as run:
        if model:
            result = try_model(run, opened, project, model, symbols, as_of, period)
            announce(opened, result)
            return final_state(result)
        presets = configured_presets(project, preset)
        failures = fetch_new(run, opened, project, symbols)

        def plan_for(settings: Settings) -> Plan:
            found = scope(opened, project, [settings], symbols, as_of, failures)
            return make_plan(project, opened, settings, found, as_of, period)

        plans, result = forecast_each(
            presets, plan_for, lambda p: record(run, opened, p.forecast(run), len(p.origins))
        )
        return final_state(finish(run, plans, result))
