"""A date is time, in days. Each result is held against the same model of a column of numbers."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pystan_models as psm

START = pd.Timestamp("2024-01-01")
START_IN_DAYS = 19_723


@pytest.fixture
def dated(d):
    return d.assign(day=START + pd.to_timedelta((d.x * 30).round(), "D"))


def both(formula, dated):
    numbers = dated.assign(day=(dated.day - START).dt.days + START_IN_DAYS)
    return (psm.Model(formula, frame).quap(seed=1, draws=300) for frame in (dated, numbers))


def assert_same(one, other):
    np.testing.assert_allclose(one.draws(), other.draws(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("formula", ["y ~ day * g", "y ~ bs(day, df=4) + scale(day):z"])
def test_effects_are_per_day(dated, formula):
    fit, plain = both(formula, dated)
    assert "day in days since 1970" in repr(fit.model)
    assert_same(fit, plain)
    for options in ({}, {"eps": 0.5}):
        assert_same(*(f.slopes("day", average_by=True, **options) for f in (fit, plain)))
    assert_same(*(f.comparisons({"day": 7}, average_by=True) for f in (fit, plain)))
    dates, days = ["2024-01-11", pd.Timestamp("2024-02-01")], START_IN_DAYS + np.array([10, 31])
    assert_same(fit.predictions({"day": dates}), plain.predictions({"day": days}))
    assert_same(fit.slopes({"day": dates}), plain.slopes({"day": days}))
    between = fit.comparisons({"day": dates}, average_by=True)
    assert_same(between, plain.comparisons({"day": days}, average_by=True))
    assert between.summary().contrast.item() == "2024-02-01 - 2024-01-11"


def test_grids_and_plots_show_dates(dated):
    fit = psm.Model("y ~ day * z", dated).quap(seed=1, draws=300)
    grid = fit.predictions("day").summary().day
    assert (grid.min(), grid.max()) == (dated.day.min(), dated.day.max())
    assert f"day = {dated.day.mean().round('D').date()}." in repr(fit.predictions("z"))
    (ax,) = fit.predictions("day").plot().axes
    ax.figure.draw_without_rendering()
    assert "Jul" in [label.get_text() for label in ax.get_xticklabels()]
    panels = fit.plot_interaction("z", by="day").axes
    assert all(ax.get_title().startswith("day = 2024-") for ax in panels)
    assert sum(len(c.get_offsets()) for ax in panels for c in ax.collections[1:]) == 120


def test_every_form_of_a_date_is_the_same_time(dated, tmp_path):
    expected = psm.Model("y ~ day", dated).design_matrix()
    dated.to_csv(tmp_path / "d.csv")
    zoned = dated.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    forms = (dated.day.dt.date, dated.day.dt.to_period("D"), dated.day.dt.as_unit("ns"), zoned)
    polars = pl.from_pandas(dated).cast({"day": pl.Date})
    for data in (tmp_path / "d.csv", polars, *(dated.assign(day=form) for form in forms)):
        pd.testing.assert_frame_equal(psm.Model("y ~ day", data).design_matrix(), expected)


def test_a_condition_takes_a_date(dated):
    matrix = psm.Model("y ~ I(day >= '2024-06-01')", dated).design_matrix()
    assert matrix.iloc[:, 1].tolist() == (dated.day >= "2024-06-01").tolist()
    fit = psm.Model("y ~ day * I(day >= '2024-06-01')", dated).quap(seed=1, draws=100)
    late = dated[dated.day > "2024-07-01"]
    b = fit.draws()
    for effect in (fit.comparisons, fit.slopes, partial(fit.slopes, eps=1)):
        found = effect("day", newdata=late, average_by=True).draws().iloc[:, 0]
        np.testing.assert_allclose(found, b["day"] + b.iloc[:, 3], rtol=1e-6)


def test_dates_as_levels_and_groups(d):
    d["day"] = START + pd.to_timedelta(d.w, "D")
    fit = psm.Model("y ~ C(day)", d, reference={"day": "2024-01-03"}).quap(seed=1, draws=100)
    assert "day[T.2024-01-02]" in fit.draws()
    assert_same(fit.predictions(newdata=d), fit.predictions())
    for formula in ("y ~ (1 | day)", "y ~ day + (1 | day)"):
        assert psm.Model(formula, d).spec.groupings[0].level_names[0] == "2024-01-02"


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit, d: fit.predictions({"day": [2024]}), "needs dates"),
        (lambda fit, d: fit.predictions({"day": "01/02/2024"}), "needs dates"),
        (lambda fit, d: fit.predictions(newdata=d.assign(day=2024)), "must hold dates"),
        (lambda fit, d: fit.predictions(newdata=d.assign(z=d.day)), "must hold no dates"),
        (lambda fit, d: fit.slopes("day", slope="eyex"), "no relative change"),
        (lambda fit, d: psm.Model("y ~ I(day > 2024)", d), "compares a date with 2024"),
        (lambda fit, d: psm.Model("day ~ z", d), "holds dates"),
        (lambda fit, d: psm.Model("y ~ z", d, weights="day"), "holds dates"),
        (lambda fit, d: psm.Model("y ~ day", d.assign(day=d.day.astype(str))), "pd.to_datetime"),
        (lambda fit, d: psm.Model("y ~ day", d.assign(day=d.day - START)), "durations"),
    ],
)
def test_what_a_date_cannot_be(dated, ask, message):
    fit = psm.Model("y ~ day + z", dated).quap(seed=1, draws=100)
    with pytest.raises(psm.Error, match=message):
        ask(fit, dated)


def test_simpsons_over_time(dated):
    figure = psm.simpsons(dated, x="day", y="z", group="g", seed=1).plot()
    days = figure.axes[0].lines[0].get_xdata() - START_IN_DAYS
    assert (days[0], days[-1]) == tuple((dated.day.agg(["min", "max"]) - START).dt.days)


@pytest.mark.parametrize("pattern", ["%Y-%m", "%b-%y", "%B %Y", "%m/%Y"])
def test_months_are_time_only_once_their_format_is_given(d, tmp_path, pattern):
    months = pd.date_range("2020", periods=40, freq="MS").repeat(3)
    d.assign(month=months.strftime(pattern)).to_csv(tmp_path / "d.csv")
    with pytest.raises(psm.DataError, match="looks like dates.*date_format"):
        psm.Model("y ~ month", tmp_path / "d.csv")
    assert psm.read_table(tmp_path / "d.csv", date_format=pattern).month.tolist() == list(months)
