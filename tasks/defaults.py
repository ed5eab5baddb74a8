"""Prefect settings that suit this pipeline, where the user has not chosen otherwise."""

import os

_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
}


def apply_defaults() -> None:
    """Prefect reads its settings when it is imported, so this must run first."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
