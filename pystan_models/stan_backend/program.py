"""A model as a Stan program and its data. Structure is in the source, numbers are in the data."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
import numpy as np

from ..arrays import Floats
from ..posterior.guides import Guide
from ..posterior.target import Affine, Target
from ..settings import asset
from ..spec.distributions import Prior
from ..spec.families import FAMILIES
from ..spec.specification import Specification
from . import group_data
from .compiling import Program
from .executables import executables_for
from .toolchain import ensure_toolchain


class StanInputs(NamedTuple):
    code: str
    data: dict[str, Any]


class Structure(NamedTuple):
    """All that a program's source depends on."""

    family: str
    link: str
    fast: bool
    second: bool = False  # whether the second parameter has a formula
    groups: Literal["integrated", "guided", "non-centred"] | None = None

    @classmethod
    def all_of(cls, family: str, link: str) -> list["Structure"]:
        """Those that the fast path can need, short of a second formula."""
        is_normal = FAMILIES[family].has_sufficient_statistics
        flat = cls(family, link, fast=True)
        integrated = [flat._replace(groups="integrated")] if is_normal else []
        return [flat._replace(groups="guided"), *integrated, flat]

    @classmethod
    def of(cls, spec: Specification, *, fast: bool) -> "Structure":
        plain = cls(spec.family.name, spec.options.link, fast, len(spec.parts) > 1)
        if not (spec.groupings and fast):
            return plain._replace(groups="non-centred" if spec.groupings else None)
        return plain._replace(groups="integrated" if spec.is_integrable else "guided")

    @property
    def from_statistics(self) -> bool:
        is_normal = FAMILIES[self.family].has_sufficient_statistics and not self.second
        return self.fast and is_normal and self.groups != "guided"


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(asset("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


@cache
def render(structure: Structure, *, generates: bool = True) -> str:
    family = FAMILIES[structure.family]
    template = _templates().get_template(f"families/{family.name}.stan.jinja")
    return template.render(
        structure._asdict(),
        family=family,
        extras=list(family.extras)[structure.second :],
        # How a row's second parameter is written.
        own=f"{family.second}[n]" if structure.second else family.second,
        from_statistics=structure.from_statistics,
        folded=structure.fast and not (structure.groups or structure.from_statistics),
        generates=generates,
    )


def executables_of(*structures: Structure) -> list[Path]:
    """For sampling, where generated quantities are off. The fast path does not compile them."""
    programs = (Program(render(one, generates=not one.fast), one.fast) for one in structures)
    return executables_for(programs, ensure_toolchain())


def stan_inputs(
    target: Target,
    basis: Affine | None = None,
    guides: Sequence[Guide] = (),
    *,
    fast: bool,
    emit_b: bool,
    emit_rows: bool,
) -> StanInputs:
    """`basis` maps the theta that Stan is to sample to the target's."""
    spec, k = target.spec, target.n_theta
    structure, basis = Structure.of(spec, fast=fast), basis or Affine.identity(k)
    judged, reported = target.judged.after(basis), target.reported.after(basis)
    if emit_rows or not (fast or target.prior_only):
        rows = target.all_rows
    elif structure.from_statistics:
        rows = target.no_rows
    else:
        rows = target.fewest_rows
    rows = basis.pull_back(rows)

    lower, upper = target.bounds
    data = {
        "prior_only": int(target.prior_only),
        "emit_b": int(emit_b),
        "emit_rows": int(emit_rows),
        "N": len(rows),
        "K": k,
        "X": rows.x,
        "y": rows.y.astype(int) if spec.family.is_discrete else rows.y,
        "offsets": rows.offset,
        "weights": rows.weights,
        "theta_lower": lower[:k],
        "theta_upper": upper[:k],
        "prior_shift": judged.shift,
        "prior_map": judged.matrix,
        **_prior_data("prior", target.priors[:k]),
        "P": len(target.free),
        "b_shift": reported.shift,
        "b_map": reported.matrix,
    }
    if rows.trials is not None:
        data["trials"] = rows.trials.astype(int)
    if rows.x2 is not None:
        data |= {"X2": rows.x2, "offsets2": rows.offset2}
    for name in spec.parameters.extras:
        prior = spec.priors[name]
        data[f"{name}_lower"], data[f"{name}_upper"] = prior.bounds
        data[f"{name}_prior_kind"] = prior.distribution.stan_code
        data[f"{name}_prior_arguments"] = _arguments(prior)
    if structure.from_statistics:
        few = basis.pull_back(target.fewest_rows)
        data |= {"M": len(few), "R": few.x, "z": few.y - few.offset}
        data["total_weight"] = float(few.weights.sum())
    if structure.groups:
        free = slice(k + len(target.free_extras), None)
        data |= group_data.layout(target, rows)
        data |= {"spread_lower": lower[free], "spread_upper": upper[free]}
        data |= _prior_data("spread_prior", target.priors[free])
    if structure.groups == "integrated":
        data |= group_data.evidence(target, basis)
    if structure.groups == "guided":
        data |= group_data.guides([g.in_terms_of(basis.shift, basis.matrix) for g in guides])
    return StanInputs(render(structure), data)


def stan_point(target: Target, point: Floats) -> dict[str, Floats]:
    """A point, and any noise for group effects after it, as values for the parameters block."""
    sizes = {"theta": target.n_theta}
    sizes |= {f"{name}_free": name in target.free_extras for name in target.spec.parameters.extras}
    if target.spec.groupings:
        sizes["spread_free"] = len(target.names) - sum(sizes.values())
        sizes["noise"] = len(point) - len(target.names)
    return dict(zip(sizes, np.split(point, np.cumsum(list(sizes.values()))), strict=False))


def point_columns(target: Target, size: int) -> list[str]:
    """The columns of Stan's output that hold such a point."""
    parts = stan_point(target, np.empty(size)).items()
    return [f"{name}.{place + 1}" for name, values in parts for place in range(len(values))]


def _prior_data(name: str, priors: Sequence[Prior]) -> dict[str, Any]:
    return {
        f"{name}_kind": np.array([prior.distribution.stan_code for prior in priors], dtype=int),
        f"{name}_arguments": np.reshape([_arguments(prior) for prior in priors], (len(priors), 3)),
    }


def _arguments(prior: Prior) -> Floats:
    return np.array([*prior.arguments, 0.0, 0.0][:3])
