"""Scalers, gradient descent, least squares, inference and selection, on arrays only."""
