"""The presets of a settings file, with its plugins and its outside series."""

from pathlib import Path

from nextclose.config import Config
from nextclose.errors import InputError
from nextclose.features.functions import load_plugins
from nextclose.features.outside import Series
from nextclose.model.settings import Settings, preset_settings
from nextclose.symbols import split_symbols


def configured_presets(config: Config, names: str | None = None) -> list[Settings]:
    """The named presets, with spaces or commas between, or else those of the settings file."""
    known, wanted = (
        defined_presets(config),
        split_symbols(names or "") or dict.fromkeys(config.preset),
    )
    chosen = [known.get(name) or preset_settings(name, config.presets) for name in wanted]
    for label, one in (item for settings in chosen for item in settings.series.items()):
        if not one.path.is_file():
            raise InputError(f"{config.path}: series {label!r}: there is no file {one.file}.")
    return chosen


def defined_presets(config: Config) -> dict[str, Settings]:
    """Every preset that the file has a table for."""
    load_plugins(config.plugins)
    series = {}
    for name, table in config.series.items():
        try:
            one = Series(**{**config.formats, **table})
        except InputError as error:
            raise InputError(f"{config.path}: series {name!r}: {error}") from None
        file = (config.path.parent if config.path else Path.cwd()) / one.path.expanduser()
        series[name] = one.model_copy(update={"file": file})
    try:
        return {name: preset_settings(name, config.presets, series) for name in config.presets}
    except InputError as error:
        raise InputError(f"{config.path}: {error}") from None
