"""Any PyMC model's variables and log densities at given points, without sampling."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import get_mode
from scipy import optimize

from ..arrays import Floats
from ..errors import counted, listing
from ..spec.layout import element_names

# Compiling takes longer than a few calls on a few rows do. The rewrites stay, since PyMC's
# densities rely on them to keep their digits.
_UNCOMPILED = pytensor.compile.Mode("py", get_mode("FAST_RUN").provided_optimizer).excluding(
    "fusion", "inplace", "numba", "cxx_only", "BlasOpt"
)
_WORTH_COMPILING = 300_000  # rows x calls
_SINGULAR = 1e7  # a condition number that a numerical Jacobian cannot tell from infinity
_FRESH_STARTS = 3
MOST_SOLVED_FOR = 200

type Point = dict[str, Any]  # PyMC's unconstrained values, by its names for them


class Unreachable(Exception):
    """Why the model's free variables cannot be set to match the other side's parameters."""


class Surplus(Unreachable):
    """They have more values than those parameters can fix."""


class Evaluator:
    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.variables = [*model.free_RVs, *model.deterministics]
        self._values = self._compile(model.replace_rvs_by_values(self.variables))
        self.start: Point = model.initial_point(random_seed=0)
        self.names: list[str] = []
        self.places: dict[str, np.ndarray] = {}  # of each variable's elements among the names
        for variable, value in zip(self.variables, self._values(self.start), strict=True):
            shape = np.shape(value)
            self.places[variable.name] = len(self.names) + np.arange(np.size(value)).reshape(shape)
            dims = model.named_vars_to_dims.get(variable.name, [None] * len(shape))
            labels = (model.coords.get(dim) or range(n) for dim, n in zip(dims, shape, strict=True))
            self.names += element_names(variable.name, labels)

    def values(self, point: Point) -> Floats:
        return np.concatenate([np.ravel(value) for value in self._values(point)], dtype=float)

    def covered_by(self, columns: Mapping[int, Floats]) -> dict[str, Floats]:
        """The free variables that these columns give whole, with a leading axis for the points."""
        own = {rv.name: self.places[rv.name] for rv in self.model.free_RVs}
        return {
            name: np.array([columns[p] for p in places.flat]).T.reshape(-1, *places.shape)
            for name, places in own.items()
            if places.size and all(place in columns for place in places.flat)
        }

    def unconstrained(self, given: Mapping[str, Floats], count: int) -> list[Point]:
        """Points with these values of some free variables, and the rest where PyMC starts them."""
        model, variables = self.model, [self.model[name] for name in given]
        moved = [
            rv if (t := model.rvs_to_transforms[rv]) is None else t.forward(rv, *rv.owner.inputs)
            for rv in variables
        ]
        forward = pytensor.function(variables, moved, _UNCOMPILED, allow_input_downcast=True)
        keys = [model.rvs_to_values[rv].name for rv in variables]
        return [
            self.start | dict(zip(keys, forward(*(v[n] for v in given.values())), strict=True))
            for n in range(count)
        ]

    def solve(
        self, points: list[Point], given: Sequence[str], wanted: Mapping[int, Floats]
    ) -> Floats:
        """Move the other free variables until the `wanted` columns have those values.

        Gives the log Jacobian from those variables to the columns, at each point.
        """
        rest = [rv for rv in self.model.free_RVs if rv.name not in given]
        keys = [self.model.rvs_to_values[rv].name for rv in rest]
        position = np.concatenate([[], *(np.ravel(self.start[key]) for key in keys)])
        if len(position) > len(wanted):
            raise Surplus(
                f"PyMC's model has {counted(len(position) - len(wanted), 'free value')} more than "
                f"the fit, in {listing((rv.name for rv in rest), 5)}"
            )
        if len(position) < len(wanted) or set(rest) & set(self._discrete):
            raise Unreachable("PyMC's model has fewer continuous parameters than the fit")
        if len(wanted) > MOST_SOLVED_FOR:
            raise Unreachable(f"over {MOST_SOLVED_FOR} parameters are written in another form")
        if not wanted:
            return np.zeros(len(points))
        columns, targets = list(wanted), np.transpose(list(wanted.values()))
        ends, units = np.cumsum([np.size(self.start[k]) for k in keys]), targets.std(axis=0)

        def misses(x: Floats, point: Point, target: Floats) -> Floats:
            for key, part in zip(keys, np.split(x, ends), strict=False):
                point[key] = part.reshape(np.shape(self.start[key]))
            return (self.values(point)[columns] - target) / units

        jacobians, starts = [], [position]
        for point, target in zip(points, targets, strict=True):
            # The last solution is usually nearest, but one in a flat tail can trap the search.
            for start in starts[-1:] + starts[:-1][:_FRESH_STARTS]:
                found = optimize.least_squares(
                    misses, start, "3-point", x_scale="jac", args=(point, target), max_nfev=100,
                    xtol=1e-14, ftol=1e-14, gtol=None,
                )  # fmt: skip
                if np.abs(misses(found.x, point, target)).max() < 1e-5:
                    break
            else:
                raise Unreachable("PyMC's variables cannot take the fit's values")
            unit_columns = found.jac / (np.linalg.norm(found.jac, axis=0) + 1e-300)
            if not np.linalg.cond(unit_columns) < _SINGULAR:
                raise Unreachable("the fit's parameters do not fix PyMC's")
            starts.append(found.x)
            jacobians.append(np.linalg.slogdet(found.jac)[1])
        return np.array(jacobians)

    def densities(self, given: Sequence[str], *each: Sequence[Point]) -> list[Floats]:
        """For each set of points, a row of log priors and one of log-likelihoods.

        They are densities of the `given` variables, and of the others' unconstrained forms.
        """
        model = self.model
        priors = [model.logp([rv], jacobian=rv.name not in given) for rv in model.free_RVs]
        others = [*model.observed_RVs, *model.potentials]
        outputs = [sum(priors), model.logp(others) if others else pt.zeros(())]
        both = self._compile(outputs, calls=sum(map(len, each)))
        return [np.array(list(map(both, points)), dtype=float).T for points in each]

    @cached_property
    def observed(self) -> dict[str, int]:
        """Each observed variable's number of rows."""
        variables = self.model.observed_RVs
        shapes = (self.model.rvs_to_values[rv].eval(mode=_UNCOMPILED).shape for rv in variables)
        return {
            rv.name: prod(shape[: len(shape) - getattr(rv.owner.op, "ndim_supp", 0)])
            for rv, shape in zip(variables, shapes, strict=True)
        }

    def log_lik(self, name: str, points: Sequence[Point], rows: Any) -> Floats:
        """Rows x points."""
        terms = self._compile(self.model.logp([self.model[name]], sum=False), calls=len(points))
        return np.transpose([np.ravel(terms(point)[0])[rows] for point in points])

    @property
    def _discrete(self) -> list[Any]:
        return [self.model.values_to_rvs[value] for value in self.model.discrete_value_vars]

    def _compile(self, outputs: list[Any], calls: int = 0) -> Any:
        is_much = calls and calls * sum(self.observed.values()) > _WORTH_COMPILING
        mode, inputs = None if is_much else _UNCOMPILED, self.model.value_vars
        with pytensor.config.change_flags(**{} if is_much else {"cxx": ""}):  # nor inner graphs
            return self.model.compile_fn(
                outputs, inputs=inputs, mode=mode, on_unused_input="ignore"
            )
