"""The `pystan-models` command: a thin layer over the library."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import pystan_models as psm

FAILED, BAD_DIAGNOSTICS, INTERRUPTED = 1, 3, 130

_FIT_EXAMPLE = """example:
  pystan-models fit wells.csv "switch ~ (dist100 + arsenic) * educ4" \\
      --family bernoulli --prior "*=normal(0, 2.5)" --seed 1

exit status: 0 fitted, 1 refused, 2 wrong usage, 3 fitted but failed its diagnostics"""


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
        pairs = options.get(name, ())
        options[name] = dict(pairs)
        for key, value in pairs:
            if options[name][key] != value:
                raise psm.ArgumentError(f"{key!r} is given two values in {name}. Keep one.")
    fit = psm.Model(options.pop("formula"), options.pop("file"), **options).sample(**how)
    print(fit)
    return 0 if fit.diagnostics.ok else BAD_DIAGNOSTICS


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pystan-models",
        description="Bayesian regression with interactions, on Stan.",
        epilog='example: pystan-models fit data.csv "y ~ x * group"',
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser(
        "fit",
        help="fit a formula to a file and print the summary",
        description="Fit a formula to a file and print the summary.",
        epilog=_FIT_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,  # the library's defaults apply
    )
    fit.set_defaults(command=_fit)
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

    add = fit.add_argument_group("sampling").add_argument
    add("--prior-only", action="store_true", help="draw from the priors alone")
    add("--chains", metavar="N", type=int, help="default 4")
    add("--draws", metavar="N", type=int, help="kept from each chain; default 1000")
    add("--warmup", metavar="N", type=int, help="default: as few as the path needs")
    add("--cores", metavar="N", type=int, help="default: all that are available")
    add("--target-accept", metavar="P", type=float, help="Stan's adapt_delta, such as 0.95")
    add("--seed", metavar="N", type=int, help="gives the same draws again")
    add("--plain", dest="fast", action="store_false", help="the plain program, Stan's defaults")

    doctor = commands.add_parser(
        "doctor",
        help="name whatever a fit needs that is missing",
        description="Name whatever a fit needs that is missing. Nothing is installed or changed.",
        epilog="example: pystan-models doctor",
    )
    doctor.set_defaults(command=_doctor)
    return parser
