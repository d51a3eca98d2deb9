"""The commands and their examples. No numerical library is imported, so that help is quick."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import pystan_models as psm

from . import options
from .status import WRONG_USAGE

_OVERVIEW = """example:
  pystan-models fit wells.csv "switch ~ arsenic * educ4" --family bernoulli \\
      --seed 1 --out wells.nc --report wells.html
  pystan-models slopes wells.nc arsenic --conditional educ4=0,3 --contrast educ4

exit status: 0 done, 1 refused, 2 wrong usage, 3 fitted but failed its
diagnostics, 4 a check found disagreement or was inconclusive"""


class _Command(NamedTuple):
    handler: str  # a module beside this one, and its function
    summary: str
    add_options: Callable[[argparse.ArgumentParser], None]
    examples: tuple[str, ...]


_COMMANDS = (
    _Command(
        "fitting.fit",
        "fit a formula to a file, and summarise it",
        options.fit,
        (
            'wells.csv "switch ~ (dist100 + arsenic) * educ4" \\\n      --family bernoulli '
            '--prior "*=normal(0, 2.5)" --seed 1 --out wells.nc',
            'trial.xlsx "score ~ arm * age + (1 | clinic)" --report trial.html',
        ),
    ),
    _Command(
        "results.summary",
        "print a saved fit's parameters, or test a statement about them",
        options.summary,
        ("wells.nc --prob 0.95", 'wells.nc --hypothesis "arsenic > 0"'),
    ),
    _Command(
        "effects.predictions",
        "the outcome that a saved fit expects",
        options.predictions,
        (
            "wells.nc --conditional arsenic educ4=0,3 --plot p.png",
            "wells.nc --newdata households.csv --format csv",
        ),
    ),
    _Command(
        "effects.comparisons",
        "how predictions differ between two values of a predictor",
        options.comparisons,
        (
            "wells.nc arsenic=1,3 --average-by",
            "wells.nc dist100=sd --conditional educ4 --comparison ratio",
        ),
    ),
    _Command(
        "effects.slopes",
        "how fast predictions change with a predictor",
        options.slopes,
        (
            "wells.nc arsenic --average-by educ4 --plot slopes.png",
            "wells.nc dist100 --conditional educ4=0,3 \\\n      --others observed --contrast educ4",
        ),
    ),
    _Command(
        "results.compare",
        "rank saved fits by how well they predict",
        options.compare,
        ("additive.nc wells.nc",),
    ),
    _Command(
        "results.crosscheck",
        "hold a saved fit against PyMC, or against another result",
        options.crosscheck,
        ("wells.nc",),
    ),
    _Command(
        "results.report",
        "write a saved fit's whole analysis as one HTML page",
        options.report,
        ("wells.nc --out wells.html",),
    ),
    _Command(
        "fitting.code",
        "print a model's Stan program, its data or its maths, without fitting",
        options.code,
        ('wells.csv "switch ~ arsenic" --family bernoulli', "wells.nc --show model"),
    ),
    _Command(
        "fitting.run",
        "sample a hand-written Stan program",
        options.run,
        ("my_model.stan --data rows.csv --set prior_sd=2.5 --seed 1",),
    ),
    _Command(
        "upkeep.reproduce",
        "write the case studies as HTML pages, and check them",
        options.reproduce,
        ("wells simpson --out studies",),
    ),
    _Command(
        "upkeep.doctor",
        "name whatever a fit needs that is missing, and change nothing",
        lambda _: None,
        ("",),
    ),
    _Command(
        "upkeep.cache",
        "list the compiled programs, compile some ahead of use, or clear them",
        options.cache,
        ("", "warm", "warm gaussian binomial:probit", "clear"),
    ),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(WRONG_USAGE, f"error: {message}\n`{self.prog} --help` has an example.\n")


class _Version(argparse.Action):
    """argparse's own would look the version up for every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(parser.prog, psm.__version__)
        parser.exit()


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    options, unknown = _parser().parse_known_args(argv)
    if unknown:  # said by the command's own parser, whose help has its options
        options.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    del options.parser
    return vars(options)


def _parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "argument_default": argparse.SUPPRESS,  # the library's defaults apply
    }
    description = "Bayesian regression with interactions, on Stan."
    parser = _Parser("pystan-models", description=description, epilog=_OVERVIEW, **style)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for handler, summary, add_options, examples in _COMMANDS:
        name = handler.partition(".")[2]
        lines = (f"  pystan-models {name} {example}".rstrip() for example in examples)
        own = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="\n".join(["example:", *lines]),
            **style,
        )
        own.set_defaults(command=handler, parser=own)
        add_options(own)
    return parser
