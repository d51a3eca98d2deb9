"""The studies' models, each as a formula and as data for its hand-written program."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

import pystan_models as psm

R_CENTRE = 0.215
R = f"I(rugged_std - {R_CENTRE})"
CONTINENTS = ("Africa", "other")
GROUPS = ("one", "two", "three", "four", "five")


@dataclass(frozen=True)
class Recipe:
    program: str
    formula: str
    names: dict[str, str]  # the program's parameters, and the formula's in their order
    columns: dict[str, str]  # the program's data, and the frame's columns that give them
    values: dict[str, float]  # the program's other data
    priors: dict[str, str]  # the formula's, with `values` to be filled in
    family: str = "gaussian"
    factor: str | None = None  # a column that the program takes as an index
    coords: dict[str, tuple[str, ...]] = field(default_factory=dict)
    vectors: tuple[str, ...] = ()  # the parameters that run along `coords`
    target_accept: float | None = None

    def with_values(self, **changes: float) -> Self:
        return replace(self, values=self.values | changes)

    @property
    def prior_texts(self) -> dict[str, str]:
        return {key: text.format_map(self.values) for key, text in self.priors.items()}

    def model(self, frame: pd.DataFrame) -> psm.Model:
        return psm.Model(self.formula, frame, family=self.family, priors=self.prior_texts)

    def program_data(self, frame: pd.DataFrame) -> dict[str, Any]:
        data: dict[str, Any] = {"N": len(frame), **self.values, "prior_only": 0}
        if self.factor:
            levels = self.coords[self.factor]
            data |= {
                "J": len(levels),
                self.factor: pd.Index(levels).get_indexer(pd.Index(frame[self.factor])) + 1,
            }
        return data | {name: frame[column] for name, column in self.columns.items()}

    def run_program(self, frame: pd.DataFrame, **sampling: Any) -> psm.ProgramFit:
        return psm.StanProgram(self.program).sample(
            self.program_data(frame),
            coords=self.coords,
            dims={name: list(self.coords) for name in self.vectors},
            target_accept=self.target_accept,
            **sampling,
        )


def _each(vector: str, pattern: str, levels: tuple[str, ...]) -> dict[str, str]:
    return {f"{vector}[{level}]": pattern.format(level) for level in levels}


_SIGMA = {"sigma": "sigma"}
_INTERCEPT = "normal({a_mean}, {a_sd})"
_THE_REST = {"*": "normal(0, {b_sd})", "sigma": "exponential({sigma_rate})"}

M8_1 = Recipe(
    "rugged_pooled",
    f"log_gdp_std ~ {R}",
    names={"a": "Intercept", "b": R} | _SIGMA,
    columns={"y": "log_gdp_std", "r": "rugged_std"},
    values={"r_centre": R_CENTRE, "a_mean": 1, "a_sd": 0.1, "b_sd": 0.3, "sigma_rate": 1},
    priors={"Intercept": _INTERCEPT} | _THE_REST,
)
M8_1_VAGUE = M8_1.with_values(a_sd=1, b_sd=1)
_BY_CONTINENT = _each("a", "continent[{}]", CONTINENTS)
M8_2 = replace(
    M8_1,
    program="rugged_intercepts",
    formula=f"log_gdp_std ~ 0 + continent + {R}",
    names=_BY_CONTINENT | {"b": R} | _SIGMA,
    priors={"continent": _INTERCEPT} | _THE_REST,
    factor="continent",
    coords={"continent": CONTINENTS},
    vectors=("a",),
)
M8_3 = replace(
    M8_2,
    program="rugged_interaction",
    formula=f"log_gdp_std ~ 0 + continent + continent:{R}",
    names=_BY_CONTINENT | _each("b", "continent[{}]:" + R, CONTINENTS) | _SIGMA,
    vectors=("a", "b"),
)
M8_3R = replace(
    M8_3.with_values(nu=2),
    program="rugged_robust",
    family="student",
    priors=M8_3.priors | {"nu": "constant({nu})"},
)

_MAIN_EFFECTS = {"a": "Intercept", "b_water": "water_cent", "b_shade": "shade_cent"}
M8_4 = Recipe(
    "tulips_additive",
    "blooms_std ~ water_cent + shade_cent",
    names=_MAIN_EFFECTS | _SIGMA,
    columns={"y": "blooms_std", "water": "water_cent", "shade": "shade_cent"},
    values={"a_mean": 0.5, "a_sd": 0.25, "b_sd": 0.25, "sigma_rate": 1},
    priors={"Intercept": _INTERCEPT} | _THE_REST,
)
M8_5 = replace(
    M8_4,
    program="tulips_interaction",
    formula="blooms_std ~ water_cent * shade_cent",
    names=_MAIN_EFFECTS | {"b_both": "water_cent:shade_cent"} | _SIGMA,
)

_COEFFICIENT = "normal(0, {coef_sd})"
_PREDICTORS = ("dist100", "arsenic", "educ4")


def _wells(program: str, formula: str, columns: tuple[str, ...]) -> Recipe:
    return Recipe(
        program,
        formula,
        names={"a": "Intercept"} | _each("b", "{}", columns),
        columns={"y": "switch"} | {name: name for name in _PREDICTORS},
        values={"coef_sd": 2.5},
        priors={"Intercept": _COEFFICIENT, "*": _COEFFICIENT},
        family="bernoulli",
        coords={"column": columns},
        vectors=("b",),
    )


WELLS_ADDITIVE = _wells("wells_additive", "switch ~ dist100 + arsenic + educ4", _PREDICTORS)
WELLS_INTERACTION = _wells(
    "wells_interaction",
    "switch ~ (dist100 + arsenic) * educ4",
    (*_PREDICTORS, "dist100:educ4", "arsenic:educ4"),
)

_SPREAD = "gamma({sd_shape}, {sd_rate})"
POOLED = Recipe(
    "simpson_pooled",
    "y ~ x",
    names={"a": "Intercept", "b": "x"} | _SIGMA,
    columns={"y": "y", "x": "x"},
    values={"coef_sd": 5, "sd_shape": 2, "sd_rate": 2},
    priors={"Intercept": _COEFFICIENT, "*": _COEFFICIENT, "sigma": _SPREAD},
)
UNPOOLED = replace(
    POOLED,
    program="simpson_unpooled",
    formula="y ~ 0 + group + x:group",
    names=_each("a", "group[{}]", GROUPS) | _each("b", "x:group[{}]", GROUPS) | _SIGMA,
    priors={"*": _COEFFICIENT, "sigma": _SPREAD},
    factor="group",
    coords={"group": GROUPS},
    vectors=("a", "b"),
)
PARTIAL = replace(
    UNPOOLED,
    program="simpson_partial_pooling",
    formula="y ~ x + (1 + x || group)",
    names={"a_bar": "Intercept", "b_bar": "x"}
    | _SIGMA
    | {"sd_a": "sd(Intercept|group)", "sd_b": "sd(x|group)"},
    priors=POOLED.priors | {"sd(*)": _SPREAD},
    vectors=("a", "z", "b"),
    target_accept=0.999,
)

MAIN_MODELS = {
    "m8.1": M8_1,
    "m8.2": M8_2,
    "m8.3": M8_3,
    "m8.3r": M8_3R,
    "m8.4": M8_4,
    "m8.5": M8_5,
    "additive": WELLS_ADDITIVE,
    "interaction": WELLS_INTERACTION,
    "pooled": POOLED,
    "unpooled": UNPOOLED,
    "partial pooling": PARTIAL,
}


# These variants need only a formula, and have no program.
def indicator_coding(countries: pd.DataFrame) -> psm.Model:
    return replace(M8_1, formula=f"log_gdp_std ~ {R} * cont_africa").model(countries)


def education_as_levels(wells: pd.DataFrame) -> psm.Model:
    formula = "switch ~ (dist100 + arsenic) * C(educ4)"
    return replace(WELLS_INTERACTION, formula=formula).model(wells)


def correlated_groups(rows: pd.DataFrame) -> psm.Model:
    priors = PARTIAL.priors | {"cor(*)": "lkj(1)"}
    return replace(PARTIAL, formula="y ~ x + (1 + x | group)", priors=priors).model(rows)
