"""Results that are right but easy to misread say so, or are not shown."""

import re

import numpy as np
import pytest
from matplotlib.collections import PathCollection

import pystan_models as psm
from pystan_models.cli import main
from pystan_models.fit.display import to_precision
from pystan_models.report import interactions


def has_points(figure):
    return any(isinstance(c, PathCollection) for ax in figure.axes for c in ax.collections)


@pytest.fixture
def rates(d):
    data = d.assign(exposure=d.w**4, count=d.w**4 // 3 + d.hit)
    return psm.Model("count ~ g * h * k + offset(log(exposure))", data, family="poisson").quap(
        seed=1
    )


def test_counts_are_not_drawn_beside_predictions_at_another_exposure(rates):
    assert not has_points(rates.predictions({"g": None, "exposure": 1}).plot())
    assert not has_points(rates.predictions("g").plot())
    assert has_points(rates.predictions("g").plot(points=True))
    assert has_points(rates.predictions("exposure").plot())


def test_the_report_on_rates_names_the_exposure_and_the_wild_priors(rates, tmp_path):
    rates.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Each row keeps its own exposure" in page
    assert "Points are the raw data" not in page
    assert "far larger than the real ones" in page


def test_the_command_can_leave_the_points_out(d, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    psm.Model("y ~ x", d).quap(seed=1).save("f.nc")
    asked = ["predictions", "f.nc", "--conditional", "x"]
    for extra in ([], ["--no-points"]):
        assert main([*asked, "--plot", "p.svg", *extra]) == 0
        assert ("observed" in (tmp_path / "p.svg").read_text()) == (not extra)
    assert main([*asked, "--no-points"]) == 1
    assert "is for --plot" in capsys.readouterr().err


def test_a_contrast_says_when_it_is_no_test_of_an_interaction(d):
    fit = psm.Model("hit ~ x * g + h + x:z", d, family="bernoulli").quap(seed=1)

    def caveats(column, **options):
        text = repr(fit.slopes("x", **options).contrast(column))
        return [start for start in ("No term", "own rows", "is a number") if start in text]

    assert caveats("g", conditional="g", others="observed") == []
    assert caveats("g", average_by="g") == ["own rows"]
    assert caveats("h", conditional="h") == ["No term"]
    assert caveats("z", conditional="z") == ["is a number"]
    assert caveats("z", conditional={"z": [0, 1]}) == []


def test_a_groups_slope_includes_its_interactions_in_the_report(d, tmp_path, monkeypatch):
    data = d.assign(unit=(120 - np.arange(120)) % 45)  # within g, whose slopes are 1, -2 and 0.5
    fit = psm.Model("y ~ x * g + (1 + x || unit)", data).sample(seed=1)
    printed = repr(fit.group_effects())
    assert "slopes('x', average_by='unit')" in printed
    assert (printed.count("Intercept"), printed.count(" x ")) == (5, 5)
    assert "interacts" not in repr(fit.group_effects(total=False))

    drawn = []
    monkeypatch.setattr(interactions, "Estimates", lambda q: drawn.append(q) or psm.Estimates(q))
    fit.report(tmp_path / "page.html")
    shown = psm.Estimates(drawn[0]).summary().set_index("unit")["estimate"]
    truth = data.groupby("unit")["g"].first().map({"a": 1, "b": -2, "c": 0.5}).astype(float)
    np.testing.assert_allclose(shown, truth[shown.index], atol=0.1)


def test_a_comparison_prints_every_column_and_its_criterion(d):
    fits = {text * 3: psm.Model(text, d).quap(seed=1) for text in ("z ~ x + o", "z ~ x")}
    table = psm.compare(fits)
    title, columns = repr(table).splitlines()[:2]
    assert (title, columns.split()) == ("PSIS-LOO on the log scale, best first", list(table))


def test_digits_fall_away_as_the_sd_grows():
    texts = [to_precision(21.649, sd) for sd in (0.5, 8.4, 12)]
    assert texts == ["21.649", "21.6", "22"]


def test_influential_rows_keep_the_outcomes_labels(d, tmp_path):
    data = d.assign(alive=np.where(d.hit, "yes", "no"))
    psm.Model("alive ~ x", data, family="bernoulli").quap(seed=1).report(tmp_path / "page.html")
    assert re.search(r">(yes|no)</td>", (tmp_path / "page.html").read_text())
