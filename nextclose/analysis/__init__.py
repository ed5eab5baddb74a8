"""Regression analysis on named columns: summaries, diagnostics and calendar effects."""
