"""Simpson's paradox: the study's findings, and `psm.simpsons`."""

import numpy as np
import pandas as pd
import pytest
from support import assert_moments, chains_of

import pystan_models as psm

PRIORS = {"Intercept": "normal(0, 5)", "*": "normal(0, 5)", "sigma": "gamma(2, 2)"}
# Charig et al., BMJ 292 (1986): successes of two treatments for kidney stones.
STONES = pd.DataFrame(
    {
        "stone size": ["small", "small", "large", "large"],
        "treatment": ["open", "puncture"] * 2,
        "cured": [81, 234, 192, 55],
        "n": [87, 270, 263, 80],
    }
)


@pytest.fixture(scope="module")
def data():
    return psm.datasets.load("simpson")


@pytest.fixture(scope="module")
def unpooled(data):
    priors = {key: text for key, text in PRIORS.items() if key != "Intercept"}
    return psm.Model("y ~ 0 + group + x:group", data, priors=priors).sample(seed=1)


def test_the_pooled_slope_is_positive_and_the_unpooled_ones_negative(data, unpooled):
    slope = chains_of(psm.Model("y ~ x", data, priors=PRIORS).sample(seed=1), "x")
    assert_moments(slope, 0.237, 0.060, rounding=0.002)  # least squares, and its standard error
    table = unpooled.slopes("x", average_by="group").summary()
    assert (table.estimate < 0).all()
    assert (abs(table.estimate + 0.5) < 2 * table.sd).all()


@pytest.mark.parametrize("bar", ["||", "|"])
def test_partial_pooling_shrinks_and_does_not_diverge(data, unpooled, bar):
    priors = PRIORS | {"sd(*)": "gamma(2, 2)"}
    model = psm.Model(f"y ~ x + (1 + x {bar} group)", data, priors=priors)
    fits = [model.sample(seed=seed) for seed in range(20)]
    assert sum(fit.diagnostics.divergences == 0 for fit in fits) >= 19
    # About 1 run in 25 is repeated with shorter steps. More than 4 in 20 has a chance of 0.001.
    assert sum(fit.run.path == "adapted" for fit in fits) <= 4
    own, apart = (fit.slopes("x", average_by="group").summary() for fit in (fits[0], unpooled))
    assert (own.estimate < 0).all()
    assert own.estimate.std() < apart.estimate.std()
    unseen = fits[0].predictions({"x": 0, "group": ["two", "six"]}, group_effects="new").summary()
    assert unseen.sd[1] > 2 * unseen.sd[0]


def test_the_reversal_is_found_and_not_interpreted(data):
    priors = PRIORS | {"sd(*)": "gamma(2, 2)"}
    result = psm.simpsons(data, x="x", y="y", group="group", priors=priors, seed=1)
    table = result.slopes.summary().set_index(["model", "group"])
    assert result.p_reversal > 0.99
    assert table.estimate["pooled"].item() > 0 > table.estimate.drop("pooled", level="model").max()
    assert len(table) == 3 + 2 * 5
    assert result.fits["unpooled"].model.priors["group[one]"] == "normal(0, 5)"
    assert "only the causal graph" in str(result)
    assert [len(ax.lines) for ax in result.plot().axes] == [1, 5, 5]


def test_no_reversal_where_groups_do_not_confound(data):
    aligned = data.assign(y=data.y + data.x)
    assert psm.simpsons(aligned, x="x", y="y", group="group", seed=1).p_reversal < 0.01


def test_a_group_without_a_slope_is_not_averaged(data):
    flat = pd.concat([data.astype({"group": str}), data.assign(group="six", x=0.5)])
    with pytest.warns(psm.DataWarning, match="never varies where 'group' is 'six'"):
        result = psm.simpsons(flat, x="x", y="y", group="group", seed=1)
    assert result.slopes.summary().sd[1] < 0.2


def test_two_treatments_and_counts():
    options = {"family": "binomial", "trials": "n", "seed": 1}
    result = psm.simpsons(STONES, x="treatment", y="cured", group="stone size", **options)
    pooled, within = result.slopes.summary().estimate[:2]
    rates = (STONES.cured / STONES.n).to_numpy()
    standardised = np.average(rates[1::2] - rates[::2], weights=[357, 343])
    np.testing.assert_allclose([pooled, within], [289 / 350 - 273 / 350, standardised], atol=0.005)
    draws = result.slopes.draws().to_numpy()
    assert result.p_reversal == pytest.approx(np.mean(draws[:, :1] * draws[:, 1] < 0))
    assert [text.get_text() for text in result.plot().axes[0].get_xticklabels()] == [
        "open",
        "puncture",
    ]


@pytest.mark.filterwarnings("ignore::pystan_models.DataWarning")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "y"}, "three different columns"),
        ({"x": "xx"}, "no column 'xx'"),
        ({"x": "code"}, "constant within each"),
        ({"x": "three"}, "more than two labels"),
        ({"group": "one"}, "has 1 levels"),
        ({"priors": {"slope": "normal(0, 1)"}}, "matches nothing in any"),
    ],
)
def test_refusals(data, options, message):
    more = data.assign(code=data.group.cat.codes, one=1, three=np.resize(list("abc"), 100))
    with pytest.raises(psm.Error, match=message):
        psm.simpsons(more, **{"x": "x", "y": "y", "group": "group"} | options)


@pytest.mark.parametrize("name", ["term", "contrast"])
def test_a_grouping_may_share_its_name_with_a_column_of_slopes(data, name):
    result = psm.simpsons(data.rename(columns={"group": name}), x="x", y="y", group=name, seed=1)
    assert result.slopes.summary()[name][:4].tolist() == [*["(overall)"] * 3, "one"]


def test_the_index_may_share_the_groupings_name(data):
    plain, indexed = (
        psm.simpsons(rows, x="x", y="y", group="group", seed=1).slopes.summary()
        for rows in (data, data.set_index("group", drop=False))
    )
    assert plain.equals(indexed)
