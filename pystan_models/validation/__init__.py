"""Checks of a fit: against another implementation, by calibration, and against its data."""
