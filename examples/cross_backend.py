"""Cross-backend validation: one model as a formula, as a Stan program and in PyMC."""

import sys

import pymc as pm

import pystan_models as psm

data = psm.datasets.load("simpson")
x, y = data["x"].to_numpy(), data["y"].to_numpy()

priors = {"Intercept": "normal(0, 5)", "x": "normal(0, 5)", "sigma": "gamma(2, 2)"}
formula_fit = psm.Model("y ~ x", data, priors=priors).sample(seed=1)
program_fit = psm.StanProgram("simpson_pooled").sample(
    {"N": len(data), "x": x, "y": y, "coef_sd": 5, "sd_shape": 2, "sd_rate": 2}, seed=1
)


def in_pymc(slope_sd: float) -> pm.Model:
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, slope_sd)
        pm.Normal("y", a + b * x, pm.Gamma("sigma", 2, 2), observed=y)
    return model


checks = [
    psm.crosscheck(formula_fit),  # against model.to_pymc()
    psm.crosscheck(program_fit, in_pymc(5)),
    psm.crosscheck(program_fit, formula_fit, names={"a": "Intercept", "b": "x"}),
]
# The draws cannot show a slip this small, but the densities do.
slip = psm.crosscheck(program_fit, in_pymc(10), max_draws=0)
print(*checks, slip, sep="\n\n")
sys.exit(0 if all(checks) and slip.verdict == "failed" else 1)
