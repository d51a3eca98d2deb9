"""Each command's options. They bear the names of the library's arguments."""

import json
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

_TABLE = "CSV, TSV, spaced text, Excel or Parquet; - is standard input"
_FORMULA = "such as 'y ~ x * z + (1 | group)', and perhaps 'sigma ~ z'"


def fit(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help=_TABLE)
    command.add_argument("formula", metavar="FORMULA", nargs="+", type=_formula, help=_FORMULA)
    _model(command)
    _sampling(command)("--quap", action="store_true", help="the quadratic approximation instead")
    _of_a_new_fit(command)
    _reading(command)


def run(command: ArgumentParser) -> None:
    add = command.add_argument
    add("program", metavar="PROGRAM", help="a .stan file, or one of ours, such as wells_additive")
    about = "CmdStan's JSON, or a table, which gives its columns and N"
    _repeated(add, "--data", "FILE", about)
    about = "a data variable, in place of any in the files"
    _repeated(add, "--set", "NAME=VALUE", about, dest="values", type=_json_value)
    about = "a folder for #include, after the program's own"
    _repeated(add, "--include", "DIR", about, dest="include_paths")
    add("--outcome", metavar="NAME", help="the data that log_lik is of, if that is not evident")
    _sampling(command)
    _of_a_new_fit(command)
    _reading(command)


def code(command: ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="a table, or without a formula, a saved fit")
    add("formula", metavar="FORMULA", nargs="*", type=_formula, help=_FORMULA)
    about = "the program (the default), its data as JSON, or the model in maths with every prior"
    add("--show", choices=["stan", "data", "model"], help=about)
    add("--plain", dest="fast", action="store_false", help="the per-row program, with no fast path")
    add("--prior-only", action="store_true", help="data that leave the likelihood out")
    _model(command)
    _reading(command)


def summary(command: ArgumentParser) -> None:
    _saved(command)
    about = "arithmetic on parameters, or an inequality, with odd names in `backticks`"
    _repeated(command.add_argument, "--hypothesis", "TEXT", about)
    add = _output(command, plot=True)
    add("--groups", action="store_true", help="add each group's own effects")


def predictions(command: ArgumentParser) -> None:
    _saved(command)
    about = "draw the observed outcomes in --plot, or leave them out"
    command.add_argument("--points", action=BooleanOptionalAction, help=about)
    _effects(command)


def comparisons(command: ArgumentParser) -> None:
    _saved(command)
    about = "a predictor, perhaps with values to compare, a step, sd, iqr, minmax, pairwise or "
    about += "sequential; by default 1 more, or each level against the reference"
    command.add_argument("focal", metavar="NAME[=VALUES]", nargs="+", help=about)
    kinds = ["diff", "ratio", "lift", "odds_ratio"]
    command.add_argument("--comparison", choices=kinds, help="default diff")
    _effects(command)


def slopes(command: ArgumentParser) -> None:
    _saved(command)
    add = command.add_argument
    about = "a predictor, perhaps with the values at which to take its slope"
    add("focal", metavar="NAME[=VALUES]", nargs="+", help=about)
    add("--slope", choices=["dydx", "eyex", "eydx", "dyex"], help="dydx, or an elasticity")
    add("--eps", metavar="WIDTH", type=float, help="a central difference, not the exact slope")
    _effects(command)


def compare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("fits", metavar="FIT", nargs="+", help="saved fits of the same rows")
    add("--ic", choices=["loo", "waic", "kfold"], help="default loo; kfold refits")
    add("--refit", action="store_true", help="for loo, really leave out each doubtful row")
    add("--scale", choices=["log", "deviance"], help="default log, on which higher is better")
    add("--method", choices=["stacking", "akaike"], help="of the weights; default stacking")
    _output(command, plot=True, intervals=False)


def crosscheck(command: ArgumentParser) -> None:
    _saved(command)
    add = command.add_argument
    add("--against", metavar="FILE", help="another result, as netCDF; by default PyMC is run")
    about = "the other side's name for a parameter, or nothing to leave it out"
    _repeated(add, "--name", "OURS=THEIRS", about, dest="names", type=_pair("Intercept=a"))
    add("--max-draws", metavar="N", type=int, help="for a chain; 0 compares the densities alone")
    add("--seed", metavar="N", type=int, help="default: the fit's")
    _output(command, plot=True, intervals=False)


def report(command: ArgumentParser) -> None:
    _saved(command)
    command.add_argument("--out", metavar="PAGE", help="default: the fit's name, with .html")


def reproduce(command: ArgumentParser) -> None:
    add = command.add_argument
    about = "rugged, tulips, wells or simpson; default: all"
    add("studies", metavar="STUDY", nargs="*", help=about)
    add("--out", metavar="DIR", required=True, help="the folder for the pages and figures")
    add("--simulated", action="store_true", help="use look-alikes of rugged and tulips")
    add("--no-pymc", dest="pymc", action="store_false", help="leave PyMC out")
    add("--seed", metavar="N", type=int, help="default 1")


def cache(command: ArgumentParser) -> None:
    add = command.add_argument
    add("action", nargs="?", choices=["list", "warm", "clear"], default="list", help="default list")
    add(
        "families",
        nargs="*",
        metavar="FAMILY[:LINK]",
        help="what `warm` compiles, or all; by default gaussian, bernoulli and poisson",
    )
    add("--all", action="store_true", help="clear CmdStan and the downloaded data sets too")
    _output(command, intervals=False)


def _saved(command: ArgumentParser) -> None:
    command.add_argument("fit", metavar="FIT", help="a file that `fit --out` or `run --out` wrote")


def _model(command: ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    about = "gaussian (the default), student, bernoulli, binomial, poisson, negative_binomial, "
    add("--family", help=about + "gamma, lognormal or beta")
    add("--link", help="default: the family's usual one, such as logit or log")
    add("--trials", metavar="COLUMN", help="for binomial: out of how many")
    about = "a prior for a parameter, a term or *"
    _repeated(add, "--prior", "KEY=DIST", about, dest="priors", type=_prior)
    add("--weights", metavar="COLUMN", help="how many times each row occurred")
    add("--success", metavar="VALUE", help="the value of a binary outcome that is the event")
    _repeated(add, "--reference", "COLUMN=LEVEL", "a factor's baseline", type=_pair("arm=placebo"))
    add("--dropna", action="store_true", help="leave out rows with missing values")


def _sampling(command: ArgumentParser) -> Callable[..., Any]:
    add = command.add_argument_group("sampling").add_argument
    add("--prior-only", action="store_true", help="draw from the priors alone")
    add("--chains", metavar="N", type=int, help="default 4")
    add("--draws", metavar="N", type=int, help="kept from each chain; default 1000")
    add("--warmup", metavar="N", type=int, help="default: as few as the path needs")
    add("--cores", metavar="N", type=int, help="default: all that are available")
    add("--target-accept", metavar="P", type=float, help="Stan's adapt_delta, such as 0.95")
    add("--seed", metavar="N", type=int, help="gives the same draws again")
    add("--plain", dest="fast", action="store_false", help="the plain program, Stan's defaults")
    return add


def _reading(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading a table that leaves something open").add_argument
    add("--sheet", metavar="NAME", help="of a workbook with several tables")
    add("--header", metavar="ROW", type=int, help="the row of names, counted from 1")
    _repeated(add, "--missing", "TEXT", "marks a missing value; '' keeps NA and -999 as they are")
    add("--decimal", metavar="MARK", help=". or ,")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%y")
    add("--separator", metavar="CHARACTER", type=_separator, help="such as ';', or tab")
    add("--encoding", metavar="NAME", help="such as cp1250")
    add("--keep-totals", action="store_true", help="a row that looks like totals is an observation")


def _effects(command: ArgumentParser) -> None:
    add = command.add_argument_group("where; by default, at each observed row").add_argument
    about = "a grid. VALUES is a list, 1,2,5, or for numbers and dates FROM..TO..COUNT. A bare "
    about += "name gets its levels, or its range if it comes first, or else three values"
    add("--conditional", "--at", metavar="NAME[=VALUES]", nargs="+", action="extend", help=about)
    add("--newdata", metavar="FILE", help="rows in place of the observed ones")
    about = "average within these columns, or with none, over everything"
    add("--average-by", "--by", metavar="NAME", nargs="*", action="extend", help=about)
    add("--average-weights", metavar="COLUMN", help="in place of the model's weights")
    about = "hold the predictors outside the grid at their mean or mode (the default), or average"
    add("--others", choices=["typical", "observed"], help=about)
    about = "observed, typical, marginal or new, for every grouping or for one"
    _repeated(add, "--group-effects", "[GROUP=]WAY", about)

    add = command.add_argument_group("what").add_argument
    add("--target", help="mean (the default), link, predictive, or a parameter such as sigma")
    add("--transform", metavar="FUNCTION", help="such as exp, applied to each draw first")
    about = "the differences between this column's levels. With --conditional COLUMN and --others "
    about += "observed, they test an interaction"
    _repeated(add, "--contrast", "COLUMN", about)
    _repeated(add, "--hypothesis", "TEXT", "about the results, by row: 'b2 > b1'")
    add("--seed", metavar="N", type=int, help="of any noise; default: the fit's")
    _output(command, plot=True)
    _reading(command)


def _of_a_new_fit(command: ArgumentParser) -> None:
    add = _output(command)
    add("--groups", action="store_true", help="add each group's own effects")
    add("--out", metavar="FILE", help="save the fit, as netCDF, for the other commands")
    add("--report", metavar="PAGE", help="write the whole analysis as one HTML page")


def _output(
    command: ArgumentParser, *, plot: bool = False, intervals: bool = True
) -> Callable[..., Any]:
    add = command.add_argument_group("output").add_argument
    add("--format", choices=["table", "csv", "json"], help="csv and json are whole and unrounded")
    if intervals:
        add("--prob", metavar="P", type=float, help="in each interval; default 0.89")
        add("--interval", choices=["eti", "hdi"], help="equal-tailed (the default) or narrowest")
    if plot:
        add("--plot", metavar="FILE", help="draw it too, as .png, .svg or .pdf")
    return add


def _repeated(add: Callable[..., Any], flag: str, metavar: str, about: str, **more: Any) -> None:
    add(flag, metavar=metavar, action="append", help=f"{about}; may be repeated", **more)


def _formula(text: str) -> str:
    if "~" not in text:  # the shell has split it, and taken ~ for the home folder
        raise ArgumentTypeError(f"{text!r} has no ~. Put the whole formula in quotes: 'y ~ x'")
    return text


def _prior(text: str) -> tuple[str, str]:
    key, equals, distribution = text.rpartition("=")  # a key may hold one: bs(x, df=4)
    if not equals:
        raise ArgumentTypeError(f"write KEY=DIST, as in 'x=normal(0, 1)', not {text!r}")
    return key.strip(), distribution


def _pair(example: str) -> Callable[[str], tuple[str, str]]:
    def split(text: str) -> tuple[str, str]:
        name, equals, value = text[1:].partition("=")  # a level may hold one: >=65
        if not equals:
            raise ArgumentTypeError(f"write it as in {example}, not {text!r}")
        return text[0] + name, value

    return split


def _json_value(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), json.loads(value)
    except (ValueError, RecursionError):
        raise ArgumentTypeError(
            f"write NAME=VALUE, as in sd=0.5 or 'm=[1, 2]', not {text!r}"
        ) from None


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
