"""Data as users have them: gaps, odd types and names, and data that say too little."""

import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pystan_models as psm


def estimates(formula, data, **options):
    return psm.Model(formula, data, **options).quap(draws=100, seed=1).summary()[["mean", "sd"]]


@pytest.fixture
def gappy(d):
    for row, name in enumerate(["y", "x", "x", "g", "o", "w", "z"]):
        d[name] = d[name].where(d.index != row)
    return d.set_axis(np.arange(120) // 10)


def test_case_3_missing_values_are_counted_per_used_column(gappy):
    counts = "'y': 1, 'x': 2, 'g': 1, 'o': 1, 'w': 1"
    with pytest.raises(psm.DataError, match=f"{counts}.*dropna=True.*6 rows of 120") as caught:
        psm.Model("y ~ scale(x) * g + offset(o)", gappy, weights="w")
    assert "'z'" not in str(caught.value)


def test_case_3_one_mask_drops_just_the_incomplete_rows(gappy):
    formula = "y ~ scale(x) * g + offset(o)"
    with pytest.warns(psm.DataWarning, match="Left out 6 rows of 120"):
        model = psm.Model(formula, gappy, weights="w", dropna=True)
    assert "114 rows" in str(model)
    assert "6 left out for missing values" in str(model.with_priors({"*": "normal(0, 9)"}))
    by_hand = psm.Model(formula, gappy.iloc[6:].reset_index(drop=True), weights="w")
    pd.testing.assert_frame_equal(model.quap(seed=1).draws(), by_hand.quap(seed=1).draws())


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        (
            "y ~ x",
            lambda d: d.assign(x=d.x.where(d.index != 4, np.inf)),
            "'x' is infinite in row 4",
        ),
        ("y ~ log(x)", lambda d: d.assign(x=d.x.where(d.index != 4, -1)), r"log\(x\) is.* row 4"),
        ("y ~ I(log(z) > 1)", lambda d: d, r"log\(z\) is infinite or undefined"),
        ("log(y) ~ x", lambda d: d, r"log\(y\) is infinite or undefined"),
        ("y ~ x", lambda d: d.iloc[:0], "no rows"),
        ("y ~ x", lambda d: d.assign(x=np.nan), "No row is complete"),
        ("y ~ wieght", lambda d: d.assign(weight=1.0), "no column 'wieght'. Did you mean 'weight'"),
        ("Y ~ x", lambda d: d, "no column 'Y'. Did you mean 'y'"),
        ("outcome ~ x", lambda d: d, "no column 'outcome'"),
        ("y ~ x", lambda d: pd.concat([d, d.x], axis=1), "several columns named 'x'"),
        ("y ~ x", lambda d: d.assign(x=[*d.x[1:], "n/a"]), "only numbers, only text"),
        ("y ~ x", lambda d: d.assign(x=[*d.x[1:].map(str), "n/a"]), "because of 'n/a'"),
        ("y ~ x", lambda d: d.assign(x=d.x * 1e200), "Change its units"),
        ("y ~ x", lambda d: d.to_numpy(), "pandas or Polars"),
        ("h ~ x", lambda d: d, "family='bernoulli'"),
    ],
)
def test_case_4_unusable_data(d, formula, change, message):
    with pytest.raises(psm.DataError, match=message):
        psm.Model(formula, change(d))


@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
@pytest.mark.parametrize(
    ("formula", "family", "rows", "message"),
    [
        ("y ~ x + flat", "gaussian", 120, "'flat', whose column is constant"),
        ("y ~ x + scale(flat)", "gaussian", 120, "is constant"),
        ("y ~ x + only", "gaussian", 120, "'only' gets no coefficient"),
        ("y ~ x + z + both", "gaussian", 120, "'x', 'z', 'both' are collinear"),
        ("y ~ index(g) + x + I(2 * x)", "gaussian", 120, "collinear"),
        ("y ~ x * z * o", "gaussian", 5, r"more columns \(8\) than rows \(5\)"),
        ("high ~ x", "bernoulli", 120, "separation: 'x'"),
        ("never_in_c ~ z + g", "bernoulli", 120, r"separation: 'g\[T.c\]' can"),
    ],
)
def test_case_4_weak_data_warn_and_give_a_finite_posterior(d, formula, family, rows, message):
    d = d.assign(flat=0.1, only="a", both=d.x + d.z, high=d.x > 5, never_in_c=d.hit * (d.g != "c"))
    with pytest.warns(psm.DataWarning, match=message) as caught:
        model = psm.Model(formula, d.head(rows), family=family)
    assert caught[0].filename == __file__
    fit = model.sample(seed=1)
    assert np.isfinite(fit.summary().to_numpy()).all()
    assert fit.diagnostics.max_r_hat < 1.05


def test_a_strong_effect_with_one_exception_is_not_separation(d):
    d["high"] = (d.x > 5) | (d.x == d.x[d.x < 4.5].max())
    assert estimates("high ~ x", d, family="bernoulli").loc["x", "mean"] > 2


@pytest.mark.parametrize("method", ["sample", "quap"])
@pytest.mark.parametrize("outcome", ["I(1 + 2 * x)", "I(0 * x)", "I(0 * x + 7)"])
def test_an_outcome_without_noise_is_refused(d, method, outcome):
    with pytest.raises(psm.DataError, match="exactly, so sigma would be zero"):
        getattr(psm.Model(f"{outcome} ~ x", d), method)()


@pytest.mark.parametrize(
    "types",
    [
        {"g": object, "w": object, "flag": object, "x": object},
        {"g": "str"},
        {"g": "string", "w": "Int64", "flag": "boolean", "x": "Float64"},
        {"g": "category", "flag": "category", "w": "uint8"},
        {"g": "string[pyarrow]", "w": "int64[pyarrow]", "flag": "bool[pyarrow]"},
        {"g": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())), "x": "double[pyarrow]"},
        {"g": pd.ArrowDtype(pa.large_string())},
    ],
)
def test_case_5_column_types(d, types):
    d["flag"] = d["h"] == "u"
    formula = "y ~ x * g + I(w**5) + flag"
    pd.testing.assert_frame_equal(estimates(formula, d.astype(types)), estimates(formula, d))


def test_decimals_are_numbers(d):
    decimals = d.assign(x=d.x.map(decimal.Decimal))
    pd.testing.assert_frame_equal(estimates("y ~ x", decimals), estimates("y ~ x", d))


def test_polars_and_paths_give_the_same_model(d, tmp_path):
    expected = estimates("y ~ x * g + C(w)", d)
    d.to_csv(tmp_path / "comma.csv", index=False)
    d.to_csv(tmp_path / "semicolon.csv", index=False, sep=";", encoding="utf-8-sig")
    categorical = pl.from_pandas(d).cast({"g": pl.Categorical})
    for data in (
        pl.from_pandas(d),
        categorical,
        tmp_path / "comma.csv",
        f"{tmp_path}/semicolon.csv",
    ):
        pd.testing.assert_frame_equal(estimates("y ~ x * g + C(w)", data), expected)


def test_polars_enums_and_nulls(d):
    frame = pl.from_pandas(d.astype({"w": "Int64"}).assign(w=lambda d: d.w.where(d.index > 0)))
    with pytest.warns(psm.DataWarning, match="1 row of 120"):
        model = psm.Model("y ~ g + C(w)", frame.cast({"g": pl.Enum(list("cab"))}), dropna=True)
    assert list(model.design_matrix())[1:4] == ["g[T.a]", "g[T.b]", "w[T.2]"]


@pytest.mark.parametrize(
    "name", ["my x", "num.lang", "größe", "C", "scale", "log", "class", "a:b", "2020", "उम्र", "*/"]
)
def test_case_5_column_names(d, name):
    quoted = name if name[0].isalpha() and not {" ", ":"} & set(name) else f"`{name}`"
    renamed = d.rename(columns={"x": name, "z": "my_x"})
    found = estimates(f"y ~ {quoted} + scale(log({quoted})):C(g) + my_x", renamed)
    np.testing.assert_allclose(found, estimates("y ~ x + scale(log(x)):C(g) + z", d))
    assert found.index[1] == name


def test_case_5_dots_inside_a_function(d):
    d["num.lang"], d["k.pop"] = d["x"], d["w"]
    found = psm.Model("y ~ log(num.lang / k.pop)", d).design_matrix()
    np.testing.assert_allclose(found["log(num.lang / k.pop)"], np.log(d.x / d.w))


def test_a_predictor_named_like_a_parameter_keeps_apart_from_it(d):
    d["sigma"], d["Intercept"] = d["x"], d["z"]
    priors = {"sigma": "constant(3)", "b[sigma]": "constant(5)", "b[Intercept]": "constant(7)"}
    found = estimates("y ~ sigma + Intercept", d, priors=priors)["mean"]
    assert found.drop("Intercept").to_dict() == {"b[sigma]": 5, "b[Intercept]": 7, "sigma": 3}


def test_case_5_the_frame_and_the_model_leave_each_other_alone(d):
    values = d[["y", "x", "w"]].to_numpy(copy=True)
    frame = pd.DataFrame(values, columns=["y", "x", "w"], copy=False).assign(
        g=d.g.astype("category")
    )
    before, priors = frame.copy(deep=True), {"x": "normal(0, 1)"}
    model = psm.Model("y ~ x * g", frame, weights="w", priors=priors)
    expected = model.quap(seed=1).draws()
    pd.testing.assert_frame_equal(frame, before)

    values[:] = 0
    frame.loc[:, "g"] = "a"
    priors["x"] = "normal(50, 1)"
    used = model.data
    used.loc[:, "x"] = 0.0
    model.to_stan(per_row=True).data["y"][:] = 0
    for same in (model, model.with_priors({}), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(same.quap(seed=1).draws(), expected)
    with pytest.raises(AttributeError):
        model.family = "student"


@pytest.mark.parametrize(
    ("no", "yes"),
    [(0, 1), (0.0, 1.0), (False, True), ("no", "yes"), ("No", "YES"), ("FALSE", "true")],
)
@pytest.mark.parametrize("order", [None, 1, -1])
def test_case_6_the_evident_event(d, no, yes, order):
    labels = d["hit"].map({0: no, 1: yes})
    data = d.assign(hit=pd.Categorical(labels, [no, yes][::order]) if order else labels)
    model = psm.Model("hit ~ x", data, family="bernoulli")
    assert f"P(hit = {yes!r})" in str(model)
    assert f"P(hit = {yes!r})" in str(model.quap(seed=1))
    assert model.to_stan(fast=False).data["y"].tolist() == d["hit"].tolist()


def test_case_6_other_labels_need_success(d):
    for outcome in ("h", "I(hit + 1)"):
        with pytest.raises(psm.DataError, match="not evident.*success="):
            psm.Model(f"{outcome} ~ x", d, family="bernoulli")
    for outcome, success, expected in (("h", "u", d.h == "u"), ("hit", 0, 1 - d.hit)):
        model = psm.Model(f"{outcome} ~ x", d, family="bernoulli", success=success)
        assert f"P({outcome} = {success!r})" in str(model)
        assert (model.to_stan(fast=False).data["y"] == expected).all()
    with pytest.raises(psm.DataError, match="no level 'U'. Did you mean 'u'"):
        psm.Model("h ~ x", d, family="bernoulli", success="U")
    with pytest.raises(psm.DataError, match="has 3: 0, 1, 9. See row 5"):
        psm.Model("hit ~ x", d.assign(hit=d.hit.where(d.index != 5, 9)), family="bernoulli")


def test_case_6_an_outcome_of_all_zeros_fits(d):
    with pytest.warns(psm.DataWarning, match="never happens"):
        model = psm.Model("hit ~ 1", d.assign(hit=0), family="bernoulli")
    assert "P(hit = 1)" in str(model)
    assert model.sample(seed=1).summary().loc["Intercept", "upper"] < -3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gausian"}, "Did you mean 'gaussian'"),
        ({"link": "logit"}, "no link 'logit'"),
        ({"weights": "z"}, "negative in rows"),
        ({"weights": "g"}, "must be numbers"),
        ({"weights": [1, 2]}, "name of a column"),
        ({"success": 1}, "for family='bernoulli'"),
        ({"trials": "w"}, "takes no trials"),
        ({"priors": "normal(0, 1)"}, "must be a dict"),
    ],
)
def test_unusable_options(d, options, message):
    with pytest.raises(psm.Error, match=message):
        psm.Model("y ~ x", d, **options)


@pytest.mark.parametrize("twin", ["Café", "café ", "\u00a0café", "cafe\u0301"])
def test_labels_that_look_alike_are_kept_apart_only_on_request(d, twin):
    d["g"] = d["g"].astype(object).map({"a": "café", "b": twin, "c": "tea"})
    with pytest.raises(psm.DataError, match=r"differ only in .* write C\(g, exact=True\)"):
        psm.Model("y ~ x * g", d)
    for formula in ["y ~ C(g, exact=True)", "y ~ 0 + index(g, exact=True)"]:
        assert psm.Model(formula, d).design_matrix().shape[1] == 3


@pytest.mark.parametrize("formula", ["x ~ y", "y ~ scale(x)"])
def test_the_word_among_numbers_is_named(d, formula):
    d["x"] = ["n.d.", *d["x"].astype(str)[1:]]
    with pytest.raises(psm.DataError, match=r"because of 'n\.d\.' in row 0"):
        psm.Model(formula, d)


@pytest.mark.parametrize(
    "dtype",
    [
        object,
        "str",
        "category",
        pd.ArrowDtype(pa.string()),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_a_blank_label_is_missing(d, dtype):
    blank = d.assign(g=pd.Series(["", " ", *d.g[2:]]).astype(dtype))
    with pytest.raises(psm.DataError, match="Missing values per column: 'g': 2"):
        psm.Model("y ~ g", blank)
    with pytest.warns(psm.DataWarning, match="Left out 2 rows"):
        found = estimates("y ~ g", blank, dropna=True)
    pd.testing.assert_frame_equal(found, estimates("y ~ g", d[2:]))


def test_labels_in_a_file_keep_their_identity(d, tmp_path):
    file = tmp_path / "d.csv"
    d.assign(
        dose=d.g.map({"a": "None", "b": "Low", "c": "High"}),
        version=d.g.map({"a": "1.1", "b": "1.10", "c": "1.2"}),
        code=d.g.map({"a": "1", "b": "2", "c": "10"}).where(d.index > 0),
    ).to_csv(file, index=False)
    assert list(psm.Model("y ~ 0 + dose", file).design_matrix())[-1] == "dose[None]"
    with pytest.raises(psm.DataError, match=r"'1\.10'.*the same number"):
        psm.Model("y ~ C(version)", file)
    assert psm.Model("y ~ version", file).data["version"].nunique() == 2
    with pytest.warns(psm.DataWarning, match="Left out 1 row"):
        model = psm.Model("y ~ C(code)", file, dropna=True, reference={"code": "2"})
    assert list(model.design_matrix()) == ["Intercept", "code[T.1]", "code[T.10]"]


def test_other_rows_need_not_have_the_label_in_a_condition(d):
    model = psm.Model("y ~ I(g == 'a')", d)
    assert not model.design_matrix(d[d.g == "b"]).iloc[:, 1].any()


def test_swapped_arguments(d):
    with pytest.raises(psm.FormulaError, match="first argument is the formula"):
        psm.Model(d, "y ~ x")
