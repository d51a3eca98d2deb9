"""A saved fit is the same fit, and a file that is not one is refused."""

import datetime
import json
import os
import resource
import signal
import subprocess
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from saved.write import results
from support import options_for, with_outcome

import pystan_models as psm
from pystan_models.saving import container

FIXTURES = Path(__file__).parent / "saved"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "my fit é.nc"


@pytest.fixture
def fit(d):
    return psm.Model("y ~ x * g", d).quap(seed=1, draws=200)


def reloaded(fit, file):
    fit.save(file)
    return psm.load(file)


def assert_identical(one, other):
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def assert_same_results(fit, again):
    assert (repr(again), again.run) == (repr(fit), fit.run)
    assert_identical(again.draws(), fit.draws())
    assert_identical(again.summary(groups=True), fit.summary(groups=True))
    assert again.to_arviz().identical(fit.to_arviz())
    if not fit.run.prior_only:
        with warnings.catch_warnings(action="ignore", category=psm.DiagnosticsWarning):
            assert_identical(again.loo().pointwise, fit.loo().pointwise)
        assert_identical(again.prior_sensitivity(), fit.prior_sensitivity())


@pytest.mark.parametrize(
    ("formula", "family", "options", "how"),
    [
        ("y ~ scale(x) * g + bs(z, df=4)", "gaussian", {"weights": "w"}, {}),
        ("y ~ x * C(g, Sum) + poly(z, 2)", "gaussian", {"priors": {"x": "constant(2)"}}, {}),
        ("y ~ x + g", "gaussian", {"reference": {"g": "b"}}, {"prior_only": True}),
        (["y ~ x * g", "sigma ~ h"], "gaussian", {}, {}),
        ("z ~ x + g + (1 + x | k)", "gaussian", {"priors": {"sd(*)": "normal(0, 1)"}}, {}),
        ("h ~ x * g", "bernoulli", {"success": "u"}, {"fast": False}),
        ("y ~ x + g + (1 | k)", "binomial", {}, {}),
        ("y ~ x + g + offset(o)", "poisson", {}, {}),
    ],
)
def test_everything_is_identical_after_loading(d, file, formula, family, options, how):
    model = psm.Model(formula, with_outcome(d, family), **options_for(family), **options)
    fit = model.sample(seed=1, **how)
    again = reloaded(fit, file)
    assert_same_results(fit, again)
    assert (repr(again.model), again.model.priors) == (repr(model), model.priors)
    assert_identical(again.model.data, model.data)
    new = model.data.head(5).assign(x=1.5)
    for ask in (
        lambda f: f.predictions(newdata=new, target="predictive"),
        lambda f: f.comparisons("g", "x", others="observed"),
        lambda f: f.slopes("x", average_by="g").contrast("g"),
    ):
        assert_identical(ask(again).draws(), ask(fit).draws())
    assert_identical(again.model.sample(seed=1, **how).draws(), fit.draws())
    assert_same_results(fit, reloaded(again, file))


def test_a_model_with_no_outcome_and_rows_left_out(d, file):
    priors = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "sigma": "gamma(2, 1)"}
    rows = d[["x", "w"]].assign(x=d.x.where(d.index > 1), w=d.w - 1)
    rows.attrs["simulated"] = True
    with pytest.warns(psm.DataWarning):
        model = psm.Model("y ~ x", rows, priors=priors, weights="w", dropna=True)
    fit = model.sample(prior_only=True, seed=1)
    assert_same_results(fit, reloaded(fit, file))


DAYS = pd.date_range("2024-01-01", periods=120)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index([f"row {n} é\0" for n in range(120)], name="who"),
        pd.Index([*range(119), "last"]),
        pd.Index(np.arange(120) % 7),
        pd.RangeIndex(240, 0, -2),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period(),
        DAYS - DAYS[0],
        pd.Index(DAYS.date),
        pd.interval_range(0, 120),
        pd.MultiIndex.from_product([list("abc"), range(40)], names=["p", None]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_row_labels_keep_their_types(d, file, labels):
    fit = psm.Model("y ~ x", d.set_axis(labels)).quap(seed=1, draws=100)
    pd.testing.assert_index_equal(reloaded(fit, file).model.data.index, labels, check_freq=False)


@pytest.mark.parametrize(
    "column",
    [
        lambda d: d.hit == 1,
        lambda d: DAYS,
        lambda d: pd.cut(d.x, 3),
        lambda d: pd.Categorical(d.w, [4, 1, 3, 2], ordered=True),
        lambda d: pd.Categorical(d.g.map({"a": 1, "b": "two", "c": Decimal("2.5")})),
        lambda d: pd.Categorical(d.w.map(lambda n: datetime.date(2024, 1, n))),
    ],
)
@pytest.mark.parametrize("name", ["a/b", "obs", ".", "<b>"])
def test_columns_keep_their_names_and_types(d, file, column, name):
    model = psm.Model(f"y ~ `{name}`", d.assign(**{name: column}))
    fit = model.quap(seed=1, draws=100)
    again = reloaded(fit, file)
    assert_identical(again.model.data, model.data)
    assert_identical(again.predictions(name).summary(), fit.predictions(name).summary())


@pytest.mark.parametrize("name", ["format-1-formula", "format-1-program"])
def test_each_released_format_opens_whole(name, tmp_path):
    with pytest.warns(psm.DiagnosticsWarning):  # of so few draws
        fit = psm.load(FIXTURES / f"{name}.nc")
    found = results(fit)
    for what, expected in json.loads((FIXTURES / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[what], expected, rtol=1e-7, atol=1e-10, err_msg=what)
    assert (fit.run.seed, fit.run.cmdstan_version) == (1, "2.39.0")
    assert "parameters {" in fit.run.stan_code


def test_a_fit_that_could_not_be_opened_is_not_saved(d, file):
    fit = psm.Model("y ~ `x\0`", d.rename(columns={"x": "x\0"})).quap(seed=1, draws=100)
    with pytest.raises(psm.FileError, match="NUL"):
        fit.save(file)


def test_plain_arviz_opens_it(d, file):
    fit = psm.Model("y ~ x * g", d).sample(seed=1)
    fit.save(file, log_likelihood=True, predictive=True)
    tree = az.from_netcdf(file)
    means = az.summary(tree, round_to="none")["mean"]
    np.testing.assert_allclose(means, fit.summary()["mean"], rtol=1e-12)
    assert az.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.05)
    assert tree.attrs["stan_code"] == fit.model.stan_code
    assert (tree.attrs["seed"], tree.attrs["pystan_models_format"]) == (1, 1)
    assert json.loads(tree.attrs["versions"])["pystan-models"] == psm.__version__
    rows = tree["data"]
    assert list(np.take(json.loads(rows.g.attrs["levels"]), rows.g)) == d.g.tolist()
    assert rows.x.values.tolist() == d.x.tolist()


WITHOUT_CMDSTAN = """
import pickle, sys
import pystan_models as psm
from pystan_models.stan_backend.toolchain import find_toolchain

assert find_toolchain() is None
pickle.load = pickle.loads = None
fit = psm.load(sys.argv[1])
print(fit, fit.loo(), fit.slopes("x", average_by="k"), fit.group_effects())
fit.plot_prior_posterior(), fit.plot_predictive(), fit.model.stan_data
fit.report(sys.argv[2])
"""


def test_a_new_process_needs_no_cmdstan(d, file, tmp_path):
    fit = psm.Model("z ~ x + (1 + x | k)", d).sample(seed=1)
    fit.save(file)
    bare = {"HOME": str(tmp_path), "PYSTAN_MODELS_OFFLINE": "1"}
    command = [sys.executable, "-c", WITHOUT_CMDSTAN, file, tmp_path / "loaded.html"]
    result = subprocess.run(command, env=bare, capture_output=True, text=True)
    results = fit, fit.loo(), fit.slopes("x", average_by="k"), fit.group_effects()
    assert result.stdout == " ".join(map(repr, results)) + "\n", result.stderr
    fit.report(tmp_path / "original.html")
    assert (tmp_path / "loaded.html").read_bytes() == (tmp_path / "original.html").read_bytes()


def test_a_bad_fit_warns_again(d, file):
    with pytest.warns(psm.DiagnosticsWarning):
        psm.Model("y ~ x", d).sample(draws=20, seed=1).save(file)
    with pytest.warns(psm.DiagnosticsWarning, match="Do not rely"):
        assert not psm.load(file).diagnostics.ok


def alter(file, *, sign=False, **changes):
    with h5py.File(file, "r+") as contents:
        contents.attrs.update(changes)
        if sign:
            names = json.loads(contents.attrs["pystan_models_record"])["arrays"]
            arrays = {name: contents[name][()] for name in names}
            contents.attrs["pystan_models_sha256"] = container._checksum(contents.attrs, arrays)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x * g + I(open('{}', 'w'))", "Unknown function 'open'"),
        ("y ~ I(__import__('pathlib').Path('{}').touch())", "Cannot read"),
        ("y ~ log(x) * g", "its draws are of"),
        ("y ~ x * nothing", "damaged"),
    ],
)
def test_an_altered_formula_is_never_run(fit, file, tmp_path, formula, message):
    fit.save(file)
    trace = tmp_path / "was run"
    alter(file, formula=formula.format(trace))
    with pytest.raises(psm.FileError, match="has been altered"):
        psm.load(file)
    alter(file, sign=True)  # the checksum is no secret, so the parser has to hold by itself
    with pytest.raises(psm.FileError, match=message):
        psm.load(file)
    assert not trace.exists()


def test_altered_draws_or_data_are_refused(fit, file):
    for name in ("posterior/sigma", "data/x"):
        fit.save(file)
        with h5py.File(file, "r+") as contents:
            contents[name][0] += 1e-9
        with pytest.raises(psm.FileError, match="altered or damaged"):
            psm.load(file)


def test_files_that_are_cut_off_foreign_or_newer(fit, d, file, tmp_path):
    def refusal(path):
        with pytest.raises(psm.FileError) as caught:
            psm.load(path)
        return str(caught.value)

    fit.save(file)
    whole, other = file.read_bytes(), tmp_path / "other"
    for size in (0, 5, 100, len(whole) // 2, len(whole) - 1):
        other.write_bytes(whole[:size])
        assert "cut short" in refusal(other)
    for write in (d.to_csv, d.to_pickle):
        write(other)
        assert "not a saved fit" in refusal(other)
    for tree in (fit.idata, xr.Dataset({"a": 1})):
        tree.to_netcdf(other, engine="h5netcdf")
        assert "not a fit saved by" in refusal(other)
    alter(file, pystan_models_format=2)
    assert "format 2, from a newer" in refusal(file)
    assert "No such file" in refusal(tmp_path / "absent.nc")
    assert "directory" in refusal(tmp_path)


SAVE_AGAIN = """
import signal, sys
import pystan_models as psm

signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
try:
    psm.load(sys.argv[1]).save(sys.argv[1], log_likelihood=True)
except psm.FileError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize("crashes", [False, True])
def test_a_full_disk_or_a_crash_leaves_the_earlier_file_whole(fit, file, crashes):
    fit.save(file)
    before = file.read_bytes()

    def limit_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [sys.executable, "-B", "-c", SAVE_AGAIN, file, "SIG_DFL" if crashes else "SIG_IGN"]
    result = subprocess.run(command, preexec_fn=limit_the_disk, capture_output=True, text=True)
    assert file.read_bytes() == before
    if crashes:
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert "File too large. Nothing was changed." in result.stderr
        assert list(file.parent.iterdir()) == [file]


def test_saving_keeps_permissions_and_links_and_refuses_what_is_no_file(fit, file, tmp_path):
    file.write_text("older")
    file.chmod(0o600)
    (link := tmp_path / "link.nc").symlink_to(file)
    fit.save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600
    assert repr(psm.load(file)) == repr(fit)
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "absent" / "fit.nc"):
        with pytest.raises(psm.FileError):
            fit.save(path)
