"""Priors-only reruns over a range of priors: a wide prior on log odds is not a vague one.

The priors are data, so none of these runs compiles anything after the first.
"""

import pandas as pd

import pystan_models as psm

wells = psm.datasets.load("wells")
model = psm.Model("switch ~ (dist100 + arsenic) * educ4", wells, family="bernoulli")
households = wells.sample(200, random_state=1)

rows = {}
for sd in (0.1, 0.3, 1, 2.5, 10):
    candidate = model.with_priors({"Intercept": "normal(0, 1.5)", "*": f"normal(0, {sd})"})
    prior = candidate.sample(prior_only=True, seed=1)
    chances = prior.predictions(newdata=households).draws().to_numpy()
    slope = candidate.sample(seed=1).slopes("arsenic", average_by=True).summary()
    rows[sd] = {
        "prior share of near-certain households": ((chances < 0.01) | (chances > 0.99)).mean(),
        "posterior slope of arsenic": slope["estimate"].item(),
    }
print(pd.DataFrame(rows).T.rename_axis("sd of the slopes' prior").round(3))
