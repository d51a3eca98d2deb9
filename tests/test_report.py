import base64
import pickle
import re
import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from support import STRUCTURES, options_for, with_outcome

import pystan_models as psm
from pystan_models import fitting
from pystan_models.report import averages, effects, loo_scores, predictive, report_html
from pystan_models.report.variables import subjects

pytestmark = pytest.mark.filterwarnings("error")
SECTIONS = ["model", "priors", "diagnostics", "parameters", "effects", "interactions"]
SECTIONS += ["predictive", "loo", "code"]
REFUSED = "cannot be shown"


class Page(HTMLParser):
    """The text and tables of each section, and every tag."""

    def __init__(self, fit):
        super().__init__()
        self.html, self.tags, self.text, self.tables = report_html(fit), [], {"top": ""}, {}
        self._section, self._in_cell = "top", False
        self.feed(self.html.partition("<body>")[2].replace("\N{MINUS SIGN}", "-"))
        self.all = " ".join(self.text.values())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "section":
            self._section = dict(attrs)["id"]
            self.text[self._section], self.tables[self._section] = "", []
        elif tag == "tbody":
            self.tables[self._section].append([])
        elif tag == "td":
            table = self.tables[self._section][-1]
            if self.tags[-2][0] == "tr":
                table.append([])
            table[-1].append("")
        self._in_cell = tag == "td"

    def handle_endtag(self, tag):
        self._in_cell = False

    def handle_data(self, data):
        self.text[self._section] += data
        if self._in_cell:
            self.tables[self._section][-1][-1][-1] += data


def quietly(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", psm.ModelWarning)
        return make()


def quap(formula, data, draws=400, prior_only=False, **options):
    model = quietly(lambda: psm.Model(formula, data, **options))
    return model.quap(seed=1, draws=draws, prior_only=prior_only)


def assert_shows(rows, summary, first=-3):
    """Each row's estimate and interval, to the digits that it gives."""
    summary = summary.rename(columns={"mean": "estimate"})[["estimate", "lower", "upper"]]
    for row, expected in zip(rows, summary.to_numpy(), strict=True):
        for text, value in zip([row[first], *row[first + 1].split(" to ")], expected, strict=True):
            assert abs(float(text) - value) <= 0.501 * 10.0 ** -len(text.partition(".")[2]), row


@pytest.fixture(scope="module")
def wells():
    data = psm.datasets.load("wells").head(500)
    fit = quap("switch ~ dist100 * educ4 + arsenic", data, 1000, family="bernoulli")
    return fit, Page(fit)


def test_the_numbers_are_the_librarys(wells):
    fit, page = wells
    assert_shows(page.tables["parameters"][0], fit.summary(), first=1)
    names = ["dist100", "educ4", "arsenic"]
    assert_shows(page.tables["effects"][0], fit.slopes(names, average_by=True).summary())
    tables = iter(page.tables["interactions"])
    for x, z in (("dist100", "educ4"), ("educ4", "dist100")):
        values = np.quantile(fit.model.data[z], [0.1, 0.5, 0.9], method="inverted_cdf")
        assert_shows(next(tables), fit.slopes(x, {z: values}, others="observed").summary())
        for row, target in zip(next(tables), ("mean", "link"), strict=True):
            slopes = fit.slopes(x, {z: values[::2]}, others="observed", target=target)
            assert_shows([row], slopes.contrast(z).summary())
            assert f"{row[1]} (89% interval {row[2]})" in page.text["brief"]
    score = fit.loo()
    assert f"is {score.elpd:.1f}, with a standard error of {score.se:.1f}" in page.text["loo"]
    worst = score.pointwise["p"].nlargest(5).index
    assert [int(row[0]) for row in page.tables["loo"][0]] == list(worst)
    assert "The modelled event is switch = 1." in page.text["top"]
    assert fit.model.stan_code in page.text["code"] and "Seed 1." in page.all


def test_it_is_one_file_with_no_scripts(wells):
    page = wells[1]
    assert list(page.text) == ["top", "brief", *SECTIONS]
    assert not re.search(r"<script|<link|url\(|@import|https?:", page.html)
    images = [attrs for tag, attrs in page.tags if tag == "img"]
    assert len(images) == 8
    for image in images:
        kind, content = image["src"].split(",")
        assert kind == "data:image/png;base64" and base64.b64decode(content)[1:4] == b"PNG"
        assert len(image["alt"]) > 20
    assert [attrs["href"][1:] for tag, attrs in page.tags if tag == "a"] == SECTIONS


def test_a_copy_gives_the_same_page_without_stan(d, tmp_path, monkeypatch):
    fit = psm.Model("y ~ x + z", d).sample(seed=1)
    first = report_html(fit)
    monkeypatch.setattr(fitting, "draw", None)
    pickle.loads(pickle.dumps(fit)).report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == first
    assert REFUSED not in first and "passed its checks" in first and "Do not rely" not in first


def test_case_29_names_stay_text(d, monkeypatch):
    names = {"y": "=1+1", "x": "<script>", "z": "$x$", "g": "{{ x }}"}
    labels = {"a": "*/", "b": '"><img src=x>', "c": "$a^$ \N{CJK UNIFIED IDEOGRAPH-65E5}"}
    data = d.assign(g=d.g.map(labels)).rename(columns=names).rename(index="<i>${}_$".format)
    texts, save = [], Figure.savefig

    def recorded(figure, *args, **options):
        texts.extend(text.get_text() for text in figure.findobj(Text))
        save(figure, *args, **options)

    monkeypatch.setattr(Figure, "savefig", recorded)
    page = Page(quap("`=1+1` ~ `<script>` * `{{ x }}` + `$x$`", data))
    assert all(text in page.all for text in (*names.values(), *labels.values(), "<i>$"))
    assert not {"script", "i"} & {tag for tag, _ in page.tags} and REFUSED not in page.all
    assert all(attrs["src"].startswith("data:") for tag, attrs in page.tags if tag == "img")
    assert r"\$x\$" in texts and not any(re.search(r"(?<!\\)\$", text) for text in texts)


def test_a_bad_fit_says_so_first_and_gives_no_verdict(d):
    fit = quietly(lambda: psm.Model("y ~ x * g", d).sample(seed=1, draws=10))
    page = Page(fit)
    assert page.text["top"].strip().startswith("Do not rely on this fit yet.")
    assert fit.diagnostics.symptoms in page.text["top"] and "FAILED" in page.text["diagnostics"]
    assert "clearly" not in page.all


@pytest.mark.parametrize("draws", [1, 10])
def test_a_few_independent_draws_are_not_trusted_either(d, draws):
    page = Page(quap("y ~ x * h", d, draws))
    assert page.text["top"].strip().startswith("Do not rely")
    assert "at least 25 draws" in page.text["loo"]


def test_concerns_come_before_the_findings(d):
    d.loc[3, "x"], d.loc[7, "y"], d.attrs["simulated"] = np.nan, 1000, True
    top = Page(quap("y ~ x + twice", d.assign(twice=2 * d.x), dropna=True)).text["top"]
    for text in ("Left out 1 row of 120", "are collinear", "Simulated data.", "large influence"):
        assert text in top
    separated = d.assign(hit=np.where(d.z > 3, "yes", "no"))
    top = Page(quap("hit ~ z", separated, family="bernoulli")).text["top"]
    assert "perfect separation" in top and "The modelled event is hit = 'yes'." in top


def test_priors_and_families_that_miss_the_data_are_named(d):
    d["y"] = np.random.default_rng(1).negative_binomial(1, 0.1, len(d))
    top = Page(quap("y ~ 1", d, family="poisson", priors={"Intercept": "normal(0, 0.1)"})).text
    assert "The priors disagree" in top["top"] and "standard deviation" in top["top"]
    assert "no predictors" in top["effects"] and "x * z" in top["interactions"]
    assert "misses" not in Page(quap("y ~ 1", d, family="negative_binomial")).all


@pytest.mark.parametrize(("family", "link"), [*dict(STRUCTURES).items(), ("poisson", "identity")])
def test_every_family_with_weights(d, family, link):
    data = with_outcome(d, family)
    fit = quap("y ~ x * h", data, weights="w", **options_for(family, link))
    page = Page(fit)
    assert REFUSED not in page.all
    assert_shows(page.tables["effects"][0], fit.slopes(["x", "h"], average_by=True).summary())
    by_h = fit.slopes("x", "h", others="observed")
    assert_shows(page.tables["interactions"][1][:1], by_h.contrast("h").summary())


@pytest.mark.parametrize(
    ("formula", "pairs", "shapes"),
    [
        ("y ~ x + z + offset(o)", [], "straight straight"),
        ("y ~ scale(x):I(2 * z / 3 - 1)", ["x z"], "straight straight"),
        ("y ~ I(x * z)", ["x z"], "straight straight"),
        ("y ~ bs(x, df=4) * hit + z + I(z**2)", ["x hit"], "curved levels curved"),
        ("y ~ I(x > 9.5) * log(w)", ["x w"], "stepped curved"),
        ("y ~ x:g:z", ["x g", "x z", "g z"], "straight levels straight"),
        ("y ~ 1 + (x * z | g)", ["x z"], "straight straight"),
    ],
)
def test_which_predictors_interact_and_how(d, formula, pairs, shapes):
    (subject,) = subjects(quietly(lambda: psm.Model(formula, d)).spec)
    assert [f"{x.name} {z.name}" for x, z in subject.sharing_a_term(2)] == pairs
    assert [one.shape for one in subject.variables.values()] == shapes.split()


def test_a_difference_in_shape_is_found_though_the_average_slopes_agree(d):
    d["flag"] = d.h == "v"
    d["y"] = np.exp(np.where(d.flag, 0.1, -0.1) * (d.x - 5) ** 2 + d.o)
    page = Page(quap("log(y) ~ bs(x, df=4) * flag", d))
    assert "The effect of x on log(y) clearly depends on flag." in page.text["brief"]
    assert "The effect of flag on log(y) clearly depends on x." in page.text["brief"]


def test_no_interaction_is_claimed_where_there_is_none(d):
    d = pd.concat([d.assign(h="u"), d.assign(h="v")], ignore_index=True)
    assert Page(quap("y ~ x * h", d)).text["brief"].count("do not settle") == 2
    fixed = Page(quap("y ~ x * h", d, priors={"x:h": "constant(0)"}))
    assert fixed.text["brief"].count("which the model fixes") == 2
    assert ["x:h[T.v]", "0", "fixed", ""] in fixed.tables["parameters"][0]


def test_what_the_link_alone_makes_is_called_that(d):
    d["y"] = np.exp(1 + 0.3 * d.x + (d.h == "v") + np.log(d.w)).round()
    page = Page(quap("y ~ x * h + offset(log(w))", d, family="poisson"))
    assert "the log link alone may account" in page.text["brief"]


def test_three_way_terms_and_a_second_formula(d):
    fit = quap(["z ~ x * h * hit", "sigma ~ x * h"], d)
    page = Page(fit)
    assert REFUSED not in page.all and "This averages over hit" in page.text["brief"]
    slopes = fit.slopes("x", ["h", "hit"], others="observed")
    tables = page.tables["interactions"]
    assert_shows(tables[12][:2], slopes.contrast("h").summary())
    assert_shows(tables[12][2:], slopes.contrast("h").contrast("hit").summary())
    assert_shows(tables[13], fit.slopes("x", "h", others="observed", target="sigma").summary())
    assert_shows(tables[14][1:], fit.summary().loc[["sigma~x:h[T.v]"]])


def test_a_three_way_interaction_in_a_last_level_is_found(d):
    d["y"] = d.o + d.x * (d.g == "c") * (d.h == "v")
    brief = Page(quap("y ~ x * g * h", d)).text["brief"]
    assert "The interaction of x and g clearly depends on h." in brief and "where g = c, l" in brief


def test_dates(d):
    d["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((30 * d.x).round(), "D")
    page = Page(quap("y ~ day * g", d))
    assert "each extra day of day" in page.all and REFUSED not in page.all
    assert re.fullmatch(r"2024-\d\d-\d\d", page.tables["interactions"][2][0][1])


def test_slopes_that_vary_by_group(d):
    d["g"] = np.arange(len(d)) % 12
    d["y"] = d.x * (d.g % 5) + d.g % 3 + d.o
    fit = quietly(lambda: psm.Model("y ~ x + (x | g)", d).sample(seed=1))
    page = Page(fit)
    assert REFUSED not in page.all and "The slope of x in each g" in page.text["interactions"]
    sd = re.search(r"deviation of (\S+) \(89% interval (.*?)\)", page.text["brief"]).groups()
    assert_shows([sd], fit.summary().loc[["sd(x|g)"]], first=0)
    assert_shows(page.tables["effects"][0], fit.slopes("x", average_by=True).summary())


def test_what_is_left_out_is_counted():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(900, 41))).add_prefix("x")
    data["g"] = [f"g{n % 150}" for n in range(800)] + ["g7"] * 100
    page = Page(quap("x0 ~ x1 * g + " + " + ".join(data.columns[2:41]), data))
    assert "Only the first 100 of 340 parameters" in page.text["parameters"]
    assert "first 30 of 41 predictors" in page.text["effects"]
    assert "Of the 150 levels of g" in page.text["interactions"] and REFUSED not in page.all
    shown = [row[0] for row in page.tables["interactions"][0]]
    assert len(shown) == 6 and shown[0] == "g0" and "g7" in shown


@pytest.mark.parametrize("has_outcome", [True, False])
def test_priors_alone(d, has_outcome):
    priors = {"Intercept": "normal(0, 1)", "*": "normal(0, 1)", "sigma": "gamma(9, 9)"}
    data = d if has_outcome else d.drop(columns="y")
    page = Page(quap("y ~ x * h", data, prior_only=True, priors=priors))
    assert "Priors only." in page.text["top"] and "from the priors alone" in page.text["brief"]
    assert len(page.tables["priors"][0][0]) == 2 + has_outcome
    assert REFUSED not in page.all and "settle" not in page.all


@pytest.mark.parametrize(
    ("family", "second"),
    [("negative_binomial", "shape"), ("gamma", "shape"), ("gaussian", "sigma")],
)
def test_priors_so_vague_that_outcomes_overflow(d, family, second):
    priors = {"*": "normal(0, 1000)", f"{second}~*": "normal(0, 1000)"}
    page = Page(
        quap(["y ~ x", f"{second} ~ x"], with_outcome(d, family), family=family, priors=priors)
    )
    assert REFUSED not in page.all and not re.search(r"\b(nan|inf)\b", page.text["priors"])
    assert "disagree" not in page.all


def test_samples_of_many_rows_are_owned_up_to_and_close(monkeypatch):
    data = psm.datasets.load("wells").assign(w=lambda d: 1 + 4 * (d.arsenic > 2))
    fit = quap("switch ~ dist100 + arsenic", data, 1200, family="bernoulli", weights="w")
    monkeypatch.setattr(effects, "FOR_TABLES", 1)
    monkeypatch.setattr(loo_scores, "_ROUGH_VALUES", 1)
    for name, value in {"MOST_ROWS": 1000, "_SUSPECTS": 100, "_SAMPLED": 500}.items():
        monkeypatch.setattr(loo_scores, name, value)
    page = Page(fit)
    assert "a sample of 250 of the 3,020 rows and 1,000 of the 1,200 draws" in page.text["effects"]
    whole = fit.slopes(["dist100", "arsenic"], average_by=True).summary()
    found = [float(row[1]) for row in page.tables["effects"][0]]
    assert (abs(found - whole["estimate"]) < 0.15 * whole["sd"]).all()
    pattern = r"elpd, is (\S+), with.*error of about (\S+) to"
    elpd, error = (float(t.replace(",", "")) for t in re.search(pattern, page.all).groups())
    score = fit.loo()
    assert abs(elpd - score.elpd) < 4 * error < score.se
    assert int(page.tables["loo"][0][0][0]) == score.pointwise["p"].idxmax()


def test_a_refusal_is_told_and_a_fault_is_raised(d, monkeypatch):
    fit = quap("y ~ x * one", d.assign(one=2.0))
    assert f"The effect of x across one {REFUSED}" in Page(fit).text["interactions"]
    monkeypatch.setattr(averages.verbs, "slopes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        report_html(fit)


def test_a_hand_written_program(monkeypatch):
    data = psm.datasets.load("wells").head(200)
    program = psm.StanProgram("wells_additive")
    fit = program.sample([data, {"y": data["switch"], "coef_sd": 2.5}], seed=1)
    page = Page(fit)
    assert REFUSED not in page.all and "need a formula" in page.text["interactions"]
    assert_shows(page.tables["parameters"][0], fit.summary(), first=1)
    assert program.code in page.text["code"] and f"{fit.loo().elpd:.1f}" in page.text["loo"]

    monkeypatch.setattr(predictive, "find_toolchain", lambda: None)
    monkeypatch.setattr(psm.ProgramFit, "_priors_alone", None)
    fit._output.per_row.clear()
    text = Page(fit).text
    assert "no CmdStan" in text["priors"]
    assert "wrote no y_rep" in text["predictive"] and "wrote no log_lik" in text["loo"]
    monkeypatch.delitem(fit._job.source.inputs, "prior_only")
    assert "cannot leave its likelihood out" in Page(fit).text["priors"]
