"""A fitted model, and what is read from its draws."""
