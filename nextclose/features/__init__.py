"""Bars to feature matrices."""
