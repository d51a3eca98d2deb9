"""A model as a Stan program and its data. Structure is in the source, numbers are in the data."""

from functools import cache
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ..arrays import Floats
from ..posterior.target import Affine, Target
from ..settings import asset
from ..spec.distributions import Prior
from ..spec.families import FAMILIES
from ..spec.rows import Rows


class StanInputs(NamedTuple):
    code: str
    data: dict[str, Any]


@cache
def render(family: str, link: str, *, fast: bool) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(asset("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    template = environment.get_template(f"families/{family}.stan.jinja")
    return template.render(family=FAMILIES[family], link=link, fast=fast)


def stan_inputs(
    target: Target, basis: Affine | None = None, *, fast: bool, emit_b: bool, emit_rows: bool
) -> StanInputs:
    """`basis` maps the theta that Stan is to sample to the target's."""
    spec, k = target.spec, target.n_theta
    basis = basis or Affine.identity(k)
    judged, reported = target.judged.after(basis), target.reported.after(basis)
    from_statistics = fast and spec.family.has_sufficient_statistics
    if emit_rows or not (fast or target.prior_only):
        rows = target.all_rows
    else:
        rows = Rows.none(k) if from_statistics else target.fewest_rows
    rows = basis.pull_back(rows)

    lower, upper = target.bounds
    data = {
        "prior_only": int(target.prior_only),
        "emit_b": int(emit_b),
        "emit_rows": int(emit_rows),
        "N": len(rows),
        "K": k,
        "X": rows.x,
        "y": rows.y.astype(int) if spec.family.support == "binary" else rows.y,
        "offsets": rows.offset,
        "weights": rows.weights,
        "theta_lower": lower[:k],
        "theta_upper": upper[:k],
        "prior_shift": judged.shift,
        "prior_map": judged.matrix,
        "prior_kind": np.array([p.distribution.stan_code for p in target.priors[:k]], dtype=int),
        "prior_arguments": np.reshape([_arguments(p) for p in target.priors[:k]], (k, 3)),
        "P": len(target.free),
        "b_shift": reported.shift,
        "b_map": reported.matrix,
    }
    for name in spec.family.extras:
        prior = spec.priors[name]
        data[f"{name}_lower"], data[f"{name}_upper"] = prior.bounds
        data[f"{name}_prior_kind"] = prior.distribution.stan_code
        data[f"{name}_prior_arguments"] = _arguments(prior)
    if from_statistics:
        few = basis.pull_back(target.fewest_rows)
        data |= {"M": len(few), "R": few.x, "z": few.y - few.offset}
        data["total_weight"] = float(few.weights.sum())
    return StanInputs(render(spec.family.name, spec.options.link, fast=fast), data)


def stan_point(target: Target, point: Floats) -> dict[str, Floats]:
    """A point as values for the program's parameters block."""
    free = dict(zip(target.free_extras, point[target.n_theta :, None], strict=True))
    extras = {f"{name}_free": free.get(name, np.empty(0)) for name in target.spec.family.extras}
    return {"theta": point[: target.n_theta]} | extras


def point_columns(target: Target) -> list[str]:
    """The columns of Stan's output that hold a point."""
    theta = [f"theta.{place + 1}" for place in range(target.n_theta)]
    return theta + [f"{name}_free.1" for name in target.free_extras]


def _arguments(prior: Prior) -> Floats:
    return np.array([*prior.arguments, 0.0, 0.0][:3])
