"""Past a limit comes a refusal with its reason, before the memory is taken. Real use is below."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pystan_models as psm
from pystan_models.errors import nearest
from pystan_models.spec.span import polynomials_of

MOST_BYTES = 100e6  # what is refused here would take gigabytes
LONGEST_MESSAGE = 1_500


def joined(count, sign=" + ", pattern="x{}"):
    return sign.join(map(pattern.format, range(count)))


def table(n_rows, n_numbers=0, **n_levels):
    rng = np.random.default_rng(0)
    names = ["y", "x", "z", *(f"x{n}" for n in range(n_numbers))]
    labels = {name: rng.permutation(n_rows) % count for name, count in n_levels.items()}
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=names).assign(**labels)


def assert_refused(reason, function, *arguments, **options):
    tracemalloc.start()
    try:
        with pytest.raises(psm.Error, match=reason) as caught:
            function(*arguments, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < MOST_BYTES
    assert len(str(caught.value)) < LONGEST_MESSAGE


@pytest.mark.parametrize(
    ("right", "reason"),
    [
        (f"({joined(26)})**9", "more than 100,000 products"),
        (joined(40, " * "), "more than 100,000 products"),
        (joined(40, pattern=f"(({joined(20)})**3 | g{{}})"), "more than 100,000 products"),
        (f"({joined(101)})**2", "5,152 terms; the limit is 5,000"),
        (joined(21, ":"), "more than 20 predictors"),
        (joined(300, " / "), "more than 20 predictors"),
        (joined(11, ":", "C(x{} > 0)"), "cross 10 factors"),
        (joined(101, pattern="(1 | x{})"), "100 group terms"),
        (f"(1 | {joined(7, ' * ')})", "100 group terms"),
        ("x + (" * 150 + "z" + ")" * 150, "100 brackets deep"),
        ("I" + "(" * 9000 + "x" + ")" * 9000, "100 operations deep"),
        (f"I({joined(2000)})", "100 operations deep.*in parts"),
        (f"bs(x, knots={[n / 1000 for n in range(501)]})", "500 knots at most"),
        ("x" * 9000 + "(z)", "Unknown function"),
        (joined(2000) + " + log(x,,)", "Cannot read"),
    ],
    ids=lambda text: text[:30],
)
def test_formulas(right, reason):
    assert_refused(reason, psm.Model, f"y ~ {right}", table(20, 11))


@pytest.fixture(scope="module")
def tall():
    return table(400_000, id=400_000, g=2_000, h=10)


@pytest.mark.parametrize(
    ("right", "reason"),
    [
        ("C(id)", "399,999 columns on 400,000 rows.*widest predictor is 'id'"),
        ("C(g)", "500,000,000 cells"),
        ("bs(x, df=500) + cr(z, df=500) + cc(x, df=500)", "1,501 columns"),
        ("bs(x, df=500) * C(h)", "at least 5,010 columns"),
        ("I(bs(x, df=100)):cr(z, df=100)", "10,001 columns"),
        (joined(100, pattern="poly(x + {}, 20)"), "2,001 columns"),
        (joined(1300, pattern="I(x>{})"), "1,301 columns.*fewer terms"),
        ("(C(x > 0):poly(z, 2):C(g) | h)", "500,000,000 cells"),
    ],
    ids=lambda text: text[:30],
)
def test_designs(tall, right, reason):
    assert_refused(reason, psm.Model, f"y ~ {right}", tall)


def test_a_wide_group_term_is_not_centred_first():
    assert_refused("the limit is 30", psm.Model, "y ~ (C(g) | h)", table(9000, g=4500, h=3))


def test_group_effects(tall):
    assert_refused(
        "12,000,000 group effects", psm.Model, "y ~ (C(g) | id)", tall.assign(g=tall.g % 30)
    )


def test_the_formulas_of_a_model_share_the_limit_on_columns():
    formulas = ["y ~ C(g)", "sigma ~ C(g)"]
    assert_refused("the limits are 5,000 columns", psm.Model, formulas, table(3000, g=3000))


@pytest.mark.parametrize(
    ("priors", "reason"),
    [
        ({"x" * 10**6: "normal(0, 1)"}, "matches nothing"),
        ({"x": "normal(" + "1, " * 10**6 + ")"}, "limit is 1,000"),
        ({"x": list(range(10**5))}, "A prior is text"),
    ],
)
def test_priors(d, priors, reason):
    assert_refused(reason, psm.Model, "y ~ x", d, priors=priors)


def test_draws(d):
    model = psm.Model("y ~ bs(x, df=60)", d)
    assert_refused("500,000,000 values", model.quap, draws=10**7)
    assert_refused("500,000,000 values", model.sample, chains=1000, draws=10**4)
    assert_refused("chains must be .* to 1,000", model.sample, chains=1001)
    assert_refused("warmup must be .* to 10,000,000", model.sample, warmup=10**8)
    grouped = psm.Model("y ~ x + (1 | g)", table(4000, g=2000))
    assert_refused("draws of 2,004 parameters", grouped.sample, draws=10**5)


def test_rows_by_draws(tall):
    fit = psm.Model("y ~ x", tall).quap(seed=1)
    assert_refused("4,000 draws of 400,000 rows.*Use idata", fit.to_arviz)
    assert "posterior" in fit.idata
    assert_refused(
        "1,000,000,000 predictions",
        psm.Model("y ~ x + z", tall).quap(draws=10, seed=1).predictions,
        {"x": range(3000)},
        others="observed",
    )


def test_estimates(d):
    fit = psm.Model("y ~ x + z + o", d).quap(seed=1)
    assert_refused("of 'x', 'z' has", fit.predictions, dict.fromkeys("xzo", range(2000)))
    assert_refused(
        "1,200,000 averages",
        fit.predictions,
        {"x": range(10_000)},
        others="observed",
        average_by=["x", "z"],
    )
    for endless in (itertools.count(), range(10**30)):
        assert_refused("1,000,000 values at most", fit.predictions, {"x": endless})
    assert_refused("44,850 pairs of 'x'", fit.comparisons, {"x": range(300)}, {"z": range(10**4)})
    assert_refused("100,000 values of 'x'", fit.slopes, {"x": range(10**5)})
    large = fit.predictions({"x": range(65_000), "z": [0, 1]})
    assert_refused("pairs; the limit is 1,000,000", large.contrast, "x")
    assert_refused("500,000,000 values", large.contrast, "z")
    assert_refused("500,000,000 values", large.hypothesis, "b1 > b2")
    assert_refused("500,000,000 values", large.draws)
    assert_refused("200,000 statements", fit.hypothesis, ["x > 0"] * 200_000)
    assert_refused("limit is 20,000", fit.hypothesis, "x + " * 6000 + "x")


def test_very_many_names_are_searched_for_letter_case_only():
    names = [f"patient {n}" for n in range(50_000)]
    assert nearest("Patient 7", names) == "patient 7"
    assert nearest("patent 7", names) is None
    assert nearest("patent 7", names[:1000]) == "patient 7"


@pytest.mark.parametrize(
    ("right", "n_columns"),
    [(joined(2000), 2001), (f"({joined(8)})**8", 256), ("C(g, Sum) * x", 2000)],
    ids=["predictors", "factorial", "levels"],
)
def test_real_use_is_accepted(right, n_columns):
    model = psm.Model(f"y ~ {right}", table(3000, 2000, g=1000))
    assert len(model.priors) == n_columns + 1


@pytest.mark.parametrize(
    "right", ["C(g, Sum) * x", "0 + C(g, Sum) * x", "C(g, Sum('a')) + g:x + C(g, Sum):z + z"]
)
def test_sum_coded_columns_are_centred_exactly(d, right):
    model = psm.Model(f"y ~ {right}", d)
    centring = model.spec.parts[0].centring
    assert centring.centres
    found = model.design_matrix() @ centring.to_reported
    np.testing.assert_allclose(found, model.spec.rows.x, atol=1e-10)


def test_sum_coding_is_centred_with_work_in_proportion_to_its_levels():
    design = psm.Model("y ~ C(g, Sum)", table(400, g=200)).spec.design
    polynomials = polynomials_of(design.columns, dict.fromkeys(design.factors, 200))
    assert sum(map(len, polynomials)) < 3 * 200
