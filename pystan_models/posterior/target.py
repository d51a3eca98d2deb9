"""The distribution to draw from, in coordinates that do not depend on the data's units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats
from ..errors import DataError
from ..spec.distributions import Prior
from ..spec.rows import Rows
from ..spec.specification import Specification


@dataclass(frozen=True)
class Affine:
    shift: Floats
    matrix: Floats

    def __call__(self, theta: Floats) -> Floats:
        return self.shift + theta @ self.matrix.T

    @classmethod
    def identity(cls, size: int) -> "Affine":
        return cls(np.zeros(size), np.eye(size))

    def after(self, inner: "Affine") -> "Affine":
        return Affine(self(inner.shift), self.matrix @ inner.matrix)

    def pull_back(self, rows: Rows) -> Rows:
        """Rows with a column for each output, as rows with a column for each input."""
        return replace(rows, x=rows.x @ self.matrix, offset=rows.offset + rows.x @ self.shift)


@dataclass(frozen=True)
class Target:
    """A point is `theta`, the free coefficients centred and scaled, then the free extras."""

    spec: Specification
    prior_only: bool
    free: Flags  # which coefficients are not constants
    centred: Affine  # from theta to the coefficients of the centred columns,
    reported: Affine  # to those that the user sees,
    judged: Affine  # and to the quantity that each free coefficient's prior is on

    @property
    def n_theta(self) -> int:
        return int(self.free.sum())

    @cached_property
    def free_extras(self) -> list[str]:
        return [name for name in self.spec.family.extras if not self.spec.priors[name].is_constant]

    @cached_property
    def names(self) -> list[str]:
        names = self.spec.design.names
        return [names[place] for place in np.flatnonzero(self.free)] + self.free_extras

    @cached_property
    def priors(self) -> list[Prior]:
        return [self.spec.priors[name] for name in self.names]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        lower, upper = np.array([prior.bounds for prior in self.priors]).T
        return lower, upper

    def extras(self, points: Floats) -> list[Floats]:
        """Each of the family's extra parameters at some points, constants included."""
        free = dict(zip(self.free_extras, np.moveaxis(points, -1, 0)[self.n_theta :], strict=True))
        return [
            free[name]
            if name in free
            else np.full(points.shape[:-1], self.spec.priors[name].centre)
            for name in self.spec.family.extras
        ]

    def parameters(self, points: Floats) -> Floats:
        """The reported coefficients and then the extras, along the last axis."""
        extras = [extra[..., None] for extra in self.extras(points)]
        return np.concatenate([self.reported(points[..., : self.n_theta]), *extras], axis=-1)

    @cached_property
    def all_rows(self) -> Rows:
        """The data row by row, with a column for each entry of theta."""
        return self.centred.pull_back(self.spec.rows)

    @cached_property
    def fewest_rows(self) -> Rows:
        """The fewest rows that give the same likelihood."""
        if self.prior_only:
            return Rows.none(self.n_theta)
        about_locations = replace(self.centred, shift=self.centred.shift - self.spec.locations)
        return about_locations.pull_back(self.spec.fewest_rows)


def target_of(spec: Specification, *, prior_only: bool) -> Target:
    if spec.data.missing_outcome and not prior_only:
        raise DataError(f"{spec.data.missing_outcome} Without it only prior_only=True can run.")
    names = spec.design.names
    priors = [spec.priors[name] for name in names]
    given = np.array([name not in spec.defaulted for name in names], dtype=bool)
    free = np.array([not prior.is_constant for prior in priors], dtype=bool)
    bounded = np.array([np.isfinite(prior.bounds).any() for prior in priors], dtype=bool)
    centres = np.array([prior.centre for prior in priors])
    spreads = np.array([prior.spread for prior in priors])

    # Data identify the centred coefficients best. A bound or a constant needs the reported one
    # itself, and so does a given prior when there are no data.
    direct = given if prior_only else bounded
    to_centred, to_reported = _from_mixed(spec.centring.to_reported, direct)
    to_judged = np.where(given[:, None], to_reported, to_centred)[free]

    if prior_only:
        shift, scale = centres, spreads
    else:
        shift = np.where(free, spec.locations, centres)
        data_precision = np.square(to_centred / spec.units[:, None]).sum(axis=0)
        prior_precision = np.square(to_judged / spreads[free, None]).sum(axis=0)
        scale = (data_precision + prior_precision) ** -0.5
    # Stan's transform makes a bounded coefficient unit-free, and its bounds stay exact.
    shift, scale = np.where(bounded & free, 0.0, shift), np.where(bounded, 1.0, scale)

    def from_theta(matrix: Floats) -> Affine:
        return Affine(matrix @ shift, (matrix * scale)[:, free])

    return Target(
        spec,
        prior_only,
        free,
        from_theta(to_centred),
        from_theta(to_reported),
        from_theta(to_judged),
    )


def _from_mixed(centred_to_reported: Floats, direct: Flags) -> tuple[Floats, Floats]:
    """Maps to the centred and to the reported coefficients, from a mix of the two.

    The mix holds the reported coefficient where `direct`, and the centred one elsewhere.
    """
    identity = np.eye(len(direct))
    rows = centred_to_reported[direct]
    to_centred = identity.copy()
    to_centred[direct] = np.linalg.solve(rows[:, direct], np.where(direct, identity[direct], -rows))
    return to_centred, np.where(direct[:, None], identity, centred_to_reported @ to_centred)
