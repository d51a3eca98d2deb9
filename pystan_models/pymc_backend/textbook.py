"""The studies' models in plain PyMC, under the names of the programs in stan/.

They are written from the maths, prior values included, and share nothing with the Stan side.
Each takes its study's frame.
"""

import pandas as pd
import pymc as pm


def rugged_pooled(data: pd.DataFrame) -> pm.Model:
    r = data["rugged_std"].to_numpy() - 0.215
    with pm.Model() as model:
        a = pm.Normal("a", 1, 0.1)
        b = pm.Normal("b", 0, 0.3)
        sigma = pm.Exponential("sigma", 1)
        pm.Normal("y", a + b * r, sigma, observed=data["log_gdp_std"].to_numpy())
    return model


def rugged_intercepts(data: pd.DataFrame) -> pm.Model:
    r = data["rugged_std"].to_numpy() - 0.215
    c, continents = pd.factorize(data["continent"], sort=True)
    with pm.Model(coords={"continent": continents}) as model:
        a = pm.Normal("a", 1, 0.1, dims="continent")
        b = pm.Normal("b", 0, 0.3)
        sigma = pm.Exponential("sigma", 1)
        pm.Normal("y", a[c] + b * r, sigma, observed=data["log_gdp_std"].to_numpy())
    return model


def rugged_interaction(data: pd.DataFrame) -> pm.Model:
    r = data["rugged_std"].to_numpy() - 0.215
    c, continents = pd.factorize(data["continent"], sort=True)
    with pm.Model(coords={"continent": continents}) as model:
        a = pm.Normal("a", 1, 0.1, dims="continent")
        b = pm.Normal("b", 0, 0.3, dims="continent")
        sigma = pm.Exponential("sigma", 1)
        pm.Normal("y", a[c] + b[c] * r, sigma, observed=data["log_gdp_std"].to_numpy())
    return model


def rugged_robust(data: pd.DataFrame) -> pm.Model:
    r = data["rugged_std"].to_numpy() - 0.215
    c, continents = pd.factorize(data["continent"], sort=True)
    with pm.Model(coords={"continent": continents}) as model:
        a = pm.Normal("a", 1, 0.1, dims="continent")
        b = pm.Normal("b", 0, 0.3, dims="continent")
        sigma = pm.Exponential("sigma", 1)
        mu = a[c] + b[c] * r
        pm.StudentT("y", nu=2, mu=mu, sigma=sigma, observed=data["log_gdp_std"].to_numpy())
    return model


def tulips_additive(data: pd.DataFrame) -> pm.Model:
    water, shade = data[["water_cent", "shade_cent"]].to_numpy().T
    with pm.Model() as model:
        a = pm.Normal("a", 0.5, 0.25)
        b_water = pm.Normal("b_water", 0, 0.25)
        b_shade = pm.Normal("b_shade", 0, 0.25)
        sigma = pm.Exponential("sigma", 1)
        mu = a + b_water * water + b_shade * shade
        pm.Normal("y", mu, sigma, observed=data["blooms_std"].to_numpy())
    return model


def tulips_interaction(data: pd.DataFrame) -> pm.Model:
    water, shade = data[["water_cent", "shade_cent"]].to_numpy().T
    with pm.Model() as model:
        a = pm.Normal("a", 0.5, 0.25)
        b_water = pm.Normal("b_water", 0, 0.25)
        b_shade = pm.Normal("b_shade", 0, 0.25)
        b_both = pm.Normal("b_both", 0, 0.25)
        sigma = pm.Exponential("sigma", 1)
        mu = a + b_water * water + b_shade * shade + b_both * water * shade
        pm.Normal("y", mu, sigma, observed=data["blooms_std"].to_numpy())
    return model


def wells_additive(data: pd.DataFrame) -> pm.Model:
    x = data[["dist100", "arsenic", "educ4"]]
    with pm.Model(coords={"column": x.columns}) as model:
        a = pm.Normal("a", 0, 2.5)
        b = pm.Normal("b", 0, 2.5, dims="column")
        log_odds = a + pm.math.dot(x.to_numpy(), b)
        pm.Bernoulli("y", logit_p=log_odds, observed=data["switch"].to_numpy())
    return model


def wells_interaction(data: pd.DataFrame) -> pm.Model:
    products = {f"{name}:educ4": data[name] * data["educ4"] for name in ("dist100", "arsenic")}
    x = data[["dist100", "arsenic", "educ4"]].assign(**products)
    with pm.Model(coords={"column": x.columns}) as model:
        a = pm.Normal("a", 0, 2.5)
        b = pm.Normal("b", 0, 2.5, dims="column")
        log_odds = a + pm.math.dot(x.to_numpy(), b)
        pm.Bernoulli("y", logit_p=log_odds, observed=data["switch"].to_numpy())
    return model


def simpson_pooled(data: pd.DataFrame) -> pm.Model:
    x, y = data[["x", "y"]].to_numpy().T
    with pm.Model() as model:
        a = pm.Normal("a", 0, 5)
        b = pm.Normal("b", 0, 5)
        sigma = pm.Gamma("sigma", 2, 2)
        pm.Normal("y", a + b * x, sigma, observed=y)
    return model


def simpson_unpooled(data: pd.DataFrame) -> pm.Model:
    x, y = data[["x", "y"]].to_numpy().T
    g, groups = pd.factorize(data["group"], sort=True)
    with pm.Model(coords={"group": list(groups)}) as model:
        a = pm.Normal("a", 0, 5, dims="group")
        b = pm.Normal("b", 0, 5, dims="group")
        sigma = pm.Gamma("sigma", 2, 2)
        pm.Normal("y", a[g] + b[g] * x, sigma, observed=y)
    return model


def simpson_partial_pooling(data: pd.DataFrame) -> pm.Model:
    x, y = data[["x", "y"]].to_numpy().T
    g, groups = pd.factorize(data["group"], sort=True)
    with pm.Model(coords={"group": list(groups)}) as model:
        a_bar = pm.Normal("a_bar", 0, 5)
        b_bar = pm.Normal("b_bar", 0, 5)
        sd_a = pm.Gamma("sd_a", 2, 2)
        sd_b = pm.Gamma("sd_b", 2, 2)
        a = pm.Normal("a", a_bar, sd_a, dims="group")
        z = pm.Normal("z", 0, 1, dims="group")
        b = pm.Deterministic("b", b_bar + sd_b * z, dims="group")
        sigma = pm.Gamma("sigma", 2, 2)
        pm.Normal("y", a[g] + b[g] * x, sigma, observed=y)
    return model
