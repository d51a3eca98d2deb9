"""One compiled model over many data sets: how often does a study of this size see an interaction?

Any `concurrent.futures.Executor` will do. For a Dask cluster, pass `client.get_executor()`.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

import pystan_models as psm

TRUE_INTERACTION, STUDIES = 0.4, 20
rng = np.random.default_rng(1)


def study(size: int) -> pd.DataFrame:
    dose, treated = rng.normal(size=size), np.arange(size) % 2
    response = rng.normal(0.5 * dose + TRUE_INTERACTION * dose * treated)
    return pd.DataFrame({"response": response, "dose": dose, "treated": treated})


priors = {"Intercept": "normal(0, 1)", "*": "normal(0, 1)", "sigma": "exponential(1)"}
model = psm.Model("response ~ dose * treated", study(50), priors=priors)
models = {(size, n): model.with_data(study(size)) for size in (50, 400) for n in range(STUDIES)}
with ThreadPoolExecutor(2) as executor:
    fits = psm.fit_many(models, executor=executor, seed=1)

found = pd.DataFrame({key: fit.summary().loc["dose:treated"] for key, fit in fits.items()}).T
found["clear of zero"] = found["lower"] > 0
found["holds the truth"] = (found["lower"] < TRUE_INTERACTION) & (found["upper"] > TRUE_INTERACTION)
by_size = found.rename_axis(["rows", "study"]).groupby("rows")
print(f"Averages over {STUDIES} studies, with 89% intervals:")
print(by_size[["mean", "sd", "clear of zero", "holds the truth"]].mean().round(2))
print("Programs used:", len({fit.run.stan_code for fit in fits.values()}))
