"""Schedules and the `serve` process."""
