"""A specification as a PyMC model. The two sides share the coded rows, and no density."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCorrTransform, Transform
from scipy.linalg import block_diag

from ..spec.distributions import Prior
from ..spec.groupings import Grouping
from ..spec.layout import layout_of
from ..spec.specification import Specification

# PyMC's names for each distribution and for Stan's arguments, in Stan's order.
_PRIORS = {
    "normal": ("Normal", "mu", "sigma"),
    "student_t": ("StudentT", "nu", "mu", "sigma"),
    "cauchy": ("Cauchy", "alpha", "beta"),
    "double_exponential": ("Laplace", "mu", "b"),
    "exponential": ("Exponential", "lam"),
    "gamma": ("Gamma", "alpha", "beta"),
    "lognormal": ("LogNormal", "mu", "sigma"),
    "uniform": ("Uniform", "lower", "upper"),
}
_MEANS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda eta: eta,
    "log": pt.exp,
    "sqrt": lambda eta: eta * pt.abs(eta),  # a negative one is then refused, like any negative mean
    "inverse": pt.reciprocal,
    "logit": pt.sigmoid,
    "probit": pm.math.invprobit,
    "cloglog": lambda eta: -pt.expm1(-pt.exp(eta)),
}


class _LightTailed(Transform):  # type: ignore[misc]
    """PyMC's own map gives a correlation the tails of a Student-t, which NUTS explores badly.

    With a sinh in front, a single correlation is the tanh of its free value.
    """

    name, ndim_supp = "free", 1

    def __init__(self, size: int) -> None:
        self._own = CholeskyCorrTransform(size)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.arcsinh(self._own.forward(value, *inputs))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self._own.backward(pt.sinh(value), *inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._own.log_jac_det(pt.sinh(value), *inputs) + pt.log(pt.cosh(value)).sum(axis=-1)


class Translation:
    """`model`, and which parameters each of its free variables stands for."""

    def __init__(self, spec: Specification, *, prior_only: bool) -> None:
        self._spec, self._layout = spec, layout_of(spec)
        self.scalars: dict[str, np.ndarray] = {}  # the parameters' names, in the variable's shape
        self.noise: dict[str, int] = {}  # the grouping's place
        self.factors: dict[str, tuple[int, range]] = {}  # and the columns of a correlated term
        coords = {k: v for k, v in self._layout.coords.items() if k not in ("chain", "draw")}
        with pm.Model(coords=coords) as self.model:
            centred = self._coefficients()
            others = [self._extra(name) for name in spec.parameters.extras]
            effects = [self._effects(place, one) for place, one in enumerate(spec.groupings)]
            if not prior_only:
                self._likelihood(centred, effects, others)

    def _name(self, label: str) -> str:
        return self._layout.unused(label, {*self.model.named_vars, *self.model.coords})

    def _coefficients(self) -> Any:
        """A given prior is on the reported coefficient, and a default one on the centred."""
        spec, names = self._spec, self._spec.parameters.coefficients
        to_reported = block_diag(*(part.centring.to_reported for part in spec.parts))
        is_given = np.array([name not in spec.defaulted for name in names], dtype=bool)[:, None]
        identity = np.eye(len(names))
        to_centred = np.linalg.inv(np.where(is_given, to_reported, identity))
        to_reported = np.where(is_given, identity, to_reported @ to_centred)
        has_priors = self._vector("b", names, is_reported=(to_reported == identity).all())
        self._report("b", _times(to_reported, has_priors))
        return _times(to_centred, has_priors)

    def _extra(self, name: str) -> Any:
        prior = self._spec.priors[name]
        if prior.is_constant:
            return self._report(name, pt.constant(prior.centre, dtype="float64"))
        self.scalars[name] = np.array(name, dtype=object)
        return _distributed(name, prior, np.array(_arguments(prior), dtype=float), None)

    def _vector(self, variable: str, names: Sequence[str], *, is_reported: bool) -> Any:
        """One random variable for each kind of prior, put together in the order of `names`."""
        priors = [self._spec.priors[name] for name in names]
        vector = pt.as_tensor(np.array([p.centre if p.is_constant else 0.0 for p in priors]))
        kinds = defaultdict(list)
        for place, prior in enumerate(priors):
            if not prior.is_constant:
                kinds[prior.name].append(place)
        for kind, places in kinds.items():
            name, dims = variable, self._layout.variables[variable].dims
            if not (is_reported and len(places) == len(names)):
                name = self._name(f"{variable}_{kind}")
                dims = (self._name(f"{name}_of"),)
                self.model.add_coord(dims[0], [names[place] for place in places])
            self.scalars[name] = np.array(names, dtype=object)[places]
            values = np.array([_arguments(priors[place]) for place in places], dtype=float).T
            own = _distributed(name, priors[places[0]], values, dims)
            vector = own if len(places) == len(names) else vector[places].set(own)
        return vector

    def _effects(self, place: int, grouping: Grouping) -> Any:
        """Of the centred columns, as columns x levels, in the non-centred form."""
        names = self._layout.of_grouping[grouping.name]
        is_reported = not (np.repeat(grouping.is_centred, list(map(len, grouping.blocks)))).any(
            where=grouping.is_moved
        )
        sds = self._vector(names["sd"], grouping.sds, is_reported=is_reported)
        factor = pt.as_tensor(np.eye(len(grouping.columns)))
        for block in grouping.blocks:
            if grouping.correlations_in(block):
                span = slice(block.start, block.stop)
                factor = factor[span, span].set(self._factor(place, grouping, block))
        root = _times(grouping.to_centred, sds[:, None] * factor)
        name = self._name(f"z_{grouping.name}")
        self.noise[name] = place
        effects = root @ pm.Normal(name, dims=self._layout.variables[names["u"]].dims)

        self._report(names["u"], _times(grouping.to_reported, effects))
        reported = _times(grouping.to_reported, root)
        lengths = pt.sqrt(pt.square(reported).sum(axis=1))
        self._report(names["sd"], lengths)
        if grouping.pairs:
            a, b = ([pair[side] for pair in grouping.pairs.values()] for side in (0, 1))
            unit = reported / lengths[:, None]
            self._report(names["cor"], (unit[a] * unit[b]).sum(axis=1))
        return effects

    def _factor(self, place: int, grouping: Grouping, block: range) -> Any:
        """The Cholesky factor of one term's correlations."""
        prior = self._spec.priors[grouping.correlations_in(block)[0]]
        if prior.is_constant:
            return np.linalg.cholesky(np.where(np.eye(len(block)), 1, prior.centre))
        name = self._name(f"chol_{grouping.name}")
        self.factors[name] = place, block
        size, eta = len(block), np.float64(prior.arguments[0])
        return pm.LKJCorr(name, n=size, eta=eta, default_transform=_LightTailed(size))

    def _report(self, name: str, value: Any) -> Any:
        if name in self.model.named_vars:
            return self.model[name]
        return pm.Deterministic(name, value, dims=self._layout.variables[name].dims)

    def _likelihood(self, centred: Any, effects: list[Any], others: list[Any]) -> None:
        spec, rows = self._spec, self._spec.rows
        outcome = self._name(spec.outcome)

        def data(name: str, values: Any) -> Any:
            return pm.Data(self._name(f"data_{name}" + "_" * outcome.startswith("data_")), values)

        def linear(name: str, x: Any, offset: Any) -> Any:
            product = data(name, x) @ centred if x.shape[1] else pt.zeros(len(x))
            return product + data(f"{name}_offset", offset) if offset.any() else product

        eta, column = linear("X", rows.x, rows.offset), 0
        for place, (grouping, own) in enumerate(zip(spec.groupings, effects, strict=True)):
            assert rows.z is not None and rows.levels is not None
            z = data(f"Z_{grouping.name}", rows.z[:, column : column + len(grouping.columns)])
            eta += (z * own.T[data(grouping.name, rows.levels[:, place])]).sum(axis=1)
            column += len(grouping.columns)
        if rows.x2 is not None:
            others = [pt.exp(linear("X2", rows.x2, rows.offset2)), *others]
        if rows.trials is not None:
            others = [data("trials", rows.trials.astype(int))]

        kind, parameters = spec.family.in_pymc(_MEANS[spec.options.link](eta), *others)
        y = spec.observed.astype(int) if spec.family.is_discrete else spec.observed
        observed = getattr(pm, kind)(outcome, **parameters, observed=y, dims="obs")
        if (rows.weights != 1).any():  # the observed variable counts each row once
            pm.Potential(self._name("repeats"), (rows.weights - 1) * pm.logp(observed, y))


def _arguments(prior: Prior) -> tuple[float, ...]:
    return prior.bounds if prior.name == "uniform" else prior.arguments


def _distributed(name: str, like: Prior, values: np.ndarray, dims: Any) -> Any:
    kind, *keywords = _PRIORS[like.name]
    distribution, parameters = getattr(pm, kind), dict(zip(keywords, values, strict=True))
    if like.is_truncated and kind != "Uniform":
        return pm.Truncated(name, distribution.dist(**parameters), lower=like.floor, dims=dims)
    return distribution(name, **parameters, dims=dims)


def _times(matrix: np.ndarray, value: Any) -> Any:
    return value if (matrix == np.eye(len(matrix))).all() else pt.dot(matrix, value)
