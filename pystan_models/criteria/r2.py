"""Bayesian R² (Gelman, Goodrich, Gabry and Vehtari, 2019)."""

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats
from ..errors import ArgumentError, DataError
from ..fit import per_row
from ..fit.quantities import Origin, Quantities, Values
from ..posterior.draws import Draws
from ..spec.specification import Specification


def bayes_r2(spec: Specification, draws: Draws, residuals: str | None) -> Quantities:
    rows, variance = spec.rows.as_binary(), spec.family.variance
    if residuals is None:
        residuals = "observed" if variance is None else "model"
    if arguments.one_of("residuals", residuals, ("model", "observed")) == "observed":
        variance = None
        if spec.data.missing_outcome:
            raise DataError(f"{spec.data.missing_outcome} R² from observed residuals needs it.")
    elif variance is None:
        raise ArgumentError(
            f"The {spec.family.name} family's variance can be infinite. Use residuals='observed'."
        )
    if rows.weights.sum() <= 1:
        raise DataError("R² needs more than one row.")

    y = spec.observed if spec.family.is_logged else rows.y
    explained, unexplained = _Moments(), _Moments()
    for part, eta, others in per_row.arguments(spec, rows, draws):
        mean, weights = per_row.means(spec, eta, others), rows.weights[part]
        explained.add(mean, weights)
        left = y[part, None] - mean if variance is None else variance(mean, *others)
        unexplained.add(np.broadcast_to(left, mean.shape), weights)
    total = explained.variance + (unexplained.variance if variance is None else unexplained.mean)
    values = np.divide(explained.variance, total, out=np.zeros_like(total), where=total > 0)
    labels = pd.DataFrame({"quantity": ["R2"], "residuals": [residuals]})
    origin, title = Origin.of(spec, draws), "Bayesian R²"
    return Quantities(labels, Values.of(values[None]), origin, title, namers=("quantity",))


class _Moments:
    """Of rows x draws, over the rows. Measured from the first row, so a level costs no digits."""

    def __init__(self) -> None:
        self.count = 0.0

    def add(self, values: Floats, weights: Floats) -> None:
        if not self.count:
            self.origin, self.sums = values[0], np.zeros((2, values.shape[1]))
        deviations = values - self.origin
        self.sums += weights @ deviations, weights @ np.square(deviations)
        self.count += weights.sum()

    @property
    def mean(self) -> Floats:
        return self.origin + self.sums[0] / self.count

    @property
    def variance(self) -> Floats:
        return (self.sums[1] - self.sums[0] ** 2 / self.count).clip(min=0) / (self.count - 1)
