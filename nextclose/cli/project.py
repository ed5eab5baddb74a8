"""The store and the preset that a command's --store, --config and --preset name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextclose.storage.store import Store


def open_project(store: str | None, config: str | None, preset: str | None) -> tuple["Store", str]:
    """As `open_presets`, for a command that shows one preset: the first."""
    from nextclose.config import load_config

    if plugins := load_config(config, store).plugins:  # a stored model may name their features
        from nextclose.features.functions import load_plugins

        load_plugins(plugins)
    opened, presets = open_presets(store, config, preset)
    return opened, presets[0]


def open_presets(
    store: str | None, config: str | None, preset: str | None, check: bool = True
) -> tuple["Store", list[str]]:
    """Open the store, `check` it for damage, and work out which presets are meant."""
    from nextclose.config import load_config
    from nextclose.storage.model_registry import meant_presets
    from nextclose.storage.store import Store

    project = load_config(config, store)
    opened = Store.open(project.store)
    if check:
        opened.check()
    return opened, meant_presets(opened, preset, project.preset)
