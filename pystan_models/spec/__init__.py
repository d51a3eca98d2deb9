"""From a formula, data and priors to a checked specification that any backend can fit."""
