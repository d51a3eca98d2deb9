"""Refits and batches give the serial result on any executor."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import pystan_models as psm
from pystan_models.arrays import one_blas_thread

DATA = psm.datasets.load("simpson")


def two_processes():
    return LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0")


@pytest.fixture(scope="module")
def dask():
    with two_processes() as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["dask", "threads"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("dask").get_executor()
    else:
        with ThreadPoolExecutor(2) as pool:
            yield pool


@pytest.mark.parametrize("formula", ["y ~ bs(x, df=4) + group", "y ~ x + (1 + x || group)"])
def test_kfold_gives_the_serial_result(executor, formula):
    fit = psm.Model(formula, DATA).sample(seed=1)
    assert fit.kfold(4, executor=executor).pointwise.equals(fit.kfold(4).pointwise)


def test_exact_refits_and_compare_do_too(executor):
    fit = psm.Model("y ~ x", DATA).sample(seed=1)
    above = fit.loo().pareto_k.nlargest(4).min()
    found = fit.loo(refit=above, executor=executor).pointwise
    assert found["refitted"].sum() == 3 and found.equals(fit.loo(refit=above).pointwise)
    fits = [psm.Model(formula, DATA).quap(seed=1) for formula in ("y ~ x", "y ~ x + group")]
    assert psm.compare(fits, ic="kfold", executor=executor).equals(psm.compare(fits, ic="kfold"))


def test_calibration_does_too(executor):
    model, options = psm.Model("y ~ x", DATA), {"seed": 1, "chains": 1, "draws": 100}
    found = psm.calibrate(model, 20, executor=executor, **options)
    assert found.ranks.equals(psm.calibrate(model, 20, **options).ranks)


def test_fit_many_is_each_models_own_fit(executor):
    models = {name: psm.Model("y ~ x", rows) for name, rows in DATA.groupby("group")}
    fits = psm.fit_many(models, executor=executor, seed=7, draws=600)
    assert list(fits) == list(models)
    for seed, (name, model) in enumerate(models.items(), 7):
        assert fits[name].model is model
        assert fits[name].draws().equals(model.sample(seed=seed, draws=600).draws())


def test_a_workers_error_or_warning_names_its_model(executor):
    good, exact = psm.Model("y ~ x", DATA), psm.Model("y ~ x", DATA.assign(y=DATA.x))
    with pytest.raises(psm.DataError, match="Model 1: The formula reproduces"):
        psm.fit_many([good, exact], executor=executor)
    with pytest.warns(psm.DiagnosticsWarning, match="Model 0: Do not rely"):
        (fit,) = psm.fit_many(iter([good]), executor=executor, draws=20, prior_only=True)
    assert fit.run.prior_only


def test_mistakes_name_their_cure(dask):
    model = psm.Model("y ~ x", DATA)
    with pytest.raises(psm.ArgumentError, match=r"client.get_executor\(\)"):
        model.quap().kfold(executor=dask)
    with pytest.raises(psm.ArgumentError, match="Model 'b' is a DataFrame"):
        psm.fit_many({"a": model, "b": DATA})
    with pytest.raises(psm.ArgumentError, match="a dict or a list"):
        psm.fit_many(model)


def count_builds():
    from pystan_models.stan_backend import executables

    if not hasattr(executables, "builds"):
        build, executables.builds = executables._build, []
        executables._build = lambda *a, **k: (executables.builds.append(1), build(*a, **k))
    return len(executables.builds)


@pytest.mark.slow
def test_workers_that_share_an_empty_cache_compile_once_between_them(empty_cache):
    models = [psm.Model("y ~ x", rows) for _, rows in DATA.groupby("group")]
    with two_processes() as cluster, Client(cluster) as client:
        client.run(count_builds)
        psm.fit_many(models, executor=client.get_executor(), seed=1)
        assert sorted(client.run(count_builds).values()) == [0, 1]


def test_the_blas_limit_lasts_until_the_last_thread_leaves():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
