"""Group terms in formulas, their priors, and what is said about them. Nothing is sampled."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pystan_models as psm
from pystan_models.spec.groupings import Grouping
from pystan_models.spec.model_graph import model_graph
from pystan_models.spec.parsing import parse_formula


def spreads(model):
    return [name for name in model.priors if "|" in name]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(1 | g)", ["sd(Intercept|g)"]),
        ("(x | g)", ["sd(Intercept|g)", "sd(x|g)", "cor(Intercept,x|g)"]),
        ("(1 + x || g)", ["sd(Intercept|g)", "sd(x|g)"]),
        ("(1 | g) + (x - 1 | g)", ["sd(Intercept|g)", "sd(x|g)"]),
        ("(0 + h | g)", ["sd(h[u]|g)", "sd(h[v]|g)", "cor(h[u],h[v]|g)"]),
        ("(h || g)", ["sd(Intercept|g)", "sd(h[T.v]|g)"]),
        ("(1 | g) + (1 | C(w))", ["sd(Intercept|g)", "sd(Intercept|w)"]),
        ("(1 | g:h) + (0 + z | h:g)", ["sd(Intercept|g:h)", "sd(z|g:h)"]),
        ("(1 | h/g/k)", ["sd(Intercept|h)", "sd(Intercept|h:g)", "sd(Intercept|h:g:k)"]),
        ("I((x > 5) | (z > 3)) + ((1 | g))", ["sd(Intercept|g)"]),
    ],
)
def test_lme4s_notation(d, terms, expected):
    model = psm.Model(f"y ~ x + {terms}", d)
    assert [name for name in model.priors if name.startswith(("sd(", "cor("))] == expected
    assert pickle.loads(pickle.dumps(model)).priors == model.priors


@pytest.mark.parametrize("factors", ["g", "w", "o", "flag", "day", "w:g:flag"])
def test_a_models_own_rows_get_their_levels_without_a_search(d, factors, monkeypatch):
    d = d.assign(
        g=pd.Categorical(d.g, ["c", "none", "a", "b"]),
        o=d.o.round(1),
        flag=d.hit == 1,
        day=pd.Timestamp("2024-01-31") - pd.to_timedelta(d.w, "D"),
    )
    with monkeypatch.context() as patch:
        patch.delattr(Grouping, "find")  # which takes seconds for a million levels
        spec = psm.Model(f"y ~ (1 | {factors})", d).spec
    found, unseen = spec.groupings[0].find(spec.data.frame)
    assert (spec.rows.levels[:, 0].tolist(), unseen) == (found.tolist(), [])


def test_the_rows_may_be_labelled_by_their_group(d):
    spec = psm.Model("y ~ (1 | g)", d.set_index("g", drop=False)).spec
    assert spec.rows.levels[:4, 0].tolist() == [0, 1, 2, 0]


def test_two_levels_that_read_the_same_are_refused(d):
    d["g"] = pd.Categorical([1, "1", "b"] * 40)
    with pytest.raises(psm.FormulaError, match=r"would be named 'Intercept\|g\[1\]'"):
        psm.Model("y ~ (1 | C(g, exact=True))", d)


def test_case_8_classes_are_within_schools():
    data = pd.DataFrame({"school": list("aaaabbbb"), "class": [1, 1, 2, 2] * 2, "y": range(8)})
    spec = psm.Model("y ~ (1 | school/class)", data).spec
    assert [g.level_names for g in spec.groupings] == [["a", "b"], ["a:1", "a:2", "b:1", "b:2"]]
    assert spec.rows.levels[:, 1].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(x | g) + (z | g)", r"'Intercept' would vary by 'g' twice.*\(0 \+ z \| g\)"),  # case 8
        ("(1 | g) + (1 | g)", "twice"),
        ("(1 | g/h) + (1 | h:g)", "twice"),
        ("z:(1 | g)", "term of its own"),
        ("z - (1 | g)", "term of its own"),
        ("(1 | g | h)", "its own brackets"),
        ("((1 | g) | h)", "its own brackets"),
        ("(1 | )", "reads"),
        ("(0 | g)", "Before it"),
        ("(offset(o) | g)", "Before it"),
        ("(1 | 1)", "After it"),
        ("(1 | log(w))", "After it"),
        ("(1 | gg)", "no column 'gg'. Did you mean 'g'"),
        ("(xx | g)", "no column 'xx'"),
        ("(1 | y)", "cannot also be a predictor"),
        ("(C(z) | g)", "the limit is 30"),
        ("(1 | g", "brackets"),
    ],
)
def test_mistakes_are_named(d, terms, message):
    with pytest.raises(psm.Error, match=message):
        psm.Model(f"y ~ x + {terms}", d)


@given(st.lists(st.sampled_from([*"()|+:/-*10xg", "||", "(1|g)", "C(g)"]), max_size=12))
def test_any_tokens_give_a_formula_or_a_refusal(tokens):
    try:
        formula = parse_formula("y ~ " + " ".join(tokens))
    except psm.FormulaError:
        return
    assert set(formula.predictor_columns) <= {"x", "g"}
    assert all(group.terms and group.columns for group in formula.groups)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 | one)", "has one level"),
        ("(1 | z)", "one row for each level"),
        ("g + (1 | g)", "both a coefficient and a group effect"),
        ("year + (year || g)", r"'year' is zero, which is far outside.*center\(\)"),
    ],
)
def test_groups_that_rest_on_the_priors_are_warned_of(d, terms, message):
    with pytest.warns(psm.DataWarning, match=message):
        psm.Model(f"y ~ {terms}", d.assign(one=1, year=2010 + d.x))


def test_case_3_one_mask_serves_the_groups_too(d):
    d.loc[[3, 4], "g"], d.loc[9, "z"] = None, np.nan
    with pytest.raises(psm.DataError, match="'z': 1, 'g': 2"):
        psm.Model("y ~ x + (z | g)", d)
    with pytest.warns(psm.DataWarning, match="3 rows"):
        rows = psm.Model("y ~ x + (z | g)", d, dropna=True).spec.rows
    assert rows.levels[:, 0].tolist() == d.dropna().g.map("abc".index).tolist()


def test_lookalike_groups_are_refused_unless_asked_for(d):
    d.loc[0, "g"] = "A"
    with pytest.raises(psm.DataError, match=r"C\(g, exact=True\)"):
        psm.Model("y ~ (1 | g)", d)
    assert "4 levels of g" in str(psm.Model("y ~ (1 | C(g, exact=True))", d))


def test_groups_are_codes_and_not_columns():
    data = pd.DataFrame({"y": np.sin(np.arange(60_000)), "g": np.arange(60_000) // 2})
    rows = psm.Model("y ~ (1 | g)", data).spec.rows
    assert rows.x.shape == rows.z.shape == rows.levels.shape == (60_000, 1)


def test_the_most_specific_key_wins(d):
    priors = {"sd(*)": "gamma(2, 1)", "sd(*|k)": "normal(0, 2)", "sd(x | k)": "constant(3)"}
    priors |= {"cor(*)": "lkj(1)", "cor(x, Intercept|k)": "lkj(4)", "*": "normal(0, 1)"}
    model = psm.Model("y ~ x + (x + z | g) + (x | k)", d, priors=priors)
    expected = ["gamma(2, 1)"] * 3 + ["lkj(1)"] * 3 + ["normal(0, 2)", "constant(3)", "lkj(4)"]
    assert [model.priors[name] for name in spreads(model)] == expected
    assert "normal(0, 2) T[0, ]" in str(model)
    assert psm.Model(model.formula, d, priors=model.priors).priors == model.priors


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"sd(z|k)": "exponential(1)"}, r"valid keys.*'sd\(x\|g\)'"),
        ({"sd(*)": "lkj(2)"}, "is not one"),
        ({"sd(*)": "constant(0)"}, "is positive"),
        ({"cor(*)": "normal(0, 1)"}, r"take lkj\(eta\)"),
        ({"cor(*)": "constant(0.5)"}, r"take lkj\(eta\)"),
        ({"cor(x,z|g)": "lkj(3)"}, r"one matrix.*'cor\(\*\|g\)'"),
    ],
)
def test_unusable_priors(d, priors, message):
    with pytest.raises(psm.PriorError, match=message):
        psm.Model("y ~ x + (x + z | g)", d, priors=priors)


def test_quap_refuses_group_terms(d):
    with pytest.raises(psm.SamplingError, match=r"group terms.*sample\(\)"):
        psm.Model("y ~ x + (1 | g)", d).quap()


def test_the_model_in_maths_and_as_a_graph(d):
    model = psm.Model(["y ~ x + (x | g) + (1 | w)", "sigma ~ h"], d, priors={"x": "normal(0, 1)"})
    assert "u[Intercept|g] + u[x|g] * x + u[Intercept|w]" in str(model)
    assert "u[Intercept|w] ~ normal(0, sd(Intercept|w))" in str(model)
    graph = model_graph(model.spec)
    texts = {node.name: node.text.partition("\n")[0] for node in graph.nodes}
    edges = {(texts[tail], texts[head]) for tail, head in graph.edges}
    assert {
        ("sd(x|g)", "x|g"),
        ("cor(Intercept,x|g), centred", "x|g"),
        ("x|g", "mu"),
        ("mu", "y"),
    } <= edges
    assert {tail for tail, head in edges if head == "log(sigma)"} == {
        "sigma~Intercept, centred",
        "sigma~h",
        "h",
    }
    drawn = {text.get_text() for text in model.plot_graph().axes[0].texts}
    assert {"g (3)", "w (4)", "120 rows", "x\n~ normal(0, 1)"} <= drawn
