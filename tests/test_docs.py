"""The manual: its code, commands, figures, numbers and links.

To renew a page's figures, run its Python blocks and copy those that it shows to docs/.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from matplotlib import pyplot
from support import LIMIT

import pystan_models as psm
from pystan_models.cli import main
from pystan_models.cli.parser import parse
from pystan_models.studies.reproduction import TITLES

ROOT = Path(__file__).parent.parent
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [page for f in (".", "docs", "data", "stan") for page in sorted((ROOT / f).glob("*.md"))]
# Other tests run these. One takes minutes, and the other would change the user's cache.
ONLY_PARSED = ("reproduce", "cache")
NUMBER = r"-?\d+(?:[,.]\d+)*"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(s, comments=True)[1:] for s in lines if s.startswith("pystan-models ")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that has the data of a clone."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_commands_work(page):
    for command in commands(page):
        if command[0] in ONLY_PARSED:
            assert set(parse(command).get("studies", [])) <= set(TITLES)
        else:
            assert main(command) == 0, command


def assert_figures_were_written(page, folder):
    for target in re.findall(r"!\[.*?\]\((.*?)\)", prose(page)):
        shown = page.parent / target
        assert pyplot.imread(folder / shown.name).shape == pyplot.imread(shown).shape, target
        assert shown.stat().st_size < 150_000


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != TUTORIAL], ids=name_of
)
def test_the_code_runs_and_writes_the_figures_shown(page, folder):
    code = "\n".join(blocks(page, "python"))
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    assert_figures_were_written(page, folder)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page != TUTORIAL], ids=name_of
)
def test_the_commands_work(page, folder, capsys):
    assert_commands_work(page)
    assert "warning" not in capsys.readouterr().err


def test_the_readme_has_ten_lines_of_python_and_their_figure():
    (example,) = blocks(README, "python")
    assert len(example.splitlines()) == 10
    assert 'savefig("wells.png")' in example and "](docs/wells.png)" in prose(README)


def tabled_calls(page):
    """The code in the last column of each table that is headed `write` or `here`."""
    tables = re.findall(r"(?m)^\| [^|]* \| (?:write|here) \|\n.*\n((?:\|.*\n)+)", prose(page))
    cells = [row.rsplit(" | ", 1)[1] for table in tables for row in table.splitlines()]
    return [code.replace(r"\|", "|") for cell in cells for code in re.findall("`(.*?)`", cell)]


@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")  # the calls have no seeds
@pytest.mark.parametrize("page", [README, ROOT / "docs/coming-from.md"], ids=name_of)
def test_the_calls_in_tables_run(page, folder):
    rng = np.random.default_rng(1)
    (x, z, noise), site = rng.normal(size=(3, 120)), np.repeat(np.arange(12), 10)
    d = pd.DataFrame({"x": x, "z": z, "g": np.tile(["a", "b"], 60), "n": 8})
    d["site"], d["y"] = [f"s{n}" for n in site], 20 + x + rng.normal(size=12)[site] + noise
    d["k"], d["w"] = rng.binomial(8, 0.4, 120), rng.integers(1, 4, 120)
    d.to_csv("my.csv", index=False)
    model = psm.Model("y ~ x * g + z", d)
    names = {"psm": psm, "d": d, "new": d.head(), "model": model, "fit": model.sample(seed=1)}
    names["other"] = psm.Model("y ~ x + g + z", d).sample(seed=1)
    names["grouped"] = psm.Model("y ~ x + (1 + x | site)", d).sample(seed=1)

    calls = tabled_calls(page)
    assert len(calls) > 10
    for call in dict.fromkeys(calls):
        exec(compile(call, call, "exec"), names)


class Value(NamedTuple):
    value: float
    error: float = 0.0  # Monte Carlo


def mean_of(draws):
    chains = np.reshape(draws, (4, -1))
    return Value(chains.mean(), float(array_stats.mcse(chains, method="mean")))


def interval_of(draws, step=0.0):
    """A share of few rows moves in steps, and its quantiles may be one off."""
    chains = np.reshape(draws, (4, -1))
    errors = {p: float(array_stats.mcse(chains, method="quantile", prob=p)) for p in (0.055, 0.945)}
    return [Value(np.quantile(chains, p), error + step / LIMIT) for p, error in errors.items()]


def columns_of(estimates):
    return estimates.draws().to_numpy().T


def tutorial_claims(wells, first, fit, slopes, by_distance, additive_slopes, table, **_):
    """Each phrase that quotes numbers, with # in their places, and what they should be."""
    observed = wells.groupby("band")["switch"].agg(["mean", "size"])
    before, after = (
        one.predictions(newdata=wells, average_by="band", target="predictive")
        for one in (first, fit)
    )
    bounds, step = after.summary().set_index(observed.index), 100 / observed["size"].iloc[0]
    assert observed["mean"].between(bounds["lower"], bounds["upper"]).all()
    none, twelve = columns_of(slopes)
    near, far = columns_of(by_distance.contrast("educ"))
    (link_alone,) = columns_of(additive_slopes.contrast("educ"))
    # LOO reports no Monte Carlo error. Over seeds, these two have sds of about 0.13 and 0.01.
    behind = table.loc["additive"]
    return {
        "are # households, and #% of": [Value(len(wells)), Value(100 * wells["switch"].mean())],
        "band #% switched": [Value(100 * observed["mean"].iloc[0])],
        "expects #% to #%": interval_of(100 * columns_of(before)[0], step),
        "holds #% of": [Value(100 * bounds.attrs["prob"])],
        "gets #% to #%": interval_of(100 * columns_of(after)[0], step),
        "none | # | # to #": [mean_of(none), *interval_of(none)],
        "twelve years | # | # to #": [mean_of(twelve), *interval_of(twelve)],
        "difference | # | # to #": [mean_of(twelve - none), *interval_of(twelve - none)],
        "lower by # percentage": [mean_of(-10 * none)],
        "by only #": [mean_of(-10 * twelve)],
        "is #. It says": [mean_of(fit.draws()["dist100:educ"].to_numpy())],
        "is # at fifty metres, and # at": [mean_of(near), mean_of(far)],
        "contrast: #, with an interval of # to #": [mean_of(link_alone), *interval_of(link_alone)],
        "ahead by # in": [Value(-behind["diff"], 0.13)],
        "standard error of #": [Value(behind["dse"], 0.01)],
    }


def test_the_tutorial_runs_and_every_number_in_it_is_right(folder, capsys):
    names = {}
    exec("\n".join(blocks(TUTORIAL, "python")), names)
    pyplot.close(names["figure"])
    printed = capsys.readouterr().out
    assert all(block in printed for block in blocks(TUTORIAL, "text"))
    assert names["first"].diagnostics.ok and names["check"].passed
    assert_figures_were_written(TUTORIAL, folder)
    assert_commands_work(TUTORIAL)

    text = " ".join(re.sub(r"`.*?`|\]\(.*?\)", "", prose(TUTORIAL)).split())
    for phrase, values in tutorial_claims(**names).items():
        found = re.search(f"({NUMBER})".join(map(re.escape, phrase.split("#"))), text)
        assert found, phrase
        for quoted, (value, error) in zip(found.groups(), values, strict=True):
            rounding = 0.5 * 10.0 ** -len(quoted.partition(".")[2])
            gap = abs(float(quoted.replace(",", "")) - value)
            # The page's run had an error too.
            assert gap <= LIMIT * np.sqrt(2) * error + rounding, (phrase, quoted, value)
        text = text.replace(found[0], "")
    assert not re.findall(NUMBER, text), "these numbers are not checked"


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", re.sub("`.*?`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = prose(README).partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if name_of(page) not in listed] == []
