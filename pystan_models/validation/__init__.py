"""Whether the fitting is right: against another implementation, and by calibration."""
