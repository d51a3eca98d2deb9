"""The `pystan-models` command: a thin layer over the library."""

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import pystan_models as psm

from .arguments import one_of

FAILED, BAD_DIAGNOSTICS, DISAGREED, INTERRUPTED = 1, 3, 4, 130

_FIT_EXAMPLE = """example:
  pystan-models fit wells.csv "switch ~ (dist100 + arsenic) * educ4" \\
      --family bernoulli --prior "*=normal(0, 2.5)" --seed 1

exit status: 0 fitted, 1 refused, 2 wrong usage, 3 fitted but failed its diagnostics"""


_RUN_EXAMPLE = """example:
  pystan-models run my_model.stan --data rows.csv --set prior_sd=2.5 --seed 1

exit status: 0 fitted, 1 refused, 2 wrong usage, 3 fitted but failed its diagnostics"""

_REPRODUCE_EXAMPLE = """example:
  pystan-models reproduce wells simpson --out studies

exit status: 0 all agree, 1 refused, 2 wrong usage, 4 the implementations disagree"""


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(argv))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        try:
            return options.pop("command")(options)
        except psm.Error as error:
            print(f"error: {error}", file=sys.stderr)
            return FAILED
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            return INTERRUPTED


def _fit(options: dict[str, Any]) -> int:
    sampling = ("chains", "draws", "warmup", "cores", "target_accept", "seed", "prior_only", "fast")
    how = {name: options.pop(name) for name in sampling if name in options}
    for name in ("priors", "reference"):
        options[name] = _by_key(name, options.get(name, ()))
    return _printed(psm.Model(options.pop("formula"), options.pop("file"), **options).sample(**how))


def _run(options: dict[str, Any]) -> int:
    program = psm.StanProgram(options.pop("program"), include_paths=options.pop("includes", ()))
    values = _by_key("--set", options.pop("values", ()))
    for name in values:  # or a slip of the pen would leave a file's value in force
        one_of("--set's name", name, program.inputs or ["(none)"])
    return _printed(program.sample([*options.pop("data", ()), values], **options))


def _printed(fit: "psm.Fit | psm.ProgramFit") -> int:
    print(fit)
    return 0 if fit.diagnostics.ok else BAD_DIAGNOSTICS


def _by_key(name: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    for key, value in pairs:
        if values[key] != value:
            raise psm.ArgumentError(f"{key!r} is given two values in {name}. Keep one.")
    return values


def _reproduce(options: dict[str, Any]) -> int:
    from .studies import reproduce

    outcome = reproduce(options.pop("studies", []), **options)
    print(*outcome.pages, sep="\n")
    for label, lines in (("left out", outcome.left_out), ("disagreement", outcome.disagreements)):
        for line in lines:
            print(f"{label}: {line}", file=sys.stderr)
    return DISAGREED if outcome.disagreements else 0


def _doctor(_: dict[str, Any]) -> int:
    from .doctor import examine

    findings = examine()
    for status, subject, detail in findings:
        print(f"{status:<8}{subject:<10}{detail}")
    return FAILED if any(found.status == "missing" for found in findings) else 0


def _prior(text: str) -> tuple[str, str]:
    key, equals, distribution = text.rpartition("=")  # a key may hold one: bs(x, df=4)
    if not equals:
        raise argparse.ArgumentTypeError(f"write KEY=DIST, as in 'x=normal(0, 1)', not {text!r}")
    return key.strip(), distribution


def _reference(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")  # a level may hold one: >=65
    if not equals:
        raise argparse.ArgumentTypeError(f"write COLUMN=LEVEL, as in arm=placebo, not {text!r}")
    return column, level


def _value(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), json.loads(value)
    except (ValueError, RecursionError):
        raise argparse.ArgumentTypeError(
            f"write NAME=VALUE, as in sd=0.5 or 'm=[1, 2]', not {text!r}"
        ) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pystan-models",
        description="Bayesian regression with interactions, on Stan.",
        epilog='example: pystan-models fit data.csv "y ~ x * group"',
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str, example: str) -> argparse.ArgumentParser:
        own: argparse.ArgumentParser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=example,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,  # the library's defaults apply
        )
        own.set_defaults(command=run)
        return own

    _fit_options(command("fit", _fit, "fit a formula to a file, and summarise it", _FIT_EXAMPLE))
    _run_options(command("run", _run, "sample a hand-written Stan program", _RUN_EXAMPLE))
    summary = "write the case studies as HTML pages, and check them"
    _reproduce_options(command("reproduce", _reproduce, summary, _REPRODUCE_EXAMPLE))
    summary = "name whatever a fit needs that is missing, and change nothing"
    command("doctor", _doctor, summary, "example: pystan-models doctor")
    return parser


def _fit_options(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("file", metavar="FILE", help="a CSV or TSV file with a header row")
    fit.add_argument(
        "formula",
        metavar="FORMULA",
        nargs="+",
        help="such as 'y ~ x * z + (1 | group)', and perhaps 'sigma ~ z'",
    )

    add = fit.add_argument_group("model").add_argument
    add(
        "--family",
        help="gaussian (the default), student, bernoulli, binomial, poisson, negative_binomial, "
        "gamma, lognormal or beta",
    )
    add("--link", help="default: the family's usual one, such as logit or log")
    add("--trials", metavar="COLUMN", help="for binomial: out of how many")
    add(
        "--prior",
        dest="priors",
        metavar="KEY=DIST",
        type=_prior,
        action="append",
        help="a prior for a parameter, a term or *; may be repeated",
    )
    add("--weights", metavar="COLUMN", help="how many times each row occurred")
    add("--success", metavar="VALUE", help="the value of a binary outcome that is the event")
    add(
        "--reference",
        metavar="COLUMN=LEVEL",
        type=_reference,
        action="append",
        help="a factor's baseline; may be repeated",
    )
    add("--dropna", action="store_true", help="leave out rows with missing values")
    _sampling_options(fit)


def _run_options(run: argparse.ArgumentParser) -> None:
    add = run.add_argument
    add(
        "program", metavar="PROGRAM", help="a .stan file, or one of ours, such as wells_interaction"
    )
    add(
        "--data",
        metavar="FILE",
        action="append",
        help="CmdStan's JSON, or a CSV file, which gives its columns and N; may be repeated",
    )
    add(
        "--set",
        dest="values",
        metavar="NAME=VALUE",
        type=_value,
        action="append",
        help="a data variable, in place of any in the files; may be repeated",
    )
    add(
        "--include",
        dest="includes",
        metavar="DIR",
        action="append",
        help="a folder for #include, after the program's own; may be repeated",
    )
    _sampling_options(run)


def _reproduce_options(reproduce: argparse.ArgumentParser) -> None:
    add = reproduce.add_argument
    add(
        "studies", metavar="STUDY", nargs="*", help="rugged, tulips, wells or simpson; default: all"
    )
    add("--out", metavar="DIR", required=True, help="the folder for the pages and figures")
    add("--simulated", action="store_true", help="use look-alikes of rugged and tulips")
    add("--no-pymc", dest="pymc", action="store_false", help="leave PyMC out")
    add("--seed", metavar="N", type=int, help="default 1")


def _sampling_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("sampling").add_argument
    add("--prior-only", action="store_true", help="draw from the priors alone")
    add("--chains", metavar="N", type=int, help="default 4")
    add("--draws", metavar="N", type=int, help="kept from each chain; default 1000")
    add("--warmup", metavar="N", type=int, help="default: as few as the path needs")
    add("--cores", metavar="N", type=int, help="default: all that are available")
    add("--target-accept", metavar="P", type=float, help="Stan's adapt_delta, such as 0.95")
    add("--seed", metavar="N", type=int, help="gives the same draws again")
    add("--plain", dest="fast", action="store_false", help="the plain program, Stan's defaults")
