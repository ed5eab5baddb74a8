"""The whole pipeline: ingest, train, predict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

from prefect import State, flow

from nextclose.config import load_config
from nextclose.flows.fetch import fetch
from nextclose.flows.predict import predict
from nextclose.flows.train import train
from nextclose.model.configured import configured_presets
from nextclose.model.settings import Settings, other_securities
from nextclose.pipeline.backtesting import Period
from nextclose.pipeline.ingest.request import Ingested, make_request
from nextclose.pipeline.plan import Plan, make_plan
from nextclose.pipeline.presets import forecast_each
from nextclose.pipeline.record import Predicted
from nextclose.pipeline.scope import scope, with_file_symbols
from nextclose.progress import progress
from nextclose.storage.store import Store
from nextclose.tasks.finish import final_state, finish
from nextclose.tasks.forms import for_forms
from nextclose.tasks.runner import Tasks, flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def run(
    symbols: str = "",
    preset: str | None = None,
    as_of: date | None = None,
    files: list[str] | None = None,
    symbol: str | None = None,
    calendar: str | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    store: str | None = None,
    config: str | None = None,
    events: list[str] | None = None,
) -> Predicted | State[Predicted]:
    """Fetch the bars, train on them, and forecast each symbol's next trading day.

    Args:
        symbols: Symbols such as "AAPL MSFT". Empty means those of the settings, or else all stored.
        preset: One preset or several, such as "default week". Empty means those of the settings.
        as_of: Hide every bar after this date. Empty means the last finished trading day.
        files: Price files, or folders of them. Those of the settings are read in any case.
        symbol: The symbol of a file that does not name one.
        calendar: The trading calendar of these symbols and files, such as XNYS or 24/7. Without
            any, it is that of new symbols, and stored ones keep theirs.
        dates: How to read a date such as 03/04/2024, where a file leaves it open.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
        events: Files of earnings dates and dividends. Those of the settings are read in any case.
    """
    project = load_config(config, store)
    presets = configured_presets(project, preset)
    sources: dict[str, Any] = {"files": files, "symbol": symbol, "calendar": calendar}
    sources |= {"dates": dates, "store": store, "config": config, "events": events}
    make_request(symbols, **sources)
    opened = Store.open(project.store, create=True)
    with opened.locked(progress), flow_runner(project) as tasks:
        ingested = fetch(tasks, symbols, other_securities(presets), **sources)
        if files:
            project = with_file_symbols(project, opened, ingested.outcomes)

        def plan_for(settings: Settings) -> Plan:
            found = scope(opened, project, [settings], symbols, as_of, ingested.failures)
            return make_plan(project, opened, settings, found, as_of, Period())

        return final_state(train_and_predict(tasks, presets, plan_for, ingested, symbols, as_of)[1])


def train_and_predict(
    tasks: Tasks,
    presets: Sequence[Settings],
    plan_for: Callable[[Settings], Plan],
    ingested: Ingested,
    symbols: str,
    as_of: date | None,
) -> tuple[list[Plan], Predicted]:
    """What follows the ingest in `run` and `evening`: each preset's subflows, and the finish."""

    def carry_out(plan: Plan) -> Predicted:
        project = plan.project
        shown: dict[str, Any] = {"symbols": symbols, "preset": plan.settings.name, "as_of": as_of}
        shown |= {"store": str(project.store), "config": project.path and str(project.path)}
        tasks.subflow(train, plan, **shown)
        return tasks.subflow(predict, plan, **shown)

    plans, result = forecast_each(presets, plan_for, carry_out)
    return plans, finish(tasks, plans, replace(result, troubles=ingested.troubles))
