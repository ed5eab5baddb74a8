"""Prefect tasks: a batch of symbols, paths in and paths out."""

from nextclose.tasks.defaults import apply_defaults

apply_defaults()
