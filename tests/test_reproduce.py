"""The programs in stan/, and the pages that reproduce the studies."""

import ast
import html
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import assert_moments, chains_of

import pystan_models as psm
from pystan_models import studies
from pystan_models.plots.sheets import say_simulated, sheet
from pystan_models.settings import asset
from pystan_models.studies import published, recipes, reproduce
from pystan_models.studies.agreement import Ledger
from pystan_models.studies.page import Page
from pystan_models.studies.side_by_side import fit_three_ways

RECIPES = {recipe.program: recipe for recipe in recipes.MAIN_MODELS.values()}
programs = pytest.mark.parametrize("name", RECIPES)


def test_every_program_has_a_recipe_and_a_line_in_the_readme():
    assert sorted(RECIPES) == sorted(psm.StanProgram.names())
    assert all(f"({name}.stan)" in asset("stan", "README.md").read_text() for name in RECIPES)


@programs
def test_programs_are_formatted_and_pass_the_pedantic_check(name, toolchain, tmp_path):
    def stanc(code, option):
        (tmp_path / "model.stan").write_text(code)
        command = [toolchain.cmdstan / "bin" / "stanc", option, tmp_path / "model.stan"]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    code = asset("stan", f"{name}.stan").read_text()
    assert stanc(code, "--auto-format").stdout.rstrip() == code.rstrip()
    # stanc does not count a prior whose values are data. With numbers in their place, it must.
    remarks = stanc(code, "--warn-pedantic").stderr
    assert remarks.count("Warning") == " ".join(remarks.split()).count("has no priors")
    data, parameters, rest = code.partition("\nparameters {")
    numbers = re.sub(r"\b(a_mean|\w+_sd|\w+_rate|sd_shape)\b", "1", rest)
    assert stanc(data + parameters + numbers, "--warn-pedantic").stderr == ""


def frame_for(name):
    study = name.partition("_")[0]
    frame = psm.datasets.load(study, simulated=study in ("rugged", "tulips"))
    return frame[:: 20 if study == "wells" else 1]


def outcome_distribution(name, frame, draws):
    """Draws x rows, from the maths."""

    def of(parameter, by=None):
        if parameter in draws:
            return draws[[parameter]].to_numpy()
        return draws[[f"{parameter}[{level}]" for level in frame[by]]].to_numpy()

    if name.startswith("wells"):
        columns = [column for column in draws if column.startswith("b[")]
        x = np.array([frame[column[2:-1].split(":")].prod(axis=1) for column in columns])
        return stats.bernoulli(special.expit(of("a") + draws[columns].to_numpy() @ x))
    if name.startswith("rugged"):
        mu = of("a", "continent") + of("b", "continent") * (frame.rugged_std.to_numpy() - 0.215)
    elif name.startswith("simpson"):
        mu = of("a", "group") + of("b", "group") * frame.x.to_numpy()
    else:
        w, s = frame[["water_cent", "shade_cent"]].to_numpy().T
        both = of("b_both") * w * s if name == "tulips_interaction" else 0
        mu = of("a") + of("b_water") * w + of("b_shade") * s + both
    return stats.t(2, mu, of("sigma")) if name == "rugged_robust" else stats.norm(mu, of("sigma"))


@programs
@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
def test_log_lik_is_scipys_and_y_rep_follows_it(name):
    recipe, frame = RECIPES[name], frame_for(name)
    fit = recipe.run_program(frame, chains=1, draws=200, seed=1)
    truth, tree = outcome_distribution(name, frame, fit.draws()), fit.to_arviz()
    y, y_rep = frame[recipe.columns["y"]].to_numpy(), tree.posterior_predictive["y"].to_numpy()[0]
    is_binary = recipe.family == "bernoulli"
    expected = truth.logpmf(y) if is_binary else truth.logpdf(y)
    # The draws have 10 digits, and the log-likelihood's slope in one of them is under 100.
    np.testing.assert_allclose(tree.log_likelihood["y"][0], expected, rtol=1e-7, atol=5e-8)

    ranks = truth.cdf(y_rep)
    if is_binary:
        ranks -= np.random.default_rng(1).uniform(size=ranks.shape) * truth.pmf(y_rep)
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 1e-4


@programs
@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
def test_prior_only_gives_the_priors_that_the_data_state(name):
    # All different, so that no value can stand in for another.
    values = {"a_mean": 3, "a_sd": 0.5, "b_sd": 2, "sigma_rate": 4, "coef_sd": 1.5}
    recipe = RECIPES[name].with_values(**values, sd_shape=9, sd_rate=6)
    fit = recipe.run_program(frame_for(name).head(5), prior_only=True, seed=1)
    for parameter in recipe.names:
        if name.startswith(("wells", "simpson")):
            prior = stats.gamma(9, scale=1 / 6) if parameter[0] == "s" else stats.norm(0, 1.5)
        else:
            by_initial = {
                "a": stats.norm(3, 0.5),
                "b": stats.norm(0, 2),
                "s": stats.expon(0, 1 / 4),
            }
            prior = by_initial[parameter[0]]
        assert_moments(chains_of(fit, parameter), prior.mean(), prior.std())


def text_of(file):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", file.read_text())).split())


@pytest.fixture(scope="module")
def site(rugged, tulips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies") / "a new" / "folder"
    return folder, reproduce([], folder, pymc=False)


def test_all_four_agree_and_say_what_was_left_out(site):
    folder, outcome = site
    assert outcome.disagreements == []
    assert outcome.left_out == ["The PyMC fits. They were switched off."]
    assert outcome.pages == [folder / f"{name}.html" for name in (*ITEMS, "index")]
    for file in outcome.pages:
        assert "Left out: the PyMC fits" in text_of(file)
        assert "simulated data" not in text_of(file)
        links = re.findall(r'(?:src|href)="([^"#][^"]*)"', file.read_text())
        assert all((folder / link).is_file() for link in links)  # so none needs a network
    assert (folder / "index.html").read_text().count("<li>") == 4 + 8  # studies, and their errors


POOLING = ("pooled", "unpooled", "partial-pooling", "correlated")
# Each page's figures, tables and phrases.
ITEMS = {
    "rugged": (
        "graph separate priors parallel interaction other-side pointwise robust",
        "separate m8.1 m8.2 m8.3 m8.3r waic psis codings robust",
        ["170 countries", "49 are African", "averages 0.215", "highest for Lesotho", "lppd ="],
    ),
    "tulips": (
        "graph priors densities-m8.4 densities-m8.5 by-shade by-water slopes",
        "m8.4 m8.5 m8.4-zero m8.5-zero",
        ["27 plots", "published: 61.7% and 4.6%", "published quap", "published Stan run"],
    ),
    "wells": (
        "at-1.3 at-1.5 at-three default-grids per-row by-education by-both elasticity levels pair",
        "additive interaction at-1.3 at-1.5 at-three per-row by-education by-both averages "
        "levels pair",
        ["3,020 households", "18 levels", "are collinear", "at a rate of 0.11", "% too wide"],
    ),
    "simpson": (
        "data graph-direct graph-confounded pooled-slope unseen forests "
        + " ".join(f"{model}-{kind}" for model in POOLING for kind in ("graph", "trace", "panels")),
        " ".join(POOLING) + " partial-slopes unseen unseen-correlated findings",
        ["gives 0.237 with an SE of 0.060", "negative and shrunk", "LKJ"],
    ),
}


@pytest.mark.parametrize("study", ITEMS)
def test_each_page_has_every_item(site, study):
    file, (figures, tables, phrases) = site[0] / f"{study}.html", ITEMS[study]
    source, text = file.read_text(), text_of(file)
    assert set(re.findall(r'id="figure-(.*?)"', source)) == set(figures.split())
    assert set(re.findall(r'id="table-(.*?)"', source)) == set(tables.split())
    drawn = {png.stem.removeprefix(f"{study}-") for png in site[0].glob(f"{study}-*.png")}
    assert drawn == set(figures.split())
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert not re.search(r"\bnan\b", text)
    assert "Errors in the circulated versions" in text
    for name in (name for name in RECIPES if name.startswith(study)):
        assert psm.StanProgram(name).code in html.unescape(source)
        for shown in (RECIPES[name].formula, f"def {name}(", f"run {name} --data {name}.json"):
            assert shown in text


def test_the_command_on_a_page_runs(site):
    line = re.search(
        r"pystan-models (run simpson_partial.*?)<", (site[0] / "simpson.html").read_text()
    )
    command = [sys.executable, "-m", "pystan_models", *line[1].split(), "--seed", "1"]
    result = subprocess.run(command, cwd=site[0], capture_output=True, text=True, check=True)
    assert "b_bar" in result.stdout
    assert "No divergences" in result.stdout


def test_a_wrong_published_value_and_missing_data_are_reported(tulips, tmp_path, monkeypatch):
    (mean, sd), *rest = published.EXACT["m8.5"].values
    monkeypatch.setitem(published.EXACT, "m8.5", published.Moments([(mean + sd / 5, sd), *rest]))
    copy_of = psm.datasets.local_copy
    monkeypatch.setattr(psm.datasets, "local_copy", lambda n: copy_of(n) if n == "tulips" else None)
    monkeypatch.setenv("PYSTAN_MODELS_OFFLINE", "1")

    outcome = reproduce(["rugged", "tulips"], tmp_path, pymc=False)
    assert [text.partition(": found")[0] for text in outcome.disagreements] == [
        f"tulips, m8.5: {source} Stan against exact: mean of a"
        for source in ("hand-written", "templated")
    ]
    assert [file.stem for file in outcome.pages] == ["tulips", "index"]
    assert all("Disagreements: 2 of" in text_of(file) for file in outcome.pages)
    assert re.match("The rugged study.*simulated", outcome.left_out[0])
    assert "Left out: the rugged study" in text_of(tmp_path / "index.html")
    with pytest.raises(psm.DownloadError, match="No study could be made"):
        reproduce(["rugged"], tmp_path)


@pytest.mark.parametrize(
    "slip",
    [
        {"columns": recipes.M8_5.columns | {"water": "shade_cent", "shade": "water_cent"}},
        {"values": recipes.M8_5.values | {"b_sd": 0.1}, "priors": recipes.M8_5.prior_texts},
    ],
    ids=["swapped predictors", "another prior"],
)
def test_a_program_that_fits_another_model_disagrees(slip, tmp_path, monkeypatch):
    monkeypatch.setitem(recipes.MAIN_MODELS, "m8.5", replace(recipes.M8_5, **slip))
    page = Page("tulips", tmp_path, frame_for("tulips"), 1, "No.", Ledger(simulated=True))
    fit_three_ways(page, "m8.5")
    (failure,) = page.ledger.failures
    assert failure.what == "m8.5: hand-written Stan against templated Stan"
    assert "failed on a second seed" in failure.detail


def test_each_kind_of_check_can_fail():
    draws = pd.Series(np.random.default_rng(1).normal(size=4000), name="a")
    for shift, scale, count in [(0, 1, 0), (0.3, 1, 4), (0, 1.2, 3), (np.nan, 1, 5)]:
        ledger, moved = Ledger(), shift + scale * draws
        ledger.number("a number", moved.mean(), 0, 0.1)
        ledger.interval("an interval", moved, stats.norm.interval(0.89), 0)
        ledger.moments("moments", moved.to_frame(), published.Moments([(0, 1)]))
        assert len(ledger.failures) == count, ledger.checks


def test_simulated_data_and_a_missing_pymc_are_said(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymc", None)
    said, add_figure = [], Page.add_figure

    def watch(page, name, figure):
        add_figure(page, name, figure)
        said.append(
            any(getattr(a, "get_text", str)() == "simulated data" for a in figure.findobj())
        )

    monkeypatch.setattr(Page, "add_figure", watch)
    outcome = reproduce(["tulips", "rugged"], tmp_path, simulated=True)
    assert outcome.disagreements == []
    assert re.fullmatch("The PyMC fits. PyMC is not installed.*doctor.*", *outcome.left_out)
    assert said == [True] * len(list(tmp_path.glob("*.png")))
    assert [json.loads(file.read_text())["simulated"] for file in tmp_path.glob("*.json")] == [
        1
    ] * 6
    assert text_of(tmp_path / "index.html").count("on simulated data") == 2
    for file in outcome.pages[:2]:
        source = file.read_text()
        assert source.count("<figcaption>") == source.count("From simulated data.")
        assert "<th>exact</th>" not in source
        assert "against exact" not in source


def test_a_figure_says_simulated_once():
    figure, _ = sheet(1, 2)
    say_simulated(figure)
    assert figure.get_suptitle() == "simulated data"
    labelled = recipes.M8_4.model(frame_for("tulips")).quap(seed=1).plot_forest()
    say_simulated(labelled)
    assert labelled.get_suptitle() == ""


def test_refusals_come_before_any_work(tmp_path):
    with pytest.raises(psm.ArgumentError, match="no study 'tulip'. Did you mean 'tulips'"):
        reproduce(["wells", "tulip"], tmp_path / "out")
    with pytest.raises(psm.ArgumentError, match="seed must be a whole number"):
        reproduce(["wells"], tmp_path / "out", seed=-1)
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(psm.ArgumentError, match="Cannot write to .*Choose a folder"):
        reproduce(["wells"], tmp_path / "file" / "out")


def test_the_studies_use_the_public_interface_alone():
    folder = Path(studies.__file__).parent
    inside = {"errors", "settings", "plots.sheets", "progress", "pymc_backend.textbook"}
    inside.add("report.templates")  # the pages' look
    for file in folder.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Attribute):
                assert not re.match(r"_|spec$", node.attr), (file.name, node.attr)
                if getattr(node.value, "id", "") == "psm":
                    assert node.attr in psm.__all__
            elif isinstance(node, ast.ImportFrom) and node.level == 2:
                paths = {".".join(filter(None, [node.module, it.name])) for it in node.names}
                assert node.module in inside or paths <= inside, (file.name, paths)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert not re.search(
                    r"pystan_models\.|matplotlib|pymc|cmdstanpy", ast.unparse(node)
                )
    for file in asset("templates", "studies").iterdir():
        assert not re.search(r"\.(_|spec\b)", file.read_text())
    textbook = ast.parse((folder.parent / "pymc_backend" / "textbook.py").read_text())
    imports = [n for n in ast.walk(textbook) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert list(map(ast.unparse, imports)) == ["import pandas as pd", "import pymc as pm"]


@pytest.mark.slow
def test_all_four_agree_with_pymc(rugged, tulips, tmp_path):
    pytest.importorskip("pymc")
    outcome = reproduce([], tmp_path)
    assert (outcome.disagreements, outcome.left_out) == ([], [])
    text = " ".join(map(text_of, outcome.pages))
    assert text.count("against PyMC: cross-check passed") == len(RECIPES)
