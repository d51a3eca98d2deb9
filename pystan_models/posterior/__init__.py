"""The posterior as numbers: the coordinates that it is explored in, its modes and curvature."""
