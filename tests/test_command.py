"""The command, run as users run it."""

import fcntl
import io
import json
import os
import pty
import re
import shlex
import struct
import subprocess
import sys
import termios
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import pystan_models as psm
from pystan_models.cli import main
from pystan_models.cli.parser import _COMMANDS

COMMAND = [sys.executable, "-m", "pystan_models"]


@pytest.fixture
def file(d, tmp_path):
    d.to_csv(tmp_path / "my data.csv", index=False)
    return tmp_path / "my data.csv"


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    """In this process, which is quicker. It gives the status, the output and the messages."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        with warnings.catch_warnings(action="always", category=psm.ModelWarning):
            try:
                status = main(shlex.split(line))
            except SystemExit as exit:
                status = exit.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def fit(d, tmp_path):
    d["ok"], d["day"] = d.hit == 1, pd.date_range("2024-01-01", periods=120)
    d["code"] = d.k.map({"p": "01", "q": "1a", "r": "x, y"})
    d.to_csv(tmp_path / "d.csv", index=False)
    made = psm.Model("z ~ x * g + ok + day + code + (1 | w)", d).sample(seed=1)
    made.save(tmp_path / "fit.nc")
    return made


def table_of(text):
    return pd.read_csv(io.StringIO(text))


def test_fit_prints_what_the_library_gives_and_is_silent_in_a_pipe(d, file):
    formula, priors = "h ~ bs(x, df=3) + C(w)", {"bs(x, df=3)": "normal(0, 1)"}
    options = {"link": "probit", "success": "u", "reference": {"w": 3}, "weights": "w"}
    model = psm.Model(formula, d, family="bernoulli", priors=priors, **options)
    expected = model.sample(seed=4, chains=3, draws=900)
    flags = "--family bernoulli --link probit --success u --reference w=3 --weights w --seed 4"
    flags += " --chains 3 --draws 900"
    result = run("fit", file, formula, *flags.split(), "--prior", "bs(x, df=3)=normal(0, 1)")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}\n", "")


@pytest.mark.parametrize(
    ("formulas", "options"),
    [(["z ~ x", "sigma ~ g"], {}), (["hit ~ x + (1 | k)"], {"family": "binomial", "trials": "w"})],
)
def test_fit_takes_a_second_formula_trials_and_groups(d, file, formulas, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = run("fit", file, *formulas, *flags, "--seed", "1")
    expected = psm.Model(formulas, file, **options).sample(seed=1)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}\n", "")


def test_a_terminal_gets_a_progress_bar(file, toolchain):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    command = [*COMMAND, "fit", file, "y ~ x * g", "--warmup", "50000", "--seed", "1"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # raised when the other end closes
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"Sampling" in shown
    assert b"%|" in shown
    assert b"Sampling" not in process.communicate()[0]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["y ~ xx"], 1, "error: The data have no column 'xx'"),
        (["y ~ x", "--prior", "x=normal(0)"], 1, "error: The prior for 'x'"),
        (["y ~ x", "--prior", "x=normal(0, 1)", "--prior", "x=normal(0, 2)"], 1, "two values"),
        (["y ~ g", "--reference", "g=a", "--reference", "g=b"], 1, "two values"),
        (["y ~ x", "--prior", "normal(0, 1)"], 2, "KEY=DIST"),
        (["y ~ x", "--draws", "20", "--seed", "1"], 3, "warning: Do not rely on this fit"),
    ],
)
def test_mistakes_give_a_message_and_a_status(file, arguments, status, message):
    result = run("fit", file, *arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert bool(result.stdout) == (status == 3)


def test_doctor_on_a_working_machine(toolchain):
    result = run("doctor")
    assert result.returncode == 0
    assert f"{toolchain.version_text} at {toolchain.cmdstan}" in result.stdout


def test_help_loads_no_numerical_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "example:" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("predictions fit.nc", lambda f: f.predictions()),
        (
            "predictions fit.nc --newdata d.csv --average-by g ok",
            lambda f: f.predictions(average_by=["g", "ok"]),
        ),
        (
            "predictions fit.nc --conditional x=-1..1..3 ok=true code=01 --target predictive "
            "--seed 3",
            lambda f: f.predictions(
                {"x": [-1, 0, 1], "ok": True, "code": "01"}, target="predictive", seed=3
            ),
        ),
        (
            "predictions fit.nc --conditional day=2024-01-01..2024-01-05..3 'code=x, y' "
            "--transform exp",
            lambda f: f.predictions(
                {"day": ["2024-01-01", "2024-01-03", "2024-01-05"], "code": "x, y"},
                transform=np.exp,
            ),
        ),
        (
            "predictions fit.nc --conditional w=2,9 --group-effects w=new",
            lambda f: f.predictions({"w": [2, 9]}, group_effects="new"),
        ),
        (
            "comparisons fit.nc x=sd g=pairwise day=7 ok --average-by --group-effects typical",
            lambda f: f.comparisons(
                {"x": "sd", "g": "pairwise", "day": 7, "ok": None},
                average_by=True,
                group_effects="typical",
            ),
        ),
        (
            "comparisons fit.nc x=1,2.5 --average-by all --comparison ratio --average-weights w",
            lambda f: f.comparisons(
                {"x": [1, 2.5]}, average_by=True, comparison="ratio", average_weights="w"
            ),
        ),
        (
            "slopes fit.nc x --conditional g --others observed --contrast g",
            lambda f: f.slopes("x", "g", others="observed").contrast("g"),
        ),
        (
            "slopes fit.nc x=2 --average-by g --slope dyex --eps 0.1 --hypothesis 'b1 > b2'",
            lambda f: f.slopes({"x": 2}, average_by="g", slope="dyex", eps=0.1).hypothesis(
                "b1 > b2"
            ),
        ),
        ("summary fit.nc --hypothesis 'x > 0'", lambda f: f.hypothesis("x > 0")),
    ],
)
def test_effects_are_the_librarys_in_every_format(call, fit, tmp_path, line, ask):
    expected = ask(fit).summary(0.5, "hdi")[["estimate", "sd", "lower", "upper", "p_positive"]]
    line += " --prob 0.5 --interval hdi"
    for form, read in (("csv", table_of), ("json", lambda text: pd.DataFrame(json.loads(text)))):
        status, out, err = call(f"{line} --format {form}")
        assert (status, err) == (0, "")
        assert read(out)[expected.columns].to_dict("list") == expected.to_dict("list")
    status, out, err = call(f"{line} --plot p.png")
    assert (status, err) == (0, "Wrote p.png\n")
    assert "50% highest-density intervals" in out
    assert len(out.splitlines()) > len(expected)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_summary_and_code_of_a_saved_fit(call, fit):
    assert call("summary fit.nc") == (0, f"{fit}\n", "")
    table = table_of(call("summary fit.nc --groups --prob 0.95 --format csv")[1])
    pd.testing.assert_frame_equal(table.set_index("parameter"), fit.summary(0.95, groups=True))
    assert call("code fit.nc")[1] == fit.run.stan_code
    assert call("code fit.nc --show model")[1] == f"{fit.model}\n"
    plain = psm.Model("hit ~ x", "d.csv", family="bernoulli").to_stan(fast=False, prior_only=True)
    line = "code d.csv 'hit ~ x' --family bernoulli --plain --prior-only"
    assert call(line)[1] == plain.code
    data = json.loads(call(f"{line} --show data")[1])
    assert (data.keys(), data["prior_only"]) == (plain.data.keys(), 1)


@pytest.mark.parametrize("flag", ["", "--plain"])
def test_code_prints_the_source_without_computing_its_data(call, file, monkeypatch, flag):
    expected = psm.Model("hit ~ x + (1 | g)", file, family="bernoulli").to_stan(fast=not flag).code
    monkeypatch.delattr(psm.Model, "to_stan")
    line = f"code '{file}' 'hit ~ x + (1 | g)' --family bernoulli {flag}"
    assert call(line) == (0, expected, "")


def test_compare_and_crosscheck(call, fit, tmp_path):
    assert call("fit d.csv 'z ~ x' --seed 1 --out small.nc")[0] == 0
    expected = psm.compare({"fit": fit, "small": psm.load("small.nc")}, scale="deviance")
    out = call("compare fit.nc small.nc --scale deviance --format csv --plot c.svg")[1]
    pd.testing.assert_frame_equal(table_of(out).set_index("model"), pd.DataFrame(expected))
    assert "<svg" in (tmp_path / "c.svg").read_text()
    assert f"{expected.score.iloc[0]:.1f}" in call("compare fit.nc small.nc --scale deviance")[1]

    call("fit d.csv 'z ~ x' --seed 2 --out again.nc")
    call("fit d.csv 'z ~ x' --seed 2 --out other.nc --prior 'x=normal(1, 0.05)'")
    status, out, _ = call("crosscheck small.nc --against again.nc")
    assert (status, out.splitlines()[0].endswith("passed")) == (0, True)
    status, out, err = call("crosscheck small.nc --against other.nc --format json")
    assert (status, err[:19], len(json.loads(out))) == (4, "Cross-check failed.", 3)


def test_compare_refits_doubtful_rows(call, d):
    rows = d.head(12).assign(z=[40, *d.z[1:12]])
    fit = psm.Model("z ~ x", rows).sample(seed=1)
    fit.save("fit.nc")
    assert table_of(call("compare fit.nc --format csv")[1]).warning.item()
    refitted = table_of(call("compare fit.nc --format csv --refit")[1])
    assert refitted.score.item() == pytest.approx(fit.loo(refit=True).elpd, rel=1e-12)


def test_a_bad_fit_is_still_saved_and_reported(call, fit, tmp_path):
    status, out, err = call("fit d.csv 'y ~ x' --draws 20 --seed 1 --out bad.nc --report bad.html")
    assert status == 3
    assert "Do not rely" in (tmp_path / "bad.html").read_text()
    status, again, err = call("summary bad.nc")
    assert (status, again, err[:20]) == (0, out, "warning: Do not rely")


def test_standard_input_and_the_options_for_reading(d):
    text = d.assign(g=d.g.replace("a", "NA")).to_csv(sep=";", decimal=",")
    command = ["fit", "-", "y ~ g", "--quap", "--seed", "1"]
    assert "--missing" in run(*command, input=text).stderr
    expected = psm.Model("y ~ g", d.assign(g=d.g.replace("a", "NA"))).quap(seed=1)
    assert run(*command, "--missing", "", input=text).stdout == f"{expected}\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("fit d.csv y /home/me x", 2, "formula in quotes"),
        ("slopes fit.nc x --wrong", 2, "`pystan-models slopes --help`"),
        ("compare fit.nc --refit --ic waic", 1, "must be 'loo'"),
        ("fit d.csv", 2, "required: FORMULA"),
        ("fit d.csv y~x --out d.csv", 1, "would overwrite d.csv"),
        ("fit d.csv y~x --out a --report ./a", 1, "would overwrite"),
        ("fit d.csv y~x --out absent/a.nc", 1, "Cannot write absent/a.nc"),
        ("fit d.csv y~x --prob 95", 1, "prob must be between"),
        ("fit d.csv y~x --quap --chains 2", 1, "--chains is for sampling"),
        ("fit fit.nc y~x", 1, "not text"),
        ("summary d.csv", 1, "not a saved fit"),
        ("report fit.nc --out fit.nc", 1, "would overwrite"),
        ("code fit.nc --family poisson", 1, "needs a formula"),
        ("slopes fit.nc xx", 1, "Did you mean 'x'"),
        ("slopes fit.nc x=one", 1, "needs finite numbers"),
        ("slopes fit.nc x=", 1, "Give 'x' a value"),
        ("slopes fit.nc x --plot p.docx", 1, "must end in"),
        ("slopes fit.nc x --transform eval", 1, "--transform must be"),
        ("predictions fit.nc --conditional x=1..2..0.5", 1, "COUNT must be a whole number"),
        ("predictions fit.nc --conditional g=z", 1, "no level 'z'"),
        ("predictions fit.nc --conditional x=1 x=2", 1, "two values"),
        ("cache --all", 1, "for `cache clear`"),
        ("cache clear gaussian", 1, "for `cache warm`"),
        ("cache warm gausian", 1, "Did you mean 'gaussian'"),
        ("cache warm poisson:logit", 1, "no link 'logit'"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(
    call, fit, tmp_path, line, status, message
):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    found, out, err = call(line)
    assert (found, out, err.count("error: ")) == (status, "", 1)
    assert message in err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_names_and_labels_stay_text(call, d, tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "<script>", "$x$", "*/", "\x1b[2J", "-1"]
    pd.DataFrame({"y": d.y, "=a": labels * 15, "$b$": d.x}).to_csv("d.csv", index=False)
    call("fit d.csv 'y ~ `=a` + `$b$`' --seed 1 --out fit.nc --reference =a==1+1")
    line = "predictions fit.nc --conditional =a"
    table = pd.read_csv(io.StringIO(call(f"{line} --format csv")[1]), dtype=str)
    assert set(table["'=a"]) == {"'=1+1", "'@SUM(A1)", "'-2+3", *labels[3:]}
    assert call("summary fit.nc --format csv")[1].count("\n'=a[T.") == 7
    assert {row["=a"] for row in json.loads(call(f"{line} --format json")[1])} == set(labels)
    assert "\x1b" not in call(line)[1]
    assert call(f"{line}==1+1,'$x$' '$b$' --plot p.svg")[0] == 0
    assert "<!-- $b$ -->" not in (tmp_path / "p.svg").read_text()  # which would be maths
    assert not any(label in call("code fit.nc")[1] for label in labels[:6])


def test_a_closed_pipe_is_no_error_and_the_fit_is_saved(file, tmp_path):
    command = [*COMMAND, "fit", file, "y ~ x", "--quap", "--out", tmp_path / "fit.nc"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (f"Wrote {tmp_path}/fit.nc\n", 141)
    assert psm.load(tmp_path / "fit.nc").model.formula == "y ~ x"


def test_cache_lists_and_clears_only_its_own(call, empty_cache):
    ours, theirs = empty_cache / "executables" / ("a" * 32), empty_cache / "data" / "mine.csv"
    for file in (ours / "model.stan", theirs, theirs.with_name("rugged.csv")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("// A regression.\n")
    (empty_cache / "toolchain").mkdir()
    listed = json.loads(call("cache --format json")[1])
    assert [entry["about"] for entry in listed] == ["rugged", "A regression."]
    assert "1 item" in call("cache clear")[1]
    assert (ours.exists(), "rugged" in call("cache list")[1]) == (False, True)
    call("cache clear --all")
    assert list(theirs.parent.iterdir()) == [theirs]
    assert (empty_cache / "toolchain").exists()
    assert "0 items" in call("cache")[1]


@pytest.mark.parametrize("name", ["", *(c.handler.split(".")[1] for c in _COMMANDS)])
def test_each_help_has_examples_that_work(call, tmp_path, name):
    status, out, _ = call(f"{name} --help")
    examples = re.findall(r"(?m)^  pystan-models (.*)", out.replace("\\\n", ""))
    assert status == 0 and examples
    if name in ("run", "reproduce", "cache", "crosscheck"):  # slow, and run by other tests
        return
    wells = psm.datasets.load("wells").head(300)
    for file in ("wells.csv", "households.csv"):
        wells.to_csv(file)
    for file, terms in (("additive.nc", "+"), ("wells.nc", "*")):
        formula = f"switch ~ (dist100 + arsenic) {terms} educ4"
        psm.Model(formula, wells, family="bernoulli").quap(seed=1, draws=400).save(file)
    for example in examples:
        assert "trial.xlsx" in example or call(example)[0] == 0, example
