"""The commands that train and forecast."""

from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.forecasts import show_forecasts
from nextclose.cli.output import exit_if_partial, print_records, say
from nextclose.evaluation.verdicts import SPAN
from nextclose.symbols import join_symbols
from nextclose.tabular import Column

if TYPE_CHECKING:
    from nextclose.pipeline.record import Predicted

_MODEL_COLUMNS = (
    Column("Model", "model_id"),
    Column("Calendar", "calendar"),
    Column("As of", "as_of"),
    Column("Symbols", "symbols", ","),
    Column("Without model", "without_model", ","),
    Column("Rows", "rows", ","),
    Column("Descent steps", "steps", ","),
    Column("Beat naive", "beats_naive", ","),
)


@click.command()
@options.symbols
@options.sources
@options.as_of
@options.presets
@options.project
@options.as_json
def run(symbols: tuple[str, ...], files: tuple[str, ...], as_json: bool, **rest: Any) -> None:
    """Ingest, train and predict.

    \b
    nextclose run AAPL MSFT
    nextclose run --files prices.parquet
    """
    from nextclose.flows.run import run as flow
    from nextclose.model.configured import configured_presets
    from nextclose.pipeline.ingest.request import make_request
    from nextclose.tasks.runtime import call_flow

    named, preset, as_of = join_symbols(symbols), rest.pop("preset"), rest.pop("as_of")
    rest["events"] = list(rest["events"])
    # Checked here too, so that a typo fails before Prefect starts.
    configured_presets(make_request(named, files, **rest).config, preset)
    finish(call_flow(flow, named, preset, as_of, list(files), **rest), as_json)


@click.command()
@options.as_of
@options.presets
@options.project
@options.as_json
def train(as_json: bool, **parameters: Any) -> None:
    """Extract and scale features, and fit a model to the stored bars."""
    from nextclose.flows.train import train as flow
    from nextclose.tasks.runtime import call_flow

    prepare((), parameters["preset"], parameters["store"], parameters["config"])
    trained = call_flow(flow, **parameters)
    print_records([model.summary() for model in trained.models], _MODEL_COLUMNS, as_json)
    if not as_json:
        say(SPAN)
    exit_if_partial(trained.skipped or trained.failed)


@click.command()
@options.symbols
@options.as_of
@options.span
@click.option("--model", metavar="ID", help="Try this stored model, and store nothing.")
@options.presets
@options.project
@options.as_json
def predict(symbols: tuple[str, ...], as_json: bool, **parameters: Any) -> None:
    """Forecast from the stored bars and model.

    It trains first if no stored model fits. With --start and --end, which are target dates, it
    fills in past forecasts, each from a model that saw no later data.
    """
    from nextclose.flows.predict import predict as flow
    from nextclose.tasks.runtime import call_flow

    new = () if parameters["model"] else symbols
    prepare(new, parameters["preset"], parameters["store"], parameters["config"])
    finish(call_flow(flow, join_symbols(symbols), **parameters), as_json)


def prepare(
    symbols: tuple[str, ...], presets: str | None, store: str | None, config: str | None
) -> None:
    """Check the settings and the store before Prefect starts."""
    from nextclose.config import load_config
    from nextclose.model.configured import configured_presets
    from nextclose.storage.store import Store

    project = load_config(config, store)
    configured_presets(project, presets)
    if not symbols:
        Store.open(project.store)


def finish(result: "Predicted", as_json: bool) -> None:
    """Print a flow's forecasts, and end with status 3 if some symbols got none."""
    show_forecasts(result.forecasts.to_pylist(), as_json)
    exit_if_partial(result.is_partial)
