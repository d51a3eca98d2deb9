"""How well a fit predicts, and how much its priors matter."""
