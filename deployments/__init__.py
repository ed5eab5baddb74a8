"""Schedules and the `serve` process."""

import nextclose.tasks  # noqa: F401  (sets Prefect's defaults before Prefect loads)
