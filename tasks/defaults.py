"""Prefect settings that suit this pipeline, where the user has not chosen otherwise."""

import logging
import os

_ANALYTICS = "PREFECT_SERVER_ANALYTICS_ENABLED"
_DEFAULTS = {
    _ANALYTICS: "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # One task at a time, the server falls seconds behind, and the temporary one stops too soon.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
}


def apply_defaults() -> None:
    """Set, for this process and its children, what no environment, profile or file has set."""
    tracking_chosen = "DO_NOT_TRACK" in os.environ
    # Prefect reports its own import, before its settings can say whether the user wants that.
    os.environ.setdefault("DO_NOT_TRACK", "1")
    from prefect.context import refresh_global_settings_context
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    chosen = settings.to_environment_variables(exclude_unset=True)
    if _ANALYTICS in chosen and settings.server.analytics_enabled and not tracking_chosen:
        del os.environ["DO_NOT_TRACK"]
    if missing := {name: value for name, value in _DEFAULTS.items() if name not in chosen}:
        os.environ.update(missing)
        refresh_global_settings_context()
    for worker in ("EventsWorker", "APILogWorker"):
        logging.getLogger(worker).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect warns, as the process ends, if even one event is still on its way to the server."""
    return not str(record.msg).startswith("Still processing items")
