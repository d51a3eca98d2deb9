"""Whatever is typed as a formula, a prior or a hypothesis gives a usable result or our error."""

from contextlib import suppress
from functools import partial

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pystan_models as psm
from pystan_models.spec.distributions import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("error", "ignore::pystan_models.ModelWarning")

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(_rng.uniform(1, 3, (24, 4)), columns=["y", "x", "z", "a b"]).assign(
    g=list("abc") * 8, h=list("uv") * 12, w=[1, 2, 2, 5] * 6, hit=_rng.random(24) < 0.5, one=1.0
)


def one_of(*words):
    return st.sampled_from(words)


def written(pattern, *parts):
    return st.builds(pattern.format, *parts)


def mostly(usual, rare):
    return st.integers(0, 7).flatmap(lambda n: rare if n == 7 else usual)


def mutated(texts):
    def edit(text, place, removed, inserted):
        place %= len(text) + 1
        return text[:place] + inserted + text[place + removed :]

    return st.builds(edit, texts, st.integers(0, 99), st.integers(0, 2), st.just("") | TOKENS)


def arithmetic(names):
    operators = one_of(*"+-*/^><&|", "**", "==", "!=")
    functions = one_of("log", "exp", "abs", "sqrt", "logit", "floor", "-", "!", "")
    return st.recursive(
        names,
        lambda inner: (
            written("({} {} {})", inner, operators, inner | NUMBERS)
            | written("{}({})", functions, inner)
        ),
        max_leaves=3,
    )


def sums(factors):
    return st.recursive(
        factors,
        lambda inner: (
            written("{} {} {}", inner, one_of(*"++*:/"), inner)
            | written("({} + {}){}", inner, inner, one_of("", "**2", "^3", " - x"))
        ),
        max_leaves=4,
    )


def junk(valid):
    """Any text, any tokens, and valid text with a slip or two."""
    soup = st.builds(str.join, one_of("", " "), st.lists(TOKENS, max_size=8))
    return st.one_of(st.text(max_size=20), soup, mutated(valid), mutated(mutated(valid)))


TOKENS = one_of(
    *"xzg012+-*:/()^,=<>!&|~.`'\"[]{}%\\ \n\0é²",
    *("**", "||", "I(", "C(", "log(", "bs(", "poly(", "index(", "offset(", "(1|g)", " not "),
)
NUMBERS = mostly(
    one_of("2", "3", "4", "1", "0.5"),
    one_of("0", "-1", "1e60", "1e-100", "1e200", "1e-200", "1e308", "1e-320", "1e999", "9" * 20),
)
OPTIONS = NUMBERS | one_of("True", "'a'", "x", "[]", "[1.5, 2]", "[[2]]", "['c', 'b', 'a']", "-'a'")
COLUMNS = one_of("x", "z", "g", "h", "w", "hit", "one", "`a b`")
VALUES = mostly(one_of("x", "z", "`a b`"), arithmetic(COLUMNS))
KEYWORDS = one_of("", "df=", "degree=", "knots=", "raw=", "lower_bound=", "include_intercept=")
FACTORS = st.one_of(
    COLUMNS,
    written("{}({})", one_of("I", "scale", "center", "log", "C", "index"), VALUES),
    written("I({})", arithmetic(one_of("x", "z", "w"))),
    written("{}({}, {})", one_of("poly", "bs", "cr", "cc"), VALUES, one_of("3", "4")),
    written("C({}, {})", COLUMNS, one_of("Sum", "Treatment", "contr.sum")),
)
ODD_FACTORS = st.one_of(
    written("{}({}, {}{})", one_of("poly", "bs", "cr", "cc", "index"), VALUES, KEYWORDS, OPTIONS),
    written("C({}, {}({}))", COLUMNS, one_of("Sum", "Treatment", "levels="), OPTIONS),
    written("{}({})", one_of("log", "C", "I", "offset", "poly"), FACTORS | OPTIONS),
    NUMBERS,
)
TERMS = sums(mostly(FACTORS, ODD_FACTORS))
ADDITIONS = st.one_of(
    one_of("", " + 0", " - 1"),
    written(" + offset({})", VALUES),
    written(" + ({} {} {})", one_of("1") | FACTORS, one_of("|", "||"), one_of("g", "g/h", "w:h")),
)
RIGHT_SIDES = written("{}{}", TERMS, ADDITIONS)
OUTCOMES = one_of(("y", "gaussian"), ("log(y)", "student"), ("hit", "bernoulli"), ("w", "poisson"))


def share_of_results(attempt, *parts, examples=200):
    """Anything but a result or our own error fails the test."""
    results = []

    @settings(max_examples=examples)
    @given(st.tuples(*parts))
    def run(arguments):
        try:
            attempt(*arguments)
        except psm.Error:
            results.append(False)
        else:
            results.append(True)

    run()
    return np.mean(results)


def assert_usable(model):
    try:
        assert "Priors" in repr(model)
        assert np.isfinite(model.design_matrix().to_numpy()).all()
    except psm.Error as error:
        pytest.fail(f"A model that was accepted cannot be used: {error}")


def build(right, outcome=("y", "gaussian")):
    assert_usable(psm.Model(f"{outcome[0]} ~ {right}", DATA, family=outcome[1]))


def test_formulas_from_the_grammar():
    assert share_of_results(build, RIGHT_SIDES, OUTCOMES, examples=300) > 0.4


def test_functions_with_odd_arguments():
    assert share_of_results(build, ODD_FACTORS) > 0.05


def test_any_right_side():
    assert share_of_results(build, junk(RIGHT_SIDES), examples=400) > 0.02


def test_any_left_side_and_second_formula():
    def attempt(left, second):
        assert_usable(psm.Model([f"{left} ~ x", second], DATA))

    seconds = written("sigma ~ {}", TERMS)
    lefts = mostly(st.just("y"), FACTORS | junk(FACTORS))
    assert share_of_results(attempt, lefts, mostly(seconds, junk(seconds))) > 0.25


@given(sums(one_of(*"xzw", "`a b`")))
def test_terms_are_multiplied_out_as_formulaic_does(right):
    right = f"x + {right}"
    expected = formulaic.model_matrix(right, DATA)
    assert list(psm.Model(f"y ~ {right}", DATA).design_matrix()) == list(expected.columns)


PRIORS = st.one_of(
    written(f"{name}({', '.join(['{}'] * len(one.arguments))})", *[NUMBERS] * len(one.arguments))
    for name, one in DISTRIBUTIONS.items()
)


@pytest.mark.parametrize(
    ("formula", "spellings"),
    [
        ("y ~ x * g", ["*", "g", "g : x", "g[T.b]:x"]),
        ("y ~ x + (x | g)", ["sd(*)", "cor(*)", "sd(*|g)", "cor(x, Intercept | g)"]),
        (["y ~ 0 + index(g) + index(h)", "sigma ~ x"], ["index(h)", "sigma~*", "sigma ~ x"]),
    ],
    ids=["plain", "groups", "second"],
)
def test_any_priors(formula, spellings):
    def attempt(priors):
        model = psm.Model(formula, DATA, priors=priors)
        assert_usable(model)
        assert model.stan_data

    keys, not_text = one_of(*psm.Model(formula, DATA).priors, *spellings), one_of(None, 1, b"x", ())
    keys, values = (mostly(valid, junk(valid) | not_text) for valid in (keys, PRIORS))
    priors = st.dictionaries(keys, values, min_size=1, max_size=2)
    assert share_of_results(attempt, priors, examples=150) > 0.2


@pytest.fixture(scope="module")
def fit():
    return psm.Model("y ~ x * g + z", DATA, priors={"z": "constant(0)"}).quap(draws=50, seed=1)


def ask(subject, statement):
    result = subject.hypothesis(statement)
    assert np.isfinite(result.summary()[["estimate", "sd", "lower", "upper"]]).all(axis=None)
    assert repr(result)


@pytest.mark.parametrize("of_estimates", [False, True])
def test_any_hypothesis(fit, of_estimates):
    subject = fit.slopes("x", average_by="g") if of_estimates else fit
    sides = arithmetic(
        one_of(*(f"`{name}`" for name in subject.draws()), "b1" * of_estimates or "x")
    )
    valid = st.one_of(
        sides,
        written("{} {} {}", sides, one_of(*"<>=", ">="), sides | NUMBERS),
        written("{} < {} < {}", NUMBERS, sides, NUMBERS),
    )
    assert share_of_results(partial(ask, subject), valid, examples=120) > 0.4
    others = junk(valid) | st.lists(valid | OPTIONS | st.none(), max_size=2)
    assert share_of_results(partial(ask, subject), others, examples=150) > 0.02


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(x / 1e308 / 1e308):z", "multiply to 0"),
        ("I(1e-200 * x):I(1e-200 * z)", "multiply to 0"),
        ("x + offset(one * 1e308) + offset(x * 5e307)", "offset reaches"),
        ("cc(state=2)", r"Write cc\(x, df="),
        ("x + z:--w", "sign cannot follow :"),
        ("(x + z)**0", "Unexpected '0'"),
        ("(x + z)**w", "whole number above zero"),
        ("x + " * 3000 + "x (z", "never closed"),
        ("(x + " * 3000 + "x", "Cannot read"),
    ],
    ids=lambda text: text[:30],
)
def test_formulas_at_the_edges_are_refused(right, message):
    with pytest.raises(psm.Error, match=message):
        psm.Model(f"w ~ {right}", DATA, family="poisson")


def test_an_intercept_in_a_product_is_one():
    assert list(psm.Model("y ~ (1 + x) * z", DATA).design_matrix()) == [
        "Intercept",
        "x",
        "z",
        "x:z",
    ]


@pytest.mark.parametrize("prior", ["lognormal(-230, 1e-100)", "gamma(1e100, 1e-100)"])
def test_a_prior_whose_spread_cannot_be_squared_is_refused(prior):
    with pytest.raises(psm.PriorError, match="spread of about"):
        psm.Model("y ~ x", DATA, priors={"x": prior})


@pytest.mark.parametrize("priors", [{"x": "student_t(2, 1e100, 3)"}, {"sigma": "cauchy(1e100, 1)"}])
def test_a_heavy_tailed_prior_far_from_the_data_does_not_overflow(priors):
    model = psm.Model("y ~ x * g", DATA, priors=priors)
    assert model.stan_data
    with suppress(psm.SamplingError):
        model.quap(draws=20, seed=1).summary()


@pytest.mark.parametrize("statement", ["x * 1e308", "1e200 * x > 0"])
def test_a_hypothesis_too_large_to_summarise_is_refused(fit, statement):
    with pytest.raises(psm.FormulaError, match="too large to summarise"):
        fit.hypothesis(statement)
