"""Predictions, comparisons and slopes: grid, predict, average within each draw, contrast."""
