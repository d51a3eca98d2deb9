"""What a formula means, and what it may not do."""

import itertools

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline, CubicSpline

import pystan_models as psm
from pystan_models.spec.parsing import parse_formula

STATEFUL = [
    "x * g",
    "0 + g + g:x",
    "index(g) * z",
    "scale(x) * h",
    "center(x) + log(scale(x) + 5)",
    "poly(x, 3) * g",
    "bs(x, df=6)",
    "cr(x, df=4) + cc(z, df=3)",
    "C(g, Sum) * x",
    "C(w) + I(x > 5)",
]


def columns(formula, data, **options):
    return psm.Model(formula, data, **options).design_matrix()


@pytest.mark.parametrize(
    "right",
    [
        "x * z",
        "x * g",
        "g * h * k",
        "g:h",
        "g:h:k",
        "0 + g:h:k",
        "h + g:h:k",
        "g:k + x:g:h:k",
        "x:g",
        "g / x",
        "0 + g",
        "g * h - 1",
        "0 + g + g:x",
        "0 + g:h + x:h",
        "(x + z + g)**2",
        "(x + z + g)**5",
        "(g + h) / x",
        "g / h / x",
        "g * x - x",
        "log(x) + I(-x**2) + I(x * z / 10)",
        "I(x * 2 ** 3) + I(log(2) * z) + I((x * (1 + 2)) ** 2 * z)",
        "center(x) * scale(z)",
        "poly(x, 3)",
        "bs(x, df=5)",
        "bs(x, knots=[3, 6], degree=2)",
    ],
)
def test_columns_and_names_are_formulaics(d, right):
    expected = formulaic.model_matrix(right, d)
    found = columns(f"y ~ {right}", d)
    assert list(found) == list(expected.columns)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@given(st.lists(st.sets(st.sampled_from("xzghk"), min_size=1, max_size=3), min_size=1, max_size=4))
def test_any_terms_give_full_rank_columns_with_the_span_of_their_products(terms):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(list(itertools.product("abc", "uv", "pqr")) * 6, columns=list("ghk"))
    data = data.assign(**{name: rng.normal(size=len(data)) for name in "xyz"})
    right = " + ".join(":".join(sorted(term)) for term in terms)
    found = columns(f"y ~ {right}", data).to_numpy()
    everything = formulaic.model_matrix(right, data, ensure_full_rank=False).to_numpy()
    rank = np.linalg.matrix_rank
    assert rank(found) == found.shape[1] == rank(everything) == rank(np.hstack([found, everything]))


def test_names_have_no_wrappers(d):
    d["wine.amer"], d["my z"] = d["hit"], d["z"]
    names = list(columns("y ~ 0 + index(wine.amer) + C(w) + `my z`:C(g, Sum) + `my z`", d))
    assert names == [
        *("wine.amer[0]", "wine.amer[1]", "w[T.2]", "w[T.3]", "w[T.4]"),
        *("my z", "my z:g[S.a]", "my z:g[S.b]"),
    ]


def test_sum_coding(d):
    found = columns("y ~ C(g, Sum)", d).iloc[:3, 1:]
    assert found.to_numpy().tolist() == [[1, 0], [0, 1], [-1, -1]]


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("g", {"reference": {"g": "b"}}),
        ("C(g, Treatment('b'))", {}),
        ("C(g, contr.treatment(base='b'))", {}),
        ("C(g, levels=['b', 'a', 'c'])", {}),
    ],
)
def test_reference_level(d, right, options):
    found = columns(f"y ~ {right}", d, **options)
    assert list(found) == ["Intercept", "g[T.a]", "g[T.c]"]
    assert (found["g[T.a]"] == (d["g"] == "a")).all()


def test_wrong_reference_is_refused(d):
    with pytest.raises(psm.Error, match="no level 'q'.*'a', 'b', 'c'"):
        psm.Model("y ~ g", d, reference={"g": "q"})
    with pytest.raises(psm.Error, match="'x', which is not a factor"):
        psm.Model("y ~ g + x", d, reference={"x": 1})


def test_r_spellings_keep_their_meaning(d):
    found = columns("y ~ I(x^2) + I(x > 2 & z < 3) + I(g == 'a') + factor(hit)", d)
    expected = [d.x**2, (d.x > 2) & (d.z < 3), d.g == "a", d.hit]
    np.testing.assert_allclose(found.iloc[:, 1:].T, np.array(expected, dtype=float))


@pytest.mark.parametrize("right", STATEFUL)
def test_case_1_new_rows_are_coded_as_inside_the_full_data(d, right):
    model = psm.Model(f"y ~ {right}", d)
    full = model.design_matrix()
    reordered = d.assign(g=pd.Categorical(d["g"], ["c", "a", "b"]), w=d["w"].astype(float))
    for new in (d.iloc[[7]], d[d["g"] == "b"].drop(columns="y"), reordered.iloc[::-1]):
        pd.testing.assert_frame_equal(model.design_matrix(new), full.loc[new.index])


def test_splines_extend_past_their_range(d):
    new = pd.DataFrame({"x": [-1.0, d.x.max() + 1e-9, 11.0]})
    knots = np.r_[[d.x.min()] * 4, 5, [d.x.max()] * 4]
    expected = BSpline.design_matrix(new.x, knots, 3, extrapolate=True).toarray()[:, 1:]
    found = psm.Model("y ~ bs(x, knots=[5])", d).design_matrix(new)
    np.testing.assert_allclose(found.iloc[:, 1:], expected, atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        "df=50",
        "df=4, degree=1, include_intercept=True",
        "knots=[3, 3, 6], degree=2",
        "knots=[3, 3, 3, 6], degree=1",
        "knots=[5], lower_bound=2, upper_bound=8",
    ],
)
@pytest.mark.filterwarnings("ignore::pystan_models.DataWarning")
def test_b_splines_are_formulaics_at_their_knots_and_beyond_their_ends(d, options):
    new = pd.DataFrame({"x": [-1, d.x.min(), 2, 3, 5, 6, 8, d.x.max(), 11]})
    learnt = formulaic.model_matrix(f"0 + bs(x, {options}, extrapolation='extend')", d).model_spec
    found = psm.Model(f"y ~ 0 + bs(x, {options})", d).design_matrix(new)
    np.testing.assert_allclose(found, learnt.get_model_matrix(new), rtol=1e-10, atol=1e-12)


def test_natural_spline_is_scipys_without_its_first_column(d):
    knots = [d.x.min(), 3, 6, d.x.max()]
    expected = CubicSpline(knots, np.eye(4), bc_type="natural")(d.x)[:, 1:]
    found = columns("y ~ cr(x, knots=[3, 6])", d)
    np.testing.assert_allclose(found.iloc[:, 1:], expected, atol=1e-10)


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x / max(x))", "I(x - np.mean(x))"])
def test_case_1_state_that_cannot_be_frozen_is_refused(d, term):
    with pytest.raises(psm.FormulaError, match=r"center\(x\) or scale\(x\)"):
        psm.Model(f"y ~ {term}", d)


def test_case_2_unseen_level(d):
    model = psm.Model("y ~ x * g", d)
    with pytest.raises(psm.DataError, match="'g' has 'zz'.*'a', 'b', 'c'"):
        model.design_matrix(pd.DataFrame({"x": [1.0], "g": ["zz"]}))


def test_case_2_empty_level_is_dropped(d):
    d["g"] = pd.Categorical(d["g"], ["none", "c", "a", "b"])
    assert list(columns("y ~ g", d)) == ["Intercept", "g[T.a]", "g[T.b]"]


@pytest.mark.parametrize(
    "code",
    [
        "I(open('{}', 'w'))",
        "I(__import__('pathlib').Path('{}').touch())",
        "{{open('{}', 'w')}}",
        "I(x.to_csv('{}'))",
        "np.savetxt('{}', x)",
        "I([open('{}', 'w') for x in x])",
        "I((lambda: open('{}', 'w'))())",
        "C(g, open('{}', 'w'))",
        "poly(x, degree=open('{}', 'w'))",
        'I(f\'{{open("{}", "w")}}\')',
        "I(x.__class__)",
        "I(x[0])",
    ],
)
def test_case_7_formulas_and_hypotheses_run_no_code(d, tmp_path, code):
    code = code.format(tmp_path / "proof")
    fit = psm.Model("y ~ x", d).quap(draws=10, seed=1)
    for attempt in (f"y ~ {code}", f"{code} ~ x"):
        with pytest.raises(psm.Error):
            psm.Model(attempt, d)
    with pytest.raises(psm.Error):
        fit.hypothesis(code.removeprefix("I") + " > 0")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x z", "Join terms with"),
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ log(x)**2", r"I\(x\*\*2\)"),
        ("y ~ (x)^2", r"I\(x\*\*2\)"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ x + 1 | g", "its own brackets"),
        ("y ~ .", "Name each predictor"),
        ("y ~ log(x", "never closed"),
        ("y ~ (x + z", "Cannot read"),
        ("y ~ x +", "Cannot read"),
        ("y + z ~ x", "left side"),
        ("~ x", "outcome ~ predictors"),
        ("y ~ x ~ z", "with one ~"),
        ("y ~ x + y", "cannot also be a predictor"),
        ("y ~ x:offset(o)", "term of its own"),
        ("y ~ x - offset(o)", "term of its own"),
        ("y ~ log(offset(o))", "term of its own"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ x + zz - zz", "no column 'zz'"),
        ("y ~ x - z", r"takes away 'z', which it never adds.*I\(a - b\)"),
        ("y ~ I(g == 'a' | g == 'B')", "'g' has no level 'B'. Did you mean 'b'"),
        ("y ~ I(1 != g)", "'g' has no level 1"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ log(g)", "holds labels"),
        ("y ~ I(2)", "names no column"),
        ("y ~ poly(x, 0)", "degree must be"),
        ("y ~ poly(hit, 2)", "3 distinct values"),
        ("y ~ bs(x, df=2)", "df must be"),
        ("y ~ bs(x, knots=[50])", "strictly between"),
        ("y ~ bs(x, dof=4)", r"Write bs\(x, df="),
        ("y ~ C(g, Helmert)", r"Write C\(g\)"),
        ("y ~ g + C(g)", "would be named|no coefficient"),
        (f"y ~ ({' + '.join('abcdefghijklmnopqrstuvwx')})**12", "expands to more than"),
        ("y ~ C(x):C(z)", "limits are 5,000 columns"),
        ("y ~ " + "x + " * 6000 + "x", "limit is 20,000"),
        ("y ~ I(" + "-" * 500 + "x)", "100 operations deep"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_named(d, formula, message):
    with pytest.raises((psm.Error, psm.DataWarning), match=message):
        psm.Model(formula, d)


@pytest.mark.parametrize(
    "right",
    [
        *("(0 + g)", "(g + 0)", "(g - 1)", "(-1 + g)", "x + (0 + g)", "((0 + g) + x)"),
        *("(g - (1))", "x * (g - 1)", "(0 + g):x", "g / (x - 1)", "(0 + x + z)**2"),
        *("0 + (0 + g)", "x + ((0 + x) | g)"),
    ],
)
def test_the_intercept_cannot_be_taken_away_inside_brackets(right):
    with pytest.raises(psm.FormulaError, match="Put the 0 outside"):
        parse_formula(f"y ~ {right}")


@pytest.mark.parametrize(
    "right",
    ["0 + (x + z)", "(x + z) - 1", "-1 + (x + z)", "(x + z) - (1)", "0 + x + z + (0 + x | g)"],
)
def test_the_intercept_can_be_taken_away_outside_brackets(d, right):
    assert list(columns(f"y ~ {right}", d)) == ["x", "z"]


def test_a_long_sum_parses():
    assert len(parse_formula("y ~ " + " + ".join(f"x{n}" for n in range(1500))).terms) == 1501
