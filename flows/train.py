"""The flow that fits a model for each calendar."""

from dataclasses import dataclass, field
from datetime import date

from prefect import State, flow
from prefect.states import Completed

from nextclose.config import load_config
from nextclose.errors import NextcloseError
from nextclose.model.configured import configured_presets
from nextclose.model.fitted import Model
from nextclose.model.settings import Settings
from nextclose.pipeline.presets import each_preset
from nextclose.pipeline.scope import scope
from nextclose.pipeline.stored_models import train_if_changed
from nextclose.progress import caution, progress, tell_reasons
from nextclose.storage.repair.mend import drop_damaged_models
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import show_models, skipped_artifact
from nextclose.tasks.forms import for_forms
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.runner import flow_runner, handed
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import counted, listed, with_reasons


@dataclass(frozen=True, eq=False)
class Trained:
    """A model for each preset and calendar, and the reason for each symbol that has none.

    `failed` has the error of each preset that one stopped, while others went on.
    """

    models: list[Model]
    skipped: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def train(
    symbols: str = "",
    preset: str | None = None,
    as_of: date | None = None,
    store: str | None = None,
    config: str | None = None,
) -> Trained | State[Trained]:
    """Extract and scale features, and fit a model to the stored bars of each calendar.

    Args:
        symbols: Train only the calendars of these symbols, such as "AAPL MSFT". Empty means all.
        preset: One preset or several, such as "default week". Empty means those of the settings.
        as_of: Hide every bar after this date. Empty means use them all.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
    """
    if plan := handed():
        with flow_runner(plan.project) as run:
            models = plan.train(run)
        show_models(plan.settings.name, models)
        return Trained(models, {})
    project = load_config(config, store)
    presets, opened = configured_presets(project, preset), Store.open(project.store)
    drop_damaged_models(opened, progress)

    def train_preset(settings: Settings) -> Trained:
        found = scope(opened, project, [settings], symbols, as_of).closed()
        models = [train_if_changed(run, opened, each, settings) for each in found.universes]
        for words in (words for model in models for words in model.cautions):
            caution(words)
        show_models(settings.name, models)
        problems = found.absences | {s: why for each in models for s, why in each.problems.items()}
        tell_reasons("No model", problems.items())
        skipped_artifact(f"train-{settings.name}", problems.items())
        if all(len(model.problems) == len(model.symbols) for model in models):
            raise NextcloseError(f"No symbol got a usable model. {with_reasons(problems.items())}")
        return Trained(models, problems)

    with opened.locked(progress), flow_runner(project) as run:
        done, failed = each_preset(presets, train_preset)
    skipped = {symbol: why for each in done for symbol, why in each.skipped.items()}
    result = Trained([model for each in done for model in each.models], skipped, failed)
    lacking = [
        *([counted(len(skipped), "symbol")] if skipped else []),
        *(f"preset {name}" for name in failed),
    ]
    reasons = with_reasons([*skipped.items(), *failed.items()])
    message = f"No model for {listed(lacking)}. {reasons}"
    return Completed(name=PARTIAL, message=message, data=result) if lacking else result
