"""Model settings, fit, predict, bounds, walk-forward and evidence."""
