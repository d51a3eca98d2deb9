"""The distribution to draw from, in coordinates that do not depend on the data's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Flags, Floats
from ..errors import DataError
from ..spec.distributions import Prior
from ..spec.rows import Rows
from ..spec.specification import Specification
from .evidence import Evidence, split_by_level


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
        x2 = None if rows.x2 is None else rows.x2 @ self.matrix
        return replace(rows.shifted(self.shift), x=rows.x @ self.matrix, x2=x2)


@dataclass(frozen=True)
class Target:
    """A point is `theta`, the free coefficients centred and scaled, then the free scalars.

    Those are the family's extra parameters, and each grouping's spreads.
    """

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
    def is_free_scalar(self) -> Flags:
        priors, names = self.spec.priors, self.spec.parameters.scalars
        return np.array([not priors[name].is_constant for name in names], dtype=bool)

    @cached_property
    def free_extras(self) -> list[str]:
        return list(compress(self.spec.parameters.extras, self.is_free_scalar))

    @cached_property
    def names(self) -> list[str]:
        return list(compress(self.spec.parameters.names, [*self.free, *self.is_free_scalar]))

    @cached_property
    def priors(self) -> list[Prior]:
        return [self.spec.scalar_priors[name] for name in self.names]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        lower, upper = np.array([prior.bounds for prior in self.priors]).T
        return lower, upper

    def scalars(self, points: Floats) -> Floats:
        """Constants included, along the last axis."""
        centres = [self.spec.priors[name].centre for name in self.spec.parameters.scalars]
        values = np.tile(np.array(centres, dtype=float), (*points.shape[:-1], 1))
        values[..., self.is_free_scalar] = points[..., self.n_theta :]
        return values

    def extras(self, points: Floats) -> list[Floats]:
        return list(np.moveaxis(self.scalars(points), -1, 0)[: len(self.spec.parameters.extras)])

    def spreads(self, points: Floats) -> list[Floats]:
        """Each grouping's."""
        sizes = [len(self.spec.parameters.extras), *(len(g.spreads) for g in self.spec.groupings)]
        return np.split(self.scalars(points), np.cumsum(sizes), axis=-1)[1:-1]

    def parameters(self, points: Floats) -> Floats:
        """As they are reported, along the last axis."""
        extras = [extra[..., None] for extra in self.extras(points)]
        pairs = zip(self.spec.groupings, self.spreads(points), strict=True)
        spreads = [grouping.reported_spreads(values) for grouping, values in pairs]
        return np.concatenate([self.reported(points[..., : self.n_theta]), *extras, *spreads], -1)

    @cached_property
    def all_rows(self) -> Rows:
        """The data row by row, with a column for each entry of theta."""
        return self.centred.pull_back(self.spec.rows)

    @property
    def no_rows(self) -> Rows:
        return self.centred.pull_back(self.spec.rows.take(slice(0)))

    @cached_property
    def fewest_rows(self) -> Rows:
        """The fewest rows that give the same likelihood, along with any `evidence`."""
        if self.prior_only:
            return self.no_rows
        rows = self._split[1] if self.spec.is_integrable else self.spec.fewest_rows
        rows = self._about_locations.pull_back(rows)
        if self.spec.family.is_location_scale:  # so that a large level costs no digits
            rows = replace(rows, y=rows.y - rows.offset, offset=np.zeros(len(rows)))
        return rows

    @cached_property
    def evidence(self) -> Evidence:
        """On the effects of a grouping that is integrated out."""
        if self.prior_only:
            return Evidence.none(self.spec.groupings[0], self.n_theta)
        basis = self._about_locations
        return self._split[0].in_terms_of(basis.shift, basis.matrix)

    @cached_property
    def _split(self) -> tuple[Evidence, Rows]:
        return split_by_level(self.spec.levelled_rows, self.spec.groupings[0])

    @property
    def _about_locations(self) -> Affine:
        return replace(self.centred, shift=self.centred.shift - self.spec.locations)


def target_of(spec: Specification, *, prior_only: bool) -> Target:
    if spec.data.missing_outcome and not prior_only:
        raise DataError(f"{spec.data.missing_outcome} Without it only prior_only=True can run.")
    names = spec.parameters.coefficients
    priors = [spec.priors[name] for name in names]
    given = np.array([name not in spec.defaulted for name in names], dtype=bool)
    free = np.array([not prior.is_constant for prior in priors], dtype=bool)
    bounded = np.array([np.isfinite(prior.bounds).any() for prior in priors], dtype=bool)
    centres = np.array([prior.centre for prior in priors])
    spreads = np.array([prior.spread for prior in priors])

    # Data identify the centred coefficients best. A bound or a constant needs the reported one
    # itself, and so does a given prior when there are no data.
    direct = given if prior_only else bounded
    maps = block_diag(*(part.centring.to_reported for part in spec.parts))
    to_centred, to_reported = _from_mixed(maps, direct)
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
