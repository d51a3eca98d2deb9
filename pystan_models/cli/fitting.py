"""`fit`, `run` and `code`."""

from pathlib import Path

import pystan_models as psm

from ..arguments import one_of
from ..base_fit import BaseFit
from ..stan_backend.files import as_json
from ..stan_backend.program import Structure, render
from .given import READING, Options, by_key, refuse_any, take
from .output import Output
from .results import show_parameters
from .status import BAD_DIAGNOSTICS, DONE

_MODEL = ("family", "link", "trials", "weights", "success", "dropna")


def fit(options: Options) -> int:
    output, groups = Output(options, [options["file"]]), options.pop("groups", False)
    model = _model(options)
    if not options.pop("quap", False):
        return _keep(model.sample(**options), output, groups=groups)
    how = take(options, "draws", "seed", "prior_only")
    refuse_any(options, "is for sampling, and not for --quap")
    return _keep(model.quap(**how), output, groups=groups)


def run(options: Options) -> int:
    name, files, reading = options.pop("program"), options.pop("data", []), take(options, *READING)
    output, groups = Output(options, [name, *files]), options.pop("groups", False)
    program = psm.StanProgram(name, **take(options, "include_paths", "outcome"))
    values = by_key("--set", options.pop("values", ()))
    for variable in values:  # or a slip of the pen would leave a file's value in force
        one_of("--set's name", variable, program.inputs or ["(none)"])
    data = [
        file if Path(file).suffix.lower() == ".json" else psm.read_table(file, **reading)
        for file in files
    ]
    return _keep(program.sample([*data, values], **options), output, groups=groups)


def code(options: Options) -> int:
    shown, how = options.pop("show", "stan"), take(options, "fast", "prior_only")
    if options.get("formula"):
        model = _model(options)
    else:
        options.pop("formula", None)
        saved = psm.load(options.pop("file"))
        refuse_any(options, "needs a formula, since a saved fit has its own model")
        if shown == "stan" and not how and saved.run.stan_code:
            print(saved.run.stan_code, end="")
            return DONE
        how = {"fast": saved.run.path != "plain", "prior_only": saved.run.prior_only} | how
        model = saved.model  # type: ignore[union-attr]
    if shown == "model":
        print(model)
    elif shown == "stan":  # not `to_stan`, whose data can take a rough fit to compute
        print(render(Structure.of(model.spec, fast=how.get("fast", True))).rstrip("\n"))
    else:
        is_prior = how.pop("prior_only", False) or bool(model.spec.data.missing_outcome)
        print(as_json(model.to_stan(prior_only=is_prior, **how).data).decode())
    return DONE


def _model(options: Options) -> psm.Model:
    return psm.Model(
        options.pop("formula"),
        psm.read_table(options.pop("file"), **take(options, *READING)),
        priors=by_key("--prior", options.pop("priors", ())),
        reference=by_key("--reference", options.pop("reference", ())),
        **take(options, *_MODEL),
    )


def _keep(made: BaseFit, output: Output, *, groups: bool) -> int:
    try:
        output.write("out", made.save)
    finally:  # a full disk does not cost the summary too
        show_parameters(made, output, groups=groups)
    output.write("report", made.report)
    return DONE if made.diagnostics.ok else BAD_DIAGNOSTICS
